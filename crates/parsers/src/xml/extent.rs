//! Finds where an element ends, by looking only at the tags of its own name.

use memchr::memmem::Finder;
use recordmill_core::Span;

use super::token::{Stop, Token, Tokenizer, in_name, special};

pub enum Extent {
    Ends(usize),
    /// No end was found. With the first start tag of the same name inside it.
    Open(Option<usize>),
}

/// The next place of a needle, searched for once however often it is asked.
struct Next {
    finder: Finder<'static>,
    found: Option<usize>,
}

impl Next {
    fn from(&mut self, input: &[u8], at: usize) -> usize {
        let search = || self.finder.find(&input[at..]).map_or(input.len(), |offset| at + offset);
        *self.found.insert(self.found.filter(|&found| found >= at).unwrap_or_else(search))
    }
}

pub struct Extents<'a> {
    input: &'a [u8],
    name: Finder<'static>,
    /// What these begin may hold text that looks like tags.
    specials: [Next; 2],
    /// How far the searches have come. They cannot go back.
    reached: usize,
}

impl<'a> Extents<'a> {
    pub fn new(input: &'a [u8]) -> Self {
        let specials =
            [b"<!", b"<?"].map(|needle| Next { finder: Finder::new(needle), found: None });
        Self { input, name: Finder::new(b""), specials, reached: 0 }
    }

    /// Follows the element `name`, whose start tag ends where `within` begins. If `shallow`, it
    /// gives up at a start tag of that name.
    pub fn of(
        &mut self,
        tokenizer: &mut Tokenizer<'_>,
        name: &[u8],
        within: Span,
        shallow: bool,
    ) -> Extent {
        if self.name.needle() != name {
            self.name = Finder::new(name).into_owned();
        }
        let (mut at, mut nested) = (within.start, None);
        if at < self.reached {
            self.specials.iter_mut().for_each(|next| next.found = None);
        }
        let (text, mut depth, mut hit) = (&self.input[..within.end], 1, 0);
        loop {
            self.reached = at;
            if hit < at + 1 {
                let Some(offset) = self.name.find(&text[at..]) else { return Extent::Open(nested) };
                hit = at + offset;
            }
            let section =
                self.specials.iter_mut().map(|next| next.from(self.input, at)).min().unwrap_or(hit);
            if section < hit {
                at = match special(text, section) {
                    Ok((_, end)) => end,
                    Err(Stop::Unfinished) => return Extent::Open(nested),
                    Err(Stop::Malformed(..)) => section + 2,
                };
                continue;
            }
            let after = hit + name.len();
            let tag = if text[..hit].ends_with(b"</") { hit - 2 } else { hit - 1 };
            at = after;
            if text[tag] != b'<' || text.get(after).is_some_and(|&byte| in_name(byte)) {
                continue;
            }
            match tokenizer.next(text, tag, false) {
                Ok((Token::End(_), end)) if depth == 1 => return Extent::Ends(end),
                Ok((Token::End(_), _)) => depth -= 1,
                Ok((Token::Start { .. }, _)) if shallow => return Extent::Open(Some(tag)),
                Ok((Token::Start { empty, .. }, _)) => {
                    (depth, nested) = (depth + usize::from(!empty), nested.or(Some(tag)))
                }
                Err(Stop::Unfinished) => return Extent::Open(nested),
                // The damage is the decoder's to report, but the tag still counts.
                _ if tag == hit - 1 && shallow => return Extent::Open(Some(tag)),
                _ if tag == hit - 1 => (depth, nested) = (depth + 1, nested.or(Some(tag))),
                _ if depth == 1 => return Extent::Ends(after),
                _ => depth -= 1,
            }
        }
    }
}
