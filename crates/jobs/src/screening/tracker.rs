//! Notes which messages a run delivers and which it rejects, for the commit that makes that true.

use std::cell::RefCell;
use std::io;
use std::rc::Rc;

use recordmill_engine::read::InputPosition;
use recordmill_engine::transform::{RecordMeta, RecordOrigin};

use super::{MessageCursor, ScreenedMessage, Screening};
use crate::journal::{
    DeliveredMessages, JournalEntry, MessageIdentity, MessagePlace, PendingEntries,
};

/// A row of the journal ends when its messages take so many bytes.
const MAX_PACKED_LEN: usize = 32 << 10;

pub struct MessageTracker {
    screening: Rc<Screening>,
    /// The parts of an input share it, and move it on in turn.
    cursor: Rc<RefCell<MessageCursor>>,
    reader: u64,
    /// The present time, and that up to which a message must be known.
    time: u64,
    expires: u64,
    /// The row that is being filled, with the number of its interchange.
    open: Option<(u64, DeliveredMessages)>,
    packed: Vec<u8>,
    /// The loops of one message are noted once.
    latest: Option<InputPosition>,
    /// The fingerprint of the latest record's message, if that record is a loop.
    open_message: Option<u128>,
    /// Whether the journal may have an open message for this run.
    has_had_loops: bool,
    delivered: PendingEntries,
}

impl MessageTracker {
    pub fn new(screening: &Rc<Screening>, reader: u64, time: u64, expires: u64) -> Self {
        Self {
            screening: screening.clone(),
            cursor: Rc::new(RefCell::new(MessageCursor::new(screening))),
            reader,
            time,
            expires,
            open: None,
            packed: Vec::new(),
            latest: None,
            open_message: None,
            has_had_loops: false,
            delivered: PendingEntries::new(screening.list.space()),
        }
    }

    /// A tracker for the next part of the same reading.
    pub fn for_part(&self) -> Self {
        Self {
            cursor: self.cursor.clone(),
            ..Self::new(&self.screening, self.reader, self.time, self.expires)
        }
    }

    pub fn note_delivered(&mut self, origin: &RecordOrigin, meta: &RecordMeta) -> io::Result<()> {
        let cursor = self.cursor.clone();
        let is_loop = meta.place.part > 0;
        self.has_had_loops |= is_loop;
        self.open_message = None;
        for_each_identified(&cursor, origin, meta, |message, identity| {
            self.open_message = is_loop.then_some(identity.fingerprint);
            self.add(message, identity);
        })
    }

    /// Adds an entry for each message of a rejected record. `entries` must have the reject already.
    pub fn note_rejected(
        &self,
        origin: &RecordOrigin,
        meta: &RecordMeta,
        entries: &mut PendingEntries,
    ) -> io::Result<()> {
        let root = self.screening.root;
        for_each_identified(&self.cursor, origin, meta, |screened, message| {
            let place = MessagePlace { root, interchange: screened.interchange };
            entries.add(&JournalEntry::RejectedMessage { ordinal: meta.ordinal, place, message });
        })
    }

    /// The entries for the messages that have been delivered since the last call.
    pub fn take_entries(&mut self) -> PendingEntries {
        self.end_row();
        if self.has_had_loops {
            let Self { reader, open_message: message, .. } = *self;
            self.delivered.add(&JournalEntry::OpenMessage { reader, message });
        }
        self.delivered.take()
    }

    fn add(&mut self, message: &ScreenedMessage, identity: MessageIdentity) {
        if self.latest.replace(message.position()) == Some(message.position()) {
            return;
        }
        let is_of_open_row =
            self.open.as_ref().is_some_and(|(open, _)| *open == message.interchange);
        let root = self.screening.root;
        if !is_of_open_row || self.packed.len() >= MAX_PACKED_LEN {
            self.end_row();
            let Self { reader, time, expires, .. } = *self;
            self.packed = serde_json::to_vec(&*message.envelope).unwrap_or_default();
            let envelope_len = self.packed.len();
            let row =
                DeliveredMessages { key: identity.key, root, reader, time, expires, envelope_len };
            self.open = Some((message.interchange, row));
        }
        DeliveredMessages::pack(identity.fingerprint, message.position(), &mut self.packed);
        if message.may_mend {
            let is_resend = self.screening.resends.contains(&message.interchange);
            let place = MessagePlace { root, interchange: message.interchange };
            self.delivered.add(&JournalEntry::Mending { place, message: identity, is_resend });
        }
    }

    fn end_row(&mut self) {
        if let Some((_, row)) = self.open.take() {
            self.delivered.add_with_bytes(&JournalEntry::Delivered(row), &self.packed);
            self.packed.clear();
        }
    }
}

/// Visits the messages that the record has kept, as far as they can be known again.
fn for_each_identified(
    cursor: &RefCell<MessageCursor>,
    origin: &RecordOrigin,
    meta: &RecordMeta,
    mut visit: impl FnMut(&ScreenedMessage, MessageIdentity),
) -> io::Result<()> {
    if !origin.format.is_some_and(|format| format.has_messages()) {
        return Ok(());
    }
    let kept = meta.job_fields.as_ref().and_then(|fields| fields.kept_messages.as_ref());
    let mut kept = kept.into_iter().flatten();
    cursor.borrow_mut().for_each_in(origin.file_number, meta.place, |message| {
        if kept.next() != Some(&false)
            && let Some(identity) = message.identity
        {
            visit(message, identity);
        }
    })
}
