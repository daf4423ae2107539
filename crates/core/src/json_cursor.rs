//! Reads record text token by token. That text is sound and compact, so nothing is checked.

use std::borrow::Cow;
use std::io::Read;

use crate::padded_slice::{PaddedSlice, equal};

const PIECE: usize = 64 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum JsonKind {
    Text,
    Number,
    Bool,
    Null,
    /// Its members follow.
    Object,
    Array,
}

/// Its text is at hand until [`JsonCursor::release`].
#[derive(Clone, Copy)]
pub struct JsonToken {
    pub kind: JsonKind,
    unescaped: bool,
    start: usize,
    end: usize,
}

impl JsonToken {
    #[inline(always)]
    pub fn is_container(self) -> bool {
        matches!(self.kind, JsonKind::Object | JsonKind::Array)
    }
}

pub struct JsonCursor<'a> {
    text: Cow<'a, [u8]>,
    at: usize,
    /// How much text before `text` has been given up.
    released: u64,
    /// A failure ends the text. The store that it came from remembers that.
    more: Option<Box<dyn Read + 'a>>,
    unescaped: Vec<u8>,
}

impl<'a> JsonCursor<'a> {
    #[inline]
    pub fn new(text: &'a [u8]) -> Self {
        Self { text: text.into(), at: 0, released: 0, more: None, unescaped: Vec::new() }
    }

    pub fn streaming(more: impl Read + 'a) -> Self {
        Self { more: Some(Box::new(more)), ..Self::new(b"") }
    }

    /// The next value, or nothing at the end of its container.
    #[inline(always)]
    pub fn value(&mut self) -> Option<JsonToken> {
        let mut byte = self.byte()?;
        if byte == b',' || byte == b':' {
            byte = self.byte()?;
        }
        let kind = match byte {
            b'"' => return Some(self.string()),
            b'{' => JsonKind::Object,
            b'[' => JsonKind::Array,
            b'}' | b']' => return None,
            first => return Some(self.bare(first)),
        };
        Some(JsonToken { kind, unescaped: false, start: self.at, end: self.at })
    }

    /// The next key with its value, or nothing at the end of the object.
    #[inline(always)]
    pub fn member(&mut self) -> Option<(JsonToken, JsonToken)> {
        // Most members are two short strings, whose four quotes show in one look.
        if let Some(window @ [b'"' | b',', ..]) = self.text[self.at..].first_chunk::<64>() {
            let (halves, _) = window.as_chunks::<32>();
            let hits = |byte| {
                u64::from(equal(halves[0].into(), byte).to_bitmask())
                    | u64::from(equal(halves[1].into(), byte).to_bitmask()) << 32
            };
            let mut quotes = hits(b'"');
            let mut next = || {
                let at = quotes.trailing_zeros() as usize;
                quotes &= quotes.wrapping_sub(1);
                at
            };
            let (a, b, c, d) = (next(), next(), next(), next());
            if c == b + 2 && d < hits(b'\\').trailing_zeros() as usize {
                let token = |start, end| JsonToken {
                    kind: JsonKind::Text,
                    unescaped: false,
                    start: self.at + start + 1,
                    end: self.at + end,
                };
                let member = (token(a, b), token(c, d));
                self.at += d + 1;
                return Some(member);
            }
        }
        if self.text.get(self.at) == Some(&b'}') {
            self.at += 1;
            return None;
        }
        self.other_member()
    }

    #[inline(never)]
    fn other_member(&mut self) -> Option<(JsonToken, JsonToken)> {
        Some((self.value()?, self.value()?))
    }

    #[inline(always)]
    pub fn word(&self, token: JsonToken) -> PaddedSlice<'_> {
        PaddedSlice::new(
            &(if token.unescaped { &self.unescaped[..] } else { &self.text[..] })[token.start..],
            token.end - token.start,
        )
    }

    /// A string without its escapes, or a number or truth value as written. Null is empty.
    #[inline(always)]
    pub fn text(&self, token: JsonToken) -> &[u8] {
        &(if token.unescaped { &self.unescaped[..] } else { &self.text[..] })
            [token.start..token.end]
    }

    /// Reads the container that `token` has just opened, unless it is longer than `most`.
    pub fn whole(&mut self, token: JsonToken, most: usize) -> Option<&[u8]> {
        let mut depth = 1;
        while depth > 0 && self.at - token.start <= most {
            match self.value() {
                Some(inner) => depth += usize::from(inner.is_container()),
                None => depth -= 1,
            }
        }
        (depth == 0).then(|| &self.text[token.start - 1..self.at])
    }

    /// How many bytes have been read.
    pub fn position(&self) -> u64 {
        self.released + self.at as u64
    }

    /// Gives up all tokens so far, which keeps a long text out of memory.
    #[inline(always)]
    pub fn release(&mut self) {
        self.unescaped.clear();
        if self.at >= PIECE
            && let Cow::Owned(text) = &mut self.text
        {
            self.released += self.at as u64;
            text.drain(..std::mem::take(&mut self.at));
        }
    }

    #[inline(always)]
    fn byte(&mut self) -> Option<u8> {
        let byte = match self.text.get(self.at) {
            Some(&byte) => byte,
            None => self.refill()?,
        };
        self.at += 1;
        Some(byte)
    }

    #[cold]
    fn refill(&mut self) -> Option<u8> {
        self.more.as_mut()?.take(PIECE as u64).read_to_end(self.text.to_mut()).ok()?;
        self.text.get(self.at).copied()
    }

    #[inline(always)]
    fn string(&mut self) -> JsonToken {
        let (text, start, mut at) = (&self.text[..], self.at, self.at);
        while let Some(&block) = text[at..].first_chunk::<32>() {
            let first = |byte| equal(block.into(), byte).to_bitmask().trailing_zeros() as usize;
            let (quote, escape) = (first(b'"'), first(b'\\'));
            if quote < escape {
                self.at = at + quote + 1;
                return JsonToken {
                    kind: JsonKind::Text,
                    unescaped: false,
                    start,
                    end: at + quote,
                };
            } else if escape < 32 {
                break;
            }
            at += 32;
        }
        self.at = at;
        self.rare_string(start)
    }

    #[inline(never)]
    fn rare_string(&mut self, start: usize) -> JsonToken {
        let mut has_escapes = false;
        while let Some(byte) = self.byte().filter(|&byte| byte != b'"') {
            if byte == b'\\' {
                has_escapes = true;
                self.byte();
            }
        }
        let plain = JsonToken {
            kind: JsonKind::Text,
            unescaped: false,
            start,
            end: start.max(self.at - 1),
        };
        if !has_escapes {
            return plain;
        }
        // As bytes, since JSON allows half a surrogate pair.
        let (from, string) = (self.unescaped.len(), &self.text[start - 1..self.at]);
        let read = serde::Deserializer::deserialize_bytes(
            &mut serde_json::Deserializer::from_slice(string),
            Append(&mut self.unescaped),
        );
        read.map_or(plain, |()| JsonToken {
            unescaped: true,
            start: from,
            end: self.unescaped.len(),
            ..plain
        })
    }

    fn bare(&mut self, first: u8) -> JsonToken {
        let start = self.at - 1;
        while let Some(byte) = self.byte() {
            if matches!(byte, b',' | b'}' | b']') {
                self.at -= 1;
                break;
            }
        }
        let (kind, end) = match first {
            b'n' => (JsonKind::Null, start),
            b't' | b'f' => (JsonKind::Bool, self.at),
            _ => (JsonKind::Number, self.at),
        };
        JsonToken { kind, unescaped: false, start, end }
    }
}

struct Append<'a>(&'a mut Vec<u8>);

impl serde::de::Visitor<'_> for Append<'_> {
    type Value = ();

    fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("a string")
    }

    fn visit_bytes<E>(self, bytes: &[u8]) -> Result<(), E> {
        self.0.extend_from_slice(String::from_utf8_lossy(bytes).as_bytes());
        Ok(())
    }
}
