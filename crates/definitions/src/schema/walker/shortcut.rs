//! The walker's fast path: a cache of the steps that need no search.
//!
//! From a given node, most tags always lead to the same child, past nothing that is required. Such
//! a step rests on the schema alone. So it never chooses by a qualifier, and never enters or leaves
//! a level, which may stand anywhere. Debug builds compare each shortcut with the search.

use super::{ChildPlace, ElementReader, LoopWalker, SegmentPlace};
use crate::schema::message::Schemas;

/// The cache has two to this power entries. A new one replaces any other with its hash.
const CACHE_BITS: u32 = 9;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct ShortcutKey {
    message: u32,
    from_node: u32,
    tag: u32,
}

impl ShortcutKey {
    /// The key's place in the cache, by Fibonacci hashing.
    #[inline(always)]
    fn slot(self) -> usize {
        let hash = self.tag.wrapping_add(self.from_node << 24).wrapping_mul(0x9E37_79B1);
        (hash >> (u32::BITS - CACHE_BITS)) as usize
    }
}

#[derive(Clone, Copy, Default)]
pub(super) struct Shortcut {
    key: ShortcutKey,
    /// How many loops end with the step.
    closed_loops: u8,
    /// The child's position in its loop, its node, and the index of its definition.
    position: u8,
    node: u32,
    segment: u32,
    /// How often the child may come. It is 0 if the step needs a search.
    max: u32,
    opens_loop: bool,
}

impl LoopWalker {
    /// Returns `None`, with the walker where it was, if the step needs a search.
    #[inline(always)]
    pub(super) fn step_by_shortcut(
        &mut self,
        schemas: &Schemas,
        tag: u32,
        read: ElementReader<'_>,
    ) -> Option<SegmentPlace> {
        let key = ShortcutKey { message: self.message as u32, from_node: self.latest, tag };
        if self.shortcuts.get(key.slot()).is_none_or(|cached| cached.key != key) {
            self.learn_shortcut(schemas, key);
        }
        let shortcut = self.shortcuts[key.slot()];
        let depth = self.loops.len() - 1 - usize::from(shortcut.closed_loops);
        let node = shortcut.node as usize;
        let bit = 1 << shortcut.position;
        let earlier_count = if self.loops[depth].seen & bit == 0 { 0 } else { self.counts[node] };
        if earlier_count >= shortcut.max {
            return None;
        }
        debug_assert_eq!(
            self.find_ahead(schemas, tag, Some(read)),
            Some(ChildPlace { depth, position: shortcut.position.into() })
        );

        let open = &mut self.loops[depth];
        open.cursor = shortcut.position.into();
        open.seen |= bit;
        self.counts[node] = earlier_count + 1;
        self.latest = shortcut.node;
        self.loops.truncate(depth + 1);
        if shortcut.opens_loop {
            self.open_loop(node);
        }
        Some(SegmentPlace { depth, definition: Some(shortcut.segment as usize) })
    }

    /// Caches the shortcut for `key`, or that there is none.
    #[cold]
    fn learn_shortcut(&mut self, schemas: &Schemas, key: ShortcutKey) {
        let shortcut =
            self.find_shortcut(schemas, key).unwrap_or(Shortcut { key, ..Shortcut::default() });
        self.shortcuts.resize(1 << CACHE_BITS, Shortcut::default());
        self.shortcuts[key.slot()] = shortcut;
    }

    fn find_shortcut(&self, schemas: &Schemas, key: ShortcutKey) -> Option<Shortcut> {
        let nodes = self.nodes(schemas);
        let level_tag = schemas.messages[self.message].level_tag;
        if Some(key.tag) == level_tag {
            return None;
        }
        // In each loop, this child has certainly come, so it may be passed even if it is required.
        let mut current = self.latest as usize;
        for (closed_loops, open) in (0..u8::MAX).zip(self.loops.iter().rev()) {
            let children = &nodes[open.node].children;
            for (position, &child) in children.iter().enumerate().skip(open.cursor as usize) {
                let node = &nodes[child];
                if node.tag == key.tag {
                    let is_certain = schemas.segments[node.segment].qualifier.is_none()
                        && usize::from(node.run_start) == position
                        && !node.unused;
                    return is_certain.then_some(Shortcut {
                        key,
                        closed_loops,
                        position: position as u8,
                        node: child as u32,
                        segment: node.segment as u32,
                        max: node.max,
                        opens_loop: !node.children.is_empty(),
                    });
                }
                if node.required && child != current {
                    return None;
                }
            }
            if Some(nodes[open.node].tag) == level_tag {
                return None;
            }
            current = open.node;
        }
        None
    }
}
