//! Finds the unfinished runs whose inputs only the journal still has.

use super::contract::ClaimedItem;
use crate::error::JobResult;
use crate::journal::{Journal, Run};

/// Finds the first such run whose id is above the given one.
type FindRun = fn(&Journal, u64) -> JobResult<Option<Run>>;

pub struct KeptInputs {
    find_run: FindRun,
    /// It is `None` once all have been given.
    latest_run: Option<u64>,
}

impl KeptInputs {
    pub fn new(find_run: FindRun) -> Self {
        Self { find_run, latest_run: Some(0) }
    }

    pub fn next(&mut self, journal: &Journal) -> JobResult<Option<ClaimedItem>> {
        while let Some(latest_run) = self.latest_run.take()
            && let Some(run) = (self.find_run)(journal, latest_run)?
        {
            self.latest_run = Some(run.id);
            let copy = journal.kept_input_path(&run.content_hash);
            if copy.exists() {
                return Ok(Some(ClaimedItem::of_run(&run, copy)));
            }
        }
        Ok(None)
    }

    /// Whether the latest call of `next` has given an input.
    pub fn is_active(&self) -> bool {
        self.latest_run.is_some()
    }

    pub fn rewind(&mut self) {
        self.latest_run = Some(0);
    }
}
