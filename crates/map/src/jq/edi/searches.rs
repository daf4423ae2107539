//! Remembers what has been found in a record's long lists.
//!
//! A mapping may ask for a header's segment in each line, which would search the message each time.

use recordmill_value::Value;

use crate::jq::eval::{Context, Outcome};

/// Searching a shorter list again is faster than looking for an earlier result.
const MIN_LIST_LEN: usize = 128;
const MAX_SEARCHES: usize = 32;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SearchKind {
    FirstSegment,
    FirstOwnSegment,
    OwnSegments,
}

pub struct Search<'a> {
    kind: SearchKind,
    list: Value<'a>,
    arguments: Vec<Value<'a>>,
    found: Value<'a>,
}

/// The earlier result of the same search in this very list, or else that of calling `search`.
#[inline]
pub fn remembered<'a>(
    run: &Context<'a>,
    kind: SearchKind,
    list: &Value<'a>,
    arguments: &[Value<'a>],
    search: impl FnOnce() -> Outcome<'a>,
) -> Outcome<'a> {
    if list.as_array().is_none_or(|items| items.len() < MIN_LIST_LEN) {
        return search();
    }
    let is_same = |earlier: &&Search<'a>| {
        earlier.kind == kind
            && earlier.list.is_identical(list)
            && earlier.arguments.len() == arguments.len()
            && earlier.arguments.iter().zip(arguments).all(|(a, b)| a.equals(b))
    };
    if let Some(earlier) = run.loops.borrow().searches.iter().find(is_same) {
        return Ok(earlier.found.clone());
    }
    let found = search()?;
    let searches = &mut run.loops.borrow_mut().searches;
    if searches.len() < MAX_SEARCHES {
        searches.push(Search {
            kind,
            list: list.clone(),
            arguments: arguments.into(),
            found: found.clone(),
        });
    }
    Ok(found)
}
