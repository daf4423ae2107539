//! The control record of a flat IDoc, whose fields become the record's envelope.

use std::iter;
use std::sync::LazyLock;

use recordmill_core::{
    Code, Faults, JsonBuffer, JsonLiteral, PaddedSlice, Span, TreeWriter, blanks, quoted,
};
use recordmill_definitions::idoc::{CONTROL_FIELDS, CONTROL_LEN};
use recordmill_definitions::table::{WidthUnit, trim_padding, trim_padding_end};

/// Where each field begins, in characters. The last entry is the record's length.
const FIELD_STARTS: [usize; CONTROL_FIELDS.len() + 1] = {
    let mut starts = [0; CONTROL_FIELDS.len() + 1];
    let mut index = 0;
    while index < CONTROL_FIELDS.len() {
        starts[index + 1] = starts[index] + CONTROL_FIELDS[index].1;
        index += 1;
    }
    starts
};

static FIELD_KEYS: LazyLock<[JsonLiteral; CONTROL_FIELDS.len()]> =
    LazyLock::new(|| CONTROL_FIELDS.map(|(name, _)| JsonLiteral::key(",", name, "\"")));

pub struct ControlRecord<'a> {
    /// The line and what follows it, so that a field can be read in blocks of 32 bytes.
    text: &'a [u8],
    /// The line's length.
    len: usize,
    /// Where each field begins, in bytes. It is only needed for a line that is not ASCII.
    starts: Option<Vec<usize>>,
    /// Whether the line is ASCII that needs no escapes.
    is_plain: bool,
}

impl<'a> ControlRecord<'a> {
    /// Indexes into [`CONTROL_FIELDS`].
    pub const IDOCTYP: usize = 9;
    pub const SNDPRN: usize = 20;
    pub const RCVPRN: usize = 26;
    /// The characters from the start of IDOCTYP to the end of RCVPRN.
    pub const SUMMARY: Span = FIELD_STARTS[Self::IDOCTYP]..FIELD_STARTS[Self::RCVPRN + 1];

    #[inline]
    pub fn new(input: &'a [u8], span: Span) -> Self {
        let line = &input[span.clone()];
        let ends = CONTROL_FIELDS.iter().scan(0, |at, (_, width)| {
            *at += WidthUnit::Characters.take(&line[*at..], *width).len;
            Some(*at)
        });
        let is_plain = PaddedSlice::from(line).is_plain_ascii();
        let is_ascii = is_plain || line.is_ascii();
        Self {
            text: &input[span.start..],
            len: line.len(),
            starts: (!is_ascii).then(|| iter::once(0).chain(ends).collect()),
            is_plain,
        }
    }

    #[inline(always)]
    fn start(&self, field: usize) -> usize {
        self.starts.as_ref().map_or(FIELD_STARTS[field].min(self.len), |starts| starts[field])
    }

    /// Where a field's value stands in `text`, without its padding.
    #[inline(always)]
    fn span(&self, field: usize) -> Span {
        let start = self.start(field);
        let end = self.start(field + 1);
        // One mask of the blanks trims both ends of a short field.
        if end - start < 32
            && self.starts.is_none()
            && let Some(block) = self.text[start..].first_chunk()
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

    /// Starts the record's text, with its type and its envelope. `span` is the line's place for
    /// faults, and `envelope` is scratch space.
    #[inline(always)]
    pub fn open_record(
        &self,
        span: &Span,
        tree: &mut TreeWriter,
        envelope: &mut JsonBuffer,
        out: &mut JsonBuffer,
        faults: &mut Faults,
    ) {
        let idoc_type = self.get(Self::IDOCTYP);
        if faults.marker.is_on() || self.open_plain_record(idoc_type, out).is_none() {
            envelope.clear();
            self.write_fields(span, envelope, faults);
            tree.open(out, (!idoc_type.is_empty()).then_some(idoc_type), Some(&[envelope]));
        }

        let beyond = trim_padding(&self.text[self.start(CONTROL_FIELDS.len())..self.len]);
        if !beyond.is_empty() {
            faults.raise(Code::IdocLongRecord, span, || {
                let beyond = quoted(beyond);
                format!("{beyond} stands beyond the control record's {CONTROL_LEN} characters, and is left out")
            });
        }
    }

    /// Writes the fields that have a value, each with a comma before it.
    fn write_fields(&self, span: &Span, envelope: &mut JsonBuffer, faults: &mut Faults) {
        for (field, key) in FIELD_KEYS.iter().enumerate() {
            if self.start(field) >= self.len {
                break;
            }
            let value = self.span(field);
            if !value.is_empty() {
                envelope.literal(key);
                faults
                    .marker
                    .mark_open_string(envelope, span.start + value.start..span.start + value.end);
                envelope.escaped_span(self.text, value);
                envelope.byte(b'"');
            }
        }
    }

    /// The fast path of [`Self::open_record`]. It declines a line that is not plain or names no type,
    /// and one that too little input follows.
    #[inline(always)]
    fn open_plain_record(&self, idoc_type: &[u8], out: &mut JsonBuffer) -> Option<()> {
        if !self.is_plain || idoc_type.is_empty() {
            return None;
        }
        let text = self.text;
        let mut draft = out.draft();
        draft.bytes(b"{\"type\":\"");
        draft.first_bytes(PaddedSlice::within(text, idoc_type).block()?, idoc_type.len());
        draft.bytes(b"\",\"envelope\":");
        let first_comma = draft.position();
        for (key, &[start, end]) in FIELD_KEYS.iter().zip(FIELD_STARTS.array_windows()) {
            if start >= self.len {
                break;
            }
            let width = end.min(self.len) - start;
            if width > 32 {
                let value = trim_padding(&text[start..start + width]);
                if !value.is_empty() {
                    draft.literal(key);
                    draft.raw(value);
                    draft.byte(b'"');
                }
                continue;
            }
            let in_field = u32::MAX >> (32 - width);
            let filled = !blanks(text[start..].first_chunk()?) & in_field;
            if filled != 0 {
                let indent = filled.trailing_zeros() as usize;
                let len = 32 - filled.leading_zeros() as usize - indent;
                draft.literal(key);
                draft.first_bytes::<32>(text[start + indent..].first_chunk()?, len);
                draft.byte(b'"');
            }
        }
        draft.room()[first_comma] = b'{';
        draft.bytes(b"},\"segments\":[");
        draft.commit()
    }
}
