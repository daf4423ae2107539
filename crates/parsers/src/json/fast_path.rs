//! Copies an ordinary JSON value without its white space. It declines a value that is large, deep or
//! damaged, and leaves that to the `Compactor`, which alone reports faults.

use recordmill_core::{Draft, JsonBuffer, PaddedUnit, to_escape};

use super::token::{escape_len, is_blank, scalar_end, skip_blanks};

/// The open containers are the bits of one word.
pub const MAX_DEPTH: usize = 63;
/// A string up to this length, with its quotes, takes one copy.
const SHORT_STRING_LEN: usize = 32;

/// One bit for each byte of a unit, set where plain text stops in a string: at a quote, a backslash
/// or a control character. Any 16-bit offset has eight bytes after its own.
type StopBits = [u8; (1 << 13) + 8];

pub struct FastPath {
    stops: Box<StopBits>,
}

impl FastPath {
    pub fn new() -> Self {
        Self { stops: Box::new([0; _]) }
    }

    /// Writes the value that fills `unit`. Gives `None`, and writes nothing, if it declines.
    #[inline(always)]
    pub fn write(&mut self, unit: PaddedUnit<'_>, out: &mut JsonBuffer) -> Option<()> {
        let (words, _) = self.stops.as_chunks_mut();
        for (index, word) in words.iter_mut().enumerate().take(unit.len.div_ceil(32)) {
            *word = to_escape(unit.block(32 * index)).to_le_bytes();
        }
        let mut copier = ValueCopier { unit, stops: &self.stops, at: 0, draft: out.draft() };
        copier.value()?;
        if skip_blanks(unit.text(), copier.at) != unit.len {
            return None;
        }
        copier.draft.commit()
    }
}

/// A place in a unit, and the text that has been written up to it.
struct ValueCopier<'a> {
    unit: PaddedUnit<'a>,
    stops: &'a StopBits,
    at: usize,
    draft: Draft<'a>,
}

impl ValueCopier<'_> {
    #[inline(always)]
    fn value(&mut self) -> Option<()> {
        // A stack with one bit for each open container, set for an object. The highest set bit
        // marks its bottom.
        let mut open = 1u64;
        'values: while self.at < self.unit.len {
            match self.next_token() {
                b'"' => self.string()?,
                b'{' | b'[' if open >> MAX_DEPTH == 1 => return None,
                b'{' => {
                    self.take(b'{');
                    open = open << 1 | 1;
                    if self.next_token() != b'}' {
                        self.key()?;
                        continue;
                    }
                }
                b'[' => {
                    self.take(b'[');
                    open <<= 1;
                    if self.next_token() != b']' {
                        continue;
                    }
                }
                _ => self.scalar()?,
            }
            // A value has ended, and so may the containers around it.
            while open > 1 {
                let is_in_object = open & 1 == 1;
                match self.next_token() {
                    b',' => {
                        self.take(b',');
                        if is_in_object {
                            self.key()?;
                        }
                        continue 'values;
                    }
                    b'}' if is_in_object => self.take(b'}'),
                    b']' if !is_in_object => self.take(b']'),
                    _ => return None,
                }
                open >>= 1;
            }
            return Some(());
        }
        None
    }

    /// Skips white space, and gives the byte after it.
    #[inline(always)]
    fn next_token(&mut self) -> u8 {
        let mut byte = self.unit.byte(self.at);
        // Most white space is one blank, which spares it the loop.
        if byte == b' ' {
            self.at += 1;
            byte = self.unit.byte(self.at);
        }
        while byte <= b' ' && is_blank(byte) && self.at < self.unit.len {
            self.at += 1;
            byte = self.unit.byte(self.at);
        }
        byte
    }

    /// Copies the next byte, which is `byte`.
    #[inline(always)]
    fn take(&mut self, byte: u8) {
        self.draft.byte(byte);
        self.at += 1;
    }

    /// Copies a key and its colon.
    #[inline(always)]
    fn key(&mut self) -> Option<()> {
        if self.next_token() != b'"' {
            return None;
        }
        self.string()?;
        if self.next_token() != b':' {
            return None;
        }
        self.take(b':');
        Some(())
    }

    #[inline(always)]
    fn string(&mut self) -> Option<()> {
        let len = self.plain_len(self.at + 1) + 2;
        if len <= SHORT_STRING_LEN && self.unit.byte(self.at + len - 1) == b'"' {
            self.draft.first_bytes(self.unit.block(self.at), len);
            self.at += len;
            return Some(());
        }
        let text = self.unit.text();
        let mut end = self.at + 1;
        loop {
            end += self.plain_len(end);
            match text.get(end)? {
                b'"' => break,
                b'\\' => end += escape_len(text, end).ok()??,
                ..b' ' => return None,
                _ => {}
            }
        }
        self.take_up_to(end + 1);
        Some(())
    }

    /// How many bytes of plain text stand at `at`, or 56 if there are more.
    #[inline(always)]
    fn plain_len(&self, at: usize) -> usize {
        let (words, _) = self.stops[usize::from(at as u16) / 8..].as_chunks();
        let bits = u64::from_le_bytes(words[0]) >> (at % 8);
        (bits | 1 << 56).trailing_zeros() as usize
    }

    #[inline(always)]
    fn scalar(&mut self) -> Option<()> {
        if self.at >= self.unit.len {
            return None;
        }
        let end = scalar_end(self.unit.text(), self.at, true).ok()??;
        self.take_up_to(end);
        Some(())
    }

    #[inline(always)]
    fn take_up_to(&mut self, end: usize) {
        self.draft.copy(self.unit, self.at..end);
        self.at = end;
    }
}
