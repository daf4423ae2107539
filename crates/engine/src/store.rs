//! Records that are kept, to be counted, read again or looked up by number.
//!
//! Three logs hold them: the records' texts, the file names and envelopes that they share, and an
//! index. The index has entries of one size, so that any record is found with one read.

use std::borrow::Cow;
use std::fmt;
use std::io::{self, Read};
use std::ops::Range;
use std::sync::Arc;

use recordmill_store::{SwapSpace, TextLog};

use crate::error::Error;
use crate::profile::Profile;
use crate::reader::Reader;
use crate::record::{Record, RecordText};

/// Any number of records of any size, in fixed memory. What does not fit the profile's `memory`
/// is swapped, to a file that is gone with the store or the process.
///
/// ```
/// use recordmill::{Input, Profile, Reader, Store};
///
/// let profile = Profile::new().memory(16 << 20);
/// let mut reader = Reader::new([Input::bytes("numbers.json", "[10, 20, 30]")], &profile)?;
/// let mut store = Store::new(&profile);
/// store.fill(&mut reader)?;
///
/// assert_eq!(store.len(), 3);
/// assert_eq!(store.get(2)?.unwrap().json()?, "30");
/// let sum = store.iter().map(|record| record?.parse::<u32>()).sum::<Result<u32, _>>()?;
/// assert_eq!(sum, 60);
/// # Ok::<(), recordmill::Error>(())
/// ```
pub struct Store {
    space: Arc<SwapSpace>,
    texts: TextLog,
    /// File names and envelopes, each written once for a run of records.
    shared_texts: TextLog,
    index: TextLog,
    latest_file: SharedText,
    latest_envelope: SharedText,
    len: u64,
}

impl Store {
    /// An empty store, with the profile's `memory` and `swap_dir`. A reader that fills it has a
    /// budget of its own.
    pub fn new(profile: &Profile) -> Self {
        let space = profile.swap_space();
        Self {
            texts: TextLog::new(&space),
            index: TextLog::new(&space),
            shared_texts: TextLog::new(&space),
            latest_file: SharedText::default(),
            latest_envelope: SharedText::default(),
            len: 0,
            space,
        }
    }

    /// Adds all remaining records of `reader`, whose report then lists any that were rejected.
    pub fn fill(&mut self, reader: &mut Reader) -> Result<(), Error> {
        while let Some(record) = reader.next_record()? {
            self.push(&record)?;
        }
        Ok(())
    }

    /// Adds one record. If the disk fails, the store takes no more, but keeps those before it.
    pub fn push(&mut self, record: &Record<'_>) -> Result<(), Error> {
        let swap_error = |cause| Error::swap(cause, &self.space);
        self.space.check().map_err(swap_error)?;
        let envelope = record.envelope().unwrap_or_default();
        self.latest_file.update(record.file(), &mut self.shared_texts).map_err(swap_error)?;
        self.latest_envelope.update(envelope, &mut self.shared_texts).map_err(swap_error)?;

        let start = self.texts.end();
        record.text.for_each_piece(|piece| self.texts.push(piece).map_err(swap_error))?;
        let entry = IndexEntry {
            text: start..self.texts.end(),
            file: self.latest_file.range.clone(),
            envelope: self.latest_envelope.range.clone(),
            byte: record.byte,
        };
        entry.write(&mut self.index).map_err(swap_error)?;
        self.len += 1;
        Ok(())
    }

    /// The number of records.
    pub fn len(&self) -> u64 {
        self.len
    }

    /// Whether it has no record.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The record with this index, from 0. It takes the same time for any index.
    pub fn get(&self, index: u64) -> Result<Option<Record<'_>>, Error> {
        if index >= self.len {
            return Ok(None);
        }
        self.record(index).map(Some)
    }

    /// All records, in order.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = Result<Record<'_>, Error>> {
        (0..self.len).map(|index| self.record(index))
    }

    /// Bytes that have gone to disk, before compression.
    pub fn swapped_bytes(&self) -> u64 {
        self.space.swapped()
    }

    fn record(&self, index: u64) -> Result<Record<'_>, Error> {
        let entry = IndexEntry::read(&self.index, index)
            .map_err(|cause| Error::swap(cause, &self.space))?;
        let file = self.shared_text(entry.file)?;
        let envelope = self.shared_text(entry.envelope)?;
        Ok(Record {
            text: RecordText::Stored(self.texts.read(entry.text)),
            file,
            byte: entry.byte,
            envelope: if envelope.is_empty() { None } else { Some(envelope) },
        })
    }

    fn shared_text(&self, range: Range<u64>) -> Result<Cow<'_, str>, Error> {
        for latest in [&self.latest_file, &self.latest_envelope] {
            if latest.range == range {
                return Ok(Cow::Borrowed(&latest.text));
            }
        }
        RecordText::Stored(self.shared_texts.read(range)).to_str()
    }
}

impl fmt::Debug for Store {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Store").field("len", &self.len).finish_non_exhaustive()
    }
}

/// The latest file name or envelope, and where it stands in the log of shared texts.
#[derive(Default)]
struct SharedText {
    text: String,
    range: Range<u64>,
}

impl SharedText {
    /// Writes `text` to the log, unless it is the latest already.
    fn update(&mut self, text: &str, log: &mut TextLog) -> io::Result<()> {
        if self.text != text {
            let start = log.end();
            log.push(text.as_bytes())?;
            *self = Self { text: text.into(), range: start..log.end() };
        }
        Ok(())
    }
}

/// Where one record's parts stand in the logs.
struct IndexEntry {
    text: Range<u64>,
    file: Range<u64>,
    envelope: Range<u64>,
    byte: u64,
}

impl IndexEntry {
    const WORDS: usize = 7;
    const LEN: u64 = size_of::<[u64; Self::WORDS]>() as u64;

    fn write(&self, log: &mut TextLog) -> io::Result<()> {
        let Self { text, file, envelope, byte } = self;
        let words: [u64; Self::WORDS] =
            [text.start, text.end, file.start, file.end, envelope.start, envelope.end, *byte];
        log.push(words.map(u64::to_le_bytes).as_flattened())
    }

    fn read(log: &TextLog, index: u64) -> io::Result<Self> {
        let mut words = [[0; 8]; Self::WORDS];
        log.read(index * Self::LEN..(index + 1) * Self::LEN)
            .read_exact(words.as_flattened_mut())?;
        let [text_start, text_end, file_start, file_end, envelope_start, envelope_end, byte] =
            words.map(u64::from_le_bytes);
        Ok(Self {
            text: text_start..text_end,
            file: file_start..file_end,
            envelope: envelope_start..envelope_end,
            byte,
        })
    }
}
