//! Reads the "parser" export of SAP's transaction WE60.
//!
//! Each of its lines is a keyword and a value. `BEGIN_` and `END_` keywords nest groups and segments
//! in an IDoc, and the first segment of a group is the parent of the others.

use std::iter::{self, Peekable};

use recordmill_core::JsonLiteral;
use thiserror::Error;

use super::definitions::{
    BasicType, FieldDefinition, IdocDefinitions, Placement, RESERVED_NAMES, SegmentDefinition,
};
use super::widths::PREFIX_LEN;

/// Larger positions and lengths are cut to this, which is far beyond any segment's end.
const MAX_POSITION: u64 = 10_000;

#[derive(Debug, Error)]
pub enum IdocExportError {
    #[error("it has no whole BEGIN_IDOC … END_IDOC; export it again")]
    Incomplete,
    #[error("line {line}: {keyword} is `{value}`, not a number")]
    NotANumber { line: usize, keyword: String, value: String },
    #[error("line {line}: the field `{name}` has no place or name of its own")]
    ConflictingField { line: usize, name: String },
}

struct Statement<'a> {
    line: usize,
    keyword: &'a str,
    value: &'a str,
}

/// How often a segment or group must and may stand.
struct LoopBounds {
    min: u64,
    max: u64,
}

impl IdocDefinitions {
    pub(crate) fn is_export(text: &str) -> bool {
        text.contains("BEGIN_SEGMENT")
    }

    /// Adds what one export defines.
    pub(crate) fn add(&mut self, text: &str) -> Result<(), IdocExportError> {
        let mut statements = (1..)
            .zip(text.lines())
            .filter_map(|(line, text)| Statement::parse(line, text))
            .skip_while(|statement| statement.keyword != "BEGIN_IDOC")
            .peekable();
        // For each open group, its first segment once that has come.
        let mut groups: Vec<Option<usize>> = Vec::new();
        // A group's bounds are those of its first segment.
        let mut group_bounds = None;
        let mut is_complete = false;
        while let Some(statement) = statements.next() {
            match statement.keyword {
                "BEGIN_IDOC" => {
                    let name = statement.value.into();
                    self.basic_types.push(BasicType { name, placements: Vec::new() });
                    is_complete = false;
                }
                "END_IDOC" => is_complete = true,
                "BEGIN_GROUP" => {
                    let body = take_until(&mut statements, |keyword| keyword.starts_with("BEGIN_"));
                    group_bounds = Some(read_bounds(&body)?);
                    groups.push(None);
                }
                "END_GROUP" => _ = groups.pop(),
                "BEGIN_SEGMENT" => {
                    let body = take_until(&mut statements, |keyword| keyword == "END_SEGMENT");
                    let segment = self.define(read_segment(statement.value, &body)?);
                    let LoopBounds { min, max } = match group_bounds.take() {
                        Some(bounds) => bounds,
                        None => read_bounds(&body)?,
                    };
                    let parent = groups.iter().rev().find_map(|first| *first);
                    let level =
                        number(&body, "LEVEL")?.map_or(groups.len() + 1, |level| level as usize);
                    if let Some(basic_type) = self.basic_types.last_mut() {
                        basic_type.placements.push(Placement { segment, parent, level, min, max });
                    }
                    if let Some(first) = groups.last_mut() {
                        first.get_or_insert(segment);
                    }
                }
                _ => {}
            }
        }
        if is_complete { Ok(()) } else { Err(IdocExportError::Incomplete) }
    }
}

impl<'a> Statement<'a> {
    /// Returns `None` if the line does not begin with a keyword.
    fn parse(line: usize, text: &'a str) -> Option<Self> {
        let text = text.trim_start_matches('\u{FEFF}').trim();
        let rest = text.trim_start_matches(|c: char| c.is_ascii_uppercase() || c == '_');
        let keyword = &text[..text.len() - rest.len()];
        if keyword.is_empty() {
            return None;
        }
        Some(Self { line, keyword, value: rest.trim_start_matches([' ', '\t']) })
    }
}

fn take_until<'a>(
    statements: &mut Peekable<impl Iterator<Item = Statement<'a>>>,
    is_end: fn(&str) -> bool,
) -> Vec<Statement<'a>> {
    iter::from_fn(|| statements.next_if(|statement| !is_end(statement.keyword))).collect()
}

fn read_segment(name: &str, body: &[Statement<'_>]) -> Result<SegmentDefinition, IdocExportError> {
    let mut fields = Vec::new();
    // Each NAME begins a field. What stands before the first is about the segment.
    for statements in body.chunk_by(|_, next| next.keyword != "NAME") {
        if statements[0].keyword == "NAME" {
            fields.push(read_field(statements, &fields)?);
        }
    }
    let segment_type = find(body, "SEGMENTTYPE").map_or(name, |statement| statement.value);
    Ok(SegmentDefinition { name: name.into(), segment_type: segment_type.into(), fields })
}

/// `statements` begins with the field's NAME.
fn read_field(
    statements: &[Statement<'_>],
    earlier: &[FieldDefinition],
) -> Result<FieldDefinition, IdocExportError> {
    let name = statements[0].value;
    let earlier_end = earlier.last().map_or(0, |last| last.end);
    // The export counts from 1, and from the start of the data record.
    let first = position(statements, &["CHARACTER_FIRST", "BYTE_FIRST"])?;
    let last = position(statements, &["CHARACTER_LAST", "BYTE_LAST"])?;
    let length = position(statements, &["LENGTH"])?;
    let start = first.map_or(earlier_end, |first| first.saturating_sub(PREFIX_LEN + 1));
    let end = last.map_or(start + length.unwrap_or(0), |last| last.saturating_sub(PREFIX_LEN));
    let is_name_taken =
        RESERVED_NAMES.contains(&name) || earlier.iter().any(|field| field.name == name);
    if start < earlier_end || end <= start || is_name_taken {
        return Err(IdocExportError::ConflictingField {
            line: statements[0].line,
            name: name.into(),
        });
    }
    Ok(FieldDefinition {
        name: name.into(),
        text: find(statements, "TEXT").map_or("", |statement| statement.value).into(),
        key: JsonLiteral::key(",", name, ""),
        start,
        end,
    })
}

fn read_bounds(body: &[Statement<'_>]) -> Result<LoopBounds, IdocExportError> {
    // What is optional still says LOOPMIN 1.
    let is_mandatory = find(body, "STATUS").is_some_and(|status| status.value == "MANDATORY");
    let min = if is_mandatory { number(body, "LOOPMIN")?.unwrap_or(1) } else { 0 };
    let max = number(body, "LOOPMAX")?.unwrap_or(u64::MAX);
    Ok(LoopBounds { min, max })
}

/// The number under the first of `keywords` that is there.
fn position(
    statements: &[Statement<'_>],
    keywords: &[&str],
) -> Result<Option<usize>, IdocExportError> {
    for keyword in keywords {
        if let Some(position) = number(statements, keyword)? {
            return Ok(Some(position.min(MAX_POSITION) as usize));
        }
    }
    Ok(None)
}

fn number(statements: &[Statement<'_>], keyword: &str) -> Result<Option<u64>, IdocExportError> {
    let Some(&Statement { line, value, .. }) = find(statements, keyword) else { return Ok(None) };
    match value.parse() {
        Ok(number) => Ok(Some(number)),
        Err(_) => {
            Err(IdocExportError::NotANumber { line, keyword: keyword.into(), value: value.into() })
        }
    }
}

fn find<'a, 'b>(statements: &'a [Statement<'b>], keyword: &str) -> Option<&'a Statement<'b>> {
    statements.iter().find(|statement| statement.keyword == keyword)
}
