//! The sink of a program's own output. It makes the calls that [`Output`](crate::Output) promises.
//!
//! Documents go to the output directly. They bypass the outbox, and so have no retries.

use std::mem;

use recordmill_settings::OnFailure;

use super::delivery::DeliveryBuilder;
use super::sink::{DeliveryLabel, DocumentSink, DocumentSpec, OpenDocument};
use crate::adapters::Outcome;
use crate::error::JobResult;
use crate::journal::{PendingEntries, Run};
use crate::options::SharedOutput;

pub struct CustomSink {
    builder: DeliveryBuilder,
    output: SharedOutput,
    on_failure: OnFailure,
    wants_cleanup: bool,
    /// Only a scope that has had a delivery gets a cleanup call.
    scope_has_delivery: bool,
    entries: PendingEntries,
}

impl CustomSink {
    pub fn new(
        spec: DocumentSpec,
        output_name: &str,
        output: SharedOutput,
        on_failure: OnFailure,
    ) -> Self {
        Self {
            entries: PendingEntries::new(spec.context.swap_space()),
            builder: DeliveryBuilder::new(spec, output_name),
            output,
            on_failure,
            wants_cleanup: false,
            scope_has_delivery: false,
        }
    }

    fn clean_up(&mut self, outcome: Outcome) -> JobResult<()> {
        let had_delivery = mem::take(&mut self.scope_has_delivery);
        if had_delivery && self.wants_cleanup {
            self.output.borrow_mut().cleanup(outcome)?;
        }
        Ok(())
    }
}

impl DocumentSink for CustomSink {
    fn begin(&mut self, run: &Run) -> JobResult<()> {
        self.builder.begin(run);
        let rollback = self.on_failure == OnFailure::Rollback;
        self.wants_cleanup = self.output.borrow_mut().begin(rollback)?;
        Ok(())
    }

    fn document(&mut self, label: &DeliveryLabel<'_>) -> JobResult<&mut OpenDocument> {
        self.builder.document(label)
    }

    fn end_delivery(&mut self) -> JobResult<()> {
        let Some(finished) = self.builder.finish()? else { return Ok(()) };
        self.scope_has_delivery = true;
        self.output.borrow_mut().deliver(&finished.delivery, &mut finished.body.pieces())?;
        self.entries.append(finished.origins);
        Ok(())
    }

    fn prepare(&mut self) -> JobResult<()> {
        self.end_delivery()
    }

    fn commit(&mut self, outcome: Outcome) -> JobResult<()> {
        self.clean_up(outcome)
    }

    fn is_commit_final(&self) -> bool {
        true
    }

    fn finish_scope(&mut self) -> PendingEntries {
        self.entries.take()
    }

    fn end(&mut self, outcome: Outcome) -> JobResult<()> {
        self.builder.discard();
        self.entries.clear();
        self.clean_up(outcome)
    }
}
