//! A database table as an output.
//!
//! The database keeps the ordinal of the last loaded record in the same transaction as the rows. If
//! the process dies between that commit and the journal's, the next attempt skips those records.

use std::io;
use std::mem;
use std::rc::Rc;

use recordmill_core::decimal::DecimalMarks;
use recordmill_engine::Error;
use recordmill_engine::transform::{RecordBatch, RecordMeta};
use recordmill_settings as settings;
use recordmill_transports::sql::{Address, Connection, RowKey, SqlRow, TableLoader};
use recordmill_writers::table::{
    ColumnRule, Flattener, OutputColumns, Row, TypedCells, text_cells,
};
use recordmill_writers::{Document, DocumentStart, Encoder, Writer, WriterOptions};

use super::connections::{Databases, SharedDatabase};
use super::plan::OutputPlan;
use super::target::{ScopeEnd, Table, Target};
use crate::adapters::Outcome;
use crate::context::JobContext;
use crate::error::{JobError, JobProfileError, JobResult};
use crate::journal::{PendingEntries, Provenance, Run};

/// Rows are sent to the database once they take about this much memory.
const MAX_BUFFERED_BYTES: usize = 4 << 20;
/// An estimate of the memory that a cell takes while it is loaded, besides its text.
const CELL_OVERHEAD_BYTES: usize = 64;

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

pub struct TableTarget {
    context: Rc<JobContext>,
    /// The output's position among those of its run.
    position: usize,
    database: SharedDatabase,
    loader: TableLoader,
    columns: OutputColumns,
    /// The name of each run since the last end, and of this output, in the table of progress.
    progress_keys: Vec<String>,
    /// The database had the records up to this ordinal when the run began.
    ordinal_at_start: u64,
    provenance: Provenance,
}

impl TableTarget {
    pub fn new(
        context: &Rc<JobContext>,
        position: usize,
        sql: &settings::Sql,
        plan: &OutputPlan,
        databases: &mut Databases,
    ) -> JobResult<Self> {
        if sql.table.text.split_once('{').is_some_and(|(_, rest)| rest.contains('}')) {
            let table = sql.table.written.clone();
            return Err(JobProfileError::PlaceholderInTable { table }.into());
        }
        let address = Address::parse(&sql.url.text, &context.settings().folder)
            .map_err(|error| Error::profile(error.to_string()))?;
        Ok(Self {
            context: context.clone(),
            position,
            database: databases.database_for(address, plan)?,
            loader: TableLoader::new(&sql.table.text, &sql.key),
            columns: OutputColumns::default(),
            progress_keys: Vec::new(),
            ordinal_at_start: 0,
            provenance: Provenance::new(&sql.table.written, 0, context.swap_space()),
        })
    }
}

impl Table for TableTarget {
    fn try_load(&mut self, batch: &RecordBatch, records: &[RecordMeta]) -> JobResult<()> {
        let mut database = self.database.borrow_mut();
        database.control(Connection::savepoint)?;
        let connection = database.connection()?;
        let stored = records.partition_point(|meta| meta.ordinal <= self.ordinal_at_start);
        let (Some(last), Some(progress_key)) =
            (records[stored..].last(), self.progress_keys.last())
        else {
            return Ok(());
        };

        let mut rows = Vec::new();
        let mut bytes = 0;
        for meta in &records[stored..] {
            let marks = batch.origins[meta.origin].marks;
            batch.each_frame(self.position, batch.values(self.position, meta), |_, frame| {
                let row = BufferedRow::new(frame, &mut self.columns, marks)?;
                bytes += row.memory();
                rows.push(row);
                if bytes >= MAX_BUFFERED_BYTES {
                    bytes = 0;
                    load_rows(&mut self.loader, connection, &self.columns, &mem::take(&mut rows))?;
                }
                Ok(())
            })?;
        }
        load_rows(&mut self.loader, connection, &self.columns, &rows)?;
        Ok(connection.set_progress(progress_key, last.ordinal)?)
    }

    fn keep(&mut self) -> JobResult<()> {
        self.database.borrow_mut().control(Connection::release_savepoint)
    }

    fn undo(&mut self) -> JobResult<()> {
        // The trial may have made the table, or a column.
        self.loader.forget();
        self.database.borrow_mut().control(Connection::undo_to_savepoint)
    }
}

fn load_rows(
    loader: &mut TableLoader,
    connection: &mut Connection,
    columns: &OutputColumns,
    rows: &[BufferedRow],
) -> io::Result<()> {
    let rows: Vec<_> = rows.iter().map(BufferedRow::to_sql).collect();
    let keys: Vec<_> = columns.names.iter().zip(&columns.rules).map(row_key).collect();
    loader.load(connection, &keys, &rows)
}

fn row_key<'a>((name, rule): (&'a String, &Option<ColumnRule>)) -> RowKey<'a> {
    match *rule {
        Some(ColumnRule::Declared(declared)) => {
            RowKey { name, declared: Some(declared), derived: None }
        }
        Some(ColumnRule::Derived(derived)) => {
            RowKey { name, declared: None, derived: Some(derived) }
        }
        _ => RowKey { name, declared: None, derived: None },
    }
}

impl Target for TableTarget {
    fn begin(&mut self, run: &Run) -> JobResult<()> {
        let journal = &self.context.journal;
        let mut database = self.database.borrow_mut();
        let is_first_of_group = self.progress_keys.is_empty();
        if is_first_of_group {
            self.loader.forget();
        }
        let table = &self.provenance.target;
        self.provenance.target_records = match database.record_counts.get(table) {
            Some(&count) => count,
            None => journal.count_records_in(table)?,
        };
        if !database.is_in_transaction() {
            database.connect(self.context.lock_wait.get())?;
        }
        self.columns = OutputColumns::new(&[], self.context.settings().limits.columns);

        let position = run.outputs[self.position].position;
        let key = format!("run {} {} {position}", journal.identity, run.id);
        // The journal notes that a run commits before any table does.
        self.ordinal_at_start = 0;
        if run.has_committed {
            database.control(|connection| {
                self.ordinal_at_start = connection.progress(&key)?;
                Ok(())
            })?;
        }
        self.progress_keys.push(key);
        Ok(())
    }

    /// The table has the records already, so only their origins are left to note.
    fn write(&mut self, batch: &RecordBatch, records: &[RecordMeta]) -> JobResult<()> {
        for meta in records {
            for _ in batch.values(self.position, meta) {
                self.provenance.add(&batch.origins[meta.origin].file, meta.place);
            }
        }
        Ok(())
    }

    fn prepare(&mut self, _scope_end: ScopeEnd) -> JobResult<()> {
        self.database.borrow_mut().connection().map(drop)
    }

    fn take_entries(&mut self) -> PendingEntries {
        let Provenance { target, target_records, .. } = &self.provenance;
        self.database.borrow_mut().record_counts.insert(target.clone(), *target_records);
        self.provenance.take_entries()
    }

    fn commit(&mut self) -> JobResult<()> {
        self.database.borrow_mut().commit()
    }

    fn end(&mut self, outcome: Outcome) -> JobResult<()> {
        drop(self.take_entries());
        let mut database = self.database.borrow_mut();
        database.rollback();
        database.record_counts.clear();
        let keys = self.progress_keys.drain(..);
        if outcome == Outcome::Success {
            database.forget_progress(keys);
        }
        Ok(())
    }

    fn as_table(&mut self) -> Option<&mut dyn Table> {
        Some(self)
    }
}
