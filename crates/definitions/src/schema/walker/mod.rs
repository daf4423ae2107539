//! Finds each segment's place in its message's loops.
//!
//! The walker keeps a stack of the open loops, with the message itself at depth 0. A segment goes
//! to the nearest place ahead: in the innermost loop if that has one, or else further out. A loop's
//! children are known by their positions in it, and sets of them are the bits of a `u128`.
//!
//! Most steps are looked up in a cache (`shortcut`). The others take the `search`, which alone
//! reports `faults`. An HL or CPS goes where its parent's number says (`by_parent`).

mod by_parent;
mod faults;
mod search;
mod shortcut;

use std::mem;

use serde::{Deserialize, Serialize};

use super::levels::LevelNumbers;
use super::message::{Schemas, StructureNode, pack_tag};
use crate::edi::ElementPosition;
pub use faults::StructureFault;
pub use shortcut::RunStep;
use shortcut::ShortcutCache;

/// Replaces the buffer's content with the value at a position of the present segment.
pub type ElementReader<'a> = &'a mut dyn FnMut(ElementPosition, &mut Vec<u8>);

/// Where a segment stands in its message.
#[derive(Clone, Copy)]
pub struct SegmentPlace {
    /// How many loops are open around it.
    pub depth: usize,
    /// Its index in [`Schemas::segments`], if the schema has a place for it.
    pub definition: Option<usize>,
}

/// An open loop, or the message itself.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct OpenLoop {
    node: usize,
    /// The position of the first child that may still come.
    cursor: u32,
    /// A bit for each child that has come.
    seen: u128,
    /// The level's number as a key, if an HL or CPS has opened the loop.
    #[serde(rename = "id")]
    level_id: u64,
}

/// A child of one of the open loops.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct ChildPlace {
    depth: usize,
    position: usize,
}

/// Call [`LoopWalker::begin`] for each message, [`LoopWalker::step`] for each segment between its
/// header and trailer, and then [`LoopWalker::end`], always with the same schemas.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct LoopWalker {
    message: usize,
    /// It is empty between messages.
    #[serde(rename = "frames")]
    loops: Vec<OpenLoop>,
    /// By node, how often it has come. A count holds only if the node's open loop has seen it.
    counts: Vec<u32>,
    #[serde(rename = "most_depth")]
    max_depth: usize,
    /// The node of the latest segment that had a place.
    latest: u32,
    #[serde(default)]
    levels: LevelNumbers,
    /// Whether a loop of this message has come without the loop around it. Shortcuts then no longer
    /// hold.
    #[serde(default)]
    skips_loops: bool,
    /// Whether the latest segment is a level that was put at the top, since its parent is closed.
    #[serde(skip)]
    is_detached: bool,
    /// Whether the latest segment suggests that the segment which opens a detail loop is lost.
    #[serde(skip)]
    is_loop_start_missing: bool,
    #[serde(skip)]
    shortcuts: Option<ShortcutCache>,
    /// The value that was read last.
    #[serde(skip)]
    value: Vec<u8>,
}

impl LoopWalker {
    pub fn begin(&mut self, schemas: &Schemas, message: usize, max_depth: usize) {
        self.message = message;
        self.max_depth = max_depth;
        self.latest = 0;
        self.loops.clear();
        self.levels.clear();
        self.skips_loops = false;
        self.is_detached = false;
        self.is_loop_start_missing = false;
        self.counts.resize(self.nodes(schemas).len(), 0);
        self.open_loop(0);
    }

    /// Places the next segment, and adds to `faults` what is wrong with its place.
    #[inline(always)]
    pub fn step(
        &mut self,
        schemas: &Schemas,
        tag: &[u8],
        read: ElementReader<'_>,
        faults: &mut Vec<StructureFault>,
    ) -> SegmentPlace {
        match self.step_by_shortcut(schemas, pack_tag(tag)) {
            Some(place) => place,
            None => self.step_by_search(schemas, tag, read, faults),
        }
    }

    /// Ends the message, and adds to `faults` what it lacks.
    pub fn end(&mut self, schemas: &Schemas, faults: &mut Vec<StructureFault>) {
        self.close_loops(schemas, 0, faults);
    }

    /// Whether a message has begun and not ended.
    #[inline]
    pub fn is_walking(&self) -> bool {
        !self.loops.is_empty()
    }

    /// Whether the latest segment is a level that has yet to be moved under its parent.
    #[inline(always)]
    pub fn take_detached(&mut self) -> bool {
        mem::take(&mut self.is_detached)
    }

    /// Whether the latest segment suggests that a claim, line item or level has lost its first
    /// segment. The loops that follow may then stand under the wrong one.
    #[inline]
    pub fn take_missing_loop_start(&mut self) -> bool {
        mem::take(&mut self.is_loop_start_missing)
    }

    /// Whether the latest segment with a place opens a loop of this name, in upper or lower case.
    #[inline]
    pub fn has_opened(&self, schemas: &Schemas, name: &str) -> bool {
        self.nodes(schemas)[self.latest as usize].loop_name.eq_ignore_ascii_case(name)
    }

    /// The name of the loop that the latest segment with a place opens or stands in.
    pub fn loop_name<'a>(&self, schemas: &'a Schemas) -> &'a str {
        let name = &self.nodes(schemas)[self.latest as usize].loop_name;
        if name.is_empty() { self.innermost_loop_name(schemas) } else { name }
    }

    fn innermost_loop_name<'a>(&self, schemas: &'a Schemas) -> &'a str {
        self.loops.last().map_or("", |open| &self.nodes(schemas)[open.node].loop_name)
    }

    #[inline(always)]
    fn nodes<'a>(&self, schemas: &'a Schemas) -> &'a [StructureNode] {
        &schemas.messages[self.message].nodes
    }

    #[inline(always)]
    fn node_at(&self, schemas: &Schemas, place: ChildPlace) -> usize {
        self.nodes(schemas)[self.loops[place.depth].node].children[place.position]
    }

    /// Moves on to a child of an open loop, and returns its node.
    #[inline(always)]
    fn enter(
        &mut self,
        schemas: &Schemas,
        place: ChildPlace,
        faults: &mut Vec<StructureFault>,
    ) -> usize {
        let ChildPlace { depth, position } = place;
        self.close_loops(schemas, depth + 1, faults);
        let child = self.node_at(schemas, place);
        let node = &self.nodes(schemas)[child];
        self.check_passed(schemas, depth, positions_before(node.run_start.into()), faults);

        let open = &mut self.loops[depth];
        let earlier_count = if open.seen >> position & 1 == 1 { self.counts[child] } else { 0 };
        open.cursor = node.run_start.into();
        open.seen |= 1 << position;
        self.counts[child] = earlier_count.saturating_add(1);
        if earlier_count == node.max || node.unused {
            faults.push(self.excess_fault(schemas, node));
        }
        if !node.children.is_empty() {
            self.open_loop(child);
        }
        self.latest = child as u32;
        child
    }

    /// Reports the required children of the loop at `depth` that are among `passed` and have not come.
    #[inline(always)]
    fn check_passed(
        &self,
        schemas: &Schemas,
        depth: usize,
        passed: u128,
        faults: &mut Vec<StructureFault>,
    ) {
        let open = &self.loops[depth];
        let missing = self.nodes(schemas)[open.node].required_children & !open.seen & passed;
        if missing != 0 {
            self.report_missing(schemas, open, missing, faults);
        }
    }

    /// Closes the open loops from `depth` inward.
    #[inline(always)]
    fn close_loops(&mut self, schemas: &Schemas, depth: usize, faults: &mut Vec<StructureFault>) {
        while self.loops.len() > depth {
            self.check_passed(schemas, self.loops.len() - 1, u128::MAX, faults);
            self.loops.pop();
        }
    }

    #[inline(always)]
    fn open_loop(&mut self, node: usize) {
        self.loops.push(OpenLoop { node, cursor: 0, seen: 0, level_id: 0 });
    }
}

/// A bit for each position below `position`.
#[inline(always)]
fn positions_before(position: usize) -> u128 {
    !(u128::MAX << position)
}

/// Whether the present segment has one of the codes of the node's qualifier, or the node has none.
#[inline(always)]
fn has_qualifier_of(
    schemas: &Schemas,
    node: &StructureNode,
    read: ElementReader<'_>,
    value: &mut Vec<u8>,
) -> bool {
    let segment = &schemas.segments[node.segment];
    let Some(qualifier) = segment.qualifier else { return true };
    read(qualifier, value);
    let codes = segment.field(qualifier).and_then(|field| field.codes.as_ref());
    codes.is_some_and(|codes| codes.contains(value.as_slice()))
}
