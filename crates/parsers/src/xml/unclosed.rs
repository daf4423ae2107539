//! Finds the end of a record that has lost its end tag, so that it does not take the later ones
//! with it. By XML's rules they would stand inside it.

use memchr::memmem;
use recordmill_core::Window;

use super::walker::Names;
use crate::SMALL_RECORD;

#[derive(Default, serde::Serialize, serde::Deserialize)]
pub struct Unclosed {
    /// The indentation of the next tag, if it begins a line.
    indent: Option<usize>,
    /// For how many more bytes a search for an end tag has shown that it may be in vain.
    doubt: usize,
}

impl Unclosed {
    /// Notes the input that has been dealt with.
    pub fn pass(&mut self, text: &[u8]) {
        self.doubt = self.doubt.saturating_sub(text.len());
        if !text.is_empty() {
            self.indent = indent_after(text);
        }
    }

    /// While this holds, a search should end at the first start tag of the record's name.
    pub fn is_in_doubt(&self) -> bool {
        self.doubt > 0
    }

    /// Whether the record at `start`, whose end tag was not found, ends before `nested`, the next
    /// start tag of its name. `is_later` says that a record has come before it, and `saw_all` that
    /// the search reached the end of the input.
    pub fn ends_before(
        &mut self,
        window: Window<'_>,
        (start, nested): (usize, Option<usize>),
        above: &Names,
        is_later: bool,
        saw_all: bool,
    ) -> bool {
        let searched_in_full = !self.is_in_doubt();
        if searched_in_full {
            self.doubt = SMALL_RECORD;
        }
        let (Some(nested), Some(root), Some(parent)) = (nested, above.iter().next(), above.last())
        else {
            return false;
        };
        let end_tag = |name: &[u8]| [b"</", name, b">"].concat();
        let between = &window.bytes[start..nested];
        let is_aligned = is_later && self.indent.is_some() && self.indent == indent_after(between);
        let has_no_end =
            searched_in_full && saw_all && window.bytes.trim_ascii_end().ends_with(&end_tag(root));
        (is_aligned || has_no_end) && memmem::find(between, &end_tag(parent)).is_none()
    }
}

fn indent_after(text: &[u8]) -> Option<usize> {
    let blanks = text.iter().rev().take_while(|byte| b" \t".contains(byte)).count();
    text[..text.len() - blanks].ends_with(b"\n").then_some(blanks)
}
