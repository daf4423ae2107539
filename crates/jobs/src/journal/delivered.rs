//! The tables `interchanges`, `fingerprints` and `rejected_messages`: the messages that a job has had.
//!
//! A new interchange costs one row, however many messages it has. Only when its key comes again are
//! they entered one by one, and then each is found by its fingerprint. So no cost grows with the journal.

use recordmill_engine::read::InputPosition;
use recordmill_partners::Envelope;
use rusqlite::{Params, params};
use serde::{Deserialize, Serialize};

use super::Journal;
use crate::error::JobResult;

/// A fingerprint, a file's number and a byte, all little-endian.
const PACKED_LEN: usize = 32;

/// The hashes by which a message is known again. `screening::identity` makes them.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct MessageIdentity {
    /// That of its interchange.
    pub key: u128,
    pub fingerprint: u128,
    pub reference: u64,
    pub first_segment: u64,
}

/// A row of `interchanges`, without its messages.
#[derive(Serialize, Deserialize)]
pub struct DeliveredMessages {
    pub key: u128,
    pub root: u64,
    pub reader: u64,
    pub time: u64,
    pub expires: u64,
    pub envelope: Envelope,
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
}

impl Journal {
    pub(super) fn insert_delivered(&self, row: &DeliveredMessages, packed: &[u8]) -> JobResult<()> {
        let DeliveredMessages { key, root, reader, time, expires, envelope } = row;
        let envelope = serde_json::to_string(envelope)?;
        self.execute(
            "INSERT INTO interchanges VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)",
            params![key.to_le_bytes(), root, reader, time, expires, envelope, packed],
        )
    }

    /// The latest run since the time `since` that has delivered a message under this key.
    pub fn latest_run_of_key(&self, key: u128, since: u64) -> JobResult<Option<u64>> {
        let query =
            "SELECT root FROM interchanges WHERE key = ? AND time >= ? ORDER BY time DESC LIMIT 1";
        Ok(self.query_rows(query, params![key.to_le_bytes(), since], |row| Ok(row.get(0)?))?.pop())
    }

    /// Makes [`Self::earlier_delivery`] find all messages under this key. It opens a transaction.
    pub fn index_fingerprints(&self, key: u128) -> JobResult<()> {
        let query = "
            SELECT id, messages FROM interchanges INDEXED BY interchanges_unindexed
            WHERE key = ? AND messages IS NOT NULL ORDER BY id LIMIT 16";
        loop {
            let rows: Vec<(u64, Vec<u8>)> =
                self.query_rows(query, [key.to_le_bytes()], |row| Ok(row.try_into()?))?;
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
            SELECT root, reader, file, byte FROM fingerprints JOIN interchanges ON id = interchange
            WHERE fingerprint = ? AND time >= ?";
        let mut found =
            self.query_rows(query, params![fingerprint.to_le_bytes(), since], |row| {
                let (root, reader, file, byte) = row.try_into()?;
                Ok(EarlierDelivery { root, reader, position: InputPosition { file, byte } })
            })?;
        Ok(found.pop())
    }

    /// Notes a message of the record that `run` has rejected at `ordinal`. That takes the place of
    /// the same message's rejection in another input.
    pub(super) fn insert_rejected_message(
        &self,
        run: u64,
        ordinal: u64,
        root: u64,
        message: &MessageIdentity,
    ) -> JobResult<()> {
        let MessageIdentity { key, fingerprint, reference, first_segment } = *message;
        self.close_rejected("fingerprint = ?2", params![root, fingerprint.to_le_bytes()])?;
        self.execute(
            "INSERT OR IGNORE INTO rejected_messages
             SELECT id, ?3, ?4, ?5, ?6, ?7 FROM rejects WHERE run = ?1 AND ordinal = ?2",
            params![
                run,
                ordinal,
                key.to_le_bytes(),
                root,
                fingerprint.to_le_bytes(),
                reference as i64,
                first_segment as i64
            ],
        )
    }

    /// Whether a message under this key has been rejected, and nothing has taken its place.
    pub fn has_rejected_message(&self, key: u128) -> JobResult<bool> {
        let query = "SELECT EXISTS (SELECT 1 FROM rejected_messages WHERE key = ?)";
        Ok(self.query_number(query, [key.to_le_bytes()])? > 0)
    }

    /// Closes the rejects of other inputs than `root` whose last open message this delivered one is.
    ///
    /// It is that if it has the same content, or else the same numbers and first segment. Where the
    /// interchange has proved to be a resend, the numbers are enough.
    pub(super) fn close_mended(
        &self,
        root: u64,
        message: &MessageIdentity,
        is_resend: bool,
    ) -> JobResult<()> {
        let MessageIdentity { key, fingerprint, reference, first_segment } = *message;
        let same_first_segment = if is_resend { "?5 NOTNULL" } else { "first_segment = ?5" };
        let condition =
            format!("fingerprint = ?2 OR key = ?3 AND reference = ?4 AND {same_first_segment}");
        let parameters = params![
            root,
            fingerprint.to_le_bytes(),
            key.to_le_bytes(),
            reference as i64,
            first_segment as i64
        ];
        self.close_rejected(&condition, parameters)
    }

    /// Closes the rejects that have no open message beside those of `condition`, in inputs other than `?1`.
    fn close_rejected(&self, condition: &str, parameters: impl Params) -> JobResult<()> {
        let statement = format!(
            "DELETE FROM rejected_messages WHERE root <> ?1 AND ({condition}) RETURNING reject"
        );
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
