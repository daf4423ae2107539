//! Walks the shape of record that EDI, IDocs and layouts share, and hands it to a visitor.
//!
//! ```json
//! {"type": "ORDERS", "envelope": {"UNB02": "ACME"}, "segments": [
//!   {"tag": "LIN", "LIN01": "1", "segments": [{"tag": "QTY", "QTY01": "21"}]}
//! ]}
//! ```
//!
//! A value may also be a list of records, or a chunk that has them under `items`. The walk is one
//! pass in bounded memory, so `segments` must be the last key of a segment, and must come after a
//! record's `type` and `envelope`.

use recordmill_core::{JsonCursor, JsonKind, JsonToken, PaddedSlice, quoted};

use crate::dates::MappedDates;
use crate::error::Refusal;
use crate::frames::Frames;
use crate::traits::Encoder;
use crate::value::{OutputValue, ValueSource};

const MAX_FIELDS: usize = 100_000;

/// Encodes records that consist of segments.
///
/// For each record the walk calls `begin_record`, then `segment` for each segment in the order of
/// the text, then `end_record`. A refusal ends the walk at once, so `begin_record` must reset all
/// that an unfinished record can leave behind. [`Fields`] are valid only during the call.
pub(crate) trait SegmentVisitor {
    /// Whether a record's own fields are a segment, which stands above those in its `segments`.
    const TAKES_FLAT_RECORDS: bool = false;

    /// `record_type` is empty if the record has no `type`.
    fn begin_record(
        &mut self,
        record_type: &[u8],
        envelope: Fields<'_>,
        out: &mut Frames,
    ) -> Result<(), Refusal>;

    /// `depth` is the number of segments that this one stands under.
    fn segment(
        &mut self,
        depth: usize,
        tag: &[u8],
        fields: Fields<'_>,
        out: &mut Frames,
    ) -> Result<(), Refusal>;

    /// May take whole segments without children from the start of `json`, the rest of a list, in
    /// place of calls to [`segment`](Self::segment). Returns the length of their text.
    fn take_segments(&mut self, _json: &[u8], _out: &mut Frames) -> usize {
        0
    }

    /// `extra_fields` are those that stand beside the record's `segments`.
    fn end_record(&mut self, extra_fields: &[OwnedField], out: &mut Frames) -> Result<(), Refusal>;
}

/// Where a member of an object stands in the JSON text.
#[derive(Clone, Copy)]
struct MemberTokens {
    key: JsonToken,
    value: JsonToken,
}

impl MemberTokens {
    /// A field's number is given in plain digits, since partners' systems read no exponents.
    #[inline(always)]
    fn field(cursor: &mut JsonCursor<'_>, key: JsonToken, value: JsonToken) -> Self {
        Self { key, value: cursor.without_exponent(value) }
    }
}

/// The fields of a segment or an envelope. Those that are null are left out.
#[derive(Clone, Copy)]
pub(crate) struct Fields<'a> {
    cursor: &'a JsonCursor<'a>,
    members: &'a [MemberTokens],
    pub source: &'a ValueSource<'a>,
}

impl<'a> Fields<'a> {
    /// Each field's name and value.
    #[inline(always)]
    pub fn iter(self) -> impl Iterator<Item = (&'a [u8], &'a [u8])> {
        let Self { cursor, members, .. } = self;
        members.iter().map(move |member| (cursor.text(member.key), cursor.text(member.value)))
    }

    /// Each field's JSON type, in the order of [`iter`](Self::iter).
    pub fn kinds(self) -> impl Iterator<Item = JsonKind> {
        self.members.iter().map(|member| member.value.kind)
    }

    /// As [`iter`](Self::iter), with slices that are faster to scan and copy.
    #[inline(always)]
    pub fn padded(self) -> impl Iterator<Item = (PaddedSlice<'a>, PaddedSlice<'a>)> {
        let Self { cursor, members, .. } = self;
        members
            .iter()
            .map(move |member| (cursor.padded_text(member.key), cursor.padded_text(member.value)))
    }
}

/// A field that was copied, so that it lasts while the cursor moves on.
pub(crate) struct OwnedField {
    pub name: Vec<u8>,
    pub value: Vec<u8>,
}

impl OwnedField {
    fn copy(cursor: &JsonCursor<'_>, member: MemberTokens) -> Self {
        Self { name: cursor.text(member.key).into(), value: cursor.text(member.value).into() }
    }
}

/// For visitors whose form has no place for fields beside a record's `segments`.
pub(crate) fn refuse_extra_fields(extra_fields: &[OwnedField]) -> Result<(), Refusal> {
    match extra_fields.first() {
        Some(field) => Err(misplaced_key(&field.name, "segments")),
        None => Ok(()),
    }
}

/// The encoder that drives a [`SegmentVisitor`].
pub(crate) struct SegmentWalker<V> {
    visitor: V,
    /// The fields of the present envelope or segment. The buffer is reused.
    fields: Vec<MemberTokens>,
    dates: Option<MappedDates>,
}

impl<V: SegmentVisitor + Send> Encoder for SegmentWalker<V> {
    fn encode(&mut self, value: OutputValue<'_>, out: &mut Frames) -> Result<(), Refusal> {
        let mut cursor = value.cursor();
        match cursor.value() {
            Some(token) => self.walk_records(&mut cursor, token, &value.source, out),
            None => Ok(()),
        }
    }
}

impl<V: SegmentVisitor> SegmentWalker<V> {
    pub fn new(visitor: V) -> Self {
        Self { visitor, fields: Vec::new(), dates: None }
    }

    /// Gives dates the formats of their elements before the visitor sees them.
    pub fn with_dates(self, dates: Option<MappedDates>) -> Self {
        Self { dates, ..self }
    }

    /// Walks the record, or list of records, that begins with `token`.
    fn walk_records(
        &mut self,
        cursor: &mut JsonCursor<'_>,
        token: JsonToken,
        source: &ValueSource<'_>,
        out: &mut Frames,
    ) -> Result<(), Refusal> {
        match token.kind {
            JsonKind::Object => self.walk_record(cursor, source, out),
            JsonKind::Array => {
                while let Some(item) = cursor.value() {
                    self.walk_records(cursor, item, source, out)?;
                }
                Ok(())
            }
            _ => {
                let value = quoted(cursor.text(token));
                Err(Refusal::shape(format!("{value} is no object with `segments`")))
            }
        }
    }

    /// Walks the object that the cursor has just entered.
    fn walk_record(
        &mut self,
        cursor: &mut JsonCursor<'_>,
        source: &ValueSource<'_>,
        out: &mut Frames,
    ) -> Result<(), Refusal> {
        // The record's scalar members before `segments`.
        let mut leading = Vec::with_capacity(16);
        let mut extra_fields = Vec::new();
        let mut is_past_segments = false;
        self.fields.clear();
        if let Some(dates) = &mut self.dates {
            dates.begin_record();
        }
        while let Some((key, value)) = cursor.member() {
            let member = MemberTokens::field(cursor, key, value);
            match (cursor.text(key), value.kind) {
                (b"type" | b"envelope", _) if is_past_segments => return Err(Refusal::unordered()),
                (b"envelope", JsonKind::Object) => {
                    if let Some(container) = self.read_fields(cursor, &mut None)? {
                        return Err(unexpected_container(cursor.text(container.key)));
                    }
                    self.format_dates(cursor, source)?;
                }
                (b"items", JsonKind::Array) if leading.is_empty() && !is_past_segments => {
                    self.walk_records(cursor, value, source, out)?;
                    return match cursor.member() {
                        Some((key, _)) => Err(misplaced_key(cursor.text(key), "items")),
                        None => Ok(()),
                    };
                }
                (b"segments", JsonKind::Array) if !is_past_segments => {
                    is_past_segments = true;
                    let depth =
                        self.begin_record(cursor, &mut leading, &mut extra_fields, source, out)?;
                    self.walk_segments(cursor, depth, source, out)?;
                }
                (_, JsonKind::Null) => {}
                (name, _)
                    if value.is_container() || leading.len() + extra_fields.len() > MAX_FIELDS =>
                {
                    return Err(unexpected_container(name));
                }
                _ if is_past_segments => extra_fields.push(OwnedField::copy(cursor, member)),
                _ => leading.push(member),
            }
        }
        if !is_past_segments {
            if !V::TAKES_FLAT_RECORDS {
                return Err(Refusal::shape("the record has no `segments`"));
            }
            self.begin_flat_record(cursor, &mut leading, source, out)?;
        }
        self.visitor.end_record(&extra_fields, out)
    }

    /// Begins a record whose `segments` come next, and returns their depth.
    fn begin_record(
        &mut self,
        cursor: &JsonCursor<'_>,
        leading: &mut Vec<MemberTokens>,
        extra_fields: &mut Vec<OwnedField>,
        source: &ValueSource<'_>,
        out: &mut Frames,
    ) -> Result<usize, Refusal> {
        if V::TAKES_FLAT_RECORDS && leading.iter().any(|member| cursor.text(member.key) != b"type")
        {
            self.begin_flat_record(cursor, leading, source, out)?;
            return Ok(1);
        }
        let record_type = remove_member(cursor, leading, b"type");
        extra_fields.extend(leading.drain(..).map(|member| OwnedField::copy(cursor, member)));
        self.visitor.begin_record(
            record_type,
            Fields { cursor, members: &self.fields, source },
            out,
        )?;
        Ok(0)
    }

    /// Begins a record whose own fields are its first segment.
    fn begin_flat_record(
        &mut self,
        cursor: &JsonCursor<'_>,
        members: &mut Vec<MemberTokens>,
        source: &ValueSource<'_>,
        out: &mut Frames,
    ) -> Result<(), Refusal> {
        let tag = remove_member(cursor, members, b"tag");
        self.visitor.begin_record(b"", Fields { cursor, members: &self.fields, source }, out)?;
        self.visitor.segment(0, tag, Fields { cursor, members, source }, out)
    }

    /// Walks the list of segments that the cursor has just entered.
    ///
    /// Nulls are skipped and inner lists are flattened, so that mappings need do neither.
    fn walk_segments(
        &mut self,
        cursor: &mut JsonCursor<'_>,
        depth: usize,
        source: &ValueSource<'_>,
        out: &mut Frames,
    ) -> Result<(), Refusal> {
        loop {
            let taken = self.visitor.take_segments(cursor.unread(), out);
            cursor.skip(taken);
            cursor.release();
            let Some(token) = cursor.value() else { return Ok(()) };
            match token.kind {
                JsonKind::Object => self.walk_segment(cursor, depth, source, out)?,
                JsonKind::Array => self.walk_segments(cursor, depth, source, out)?,
                JsonKind::Null => {}
                _ => {
                    let value = quoted(cursor.text(token));
                    return Err(Refusal::shape(format!("{value} stands where a segment belongs")));
                }
            }
        }
    }

    /// Walks the segment that the cursor has just entered, and those under it.
    #[inline(always)]
    fn walk_segment(
        &mut self,
        cursor: &mut JsonCursor<'_>,
        depth: usize,
        source: &ValueSource<'_>,
        out: &mut Frames,
    ) -> Result<(), Refusal> {
        let mut tag = None;
        self.fields.clear();
        let children = self.read_fields(cursor, &mut tag)?;
        if let Some(MemberTokens { key, value }) = children
            && (cursor.text(key) != b"segments" || value.kind != JsonKind::Array)
        {
            return Err(unexpected_container(cursor.text(key)));
        }
        let tag = tag.ok_or_else(|| Refusal::shape("a segment has no `tag`"))?;
        self.format_dates(cursor, source)?;
        let fields = Fields { cursor, members: &self.fields, source };
        self.visitor.segment(depth, cursor.text(tag), fields, out)?;
        if children.is_some() {
            self.walk_segments(cursor, depth + 1, source, out)?;
            if cursor.member().is_some() {
                return Err(Refusal::unordered());
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn format_dates(
        &mut self,
        cursor: &mut JsonCursor<'_>,
        source: &ValueSource<'_>,
    ) -> Result<(), Refusal> {
        let Some(dates) = &mut self.dates else { return Ok(()) };
        for (index, text) in dates.format(Fields { cursor, members: &self.fields, source })? {
            let field = &mut self.fields[index];
            field.value = cursor.with_text(field.value, text.as_bytes());
        }
        Ok(())
    }

    /// Reads an object's scalar members into `self.fields`, and its `tag` into `tag`. Stops at the
    /// object's end, or at a member that is a list or an object, which it returns.
    #[inline(always)]
    fn read_fields(
        &mut self,
        cursor: &mut JsonCursor<'_>,
        tag: &mut Option<JsonToken>,
    ) -> Result<Option<MemberTokens>, Refusal> {
        while let Some((key, value)) = cursor.member() {
            if value.is_container() {
                return Ok(Some(MemberTokens { key, value }));
            }
            if tag.is_none() && cursor.text(key) == b"tag" {
                *tag = Some(value);
            } else if self.fields.len() >= MAX_FIELDS {
                return Err(Refusal::shape(format!("a segment has more than {MAX_FIELDS} fields")));
            } else if value.kind != JsonKind::Null {
                self.fields.push(MemberTokens::field(cursor, key, value));
            }
        }
        Ok(None)
    }
}

/// Removes the member `name`, and returns its value. That is empty if there is no such member.
fn remove_member<'a>(
    cursor: &'a JsonCursor<'_>,
    members: &mut Vec<MemberTokens>,
    name: &[u8],
) -> &'a [u8] {
    match members.iter().position(|member| cursor.text(member.key) == name) {
        Some(index) => cursor.text(members.remove(index).value),
        None => b"",
    }
}

fn misplaced_key(key: &[u8], beside: &str) -> Refusal {
    Refusal::shape(format!("the key {} has no place beside `{beside}`", quoted(key)))
}

fn unexpected_container(key: &[u8]) -> Refusal {
    let key = quoted(key);
    Refusal::shape(format!("{key} holds a list or an object, where text or a number belongs"))
}
