//! Finds the data on a server that no job will read unless a person steps in.

use std::collections::{HashSet, VecDeque};
use std::time::Duration;

use recordmill_transports::remote::{RemoteFile, RemoteResult, RemoteStore};

use super::listing::SeenFiles;
use crate::clock::millis;

/// Another job's claim of this age is worth a warning.
const STALE_AFTER: Duration = Duration::from_secs(600);
/// A moved file is looked at again after so many times `input.settle`.
const QUIET_TIMES_TO_RECHECK: u64 = 30;

/// The files that a job has claimed and never taken up, perhaps since its state folder is lost.
#[derive(Default)]
pub(super) struct StaleClaims {
    seen: SeenFiles,
    reported: HashSet<Vec<u8>>,
}

impl StaleClaims {
    /// Returns those of `claims` that are stale, each once. A job that `ends_soon` cannot wait to see that.
    pub fn find(&mut self, claims: Vec<RemoteFile>, now: u64, ends_soon: bool) -> Vec<RemoteFile> {
        let patience = if ends_soon { 0 } else { millis(STALE_AFTER) };
        let (mut stale, _) = self.seen.settled(claims, patience, now);
        let names = stale.iter().map(|file| file.name.clone()).collect();
        stale.retain(|file| !self.reported.contains(&file.name));
        self.reported = names;
        stale
    }
}

/// The files that have lately been moved away. An upload that had only stalled goes on in such a file.
#[derive(Default)]
pub(super) struct MovedFiles(VecDeque<(u64, RemoteFile)>);

impl MovedFiles {
    pub fn add(&mut self, file: RemoteFile, quiet_time: Duration, now: u64) {
        let delay = millis(quiet_time).saturating_mul(QUIET_TIMES_TO_RECHECK);
        self.0.push_back((now.saturating_add(delay), file));
    }

    /// Looks once at each file that is due. Returns the next that has grown, with the size at which it was read.
    pub fn next_grown(
        &mut self,
        store: &mut dyn RemoteStore,
        now: u64,
    ) -> RemoteResult<Option<RemoteFile>> {
        while let Some((_, file)) = self.0.pop_front_if(|(due, _)| *due <= now) {
            if store.find(&file.folder, &file.name)?.is_some_and(|found| found.size > file.size) {
                return Ok(Some(file));
            }
        }
        Ok(None)
    }
}
