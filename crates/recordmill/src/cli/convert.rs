//! `recordmill convert`.

use std::io::{self, IsTerminal};

use recordmill_engine::Profile;

use super::arguments::Convert;
use super::destination::Destination;
use super::run::{Failure, Run};

/// Says whether every record was delivered.
pub fn run(convert: &Convert) -> Result<bool, Failure> {
    let profile = profile_of(convert)?;
    let form = profile.settings.write.to.unwrap_or_default();
    if !form.can_grow() && convert.output.is_none() && io::stdout().is_terminal() {
        return Err(Failure::Usage(format!("{form} is binary; name a file with -o")));
    }
    if convert.output.is_some() && convert.output == convert.reading.report {
        return Err(Failure::Usage("--output and --report name the same file".into()));
    }
    let mut run = Run::new(
        &convert.reading,
        &profile,
        convert.output.is_none() && io::stdout().is_terminal(),
    )?;
    let mut destination = match &convert.output {
        Some(path) => Destination::create(path, &convert.reading.files)?,
        None => Destination::stdout(),
    };
    let terminal = run.terminal.clone();
    run.reader.on_diagnostic(terminal.diagnostic_printer());

    let mut written = run.reader.write_to(destination.writer()).map_err(Failure::from);
    // An input that could not be read at all must not replace an earlier result with nothing.
    let so_far = run.reader.report();
    if written.is_ok() && (so_far.records > 0 || !so_far.incomplete) {
        written = destination.commit();
    }
    let report = run.finish(written.is_err())?;
    written?;
    terminal.summarise(&report);
    Ok(report.succeeded())
}

pub fn profile_of(convert: &Convert) -> Result<Profile, recordmill_engine::Error> {
    let mut profile = convert.reading.profile()?;
    let (write, chunk) = (&mut profile.settings.write, &mut profile.settings.chunk);
    chunk.size = convert.chunk_size.or(chunk.size);
    write.layout = convert.layout.clone().or(write.layout.take());
    write.to = convert.to.or(write.to);
    if let Some(path) = &convert.output {
        write.adapt_to(path, convert.to.is_some()).map_err(recordmill_engine::Error::profile)?;
    }
    Ok(profile)
}
