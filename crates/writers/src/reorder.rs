//! Puts a value's keys in the order that lets a writer go through it once.

use recordmill_core::{JsonBuffer, JsonCursor, JsonKind, JsonToken};

use crate::ValueText;

const LONGEST: usize = 16 << 20;

/// Gives nothing if that changes nothing, or the value is too long to hold.
#[cold]
pub fn reordered(text: ValueText<'_>) -> Option<Vec<u8>> {
    let mut held = Vec::new();
    let text = match text {
        ValueText::Slice(text) => text,
        ValueText::Spooled(spool) => {
            std::io::copy(&mut std::io::Read::take(spool.pieces(), LONGEST as u64 + 1), &mut held)
                .ok()?;
            Some(&held[..]).filter(|held| held.len() <= LONGEST)?
        }
    };
    let (mut pull, mut out) = (JsonCursor::new(text), JsonBuffer::default());
    let token = pull.value()?;
    copy(&mut pull, token, &mut out).then(|| out.as_bytes().into())
}

/// Says whether any key has moved.
fn copy(pull: &mut JsonCursor<'_>, token: JsonToken, out: &mut JsonBuffer) -> bool {
    let (mut parts, mut moved) = (Vec::new(), false);
    match token.kind {
        JsonKind::Text => out.string(pull.text(token)),
        JsonKind::Null => out.raw(b"null"),
        JsonKind::Number | JsonKind::Bool => out.raw(pull.text(token)),
        JsonKind::Array => {
            while let Some(item) = pull.value() {
                let mut part = JsonBuffer::default();
                moved |= copy(pull, item, &mut part);
                parts.push((0, part));
            }
        }
        JsonKind::Object => {
            while let Some((key, value)) = pull.member() {
                let rank = match pull.text(key) {
                    [b'@', ..] => 0,
                    b"type" | b"envelope" | b"tag" => 1,
                    b"segments" => 3,
                    _ => 2,
                };
                let mut part = JsonBuffer::default();
                part.key(pull.text(key));
                moved |=
                    copy(pull, value, &mut part) || parts.last().is_some_and(|last| last.0 > rank);
                parts.push((rank, part));
            }
        }
    }
    if token.is_container() {
        parts.sort_by_key(|part| part.0);
        let [opening, closing] = if token.kind == JsonKind::Array { *b"[]" } else { *b"{}" };
        out.byte(opening);
        for (index, (_, part)) in parts.iter().enumerate() {
            out.prefix(b",", index.min(1));
            out.raw(part.as_bytes());
        }
        out.byte(closing);
    }
    moved
}
