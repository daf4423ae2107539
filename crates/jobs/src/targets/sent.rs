//! Enters the EDI messages that an output writes, in the commit that sends them.

use std::sync::Arc;
use std::time::Duration;

use recordmill_engine::read::BusinessKey;
use recordmill_engine::transform::{RecordBatch, RecordMeta};
use recordmill_partners::ack::is_acknowledgement;
use recordmill_settings::AckKind;

use super::sink::{DocumentSpec, OpenDocument};
use crate::clock::millis;
use crate::journal::{JournalEntry, SentEntry};

/// How long a partner may take to answer, unless `ack.deadline` says otherwise.
const DEFAULT_DEADLINE: Duration = Duration::from_secs(24 * 3600);

/// The record that messages are made from.
pub(super) struct SentSource {
    file: Arc<str>,
    start: u64,
    keys: Vec<BusinessKey>,
}

impl SentSource {
    /// There is none unless the output awaits acknowledgements.
    pub fn of(spec: &DocumentSpec, batch: &RecordBatch, meta: &RecordMeta) -> Option<Self> {
        spec.awaits_acks.then(|| Self {
            file: batch.origins[meta.origin].file.clone(),
            start: meta.place.start,
            keys: meta.job_fields.as_ref().map(|fields| fields.keys.clone()).unwrap_or_default(),
        })
    }

    /// Notes the messages that the document has completed since the last call.
    pub fn note_sent(&self, spec: &DocumentSpec, document: &mut OpenDocument) {
        for mut message in document.writer.take_sent() {
            // An acknowledgement is never answered.
            if is_acknowledgement(&message.message_type) {
                continue;
            }
            // A key in the message itself wins over the record's key of that name.
            let own_count = message.keys.len();
            for BusinessKey { name, value } in &self.keys {
                if message.keys[..own_count].iter().all(|(own, _)| own != name) {
                    message.keys.push((name.clone(), value.clone()));
                }
            }
            let rules = spec.context.settings().ack.for_partner(&message.receiver);
            let deadline = rules.deadline.map_or(DEFAULT_DEADLINE, |period| period.0);
            let entry = SentEntry {
                message,
                target: document.provenance.target.clone(),
                file: self.file.clone(),
                start: self.start,
                delivery: document.provenance.key.clone(),
                time: spec.context.now(),
                // SQLite must be able to add it to a time.
                deadline: millis(deadline).min(i64::MAX as u64 / 2),
                takes_ta1: rules.kind == Some(AckKind::Interchange),
            };
            document.provenance.add_entry(&JournalEntry::Sent(entry.into()));
        }
    }
}
