//! A folder on this machine that is watched for new files.
//!
//! `scan` finds the files that are whole, and `claims` moves each to a private place before it is
//! read. When its run has ended, it goes on to `done/` or `failed/`.

mod claims;
mod scan;

use std::fs;
use std::io;
use std::path::PathBuf;
use std::rc::Rc;
use std::time::Duration;

use recordmill_settings::INBOX_CONNECTION;

use super::contract::ClaimedItem;
use super::inboxes::{Inbox, Subfolder};
use crate::adapters::Item;
use crate::clock::{format_time, unix_millis};
use crate::context::JobContext;
use crate::disk::FileStamp;
use crate::error::{JobError, JobResult};
use crate::event::EventName;
use crate::journal::CONNECTION_KEY;
use crate::run_state::RunKind;
use claims::{Claims, claim_id};
pub(super) use scan::is_input_name;
use scan::{ReadyFile, Scanner};

const DEFAULT_QUIET_TIME: Duration = Duration::from_secs(2);

pub(super) struct FolderInbox {
    context: Rc<JobContext>,
    connection: String,
    folder: PathBuf,
    scanner: Scanner,
    claims: Claims,
}

impl FolderInbox {
    pub fn new(context: &Rc<JobContext>, connection: &str, path: &str) -> JobResult<Self> {
        let settings = context.settings();
        let folder = settings.folder.join(path);
        let folder = fs::create_dir_all(&folder)
            .and_then(|()| fs::canonicalize(&folder))
            .map_err(|source| JobError::Inbox { folder, source })?;
        let quiet_time = settings.input.settle.map_or(DEFAULT_QUIET_TIME, |period| period.0);
        Ok(Self {
            context: context.clone(),
            connection: connection.into(),
            scanner: Scanner::new(&folder, quiet_time),
            claims: Claims::new(&folder, &context.journal.owner()),
            folder,
        })
    }

    fn item(&self, path: PathBuf) -> io::Result<ClaimedItem> {
        let metadata = fs::metadata(&path)?;
        let place = self.claims.original_path(&path).to_string_lossy().into();
        let mut item = Item::new(path.file_name().unwrap_or_default().to_string_lossy(), &path);
        item.id = Some(claim_id(&metadata));
        item.metadata.insert("size".into(), metadata.len().to_string());
        item.metadata.insert("modified".into(), format_time(unix_millis(metadata.modified()?)));
        if self.connection != INBOX_CONNECTION {
            item.metadata.insert(CONNECTION_KEY.into(), self.connection.clone());
        }
        Ok(ClaimedItem::new(item, RunKind::Inbox, place))
    }

    fn claim_ready_file(&mut self) -> io::Result<Option<ClaimedItem>> {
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

    fn error(&self, source: io::Error) -> JobError {
        JobError::Inbox { folder: self.folder.clone(), source }
    }
}

impl Inbox for FolderInbox {
    fn left_items(&mut self) -> JobResult<Vec<ClaimedItem>> {
        for folder in self.claims.stale_folders() {
            let message = format!(
                "another job has claimed the files in {}; start it again, or move them back to the inbox",
                folder.display()
            );
            self.context.log(EventName::Claimed, None, message);
        }
        let items: io::Result<_> =
            self.claims.left_files().into_iter().map(|path| self.item(path)).collect();
        items.map_err(|source| self.error(source))
    }

    fn claim_next(&mut self) -> JobResult<Option<ClaimedItem>> {
        self.claim_ready_file().map_err(|source| self.error(source))
    }

    fn expects_more(&self) -> bool {
        self.scanner.has_changing_files()
    }

    fn move_to(&mut self, claimed: &ClaimedItem, subfolder: Subfolder) -> JobResult<()> {
        self.claims
            .move_to(&claimed.item.path, subfolder.name())
            .map_err(|source| self.error(source))
    }

    fn give_back(&mut self, claimed: &ClaimedItem) -> JobResult<()> {
        self.claims.give_back(&claimed.item.path).map_err(|source| self.error(source))
    }

    fn tidy(&mut self) {
        self.claims.tidy();
    }
}
