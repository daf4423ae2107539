//! The error codes that acknowledgements give for faults.
//!
//! Each function serves one element of an answer. The last arm of each `match` has the code for
//! faults that the standard has no closer one for.

use recordmill_core::Code;

use super::fault::ReportedFault;

/// The kind of an X12 group's answer. Each knows more codes than the one before it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum X12Edition {
    /// A 997 before version 4010, which cannot name a component.
    Early,
    /// A 997 from version 4010 on.
    Version4010,
    /// A 997 from version 5010 on.
    Version5010,
    /// A 999.
    Implementation,
}

/// AK304 and IK304 for a segment whose faults are in its elements.
pub(super) const HAS_ELEMENT_ERRORS: &str = "8";
/// AK502 and IK502 for a transaction set whose faults are in its segments.
pub(super) const HAS_SEGMENT_ERRORS: &str = "5";
/// TA105 for an interchange whose envelope has no fault.
pub(super) const NO_INTERCHANGE_ERROR: &str = "000";
/// CONTRL's code for an interchange or group that holds nothing.
pub(super) const LOWER_LEVEL_EMPTY: &str = "32";

/// TA105, X12's element I18.
pub(super) fn interchange(fault: &ReportedFault) -> &'static str {
    match (fault.code, fault.tag.as_str(), fault.finding.element) {
        (Code::IeaReference, ..) => "001",
        (Code::IeaCount | Code::X12MissingContent, ..) => "021",
        (Code::X12StraySegment | Code::X12NoEnvelope, ..) => "022",
        (Code::X12UnclosedEnvelope, ..) => "023",
        (Code::SchemaDuplicate, ..) => "025",
        (_, "ISA", 1) => "010",
        (_, "ISA", 2) => "011",
        (_, "ISA", 3) => "012",
        (_, "ISA", 4) => "013",
        (_, "ISA", 5) => "005",
        (_, "ISA", 6) => "006",
        (_, "ISA", 7) => "007",
        (_, "ISA", 8) => "008",
        (_, "ISA", 9) => "014",
        (_, "ISA", 10) => "015",
        (_, "ISA", 11) => "016",
        (_, "ISA", 12) => "017",
        (_, "ISA", 13) => "018",
        (_, "ISA", 14) => "019",
        (_, "ISA", 15) => "020",
        (_, "ISA", 16) => "027",
        _ => INVALID_CONTENT,
    }
}

/// AK905, X12's element 716. It has no code for some faults, such as a wrong date in GS.
pub(super) fn group(fault: &ReportedFault, edition: X12Edition) -> Option<&'static str> {
    Some(match (fault.code, fault.tag.as_str(), fault.finding.element) {
        (Code::X12UnclosedEnvelope, ..) => "3",
        (Code::GeReference, ..) => "4",
        (Code::GeCount | Code::X12MissingContent, ..) => "5",
        (Code::SchemaDuplicate, ..) if edition >= X12Edition::Version5010 => "19",
        (Code::SchemaDuplicate, ..) | (_, "GS", 6) => "6",
        (_, "GS", 1) => "1",
        (_, "GS", 7 | 8) => "2",
        _ => return None,
    })
}

/// AK502 and IK502, X12's elements 718 and 618.
pub(super) fn transaction_set(fault: &ReportedFault, edition: X12Edition) -> &'static str {
    match (fault.code, fault.tag.as_str(), fault.finding.element) {
        (Code::RouteNone, ..) => "1",
        (Code::X12UnclosedMessage, ..) => "2",
        (Code::SeReference, ..) => "3",
        (Code::SeCount | Code::X12MissingSegments, ..) => "4",
        (Code::SchemaDuplicate, ..) => "23",
        (_, "ST", 1) => "6",
        (_, "ST", 2) => "7",
        (_, "ST", 3) if edition >= X12Edition::Version5010 => "19",
        _ => HAS_SEGMENT_ERRORS,
    }
}

/// AK304 and IK304, X12's elements 720 and 620.
pub(super) fn segment(fault: &ReportedFault, edition: X12Edition) -> &'static str {
    let is_unused = fault.finding.is_unused && edition == X12Edition::Implementation;
    match fault.code {
        Code::SchemaUnexpectedSegment if is_unused => "I4",
        Code::X12BadTag | Code::X12OddTag => "1",
        Code::SchemaUnexpectedSegment | Code::SchemaParent => "2",
        Code::SchemaMissingSegment => "3",
        Code::SchemaTooManyLoops => "4",
        Code::SchemaTooManySegments => "5",
        Code::SchemaUnknownSegment => "6",
        Code::SchemaOutOfOrder => "7",
        _ => HAS_ELEMENT_ERRORS,
    }
}

/// AK403 and IK403, X12's elements 723 and 621.
pub(super) fn element(fault: &ReportedFault, edition: X12Edition) -> &'static str {
    let is_unused = fault.finding.is_unused && edition == X12Edition::Implementation;
    match fault.code {
        Code::SchemaExtraElement if is_unused => "I10",
        Code::SchemaMissingElement => "1",
        Code::SchemaCondition => "2",
        Code::SchemaTooShort => "4",
        Code::SchemaTooLong => "5",
        Code::SchemaUnknownCode => "7",
        Code::SchemaDate => "8",
        Code::SchemaTime => "9",
        Code::SchemaExclusion => "10",
        Code::SchemaTooManyRepetitions if edition >= X12Edition::Version5010 => "12",
        Code::SchemaExtraComponent if edition >= X12Edition::Version5010 => "13",
        Code::SchemaExtraElement | Code::SchemaExtraComponent | Code::SchemaTooManyRepetitions => {
            "3"
        }
        _ => "6",
    }
}

/// CONTRL's element 0085.
pub(super) fn contrl(fault: &ReportedFault) -> &'static str {
    let is_in_syntax_identifier = fault.tag == "UNB" && fault.finding.element == 1;
    match fault.code {
        Code::SchemaMissingSegment
        | Code::SchemaMissingElement
        | Code::SchemaCondition
        | Code::EdifactUnclosedMessage
        | Code::EdifactUnclosedEnvelope => "13",
        Code::RouteNone => "14",
        _ if is_in_syntax_identifier => "2",
        Code::SchemaUnknownCode | Code::SchemaDate | Code::SchemaTime => "12",
        Code::SchemaUnknownSegment
        | Code::SchemaUnexpectedSegment
        | Code::SchemaOutOfOrder
        | Code::SchemaExclusion
        | Code::EdifactBadTag
        | Code::EdifactOddTag => "15",
        Code::SchemaExtraElement if fault.finding.is_unused => "15",
        Code::SchemaExtraElement | Code::SchemaExtraComponent => "16",
        Code::EncodingInvalid | Code::EncodingMismatch => "21",
        Code::EdifactTerminator | Code::EdifactNeedlessRelease => "22",
        Code::SchemaDuplicate => "26",
        Code::UntReference | Code::UneReference | Code::UnzReference => "28",
        Code::UntCount
        | Code::UneCount
        | Code::UnzCount
        | Code::EdifactMissingContent
        | Code::EdifactMissingSegments => "29",
        Code::EdifactMixedGrouping => "30",
        Code::EdifactStraySegment | Code::EdifactNoEnvelope => "33",
        Code::SchemaTooManySegments | Code::SchemaTooManyRepetitions => "35",
        Code::SchemaTooManyLoops => "36",
        Code::SchemaCharacter => "37",
        Code::SchemaTooLong => "39",
        Code::SchemaTooShort => "40",
        _ => "18",
    }
}

/// TA105: the interchange's content is invalid.
pub(super) const INVALID_CONTENT: &str = "024";
