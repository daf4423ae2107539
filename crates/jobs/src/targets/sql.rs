//! A table as an output. The database keeps the output's mark in the same transaction as its rows.

use std::cell::RefCell;
use std::io;
use std::rc::Rc;
use std::sync::Arc;

use recordmill_settings as settings;
use recordmill_settings::{Commit, Limits, OnFailure};
use recordmill_transports::sql::{Address, Connection, SqlRow, TableLoader};
use recordmill_writers::table::{Flattener, OutputColumns, ROW, TypedCells, cells};
use recordmill_writers::{Document, DocumentStart, Encoder, Writer};

use super::{Record, Target};
use crate::context::JobContext;
use crate::journal::{Mark, Run};
use crate::pending_entries::{PendingEntries, Trail};
use crate::{JobResult, Outcome};
use recordmill_engine::Error;
use recordmill_engine::read::RecordPlace;
use recordmill_engine::transform::ChunkRange;

const BUFFERED: usize = 1 << 20;

pub struct Rows(Flattener<TypedCells>);

impl Rows {
    pub fn new(limits: &Limits) -> Self {
        Self(Flattener::new(TypedCells::UNLIMITED, &Default::default(), limits).shallow())
    }
}

impl Writer for Rows {
    fn encoder(&self) -> Box<dyn Encoder> {
        Box::new(self.0.clone())
    }

    fn document(&self, _: DocumentStart<'_>) -> io::Result<Box<dyn Document>> {
        Err(io::Error::other("rows for a table make no document"))
    }
}

type Link = Rc<RefCell<Option<Connection>>>;

/// SQLite takes one writer at a time, so outputs to one file share their connection.
pub type Shared = (Address, (Commit, OnFailure), Link);

/// A record that is not in the table yet, with the cells of each of its rows and their columns.
struct Pending {
    mark: Mark,
    file: Arc<str>,
    place: RecordPlace,
    rows: Vec<(Vec<usize>, Vec<u8>)>,
}

pub struct Loader {
    shop: Rc<JobContext>,
    at: usize,
    address: Address,
    name: String,
    link: Link,
    table: Option<TableLoader>,
    key: String,
    /// What the database had when the run began, and what it has been given since.
    found: u64,
    loaded: Mark,
    columns: OutputColumns,
    pending: Vec<Pending>,
    size: usize,
    trail: Trail,
    /// Whether a record has been refused, and whether the transaction is lost too.
    has_failed: bool,
    is_lost: bool,
}

impl Loader {
    pub fn new(
        shop: &Rc<JobContext>,
        at: usize,
        sql: &settings::Sql,
        output: &settings::Output,
        shared: &mut Vec<Shared>,
    ) -> Result<Self, Error> {
        if sql.table.text.split_once('{').is_some_and(|(_, rest)| rest.contains('}')) {
            return Err(Error::profile(format!(
                "table = \"{}\": only a file's name takes placeholders; give each table an \
                 [[output]] of its own",
                sql.table.written
            )));
        }
        let (address, scope) = (
            Address::parse(&sql.url.text, &shop.settings().folder).map_err(Error::profile)?,
            (output.commit, output.on_failure),
        );
        let link = match shared
            .iter()
            .find(|other| other.0 == address && matches!(address, Address::Sqlite(_)))
        {
            Some(other) if other.1 != scope => {
                return Err(Error::profile(
                    "outputs to one SQLite file share a transaction, so they need the same `commit` and `on_failure`",
                ));
            }
            Some(other) => other.2.clone(),
            None => Link::default(),
        };
        shared.push((address.clone(), scope, link.clone()));
        Ok(Self {
            shop: shop.clone(),
            at,
            address,
            name: sql.table.text.clone(),
            link,
            table: None,
            key: String::new(),
            found: 0,
            loaded: Mark::default(),
            columns: OutputColumns::default(),
            pending: Vec::new(),
            size: 0,
            trail: Trail::new(&sql.table.written, 0, &shop.compiled.space),
            has_failed: false,
            is_lost: false,
        })
    }

    /// The outer error is that of a transaction that is lost.
    fn load(&mut self, records: &[Pending]) -> io::Result<io::Result<()>> {
        let mut link = self.link.borrow_mut();
        let (Some(connection), Some(table), Some(last)) =
            (link.as_mut(), &mut self.table, records.last())
        else {
            return Ok(Ok(()));
        };
        let new = records
            .iter()
            .filter(|record| record.mark.ordinal > self.found)
            .flat_map(|record| &record.rows);
        let rows: Vec<SqlRow<'_>> =
            new.map(|(places, row)| places.iter().copied().zip(cells(row)).collect()).collect();
        let loaded = connection.atomically(|connection| {
            table.load(connection, &self.columns.names, &rows)?;
            connection.set_progress(&self.key, last.mark.ordinal.max(self.found))
        })?;
        match loaded {
            Ok(()) => {
                records.iter().for_each(|record| {
                    record.rows.iter().for_each(|_| self.trail.add(&record.file, record.place))
                });
                self.loaded = last.mark;
            }
            Err(_) => table.forget(),
        }
        Ok(loaded)
    }

    /// If the table refuses, halves are tried, to name the record and to keep all before it.
    fn flush(&mut self) -> JobResult<()> {
        let pending = std::mem::take(&mut self.pending);
        let (mut rest, mut len) = (&pending[..], pending.len());
        self.size = 0;
        while !rest.is_empty() {
            match self.load(&rest[..len]).inspect_err(|_| self.is_lost = true)? {
                Ok(()) => (rest, len) = (&rest[len..], len.min(rest.len() - len)),
                Err(_) if len > 1 => len /= 2,
                Err(cause) => {
                    self.has_failed = true;
                    return Err(format!(
                        "{cause} (the record at {}:{}, byte {})",
                        rest[0].file, rest[0].place.line, rest[0].place.start
                    )
                    .into());
                }
            }
        }
        Ok(())
    }
}

impl Target for Loader {
    fn begin(&mut self, run: &Run) -> JobResult<()> {
        (self.has_failed, self.is_lost, self.loaded) = (false, true, Mark::default());
        let mut link = self.link.borrow_mut();
        link.take_if(|connection| !connection.is_sound());
        let connection = match &mut *link {
            Some(connection) => connection,
            none => none.insert(Connection::open(&self.address)?),
        };
        connection.prepare_progress()?;
        self.key = format!("run {} {} {}", self.shop.journal.identity, run.id, self.at);
        (self.found, self.table, self.is_lost) =
            (connection.progress(&self.key)?, Some(TableLoader::new(&self.name)), false);
        self.columns = OutputColumns::new(Vec::new(), self.shop.settings().limits.columns);
        let query = "SELECT coalesce((SELECT position + count FROM trails WHERE target = ? ORDER BY position DESC LIMIT 1), 0)";
        self.trail.position = self.shop.journal.count(query, [&self.trail.target])?;
        Ok(())
    }

    fn take(&mut self, Record { work, meta, origin, mark }: &Record<'_>) -> JobResult<()> {
        let mut rows = Vec::new();
        work.each_frame(self.at, meta.values.clone(), |kind, frame| {
            if kind != ROW {
                return self.columns.begin_row(frame);
            }
            self.size += frame.len() + 64 * self.columns.cell_columns.len();
            rows.push((self.columns.cell_columns.clone(), frame.into()));
            Ok(())
        })?;
        self.size += size_of::<Pending>();
        self.pending.push(Pending {
            mark: *mark,
            file: origin.file.clone(),
            place: meta.place,
            rows,
        });
        if self.size >= BUFFERED { self.flush() } else { Ok(()) }
    }

    fn end_chunk(&mut self, _: ChunkRange) -> JobResult<()> {
        self.flush()
    }

    fn prepare(&mut self, _: bool) -> JobResult<()> {
        if self.is_lost { Err("its transaction is lost".into()) } else { self.flush() }
    }

    fn commit(&mut self, _: Outcome) -> JobResult<()> {
        Ok(self
            .link
            .borrow_mut()
            .as_mut()
            .map_or(Ok(()), Connection::commit)
            .inspect_err(|_| self.is_lost = true)?)
    }

    fn is_final(&self) -> bool {
        true
    }

    fn reached(&self) -> Option<Mark> {
        self.has_failed.then_some(self.loaded)
    }

    fn accept(&mut self) -> PendingEntries {
        self.trail.finish()
    }

    fn end(&mut self, outcome: Outcome) -> JobResult<()> {
        (self.pending, self.size) = (Vec::new(), 0);
        self.accept();
        if let Some(connection) = self.link.borrow_mut().as_mut() {
            connection.rollback();
            // The journal has the mark now. One that stays behind does no harm.
            if outcome == Outcome::Success {
                let _ = connection.set_progress(&self.key, 0);
            }
        }
        Ok(())
    }
}
