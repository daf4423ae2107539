//! A program's own source. It gets the calls that [`Source`] promises.

use std::path::{self, PathBuf};
use std::rc::Rc;

use recordmill_settings::{Commit, OnFailure};

use super::contract::{ClaimedItem, ItemSource, KnownBy, Offer};
use super::kept::KeptInputs;
use crate::adapters::{Next, Outcome, Rejected, Source};
use crate::context::JobContext;
use crate::error::JobResult;
use crate::journal::{Journal, OpenReject, Run};
use crate::run_state::RunKind;

pub struct CustomSource<'a> {
    context: Rc<JobContext>,
    source: &'a mut dyn Source,
    kept: KeptInputs,
    wants_cleanup: bool,
    /// Whether the latest item has not had its cleanup call.
    owes_cleanup: bool,
}

impl<'a> CustomSource<'a> {
    pub fn begin(context: &Rc<JobContext>, source: &'a mut dyn Source) -> JobResult<Self> {
        let wants_cleanup =
            source.begin(context.settings().input.on_failure == OnFailure::Rollback)?;
        let kept = KeptInputs::new(Journal::next_unfinished_inbox_run);
        Ok(Self { context: context.clone(), source, kept, wants_cleanup, owes_cleanup: false })
    }

    fn clean_up(
        &mut self,
        claimed: &ClaimedItem,
        run: Option<&Run>,
        outcome: Outcome,
    ) -> JobResult<()> {
        if !std::mem::take(&mut self.owes_cleanup) {
            return Ok(());
        }
        let journal = &self.context.journal;
        let input = &self.context.settings().input;
        let may_lose_unfinished = match outcome {
            Outcome::Success => input.commit != Commit::Run,
            Outcome::Failure => input.on_failure == OnFailure::Commit,
            Outcome::Stopped => false,
        };
        let Some(run) = run else { return self.call_cleanup(claimed, Vec::new(), outcome) };
        // The call may destroy the input, so the journal must know to go on from its copy.
        if may_lose_unfinished {
            journal.keep_input(&run.content_hash, &claimed.item.path)?;
            journal.mark_cleaned_up(run.id)?;
        }
        let rejects = journal.open_rejects_of_input(run.id)?;
        self.call_cleanup(claimed, rejects, outcome)
    }

    fn call_cleanup(
        &mut self,
        claimed: &ClaimedItem,
        rejects: Vec<OpenReject>,
        outcome: Outcome,
    ) -> JobResult<()> {
        for OpenReject { ordinal, start, end, code, message, .. } in rejects {
            let record = Rejected { number: ordinal, bytes: start..end, code, message };
            self.source.rejected(&claimed.item, &record)?;
        }
        if self.wants_cleanup {
            self.source.cleanup(&claimed.item, outcome)?;
        }
        Ok(())
    }
}

impl ItemSource for CustomSource<'_> {
    fn next(&mut self) -> JobResult<Offer> {
        if let Some(claimed) = self.kept.next(&self.context.journal)? {
            return Ok(Offer::Item(claimed));
        }
        let item = match self.source.next()? {
            Next::Item(item) => item,
            Next::Wait(duration) => return Ok(Offer::Wait(duration)),
            Next::End => return Ok(Offer::End),
        };
        self.owes_cleanup = true;
        let (place, known_by) = match &item.id {
            Some(id) => (id.clone(), KnownBy::Id),
            None => (path::absolute(&item.path)?.to_string_lossy().into(), KnownBy::Content),
        };
        // The journal treats a custom source as it treats an inbox.
        Ok(Offer::Item(ClaimedItem { known_by, ..ClaimedItem::new(item, RunKind::Inbox, place) }))
    }

    fn start(&mut self, claimed: &ClaimedItem, run: &Run) -> JobResult<PathBuf> {
        let scope = self.context.settings().input.commit;
        if scope == Commit::Run {
            return Ok(claimed.item.path.clone());
        }
        let copy = self.context.journal.keep_input(&run.content_hash, &claimed.item.path)?;
        if scope == Commit::Write {
            self.clean_up(claimed, Some(run), Outcome::Success)?;
        }
        Ok(copy)
    }

    fn end_first_chunk(&mut self, claimed: &ClaimedItem, run: &Run) -> JobResult<()> {
        if self.context.settings().input.commit == Commit::Chunk {
            self.clean_up(claimed, Some(run), Outcome::Success)?;
        }
        Ok(())
    }

    fn release(
        &mut self,
        claimed: &ClaimedItem,
        run: Option<&Run>,
        outcome: Outcome,
    ) -> JobResult<()> {
        self.clean_up(claimed, run, outcome)
    }
}
