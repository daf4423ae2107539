//! Gathers rows into groups, has them encoded, and writes or holds each in turn.

use std::collections::{HashSet, VecDeque};
use std::io::{self, Write};
use std::mem;
use std::sync::Arc;

use recordmill_core::column::{ColumnType, ExpectedColumns};
use recordmill_core::{JsonKind, PaddedSlice, Span};
use recordmill_store::{PendingResult, TextLog, Workers};

use super::cells::ColumnCells;
use super::group::{GroupChunk, RowGroup, SpareMemory};
use super::infer::Inferred;
use super::{ColumnarOutput, ColumnarWriter, Field};
use crate::error::DocumentError;
use crate::frames::FrameKind;
use crate::table::columns::OutputColumns;
use crate::table::flatten::SCALAR_COLUMN;
use crate::table::max_held_memory;
use crate::table::row::Row;
use crate::table::rules::ColumnRules;
use crate::table::typed::first_content;
use crate::traits::Document;

/// A group ends once its cells take this much memory, and some more for each column.
const GROUP_BYTES: usize = 3 << 20;
const GROUP_BYTES_PER_COLUMN: usize = 8 << 10;
const MAX_GROUP_BYTES: usize = 16 << 20;
/// Repeated values take memory once they are encoded, so a group also ends by the bytes of its rows.
const MAX_GROUP_ROW_BYTES: usize = 16 << 20;
const MAX_GROUP_ROWS: usize = 1 << 20;
/// Each group that is being encoded takes memory.
const MAX_ENCODING_THREADS: usize = 3;
/// A column costs memory in each group, even where it has no value.
const MAX_EMPTY_CHUNKS: usize = 200_000;

pub struct ColumnarDocument<O: ColumnarOutput> {
    output: O,
    has_begun: bool,
    rules: Arc<ColumnRules>,
    expected: Arc<ExpectedColumns>,
    /// Whether no row can bring a further column.
    are_columns_complete: bool,
    columns: OutputColumns,
    /// By column. It lags behind the open group and those that are being encoded.
    types: Vec<Inferred>,
    columns_with_values: HashSet<usize>,

    /// The open group, by column.
    cells: Vec<ColumnCells>,
    rows: usize,
    /// The memory that `cells` take.
    cell_bytes: usize,
    /// The bytes of the open group's rows, with their nulls and repeats.
    row_bytes: usize,

    spare: SpareMemory<O>,

    workers: Workers,
    encoding: VecDeque<PendingResult<RowGroup<O>>>,
    /// How many groups may be encoded while the next is gathered.
    max_encoding: usize,
    held: Vec<RowGroup<O>>,
    held_bytes: TextLog,
    group_count: usize,
    chunk_count: usize,
}

impl<O: ColumnarOutput> ColumnarDocument<O> {
    pub fn new(writer: &ColumnarWriter<O>) -> Self {
        let rules = writer.flattener.rules.clone();
        Self {
            output: O::default(),
            has_begun: false,
            expected: rules.expected.clone(),
            are_columns_complete: rules.complete_names(&rules.expected).is_some(),
            columns: OutputColumns::new(&rules.listed, writer.max_columns),
            rules,
            types: Vec::new(),
            columns_with_values: HashSet::new(),
            cells: Vec::new(),
            rows: 0,
            cell_bytes: 0,
            row_bytes: 0,
            spare: SpareMemory::default(),
            workers: Workers::new(writer.threads.min(1 + MAX_ENCODING_THREADS)),
            encoding: VecDeque::new(),
            max_encoding: (writer.threads - 1).min(MAX_ENCODING_THREADS),
            held: Vec::new(),
            held_bytes: TextLog::new(&writer.space).with_max_memory(max_held_memory(&writer.space)),
            group_count: 0,
            chunk_count: 0,
        }
    }

    /// Gives the columns that are new their first types.
    fn add_types(&mut self) {
        for column in self.types.len()..self.columns.names.len() {
            let by_name = || self.rules.rule(&self.columns.names[column], &self.expected);
            let rule = self.columns.rules[column].unwrap_or_else(by_name);
            self.types.push(Inferred::before_values(rule));
        }
    }

    /// A declared column is there even if no row has it, so that all files have the same columns.
    fn add_declared_columns(&mut self) {
        for name in self.rules.declared.keys().filter(|name| self.rules.allows(name)) {
            self.columns.find_or_add(name.as_bytes());
        }
    }

    fn is_group_full(&self) -> bool {
        let max_bytes = GROUP_BYTES + GROUP_BYTES_PER_COLUMN * self.cells.len();
        self.cell_bytes >= max_bytes.min(MAX_GROUP_BYTES)
            || self.row_bytes >= MAX_GROUP_ROW_BYTES
            || self.rows >= MAX_GROUP_ROWS
    }

    fn take_group(&mut self) -> io::Result<RowGroup<O>> {
        if self.are_columns_complete {
            self.add_declared_columns();
        }
        self.add_types();
        let mut spare = mem::take(&mut self.spare);
        let mut chunks = Vec::new();
        for (column, cells) in self.cells.iter_mut().enumerate() {
            if cells.is_empty() {
                *cells = ColumnCells::default();
                continue;
            }
            self.columns_with_values.insert(column);
            // The next group is likely to be much like this one.
            let mut next = spare.cells.remove(&column).unwrap_or_default();
            if !(cells.len()..=4 * cells.len()).contains(&next.capacity()) {
                next = Vec::with_capacity(2 * cells.len());
            }
            let full = mem::replace(cells, ColumnCells::in_buffer(next));
            chunks.push(GroupChunk::new(column, self.types[column], full.into_bytes()));
        }
        self.group_count += 1;
        self.chunk_count += chunks.len();
        let empty_chunks = self.group_count * self.types.len() - self.chunk_count;
        if empty_chunks > MAX_EMPTY_CHUNKS.max(4 * self.chunk_count) {
            return Err(DocumentError::TooSparse { columns: self.types.len() }.into());
        }
        self.cell_bytes = 0;
        self.row_bytes = 0;
        Ok(RowGroup { rows: mem::take(&mut self.rows), chunks, buffers: spare.buffers })
    }

    /// Waits until another group may be encoded.
    fn await_room(&mut self, out: &mut dyn Write) -> io::Result<()> {
        self.await_encoding(self.max_encoding.saturating_sub(1), out)
    }

    fn start_encoding(&mut self, group: RowGroup<O>, out: &mut dyn Write) -> io::Result<()> {
        self.encoding.push_back(self.workers.run(|| group.infer_and_encode()));
        self.await_encoding(self.max_encoding, out)
    }

    fn await_encoding(&mut self, max_left: usize, out: &mut dyn Write) -> io::Result<()> {
        while self.encoding.len() > max_left
            && let Some(oldest) = self.encoding.pop_front()
        {
            self.take_encoded(oldest.wait()?, out)?;
        }
        Ok(())
    }

    /// Widens the columns' types so that they hold the group's values too.
    fn widen_types(&mut self, group: &RowGroup<O>) {
        for chunk in &group.chunks {
            self.types[chunk.column] = self.types[chunk.column].or(chunk.inferred);
        }
    }

    fn take_encoded(&mut self, mut group: RowGroup<O>, out: &mut dyn Write) -> io::Result<()> {
        self.widen_types(&group);
        if self.held.is_empty() && self.can_write(&group) {
            return self.write_group(group, out);
        }
        group.hold(&mut self.held_bytes)?;
        self.spare = group.take_memory();
        self.held.push(group);
        Ok(())
    }

    fn can_write(&self, group: &RowGroup<O>) -> bool {
        let is_settled = |inferred: &Inferred| inferred.settled_type().is_some();
        if !O::TAKES_LATE_COLUMNS {
            return self.are_columns_complete && self.types.iter().all(is_settled);
        }
        group.chunks.iter().all(|chunk| is_settled(&self.types[chunk.column]))
    }

    fn fields(&self) -> Vec<Field> {
        let columns = self.columns.names.iter().zip(&self.types);
        columns
            .map(|(name, inferred)| Field {
                name: name.clone(),
                column_type: inferred.final_type(),
            })
            .collect()
    }

    fn begin_output(&mut self, out: &mut dyn Write) -> io::Result<()> {
        if self.has_begun {
            return Ok(());
        }
        self.has_begun = true;
        self.output.begin(&self.fields(), out)
    }

    fn write_group(&mut self, mut group: RowGroup<O>, out: &mut dyn Write) -> io::Result<()> {
        self.begin_output(out)?;
        group.write(&self.types, &mut self.output, out)?;
        self.spare = group.take_memory();
        Ok(())
    }

    /// Gives every column its final type, and lets a job remember those that were inferred.
    fn settle_types(&mut self) {
        if self.group_count == 0 && self.columns.names.is_empty() {
            for name in &self.expected.names {
                self.columns.find_or_add(name.as_bytes());
            }
        }
        self.add_declared_columns();
        if self.columns.names.is_empty() {
            // A file needs a column, even if it has no row.
            self.columns.find_or_add(SCALAR_COLUMN);
        }
        self.are_columns_complete = true;
        self.add_types();
        for (column, inferred) in self.types.iter_mut().enumerate() {
            let mut column_type = inferred.final_type();
            let is_whole =
                matches!(inferred, Inferred::Number { .. }) && column_type == ColumnType::Integer;
            if is_whole && self.expected.may_hide_decimals {
                column_type = ColumnType::DECIMAL;
            }
            *inferred = Inferred::Settled(column_type);
            // Nulls say nothing about the values of later files.
            if !self.columns_with_values.contains(&column) {
                continue;
            }
            let was_inferred =
                self.columns.rules[column].is_some_and(|rule| rule.fixed_type().is_none());
            if was_inferred && let Some(kept) = &self.rules.kept {
                kept.add(&self.columns.names[column], inferred.final_type());
            }
        }
    }
}

impl<O: ColumnarOutput> Document for ColumnarDocument<O> {
    fn expect(&mut self, expected: &Arc<ExpectedColumns>) {
        self.expected = expected.clone();
        self.are_columns_complete = self.rules.complete_names(expected).is_some();
    }

    fn write_frame(&mut self, _: FrameKind, frame: &[u8], out: &mut dyn Write) -> io::Result<()> {
        let row = Row::of(frame);
        self.columns.begin_row(row.header)?;
        if self.cells.len() < self.columns.names.len() {
            self.cells.resize_with(self.columns.names.len(), ColumnCells::default);
        }
        // The header after the cells serves as padding for their copies.
        let mut rest = frame;
        let mut added = 0;
        for &column in &self.columns.cell_columns {
            let Some(Span { end: len, .. }) = first_content(rest) else { break };
            if rest[0] != JsonKind::Null as u8 {
                let cells = &mut self.cells[column];
                let earlier_len = cells.len();
                cells.push(self.rows, PaddedSlice::new(rest, len));
                added += cells.len() - earlier_len;
            }
            rest = &rest[len..];
        }
        self.rows += 1;
        self.cell_bytes += added;
        self.row_bytes += row.cells.len();
        if !self.is_group_full() {
            return Ok(());
        }
        self.await_room(out)?;
        let group = self.take_group()?;
        self.start_encoding(group, out)
    }

    /// Saves nothing, since such a file cannot be continued.
    fn save(&mut self, _: &mut dyn Write) -> io::Result<String> {
        Ok(String::new())
    }

    fn finish(&mut self, out: &mut dyn Write) -> io::Result<()> {
        let last = if self.rows > 0 { Some(self.take_group()?.infer_and_encode()?) } else { None };
        self.cells = Vec::new();
        self.await_encoding(0, out)?;
        if let Some(group) = &last {
            self.widen_types(group);
        }
        self.settle_types();

        for mut group in mem::take(&mut self.held) {
            self.await_room(out)?;
            group.release(&self.held_bytes, &self.types, mem::take(&mut self.spare))?;
            self.start_encoding(group, out)?;
        }
        self.await_encoding(0, out)?;
        if let Some(group) = last {
            self.write_group(group, out)?;
        }
        self.begin_output(out)?;
        self.output.finish(&self.fields(), out)
    }
}
