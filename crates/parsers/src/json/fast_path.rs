//! Copies an ordinary JSON value without its white space. It declines a value that is large, deep or
//! damaged, and leaves that to the `Compactor`, which alone reports faults.

use recordmill_core::{Draft, JsonBuffer, Span, block_at, to_escape};

use super::token::{escape_len, is_blank, scalar_end, skip_blanks};

/// The open containers are the bits of one word.
pub const MAX_DEPTH: usize = 63;

/// Writes the value that fills `span`. Gives `None`, and writes nothing, if it declines.
#[inline(always)]
pub fn write(input: &[u8], span: Span, out: &mut JsonBuffer) -> Option<()> {
    if span.len() > Draft::MAX_LEN {
        return None;
    }
    let mut copier = ValueCopier { input, at: span.start, end: span.end, draft: out.draft() };
    copier.value()?;
    if skip_blanks(&input[..span.end], copier.at) != span.end {
        return None;
    }
    copier.draft.commit()
}

struct ValueCopier<'a> {
    /// The whole batch, since blocks may reach past the value.
    input: &'a [u8],
    at: usize,
    end: usize,
    draft: Draft<'a>,
}

impl ValueCopier<'_> {
    #[inline(always)]
    fn value(&mut self) -> Option<()> {
        // A stack with one bit for each open container, set for an object. The highest set bit
        // marks its bottom.
        let mut open = 1u64;
        'values: while self.at < self.end {
            match self.next_token()? {
                b'"' => self.string()?,
                b'{' | b'[' if open >> MAX_DEPTH == 1 => return None,
                b'{' => {
                    self.take(b'{');
                    open = open << 1 | 1;
                    if self.next_token()? != b'}' {
                        self.key()?;
                        continue;
                    }
                }
                b'[' => {
                    self.take(b'[');
                    open <<= 1;
                    if self.next_token()? != b']' {
                        continue;
                    }
                }
                _ => self.scalar()?,
            }
            // A value has ended, and so may the containers around it.
            while open > 1 {
                let is_in_object = open & 1 == 1;
                match self.next_token()? {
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
    fn next_token(&mut self) -> Option<u8> {
        let mut byte = *self.input.get(self.at)?;
        if byte == b' ' {
            self.at += 1;
            byte = *self.input.get(self.at)?;
        }
        while byte <= b' ' && is_blank(byte) && self.at < self.end {
            self.at += 1;
            byte = *self.input.get(self.at)?;
        }
        Some(byte)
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
        if self.next_token()? != b'"' {
            return None;
        }
        self.string()?;
        if self.next_token()? != b':' {
            return None;
        }
        self.take(b':');
        Some(())
    }

    #[inline(always)]
    fn string(&mut self) -> Option<()> {
        // The first block begins with the opening quote, which ends nothing.
        let mut ignored = 1;
        loop {
            let block = block_at(self.input, self.at);
            let len = (to_escape(&block) & !ignored).trailing_zeros() as usize;
            ignored = 0;
            let len = match self.input.get(self.at + len) {
                _ if len == block.len() => len,
                Some(b'"') => {
                    self.draft.first_bytes(&block, len + 1);
                    self.at += len + 1;
                    return Some(());
                }
                Some(b'\\') => len + escape_len(self.input, self.at + len).ok()??,
                _ => return None,
            };
            self.draft.copy(self.input, self.at..self.at + len);
            self.at += len;
        }
    }

    #[inline(always)]
    fn scalar(&mut self) -> Option<()> {
        let end = scalar_end(self.input, self.at, true).ok()??;
        self.draft.copy(self.input, self.at..end);
        self.at = end;
        Some(())
    }
}
