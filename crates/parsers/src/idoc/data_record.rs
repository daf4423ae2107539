//! Reads and checks the prefix of a flat IDoc's data record: the segment's name and its numbers.

use std::array;

use recordmill_core::{
    Code, FaultDetail, FaultPlace, Faults, PaddedSlice, Span, blanks, is_printable, quoted,
};
use recordmill_definitions::idoc::{DATA_LEN, IdocDefinitions, PREFIX_LEN, Placement};
use recordmill_definitions::table::{WidthUnit, trim_padding_end};
use smallvec::SmallVec;

use super::framing::FlatRecord;
use super::recognise::OLD_CONTROL_TAG;

// The fields of the prefix, by SAP's names.
pub const SEGNAM: Span = 0..30;
const DOCNUM: Span = 33..49;
const SEGNUM: Span = 49..55;
const PSGNUM: Span = 55..61;
/// Where the control record has its DOCNUM.
const CONTROL_DOCNUM: Span = 13..29;

/// One segment of a flat IDoc.
#[derive(Clone)]
pub struct DataRecord {
    /// The line without its trailing blanks.
    pub span: Span,
    /// The length of the segment's name. It is 0 if the prefix is damaged.
    pub name_len: usize,
    /// SEGNUM. Blank counts as 0.
    pub number: u32,
    /// PSGNUM. Blank counts as 0.
    pub parent: u32,
    /// Whether PSGNUM is blank, so that only the definitions can place the segment.
    pub is_unplaced: bool,
}

/// What a prefix without faults holds. The fields are those of [`DataRecord`].
pub struct PlainPrefix {
    pub name_len: usize,
    pub number: u32,
    pub parent: u32,
}

/// Reads the data records of one IDoc, and checks them against its control record.
#[derive(Default)]
pub struct DataRecordReader {
    /// The control record's DOCNUM, until a segment with another has been reported.
    docnum: Option<[u8; 16]>,
    /// The control record's IDOCTYP.
    pub idoc_type: SmallVec<[u8; 32]>,
}

impl DataRecordReader {
    pub fn new(control_line: &[u8], idoc_type: &[u8]) -> Self {
        let docnum = control_line
            .get(CONTROL_DOCNUM)
            .filter(|docnum| !significant_digits(docnum).is_empty());
        Self {
            docnum: docnum.and_then(|docnum| docnum.try_into().ok()),
            idoc_type: SmallVec::from_slice(idoc_type),
        }
    }

    /// Returns `None` for a blank line.
    #[inline(always)]
    pub fn read(
        &mut self,
        input: &[u8],
        record: FlatRecord,
        faults: &mut Faults,
    ) -> Option<DataRecord> {
        let line = trim_padding_end(&input[record.span.clone()]);
        let span = record.span.start..record.span.start + line.len();
        match self.read_fast(line, &span) {
            Some(data_record) if record.is_whole => Some(data_record),
            _ => self.read_slowly(line, FlatRecord { span, ..record }, faults),
        }
    }

    /// Reads a data record that surely has no fault.
    #[inline(always)]
    fn read_fast(&self, line: &[u8], span: &Span) -> Option<DataRecord> {
        let PlainPrefix { name_len, number, parent } =
            self.read_plain_prefix(line.first_chunk()?)?;
        (line.len() <= DATA_LEN).then(|| DataRecord {
            span: span.clone(),
            name_len,
            number,
            parent,
            is_unplaced: false,
        })
    }

    /// Reads a prefix if a few wide comparisons show that it has no fault, and no line break.
    #[inline(always)]
    pub fn read_plain_prefix(&self, prefix: &[u8; PREFIX_LEN]) -> Option<PlainPrefix> {
        // One bit for each byte of the name's field that is no blank.
        let filled = !blanks(prefix.first_chunk()?) & !(u32::MAX << SEGNAM.end);
        let name_len = filled.trailing_ones() as usize;
        let is_valid = filled != 0
            && filled >> name_len == 0
            && PaddedSlice::new(prefix, name_len).is_identifier()
            && is_printable(prefix.first_chunk()?)
            && is_printable(prefix.last_chunk()?)
            && self.docnum.is_some_and(|docnum| docnum == prefix[DOCNUM])
            && !prefix.starts_with(OLD_CONTROL_TAG);
        let number = six_digits(prefix[..SEGNUM.end].last_chunk()?)?;
        let parent = six_digits(prefix[..PSGNUM.end].last_chunk()?)?;
        is_valid.then_some(PlainPrefix { name_len, number, parent })
    }

    /// Reads any line, and reports its faults.
    #[inline(never)]
    fn read_slowly(
        &mut self,
        line: &[u8],
        record: FlatRecord,
        faults: &mut Faults,
    ) -> Option<DataRecord> {
        let FlatRecord { span, is_whole } = record;
        let padded;
        let prefix = match line.first_chunk::<PREFIX_LEN>() {
            Some(prefix) => prefix,
            None if line.is_empty() => return None,
            None => {
                padded = array::from_fn(|at| *line.get(at).unwrap_or(&b' '));
                &padded
            }
        };
        let name = trim_padding_end(&prefix[SEGNAM]);
        let has_name = is_segment_name(name) && prefix.is_ascii();
        let number = parse_number(&prefix[SEGNUM]);
        let parent = parse_number(&prefix[PSGNUM]);
        let ends_inside = |field: Span| field.start < line.len() && line.len() < field.end;
        let detail = |message: &str| FaultDetail::from(message.to_owned()).segment(name, None);

        if line.starts_with(OLD_CONTROL_TAG) {
            let message = "this is a control record from before SAP release 4.0";
            faults.raise(Code::IdocOldRelease, &span, || message);
        } else if !has_name || number.is_none() || parent.is_none() {
            faults.raise(Code::IdocBadSegment, &span, || {
                format!(
                    "{} is no data record: it lacks a segment name or its numbers",
                    quoted(line)
                )
            });
        } else if !is_whole || ends_inside(SEGNUM) || ends_inside(PSGNUM) {
            faults.raise(Code::IdocCutShort, &span, || detail("the data record is cut short"));
        } else {
            self.check_docnum(&prefix[DOCNUM], name, &span, faults);
        }
        if line.len() > DATA_LEN && WidthUnit::Characters.take(line, DATA_LEN).len < line.len() {
            faults.raise(Code::IdocLongRecord, &span, || {
                detail("the data record has more than 1063 characters")
            });
        }
        Some(DataRecord {
            span,
            name_len: if has_name { name.len() } else { 0 },
            number: number.unwrap_or(0),
            parent: parent.unwrap_or(0),
            is_unplaced: prefix[PSGNUM] == *b"      ",
        })
    }

    /// Reports the first segment of the IDoc that has another IDoc's number.
    #[inline]
    fn check_docnum(&mut self, found: &[u8], name: &[u8], span: &Span, faults: &mut Faults) {
        let Some(expected) = self.docnum else { return };
        if expected == found {
            return;
        }
        let found = significant_digits(found);
        let expected = significant_digits(&expected);
        if !found.is_empty() && found != expected {
            self.docnum = None;
            faults.raise(
                Code::IdocDocnum,
                FaultPlace::within(span, span.start + DOCNUM.start),
                || {
                    let message = format!(
                        "the segment has DOCNUM {}, its control record {}",
                        quoted(found),
                        quoted(expected)
                    );
                    FaultDetail::from(message).segment(name, None).element("DOCNUM")
                },
            );
        }
    }
}

impl DataRecord {
    fn name<'a>(&self, input: &'a [u8]) -> &'a [u8] {
        &input[self.span.start..][..self.name_len]
    }

    /// The index of the segment's definition.
    pub fn definition(&self, input: &[u8], definitions: &IdocDefinitions) -> Option<usize> {
        definitions.find(self.name(input))
    }

    /// Raises the fault for a PSGNUM that the segment cannot be put under. `what` ends a sentence
    /// about the parent.
    pub fn raise_parent_fault(&self, code: Code, input: &[u8], what: &str, faults: &mut Faults) {
        faults.raise(code, FaultPlace::within(&self.span, self.span.start + PSGNUM.start), || {
            let message =
                format!("the parent {:06} of segment {:06} {what}", self.parent, self.number);
            FaultDetail::from(message).segment(self.name(input), None).element("PSGNUM")
        });
    }

    /// Raises the fault for a segment whose parent is missing, and which is put at `depth`.
    pub fn raise_orphan(&self, input: &[u8], depth: usize, faults: &mut Faults) {
        let place = if depth > 0 { "where its definition says" } else { "at the top" };
        let what = format!("is no earlier segment, so it is put {place}");
        self.raise_parent_fault(Code::IdocParentMissing, input, &what, faults);
    }
}

/// The depth of a segment under the innermost of the `open` segments that `placements` allow as
/// its parent, or else 0. All segments are given by their definitions.
pub fn depth_by_definition(
    definition: Option<usize>,
    placements: &[Placement],
    mut open: impl DoubleEndedIterator<Item = Option<usize>> + ExactSizeIterator,
) -> usize {
    let is_parent = |open: Option<usize>| {
        open.is_some()
            && placements
                .iter()
                .any(|placement| Some(placement.segment) == definition && placement.parent == open)
    };
    open.rposition(is_parent).map_or(0, |at| at + 1)
}

/// The fold has no early exit, so that the compiler can vectorise it.
#[inline(always)]
fn is_segment_name(name: &[u8]) -> bool {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() | (byte == b'_') | (byte == b'/');
    !name.is_empty() && name.iter().fold(true, |all, &byte| all & is_allowed(byte))
}

/// A number without its padding and its leading zeros.
fn significant_digits(number: &[u8]) -> &[u8] {
    let number = number.trim_ascii();
    &number[number.iter().take_while(|&&digit| digit == b'0').count()..]
}

/// Reads digits that may have blanks round them. A blank field is 0.
#[inline(always)]
fn parse_number(text: &[u8]) -> Option<u32> {
    let value =
        |digits: &[u8]| digits.iter().fold(0, |value, digit| value * 10 + u32::from(digit - b'0'));
    let all_digits = |text: &[u8]| text.iter().fold(true, |all, byte| all & byte.is_ascii_digit());
    if all_digits(text) {
        return Some(value(text));
    }
    Some(text.trim_ascii()).filter(|digits| all_digits(digits)).map(value)
}

/// The number in the last six bytes, if they are all digits. All stand in one word, in which
/// neighbours are joined to pairs, and then pairs to fours.
#[inline(always)]
fn six_digits(bytes: &[u8; 8]) -> Option<u32> {
    const ONES: u64 = u64::MAX / 255;
    let digits = (u64::from_le_bytes(*bytes) ^ (ONES * 0x30)) & !0xFFFF;
    if (digits | digits.wrapping_add(ONES * 6)) & (ONES * 0xF0) != 0 {
        return None;
    }
    let pairs = (digits * 10 + (digits >> 8)) & 0x00FF_00FF_00FF_00FF;
    let fours = (pairs * 100 + (pairs >> 16)) & 0x0000_FFFF_0000_FFFF;
    Some(fours as u32 * 10_000 + (fours >> 32) as u32)
}
