//! Gathers the fields of an IDoc's control record, for both forms.

use recordmill_core::quoted;

use crate::error::Refusal;
use crate::options::EnvelopeDefault;
use crate::segments::Fields;

pub(super) struct ControlField<'a> {
    pub name: &'a [u8],
    pub value: &'a [u8],
}

/// The control record's fields that have a value.
///
/// The record's envelope comes first. Gaps are filled from its type, and then from the profile.
pub(super) fn control_fields<'a>(
    record_type: &'a [u8],
    envelope: Fields<'a>,
    defaults: &'a [EnvelopeDefault],
) -> Vec<ControlField<'a>> {
    let mut fields: Vec<_> = envelope
        .iter()
        .filter(|(_, value)| !value.is_empty())
        .map(|(name, value)| ControlField { name, value })
        .collect();
    let mut fill = |name: &'a [u8], value: &'a [u8]| {
        if !value.is_empty() && fields.iter().all(|field| field.name != name) {
            fields.push(ControlField { name, value });
        }
    };
    fill(b"IDOCTYP", record_type);
    for default in defaults {
        fill(&default.name, &default.value);
    }
    fill(b"TABNAM", b"EDI_DC40");
    fields
}

pub(super) fn unknown_control_field(name: &[u8]) -> Refusal {
    Refusal::shape(format!("a control record has no field {}", quoted(name)))
}
