//! One run: it hands records to the outputs, and commits or undoes their scopes.
//!
//! Each output notes how far it has committed. Whatever happens between two commits, a later run
//! reads from a point that all have reached, and gives each output only what comes after its mark.

use std::path::Path;

use recordmill_core::counted;
use recordmill_settings::{Commit, OnFailure, Per};
use rusqlite::params;

use crate::context::JobContext;
use crate::journal::{Figures, Mark, Point, Run, RunKind};
use crate::pending_entries::{Note, PendingEntries};
use crate::targets::{OutputState, Record};
use crate::{JobResult, Outcome, dispatch as post, inputs};
use recordmill_engine::transform::{
    BatchHeader, ChunkBoundary, ChunkRange, Chunker, RecordBatch, RecordMeta,
};

/// Where a profile names no size, scopes of `chunk` and `write` end after this many records.
const USUAL_CHUNK: u64 = 1000;

pub struct Runner<'a> {
    shop: &'a JobContext,
    lanes: &'a mut [OutputState],
    pub run: Run,
    /// The input, of which a copy is kept once a record is rejected.
    path: Option<&'a Path>,
    chunker: Chunker,
    pub figures: Figures,
    ordinal: u64,
    rejects: PendingEntries,
    has_rejects: bool,
    /// The ordinals that an earlier attempt has rejected for good, highest first.
    earlier_rejects: Vec<(u64,)>,
    /// Set once the run has failed. The open chunk still goes to the other outputs.
    failure: Option<String>,
    /// Whether to take no further record.
    pub is_over: bool,
    pub has_ended_chunk: bool,
}

impl<'a> Runner<'a> {
    pub fn new(
        shop: &'a JobContext,
        lanes: &'a mut [OutputState],
        run: Run,
        path: Option<&'a Path>,
    ) -> JobResult<Self> {
        let earlier_rejects = shop.journal.rows(
            "SELECT ordinal FROM rejects WHERE run = ? AND ordinal > ? ORDER BY ordinal DESC",
            [run.id, run.point.ordinal],
        )?;
        let chunker = run
            .point
            .chunker
            .clone()
            .unwrap_or_else(|| Chunker::new(&shop.settings().chunk, USUAL_CHUNK));
        let mut runner = Self {
            shop,
            lanes,
            path,
            chunker,
            figures: run.point.figures,
            ordinal: run.point.ordinal,
            rejects: PendingEntries::new(&shop.compiled.space),
            has_rejects: false,
            earlier_rejects,
            failure: None,
            is_over: false,
            has_ended_chunk: false,
            run,
        };
        for at in 0..runner.lanes.len() {
            let lane = &mut runner.lanes[at];
            (lane.committed, lane.has_failed) =
                (runner.run.progress.get(at).copied().unwrap_or_default(), false);
            lane.taken = lane.committed;
            let begun = lane.target.begin(&runner.run);
            runner.check(at, begun);
        }
        runner.is_over = runner.failure.is_some();
        Ok(runner)
    }

    #[inline]
    pub fn take(&mut self, work: &RecordBatch, meta: &RecordMeta) -> JobResult<()> {
        let origin = &work.origins[meta.origin];
        if meta.index > 0
            && let ChunkBoundary { batch_header: header, chunk: window } =
                self.chunker.before(meta, origin.document)
            && (header.is_some() || window.is_some())
        {
            self.end_batch(header.as_ref());
            if let Some(window) = window {
                let bookmark =
                    origin.context.bookmark.clone().map(|bookmark| (bookmark, meta.place.number));
                self.end_chunk(
                    window,
                    Point {
                        ordinal: meta.ordinal - 1,
                        index: meta.index - 1,
                        figures: self.figures,
                        chunker: Some(self.chunker.clone()),
                        bookmark,
                        parts: 0,
                    },
                )?;
                if self.is_over {
                    return Ok(());
                }
            }
        }
        let was_rejected =
            self.earlier_rejects.pop_if(|earlier| earlier.0 == meta.ordinal).is_some();
        self.count(work, meta, was_rejected);
        if meta.index == 0 || self.is_over {
            return Ok(());
        }
        self.chunker.add(meta, origin.document);
        if was_rejected && meta.rejected.is_none() {
            return Ok(());
        }
        let record = Record { work, meta, origin, mark: self.mark() };
        for at in 0..self.lanes.len() {
            let lane = &mut self.lanes[at];
            if lane.has_failed || meta.ordinal <= lane.committed.ordinal {
                continue;
            }
            let (taken, per, commit) = (lane.target.take(&record), lane.per, lane.commit);
            if self.check(at, taken) && per != Per::Chunk {
                self.lanes[at].taken = record.mark;
            }
            if (per, commit) == (Per::Record, Commit::Write)
                && self.failure.is_none()
                && !meta.values.is_empty()
            {
                self.commit(&[at], Outcome::Success, None, false)?;
            }
        }
        Ok(())
    }

    #[inline]
    fn count(&mut self, work: &RecordBatch, meta: &RecordMeta, was_rejected: bool) {
        (self.ordinal, self.figures.read) = (meta.ordinal, self.figures.read + 1);
        let is_delivered = || {
            !was_rejected && self.lanes.iter().all(|lane| lane.committed.ordinal >= meta.ordinal)
        };
        let (code, message) = match &meta.rejected {
            Some(_) if is_delivered() => return,
            Some(reason) => (reason.code.name().into(), reason.message.clone()),
            None if was_rejected => (String::new(), "".into()),
            None => {
                return self.figures.filtered +=
                    u64::from(meta.values.is_empty() && !meta.is_merged);
            }
        };
        let origin = &work.origins[meta.origin];
        let note = Note::Reject {
            ordinal: meta.ordinal,
            document: origin.document,
            file: origin.file.clone(),
            place: meta.place,
            code,
            message,
        };
        self.rejects.add(&note, b"");
        (self.has_rejects, self.figures.rejected) = (true, self.figures.rejected + 1);
        if let Some(most) = self
            .shop
            .settings()
            .limits
            .max_rejects
            .filter(|&most| self.figures.rejected > most && !was_rejected)
        {
            self.fail(format!(
                "{} rejected, and limits.max_rejects allows {most}",
                counted(self.figures.rejected, "record")
            ));
        }
    }

    pub fn fail(&mut self, why: String) {
        self.failure.get_or_insert(why);
        self.is_over = true;
    }

    fn mark(&self) -> Mark {
        Mark {
            ordinal: self.ordinal,
            kept: self.figures.read - self.figures.filtered - self.figures.rejected,
        }
    }

    /// Says whether the output has done as it was told.
    #[inline]
    fn check(&mut self, at: usize, done: JobResult<()>) -> bool {
        let Err(cause) = done else { return true };
        self.lanes[at].has_failed = true;
        self.failure.get_or_insert(format!("{}: {cause}", self.lanes[at].name));
        // Outputs before it may still end their delivery.
        self.is_over |= !self.lanes[..at]
            .iter()
            .any(|lane| lane.commit == Commit::Write && lane.per != Per::Record);
        false
    }

    fn end_batch(&mut self, header: Option<&BatchHeader>) {
        header.into_iter().for_each(|header| {
            self.lanes.iter_mut().for_each(|lane| lane.target.end_batch(header))
        });
    }

    /// Ends each output's delivery, in their order, up to the first that has failed.
    fn deliver(&mut self, window: Option<ChunkRange>, is_last: bool) -> JobResult<()> {
        let mark = self.mark();
        for at in 0..self.lanes.len() {
            let lane = &mut self.lanes[at];
            if lane.has_failed {
                break;
            }
            let ended = window.map_or(Ok(()), |window| lane.target.end_chunk(window));
            if !self.check(at, ended) {
                break;
            }
            let lane = &mut self.lanes[at];
            if mark.ordinal > lane.taken.ordinal {
                lane.taken = mark;
            }
            if lane.commit == Commit::Write {
                self.commit(&[at], Outcome::Success, None, is_last)?;
            }
        }
        Ok(())
    }

    fn end_chunk(&mut self, window: ChunkRange, point: Point) -> JobResult<()> {
        self.deliver(Some(window), false)?;
        let due: Vec<_> =
            (0..self.lanes.len()).filter(|&at| self.lanes[at].commit == Commit::Chunk).collect();
        if self.failure.is_none()
            && (!due.is_empty() || self.lanes.iter().all(|lane| lane.commit == Commit::Write))
        {
            self.commit(&due, Outcome::Success, Some(point), false)?;
        }
        self.is_over |= self.failure.is_some();
        self.has_ended_chunk |= !self.is_over;
        Ok(())
    }

    /// Commits these outputs together. If one cannot, the run has failed, and none does that has not already.
    fn commit(
        &mut self,
        due: &[usize],
        outcome: Outcome,
        point: Option<Point>,
        is_last: bool,
    ) -> JobResult<()> {
        let journal = &self.shop.journal;
        for &at in due {
            let prepared = self.lanes[at].target.prepare(is_last);
            if !self.check(at, prepared) {
                return Ok(());
            }
        }
        if !std::mem::replace(&mut self.run.has_committed, true) {
            journal.execute("UPDATE runs SET has_committed = 1 WHERE id = ?", [self.run.id])?;
        }
        let mut due = due.to_vec();
        due.sort_by_key(|&at| self.lanes[at].target.is_final());
        let (mut done, mut finals) = (Vec::new(), Vec::new());
        for &at in &due {
            let committed = self.lanes[at].target.commit(outcome);
            if !self.check(at, committed) {
                done.clone_from(&finals);
                break;
            }
            done.push(at);
            finals.extend(self.lanes[at].target.is_final().then_some(at));
        }
        let mut notes = PendingEntries::new(&self.shop.compiled.space);
        for &at in &done {
            let lane = &mut self.lanes[at];
            lane.committed = std::cmp::max_by_key(
                lane.committed,
                lane.target.reached().unwrap_or(lane.taken),
                |mark| mark.ordinal,
            );
            notes.append(lane.target.accept());
        }
        if let Some(point) =
            point.filter(|_| self.lanes.iter().all(|lane| lane.committed.ordinal >= self.ordinal))
        {
            self.run.point = point;
        }
        self.save(&notes)?;
        journal.publish_files()?;
        post::send_due(self.shop, self.lanes)
    }

    fn save(&mut self, notes: &PendingEntries) -> JobResult<()> {
        let (journal, Figures { read, filtered, rejected }) = (&self.shop.journal, self.figures);
        if let Some(path) = self.path.filter(|_| self.has_rejects) {
            inputs::keep(journal, &self.run.content, path)?;
        }
        let (rejects, progress): (_, Vec<_>) =
            (self.rejects.take(), self.lanes.iter().map(|lane| lane.committed).collect());
        let committed = progress.iter().map(|mark| mark.kept).min().unwrap_or(0);
        journal.atomically(|| {
            [notes, &rejects].iter().try_for_each(|notes| notes.enter(journal, self.run.id))?;
            // A run that is read again has fewer records so far than its outputs may have.
            journal.execute(
                "UPDATE runs SET read = max(?1, ?2 + ?3 + ?4), filtered = ?2, rejected = ?3, committed = ?4, progress = ?5, point = ?6 WHERE id = ?7",
                params![read, filtered, rejected, committed, serde_json::to_string(&progress)?, serde_json::to_string(&self.run.point)?, self.run.id],
            ).map(drop)
        })
    }

    /// Ends the run. `flaw` is what is wrong with the input as a whole, and `is_whole` says that all of it was taken.
    pub fn finish(mut self, is_whole: bool, flaw: Option<String>) -> JobResult<Outcome> {
        let is_whole = is_whole && !(self.is_over && self.failure.is_some());
        if is_whole {
            let ChunkBoundary { batch_header: header, chunk: window } = self.chunker.finish();
            self.end_batch(header.as_ref());
            self.deliver(window, flaw.is_none())?;
        }
        self.failure = self.failure.take().or(flaw);
        if is_whole && self.failure.is_none() {
            self.commit(
                &(0..self.lanes.len())
                    .filter(|&at| self.lanes[at].commit != Commit::Write)
                    .collect::<Vec<_>>(),
                Outcome::Success,
                None,
                true,
            )?;
        }
        let (outcome, state) = match (&self.failure, is_whole) {
            (Some(_), _) => (Outcome::Failure, "failed"),
            (None, true) => (Outcome::Success, "done"),
            (None, false) => (Outcome::Stopped, "stopped"),
        };
        for at in 0..self.lanes.len() {
            if outcome == Outcome::Failure && self.lanes[at].on_failure == OnFailure::Commit {
                // An output that only now meets a record that it refuses still keeps those before it.
                let _ = self.lanes[at].target.prepare(false);
                self.commit(&[at], outcome, None, false)?;
            }
        }
        self.lanes.iter_mut().try_for_each(|lane| lane.target.end(outcome))?;
        if outcome != Outcome::Success {
            self.save(&PendingEntries::new(&self.shop.compiled.space))?;
        }
        let (shop, Figures { read, filtered, rejected }) = (self.shop, self.figures);
        shop.journal.atomically(|| {
            shop.journal.close_files()?;
            shop.journal.end(self.run.id, state, self.failure.as_deref(), shop.now())
        })?;
        let committed = self.lanes.iter().map(|lane| lane.committed.kept).min().unwrap_or(0);
        let figures = format!(
            "{read} read, {committed} committed, {filtered} filtered out, {rejected} rejected"
        );
        let why = self.failure.map(|why| format!("{why}; ")).unwrap_or_default();
        let answer = if self.run.kind == RunKind::Ack { " (ack)" } else { "" };
        shop.log(
            if outcome == Outcome::Failure { "error" } else { "info" },
            state,
            Some(self.run.id),
            format!("{}{answer}: {why}{figures}", self.run.input),
        );
        Ok(outcome)
    }
}
