//! Puts a value's keys in the order that lets an encoder read it in one pass.
//!
//! Readers give that order already. Only values that a mapping or a program has built come here.

use std::io::Read;

use recordmill_core::{JsonBuffer, JsonCursor, JsonKind, JsonToken};

use crate::value::ValueText;

/// The longest spooled value that is loaded to be reordered.
const MAX_LEN: usize = 16 << 20;

/// Where a key belongs in its object. Keys of one rank keep their order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum KeyRank {
    XmlAttribute,
    /// It says what the object is, which an encoder must know before it writes anything.
    Identity,
    Ordinary,
    Segments,
}

impl KeyRank {
    fn of(key: &[u8]) -> Self {
        match key {
            [b'@', ..] => Self::XmlAttribute,
            b"type" | b"envelope" | b"tag" => Self::Identity,
            b"segments" => Self::Segments,
            _ => Self::Ordinary,
        }
    }
}

/// A copied member of an object, or item of a list.
struct CopiedChild {
    rank: KeyRank,
    json: JsonBuffer,
}

/// The value with its keys in order. Returns `None` if no key moves, or the value is too long.
#[cold]
pub(crate) fn reorder_keys(text: ValueText<'_>) -> Option<Vec<u8>> {
    let mut loaded = Vec::new();
    let text = match text {
        ValueText::Slice(text) => text,
        ValueText::Spooled(spool) => {
            spool.pieces().take(MAX_LEN as u64 + 1).read_to_end(&mut loaded).ok()?;
            if loaded.len() > MAX_LEN {
                return None;
            }
            &loaded[..]
        }
    };
    let mut cursor = JsonCursor::new(text);
    let token = cursor.value()?;
    let mut out = JsonBuffer::default();
    let has_moved = copy_in_order(&mut cursor, token, &mut out);
    has_moved.then(|| out.as_bytes().into())
}

/// Copies the value that begins with `token`, and returns whether any key in it has moved.
fn copy_in_order(cursor: &mut JsonCursor<'_>, token: JsonToken, out: &mut JsonBuffer) -> bool {
    let mut children: Vec<CopiedChild> = Vec::new();
    let mut has_moved = false;
    match token.kind {
        JsonKind::Text => out.string(cursor.text(token)),
        JsonKind::Null => out.raw(b"null"),
        JsonKind::Number | JsonKind::Bool => out.raw(cursor.text(token)),
        JsonKind::Array => {
            while let Some(item) = cursor.value() {
                let mut json = JsonBuffer::default();
                has_moved |= copy_in_order(cursor, item, &mut json);
                children.push(CopiedChild { rank: KeyRank::Ordinary, json });
            }
            write_container(*b"[]", &children, out);
        }
        JsonKind::Object => {
            while let Some((key, value)) = cursor.member() {
                let rank = KeyRank::of(cursor.text(key));
                let mut json = JsonBuffer::default();
                json.key(cursor.text(key));
                has_moved |= copy_in_order(cursor, value, &mut json);
                has_moved |= children.last().is_some_and(|previous| previous.rank > rank);
                children.push(CopiedChild { rank, json });
            }
            children.sort_by_key(|child| child.rank);
            write_container(*b"{}", &children, out);
        }
    }
    has_moved
}

fn write_container([opening, closing]: [u8; 2], children: &[CopiedChild], out: &mut JsonBuffer) {
    out.byte(opening);
    for (index, child) in children.iter().enumerate() {
        if index > 0 {
            out.byte(b',');
        }
        out.raw(child.json.as_bytes());
    }
    out.byte(closing);
}
