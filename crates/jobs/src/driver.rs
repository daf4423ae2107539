//! Takes a source's inputs one by one: finds what the journal knows of each, and runs it.

mod answering;
mod reading;

use std::cell::Cell;
use std::collections::HashMap;
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use recordmill_settings::{Commit, Form, OnFailure, Split};

use crate::bucket::Bucket;
use crate::context::JobContext;
use crate::journal::{Journal, Run, RunKind};
use crate::targets;
use crate::targets::{Bounded, OutputState};
use crate::{
    Earlier, Item, Job, JobResult, Next, Outcome, Source, Summary, dispatch as post, failure,
    inputs,
};
use recordmill_engine::transform::CompiledProfile;
use recordmill_engine::{Error, state};

pub struct Driver {
    pub shop: Rc<JobContext>,
    /// What the runs of inputs deliver to.
    pub lanes: Vec<OutputState>,
    pub bucket: Option<Bucket>,
    /// The outputs for acknowledgements, and what encodes for them.
    pub answering: Option<(Arc<CompiledProfile>, Vec<OutputState>)>,
    pub profile: String,
    pub earlier: Earlier,
    pub summary: Summary,
    /// Those of files that have been looked at ahead of their turn.
    hashes: HashMap<PathBuf, (Option<inputs::Stamp>, String)>,
}

/// The source's cleanup call for one item.
pub type Cleanup<'a> = &'a mut dyn FnMut(Outcome) -> JobResult<()>;

impl Driver {
    pub fn new(job: &Job) -> Result<Self, Error> {
        let mut profile = job.profile.clone();
        let (plans, settings) =
            (targets::plans(&profile.settings, &job.outputs)?, &mut profile.settings);
        profile.options.purpose = recordmill_parsers::Purpose::Deliver;
        profile.options.keep_bookmarks = true;
        let (answers, plans): (Vec<_>, Vec<_>) =
            plans.into_iter().partition(|plan| plan.output.ack);
        if !answers.is_empty() {
            profile.options.errors = recordmill_partners::ack::rejecting_warnings();
            profile.options.validation = recordmill_parsers::ValidationLevel::Elements;
        }
        if settings.records.split == Some(Split::Message)
            && !settings
                .records
                .each
                .get_or_insert_with(|| "message".into())
                .eq_ignore_ascii_case("message")
        {
            return Err(Error::profile("records.split = \"message\" needs messages as records"));
        }
        let forms: Vec<_> = plans.iter().map(|plan| (plan.form, &plan.write)).collect();
        let mut compiled = CompiledProfile::new(&profile, &forms)?;
        let joiner = match &profile.settings.bucket {
            Some(bucket) => {
                compiled.writers.push(Arc::new(Bounded(
                    compiled.writer(Form::JsonLines, &Default::default())?,
                    bucket.max_bytes.0 as u64,
                )));
                let mut joining = profile.clone();
                (joining.settings.map.file, joining.settings.map.jq, joining.settings.chunk) =
                    (None, bucket.jq.clone(), Default::default());
                if bucket.jq.is_some() && !bucket.command.is_empty() {
                    return Err(Error::profile("give bucket.jq or bucket.command, not both"));
                }
                let mut joiner = CompiledProfile::new(&joining, &forms)?;
                targets::equip(&mut joiner, &plans)?;
                Some(Arc::new(joiner))
            }
            None => targets::equip(&mut compiled, &plans).map(|()| None)?,
        };
        let journal = Journal::open(
            state::folder(&profile.settings),
            profile.settings.name.clone().unwrap_or_else(|| "job".into()),
        )
        .map_err(failure)?;
        let shop = Rc::new(JobContext {
            compiled: Arc::new(compiled),
            journal,
            once: job.once,
            stop: job.stop.clone(),
            clock: job.clock.clone(),
            listener: job.listener.clone(),
            session: Cell::new(None),
        });
        let outputs = targets::lanes(&shop, joiner.as_ref().unwrap_or(&shop.compiled), &plans)
            .map_err(failure)?;
        let (lanes, bucket) = match joiner {
            Some(joiner) => {
                (vec![targets::bucket_lane(&shop)], Some(Bucket::new(&shop, joiner, outputs)))
            }
            None => (outputs, None),
        };
        let answering = (!answers.is_empty())
            .then(|| answering::outputs(&shop, &answers))
            .transpose()
            .map_err(failure)?;
        Ok(Self {
            shop,
            lanes,
            bucket,
            answering,
            profile: inputs::fingerprint(&profile),
            earlier: job.earlier,
            summary: Summary::default(),
            hashes: HashMap::new(),
        })
    }

    fn send_due(&self) -> JobResult<()> {
        post::send_due(
            &self.shop,
            self.bucket.as_ref().map_or(&self.lanes, |bucket| &bucket.lanes),
        )?;
        self.answering.iter().try_for_each(|(_, lanes)| post::send_due(&self.shop, lanes))
    }

    pub fn summary(&self) -> JobResult<Summary> {
        let query = "SELECT (SELECT count(*) FROM letters CROSS JOIN runs ON runs.id = run WHERE job = ?1) + (SELECT count(*) FROM messages CROSS JOIN runs ON runs.id = run WHERE job = ?1 AND NOT EXISTS (SELECT 1 FROM letters WHERE run = batch))";
        Ok(Summary {
            unsent: self.shop.journal.count(query, [&self.shop.journal.job])?,
            stopped: self.shop.is_stopped(),
            ..self.summary.clone()
        })
    }

    pub fn serve(&mut self, source: &mut dyn Source, kind: RunKind) -> JobResult<()> {
        let shop = self.shop.clone();
        let wants_cleanup =
            source.begin(shop.settings().input.on_failure == OnFailure::Rollback)?;
        if kind != RunKind::File {
            shop.session.set(Some(0));
        }
        self.send_due()?;
        let (mut revived, mut is_blocked) =
            (shop.now(), !self.recover(source, kind, wants_cleanup)?);
        while !shop.is_stopped() {
            let again = || {
                shop.settings()
                    .input
                    .poll
                    .filter(|_| !shop.once)
                    .map_or(Next::End, |_| Next::Wait(shop.settings().retry.requeue_after.0))
            };
            let next = if is_blocked { again() } else { source.next()? };
            let until = shop.now().saturating_add(match &next {
                Next::Wait(time) => time.as_millis() as u64,
                _ => 0,
            });
            match next {
                Next::End => break,
                Next::Item(item) => self.take(&item, kind, &mut |outcome| {
                    Ok(if wants_cleanup { source.cleanup(&item, outcome) } else { Ok(()) }?)
                })?,
                Next::Wait(_) => {}
            }
            while !shop.is_stopped() {
                if kind != RunKind::File
                    && shop.now() - revived.min(shop.now())
                        >= shop.settings().retry.dead_letter_every.0.as_millis() as u64
                {
                    self.retry_dead()?;
                    revived = shop.now();
                }
                self.bucket.as_mut().map_or(Ok(()), |bucket| bucket.tend(&self.profile))?;
                match until.saturating_sub(shop.now()) {
                    0 => break,
                    left => shop.sleep(Duration::from_millis(left.min(200))),
                }
            }
            is_blocked = kind == RunKind::Query
                && matches!(again(), Next::Wait(_))
                && !self.recover(source, kind, wants_cleanup)?;
        }
        self.bucket.as_mut().map_or(Ok(()), |bucket| bucket.flush(&self.profile))
    }

    /// If one of the files will be skipped, the others go on with the outputs that hold its records.
    pub fn join_session(&mut self, files: &[PathBuf]) -> JobResult<()> {
        for path in files
            .iter()
            .filter(|path| files.len() > 1 && self.earlier != Earlier::Restart && path.is_file())
        {
            let (stamp, Ok(content)) = (inputs::stamp(path), inputs::hash_file(path)) else {
                continue;
            };
            let done = self.shop.journal.run(
                "content = ?2 AND parent IS NULL AND state = 'done' ORDER BY id DESC",
                &[&content],
            )?;
            self.hashes.insert(path.clone(), (stamp, content));
            if let Some(done) = done {
                self.shop.session.set(Some(done.session));
                break;
            }
        }
        Ok(())
    }

    pub fn retry_dead(&mut self) -> JobResult<()> {
        post::revive(&self.shop)?;
        self.send_due()?;
        self.bucket.as_mut().map_or(Ok(()), |bucket| bucket.finish_batches(true))
    }

    /// Finishes the runs whose inputs only the journal still has. Says whether the source may be asked for more.
    fn recover(
        &mut self,
        source: &mut dyn Source,
        kind: RunKind,
        wants_cleanup: bool,
    ) -> JobResult<bool> {
        let (shop, mut after, mut is_clear) = (self.shop.clone(), 0, true);
        let clause = match kind {
            RunKind::Query => "id > ?2 AND id IN (SELECT id FROM runs WHERE job = ?1 AND state <> 'done' AND state <> 'abandoned' AND kind = 'query' AND (state <> 'failed' OR NOT is_cleaned AND has_committed)
                UNION SELECT id FROM runs WHERE job = ?1 AND kind = 'query' AND NOT is_cleaned AND state = 'done') ORDER BY id",
            _ => "id > ?2 AND state <> 'done' AND state IN ('running', 'stopped') AND kind = 'inbox' AND is_cleaned ORDER BY id",
        };
        while let Some(run) = shop
            .journal
            .run(clause, &[&after])?
            .filter(|_| kind != RunKind::File && !shop.is_stopped())
        {
            let (item, is_due) = (
                Item::new(&run.input, inputs::copies(&shop.journal.folder).join(&run.content)),
                wants_cleanup && !run.is_cleaned,
            );
            after = run.id;
            if !item.path.exists() {
                continue;
            }
            let failed = self.summary.failed;
            self.take(&item, kind, &mut |outcome| {
                Ok(if is_due { source.cleanup(&item, outcome) } else { Ok(()) }?)
            })?;
            // The query would give the rows that are half delivered again, among others.
            is_clear &= !is_due || self.summary.failed == failed;
        }
        Ok(is_clear)
    }

    /// Runs one input, unless it is done, and gives its source the outcome.
    pub fn take(&mut self, item: &Item, kind: RunKind, cleanup: Cleanup<'_>) -> JobResult<()> {
        let shop = self.shop.clone();
        let (journal, scope) = (
            &shop.journal,
            if kind == RunKind::File { Commit::Run } else { shop.settings().input.commit },
        );
        let mut run = match self.identify(item, kind)? {
            Ok(run) => run,
            Err(why) => {
                shop.log("error", "refused", None, format!("{}: {why}", item.name));
                self.summary.failed += 1;
                return cleanup(if kind == RunKind::Query {
                    Outcome::Stopped
                } else {
                    Outcome::Failure
                });
            }
        };
        let (is_done, mut path) = (run.state == "done", item.path.clone());
        if is_done {
            let remark = if run.profile == self.profile { "" } else { ", with an earlier profile" };
            shop.log(
                "info",
                "skipped",
                Some(run.id),
                format!(
                    "{}: already done in run {}{remark}, and skipped; --restart delivers it again",
                    item.name, run.id
                ),
            );
            self.summary.skipped += 1;
        } else {
            let is_known = run.id > 0;
            journal.lazily(|| journal.start(&mut run, shop.session.get(), shop.now()))?;
            if is_known {
                shop.log(
                    "info",
                    "resumed",
                    Some(run.id),
                    format!("{}: goes on after record {}", item.name, run.point.ordinal),
                );
            }
            if kind == RunKind::Query || scope != Commit::Run {
                path = inputs::keep(journal, &run.content, &item.path)?;
                journal.execute(
                    "UPDATE runs SET is_cleaned = ? WHERE id = ?",
                    (run.is_cleaned, run.id),
                )?;
            }
        }
        if kind == RunKind::File {
            shop.session.set(Some(run.session));
        }
        let (id, content, mut is_cleaned) = (run.id, run.content.clone(), false);
        let mut clean = |outcome| {
            if std::mem::replace(&mut is_cleaned, true) {
                return Ok(());
            }
            // An inbox must not lose its file before the journal knows to go on from the copy.
            let is_early =
                kind == RunKind::Inbox && (scope != Commit::Run || outcome == Outcome::Failure);
            let is_final = outcome == Outcome::Success
                || outcome == Outcome::Failure
                    && shop.settings().input.on_failure == OnFailure::Commit;
            let note =
                || journal.execute("UPDATE runs SET is_cleaned = 1 WHERE id = ?", [id]).map(drop);
            if is_early && is_final {
                if !is_done {
                    inputs::keep(journal, &content, &item.path)?;
                }
                note()?;
            }
            cleanup(outcome)?;
            if kind == RunKind::Query && is_final { note() } else { Ok(()) }
        };
        if scope == Commit::Write {
            clean(Outcome::Success)?;
        }
        let outcome = if is_done {
            Outcome::Success
        } else {
            let outcome = self.read(run, &path, None, &mut || {
                if scope == Commit::Chunk { clean(Outcome::Success) } else { Ok(()) }
            })?;
            self.summary.done += u64::from(outcome == Outcome::Success);
            self.summary.failed += u64::from(
                outcome == Outcome::Failure || outcome == Outcome::Stopped && kind == RunKind::File,
            );
            outcome
        };
        let outcome = if outcome == Outcome::Success { self.answer(id, &path)? } else { outcome };
        clean(outcome)?;
        self.drop_copy(&content)
    }

    pub fn drop_copy(&self, content: &str) -> JobResult<()> {
        let (journal, copy) =
            (&self.shop.journal, inputs::copies(&self.shop.journal.folder).join(content));
        let query = "SELECT count(*) FROM runs WHERE content = ? AND (state NOT IN ('done', 'abandoned') OR EXISTS (SELECT 1 FROM rejects WHERE run = runs.id AND NOT is_replayed))";
        if copy.exists() && journal.count(query, [content])? == 0 {
            std::fs::remove_file(copy)?;
        }
        Ok(())
    }

    /// The input's run, new or earlier, or else why it must not run.
    fn identify(&mut self, item: &Item, kind: RunKind) -> JobResult<Result<Run, String>> {
        let journal = &self.shop.journal;
        let known =
            self.hashes.remove(&item.path).filter(|known| known.0 == inputs::stamp(&item.path));
        let content = match known.map_or_else(|| inputs::hash_file(&item.path), |known| Ok(known.1))
        {
            Ok(content) => content,
            Err(cause) => return Ok(Err(format!("cannot read it: {cause}"))),
        };
        let path = if kind == RunKind::Query {
            String::new()
        } else {
            std::path::absolute(&item.path)?.to_string_lossy().into()
        };
        let same = journal.run(
            "content = ?2 AND parent IS NULL AND state <> 'abandoned' ORDER BY id DESC",
            &[&content],
        )?;
        let namesake = "state <> 'done' AND path = ?2 AND kind IN ('file', 'inbox', 'query') AND state <> 'abandoned' AND NOT is_cleaned ORDER BY id DESC";
        let earlier =
            same.map_or_else(|| journal.run(namesake, &[&path]), |same| Ok(Some(same)))?;
        let fresh =
            Run { path: path.clone(), ..Run::new(kind, &item.name, &content, &self.profile) };
        let Some(mut run) = earlier else { return Ok(Ok(fresh)) };
        let changed =
            [(run.content != content, "the input"), (run.profile != self.profile, "the profile")]
                .into_iter()
                .find_map(|(differs, what)| differs.then_some(what));
        let has_committed = run.has_committed
            || journal
                .count("SELECT count(*) FROM runs WHERE parent = ? AND has_committed", [run.id])?
                > 0;
        match (self.earlier, changed) {
            // The same rows again are new ones if the query's own statement has dealt with the old.
            _ if run.state == "done"
                && kind == RunKind::Query
                && run.is_cleaned
                && self.shop.settings().input.after.is_some() =>
            {
                return Ok(Ok(fresh));
            }
            (Earlier::Check | Earlier::Resume, _) if run.state == "done" => return Ok(Ok(run)),
            (Earlier::Restart, _) | (_, Some(_))
                if self.earlier == Earlier::Restart || !has_committed =>
            {
                journal.execute(
                    "UPDATE runs SET state = 'abandoned' WHERE id = ?1 OR parent = ?1",
                    [run.id],
                )?;
                if self.earlier != Earlier::Restart && kind == RunKind::File {
                    self.shop.session.set(self.shop.session.get().or(Some(run.session)));
                }
                return Ok(Ok(fresh));
            }
            (Earlier::Check, Some(what)) => {
                return Ok(Err(format!(
                    "{what} has changed since run {} committed a part of it; --resume goes on after those records, and --restart delivers all again",
                    run.id
                )));
            }
            (_, Some(_)) => run.point = Default::default(),
            (_, None) => {}
        }
        Ok(Ok(Run { path, content, profile: self.profile.clone(), ..run }))
    }
}
