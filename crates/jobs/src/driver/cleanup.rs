//! The one cleanup call that a source gets for each input, and what the journal notes of it.
//!
//! The call may destroy the input: an inbox moves its file, and a query's `input.after` changes its
//! rows. The order of the call and the note decides what a crash between them does.

use recordmill_settings::{Commit, OnFailure};

use crate::adapters::{Item, Outcome, Source};
use crate::context::JobContext;
use crate::error::JobResult;
use crate::journal::Run;
use crate::run_state::{RunKind, RunState};

/// When the source gets its cleanup call. A named file has no early one.
pub(super) fn cleanup_scope(context: &JobContext, kind: RunKind) -> Commit {
    if kind == RunKind::File { Commit::Run } else { context.settings().input.commit }
}

/// The cleanup call that a source is owed for one input.
pub(super) struct SourceCleanup<'a, 'source> {
    context: &'a JobContext,
    item: &'a Item,
    kind: RunKind,
    /// It is `None` if the source wants no call. The journal is kept up all the same.
    source: Option<&'a mut (dyn Source + 'source)>,
    run_id: u64,
    content_hash: String,
    run_was_done: bool,
    has_been_called: bool,
}

impl<'a, 'source> SourceCleanup<'a, 'source> {
    pub fn new(
        context: &'a JobContext,
        item: &'a Item,
        kind: RunKind,
        source: Option<&'a mut (dyn Source + 'source)>,
        run: &Run,
    ) -> Self {
        Self {
            context,
            item,
            kind,
            source,
            run_id: run.id,
            content_hash: run.content_hash.clone(),
            run_was_done: run.state == RunState::Done,
            has_been_called: false,
        }
    }

    /// Makes the call now if `input.commit` is `scope`, which has just ended well.
    pub fn end_scope(&mut self, scope: Commit) -> JobResult<()> {
        if cleanup_scope(self.context, self.kind) == scope {
            self.call(Outcome::Success)?;
        }
        Ok(())
    }

    /// Gives the source the outcome, unless it has had its call.
    pub fn call(&mut self, outcome: Outcome) -> JobResult<()> {
        if self.has_been_called {
            return Ok(());
        }
        self.has_been_called = true;
        let journal = &self.context.journal;
        let consumes_input = match outcome {
            Outcome::Success => true,
            Outcome::Failure => self.context.settings().input.on_failure == OnFailure::Commit,
            Outcome::Stopped => false,
        };
        let may_be_unfinished =
            cleanup_scope(self.context, self.kind) != Commit::Run || outcome == Outcome::Failure;

        // An inbox must not lose its file before the journal knows to go on from the copy.
        if self.kind == RunKind::Inbox && consumes_input && may_be_unfinished {
            if !self.run_was_done {
                journal.keep_input(&self.content_hash, &self.item.path)?;
            }
            journal.mark_cleaned_up(self.run_id)?;
        }
        if let Some(source) = &mut self.source {
            source.cleanup(self.item, outcome)?;
        }
        // For a query the note comes last, so that a crash repeats `input.after` and never skips
        // it.
        if self.kind == RunKind::Query && consumes_input {
            journal.mark_cleaned_up(self.run_id)?;
        }
        Ok(())
    }
}
