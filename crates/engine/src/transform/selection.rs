//! Lets a job take only some of an input's records, or only some of the messages in one.

use std::io;

use recordmill_core::{JsonCursor, JsonKind};

use crate::read::{OpenedInput, RecordPlace};

const FIRST_TAGS: [&[u8]; 5] = [b"ST", b"UNH", b"UIH", b"TA1", b"UNO"];
const LAST_TAGS: [&[u8]; 5] = [b"SE", b"UNT", b"UIT", b"TA1", b"UNP"];
const GROUP_HEADERS: [&[u8]; 2] = [b"GS", b"UNG"];
const GROUP_TRAILERS: [&[u8]; 2] = [b"GE", b"UNE"];

/// Decides for each record in turn whether the job takes it.
pub type RecordFilter<'a> = Box<dyn FnMut(&OpenedInput, RecordPlace) -> io::Result<Pick> + 'a>;

/// What becomes of a record.
pub enum Pick {
    Take,
    /// The record holds several messages. The list says of each whether it stays in the record.
    TakeMessages(Vec<bool>),
    /// The record is not taken, but still uses up an [index](super::RecordMeta::index).
    Skip,
    /// The record is not taken and gets no index. It uses up only an
    /// [ordinal](super::RecordMeta::ordinal).
    Leave,
}

/// The record with only the messages for which `kept` is true. Returns `None` unless `kept` has one
/// entry for each message.
pub(super) fn keep_messages(record: &[u8], kept: &[bool]) -> Option<Vec<u8>> {
    let mut kept = kept.iter().copied();
    let mut out = Vec::new();
    copy_record(record, &mut kept, &mut out)?;
    kept.next().is_none().then_some(out)
}

/// Copies a message, a group, an interchange or a list of such items. Returns whether it holds a
/// message that is kept.
fn copy_record(
    record: &[u8],
    kept: &mut dyn Iterator<Item = bool>,
    out: &mut Vec<u8>,
) -> Option<bool> {
    let mut cursor = JsonCursor::new(record);
    cursor.value()?;
    loop {
        let (key, value) = cursor.member()?;
        match cursor.text(key) {
            b"type" => {
                out.extend_from_slice(record);
                return kept.next();
            }
            b"items" | b"segments" => {
                let has_items = cursor.text(key) == b"items";
                out.extend_from_slice(cursor.read_since(0));
                let elements = split_array(&mut cursor, record)?;
                let has_kept = if has_items {
                    copy_items(&elements, kept, out)?
                } else {
                    copy_segments(&elements, kept, out)?
                };
                out.pop_if(|last| *last == b',');
                out.push(b']');
                out.extend_from_slice(cursor.unread());
                return Some(has_kept);
            }
            _ if value.is_container() => {
                cursor.read_container(value, usize::MAX);
            }
            _ => {}
        }
    }
}

/// The objects of the array that the cursor has just opened.
fn split_array<'a>(cursor: &mut JsonCursor<'_>, text: &'a [u8]) -> Option<Vec<&'a [u8]>> {
    let mut elements = Vec::new();
    while let Some(token) = cursor.value().filter(|token| token.kind == JsonKind::Object) {
        let len = cursor.read_container(token, usize::MAX)?.len();
        let end = cursor.position() as usize;
        elements.push(&text[end - len..end]);
    }
    Some(elements)
}

/// Each item that stays gets a comma after it.
fn copy_items(
    items: &[&[u8]],
    kept: &mut dyn Iterator<Item = bool>,
    out: &mut Vec<u8>,
) -> Option<bool> {
    let first_start = out.len();
    for item in items {
        let start = out.len();
        if copy_record(item, kept, out)? {
            out.push(b',');
        } else {
            out.truncate(start);
        }
    }
    Some(out.len() > first_start)
}

/// Each segment that stays gets a comma after it. A group is left out if none of its messages stays.
fn copy_segments(
    segments: &[&[u8]],
    kept: &mut dyn Iterator<Item = bool>,
    out: &mut Vec<u8>,
) -> Option<bool> {
    let mut has_kept = false;
    let mut is_copying = true;
    let mut empty_group_start = None;
    for segment in segments {
        // A segment begins with `{"tag":"`, so its tag follows the third quote.
        let tag = segment.split(|&byte| byte == b'"').nth(3)?;
        if FIRST_TAGS.contains(&tag) {
            is_copying = kept.next()?;
            if is_copying {
                has_kept = true;
                empty_group_start = None;
            }
        } else if GROUP_HEADERS.contains(&tag) {
            empty_group_start = Some(out.len());
        }
        if is_copying {
            out.extend_from_slice(segment);
            out.push(b',');
        }
        if LAST_TAGS.contains(&tag) {
            is_copying = true;
        } else if GROUP_TRAILERS.contains(&tag) {
            out.truncate(empty_group_start.take().unwrap_or(out.len()));
        }
    }
    Some(has_kept)
}
