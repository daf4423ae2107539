//! Cuts a file into slices that separate processes can read, as Spark's executors do.
//!
//! [`cut`] runs once, and only frames the file. [`write_rows`] then runs for each slice, and
//! resumes reading at the slice's bookmark. Together the slices give each record and each error
//! exactly once, whatever their size.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use recordmill_core::JsonBuffer;
use recordmill_engine::read::{Bookmark, FrameScan, RecordPlace, Rejection, Resumption};
use recordmill_engine::transform::{CompiledProfile, RecordBatch, RecordFeed, TransformStage};
use recordmill_engine::{Error, ErrorKind, Input, Profile, Reader};
use recordmill_settings::Form;
use recordmill_writers::FrameKind;
use serde::{Deserialize, Serialize};

/// A slice in the form that travels to another process.
pub struct EncodedSlice {
    /// How many bytes of the file the slice covers.
    pub len: u64,
    /// Text that only [`write_rows`] of the same release can read.
    pub text: String,
}

#[derive(Debug, thiserror::Error)]
pub enum SliceError {
    #[error(transparent)]
    Engine(#[from] Error),
    #[error("{}: {source}", path.display())]
    Encode { path: PathBuf, source: serde_json::Error },
    #[error("the slice is of another release: {0}")]
    Decode(#[source] serde_json::Error),
    #[error("{} has changed since it was cut, or is another file on this machine", .0.display())]
    FileChanged(PathBuf),
}

impl SliceError {
    pub fn kind(&self) -> ErrorKind {
        match self {
            Self::Engine(error) => error.kind(),
            Self::Encode { .. } | Self::Decode(_) => ErrorKind::Profile,
            Self::FileChanged(_) => ErrorKind::State,
        }
    }
}

/// The records of a file whose numbers are in `first_record..end_record`.
#[derive(Serialize, Deserialize)]
struct Slice {
    path: PathBuf,
    /// The file as it was when it was cut.
    stamp: Option<FileStamp>,
    /// Where reading resumes. The first slice has no bookmark.
    bookmark: Option<Arc<Bookmark>>,
    first_record: u64,
    end_record: u64,
}

impl Slice {
    /// Whether this slice reports an error that belongs to no record.
    ///
    /// Two slices see an error that stands between them. The earlier one reports it.
    fn reports(&self, place: RecordPlace) -> bool {
        let is_after_start = self.first_record == 0 || place.number > self.first_record;
        is_after_start && place.number <= self.end_record
    }
}

/// What shows that a file has changed.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
struct FileStamp {
    len: u64,
    modified: SystemTime,
}

impl FileStamp {
    fn of(path: &Path) -> Option<Self> {
        let metadata = path.metadata().ok()?;
        Some(Self { len: metadata.len(), modified: metadata.modified().ok()? })
    }
}

/// Where a slice begins. The default is the start of the file.
#[derive(Default)]
struct SliceStart {
    byte: u64,
    record: u64,
    bookmark: Option<Arc<Bookmark>>,
}

fn compile(profile: &Profile) -> Result<Arc<CompiledProfile>, Error> {
    let mut profile = profile.clone().to(Form::JsonLines).chunk_size(0);
    profile.options.keep_bookmarks = true;
    CompiledProfile::for_conversion(&profile).map(Arc::new)
}

/// Cuts the file into slices of about `size` bytes. A file that cannot be cut gives one slice.
pub fn cut(path: &Path, profile: &Profile, size: u64) -> Result<Vec<EncodedSlice>, SliceError> {
    let compiled = compile(profile)?;
    let stamp = FileStamp::of(path);
    let file_len = stamp.map_or(0, |stamp| stamp.len);
    let can_cut = compiled.mapping.is_position_independent()
        && compiled.rules.settings.input.command.is_empty();
    let starts = if can_cut && file_len > size {
        find_starts(path, &compiled, size)
    } else {
        vec![SliceStart::default()]
    };

    let mut slices = Vec::new();
    for (index, start) in starts.iter().enumerate() {
        let next = starts.get(index + 1);
        let slice = Slice {
            path: path.into(),
            stamp,
            bookmark: start.bookmark.clone(),
            first_record: start.record,
            end_record: next.map_or(u64::MAX, |next| next.record),
        };
        let text = serde_json::to_string(&slice)
            .map_err(|source| SliceError::Encode { path: path.into(), source })?;
        let end_byte = next.map_or(file_len, |next| next.byte);
        slices.push(EncodedSlice { len: end_byte.saturating_sub(start.byte), text });
    }
    Ok(slices)
}

/// Frames the file, and picks bookmarks that are at least `size` bytes and one record apart.
fn find_starts(path: &Path, compiled: &CompiledProfile, size: u64) -> Vec<SliceStart> {
    let mut starts = vec![SliceStart::default()];
    let (mut scan, opened) = FrameScan::begin(Input::file(path), &compiled.rules, &compiled.space);
    // Where gathered records begin shows only once they are decoded.
    let can_cut =
        opened.is_some_and(|opened| opened.is_plain && !opened.rules.joins_records_later());
    if !can_cut {
        return starts;
    }
    for bookmark in scan.by_ref() {
        // A record that is open at the bookmark belongs to the slice before it.
        let record = bookmark.ended_records + u64::from(bookmark.framing.in_record);
        let previous = &starts[starts.len() - 1];
        let byte = bookmark.byte;
        if byte - previous.byte >= size && record > previous.record {
            starts.push(SliceStart { byte, record, bookmark: Some(Arc::new(bookmark)) });
        }
    }
    // A slice that begins after the last record would be empty.
    starts.retain(|start| start.record == 0 || start.record < scan.records());
    starts
}

/// Writes a line of JSON for each value, each rejected record and each error in the slice.
pub fn write_rows(slice: &str, profile: &Profile, out: &mut dyn Write) -> Result<(), SliceError> {
    let slice: Slice = serde_json::from_str(slice).map_err(SliceError::Decode)?;
    let compiled = compile(profile)?;
    let file_name = slice.path.display().to_string();

    let mut reader = Reader::from_compiled(vec![Input::file(&slice.path)], &compiled);
    if let Some(bookmark) = slice.bookmark.clone() {
        reader.stream().resume(Resumption {
            path: slice.path.clone(),
            bookmark,
            first: slice.first_record,
        });
    }
    // The first call makes the reader keep the errors that belong to no record.
    reader.stream().take_input_errors();
    let mut feed = RecordFeed::new(reader.stream());
    feed.end = slice.end_record;
    let mut stage = TransformStage::new(feed, &compiled);

    let mut rows = JsonBuffer::default();
    let mut batch = None;
    loop {
        batch = stage.next(batch)?;
        if let Some(batch) = &batch {
            push_batch(batch, &mut rows).map_err(|cause| Error::swap(cause, &compiled.space))?;
        }
        for (place, reason) in stage.feed.stream.take_input_errors() {
            if slice.reports(place) {
                push_error_row(&file_name, place, &reason, &mut rows);
            }
        }
        out.write_all(rows.as_bytes()).map_err(Error::output)?;
        rows.clear();
        if batch.is_none() {
            break;
        }
    }
    if FileStamp::of(&slice.path) != slice.stamp {
        return Err(SliceError::FileChanged(slice.path));
    }
    Ok(())
}

fn push_batch(batch: &RecordBatch, rows: &mut JsonBuffer) -> io::Result<()> {
    const VALUE_ROW_END: &[u8] = b"\"}\n";

    for meta in &batch.metas {
        let file = &batch.origins[meta.origin].file;
        if let Some(reason) = &meta.rejected {
            push_error_row(file, meta.place, reason, rows);
        }
        // A large value comes in several frames, so a row ends only where the next begins.
        let mut is_row_open = false;
        batch.each_frame(0, meta.values.clone(), |kind, frame| {
            if kind == FrameKind::VALUE_START {
                if is_row_open {
                    rows.raw(VALUE_ROW_END);
                }
                is_row_open = true;
                begin_row(file, meta.place, rows);
                rows.raw(b",\"record\":\"");
            }
            rows.escaped(frame);
            Ok(())
        })?;
        if is_row_open {
            rows.raw(VALUE_ROW_END);
        }
    }
    Ok(())
}

fn push_error_row(file: &str, place: RecordPlace, reason: &Rejection, rows: &mut JsonBuffer) {
    begin_row(file, place, rows);
    rows.member(b"code", reason.code.name().as_bytes());
    rows.member(b"error", reason.message.as_bytes());
    rows.raw(b"}\n");
}

/// Opens a row's object, and writes the members that every row has.
fn begin_row(file: &str, place: RecordPlace, rows: &mut JsonBuffer) {
    let RecordPlace { start, end, .. } = place;
    let line = place.line.max(1);
    rows.display(format_args!("{{\"start\":{start},\"end\":{end},\"line\":{line}"));
    rows.member(b"file", file.as_bytes());
}
