//! The bucket as an output. In a job that has a bucket, it is the only output of an input's run.
//!
//! Each value becomes a message in the journal. The job's other outputs get the batches that are
//! later made of those messages.

use std::io;
use std::sync::Arc;

use recordmill_core::Code;
use recordmill_engine::transform::{RecordBatch, RecordMeta};
use recordmill_settings::{self as settings, Commit, OnFailure};
use recordmill_writers::{
    Document, DocumentStart, Encoder, Frames, OutputValue, Refusal, ValueText, Writer,
};

use super::target::{JobOutput, ScopeEnd, Target};
use crate::adapters::Outcome;
use crate::context::JobContext;
use crate::error::JobResult;
use crate::journal::{BucketMessage, JournalEntry, PendingEntries, Run};
use crate::output_identity::OutputIdentity;

/// The bucket has the widest scope of the profile's outputs, and rolls back if any of them does.
pub fn bucket_output(context: &JobContext) -> JobOutput {
    let outputs = &context.settings().outputs;
    let commit = [Commit::Run, Commit::Chunk, Commit::Write]
        .into_iter()
        .find(|&scope| outputs.iter().any(|output| output.commit == scope))
        .unwrap_or(Commit::Run);
    let all_keep_failures =
        !outputs.is_empty() && outputs.iter().all(|output| output.on_failure == OnFailure::Commit);
    let on_failure = if all_keep_failures { OnFailure::Commit } else { OnFailure::Rollback };
    let settings = settings::Output { commit, on_failure, ..Default::default() };
    let target = BucketTarget { entries: PendingEntries::new(context.swap_space()) };
    let identity = OutputIdentity { name: "the bucket".into(), ..Default::default() };
    JobOutput::new(target, identity, &settings)
}

struct BucketTarget {
    entries: PendingEntries,
}

impl Target for BucketTarget {
    fn begin(&mut self, _run: &Run) -> JobResult<()> {
        Ok(())
    }

    fn write(&mut self, batch: &RecordBatch, records: &[RecordMeta]) -> JobResult<()> {
        for meta in records {
            for value in meta.values.clone() {
                let mut json = Vec::new();
                batch.each_frame(0, value..value + 1, |_, frame| {
                    json.extend_from_slice(frame);
                    Ok(())
                })?;
                let file = batch.origins[meta.origin].file.clone();
                let message = BucketMessage { ordinal: meta.ordinal, file, place: meta.place };
                self.entries.add_with_bytes(&JournalEntry::Message(message), &json);
            }
        }
        Ok(())
    }

    fn prepare(&mut self, _scope_end: ScopeEnd) -> JobResult<()> {
        Ok(())
    }

    fn take_entries(&mut self) -> PendingEntries {
        self.entries.take()
    }

    fn end(&mut self, _outcome: Outcome) -> JobResult<()> {
        self.entries.clear();
        Ok(())
    }
}

/// Wraps the bucket's JSON writer, and refuses a value that no batch could hold.
pub struct SizeLimitedWriter {
    pub inner: Arc<dyn Writer>,
    pub max_bytes: u64,
}

impl Writer for SizeLimitedWriter {
    fn encoder(&self) -> Box<dyn Encoder> {
        Box::new(SizeLimitedEncoder { inner: self.inner.encoder(), max_bytes: self.max_bytes })
    }

    fn document(&self, start: DocumentStart<'_>) -> io::Result<Box<dyn Document>> {
        self.inner.document(start)
    }
}

struct SizeLimitedEncoder {
    inner: Box<dyn Encoder>,
    max_bytes: u64,
}

impl Encoder for SizeLimitedEncoder {
    fn encode(&mut self, value: OutputValue<'_>, out: &mut Frames) -> Result<(), Refusal> {
        let len = match value.json {
            ValueText::Slice(text) => text.len() as u64,
            ValueText::Spooled(spool) => {
                io::copy(&mut spool.pieces(), &mut io::sink()).unwrap_or(0)
            }
        };
        if len > self.max_bytes {
            let message =
                format!("the message has {len} bytes, and bucket.max_bytes is {}", self.max_bytes);
            return Err(Refusal::new(Code::BucketTooLarge, message));
        }
        self.inner.encode(value, out)
    }
}
