//! A database table as an output.
//!
//! The database keeps the ordinal of the last loaded record in the same transaction as the rows. If
//! the process dies between that commit and the journal's, the next attempt skips those records.

use std::io;
use std::mem;
use std::rc::Rc;
use std::sync::Arc;

use recordmill_core::decimal::DecimalMarks;
use recordmill_engine::Error;
use recordmill_engine::read::RecordPlace;
use recordmill_engine::transform::ChunkRange;
use recordmill_settings as settings;
use recordmill_transports::sql::{Address, Connection, RowKey, SqlRow, TableLoader};
use recordmill_writers::table::{
    ColumnRule, Flattener, OutputColumns, Row, TypedCells, text_cells,
};
use recordmill_writers::{Document, DocumentStart, Encoder, Writer, WriterOptions};

use super::connections::{LazyConnection, SharedConnections};
use super::target::{MappedRecord, ScopeEnd, Target};
use crate::adapters::Outcome;
use crate::context::JobContext;
use crate::error::{JobError, JobProfileError, JobResult};
use crate::journal::{OutputProgress, PendingEntries, Provenance, Run};

/// Records are loaded once they take about this much memory.
const MAX_BUFFERED_BYTES: usize = 1 << 20;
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

/// A record that is not in the table yet.
struct BufferedRecord {
    progress: OutputProgress,
    file: Arc<str>,
    place: RecordPlace,
    rows: Vec<BufferedRow>,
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

/// What the table has done with some records, in a transaction that is still sound.
enum LoadResult {
    Loaded,
    Refused(io::Error),
}

pub struct TableTarget {
    context: Rc<JobContext>,
    /// The output's position among those of its run.
    position: usize,
    address: Address,
    table_name: String,
    connection: LazyConnection,
    loader: Option<TableLoader>,
    /// Names this run and output in the database's table of progress.
    progress_key: String,
    /// The database had the records up to this ordinal when the run began.
    ordinal_at_start: u64,
    /// How far the database has been given records since.
    loaded: OutputProgress,
    columns: OutputColumns,
    buffer: Vec<BufferedRecord>,
    buffered_bytes: usize,
    provenance: Provenance,
    has_refused_record: bool,
    is_transaction_lost: bool,
}

impl TableTarget {
    pub fn new(
        context: &Rc<JobContext>,
        position: usize,
        sql: &settings::Sql,
        output: &settings::Output,
        connections: &mut SharedConnections,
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
            connection: connections.connection_for(&address, output)?,
            address,
            table_name: sql.table.text.clone(),
            loader: None,
            progress_key: String::new(),
            ordinal_at_start: 0,
            loaded: OutputProgress::default(),
            columns: OutputColumns::default(),
            buffer: Vec::new(),
            buffered_bytes: 0,
            provenance: Provenance::new(&sql.table.written, 0, context.swap_space()),
            has_refused_record: false,
            is_transaction_lost: false,
        })
    }

    /// Connects if need be, and asks the database how far this run has come.
    fn read_stored_progress(&self) -> io::Result<u64> {
        let mut slot = self.connection.borrow_mut();
        slot.take_if(|connection| !connection.is_sound());
        let connection = match &mut *slot {
            Some(connection) => connection,
            empty => empty.insert(Connection::open(&self.address)?),
        };
        connection.prepare_progress()?;
        connection.progress(&self.progress_key)
    }

    /// Runs `work` and notes `progress`, both or neither. An error means that the transaction is lost.
    fn load_atomically(
        &mut self,
        progress: OutputProgress,
        work: impl FnOnce(&mut RowLoader<'_>) -> io::Result<()>,
    ) -> io::Result<LoadResult> {
        let mut slot = self.connection.borrow_mut();
        let Some(connection) = slot.as_mut() else { return Ok(LoadResult::Loaded) };
        let Some(loader) = &mut self.loader else { return Ok(LoadResult::Loaded) };
        let reached = progress.ordinal.max(self.ordinal_at_start);
        let result = connection.atomically(|connection| {
            work(&mut RowLoader { connection, loader, columns: &mut self.columns })?;
            connection.set_progress(&self.progress_key, reached)
        });
        match result {
            Ok(Ok(())) => {
                self.loaded = progress;
                Ok(LoadResult::Loaded)
            }
            Ok(Err(error)) => {
                // The rollback may have undone a table or a column that the loader had made.
                loader.forget();
                Ok(LoadResult::Refused(error))
            }
            Err(error) => {
                self.is_transaction_lost = true;
                Err(error)
            }
        }
    }

    /// Loads all of `records` or none.
    fn load(&mut self, records: &[BufferedRecord]) -> io::Result<LoadResult> {
        let Some(last) = records.last() else { return Ok(LoadResult::Loaded) };
        let stored = self.ordinal_at_start;
        let new_records = records.iter().filter(|record| record.progress.ordinal > stored);
        let rows = new_records.flat_map(|record| &record.rows);
        let result = self.load_atomically(last.progress, |loader| loader.load(rows))?;
        if let LoadResult::Loaded = result {
            for record in records {
                for _ in &record.rows {
                    self.provenance.add(&record.file, record.place);
                }
            }
        }
        Ok(result)
    }

    /// Loads a record with more rows than the buffer takes, piece by piece, but whole or not at all.
    fn load_large_record(&mut self, record: &MappedRecord<'_>) -> JobResult<()> {
        let MappedRecord { batch, meta, origin, progress } = *record;
        let position = self.position;
        let is_stored = progress.ordinal <= self.ordinal_at_start;
        let mut row_count = 0;
        let result = self.load_atomically(progress, |loader| {
            let mut rows = Vec::new();
            let mut bytes = 0;
            batch.each_frame(position, meta.values.clone(), |_, frame| {
                row_count += 1;
                if is_stored {
                    return Ok(());
                }
                let row = BufferedRow::new(frame, loader.columns, origin.marks)?;
                bytes += row.memory();
                rows.push(row);
                if bytes >= MAX_BUFFERED_BYTES {
                    loader.load(&mem::take(&mut rows))?;
                    bytes = 0;
                }
                Ok(())
            })?;
            loader.load(&rows)
        })?;
        if let LoadResult::Refused(source) = result {
            return Err(self.refusal(source, &origin.file, meta.place));
        }
        for _ in 0..row_count {
            self.provenance.add(&origin.file, meta.place);
        }
        Ok(())
    }

    fn refusal(&mut self, source: io::Error, file: &Arc<str>, place: RecordPlace) -> JobError {
        self.has_refused_record = true;
        JobError::RowRefused { source, file: file.clone(), line: place.line, byte: place.start }
    }

    /// Loads the buffer. If the table refuses, halves are tried, to name the record at fault and to
    /// keep all before it.
    fn flush(&mut self) -> JobResult<()> {
        let buffer = mem::take(&mut self.buffer);
        self.buffered_bytes = 0;
        let mut remaining = &buffer[..];
        let mut count = remaining.len();
        while let Some(first) = remaining.first() {
            match self.load(&remaining[..count])? {
                LoadResult::Loaded => {
                    remaining = &remaining[count..];
                    count = count.min(remaining.len());
                }
                LoadResult::Refused(_) if count > 1 => count /= 2,
                LoadResult::Refused(source) => {
                    return Err(self.refusal(source, &first.file, first.place));
                }
            }
        }
        Ok(())
    }
}

/// Puts rows into the table, inside a savepoint.
struct RowLoader<'a> {
    connection: &'a mut Connection,
    loader: &'a mut TableLoader,
    columns: &'a mut OutputColumns,
}

impl RowLoader<'_> {
    fn load<'r>(&mut self, rows: impl IntoIterator<Item = &'r BufferedRow>) -> io::Result<()> {
        let rows: Vec<_> = rows.into_iter().map(BufferedRow::to_sql).collect();
        let keys: Vec<_> =
            self.columns.names.iter().zip(&self.columns.rules).map(row_key).collect();
        self.loader.load(self.connection, &keys, &rows)
    }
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
        self.has_refused_record = false;
        self.loaded = OutputProgress::default();
        self.progress_key = format!("run {} {} {}", journal.identity, run.id, self.position);
        // Nothing can be committed unless the database answers.
        self.is_transaction_lost = true;
        self.ordinal_at_start = self.read_stored_progress()?;
        self.is_transaction_lost = false;
        self.loader = Some(TableLoader::new(&self.table_name));
        self.columns = OutputColumns::new(&[], self.context.settings().limits.columns);
        self.provenance.target_records = journal.count_records_in(&self.provenance.target)?;
        Ok(())
    }

    fn write(&mut self, record: &MappedRecord<'_>) -> JobResult<()> {
        let MappedRecord { batch, meta, origin, progress } = *record;
        let mut rows = Vec::new();
        let mut bytes = size_of::<BufferedRecord>();
        batch.each_frame(self.position, meta.values.clone(), |_, frame| {
            if bytes < MAX_BUFFERED_BYTES {
                let row = BufferedRow::new(frame, &mut self.columns, origin.marks)?;
                bytes += row.memory();
                rows.push(row);
            }
            Ok(())
        })?;
        if bytes >= MAX_BUFFERED_BYTES {
            self.flush()?;
            return self.load_large_record(record);
        }
        let file = origin.file.clone();
        self.buffer.push(BufferedRecord { progress, file, place: meta.place, rows });
        self.buffered_bytes += bytes;
        if self.buffered_bytes >= MAX_BUFFERED_BYTES {
            self.flush()?;
        }
        Ok(())
    }

    fn end_chunk(&mut self, _range: ChunkRange) -> JobResult<()> {
        self.flush()
    }

    fn prepare(&mut self, _scope_end: ScopeEnd) -> JobResult<()> {
        if self.is_transaction_lost {
            return Err(JobError::TransactionLost);
        }
        self.flush()
    }

    fn commit(&mut self, _outcome: Outcome) -> JobResult<()> {
        if let Some(connection) = self.connection.borrow_mut().as_mut()
            && let Err(error) = connection.commit()
        {
            self.is_transaction_lost = true;
            return Err(error.into());
        }
        Ok(())
    }

    fn is_commit_final(&self) -> bool {
        true
    }

    fn partial_progress(&self) -> Option<OutputProgress> {
        self.has_refused_record.then_some(self.loaded)
    }

    fn finish_scope(&mut self) -> PendingEntries {
        self.provenance.take_entries()
    }

    fn end(&mut self, outcome: Outcome) -> JobResult<()> {
        self.buffer = Vec::new();
        self.buffered_bytes = 0;
        drop(self.finish_scope());
        if let Some(connection) = self.connection.borrow_mut().as_mut() {
            connection.rollback();
            // The journal has the progress now. A row that stays in the database does no harm.
            if outcome == Outcome::Success {
                let _ = connection.set_progress(&self.progress_key, 0);
            }
        }
        Ok(())
    }
}
