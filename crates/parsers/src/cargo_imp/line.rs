//! The parts of a line that can be read without the definitions.

use recordmill_core::{JsonBuffer, PlaceMarker, span_within};

/// A line without its blanks, and without the control characters of the envelope.
pub fn trim_line(line: &str) -> &str {
    line.trim_matches(|c: char| c <= ' ' || c == '\u{FEFF}')
}

/// Whether `text` is three capital letters, as tags and message types are.
pub fn is_tag(text: &str) -> bool {
    text.len() == 3 && text.bytes().all(|byte| byte.is_ascii_uppercase())
}

/// Whether the type is that of an acceptance or a rejection of another message.
pub fn is_answer(message_type: &str) -> bool {
    matches!(message_type, "FMA" | "FNA")
}

/// The first line of a message, such as `FWB/17`.
#[derive(Clone, Copy)]
pub struct MessageIdentifier<'a> {
    pub message_type: &'a str,
    pub version: Option<&'a str>,
}

impl<'a> MessageIdentifier<'a> {
    /// Stands in for the identifier of lines that follow none.
    pub const MISSING: Self = Self { message_type: "", version: None };

    /// Reads a line that has the form of an identifier, whether or not its type is known.
    pub fn parse(line: &'a str) -> Option<Self> {
        let identifier = match line.split_once('/') {
            Some((message_type, version)) => Self { message_type, version: Some(version) },
            None => Self { message_type: line, version: None },
        };
        let is_version = |version: &str| version.len() <= 3 && version.parse::<u8>().is_ok();
        let is_valid = is_tag(identifier.message_type) && identifier.version.is_none_or(is_version);
        is_valid.then_some(identifier)
    }
}

/// Marks the places of the parts of one line.
#[derive(Default)]
pub struct LineMarker<'a> {
    pub marker: PlaceMarker,
    /// The whole line, and where it begins in the window.
    pub text: &'a str,
    pub start: usize,
}

impl LineMarker<'_> {
    /// Copies a text. If it is a slice of the line, it gets the mark of its place.
    pub fn keep(&self, part: &str) -> MarkedText {
        let mut mark = JsonBuffer::default();
        if let Some(span) = span_within(self.text.as_bytes(), part.as_bytes()) {
            self.marker.mark_next(&mut mark, self.start + span.start..self.start + span.end);
        }
        MarkedText { text: part.into(), mark }
    }
}

/// A value that is written only after further lines have been read.
#[derive(Clone, Default)]
pub struct MarkedText {
    pub text: String,
    mark: JsonBuffer,
}

impl MarkedText {
    /// Adds a word, after a blank.
    pub fn push_word(&mut self, word: Self) {
        if !self.text.is_empty() {
            self.text.push(' ');
        }
        self.text.push_str(&word.text);
        self.mark.raw(word.mark.as_bytes());
    }

    pub fn write(&self, out: &mut JsonBuffer) {
        out.raw(self.mark.as_bytes());
        out.string(self.text.as_bytes());
    }

    /// Writes the text as a member, with a comma before it.
    pub fn write_member(&self, name: &str, out: &mut JsonBuffer) {
        out.byte(b',');
        out.key(name.as_bytes());
        self.write(out);
    }
}
