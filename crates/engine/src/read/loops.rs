//! Cuts a message or IDoc into its loops, each with what stands above it as its envelope.
//!
//! This works on the JSON of a whole, sound message, so a fault anywhere in a message rejects all of
//! its loops. The message may be larger than memory, and so may a loop.

use std::io::{self, Read};
use std::sync::Arc;

use recordmill_core::{Format, JsonBuffer, JsonCursor, JsonKind, NameCounts};
use recordmill_definitions::idoc::IdocDefinitions;
use recordmill_definitions::schema::{NAMED_LOOP_KEY, is_detail};
use recordmill_store::{Spool, SwapSpace, TextLog};

use super::ancestors::{Ancestors, HeaderSegment, MAX_ENVELOPE_LEN, SegmentFields};

/// Which loops are to be records.
pub(super) struct LoopSelector {
    /// The tag that opens them, or their name in the schema, in upper case.
    pub name: String,
    pub format: Format,
    pub definitions: Option<Arc<IdocDefinitions>>,
}

/// The records that one message has been cut into.
pub(super) struct LoopRecords {
    /// Their text, in pieces that each begin with their length. An empty piece ends a record.
    log: TextLog,
    /// Where the next record begins.
    position: u64,
}

impl LoopRecords {
    /// Reads a message's record. The segments that end up in no loop's record are added to `left_out`.
    pub fn cut(
        mut cursor: JsonCursor<'_>,
        selector: &LoopSelector,
        space: &Arc<SwapSpace>,
        left_out: &mut NameCounts,
    ) -> io::Result<Self> {
        let mut cutter = LoopCutter {
            selector,
            log: TextLog::new(space),
            out: JsonBuffer::default(),
            message_type: JsonBuffer::default(),
            outer_fields: JsonBuffer::default(),
            ancestors: Ancestors::new(left_out),
            record_prefix: None,
        };
        cursor.value();
        while let Some((key, value)) = cursor.member() {
            match (cursor.text(key), value.kind) {
                (b"segments", JsonKind::Array) => cutter.read_list(&mut cursor)?,
                (b"envelope", JsonKind::Object) => {
                    while let Some((key, value)) = cursor.member() {
                        cutter.outer_fields.member(cursor.text(key), cursor.text(value));
                    }
                }
                (b"type", _) => cutter.message_type.string(cursor.text(value)),
                _ => {}
            }
        }
        let message = cutter.ancestors.leave();
        cutter.ancestors.discard(message);
        Ok(Self { log: cutter.log, position: 0 })
    }

    pub fn next(&mut self) -> io::Result<Option<Spool>> {
        if self.position == self.log.end() {
            return Ok(None);
        }
        let mut rest = self.log.read(self.position..self.log.end());
        let mut text = Spool::new(self.log.space());
        let mut piece = Vec::new();
        loop {
            let mut len = [0; 4];
            rest.read_exact(&mut len)?;
            piece.resize(u32::from_le_bytes(len) as usize, 0);
            rest.read_exact(&mut piece)?;
            if piece.is_empty() {
                break;
            }
            text.push(&piece);
        }
        self.position = self.log.end() - rest.remaining();
        Ok(Some(text))
    }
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
    fn read(cursor: &mut JsonCursor<'_>) -> Option<Self> {
        cursor.value()?;
        let mut start = Self::default();
        while let Some((key, value)) = cursor.member() {
            if value.is_container() {
                start.has_children = true;
                break;
            }
            match cursor.text(key) {
                b"tag" => start.segment.tag = cursor.text(value).into(),
                NAMED_LOOP_KEY => start.has_wanted_name = true,
                key => start.segment.fields.member(key, cursor.text(value)),
            }
        }
        cursor.release();
        Some(start)
    }
}

/// Walks a message, and writes a record for each wanted loop.
struct LoopCutter<'a> {
    selector: &'a LoopSelector,
    log: TextLog,
    /// Record text that is not yet in the log.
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
        while let Some(start) = SegmentStart::read(cursor) {
            self.read_segment(cursor, start)?;
        }
        Ok(())
    }

    /// Reads the segments of an HL. A LIN opens no loop there, but is of no use without the
    /// segments that follow it.
    fn read_level(&mut self, cursor: &mut JsonCursor<'_>) -> io::Result<()> {
        let mut next = SegmentStart::read(cursor);
        while let Some(start) = next {
            if start.segment.tag == b"LIN" && !start.has_children && self.is_wanted(&start) {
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
        if self.is_wanted(&start) {
            return self.write_record(cursor, start);
        }
        self.record_prefix = None;
        if !start.has_children {
            self.keep(HeaderSegment::new(start.segment));
            return Ok(());
        }
        let is_level = start.segment.tag == b"HL";
        self.ancestors.enter(start.segment);
        if is_level {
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
        if start.has_children && start.segment.tag == b"CPS" {
            return self.write_package(cursor, start.segment);
        }
        if start.has_children {
            self.out.raw(b",\"segments\":[");
            self.copy_list(cursor)?;
            self.out.byte(b']');
            self.copy_trailing_fields(cursor);
        }
        self.end_record()
    }

    /// Ends a package's record before the packages in it, since each of those is a record too.
    fn write_package(
        &mut self,
        cursor: &mut JsonCursor<'_>,
        package: SegmentFields,
    ) -> io::Result<()> {
        self.ancestors.enter(package);
        self.ancestors.note_written();
        // The package's own segments are also headers for the packages in it.
        let mut is_empty = true;
        let mut next = SegmentStart::read(cursor);
        while let Some(child) = next.take_if(|child| child.segment.tag != b"CPS") {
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
        if let Some(first_package) = next {
            self.read_segment(cursor, first_package)?;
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
        start.segment.write(&mut self.out);
        let mut children = Some(JsonBuffer::default());
        if start.has_children {
            self.out.raw(b",\"segments\":[");
            self.flush()?;
            let log_end = self.log.end();
            self.copy_list(cursor)?;
            // The list is flushed only if it outgrows an envelope. Otherwise `out` holds just the list.
            let was_flushed = self.log.end() != log_end;
            children = if was_flushed { None } else { Some(self.out.clone()) };
            self.out.byte(b']');
            self.copy_trailing_fields(cursor);
        }
        self.out.byte(b'}');
        self.flush()?;
        Ok(children.map(|children| HeaderSegment::written(start.segment, children)))
    }

    /// Copies the items of a list of segments, without the framer's marks on named loops.
    fn copy_list(&mut self, cursor: &mut JsonCursor<'_>) -> io::Result<()> {
        let mut is_first = true;
        while cursor.value().is_some() {
            if !is_first {
                self.out.byte(b',');
            }
            is_first = false;
            let mut separator = b'{';
            while let Some((key, value)) = cursor.member() {
                if cursor.text(key) == NAMED_LOOP_KEY {
                    continue;
                }
                self.out.byte(separator);
                separator = b',';
                self.out.key(cursor.text(key));
                if value.is_container() {
                    self.out.byte(b'[');
                    self.copy_list(cursor)?;
                    self.out.byte(b']');
                } else {
                    self.out.string(cursor.text(value));
                }
            }
            self.out.byte(b'}');
            cursor.release();
            if self.out.len() >= MAX_ENVELOPE_LEN {
                self.flush()?;
            }
        }
        Ok(())
    }

    /// Copies the fields that IDoc XML may have after a segment's children.
    fn copy_trailing_fields(&mut self, cursor: &mut JsonCursor<'_>) {
        while let Some((key, value)) = cursor.member() {
            self.out.member(cursor.text(key), cursor.text(value));
        }
    }

    fn begin_record(&mut self) {
        let prefix = self.record_prefix.get_or_insert_with(|| {
            let mut prefix = JsonBuffer::default();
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
        self.out.raw(b"}]}");
        self.flush()?;
        // An empty piece ends the record.
        self.flush()
    }

    /// Moves `out` to the log, as one piece.
    fn flush(&mut self) -> io::Result<()> {
        self.log.push(&(self.out.len() as u32).to_le_bytes())?;
        self.log.push(self.out.as_bytes())?;
        self.out.clear();
        Ok(())
    }
}
