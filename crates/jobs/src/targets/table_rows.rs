//! Turns a table's encoded values into rows, for its database or for the outbox.

use std::io;

use recordmill_core::decimal::DecimalMarks;
use recordmill_engine::transform::{RecordBatch, RecordMeta};
use recordmill_store::Spool;
use recordmill_transports::sql::{Connection, RowKey, SqlRow, TableLoader};
use recordmill_writers::table::{
    ColumnRule, Flattener, OutputColumns, Row, TypedCells, text_cells,
};
use recordmill_writers::{Document, DocumentStart, Encoder, Writer, WriterOptions};

use crate::error::JobError;
use crate::queued_rows::{
    CELL_OVERHEAD_BYTES, Line, MAX_BUFFERED_BYTES, QueuedKey, QueuedRecord, QueuedRow,
};

/// Encodes values as rows of typed cells.
pub struct TableRowWriter(Flattener<TypedCells>);

impl TableRowWriter {
    pub fn new(options: &WriterOptions<'_>) -> Self {
        Self(Flattener::new(TypedCells::Database, options).shallow())
    }
}

impl Writer for TableRowWriter {
    fn encoder(&self) -> Box<dyn Encoder> {
        Box::new(self.0.clone())
    }

    fn document(&self, _start: DocumentStart<'_>) -> io::Result<Box<dyn Document>> {
        Err(JobError::RowsAreNoDocument.into())
    }
}

struct BufferedRow {
    /// The column of each cell.
    columns: Vec<usize>,
    encoded_cells: Vec<u8>,
    marks: DecimalMarks,
}

impl BufferedRow {
    fn new(frame: &[u8], columns: &mut OutputColumns, marks: DecimalMarks) -> io::Result<Self> {
        let row = Row::of(frame);
        columns.begin_row(row.header)?;
        Ok(Self { columns: columns.cell_columns.clone(), encoded_cells: row.cells.into(), marks })
    }

    fn memory(&self) -> usize {
        size_of::<Self>() + self.encoded_cells.len() + CELL_OVERHEAD_BYTES * self.columns.len()
    }

    fn to_sql(&self) -> SqlRow<'_> {
        let cells = self.columns.iter().copied().zip(text_cells(&self.encoded_cells));
        SqlRow { cells: cells.collect(), marks: self.marks }
    }
}

/// The rows that some records have for one table.
pub struct TableRows<'a> {
    pub batch: &'a RecordBatch,
    pub records: &'a [RecordMeta],
    /// The table's position among the outputs.
    pub position: usize,
    pub columns: &'a mut OutputColumns,
}

impl TableRows<'_> {
    pub fn load(self, loader: &mut TableLoader, connection: &mut Connection) -> io::Result<()> {
        let Self { batch, records, position, columns } = self;
        let mut load = |columns: &OutputColumns, rows: &[BufferedRow]| {
            let rows: Vec<_> = rows.iter().map(BufferedRow::to_sql).collect();
            loader.load(connection, &row_keys(columns), &rows)
        };
        let mut rows = Vec::new();
        let mut bytes = 0;
        for meta in records {
            let marks = batch.origins[meta.origin].marks;
            batch.each_frame(position, batch.values(position, meta), |_, frame| {
                let row = BufferedRow::new(frame, columns, marks)?;
                bytes += row.memory();
                rows.push(row);
                if bytes >= MAX_BUFFERED_BYTES {
                    load(columns, &rows)?;
                    rows.clear();
                    bytes = 0;
                }
                Ok(())
            })?;
        }
        load(columns, &rows)
    }

    /// Writes them as the outbox keeps them. Returns how many records have rows.
    pub fn queue(self, spool: &mut Spool) -> io::Result<u64> {
        let Self { batch, records, position, columns } = self;
        let mut written_keys = None;
        let mut count = 0;
        for meta in records.iter().filter(|meta| !batch.values(position, meta).is_empty()) {
            let origin = &batch.origins[meta.origin];
            let record = QueuedRecord {
                sheet: origin.sheet.clone(),
                ordinal: meta.ordinal,
                document: origin.document,
                file: origin.file.to_string(),
                place: meta.place,
                marks: origin.marks,
            };
            Line::Record(record).push_to(spool)?;
            count += 1;
            batch.each_frame(position, batch.values(position, meta), |_, frame| {
                let row = BufferedRow::new(frame, columns, origin.marks)?;
                if written_keys.replace(columns.names.len()) != Some(columns.names.len()) {
                    let keys = row_keys(columns).iter().map(QueuedKey::new).collect();
                    Line::Keys(keys).push_to(spool)?;
                }
                Line::Row(QueuedRow::new(&row.to_sql())?).push_to(spool)
            })?;
        }
        Ok(count)
    }
}

fn row_keys(columns: &OutputColumns) -> Vec<RowKey<'_>> {
    let mut keys = Vec::new();
    for (name, rule) in columns.names.iter().zip(&columns.rules) {
        let mut key = RowKey { name, declared: None, derived: None, likely: None };
        match *rule {
            Some(ColumnRule::Declared(declared)) => key.declared = Some(declared),
            Some(ColumnRule::Derived(derived)) => key.derived = Some(derived),
            Some(ColumnRule::Likely(likely)) => key.likely = Some(likely),
            _ => {}
        }
        keys.push(key);
    }
    keys
}
