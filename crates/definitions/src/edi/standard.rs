//! What differs between EDIFACT and X12: the service segments, and the codes of the faults.

use recordmill_core::edi::EnvelopeLevel;
use recordmill_core::{Code, Format};

/// The widths of an ISA's elements.
pub const ISA_WIDTHS: [usize; 16] = [2, 10, 2, 10, 2, 15, 2, 15, 6, 4, 1, 5, 9, 1, 1, 1];

/// What a segment does to the envelopes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SegmentRole {
    /// An ordinary segment of a message.
    Body,
    /// UNA, the service string advice, which declares the delimiters.
    Advice,
    Header(HeaderSpec),
    Trailer(TrailerSpec),
    /// BIN or BDS. Its payload stands in this element, and the length in the one before.
    Binary(usize),
    /// UNO, which begins a package of raw bytes.
    Package,
    /// TA1, which is a record of its own between groups.
    Acknowledgement,
    /// A segment that may stand between messages, and belongs to none.
    Service,
}

/// The elements of a header, by their numbers. An element that it lacks is 0.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct HeaderSpec {
    pub level: EnvelopeLevel,
    /// The tag of the trailer that closes it.
    pub trailer: &'static str,
    /// The control reference.
    pub reference: usize,
    /// A message's type, or an interchange's sender.
    pub subject: usize,
    pub recipient: usize,
}

/// The elements of a trailer, by their numbers.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct TrailerSpec {
    pub level: EnvelopeLevel,
    /// The count of what the envelope holds.
    pub count: usize,
    /// The header's control reference, repeated.
    pub reference: usize,
}

/// One EDI standard. Each [`Code`] is the standard's own for the fault that its field names.
pub struct Standard {
    pub format: Format,
    /// The role of the segment with a given tag.
    pub role: fn(&[u8]) -> SegmentRole,
    /// The first letters of the headers that are searched for inside other text.
    pub header_start: &'static [u8],
    pub message_trailer: &'static [u8],
    /// For a trailer's wrong count, by [`EnvelopeLevel`].
    pub count: [Code; 3],
    /// For a trailer's wrong reference, by [`EnvelopeLevel`].
    pub reference: [Code; 3],
    pub missing_content: Code,
    pub missing_segments: Code,
    pub unclosed_message: Code,
    pub unclosed_envelope: Code,
    pub no_envelope: Code,
    pub lost_header: Code,
    pub stray_segment: Code,
    pub skipped_text: Code,
    pub bad_header: Code,
    pub bad_tag: Code,
    pub odd_tag: Code,
    pub terminator: Code,
}

impl Standard {
    pub fn is_x12(&self) -> bool {
        self.format == Format::X12
    }
}

const fn header(
    level: EnvelopeLevel,
    trailer: &'static str,
    reference: usize,
    subject: usize,
    recipient: usize,
) -> SegmentRole {
    SegmentRole::Header(HeaderSpec { level, trailer, reference, subject, recipient })
}

const fn trailer(level: EnvelopeLevel, count: usize, reference: usize) -> SegmentRole {
    SegmentRole::Trailer(TrailerSpec { level, count, reference })
}

pub static EDIFACT: Standard = Standard {
    format: Format::Edifact,
    role: |tag| match tag {
        b"UNA" => SegmentRole::Advice,
        b"UNB" => header(EnvelopeLevel::Interchange, "UNZ", 5, 2, 3),
        b"UIB" => header(EnvelopeLevel::Interchange, "UIZ", 2, 6, 7),
        b"UNG" => header(EnvelopeLevel::Group, "UNE", 5, 0, 0),
        b"UNH" => header(EnvelopeLevel::Message, "UNT", 1, 2, 0),
        b"UIH" => header(EnvelopeLevel::Message, "UIT", 2, 1, 0),
        b"UNT" => trailer(EnvelopeLevel::Message, 1, 2),
        b"UIT" => trailer(EnvelopeLevel::Message, 2, 1),
        b"UNE" => trailer(EnvelopeLevel::Group, 1, 2),
        b"UNZ" => trailer(EnvelopeLevel::Interchange, 1, 2),
        b"UIZ" => trailer(EnvelopeLevel::Interchange, 2, 1),
        b"UNO" => SegmentRole::Package,
        [b'U', b'S', b'A'..=b'Z'] | b"UIR" | b"TXT" => SegmentRole::Service,
        _ => SegmentRole::Body,
    },
    header_start: b"UN",
    message_trailer: b"UNT",
    count: [Code::UnzCount, Code::UneCount, Code::UntCount],
    reference: [Code::UnzReference, Code::UneReference, Code::UntReference],
    missing_content: Code::EdifactMissingContent,
    missing_segments: Code::EdifactMissingSegments,
    unclosed_message: Code::EdifactUnclosedMessage,
    unclosed_envelope: Code::EdifactUnclosedEnvelope,
    no_envelope: Code::EdifactNoEnvelope,
    lost_header: Code::EdifactLostHeader,
    stray_segment: Code::EdifactStraySegment,
    skipped_text: Code::EdifactSkippedText,
    bad_header: Code::EdifactBadHeader,
    bad_tag: Code::EdifactBadTag,
    odd_tag: Code::EdifactOddTag,
    terminator: Code::EdifactTerminator,
};

pub static X12: Standard = Standard {
    format: Format::X12,
    role: |tag| match tag {
        b"ISA" => header(EnvelopeLevel::Interchange, "IEA", 13, 6, 8),
        b"GS" => header(EnvelopeLevel::Group, "GE", 6, 0, 0),
        b"ST" => header(EnvelopeLevel::Message, "SE", 2, 1, 0),
        b"SE" => trailer(EnvelopeLevel::Message, 1, 2),
        b"GE" => trailer(EnvelopeLevel::Group, 1, 2),
        b"IEA" => trailer(EnvelopeLevel::Interchange, 1, 2),
        b"BIN" => SegmentRole::Binary(2),
        b"BDS" => SegmentRole::Binary(3),
        b"TA1" => SegmentRole::Acknowledgement,
        b"ISB" | b"ISE" | b"ISX" | b"TA3" | b"SVA" => SegmentRole::Service,
        [b'S', b'1' | b'3', b'A' | b'E' | b'S'] => SegmentRole::Service,
        _ => SegmentRole::Body,
    },
    header_start: b"ISA",
    message_trailer: b"SE",
    count: [Code::IeaCount, Code::GeCount, Code::SeCount],
    reference: [Code::IeaReference, Code::GeReference, Code::SeReference],
    missing_content: Code::X12MissingContent,
    missing_segments: Code::X12MissingSegments,
    unclosed_message: Code::X12UnclosedMessage,
    unclosed_envelope: Code::X12UnclosedEnvelope,
    no_envelope: Code::X12NoEnvelope,
    lost_header: Code::X12LostHeader,
    stray_segment: Code::X12StraySegment,
    skipped_text: Code::X12SkippedText,
    bad_header: Code::X12BadHeader,
    bad_tag: Code::X12BadTag,
    odd_tag: Code::X12OddTag,
    terminator: Code::X12Terminator,
};
