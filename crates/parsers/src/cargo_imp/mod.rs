//! IATA Cargo-IMP messages, bare or in a Type B envelope.

mod definitions;
mod envelope;
mod framer;

pub use framer::CargoImpFramer;

use crate::Sample;
use definitions::DEFINITIONS;
use envelope::Envelope;

/// A line without its blanks, and without the control characters of the envelope.
fn bare(line: &str) -> &str {
    line.trim_matches(|c: char| c <= ' ' || c == '\u{FEFF}')
}

/// The type and the version of a line such as `FWB/17`.
fn identifier(line: &str) -> Option<(&str, Option<&str>)> {
    let (kind, version) =
        line.split_once('/').map_or((line, None), |(kind, version)| (kind, Some(version)));
    let is_version = |version: &str| version.len() <= 3 && version.parse::<u8>().is_ok();
    (is_tag(kind) && version.is_none_or(is_version)).then_some((kind, version))
}

fn is_tag(text: &str) -> bool {
    text.len() == 3 && text.bytes().all(|byte| byte.is_ascii_uppercase())
}

pub fn starts_document(sample: &Sample<'_>) -> bool {
    let mut lines = sample.lines().take(20).map(|line| bare(str::from_utf8(line).unwrap_or("?")));
    // The definitions are compiled only for input that may need them.
    let is_known = |kind| DEFINITIONS.identifiers.iter().any(|known| known == kind);
    match lines.find(|line| !Envelope::default().take(line)).and_then(identifier) {
        Some((kind, Some(_))) => is_known(kind),
        Some((kind, None)) => lines.any(|line| line.contains(['/', '-'])) && is_known(kind),
        None => false,
    }
}
