//! Cuts a file into slices that separate processes can read.
//!
//! [`cut`] only frames the file. Reading then resumes at each slice's bookmark. Together the slices
//! give each record and each error exactly once, whatever their size.

use std::fs::File;
use std::io::{self, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use recordmill_engine::read::{
    Bookmark, ForwardExcerpts, FrameScan, InputDocuments, RecordPlace, Resumption,
};
use recordmill_engine::transform::CompiledProfile;
use recordmill_engine::{Input, Reader, remote};
use serde::{Deserialize, Serialize};

use super::SparkError;

/// The records of a file whose numbers are in `first_record..end_record`.
#[derive(Serialize, Deserialize)]
pub struct Slice {
    path: PathBuf,
    /// The file as it was when it was cut.
    stamp: Option<FileStamp>,
    /// Where reading resumes. The first slice has no bookmark.
    bookmark: Option<Arc<Bookmark>>,
    first_record: u64,
    pub end_record: u64,
}

impl Slice {
    pub fn name(&self) -> String {
        remote::display_name(&self.path)
    }

    pub fn is_remote(&self) -> bool {
        remote::address_of(&self.path).is_some()
    }

    pub fn is_first(&self) -> bool {
        self.bookmark.is_none()
    }

    pub fn open(&self, compiled: &Arc<CompiledProfile>) -> Reader {
        let mut reader = Reader::from_compiled(vec![Input::file(&self.path)], compiled);
        if let Some(bookmark) = self.bookmark.clone() {
            let path = self.path.clone();
            reader.stream().resume(Resumption::in_file(path, bookmark, self.first_record));
        }
        reader
    }

    pub fn excerpts(&self, compiled: &CompiledProfile) -> io::Result<ForwardExcerpts> {
        let inputs = vec![Input::file(&self.path)];
        let documents = InputDocuments::new(inputs, &compiled.rules, None, &compiled.space);
        let mut excerpts = ForwardExcerpts::new(documents);
        if let Some(bookmark) = &self.bookmark {
            let mut file = File::open(&self.path)?;
            file.seek(SeekFrom::Start(bookmark.byte))?;
            excerpts.resume(bookmark.byte, file);
        }
        Ok(excerpts)
    }

    pub fn check_unchanged(&self) -> Result<(), SparkError> {
        if FileStamp::of(&self.path) == self.stamp {
            Ok(())
        } else {
            Err(SparkError::FileChanged(self.name()))
        }
    }

    /// Whether this slice reports an error that belongs to no record.
    ///
    /// Two slices see an error that stands between them. The earlier one reports it.
    pub fn reports(&self, place: RecordPlace) -> bool {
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

/// Cuts the file into slices of about `size` bytes. A file that cannot be cut gives one slice.
///
/// Each is its length, and its JSON.
pub fn cut(
    path: &Path,
    compiled: &CompiledProfile,
    size: u64,
) -> Result<Vec<(u64, String)>, SparkError> {
    let stamp = FileStamp::of(path);
    let file_len = stamp.map_or(0, |stamp| stamp.len);
    let can_cut = compiled.mapping.is_position_independent()
        && compiled.rules.settings.input.command.is_empty();
    let starts = if can_cut && file_len > size {
        find_starts(path, compiled, size)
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
        let text = serde_json::to_string(&slice).map_err(io::Error::other)?;
        let end_byte = next.map_or(file_len, |next| next.byte);
        slices.push((end_byte.saturating_sub(start.byte), text));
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
