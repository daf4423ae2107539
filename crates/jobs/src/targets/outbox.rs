//! The sink of HTTP and command outputs. It sends nothing itself.
//!
//! Its documents enter the journal's outbox with their scope's commit, and `dispatch` sends them.

use super::delivery::{DeliveryBuilder, FinishedDelivery};
use super::sink::{DeliveryLabel, DocumentSink, DocumentSpec, OpenDocument};
use crate::adapters::Outcome;
use crate::error::JobResult;
use crate::journal::{JournalEntry, OutboxEntry, PendingEntries, Run};

pub struct OutboxSink {
    builder: DeliveryBuilder,
    entries: PendingEntries,
}

impl OutboxSink {
    pub fn new(spec: DocumentSpec, output_name: &str) -> Self {
        let entries = PendingEntries::new(spec.context.swap_space());
        Self { builder: DeliveryBuilder::new(spec, output_name), entries }
    }
}

impl DocumentSink for OutboxSink {
    fn begin(&mut self, run: &Run) -> JobResult<()> {
        self.builder.begin(run);
        Ok(())
    }

    fn document(&mut self, label: &DeliveryLabel<'_>) -> JobResult<&mut OpenDocument> {
        self.builder.document(label)
    }

    fn end_delivery(&mut self) -> JobResult<()> {
        let Some(finished) = self.builder.finish()? else { return Ok(()) };
        let FinishedDelivery { delivery, body, records, origins } = finished;
        self.entries.add(&JournalEntry::Delivery(OutboxEntry {
            output_position: self.builder.spec.position,
            output_name: self.builder.output_name.clone(),
            delivery,
            records,
        }));
        self.entries.add_body(body.pieces())?;
        self.entries.append(origins);
        Ok(())
    }

    fn prepare(&mut self) -> JobResult<()> {
        self.end_delivery()
    }

    /// The journal's own transaction is this sink's commit.
    fn commit(&mut self, _outcome: Outcome) -> JobResult<()> {
        Ok(())
    }

    fn finish_scope(&mut self) -> PendingEntries {
        self.entries.take()
    }

    fn end(&mut self, _outcome: Outcome) -> JobResult<()> {
        self.builder.discard();
        self.entries.clear();
        Ok(())
    }
}
