//! Elements that are records only where no other record stands inside them.
//!
//! `--each` writes one as `name?`, or as `name?child` if it must also have that child.

use recordmill_core::Window;

use super::names::is_named;
use super::token::{TokenError, XmlToken, XmlTokenizer};
use crate::SMALL_RECORD;

struct FallbackRule {
    name: String,
    /// The child that the element must have. It is empty if none is needed.
    child: String,
}

pub struct FallbackRecords {
    rules: Vec<FallbackRule>,
    /// The last step of `--each`, whose other alternatives are always records.
    step: String,
    max_attributes: usize,
}

impl FallbackRecords {
    pub fn new(each: &str, max_attributes: usize) -> Self {
        let step = each.rsplit('/').find(|step| !step.is_empty()).unwrap_or_default();
        let marked = step.split('|').filter_map(|alternative| alternative.split_once('?'));
        let rules =
            marked.map(|(name, child)| FallbackRule { name: name.into(), child: child.into() });
        Self { rules: rules.collect(), step: step.into(), max_attributes }
    }

    fn find(&self, name: &[u8]) -> Option<&FallbackRule> {
        self.rules.iter().find(|rule| is_named(name, &rule.name))
    }

    #[inline]
    pub fn includes(&self, name: &[u8]) -> bool {
        self.find(name).is_some()
    }

    /// Says whether the element whose start tag is at `start` is a record. Returns `None` if the
    /// window ends too early to tell.
    ///
    /// An element that shows no other record in its first MiB is one itself, so nothing is lost.
    #[cold]
    pub fn is_record(&self, window: Window<'_>, start: usize) -> Option<bool> {
        let limit = start + SMALL_RECORD;
        let input = &window.bytes[..window.bytes.len().min(limit)];
        let mut tokenizer = XmlTokenizer::new(input, self.max_attributes);
        // For each open element, its rule if it has one.
        let mut open: Vec<Option<&FallbackRule>> = Vec::new();
        let mut has_child = false;
        let mut at = start;
        while at < input.len() {
            let (token, next) = match tokenizer.next(input, at, false) {
                Ok(found) => found,
                Err(TokenError::Unfinished) => break,
                Err(TokenError::Malformed(..)) => return Some(false),
            };
            at = next;
            match token {
                XmlToken::Start { name, is_empty } => {
                    let name = &input[name];
                    let rule = self.find(name);
                    let needs_no_child = rule.is_some_and(|rule| rule.child.is_empty());
                    let parent = open.last().copied().flatten();
                    let is_wanted_child = parent.is_some_and(|parent| {
                        !parent.child.is_empty() && is_named(name, &parent.child)
                    });
                    let is_inner_record = needs_no_child || is_named(name, &self.step);
                    if !open.is_empty() && is_inner_record || open.len() > 1 && is_wanted_child {
                        return Some(false);
                    }
                    has_child |= needs_no_child || is_wanted_child;
                    if !is_empty {
                        open.push(rule);
                    }
                }
                XmlToken::End(_) => {
                    open.pop();
                }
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
