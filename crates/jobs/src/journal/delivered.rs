//! The tables `interchanges`, `fingerprints` and `rejected_messages`: the messages that a job has had.
//!
//! A new interchange costs one row, however many messages it has. Only when its key comes again are
//! they entered one by one, and then each is found by its fingerprint. So no cost grows with the journal.

use recordmill_engine::read::InputPosition;
use rusqlite::{Params, params};
use serde::{Deserialize, Serialize};

use super::Journal;
use super::runs::RUN_AND_SHARES;
use crate::error::JobResult;

/// A fingerprint, a file's number and a byte, all little-endian.
const PACKED_LEN: usize = 32;

/// The hashes by which a message is known again. `screening::identity` makes them.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct MessageIdentity {
    /// The key of its interchange, made from the parties and the control number.
    pub key: u128,
    /// The hash of that key, the message's type and its content.
    pub fingerprint: u128,
    /// The hash of its type, its group's number and its own reference.
    pub reference: u64,
    /// The hash of its document number, or 0 if it has none.
    pub document: u64,
    /// The hash of its envelopes' headers.
    pub headers: u64,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct MessagePlace {
    /// The run of its input.
    pub root: u64,
    /// Counts the input's interchanges from 1.
    pub interchange: u64,
}

/// A row of `interchanges`, without its envelope and its messages.
#[derive(Serialize, Deserialize)]
pub struct DeliveredMessages {
    pub key: u128,
    pub root: u64,
    pub reader: u64,
    pub time: u64,
    pub expires: u64,
    /// The length of the envelope's JSON, which stands before the packed messages.
    pub envelope_len: usize,
}

impl DeliveredMessages {
    pub fn pack(fingerprint: u128, position: InputPosition, packed: &mut Vec<u8>) {
        packed.extend_from_slice(&fingerprint.to_le_bytes());
        packed.extend_from_slice(&position.file.to_le_bytes());
        packed.extend_from_slice(&position.byte.to_le_bytes());
    }
}

/// Where a message stood when it was last delivered.
pub struct EarlierDelivery {
    pub root: u64,
    pub reader: u64,
    pub position: InputPosition,
    /// Whether its run has ended, or stands, after a loop that need not be its last.
    pub may_be_partial: bool,
}

impl Journal {
    pub(super) fn insert_delivered(&self, row: &DeliveredMessages, bytes: &[u8]) -> JobResult<()> {
        let DeliveredMessages { key, root, reader, time, expires, envelope_len } = row;
        let (envelope, packed) = bytes.split_at(*envelope_len);
        let envelope = String::from_utf8_lossy(envelope);
        self.execute(
            "INSERT INTO interchanges VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)",
            params![key.to_be_bytes(), root, reader, time, expires, envelope, packed],
        )
    }

    /// The lowest key from this one on under which a message has been delivered or rejected.
    pub fn next_known_key(&self, key: u128) -> JobResult<Option<u128>> {
        let query = "
            SELECT min(key) FROM (
                SELECT min(key) AS key FROM interchanges WHERE key >= ?1
                UNION ALL SELECT min(key) FROM rejected_messages WHERE key >= ?1
            )";
        let mut found = self.query_rows(query, [key.to_be_bytes()], |row| Ok(row.get(0)?))?;
        Ok(found.pop().flatten().map(u128::from_be_bytes))
    }

    /// The latest run since the time `since` that has delivered a message under this key.
    pub fn latest_run_of_key(&self, key: u128, since: u64) -> JobResult<Option<u64>> {
        let query = "SELECT root FROM interchanges WHERE key = ? AND time >= ?
            ORDER BY messages NOTNULL DESC, time DESC LIMIT 1";
        Ok(self.query_rows(query, params![key.to_be_bytes(), since], |row| Ok(row.get(0)?))?.pop())
    }

    /// Makes [`Self::earlier_delivery`] find all messages under this key. It opens a transaction.
    pub fn index_fingerprints(&self, key: u128) -> JobResult<()> {
        let query = "
            SELECT id, messages FROM interchanges
            WHERE key = ? AND (messages NOTNULL) = 1 ORDER BY time, id LIMIT 16";
        loop {
            let rows: Vec<(u64, Vec<u8>)> =
                self.query_rows(query, [key.to_be_bytes()], |row| Ok(row.try_into()?))?;
            if rows.is_empty() {
                return Ok(());
            }
            self.unsynced_transaction(|| {
                rows.iter().try_for_each(|(id, packed)| self.index_row(*id, packed))
            })?;
        }
    }

    fn index_row(&self, id: u64, packed: &[u8]) -> JobResult<()> {
        for message in packed.as_chunks::<PACKED_LEN>().0 {
            let (fingerprint, position) = message.split_at(size_of::<u128>());
            let [file, byte] =
                [0, 1].map(|index| u64::from_le_bytes(position.as_chunks().0[index]));
            let statement = "REPLACE INTO fingerprints VALUES (?, ?, ?, ?)";
            self.execute(statement, params![fingerprint, id, file, byte])?;
        }
        self.execute("UPDATE interchanges SET messages = NULL WHERE id = ?", [id])
    }

    pub fn earlier_delivery(
        &self,
        fingerprint: u128,
        since: u64,
    ) -> JobResult<Option<EarlierDelivery>> {
        let query = "
            SELECT root, reader, file, byte, EXISTS (
                SELECT 1 FROM runs WHERE runs.id = reader AND state <> 'done' AND open_message = fingerprint
            )
            FROM fingerprints JOIN interchanges ON id = interchange
            WHERE fingerprint = ? AND time >= ?";
        let mut found =
            self.query_rows(query, params![fingerprint.to_le_bytes(), since], |row| {
                let (root, reader, file, byte, may_be_partial) = row.try_into()?;
                Ok(EarlierDelivery {
                    root,
                    reader,
                    position: InputPosition { file, byte },
                    may_be_partial,
                })
            })?;
        Ok(found.pop())
    }

    pub(super) fn set_open_message(&self, run: u64, fingerprint: Option<u128>) -> JobResult<()> {
        self.execute(
            "UPDATE runs SET open_message = ? WHERE id = ?",
            params![fingerprint.map(u128::to_le_bytes), run],
        )
    }

    /// Notes a message of the record that `run` has rejected at `ordinal`. That takes the place of
    /// the same message's rejection in another input.
    pub(super) fn insert_rejected_message(
        &self,
        run: u64,
        ordinal: u64,
        place: MessagePlace,
        message: &MessageIdentity,
    ) -> JobResult<()> {
        let MessageIdentity { key, fingerprint, reference, document, .. } = *message;
        let MessagePlace { root, interchange } = place;
        // A copy that has no route, since it came by another connection, must not take that place.
        let is_same =
            "root <> ?1 AND fingerprint = ?2 AND (SELECT code FROM rejects WHERE id = reject)
            = (SELECT code FROM rejects WHERE run = ?3 AND ordinal = ?4)";
        self.close_rejected(is_same, params![root, fingerprint.to_le_bytes(), run, ordinal])?;
        self.execute(
            "INSERT OR IGNORE INTO rejected_messages
             SELECT id, ?3, ?4, ?5, ?6, ?7, ?8 FROM rejects WHERE run = ?1 AND ordinal = ?2",
            params![
                run,
                ordinal,
                key.to_be_bytes(),
                root,
                fingerprint.to_le_bytes(),
                reference as i64,
                document as i64,
                interchange
            ],
        )
    }

    /// Whether a message under this key has been rejected, and nothing has taken its place.
    pub fn has_rejected_message(&self, key: u128) -> JobResult<bool> {
        let query = "SELECT EXISTS (SELECT 1 FROM rejected_messages WHERE key = ?)";
        Ok(self.query_number(query, [key.to_be_bytes()])? > 0)
    }

    /// Whether one of those has this message's type, group and reference.
    pub fn has_rejected_like(&self, message: &MessageIdentity) -> JobResult<bool> {
        let query =
            "SELECT EXISTS (SELECT 1 FROM rejected_messages WHERE key = ? AND reference = ?)";
        let parameters = params![message.key.to_be_bytes(), message.reference as i64];
        Ok(self.query_number(query, parameters)? > 0)
    }

    /// Lets the one message of a reject count as delivered, since the run `reader` has delivered a
    /// mended one in its place. A resend of it is then a duplicate.
    pub fn note_replaced(&self, reject: u64, reader: u64) -> JobResult<()> {
        let statement = format!(
            "REPLACE INTO fingerprints
             SELECT fingerprint, interchanges.id, 0, 0 FROM rejected_messages JOIN interchanges USING (key)
             WHERE reject = ?2 AND reader IN ({RUN_AND_SHARES})
                 AND (SELECT count(*) FROM rejected_messages WHERE reject = ?2) = 1"
        );
        self.execute(&statement, [reader, reject])
    }

    /// Whether the reject still has open messages, and none of them is this one.
    pub fn has_only_other_messages(
        &self,
        reject: u64,
        message: &MessageIdentity,
    ) -> JobResult<bool> {
        let query = "
            SELECT EXISTS (SELECT 1 FROM rejected_messages WHERE reject = ?1) AND NOT EXISTS (
                SELECT 1 FROM rejected_messages INDEXED BY rejected_messages_by_key
                WHERE key = ?2 AND reference = ?3 AND reject = ?1
            )";
        let parameters = params![reject, message.key.to_be_bytes(), message.reference as i64];
        Ok(self.query_number(query, parameters)? > 0)
    }

    /// Lets a delivered message take the place of rejected ones, in other inputs or earlier in its
    /// own. A reject is closed once it has no open message left.
    ///
    /// Two match if they have the same content, or else the same control numbers and document
    /// number. If the rejected one had no document number, it is enough that the interchange has
    /// proved to be a resend.
    pub(super) fn close_mended(
        &self,
        place: MessagePlace,
        message: &MessageIdentity,
        is_resend: bool,
    ) -> JobResult<()> {
        let MessageIdentity { key, fingerprint, reference, document, headers } = *message;
        // Most keys have no rejected message, and asking that costs far less than the DELETE below.
        if !self.has_rejected_message(key)? {
            return Ok(());
        }
        let condition = "(root <> ?1 OR interchange < ?7) AND (
            fingerprint = ?2
            OR key = ?3 AND reference = ?4 AND (document IN (?5, ?8) AND document <> 0 OR document = 0 AND ?6)
        )";
        let parameters = params![
            place.root,
            fingerprint.to_le_bytes(),
            key.to_be_bytes(),
            reference as i64,
            document as i64,
            is_resend,
            place.interchange,
            headers as i64
        ];
        self.close_rejected(condition, parameters)
    }

    /// Closes the rejects that have no open message beside those of `condition`.
    fn close_rejected(&self, condition: &str, parameters: impl Params) -> JobResult<()> {
        let statement = format!("DELETE FROM rejected_messages WHERE {condition} RETURNING reject");
        for reject in self.query_rows(&statement, parameters, |row| Ok(row.get::<_, u64>(0)?))? {
            self.execute(
                "UPDATE rejects SET is_closed = 1
                 WHERE id = ?1 AND NOT EXISTS (SELECT 1 FROM rejected_messages WHERE reject = ?1)",
                [reject],
            )?;
        }
        Ok(())
    }
}
