//! `recordmill validate`.

use std::io::{self, Write};

use recordmill_core::counted;

use super::arguments::Inspect;
use super::run::{Failure, Run, write_report};
use super::terminal;
use recordmill_engine::validation;

/// Says whether nothing at all is wrong.
pub fn run(validate: &Inspect) -> Result<bool, Failure> {
    let profile = validation::strict(&validate.reading.profile()?);
    let mut run = Run::new(&validate.reading, &profile, !validate.json)?;
    if !validate.json {
        run.reader.on_diagnostic(|diagnostic| {
            _ = writeln!(anstream::stdout(), "{}", terminal::styled(diagnostic))
        });
    }
    let read = validation::check(&mut run.reader);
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
