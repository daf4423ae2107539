//! Finds the end of a record that has lost its end tag, so that it does not take the later ones
//! with it. By XML's rules they would stand inside it.

use memchr::memmem;
use recordmill_core::Window;
use serde::{Deserialize, Serialize};

use super::extent::OnNested;
use super::names::NameStack;
use crate::SMALL_RECORD;

/// A search for a record's end tag that has found none.
pub struct FailedSearch {
    pub record_start: usize,
    /// The next start tag of the record's name.
    pub nested: Option<usize>,
    /// Whether another record has come before this one.
    pub follows_record: bool,
    /// Whether the search has reached the end of the input.
    pub reached_end: bool,
}

/// What the framer remembers for this. Journals hold it.
#[derive(Default, Serialize, Deserialize)]
pub struct MissingEndTag {
    /// The indentation of the next tag, if it begins a line.
    indent: Option<usize>,
    /// For how many more bytes a full search has already failed. Repeating it for each record
    /// would take quadratic time.
    #[serde(rename = "doubt")]
    searched_in_vain: usize,
}

impl MissingEndTag {
    /// Notes the input that the framer has dealt with.
    pub fn advance(&mut self, text: &[u8]) {
        self.searched_in_vain = self.searched_in_vain.saturating_sub(text.len());
        if !text.is_empty() {
            self.indent = indent_after(text);
        }
    }

    /// What the next search should do at a start tag of the record's name.
    pub fn on_nested(&self) -> OnNested {
        if self.searched_in_vain > 0 { OnNested::GiveUp } else { OnNested::Follow }
    }

    /// Where the record ends, if it seems to have lost its end tag: before the next start tag of
    /// its name. That tag must be indented like the record's own, or else the document must be
    /// complete without the end tag.
    pub fn presumed_end(
        &mut self,
        window: Window<'_>,
        search: &FailedSearch,
        ancestors: &NameStack,
    ) -> Option<usize> {
        let searched_in_full = self.searched_in_vain == 0;
        if searched_in_full {
            self.searched_in_vain = SMALL_RECORD;
        }
        let nested = search.nested?;
        let root = ancestors.iter().next()?;
        let parent = ancestors.last()?;
        let end_tag = |name: &[u8]| [b"</", name, b">"].concat();
        let between = &window.bytes[search.record_start..nested];
        let is_aligned = search.follows_record
            && self.indent == indent_after(between)
            && self.indent.is_some_and(|indent| has_content_set_off(between, indent));
        let has_no_end = searched_in_full
            && search.reached_end
            && window.bytes.trim_ascii_end().ends_with(&end_tag(root));
        let ends_there =
            (is_aligned || has_no_end) && memmem::find(between, &end_tag(parent)).is_none();
        ends_there.then_some(nested)
    }
}

/// The indentation of what follows `text`, if that begins a line.
fn indent_after(text: &[u8]) -> Option<usize> {
    let blanks = text.iter().rev().take_while(|byte| b" \t".contains(byte)).count();
    text[..text.len() - blanks].ends_with(b"\n").then_some(blanks)
}

/// Whether the content of the record that `text` begins stands on the start tag's line, or is
/// indented deeper. If not, a tag with the record's own indentation may well be its child.
fn has_content_set_off(text: &[u8], indent: usize) -> bool {
    let mut lines = text.split(|&byte| byte == b'\n');
    let first_line = lines.next().unwrap_or_default().trim_ascii_end();
    match lines.find(|line| !line.trim_ascii().is_empty()) {
        Some(line) => line.len() - line.trim_ascii_start().len() > indent,
        None => memchr::memchr(b'>', first_line).is_some_and(|at| at + 1 < first_line.len()),
    }
}
