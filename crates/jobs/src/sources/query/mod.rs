//! The rows of a database query, as one input for each time that the query runs.
//!
//! The rows are copied to a file first, so that an interrupted run can go on with the very same
//! ones. Releasing them runs `input.after`.

mod after;

use std::io::{BufRead, BufReader, BufWriter, Write};
use std::mem;
use std::path::PathBuf;
use std::rc::Rc;
use std::time::Duration;

use recordmill_engine::Error;
use recordmill_engine::read::write_rows;
use recordmill_settings::{Commit, OnFailure};
use recordmill_transports::sql::Address;
use tempfile::NamedTempFile;

use super::contract::{ClaimedItem, ItemSource, Offer, Repetition};
use super::kept::KeptInputs;
use crate::adapters::{Item, Outcome};
use crate::clock::backoff;
use crate::context::JobContext;
use crate::error::{JobError, JobResult, Recovery};
use crate::event::EventName;
use crate::journal::{Journal, Run};
use crate::run_state::RunKind;

pub struct QuerySource {
    context: Rc<JobContext>,
    address: Address,
    /// The time between two queries, unless there is only one.
    poll_interval: Option<Duration>,
    /// Whether rows that were all rejected get another chance, even if nothing has changed.
    is_replay: bool,
    kept: KeptInputs,
    /// Keeps the file of the latest rows alive while their run reads it.
    rows: Option<NamedTempFile>,
    /// Whether the latest rows have been marked.
    are_marked: bool,
    /// Whether the last call gave rows, so that a pause comes before the next query.
    owes_pause: bool,
    /// Whether the query must not run, because it would give delivered rows again.
    is_blocked: bool,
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
            poll_interval: settings.input.poll.filter(|_| !context.once).map(|period| period.0),
            is_replay: false,
            kept: KeptInputs::new(Journal::next_unfinished_query_run),
            rows: None,
            are_marked: false,
            owes_pause: false,
            is_blocked: false,
        })
    }

    /// A source that runs the query once, for the sake of its rejected rows.
    pub fn for_replay(context: &Rc<JobContext>) -> JobResult<Self> {
        Ok(Self { poll_interval: None, is_replay: true, ..Self::new(context)? })
    }

    /// Marks the rows of a rejected record as taken, so that the query does not give them again.
    pub fn take_held_rows(&self, reject: u64) -> JobResult<()> {
        after::mark_held_rows(&self.context, &self.address, reject)
    }

    /// The name of the input. An address from the environment is not shown.
    fn input_name(&self) -> String {
        match &self.context.settings().input.url {
            Some(url) if url.written != url.text => "query".into(),
            _ => self.address.name(),
        }
    }

    /// Gives the file of the rows, unless there are none.
    fn run_query(&self) -> JobResult<Option<NamedTempFile>> {
        let settings = self.context.settings();
        let rows = NamedTempFile::new_in(&self.context.journal.scratch)?;
        let mut out = BufWriter::new(rows.reopen()?);
        write_rows(&self.address, settings, &mut out)?;
        out.flush()?;
        let mut lines = BufReader::new(rows.reopen()?).split(b'\n');
        if after::has_header(settings) {
            lines.next();
        }
        if lines.next().is_none() {
            return Ok(None);
        }
        after::check_keys(&self.context, rows.path())?;
        Ok(Some(rows))
    }

    /// A database that is away for a while is tried again. A job that polls it gets `None` for any
    /// error, and goes on with its next poll.
    fn with_retries<T>(&self, work: impl Fn() -> JobResult<T>) -> JobResult<Option<T>> {
        let retry = &self.context.settings().retry;
        let mut failures = 0;
        loop {
            let error = match work() {
                Ok(result) => return Ok(Some(result)),
                Err(error) => error,
            };
            failures += 1;
            let may_retry = error.recovery() != Recovery::None && failures < retry.attempts.get();
            if self.poll_interval.is_none() && (!may_retry || self.context.is_stopped()) {
                return Err(error);
            }
            self.context.log(EventName::Retry, None, format!("{}: {error}", self.input_name()));
            if self.poll_interval.is_some() {
                return Ok(None);
            }
            self.context.timer.sleep(backoff(retry, failures));
        }
    }

    /// The journal's note comes last, so that a crash repeats `input.after` and never skips it.
    fn mark(&mut self, claimed: &ClaimedItem, run: &Run) -> JobResult<()> {
        if self.are_marked || run.is_cleaned_up {
            return Ok(());
        }
        let mark_rows = || {
            let marked = after::mark_rows(&self.context, &self.address, run, &claimed.item.path);
            marked.map_err(|error| match error {
                JobError::Io(_) => JobError::After(error.into()),
                other => other,
            })
        };
        self.are_marked = self.with_retries(mark_rows)?.is_some();
        self.is_blocked = !self.are_marked;
        if self.are_marked { self.context.journal.mark_cleaned_up(run.id) } else { Ok(()) }
    }

    /// Waits for the next query, or ends without a `duration`. The unfinished runs then come first
    /// again.
    fn pause(&mut self, duration: Option<Duration>) -> Offer {
        self.kept.rewind();
        self.owes_pause = false;
        duration.map_or(Offer::End, Offer::Wait)
    }
}

impl ItemSource for QuerySource {
    fn next(&mut self) -> JobResult<Offer> {
        self.are_marked = false;
        if let Some(claimed) = self.kept.next(&self.context.journal)? {
            return Ok(Offer::Item(claimed));
        }
        if mem::take(&mut self.is_blocked) {
            let delay = self.context.settings().retry.requeue_after.0;
            return Ok(self.pause(self.poll_interval.map(|_| delay)));
        }
        if !self.owes_pause
            && let Some(Some(rows)) = self.with_retries(|| self.run_query())?
        {
            let item = Item::new(self.input_name(), rows.path());
            self.rows = Some(rows);
            self.owes_pause = true;
            // The rows lie in a temporary file, so all their runs share the empty place.
            return Ok(Offer::Item(ClaimedItem::new(item, RunKind::Query, String::new())));
        }
        Ok(self.pause(self.poll_interval))
    }

    fn is_endless(&self) -> bool {
        self.poll_interval.is_some()
    }

    /// Once `input.after` has dealt with rows, the same rows again are new ones.
    fn repetition(&self, done: &Run, new: &Run) -> JobResult<Repetition> {
        if !done.is_cleaned_up {
            return Ok(Repetition::SameItem);
        }
        let input = &self.context.settings().input;
        let has_marked_none =
            !input.after_columns.is_empty() && self.context.journal.has_rejected_all(done.id)?;
        let would_end_alike =
            has_marked_none && done.fingerprint == new.fingerprint && !self.is_replay;
        if would_end_alike {
            return Ok(Repetition::SameItem);
        }
        Ok(if input.after.is_none() { Repetition::Duplicate } else { Repetition::New })
    }

    fn start(&mut self, claimed: &ClaimedItem, run: &Run) -> JobResult<PathBuf> {
        let copy = self.context.journal.keep_input(&run.content_hash, &claimed.item.path)?;
        if self.context.settings().input.commit == Commit::Write {
            self.mark(claimed, run)?;
        }
        Ok(copy)
    }

    fn end_first_chunk(&mut self, claimed: &ClaimedItem, run: &Run) -> JobResult<()> {
        if self.context.settings().input.commit == Commit::Chunk {
            self.mark(claimed, run)?;
        }
        Ok(())
    }

    fn release(
        &mut self,
        claimed: &ClaimedItem,
        run: Option<&Run>,
        outcome: Outcome,
    ) -> JobResult<()> {
        let keeps_failure = self.context.settings().input.on_failure == OnFailure::Commit;
        let is_taken = outcome == Outcome::Success || outcome == Outcome::Failure && keeps_failure;
        match run {
            Some(run) if is_taken => return self.mark(claimed, run),
            Some(run) if run.is_cleaned_up => {}
            // The query would give the rows that this run has half delivered, among others.
            _ => self.is_blocked |= self.kept.is_active() && outcome != Outcome::Success,
        }
        Ok(())
    }
}
