//! Acknowledges an input, in a run of its own, once its records are committed.

use std::path::Path;
use std::rc::Rc;
use std::sync::Arc;

use recordmill_writers::OutputValue;

use super::Driver;
use crate::context::JobContext;
use crate::journal::RunKind;
use crate::runner::Runner;
use crate::targets;
use crate::targets::{OutputState, Plan};
use crate::{JobResult, Outcome};
use recordmill_engine::input::InputSource;
use recordmill_engine::record::RecordText;
use recordmill_engine::transform::{
    CompiledProfile, RecordBatch, RecordMeta, RecordOrigin, TransformWorker,
};
use recordmill_engine::{Input, Profile};
use recordmill_partners::ack;

pub fn outputs(
    shop: &Rc<JobContext>,
    plans: &[Plan],
) -> JobResult<(Arc<CompiledProfile>, Vec<OutputState>)> {
    let mut profile = Profile::new();
    profile.settings.folder.clone_from(&shop.settings().folder);
    let mut compiled = CompiledProfile::new(&profile, &[])?;
    targets::equip(&mut compiled, plans)?;
    let compiled = Arc::new(compiled);
    Ok((compiled.clone(), targets::lanes(shop, &compiled, plans)?))
}

impl Driver {
    /// It is also asked of an input that is skipped, in case the process died just before this.
    pub(super) fn answer(&mut self, parent: u64, path: &Path) -> JobResult<Outcome> {
        let (shop, journal) = (&*self.shop, &self.shop.journal);
        let (Some((compiled, lanes)), Some(parent)) =
            (&mut self.answering, journal.run("id = ?2", &[&parent])?)
        else {
            return Ok(Outcome::Success);
        };
        let mut run = journal
            .run("parent = ?2 AND kind = 'ack'", &[&parent.id])?
            .unwrap_or_else(|| parent.child(RunKind::Ack, 0));
        if run.state == "done" {
            return Ok(Outcome::Success);
        }
        journal.lazily(|| journal.start(&mut run, Some(parent.session), shop.now()))?;
        let (mut text, input) = (
            Vec::new(),
            Input { name: parent.input.clone(), source: InputSource::File(path.into()) },
        );
        let flaw = ack::acknowledge(vec![input], &shop.compiled.profile, &mut text)
            .err()
            .map(|error| error.to_string());
        let mut runner = Runner::new(shop, lanes, run, None)?;
        if flaw.is_none() && !text.is_empty() && !runner.is_over {
            let mut work = RecordBatch {
                origins: vec![RecordOrigin {
                    file: parent.input.as_str().into(),
                    ..RecordOrigin::default()
                }],
                ..RecordBatch::default()
            };
            work.metas.push(RecordMeta { ordinal: 1, index: 1, ..RecordMeta::default() });
            work.metas[0].place.end = path.metadata()?.len();
            TransformWorker::new(compiled).encode_single(
                &mut work,
                OutputValue { markup: Some(&text), ..OutputValue::from_json(b"null") },
                RecordText::Slice(b"null"),
            );
            runner.take(&work, &work.metas[0])?;
        }
        let outcome = runner.finish(true, flaw)?;
        self.summary.failed += u64::from(outcome != Outcome::Success);
        Ok(outcome)
    }
}
