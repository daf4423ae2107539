//! Writes a row for each value, each rejected record and each error in a slice.

use std::collections::VecDeque;
use std::io::{self, Write};
use std::sync::Arc;

use recordmill_core::column::ColumnType;
use recordmill_core::{Charset, Code, JsonKind};
use recordmill_engine::read::{ForwardExcerpts, RecordPlace, Rejection};
use recordmill_engine::transform::{
    CompiledProfile, RecordBatch, RecordFeed, RecordMeta, TransformStage,
};
use recordmill_writers::table::{ColumnSelection, SelectedRows};

use super::SparkError;
use super::slices::Slice;
use super::warnings::{Position, Warnings};

/// How much of a rejected record stands in the corrupt-record column.
const MAX_CORRUPT_LEN: u64 = 1 << 20;
/// Arrow and Spark count a cell's bytes in 31 bits, and a batch has other rows too.
const MAX_RECORD_LEN: usize = 2_000_000_000;
/// A position after all documents of a file.
const END_OF_INPUT: Position = (u64::MAX, 0);

/// What becomes of a rejected record, by Spark's names.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Permissive,
    DropMalformed,
    FailFast,
}

/// A column that is about a record, and none of its values.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum OwnColumn {
    Record,
    File,
    Line,
    Start,
    End,
    Code,
    Error,
    Corrupt,
    Warnings,
}

impl OwnColumn {
    pub fn named(name: &str) -> Option<Self> {
        Some(match name {
            "record" => Self::Record,
            "file" => Self::File,
            "line" => Self::Line,
            "start" => Self::Start,
            "end" => Self::End,
            "code" => Self::Code,
            "error" => Self::Error,
            "corrupt" => Self::Corrupt,
            "warnings" => Self::Warnings,
            _ => return None,
        })
    }

    fn column_type(self) -> ColumnType {
        match self {
            Self::Line | Self::Start | Self::End => ColumnType::Integer,
            _ => ColumnType::Text,
        }
    }
}

pub struct RowSettings {
    pub selection: Arc<ColumnSelection>,
    pub own_columns: Vec<OwnColumn>,
    pub mode: Mode,
    pub ignores_corrupt_files: bool,
}

impl RowSettings {
    pub fn has(&self, column: OwnColumn) -> bool {
        self.own_columns.contains(&column)
    }
}

/// Where a row's record stands.
#[derive(Clone, Copy)]
struct RowOrigin<'a> {
    file: &'a str,
    document: u64,
    place: RecordPlace,
}

/// What is kept while one slice is read.
struct SliceState<'a> {
    slice: &'a Slice,
    warnings: Warnings,
    /// It is opened for the first rejected record.
    excerpts: Option<ForwardExcerpts>,
    /// A row stays open until the next begins, since warnings between the two are its own.
    has_open_row: bool,
    has_rows: bool,
    /// The errors of the input that have no row yet. Each follows the records before it.
    input_errors: VecDeque<(RecordPlace, Rejection)>,
    latest_document: u64,
}

pub struct RowWriter<'a> {
    settings: RowSettings,
    compiled: Arc<CompiledProfile>,
    rows: SelectedRows,
    out: &'a mut dyn Write,
    /// The JSON of the present value, which may come in several frames.
    record: Vec<u8>,
}

impl<'a> RowWriter<'a> {
    pub fn new(
        settings: RowSettings,
        compiled: Arc<CompiledProfile>,
        out: &'a mut dyn Write,
    ) -> Self {
        let own: Vec<_> =
            settings.own_columns.iter().map(|column| ("", column.column_type())).collect();
        let rows = SelectedRows::new(settings.selection.clone(), &own);
        Self { settings, compiled, rows, out, record: Vec::new() }
    }

    pub fn write_slice(&mut self, slice: &Slice) -> Result<(), SparkError> {
        let mut reader = slice.open(&self.compiled);
        let mut state = SliceState {
            slice,
            warnings: Warnings::listen_to(&mut reader),
            excerpts: None,
            has_open_row: false,
            has_rows: false,
            input_errors: VecDeque::new(),
            latest_document: 0,
        };
        // The first call makes the reader keep the errors that belong to no record.
        reader.stream().take_input_errors();
        let mut feed = RecordFeed::new(reader.stream());
        feed.end = slice.end_record;
        let mut stage = TransformStage::new(feed, &self.compiled);

        let mut batch = None;
        loop {
            batch = stage.next(batch)?;
            let errors = stage.feed.stream.take_input_errors();
            state
                .input_errors
                .extend(errors.into_iter().filter(|(place, _)| slice.reports(*place)));
            let Some(batch) = &batch else { break };
            for meta in &batch.metas {
                self.write_record(batch, meta, &mut state)?;
            }
        }
        self.write_input_errors(u64::MAX, &mut state)?;
        // Only a file of one document has a further slice.
        let slice_end = match stage.feed.end_byte {
            Some(byte) => (0, byte),
            None => END_OF_INPUT,
        };
        self.end_row(slice_end, &mut state)?;
        if !state.has_rows && slice.is_first() {
            // There is no row to carry the warnings, such as that `each` has matched nothing.
            for warning in state.warnings.take_before(END_OF_INPUT) {
                let _ = writeln!(io::stderr(), "recordmill: {}: {warning}", slice.name());
            }
        }
        slice.check_unchanged()
    }

    pub fn finish(mut self) -> Result<(), SparkError> {
        Ok(self.rows.write_batch(self.out)?)
    }

    fn write_record(
        &mut self,
        batch: &RecordBatch,
        meta: &RecordMeta,
        state: &mut SliceState<'_>,
    ) -> Result<(), SparkError> {
        let origin = &batch.origins[meta.origin];
        let origin = RowOrigin { file: &origin.file, document: origin.document, place: meta.place };
        if !state.has_rows && !state.slice.is_first() {
            // The slice before this one has the warnings up to here.
            state.warnings.take_before((origin.document, meta.place.start));
        }
        state.has_rows = true;
        self.write_input_errors(meta.place.number, state)?;
        state.latest_document = origin.document;
        if let Some(reason) = &meta.rejected {
            self.write_error(origin, reason, state)?;
        }
        for value in meta.values.clone() {
            self.begin_row(origin, state)?;
            if !self.settings.has(OwnColumn::Record) {
                batch.each_frame(0, value..value + 1, |_, frame| {
                    self.rows.add_frame(frame);
                    Ok(())
                })?;
                continue;
            }
            let mut record = std::mem::take(&mut self.record);
            record.clear();
            batch.each_frame(0, value..value + 1, |_, frame| record.write_all(frame))?;
            if record.len() > MAX_RECORD_LEN {
                let reason =
                    Rejection::new(Code::LimitValueSize, "the record is past Spark's 2 GB");
                return Err(malformed(origin, &reason, "cut it smaller with `each`"));
            }
            self.add(OwnColumn::Record, &record);
            self.record = record;
        }
        Ok(())
    }

    /// Writes the input's errors that stand before the record with this number.
    fn write_input_errors(
        &mut self,
        number: u64,
        state: &mut SliceState<'_>,
    ) -> Result<(), SparkError> {
        while let Some((place, reason)) =
            state.input_errors.pop_front_if(|error| error.0.number <= number)
        {
            let origin =
                RowOrigin { file: &state.slice.name(), document: state.latest_document, place };
            self.write_error(origin, &reason, state)?;
        }
        Ok(())
    }

    fn write_error(
        &mut self,
        origin: RowOrigin<'_>,
        reason: &Rejection,
        state: &mut SliceState<'_>,
    ) -> Result<(), SparkError> {
        let settings = &self.settings;
        if reason.code == Code::InputUnreadable {
            if settings.ignores_corrupt_files {
                return Ok(());
            }
            // A connection may work when Spark tries the task again.
            let is_shown = settings.mode == Mode::Permissive && settings.has(OwnColumn::Error);
            if !is_shown || state.slice.is_remote() {
                return Err(malformed(origin, reason, "ignoreCorruptFiles passes over such files"));
            }
        }
        match settings.mode {
            Mode::Permissive => {}
            Mode::DropMalformed => return Ok(()),
            Mode::FailFast => return Err(malformed(origin, reason, "the mode is FAILFAST")),
        }
        self.begin_row(origin, state)?;
        self.add(OwnColumn::Code, reason.code.name().as_bytes());
        self.add(OwnColumn::Error, reason.message.as_bytes());
        if self.settings.has(OwnColumn::Corrupt) {
            let text = self.original_text(origin, state);
            // Queries find such rows by this column, so it has a text even if the error has none.
            self.add(OwnColumn::Corrupt, text.as_deref().unwrap_or(&reason.message).as_bytes());
        }
        Ok(())
    }

    fn original_text(&self, origin: RowOrigin<'_>, state: &mut SliceState<'_>) -> Option<String> {
        let RecordPlace { start, end, .. } = origin.place;
        if end <= start {
            return None;
        }
        if state.excerpts.is_none() {
            state.excerpts = state.slice.excerpts(&self.compiled).ok();
        }
        let range = start..end.min(start + MAX_CORRUPT_LEN);
        let bytes = state.excerpts.as_mut()?.read(origin.document, range).ok()?;
        let named = self.compiled.rules.settings.input.encoding.map(|label| label.0);
        let text = named.unwrap_or_else(|| Charset::guess(bytes).0).decode(bytes).0;
        Some(text.trim_end_matches(['\r', '\n']).to_owned()).filter(|text| !text.is_empty())
    }

    fn begin_row(
        &mut self,
        origin: RowOrigin<'_>,
        state: &mut SliceState<'_>,
    ) -> Result<(), SparkError> {
        let RecordPlace { start, end, line, .. } = origin.place;
        self.end_row((origin.document, start), state)?;
        state.has_open_row = true;
        state.warnings.begin_row(origin.document, start, end);
        self.add(OwnColumn::File, origin.file.as_bytes());
        for (column, number) in
            [(OwnColumn::Line, line.max(1)), (OwnColumn::Start, start), (OwnColumn::End, end)]
        {
            if self.settings.has(column) {
                self.add(column, number.to_string().as_bytes());
            }
        }
        Ok(())
    }

    fn end_row(&mut self, next: Position, state: &mut SliceState<'_>) -> Result<(), SparkError> {
        if !state.has_open_row {
            return Ok(());
        }
        state.has_open_row = false;
        let warnings = state.warnings.end_row(next);
        if !warnings.is_empty() {
            self.add(OwnColumn::Warnings, &warnings);
        }
        Ok(self.rows.end_row(self.out)?)
    }

    /// Gives the open row a cell, if it has the column.
    fn add(&mut self, column: OwnColumn, text: &[u8]) {
        let kind = if column.column_type() == ColumnType::Text {
            JsonKind::Text
        } else {
            JsonKind::Number
        };
        if let Some(index) = self.settings.own_columns.iter().position(|own| *own == column) {
            self.rows.add_own(index, kind, text);
        }
    }
}

fn malformed(origin: RowOrigin<'_>, reason: &Rejection, advice: &'static str) -> SparkError {
    SparkError::Malformed {
        file: origin.file.into(),
        line: origin.place.line.max(1),
        code: reason.code.name(),
        message: reason.message.to_string(),
        advice,
    }
}
