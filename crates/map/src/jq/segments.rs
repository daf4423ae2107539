//! Reads the tags and children of segments, as they stand in jaq's values.

use std::iter;

use jaq_json::{Rc, Val};
use recordmill_definitions::idoc::IdocDefinitions;
use recordmill_definitions::schema::SegmentFields;

use super::values;

pub type SegmentList = Rc<Vec<Val>>;

/// Lets schemas read the fields of a segment that is a jaq value.
pub struct MappedSegment<'a>(pub &'a Val);

impl SegmentFields for MappedSegment<'_> {
    fn tag(&self) -> &[u8] {
        tag_of(self.0)
    }

    fn field(&self, key: &str) -> &[u8] {
        text_of(self.0, key)
    }
}

/// The text under a key, which is empty if there is none.
#[inline]
pub fn text_of<'a>(object: &'a Val, key: &str) -> &'a [u8] {
    values::member(object, key).and_then(values::as_text).unwrap_or_default()
}

#[inline]
pub fn tag_of(segment: &Val) -> &[u8] {
    text_of(segment, "tag")
}

/// The `segments` of a record or segment.
#[inline]
pub fn children_of(parent: &Val) -> Option<&SegmentList> {
    match values::member(parent, "segments") {
        Some(Val::Arr(items)) => Some(items),
        _ => None,
    }
}

/// The segments that a function is given: those of a record or segment, or a list itself.
pub fn segments_of(input: &Val) -> Option<&SegmentList> {
    match input {
        Val::Arr(items) => Some(items),
        parent => children_of(parent),
    }
}

/// A copy of the segment with these children in place of its own.
pub fn with_children(segment: &Val, children: Vec<Val>) -> Val {
    let Val::Obj(members) = segment else { return segment.clone() };
    if children.is_empty() && children_of(segment).is_none() {
        return segment.clone();
    }
    let mut members = (**members).clone();
    let key = values::text(b"segments");
    if children.is_empty() {
        members.shift_remove(&key);
    } else {
        members.insert(key, Val::Arr(children.into()));
    }
    Val::obj(members)
}

/// The tag that a function looks for. For an IDoc, it stands for every name of the segment's type.
pub struct WantedTag<'a> {
    pub tag: Val,
    pub definitions: Option<&'a IdocDefinitions>,
}

impl WantedTag<'_> {
    #[inline]
    pub fn matches(&self, segment: &Val) -> bool {
        let Some(tag) = values::member(segment, "tag") else { return false };
        match (values::as_text(tag), values::as_text(&self.tag)) {
            (Some(tag), Some(wanted)) => {
                IdocDefinitions::is_same_segment(tag, wanted, self.definitions)
            }
            _ => *tag == self.tag,
        }
    }
}

/// The segments in a list, at any depth and in document order.
pub fn descendants(list: Option<&SegmentList>) -> impl Iterator<Item = Val> + use<> {
    // The lists that are being walked, outermost first, each with the index of its next segment.
    let mut open = match list {
        Some(list) => vec![(list.clone(), 0)],
        None => Vec::new(),
    };
    iter::from_fn(move || {
        loop {
            let (items, next) = open.last_mut()?;
            let Some(segment) = items.get(*next).cloned() else {
                open.pop();
                continue;
            };
            *next += 1;
            if let Some(children) = children_of(&segment) {
                open.push((children.clone(), 0));
            }
            if matches!(segment, Val::Obj(_)) {
                return Some(segment);
            }
        }
    })
}
