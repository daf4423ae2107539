//! Decides which faults make an acknowledgement reject what they stand in.

use recordmill_core::Code;

/// Whether a warning rejects what it stands in. Any other leaves its message accepted, such as
/// `schema.unknown-message`, which says only that we have no schema.
fn is_rejecting_warning(code: Code) -> bool {
    matches!(
        code,
        Code::SchemaUnknownSegment
            | Code::SchemaUnexpectedSegment
            | Code::SchemaOutOfOrder
            | Code::SchemaMissingSegment
            | Code::SchemaTooManySegments
            | Code::SchemaTooManyLoops
            | Code::SchemaParent
            | Code::SchemaMissingElement
            | Code::SchemaExtraElement
            | Code::SchemaExtraComponent
            | Code::SchemaTooManyRepetitions
            | Code::SchemaTooShort
            | Code::SchemaTooLong
            | Code::SchemaCharacter
            | Code::SchemaUnknownCode
            | Code::SchemaDate
            | Code::SchemaTime
            | Code::SchemaCondition
            | Code::SchemaExclusion
            | Code::SchemaDuplicate
            | Code::UntCount
            | Code::UntReference
            | Code::SeCount
            | Code::SeReference
            | Code::UneCount
            | Code::UneReference
            | Code::UnzCount
            | Code::UnzReference
            | Code::GeCount
            | Code::GeReference
            | Code::IeaCount
            | Code::IeaReference
            | Code::EdifactMixedGrouping
    )
}

/// The warnings for which an acknowledgement rejects a message, or the envelope round it. A reading
/// that is acknowledged treats them as errors, so that a job does not deliver what it has rejected.
pub fn rejecting_warnings() -> Vec<Code> {
    Code::ALL.iter().copied().filter(|&code| is_rejecting_warning(code)).collect()
}
