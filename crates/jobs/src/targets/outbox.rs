//! The sink of all outputs but local files and tables. It sends nothing itself.
//!
//! Its documents enter the journal's outbox with their scope's commit, and are sent from there.

use super::delivery::{DeliveryBuilder, FinishedDelivery};
use super::sink::{DeliveryLabel, DocumentSink, DocumentSpec, OpenDocument};
use crate::error::JobResult;
use crate::journal::{JournalEntry, OutboxEntry, PendingEntries, Run};
use crate::output_identity::OutputIdentity;

/// What is sent, tried again and given up as a whole.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SendUnit {
    Delivery,
    Scope,
}

pub struct OutboxSink {
    builder: DeliveryBuilder,
    queue: String,
    unit: SendUnit,
    scope_has_delivery: bool,
    entries: PendingEntries,
}

impl OutboxSink {
    pub fn new(spec: DocumentSpec, identity: &OutputIdentity, unit: SendUnit) -> Self {
        let mut builder = DeliveryBuilder::new(spec.clone(), &identity.destination);
        builder.uses_body_files = unit == SendUnit::Delivery;
        Self {
            queue: spec.context.journal.queue_of(&identity.name),
            unit,
            scope_has_delivery: false,
            entries: PendingEntries::new(spec.context.swap_space()),
            builder,
        }
    }

    /// Sets what stands before a document's file name where `trace` shows it.
    pub fn with_name_prefix(mut self, prefix: String) -> Self {
        self.builder.name_prefix = prefix;
        self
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
        for FinishedDelivery { delivery, body, body_file, records, origins } in
            self.builder.finish()?
        {
            self.entries.add(&JournalEntry::Delivery(OutboxEntry {
                queue: self.queue.clone(),
                position: self.builder.spec.position,
                destination: self.builder.destination.clone(),
                joins_scope: self.unit == SendUnit::Scope && self.scope_has_delivery,
                delivery,
                records,
                body_file,
            }));
            self.scope_has_delivery = true;
            self.entries.add_body(body.pieces())?;
            self.entries.append(origins);
        }
        Ok(())
    }

    fn prepare(&mut self) -> JobResult<()> {
        self.end_delivery()
    }

    fn take_entries(&mut self) -> PendingEntries {
        self.scope_has_delivery = false;
        self.entries.take()
    }

    fn end(&mut self) -> JobResult<()> {
        drop(self.take_entries());
        self.builder.discard()
    }
}
