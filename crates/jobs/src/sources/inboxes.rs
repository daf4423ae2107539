//! The source that takes turns among a job's inboxes: its folders, and what its connections receive.

use std::collections::{HashMap, VecDeque};
use std::mem;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::Duration;

use recordmill_settings::{Commit, OnFailure};
use recordmill_transports::remote::is_remote;
use xxhash_rust::xxh3::Xxh3Default;

use super::contract::{ClaimedItem, ItemSource, Offer, Succession};
use super::folder::FolderInbox;
use super::kept::KeptInputs;
use super::received::ReceivedInbox;
use crate::adapters::Outcome;
use crate::context::JobContext;
use crate::error::JobResult;
use crate::event::EventName;
use crate::journal::{Journal, KeptDocument, Run};
use crate::run_state::{MAX_DEATHS, RunState};

const DEFAULT_POLL_INTERVAL: Duration = Duration::from_millis(500);

/// Where an input goes when its run has ended.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Subfolder {
    Done,
    Failed,
}

impl Subfolder {
    pub fn name(self) -> &'static str {
        match self {
            Self::Done => "done",
            Self::Failed => "failed",
        }
    }
}

/// A place where inputs arrive. One that is claimed stays so, across a crash, until it is moved or given back.
pub(super) trait Inbox {
    /// The inputs that an earlier process has claimed, oldest first.
    fn left_items(&mut self) -> JobResult<Vec<ClaimedItem>>;

    /// Is called before the first input. The inbox of the job's earlier profile is gone by then.
    fn start(&mut self) -> JobResult<()> {
        Ok(())
    }

    fn claim_next(&mut self) -> JobResult<Option<ClaimedItem>>;

    /// Whether it has an input that it cannot give yet.
    fn expects_more(&self) -> bool;

    fn move_to(&mut self, claimed: &ClaimedItem, subfolder: Subfolder) -> JobResult<()>;

    fn give_back(&mut self, claimed: &ClaimedItem) -> JobResult<()>;

    /// Is called when it has nothing more to give.
    fn tidy(&mut self) {}

    /// How often it has given up on a connection or a file.
    fn failures(&self) -> u64 {
        0
    }
}

/// An input, with the index of its inbox. One that only the journal has belongs to none.
type OwnedItem = (Option<usize>, ClaimedItem);

pub struct InboxSource {
    context: Rc<JobContext>,
    inboxes: Vec<Box<dyn Inbox>>,
    /// The inbox that is asked first for the next input.
    turn: usize,
    is_started: bool,
    kept: KeptInputs,
    /// The inputs that an earlier process has claimed. They come first.
    left: VecDeque<OwnedItem>,
    /// Those of them that come last, since their runs keep dying.
    postponed: VecDeque<OwnedItem>,
    /// The inbox of each input that is not released yet, by its file.
    open: HashMap<PathBuf, usize>,
    /// Whether the latest call of `next` has given an input.
    has_given: bool,
}

impl InboxSource {
    pub fn new(context: &Rc<JobContext>) -> JobResult<Self> {
        let mut inboxes: Vec<Box<dyn Inbox>> = Vec::new();
        for (name, connection) in context.settings().all_connections() {
            if let Some(inbox) = connection.inbox.filter(|inbox| !is_remote(&inbox.text)) {
                inboxes.push(Box::new(FolderInbox::new(context, &name, &inbox.text)?));
            }
        }
        if let Some(received) = ReceivedInbox::new(context)? {
            inboxes.push(Box::new(received));
        }
        Ok(Self {
            context: context.clone(),
            inboxes,
            turn: 0,
            is_started: false,
            kept: KeptInputs::new(Journal::next_unfinished_inbox_run),
            left: VecDeque::new(),
            postponed: VecDeque::new(),
            open: HashMap::new(),
            has_given: false,
        })
    }

    fn find_left_items(&mut self) -> JobResult<()> {
        let context = &self.context;
        let mut postponed = Vec::new();
        for (index, inbox) in self.inboxes.iter_mut().enumerate() {
            for claimed in inbox.left_items()? {
                let id = claimed.item.id.as_deref().unwrap_or_default();
                let run = context.journal.unfinished_run_of_item(&claimed.place, id)?;
                // A run that is still marked as running has died once more than the journal has
                // counted.
                let deaths = run
                    .as_ref()
                    .map_or(0, |run| run.deaths + u32::from(run.state == RunState::Running));
                let Some(run) = run.filter(|_| deaths >= MAX_DEATHS) else {
                    self.left.push_back((Some(index), claimed));
                    continue;
                };
                context.journal.note_death(run.id)?;
                let message = format!(
                    "{}: its run has died {deaths} times, so it goes behind the other files",
                    run.input
                );
                context.log(EventName::Postponed, Some(run.id), message);
                postponed.push((deaths, (Some(index), claimed)));
            }
        }
        postponed.sort_by_key(|(deaths, _)| *deaths);
        self.postponed.extend(postponed.into_iter().map(|(_, item)| item));
        Ok(())
    }

    fn expects_more(&self) -> bool {
        self.inboxes.iter().any(|inbox| inbox.expects_more())
    }

    fn next_item(&mut self) -> JobResult<Option<OwnedItem>> {
        if let Some(claimed) = self.kept.next(&self.context.journal)? {
            return Ok(Some((None, claimed)));
        }
        if let Some(item) = self.left.pop_front() {
            return Ok(Some(item));
        }
        for _ in 0..self.inboxes.len() {
            let index = self.turn;
            self.turn = (index + 1) % self.inboxes.len();
            if let Some(claimed) = self.inboxes[index].claim_next()? {
                return Ok(Some((Some(index), claimed)));
            }
        }
        Ok(if self.expects_more() { None } else { self.postponed.pop_front() })
    }

    /// Keeps what `replay` needs of a run that has failed, and names the folder for its file.
    fn note_failure(&self, claimed: &ClaimedItem, run: Option<&Run>) -> JobResult<Subfolder> {
        let input = &self.context.settings().input;
        let keeps_failure = input.on_failure == OnFailure::Commit;
        if let Some(run) = run {
            self.context.journal.keep_input(&run.content_hash, &claimed.item.path)?;
            if keeps_failure || input.commit != Commit::Run {
                self.context.journal.mark_cleaned_up(run.id)?;
            }
        }
        Ok(if keeps_failure { Subfolder::Done } else { Subfolder::Failed })
    }
}

impl ItemSource for InboxSource {
    fn next(&mut self) -> JobResult<Offer> {
        if !self.is_started {
            self.is_started = true;
            self.find_left_items()?;
            self.inboxes.iter_mut().try_for_each(|inbox| inbox.start())?;
        }
        if let Some((inbox, claimed)) = self.next_item()? {
            if let Some(inbox) = inbox {
                self.open.insert(claimed.item.path.clone(), inbox);
            }
            self.has_given = true;
            return Ok(Offer::Item(claimed));
        }
        if mem::take(&mut self.has_given) {
            // The inputs just given must run first. More may have come by then, so the job asks
            // again.
            return Ok(Offer::Wait(Duration::ZERO));
        }
        self.inboxes.iter_mut().for_each(|inbox| inbox.tidy());
        if self.context.once && !self.expects_more() {
            return Ok(Offer::End);
        }
        let poll = self.context.settings().input.poll;
        Ok(Offer::Wait(poll.map_or(DEFAULT_POLL_INTERVAL, |period| period.0)))
    }

    fn can_hold_many(&self) -> bool {
        true
    }

    fn is_endless(&self) -> bool {
        true
    }

    fn failures(&self) -> u64 {
        self.inboxes.iter().map(|inbox| inbox.failures()).sum()
    }

    /// Compares the bytes that the run has committed, since partners use one name for all their
    /// files.
    fn succession(&self, unfinished: &Run, claimed: &ClaimedItem) -> JobResult<Succession> {
        let journal = &self.context.journal;
        let committed = journal.committed_bytes(unfinished.id)?;
        let is_still_claimed = unfinished.item.is_some() && unfinished.state != RunState::Failed;
        if is_still_claimed || committed == 0 && !unfinished.has_committed {
            return Ok(Succession::Unrelated);
        }
        let copy = journal.kept_input_path(&unfinished.content_hash);
        if committed == 0 || !copy.exists() {
            return Ok(Succession::Unknown);
        }
        let begins_alike =
            hash_start(&copy, committed) == hash_start(&claimed.item.path, committed);
        Ok(if begins_alike { Succession::Mended } else { Succession::Unrelated })
    }

    fn release(
        &mut self,
        claimed: &ClaimedItem,
        run: Option<&Run>,
        outcome: Outcome,
    ) -> JobResult<()> {
        let Some(index) = self.open.remove(&claimed.item.path) else { return Ok(()) };
        let subfolder = match (outcome, run) {
            (Outcome::Success, _) => Subfolder::Done,
            (Outcome::Failure, _) => self.note_failure(claimed, run)?,
            // No other job may take a file of which this one has delivered a part.
            (Outcome::Stopped, Some(run)) if self.context.journal.has_committed(run.id)? => {
                return Ok(());
            }
            (Outcome::Stopped, _) => return self.inboxes[index].give_back(claimed),
        };
        self.inboxes[index].move_to(claimed, subfolder)
    }
}

/// The hash of an input's first bytes after any decompression, if it can be read.
fn hash_start(path: &Path, len: u64) -> Option<u128> {
    let mut hasher = Xxh3Default::new();
    KeptDocument { path, number: 0, sheet: None }.copy(0..len, &mut hasher).ok()?;
    Some(hasher.digest128())
}
