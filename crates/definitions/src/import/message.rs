//! A message's structure, as the importers of BizTalk's XSD, SEF and Bots' grammars give it.

use std::rc::Rc;

use super::outcome::Notes;
use super::segment::{CodeList, Segment, Usage};

/// A count without a bound.
pub(super) const MANY: u32 = u32::MAX;
/// Loops may be nested this deep. Published messages reach about ten.
pub(super) const MAX_LOOP_DEPTH: usize = 24;
/// The header and the trailer of a message, and the envelopes around it. A schema has none of them.
pub(super) const ENVELOPE_TAGS: [&str; 13] =
    ["ST", "SE", "GS", "GE", "ISA", "IEA", "UNH", "UNT", "UNG", "UNE", "UNB", "UNZ", "UNA"];

pub(super) const COMPONENT_RULES_NOTE: &str =
    "rules between the components of a composite are not kept";
pub(super) const MINIMUM_NOTE: &str = "a minimum count above 1 is kept only as `required`";

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Standard {
    X12,
    Edifact,
}

pub(super) struct Message {
    pub standard: Standard,
    pub message_type: String,
    /// The most exact one is first. It is empty if the message is for all versions.
    pub versions: Vec<String>,
    /// The name of a partner's guide. It is empty for a standard's own message.
    pub guide: String,
    pub lines: Vec<Line>,
}

/// A segment's place. With children, it opens a loop.
pub(super) struct Line {
    pub tag: String,
    /// Without one, the segment's elements are not checked.
    pub segment: Option<Rc<Segment>>,
    pub usage: Usage,
    pub max: u32,
    pub loop_name: String,
    pub children: Vec<Line>,
}

/// A count that is too large for a schema has no bound.
pub(super) fn count(max: u64) -> u32 {
    u32::try_from(max).unwrap_or(MANY)
}

/// A loop as other tools have it: a named holder of segments, the first of which opens it.
pub(super) struct Group {
    pub name: String,
    pub usage: Usage,
    pub max: u32,
    pub members: Vec<Line>,
}

impl Group {
    /// Adds the group to `lines` as a loop, unless no segment of its own opens it.
    pub fn add_as_loop(mut self, lines: &mut Vec<Line>, notes: &mut Notes) {
        let has_opener = self.members.first().is_some_and(|first| first.children.is_empty());
        if !has_opener {
            return self.add_members(lines, notes);
        }
        let mut opener = self.members.remove(0);
        if opener.usage != Usage::Unused {
            opener.usage = self.usage;
        }
        opener.max = opener.max.saturating_mul(self.max);
        opener.loop_name = self.name;
        opener.children = self.members;
        lines.push(opener);
    }

    /// Adds the members to `lines` in place of the group.
    pub fn add_members(self, lines: &mut Vec<Line>, notes: &mut Notes) {
        if self.max > 1 && self.members.len() > 1 {
            notes.add(
                &self.name,
                "a group that no segment opens repeats; each member may repeat in its place",
            );
        }
        for mut member in self.members {
            // Nothing shows that an optional group has begun, so its members cannot be required.
            if self.usage != Usage::Required && member.usage != Usage::Unused {
                member.usage = self.usage;
            }
            member.max = member.max.saturating_mul(self.max);
            lines.push(member);
        }
    }
}

impl Message {
    /// Gives the structure the form that schemas have.
    pub fn tidy(&mut self) {
        tidy_lines(&mut self.lines, 0);
        let mut levels = Vec::new();
        for_each_line(&mut self.lines, &mut |line| {
            if line.tag == "HL" && line.usage != Usage::Unused {
                levels.extend(line.segment.clone());
            }
        });
        // Levels are told apart wherever they stand, since each names its own parent.
        if let Some(position) = differing_position(&levels, &["03"]) {
            for_each_line(&mut self.lines, &mut |line| {
                if line.tag == "HL" {
                    qualify(line, position);
                }
            });
        }
    }
}

pub(super) fn for_each_line(lines: &mut [Line], visit: &mut dyn FnMut(&mut Line)) {
    for line in lines {
        visit(line);
        for_each_line(&mut line.children, visit);
    }
}

fn tidy_lines(lines: &mut Vec<Line>, depth: usize) {
    lines.retain(|line| !ENVELOPE_TAGS.contains(&line.tag.as_str()));
    if depth < MAX_LOOP_DEPTH {
        nest_bounded_loops(lines);
    }
    for neighbours in lines.chunk_by_mut(|a, b| a.tag == b.tag && a.tag != "HL") {
        let used = neighbours.iter().filter(|line| line.usage != Usage::Unused);
        let segments: Vec<_> = used.filter_map(|line| line.segment.clone()).collect();
        if let Some(position) = differing_position(&segments, &["01", "01_1", "02", "02_1", "03"]) {
            for line in neighbours {
                qualify(line, position);
            }
        }
    }
    for line in lines {
        tidy_lines(&mut line.children, depth + 1);
    }
}

/// Moves what follows an LS, up to its LE, under the LS.
fn nest_bounded_loops(lines: &mut Vec<Line>) {
    let mut index = 0;
    while index < lines.len() {
        let is_open =
            lines[index].tag == "LS" && lines[index].children.iter().all(|line| line.tag != "LE");
        if is_open && let Some(len) = lines[index..].iter().position(|line| line.tag == "LE") {
            let inner: Vec<_> = lines.drain(index + 1..=index + len).collect();
            lines[index].children.extend(inner);
        }
        index += 1;
    }
}

/// The first of `positions` at which the segments do not all have the same codes.
fn differing_position(
    segments: &[Rc<Segment>],
    positions: &[&'static str],
) -> Option<&'static str> {
    let (first, others) = segments.split_first()?;
    let differs = |position: &&str| {
        others
            .iter()
            .any(|other| qualifying_codes(other, position) != qualifying_codes(first, position))
    };
    positions.iter().copied().find(differs)
}

/// The codes at a position such as `02` or `02_1`, if it always has one of them.
fn qualifying_codes<'a>(segment: &'a Segment, position: &str) -> Option<&'a CodeList> {
    let number: usize = position[..2].parse().ok()?;
    let mut element = segment.elements.get(number - 1)?;
    if element.usage == Usage::Required && position.ends_with("_1") {
        element = element.components.first()?;
    }
    if element.usage != Usage::Required {
        return None;
    }
    element.codes.as_ref()
}

fn qualify(line: &mut Line, position: &'static str) {
    if let Some(segment) = &mut line.segment
        && qualifying_codes(segment, position).is_some()
    {
        Rc::make_mut(segment).qualifier = Some(position);
    }
}
