//! Cuts a flat IDoc into its control record and its data records.

use recordmill_core::Span;
use recordmill_definitions::idoc::{CONTROL_LEN, DATA_LEN};
use recordmill_definitions::table::{TextPrefix, WidthUnit};

use super::recognise::CONTROL_TAG;
use crate::{BYTE_ORDER_MARK, DOS_END_MARK};

/// What parts the records of a flat IDoc.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum IdocFraming {
    /// Each record is a line, which may have lost its trailing blanks.
    Lines,
    /// Each record has its full length, and the next follows at once.
    Unbroken,
}

/// Where a control or data record stands.
pub struct FlatRecord {
    pub span: Span,
    /// False for a record of unbroken text that ends before its full length.
    pub is_whole: bool,
}

impl IdocFraming {
    /// Enough bytes for [`IdocFraming::of`], even if each character takes four.
    pub const SAMPLE_LEN: usize = 4 * (DATA_LEN + 1);

    /// The framing of the IDoc that `text` starts with.
    pub fn of(text: &[u8]) -> Self {
        let head = &text[..text.len().min(Self::SAMPLE_LEN)];
        let line = &head[..memchr::memchr2(b'\n', b'\r', head).unwrap_or(head.len())];
        if line.len() <= CONTROL_LEN {
            return Self::Lines;
        }
        let exceeds_any_record = WidthUnit::Characters.take(line, DATA_LEN).len < line.len();
        let after_control = &line[WidthUnit::Characters.take(line, CONTROL_LEN).len..];
        if exceeds_any_record || after_control.starts_with(CONTROL_TAG) {
            Self::Unbroken
        } else {
            Self::Lines
        }
    }

    /// The record from `at` on, past any blank lines. One that reaches the end of `text` may go on
    /// beyond it.
    #[inline]
    pub fn next_record(self, text: &[u8], mut at: usize) -> Option<FlatRecord> {
        loop {
            match *text.get(at)? {
                b'\n' | b'\r' | DOS_END_MARK => at += 1,
                b' ' if self == Self::Unbroken => at += 1,
                0xEF if text[at..].starts_with(BYTE_ORDER_MARK) => at += BYTE_ORDER_MARK.len(),
                _ => break,
            }
        }
        let rest = &text[at..];
        let (max_len, lacking) = match self {
            Self::Lines => (rest.len(), 0),
            Self::Unbroken => {
                let width = if rest.starts_with(CONTROL_TAG) { CONTROL_LEN } else { DATA_LEN };
                let TextPrefix { len, missing: lacking, .. } =
                    WidthUnit::Characters.take(rest, width);
                (len, lacking)
            }
        };
        Some(match memchr::memchr2(b'\n', b'\r', &rest[..max_len]) {
            Some(len) => FlatRecord { span: at..at + len, is_whole: self == Self::Lines },
            None if self == Self::Lines => {
                FlatRecord { span: at..at + without_file_marks(rest).len(), is_whole: true }
            }
            None => FlatRecord { span: at..at + max_len, is_whole: lacking == 0 },
        })
    }
}

/// A file's last line without its DOS end marks, and without the byte order mark of a file that is
/// joined to it.
fn without_file_marks(mut line: &[u8]) -> &[u8] {
    while let Some(rest) = line.strip_suffix(&[DOS_END_MARK]).or(line.strip_suffix(BYTE_ORDER_MARK))
    {
        line = rest;
    }
    line
}
