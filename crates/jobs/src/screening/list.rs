//! The list of a screening's messages. It can swap to disk, and is read from its start.
//!
//! Each message is a row of numbers. Its envelope follows as JSON, unless it is that of the one before.

use std::io::{self, BufRead, BufReader, Read};
use std::rc::Rc;

use recordmill_engine::read::{InputPosition, RecordPlace};
use recordmill_partners::Envelope;
use recordmill_store::TextLog;

use super::{Disposition, ScreenedMessage, Screening};
use crate::journal::MessageIdentity;

const ROW_NUMBERS: usize = 15;
const MAX_BUFFER_LEN: u64 = 64 << 10;

const HAS_ENVELOPE: u64 = 1;
const HAS_IDENTITY: u64 = 2;
const MAY_MEND: u64 = 4;
const IS_NEW_KEY: u64 = 8;

/// A disposition is stored as one number: below this, the run of `DeliveredBy`; from here on, an
/// index into `PLAIN_DISPOSITIONS`.
const FIRST_PLAIN_CODE: u64 = 1 << 63;
const PLAIN_DISPOSITIONS: [Disposition; 6] = [
    Disposition::Deliver,
    Disposition::Duplicate,
    Disposition::Held,
    Disposition::Stranger,
    Disposition::Matched,
    Disposition::Unwanted,
];

pub(super) fn push(
    list: &mut TextLog,
    message: &ScreenedMessage,
    has_new_envelope: bool,
) -> io::Result<()> {
    let ScreenedMessage { file, place, interchange, route, disposition, .. } = *message;
    let identity = message.identity.unwrap_or_default();
    let flag = |is_set: bool, flag: u64| if is_set { flag } else { 0 };
    let flags = flag(has_new_envelope, HAS_ENVELOPE)
        | flag(message.identity.is_some(), HAS_IDENTITY)
        | flag(message.may_mend, MAY_MEND)
        | flag(message.is_new_key, IS_NEW_KEY);
    let plain = PLAIN_DISPOSITIONS.iter().position(|plain| *plain == disposition);
    let disposition = match disposition {
        Disposition::DeliveredBy(run) => run,
        _ => FIRST_PLAIN_CODE + plain.unwrap_or_default() as u64,
    };
    let row: [u64; ROW_NUMBERS] = [
        flags,
        file,
        place.start,
        place.end,
        place.line,
        interchange,
        route.map_or(0, |route| route as u64 + 1),
        disposition,
        identity.key as u64,
        (identity.key >> 64) as u64,
        identity.fingerprint as u64,
        (identity.fingerprint >> 64) as u64,
        identity.reference,
        identity.document,
        identity.headers,
    ];
    list.push(row.map(u64::to_le_bytes).as_flattened())?;
    if has_new_envelope {
        list.push(&serde_json::to_vec(&*message.envelope)?)?;
        list.push(b"\n")?;
    }
    Ok(())
}

struct ListReader {
    screening: Rc<Screening>,
    position: u64,
}

impl Read for ListReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let list = &self.screening.list;
        let len = list.read(self.position..list.end()).read(buffer)?;
        self.position += len as u64;
        Ok(len)
    }
}

/// A position in the list. It only moves forward.
pub struct MessageCursor {
    reader: BufReader<ListReader>,
    current: Option<ScreenedMessage>,
    /// The envelope of the latest message.
    envelope: Rc<Envelope>,
    /// How many messages have been read.
    count: u64,
}

impl MessageCursor {
    pub fn new(screening: &Rc<Screening>) -> Self {
        let capacity = screening.list.end().min(MAX_BUFFER_LEN) as usize;
        let reader = BufReader::with_capacity(
            capacity,
            ListReader { screening: screening.clone(), position: 0 },
        );
        Self { reader, current: None, envelope: Rc::default(), count: 0 }
    }

    pub fn next(&mut self) -> io::Result<Option<ScreenedMessage>> {
        if self.current.is_some() || self.reader.fill_buf()?.is_empty() {
            return Ok(self.current.take());
        }
        let mut row = [[0; size_of::<u64>()]; ROW_NUMBERS];
        self.reader.read_exact(row.as_flattened_mut())?;
        let [flags, file, start, end, line, interchange, route, disposition, hashes @ ..] =
            row.map(u64::from_le_bytes);
        if flags & HAS_ENVELOPE != 0 {
            let mut json = Vec::new();
            self.reader.read_until(b'\n', &mut json)?;
            self.envelope = serde_json::from_slice(&json)?;
        }
        let wide = |index: usize| u128::from(hashes[index]) | u128::from(hashes[index + 1]) << 64;
        let identity = MessageIdentity {
            key: wide(0),
            fingerprint: wide(2),
            reference: hashes[4],
            document: hashes[5],
            headers: hashes[6],
        };
        self.count += 1;
        Ok(Some(ScreenedMessage {
            envelope: self.envelope.clone(),
            file,
            place: RecordPlace { start, end, line, number: self.count, part: 0 },
            interchange,
            route: (route as usize).checked_sub(1),
            disposition: match disposition.checked_sub(FIRST_PLAIN_CODE) {
                Some(plain) => PLAIN_DISPOSITIONS[plain as usize],
                None => Disposition::DeliveredBy(disposition),
            },
            identity: (flags & HAS_IDENTITY != 0).then_some(identity),
            may_mend: flags & MAY_MEND != 0,
            is_new_key: flags & IS_NEW_KEY != 0,
        }))
    }

    /// Moves on to the first message that ends after `position`.
    fn seek(&mut self, position: InputPosition) -> io::Result<Option<&ScreenedMessage>> {
        let ends_before = |message: &ScreenedMessage| {
            (message.file, message.place.end) <= (position.file, position.byte)
        };
        while self.current.as_ref().is_none_or(ends_before) {
            self.current = None;
            self.current = self.next()?;
            if self.current.is_none() {
                break;
            }
        }
        Ok(self.current.as_ref())
    }

    /// The message that has the byte at `position`.
    pub fn message_at(&mut self, position: InputPosition) -> io::Result<Option<&ScreenedMessage>> {
        Ok(self.seek(position)?.filter(|message| message.position() <= position))
    }

    /// Visits the messages that a record holds, or the one that it is a part of.
    pub fn for_each_in(
        &mut self,
        file: u64,
        record: RecordPlace,
        mut visit: impl FnMut(&ScreenedMessage),
    ) -> io::Result<()> {
        let end = InputPosition { file, byte: record.end.max(record.start + 1) };
        let mut position = InputPosition { file, byte: record.start };
        while position < end
            && let Some(message) = self.seek(position)?.filter(|message| message.position() < end)
        {
            visit(message);
            position.byte = message.place.end;
        }
        Ok(())
    }
}
