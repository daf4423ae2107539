//! Reads the queued rows of one table, record by record, and can go back to try fewer.

use std::fs::File;
use std::io::{self, BufReader, Seek, SeekFrom};

use recordmill_core::decimal::DecimalMarks;
use recordmill_transports::sql::{Connection, TableLoader};

use crate::queued_rows::{Line, MAX_BUFFERED_BYTES, QueuedKey, QueuedRecord, QueuedRow};

pub struct RowCursor {
    body: BufReader<File>,
    keys: Vec<QueuedKey>,
    /// The record whose rows come next.
    pub record: Option<QueuedRecord>,
    /// The ordinal of the latest record that has been read.
    pub last_ordinal: u64,
}

/// A place that a cursor can go back to.
pub struct CursorMark {
    offset: u64,
    record: Option<QueuedRecord>,
}

impl RowCursor {
    pub fn new(body: File) -> io::Result<Self> {
        let mut cursor =
            Self { body: BufReader::new(body), keys: Vec::new(), record: None, last_ordinal: 0 };
        cursor.next_row()?;
        Ok(cursor)
    }

    pub fn mark(&mut self) -> io::Result<CursorMark> {
        Ok(CursorMark { offset: self.body.stream_position()?, record: self.record.clone() })
    }

    pub fn go_back(&mut self, mark: CursorMark) -> io::Result<()> {
        self.record = mark.record;
        self.body.seek(SeekFrom::Start(mark.offset)).map(drop)
    }

    pub fn skip_through(&mut self, ordinal: u64) -> io::Result<()> {
        while self.marks_up_to(ordinal).is_some() {
            self.next_row()?;
        }
        Ok(())
    }

    pub fn load_through(
        &mut self,
        ordinal: u64,
        loader: &mut TableLoader,
        connection: &mut Connection,
    ) -> io::Result<()> {
        while self.marks_up_to(ordinal).is_some() {
            let mut rows = Vec::new();
            let mut bytes = 0;
            while bytes < MAX_BUFFERED_BYTES
                && let Some(marks) = self.marks_up_to(ordinal)
            {
                if let Some(row) = self.next_row()? {
                    bytes += row.memory();
                    rows.push((row, marks));
                }
            }
            let keys: Vec<_> = self.keys.iter().map(QueuedKey::to_sql).collect();
            let rows: Vec<_> = rows.iter().map(|(row, marks)| row.to_sql(*marks)).collect();
            loader.load(connection, &keys, &rows)?;
        }
        Ok(())
    }

    /// The decimal marks of the present record, unless that comes after `ordinal`.
    fn marks_up_to(&self, ordinal: u64) -> Option<DecimalMarks> {
        let record = self.record.as_ref().filter(|record| record.ordinal <= ordinal)?;
        Some(record.marks)
    }

    /// Gives the present record's next row. After its last, the cursor moves to the next record.
    fn next_row(&mut self) -> io::Result<Option<QueuedRow<'static>>> {
        loop {
            match Line::read_from(&mut self.body)? {
                Some(Line::Keys(keys)) => self.keys = keys,
                Some(Line::Row(row)) => return Ok(Some(row)),
                Some(Line::Record(record)) => {
                    self.last_ordinal = self.last_ordinal.max(record.ordinal);
                    self.record = Some(record);
                    return Ok(None);
                }
                None => {
                    self.record = None;
                    return Ok(None);
                }
            }
        }
    }
}
