//! The table `received`, and the folder of that name: inputs that have come over a connection.

use std::collections::BTreeMap;
use std::fs;
use std::io;
use std::path::PathBuf;

use rusqlite::{Params, Row, params};

use super::Journal;
use crate::disk::sync_folder;
use crate::error::{JobError, JobResult};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ReceivedKind {
    Remote,
    Http,
    As2,
}

impl ReceivedKind {
    fn name(self) -> &'static str {
        match self {
            Self::Remote => "remote",
            Self::Http => "http",
            Self::As2 => "as2",
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ReceivedState {
    /// Its file has only the start of it.
    Fetching,
    Stored,
    Done,
    Failed,
}

impl ReceivedState {
    fn name(self) -> &'static str {
        match self {
            Self::Fetching => "fetching",
            Self::Stored => "stored",
            Self::Done => "done",
            Self::Failed => "failed",
        }
    }
}

#[derive(Clone)]
pub struct Received {
    /// It is 0 before the row is inserted.
    pub id: u64,
    pub connection: String,
    pub kind: ReceivedKind,
    pub key: Option<String>,
    pub name: String,
    pub metadata: BTreeMap<String, String>,
    pub state: ReceivedState,
    pub expires: u64,
    pub hash: Option<String>,
}

impl Received {
    fn from_row(row: &Row<'_>) -> JobResult<Self> {
        use ReceivedKind::{As2, Http, Remote};
        use ReceivedState::{Done, Failed, Fetching, Stored};
        let kind: String = row.get("kind")?;
        let state: String = row.get("state")?;
        let kind = [Remote, Http, As2].into_iter().find(|own| own.name() == kind);
        let state = [Fetching, Stored, Done, Failed].into_iter().find(|own| own.name() == state);
        Ok(Self {
            id: row.get("id")?,
            connection: row.get("connection")?,
            kind: kind.ok_or(JobError::DamagedJournal)?,
            key: row.get("key")?,
            name: row.get("name")?,
            metadata: serde_json::from_str(&row.get::<_, String>("metadata")?)?,
            state: state.ok_or(JobError::DamagedJournal)?,
            expires: row.get("expires")?,
            hash: row.get("hash")?,
        })
    }
}

impl Journal {
    fn received_folder(&self) -> PathBuf {
        self.folder.join("received")
    }

    pub fn received_path(&self, id: u64) -> PathBuf {
        self.received_folder().join(id.to_string())
    }

    pub fn make_received_folder(&self) -> io::Result<()> {
        fs::create_dir_all(self.received_folder())?;
        sync_folder(&self.folder)
    }

    pub fn sync_received_folder(&self) -> io::Result<()> {
        sync_folder(&self.received_folder())
    }

    /// Gives the row its id.
    pub fn insert_received(&self, row: &mut Received) -> JobResult<()> {
        let Received { connection, kind, key, name, metadata, state, expires, hash, .. } = &*row;
        let metadata = serde_json::to_string(metadata)?;
        self.execute(
            "INSERT INTO received VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, NULL)",
            params![
                self.job,
                connection,
                kind.name(),
                key,
                name,
                metadata,
                state.name(),
                expires,
                hash
            ],
        )?;
        row.id = self.connection.last_insert_rowid() as u64;
        Ok(())
    }

    pub fn set_received_state(&self, id: u64, state: ReceivedState) -> JobResult<()> {
        self.execute("UPDATE received SET state = ? WHERE id = ?", params![state.name(), id])
    }

    /// Removes a row, and its file if that is still there.
    pub fn delete_received(&self, id: u64) -> JobResult<()> {
        let _ = fs::remove_file(self.received_path(id));
        self.execute("DELETE FROM received WHERE id = ?", [id])
    }

    fn find_received(&self, clause: &str, parameters: impl Params) -> JobResult<Vec<Received>> {
        self.query_rows(
            &format!("SELECT * FROM received WHERE job = ?1 AND {clause}"),
            parameters,
            Received::from_row,
        )
    }

    /// The inputs that wait for their runs, oldest first, from the id above `after` on.
    pub fn stored_inputs(&self, after: u64, limit: u32) -> JobResult<Vec<Received>> {
        self.find_received(
            "state = 'stored' AND id > ?2 ORDER BY id LIMIT ?3",
            params![self.job, after, limit],
        )
    }

    pub fn count_stored_inputs(&self) -> JobResult<u64> {
        self.query_number(
            "SELECT count(*) FROM received WHERE job = ? AND state = 'stored'",
            [&self.job],
        )
    }

    pub fn remote_files(&self, connection: &str) -> JobResult<Vec<Received>> {
        self.find_received("connection = ?2 AND kind = 'remote'", [&self.job, connection])
    }

    /// The earlier request that has had the same key.
    pub fn received_like(&self, row: &Received) -> JobResult<Option<Received>> {
        let parameters = params![self.job, row.connection, row.kind.name(), row.key];
        Ok(self.find_received("connection = ?2 AND kind = ?3 AND key = ?4", parameters)?.pop())
    }

    /// Stores the asynchronous MDN that a request is owed. `None` says that it has been sent.
    #[cfg(feature = "http-input")]
    pub fn set_unsent_mdn(&self, id: u64, mdn: Option<&[u8]>) -> JobResult<()> {
        self.execute("UPDATE received SET mdn = ? WHERE id = ?", params![mdn, id])
    }

    /// The connection's oldest unsent MDN, with the id of its row.
    #[cfg(feature = "as2")]
    pub fn unsent_mdn(&self, connection: &str) -> JobResult<Option<(u64, Vec<u8>)>> {
        let query = "SELECT id, mdn FROM received WHERE job = ? AND mdn NOTNULL AND +connection = ? ORDER BY id LIMIT 1";
        Ok(self.query_rows(query, [&self.job, connection], |row| Ok(row.try_into()?))?.pop())
    }
}
