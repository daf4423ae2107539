//! Cuts a message or IDoc into its loops, each with what stands above it as its envelope.

use std::collections::HashSet;
use std::io::{self, Read};
use std::sync::Arc;

use recordmill_core::{Json, Kind, Pull, Tally};
use recordmill_store::{Log, Space, Spool};

/// Segments before the loops that go beyond this are left out, since each record repeats them.
const LONGEST_ENVELOPE: usize = 256 << 10;
const PIECE: usize = 64 << 10;

/// The loops of one message, in pieces that each begin with their length. An empty one ends a loop.
pub struct Loops {
    log: Log,
    at: u64,
}

impl Loops {
    pub fn cut(
        mut pull: Pull<'_>,
        tag: &str,
        space: &Arc<Space>,
        left_out: &mut Tally,
    ) -> io::Result<Self> {
        let mut cutter = Cutter {
            tag: tag.as_bytes(),
            log: Log::new(space),
            out: Json::default(),
            kind: Json::default(),
            headers: Json::default(),
            levels: Vec::new(),
            envelope: None,
            size: 0,
            left_out,
        };
        pull.value();
        while let Some((key, value)) = pull.member() {
            match (pull.text(key), value.kind) {
                (b"segments", Kind::Array) => _ = cutter.level(&mut pull, Segment::default())?,
                (b"envelope", Kind::Object) => {
                    while let Some((key, value)) = pull.member() {
                        cutter.headers.member(pull.text(key), pull.text(value));
                    }
                }
                (b"type", _) => cutter.kind.string(pull.text(value)),
                _ => {}
            }
        }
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

/// A segment above or before the loops.
#[derive(Default)]
struct Segment {
    tag: Vec<u8>,
    /// Each with a comma before it.
    fields: Json,
    children: Vec<Segment>,
}

impl Segment {
    fn size(&self) -> usize {
        self.fields.len() + 16 + self.children.iter().map(Self::size).sum::<usize>()
    }

    /// `inner` is the chain of open segments below it.
    fn write(&self, inner: &[Segment], out: &mut Json) {
        out.raw(b"{\"tag\":");
        out.string(&self.tag);
        out.raw(self.fields.as_bytes());
        if !self.children.is_empty() || !inner.is_empty() {
            self.write_children(inner, out);
        }
        out.byte(b'}');
    }

    fn write_children(&self, inner: &[Segment], out: &mut Json) {
        out.raw(b",\"segments\":[");
        let open = inner.split_first();
        for (index, (child, inner)) in
            self.children.iter().map(|child| (child, &[][..])).chain(open).enumerate()
        {
            out.prefix(b",", index.min(1));
            child.write(inner, out);
        }
        out.byte(b']');
    }
}

struct Cutter<'a> {
    tag: &'a [u8],
    log: Log,
    out: Json,
    kind: Json,
    headers: Json,
    /// The message, then its open segments.
    levels: Vec<Segment>,
    /// Absent when those have changed.
    envelope: Option<Json>,
    size: usize,
    left_out: &'a mut Tally,
}

impl Cutter<'_> {
    /// Reads the children of `parent`. Gives it back unless it has held a record.
    fn level(&mut self, pull: &mut Pull<'_>, parent: Segment) -> io::Result<Option<Segment>> {
        let mut has_records = false;
        self.levels.push(parent);
        while pull.value().is_some() {
            let (mut segment, mut has_children) = (Segment::default(), false);
            while !has_children && let Some((key, value)) = pull.member() {
                match pull.text(key) {
                    _ if value.is_container() => has_children = true,
                    b"tag" => segment.tag = pull.text(value).into(),
                    key => segment.fields.member(key, pull.text(value)),
                }
            }
            pull.release();
            if is_named(&segment.tag, self.tag) {
                self.record(pull, &segment, has_children)?;
                has_records = true;
                continue;
            }
            let segment = if has_children {
                self.envelope = None;
                let below = self.level(pull, segment)?;
                self.rest(pull, false);
                below
            } else {
                Some(segment)
            };
            has_records |= segment.is_none();
            segment.into_iter().for_each(|segment| self.keep(segment, has_records));
        }
        self.envelope = None;
        let parent = self.levels.pop().unwrap_or_default();
        self.size -= parent.children.iter().map(Segment::size).sum::<usize>();
        if self.levels.is_empty() && !has_records {
            parent.children.iter().for_each(|child| self.leave_out(child));
        }
        Ok((!has_records).then_some(parent))
    }

    /// An HL without records is no part of the next one's envelope.
    fn keep(&mut self, segment: Segment, is_after_records: bool) {
        if is_after_records || segment.tag == b"HL" || self.size + segment.size() > LONGEST_ENVELOPE
        {
            return self.leave_out(&segment);
        }
        (self.size, self.envelope) = (self.size + segment.size(), None);
        self.levels
            .last_mut()
            .into_iter()
            .zip([segment])
            .for_each(|(level, segment)| level.children.push(segment));
    }

    fn leave_out(&mut self, segment: &Segment) {
        if !matches!(&segment.tag[..], b"UNT" | b"UNS" | b"SE") {
            self.left_out.add(&String::from_utf8_lossy(&segment.tag), 1);
        }
        segment.children.iter().for_each(|child| self.leave_out(child));
    }

    fn record(
        &mut self,
        pull: &mut Pull<'_>,
        segment: &Segment,
        has_children: bool,
    ) -> io::Result<()> {
        let envelope = self.envelope.take().unwrap_or_else(|| self.head());
        self.out.raw(envelope.as_bytes());
        self.envelope = Some(envelope);
        self.out.raw(b"{\"tag\":");
        self.out.string(&segment.tag);
        self.out.raw(segment.fields.as_bytes());
        if has_children {
            self.out.raw(b",\"segments\":");
            self.copy(pull, Kind::Array)?;
            self.rest(pull, true);
        }
        self.out.raw(b"}]}");
        self.flush()?;
        self.flush()
    }

    /// Takes the fields that IDoc XML may have after a segment's children.
    fn rest(&mut self, pull: &mut Pull<'_>, is_kept: bool) {
        while let Some((key, value)) = pull.member() {
            if is_kept {
                self.out.member(pull.text(key), pull.text(value))
            } else {
                self.left_out.add(&String::from_utf8_lossy(pull.text(key)), 1)
            }
        }
    }

    /// Copies the container that has just been opened. All its other values are strings.
    fn copy(&mut self, pull: &mut Pull<'_>, kind: Kind) -> io::Result<()> {
        self.out.byte(if kind == Kind::Array { b'[' } else { b'{' });
        for index in 0.. {
            let Some((key, value)) = (if kind == Kind::Array {
                pull.value().map(|value| (None, value))
            } else {
                pull.member().map(|(key, value)| (Some(key), value))
            }) else {
                break;
            };
            self.out.prefix(b",", usize::min(index, 1));
            key.into_iter().for_each(|key| self.out.key(pull.text(key)));
            if value.is_container() {
                self.copy(pull, value.kind)?;
            } else {
                self.out.string(pull.text(value));
            }
            pull.release();
            if self.out.len() >= PIECE {
                self.flush()?;
            }
        }
        self.out.byte(if kind == Kind::Array { b']' } else { b'}' });
        Ok(())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.log.push(&(self.out.len() as u32).to_le_bytes())?;
        self.log.push(self.out.as_bytes())?;
        self.out.clear();
        Ok(())
    }

    /// The record up to its loop. Of the segments with one tag, the envelope's own fields are those of the innermost level's first.
    fn head(&self) -> Json {
        let (mut members, mut tags, mut keys) = (Json::default(), HashSet::new(), HashSet::new());
        let segments = self
            .levels
            .iter()
            .rev()
            .flat_map(|level| std::iter::once(level).chain(&level.children));
        for fields in std::iter::once(&self.headers).chain(
            segments.filter(|segment| tags.insert(&segment.tag)).map(|segment| &segment.fields),
        ) {
            let text = [fields.as_bytes(), b"}"].concat();
            let mut pull = Pull::new(&text);
            while let Some((key, value)) = pull.member() {
                if keys.insert(pull.text(key).to_vec()) {
                    members.member(pull.text(key), pull.text(value));
                }
            }
        }
        self.levels
            .split_first()
            .into_iter()
            .for_each(|(message, inner)| message.write_children(inner, &mut members));
        members.enclose(0);
        let mut head = Json::default();
        head.byte(b'{');
        if !self.kind.is_empty() {
            head.raw(&[b"\"type\":", self.kind.as_bytes(), b","].concat());
        }
        head.raw(&[b"\"envelope\":", members.as_bytes(), b",\"segments\":["].concat());
        head
    }
}

/// A flat IDoc calls the segment type E1EDP01 by a definition, such as E2EDP01008.
fn is_named(tag: &[u8], wanted: &[u8]) -> bool {
    let is_version =
        |rest: &[u8]| rest.is_empty() || rest.len() == 3 && rest.iter().all(u8::is_ascii_digit);
    match (tag, wanted) {
        ([a, b'2', tag @ ..], [b, b'1' | b'2', wanted @ ..]) if wanted.len() > 2 => {
            a == b && tag.strip_prefix(wanted).is_some_and(is_version)
        }
        _ => tag.eq_ignore_ascii_case(wanted),
    }
}
