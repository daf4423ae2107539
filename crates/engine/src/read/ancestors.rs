//! What stands above a loop that becomes a record, and so makes its envelope.
//!
//! An envelope holds the loop's ancestors, each with the header segments and header loops that came
//! before the loop. It never holds an earlier repetition of an ancestor, such as the claim before.

use std::collections::{HashMap, HashSet};

use recordmill_core::{JsonBuffer, JsonCursor, NameCounts};

/// The most text of header segments that an envelope holds, since each record repeats it.
pub const LONGEST_ENVELOPE: usize = 256 << 10;

/// A segment without its children.
#[derive(Clone, Default)]
pub struct Segment {
    pub tag: Vec<u8>,
    /// Each has a comma before it.
    pub fields: JsonBuffer,
}

impl Segment {
    /// Writes the segment, and leaves its object open.
    pub fn write(&self, out: &mut JsonBuffer) {
        out.raw(b"{\"tag\":");
        out.string(&self.tag);
        out.raw(self.fields.as_bytes());
    }
}

/// A segment or loop that has ended, and may stand in the envelopes of later records.
pub struct Header {
    segment: Segment,
    /// The items of its list of `segments`, if it has any.
    children: JsonBuffer,
    /// The tags in it that no record holds yet. They are counted as left out if that stays so.
    unwritten: Vec<Vec<u8>>,
}

impl Header {
    /// A header that stands in no record yet.
    pub fn new(segment: Segment) -> Self {
        Self { unwritten: vec![segment.tag.clone()], segment, children: JsonBuffer::default() }
    }

    /// A header that a record holds already.
    pub fn written(segment: Segment, children: JsonBuffer) -> Self {
        Self { segment, children, unwritten: Vec::new() }
    }

    pub fn tag(&self) -> &[u8] {
        &self.segment.tag
    }

    fn size(&self) -> usize {
        const BRACKETS: usize = 16;
        self.segment.fields.len() + self.children.len() + BRACKETS
    }

    fn write(&self, out: &mut JsonBuffer) {
        self.segment.write(out);
        if !self.children.is_empty() {
            out.raw(b",\"segments\":[");
            out.raw(self.children.as_bytes());
            out.byte(b']');
        }
        out.byte(b'}');
    }
}

/// The message, or a loop in it that is open.
#[derive(Default)]
struct Ancestor {
    segment: Segment,
    is_written: bool,
    headers: Vec<Header>,
    /// Tags that came too often here to fit an envelope. None of them is kept.
    dropped_tags: Vec<Vec<u8>>,
}

pub struct Ancestors<'a> {
    /// The message comes first.
    open: Vec<Ancestor>,
    /// The size of all headers.
    size: usize,
    left_out: &'a mut NameCounts,
}

impl<'a> Ancestors<'a> {
    pub fn new(left_out: &'a mut NameCounts) -> Self {
        Self { open: vec![Ancestor::default()], size: 0, left_out }
    }

    /// Opens a loop.
    pub fn enter(&mut self, segment: Segment) {
        self.open.push(Ancestor { segment, ..Ancestor::default() });
    }

    /// Notes that a record holds the innermost loop's own segment.
    pub fn note_written(&mut self) {
        if let Some(innermost) = self.open.last_mut() {
            innermost.is_written = true;
        }
    }

    /// Ends the innermost loop, or the message, and returns it with its headers.
    pub fn leave(&mut self) -> Header {
        let Ancestor { segment, is_written, headers, .. } = self.open.pop().unwrap_or_default();
        let mut whole = if is_written {
            Header::written(segment, JsonBuffer::default())
        } else {
            Header::new(segment)
        };
        for header in headers {
            self.size -= header.size();
            if !whole.children.is_empty() {
                whole.children.byte(b',');
            }
            header.write(&mut whole.children);
            whole.unwritten.extend(header.unwritten);
        }
        whole
    }

    /// Adds a header to the innermost loop.
    pub fn keep(&mut self, header: Header) {
        match self.open.last_mut() {
            Some(innermost) if !innermost.dropped_tags.contains(&header.segment.tag) => {
                self.size += header.size();
                innermost.headers.push(header);
            }
            _ => self.discard(header),
        }
        while self.size > LONGEST_ENVELOPE {
            self.drop_largest_tag();
        }
    }

    /// Counts what no record holds of a segment or loop that no envelope will.
    pub fn discard(&mut self, header: Header) {
        for tag in &header.unwritten {
            self.leave_out(tag);
        }
    }

    pub fn leave_out(&mut self, name: &[u8]) {
        if !matches!(name, b"" | b"UNT" | b"UNS" | b"SE") {
            self.left_out.add(&String::from_utf8_lossy(name), 1);
        }
    }

    /// Gives up the tag that takes the most room, so that a flood of notes costs no party.
    fn drop_largest_tag(&mut self) {
        let mut sizes: HashMap<(usize, &[u8]), usize> = HashMap::new();
        for (depth, ancestor) in self.open.iter().enumerate() {
            for header in &ancestor.headers {
                *sizes.entry((depth, header.tag())).or_default() += header.size();
            }
        }
        let Some(((depth, tag), size)) = sizes.into_iter().max_by_key(|&(key, size)| (size, key))
        else {
            return;
        };
        let tag = tag.to_vec();
        let ancestor = &mut self.open[depth];
        let mut dropped: Vec<_> =
            ancestor.headers.extract_if(.., |header| header.tag() == tag).collect();
        // Countless different tags must not make each further one search them all.
        if size < LONGEST_ENVELOPE / 64 {
            dropped.extend(ancestor.headers.drain(ancestor.headers.len() / 2..));
        } else {
            ancestor.dropped_tags.push(tag);
        }
        for header in dropped {
            self.size -= header.size();
            self.discard(header);
        }
    }

    /// The envelope of a record that begins here, as an object. `outer` has the fields of the
    /// interchange or the control record.
    pub fn envelope(&mut self, outer: &JsonBuffer) -> JsonBuffer {
        let mut members = JsonBuffer::default();
        self.write_fields(outer, &mut members);
        self.write_segments(0, &mut members);
        members.enclose(0);

        let mut inner_tag = Vec::new();
        for ancestor in self.open.iter_mut().rev() {
            ancestor.is_written = true;
            for header in ancestor.headers.iter_mut().filter(|header| header.tag() != inner_tag) {
                header.unwritten.clear();
            }
            inner_tag.clone_from(&ancestor.segment.tag);
        }
        members
    }

    /// The headers of an ancestor, without the earlier repetitions of the next one.
    fn headers(&self, depth: usize) -> impl Iterator<Item = &Header> {
        let inner_tag = self.open.get(depth + 1).map(|inner| &inner.segment.tag[..]);
        self.open[depth].headers.iter().filter(move |header| Some(header.tag()) != inner_tag)
    }

    /// Of the segments with one tag, the envelope's own fields are those of the innermost loop's first.
    fn write_fields(&self, outer: &JsonBuffer, out: &mut JsonBuffer) {
        let mut tags = HashSet::new();
        let mut sources = vec![outer];
        for (depth, ancestor) in self.open.iter().enumerate().rev() {
            let headers = self.headers(depth).map(|header| &header.segment);
            for segment in std::iter::once(&ancestor.segment).chain(headers) {
                if tags.insert(&segment.tag) {
                    sources.push(&segment.fields);
                }
            }
        }
        let mut keys = HashSet::new();
        for fields in sources {
            let text = [fields.as_bytes(), b"}"].concat();
            let mut pull = JsonCursor::new(&text);
            while let Some((key, value)) = pull.member() {
                if keys.insert(pull.text(key).to_vec()) {
                    out.member(pull.text(key), pull.text(value));
                }
            }
        }
    }

    /// Writes an ancestor's member `segments`. The message always has one, and a loop unless it is empty.
    fn write_segments(&self, depth: usize, out: &mut JsonBuffer) {
        let inner = self.open.get(depth + 1);
        if depth > 0 && inner.is_none() && self.open[depth].headers.is_empty() {
            return;
        }
        out.raw(b",\"segments\":[");
        let start = out.len();
        for header in self.headers(depth) {
            if out.len() > start {
                out.byte(b',');
            }
            header.write(out);
        }
        if let Some(inner) = inner {
            if out.len() > start {
                out.byte(b',');
            }
            inner.segment.write(out);
            self.write_segments(depth + 1, out);
            out.byte(b'}');
        }
        out.byte(b']');
    }
}
