//! Puts a mended record in the place of a rejected one, in a copy of its input.
//!
//! There it has the envelope and the header that it needs to be read.

use std::fs;
use std::io::{Seek, Write};
use std::ops::Range;
use std::path::Path;

use tempfile::NamedTempFile;

use super::Driver;
use super::records::open_reader;
use crate::error::{JobError, JobResult};
use crate::hash::hash_file;
use crate::journal::{OpenReject, ReplaySelection, Run, copy_from_input};
use crate::run_state::RunKind;

/// A mended text that begins so brings its own envelope.
const DOCUMENT_STARTS: [&[u8]; 4] = [b"UNA", b"UNB", b"ISA", b"<?xml"];

impl Driver {
    /// Makes the run that replays `reject` with the record in the file `mended`.
    pub(super) fn mended_run(
        &self,
        parent: &Run,
        reject: &OpenReject,
        mended: &Path,
    ) -> JobResult<Run> {
        let journal = &self.context.journal;
        let text = fs::read(mended)
            .map_err(|source| JobError::CannotRead { path: mended.into(), source })?;
        let mut input = NamedTempFile::new_in(&journal.scratch)?;
        let bytes = if DOCUMENT_STARTS.iter().any(|start| text.starts_with(start)) {
            input.write_all(&text)?;
            0..text.len() as u64
        } else {
            let original = journal.kept_input_path(&parent.content_hash);
            splice(&original, reject, &text, &mut input)?
        };

        let mut run = parent.child(RunKind::Replay, parent.number);
        let found = self.count_records(&parent.route, &run, input.path(), &bytes)?;
        if found != 1 {
            return Err(JobError::NotOneRecord { path: mended.into(), found, reject: reject.id });
        }
        run.content_hash = hash_file(input.path())?;
        journal.keep_input(&run.content_hash, input.path())?;
        run.selection = ReplaySelection::Mended { reject: reject.id, bytes };
        Ok(run)
    }

    /// The loops of one message count as one, since they share its place.
    fn count_records(
        &self,
        route: &str,
        run: &Run,
        path: &Path,
        bytes: &Range<u64>,
    ) -> JobResult<usize> {
        // What had no route may be a whole file, and no profile says what a record of it is.
        let Some(route) = self.routes.iter().find(|own| own.records.route == route) else {
            return Ok(1);
        };
        let mut reader = open_reader(&route.records.context, run, path)?;
        let mut starts = Vec::new();
        while let Some(entry) = reader.stream().next_entry()? {
            if bytes.contains(&entry.place.start) && starts.last() != Some(&entry.place.start) {
                starts.push(entry.place.start);
            }
        }
        Ok(starts.len())
    }
}

/// Writes the reject's document with `text` in its place. Returns where that stands.
fn splice(
    original: &Path,
    reject: &OpenReject,
    mut text: &[u8],
    out: &mut NamedTempFile,
) -> JobResult<Range<u64>> {
    let OpenReject { document, start, end, .. } = *reject;
    let mut last_byte = Vec::new();
    copy_from_input(original, document, end.saturating_sub(1)..end, &mut last_byte)?;
    // An editor ends the file with a line break, which the document has after the record already.
    if last_byte != b"\n" {
        text = text.strip_suffix(b"\n").unwrap_or(text);
        text = text.strip_suffix(b"\r").unwrap_or(text);
    }
    copy_from_input(original, document, 0..start, out)?;
    out.write_all(text)?;
    let mended_end = out.stream_position()?;
    copy_from_input(original, document, end..u64::MAX, out)?;
    Ok(start..mended_end)
}
