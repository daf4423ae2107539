//! Reads record text token by token. That text is sound and compact, so nothing is checked.

use std::borrow::Cow;
use std::io::Read;

const PIECE: usize = 64 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Text,
    Number,
    Bool,
    Null,
    /// Its members follow.
    Object,
    Array,
}

/// Its text is at hand until [`Pull::release`].
#[derive(Clone, Copy)]
pub struct Token {
    pub kind: Kind,
    unescaped: bool,
    start: usize,
    end: usize,
}

impl Token {
    #[inline(always)]
    pub fn is_container(self) -> bool {
        matches!(self.kind, Kind::Object | Kind::Array)
    }
}

pub struct Pull<'a> {
    text: Cow<'a, [u8]>,
    at: usize,
    /// A failure ends the text. The store that it came from remembers that.
    more: Option<Box<dyn Read + 'a>>,
    unescaped: Vec<u8>,
}

impl<'a> Pull<'a> {
    #[inline]
    pub fn new(text: &'a [u8]) -> Self {
        Self { text: text.into(), at: 0, more: None, unescaped: Vec::new() }
    }

    pub fn streaming(more: impl Read + 'a) -> Self {
        Self { more: Some(Box::new(more)), ..Self::new(b"") }
    }

    /// The next value, or nothing at the end of its container.
    #[inline(always)]
    pub fn value(&mut self) -> Option<Token> {
        let mut byte = self.byte()?;
        if byte == b',' || byte == b':' {
            byte = self.byte()?;
        }
        let kind = match byte {
            b'"' => return Some(self.string()),
            b'{' => Kind::Object,
            b'[' => Kind::Array,
            b'}' | b']' => return None,
            first => return Some(self.word(first)),
        };
        Some(Token { kind, unescaped: false, start: self.at, end: self.at })
    }

    /// The next key with its value, or nothing at the end of the object.
    #[inline(always)]
    pub fn member(&mut self) -> Option<(Token, Token)> {
        Some((self.value()?, self.value()?))
    }

    /// A string without its escapes, or a number or truth value as written. Null is empty.
    #[inline(always)]
    pub fn text(&self, token: Token) -> &[u8] {
        &(if token.unescaped { &self.unescaped[..] } else { &self.text[..] })
            [token.start..token.end]
    }

    /// Reads the container that `token` has just opened, unless it is longer than `most`.
    pub fn whole(&mut self, token: Token, most: usize) -> Option<&[u8]> {
        let mut depth = 1;
        while depth > 0 && self.at - token.start <= most {
            match self.value() {
                Some(inner) => depth += usize::from(inner.is_container()),
                None => depth -= 1,
            }
        }
        (depth == 0).then(|| &self.text[token.start - 1..self.at])
    }

    /// Gives up all tokens so far, which keeps a long text out of memory.
    #[inline(always)]
    pub fn release(&mut self) {
        self.unescaped.clear();
        if self.at >= PIECE
            && let Cow::Owned(text) = &mut self.text
        {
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
    fn string(&mut self) -> Token {
        const ONES: u64 = u64::MAX / 255;
        let equal = |word: u64, byte: u8| {
            let word = word ^ (ONES * u64::from(byte));
            word.wrapping_sub(ONES) & !word & (ONES << 7)
        };
        let (text, start, mut at) = (&self.text[..], self.at, self.at);
        while let Some(&word) = text[at..].first_chunk() {
            let word = u64::from_le_bytes(word);
            let (quotes, escapes) = (equal(word, b'"'), equal(word, b'\\'));
            if quotes.trailing_zeros() < escapes.trailing_zeros() {
                let end = at + quotes.trailing_zeros() as usize / 8;
                self.at = end + 1;
                return Token { kind: Kind::Text, unescaped: false, start, end };
            } else if escapes != 0 {
                break;
            }
            at += 8;
        }
        self.at = at;
        self.rare_string(start)
    }

    #[inline(never)]
    fn rare_string(&mut self, start: usize) -> Token {
        let mut has_escapes = false;
        while let Some(byte) = self.byte().filter(|&byte| byte != b'"') {
            if byte == b'\\' {
                has_escapes = true;
                self.byte();
            }
        }
        let plain =
            Token { kind: Kind::Text, unescaped: false, start, end: start.max(self.at - 1) };
        if !has_escapes {
            return plain;
        }
        // As bytes, since JSON allows half a surrogate pair.
        let (from, string) = (self.unescaped.len(), &self.text[start - 1..self.at]);
        let read = serde::Deserializer::deserialize_bytes(
            &mut serde_json::Deserializer::from_slice(string),
            Append(&mut self.unescaped),
        );
        read.map_or(plain, |()| Token {
            unescaped: true,
            start: from,
            end: self.unescaped.len(),
            ..plain
        })
    }

    fn word(&mut self, first: u8) -> Token {
        let start = self.at - 1;
        while let Some(byte) = self.byte() {
            if matches!(byte, b',' | b'}' | b']') {
                self.at -= 1;
                break;
            }
        }
        let (kind, end) = match first {
            b'n' => (Kind::Null, start),
            b't' | b'f' => (Kind::Bool, self.at),
            _ => (Kind::Number, self.at),
        };
        Token { kind, unescaped: false, start, end }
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
