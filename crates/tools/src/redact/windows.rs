//! Goes through a text a window at a time, so that its size does not matter.

use std::io::Read;

use recordmill_core::{Charset, Window};

use super::error::RedactError;

const WINDOW_LEN: usize = 256 << 10;
/// No value, segment or line may be longer.
pub const MAX_PIECE_LEN: usize = 128 << 20;

#[derive(Clone, Copy)]
pub struct TextWindow<'a> {
    pub bytes: &'a [u8],
    /// Where in the text it begins.
    pub offset: u64,
    pub is_last: bool,
}

impl<'a> TextWindow<'a> {
    /// `charset` is what the text was decoded from.
    pub fn for_parser(self, charset: Charset) -> Window<'a> {
        Window { bytes: self.bytes, last: self.is_last, charset }
    }

    /// The offset in the text of the window's byte `at`.
    pub fn offset_of(self, at: usize) -> u64 {
        self.offset + at as u64
    }

    /// How much of it can be taken without cutting a word in two.
    pub fn whole_words_len(self) -> usize {
        let is_boundary = |byte: &u8| byte.is_ascii() && !byte.is_ascii_alphanumeric();
        if self.is_last {
            self.bytes.len()
        } else {
            self.bytes.iter().rposition(is_boundary).map_or(0, |at| at + 1)
        }
    }
}

/// `take` returns how many bytes it has dealt with. The rest comes again, with more behind it.
pub fn for_each_window(
    text: &mut dyn Read,
    mut take: impl FnMut(TextWindow<'_>) -> Result<usize, RedactError>,
) -> Result<(), RedactError> {
    let mut buffer = Vec::new();
    let mut offset = 0;
    let mut wanted_len = WINDOW_LEN;
    loop {
        let missing = wanted_len.saturating_sub(buffer.len());
        buffer.reserve(missing);
        let is_last = text.take(missing as u64).read_to_end(&mut buffer)? < missing;
        if buffer.is_empty() {
            return Ok(());
        }
        let taken = take(TextWindow { bytes: &buffer, offset, is_last })?;
        if taken == 0 && (is_last || buffer.len() > MAX_PIECE_LEN) {
            return Err(RedactError::PieceTooLong { offset });
        }
        wanted_len = if taken == 0 { 2 * buffer.len() } else { buffer.len() - taken + WINDOW_LEN };
        buffer.drain(..taken);
        offset += taken as u64;
    }
}
