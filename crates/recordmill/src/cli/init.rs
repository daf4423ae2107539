//! `recordmill init`: writes a starter profile for sample files.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use recordmill_engine::{Input, Profile};
use recordmill_tools::starter::{SampleOpener, StarterError, learn};
use recordmill_tools::{WriteError, escape_controls};

use super::arguments::InitArgs;
use super::destination::Destination;
use super::exit::{CommandError, CommandResult, ExitStatus, RunError, UsageError};
use super::reading::save_report;
use super::terminal::eprint_line;

/// A pipe can be read only once, so this much of it is kept in memory.
const MAX_PIPED_LEN: u64 = 32 << 20;

/// Succeeds even if the samples have faults, which the profile then lists.
pub fn run(args: &InitArgs) -> CommandResult {
    let output = args.output.as_deref();
    if let Some(path) = output.filter(|path| path.is_file()) {
        return Err(UsageError::OutputExists(path.into()).into());
    }
    let profile = args.reading.load_profile()?;
    let folder = output.and_then(schema_folder);
    let folder_name = folder.as_deref().and_then(Path::file_name).and_then(|name| name.to_str());
    let openers = openers(&args.reading.files, &profile).map_err(command_error)?;
    let starter = learn(openers, &profile, folder_name).map_err(command_error)?;
    save_report(&args.reading, &starter.report)?;

    let mut destination = Destination::file_or_stdout(output, &args.reading)?;
    if let Some(folder) = folder
        && !starter.schemas.is_empty()
    {
        if folder.exists() {
            return Err(UsageError::OutputExists(folder).into());
        }
        fs::create_dir(&folder).map_err(|error| WriteError::new(&folder, error))?;
        for schema in &starter.schemas {
            let mut file = Destination::create(&folder.join(&schema.file_name), &args.reading)?;
            file.write_text(&schema.text)?;
            file.commit()?;
        }
    }
    destination.write_text(&starter.profile)?;
    destination.commit()?;
    eprint_line(&escape_controls(&starter.outcome));
    Ok(ExitStatus::Success)
}

/// The folder for a partner's schemas, beside a profile that is a new file on this machine.
fn schema_folder(output: &Path) -> Option<PathBuf> {
    let is_new_file =
        !output.exists() && output.as_os_str() != "-" && !output.to_string_lossy().contains("://");
    if is_new_file { Some(output.with_extension("schemas")) } else { None }
}

fn openers<'a>(
    files: &'a [PathBuf],
    profile: &'a Profile,
) -> Result<Vec<SampleOpener<'a>>, StarterError> {
    if files.is_empty() {
        return Ok(vec![Box::new(|| Input::database(profile))]);
    }
    let mut openers: Vec<SampleOpener<'a>> = Vec::new();
    for path in files {
        let pipe: Box<dyn Read> = if path.as_os_str() == "-" {
            Box::new(io::stdin())
        } else if path.exists() && !path.is_file() && !path.is_dir() {
            Box::new(File::open(path)?)
        } else {
            openers.push(Box::new(move || Ok(Input::file(path))));
            continue;
        };
        let mut bytes = Vec::new();
        pipe.take(MAX_PIPED_LEN).read_to_end(&mut bytes)?;
        openers.push(Box::new(move || Ok(Input::bytes(path.display().to_string(), bytes.clone()))));
    }
    Ok(openers)
}

fn command_error(error: StarterError) -> CommandError {
    match error {
        StarterError::Engine(error) => error.into(),
        _ => RunError::Starter(error).into(),
    }
}
