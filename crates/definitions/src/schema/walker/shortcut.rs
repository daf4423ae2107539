//! The walker's fast path: a cache of the steps that need no search.
//!
//! From a given node, most tags always lead to the same child, past nothing that is required. Such
//! a step rests on the schema alone. So it never chooses by a qualifier, and never enters or leaves
//! a level, which may stand anywhere. Debug builds compare each shortcut with the search.

use super::{ChildPlace, LoopWalker, SegmentPlace};
use crate::schema::message::Schemas;

/// The cache has two to this power entries. A new one replaces any other with its hash.
const CACHE_BITS: u32 = 9;
const CACHE_LEN: usize = 1 << CACHE_BITS;

pub(super) type ShortcutCache = Box<[Shortcut; CACHE_LEN]>;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct ShortcutKey {
    /// The message and the node from which the step is taken, in one word.
    from: u64,
    tag: u32,
}

impl ShortcutKey {
    /// The key's place in the cache.
    #[inline(always)]
    fn slot(self) -> usize {
        let hash = self.tag.wrapping_mul(0x9E37_79B1) >> (u32::BITS - CACHE_BITS);
        // The node comes last, since each step must wait for it.
        (hash as usize + self.from as u32 as usize) % CACHE_LEN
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
    /// The position as a set.
    bit: u128,
    /// How often the child may come. It is 0 if the step needs a search.
    max: u32,
    opens_loop: bool,
}

impl LoopWalker {
    /// Takes a step that can have no fault. Returns `None`, with the walker where it was, if the
    /// segment needs [`Self::step`].
    #[inline(always)]
    pub fn step_by_shortcut(&mut self, schemas: &Schemas, tag: u32) -> Option<SegmentPlace> {
        let key = self.shortcut_key(tag);
        let is_known = self.shortcuts.as_ref().is_some_and(|cache| cache[key.slot()].key == key);
        if !is_known && !self.skips_loops {
            self.learn_shortcut(schemas, key);
        }
        let searched =
            if cfg!(debug_assertions) { self.find_ahead(schemas, tag, None) } else { None };
        let place = self.step_by_known_shortcut(tag)?;
        debug_assert_eq!(
            searched,
            Some(ChildPlace {
                depth: place.depth,
                position: self.loops[place.depth].cursor as usize
            })
        );
        Some(place)
    }

    /// Works as [`Self::step_by_shortcut`] does, but only for a step that is already cached.
    #[inline(always)]
    pub fn step_by_known_shortcut(&mut self, tag: u32) -> Option<SegmentPlace> {
        let key = self.shortcut_key(tag);
        let shortcut = &self.shortcuts.as_ref()?[key.slot()];
        if shortcut.key != key || self.skips_loops {
            return None;
        }
        let depth = self.loops.len().wrapping_sub(1 + usize::from(shortcut.closed_loops));
        let open = self.loops.get_mut(depth)?;
        let count = self.counts.get_mut(shortcut.node as usize)?;
        let earlier_count = if open.seen & shortcut.bit != 0 { *count } else { 0 };
        if earlier_count >= shortcut.max {
            return None;
        }
        open.cursor = shortcut.position.into();
        open.seen |= shortcut.bit;
        *count = earlier_count + 1;
        self.latest = shortcut.node;
        self.loops.truncate(depth + 1);
        let definition = Some(shortcut.segment as usize);
        if shortcut.opens_loop {
            self.open_loop(shortcut.node as usize);
        }
        Some(SegmentPlace { depth, definition })
    }

    #[inline(always)]
    fn shortcut_key(&self, tag: u32) -> ShortcutKey {
        ShortcutKey { from: (self.message as u64) << 32 | u64::from(self.latest), tag }
    }

    /// Caches the shortcut for `key`, or that there is none.
    #[cold]
    fn learn_shortcut(&mut self, schemas: &Schemas, key: ShortcutKey) {
        let shortcut =
            self.find_shortcut(schemas, key).unwrap_or(Shortcut { key, ..Shortcut::default() });
        let cache =
            self.shortcuts.get_or_insert_with(|| Box::new([Shortcut::default(); CACHE_LEN]));
        cache[key.slot()] = shortcut;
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
                        bit: 1 << position,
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
