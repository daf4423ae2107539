//! Rows whose cells keep their types, for workbooks, Parquet and databases.
#![cfg_attr(not(all(feature = "xlsx", feature = "parquet")), allow(dead_code))]

use std::io::{self, Write};
use std::sync::Arc;

use recordmill_core::{JsonKind, PaddedSlice, quoted};
use recordmill_store::{Spool, SwapSpace};

use super::Columns;
use super::flatten::{Cells, Flattener, NAMES, ROW};
use crate::{
    Document, DocumentStart, Encoder, Refusal, Writer, WriterOptions, each_frame, push_frame,
};

const KINDS: [JsonKind; 6] = [
    JsonKind::Text,
    JsonKind::Number,
    JsonKind::Bool,
    JsonKind::Null,
    JsonKind::Object,
    JsonKind::Array,
];

pub type Cell<'a> = (JsonKind, &'a [u8]);

/// With the most characters that a cell may have.
#[derive(Clone)]
pub struct TypedCells(pub usize);

impl Cells for TypedCells {
    #[inline(always)]
    fn add(&self, kind: JsonKind, word: PaddedSlice<'_>, row: &mut Vec<u8>) -> Result<(), Refusal> {
        let text = word.bytes();
        if text.len() > self.0 && String::from_utf8_lossy(text).encode_utf16().count() > self.0 {
            return Err(Refusal::value(format!(
                "{} is longer than the {} characters of a cell",
                quoted(text),
                self.0
            )));
        }
        let [a, b, c, d] = (text.len() as u32).to_le_bytes();
        row.extend_from_slice(&[kind as u8, a, b, c, d]);
        word.copy_to(row);
        Ok(())
    }
}

pub fn cells(mut row: &[u8]) -> impl Iterator<Item = Cell<'_>> {
    std::iter::from_fn(move || {
        let (&[kind, ref len @ ..], rest) = row.split_first_chunk::<5>()?;
        let text;
        (text, row) = rest.split_at_checked(u32::from_le_bytes(*len) as usize)?;
        Some((*KINDS.get(usize::from(kind))?, text))
    })
}

type Finisher = fn(&Table, &mut dyn Write) -> io::Result<()>;

/// A writer that needs all rows before it can write any.
#[derive(Clone)]
pub struct Typed {
    flattener: Flattener<TypedCells>,
    finisher: Finisher,
    chosen: Vec<String>,
    most_rows: usize,
    most_columns: usize,
    header: Option<bool>,
    pub sheet: Option<String>,
    pub space: Arc<SwapSpace>,
}

impl Typed {
    pub fn new(
        finisher: Finisher,
        [most_rows, most_columns, longest]: [usize; 3],
        options: &WriterOptions<'_>,
    ) -> Self {
        let write = options.write;
        Self {
            flattener: Flattener::new(TypedCells(longest), write, options.limits),
            finisher,
            chosen: write.columns.to_vec(),
            most_rows,
            most_columns: most_columns.min(options.limits.columns),
            header: write.header,
            sheet: write.sheet.clone(),
            space: options.space.clone(),
        }
    }
}

impl Writer for Typed {
    fn encoder(&self) -> Box<dyn Encoder> {
        Box::new(self.flattener.clone())
    }

    fn document(&self, start: DocumentStart<'_>) -> io::Result<Box<dyn Document>> {
        if matches!(start, DocumentStart::Saved(_) | DocumentStart::After(_)) {
            return Err(io::Error::other(
                "an xlsx or Parquet file cannot grow; put {input} in its name",
            ));
        }
        let header = self.header.or((!self.chosen.is_empty()).then_some(true));
        Ok(Box::new(Table {
            columns: Columns::new(self.chosen.clone(), self.most_columns),
            held: Spool::new(&self.space),
            options: self.clone(),
            header,
            latest: Vec::new(),
            rows: 0,
        }))
    }
}

pub struct Table {
    pub options: Typed,
    pub columns: Columns,
    pub header: Option<bool>,
    held: Spool,
    latest: Vec<u8>,
    rows: usize,
}

impl Table {
    /// Visits each row, with the column of each of its cells.
    pub fn each_row(
        &self,
        mut visit: impl FnMut(&[usize], &[u8]) -> io::Result<()>,
    ) -> io::Result<()> {
        let mut columns = Columns::new(self.columns.names.clone(), usize::MAX);
        each_frame(self.held.pieces(), |kind, frame| {
            if kind == ROW { visit(&columns.places, frame) } else { columns.take(frame) }
        })
    }
}

impl Document for Table {
    fn take(&mut self, kind: u8, frame: &[u8], _: &mut dyn Write) -> io::Result<()> {
        if kind != ROW {
            self.header.get_or_insert(kind == NAMES);
            if self.latest == frame {
                return Ok(());
            }
            frame.clone_into(&mut self.latest);
            self.columns.take(frame)?;
        }
        self.rows += usize::from(kind == ROW);
        if self.rows + usize::from(self.header == Some(true)) > self.options.most_rows {
            return Err(io::Error::other(format!(
                "a sheet has at most {} rows; write CSV or Parquet",
                self.options.most_rows
            )));
        }
        push_frame(&mut self.held, kind, frame);
        Ok(())
    }

    fn save(&mut self, _: &mut dyn Write) -> io::Result<String> {
        Ok(String::new())
    }

    fn finish(&mut self, out: &mut dyn Write) -> io::Result<()> {
        (self.options.finisher)(self, out)
    }
}
