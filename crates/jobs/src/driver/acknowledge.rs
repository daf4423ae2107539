//! Acknowledges an input, in a run of its own that commits together with the input's.
//!
//! A pass that only validates the claimed input makes the answer. Its text then goes to the outputs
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
use recordmill_partners::ack::{self, SoundParts};
use recordmill_writers::OutputValue;

use super::Driver;
use crate::context::JobContext;
use crate::error::JobResult;
use crate::journal::Run;
use crate::outbox::OutboxOutput;
use crate::run_state::{RunKind, RunState};
use crate::runner::{Failure, InputExtent, RunEnd, Runner, finish_together};
use crate::targets::{JobOutput, OutputPlan, add_writers, open_outputs};

/// The outputs that have `ack = true`.
pub(super) struct AckOutputs {
    /// A profile without a mapping, which only encodes for `outputs`.
    compiled: Arc<CompiledProfile>,
    pub outputs: Vec<JobOutput>,
}

impl AckOutputs {
    pub fn open(
        context: &Rc<JobContext>,
        plans: &[OutputPlan],
        senders: &mut Vec<OutboxOutput>,
    ) -> JobResult<Self> {
        let mut profile = Profile::new();
        profile.settings.folder.clone_from(&context.settings().folder);
        let mut compiled = CompiledProfile::new(&profile, &[])?;
        add_writers(&mut compiled, plans)?;
        let outputs = open_outputs(context, &compiled, plans, senders)?;
        Ok(Self { compiled: Arc::new(compiled), outputs })
    }
}

/// An acknowledgement that no output has yet.
pub(super) struct Answer<'a> {
    run: Run,
    outputs: &'a [JobOutput],
    /// It holds no record if the input needs no answer.
    record: Result<RecordBatch, Failure>,
}

impl Driver {
    /// Answers the input of `parent`, unless that is done or no output wants it.
    pub(super) fn make_answer(
        &self,
        parent: &Run,
        path: &Path,
        sound_parts: SoundParts,
    ) -> JobResult<Option<Answer<'_>>> {
        let context = &self.context;
        let Some(AckOutputs { compiled, outputs }) = &self.ack_outputs else { return Ok(None) };
        // A run that was answered as failed may still succeed later, and is then answered again.
        let number = match sound_parts {
            SoundParts::Accept => 0,
            SoundParts::Reject => 1,
        };
        let earlier_run = context.journal.ack_run(parent.id, number)?;
        let run = earlier_run.unwrap_or_else(|| parent.child(RunKind::Ack, number));
        if run.state == RunState::Done {
            return Ok(None);
        }

        let input = Input { name: parent.input.clone(), source: InputSource::File(path.into()) };
        let mut text = Vec::new();
        let record = match ack::acknowledge(
            vec![input],
            &context.compiled.profile,
            sound_parts,
            &mut text,
        ) {
            Ok(_) if !text.is_empty() => {
                Ok(encode_as_record(compiled, &text, &parent.input, path.metadata()?.len()))
            }
            // What is no readable interchange cannot be rejected.
            _ if sound_parts == SoundParts::Reject => return Ok(None),
            Ok(_) => Ok(RecordBatch::default()),
            Err(error) => Err(Failure::of_job(error.to_string())),
        };
        Ok(Some(Answer { run, outputs, record }))
    }

    /// Gives the answer to its outputs, up to their commit.
    pub(super) fn prepare_answer<'a>(&'a self, answer: Answer<'a>) -> JobResult<Runner<'a>> {
        let Answer { mut run, outputs, record } = answer;
        let session = run.session;
        self.context.start_run(&mut run, Some(session))?;
        let mut runner = Runner::new(&self.context, outputs, run, None)?;
        match record {
            Ok(record) => {
                let is_whole = runner.take_records(&record, &record.metas)? == record.metas.len();
                runner.end_input(
                    if is_whole { InputExtent::Whole } else { InputExtent::Partial },
                    None,
                )?;
            }
            Err(failure) => runner.fail(failure),
        }
        Ok(runner)
    }

    /// Answers an input whose own run has nothing left to commit.
    pub(super) fn acknowledge_alone(
        &self,
        parent: &Run,
        path: &Path,
        sound_parts: SoundParts,
    ) -> JobResult<RunEnd> {
        let Some(answer) = self.make_answer(parent, path, sound_parts)? else {
            return Ok(RunEnd::DONE);
        };
        finish_together(&self.context, &mut [self.prepare_answer(answer)?])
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
