//! Puts a mended record in the place of a rejected one, in a copy of its input.
//!
//! There it has the envelope and the header that it needs to be read.

use std::borrow::Cow;
use std::fs;
use std::io::{Seek, Write};
use std::ops::Range;
use std::path::Path;

use recordmill_core::{Charset, Format};
use recordmill_engine::Reader;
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
            let mut charset = None;
            if let Some(route) = route {
                let reader = open_reader(&route.records.context, &run, &original)?;
                charset = charset_of(reader, reject.document)?;
            }
            let text = without_added_line_end(&original, reject, &text)?;
            splice(&original, reject, &in_charset(text, charset, mended)?, &mut input)?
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

/// The character set that a document is read in, if it is text.
fn charset_of(mut reader: Reader, document: u64) -> JobResult<Option<Charset>> {
    while reader.stream().next_entry()?.is_some() {}
    let report = reader.report();
    let name = report.inputs.get(document as usize).and_then(|input| input.encoding);
    Ok(name.and_then(Charset::for_label))
}

/// An editor may have saved the mended text as UTF-8, and a document has only one character set.
fn in_charset<'a>(
    text: &'a [u8],
    charset: Option<Charset>,
    path: &Path,
) -> JobResult<Cow<'a, [u8]>> {
    // UTF-16 and binary fields may be valid UTF-8 too, but have zeros.
    let utf8 = str::from_utf8(text).ok().filter(|text| !text.contains('\0'));
    match (utf8, charset) {
        (Some(utf8), Some(charset)) => {
            charset.encode(utf8.trim_start_matches('\u{FEFF}')).map_err(|character| {
                JobError::MendedCharacter { path: path.into(), character, charset: charset.name() }
            })
        }
        (None, Some(Charset::Utf8)) if !text.contains(&0) => {
            Err(JobError::MendedNotUtf8 { path: path.into() })
        }
        _ => Ok(text.into()),
    }
}

/// An editor ends the file with a line break, which the document has after the record already.
fn without_added_line_end<'a>(
    original: &Path,
    reject: &OpenReject,
    text: &'a [u8],
) -> JobResult<&'a [u8]> {
    let OpenReject { document, end, .. } = *reject;
    let mut last_byte = Vec::new();
    copy_from_input(original, document, end.saturating_sub(1)..end, &mut last_byte)?;
    if last_byte == b"\n" {
        return Ok(text);
    }
    let text = text.strip_suffix(b"\n").unwrap_or(text);
    Ok(text.strip_suffix(b"\r").unwrap_or(text))
}

/// Writes the reject's document with `text` in its place. Returns where that stands.
fn splice(
    original: &Path,
    reject: &OpenReject,
    text: &[u8],
    out: &mut NamedTempFile,
) -> JobResult<Range<u64>> {
    let OpenReject { document, start, end, .. } = *reject;
    copy_from_input(original, document, 0..start, out)?;
    out.write_all(text)?;
    let mended_end = out.stream_position()?;
    copy_from_input(original, document, end..u64::MAX, out)?;
    Ok(start..mended_end)
}
