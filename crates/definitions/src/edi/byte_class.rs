//! What a byte means under an interchange's delimiters.

use recordmill_core::edi::DelimiterRole;

/// The four classes that end a value come first, so that a hot loop can test for them with one
/// comparison.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ByteClass {
    Element,
    Component,
    Repetition,
    Terminator,
    Release,
    /// A line break that is no delimiter.
    Break,
    /// The first byte of a delimiter of several bytes, which other characters may begin with too.
    Lead,
    Text,
}

impl ByteClass {
    /// Whether a byte of this class ends a value, unless it is released.
    #[inline(always)]
    pub fn ends_value(self) -> bool {
        (self as u8) < Self::Release as u8
    }
}

impl From<DelimiterRole> for ByteClass {
    fn from(role: DelimiterRole) -> Self {
        match role {
            DelimiterRole::Element => Self::Element,
            DelimiterRole::Component => Self::Component,
            DelimiterRole::Repetition => Self::Repetition,
            DelimiterRole::Terminator => Self::Terminator,
            DelimiterRole::Release => Self::Release,
        }
    }
}
