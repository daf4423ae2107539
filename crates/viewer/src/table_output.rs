//! Converts the whole file to a table, as `convert` does, for the page to show or to download.

use std::fs::File;
use std::io::{self, Seek, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use recordmill_engine::{Profile, Reader, Report, Severity};
use recordmill_settings::{self as settings, Form};
use serde::{Deserialize, Serialize};

use crate::error::{ViewerError, ViewerResult};
use crate::preview::with_mapping;
use crate::session::ViewSession;

const MAX_ROWS: usize = 200;
/// The conversion for the page ends once it has written so much.
const MAX_CSV_LEN: usize = 1 << 20;
const TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum TableForm {
    Csv,
    Xlsx,
}

#[derive(Serialize)]
pub struct TablePreview {
    /// The first row has the names of the columns.
    rows: Vec<Vec<String>>,
    has_more: bool,
    #[serde(flatten)]
    losses: Losses,
}

/// What a table lacks.
#[derive(Serialize)]
pub struct Losses {
    rejected: u64,
    first_error: Option<String>,
}

impl Losses {
    fn of(report: &Report) -> Self {
        let error = report.diagnostics.iter().find(|fault| fault.severity == Severity::Error);
        let first_error = error.map(|error| format!("line {}: {}", error.line, error.message));
        Self { rejected: report.rejected, first_error }
    }
}

/// The first rows. Setting `stop` ends the work on them.
pub fn table_preview(
    session: &ViewSession,
    jq: &str,
    stop: Arc<AtomicBool>,
) -> ViewerResult<TablePreview> {
    let mut profile = table_profile(session, jq, Form::Csv);
    profile.settings.write.keep_formulas = true;
    profile.options.stop = Some(stop.clone());
    let mut reader = Reader::new([session.file.input()], &profile)?;

    // The timer's thread ends early when the sender is dropped.
    let (_sender, receiver) = mpsc::channel::<()>();
    let timer_stop = stop.clone();
    thread::Builder::new().spawn(move || {
        if receiver.recv_timeout(TIMEOUT) == Err(RecvTimeoutError::Timeout) {
            timer_stop.store(true, Ordering::Relaxed);
        }
    })?;
    let mut csv = CsvStart::default();
    match reader.write_to(&mut csv) {
        Ok(()) => {}
        Err(_) if csv.is_full() => {}
        Err(_) if stop.load(Ordering::Relaxed) => return Err(ViewerError::TableTimeout(TIMEOUT)),
        Err(error) => return Err(error.into()),
    }

    let parser =
        csv::ReaderBuilder::new().has_headers(false).flexible(true).from_reader(&csv.0[..]);
    let cells = |row: csv::StringRecord| row.iter().map(String::from).collect();
    let mut rows: Vec<Vec<String>> =
        parser.into_records().map_while(Result::ok).map(cells).take(MAX_ROWS + 2).collect();
    let has_more = csv.is_full() || rows.len() > MAX_ROWS + 1;
    if has_more {
        // The last row is one too many, or may be cut off.
        rows.pop();
    }
    Ok(TablePreview { rows, has_more, losses: Losses::of(&reader.report()) })
}

/// Writes the whole table to a file without a name, and returns that at its start.
pub fn export_table(
    session: &ViewSession,
    jq: &str,
    form: TableForm,
) -> ViewerResult<(File, Losses)> {
    let form = match form {
        TableForm::Csv => Form::Csv,
        TableForm::Xlsx => Form::Xlsx,
    };
    let mut profile = table_profile(session, jq, form);
    let own = &session.profile.settings.write;
    if own.to.unwrap_or(Form::Csv) == form {
        profile.settings.write = settings::Write { to: Some(form), ..own.clone() };
    }
    let mut file = profile.swap_space().private_file()?;
    let mut reader = Reader::new([session.file.input()], &profile)?;
    reader.write_to(&mut file)?;
    file.rewind()?;
    Ok((file, Losses::of(&reader.report())))
}

/// Of the profile's keys for writing, only those that make the columns stay.
fn table_profile(session: &ViewSession, jq: &str, form: Form) -> Profile {
    let mut profile = with_mapping(session.profile.clone(), jq);
    let settings::Write { columns, types, arrays, .. } = profile.settings.write;
    profile.settings.write = settings::Write { columns, types, arrays, ..Default::default() };
    profile.settings.chunk = Default::default();
    profile.to(form)
}

/// Takes the start of a conversion's output, and then fails, which ends the conversion.
#[derive(Default)]
struct CsvStart(Vec<u8>);

impl CsvStart {
    fn is_full(&self) -> bool {
        self.0.len() >= MAX_CSV_LEN
    }
}

impl Write for CsvStart {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let len = bytes.len().min(MAX_CSV_LEN - self.0.len());
        self.0.write(&bytes[..len])
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
