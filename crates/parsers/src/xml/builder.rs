//! The contract between the XML walker and what makes a record of an element.

use std::sync::Arc;

use recordmill_core::{InputFacts, JsonBuffer};
use recordmill_settings::Limits;
use recordmill_store::SwapSpace;

use super::fast_path::FastPath;
use super::fault::XmlFault;
use super::pending_text::PendingText;
use super::token::is_blank;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum TextContent {
    /// White space, which may be only indentation.
    Blank,
    Significant,
}

impl TextContent {
    #[inline(always)]
    pub fn of(text: &[u8]) -> Self {
        if text.iter().all(|&byte| is_blank(byte)) { Self::Blank } else { Self::Significant }
    }
}

/// The tag that follows some white space.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum BlanksBefore {
    Child,
    EndTag,
}

/// Makes a record's JSON from the parts of one element.
///
/// For each element the walker calls `open`, then `attribute` and `end_attribute` for each
/// attribute, then `text` and the calls for its children in their order, and last `close`. When the
/// outermost element has closed, `out` must hold the whole record. After an error the walker drops
/// the record, and calls `reset` before the next.
pub trait RecordBuilder: Send + Sync + 'static {
    /// The name of the record's element, if the vocabulary fixes it.
    const RECORD_ELEMENT: Option<&'static str> = None;

    /// A builder with the same settings, and nothing open.
    fn fresh(&self) -> Self;

    /// What writes the ordinary elements faster, with the same result.
    fn fast_path<'a>(&self, _limits: &Limits) -> Option<FastPath<'a>> {
        None
    }

    /// Forgets what is open.
    fn reset(&mut self);

    fn open(&mut self, name: &[u8], out: &mut PendingText) -> Result<(), XmlFault>;

    /// Returns the buffer to which the walker adds the value, escaped for a JSON string.
    fn attribute(
        &mut self,
        name: &[u8],
        out: &mut PendingText,
    ) -> Result<&mut JsonBuffer, XmlFault>;

    fn end_attribute(&mut self);

    /// Returns the buffer to which the walker adds the next text, escaped for a JSON string.
    fn text(&mut self, content: TextContent) -> &mut JsonBuffer;

    fn close(&mut self, out: &mut PendingText) -> Result<(), XmlFault>;

    /// Takes the mark of the latest element's name, directly after `open`. Most readings have none.
    fn mark_name(&mut self, mark: &[u8], out: &mut PendingText);

    /// Takes the mark of some text, which the walker adds next.
    fn mark_text(&mut self, mark: &[u8]);

    /// Whether white space here would be dropped anyway, so that the walker may skip it.
    fn ignores_blanks(&self, _before: BlanksBefore) -> bool {
        false
    }

    /// Moves the text that it holds to the store. This may come between any two tokens.
    fn spill(&mut self, _space: &Arc<SwapSpace>) {}

    /// Adds to the report what the first bytes of a record's element show. The framer calls this
    /// once for each, before the element is checked.
    fn count(_start: &[u8], _facts: &mut InputFacts) {}
}
