//! Places a level, an HL or CPS, under the one that its second element names.

use recordmill_core::{Code, quoted};
use thiserror::Error;

use super::{
    ChildPlace, ElementReader, LoopWalker, SegmentPlace, StructureFault, has_qualifier_of,
};
use crate::edi::ElementPosition;
use crate::schema::levels::level_id;
use crate::schema::message::{MAX_CHILDREN, Schemas, pack_tag};

const NUMBER_ELEMENT: usize = 1;
const PARENT_ELEMENT: usize = 2;

/// Why a level cannot stand under the one that it names.
#[derive(Debug, Error)]
enum ParentError {
    #[error("that level is nested as deeply as limits.depth allows")]
    TooDeep,
    #[error("no earlier level has that number")]
    Unknown,
    #[error("several earlier levels have that number")]
    Repeated,
}

impl LoopWalker {
    /// Returns `None` if the level must be placed like any other segment.
    pub(super) fn step_by_parent(
        &mut self,
        schemas: &Schemas,
        tag: &[u8],
        read: ElementReader<'_>,
        faults: &mut Vec<StructureFault>,
    ) -> Option<SegmentPlace> {
        let depth = match self.find_parent(read) {
            Ok(depth) => depth,
            Err(error) => {
                faults.push(self.parent_fault(schemas, tag, error));
                return None;
            }
        };
        if self.levels.is_repeated(&self.value) {
            faults.push(self.parent_fault(schemas, tag, ParentError::Repeated));
        }
        let place = self.enter_level(schemas, depth, pack_tag(tag), read, faults)?;
        self.note_level_number(depth + 1, read);
        Some(place)
    }

    /// Works as [`Self::step`] does for a level that has the next number and an open parent, which the
    /// caller has read. Returns `None`, with the walker where it was, for any other segment.
    #[inline]
    pub fn step_to_next_level(
        &mut self,
        schemas: &Schemas,
        tag: u32,
        [number, parent]: [&[u8]; 2],
        read: ElementReader<'_>,
        faults: &mut Vec<StructureFault>,
    ) -> Option<SegmentPlace> {
        if Some(tag) != schemas.messages[self.message].level_tag || !self.levels.is_next(number) {
            return None;
        }
        let depth = match level_id(parent) {
            0 => 0,
            parent => self.depth_of_level(parent).filter(|depth| depth + 2 < self.max_depth)?,
        };
        let place = self.enter_level(schemas, depth, tag, read, faults)?;
        self.loops[depth + 1].level_id = level_id(number);
        self.levels.insert_next();
        Some(place)
    }

    /// Opens a level in the loop at `depth`. Returns `None` if no node of the schema fits it.
    #[inline(always)]
    fn enter_level(
        &mut self,
        schemas: &Schemas,
        depth: usize,
        tag: u32,
        read: ElementReader<'_>,
        faults: &mut Vec<StructureFault>,
    ) -> Option<SegmentPlace> {
        let nodes = self.nodes(schemas);
        let mut fits = |node: usize| {
            nodes[node].tag == tag && has_qualifier_of(schemas, &nodes[node], read, &mut self.value)
        };
        let parent = &nodes[self.loops[depth].node];
        let mut candidates = parent.level_children;
        while candidates != 0 && !fits(parent.children[candidates.trailing_zeros() as usize]) {
            candidates &= candidates - 1;
        }
        let node = if candidates != 0 {
            let position = candidates.trailing_zeros() as usize;
            self.enter(schemas, ChildPlace { depth, position }, faults)
        } else if let Some(node) = (0..nodes.len()).find(|&node| fits(node)) {
            self.enter_unlisted_level(schemas, depth, node, faults);
            node
        } else {
            self.is_detached = false;
            return None;
        };
        self.latest = node as u32;
        // A level may get other levels under it, even if its node has no children.
        if self.loops.len() == depth + 1 {
            self.open_loop(node);
        }
        Some(SegmentPlace { depth, definition: Some(nodes[node].segment) })
    }

    #[inline]
    fn depth_of_level(&self, id: u64) -> Option<usize> {
        self.loops.iter().rposition(|open| open.level_id == id)
    }

    /// The parent's number must be in `self.value`.
    fn parent_fault(&self, schemas: &Schemas, tag: &[u8], error: ParentError) -> StructureFault {
        let tag = String::from_utf8_lossy(tag);
        let message = format!("{tag}02 is {}, but {error}", quoted(&self.value));
        self.fault_here(schemas, Code::SchemaParent, &tag, message)
    }

    /// Remembers the number of the level that has opened the loop at `depth`.
    pub(super) fn note_level_number(&mut self, depth: usize, read: ElementReader<'_>) {
        self.loops[depth].level_id = self.read_level_id(NUMBER_ELEMENT, read);
        self.levels.insert(&self.value);
    }

    /// The depth of the open loop that a level goes into.
    fn find_parent(&mut self, read: ElementReader<'_>) -> Result<usize, ParentError> {
        let parent = self.read_level_id(PARENT_ELEMENT, read);
        if parent == 0 {
            return Ok(0);
        }
        match self.depth_of_level(parent) {
            Some(depth) if depth + 2 < self.max_depth => Ok(depth),
            Some(_) => Err(ParentError::TooDeep),
            None if self.levels.contains(&self.value) => {
                self.is_detached = true;
                Ok(0)
            }
            None => Err(ParentError::Unknown),
        }
    }

    /// An element's number as a key, or 0 if it has none. Its text stays in `self.value`.
    fn read_level_id(&mut self, element: usize, read: ElementReader<'_>) -> u64 {
        read(ElementPosition { element, ..ElementPosition::default() }, &mut self.value);
        level_id(&self.value)
    }

    /// Opens a level under a parent whose loop in the schema does not list it.
    fn enter_unlisted_level(
        &mut self,
        schemas: &Schemas,
        depth: usize,
        node: usize,
        faults: &mut Vec<StructureFault>,
    ) {
        let nodes = self.nodes(schemas);
        let position_at_top = nodes[0].children.iter().position(|&child| child == node);
        // Only a schema that nests its HLs itself can show that this one is under the wrong parent.
        if position_at_top.is_none() && !self.is_detached {
            let message = "an HL of this level cannot stand under this parent".into();
            faults.push(self.fault_here(schemas, Code::SchemaUnexpectedSegment, "HL", message));
        }
        self.close_loops(schemas, depth + 1, faults);
        if let Some(position) = position_at_top {
            self.loops[0].seen |= 1 << position;
            // The parent's own segments have ended, so it must not take one that is late in the child.
            self.check_passed(schemas, depth, u128::MAX, faults);
            let parent = &mut self.loops[depth];
            parent.cursor = nodes[parent.node].children.len().min(MAX_CHILDREN - 1) as u32;
        }
        self.open_loop(node);
    }
}
