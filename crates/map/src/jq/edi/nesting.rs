//! Nests a flat message as its schema would have, so that a mapping gives the same result with and
//! without `--schema`.

use recordmill_value::{Arena, Value, budget};

use super::loop_schemas::{LoopSchemas, envelope_version};
use super::segments::{children_of, field_of, tag_of};

#[inline]
pub fn is_header(segment: &Value<'_>) -> bool {
    matches!(tag_of(segment).as_bytes(), b"UNH" | b"ST")
}

pub fn is_flat(list: &[Value<'_>]) -> bool {
    list.iter().all(|segment| children_of(segment).is_none())
}

/// The list with each flat message in it nested by its schema.
pub fn nest<'a>(
    list: &[Value<'a>],
    record: &Value<'a>,
    schemas: &mut LoopSchemas,
    arena: &'a Arena,
) -> Value<'a> {
    budget::spend(8 * list.len());
    let mut builder = TreeBuilder { arena, items: Vec::with_capacity(40) };
    let mut group_version = envelope_version(record);
    let mut rest = list;
    while let Some((segment, after)) = rest.split_first() {
        builder.items.push(segment.clone());
        rest = after;
        if tag_of(segment) == "GS" {
            group_version = field_of(segment, "GS08");
        }
        if !is_header(segment) {
            continue;
        }
        let is_end = |segment: &Value<'_>| {
            matches!(tag_of(segment).as_bytes(), b"UNH" | b"ST" | b"UNT" | b"SE")
        };
        let (body, after) = rest.split_at(rest.iter().position(is_end).unwrap_or(rest.len()));
        if is_flat(body)
            && let Some(id) = schemas.of_header(segment, group_version)
        {
            let links = Links::new(&schemas.parents(id, body));
            builder.push_siblings(links.first_at_top, body, &links);
            rest = after;
        }
    }
    arena.lasting_array(&builder.items)
}

/// A tree of segments, by their indexes.
struct Links {
    first_at_top: Option<u32>,
    first_child: Vec<Option<u32>>,
    next_sibling: Vec<Option<u32>>,
}

impl Links {
    fn new(parents: &[Option<usize>]) -> Self {
        let mut first_at_top = None;
        let mut first_child = vec![None; parents.len()];
        let mut next_sibling = vec![None; parents.len()];
        for (index, parent) in parents.iter().enumerate().rev() {
            let first = parent.map_or(&mut first_at_top, |parent| &mut first_child[parent]);
            next_sibling[index] = first.replace(index as u32);
        }
        Self { first_at_top, first_child, next_sibling }
    }
}

struct TreeBuilder<'a> {
    arena: &'a Arena,
    /// The segments of the lists that are open.
    items: Vec<Value<'a>>,
}

impl<'a> TreeBuilder<'a> {
    /// Adds a segment and the siblings after it to `items`, each with its children.
    fn push_siblings(&mut self, first: Option<u32>, body: &[Value<'a>], links: &Links) {
        budget::descend();
        let mut next = first;
        while let Some(index) = next {
            let segment = &body[index as usize];
            let subtree = match (links.first_child[index as usize], segment.as_object()) {
                (Some(child), Some(own)) => {
                    let start = self.items.len();
                    self.push_siblings(Some(child), body, links);
                    let children = self.arena.lasting_array(&self.items[start..]);
                    self.items.truncate(start);
                    let mut subtree = self.arena.lasting_object(own.len() + 1);
                    for member in own.iter().filter(|member| member.key != "segments") {
                        subtree.push(member.key, &member.value);
                    }
                    subtree.push("segments", &children);
                    subtree.finish()
                }
                _ => segment.clone(),
            };
            self.items.push(subtree);
            next = links.next_sibling[index as usize];
        }
    }
}
