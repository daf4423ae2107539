//! A folder that is watched for new files.
//!
//! `scan` finds the files that are whole, and `claims` moves each to a private place before it is
//! read. When its run has ended, it goes on to `done/` or `failed/`.

mod claims;
mod scan;

use std::collections::VecDeque;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::Duration;

use recordmill_settings::{Commit, OnFailure};
use xxhash_rust::xxh3::Xxh3Default;

use super::contract::{ClaimedItem, ItemSource, Offer, Succession};
use super::kept::KeptInputs;
use crate::adapters::{Item, Outcome};
use crate::clock::{format_time, unix_millis};
use crate::context::JobContext;
use crate::disk::FileStamp;
use crate::error::{JobError, JobResult};
use crate::event::EventName;
use crate::journal::{Journal, Run, copy_from_input};
use crate::run_state::{MAX_DEATHS, RunKind, RunState};
use claims::{Claims, claim_id};
use scan::{ReadyFile, Scanner};

const DEFAULT_QUIET_TIME: Duration = Duration::from_secs(2);
const DEFAULT_POLL_INTERVAL: Duration = Duration::from_millis(500);

pub struct InboxSource {
    context: Rc<JobContext>,
    folder: PathBuf,
    scanner: Scanner,
    claims: Claims,
    kept: KeptInputs,
    /// The files that an earlier process has claimed. They come first.
    left: VecDeque<ClaimedItem>,
    /// Those of them that come last, since their runs keep dying.
    postponed: VecDeque<ClaimedItem>,
    /// How many of the offered files are not released yet.
    open_items: usize,
}

impl InboxSource {
    pub fn new(context: &Rc<JobContext>) -> JobResult<Self> {
        let settings = context.settings();
        let inbox = settings.input.inbox.as_ref().map_or("", |inbox| &inbox.text);
        let folder = settings.folder.join(inbox);
        let folder = fs::create_dir_all(&folder)
            .and_then(|()| fs::canonicalize(&folder))
            .map_err(|source| JobError::Inbox { folder, source })?;
        let quiet_time = settings.input.settle.map_or(DEFAULT_QUIET_TIME, |period| period.0);
        let mut source = Self {
            context: context.clone(),
            scanner: Scanner::new(&folder, quiet_time),
            claims: Claims::new(&folder, &context.journal.owner()),
            folder,
            kept: KeptInputs::new(Journal::next_unfinished_inbox_run),
            left: VecDeque::new(),
            postponed: VecDeque::new(),
            open_items: 0,
        };
        source.find_left_files()?;
        Ok(source)
    }

    fn find_left_files(&mut self) -> JobResult<()> {
        let context = &self.context;
        let mut postponed = Vec::new();
        for path in self.claims.left_files() {
            let claimed = self.item(path).map_err(|source| self.error(source))?;
            let id = claimed.item.id.as_deref().unwrap_or_default();
            let Some(run) = context.journal.unfinished_run_of_item(&claimed.place, id)? else {
                self.left.push_back(claimed);
                continue;
            };
            let deaths = run.deaths + u32::from(run.state == RunState::Running);
            if deaths < MAX_DEATHS {
                self.left.push_back(claimed);
                continue;
            }
            context.journal.note_death(run.id)?;
            let message = format!(
                "{}: its run has died {deaths} times, so it goes behind the other files",
                run.input
            );
            context.log(EventName::Postponed, Some(run.id), message);
            postponed.push((deaths, claimed));
        }
        postponed.sort_by_key(|(deaths, _)| *deaths);
        self.postponed.extend(postponed.into_iter().map(|(_, claimed)| claimed));

        for folder in self.claims.stale_folders() {
            let message = format!(
                "another job has claimed the files in {}; start it again, or move them back to the inbox",
                folder.display()
            );
            context.log(EventName::Claimed, None, message);
        }
        Ok(())
    }

    fn item(&self, path: PathBuf) -> io::Result<ClaimedItem> {
        let metadata = fs::metadata(&path)?;
        let place = self.claims.original_path(&path).to_string_lossy().into();
        let mut item = Item::new(path.file_name().unwrap_or_default().to_string_lossy(), &path);
        item.id = Some(claim_id(&metadata));
        item.metadata.insert("size".into(), metadata.len().to_string());
        item.metadata.insert("modified".into(), format_time(unix_millis(metadata.modified()?)));
        Ok(ClaimedItem::new(item, RunKind::Inbox, place))
    }

    fn claim_next(&mut self) -> io::Result<Option<ClaimedItem>> {
        // Files that are gone or have changed can use up a scan. The next one finds what is there now.
        for _ in 0..2 {
            self.scanner.scan_if_used_up(self.context.now())?;
            let mut has_tried = false;
            while let Some(ReadyFile { path, stamp }) = self.scanner.pop_ready() {
                has_tried = true;
                if FileStamp::of(&path) != Some(stamp) {
                    continue;
                }
                let Some(claimed) = self.claims.claim(&path)? else { continue };
                if FileStamp::of(&claimed) == Some(stamp) {
                    return self.item(claimed).map(Some);
                }
                self.claims.give_back(&claimed)?;
            }
            if !has_tried {
                break;
            }
        }
        Ok(None)
    }

    fn next_item(&mut self) -> JobResult<Option<ClaimedItem>> {
        if let Some(claimed) = self.kept.next(&self.context.journal)? {
            return Ok(Some(claimed));
        }
        if let Some(claimed) = self.left.pop_front() {
            return Ok(Some(claimed));
        }
        if let Some(claimed) = self.claim_next().map_err(|source| self.error(source))? {
            return Ok(Some(claimed));
        }
        Ok(if self.scanner.has_changing_files() { None } else { self.postponed.pop_front() })
    }

    /// Keeps what `replay` needs of a run that has failed, and names the folder for its file.
    fn note_failure(&self, claimed: &ClaimedItem, run: Option<&Run>) -> JobResult<&'static str> {
        let input = &self.context.settings().input;
        let keeps_failure = input.on_failure == OnFailure::Commit;
        if let Some(run) = run {
            self.context.journal.keep_input(&run.content_hash, &claimed.item.path)?;
            if keeps_failure || input.commit != Commit::Run {
                self.context.journal.mark_cleaned_up(run.id)?;
            }
        }
        Ok(if keeps_failure { "done" } else { "failed" })
    }

    fn error(&self, source: io::Error) -> JobError {
        JobError::Inbox { folder: self.folder.clone(), source }
    }
}

impl ItemSource for InboxSource {
    fn next(&mut self) -> JobResult<Offer> {
        if let Some(claimed) = self.next_item()? {
            self.open_items += 1;
            return Ok(Offer::Item(claimed));
        }
        if self.open_items > 0 {
            // More may have come by the time that those are done.
            return Ok(Offer::Wait(Duration::ZERO));
        }
        self.claims.tidy();
        if self.context.once && !self.scanner.has_changing_files() {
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

    /// Partners use one name for all their files, so only the bytes can tell.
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
        self.open_items -= 1;
        let path = &claimed.item.path;
        if !self.claims.holds(path) {
            return Ok(());
        }
        let result = match outcome {
            Outcome::Success => self.claims.move_to(path, "done"),
            Outcome::Failure => self.claims.move_to(path, self.note_failure(claimed, run)?),
            // No other job may take a file of which this one has delivered a part.
            Outcome::Stopped => match run {
                Some(run) if self.context.journal.has_committed(run.id)? => Ok(()),
                Some(_) | None => self.claims.give_back(path),
            },
        };
        result.map_err(|source| self.error(source))
    }
}

/// The hash of an input's first bytes after any decompression, if it can be read.
fn hash_start(path: &Path, len: u64) -> Option<u128> {
    let mut hasher = Xxh3Default::new();
    copy_from_input(path, 0, 0..len, &mut hasher).ok()?;
    Some(hasher.digest128())
}
