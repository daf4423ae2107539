//! The frames that pass from the EDI encoder to its document.

use recordmill_core::edi::EnvelopeLevel;

use crate::frames::FrameKind;

/// In the text of headers and trailers, these bytes stand for what only the document knows. No
/// UTF-8 holds them.
pub(super) mod placeholder {
    /// The envelope's control number.
    pub const CONTROL_NUMBER: u8 = 0xFF;
    /// The trailer's count. A run of these pads the count to that many digits.
    pub const COUNT: u8 = 0xFE;
    /// UNB01, the name of the character set.
    pub const SYNTAX_IDENTIFIER: u8 = 0xFD;
    /// No byte below this is a placeholder.
    pub const LOWEST: u8 = SYNTAX_IDENTIFIER;
}

/// Separates the parts of a [`HeaderFrame`]. No UTF-8 holds it.
pub(super) const PART_SEPARATOR: u8 = 0xFC;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum EdiFrame {
    /// Segments, in UTF-8.
    Segments,
    /// A binary payload, whose bytes stay as they are.
    Payload,
    /// The [`CharsetMask`](super::charsets::CharsetMask) of the text since the last such frame.
    FittingCharsets,
    /// An empty frame that announces a package. Trailers count packages as they do messages.
    Package,
    /// A [`HeaderFrame`] that opens an envelope.
    Open(EnvelopeLevel),
    /// The same, unless that very envelope is open already. So records come to share envelopes.
    Share(EnvelopeLevel),
    /// It ends an envelope, with the trailer that it holds. If it is empty, one is made.
    Close(EnvelopeLevel),
    /// The [`MarkUsage`](super::decimal_mark::MarkUsage) of the record that follows.
    DecimalMarkAhead,
    /// The same, for a record that has begun already.
    DecimalMarkLate,
}

impl EdiFrame {
    #[inline]
    pub const fn kind(self) -> FrameKind {
        FrameKind::new(match self {
            Self::Segments => 0,
            Self::Payload => 1,
            Self::FittingCharsets => 2,
            Self::Package => 3,
            Self::DecimalMarkAhead => 4,
            Self::DecimalMarkLate => 5,
            Self::Open(level) => 6 + level as u8,
            Self::Share(level) => 9 + level as u8,
            Self::Close(level) => 12 + level as u8,
        })
    }

    /// The reverse of [`kind`](Self::kind).
    #[inline]
    pub fn from_kind(kind: FrameKind) -> Option<Self> {
        let level = |index: u8| EnvelopeLevel::ALL[usize::from(index)];
        Some(match kind.number() {
            0 => Self::Segments,
            1 => Self::Payload,
            2 => Self::FittingCharsets,
            3 => Self::Package,
            4 => Self::DecimalMarkAhead,
            5 => Self::DecimalMarkLate,
            number @ 6..=8 => Self::Open(level(number - 6)),
            number @ 9..=11 => Self::Share(level(number - 9)),
            number @ 12..=14 => Self::Close(level(number - 12)),
            _ => return None,
        })
    }
}

/// The parts of a frame that opens an envelope, in their order. Saved states hold such frames.
///
/// A last part, which is never read, has the control number that renumbering replaces. It keeps
/// envelopes that differ only in their old numbers from being shared.
pub(super) struct HeaderFrame<'a> {
    /// Empty if the document is to number the envelope.
    pub control_number: &'a [u8],
    /// The header's tag, sender and recipient, which name the counter that numbers it.
    pub counter_name: &'a [u8],
    /// UNB01.
    pub syntax_identifier: &'a [u8],
    /// The header, with placeholders. That of an EDIFACT interchange begins with the UNA.
    pub text: &'a [u8],
    /// The trailer that ends the envelope if no record brings one, with placeholders.
    pub default_trailer: &'a [u8],
}

impl<'a> HeaderFrame<'a> {
    pub fn parse(frame: &'a [u8]) -> Self {
        let mut parts = frame.split(|&byte| byte == PART_SEPARATOR);
        let mut next_part = || parts.next().unwrap_or_default();
        Self {
            control_number: next_part(),
            counter_name: next_part(),
            syntax_identifier: next_part(),
            text: next_part(),
            default_trailer: next_part(),
        }
    }
}
