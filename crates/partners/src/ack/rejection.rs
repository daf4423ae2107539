//! Decides which faults make an acknowledgement reject what they stand in.

use recordmill_core::{Code, Level};

/// What a warning is about, as far as acknowledgements reject for it.
#[derive(Clone, Copy, PartialEq, Eq)]
enum RejectionGround {
    /// The input breaks its schema.
    Schema,
    /// A message's trailer has the wrong count or control number.
    MessageTrailer,
    /// A group's or interchange's trailer is wrong, or it mixes groups with bare messages.
    OuterEnvelope,
}

/// The one rule. A warning for which it gives `None` leaves its message accepted. Among those is
/// `schema.unknown-message`, which says only that we have no schema.
fn rejection_ground(code: Code) -> Option<RejectionGround> {
    match code {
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
        | Code::SchemaDuplicate => Some(RejectionGround::Schema),
        Code::UntCount | Code::UntReference | Code::SeCount | Code::SeReference => {
            Some(RejectionGround::MessageTrailer)
        }
        Code::UneCount
        | Code::UneReference
        | Code::UnzCount
        | Code::UnzReference
        | Code::GeCount
        | Code::GeReference
        | Code::IeaCount
        | Code::IeaReference
        | Code::EdifactMixedGrouping => Some(RejectionGround::OuterEnvelope),
        _ => None,
    }
}

/// Whether an acknowledgement reports this fault, and so rejects the envelope that it stands in.
pub(super) fn rejects(code: Code, level: Level) -> bool {
    level == Level::Error || rejection_ground(code).is_some()
}

/// The warnings for which an acknowledgement rejects a single message. A job that sends
/// acknowledgements treats them as errors, so that it does not deliver what it has rejected.
pub fn rejecting_warnings() -> Vec<Code> {
    let codes_for = |ground| {
        Code::ALL.iter().copied().filter(move |&code| rejection_ground(code) == Some(ground))
    };
    codes_for(RejectionGround::Schema).chain(codes_for(RejectionGround::MessageTrailer)).collect()
}
