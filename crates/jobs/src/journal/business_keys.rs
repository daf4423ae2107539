//! The table `business_keys`: where the documents stand that people look for by their numbers.

use std::sync::Arc;

use recordmill_engine::read::{BusinessKey, RecordPlace};
use recordmill_partners::Envelope;
use rusqlite::params;
use serde::{Deserialize, Serialize};

use super::Journal;
use crate::error::JobResult;

/// A record or a message, with its keys.
#[derive(Serialize, Deserialize)]
pub struct KeyedPlace {
    pub keys: Vec<BusinessKey>,
    pub file: Arc<str>,
    pub place: RecordPlace,
    pub message: Option<KeyedMessage>,
}

#[derive(Serialize, Deserialize)]
pub struct KeyedMessage {
    pub envelope: Envelope,
    pub reference: String,
    /// The profile of its route, if it has one.
    pub route: Option<String>,
    /// The run that had delivered it before.
    pub duplicate_of: Option<u64>,
    pub is_held: bool,
}

impl Journal {
    /// Forgets what an earlier screening of the run's input has noted.
    pub fn forget_message_keys(&self, run: u64) -> JobResult<()> {
        self.execute("DELETE FROM business_keys WHERE run = ? AND message IS NOT NULL", [run])
    }

    /// A key that the run has noted already stays as it is.
    pub(super) fn insert_keys(&self, run: u64, keyed: &KeyedPlace) -> JobResult<()> {
        let RecordPlace { start, end, line, .. } = keyed.place;
        let message = keyed.message.as_ref().map(serde_json::to_string).transpose()?;
        for BusinessKey { name, value } in &keyed.keys {
            self.execute(
                "INSERT OR IGNORE INTO business_keys VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
                params![name, value, run, keyed.file, start, end, line, message],
            )?;
        }
        Ok(())
    }
}
