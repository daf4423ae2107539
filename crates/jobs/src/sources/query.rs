//! The rows of a database query, as one input for each time that the query runs.
//!
//! The rows are copied to a file first, so that an interrupted run can go on with the very same
//! ones. The cleanup call runs `input.after`, which marks or deletes them in the database.

use std::io::{self, BufRead, BufReader, BufWriter, Write};
use std::mem;
use std::rc::Rc;

use recordmill_core::{JsonCursor, JsonKind, same_name};
use recordmill_engine::input::InputSource;
use recordmill_engine::read::write_rows;
use recordmill_engine::{Error, Input, Profile, Reader};
use recordmill_settings::Scalar;
use recordmill_transports::sql::{Address, Connection};
use tempfile::NamedTempFile;

use crate::adapters::{Item, Next, Outcome, Source};
use crate::context::JobContext;
use crate::error::{JobError, JobResult};
use crate::event::EventName;

pub struct QuerySource {
    context: Rc<JobContext>,
    address: Address,
    /// Whether the rows of a run that fails are left in the database as they are.
    rolls_back: bool,
    /// Keeps the file of the latest rows alive while their run reads it.
    rows: Option<NamedTempFile>,
    /// Whether the last call gave rows, so that a pause comes before the next query.
    owes_pause: bool,
}

impl QuerySource {
    pub fn new(context: &Rc<JobContext>) -> JobResult<Self> {
        let settings = context.settings();
        let url = settings.input.url.as_ref().map_or("", |url| &url.text);
        let address = Address::parse(url, &settings.folder)
            .map_err(|error| Error::profile(error.to_string()))?;
        Ok(Self {
            context: context.clone(),
            address,
            rolls_back: true,
            rows: None,
            owes_pause: false,
        })
    }

    /// Whether the file of rows begins with the names of the columns.
    fn has_header(&self) -> bool {
        let settings = self.context.settings();
        settings.input.header.unwrap_or(settings.nodes.is_empty())
    }

    /// The name of the input. An address from the environment is not shown.
    fn input_name(&self) -> String {
        match &self.context.settings().input.url {
            Some(url) if url.written != url.text => "query".into(),
            _ => self.address.name(),
        }
    }

    fn run_query(&self, rows: &NamedTempFile) -> io::Result<()> {
        let mut out = BufWriter::new(rows.as_file());
        write_rows(&self.address, self.context.settings(), &mut out)?;
        out.flush()
    }

    fn has_rows(&self, rows: &NamedTempFile) -> io::Result<bool> {
        let mut lines = BufReader::new(rows.reopen()?).split(b'\n');
        if self.has_header() {
            lines.next();
        }
        Ok(lines.next().is_some())
    }

    /// Runs `statement` once for each row, with the values of `input.after_columns`.
    fn run_for_each_row(
        &self,
        connection: &mut Connection,
        statement: &str,
        item: &Item,
    ) -> JobResult<()> {
        let columns = &self.context.settings().input.after_columns;
        let rows = Input { name: item.name.clone(), source: InputSource::Rows(item.path.clone()) };
        let mut reader = Reader::new([rows], &Profile::new().header(self.has_header()))?;
        connection.begin()?;
        let mut unchanged_rows = 0_u64;
        while let Some(record) = reader.next_record()? {
            let row = record.json()?;
            let values = columns.iter().map(|column| column_value(row.as_bytes(), column));
            let values = values.collect::<JobResult<Vec<_>>>()?;
            if connection.execute(statement, &values)? == 0 {
                unchanged_rows += 1;
            }
        }
        if unchanged_rows > 0 {
            let message = format!(
                "input.after has changed nothing for {unchanged_rows} of the rows, so they may \
                 come again"
            );
            self.context.log(EventName::After, None, message);
        }
        Ok(connection.commit()?)
    }
}

impl Source for QuerySource {
    fn begin(&mut self, rollback: bool) -> io::Result<bool> {
        self.rolls_back = rollback;
        Ok(true)
    }

    fn next(&mut self) -> io::Result<Next> {
        let poll_interval = self.context.poll_interval();
        let pause = poll_interval.map_or(Next::End, Next::Wait);
        if mem::take(&mut self.owes_pause) {
            return Ok(pause);
        }
        let rows = NamedTempFile::new_in(&self.context.journal.scratch)?;
        if let Err(error) = self.run_query(&rows) {
            if poll_interval.is_none() {
                return Err(error);
            }
            // A database that is away for a while does not end a job that polls it.
            self.context.log(EventName::Retry, None, format!("{}: {error}", self.input_name()));
            return Ok(pause);
        }
        if !self.has_rows(&rows)? {
            return Ok(pause);
        }
        let item = Item::new(self.input_name(), rows.path());
        self.rows = Some(rows);
        self.owes_pause = true;
        Ok(Next::Item(item))
    }

    fn cleanup(&mut self, item: &Item, outcome: Outcome) -> io::Result<()> {
        let input = &self.context.settings().input;
        let Some(statement) = &input.after else { return Ok(()) };
        let rows_are_consumed = match outcome {
            Outcome::Success => true,
            Outcome::Failure => !self.rolls_back,
            Outcome::Stopped => false,
        };
        if !rows_are_consumed {
            return Ok(());
        }
        let mut connection = Connection::open(&self.address)?;
        if input.after_columns.is_empty() {
            return connection.batch(statement);
        }
        Ok(self.run_for_each_row(&mut connection, statement, item)?)
    }
}

/// A value of a row in JSON, with the type that the database gave it.
fn column_value(row: &[u8], column: &str) -> JobResult<Scalar> {
    let mut cursor = JsonCursor::new(row);
    cursor.value();
    while let Some((name, value)) = cursor.member() {
        if value.kind != JsonKind::Null
            && same_name(&String::from_utf8_lossy(cursor.text(name)), column)
        {
            let text = String::from_utf8_lossy(cursor.text(value)).into();
            return Ok(Scalar { text, is_text: value.kind == JsonKind::Text });
        }
    }
    Err(JobError::MissingAfterColumn { column: column.into() })
}
