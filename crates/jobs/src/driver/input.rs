//! Takes one input from its identification to its source's cleanup call.

use std::path::{Path, PathBuf};
use std::rc::Rc;

use recordmill_settings::Commit;

use super::Driver;
use super::cleanup::{SourceCleanup, cleanup_scope};
use super::identify::{Identification, InputRefusal};
use crate::adapters::{Item, Outcome, Source};
use crate::error::JobResult;
use crate::event::EventName;
use crate::journal::Run;
use crate::run_state::{RunKind, RunState};

impl Driver {
    /// Runs one input, unless it is done, and acknowledges it.
    ///
    /// `kind` is that of the input's source, and `cleanup_source` gets the cleanup call.
    pub(super) fn process_input(
        &mut self,
        item: &Item,
        kind: RunKind,
        cleanup_source: Option<&mut (dyn Source + '_)>,
    ) -> JobResult<()> {
        let context = Rc::clone(&self.context);
        let mut run = match self.identify(item, kind)? {
            Identification::Run(run) => *run,
            Identification::Refused(refusal) => {
                return self.refuse(item, kind, &refusal, cleanup_source);
            }
        };
        let is_done = run.state == RunState::Done;
        let path = if is_done {
            self.note_skipped(item, &run);
            item.path.clone()
        } else {
            self.start_input_run(item, kind, &mut run)?
        };
        if kind == RunKind::File {
            context.session.set(Some(run.session));
        }

        let run_id = run.id;
        let content_hash = run.content_hash.clone();
        let mut cleanup = SourceCleanup::new(&context, item, kind, cleanup_source, &run);
        cleanup.end_scope(Commit::Write)?;
        let mut outcome = Outcome::Success;
        if !is_done {
            outcome = self.read_and_count(run, &path, kind, &mut cleanup)?;
        }
        // A skipped input is acknowledged too, in case the process died just before this step.
        if outcome == Outcome::Success {
            outcome = self.acknowledge(run_id, &path)?;
        }
        cleanup.call(outcome)?;
        context.journal.release_kept_input(&content_hash)
    }

    fn refuse(
        &mut self,
        item: &Item,
        kind: RunKind,
        refusal: &InputRefusal,
        cleanup_source: Option<&mut (dyn Source + '_)>,
    ) -> JobResult<()> {
        self.context.log(EventName::Refused, None, format!("{}: {refusal}", item.name));
        self.summary.failed += 1;
        if let Some(source) = cleanup_source {
            // A failure could run `input.after` on rows that were never delivered.
            let outcome = if kind == RunKind::Query { Outcome::Stopped } else { Outcome::Failure };
            source.cleanup(item, outcome)?;
        }
        Ok(())
    }

    fn note_skipped(&mut self, item: &Item, run: &Run) {
        let profile_note =
            if run.fingerprint == self.fingerprint { "" } else { ", with an earlier profile" };
        let message = format!(
            "{}: already done in run {}{profile_note}, and skipped; --restart delivers it again",
            item.name, run.id
        );
        self.context.log(EventName::Skipped, Some(run.id), message);
        self.summary.skipped += 1;
    }

    /// Starts or resumes the run in the journal, and returns the file to read.
    fn start_input_run(&self, item: &Item, kind: RunKind, run: &mut Run) -> JobResult<PathBuf> {
        let context = &self.context;
        let is_resumed = run.is_in_journal();
        context.start_run(run, context.session.get())?;
        if is_resumed {
            let message = format!("{}: goes on after record {}", item.name, run.checkpoint.ordinal);
            context.log(EventName::Resumed, Some(run.id), message);
        }
        let source_keeps_input =
            kind != RunKind::Query && cleanup_scope(context, kind) == Commit::Run;
        if source_keeps_input {
            return Ok(item.path.clone());
        }
        let copy = context.journal.keep_input(&run.content_hash, &item.path)?;
        context.journal.save_cleanup_state(run)?;
        Ok(copy)
    }

    /// Reads the input, and adds its outcome to the summary.
    fn read_and_count(
        &mut self,
        run: Run,
        path: &Path,
        kind: RunKind,
        cleanup: &mut SourceCleanup<'_, '_>,
    ) -> JobResult<Outcome> {
        let outcome = self.read_input(run, path, &mut || cleanup.end_scope(Commit::Chunk))?;
        match outcome {
            Outcome::Success => self.summary.done += 1,
            Outcome::Failure => self.summary.failed += 1,
            // Other sources offer the input again by themselves, but a file must be named again.
            Outcome::Stopped if kind == RunKind::File => self.summary.failed += 1,
            Outcome::Stopped => {}
        }
        Ok(outcome)
    }
}
