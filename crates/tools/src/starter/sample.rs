//! One sample file. Of a large one, only the start and the last lines are read.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;
use std::sync::{Arc, mpsc};

use recordmill_core::Format;
use recordmill_engine::input::InputSource;
use recordmill_engine::read::{FrameScan, InputDocuments};
use recordmill_engine::{Diagnostic, Error, Input, Profile, Reader, Report};

use super::StarterError;

/// How many bytes are read of all samples together. Each gets a share, but at least the minimum.
const MAX_BYTES: usize = 4 << 20;
const MIN_SHARE: usize = 128 << 10;
/// How many lines or records are read of one sample.
const MAX_RECORDS: usize = 10_000;
/// How many of a table's last bytes are searched for its trailers.
const TAIL_LEN: u64 = 64 << 10;
/// A fault so near to where a sample is cut may be due to that.
const CUT_MARGIN: u64 = 4 << 10;

/// Opens a sample anew with each call.
pub type SampleOpener<'a> = Box<dyn Fn() -> Result<Input, Error> + 'a>;

pub struct Sample<'a> {
    open: SampleOpener<'a>,
    /// The start of a text that is too long, which is read in its place.
    head: Option<Vec<u8>>,
    /// The last lines of such a text, if it is a table in a plain file.
    tail: Vec<u8>,
}

pub struct Reading {
    pub report: Report,
    pub faults: Vec<Diagnostic>,
    pub is_whole: bool,
}

impl<'a> Sample<'a> {
    /// `count` is the number of all samples.
    pub fn take(
        open: SampleOpener<'a>,
        count: usize,
        profile: &Profile,
    ) -> Result<Self, StarterError> {
        let rules = Arc::new(profile.rules()?);
        let space = profile.swap_space();
        let mut sample = Self { open, head: None, tail: Vec::new() };
        let (_, Some(opened)) = FrameScan::begin((sample.open)()?, &rules, &space) else {
            return Ok(sample);
        };
        let Some(format) = opened.format else { return Ok(sample) };
        if matches!(format, Format::Excel | Format::Database)
            || !profile.settings.input.command.is_empty()
        {
            return Ok(sample);
        }

        let max_len = (MAX_BYTES / count).max(MIN_SHARE);
        let mut documents = InputDocuments::new(vec![(sample.open)()?], &rules, None, &space);
        let mut text = Vec::new();
        documents.open(0)?.take(max_len as u64 + 1).read_to_end(&mut text)?;
        let mut len = text.len().min(max_len);
        let has_lines =
            format.is_table() && !opened.is_binary && opened.line_end.last() == Some(&b'\n');
        if has_lines {
            let line_ends = (1..=len).filter(|&end| text[end - 1] == b'\n');
            let (count, end) = (1..=MAX_RECORDS).zip(line_ends).last().unwrap_or((0, len));
            if count == MAX_RECORDS || len < text.len() {
                len = end;
            }
        }
        if len == text.len() {
            return Ok(sample);
        }
        // The lines of UTF-16, whose mark has two bytes, do not end at a byte.
        if has_lines
            && opened.is_plain
            && opened.bom_len != 2
            && let InputSource::File(path) = (sample.open)()?.source
        {
            sample.tail = last_lines(&path, len as u64)?;
        }
        text.truncate(len);
        sample.head = Some(text);
        Ok(sample)
    }

    /// Calls `take_record` with the JSON of each sound record.
    pub fn read(
        &self,
        profile: &Profile,
        take_record: &mut dyn FnMut(&str),
    ) -> Result<Reading, Error> {
        let input = (self.open)()?;
        let Some(head) = &self.head else { return read_input(input, profile, take_record) };
        let mut reading = read_input(Input::bytes(input.name, head.clone()), profile, take_record)?;
        reading.is_whole = false;
        reading.faults.retain(|fault| {
            fault.byte + CUT_MARGIN < head.len() as u64 && fault.code != "layout.missing-node"
        });
        Ok(reading)
    }

    /// Calls `take_record` with the last rows of a table that is cut.
    /// `profile` must leave nothing to detect.
    pub fn read_tail(
        &self,
        profile: &Profile,
        take_record: &mut dyn FnMut(&str),
    ) -> Result<(), Error> {
        read_input(Input::bytes("", self.tail.clone()), profile, take_record).map(drop)
    }
}

/// The whole lines at a file's end. None begins before `earliest`, which is the start of a line.
fn last_lines(path: &Path, earliest: u64) -> io::Result<Vec<u8>> {
    let mut file = File::open(path)?;
    let start = file.metadata()?.len().saturating_sub(TAIL_LEN).max(earliest);
    file.seek(SeekFrom::Start(start.saturating_sub(1)))?;
    let mut tail = Vec::new();
    file.take(TAIL_LEN + 1).read_to_end(&mut tail)?;
    let first_end = tail.iter().position(|&byte| byte == b'\n');
    Ok(tail.split_off(first_end.map_or(tail.len(), |end| end + 1)))
}

fn read_input(
    input: Input,
    profile: &Profile,
    take_record: &mut dyn FnMut(&str),
) -> Result<Reading, Error> {
    let mut profile = profile.clone();
    profile.options.describes_all = true;
    let mut reader = Reader::new([input], &profile)?;
    let (sender, faults) = mpsc::channel();
    // The receiver is gone only once the faults are no longer wanted.
    reader.on_diagnostic(move |fault| drop(sender.send(fault.clone())));
    let mut is_whole = false;
    for _ in 0..=MAX_RECORDS {
        let Some(entry) = reader.stream().next_entry()? else {
            is_whole = true;
            break;
        };
        if let Ok(text) = entry.text
            && let Ok(json) = text.to_str()
        {
            take_record(&json);
        }
    }
    Ok(Reading { report: reader.report(), faults: faults.try_iter().collect(), is_whole })
}
