//! The start of an input, from which its type and its dialect are guessed.

use crate::DOS_END_MARK;

/// The start of an input, as UTF-8 without a byte order mark. Binary records keep their own bytes.
pub struct Sample<'a> {
    pub text: &'a [u8],
    /// Whether `text` is the whole input.
    pub whole: bool,
    /// The file's name. It decides only what the content leaves open.
    pub name: &'a str,
}

impl Sample<'_> {
    /// How many bytes of an input make a sample.
    pub const SIZE: usize = 64 << 10;

    /// Whether the whole input is white space.
    pub fn is_blank(&self) -> bool {
        let is_blank = |&byte: &u8| byte.is_ascii_whitespace() || byte == DOS_END_MARK;
        self.whole && self.text.iter().all(is_blank)
    }

    /// The byte that ends lines. That is a carriage return only in a text without line feeds.
    pub fn line_break(&self) -> u8 {
        if self.text.contains(&b'\r') && !self.text.contains(&b'\n') { b'\r' } else { b'\n' }
    }

    /// The bytes that end the first line. They are empty if that line does not end.
    pub fn line_end(&self) -> &'static [u8] {
        match memchr::memchr2(b'\n', b'\r', self.text).map(|at| &self.text[at..]) {
            Some([b'\r', b'\n', ..]) => b"\r\n",
            Some([b'\r', ..]) => b"\r",
            Some(_) => b"\n",
            None => b"",
        }
    }

    /// The whole lines that are not blank.
    pub(crate) fn lines(&self) -> impl Iterator<Item = &[u8]> {
        let lines = self.whole_lines().split(|&byte| byte == b'\n' || byte == b'\r');
        lines.filter(|line| line.iter().any(|&byte| byte > b' '))
    }

    /// The text without a last line that the sample's end may have cut off.
    pub(crate) fn whole_lines(&self) -> &[u8] {
        match memchr::memrchr2(b'\n', b'\r', self.text) {
            Some(end) if !self.whole => &self.text[..end],
            _ => self.text,
        }
    }

    /// Whether `prefix` is the first thing after any white space.
    pub(crate) fn starts_with(&self, prefix: &[u8]) -> bool {
        self.text.trim_ascii_start().starts_with(prefix)
    }

    /// Whether the file is named as delimited text is.
    pub(crate) fn is_named_as_table(&self) -> bool {
        self.has_extension(&["csv", "tsv", "tab", "psv"])
    }

    /// Whether the file's name has one of `extensions`, in any case, and maybe `.gz` after it.
    pub(crate) fn has_extension(&self, extensions: &[&str]) -> bool {
        let name = self.name.strip_suffix(".gz").unwrap_or(self.name);
        name.rsplit_once('.').is_some_and(|(_, extension)| {
            extensions.iter().any(|wanted| wanted.eq_ignore_ascii_case(extension))
        })
    }
}
