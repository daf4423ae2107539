//! Tells from one listing to the next which remote files are whole.
//!
//! A server's clock is not ours, so a file's time is only ever compared with its own earlier one.

use std::collections::HashMap;

use recordmill_transports::remote::RemoteFile;

#[derive(Default)]
pub(super) struct SeenFiles {
    /// By name: the version, and when the job first saw that.
    seen: HashMap<Vec<u8>, (String, u64)>,
}

impl SeenFiles {
    /// Returns the files that have not changed for `quiet_millis`, and when the next of the others will be due.
    pub fn settled(
        &mut self,
        files: Vec<RemoteFile>,
        quiet_millis: u64,
        now: u64,
    ) -> (Vec<RemoteFile>, Option<u64>) {
        let mut earlier = std::mem::take(&mut self.seen);
        let mut settled = Vec::new();
        let mut next_due: Option<u64> = None;
        for file in files {
            let known = earlier.remove(&file.name).filter(|(version, _)| *version == file.version);
            let (version, since) = known.unwrap_or_else(|| (file.version.clone(), now));
            self.seen.insert(file.name.clone(), (version, since));
            let due = since.saturating_add(quiet_millis);
            if due <= now {
                settled.push(file);
            } else {
                next_due = Some(next_due.map_or(due, |other| other.min(due)));
            }
        }
        (settled, next_due)
    }
}
