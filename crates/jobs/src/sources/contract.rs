//! The contract between the driver and every source.

use std::path::PathBuf;
use std::time::Duration;

use crate::adapters::{Item, Outcome};
use crate::error::JobResult;
use crate::journal::Run;
use crate::run_state::RunKind;

/// An input that nothing else changes or takes until its source has released it.
#[derive(Clone)]
pub struct ClaimedItem {
    pub item: Item,
    pub kind: RunKind,
    /// Where the source has found it. Another input from there may be a mended form of this one.
    pub place: String,
    pub known_by: KnownBy,
    /// Whether its file stays at `place`, so that the journal needs no copy to find it again.
    pub outlasts_release: bool,
}

/// What makes an input one that the job has had before.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum KnownBy {
    /// Its content. An id only tells a duplicate from the very same item.
    Content,
    Id,
}

impl ClaimedItem {
    pub fn new(item: Item, kind: RunKind, place: String) -> Self {
        Self { item, kind, place, known_by: KnownBy::Content, outlasts_release: false }
    }

    /// The input of an earlier run, with its bytes at `path`.
    pub fn of_run(run: &Run, path: PathBuf) -> Self {
        let mut item = Item::new(&run.input, path);
        item.id.clone_from(&run.item);
        item.metadata.clone_from(&run.metadata);
        Self::new(item, run.kind, run.path.clone())
    }
}

pub enum Offer {
    Item(ClaimedItem),
    /// Nothing now. Ask again after this time.
    Wait(Duration),
    End,
}

/// What an input is, given a run that is done and has had the same content.
pub enum Repetition {
    /// The item of that run, which its source still has.
    SameItem,
    Duplicate,
    New,
}

/// What an input is, given an unfinished run of other content from the same place.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Succession {
    /// It may or may not have the records that the run has committed.
    Unknown,
    /// It begins with those records.
    Mended,
    Unrelated,
}

/// Where a job's inputs come from.
///
/// Each item gets one call of `release`. If the process ends before that, the source must offer
/// the item again.
pub trait ItemSource {
    fn next(&mut self) -> JobResult<Offer>;

    /// Whether `next` may be called while earlier items are not released yet.
    fn can_hold_many(&self) -> bool {
        false
    }

    /// Whether a later call of the job would find its inputs by itself.
    fn finds_inputs_again(&self) -> bool {
        true
    }

    /// Whether it goes on giving inputs, unless the job is to run only once.
    fn is_endless(&self) -> bool {
        false
    }

    /// How often it has given up on a connection or a file.
    fn failures(&self) -> u64 {
        0
    }

    fn repetition(&self, done: &Run, new: &Run) -> JobResult<Repetition> {
        let is_same = new.item.is_some() && new.item == done.item;
        Ok(if is_same { Repetition::SameItem } else { Repetition::Duplicate })
    }

    fn succession(&self, _unfinished: &Run, _claimed: &ClaimedItem) -> JobResult<Succession> {
        Ok(Succession::Unknown)
    }

    /// Is called when the item's run has started. Returns the file to read.
    fn start(&mut self, claimed: &ClaimedItem, _run: &Run) -> JobResult<PathBuf> {
        Ok(claimed.item.path.clone())
    }

    /// Is called once the run's first chunk has ended well.
    fn end_first_chunk(&mut self, _claimed: &ClaimedItem, _run: &Run) -> JobResult<()> {
        Ok(())
    }

    /// `run` has the outcome of each record in the journal. An input that was not read has none.
    fn release(
        &mut self,
        claimed: &ClaimedItem,
        run: Option<&Run>,
        outcome: Outcome,
    ) -> JobResult<()>;
}

/// Stands for the source of an input that only the journal has.
pub struct NoSource;

impl ItemSource for NoSource {
    fn next(&mut self) -> JobResult<Offer> {
        Ok(Offer::End)
    }

    fn release(&mut self, _: &ClaimedItem, _: Option<&Run>, _: Outcome) -> JobResult<()> {
        Ok(())
    }
}
