//! Finds an input in the journal, and decides whether to skip, resume, restart or refuse it.
//!
//! An input is known by the hash of its content, with its name where that makes a difference. One
//! whose content has changed is still recognised by its place, as long as its earlier run is unfinished.

use std::fmt;
use std::io;
use std::path::{Path, PathBuf};

use recordmill_settings::Duplicates;

use super::{Driver, Route};
use crate::disk::FileStamp;
use crate::error::JobResult;
use crate::hash::hash_file;
use crate::journal::{Admission, CONNECTION_KEY, Checkpoint, Run};
use crate::options::Earlier;
use crate::output_identity::match_outputs;
use crate::run_state::RunState;
use crate::sources::{ClaimedItem, ItemSource, KnownBy, Repetition, Succession};

/// A file's hash, which holds for as long as the file has this stamp.
pub(super) struct HashedFile {
    stamp: Option<FileStamp>,
    content_hash: String,
}

/// What to do with an input. An `unread` run is the journal's entry for an input that is not read.
pub(super) enum Identification {
    /// A new run, or one to resume.
    Run(Run),
    /// The input's own run, which has only its release left to do.
    Done(Run),
    Duplicate {
        done: Box<Run>,
        unread: Run,
    },
    Refused {
        refusal: InputRefusal,
        unread: Run,
    },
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

impl Driver {
    /// If one of the files will be skipped, the others join the session that holds its records, and
    /// so add to the same output files.
    pub fn join_earlier_session(&self, files: &[PathBuf]) -> JobResult<()> {
        if files.len() < 2 || self.earlier == Earlier::Restart {
            return Ok(());
        }
        for path in files.iter().filter(|path| path.is_file()) {
            let stamp = FileStamp::of(path);
            let Ok(content_hash) = hash_file(path) else { continue };
            let done_run = self.context.journal.done_run_of_content(&content_hash)?;
            self.hashed_files.borrow_mut().insert(path.clone(), HashedFile { stamp, content_hash });
            if let Some(run) = done_run {
                self.context.session.set(Some(run.session));
                break;
            }
        }
        Ok(())
    }

    pub(super) fn content_hash(&self, path: &Path) -> io::Result<String> {
        match self.hashed_files.borrow_mut().remove(path) {
            Some(hashed) if hashed.stamp == FileStamp::of(path) => Ok(hashed.content_hash),
            _ => hash_file(path),
        }
    }

    /// A run for the input that the journal does not know yet.
    pub(super) fn new_run(&self, claimed: &ClaimedItem, content_hash: &str) -> Run {
        Run {
            path: claimed.place.clone(),
            item: claimed.item.id.clone(),
            metadata: claimed.item.metadata.clone(),
            admission: if self.earlier == Earlier::Restart {
                Admission::WithDuplicates
            } else {
                Admission::Checked
            },
            ..Run::new(claimed.kind, &claimed.item.name, content_hash, &self.fingerprint)
        }
    }

    pub(super) fn identify(
        &self,
        claimed: &ClaimedItem,
        content_hash: io::Result<String>,
        source: &dyn ItemSource,
    ) -> JobResult<Identification> {
        let journal = &self.context.journal;
        let mut new = match content_hash {
            Ok(content_hash) => self.new_run(claimed, &content_hash),
            Err(error) => {
                let unread = self.new_run(claimed, "");
                return Ok(Identification::Refused {
                    refusal: InputRefusal::Unreadable(error),
                    unread,
                });
            }
        };
        if let Some(latest) = journal.run_of_content(&new.content_hash)? {
            match self.find_own_run(latest, &new, claimed.known_by)? {
                Some(done) if done.state == RunState::Done => {
                    return self.judge_done(done, new, source);
                }
                Some(unfinished) => {
                    return self.judge_unfinished(unfinished, new, Succession::Unknown, source);
                }
                None => new.is_repeat = true,
            }
        }
        let Some(unfinished) = journal.unfinished_run_at(&new.path)? else {
            return Ok(Identification::Run(self.reuse_entry(new)?));
        };
        let succession = source.succession(&unfinished, claimed)?;
        if succession == Succession::Unrelated && self.earlier == Earlier::Check {
            return Ok(Identification::Run(self.reuse_entry(new)?));
        }
        self.judge_unfinished(unfinished, new, succession, source)
    }

    /// An input that was set aside keeps its run if it is offered again, as after a crash. So it is
    /// not answered twice.
    pub(super) fn reuse_entry(&self, new: Run) -> JobResult<Run> {
        let Some(earlier) = self.context.journal.unread_run_like(&new)? else { return Ok(new) };
        let session = self.context.session.get().unwrap_or(earlier.session);
        Ok(Run { id: earlier.id, state: earlier.state, session, ..new })
    }

    /// Finds the earlier run of this very input among those with its content. `latest` is the
    /// newest of them.
    fn find_own_run(&self, latest: Run, new: &Run, known_by: KnownBy) -> JobResult<Option<Run>> {
        let journal = &self.context.journal;
        if let Some(item) = &new.item
            && let Some(run) = journal.run_of_item(&new.content_hash, item)?
        {
            return Ok(Some(run));
        }
        let like = match known_by {
            KnownBy::Id => None,
            KnownBy::Content if self.uses_input_name => {
                journal.run_of_name(&new.content_hash, new.name())?
            }
            KnownBy::Content => Some(latest),
        };
        // What one partner has sent does not stand for another's, even with the same bytes.
        let connection = new.metadata.get(CONNECTION_KEY);
        if like.as_ref().is_none_or(|like| like.metadata.get(CONNECTION_KEY) == connection) {
            return Ok(like);
        }
        journal.run_of_connection(
            &new.content_hash,
            connection,
            self.uses_input_name.then(|| new.name()),
        )
    }

    fn judge_done(
        &self,
        done: Run,
        new: Run,
        source: &dyn ItemSource,
    ) -> JobResult<Identification> {
        let accepts_duplicates = self.context.settings().input.duplicates == Duplicates::Accept;
        Ok(match source.repetition(&done, &new)? {
            Repetition::New => Identification::Run(Run { is_repeat: true, ..new }),
            _ if self.earlier == Earlier::Restart => self.replace(&done, new, source)?,
            Repetition::SameItem => Identification::Done(done),
            Repetition::Duplicate if accepts_duplicates => {
                Identification::Run(Run { is_repeat: true, ..new })
            }
            Repetition::Duplicate => Identification::Duplicate { done: done.into(), unread: new },
        })
    }

    pub(super) fn judge_unfinished(
        &self,
        earlier: Run,
        new: Run,
        succession: Succession,
        source: &dyn ItemSource,
    ) -> JobResult<Identification> {
        if self.earlier == Earlier::Restart {
            return self.replace(&earlier, new, source);
        }
        let is_same_input = earlier.content_hash == new.content_hash;
        // Each route judges its own profile.
        let is_of_routes = self.is_routed() && earlier.outputs.is_empty();
        let is_same_profile = earlier.fingerprint == new.fingerprint || is_of_routes;
        if is_same_input && is_same_profile {
            return Ok(Identification::Run(resumed(earlier, new)));
        }
        if !self.context.journal.has_committed(earlier.id)? {
            return self.replace(&earlier, new, source);
        }

        let change = if !is_same_input && succession != Succession::Mended {
            Some(RunChange::Input)
        } else if !is_same_profile && !self.routes[0].has_only_moved_outputs(&earlier) {
            Some(RunChange::Profile)
        } else {
            None
        };
        let new = match change {
            // The keys that the run has given are made from its fingerprint.
            None => Run { fingerprint: earlier.fingerprint.clone(), ..new },
            Some(_) if self.earlier == Earlier::Resume => new,
            Some(change) => {
                let refusal = InputRefusal::Changed { change, run: earlier.id };
                return Ok(Identification::Refused { refusal, unread: new });
            }
        };
        // The input is read from its start, and each output skips what it has committed.
        Ok(Identification::Run(Run { checkpoint: Checkpoint::default(), ..resumed(earlier, new) }))
    }

    /// Lets a new run take the place of an earlier one.
    fn replace(
        &self,
        earlier: &Run,
        new: Run,
        source: &dyn ItemSource,
    ) -> JobResult<Identification> {
        let context = &self.context;
        context.journal.abandon_run(earlier.id)?;
        // A corrected file adds to the output files that the files given with it have begun.
        let is_correction = !source.finds_inputs_again() && self.earlier != Earlier::Restart;
        if is_correction && context.session.get().is_none() {
            context.session.set(Some(earlier.session));
        }
        Ok(Identification::Run(Run { is_repeat: new.is_repeat || earlier.is_repeat, ..new }))
    }
}

impl Route {
    /// Whether the profile differs from the run's only by outputs that were added, removed or moved.
    pub(super) fn has_only_moved_outputs(&self, earlier: &Run) -> bool {
        let present: Vec<_> =
            self.records.outputs.iter().map(|output| output.identity.clone()).collect();
        let matches = match_outputs(&earlier.outputs, &present);
        let are_unchanged = present.iter().zip(matches).all(|(output, old)| {
            old.is_none_or(|old| earlier.outputs[old].settings == output.settings)
        });
        earlier.reading == self.fingerprint.reading && !earlier.outputs.is_empty() && are_unchanged
    }
}

/// The earlier run, with the input and the profile as they are now.
fn resumed(earlier: Run, new: Run) -> Run {
    let Run { path, content_hash, fingerprint, reading, item, .. } = new;
    let admission =
        if new.admission == Admission::Checked { earlier.admission } else { new.admission };
    Run { path, content_hash, fingerprint, reading, item, admission, ..earlier }
}
