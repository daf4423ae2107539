//! Elements that are records only where no other record stands inside them.
//!
//! `--each` writes one as `name?`, or as `name?child` if it must also have that child.

use recordmill_core::Window;

use super::is_named;
use super::token::{Stop, Token, Tokenizer};
use crate::SMALL_RECORD;

struct Fallback {
    name: String,
    /// Empty if none is needed.
    child: String,
}

pub struct Fallbacks {
    all: Vec<Fallback>,
    /// The last step of `--each`, whose other alternatives are always records.
    step: String,
    most_attributes: usize,
}

impl Fallbacks {
    pub fn new(each: &str, most_attributes: usize) -> Self {
        let step = each.rsplit('/').find(|step| !step.is_empty()).unwrap_or_default();
        let marked = step.split('|').filter_map(|one| one.split_once('?'));
        let all = marked.map(|(name, child)| Fallback { name: name.into(), child: child.into() });
        Self { all: all.collect(), step: step.into(), most_attributes }
    }

    fn find(&self, name: &[u8]) -> Option<&Fallback> {
        self.all.iter().find(|one| is_named(name, &one.name))
    }

    #[inline]
    pub fn includes(&self, name: &[u8]) -> bool {
        self.find(name).is_some()
    }

    /// Says whether the element whose start tag is at `start` is a record. Gives nothing if the
    /// window ends too early to tell.
    ///
    /// An element that shows no other record in its first MiB is one itself, so nothing is lost.
    #[cold]
    pub fn is_record(&self, window: Window<'_>, start: usize) -> Option<bool> {
        let limit = start + SMALL_RECORD;
        let input = &window.bytes[..window.bytes.len().min(limit)];
        let mut tokenizer = Tokenizer::new(input, self.most_attributes);
        // For each open element, its entry if it has one.
        let mut open: Vec<Option<&Fallback>> = Vec::new();
        let mut has_child = false;
        let mut at = start;
        while at < input.len() {
            let token;
            (token, at) = match tokenizer.next(input, at, false) {
                Ok(found) => found,
                Err(Stop::Unfinished) => break,
                Err(Stop::Malformed(..)) => return Some(false),
            };
            match token {
                Token::Start { name, empty } => {
                    let name = &input[name];
                    let own = self.find(name);
                    let needs_no_child = own.is_some_and(|own| own.child.is_empty());
                    let parent = open.last().copied().flatten();
                    let is_wanted_child = parent.is_some_and(|parent| {
                        !parent.child.is_empty() && is_named(name, &parent.child)
                    });
                    let is_inner_record = needs_no_child || is_named(name, &self.step);
                    if !open.is_empty() && is_inner_record || open.len() > 1 && is_wanted_child {
                        return Some(false);
                    }
                    has_child |= needs_no_child || is_wanted_child;
                    if !empty {
                        open.push(own);
                    }
                }
                Token::End(_) => _ = open.pop(),
                _ => {}
            }
            if open.is_empty() {
                return Some(has_child);
            }
        }
        if input.len() == limit {
            return Some(has_child);
        }
        window.last.then_some(false)
    }
}
