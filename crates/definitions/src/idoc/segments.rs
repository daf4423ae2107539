//! Segment definitions, from the "parser" export of SAP's transaction WE60.

use std::collections::HashMap;

use nom::bytes::complete::take_while1;
use nom::character::complete::space0;
use nom::combinator::rest;
use nom::sequence::terminated;
use nom::{IResult, Parser};
use recordmill_core::JsonLiteral;

use super::PREFIX_LEN;

pub struct FieldDefinition {
    pub name: String,
    pub text: String,
    /// With the comma before it.
    pub key: JsonLiteral,
    /// In characters of the payload.
    pub start: usize,
    pub end: usize,
}

#[derive(Default)]
pub struct SegmentDefinition {
    /// As in flat files, and as in XML.
    pub name: String,
    pub segment_type: String,
    pub fields: Vec<FieldDefinition>,
}

/// A segment's place in one basic type.
pub struct Placement {
    pub segment: usize,
    pub parent: Option<usize>,
    pub level: usize,
    pub min: u64,
    pub max: u64,
}

#[derive(Default)]
pub struct IdocDefinitions {
    pub segments: Vec<SegmentDefinition>,
    by_name: HashMap<Vec<u8>, usize>,
    /// The basic types, each with its segments in their order.
    types: Vec<(String, Vec<Placement>)>,
}

impl IdocDefinitions {
    pub fn is_export(text: &str) -> bool {
        text.contains("BEGIN_SEGMENT")
    }

    /// Finds a definition by its own name, by its type, or by a name of another version.
    pub fn find(&self, name: &[u8]) -> Option<usize> {
        self.by_name.get(name).copied().or_else(|| {
            let versioned =
                name.split_last_chunk::<3>().filter(|(_, end)| end.iter().all(u8::is_ascii_digit));
            [Some(name), versioned.map(|(stem, _)| stem)].into_iter().flatten().find_map(|name| {
                let as_type = match name {
                    [letter, b'2', rest @ ..] => [&[*letter, b'1'], rest].concat(),
                    _ => Vec::new(),
                };
                self.by_name.get(name).or(self.by_name.get(&as_type)).copied()
            })
        })
    }

    /// The positions of the basic type or extension, or else those of the only one.
    pub fn placements(&self, kind: &[u8]) -> &[Placement] {
        let only = self.types.first().filter(|_| self.types.len() == 1);
        let named = self.types.iter().rfind(|(name, _)| name.as_bytes() == kind);
        named.or(only).map_or(&[], |(_, positions)| positions)
    }

    /// Adds what one export defines.
    pub fn add(&mut self, text: &str) -> Result<(), String> {
        let lines = text.lines().enumerate().filter_map(|(index, line)| {
            let (_, (keyword, value)) =
                statement(line.trim_start_matches('\u{FEFF}').trim()).ok()?;
            Some(Line { number: index + 1, keyword, value })
        });
        let mut lines = lines.skip_while(|line| line.keyword != "BEGIN_IDOC").peekable();
        // For each open group: its first segment, which is the parent of the others.
        let (mut groups, mut bounds) = (Vec::<Option<usize>>::new(), None);
        let mut is_open = true;
        while let Some(line) = lines.next() {
            let mut properties = |end: fn(&str) -> bool| -> Vec<_> {
                std::iter::from_fn(|| lines.next_if(|line| !end(line.keyword))).collect()
            };
            match line.keyword {
                "BEGIN_IDOC" => {
                    self.types.push((line.value.into(), Vec::new()));
                    is_open = true;
                }
                "END_IDOC" => is_open = false,
                "BEGIN_GROUP" => {
                    bounds = Some(bounds_of(&properties(|keyword| keyword.starts_with("BEGIN_")))?);
                    groups.push(None);
                }
                "END_GROUP" => _ = groups.pop(),
                "BEGIN_SEGMENT" => {
                    let own = properties(|keyword| keyword == "END_SEGMENT");
                    let segment = self.define(line.value, &own)?;
                    let (min, max) = bounds.take().map_or_else(|| bounds_of(&own), Ok)?;
                    let parent = groups.iter().rev().find_map(|first| *first);
                    let level = value_of(&own, "LEVEL")
                        .map_or(Ok(groups.len() as u64 + 1), Line::count)?
                        as usize;
                    if let Some((_, positions)) = self.types.last_mut() {
                        positions.push(Placement { segment, parent, level, min, max });
                    }
                    groups
                        .last_mut()
                        .into_iter()
                        .for_each(|first| _ = first.get_or_insert(segment));
                }
                _ => {}
            }
        }
        if is_open {
            Err("it has no whole BEGIN_IDOC … END_IDOC; export it again".into())
        } else {
            Ok(())
        }
    }

    /// Of two versions of one segment, the longer reads both.
    fn define(&mut self, name: &str, lines: &[Line<'_>]) -> Result<usize, String> {
        let mut fields = Vec::<FieldDefinition>::new();
        for own in
            lines.chunk_by(|_, line| line.keyword != "NAME").filter(|own| own[0].keyword == "NAME")
        {
            let (name, after) = (own[0].value, fields.last().map_or(0, |last| last.end));
            let count = |keywords: [&str; 2]| {
                let line = keywords.into_iter().find_map(|keyword| value_of(own, keyword));
                line.map(Line::count)
                    .transpose()
                    .map(|count| count.map(|count| count.min(10_000) as usize))
            };
            let first = count(["CHARACTER_FIRST", "BYTE_FIRST"])?;
            let start = first.map_or(after, |first| first.saturating_sub(PREFIX_LEN + 1));
            let end = match (count(["CHARACTER_LAST", "BYTE_LAST"])?, count(["LENGTH"; 2])?) {
                (Some(last), _) => last.saturating_sub(PREFIX_LEN),
                (_, length) => start + length.unwrap_or(0),
            };
            let is_taken = ["tag", "segments", "data"].contains(&name)
                || fields.iter().any(|other| other.name == name);
            if start < after || end <= start || is_taken {
                return Err(format!(
                    "line {}: the field `{name}` has no place or name of its own",
                    own[0].number
                ));
            }
            let text = value_of(own, "TEXT").map_or("", |line| line.value).into();
            fields.push(FieldDefinition {
                name: name.into(),
                text,
                key: JsonLiteral::key(",", name, ""),
                start,
                end,
            });
        }
        let kind = value_of(lines, "SEGMENTTYPE").map_or(name, |line| line.value);
        let index = self.by_name.get(kind.as_bytes()).copied().unwrap_or(self.segments.len());
        self.segments.resize_with(self.segments.len().max(index + 1), SegmentDefinition::default);
        if fields.len() >= self.segments[index].fields.len() {
            self.segments[index] =
                SegmentDefinition { name: name.into(), segment_type: kind.into(), fields };
        }
        self.by_name.extend([name, kind].map(|name| (name.into(), index)));
        Ok(index)
    }
}

struct Line<'a> {
    number: usize,
    keyword: &'a str,
    value: &'a str,
}

impl Line<'_> {
    fn count(&self) -> Result<u64, String> {
        let Self { number, keyword, value } = self;
        value.parse().map_err(|_| format!("line {number}: {keyword} is `{value}`, not a number"))
    }
}

fn statement(line: &str) -> IResult<&str, (&str, &str)> {
    (terminated(take_while1(|c: char| c.is_ascii_uppercase() || c == '_'), space0), rest)
        .parse(line)
}

fn value_of<'a, 'b>(lines: &'a [Line<'b>], keyword: &str) -> Option<&'a Line<'b>> {
    lines.iter().find(|line| line.keyword == keyword)
}

/// What is optional still says LOOPMIN 1.
fn bounds_of(lines: &[Line<'_>]) -> Result<(u64, u64), String> {
    let count = |keyword, usual| value_of(lines, keyword).map_or(Ok(usual), Line::count);
    let is_needed = value_of(lines, "STATUS").is_some_and(|line| line.value == "MANDATORY");
    Ok((if is_needed { count("LOOPMIN", 1)? } else { 0 }, count("LOOPMAX", u64::MAX)?))
}
