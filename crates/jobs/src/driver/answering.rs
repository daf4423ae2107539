//! Acknowledges an input, in a run of its own, once its records are committed.

use std::path::Path;
use std::rc::Rc;
use std::sync::Arc;

use recordmill_writers::Value;

use super::Driver;
use crate::context::Shop;
use crate::journal::Kind;
use crate::runner::Runner;
use crate::targets;
use crate::targets::{Lane, Plan};
use crate::{Attempt, Outcome};
use recordmill_engine::input::Source;
use recordmill_engine::record::Text;
use recordmill_engine::transform::{Around, Mill, Slot, Work, Worker};
use recordmill_engine::{Input, Profile};
use recordmill_partners::ack;

pub fn outputs(shop: &Rc<Shop>, plans: &[Plan]) -> Attempt<(Arc<Mill>, Vec<Lane>)> {
    let mut profile = Profile::new();
    profile.settings.folder.clone_from(&shop.settings().folder);
    let mut mill = Mill::new(&profile, &[])?;
    targets::equip(&mut mill, plans)?;
    let mill = Arc::new(mill);
    Ok((mill.clone(), targets::lanes(shop, &mill, plans)?))
}

impl Driver {
    /// It is also asked of an input that is skipped, in case the process died just before this.
    pub(super) fn answer(&mut self, parent: u64, path: &Path) -> Attempt<Outcome> {
        let (shop, journal) = (&*self.shop, &self.shop.journal);
        let (Some((mill, lanes)), Some(parent)) =
            (&mut self.answering, journal.run("id = ?2", &[&parent])?)
        else {
            return Ok(Outcome::Success);
        };
        let mut run = journal
            .run("parent = ?2 AND kind = 'ack'", &[&parent.id])?
            .unwrap_or_else(|| parent.child(Kind::Ack, 0));
        if run.state == "done" {
            return Ok(Outcome::Success);
        }
        journal.lazily(|| journal.start(&mut run, Some(parent.session), shop.now()))?;
        let (mut text, input) =
            (Vec::new(), Input { name: parent.input.clone(), source: Source::File(path.into()) });
        let flaw = ack::acknowledge(vec![input], &shop.mill.profile, &mut text)
            .err()
            .map(|error| error.to_string());
        let mut runner = Runner::new(shop, lanes, run, None)?;
        if flaw.is_none() && !text.is_empty() && !runner.is_over {
            let mut work = Work {
                arounds: vec![Around { file: parent.input.as_str().into(), ..Around::default() }],
                ..Work::default()
            };
            work.slots.push(Slot { ordinal: 1, index: 1, ..Slot::default() });
            work.slots[0].place.end = path.metadata()?.len();
            Worker::new(mill).process_one(
                &mut work,
                Value { markup: Some(&text), ..Value::of(b"null") },
                Text::Slice(b"null"),
            );
            runner.take(&work, &work.slots[0])?;
        }
        let outcome = runner.finish(true, flaw)?;
        self.summary.failed += u64::from(outcome != Outcome::Success);
        Ok(outcome)
    }
}
