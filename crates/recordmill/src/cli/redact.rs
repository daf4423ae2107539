//! `recordmill redact`: writes a copy of a file that has its faults, and none of its data.

use std::io;

use recordmill_tools::redact::{RedactOptions, WantedFault, redact};

use super::arguments::RedactArgs;
use super::destination::Destination;
use super::exit::{CommandResult, ExitStatus, UsageError};
use super::reading::{inputs, save_report};
use super::terminal::eprint_line;

/// Succeeds if the result has the same faults as the file. It is written either way.
pub fn run(mut args: RedactArgs) -> CommandResult {
    // In `redact --shrink FILE`, the file has been taken for the code.
    if args.reading.files.is_empty()
        && let Some(file) = args.shrink.as_mut().and_then(Option::take)
    {
        args.reading.files.push(file.into());
    }
    if args.reading.files.len() != 1 {
        return Err(UsageError::RedactOfSeveral.into());
    }
    let profile = args.reading.load_profile()?;
    let input = inputs(&args.reading, &profile)?.remove(0);
    let shrink = args.shrink.clone().map(|code| match code {
        Some(code) => WantedFault::Code { code, from_byte: 0 },
        None => WantedFault::First,
    });
    let mut destination = Destination::file_or_stdout(args.output.as_deref(), &args.reading)?;
    let mut redaction =
        redact(input, &profile, &RedactOptions { keep: args.keep.clone(), shrink })?;
    destination.write_with(|out| io::copy(&mut redaction.file, out).map(drop))?;
    destination.commit()?;
    save_report(&args.reading, &redaction.report)?;
    eprint_line(&redaction.to_string());
    Ok(ExitStatus::success_if(redaction.has_same_faults()))
}
