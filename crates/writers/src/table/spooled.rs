//! Spools typed rows for the forms that need all rows before they can write any.

use std::io::{self, Write};
use std::sync::Arc;

use recordmill_store::{Spool, SwapSpace};

use super::columns::OutputColumns;
use super::flatten::{Flattener, OBJECT_NAMES, ROW};
use super::typed::TypedCells;
use crate::error::DocumentError;
use crate::frames::{FrameKind, each_frame, push_frame};
use crate::options::WriterOptions;
use crate::traits::{Document, DocumentStart, Encoder, Writer};

/// What one form does with a finished table, and how large that may be.
#[derive(Clone, Copy)]
pub(super) struct TableFileFormat {
    /// Writes the whole file.
    pub write: fn(&SpooledTable, &mut dyn Write) -> io::Result<()>,
    pub max_rows: usize,
    pub max_columns: usize,
    pub max_cell_characters: usize,
}

#[derive(Clone)]
pub(crate) struct SpooledTableWriter {
    format: TableFileFormat,
    flattener: Flattener<TypedCells>,
    /// The setting `write.columns`.
    listed_columns: Vec<String>,
    max_columns: usize,
    /// The setting `write.header`.
    wants_header: Option<bool>,
    #[cfg_attr(not(feature = "xlsx"), allow(dead_code))]
    pub(super) sheet_name: Option<String>,
    pub(super) space: Arc<SwapSpace>,
}

impl SpooledTableWriter {
    pub(super) fn new(format: TableFileFormat, options: &WriterOptions<'_>) -> Self {
        let write = options.write;
        let cell_format = TypedCells { max_characters: format.max_cell_characters };
        Self {
            format,
            flattener: Flattener::new(cell_format, write, options.limits),
            listed_columns: write.columns.to_vec(),
            max_columns: format.max_columns.min(options.limits.columns),
            wants_header: write.header,
            sheet_name: write.sheet.clone(),
            space: options.space.clone(),
        }
    }
}

impl Writer for SpooledTableWriter {
    fn encoder(&self) -> Box<dyn Encoder> {
        Box::new(self.flattener.clone())
    }

    fn document(&self, start: DocumentStart<'_>) -> io::Result<Box<dyn Document>> {
        if matches!(start, DocumentStart::Saved(_) | DocumentStart::After(_)) {
            return Err(DocumentError::CannotReopenTable.into());
        }
        let has_header = match self.wants_header {
            None if !self.listed_columns.is_empty() => Some(true),
            setting => setting,
        };
        Ok(Box::new(SpooledTable {
            writer: self.clone(),
            columns: OutputColumns::new(self.listed_columns.clone(), self.max_columns),
            has_header,
            frames: Spool::new(&self.space),
            latest_names: Vec::new(),
            row_count: 0,
        }))
    }
}

pub(super) struct SpooledTable {
    pub writer: SpooledTableWriter,
    pub columns: OutputColumns,
    /// If the settings leave it open, the first row decides: an object has one, a list has none.
    has_header: Option<bool>,
    /// The rows, with a frame of names wherever those differ from the row before.
    frames: Spool,
    latest_names: Vec<u8>,
    row_count: usize,
}

impl SpooledTable {
    pub fn has_header(&self) -> bool {
        self.has_header == Some(true)
    }

    /// Calls `visit` for each row, with the column of each of its cells and its frame.
    pub fn each_row(
        &self,
        mut visit: impl FnMut(&[usize], &[u8]) -> io::Result<()>,
    ) -> io::Result<()> {
        let mut columns = OutputColumns::new(self.columns.names.clone(), usize::MAX);
        each_frame(self.frames.pieces(), |kind, frame| {
            if kind == ROW { visit(&columns.cell_columns, frame) } else { columns.begin_row(frame) }
        })
    }
}

impl Document for SpooledTable {
    fn write_frame(&mut self, kind: FrameKind, frame: &[u8], _: &mut dyn Write) -> io::Result<()> {
        if kind == ROW {
            self.row_count += 1;
        } else {
            self.has_header.get_or_insert(kind == OBJECT_NAMES);
            if self.latest_names == frame {
                return Ok(());
            }
            frame.clone_into(&mut self.latest_names);
            self.columns.begin_row(frame)?;
        }
        let header_rows = if self.has_header() { 1 } else { 0 };
        let max = self.writer.format.max_rows;
        if header_rows + self.row_count > max {
            return Err(DocumentError::TooManyRows { max }.into());
        }
        push_frame(&mut self.frames, kind, frame);
        Ok(())
    }

    /// Saves nothing, since such a file cannot be continued.
    fn save(&mut self, _: &mut dyn Write) -> io::Result<String> {
        Ok(String::new())
    }

    fn finish(&mut self, out: &mut dyn Write) -> io::Result<()> {
        (self.writer.format.write)(self, out)
    }
}
