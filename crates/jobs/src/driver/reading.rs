//! Reads one input into its run, or into a run for each of its parts.

use std::path::Path;

use recordmill_core::counted;
use recordmill_settings::Split;

use super::Driver;
use crate::context::{JobContext, spelled};
use crate::event::Event;
use crate::journal::{Point, Run, RunKind};
use crate::runner::Runner;
use crate::{JobResult, Outcome, inputs};
use recordmill_engine::input::InputSource;
use recordmill_engine::read::Resumption;
use recordmill_engine::transform::{
    RecordBatch, RecordFeed, RecordFilter, RecordMeta, TransformStage,
};
use recordmill_engine::{Input, Reader, Severity};

/// How many diagnostics of one code and input are logged. The journal has every rejected record.
const LOGGED_PER_CODE: u64 = 5;

/// The records of a run, one by one.
struct Records<'a> {
    stage: TransformStage<'a>,
    work: Option<Box<RecordBatch>>,
    next: usize,
    failure: Option<String>,
}

impl Records<'_> {
    #[inline]
    fn peek(&mut self, shop: &JobContext) -> Option<(&RecordBatch, &RecordMeta)> {
        while self.work.as_ref().is_none_or(|work| self.next == work.metas.len()) {
            if self.failure.is_some() {
                return None;
            }
            self.next = 0;
            self.work = Some(self.stage.next(self.work.take()).unwrap_or_else(|error| {
                self.failure = Some(error.to_string());
                None
            })?);
        }
        self.work
            .as_deref()
            .filter(|_| !shop.is_stopped())
            .map(|work| (work, &work.metas[self.next]))
    }

    fn has_ended(&self) -> bool {
        self.work.is_none() && self.failure.is_none()
    }

    /// The errors of the input before the next record.
    fn input_errors(&self) -> u64 {
        match &self.work {
            Some(work) => work.origins[work.metas[self.next].origin].context.input_errors,
            None => self.stage.feed.stream.input_errors(),
        }
    }

    /// What is wrong with the input as a whole, if it has had more than `before` errors.
    fn flaw(&self, before: u64) -> Option<String> {
        let report = self.stage.feed.stream.report();
        let errors = self
            .input_errors()
            .saturating_sub(before)
            .max((self.work.is_none() && report.incomplete).into());
        let last = report
            .diagnostics
            .iter()
            .rfind(|one| one.severity == Severity::Error)
            .filter(|_| self.work.is_none());
        let told = last
            .map(|one| format!(", the last at line {}: {}", one.line, one.message))
            .unwrap_or_default();
        self.failure
            .clone()
            .or((errors > 0).then(|| format!("the input has {}{told}", counted(errors, "error"))))
    }
}

impl Driver {
    /// `on_chunk` is called once the first chunk has ended well.
    pub fn read(
        &mut self,
        run: Run,
        path: &Path,
        selection: Option<RecordFilter<'_>>,
        on_chunk: &mut dyn FnMut() -> JobResult<()>,
    ) -> JobResult<Outcome> {
        let (shop, stamp, is_replay) =
            (self.shop.clone(), inputs::stamp(path), selection.is_some());
        let source = if shop.settings().input.query.is_some()
            && shop.settings().input.url.is_some()
            && run.kind != RunKind::File
        {
            InputSource::Rows(path.into())
        } else {
            InputSource::File(path.into())
        };
        let mut reader =
            Reader::from_compiled(vec![Input { name: run.input.clone(), source }], &shop.compiled);
        log_diagnostics(&mut reader, &shop, run.id, is_replay);
        let Point { ordinal, index, bookmark, .. } = run.point.clone();
        let bookmark = bookmark.filter(|_| !is_replay).map(|(bookmark, first)| {
            reader.stream().resume(Resumption { path: path.into(), bookmark, first })
        });
        let mut feed = RecordFeed::new(reader.stream());
        (feed.skip_through, feed.filter) = (ordinal, selection);
        if bookmark.is_some() {
            (feed.ordinal, feed.index) = (ordinal, index);
        }
        let mut records = Records {
            stage: TransformStage::new(feed, &shop.compiled),
            work: None,
            next: 0,
            failure: None,
        };
        if let Some(split) = shop.settings().records.split.filter(|_| !is_replay) {
            return self.read_parts(run, path, &mut records, split);
        }

        let (mut runner, mut has_told) =
            (Runner::new(&shop, &mut self.lanes, run, Some(path))?, false);
        while !runner.is_over
            && let Some((work, meta)) = records.peek(&shop)
        {
            runner.take(work, meta)?;
            records.next += 1;
            if runner.has_ended_chunk && !std::mem::replace(&mut has_told, true) {
                on_chunk()?;
            }
        }
        let is_whole = !runner.is_over && records.has_ended();
        let changed = (inputs::stamp(path) != stamp)
            .then(|| "the input has changed while it was read".into());
        let flaw = if is_whole && !is_replay {
            changed.or_else(|| records.flaw(0))
        } else {
            records.failure.clone()
        };
        self.summary.rejected += runner.figures.rejected;
        runner.finish(is_whole, flaw)
    }

    fn read_parts(
        &mut self,
        mut parent: Run,
        path: &Path,
        records: &mut Records<'_>,
        split: Split,
    ) -> JobResult<Outcome> {
        let (shop, mut failed, mut number, mut errors) =
            (self.shop.clone(), 0, parent.point.parts, 0);
        let journal = &shop.journal;
        while let Some((work, meta)) = records.peek(&shop) {
            let context = &work.origins[meta.origin].context;
            let (unit, first) =
                ((work.origins[meta.origin].document, context.interchanges), meta.ordinal);
            if failed == 0 && number > parent.point.parts {
                let bookmark = context
                    .bookmark
                    .clone()
                    .filter(|_| meta.index > 0)
                    .map(|bookmark| (bookmark, meta.place.number));
                parent.point = Point {
                    ordinal: first - 1,
                    index: meta.index.saturating_sub(1),
                    bookmark,
                    parts: number,
                    ..Point::default()
                };
                journal.lazily(|| {
                    journal.execute(
                        "UPDATE runs SET point = ? WHERE id = ?",
                        (serde_json::to_string(&parent.point)?, parent.id),
                    )
                })?;
            }
            number += 1;
            let mut run = journal
                .run("parent = ?2 AND number = ?3 AND kind = 'part'", &[&parent.id, &number])?
                .unwrap_or_else(|| parent.child(RunKind::Part, number));
            let done = run.point.ordinal;
            let mut runner = if run.state == "done" {
                None
            } else {
                journal.lazily(|| journal.start(&mut run, Some(parent.session), shop.now()))?;
                Some(Runner::new(&shop, &mut self.lanes, run, Some(path))?)
            };
            let mut is_whole = false;
            while let Some((work, meta)) = records.peek(&shop) {
                let origin = &work.origins[meta.origin];
                is_whole = meta.ordinal > first
                    && (split == Split::Message
                        || (origin.document, origin.context.interchanges) != unit);
                if is_whole {
                    break;
                }
                if let Some(runner) =
                    runner.as_mut().filter(|runner| !runner.is_over && meta.ordinal > done)
                {
                    runner.take(work, meta)?;
                }
                records.next += 1;
            }
            // An envelope's error is that of its interchange, but of none of its messages.
            let flaw = if split == Split::Interchange && records.input_errors() > errors {
                records.flaw(errors)
            } else {
                records.failure.clone()
            };
            if split == Split::Interchange {
                errors = records.input_errors();
            }
            if let Some(runner) = runner {
                self.summary.rejected += runner.figures.rejected;
                failed += u64::from(
                    runner.finish(is_whole || records.has_ended(), flaw)? != Outcome::Success,
                );
            }
        }
        let flaw = records
            .flaw(errors)
            .or((failed > 0).then(|| format!("{failed} of {} failed", counted(number, "part"))));
        let (outcome, state) = match &flaw {
            _ if records.work.is_some() => (Outcome::Stopped, "stopped"),
            Some(_) => (Outcome::Failure, "failed"),
            None => (Outcome::Success, "done"),
        };
        journal.end(parent.id, state, flaw.as_deref(), shop.now())?;
        shop.log(
            if outcome == Outcome::Failure { "error" } else { "info" },
            state,
            Some(parent.id),
            format!("{}: {}", parent.input, flaw.unwrap_or_else(|| counted(number, "part"))),
        );
        Ok(outcome)
    }
}

/// A replay reads all of its input, and the faults of the records that it does not take have been told.
fn log_diagnostics(reader: &mut Reader, shop: &JobContext, run: u64, is_replay: bool) {
    let (listener, mut counts) =
        (shop.listener.clone(), std::collections::HashMap::<_, u64>::new());
    reader.on_diagnostic(move |diagnostic| {
        let count = counts.entry(diagnostic.code).or_default();
        *count += 1;
        if *count <= LOGGED_PER_CODE && (!is_replay || diagnostic.severity == Severity::Error) {
            let level = if diagnostic.severity == Severity::Error { "error" } else { "warning" };
            let message = format!(
                "{}:{}, byte {}: {} [{}]",
                diagnostic.file,
                diagnostic.line,
                diagnostic.byte,
                diagnostic.message,
                diagnostic.code
            );
            let time = spelled(jiff::Timestamp::now().as_millisecond() as u64);
            listener(&Event {
                time,
                level,
                event: "diagnostic",
                message,
                run: Some(run),
                diagnostic: Some(diagnostic.clone()),
            });
        }
    });
}
