//! Arrow batches of [selected columns](ColumnSelection). Their types are known, so no row is held back.

use std::io::{self, Write};
use std::mem;
use std::sync::Arc;

use recordmill_core::column::ColumnType;
use recordmill_core::{JsonKind, PaddedSlice, Span};

use super::arrow::ArrowStream;
use super::cells::ColumnCells;
use super::{ColumnarOutput, EncodedChunk, Field};
use crate::error::DocumentError;
use crate::frames::FrameKind;
use crate::table::row::{Row, read_header};
use crate::table::selection::ColumnSelection;
use crate::table::typed::first_content;
use crate::traits::Document;

/// A batch ends once it has so many bytes or rows.
const BATCH_BYTES: usize = 4 << 20;
const BATCH_ROWS: usize = 1 << 16;

/// Builds rows from the frames of an Arrow writer, and from further cells that the caller has.
pub struct SelectedRows {
    selection: Arc<ColumnSelection>,
    /// The selected columns, and then the caller's own.
    fields: Vec<Field>,
    cells: Vec<ColumnCells>,
    rows: usize,
    bytes: usize,
    has_begun: bool,
    /// The latest frame's header, and the column of each of its cells that has one.
    header: Vec<u8>,
    cell_columns: Vec<Option<usize>>,
}

impl SelectedRows {
    pub fn new(selection: Arc<ColumnSelection>, own_columns: &[(&str, ColumnType)]) -> Self {
        let selected = selection.0.iter().map(|column| (&*column.name, column.column_type));
        let fields: Vec<_> = selected
            .chain(own_columns.iter().copied())
            .map(|(name, column_type)| Field { name: name.into(), column_type })
            .collect();
        Self {
            selection,
            cells: fields.iter().map(|_| ColumnCells::default()).collect(),
            fields,
            rows: 0,
            bytes: 0,
            has_begun: false,
            header: Vec::new(),
            cell_columns: Vec::new(),
        }
    }

    /// Gives the open row the cells of a frame.
    pub fn add_frame(&mut self, frame: &[u8]) {
        let row = Row::of(frame);
        if self.header != row.header {
            self.assign_columns(row.header);
        }
        let mut rest = frame;
        for column in &self.cell_columns {
            let Some(Span { end: len, .. }) = first_content(rest) else { break };
            if let Some(column) = *column
                && rest[0] != JsonKind::Null as u8
            {
                self.cells[column].push(self.rows, PaddedSlice::new(rest, len));
                self.bytes += len;
            }
            rest = &rest[len..];
        }
    }

    /// Gives the open row a cell in one of the caller's own columns, which count from 0.
    pub fn add_own(&mut self, column: usize, kind: JsonKind, text: &[u8]) {
        self.cells[self.selection.0.len() + column].push_text(self.rows, kind, text);
        self.bytes += text.len();
    }

    pub fn end_row(&mut self, out: &mut dyn Write) -> io::Result<()> {
        self.rows += 1;
        if self.bytes >= BATCH_BYTES || self.rows >= BATCH_ROWS {
            self.write_batch(out)
        } else {
            Ok(())
        }
    }

    /// Writes the rows that have ended. No row may be open.
    pub fn write_batch(&mut self, out: &mut dyn Write) -> io::Result<()> {
        if !self.has_begun {
            self.has_begun = true;
            ArrowStream.begin(&self.fields, out)?;
        }
        let rows = mem::take(&mut self.rows);
        self.bytes = 0;
        let mut buffers: Vec<_> =
            self.cells.iter_mut().map(|cells| mem::take(cells).into_bytes()).collect();
        let mut chunks = Vec::new();
        for (column, (bytes, field)) in buffers.iter_mut().zip(&self.fields).enumerate() {
            if bytes.is_empty() {
                continue;
            }
            let column_type = field.column_type;
            let info = ArrowStream::encode(bytes, rows, column_type, &mut ())?;
            let info = info.ok_or(DocumentError::MixedTypes { column: column + 1, column_type })?;
            chunks.push((column, EncodedChunk { bytes, info }));
        }
        if rows > 0 {
            ArrowStream.write_group(rows, chunks, out)?;
        }
        self.cells = buffers.into_iter().map(ColumnCells::in_buffer).collect();
        Ok(())
    }

    /// Where two keys of a row lead to one column, the one that is spelt as the column is wins.
    fn assign_columns(&mut self, header: &[u8]) {
        let keys: Vec<_> =
            read_header(header).map(|(key, _)| String::from_utf8_lossy(key)).collect();
        let mut cell_of_column = vec![None; self.selection.0.len()];
        for (cell, key) in keys.iter().enumerate() {
            let Some(column) = self.selection.index_of(key) else { continue };
            let name = &self.fields[column].name;
            let is_better_than = |other: usize| key == name && keys[other] != *name;
            if cell_of_column[column].is_none_or(is_better_than) {
                cell_of_column[column] = Some(cell);
            }
        }
        self.cell_columns = vec![None; keys.len()];
        for (column, cell) in cell_of_column.into_iter().enumerate() {
            if let Some(cell) = cell {
                self.cell_columns[cell] = Some(column);
            }
        }
        header.clone_into(&mut self.header);
    }
}

impl Document for SelectedRows {
    fn write_frame(&mut self, _: FrameKind, frame: &[u8], out: &mut dyn Write) -> io::Result<()> {
        self.add_frame(frame);
        self.end_row(out)
    }

    /// Saves nothing, since such a stream cannot be continued.
    fn save(&mut self, _: &mut dyn Write) -> io::Result<String> {
        Ok(String::new())
    }

    fn finish(&mut self, out: &mut dyn Write) -> io::Result<()> {
        self.write_batch(out)
    }
}
