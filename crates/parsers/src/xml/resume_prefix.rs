//! The text outside the records that still matters, for a bookmark.
//!
//! The XML framer's state is too intricate to save. But a new framer that reads this text, with
//! the prolog and the open start tags, comes to the same state.

use crate::options::ReadOptions;

/// Stands in the text for one record or several. XML cannot hold this byte.
pub const RECORDS_MARK: u8 = 0;
const MAX_LEN: usize = 256 << 10;

struct OpenElement {
    /// Where its start tag begins in the text.
    start: usize,
    holds_records: bool,
}

pub struct ResumePrefix {
    /// `None` if no bookmarks are wanted, or once the text cannot be kept.
    text: Option<Vec<u8>>,
    open: Vec<OpenElement>,
    /// Whether closed elements beside the records matter, because they are part of envelopes.
    keeps_siblings: bool,
}

impl ResumePrefix {
    pub fn new(options: &ReadOptions) -> Self {
        Self {
            text: options.keep_bookmarks.then(Vec::new),
            open: Vec::new(),
            keeps_siblings: options.keep_envelopes || options.keep_source,
        }
    }

    pub fn text(&self) -> Option<&str> {
        str::from_utf8(self.text.as_ref()?).ok()
    }

    /// Adds a token, after which `depth` elements are open.
    #[inline]
    pub fn add_token(&mut self, token: &[u8], depth: usize) {
        let Some(text) = &mut self.text else { return };
        if text.len() + token.len() > MAX_LEN || token.contains(&RECORDS_MARK) {
            self.text = None;
            return;
        }
        // The white space between records would pile up.
        if token.trim_ascii().is_empty() && self.open.last().is_some_and(|open| open.holds_records)
        {
            return;
        }
        if depth > self.open.len() {
            self.open.push(OpenElement { start: text.len(), holds_records: false });
        }
        text.extend_from_slice(token);
        while self.open.len() > depth
            && let Some(closed) = self.open.pop()
        {
            if closed.holds_records || !self.keeps_siblings {
                text.truncate(closed.start);
            }
            if closed.holds_records && text.last() != Some(&RECORDS_MARK) {
                text.push(RECORDS_MARK);
            }
        }
    }

    #[inline]
    pub fn add_record(&mut self) {
        if let Some(text) = &mut self.text
            && text.last() != Some(&RECORDS_MARK)
        {
            text.push(RECORDS_MARK);
            for element in &mut self.open {
                element.holds_records = true;
            }
        }
    }
}
