//! The bucket, as the one output of the runs that fill it.

use std::io;
use std::sync::Arc;

use recordmill_core::Code;
use recordmill_settings as settings;
use recordmill_settings::Commit;
use recordmill_writers::{
    Document, DocumentStart, Encoder, Frames, OutputValue, Refusal, ValueText, Writer,
};

use super::{OutputState, Record, Target};
use crate::context::JobContext;
use crate::journal::Run;
use crate::pending_entries::{Note, PendingEntries};
use crate::{JobResult, Outcome};

/// Its scope is the widest of the outputs behind it, and it undoes if any of them does.
pub fn lane(shop: &JobContext) -> OutputState {
    let outputs = &shop.settings().outputs;
    let commit = outputs
        .iter()
        .map(|output| output.commit)
        .max_by_key(|&commit| commit as u8)
        .unwrap_or(Commit::Run);
    let on_failure = outputs
        .iter()
        .map(|output| output.on_failure)
        .min_by_key(|&on_failure| on_failure as u8)
        .unwrap_or_default();
    OutputState::new(
        Box::new(Messages(PendingEntries::new(&shop.compiled.space))),
        "the bucket".into(),
        &settings::Output { commit, on_failure, ..Default::default() },
    )
}

struct Messages(PendingEntries);

impl Target for Messages {
    fn begin(&mut self, _: &Run) -> JobResult<()> {
        Ok(())
    }

    fn take(&mut self, Record { work, meta, origin, .. }: &Record<'_>) -> JobResult<()> {
        for value in meta.values.clone() {
            let mut json = Vec::new();
            work.each_frame(0, value..value + 1, |_, frame| {
                json.extend_from_slice(frame);
                Ok(())
            })?;
            self.0.add(
                &Note::Message {
                    ordinal: meta.ordinal,
                    file: origin.file.clone(),
                    place: meta.place,
                },
                &json,
            );
        }
        Ok(())
    }

    fn prepare(&mut self, _: bool) -> JobResult<()> {
        Ok(())
    }

    fn commit(&mut self, _: Outcome) -> JobResult<()> {
        Ok(())
    }

    fn accept(&mut self) -> PendingEntries {
        self.0.take()
    }

    fn end(&mut self, _: Outcome) -> JobResult<()> {
        self.accept();
        Ok(())
    }
}

/// A JSON writer that refuses what no batch could hold.
pub struct Bounded<W>(pub W, pub u64);

impl Writer for Bounded<Arc<dyn Writer>> {
    fn encoder(&self) -> Box<dyn Encoder> {
        Box::new(Bounded(self.0.encoder(), self.1))
    }

    fn document(&self, start: DocumentStart<'_>) -> io::Result<Box<dyn Document>> {
        self.0.document(start)
    }
}

impl Encoder for Bounded<Box<dyn Encoder>> {
    fn encode(&mut self, value: OutputValue<'_>, out: &mut Frames) -> Result<(), Refusal> {
        let len = match value.json {
            ValueText::Slice(text) => text.len() as u64,
            ValueText::Spooled(spool) => {
                io::copy(&mut spool.pieces(), &mut io::sink()).unwrap_or(0)
            }
        };
        if len > self.1 {
            return Err(Refusal::new(
                Code::BucketTooLarge,
                format!("the message has {len} bytes, and bucket.max_bytes is {}", self.1),
            ));
        }
        self.0.encode(value, out)
    }
}
