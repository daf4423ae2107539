//! A schema's `structure`: a segment a line, with those of its loop indented under it.
//!
//! A file that extends another edits these lines with `add` and `change`. Those name a line by a
//! path such as `PO1/N1`, in which each step is a key or a loop's name.

use super::error::SchemaError;
use crate::edi::is_tag;

const MAX_DEPTH: usize = 64;

#[derive(Default)]
pub(super) struct StructureLine {
    /// The tag, and after a dot which variant of it.
    pub key: String,
    pub loop_name: String,
    pub required: bool,
    pub unused: bool,
    pub max: u32,
    pub children: Vec<StructureLine>,
}

/// A line among its siblings.
struct FoundLine<'a> {
    siblings: &'a mut Vec<StructureLine>,
    index: usize,
}

/// The tag in a key such as `N1.ST`.
pub(super) fn tag_of_key(key: &str) -> &str {
    key.split('.').next().unwrap_or_default()
}

pub(super) fn parse(text: &str) -> Result<Vec<StructureLine>, SchemaError> {
    let mut roots: Vec<StructureLine> = Vec::new();
    // The indents of the lines that may still get children, outermost first.
    let mut open_indents = Vec::new();
    for text in text.lines() {
        let text = text.split('#').next().unwrap_or_default().trim_end();
        if text.is_empty() {
            continue;
        }
        let indent = text.len() - text.trim_start().len();
        let line = StructureLine::parse(text.trim_start())?;
        open_indents.retain(|&open| open < indent);
        if open_indents.len() >= MAX_DEPTH {
            return Err(SchemaError::TooDeep);
        }
        let mut siblings = &mut roots;
        for _ in &open_indents {
            let last = siblings.len() - 1;
            siblings = &mut siblings[last].children;
        }
        siblings.push(line);
        open_indents.push(indent);
    }
    Ok(roots)
}

/// Applies `words` to the line at `path`.
pub(super) fn change(
    lines: &mut Vec<StructureLine>,
    path: &str,
    words: &str,
) -> Result<(), SchemaError> {
    let found =
        find(lines, path).ok_or_else(|| SchemaError::NothingToChange { path: path.into() })?;
    found.siblings[found.index].apply(words)
}

/// Adds the lines of `text` after the one at `place`, or first in its loop if `place` ends with `/`.
pub(super) fn add(
    lines: &mut Vec<StructureLine>,
    place: &str,
    text: &str,
) -> Result<(), SchemaError> {
    let path = place.strip_suffix('/').unwrap_or(place);
    let FoundLine { siblings, index } =
        find(lines, path).ok_or_else(|| SchemaError::NowhereToAdd { path: path.into() })?;
    let added = parse(text)?;
    if place.ends_with('/') {
        siblings[index].children.splice(..0, added);
    } else {
        siblings.splice(index + 1..index + 1, added);
    }
    Ok(())
}

/// At each step of the path, the first line that fits counts.
fn find<'a>(lines: &'a mut Vec<StructureLine>, path: &str) -> Option<FoundLine<'a>> {
    let (step, rest) = path.split_once('/').unwrap_or((path, ""));
    let index = lines.iter().position(|line| line.key == step || line.loop_name == step)?;
    if rest.is_empty() {
        return Some(FoundLine { siblings: lines, index });
    }
    find(&mut lines[index].children, rest)
}

impl StructureLine {
    /// `text` has no indent and no comment.
    fn parse(text: &str) -> Result<Self, SchemaError> {
        let (key, words) = text.split_once([' ', '\t']).unwrap_or((text, ""));
        if !is_tag(tag_of_key(key)) {
            return Err(SchemaError::MissingTag { line: text.into() });
        }
        let mut line = Self { key: key.into(), max: 1, ..Self::default() };
        line.apply(words)?;
        Ok(line)
    }

    fn apply(&mut self, words: &str) -> Result<(), SchemaError> {
        for word in words.split_whitespace() {
            if matches!(word, "required" | "optional" | "unused") {
                self.required = word == "required";
                self.unused = word == "unused";
            } else if word == "many" {
                self.max = u32::MAX;
            } else if let Some(name) = word.strip_prefix("loop=") {
                self.loop_name = name.into();
            } else if let Ok(max @ 1..) = word.parse::<u32>() {
                self.max = max;
            } else {
                return Err(SchemaError::UnknownWord { key: self.key.clone(), word: word.into() });
            }
        }
        Ok(())
    }
}
