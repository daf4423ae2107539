//! What the subcommands that read inputs share: the reader, its progress bar, and `--report`.

use recordmill_engine::{Error, Input, Profile, Reader, Report};

use super::arguments::ReadArgs;
use super::destination::Destination;
use super::exit::CommandError;
use super::terminal::{Progress, ProgressDisplay};

/// One pass over the inputs.
pub struct ReadSession {
    pub reader: Reader,
    progress: Progress,
    /// Opened before reading, so that a wrong path is noticed at once.
    report_file: Option<Destination>,
}

impl ReadSession {
    pub fn start(
        args: &ReadArgs,
        profile: &Profile,
        display: ProgressDisplay,
    ) -> Result<Self, CommandError> {
        let mut reader = Reader::new(inputs(args, profile)?, profile)?;
        let report_file = open_report_file(args)?;
        let progress = Progress::new(&args.files, display);
        let bar = progress.clone();
        reader.on_progress(move |bytes| bar.advance_to(bytes));
        Ok(Self { reader, progress, report_file })
    }

    /// Prints the first few diagnostics of each code to standard error, as they are found.
    pub fn print_diagnostics(&mut self) {
        self.reader.on_diagnostic(self.progress.diagnostic_printer());
    }

    /// Ends the progress bar, writes the report if it was asked for, and returns it.
    ///
    /// `outcome` is the result of the reading. If it is an error, the report is still written,
    /// marked as incomplete, and then that error is returned.
    pub fn finish<E>(self, outcome: Result<(), E>) -> Result<Report, CommandError>
    where
        CommandError: From<E>,
    {
        self.progress.finish();
        let mut report = self.reader.report();
        if outcome.is_err() {
            report.incomplete = true;
        }
        write_report(self.report_file, &report)?;
        outcome?;
        Ok(report)
    }

    /// As [`ReadSession::finish`], after reading that has met no error.
    pub fn finish_ok(self) -> Result<Report, CommandError> {
        self.finish(Ok::<(), CommandError>(()))
    }
}

/// The files that are named, or else the profile's database query.
pub fn inputs(args: &ReadArgs, profile: &Profile) -> Result<Vec<Input>, Error> {
    if args.files.is_empty() {
        return Ok(vec![Input::database(profile)?]);
    }
    let mut inputs = Vec::new();
    for path in &args.files {
        inputs.push(if path.as_os_str() == "-" { Input::stdin() } else { Input::file(path) });
    }
    Ok(inputs)
}

/// Serves `--report` for a subcommand that reads without a [`ReadSession`].
pub fn save_report(args: &ReadArgs, report: &Report) -> Result<(), CommandError> {
    write_report(open_report_file(args)?, report)
}

fn open_report_file(args: &ReadArgs) -> Result<Option<Destination>, CommandError> {
    match &args.report {
        Some(path) => Ok(Some(Destination::create(path, args)?)),
        None => Ok(None),
    }
}

fn write_report(file: Option<Destination>, report: &Report) -> Result<(), CommandError> {
    if let Some(mut file) = file {
        file.write_json(report)?;
        file.commit()?;
    }
    Ok(())
}
