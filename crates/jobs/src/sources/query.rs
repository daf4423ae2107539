//! A query. Its rows are copied to a file first, so that a run can go on with the very same ones.

use std::io::{self, BufWriter, Write};
use std::rc::Rc;

use recordmill_core::{JsonCursor, JsonKind, same_name};
use recordmill_settings::Scalar;
use recordmill_transports::sql::{Address, Connection};
use tempfile::NamedTempFile;

use crate::context::JobContext;
use crate::{Item, Next, Outcome, Source};
use recordmill_engine::read::write_rows;
use recordmill_engine::{Error, Input, Profile, Reader, input};

pub struct Query {
    shop: Rc<JobContext>,
    address: Address,
    rollback: bool,
    rows: Option<NamedTempFile>,
    has_run: bool,
}

impl Query {
    pub fn new(shop: &Rc<JobContext>) -> Result<Self, Error> {
        let url = shop.settings().input.url.as_ref().map_or("", |url| &url.text);
        Ok(Self {
            shop: shop.clone(),
            address: Address::parse(url, &shop.settings().folder).map_err(Error::profile)?,
            rollback: true,
            rows: None,
            has_run: false,
        })
    }

    fn has_header(&self) -> bool {
        self.shop.settings().input.header.unwrap_or(self.shop.settings().nodes.is_empty())
    }

    fn name(&self) -> String {
        let url = self.shop.settings().input.url.as_ref().filter(|url| url.written != url.text);
        url.map_or_else(|| self.address.name(), |_| "query".into())
    }
}

impl Source for Query {
    fn begin(&mut self, rollback: bool) -> io::Result<bool> {
        self.rollback = rollback;
        Ok(true)
    }

    fn next(&mut self) -> io::Result<Next> {
        let poll = self.shop.settings().input.poll.filter(|_| !self.shop.once);
        let pause = poll.map_or(Next::End, |poll| Next::Wait(poll.0));
        if std::mem::take(&mut self.has_run) {
            return Ok(pause);
        }
        let rows = NamedTempFile::new_in(&self.shop.journal.scratch)?;
        let mut out = BufWriter::new(rows.as_file());
        let written =
            write_rows(&self.address, self.shop.settings(), &mut out).and_then(|()| out.flush());
        drop(out);
        match written {
            // A database that is away for a while does not end a job that polls it.
            Err(cause) if poll.is_some() => {
                self.shop.log("warning", "retry", None, format!("{}: {cause}", self.name()));
                return Ok(pause);
            }
            other => other?,
        }
        if io::BufRead::split(io::BufReader::new(rows.reopen()?), b'\n')
            .nth(self.has_header().into())
            .is_none()
        {
            return Ok(pause);
        }
        self.has_run = true;
        Ok(Next::Item(Item::new(self.name(), self.rows.insert(rows).path())))
    }

    fn cleanup(&mut self, item: &Item, outcome: Outcome) -> io::Result<()> {
        let input = &self.shop.settings().input;
        let is_due = outcome == Outcome::Success || outcome == Outcome::Failure && !self.rollback;
        let Some(statement) = input.after.as_ref().filter(|_| is_due) else { return Ok(()) };
        let mut connection = Connection::open(&self.address)?;
        if input.after_columns.is_empty() {
            return connection.batch(statement);
        }
        let rows =
            Input { name: item.name.clone(), source: input::InputSource::Rows(item.path.clone()) };
        let mut reader = Reader::new([rows], &Profile::new().header(self.has_header()))
            .map_err(io::Error::other)?;
        connection.begin()?;
        let mut untouched = 0;
        while let Some(record) = reader.next_record().map_err(io::Error::other)? {
            let row = record.json().map_err(io::Error::other)?;
            let values = input
                .after_columns
                .iter()
                .map(|column| cell(row.as_bytes(), column))
                .collect::<io::Result<Vec<_>>>()?;
            untouched += u64::from(connection.execute(statement, &values)? == 0);
        }
        if untouched > 0 {
            self.shop.log("warning", "after", None, format!("input.after has changed nothing for {untouched} of the rows, so they may come again"));
        }
        connection.commit()
    }
}

/// A row's value, with the type that the database gave it.
fn cell(row: &[u8], column: &str) -> io::Result<Scalar> {
    let mut pull = JsonCursor::new(row);
    pull.value();
    while let Some((name, value)) = pull.member() {
        if value.kind != JsonKind::Null
            && same_name(&String::from_utf8_lossy(pull.text(name)), column)
        {
            return Ok(Scalar {
                text: String::from_utf8_lossy(pull.text(value)).into(),
                is_text: value.kind == JsonKind::Text,
            });
        }
    }
    Err(io::Error::other(format!("input.after_columns: a row has no value in `{column}`")))
}
