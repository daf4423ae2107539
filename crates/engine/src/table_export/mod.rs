//! Writes the rows of several tables, each to a place of its own: a file, a sheet, or a table in SQLite.

#[cfg(feature = "database")]
mod database;
mod files;
#[cfg(feature = "excel")]
mod workbook;

use std::io;
use std::sync::Arc;

use recordmill_core::column::{ExpectedColumns, RecordShape};
use recordmill_tables::{Table, TableSet};
use recordmill_writers::{Encoder, FrameKind, Frames, OutputValue, WriterOptions, each_frame};

#[cfg(feature = "database")]
pub use self::database::TableDatabase;
pub use self::files::TableFiles;
#[cfg(feature = "excel")]
pub use self::workbook::TableWorkbook;
use crate::error::Error;
use crate::profile::Profile;
use crate::read::Rejection;
use crate::reader::Reader;
use crate::report::Report;
use crate::transform::CompiledProfile;

/// Where the tables go.
pub trait TableTarget {
    /// Begins a table. Tables are numbered from 0, in the order of these calls.
    fn open(&mut self, table: &Table, compiled: &CompiledProfile) -> Result<(), Error>;

    /// The inner error refuses only this row.
    fn write_row(&mut self, table: usize, json: &[u8]) -> io::Result<Result<(), Rejection>>;
}

/// Writes all remaining rows. With `all`, only the tables of the documents that were read are opened.
pub fn write_tables(reader: &mut Reader, target: &mut dyn TableTarget) -> Result<(), Error> {
    let compiled = reader.compiled().clone();
    let Some(tables) = &compiled.rules.tables else { return Ok(()) };
    let mut opened = OpenTables { target, compiled: &compiled, tables, indexes: Vec::new() };
    let stream = reader.stream();
    let mut json = Vec::new();
    while let Some(entry) = stream.next_entry()? {
        let Ok(text) = entry.text else { continue };
        json.clear();
        text.write_to(&mut json)?;
        let (table, row) = tables.untag(&mut json);
        let number = opened.number_of(table)?;
        if let Err(refusal) = opened.target.write_row(number, row).map_err(Error::output)? {
            let input = entry.input.clone();
            let place = entry.place;
            stream.add_late_fault(&refusal, &input.name, input.number, place);
        }
    }

    let wants_all = compiled.rules.settings.records.wants_all_tables();
    let found = tables_in(tables, &stream.report());
    for table in (0..tables.tables.len()).filter(|table| !wants_all || found.contains(table)) {
        opened.number_of(table)?;
    }
    Ok(())
}

/// The names of the tables that a run's inputs have: the profile's own, or else the bundled ones.
pub fn table_names(profile: &Profile, report: &Report) -> Result<Vec<String>, Error> {
    let has_profiles = report.inputs.iter().any(|input| input.fitting_profile.is_some());
    if report.counts.is_none() && !has_profiles {
        return Ok(Vec::new());
    }
    let tables = TableSet::all(&profile.settings).map_err(|invalid| profile.explain(invalid))?;
    Ok(tables_in(&tables, report)
        .into_iter()
        .map(|index| tables.tables[index].name.clone())
        .collect())
}

/// The indexes of the tables that are made from the documents which a run has read.
fn tables_in(tables: &TableSet, report: &Report) -> Vec<usize> {
    let profiles = report.inputs.iter().filter_map(|input| input.fitting_profile);
    let has_messages = report.counts.is_some();
    let messages = report.types.keys().map(String::as_str).filter(|_| has_messages);
    let mut found: Vec<usize> =
        messages.chain(profiles).flat_map(|document| tables.tables_of(document)).collect();
    found.sort_unstable();
    found.dedup();
    found
}

struct OpenTables<'a> {
    target: &'a mut dyn TableTarget,
    compiled: &'a CompiledProfile,
    tables: &'a TableSet,
    /// The index in `tables` of each open table, in the order in which they were opened.
    indexes: Vec<usize>,
}

impl OpenTables<'_> {
    /// The target's number for the table at `index`. It opens the table if that is not open yet.
    fn number_of(&mut self, index: usize) -> Result<usize, Error> {
        if let Some(number) = self.indexes.iter().position(|&open| open == index) {
            return Ok(number);
        }
        self.target.open(&self.tables.tables[index], self.compiled)?;
        self.indexes.push(index);
        Ok(self.indexes.len() - 1)
    }
}

/// The profile's options for writing, with the columns of one table.
fn writer_options<'a>(table: &Table, compiled: &'a CompiledProfile) -> WriterOptions<'a> {
    let expected = Arc::new(ExpectedColumns::of_records(&RecordShape::Row(table.field_types())));
    WriterOptions { expected, ..compiled.writer_options(&compiled.rules.settings.write) }
}

/// Encodes a row, and passes on its frames.
fn encode_row(
    encoder: &mut dyn Encoder,
    json: &[u8],
    take: impl FnMut(FrameKind, &[u8]) -> io::Result<()>,
) -> io::Result<Result<(), Rejection>> {
    let mut frames = Frames::default();
    frames.bytes.reserve(2 * json.len());
    match encoder.encode(OutputValue::from_json(json), &mut frames) {
        Ok(()) => each_frame(&frames.bytes[..], take).map(Ok),
        Err(refusal) => Ok(Err(Rejection::new(refusal.code(), refusal.to_string()))),
    }
}
