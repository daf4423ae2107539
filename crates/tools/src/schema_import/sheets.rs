//! Reads a table of definitions from a CSV file or a workbook, with the reader for data.

use recordmill_core::Format;
use recordmill_definitions::import::FileError;
use recordmill_definitions::sheet::{Sheet, SheetRow};
use recordmill_engine::{Input, Profile, Reader};
use serde_json::{Map, Value};

/// A larger table holds data, and no definitions.
const MAX_ROWS: usize = 100_000;
const MAX_COLUMNS: usize = 200;

/// xlsx, xlsb and ods are zips, and xls is a compound file.
const WORKBOOK_STARTS: [&[u8]; 2] = [b"PK\x03\x04", b"\xD0\xCF\x11\xE0"];

#[derive(Debug, thiserror::Error)]
enum SheetError {
    #[error("line {line}: {message}")]
    Row { line: u64, message: String },
    #[error("{0}")]
    Unreadable(String),
    #[error("it has more than {MAX_ROWS} rows, and so is no table of definitions")]
    TooManyRows,
}

/// All rows of all sheets. Which row is the header is for the importer to find.
pub(super) fn read(name: &str, bytes: Vec<u8>) -> Result<Vec<Sheet>, FileError> {
    let is_workbook = WORKBOOK_STARTS.iter().any(|start| bytes.starts_with(start));
    let mut profile = Profile::new().header(false).threads(1);
    if is_workbook {
        profile = profile.format(Format::Excel).sheet("*");
    } else {
        profile = profile.format(Format::Csv);
    }
    let mut reader = Reader::new([Input::bytes(name, bytes)], &profile)?;
    let mut sheets: Vec<Sheet> = Vec::new();
    let mut row_count = 0;
    while let Some(entry) = reader.stream().next_entry()? {
        row_count += 1;
        if row_count > MAX_ROWS {
            return Err(SheetError::TooManyRows.into());
        }
        let line = entry.place.line;
        let text = entry.text.map_err(|rejection| SheetError::Row {
            line,
            message: rejection.message.to_string(),
        })?;
        let row = SheetRow { line, cells: cells(serde_json::from_str(&text.to_str()?)?) };
        // A sheet is an input of its own, named `book.xlsx/Sheet`.
        let sheet_name =
            entry.input.name.strip_prefix(name).unwrap_or_default().trim_start_matches('/');
        match sheets.last_mut() {
            Some(sheet) if sheet.name == sheet_name => sheet.rows.push(row),
            _ => sheets.push(Sheet { name: sheet_name.into(), rows: vec![row] }),
        }
    }
    if is_workbook
        && sheets.is_empty()
        && let Some(diagnostic) = reader.report().diagnostics.first()
    {
        return Err(SheetError::Unreadable(diagnostic.message.clone()).into());
    }
    Ok(sheets)
}

/// Without a header, a row's keys are `c1`, `c2` and so on.
fn cells(mut row: Map<String, Value>) -> Vec<String> {
    let mut cells = Vec::new();
    while !row.is_empty() && cells.len() < MAX_COLUMNS {
        cells.push(match row.remove(&format!("c{}", cells.len() + 1)) {
            Some(Value::String(text)) => text,
            Some(Value::Null) | None => String::new(),
            Some(other) => other.to_string(),
        });
    }
    cells
}
