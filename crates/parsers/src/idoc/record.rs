//! The control record and the data records of a flat IDoc.

use std::sync::LazyLock;

use recordmill_core::{
    Code, FaultDetail, FaultPlace, Faults, JsonBuffer, JsonLiteral, PaddedSlice, Span, TreeWriter,
    blanks, quoted,
};

use super::CONTROL;
use crate::BYTE_ORDER_MARK;
use recordmill_definitions::idoc::{CONTROL_FIELDS, CONTROL_LEN, DATA_LEN, PREFIX_LEN};
use recordmill_definitions::idoc::{IdocDefinitions, Placement, SegmentDefinition};
use recordmill_definitions::table::{WidthUnit, trim_padding, trim_padding_end};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Framing {
    Lines,
    Unbroken,
}

impl Framing {
    /// Enough bytes for [`Framing::of`].
    pub const EVIDENCE: usize = 4 * (DATA_LEN + 1);

    /// The framing of the IDoc that `text` starts with.
    pub fn of(text: &[u8]) -> Self {
        let head = &text[..text.len().min(Self::EVIDENCE)];
        let line = &head[..memchr::memchr2(b'\n', b'\r', head).unwrap_or(head.len())];
        if line.len() <= CONTROL_LEN {
            return Self::Lines;
        }
        let (len, ..) = WidthUnit::Characters.take(line, DATA_LEN);
        let second = &line[WidthUnit::Characters.take(line, CONTROL_LEN).0..];
        if len < line.len() || second.starts_with(CONTROL) { Self::Unbroken } else { Self::Lines }
    }

    /// The record from `at` on, past any blank lines, and whether it is whole. One that reaches
    /// the end of `text` may go on beyond it.
    #[inline]
    pub fn next(self, text: &[u8], mut at: usize) -> Option<(Span, bool)> {
        loop {
            match text.get(at)? {
                b'\n' | b'\r' | 0x1A => at += 1,
                b' ' if self == Self::Unbroken => at += 1,
                0xEF if text[at..].starts_with(BYTE_ORDER_MARK) => at += BYTE_ORDER_MARK.len(),
                _ => break,
            }
        }
        let rest = &text[at..];
        let (len, lacking) = match self {
            Self::Lines => (rest.len(), 0),
            Self::Unbroken => {
                let width = if rest.starts_with(CONTROL) { CONTROL_LEN } else { DATA_LEN };
                let (len, lacking, _) = WidthUnit::Characters.take(rest, width);
                (len, lacking)
            }
        };
        Some(match memchr::memchr2(b'\n', b'\r', &rest[..len]) {
            Some(len) => (at..at + len, self == Self::Lines),
            None => (at..at + len, lacking == 0),
        })
    }
}

/// Where each field begins, and after the last where the record ends.
const STARTS: [usize; CONTROL_FIELDS.len() + 1] = {
    let (mut starts, mut index) = ([0; CONTROL_FIELDS.len() + 1], 0);
    while index < CONTROL_FIELDS.len() {
        starts[index + 1] = starts[index] + CONTROL_FIELDS[index].1;
        index += 1;
    }
    starts
};

static KEYS: LazyLock<[JsonLiteral; CONTROL_FIELDS.len()]> =
    LazyLock::new(|| CONTROL_FIELDS.map(|(name, _)| JsonLiteral::key(",", name, "\"")));

pub struct Control<'a> {
    /// The line, and what follows it.
    text: &'a [u8],
    len: usize,
    /// In bytes, unless the line is ASCII.
    starts: Option<Vec<usize>>,
}

impl<'a> Control<'a> {
    /// Numbers in [`CONTROL_FIELDS`].
    pub const IDOCTYP: usize = 9;
    pub const SNDPRN: usize = 20;
    pub const RCVPRN: usize = 26;

    #[inline]
    pub fn new(input: &'a [u8], span: Span) -> Self {
        let line = &input[span.clone()];
        let ends = CONTROL_FIELDS.iter().scan(0, |at, (_, width)| {
            *at += WidthUnit::Characters.take(&line[*at..], *width).0;
            Some(*at)
        });
        Self {
            text: &input[span.start..],
            len: line.len(),
            starts: (!line.is_ascii()).then(|| std::iter::once(0).chain(ends).collect()),
        }
    }

    #[inline(always)]
    fn start(&self, field: usize) -> usize {
        self.starts.as_ref().map_or(STARTS[field].min(self.len), |starts| starts[field])
    }

    /// Without its padding.
    #[inline(always)]
    fn span(&self, field: usize) -> Span {
        let (start, end) = (self.start(field), self.start(field + 1));
        if let Some(block) =
            self.text[start..].first_chunk().filter(|_| end - start < 32 && self.starts.is_none())
        {
            let filled = !blanks(block) & !(u32::MAX << (end - start));
            if filled == 0 {
                return 0..0;
            }
            let span = start + filled.trailing_zeros() as usize
                ..start + 32 - filled.leading_zeros() as usize;
            if self.text[span.start] > b' ' && self.text[span.end - 1] > b' ' {
                return span;
            }
        }
        let head = trim_padding_end(&self.text[start..end]);
        start + head.len() - trim_padding(head).len()..start + head.len()
    }

    #[inline(always)]
    pub fn get(&self, field: usize) -> &'a [u8] {
        &self.text[self.span(field)]
    }

    /// Starts the record. `envelope` is scratch space.
    pub fn open(
        &self,
        span: &Span,
        tree: &mut TreeWriter,
        envelope: &mut JsonBuffer,
        out: &mut JsonBuffer,
        faults: &mut Faults,
    ) {
        envelope.clear();
        for (field, key) in
            KEYS.iter().enumerate().take_while(|&(field, _)| self.start(field) < self.len)
        {
            let value = self.span(field);
            if !value.is_empty() {
                envelope.literal(key);
                envelope.escaped_in(self.text, value, false);
                envelope.byte(b'"');
            }
        }
        let beyond = trim_padding(&self.text[self.start(CONTROL_FIELDS.len())..self.len]);
        tree.open(
            out,
            Some(self.get(Self::IDOCTYP)).filter(|kind| !kind.is_empty()),
            Some(&[envelope]),
        );
        if !beyond.is_empty() {
            faults.raise(Code::IdocLongRecord, span, || {
                format!(
                    "{} stands beyond the control record's 524 characters, and is left out",
                    quoted(beyond)
                )
            });
        }
    }
}

/// A data record.
#[derive(Clone)]
pub struct Segment {
    pub span: Span,
    name_len: usize,
    /// SEGNUM and PSGNUM. Blank counts as 0.
    pub number: u32,
    pub parent: u32,
    /// Whether PSGNUM is blank.
    pub is_unplaced: bool,
    /// Whether it is known to need no escapes.
    pub is_plain: bool,
}

/// What the data records of one IDoc are checked against.
#[derive(Default)]
pub struct Checker {
    /// The control record's, until a segment with another has been reported.
    docnum: Option<[u8; 16]>,
    /// The control record's IDOCTYP.
    pub kind: Vec<u8>,
}

impl Checker {
    pub fn new(control: &[u8]) -> Self {
        let docnum = control.get(13..29).filter(|docnum| !significant(docnum).is_empty());
        Self { docnum: docnum.and_then(|docnum| docnum.try_into().ok()), kind: Vec::new() }
    }

    /// A data record of which nothing is to be said, if a few wide looks can show that.
    #[inline(always)]
    fn read_usual(&self, line: &[u8], span: &Span) -> Option<Segment> {
        let (prefix, head) = (line.first_chunk::<PREFIX_LEN>()?, line.first_chunk()?);
        let filled = !blanks(head) & !(u32::MAX << 30);
        let name_len = filled.trailing_ones() as usize;
        let is_usual = filled != 0
            && filled >> name_len == 0
            && PaddedSlice::new(line, name_len).is_identifier()
            && prefix.is_ascii()
            && line.len() <= DATA_LEN
            && self.docnum.is_some_and(|docnum| docnum == prefix[33..49])
            && !line.starts_with(b"EDI_DC  ");
        let (number, parent) =
            (six_digits(prefix[47..].first_chunk()?)?, six_digits(prefix[53..].first_chunk()?)?);
        is_usual.then(|| Segment {
            span: span.clone(),
            name_len,
            number,
            parent,
            is_plain: false,
            is_unplaced: false,
        })
    }

    /// Gives nothing for a blank line.
    #[inline(always)]
    pub fn read(
        &mut self,
        input: &[u8],
        span: Span,
        whole: bool,
        faults: &mut Faults,
    ) -> Option<Segment> {
        let line = trim_padding_end(&input[span.clone()]);
        let span = span.start..span.start + line.len();
        self.read_usual(line, &span)
            .filter(|_| whole)
            .or_else(|| self.read_with_care(line, span, whole, faults))
    }

    #[inline(never)]
    fn read_with_care(
        &mut self,
        line: &[u8],
        span: Span,
        whole: bool,
        faults: &mut Faults,
    ) -> Option<Segment> {
        let padded;
        let prefix = match line.first_chunk::<PREFIX_LEN>() {
            Some(prefix) => prefix,
            None if line.is_empty() => return None,
            None => {
                padded = std::array::from_fn(|at| *line.get(at).unwrap_or(&b' '));
                &padded
            }
        };
        let name = trim_padding_end(&prefix[..30]);
        let (number, parent) = (number(&prefix[49..55]), number(&prefix[55..61]));
        let detail = |message: String| FaultDetail::from(message).segment(name, None);
        let is_name = |all: bool, byte: &u8| {
            all & (byte.is_ascii_alphanumeric() | (*byte == b'_') | (*byte == b'/'))
        };
        let sound = !name.is_empty() && name.iter().fold(true, is_name) && prefix.is_ascii();
        if line.starts_with(b"EDI_DC  ") {
            faults.raise(
                Code::IdocOldRelease,
                &span,
                || "this is a control record from before SAP release 4.0",
            );
        } else if !sound || number.is_none() || parent.is_none() {
            faults.raise(Code::IdocBadSegment, &span, || {
                format!(
                    "{} is no data record: it lacks a segment name or its numbers",
                    quoted(line)
                )
            });
        } else if !whole || matches!(line.len(), 50..=54 | 56..=60) {
            faults
                .raise(Code::IdocCutShort, &span, || detail("the data record is cut short".into()));
        } else if let Some(docnum) = self.docnum.filter(|docnum| *docnum != prefix[33..49]) {
            let (own, expected) = (significant(&prefix[33..49]), significant(&docnum));
            if !own.is_empty() && own != expected {
                self.docnum = None;
                faults.raise(Code::IdocDocnum, FaultPlace::within(&span, span.start + 33), || {
                    let (own, expected) = (quoted(own), quoted(expected));
                    detail(format!("the segment has DOCNUM {own}, its control record {expected}"))
                        .element("DOCNUM")
                });
            }
        }
        if line.len() > DATA_LEN && WidthUnit::Characters.take(line, DATA_LEN).0 < line.len() {
            faults.raise(Code::IdocLongRecord, &span, || {
                detail("the data record has more than 1063 characters".into())
            });
        }
        let name_len = if sound { name.len() } else { 0 };
        Some(Segment {
            span,
            name_len,
            is_plain: false,
            is_unplaced: prefix[55..61] == *b"      ",
            number: number.unwrap_or(0),
            parent: parent.unwrap_or(0),
        })
    }
}

impl Segment {
    pub fn name_len(&self) -> usize {
        self.name_len
    }

    pub fn definition(&self, input: &[u8], definitions: &IdocDefinitions) -> Option<usize> {
        definitions.find(&input[self.span.start..][..self.name_len])
    }

    /// How many of the `open` segments, given by their definitions, stand above it by its own.
    pub fn depth_by(
        definition: Option<usize>,
        positions: &[Placement],
        mut open: impl DoubleEndedIterator<Item = Option<usize>> + ExactSizeIterator,
    ) -> usize {
        let is_parent = |open: Option<usize>| {
            open.is_some()
                && positions.iter().any(|one| Some(one.segment) == definition && one.parent == open)
        };
        open.rposition(is_parent).map_or(0, |at| at + 1)
    }

    /// Raises the fault for a PSGNUM that the segment cannot be put under.
    pub fn raise(&self, code: Code, input: &[u8], what: &str, faults: &mut Faults) {
        faults.raise(code, FaultPlace::within(&self.span, self.span.start + 55), || {
            let message =
                format!("the parent {:06} of segment {:06} {what}", self.parent, self.number);
            FaultDetail::from(message)
                .segment(&input[self.span.start..][..self.name_len], None)
                .element("PSGNUM")
        });
    }

    pub fn raise_orphan(&self, input: &[u8], depth: usize, faults: &mut Faults) {
        let place = if depth > 0 { "where its definition says" } else { "at the top" };
        let what = format!("is no earlier segment, so it is put {place}");
        self.raise(Code::IdocParentMissing, input, &what, faults);
    }
}

/// Writes a data record without trailing blanks, and leaves its object open. One without a name
/// is damaged, and all of it is data.
#[inline(always)]
pub fn write_segment(
    input: &[u8],
    span: Span,
    name_len: usize,
    is_plain: bool,
    definitions: Option<&IdocDefinitions>,
    out: &mut JsonBuffer,
    faults: &mut Faults,
) {
    out.raw(b"{\"tag\":\"");
    out.copy(input, span.start..span.start + name_len);
    let data = span.start + if name_len > 0 { PREFIX_LEN } else { 0 };
    let name = &input[span.start..span.start + name_len];
    if let Some(definition) = definitions.and_then(|all| Some(&all.segments[all.find(name)?])) {
        out.byte(b'"');
        let rest = write_fields(definition, input.get(data..span.end).unwrap_or_default(), out);
        if !rest.is_empty() {
            out.member(b"data", rest);
            faults.raise(
                Code::IdocBeyondDefinition,
                FaultPlace::within(&span, span.end - rest.len()),
                || {
                    let message = format!(
                        "{} stands beyond the last field, and is kept in `data`",
                        quoted(rest)
                    );
                    FaultDetail::from(message).segment(name, None)
                },
            );
        }
        return;
    }
    if data < span.end {
        out.raw(b"\",\"data\":\"");
        if is_plain {
            out.copy(input, data..span.end)
        } else {
            out.escaped_in(input, data..span.end, false)
        }
    }
    out.byte(b'"');
}

/// Returns what is left of the payload. Text in a gap goes to the field after it.
fn write_fields<'a>(
    definition: &SegmentDefinition,
    mut payload: &'a [u8],
    out: &mut JsonBuffer,
) -> &'a [u8] {
    let mut taken = 0;
    for field in &definition.fields {
        if payload.is_empty() {
            break;
        }
        let value;
        (value, payload) =
            payload.split_at(WidthUnit::Characters.take(payload, field.end - taken).0);
        taken = field.end;
        if !trim_padding(value).is_empty() {
            out.literal(&field.key);
            out.string(trim_padding(value));
        }
    }
    payload
}

fn significant(number: &[u8]) -> &[u8] {
    let number = number.trim_ascii();
    &number[number.iter().take_while(|&&digit| digit == b'0').count()..]
}

#[inline(always)]
fn number(text: &[u8]) -> Option<u32> {
    let value =
        |digits: &[u8]| digits.iter().fold(0, |value, digit| value * 10 + u32::from(digit - b'0'));
    let all_digits = |text: &[u8]| text.iter().fold(true, |all, byte| all & byte.is_ascii_digit());
    if all_digits(text) {
        return Some(value(text));
    }
    Some(text.trim_ascii()).filter(|digits| all_digits(digits)).map(value)
}

/// The number in the last six bytes, if they are all digits. Pairs are joined, then fours.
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
