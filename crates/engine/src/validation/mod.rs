//! Strict checking, with no output but the faults.

mod idoc;

use recordmill_parsers::ValidationLevel;
use recordmill_settings::Records;

use crate::{Error, Input, Profile, Reader, Report};
use recordmill_core::Format;

/// Checks the inputs strictly, against the profile's schema if it has one. They are valid if the
/// report has [succeeded](Report::succeeded).
///
/// ```
/// use recordmill::{Input, Profile};
///
/// let order = "UNB+UNOC:3+A+B+250314:0915+1'UNH+1+ORDERS:D:96A:UN'BGM+220'UNS+S'UNT+4+1'UNZ+1+1'";
/// let report = recordmill::validate([Input::bytes("order.edi", order)], &Profile::new().schema("bundled"))?;
/// assert_eq!(report.diagnostics[0].code, "schema.missing-segment");
/// # Ok::<(), recordmill::Error>(())
/// ```
pub fn validate(
    inputs: impl IntoIterator<Item = Input>,
    profile: &Profile,
) -> Result<Report, Error> {
    let mut reader = Reader::new(inputs, &strict(profile))?;
    check(&mut reader).map(|()| reader.report())
}

pub fn strict(profile: &Profile) -> Profile {
    let mut profile = profile.clone().reading_only(ValidationLevel::FaultsOnly).strict(true);
    // The text of messages is not kept, so nothing can be cut from it or gathered by it.
    if profile.settings.nodes.is_empty() {
        let (records, has_schema) =
            (&mut profile.settings.records, profile.settings.input.schema.is_some());
        *records =
            Records { each: records.each.take().filter(|_| !has_schema), ..Records::default() };
    }
    profile
}

pub fn check(reader: &mut Reader) -> Result<(), Error> {
    while let Some(entry) = reader.next_entry()? {
        let definitions = entry
            .input
            .rules
            .idoc_definitions()
            .filter(|_| entry.input.format == Some(Format::Idoc));
        let (Some(definitions), Ok(text)) = (definitions, entry.text) else { continue };
        let (faults, input, place) =
            (idoc::check(text.cursor(), &definitions), entry.input.clone(), entry.place);
        faults.iter().for_each(|fault| reader.note_later(fault, &input.name, input.number, place));
    }
    Ok(())
}
