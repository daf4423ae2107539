//! `recordmill validate`.

mod idoc;

use std::io::{self, Write};

use recordmill_core::counted;
use recordmill_core::settings::Scrutiny;

use super::arguments::Inspect;
use super::run::{Failure, Run, write_report};
use super::terminal;
use crate::{Form, Format, Profile, Reader};

/// The profile, for reading alone.
pub fn reading_only(mut profile: Profile, scrutiny: Scrutiny) -> Profile {
    (profile.settings.map, profile.settings.chunk, profile.settings.scrutiny) =
        (Default::default(), Default::default(), scrutiny);
    profile.to(Form::JsonLines)
}

/// Says whether nothing at all is wrong.
pub fn run(validate: &Inspect) -> Result<bool, Failure> {
    let mut profile = reading_only(validate.reading.profile()?, Scrutiny::Verdict).strict(true);
    // The text of messages is not kept, so nothing can be cut from it or gathered by it.
    if profile.settings.nodes.is_empty() {
        let (records, has_schema) =
            (&mut profile.settings.records, profile.settings.input.schema.is_some());
        *records = recordmill_core::settings::Records {
            each: records.each.take().filter(|_| !has_schema),
            ..Default::default()
        };
    }
    let mut run = Run::new(&validate.reading, &profile, !validate.json)?;
    if !validate.json {
        run.reader.on_diagnostic(|diagnostic| {
            _ = writeln!(anstream::stdout(), "{}", terminal::styled(diagnostic))
        });
    }
    let read = check(&mut run.reader);
    let report = run.finish(read.is_err())?;
    read?;
    let verdict = if report.succeeded() {
        "valid".into()
    } else {
        format!("not valid: {}", terminal::faults(&report))
    };
    let written = if validate.json {
        write_report(&report, &mut io::stdout())
    } else {
        writeln!(
            io::stdout(),
            "{} checked; {verdict}",
            counted(report.records + report.rejected, "record")
        )
    };
    written.map_err(|error| Failure::writing("the standard output".as_ref(), &error))?;
    Ok(report.succeeded())
}

fn check(reader: &mut Reader) -> Result<(), crate::Error> {
    while let Some(entry) = reader.next_entry()? {
        let definitions = entry
            .input
            .rules
            .idoc_definitions()
            .filter(|_| entry.input.format == Some(Format::Idoc));
        let (Some(definitions), Ok(text)) = (definitions, entry.text) else { continue };
        let (faults, input, place) =
            (idoc::check(text.pull(), &definitions), entry.input.clone(), entry.place);
        faults.iter().for_each(|fault| reader.note_later(fault, &input.name, input.number, place));
    }
    Ok(())
}
