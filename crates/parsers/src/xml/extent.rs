//! Finds where an element ends, by looking only at the tags of its own name.
//!
//! This is the framer's hot loop. It is a substring search, and checks nothing else.

use memchr::memmem::Finder;
use recordmill_core::Span;

use super::token::{TokenError, XmlToken, XmlTokenizer, is_name_byte, special_token};

pub enum ElementEnd {
    /// The offset after the end tag.
    At(usize),
    /// `nested` is the first start tag of the same name inside the element.
    NotFound { nested: Option<usize> },
}

/// What a search does at a start tag of the element's own name.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum OnNested {
    Follow,
    GiveUp,
}

/// The next place of a needle, which is searched for once however often it is asked for.
struct CachedSearch {
    finder: Finder<'static>,
    found: Option<usize>,
}

impl CachedSearch {
    /// The next match from `at` on, or else the input's length.
    #[inline]
    fn next(&mut self, input: &[u8], at: usize) -> usize {
        match self.found {
            Some(found) if found >= at => found,
            _ => {
                let found =
                    self.finder.find(&input[at..]).map_or(input.len(), |offset| at + offset);
                *self.found.insert(found)
            }
        }
    }
}

pub struct EndTagSearch<'a> {
    input: &'a [u8],
    name: Finder<'static>,
    /// For `<!` and `<?`. What they begin may hold text that looks like tags.
    sections: [CachedSearch; 2],
    /// How far those searches have come. Their results do not hold before that.
    reached: usize,
}

impl<'a> EndTagSearch<'a> {
    pub fn new(input: &'a [u8]) -> Self {
        let sections =
            [b"<!", b"<?"].map(|needle| CachedSearch { finder: Finder::new(needle), found: None });
        Self { input, name: Finder::new(b""), sections, reached: 0 }
    }

    /// Follows the element `name`, whose start tag ends where `within` begins.
    pub fn find_end(
        &mut self,
        tokenizer: &mut XmlTokenizer<'_>,
        name: &[u8],
        within: Span,
        on_nested: OnNested,
    ) -> ElementEnd {
        if self.name.needle() != name {
            self.name = Finder::new(name).into_owned();
        }
        if within.start < self.reached {
            for search in &mut self.sections {
                search.found = None;
            }
        }
        let text = &self.input[..within.end];
        let mut at = within.start;
        let mut depth = 1;
        let mut nested = None;
        // Where the name stands next.
        let mut hit = 0;
        loop {
            self.reached = at;
            if hit <= at {
                let Some(offset) = self.name.find(&text[at..]) else {
                    return ElementEnd::NotFound { nested };
                };
                hit = at + offset;
            }
            let [declarations, instructions] = &mut self.sections;
            let section = declarations.next(self.input, at).min(instructions.next(self.input, at));
            if section < hit {
                at = match special_token(text, section) {
                    Ok((_, end)) => end,
                    Err(TokenError::Unfinished) => return ElementEnd::NotFound { nested },
                    Err(TokenError::Malformed(..)) => section + 2,
                };
                continue;
            }

            at = hit + name.len();
            let is_end_tag = text[..hit].ends_with(b"</");
            let tag = if is_end_tag { hit - 2 } else { hit - 1 };
            if text[tag] != b'<' || text.get(at).is_some_and(|&byte| is_name_byte(byte)) {
                continue;
            }
            let (is_empty, tag_end) = match tokenizer.next(text, tag, false) {
                Ok((token, end)) => (matches!(token, XmlToken::Start { is_empty: true, .. }), end),
                Err(TokenError::Unfinished) => return ElementEnd::NotFound { nested },
                // The damage is the decoder's to report, but the tag still counts.
                Err(TokenError::Malformed(..)) => (false, at),
            };
            if is_end_tag {
                depth -= 1;
                if depth == 0 {
                    return ElementEnd::At(tag_end);
                }
            } else if on_nested == OnNested::GiveUp {
                return ElementEnd::NotFound { nested: Some(tag) };
            } else {
                nested.get_or_insert(tag);
                if !is_empty {
                    depth += 1;
                }
            }
        }
    }
}
