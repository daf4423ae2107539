//! Parses an entry of `.SETS`, which is the structure of one message.
//!
//! `[TAG*mask@ordinal,requirement,max]` is a segment, and `{name:max …}` a loop. `^` begins a
//! table, and `+5` sets the step between position numbers. Neither matters to a schema.

use super::SefError;
use super::dictionary::{Dictionary, SegmentUse};
use super::parts::{GUIDE_SIGNS, usage};
use super::scanner::Scanner;
use super::sections::Entry;
use crate::edi::is_tag;
use crate::import::message::{ENVELOPE_TAGS, Group, Line, MAX_LOOP_DEPTH};
use crate::import::outcome::Notes;
use crate::import::segment::Usage;

/// This is ten times the number in the largest published message.
const MAX_SEGMENTS: usize = 10_000;

struct SetReader<'a, 'b> {
    scanner: Scanner<'a>,
    set: &'a str,
    dictionary: &'b mut Dictionary<'a>,
    notes: &'b mut Notes,
    /// The ordinal of the last segment, by which `.CODES` names it.
    ordinal: u32,
    segment_count: usize,
}

pub(super) fn read<'a>(
    entry: &'a Entry,
    dictionary: &mut Dictionary<'a>,
    notes: &mut Notes,
) -> Result<Vec<Line>, SefError> {
    let scanner = Scanner::new(entry);
    let mut reader =
        SetReader { scanner, set: &entry.key, dictionary, notes, ordinal: 0, segment_count: 0 };
    let lines = reader.lines(0, Usage::Optional)?;
    if !reader.scanner.rest.is_empty() {
        return Err(reader.scanner.expected("a segment in [ ] or a loop in { }"));
    }
    Ok(lines)
}

impl SetReader<'_, '_> {
    /// `outer` is the usage of the loop around these lines.
    fn lines(&mut self, depth: usize, mut outer: Usage) -> Result<Vec<Line>, SefError> {
        let mut lines = Vec::new();
        loop {
            match self.scanner.take_any("^+-[{") {
                None => return Ok(lines),
                Some('[') => {
                    let line = self.segment(outer)?;
                    // A loop is unused if its first segment is.
                    if depth > 0 && lines.is_empty() && line.usage == Usage::Unused {
                        outer = Usage::Unused;
                    }
                    lines.push(line);
                }
                Some('{') => self.group(depth + 1, outer)?.add_as_loop(&mut lines, self.notes),
                Some('+') if self.scanner.rest.starts_with('D') => {
                    self.scanner.take_while(|sign| !"[{}^".contains(sign));
                    self.notes.add(self.set, "dependency notes between segments are not kept");
                }
                Some(_) => _ = self.scanner.number(),
            }
        }
    }

    fn group(&mut self, depth: usize, outer: Usage) -> Result<Group, SefError> {
        if depth > MAX_LOOP_DEPTH {
            return Err(self.scanner.expected("no more than 24 loops inside each other"));
        }
        let name = self.scanner.take_while(|sign| !":[{}+".contains(sign));
        self.scanner.skip(":");
        let max = self.scanner.count().unwrap_or(1);
        let members = self.lines(depth, outer)?;
        self.scanner.expect("}")?;
        let usage = members.first().map_or(Usage::Optional, |first| first.usage);
        Ok(Group { name: name.into(), usage, max, members })
    }

    fn segment(&mut self, outer: Usage) -> Result<Line, SefError> {
        self.segment_count += 1;
        let scanner = &mut self.scanner;
        if self.segment_count > MAX_SEGMENTS {
            return Err(scanner.expected("no more than 10000 segments"));
        }
        let sign = scanner.take_any(GUIDE_SIGNS);
        let tag = scanner.word();
        if !is_tag(tag) {
            return Err(SefError::expected(scanner.line, "a tag of two or three characters", tag));
        }
        let mask = scanner.number_after("*");
        self.ordinal = scanner.number_after("@").unwrap_or(self.ordinal.saturating_add(1));
        let mask = mask.or_else(|| scanner.number_after("*"));
        let letter = if scanner.skip(",") { scanner.word() } else { "" };
        let max = if scanner.skip(",") { scanner.count().unwrap_or(1) } else { 1 };
        scanner.expect("]")?;

        let usage = usage(sign, letter, tag, self.notes);
        let mut segment = None;
        if usage != Usage::Unused && outer != Usage::Unused && !ENVELOPE_TAGS.contains(&tag) {
            let used =
                SegmentUse { line: scanner.line, set: self.set, ordinal: self.ordinal, tag, mask };
            segment = Some(self.dictionary.segment(&used, self.notes)?);
        } else {
            self.dictionary.skip_segment(self.set, self.ordinal);
        }
        Ok(Line {
            tag: tag.into(),
            segment,
            usage,
            max,
            loop_name: String::new(),
            children: Vec::new(),
        })
    }
}
