//! What every command that reads has in common.

use std::io::{self, Write};
use std::path::Path;

use recordmill_engine::{Error, ErrorKind, Input, Profile, Reader, Report};

use super::arguments::Reading;
use super::destination::Destination;
use super::terminal::Terminal;

pub enum Failure {
    Usage(String),
    Run(String),
    /// Whoever read the output has seen enough.
    ClosedPipe,
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        match (error.kind(), error.io_kind()) {
            (ErrorKind::Profile, _) => Self::Usage(error.to_string()),
            (ErrorKind::Output, Some(io::ErrorKind::BrokenPipe)) => Self::ClosedPipe,
            _ => Self::Run(error.to_string()),
        }
    }
}

impl Failure {
    pub fn writing(path: &Path, error: &io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::BrokenPipe => Self::ClosedPipe,
            _ => Self::Run(format!("cannot write {}: {error}", path.display())),
        }
    }
}

pub struct Run {
    pub reader: Reader,
    pub terminal: Terminal,
    report: Option<Destination>,
}

impl Run {
    /// `quiet` keeps the progress bar away from a terminal that records go to.
    pub fn new(reading: &Reading, profile: &Profile, quiet: bool) -> Result<Self, Failure> {
        let mut reader = Reader::new(inputs(reading, profile)?, profile)?;
        let report = reading
            .report
            .as_ref()
            .map(|path| Destination::create(path, &reading.files))
            .transpose()?;
        let terminal = Terminal::new(&reading.files, quiet);
        let progress = terminal.clone();
        reader.on_progress(move |bytes| progress.advance(bytes));
        Ok(Self { reader, terminal, report })
    }

    /// Ends the progress bar, and writes the report where it was asked for.
    pub fn finish(self, broke_off: bool) -> Result<Report, Failure> {
        self.terminal.finish();
        let mut report = self.reader.report();
        report.incomplete |= broke_off;
        if let Some(mut destination) = self.report {
            destination.write_with(|out| write_report(&report, out))?;
            destination.commit()?;
        }
        Ok(report)
    }
}

pub fn write_report(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    out.write_all(&serde_json::to_vec_pretty(report)?)?;
    out.write_all(b"\n")
}

pub fn inputs(reading: &Reading, profile: &Profile) -> Result<Vec<Input>, Error> {
    let input = |path: &std::path::PathBuf| {
        if path.as_os_str() == "-" { Input::stdin() } else { Input::file(path) }
    };
    if reading.files.is_empty() {
        Ok(vec![Input::database(profile)?])
    } else {
        Ok(reading.files.iter().map(input).collect())
    }
}

pub fn save_report(reading: &Reading, report: &Report) -> Result<(), Failure> {
    let Some(path) = &reading.report else { return Ok(()) };
    let mut destination = Destination::create(path, &reading.files)?;
    destination.write_with(|out| write_report(report, out))?;
    destination.commit()
}
