//! Builds whole documents with idempotency keys, one at a time, for the outbox.
//!
//! A key is the same whenever its document is delivered again, also by a later release. So the text
//! that is hashed here must never change.

use std::io::Write;

use recordmill_store::Spool;

use super::sink::{DeliveryLabel, DocumentSpec, OpenDocument};
use crate::adapters::Delivery;
use crate::error::JobResult;
use crate::hash::hash_parts;
use crate::journal::{PendingEntries, Provenance, Run};
use crate::run_state::RunKind;

struct OpenDelivery {
    delivery: Delivery,
    document: OpenDocument,
}

pub struct FinishedDelivery {
    pub delivery: Delivery,
    pub body: Spool,
    pub records: u64,
    /// The journal entries that say where the records came from.
    pub origins: PendingEntries,
}

pub struct DeliveryBuilder {
    pub spec: DocumentSpec,
    pub destination: String,
    input: String,
    /// What all keys of the run are made from.
    key_seed: String,
    open: Option<OpenDelivery>,
}

impl DeliveryBuilder {
    pub fn new(spec: DocumentSpec, destination: &str) -> Self {
        Self {
            spec,
            destination: destination.into(),
            input: String::new(),
            key_seed: String::new(),
            open: None,
        }
    }

    pub fn begin(&mut self, run: &Run) {
        let journal = &self.spec.context.journal;
        let may_have_twin =
            run.is_repeat || run.is_addition || matches!(run.kind, RunKind::Batch | RunKind::Query);
        // A file is known by its content, in any journal. Only the journal can tell equal runs apart.
        let run_identity =
            if may_have_twin { format!("{} {}", journal.identity, run.id) } else { String::new() };
        let number = run.outputs[self.spec.position].number;
        self.input = run.input.clone();
        self.key_seed = format!(
            "{} {} {} {} {number} {run_identity}",
            journal.job, run.fingerprint, run.content_hash, run.number
        );
        // Each route has its own share of the input.
        if !run.route.is_empty() {
            self.key_seed += &format!(" {} {}", run.route, run.item.as_deref().unwrap_or_default());
        }
    }

    /// Gives the open document, or opens one for `label`.
    pub fn document(&mut self, label: &DeliveryLabel<'_>) -> JobResult<&mut OpenDocument> {
        let open = match self.open {
            Some(ref mut open) => open,
            None => {
                let opened = self.open_delivery(label)?;
                self.open.insert(opened)
            }
        };
        Ok(&mut open.document)
    }

    fn open_delivery(&self, label: &DeliveryLabel<'_>) -> JobResult<OpenDelivery> {
        let first_value = format!("({}, {})", label.ordinal, label.value_number);
        let key = hash_parts([self.key_seed.as_bytes(), first_value.as_bytes()]);
        let writer = self.spec.writer.document(self.spec.document_start())?;
        let mut provenance = Provenance::new(&self.destination, 0, self.spec.context.swap_space());
        provenance.key = Some(key.clone());
        let delivery = Delivery {
            key,
            input: self.input.clone(),
            index: label.index,
            media_type: self.spec.form.media_type().into(),
        };
        Ok(OpenDelivery { delivery, document: OpenDocument::new(writer, provenance, &self.spec) })
    }

    /// Ends the open document, if there is one.
    pub fn finish(&mut self) -> JobResult<Option<FinishedDelivery>> {
        let Some(OpenDelivery { delivery, document }) = self.open.take() else { return Ok(None) };
        let OpenDocument { mut writer, mut body, mut provenance, records } = document;
        writer.finish(&mut body)?;
        body.flush()?;
        let origins = provenance.take_entries();
        Ok(Some(FinishedDelivery { delivery, body: body.spool, records, origins }))
    }

    /// Drops the open document.
    pub fn discard(&mut self) {
        self.open = None;
    }
}
