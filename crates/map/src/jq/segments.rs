//! Finds segments by their tag, at any depth or at one level.

use jaq_json::{Rc, Val};
use recordmill_definitions::idoc::IdocDefinitions;
use recordmill_definitions::schema::SegmentFields;

use crate::jq::values;

pub type List = Rc<Vec<Val>>;

/// A segment as a mapping sees it.
pub struct Segment<'a>(pub &'a Val);

impl SegmentFields for Segment<'_> {
    fn tag(&self) -> &[u8] {
        tag_of(self.0)
    }

    fn field(&self, key: &str) -> &[u8] {
        text_of(self.0, key)
    }
}

/// The text under a key, or nothing if there is none.
#[inline]
pub fn text_of<'a>(object: &'a Val, key: &str) -> &'a [u8] {
    let Val::Obj(members) = object else { return b"" };
    values::get(members, key).and_then(values::as_text).unwrap_or_default()
}

#[inline]
pub fn tag_of(segment: &Val) -> &[u8] {
    text_of(segment, "tag")
}

/// The `segments` of a record or segment.
#[inline]
pub fn children_of(holder: &Val) -> Option<&List> {
    let Val::Obj(members) = holder else { return None };
    match values::get(members, "segments") {
        Some(Val::Arr(items)) => Some(items),
        _ => None,
    }
}

/// The segments that a function is given: those of a record or segment, or a list itself.
pub fn list_of(input: &Val) -> Option<&List> {
    match input {
        Val::Arr(items) => Some(items),
        holder => children_of(holder),
    }
}

/// The segment with these children in place of its own.
pub fn with_children(segment: &Val, children: Vec<Val>) -> Val {
    match segment {
        Val::Obj(members) if !children.is_empty() || children_of(segment).is_some() => {
            let mut members = (**members).clone();
            if children.is_empty() {
                members.shift_remove(&values::text(b"segments"));
            } else {
                members.insert(values::text(b"segments"), Val::Arr(children.into()));
            }
            Val::obj(members)
        }
        other => other.clone(),
    }
}

/// The tag that a function looks for. For an IDoc, it stands for every name of the segment's type.
pub struct Wanted<'a> {
    pub tag: Val,
    pub definitions: Option<&'a IdocDefinitions>,
}

impl Wanted<'_> {
    #[inline]
    pub fn fits(&self, segment: &Val) -> bool {
        let Val::Obj(members) = segment else { return false };
        let Some(own) = values::get(members, "tag") else { return false };
        match (values::as_text(own), values::as_text(&self.tag)) {
            (Some(own), Some(wanted)) => {
                IdocDefinitions::is_same_segment(own, wanted, self.definitions)
            }
            _ => *own == self.tag,
        }
    }
}

/// The segments in a list, at any depth and in their order.
pub fn descendants(list: Option<&List>) -> impl Iterator<Item = Val> + use<> {
    let mut open: Vec<(List, usize)> = list.map(|list| (list.clone(), 0)).into_iter().collect();
    std::iter::from_fn(move || {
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
