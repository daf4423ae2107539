//! Moves each level (HL, CPS) under its parent, where other levels stood between the two.
//!
//! The framer writes a record from start to end, so it can nest a level only under one that is still
//! open. It marks any other, leaves it at the top of its message, and asks for this second pass.

use std::collections::{BTreeMap, HashMap};
use std::io::{self, Read};
use std::ops::Range;

use recordmill_core::{Code, JsonCursor, JsonKind};
use recordmill_definitions::schema::{DETACHED_KEY, MAX_LEVELS, is_level, level_id};
use recordmill_store::{Spool, TextLog};

#[derive(Debug)]
pub enum RelinkError {
    TooDeep,
    TooManyLevels,
    Swap(io::Error),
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

impl std::fmt::Display for RelinkError {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::TooDeep => f.write_str("the levels are nested past the limit (limits.depth)"),
            Self::TooManyLevels => {
                write!(f, "the record has more than {MAX_LEVELS} levels, and they are not in order")
            }
            Self::Swap(cause) => write!(f, "cannot swap the record: {cause}"),
        }
    }
}

impl From<io::Error> for RelinkError {
    fn from(cause: io::Error) -> Self {
        Self::Swap(cause)
    }
}

/// The record with each level under its parent. Only the places of the levels are held in memory.
pub fn relink(record: &Spool, most_depth: usize) -> Result<Spool, RelinkError> {
    record.verify()?;
    let mut text = TextLog::new(record.space());
    copy(record.pieces(), |piece| text.push(piece))?;

    let mut survey = Survey { most_depth, ..Survey::default() };
    survey.read_record(&mut JsonCursor::streaming(text.read(0..text.end())))?;

    let mut writer = Writer { text: &text, out: Spool::new(record.space()), survey: &survey };
    let mut at = 0;
    for moved in &survey.moved {
        writer.write(at..moved.head.start)?;
        at = moved.rest.end;
    }
    writer.write(at..text.end())?;
    Ok(writer.out)
}

fn copy(mut from: impl Read, mut take: impl FnMut(&[u8]) -> io::Result<()>) -> io::Result<()> {
    let mut piece = [0; 4096];
    loop {
        match from.read(&mut piece)? {
            0 => return Ok(()),
            len => take(&piece[..len])?,
        }
    }
}

/// The place in the record's text where a level takes further children.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Slot {
    at: u64,
    /// Whether the level has a list of `segments` already.
    has_list: bool,
}

struct Level {
    depth: usize,
    slot: Slot,
}

/// The text of a level that moves: before its mark, with the comma before that, and after its mark.
struct Moved {
    head: Range<u64>,
    rest: Range<u64>,
}

/// What must move, and where to.
#[derive(Default)]
struct Survey {
    most_depth: usize,
    /// The levels of the present message, and the latest with each number.
    levels: Vec<Level>,
    by_id: HashMap<u64, usize>,
    moved: Vec<Moved>,
    /// For each slot, the indexes into `moved` of what it takes.
    arrivals: BTreeMap<Slot, Vec<usize>>,
}

impl Survey {
    fn read_record(&mut self, pull: &mut JsonCursor<'_>) -> Result<(), RelinkError> {
        pull.value();
        while let Some((_, value)) = pull.member() {
            match value.kind {
                JsonKind::Array => while self.read_segment(pull, 0)? {},
                JsonKind::Object => while pull.member().is_some() {},
                _ => {}
            }
        }
        Ok(())
    }

    /// Reads the next segment of a list. Returns false at the list's end.
    fn read_segment(
        &mut self,
        pull: &mut JsonCursor<'_>,
        mut depth: usize,
    ) -> Result<bool, RelinkError> {
        let start = pull.position();
        if pull.value().is_none() {
            return Ok(false);
        }
        let head = Head::read(pull);
        if matches!(&head.tag[..], b"UNH" | b"ST") {
            self.levels.clear();
            self.by_id.clear();
        }
        let mut new_slot = None;
        if head.mark.is_some()
            && let Some(&parent) = self.by_id.get(&head.parent_id)
        {
            depth = self.levels[parent].depth + 1;
            new_slot = Some(self.levels[parent].slot);
        }
        if depth >= self.most_depth {
            return Err(RelinkError::TooDeep);
        }
        if self.levels.len().max(self.moved.len()) > MAX_LEVELS {
            return Err(RelinkError::TooManyLevels);
        }

        let index = self.levels.len();
        if head.id != 0 {
            self.by_id.insert(head.id, index);
            self.levels.push(Level { depth, slot: Slot { at: 0, has_list: head.has_list } });
        }
        if head.has_list {
            while self.read_segment(pull, depth + 1)? {}
            pull.member();
        }
        let end = pull.position();
        if let Some(level) = self.levels.get_mut(index).filter(|_| head.id != 0) {
            let closing = if head.has_list { "]}" } else { "}" };
            level.slot.at = end - closing.len() as u64;
        }
        if let Some((slot, mark)) = new_slot.zip(head.mark) {
            self.arrivals.entry(slot).or_default().push(self.moved.len());
            self.moved.push(Moved { head: start..mark.start, rest: mark.end..end });
        }
        Ok(true)
    }
}

/// A segment up to its list of `segments`. The numbers are 0 unless it is a level.
#[derive(Default)]
struct Head {
    tag: Vec<u8>,
    id: u64,
    parent_id: u64,
    /// Where the framer's mark stands, if it is to move.
    mark: Option<Range<u64>>,
    has_list: bool,
}

impl Head {
    fn read(pull: &mut JsonCursor<'_>) -> Self {
        let mut head = Self::default();
        loop {
            let start = pull.position();
            let Some((key, value)) = pull.member() else { break };
            if value.is_container() {
                head.has_list = true;
                break;
            }
            let key = pull.text(key);
            if key == b"tag" {
                head.tag = pull.text(value).into();
            } else if key == DETACHED_KEY {
                head.mark = Some(start..pull.position());
            } else if is_level(&head.tag) {
                match key.strip_prefix(&head.tag[..]) {
                    Some(b"01") => head.id = level_id(pull.text(value)),
                    Some(b"02") => head.parent_id = level_id(pull.text(value)),
                    _ => {}
                }
            }
        }
        pull.release();
        head
    }
}

struct Writer<'a> {
    text: &'a TextLog,
    survey: &'a Survey,
    out: Spool,
}

impl Writer<'_> {
    /// Copies a part of the text, with the levels that arrive in it.
    fn write(&mut self, part: Range<u64>) -> io::Result<()> {
        let bound = |at| Slot { at, has_list: false };
        let mut at = part.start;
        for (slot, arrivals) in self.survey.arrivals.range(bound(part.start)..bound(part.end)) {
            self.copy(at..slot.at)?;
            at = slot.at;
            self.out.push(if slot.has_list { b"," } else { b",\"segments\":[" });
            for (number, &index) in arrivals.iter().enumerate() {
                let Moved { head, rest } = &self.survey.moved[index];
                // The first arrival has its comma, or its bracket, from above.
                self.copy(head.start + u64::from(number == 0)..head.end)?;
                self.write(rest.clone())?;
            }
            if !slot.has_list {
                self.out.push(b"]");
            }
        }
        self.copy(at..part.end)
    }

    fn copy(&mut self, part: Range<u64>) -> io::Result<()> {
        copy(self.text.read(part), |piece| {
            self.out.push(piece);
            Ok(())
        })
    }
}
