//! Cuts a message or IDoc into its loops, each with what stands above it as its envelope.

use std::io::{self, Read};
use std::sync::Arc;

use recordmill_core::{Format, JsonBuffer, JsonCursor, JsonKind, NameCounts};
use recordmill_definitions::idoc::IdocDefinitions;
use recordmill_definitions::schema::{NAMED_LOOP_KEY, is_detail};
use recordmill_store::{Spool, SwapSpace, TextLog};

use super::ancestors::{Ancestors, Header, LONGEST_ENVELOPE, Segment};

/// Which loops are to be records.
pub struct EachLoop {
    /// The tag that opens them, or their name in the schema, in upper case.
    pub name: String,
    pub format: Format,
    pub definitions: Option<Arc<IdocDefinitions>>,
}

/// The loops of one message, in pieces that each begin with their length. An empty one ends a loop.
pub struct Loops {
    log: TextLog,
    at: u64,
}

impl Loops {
    pub fn cut(
        mut pull: JsonCursor<'_>,
        each: &EachLoop,
        space: &Arc<SwapSpace>,
        left_out: &mut NameCounts,
    ) -> io::Result<Self> {
        let mut cutter = Cutter {
            each,
            log: TextLog::new(space),
            out: JsonBuffer::default(),
            message_type: JsonBuffer::default(),
            outer_fields: JsonBuffer::default(),
            ancestors: Ancestors::new(left_out),
            record_start: None,
        };
        pull.value();
        while let Some((key, value)) = pull.member() {
            match (pull.text(key), value.kind) {
                (b"segments", JsonKind::Array) => cutter.read_list(&mut pull)?,
                (b"envelope", JsonKind::Object) => {
                    while let Some((key, value)) = pull.member() {
                        cutter.outer_fields.member(pull.text(key), pull.text(value));
                    }
                }
                (b"type", _) => cutter.message_type.string(pull.text(value)),
                _ => {}
            }
        }
        let message = cutter.ancestors.leave();
        cutter.ancestors.discard(message);
        Ok(Self { log: cutter.log, at: 0 })
    }

    pub fn next(&mut self) -> io::Result<Option<Spool>> {
        if self.at == self.log.end() {
            return Ok(None);
        }
        let (mut rest, mut text, mut piece) =
            (self.log.read(self.at..self.log.end()), Spool::new(self.log.space()), Vec::new());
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
        self.at = self.log.end() - rest.left();
        Ok(Some(text))
    }
}

/// A segment that has been read up to its children.
#[derive(Default)]
struct Opener {
    segment: Segment,
    has_children: bool,
    /// Whether the framer has marked it as opening a loop with the wanted name.
    has_wanted_name: bool,
}

impl Opener {
    /// Reads the next segment of a list.
    fn read(pull: &mut JsonCursor<'_>) -> Option<Self> {
        pull.value()?;
        let mut opener = Self::default();
        while let Some((key, value)) = pull.member() {
            if value.is_container() {
                opener.has_children = true;
                break;
            }
            match pull.text(key) {
                b"tag" => opener.segment.tag = pull.text(value).into(),
                NAMED_LOOP_KEY => opener.has_wanted_name = true,
                key => opener.segment.fields.member(key, pull.text(value)),
            }
        }
        pull.release();
        Some(opener)
    }
}

struct Cutter<'a> {
    each: &'a EachLoop,
    log: TextLog,
    /// Record text that is not yet in the log.
    out: JsonBuffer,
    message_type: JsonBuffer,
    /// The fields of the interchange or the control record.
    outer_fields: JsonBuffer,
    ancestors: Ancestors<'a>,
    /// A record's text up to its loop. It is absent when the ancestors have changed.
    record_start: Option<JsonBuffer>,
}

impl Cutter<'_> {
    fn read_list(&mut self, pull: &mut JsonCursor<'_>) -> io::Result<()> {
        while let Some(opener) = Opener::read(pull) {
            self.read_segment(pull, opener)?;
        }
        Ok(())
    }

    fn read_segment(&mut self, pull: &mut JsonCursor<'_>, opener: Opener) -> io::Result<()> {
        if self.is_wanted(&opener) {
            return self.write_record(pull, opener);
        }
        self.record_start = None;
        if !opener.has_children {
            self.keep(Header::new(opener.segment));
            return Ok(());
        }
        self.ancestors.enter(opener.segment);
        self.read_list(pull)?;
        // IDoc XML may have fields after a segment's children.
        while let Some((key, _)) = pull.member() {
            self.ancestors.leave_out(pull.text(key));
        }
        let header = self.ancestors.leave();
        self.keep(header);
        Ok(())
    }

    fn is_wanted(&self, opener: &Opener) -> bool {
        let tag = &opener.segment.tag;
        let name = self.each.name.as_bytes();
        opener.has_wanted_name
            || tag.eq_ignore_ascii_case(name)
            || IdocDefinitions::is_same_segment(tag, name, self.each.definitions.as_deref())
    }

    /// Keeps a header for later envelopes. A line item or a claim is a header of nothing.
    fn keep(&mut self, header: Header) {
        self.record_start = None;
        if is_detail(self.each.format, header.tag()) {
            self.ancestors.discard(header);
        } else {
            self.ancestors.keep(header);
        }
    }

    fn write_record(&mut self, pull: &mut JsonCursor<'_>, opener: Opener) -> io::Result<()> {
        self.begin_record();
        opener.segment.write(&mut self.out);
        if opener.has_children && opener.segment.tag == b"CPS" {
            return self.write_package(pull, opener.segment);
        }
        if opener.has_children {
            self.out.raw(b",\"segments\":[");
            self.copy_list(pull)?;
            self.out.byte(b']');
            self.copy_rest(pull);
        }
        self.end_record()
    }

    /// Ends a package's record before the packages in it, since each of those is a record too.
    fn write_package(&mut self, pull: &mut JsonCursor<'_>, package: Segment) -> io::Result<()> {
        self.ancestors.enter(package);
        self.ancestors.note_written();
        let mut is_empty = true;
        let mut next = Opener::read(pull);
        while let Some(child) = next.take_if(|child| child.segment.tag != b"CPS") {
            self.out.raw(if is_empty { b",\"segments\":[" } else { b"," });
            is_empty = false;
            if let Some(header) = self.copy_header(pull, child)? {
                self.keep(header);
            }
            next = Opener::read(pull);
        }
        if !is_empty {
            self.out.byte(b']');
        }
        self.end_record()?;

        self.record_start = None;
        if let Some(first_package) = next {
            self.read_segment(pull, first_package)?;
            self.read_list(pull)?;
        }
        pull.member();
        self.ancestors.leave();
        self.record_start = None;
        Ok(())
    }

    /// Copies a segment into the record. Returns it too, unless it is too long for an envelope.
    fn copy_header(
        &mut self,
        pull: &mut JsonCursor<'_>,
        opener: Opener,
    ) -> io::Result<Option<Header>> {
        opener.segment.write(&mut self.out);
        let mut children = Some(JsonBuffer::default());
        if opener.has_children {
            self.out.raw(b",\"segments\":[");
            self.flush()?;
            let logged = self.log.end();
            self.copy_list(pull)?;
            children = (self.log.end() == logged).then(|| self.out.clone());
            self.out.byte(b']');
            self.copy_rest(pull);
        }
        self.out.byte(b'}');
        self.flush()?;
        Ok(children.map(|children| Header::written(opener.segment, children)))
    }

    /// Copies the items of a list of segments.
    fn copy_list(&mut self, pull: &mut JsonCursor<'_>) -> io::Result<()> {
        let mut is_first = true;
        while pull.value().is_some() {
            if !is_first {
                self.out.byte(b',');
            }
            is_first = false;
            let mut separator = b'{';
            while let Some((key, value)) = pull.member() {
                if pull.text(key) == NAMED_LOOP_KEY {
                    continue;
                }
                self.out.byte(separator);
                separator = b',';
                self.out.key(pull.text(key));
                if value.is_container() {
                    self.out.byte(b'[');
                    self.copy_list(pull)?;
                    self.out.byte(b']');
                } else {
                    self.out.string(pull.text(value));
                }
            }
            self.out.byte(b'}');
            pull.release();
            if self.out.len() >= LONGEST_ENVELOPE {
                self.flush()?;
            }
        }
        Ok(())
    }

    /// Copies the fields that IDoc XML may have after a segment's children.
    fn copy_rest(&mut self, pull: &mut JsonCursor<'_>) {
        while let Some((key, value)) = pull.member() {
            self.out.member(pull.text(key), pull.text(value));
        }
    }

    fn begin_record(&mut self) {
        let start = self.record_start.get_or_insert_with(|| {
            let mut start = JsonBuffer::default();
            start.byte(b'{');
            if !self.message_type.is_empty() {
                start.raw(b"\"type\":");
                start.raw(self.message_type.as_bytes());
                start.byte(b',');
            }
            start.raw(b"\"envelope\":");
            start.raw(self.ancestors.envelope(&self.outer_fields).as_bytes());
            start.raw(b",\"segments\":[");
            start
        });
        self.out.raw(start.as_bytes());
    }

    fn end_record(&mut self) -> io::Result<()> {
        self.out.raw(b"}]}");
        self.flush()?;
        // An empty piece ends the record.
        self.flush()
    }

    fn flush(&mut self) -> io::Result<()> {
        self.log.push(&(self.out.len() as u32).to_le_bytes())?;
        self.log.push(self.out.as_bytes())?;
        self.out.clear();
        Ok(())
    }
}
