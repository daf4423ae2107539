//! Records that are kept, to be counted, read again or looked up by number.

use std::io::Read;
use std::ops::Range;
use std::sync::Arc;

use recordmill_store::{SwapSpace, TextLog};

use crate::record::RecordText;
use crate::{Error, Profile, Reader, Record};

/// A record's entry: where its text, its file's name and its envelope begin and end, and its byte.
type Entry = [u64; 7];
const ENTRY_LEN: u64 = size_of::<Entry>() as u64;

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
    entries: TextLog,
    /// File names and envelopes, each written once for a run of records.
    shared: TextLog,
    latest: [(String, Range<u64>); 2],
    len: u64,
}

impl Store {
    /// An empty store, with the profile's `memory` and `swap_dir`. A reader that fills it has a
    /// budget of its own.
    pub fn new(profile: &Profile) -> Self {
        let space = profile.swap_space();
        let log = || TextLog::new(&space);
        Self {
            texts: log(),
            entries: log(),
            shared: log(),
            latest: Default::default(),
            len: 0,
            space,
        }
    }

    /// Adds all remaining records of `reader`, whose report then tells of any that were rejected.
    pub fn fill(&mut self, reader: &mut Reader) -> Result<(), Error> {
        while let Some(record) = reader.next_record()? {
            self.push(&record)?;
        }
        Ok(())
    }

    /// Adds one record. If the disk fails, the store takes no more, but keeps those before it.
    pub fn push(&mut self, record: &Record<'_>) -> Result<(), Error> {
        let failed = |cause| Error::swap(cause, &self.space);
        self.space.check().map_err(failed)?;
        for (latest, text) in
            self.latest.iter_mut().zip([record.file(), record.envelope().unwrap_or_default()])
        {
            if latest.0 != text {
                let start = self.shared.end();
                self.shared.push(text.as_bytes()).map_err(failed)?;
                *latest = (text.into(), start..self.shared.end());
            }
        }
        let start = self.texts.end();
        record.text.for_each_piece(|piece| self.texts.push(piece).map_err(failed))?;
        let [(_, file), (_, envelope)] = &self.latest;
        let entry: Entry = [
            start,
            self.texts.end(),
            file.start,
            file.end,
            envelope.start,
            envelope.end,
            record.byte,
        ];
        self.entries.push(entry.map(u64::to_le_bytes).as_flattened()).map_err(failed)?;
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
        (index < self.len).then(|| self.record(index)).transpose()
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
        let mut words = [[0; 8]; 7];
        let mut entry = self.entries.read(index * ENTRY_LEN..(index + 1) * ENTRY_LEN);
        entry
            .read_exact(words.as_flattened_mut())
            .map_err(|cause| Error::swap(cause, &self.space))?;
        let [start, end, file_start, file_end, envelope_start, envelope_end, byte] =
            words.map(u64::from_le_bytes);
        let shared = |range: Range<u64>| match self.latest.iter().find(|latest| latest.1 == range) {
            Some((text, _)) => Ok(text.into()),
            None => RecordText::Stored(self.shared.read(range)).to_str(),
        };
        Ok(Record {
            text: RecordText::Stored(self.texts.read(start..end)),
            file: shared(file_start..file_end)?,
            byte,
            envelope: Some(shared(envelope_start..envelope_end)?)
                .filter(|envelope| !envelope.is_empty()),
        })
    }
}

impl std::fmt::Debug for Store {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Store").field("len", &self.len).finish_non_exhaustive()
    }
}
