//! Nests a flat message as its schema would have, so that a mapping gives the same result with and
//! without `--schema`.

use recordmill_definitions::schema::LoopFinder;
use recordmill_value::{Arena, Value, budget};

use super::loop_schemas::{LoopSchemas, envelope_version};
use super::segments::{MappedSegment, children_of, field_of, tag_of};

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
    let mut builder = TreeBuilder { arena, items: Vec::with_capacity(list.len().min(256)) };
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
        if let Some(len) = flat_body_len(rest)
            && let Some(id) = schemas.of_header(segment, group_version)
        {
            let (body, after) = rest.split_at(len);
            let (finder, message) = schemas.finder(id);
            builder.push_body(body, finder, message);
            rest = after;
        }
    }
    arena.lasting_array(&builder.items)
}

/// The number of segments before the message's end, unless one of them has children.
fn flat_body_len(list: &[Value<'_>]) -> Option<usize> {
    for (index, segment) in list.iter().enumerate() {
        if matches!(tag_of(segment).as_bytes(), b"UNH" | b"ST" | b"UNT" | b"SE") {
            return Some(index);
        }
        if children_of(segment).is_some() {
            return None;
        }
    }
    Some(list.len())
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
    /// Adds the segments of a message's body to `items`, each with its children.
    fn push_body(&mut self, body: &[Value<'a>], finder: &mut LoopFinder, message: usize) {
        let start = self.items.len();
        if self.push_in_order(body, finder, message).is_none() {
            self.items.truncate(start);
            let links = Links::new(&finder.parents(message, body.iter().map(MappedSegment)));
            self.push_siblings(links.first_at_top, body, &links);
        }
    }

    /// The fast path, for a body in which each loop's segments stand together. It gives `None` at a
    /// level that stands apart from its parent.
    fn push_in_order(
        &mut self,
        body: &[Value<'a>],
        finder: &mut LoopFinder,
        message: usize,
    ) -> Option<()> {
        // Where in `items` the latest segment of each depth stands.
        let mut open: Vec<usize> = Vec::with_capacity(16);
        finder.begin(message);
        for segment in body {
            let step = finder.step(&MappedSegment(segment));
            if step.is_detached {
                return None;
            }
            self.close_loops(&mut open, step.depth);
            open.push(self.items.len());
            self.items.push(segment.clone());
        }
        self.close_loops(&mut open, 0);
        Some(())
    }

    /// Ends the open segments from `depth` inward.
    #[inline(always)]
    fn close_loops(&mut self, open: &mut Vec<usize>, depth: usize) {
        while open.len() > depth
            && let Some(parent) = open.pop()
        {
            if parent + 1 < self.items.len() {
                self.adopt(parent);
            }
        }
    }

    /// Makes the items after `parent` its children.
    fn adopt(&mut self, parent: usize) {
        if let Some(own) = self.items[parent].as_object() {
            let children = self.arena.lasting_array(&self.items[parent + 1..]);
            let mut subtree = self.arena.lasting_object(own.len() + 1);
            for member in own.iter().filter(|member| member.key != "segments") {
                subtree.push(member.key, &member.value);
            }
            subtree.push("segments", &children);
            self.items[parent] = subtree.finish();
        }
        self.items.truncate(parent + 1);
    }

    /// Adds a segment and the siblings after it to `items`, each with its children.
    fn push_siblings(&mut self, first: Option<u32>, body: &[Value<'a>], links: &Links) {
        budget::descend();
        let mut next = first;
        while let Some(index) = next {
            let parent = self.items.len();
            self.items.push(body[index as usize].clone());
            if let Some(child) = links.first_child[index as usize] {
                self.push_siblings(Some(child), body, links);
                self.adopt(parent);
            }
            next = links.next_sibling[index as usize];
        }
    }
}
