//! Takes the bucket's messages out in batches, joins each, and runs it to the outputs.

use std::io::{Read, Seek, Write};
use std::rc::Rc;
use std::sync::Arc;

use recordmill_core::{JsonBuffer, counted};
use recordmill_settings as settings;
use recordmill_writers::OutputValue;
use rusqlite::params;

use crate::context::JobContext;
use crate::journal::{Run, RunKind};
use crate::runner::Runner;
use crate::targets::OutputState;
use crate::{JobResult, Outcome, sender as courier};
use recordmill_engine::read::program;
use recordmill_engine::record::RecordText;
use recordmill_engine::transform::{
    CompiledProfile, RecordBatch, RecordMeta, RecordOrigin, TransformWorker,
};

/// The exit status by which a command asks to be tried later.
const TEMPORARY_FAILURE: i32 = 75;
const WAITING: &str =
    "FROM messages CROSS JOIN runs ON runs.id = run WHERE batch IS NULL AND job = ?1";

pub struct Bucket {
    shop: Rc<JobContext>,
    settings: settings::Bucket,
    joiner: Arc<CompiledProfile>,
    pub lanes: Vec<OutputState>,
    fired: u64,
    has_recovered: bool,
}

enum Unjoined {
    Transient(String),
    Final(String),
}

impl Bucket {
    pub fn new(
        shop: &Rc<JobContext>,
        joiner: Arc<CompiledProfile>,
        lanes: Vec<OutputState>,
    ) -> Self {
        Self {
            shop: shop.clone(),
            settings: shop.settings().bucket.clone().unwrap_or_default(),
            joiner,
            lanes,
            fired: shop.now(),
            has_recovered: false,
        }
    }

    pub fn tend(&mut self, profile: &str) -> JobResult<()> {
        if self.shop.now().saturating_sub(self.fired) >= self.settings.interval.0.as_millis() as u64
        {
            self.flush(profile)
        } else {
            Ok(())
        }
    }

    /// Sends all messages that are due.
    pub fn flush(&mut self, profile: &str) -> JobResult<()> {
        let shop = self.shop.clone();
        let (journal, now) = (&shop.journal, shop.now());
        self.fired = now;
        if !std::mem::replace(&mut self.has_recovered, true) {
            self.finish_batches(false)?;
        }
        while !shop.is_stopped() {
            let query = format!(
                "SELECT messages.id, length(json), input {WAITING} AND due <= ?2 ORDER BY messages.id LIMIT ?3"
            );
            let (mut messages, mut size): (Vec<(u64, u64, String)>, _) = (
                journal.rows(&query, params![journal.job, now, self.settings.max_count.get()])?,
                0,
            );
            let fitting = messages
                .iter()
                .take_while(|message| {
                    size += message.1;
                    size <= self.settings.max_bytes.0 as u64
                })
                .count();
            let is_short =
                fitting == messages.len() && fitting < self.settings.max_count.get() as usize;
            messages.truncate(fitting.max(1));
            let Some((_, _, input)) = messages.first() else { break };
            let held_back = journal.count(
                &format!("SELECT count(*) {WAITING} AND due > ?2"),
                params![journal.job, now],
            )?;
            if is_short && held_back > 0 {
                shop.log(
                    "warning",
                    "small-batch",
                    None,
                    format!(
                        "a batch leaves with only {}, while {held_back} wait to be tried again",
                        counted(fitting as u64, "message")
                    ),
                );
            }
            let mut run = Run::new(RunKind::Batch, input, "", profile);
            journal.atomically(|| {
                run.number = journal.count("SELECT coalesce(max(number), 0) + 1 FROM runs WHERE job = ? AND content = '' AND kind = 'batch'", [&journal.job])?;
                journal.start(&mut run, Some(0), now)?;
                messages.iter().try_for_each(|message| journal.execute("UPDATE messages SET batch = ? WHERE id = ?", [run.id, message.0]).map(drop))
            })?;
            self.send(run)?;
        }
        self.release()
    }

    /// Goes on with the batches that a process has left, and with the dead ones if asked to.
    pub fn finish_batches(&mut self, with_dead: bool) -> JobResult<()> {
        let (shop, mut after) = (self.shop.clone(), 0);
        while let Some(run) = shop.journal.run("state <> 'done' AND kind = 'batch' AND id > ?2 AND (state <> 'failed' OR ?3) ORDER BY id", &[&after, &with_dead])?.filter(|_| !shop.is_stopped()) {
            after = run.id;
            self.send(run)?;
        }
        self.release()
    }

    /// Lets go of the messages that have arrived, and keeps where they came from.
    fn release(&self) -> JobResult<()> {
        const ARRIVED: &str = "batch IS NOT NULL AND EXISTS (SELECT 1 FROM runs WHERE id = batch AND job = ?1 AND state = 'done') AND NOT EXISTS (SELECT 1 FROM letters WHERE run = batch)";
        let journal = &self.shop.journal;
        journal.lazily(|| {
            let origins = format!("INSERT INTO trails SELECT run, 'batch ' || batch, NULL, 0, count(*), file, min(start), max(end), x'' FROM messages WHERE {ARRIVED} GROUP BY batch, run, file");
            journal.execute(&origins, [&journal.job])?;
            journal.execute(&format!("DELETE FROM messages WHERE {ARRIVED}"), [&journal.job]).map(drop)
        })
    }

    fn send(&mut self, mut run: Run) -> JobResult<()> {
        let shop = self.shop.clone();
        let (journal, retry) = (&shop.journal, &shop.settings().retry);
        let work = match self.join(&run)? {
            Ok(work) => work,
            Err(Unjoined::Transient(why)) if !run.has_committed => {
                return journal.atomically(|| {
                    let due = shop.now() + (retry.requeue_after.0.as_millis() as u64).max(1);
                    let count = journal.execute(
                        "UPDATE messages SET batch = NULL, due = ? WHERE batch = ?",
                        [due, run.id],
                    )?;
                    shop.log(
                        "warning",
                        "requeue",
                        None,
                        format!(
                            "bucket.command: {why}; {} back for {:?}",
                            counted(count as u64, "message"),
                            retry.requeue_after.0
                        ),
                    );
                    journal.execute("DELETE FROM runs WHERE id = ?", [run.id]).map(drop)
                });
            }
            Err(Unjoined::Transient(why) | Unjoined::Final(why)) => {
                shop.log(
                    "error",
                    "dead-letter",
                    Some(run.id),
                    format!(
                        "batch {} cannot be joined, and goes to the dead-letter queue: {why}",
                        run.number
                    ),
                );
                return journal.end(run.id, "failed", Some(&why), shop.now());
            }
        };
        for attempt in 1..=retry.attempts.get() {
            journal.lazily(|| journal.start(&mut run, Some(0), shop.now()))?;
            let mut runner = Runner::new(&shop, &mut self.lanes, run.clone(), None)?;
            if !runner.is_over {
                runner.take(&work, &work.metas[0])?;
            }
            if runner.finish(true, None)? == Outcome::Success || shop.is_stopped() {
                break;
            }
            if attempt == retry.attempts.get() {
                shop.log(
                    "error",
                    "dead-letter",
                    Some(run.id),
                    format!("batch {} goes to the dead-letter queue", run.number),
                );
            } else {
                shop.log(
                    "warning",
                    "retry",
                    Some(run.id),
                    format!(
                        "batch {}: attempt {} follows in {:?}",
                        run.number,
                        attempt + 1,
                        shop.backoff(attempt)
                    ),
                );
                shop.sleep(shop.backoff(attempt));
                run = journal.run("id = ?2", &[&run.id])?.unwrap_or(run);
            }
        }
        Ok(())
    }

    /// Makes one record of the batch's messages, with the name and fields of the first.
    fn join(&self, run: &Run) -> JobResult<Result<RecordBatch, Unjoined>> {
        let (mut work, mut first) = (RecordBatch::default(), 0..0);
        let mut messages = self
            .shop
            .journal
            .connection
            .prepare_cached("SELECT json FROM messages WHERE batch = ? ORDER BY id")?;
        for json in messages.query_map([run.id], |row| row.get::<_, Vec<u8>>(0))? {
            work.texts.push(if work.texts.is_empty() { b'[' } else { b',' });
            work.texts.extend(json?);
            if first.is_empty() {
                first = 1..work.texts.len();
            }
        }
        work.texts.extend(if first.is_empty() { &b"[]"[..] } else { b"]" });
        work.origins
            .push(RecordOrigin { file: run.input.as_str().into(), ..RecordOrigin::default() });
        work.metas.push(RecordMeta {
            ordinal: 1,
            index: run.number,
            text: 0..work.texts.len(),
            ..RecordMeta::default()
        });
        let mut worker = TransformWorker::new(&self.joiner);
        if self.settings.command.is_empty() {
            worker.process(&mut work);
        } else {
            let text = match self.run_command(&work.texts)? {
                Ok(text) => text,
                Err(unjoined) => return Ok(Err(unjoined)),
            };
            let (mut json, first) = (JsonBuffer::default(), work.texts[first].to_vec());
            let compact = recordmill_engine::transform::parse_program_output(&text, &self.joiner);
            if compact.is_none() {
                json.string(String::from_utf8_lossy(&text).as_bytes());
            }
            worker.encode_single(
                &mut work,
                OutputValue {
                    markup: Some(&text),
                    ..OutputValue::from_json(compact.as_deref().unwrap_or(json.as_bytes()))
                },
                RecordText::Slice(&first),
            );
        }
        Ok(work.metas[0]
            .rejected
            .clone()
            .map_or(Ok(work), |reason| Err(Unjoined::Final(reason.message.to_string()))))
    }

    fn run_command(&self, messages: &[u8]) -> JobResult<Result<Vec<u8>, Unjoined>> {
        let (mut input, mut output, mut text) = (
            self.shop.compiled.space.private_file()?,
            self.shop.compiled.space.private_file()?,
            Vec::new(),
        );
        input.write_all(messages)?;
        input.rewind()?;
        let mut command = program::command(&self.settings.command, &self.shop.settings().folder);
        command.stdin(input).stdout(output.try_clone()?);
        match courier::finish(command, self.settings.timeout.0) {
            Err(cause) => return Ok(Err(Unjoined::Transient(format!("it cannot start: {cause}")))),
            Ok(Some(status)) if status.success() => {}
            Ok(status)
                if status.is_some_and(|status| status.code() == Some(TEMPORARY_FAILURE))
                    || self.shop.is_stopped() =>
            {
                return Ok(Err(Unjoined::Transient(courier::ending(status))));
            }
            Ok(status) => {
                return Ok(Err(Unjoined::Final(format!(
                    "bucket.command: {}",
                    courier::ending(status)
                ))));
            }
        }
        output.rewind()?;
        output.read_to_end(&mut text)?;
        Ok(Ok(text))
    }
}
