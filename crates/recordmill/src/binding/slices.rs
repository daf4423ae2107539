//! Cuts a file into slices that other processes can read each for itself.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use recordmill_core::JsonBuffer;
use recordmill_writers::FrameKind;
use serde::{Deserialize, Serialize};

use recordmill_engine::read::{Bookmark, FrameScan, RecordPlace, Rejection, Resumption};
use recordmill_engine::transform::{CompiledProfile, RecordFeed, TransformStage};
use recordmill_engine::{Error, Input, Profile, Reader};
use recordmill_settings::Form;

/// The records with the numbers from `first` up to `end`.
#[derive(Serialize, Deserialize)]
struct Slice {
    path: PathBuf,
    stamp: Option<(u64, SystemTime)>,
    start: Option<Arc<Bookmark>>,
    first: u64,
    end: u64,
}

/// Where a slice begins: its byte, its first record, and how to go on from there.
type Start = (u64, u64, Option<Arc<Bookmark>>);

fn stamp(path: &Path) -> Option<(u64, SystemTime)> {
    path.metadata().and_then(|about| Ok((about.len(), about.modified()?))).ok()
}

fn compiled(profile: &Profile) -> Result<Arc<CompiledProfile>, Error> {
    let mut profile = profile.clone().to(Form::JsonLines).chunk_size(0);
    profile.options.keep_bookmarks = true;
    CompiledProfile::for_conversion(&profile).map(Arc::new)
}

/// Slices of about `size` bytes, each with its length, as text that only [`write_rows`] reads.
pub fn cut(path: &Path, profile: &Profile, size: u64) -> Result<Vec<(u64, String)>, Error> {
    let (compiled, stamp) = (compiled(profile)?, stamp(path));
    let (len, mut starts) = (stamp.map_or(0, |stamp| stamp.0), vec![(0, 0, None)]);
    if len > size
        && compiled.mapping.is_position_independent()
        && compiled.rules.settings.input.command.is_empty()
    {
        let (mut survey, opened) =
            FrameScan::begin(Input::file(path), &compiled.rules, &compiled.space);
        // Where gathered records begin shows only once they are decoded.
        let can_cut = opened.is_some_and(|opened| opened.is_plain && !opened.rules.gathers());
        for bookmark in survey.by_ref().take(if can_cut { usize::MAX } else { 0 }) {
            let (first, latest) = (
                bookmark.ended_records + u64::from(bookmark.framing.in_record),
                &starts[starts.len() - 1],
            );
            if bookmark.byte - latest.0 >= size && first > latest.1 {
                starts.push((bookmark.byte, first, Some(Arc::new(bookmark))));
            }
        }
        starts.retain(|start| start.1 == 0 || start.1 < survey.records());
    }
    let ends = starts.iter().skip(1).map(|next| (next.0, next.1)).chain([(len, u64::MAX)]);
    let slice = |((byte, first, start), (end_byte, end)): (&Start, (u64, u64))| {
        let text = serde_json::to_string(&Slice {
            path: path.into(),
            stamp,
            start: start.clone(),
            first: *first,
            end,
        });
        Ok((
            end_byte.saturating_sub(*byte),
            text.map_err(|cause| Error::profile(format!("{}: {cause}", path.display())))?,
        ))
    };
    starts.iter().zip(ends).map(slice).collect()
}

/// Writes a line of JSON for each value, each rejected record and each error of the input.
pub fn write_rows(slice: &str, profile: &Profile, out: &mut dyn Write) -> Result<(), Error> {
    let Slice { path, stamp: planned, start, first, end } = serde_json::from_str(slice)
        .map_err(|cause| Error::profile(format!("the slice is of another release: {cause}")))?;
    let (compiled, name) = (compiled(profile)?, path.display().to_string());
    let mut reader = Reader::from_compiled(vec![Input::file(&path)], &compiled);
    start.into_iter().for_each(|bookmark| {
        reader.stream().resume(Resumption { path: path.clone(), bookmark, first })
    });
    reader.stream().take_input_errors();
    let mut feed = RecordFeed::new(reader.stream());
    feed.end = end;
    let (mut stage, mut used, mut rows) =
        (TransformStage::new(feed, &compiled), None, JsonBuffer::default());
    loop {
        used = stage.next(used)?;
        for (work, meta) in
            used.iter().flat_map(|work| work.metas.iter().map(move |meta| (work, meta)))
        {
            let (file, mut is_open) = (&work.origins[meta.origin].file, false);
            meta.rejected.iter().for_each(|reason| error_row(file, meta.place, reason, &mut rows));
            let written = work.each_frame(0, meta.values.clone(), |kind, frame| {
                if kind == FrameKind::VALUE_START {
                    if std::mem::replace(&mut is_open, true) {
                        rows.raw(b"\"}\n");
                    }
                    begin_row(file, meta.place, &mut rows);
                    rows.raw(b",\"record\":\"");
                }
                rows.escaped(frame);
                Ok(())
            });
            written.map_err(|cause| Error::swap(cause, &compiled.space))?;
            if is_open {
                rows.raw(b"\"}\n");
            }
        }
        // Two slices see what stands between them. It is the earlier one's.
        let flaws = stage
            .feed
            .stream
            .take_input_errors()
            .into_iter()
            .filter(|(place, _)| (first == 0 || place.number > first) && place.number <= end);
        flaws.for_each(|(place, reason)| error_row(&name, place, &reason, &mut rows));
        out.write_all(rows.as_bytes()).map_err(Error::output)?;
        rows.clear();
        if used.is_none() {
            break;
        }
    }
    let changed = || {
        Error::new(
            recordmill_engine::ErrorKind::State,
            format!("{name} has changed since it was cut, or is another file on this machine"),
        )
    };
    if stamp(&path) == planned { Ok(()) } else { Err(changed()) }
}

fn begin_row(file: &str, place: RecordPlace, out: &mut JsonBuffer) {
    out.display(format_args!(
        "{{\"start\":{},\"end\":{},\"line\":{}",
        place.start,
        place.end,
        place.line.max(1)
    ));
    out.member(b"file", file.as_bytes());
}

fn error_row(file: &str, place: RecordPlace, reason: &Rejection, out: &mut JsonBuffer) {
    begin_row(file, place, out);
    out.member(b"code", reason.code.name().as_bytes());
    out.member(b"error", reason.message.as_bytes());
    out.raw(b"}\n");
}
