//! Puts a mended record in the place of a rejected one, in a copy of its input.
//!
//! There it has the envelope and the header that it needs to be read.

use std::fs;
use std::io::Write;
use std::ops::Range;
use std::path::Path;

use recordmill_core::Format;
use recordmill_engine::Reader;
use tempfile::NamedTempFile;

use super::Driver;
use super::records::open_reader;
use super::splice::Splicer;
use crate::error::{JobError, JobResult};
use crate::hash::hash_file;
use crate::journal::{OpenReject, ReplaySelection, Run};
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
        let original = journal.kept_input_path(&parent.content_hash);
        let mut run = parent.child(RunKind::Replay, parent.number);
        // What had no route may be a whole file, and no profile says what a record of it is.
        let route = self.routes.iter().find(|own| own.records.route == parent.route);
        let mut is_document = DOCUMENT_STARTS.iter().any(|start| text.starts_with(start));
        if is_document && let Some(route) = route {
            let reader = open_reader(&route.records.context, &run, &original)?;
            is_document = !is_table(reader, reject.document)?;
        }
        let bytes = if is_document {
            input.write_all(&text)?;
            0..text.len() as u64
        } else {
            let splicer = Splicer { original: &original, reject, mended };
            match route {
                Some(route) => {
                    let open = |path: &Path| open_reader(&route.records.context, &run, path);
                    splicer.splice_readably(&text, &open, &mut input)?
                }
                None => splicer.splice(&text, &mut input)?,
            }
        };

        if let Some(route) = route {
            let context = &route.records.context;
            let new = RecordCount::of(open_reader(context, &run, input.path())?, 0, &bytes)?;
            if new.places != 1 {
                let found = new.places;
                return Err(JobError::NotOneRecord {
                    path: mended.into(),
                    found,
                    reject: reject.id,
                });
            }
            if reject.part > 0 && context.compiled.rules.tables.is_some() {
                return Err(JobError::MendedRow(reject.id));
            }
            // A loop is known by its number in its message.
            if reject.part > 0 {
                let reader = open_reader(context, &run, &original)?;
                let old = RecordCount::of(reader, reject.document, &(reject.start..reject.end))?;
                if old.loops != new.loops && new.loops > 0 {
                    return Err(JobError::OtherLoops {
                        path: mended.into(),
                        old: old.loops,
                        new: new.loops,
                    });
                }
            }
        }
        run.content_hash = hash_file(input.path())?;
        journal.keep_input(&run.content_hash, input.path())?;
        run.selection = ReplaySelection::Mended { reject: reject.id, bytes };
        Ok(run)
    }
}

/// Whether a document has rows, any of which may begin like an interchange.
fn is_table(mut reader: Reader, document: u64) -> JobResult<bool> {
    while let Some(entry) = reader.stream().next_entry()? {
        if entry.input.number == document {
            return Ok(matches!(entry.input.format, Some(Format::Csv | Format::Fixed)));
        }
    }
    Ok(false)
}

/// The records that begin in some bytes of a document.
#[derive(Default)]
struct RecordCount {
    /// The loops of one message count as one here, since they share its place.
    places: usize,
    loops: usize,
}

impl RecordCount {
    fn of(mut reader: Reader, document: u64, bytes: &Range<u64>) -> JobResult<Self> {
        let mut count = Self::default();
        let mut latest_start = None;
        while let Some(entry) = reader.stream().next_entry()? {
            let start = entry.place.start;
            if entry.input.number == document && bytes.contains(&start) {
                count.places += usize::from(latest_start.replace(start) != Some(start));
                count.loops += usize::from(entry.place.part > 0);
            }
        }
        Ok(count)
    }
}
