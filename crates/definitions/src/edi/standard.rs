//! The service segments and diagnostic codes of each standard.

use recordmill_core::{Code, Format};

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize,
)]
pub enum EnvelopeLevel {
    Interchange,
    Group,
    Message,
}

impl EnvelopeLevel {
    pub const ALL: [EnvelopeLevel; 3] =
        [EnvelopeLevel::Interchange, EnvelopeLevel::Group, EnvelopeLevel::Message];

    pub fn name(self) -> &'static str {
        ["interchange", "group", "message"][self as usize]
    }
}

/// What a segment does to the envelopes. Numbers are element positions.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SegmentRole {
    Body,
    /// UNA.
    Advice,
    Header(HeaderSpec),
    Trailer {
        tier: EnvelopeLevel,
        count: usize,
        reference: usize,
    },
    /// Its payload stands in this element, and the length in the one before.
    Binary(usize),
    Package,
    /// A record of its own between groups.
    Acknowledgement,
    /// May stand between messages, and belongs to none.
    Service,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct HeaderSpec {
    pub tier: EnvelopeLevel,
    pub trailer: &'static str,
    pub reference: usize,
    /// A message's type, or an interchange's sender.
    pub subject: usize,
    pub recipient: usize,
}

pub struct Standard {
    pub format: Format,
    pub role: fn(&[u8]) -> SegmentRole,
    /// How the headers begin that are looked for inside a segment.
    pub header_start: &'static [u8],
    pub message_trailer: &'static [u8],
    pub count: [Code; 3],
    pub reference: [Code; 3],
    pub missing_content: Code,
    pub missing_segments: Code,
    pub unclosed_message: Code,
    pub unclosed_envelope: Code,
    pub no_envelope: Code,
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

const fn header(tier: EnvelopeLevel, trailer: &'static str, elements: [usize; 3]) -> SegmentRole {
    let [reference, subject, recipient] = elements;
    SegmentRole::Header(HeaderSpec { tier, trailer, reference, subject, recipient })
}

const fn trailer(tier: EnvelopeLevel, count: usize, reference: usize) -> SegmentRole {
    SegmentRole::Trailer { tier, count, reference }
}

pub static EDIFACT: Standard = Standard {
    format: Format::Edifact,
    role: |tag| match tag {
        b"UNA" => SegmentRole::Advice,
        b"UNB" => header(EnvelopeLevel::Interchange, "UNZ", [5, 2, 3]),
        b"UIB" => header(EnvelopeLevel::Interchange, "UIZ", [2, 6, 7]),
        b"UNG" => header(EnvelopeLevel::Group, "UNE", [5, 0, 0]),
        b"UNH" => header(EnvelopeLevel::Message, "UNT", [1, 2, 0]),
        b"UIH" => header(EnvelopeLevel::Message, "UIT", [2, 1, 0]),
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
        b"ISA" => header(EnvelopeLevel::Interchange, "IEA", [13, 6, 8]),
        b"GS" => header(EnvelopeLevel::Group, "GE", [6, 0, 0]),
        b"ST" => header(EnvelopeLevel::Message, "SE", [2, 1, 0]),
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
    stray_segment: Code::X12StraySegment,
    skipped_text: Code::X12SkippedText,
    bad_header: Code::X12BadHeader,
    bad_tag: Code::X12BadTag,
    odd_tag: Code::X12OddTag,
    terminator: Code::X12Terminator,
};
