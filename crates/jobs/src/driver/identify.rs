//! Finds an input in the journal, and decides whether to skip, resume, restart or refuse it.
//!
//! An input is known by the hash of its content. One whose content has changed is still recognised
//! by its path, as long as its earlier run is unfinished.

use std::fmt;
use std::io;
use std::path::{self, Path, PathBuf};

use super::Driver;
use crate::adapters::Item;
use crate::disk::FileStamp;
use crate::error::JobResult;
use crate::hash::hash_file;
use crate::journal::{Checkpoint, Run};
use crate::options::Earlier;
use crate::run_state::{RunKind, RunState};

/// A file's hash, which holds for as long as the file has this stamp.
pub(super) struct HashedFile {
    stamp: Option<FileStamp>,
    content_hash: String,
}

pub(super) enum Identification {
    /// The input's run: a new one, one to resume, or one that is done.
    Run(Box<Run>),
    Refused(InputRefusal),
}

/// Why an input must not run.
#[derive(Debug, thiserror::Error)]
pub(super) enum InputRefusal {
    #[error("cannot read it: {0}")]
    Unreadable(#[source] io::Error),
    #[error(
        "{change} has changed since run {run} committed a part of it; --resume goes on after \
         those records, and --restart delivers all again"
    )]
    Changed { change: RunChange, run: u64 },
}

/// What differs from an earlier run.
#[derive(Clone, Copy, Debug)]
pub(super) enum RunChange {
    Input,
    Profile,
}

impl fmt::Display for RunChange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Input => "the input",
            Self::Profile => "the profile",
        })
    }
}

/// What becomes of an input that has an earlier run.
enum EarlierRunAction {
    /// The earlier run is done, and stands for the input.
    Skip,
    /// The earlier run goes on from its checkpoint.
    Resume,
    /// The earlier run goes on, but reads from the start. Outputs skip what they have committed.
    ResumeFromStart,
    /// A new run begins, and the earlier one stays as it is.
    RunAgain,
    /// A new run takes the earlier one's place.
    Replace,
    Refuse(RunChange),
}

impl Driver {
    /// If one of the files will be skipped, the others join the session that holds its records, and
    /// so add to the same output files.
    pub fn join_earlier_session(&mut self, files: &[PathBuf]) -> JobResult<()> {
        if files.len() < 2 || self.earlier == Earlier::Restart {
            return Ok(());
        }
        for path in files.iter().filter(|path| path.is_file()) {
            let stamp = FileStamp::of(path);
            let Ok(content_hash) = hash_file(path) else { continue };
            let done_run = self.context.journal.done_run_of_content(&content_hash)?;
            self.hashed_files.insert(path.clone(), HashedFile { stamp, content_hash });
            if let Some(run) = done_run {
                self.context.session.set(Some(run.session));
                break;
            }
        }
        Ok(())
    }

    pub(super) fn identify(&mut self, item: &Item, kind: RunKind) -> JobResult<Identification> {
        let content_hash = match self.content_hash(&item.path) {
            Ok(content_hash) => content_hash,
            Err(error) => return Ok(Identification::Refused(InputRefusal::Unreadable(error))),
        };
        let mut new_run = Run::new(kind, &item.name, &content_hash, &self.fingerprint);
        // A query's rows lie in a temporary file, so all its runs share the empty path.
        if kind != RunKind::Query {
            new_run.path = path::absolute(&item.path)?.to_string_lossy().into();
        }
        let Some(earlier_run) = self.find_earlier_run(&new_run)? else {
            return Ok(Identification::Run(Box::new(new_run)));
        };
        let run = match self.choose_action(&earlier_run, &new_run)? {
            EarlierRunAction::Skip => earlier_run,
            EarlierRunAction::Resume => resumed(earlier_run, new_run),
            EarlierRunAction::ResumeFromStart => {
                Run { checkpoint: Checkpoint::default(), ..resumed(earlier_run, new_run) }
            }
            EarlierRunAction::RunAgain => new_run,
            EarlierRunAction::Replace => {
                self.abandon(&earlier_run, kind)?;
                new_run
            }
            EarlierRunAction::Refuse(change) => {
                let refusal = InputRefusal::Changed { change, run: earlier_run.id };
                return Ok(Identification::Refused(refusal));
            }
        };
        Ok(Identification::Run(Box::new(run)))
    }

    fn content_hash(&mut self, path: &Path) -> io::Result<String> {
        match self.hashed_files.remove(path) {
            Some(hashed) if hashed.stamp == FileStamp::of(path) => Ok(hashed.content_hash),
            _ => hash_file(path),
        }
    }

    fn find_earlier_run(&self, new_run: &Run) -> JobResult<Option<Run>> {
        let journal = &self.context.journal;
        match journal.run_of_content(&new_run.content_hash)? {
            Some(run) => Ok(Some(run)),
            None => journal.unfinished_run_at(&new_run.path),
        }
    }

    fn choose_action(&self, earlier_run: &Run, new_run: &Run) -> JobResult<EarlierRunAction> {
        let is_done = earlier_run.state == RunState::Done;
        // Once `input.after` has dealt with a query's rows, the same rows again are new ones.
        let has_new_rows = new_run.kind == RunKind::Query
            && earlier_run.is_cleaned_up
            && self.context.settings().input.after.is_some();
        if is_done && has_new_rows {
            return Ok(EarlierRunAction::RunAgain);
        }
        if self.earlier == Earlier::Restart {
            return Ok(EarlierRunAction::Replace);
        }
        if is_done {
            return Ok(EarlierRunAction::Skip);
        }
        let change = if earlier_run.content_hash != new_run.content_hash {
            RunChange::Input
        } else if earlier_run.fingerprint != new_run.fingerprint {
            RunChange::Profile
        } else {
            return Ok(EarlierRunAction::Resume);
        };
        let has_committed = earlier_run.has_committed
            || self.context.journal.has_committed_child(earlier_run.id)?;
        Ok(if !has_committed {
            EarlierRunAction::Replace
        } else if self.earlier == Earlier::Resume {
            EarlierRunAction::ResumeFromStart
        } else {
            EarlierRunAction::Refuse(change)
        })
    }

    fn abandon(&self, earlier_run: &Run, kind: RunKind) -> JobResult<()> {
        let context = &self.context;
        context.journal.abandon_run(earlier_run.id)?;
        // A corrected file adds to the output files that the files given with it have begun.
        let is_correction = kind == RunKind::File && self.earlier != Earlier::Restart;
        if is_correction && context.session.get().is_none() {
            context.session.set(Some(earlier_run.session));
        }
        Ok(())
    }
}

/// The earlier run, with the input and the profile as they are now.
fn resumed(earlier_run: Run, new_run: Run) -> Run {
    let Run { path, content_hash, fingerprint, .. } = new_run;
    Run { path, content_hash, fingerprint, ..earlier_run }
}
