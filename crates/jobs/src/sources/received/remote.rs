//! Copies the files of a remote inbox to the state folder, and clears them away after their runs.
//!
//! The journal has a row for each file from its first byte until it has left the server's listing. So a
//! download goes on after a crash, and a file that cannot be moved away is not taken twice.

use std::collections::{HashMap, HashSet};
use std::fs::{File, OpenOptions};
use std::io::{self, Write};
use std::ops::Range;
use std::rc::Rc;
use std::time::Duration;

use recordmill_settings::{AlertEvent, Connection};
use recordmill_transports::remote::{RemoteError, RemoteFile, display_name};

use super::super::inboxes::Subfolder;
use super::listing::SeenFiles;
use super::mailbox::{Disposal, Listing, Mailbox};
use super::unread::{MovedFiles, StaleClaims};
use crate::clock::{backoff, millis};
use crate::context::JobContext;
use crate::disk::start_write_back;
use crate::error::{JobProfileError, JobResult};
use crate::event::EventName;
use crate::journal::{Received, ReceivedKind, ReceivedState};

/// An upload over a network can stall for longer than a local writer does.
const DEFAULT_QUIET_TIME: Duration = Duration::from_secs(10);
const DEFAULT_POLL_INTERVAL: Duration = Duration::from_secs(5);
/// A watching job tries a refused login no sooner, since servers lock such accounts.
const LOGIN_PAUSE: Duration = Duration::from_secs(900);
const WRITE_BACK_LEN: u64 = 4 << 20;
const SIZE_KEY: &str = "size";

/// The inner error is the connection's. The outer one ends the job.
type ConnectionResult<T> = JobResult<Result<T, RemoteError>>;

pub(super) struct RemoteInbox {
    context: Rc<JobContext>,
    connection: String,
    mailbox: Mailbox,
    seen: SeenFiles,
    /// The files to fetch before the next listing, in reverse order.
    ready: Vec<RemoteFile>,
    /// The files that have been fetched and are not released yet, by their rows.
    open: HashMap<u64, RemoteFile>,
    /// The files that the server refuses, by their keys, with the time of their next try.
    refused: HashMap<String, u64>,
    /// How often each file's transfer has failed since the last one that went well.
    failed_transfers: HashMap<String, u32>,
    warned_names: HashSet<String>,
    stale_claims: StaleClaims,
    moved: MovedFiles,
    /// The server is left alone until then, in milliseconds since 1970.
    next_contact: u64,
    /// Whether another listing may show more, even if no further file arrives.
    expects_more: bool,
    failed_attempts: u32,
    pub failures: u64,
}

impl RemoteInbox {
    pub fn new(context: &Rc<JobContext>, name: String, connection: &Connection) -> JobResult<Self> {
        let mailbox =
            Mailbox::open(connection, &context.settings().folder, &context.journal.owner());
        let address =
            connection.inbox.as_ref().map_or(String::new(), |inbox| display_name(&inbox.written));
        Ok(Self {
            context: context.clone(),
            connection: name,
            mailbox: mailbox.map_err(|source| JobProfileError::Remote { address, source })?,
            seen: SeenFiles::default(),
            ready: Vec::new(),
            open: HashMap::new(),
            refused: HashMap::new(),
            failed_transfers: HashMap::new(),
            warned_names: HashSet::new(),
            stale_claims: StaleClaims::default(),
            moved: MovedFiles::default(),
            next_contact: 0,
            expects_more: true,
            failed_attempts: 0,
            failures: 0,
        })
    }

    pub fn expects_more(&self) -> bool {
        self.expects_more
    }

    pub fn fetch_next(&mut self) -> JobResult<Option<Received>> {
        if self.ready.is_empty() {
            let is_idle = self.context.once && !self.expects_more;
            if is_idle || self.context.now() < self.next_contact {
                return Ok(None);
            }
            match self.list_inbox()? {
                Ok(Some(received)) => return Ok(Some(received)),
                Ok(None) => {}
                Err(error) => return self.note_connection_error(error).map(|()| None),
            }
        }
        while let Some(file) = self.ready.pop() {
            let key = self.mailbox.key_of(&file);
            match self.fetch(file, &key)? {
                Ok(received) => {
                    self.failed_transfers.clear();
                    self.note_contact();
                    return Ok(Some(received));
                }
                Err(_) if self.context.is_stopped() => return Ok(None),
                Err(RemoteError::Exists(earlier)) if self.open.is_empty() && !self.expects_more => {
                    let cause = format!("a new file must wait until {earlier} has been moved away");
                    self.note_refusal(key, &RemoteError::Refused(cause));
                }
                Err(error @ (RemoteError::Changed(_) | RemoteError::Interrupted(_)))
                    if self.keeps_failing(&key) =>
                {
                    self.note_refusal(key, &error);
                }
                // Another job has been quicker, or an earlier file of its name is still claimed.
                Err(RemoteError::NotFound(_) | RemoteError::Exists(_)) => {}
                Err(RemoteError::Changed(_)) => self.expects_more = true,
                Err(RemoteError::Local(source)) => return Err(source.into()),
                Err(error @ RemoteError::Refused(_)) => self.note_refusal(key, &error),
                Err(error) => return self.note_connection_error(error).map(|()| None),
            }
        }
        self.note_contact();
        Ok(None)
    }

    /// Lists the inbox, finds its ready files, and does what earlier attempts have left undone. It returns
    /// a file that the server has deleted just as its download was whole.
    fn list_inbox(&mut self) -> ConnectionResult<Option<Received>> {
        let Listing { inputs: mut files, unsafe_names, claimed_by_others } =
            match self.mailbox.list() {
                Ok(listed) => listed,
                Err(error) => return Ok(Err(error)),
            };
        self.warn_of_names(unsafe_names);
        self.warn_of_unread_data(claimed_by_others);
        let context = self.context.clone();
        let now = context.now();
        let rows = context.journal.remote_files(&self.connection)?.into_iter();
        let mut rows: HashMap<String, Received> =
            rows.map(|row| (row.key.clone().unwrap_or_default(), row)).collect();
        self.refused.retain(|_, next_try| *next_try > now);

        // Of two files with one key, the claimed one has come first.
        files.sort_by_key(|file| !self.mailbox.is_claimed(file));
        let mut new_files = Vec::new();
        let mut resumed = Vec::new();
        for file in files {
            let key = self.mailbox.key_of(&file);
            let row = rows.remove(&key).map(|row| (row.id, row.state));
            let (id, subfolder) = match row {
                _ if self.refused.contains_key(&key) => continue,
                Some((id, ReceivedState::Done)) => (id, Subfolder::Done),
                Some((id, ReceivedState::Failed)) => (id, Subfolder::Failed),
                Some((id, ReceivedState::Stored)) => {
                    self.open.insert(id, file);
                    continue;
                }
                Some((_, ReceivedState::Fetching)) => {
                    resumed.push(file);
                    continue;
                }
                None => {
                    new_files.push(file);
                    continue;
                }
            };
            if let Err(error) = self.dispose(id, &file, subfolder)? {
                return Ok(Err(error));
            }
        }

        let input = &context.settings().input;
        let (mut ready, next_due) = self.seen.settled(new_files, millis(self.quiet_time()), now);
        ready.sort_by(|a, b| (b.modified, &b.name).cmp(&(a.modified, &a.name)));
        ready.extend(resumed);
        self.ready = ready;
        self.expects_more = next_due.is_some();
        let next_poll =
            now.saturating_add(millis(input.poll.map_or(DEFAULT_POLL_INTERVAL, |period| period.0)));
        self.next_contact = next_due.map_or(next_poll, |due| due.min(next_poll));
        self.forget_unlisted(rows.into_values()).map(Ok)
    }

    fn forget_unlisted(
        &mut self,
        rows: impl Iterator<Item = Received>,
    ) -> JobResult<Option<Received>> {
        let journal = &self.context.journal;
        for row in rows.filter(|row| row.state != ReceivedState::Stored) {
            let len =
                journal.received_path(row.id).metadata().map(|metadata| metadata.len().to_string());
            let is_whole = row.state == ReceivedState::Fetching
                && len.ok().as_ref() == row.metadata.get(SIZE_KEY);
            if is_whole {
                journal.set_received_state(row.id, ReceivedState::Stored)?;
                self.expects_more = true;
                return Ok(Some(row));
            }
            journal.unsynced_transaction(|| journal.delete_received(row.id))?;
        }
        Ok(None)
    }

    fn fetch(&mut self, file: RemoteFile, key: &str) -> ConnectionResult<Received> {
        let context = self.context.clone();
        let journal = &context.journal;
        let file = match self.mailbox.claim(file) {
            Ok(file) => file,
            Err(error) => return Ok(Err(error)),
        };
        let mut row = Received {
            id: 0,
            connection: self.connection.clone(),
            kind: ReceivedKind::Remote,
            key: Some(key.into()),
            name: String::from_utf8_lossy(self.mailbox.original_name(&file)).into(),
            metadata: [
                (SIZE_KEY.into(), file.size.to_string()),
                ("inbox".into(), self.mailbox.name.clone()),
            ]
            .into(),
            state: ReceivedState::Fetching,
            expires: 0,
            hash: None,
        };
        match journal.received_like(&row)? {
            Some(earlier) if earlier.state == ReceivedState::Fetching => row.id = earlier.id,
            // It is another file with the same name, size and time. Its turn comes when that one is gone.
            Some(_) => return Ok(Err(RemoteError::Exists(file.display_path()))),
            None => {
                journal.unsynced_transaction(|| journal.insert_received(&mut row))?;
                // A power failure may have left a file whose row was lost.
                File::create(journal.received_path(row.id))?;
            }
        }

        let copy =
            OpenOptions::new().create(true).append(true).open(journal.received_path(row.id))?;
        let offset = copy.metadata()?.len();
        let mut out = LocalCopy {
            context: &context,
            id: row.id,
            file: copy,
            unsynced: offset..offset,
            is_stored: false,
        };
        let result = self.mailbox.store.download(&file, offset, &mut out);
        if out.is_stored {
            self.open.insert(row.id, file);
            return Ok(Ok(row));
        }
        let has_advanced = out.file.metadata()?.len() > offset;
        if has_advanced {
            self.failed_attempts = 0;
        }
        if matches!(result, Err(RemoteError::Changed(_))) {
            journal.delete_received(row.id)?;
        } else if has_advanced {
            self.failed_transfers.remove(key);
        }
        Ok(Err(result.err().unwrap_or(RemoteError::Changed(file.display_path()))))
    }

    /// Clears a file away, if it is one of this inbox. What fails here is done after the next listing.
    pub fn release(&mut self, id: u64, subfolder: Subfolder) -> JobResult<()> {
        let Some(file) = self.open.remove(&id) else { return Ok(()) };
        if self.failed_attempts > 0 || self.context.is_stopped() {
            return Ok(());
        }
        // A later file of this name may have had to wait for it.
        self.expects_more = true;
        if self.context.once {
            self.next_contact = 0;
        }
        match self.dispose(id, &file, subfolder)? {
            Ok(()) => Ok(()),
            Err(error) => self.note_connection_error(error),
        }
    }

    fn dispose(
        &mut self,
        id: u64,
        file: &RemoteFile,
        subfolder: Subfolder,
    ) -> ConnectionResult<()> {
        let journal = self.context.journal.clone();
        let key = self.mailbox.key_of(file);
        match self.mailbox.dispose(file, subfolder, id) {
            Ok(Disposal::Left) => {}
            Ok(Disposal::Gone) => journal.unsynced_transaction(|| journal.delete_received(id))?,
            Ok(Disposal::Moved(moved)) => {
                journal.unsynced_transaction(|| journal.delete_received(id))?;
                if !self.quiet_time().is_zero() {
                    self.moved.add(moved, self.quiet_time(), self.context.now());
                }
            }
            Err(error @ (RemoteError::Refused(_) | RemoteError::Exists(_))) => {
                self.note_refusal(key, &error);
            }
            Err(error @ RemoteError::Interrupted(_)) if self.keeps_failing(&key) => {
                self.note_refusal(key, &error)
            }
            Err(error) => return Ok(Err(error)),
        }
        Ok(Ok(()))
    }

    /// How long a file must stay as it is before it is taken.
    fn quiet_time(&self) -> Duration {
        if !self.mailbox.shows_partial_files {
            return Duration::ZERO;
        }
        self.context.settings().input.settle.map_or(DEFAULT_QUIET_TIME, |period| period.0)
    }

    fn warn_of_unread_data(&mut self, claimed_by_others: Vec<RemoteFile>) {
        let context = &self.context;
        let inbox = &self.mailbox.name;
        for file in self.stale_claims.find(claimed_by_others, context.now(), context.once) {
            let message = format!(
                "{inbox}: another job has claimed {}; unless that is running, start it again, or give the file its own name back",
                file.display_path()
            );
            context.log(EventName::Claimed, None, message);
        }
        // A connection that fails here fails the next request too, which reports it.
        while let Ok(Some(file)) = self.moved.next_grown(&mut *self.mailbox.store, context.now()) {
            let message = format!(
                "{inbox}: {} has grown since its first {} bytes were read; check what its run has delivered, \
                 move it back to the inbox, and set sftp.marker or a longer input.settle",
                file.display_path(),
                file.size
            );
            context.log(EventName::Refused, None, message);
        }
    }

    fn warn_of_names(&mut self, names: Vec<String>) {
        for name in names.iter().filter(|name| !self.warned_names.contains(*name)) {
            let message = format!(
                "{}: {name:?} is left alone, since its name has a slash or a control character",
                self.mailbox.name
            );
            self.context.log(EventName::Connection, None, message);
        }
        self.warned_names = names.into_iter().collect();
    }

    /// Counts a failure, and returns whether the file has had all its attempts.
    fn keeps_failing(&mut self, key: &str) -> bool {
        let count = self.failed_transfers.entry(key.into()).or_default();
        *count += 1;
        *count >= self.context.settings().retry.attempts.get().max(2)
    }

    /// One file that the server refuses holds up no other.
    fn note_refusal(&mut self, key: String, error: &RemoteError) {
        let pause = if self.context.once {
            Duration::MAX
        } else {
            self.context.settings().retry.max_delay.0
        };
        self.refused.insert(key, self.context.now().saturating_add(millis(pause)));
        if self.context.once {
            self.failures += 1;
        }
        self.context.log(EventName::Refused, None, format!("{}: {error}", self.mailbox.name));
    }

    fn note_contact(&mut self) {
        self.failed_attempts = 0;
        self.context.events.metrics.set_connection_error(&self.connection, None);
    }

    fn note_connection_error(&mut self, error: RemoteError) -> JobResult<()> {
        let context = &self.context;
        let retry = &context.settings().retry;
        self.ready.clear();
        self.failed_attempts = self.failed_attempts.saturating_add(1);
        let may_pass = matches!(error, RemoteError::Unreachable(_) | RemoteError::Interrupted(_));
        let mut delay = backoff(retry, self.failed_attempts);
        if matches!(error, RemoteError::Login(_)) {
            delay = LOGIN_PAUSE;
        }
        self.next_contact = context.now().saturating_add(millis(delay));
        self.expects_more = true;

        let reason = format!("{}: {error}", self.mailbox.name);
        let is_down = !may_pass || self.failed_attempts >= retry.attempts.get();
        if is_down
            && context.events.metrics.set_connection_error(&self.connection, Some(reason.clone()))
        {
            context.journal.add_job_incident(AlertEvent::ConnectionDown, &reason, context.now())?;
        }
        if is_down && context.once {
            self.expects_more = false;
            self.failures += 1;
            context.log(EventName::Failed, None, reason);
        } else {
            context.log(
                EventName::Connection,
                None,
                format!("{reason}; it is tried again in {delay:?}"),
            );
        }
        Ok(())
    }
}

/// A download's file. A flush says that it is whole, and makes it an input.
struct LocalCopy<'a> {
    context: &'a JobContext,
    id: u64,
    file: File,
    /// The bytes that are not on their way to the disk yet.
    unsynced: Range<u64>,
    is_stored: bool,
}

impl Write for LocalCopy<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.context.is_stopped() {
            return Err(io::Error::other("the job is stopping"));
        }
        let written = self.file.write(bytes)?;
        self.unsynced.end += written as u64;
        if self.unsynced.end - self.unsynced.start >= WRITE_BACK_LEN {
            start_write_back(&self.file, self.unsynced.clone());
            self.unsynced.start = self.unsynced.end;
        }
        Ok(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        let journal = &self.context.journal;
        self.file.sync_data()?;
        journal.sync_received_folder()?;
        journal.set_received_state(self.id, ReceivedState::Stored).map_err(io::Error::other)?;
        self.is_stored = true;
        Ok(())
    }
}
