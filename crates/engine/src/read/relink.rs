//! Moves each level (HL, CPS) under its parent, where other levels stood between the two.
//!
//! The framer writes a record from start to end, so it can nest a level only under one that is still
//! open. It marks any other as detached, leaves it at the top of its message, and asks for this
//! second pass. The pass first plans the moves, and then copies the text in its new order.

use std::collections::{BTreeMap, HashMap};
use std::io::{self, Read};
use std::ops::Range;

use recordmill_core::{Code, JsonCursor, JsonKind};
use recordmill_definitions::schema::{DETACHED_KEY, MAX_LEVELS, is_level, level_id};
use recordmill_store::{Spool, TextLog};

#[derive(Debug, thiserror::Error)]
pub(super) enum RelinkError {
    #[error("the levels are nested past the limit (limits.depth)")]
    TooDeep,
    #[error("the record has more than {MAX_LEVELS} levels, and they are not in order")]
    TooManyLevels,
    #[error("cannot swap the record: {0}")]
    Swap(#[from] io::Error),
}

impl RelinkError {
    pub fn code(&self) -> Code {
        match self {
            Self::TooDeep => Code::LimitDepth,
            Self::TooManyLevels => Code::LimitLevels,
            Self::Swap(_) => Code::InputUnreadable,
        }
    }
}

/// Returns the record with each level under its parent. Only the places of the levels are held in memory.
pub(super) fn relink(record: &Spool, max_depth: usize) -> Result<Spool, RelinkError> {
    record.verify()?;
    // A spool can be read only from its start, and a log at any offset.
    let mut text = TextLog::new(record.space());
    for_each_piece(record.pieces(), |piece| text.push(piece))?;

    let mut plan = MovePlan { max_depth, ..MovePlan::default() };
    plan.read_record(&mut JsonCursor::streaming(text.read(0..text.end())))?;

    let mut writer = RelinkWriter { text: &text, plan: &plan, out: Spool::new(record.space()) };
    let mut offset = 0;
    for moved in &plan.moved {
        writer.write_with_arrivals(offset..moved.before_mark.start)?;
        offset = moved.after_mark.end;
    }
    writer.write_with_arrivals(offset..text.end())?;
    Ok(writer.out)
}

fn for_each_piece(
    mut reader: impl Read,
    mut take: impl FnMut(&[u8]) -> io::Result<()>,
) -> io::Result<()> {
    let mut piece = [0; 4096];
    loop {
        match reader.read(&mut piece)? {
            0 => return Ok(()),
            len => take(&piece[..len])?,
        }
    }
}

/// The place in the record's text where a level takes further children.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct InsertionPoint {
    offset: u64,
    /// Whether the level has a list of `segments` already.
    has_list: bool,
}

/// A level that a later one may name as its parent.
struct KnownLevel {
    /// Its depth once it has been moved.
    depth: usize,
    insertion_point: InsertionPoint,
}

/// The text of a level that moves, without the framer's mark.
struct MovedLevel {
    /// It begins with the comma before the level.
    before_mark: Range<u64>,
    after_mark: Range<u64>,
}

/// What must move, and where to.
#[derive(Default)]
struct MovePlan {
    max_depth: usize,
    /// The levels of the current message.
    levels: Vec<KnownLevel>,
    /// For each level number, the index in `levels` of the latest that has it.
    levels_by_id: HashMap<u64, usize>,
    /// In the order of the text.
    moved: Vec<MovedLevel>,
    /// For each insertion point, the indexes in `moved` of the levels that go there.
    arrivals: BTreeMap<InsertionPoint, Vec<usize>>,
}

impl MovePlan {
    fn read_record(&mut self, cursor: &mut JsonCursor<'_>) -> Result<(), RelinkError> {
        cursor.value();
        while let Some((_, value)) = cursor.member() {
            if value.kind == JsonKind::Array {
                self.read_list(cursor, 0)?;
            } else if value.kind == JsonKind::Object {
                // This skips the envelope, which is flat.
                while cursor.member().is_some() {}
            }
        }
        Ok(())
    }

    fn read_list(&mut self, cursor: &mut JsonCursor<'_>, depth: usize) -> Result<(), RelinkError> {
        loop {
            let start = cursor.position();
            if cursor.value().is_none() {
                return Ok(());
            }
            self.read_segment(cursor, start, depth)?;
        }
    }

    /// Reads the segment that `cursor` has just entered. `start` is where the item before it ended.
    fn read_segment(
        &mut self,
        cursor: &mut JsonCursor<'_>,
        start: u64,
        mut depth: usize,
    ) -> Result<(), RelinkError> {
        let head = SegmentHead::read(cursor);
        if matches!(&head.tag[..], b"UNH" | b"ST") {
            self.levels.clear();
            self.levels_by_id.clear();
        }
        let mut destination = None;
        if head.detached_mark.is_some()
            && let Some(&parent) = self.levels_by_id.get(&head.parent_id)
        {
            depth = self.levels[parent].depth + 1;
            destination = Some(self.levels[parent].insertion_point);
        }
        if depth >= self.max_depth {
            return Err(RelinkError::TooDeep);
        }
        if self.levels.len().max(self.moved.len()) > MAX_LEVELS {
            return Err(RelinkError::TooManyLevels);
        }

        let is_level = head.id != 0;
        let index = self.levels.len();
        if is_level {
            // The offset is known only once the level has ended.
            let insertion_point = InsertionPoint { offset: 0, has_list: head.has_list };
            self.levels_by_id.insert(head.id, index);
            self.levels.push(KnownLevel { depth, insertion_point });
        }
        if head.has_list {
            self.read_list(cursor, depth + 1)?;
            cursor.member();
        }
        let end = cursor.position();
        if is_level && let Some(level) = self.levels.get_mut(index) {
            let closing = if head.has_list { "]}" } else { "}" };
            level.insertion_point.offset = end - closing.len() as u64;
        }
        if let Some(destination) = destination
            && let Some(mark) = head.detached_mark
        {
            self.arrivals.entry(destination).or_default().push(self.moved.len());
            self.moved
                .push(MovedLevel { before_mark: start..mark.start, after_mark: mark.end..end });
        }
        Ok(())
    }
}

/// A segment up to its list of `segments`.
#[derive(Default)]
struct SegmentHead {
    tag: Vec<u8>,
    /// The level's number, or 0 if the segment is no level.
    id: u64,
    parent_id: u64,
    /// Where the framer's mark stands, if the level is to move.
    detached_mark: Option<Range<u64>>,
    has_list: bool,
}

impl SegmentHead {
    fn read(cursor: &mut JsonCursor<'_>) -> Self {
        let mut head = Self::default();
        loop {
            let start = cursor.position();
            let Some((key, value)) = cursor.member() else { break };
            if value.is_container() {
                head.has_list = true;
                break;
            }
            let key = cursor.text(key);
            if key == b"tag" {
                head.tag = cursor.text(value).into();
            } else if key == DETACHED_KEY {
                head.detached_mark = Some(start..cursor.position());
            } else if is_level(&head.tag) {
                match key.strip_prefix(&head.tag[..]) {
                    Some(b"01") => head.id = level_id(cursor.text(value)),
                    Some(b"02") => head.parent_id = level_id(cursor.text(value)),
                    _ => {}
                }
            }
        }
        cursor.release();
        head
    }
}

struct RelinkWriter<'a> {
    text: &'a TextLog,
    plan: &'a MovePlan,
    out: Spool,
}

impl RelinkWriter<'_> {
    /// Copies a part of the text, and inserts the levels that move into that part.
    fn write_with_arrivals(&mut self, part: Range<u64>) -> io::Result<()> {
        let first_point_at = |offset| InsertionPoint { offset, has_list: false };
        let mut offset = part.start;
        for (point, arrivals) in
            self.plan.arrivals.range(first_point_at(part.start)..first_point_at(part.end))
        {
            self.copy(offset..point.offset)?;
            offset = point.offset;
            self.out.push(if point.has_list { b"," } else { b",\"segments\":[" });
            for (number, &index) in arrivals.iter().enumerate() {
                let MovedLevel { before_mark, after_mark } = &self.plan.moved[index];
                // The first arrival drops its own comma, since a comma or a bracket has just been written.
                let start = if number == 0 { before_mark.start + 1 } else { before_mark.start };
                self.copy(start..before_mark.end)?;
                self.write_with_arrivals(after_mark.clone())?;
            }
            if !point.has_list {
                self.out.push(b"]");
            }
        }
        self.copy(offset..part.end)
    }

    fn copy(&mut self, part: Range<u64>) -> io::Result<()> {
        for_each_piece(self.text.read(part), |piece| {
            self.out.push(piece);
            Ok(())
        })
    }
}
