//! Links rows for the types whose values stand one after the other, with only delimiters and
//! padding between them. Each row is searched for after the one before it.

use std::collections::HashMap;

use recordmill_core::Span;
use recordmill_definitions::idoc::PREFIX_LEN;

use crate::tree::{RowRole, TreeRow};

/// How many characters a value may stand from the one before it.
const MAX_DISTANCE: usize = 4096;

/// Whether and how the raw text has the tags of segments.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SegmentTags {
    Absent,
    /// A segment begins with its tag.
    Leading,
    /// A segment begins with a fixed prefix that has the tag, and may stand far from its parent.
    Idoc,
}

pub fn link(rows: &mut [TreeRow], raw: &str, start: usize, tags: SegmentTags) {
    let mut position = start;
    // For each IDoc tag, where the search for its next segment begins.
    let mut next_search = HashMap::<String, usize>::new();
    for row in rows.iter_mut().filter(|row| !row.is_outside) {
        let is_idoc_segment = tags == SegmentTags::Idoc && row.role == RowRole::Segment;
        if is_idoc_segment {
            let search_start = next_search.entry(row.key.clone()).or_insert(start);
            if let Some(offset) = find_idoc_tag(&raw[*search_start..], &row.key) {
                position = *search_start + offset;
                *search_start = position + row.key.len();
            }
        }
        let wanted = match row.role {
            RowRole::Segment if tags != SegmentTags::Absent => &row.key,
            RowRole::Text => &row.value,
            RowRole::Segment | RowRole::Literal | RowRole::Group => continue,
        };
        let Some(span) = find_value(raw, position, wanted) else { continue };
        position = if is_idoc_segment { idoc_prefix_end(raw, span.start) } else { span.end };
        row.span = Some(span);
    }
}

/// Prefers the tag with a blank after it, since one tag may be the start of another.
fn find_idoc_tag(text: &str, tag: &str) -> Option<usize> {
    text.find(&format!("{tag} ")).or_else(|| text.find(tag))
}

fn idoc_prefix_end(raw: &str, segment_start: usize) -> usize {
    match raw[segment_start..].char_indices().nth(PREFIX_LEN) {
        Some((len, _)) => segment_start + len,
        None => raw.len(),
    }
}

/// The first place near `from` that has the value. A place at the start of a word is preferred.
fn find_value(raw: &str, from: usize, value: &str) -> Option<Span> {
    let starts = || raw[from..].char_indices().take(MAX_DISTANCE).map(|(offset, _)| from + offset);
    let span_at = |start: usize| Some(start..start + written_len(&raw[start..], value)?);
    let begins_word =
        |&start: &usize| start == from || !raw[..start].ends_with(char::is_alphanumeric);
    starts().filter(begins_word).find_map(span_at).or_else(|| starts().find_map(span_at))
}

/// How many bytes at the start of `raw` are `value`, if it is there.
///
/// The raw text may be wrapped inside a value, and may have a release character before a sign.
fn written_len(raw: &str, value: &str) -> Option<usize> {
    let mut characters = value.chars();
    let mut rest = raw.strip_prefix(characters.next()?)?;
    for wanted in characters {
        if !matches!(wanted, '\r' | '\n') {
            rest = rest.trim_start_matches(['\r', '\n']);
        }
        rest = strip_released(rest, wanted).or(rest.strip_prefix(wanted))?;
    }
    Some(raw.len() - rest.len())
}

/// Strips `wanted` and the release character before it.
///
/// Any other punctuation counts as a release character. Only `?` is taken to release itself.
fn strip_released(text: &str, wanted: char) -> Option<&str> {
    if wanted.is_alphanumeric() {
        return None;
    }
    let is_release = |sign: char| sign.is_ascii_punctuation() && (sign != wanted || sign == '?');
    text.strip_prefix(is_release)?.strip_prefix(wanted)
}
