//! Cuts a message or IDoc into its loops, each with what stands above it as its envelope.
//!
//! This works on the JSON of a whole, sound message, so a fault anywhere in a message rejects all of
//! its loops. The message may be larger than memory, and so may a loop.

use std::io;
use std::sync::Arc;

use recordmill_core::projection::Projection;
use recordmill_core::{
    Format, JsonBuffer, JsonCursor, JsonKind, JsonToken, NameCounts, same_bytes,
};
use recordmill_definitions::idoc::IdocDefinitions;
use recordmill_definitions::schema::{LoopPlace, NAMED_LOOP_KEY, is_detail, is_level};

use super::ancestors::{Ancestors, HeaderSegment, MAX_ENVELOPE_LEN, SegmentFields};

/// Which loops are to be records.
#[derive(Clone)]
pub(super) struct LoopSelector {
    /// The tag that opens them, or their name in the schema, in upper case.
    pub name: String,
    pub format: Format,
    pub definitions: Option<Arc<IdocDefinitions>>,
    /// If there are any, they take the place of `name`, and the loops are cut for a schema's rule.
    pub rule_places: Vec<LoopPlace>,
}

/// The record of a rule's loop ends with this, and the position of the loop's first segment.
pub(super) const RULE_POSITION_MEMBER: &[u8] = b",\"position\":";

impl LoopSelector {
    #[cfg(feature = "jq")]
    pub fn for_rule(format: Format, places: &[LoopPlace]) -> Self {
        Self { name: String::new(), format, definitions: None, rule_places: places.into() }
    }

    #[inline]
    fn is_for_rule(&self) -> bool {
        !self.rule_places.is_empty()
    }
}

/// Takes the text of the loops' records. An error ends the cutting.
pub(super) trait LoopOutput {
    /// Adds the next piece of a record, which is never empty.
    fn push(&mut self, piece: &[u8]) -> io::Result<()>;

    fn end_record(&mut self) -> io::Result<()>;
}

/// Reads a message's record. The segments that end up in no loop's record are added to `left_out`.
pub(super) fn cut_loops(
    mut cursor: JsonCursor<'_>,
    selector: &LoopSelector,
    projection: &Projection,
    left_out: &mut NameCounts,
    records: &mut dyn LoopOutput,
) -> io::Result<()> {
    let mut cutter = LoopCutter {
        selector,
        records,
        flushes: 0,
        position: 0,
        record_position: 0,
        out: JsonBuffer::with_capacity(1024),
        message_type: JsonBuffer::default(),
        outer_fields: JsonBuffer::default(),
        ancestors: Ancestors::new(projection, left_out),
        record_prefix: None,
    };
    cursor.value();
    while let Some((key, value)) = cursor.member() {
        match (cursor.text(key), value.kind) {
            (b"segments", JsonKind::Array) => cutter.read_list(&mut cursor)?,
            (b"envelope", JsonKind::Object) => {
                while let Some((key, value)) = cursor.member() {
                    if projection.envelope_fields.contains(cursor.text(key)) {
                        copy_member(&cursor, key, value, &mut cutter.outer_fields);
                    }
                }
            }
            (b"type", _) => cutter.message_type.string(cursor.text(value)),
            _ => {}
        }
    }
    let message = cutter.ancestors.leave();
    cutter.ancestors.discard(message);
    Ok(())
}

/// Adds the string member that `cursor` has just read, with any marks of its place.
fn copy_member(cursor: &JsonCursor<'_>, key: JsonToken, value: JsonToken, out: &mut JsonBuffer) {
    out.byte(b',');
    out.key(cursor.text(key));
    out.raw(cursor.marks_of(value));
    out.string(cursor.text(value));
}

/// A segment that has been read up to its children.
#[derive(Default)]
struct SegmentStart {
    segment: SegmentFields,
    has_children: bool,
    /// Whether the framer has marked it as opening a loop with the wanted name.
    has_wanted_name: bool,
}

impl SegmentStart {
    /// Reads the next segment of a list.
    #[inline(always)]
    fn read(cursor: &mut JsonCursor<'_>) -> Option<Self> {
        cursor.value()?;
        let mut start = Self::default();
        let mut member_start = cursor.position();
        while let Some((key, value)) = cursor.member() {
            if value.is_container() {
                start.has_children = true;
                break;
            }
            match cursor.text(key) {
                b"tag" => {
                    start.segment.tag.extend_from_slice(cursor.text(value));
                    start.segment.tag_marks = cursor.marks_of(value).into();
                }
                NAMED_LOOP_KEY => start.has_wanted_name = true,
                // The tag is the first member, so every other has a comma before it.
                _ => start.segment.fields.extend_from_slice(cursor.read_since(member_start)),
            }
            member_start = cursor.position();
        }
        cursor.release();
        Some(start)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Extent {
    OneSegment,
    RestOfList,
}

/// Walks a message, and writes a record for each wanted loop.
struct LoopCutter<'a> {
    selector: &'a LoopSelector,
    records: &'a mut dyn LoopOutput,
    /// How often `out` has been flushed.
    flushes: u64,
    /// The position of the latest segment in its message.
    position: u64,
    /// The position of the open record's first segment.
    record_position: u64,
    /// Record text that is not yet among the records.
    out: JsonBuffer,
    /// The message's `type`, as a JSON string. It is empty if there is none.
    message_type: JsonBuffer,
    /// The fields of the interchange or the control record.
    outer_fields: JsonBuffer,
    ancestors: Ancestors<'a>,
    /// A record's text up to its loop. It is absent when the ancestors have changed.
    record_prefix: Option<JsonBuffer>,
}

impl LoopCutter<'_> {
    fn read_list(&mut self, cursor: &mut JsonCursor<'_>) -> io::Result<()> {
        loop {
            if self.is_at_plain_loop(cursor) {
                self.begin_record();
                cursor.skip(1);
                self.copy_segments(cursor, Extent::OneSegment)?;
                self.end_list()?;
            } else if let Some(start) = SegmentStart::read(cursor) {
                self.read_segment(cursor, start)?;
            } else {
                return Ok(());
            }
        }
    }

    /// Whether a comma comes next, and then a loop with just the wanted tag that is a record as it stands.
    #[inline]
    fn is_at_plain_loop(&self, cursor: &JsonCursor<'_>) -> bool {
        let name = self.selector.name.as_bytes();
        let tag = cursor
            .unread()
            .strip_prefix(br#",{"tag":""#)
            .and_then(|rest| rest.split_at_checked(name.len()));
        tag.is_some_and(|(tag, after)| same_bytes(tag, name) && after.first() == Some(&b'"'))
            && name != b"CPS"
            && !self.selector.is_for_rule()
    }

    /// Reads the segments of an HL. A LIN opens no loop there, but is of no use without the
    /// segments that follow it.
    fn read_level(&mut self, cursor: &mut JsonCursor<'_>) -> io::Result<()> {
        let mut next = SegmentStart::read(cursor);
        while let Some(start) = next {
            if *start.segment.tag == *b"LIN" && !start.has_children && self.is_wanted(&start) {
                next = self.write_item(cursor, start.segment)?;
            } else {
                self.read_segment(cursor, start)?;
                next = SegmentStart::read(cursor);
            }
        }
        Ok(())
    }

    /// Writes a LIN with the segments up to the next LIN or HL, and returns that one.
    fn write_item(
        &mut self,
        cursor: &mut JsonCursor<'_>,
        item: SegmentFields,
    ) -> io::Result<Option<SegmentStart>> {
        self.position += 1;
        self.begin_record();
        item.write(&mut self.out);
        let ends_item = |start: &SegmentStart| matches!(&start.segment.tag[..], b"LIN" | b"HL");
        let mut is_empty = true;
        let mut next = SegmentStart::read(cursor);
        while let Some(member) = next.take_if(|start| !ends_item(start)) {
            self.out.raw(if is_empty { b",\"segments\":[" } else { b"," });
            is_empty = false;
            self.copy_header(cursor, member)?;
            next = SegmentStart::read(cursor);
        }
        if !is_empty {
            self.out.byte(b']');
        }
        self.end_record()?;
        Ok(next)
    }

    fn read_segment(&mut self, cursor: &mut JsonCursor<'_>, start: SegmentStart) -> io::Result<()> {
        self.position += 1;
        if self.is_wanted(&start) {
            return self.write_record(cursor, start);
        }
        self.record_prefix = None;
        if !start.has_children {
            self.keep(HeaderSegment::new(start.segment));
            return Ok(());
        }
        let is_hl = *start.segment.tag == *b"HL";
        self.ancestors.enter(start.segment);
        if is_hl {
            self.read_level(cursor)?;
        } else {
            self.read_list(cursor)?;
        }
        // IDoc XML may have fields after a segment's children.
        while let Some((key, _)) = cursor.member() {
            self.ancestors.leave_out(cursor.text(key));
        }
        let header = self.ancestors.leave();
        self.keep(header);
        Ok(())
    }

    fn is_wanted(&self, start: &SegmentStart) -> bool {
        let tag = &start.segment.tag;
        if self.selector.is_for_rule() {
            let parent = self.ancestors.innermost_tag();
            let mut places = self.selector.rule_places.iter();
            return places.any(|place| place.fits(tag, parent, |key| start.segment.code(key)));
        }
        let name = self.selector.name.as_bytes();
        start.has_wanted_name
            || tag.eq_ignore_ascii_case(name)
            || IdocDefinitions::is_same_segment(tag, name, self.selector.definitions.as_deref())
    }

    /// Keeps a segment or loop for the envelopes of later records, unless it is a detail such as a
    /// line item or a claim.
    fn keep(&mut self, header: HeaderSegment) {
        self.record_prefix = None;
        if is_detail(self.selector.format, header.tag()) {
            self.ancestors.discard(header);
        } else {
            self.ancestors.keep(header);
        }
    }

    fn write_record(&mut self, cursor: &mut JsonCursor<'_>, start: SegmentStart) -> io::Result<()> {
        self.begin_record();
        start.segment.write(&mut self.out);
        let tag = &start.segment.tag[..];
        if start.has_children && (tag == b"CPS" || self.selector.is_for_rule() && is_level(tag)) {
            return self.write_level(cursor, start.segment);
        }
        if start.has_children {
            self.out.raw(b",\"segments\":[");
            self.copy_segments(cursor, Extent::RestOfList)?;
            self.out.byte(b']');
            self.copy_trailing_fields(cursor);
        }
        self.end_record()
    }

    /// Ends a level's record before the levels in it, since each of those may be a record too.
    fn write_level(&mut self, cursor: &mut JsonCursor<'_>, level: SegmentFields) -> io::Result<()> {
        let level_tag = level.tag.clone();
        self.ancestors.enter(level);
        self.ancestors.note_written();
        // The level's own segments are also headers for the levels in it.
        let mut is_empty = true;
        let mut next = SegmentStart::read(cursor);
        while let Some(child) = next.take_if(|child| child.segment.tag != level_tag) {
            self.out.raw(if is_empty { b",\"segments\":[" } else { b"," });
            is_empty = false;
            if let Some(header) = self.copy_header(cursor, child)? {
                self.keep(header);
            }
            next = SegmentStart::read(cursor);
        }
        if !is_empty {
            self.out.byte(b']');
        }
        self.end_record()?;

        self.record_prefix = None;
        if let Some(first_level) = next {
            self.read_segment(cursor, first_level)?;
            self.read_list(cursor)?;
        }
        cursor.member();
        self.ancestors.leave();
        self.record_prefix = None;
        Ok(())
    }

    /// Copies a segment into the record. Returns it too, unless it is too long for an envelope.
    fn copy_header(
        &mut self,
        cursor: &mut JsonCursor<'_>,
        start: SegmentStart,
    ) -> io::Result<Option<HeaderSegment>> {
        self.position += 1;
        start.segment.write(&mut self.out);
        let mut children = Some(JsonBuffer::default());
        if start.has_children {
            self.out.raw(b",\"segments\":[");
            self.flush()?;
            let flushes = self.flushes;
            self.copy_segments(cursor, Extent::RestOfList)?;
            // The list is flushed only if it outgrows an envelope. Otherwise `out` holds just the list.
            let was_flushed = self.flushes != flushes;
            children = if was_flushed { None } else { Some(self.out.clone()) };
            self.out.byte(b']');
            self.copy_trailing_fields(cursor);
        }
        self.out.byte(b'}');
        self.flush()?;
        Ok(children.map(|children| HeaderSegment::written(start.segment, children)))
    }

    /// Copies segments with their children, without the framer's marks on named loops.
    fn copy_segments(&mut self, cursor: &mut JsonCursor<'_>, extent: Extent) -> io::Result<()> {
        let mut copied = cursor.position();
        let mut depth = 0;
        loop {
            // The text is copied in stretches, each up to a mark or to the end of a segment.
            if cursor.value().is_some() {
                self.position += 1;
            } else if depth == 0 {
                return Ok(());
            } else {
                depth -= 1;
            }
            let mut member_start = cursor.position();
            while let Some((key, value)) = cursor.member() {
                if value.is_container() {
                    depth += 1;
                    break;
                }
                if cursor.text(key) == NAMED_LOOP_KEY {
                    self.out.raw(&cursor.read_since(copied)[..(member_start - copied) as usize]);
                    copied = cursor.position();
                }
                member_start = cursor.position();
            }
            self.out.raw(cursor.read_since(copied));
            copied = cursor.position();
            cursor.release();
            if self.out.len() >= MAX_ENVELOPE_LEN {
                self.flush()?;
            }
            if depth == 0 && extent == Extent::OneSegment {
                return Ok(());
            }
        }
    }

    /// Copies the fields that IDoc XML may have after a segment's children.
    fn copy_trailing_fields(&mut self, cursor: &mut JsonCursor<'_>) {
        while let Some((key, value)) = cursor.member() {
            copy_member(cursor, key, value, &mut self.out);
        }
    }

    fn begin_record(&mut self) {
        self.record_position = self.position;
        let prefix = self.record_prefix.get_or_insert_with(|| {
            let mut prefix = JsonBuffer::with_capacity(256);
            prefix.byte(b'{');
            if !self.message_type.is_empty() {
                prefix.raw(b"\"type\":");
                prefix.raw(self.message_type.as_bytes());
                prefix.byte(b',');
            }
            prefix.raw(b"\"envelope\":");
            prefix.raw(self.ancestors.envelope(&self.outer_fields).as_bytes());
            prefix.raw(b",\"segments\":[");
            prefix
        });
        self.out.raw(prefix.as_bytes());
    }

    fn end_record(&mut self) -> io::Result<()> {
        self.out.byte(b'}');
        self.end_list()
    }

    /// Ends a record whose segment has been closed.
    fn end_list(&mut self) -> io::Result<()> {
        self.out.byte(b']');
        if self.selector.is_for_rule() {
            self.out.raw(RULE_POSITION_MEMBER);
            self.out.integer(self.record_position as usize);
        }
        self.out.byte(b'}');
        self.flush()?;
        self.records.end_record()
    }

    /// Moves `out` to the records, as one piece.
    fn flush(&mut self) -> io::Result<()> {
        if !self.out.is_empty() {
            self.records.push(self.out.as_bytes())?;
        }
        self.flushes += 1;
        self.out.clear();
        Ok(())
    }
}
