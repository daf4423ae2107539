//! What stands above a loop that becomes a record, and so makes its envelope.
//!
//! An envelope holds the loop's ancestors, each with the header segments and header loops that came
//! before the loop. It never holds an earlier repetition of an ancestor, such as the claim before.

use std::collections::{HashMap, HashSet};
use std::iter;

use foldhash::fast::RandomState;
use recordmill_core::projection::{EnvelopeSegments, KeySet, Projection};
use recordmill_core::{JsonBuffer, JsonCursor, NameCounts, same_bytes};
use smallvec::{SmallVec, smallvec};

/// The most text of header segments that an envelope holds, since each record repeats it.
pub(super) const MAX_ENVELOPE_LEN: usize = 256 << 10;

/// Every segment of a message has one, so a short tag takes no allocation.
type Tag = SmallVec<[u8; 16]>;

/// A segment without its children.
#[derive(Clone, Default)]
pub(super) struct SegmentFields {
    pub tag: Tag,
    /// The marks of the tag's place, in a reading that has them.
    pub tag_marks: Vec<u8>,
    /// The members of its JSON object, each with a comma before it.
    pub fields: SmallVec<[u8; 64]>,
}

impl SegmentFields {
    /// The value of a field that has no escapes, such as a code. It is empty if there is none.
    pub fn code(&self, key: &str) -> &[u8] {
        let opening = format!("\"{key}\":\"");
        let Some(at) = memchr::memmem::find(&self.fields, opening.as_bytes()) else { return b"" };
        let rest = &self.fields[at + opening.len()..];
        rest.split(|&byte| byte == b'"').next().unwrap_or_default()
    }

    /// Writes the segment, and leaves its object open.
    pub fn write(&self, out: &mut JsonBuffer) {
        out.raw(b"{\"tag\":");
        if !self.tag_marks.is_empty() {
            out.raw(&self.tag_marks);
        }
        out.string(&self.tag);
        out.raw(&self.fields);
    }
}

/// A segment or loop that has ended, and may stand in the envelopes of later records.
pub(super) struct HeaderSegment {
    segment: SegmentFields,
    /// The items of its list of `segments`, if it has any.
    children: JsonBuffer,
    /// The tags in it that no record holds yet. They are counted as left out if that stays so.
    unwritten: SmallVec<[Tag; 3]>,
}

impl HeaderSegment {
    /// A header that stands in no record yet.
    pub fn new(segment: SegmentFields) -> Self {
        Self { unwritten: smallvec![segment.tag.clone()], segment, children: JsonBuffer::default() }
    }

    /// A header that a record holds already.
    pub fn written(segment: SegmentFields, children: JsonBuffer) -> Self {
        Self { segment, children, unwritten: SmallVec::new() }
    }

    pub fn tag(&self) -> &[u8] {
        &self.segment.tag
    }

    /// About how much of an envelope it takes.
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
    segment: SegmentFields,
    /// Whether some record holds its own segment.
    is_written: bool,
    headers: Vec<HeaderSegment>,
    /// Tags that came too often here to fit an envelope. None of them is kept.
    dropped_tags: Vec<Tag>,
    /// The index of the first header of each tag.
    first_of_tags: Vec<usize>,
    /// Some record holds all headers before this index.
    written_count: usize,
}

impl Ancestor {
    fn note_tag(&mut self, index: usize) {
        let tag = self.headers[index].tag();
        if !self.first_of_tags.iter().any(|&first| same_bytes(self.headers[first].tag(), tag)) {
            self.first_of_tags.push(index);
        }
    }
}

/// The loops that are open at one point of a message, with their headers so far.
pub(super) struct Ancestors<'a> {
    /// The message comes first.
    open: Vec<Ancestor>,
    /// The size of all headers, which stays within [`MAX_ENVELOPE_LEN`].
    size: usize,
    /// What is read of an envelope.
    projection: &'a Projection,
    /// Counts the segments that end up in no record.
    left_out: &'a mut NameCounts,
}

impl<'a> Ancestors<'a> {
    pub fn new(projection: &'a Projection, left_out: &'a mut NameCounts) -> Self {
        let mut open = Vec::with_capacity(4);
        open.push(Ancestor { headers: Vec::with_capacity(16), ..Ancestor::default() });
        Self { open, size: 0, projection, left_out }
    }

    /// Opens a loop.
    pub fn enter(&mut self, segment: SegmentFields) {
        self.open.push(Ancestor { segment, ..Ancestor::default() });
    }

    /// The tag of the innermost open loop. The message has none.
    pub fn innermost_tag(&self) -> &[u8] {
        self.open.last().map_or(b"", |ancestor| &ancestor.segment.tag)
    }

    /// Notes that a record holds the innermost loop's own segment.
    pub fn note_written(&mut self) {
        if let Some(innermost) = self.open.last_mut() {
            innermost.is_written = true;
        }
    }

    /// Ends the innermost loop, or the message, and returns it with its headers.
    pub fn leave(&mut self) -> HeaderSegment {
        let Ancestor { segment, is_written, headers, .. } = self.open.pop().unwrap_or_default();
        let mut ended = if is_written {
            HeaderSegment::written(segment, JsonBuffer::default())
        } else {
            HeaderSegment::new(segment)
        };
        for header in headers {
            self.size -= header.size();
            if self.projection.envelope_segments == EnvelopeSegments::All && !self.open.is_empty() {
                if !ended.children.is_empty() {
                    ended.children.byte(b',');
                }
                header.write(&mut ended.children);
            }
            ended.unwritten.extend(header.unwritten);
        }
        ended
    }

    /// Adds a header to the innermost loop.
    pub fn keep(&mut self, header: HeaderSegment) {
        match self.open.last_mut() {
            Some(innermost) if !innermost.dropped_tags.contains(&header.segment.tag) => {
                self.size += header.size();
                innermost.headers.push(header);
                innermost.note_tag(innermost.headers.len() - 1);
            }
            _ => self.discard(header),
        }
        while self.size > MAX_ENVELOPE_LEN {
            self.drop_largest_tag();
        }
    }

    /// Drops a header for good. Its segments that no record holds are counted as left out.
    pub fn discard(&mut self, header: HeaderSegment) {
        for tag in &header.unwritten {
            self.leave_out(tag);
        }
    }

    /// Counts a segment or field that is in no record. Trailers and separators carry no data.
    pub fn leave_out(&mut self, name: &[u8]) {
        if !matches!(name, b"" | b"UNT" | b"UNS" | b"SE") {
            self.left_out.add(&String::from_utf8_lossy(name), 1);
        }
    }

    /// Drops the headers with the tag that takes the most room. So a flood of notes does not push
    /// out a name or an address.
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
        let tag = Tag::from_slice(tag);
        let ancestor = &mut self.open[depth];
        let mut dropped: Vec<_> =
            ancestor.headers.extract_if(.., |header| header.segment.tag == tag).collect();
        // If even the largest tag is small, there are countless different ones. Half of the headers
        // then go at once, so that this search does not run for each further one.
        if size < MAX_ENVELOPE_LEN / 64 {
            dropped.extend(ancestor.headers.drain(ancestor.headers.len() / 2..));
        } else {
            ancestor.dropped_tags.push(tag);
        }
        ancestor.written_count = 0;
        ancestor.first_of_tags.clear();
        for index in 0..ancestor.headers.len() {
            ancestor.note_tag(index);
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
        match self.projection.envelope_segments {
            EnvelopeSegments::All => self.write_segments(0, &mut members),
            EnvelopeSegments::Header => self.write_message_header(&mut members),
            EnvelopeSegments::None => {}
        }
        members.enclose(0);
        if members.is_empty() {
            members.raw(b"{}");
        }
        self.note_envelope_written();
        members
    }

    /// Notes that a record holds all that an envelope made here has.
    fn note_envelope_written(&mut self) {
        let mut inner_tag = Tag::new();
        for ancestor in self.open.iter_mut().rev() {
            ancestor.is_written = true;
            let recent = &mut ancestor.headers[ancestor.written_count..];
            for header in recent.iter_mut().filter(|header| header.segment.tag != inner_tag) {
                header.unwritten.clear();
            }
            ancestor.written_count +=
                recent.iter().take_while(|header| header.unwritten.is_empty()).count();
            inner_tag.clone_from(&ancestor.segment.tag);
        }
    }

    /// The headers of an ancestor, without the earlier repetitions of the next one.
    fn headers(&self, depth: usize) -> impl Iterator<Item = &HeaderSegment> {
        let inner_tag = self.open.get(depth + 1).map(|inner| &inner.segment.tag[..]);
        self.open[depth].headers.iter().filter(move |header| Some(header.tag()) != inner_tag)
    }

    /// Writes the envelope's flat fields. Where a tag stands more than once, the innermost loop
    /// wins, and in that loop the first segment.
    fn write_fields(&self, outer: &JsonBuffer, out: &mut JsonBuffer) {
        let mut tags: SmallVec<[&[u8]; 16]> = SmallVec::new();
        let mut text = outer.as_bytes().to_vec();
        for ancestor in self.open.iter().rev() {
            let headers =
                ancestor.first_of_tags.iter().map(|&index| &ancestor.headers[index].segment);
            let inner_tags = tags.len();
            for segment in iter::once(&ancestor.segment).chain(headers) {
                let is_repeated = tags[..tags.len().min(inner_tags + 1)]
                    .iter()
                    .any(|tag| same_bytes(tag, &segment.tag));
                if !is_repeated {
                    tags.push(&segment.tag);
                    text.extend_from_slice(&segment.fields);
                }
            }
        }
        text.push(b'}');

        let wanted = &self.projection.envelope_fields;
        let mut keys = HashSet::with_hasher(RandomState::default());
        if *wanted == KeySet::All {
            keys.reserve(64);
        }
        let mut cursor = JsonCursor::new(&text);
        let mut start = 0;
        while let Some((key, _)) = cursor.member() {
            let key = cursor.text(key);
            if wanted.contains(key) && keys.insert(Tag::from_slice(key)) {
                out.raw(cursor.read_since(start));
            }
            start = cursor.position();
        }
    }

    /// Writes the member `segments` with only the message's header.
    fn write_message_header(&self, out: &mut JsonBuffer) {
        out.raw(b",\"segments\":[");
        if let Some(header) = self.headers(0).next() {
            header.write(out);
        }
        out.byte(b']');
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
