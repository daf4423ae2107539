//! Writes a run of ordinary segments straight from their record text.
//!
//! A segment is ordinary if it has no children, its keys are in order and name no repetition, and
//! its values are short strings without a delimiter or an escape. The run ends before any other,
//! and the encoder takes that field by field.

use recordmill_core::{PaddedSlice, same_bytes};

use super::decimal_mark::NO_MARKS;
use super::syntax::SegmentSyntax;

/// The longest value that one copy takes.
const BLOCK_LEN: usize = 32;
/// The text that a member can take up: `,"QTY01_2":"`, and a block.
const MEMBER_LEN: usize = 16 + BLOCK_LEN;
/// The most empty elements or components that one copy writes.
const MAX_SEPARATORS: usize = 8;
/// A run ends once it has about this much text.
const MAX_RUN_LEN: usize = 4096;

/// The output is first written here, with copies of a fixed size that the next one partly overwrites.
pub(super) struct RunBuffer([u8; MAX_RUN_LEN + 4 * BLOCK_LEN]);

/// The ordinary segments that have been written so far.
#[derive(Default)]
pub(super) struct Run {
    pub json_len: usize,
    pub segments: u64,
    /// How many of the segments have `line_tag`, which a CTT or CNT counts.
    pub lines: u64,
    text_len: usize,
}

impl RunBuffer {
    pub fn new() -> Box<Self> {
        Box::new(Self([0; _]))
    }

    /// Writes the segments at the start of `json`, which is the rest of a list.
    ///
    /// `forbidden_bytes` gives the two bytes that the values of a segment with this tag must not
    /// hold, or `None` if the run must end before that segment.
    #[inline]
    pub fn write(
        &mut self,
        json: &[u8],
        syntax: &SegmentSyntax,
        forbidden_bytes: impl Fn(&[u8]) -> Option<[u8; 2]>,
        line_tag: &[u8],
        out: &mut Vec<u8>,
    ) -> Run {
        let mut run = Run::default();
        while self.add_segment(json, syntax, &forbidden_bytes, line_tag, &mut run).is_some() {}
        out.extend_from_slice(&self.0[..run.text_len]);
        run
    }

    /// Moves `run` on only if the whole segment is ordinary.
    #[inline(always)]
    fn add_segment(
        &mut self,
        json: &[u8],
        syntax: &SegmentSyntax,
        forbidden_bytes: &impl Fn(&[u8]) -> Option<[u8; 2]>,
        line_tag: &[u8],
        run: &mut Run,
    ) -> Option<()> {
        // `at` is the offset in the JSON, and `to` the one in the buffer.
        let mut at = run.json_len + usize::from(json.get(run.json_len) == Some(&b','));
        let (opening, tag) = json.get(at..)?.first_chunk::<12>()?.split_first_chunk::<8>()?;
        let tag_len = if tag[2] == b'"' { 2 } else { 3 };
        if opening != b"{\"tag\":\"" || tag[tag_len] != b'"' {
            return None;
        }
        let marks = forbidden_bytes(&tag[..tag_len])?;
        let element_separators = [syntax.element(); MAX_SEPARATORS];
        // A key begins with `,"` and the tag.
        let key_mask = u64::MAX >> (8 * (6 - tag_len));
        let key_start =
            u64::from_le_bytes([b',', b'"', tag[0], tag[1], tag[2], 0, 0, 0]) & key_mask;

        let mut to = run.text_len;
        self.0.get_mut(to..to + 4)?.copy_from_slice(tag);
        to += tag_len;
        at += opening.len() + tag_len + 1;
        let mut element = 0;
        let mut component = 0;
        while *json.get(at)? != b'}' {
            let member = json[at..].first_chunk::<MEMBER_LEN>()?;
            if u64::from_le_bytes(*member.first_chunk()?) & key_mask != key_start
                || to > MAX_RUN_LEN
            {
                return None;
            }
            let suffix = &member[2 + tag_len..];
            let digit = |byte: u8| usize::from(byte - b'0');
            let (next_element, next_component, suffix_len) = match *suffix.first_chunk()? {
                [x @ b'0'..=b'9', y @ b'0'..=b'9', b'"', b':', b'"', _, _] => {
                    (10 * digit(x) + digit(y), 0, 5)
                }
                [x @ b'0'..=b'9', y @ b'0'..=b'9', b'_', z @ b'2'..=b'9', b'"', b':', b'"'] => {
                    (10 * digit(x) + digit(y), digit(z) - 1, 7)
                }
                _ => return None,
            };
            let skipped_elements =
                next_element.checked_sub(element).filter(|&count| count <= MAX_SEPARATORS)?;
            if skipped_elements > 0 {
                component = 0;
            } else if next_component <= component {
                return None;
            }
            self.0[to..][..MAX_SEPARATORS].copy_from_slice(&element_separators);
            to += skipped_elements;
            if next_component > component {
                self.0[to..][..MAX_SEPARATORS].fill(syntax.component()?);
                to += next_component - component;
            }

            let block = suffix[suffix_len..].first_chunk::<BLOCK_LEN>()?;
            let len = syntax.value_stops.find(block);
            if len == 0 || *block.get(len)? != b'"' {
                return None;
            }
            if marks != NO_MARKS && PaddedSlice::find_in_block(block, marks) < len {
                return None;
            }
            self.0[to..][..BLOCK_LEN].copy_from_slice(block);
            to += len;
            at += 2 + tag_len + suffix_len + len + 1;
            element = next_element;
            component = next_component;
        }
        for &byte in &syntax.segment_end {
            *self.0.get_mut(to)? = byte;
            to += 1;
        }
        let lines = run.lines + u64::from(same_bytes(&tag[..tag_len], line_tag));
        *run = Run { json_len: at + 1, segments: run.segments + 1, lines, text_len: to };
        Some(())
    }
}
