//! The walker's fast path: a cache of the steps that need no search.
//!
//! From a given node, most tags always lead to the same child, past nothing that is required. Such
//! a step rests on the schema alone. So it never chooses by a qualifier, and never enters or leaves
//! a level, which may stand anywhere. Debug builds compare each shortcut with the search.

use std::mem;

use super::{ChildPlace, LoopWalker, SegmentPlace};
use crate::schema::message::Schemas;

/// The cache has two to this power entries. A new one moves any other with its hash to the
/// neighbouring slot.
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

/// A segment in a run. The caller gives its tag, and [`LoopWalker::take_known_steps`] its place.
#[derive(Clone, Copy, Default)]
pub struct RunStep {
    pub tag: u32,
    pub depth: u32,
    pub definition: u32,
}

impl LoopWalker {
    /// Takes a step that can have no fault. Returns `None`, with the walker where it was, if the
    /// segment needs [`Self::step`].
    #[inline(always)]
    pub fn step_by_shortcut(&mut self, schemas: &Schemas, tag: u32) -> Option<SegmentPlace> {
        if self.known_shortcut(tag).is_none() && !self.skips_loops {
            self.learn_shortcut(schemas, self.shortcut_key(tag));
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
        let shortcut = *self.known_shortcut(tag)?;
        let depth = self.follow(&shortcut)?;
        Some(SegmentPlace { depth, definition: Some(shortcut.segment as usize) })
    }

    #[inline(always)]
    fn known_shortcut(&self, tag: u32) -> Option<&Shortcut> {
        let key = self.shortcut_key(tag);
        let cache = self.shortcuts.as_ref().filter(|_| !self.skips_loops)?;
        let shortcut = &cache[key.slot()];
        if shortcut.key == key {
            return Some(shortcut);
        }
        Some(&cache[key.slot() ^ 1]).filter(|neighbour| neighbour.key == key)
    }

    /// Returns the segment's depth. Gives `None`, with the walker where it was, if the child may not
    /// come again.
    #[inline(always)]
    fn follow(&mut self, shortcut: &Shortcut) -> Option<usize> {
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
        if shortcut.opens_loop {
            self.open_loop(shortcut.node as usize);
        }
        Some(depth)
    }

    /// Takes the steps of `run` up to the first that is not cached, and returns their number.
    #[inline(never)]
    pub fn take_known_steps(&mut self, run: &mut [RunStep]) -> usize {
        let mut taken = 0;
        while let Some(step) = run.get_mut(taken)
            && let Some(&shortcut) = self.known_shortcut(step.tag)
            && let Some(depth) = self.follow(&shortcut)
        {
            step.depth = depth as u32;
            step.definition = shortcut.segment;
            taken += 1;
            if shortcut.opens_loop && self.counts[shortcut.node as usize] > 1 {
                taken += self.take_repeated_loops(run, taken, &shortcut);
            }
        }
        taken
    }

    /// Takes whole loops whose tags are those of the loop before, as most line items are, and returns
    /// the number of their steps. The step before `next` must have opened the loop anew, by `shortcut`.
    ///
    /// Each such loop ends with the opening of the next, so only the count of the loops changes. Steps
    /// beyond those that it takes may get places too, which count for nothing.
    #[inline(always)]
    fn take_repeated_loops(
        &mut self,
        run: &mut [RunStep],
        next: usize,
        shortcut: &Shortcut,
    ) -> usize {
        let Some((opening, earlier)) = run[..next].split_last() else { return 0 };
        let Some(earlier_opening) = earlier.iter().rposition(|step| step.depth <= opening.depth)
        else {
            return 0;
        };
        // A count above 1 may come from a loop that was out of order, and not from the one just before.
        let RunStep { tag, depth, .. } = earlier[earlier_opening];
        if (tag, depth) != (opening.tag, opening.depth) {
            return 0;
        }
        let loop_len = earlier.len() - earlier_opening;
        let count = &mut self.counts[shortcut.node as usize];
        let loops_left = (shortcut.max - *count) as usize;
        let max_end = run.len().min(loops_left.saturating_mul(loop_len).saturating_add(next));
        let mut end = next;
        while end < max_end && run[end].tag == run[end - loop_len].tag {
            run[end] = run[end - loop_len];
            end += 1;
        }
        let loops = (end - next) as u32 / loop_len as u32;
        *count += loops;
        loops as usize * loop_len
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
        let earlier = mem::replace(&mut cache[key.slot()], shortcut);
        if earlier.key != ShortcutKey::default() {
            cache[key.slot() ^ 1] = earlier;
        }
    }

    fn find_shortcut(&self, schemas: &Schemas, key: ShortcutKey) -> Option<Shortcut> {
        let nodes = self.nodes(schemas);
        let level_tag = schemas.messages[self.message].level_tag;
        // A level without children in the schema opens a loop only if its parent is known.
        let latest = &nodes[self.latest as usize];
        let is_after_bare_level = Some(latest.tag) == level_tag && latest.children.is_empty();
        if Some(key.tag) == level_tag || is_after_bare_level {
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
