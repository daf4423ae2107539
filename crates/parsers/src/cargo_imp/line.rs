//! The parts of a line that can be read without the definitions.

/// A line without its blanks, and without the control characters of the envelope.
pub fn trim_line(line: &str) -> &str {
    line.trim_matches(|c: char| c <= ' ' || c == '\u{FEFF}')
}

/// Whether `text` is three capital letters, as tags and message types are.
pub fn is_tag(text: &str) -> bool {
    text.len() == 3 && text.bytes().all(|byte| byte.is_ascii_uppercase())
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
