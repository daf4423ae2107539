//! Stores a request's body as an input, so that no crash after the answer can lose it.

use std::collections::BTreeMap;
use std::io::{self, BufWriter, Read, Write};
use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, PoisonError};

use tempfile::NamedTempFile;

use crate::clock::{Timer, millis};
use crate::context::JobContext;
use crate::error::JobResult;
use crate::event::{EventLog, EventName};
use crate::hash::hash_file;
use crate::journal::{Journal, Received, ReceivedKind, ReceivedState};

const MAX_NAME_LEN: usize = 200;
/// Anybody can send a request, so at most so many refusals are logged in a minute.
const MAX_LOGGED_REFUSALS: u32 = 20;

pub(super) struct Intake {
    journal: Mutex<Journal>,
    pub scratch: PathBuf,
    pub timer: Timer,
    pub events: EventLog,
    max_waiting: u64,
    look_back: u64,
    /// The present minute, and how many refusals it has had.
    refusals: Mutex<(u64, u32)>,
}

pub(super) struct Arrival<'a> {
    pub connection: &'a str,
    pub kind: ReceivedKind,
    /// What the sender gives again if it repeats the request.
    pub key: Option<&'a str>,
    /// The sender's name for it.
    pub name: &'a str,
    pub metadata: BTreeMap<String, String>,
}

pub(super) enum Stored {
    New,
    /// An earlier request has had the same key and body.
    Repeat,
    /// An earlier request has had the same key, but another body.
    Conflict,
}

impl Intake {
    pub fn new(context: &JobContext) -> JobResult<Self> {
        Ok(Self {
            journal: Mutex::new(context.journal.reconnect()?),
            scratch: context.journal.scratch.clone(),
            timer: context.timer.clone(),
            events: context.events.clone(),
            max_waiting: context.settings().input.http.max_waiting.get().into(),
            look_back: millis(context.look_back()),
            refusals: Mutex::default(),
        })
    }

    pub fn journal(&self) -> MutexGuard<'_, Journal> {
        self.journal.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn is_behind(&self) -> JobResult<bool> {
        Ok(self.journal().count_stored_inputs()? >= self.max_waiting)
    }

    /// Copies a body to a file that is removed unless it is stored.
    pub fn spool(&self, body: &mut dyn Read) -> io::Result<NamedTempFile> {
        let file = NamedTempFile::new_in(&self.scratch)?;
        let mut out = BufWriter::with_capacity(256 << 10, file.as_file());
        io::copy(body, &mut out)?;
        out.flush()?;
        drop(out);
        Ok(file)
    }

    /// `mdn` is an asynchronous answer, which is queued in the same transaction unless there is a conflict.
    pub fn store(
        &self,
        arrival: Arrival<'_>,
        file: NamedTempFile,
        mdn: Option<&[u8]>,
    ) -> JobResult<Stored> {
        file.as_file().sync_data()?;
        let mut row = self.row(arrival, ReceivedState::Stored);
        row.hash = Some(hash_file(file.path())?);
        row.metadata.insert("size".into(), file.as_file().metadata()?.len().to_string());
        let journal = self.journal();
        journal.transaction(|| {
            let (id, stored) = match journal.received_like(&row)? {
                Some(earlier) if earlier.hash == row.hash => (earlier.id, Stored::Repeat),
                Some(_) => return Ok(Stored::Conflict),
                None => {
                    journal.insert_received(&mut row)?;
                    file.persist(journal.received_path(row.id)).map_err(io::Error::from)?;
                    journal.sync_received_folder()?;
                    (row.id, Stored::New)
                }
            };
            if mdn.is_some() {
                journal.set_unsent_mdn(id, mdn)?;
            }
            Ok(stored)
        })
    }

    fn row(&self, arrival: Arrival<'_>, state: ReceivedState) -> Received {
        let Arrival { connection, kind, key, name, metadata } = arrival;
        Received {
            id: 0,
            connection: connection.into(),
            kind,
            key: key.map(String::from),
            name: clean_name(name).unwrap_or_else(|| connection.into()),
            metadata,
            state,
            expires: self.timer.now().saturating_add(self.look_back).min(i64::MAX as u64),
            hash: None,
        }
    }

    pub fn log_refusal(&self, message: &str) {
        let now = self.timer.now();
        let mut refusals = self.refusals.lock().unwrap_or_else(PoisonError::into_inner);
        let (minute, count) = *refusals;
        let count = if minute == now / 60_000 { count.saturating_add(1) } else { 1 };
        *refusals = (now / 60_000, count);
        if count <= MAX_LOGGED_REFUSALS {
            self.events.log(now, EventName::RequestRefused, None, message.into());
        }
    }
}

/// The last step of the sender's name, without control characters, if anything is left of it.
fn clean_name(name: &str) -> Option<String> {
    let name = name.rsplit(['/', '\\']).next()?.replace(char::is_control, "_");
    let name = name.trim().trim_start_matches('.');
    Some(name[..name.floor_char_boundary(MAX_NAME_LEN)].to_owned()).filter(|name| !name.is_empty())
}
