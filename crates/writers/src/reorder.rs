//! Puts a value's keys in the order that lets a writer go through it once.

use recordmill_core::{Json, Kind, Pull, Token};

use crate::Text;

const LONGEST: usize = 16 << 20;

/// Gives nothing if that changes nothing, or the value is too long to hold.
#[cold]
pub fn reordered(text: Text<'_>) -> Option<Vec<u8>> {
    let mut held = Vec::new();
    let text = match text {
        Text::Slice(text) => text,
        Text::Spooled(spool) => {
            std::io::copy(&mut std::io::Read::take(spool.pieces(), LONGEST as u64 + 1), &mut held)
                .ok()?;
            Some(&held[..]).filter(|held| held.len() <= LONGEST)?
        }
    };
    let (mut pull, mut out) = (Pull::new(text), Json::default());
    let token = pull.value()?;
    copy(&mut pull, token, &mut out).then(|| out.as_bytes().into())
}

/// Says whether any key has moved.
fn copy(pull: &mut Pull<'_>, token: Token, out: &mut Json) -> bool {
    let (mut parts, mut moved) = (Vec::new(), false);
    match token.kind {
        Kind::Text => out.string(pull.text(token)),
        Kind::Null => out.raw(b"null"),
        Kind::Number | Kind::Bool => out.raw(pull.text(token)),
        Kind::Array => {
            while let Some(item) = pull.value() {
                let mut part = Json::default();
                moved |= copy(pull, item, &mut part);
                parts.push((0, part));
            }
        }
        Kind::Object => {
            while let Some((key, value)) = pull.member() {
                let rank = match pull.text(key) {
                    [b'@', ..] => 0,
                    b"type" | b"envelope" | b"tag" => 1,
                    b"segments" => 3,
                    _ => 2,
                };
                let mut part = Json::default();
                part.key(pull.text(key));
                moved |=
                    copy(pull, value, &mut part) || parts.last().is_some_and(|last| last.0 > rank);
                parts.push((rank, part));
            }
        }
    }
    if token.is_container() {
        parts.sort_by_key(|part| part.0);
        let [opening, closing] = if token.kind == Kind::Array { *b"[]" } else { *b"{}" };
        out.byte(opening);
        for (index, (_, part)) in parts.iter().enumerate() {
            out.prefix(b",", index.min(1));
            out.raw(part.as_bytes());
        }
        out.byte(closing);
    }
    moved
}
