//! Acknowledges an input, in a run of its own, once its records are committed.
//!
//! The input is read a second time for this. The acknowledgement's text then passes to the outputs
//! as one record.

use std::path::Path;
use std::rc::Rc;
use std::sync::Arc;

use recordmill_engine::input::InputSource;
use recordmill_engine::record::RecordText;
use recordmill_engine::transform::{
    CompiledProfile, RecordBatch, RecordMeta, RecordOrigin, TransformWorker,
};
use recordmill_engine::{Input, Profile};
use recordmill_partners::ack;
use recordmill_writers::OutputValue;

use super::Driver;
use crate::adapters::Outcome;
use crate::context::JobContext;
use crate::error::JobResult;
use crate::run_state::{RunKind, RunState};
use crate::runner::{InputExtent, Runner};
use crate::targets::{OutputPlan, OutputState, add_writers, open_outputs};

/// The outputs that have `ack = true`.
pub(super) struct AckOutputs {
    /// A profile without a mapping, which only encodes for `outputs`.
    compiled: Arc<CompiledProfile>,
    pub outputs: Vec<OutputState>,
}

impl AckOutputs {
    pub fn open(context: &Rc<JobContext>, plans: &[OutputPlan]) -> JobResult<Self> {
        let mut profile = Profile::new();
        profile.settings.folder.clone_from(&context.settings().folder);
        let mut compiled = CompiledProfile::new(&profile, &[])?;
        add_writers(&mut compiled, plans)?;
        let outputs = open_outputs(context, &compiled, plans)?;
        Ok(Self { compiled: Arc::new(compiled), outputs })
    }
}

impl Driver {
    /// Acknowledges the input of the run `parent_id`, unless that is done or no output wants it.
    pub(super) fn acknowledge(&mut self, parent_id: u64, path: &Path) -> JobResult<Outcome> {
        let context = &*self.context;
        let Some(AckOutputs { compiled, outputs }) = &mut self.ack_outputs else {
            return Ok(Outcome::Success);
        };
        let Some(parent) = context.journal.run_by_id(parent_id)? else {
            return Ok(Outcome::Success);
        };
        let earlier_run = context.journal.ack_run(parent.id)?;
        let mut run = earlier_run.unwrap_or_else(|| parent.child(RunKind::Ack, 0));
        if run.state == RunState::Done {
            return Ok(Outcome::Success);
        }
        context.start_run(&mut run, Some(parent.session))?;

        let input = Input { name: parent.input.clone(), source: InputSource::File(path.into()) };
        let mut text = Vec::new();
        let result = ack::acknowledge(vec![input], &context.compiled.profile, &mut text);
        let fault = result.err().map(|error| error.to_string());
        let mut runner = Runner::new(context, outputs, run, None)?;
        if fault.is_none() && !text.is_empty() && !runner.is_halted() {
            let record = encode_as_record(compiled, &text, &parent.input, path.metadata()?.len());
            runner.take_record(&record, &record.metas[0])?;
        }
        let outcome = runner.finish(InputExtent::Whole, fault)?;
        if outcome != Outcome::Success {
            self.summary.failed += 1;
        }
        Ok(outcome)
    }
}

/// Makes one record of an acknowledgement. Its origin is the whole input.
fn encode_as_record(
    compiled: &Arc<CompiledProfile>,
    text: &[u8],
    input_name: &str,
    input_len: u64,
) -> RecordBatch {
    let mut meta = RecordMeta { ordinal: 1, index: 1, ..RecordMeta::default() };
    meta.place.end = input_len;
    let mut record = RecordBatch::default();
    record.metas.push(meta);
    record.origins.push(RecordOrigin { file: input_name.into(), ..RecordOrigin::default() });
    let value = OutputValue { markup: Some(text), ..OutputValue::from_json(b"null") };
    TransformWorker::new(compiled).encode_single(&mut record, value, RecordText::Slice(b"null"));
    record
}
