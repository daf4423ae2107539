//! Finds the next record after one whose brackets or quotes do not pair.

use memchr::memmem;

const LONGEST_OPENING: usize = 200;

/// Text that shows where a record begins.
#[derive(Clone, serde::Serialize, serde::Deserialize)]
pub struct Marker {
    pub text: Vec<u8>,
    /// How much of it stands before the record.
    pub lead: usize,
}

impl Marker {
    pub fn new(text: &[u8], lead: usize) -> Self {
        Self { text: text.into(), lead }
    }

    /// For records that each begin a line: the indentation and the bracket.
    pub fn by_indentation(indent: &[u8], bracket: u8) -> Self {
        Self::new(&[b"\n", indent, &[bracket]].concat(), indent.len() + 1)
    }

    /// For records that share a line: the start of `record` up to its first key, unless a value
    /// inside it starts likewise and could be taken for a record.
    pub fn by_first_key(record: &[u8]) -> Option<Self> {
        let head = &record[..record.len().min(LONGEST_OPENING)];
        let end = memchr::memchr_iter(b'"', head).nth(1).filter(|_| head[0] == b'{')?;
        let opening = &record[..=end];
        memmem::find(&record[1..], opening).is_none().then(|| Self::new(opening, 0))
    }
}
