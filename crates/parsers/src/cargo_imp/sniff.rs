//! Recognises Cargo-IMP by the first line after the envelope.

use super::definitions::DEFINITIONS;
use super::envelope::TypeBEnvelope;
use super::line::{LineMarker, MessageIdentifier, trim_line};
use crate::sample::Sample;

const MAX_LINES: usize = 20;

pub fn starts_document(sample: &Sample<'_>) -> bool {
    let mut lines =
        sample.lines().take(MAX_LINES).map(|line| trim_line(str::from_utf8(line).unwrap_or("?")));
    let first_line =
        lines.find(|line| !TypeBEnvelope::default().add_line(line, &LineMarker::default()));
    let Some(identifier) = first_line.and_then(MessageIdentifier::parse) else { return false };
    // Three capitals alone prove little, so a line of data must follow them.
    let has_data = lines.any(|line| line.contains(['/', '-']));
    let is_likely = identifier.version.is_some() || has_data && !sample.is_named_as_table();
    // This test comes last, since the first use of the definitions compiles them.
    is_likely && DEFINITIONS.knows_type(identifier.message_type)
}
