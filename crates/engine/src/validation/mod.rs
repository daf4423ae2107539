//! Strict checking, with no output but the faults.
//!
//! The parsers make most checks while they read. Only an IDoc's tree is checked here, on its record.

mod idoc;

use recordmill_core::Format;
use recordmill_parsers::ValidationLevel;
use recordmill_settings::{List, Records};

use crate::error::Error;
use crate::input::Input;
use crate::profile::Profile;
use crate::reader::Reader;
use crate::report::Report;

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
    check(&mut reader)?;
    Ok(reader.report())
}

/// The profile that validation reads with: every warning is an error, and nothing is mapped.
pub fn strict(profile: &Profile) -> Profile {
    let mut profile = profile.clone().reading_only(ValidationLevel::FaultsOnly).strict(true);
    let settings = &mut profile.settings;
    settings.records.table = List::default();
    // The text of messages is not kept, so they cannot be cut into loops or grouped by a field.
    if settings.nodes.is_empty() {
        let each =
            if settings.input.schema.is_some() { None } else { settings.records.each.take() };
        settings.records = Records { each, ..Records::default() };
    }
    profile
}

/// Reads all records of a reader with a [`strict`] profile. The faults go to its report.
pub fn check(reader: &mut Reader) -> Result<(), Error> {
    let stream = reader.stream();
    while let Some(entry) = stream.next_entry()? {
        let is_idoc = entry.input.format == Some(Format::Idoc);
        let Some(definitions) = entry.input.rules.idoc_definitions().filter(|_| is_idoc) else {
            stream.skip_run();
            continue;
        };
        let Ok(text) = entry.text else { continue };
        let faults = idoc::check(text.cursor(), &definitions);
        let input = entry.input.clone();
        let place = entry.place;
        for fault in &faults {
            stream.add_late_fault(fault, &input.name, input.number, place);
        }
    }
    Ok(())
}
