//! Orders the segments of a whole flat IDoc by their parents' numbers.
//!
//! Nearly always the numbers count up from 1, and each segment follows its parent's other
//! descendants. Then the list is already in order, and nothing is looked up or sorted.

use std::collections::HashMap;

use recordmill_core::{Code, Faults};
use recordmill_definitions::idoc::IdocDefinitions;

use super::data_record::{DataRecord, depth_by_definition};

/// What decides where a segment may stand, besides its numbers.
#[derive(Clone, Copy)]
pub struct PlacementRules<'a> {
    pub definitions: Option<&'a IdocDefinitions>,
    pub idoc_type: &'a [u8],
    pub max_depth: usize,
}

#[derive(Clone)]
pub struct PlacedSegment {
    pub record: DataRecord,
    /// Whether the line is known to need no JSON escapes.
    pub is_plain: bool,
    pub depth: usize,
    /// The index of its parent.
    parent: Option<usize>,
}

#[derive(Default)]
pub struct SegmentTree {
    /// In the order of the input.
    segments: Vec<PlacedSegment>,
    /// The index of the latest segment of each number. It stays empty while the numbers count up.
    by_number: HashMap<u32, usize>,
    /// The indexes of the latest segment and its ancestors, outermost first.
    path: Vec<usize>,
    /// Whether some segment stands apart from its parent's other descendants.
    is_scattered: bool,
}

impl SegmentTree {
    pub fn clear(&mut self) {
        self.segments.clear();
        self.path.clear();
        self.is_scattered = false;
        if !self.by_number.is_empty() {
            self.by_number = HashMap::new();
        }
    }

    /// Adds a segment under its parent, and returns it.
    #[inline(always)]
    pub fn add(
        &mut self,
        record: DataRecord,
        input: &[u8],
        rules: PlacementRules<'_>,
        faults: &mut Faults,
    ) -> &mut PlacedSegment {
        let index = self.segments.len();
        let mut parent = self.find_number(record.parent);
        if parent.is_none() && (record.parent > 0 || record.is_unplaced) {
            let depth = self.defined_depth(&record, input, rules);
            parent = depth.checked_sub(1).map(|above| self.path[above]);
            if record.parent > 0 {
                record.raise_orphan(input, depth, faults);
            }
        }
        if parent.is_some_and(|parent| self.segments[parent].depth + 1 >= rules.max_depth) {
            faults.raise_limit(
                Code::LimitDepth,
                &record.span,
                "segments are nested",
                rules.max_depth,
            );
            parent = None;
        }
        if !self.by_number.is_empty() || record.number as usize != index + 1 {
            self.index_number(record.number, index);
        }
        let depth = parent.map_or(0, |parent| self.segments[parent].depth + 1);
        self.is_scattered |= parent.is_some_and(|parent| self.path.get(depth - 1) != Some(&parent));
        self.path.truncate(depth);
        self.path.push(index);
        self.segments.push(PlacedSegment { record, is_plain: false, depth, parent });
        &mut self.segments[index]
    }

    /// The index of the latest segment with this number. No segment has the number 0.
    #[inline(always)]
    fn find_number(&self, number: u32) -> Option<usize> {
        let index = (number as usize).checked_sub(1)?;
        if self.by_number.is_empty() {
            (index < self.segments.len()).then_some(index)
        } else {
            self.by_number.get(&number).copied()
        }
    }

    fn index_number(&mut self, number: u32, index: usize) {
        if self.by_number.is_empty() {
            self.by_number.extend((0..index).map(|earlier| (earlier as u32 + 1, earlier)));
        }
        self.by_number.insert(number, index);
    }

    /// The depth at which the definitions put a segment whose parent is not known.
    fn defined_depth(&self, record: &DataRecord, input: &[u8], rules: PlacementRules<'_>) -> usize {
        let Some(definitions) = rules.definitions else { return 0 };
        let open = self
            .path
            .iter()
            .map(|&index| self.segments[index].record.definition(input, definitions));
        depth_by_definition(
            record.definition(input, definitions),
            definitions.placements(rules.idoc_type),
            open,
        )
    }

    /// Each parent and then its descendants, with siblings in their order. Nothing can be added after this.
    #[inline(always)]
    pub fn in_order(&mut self) -> &[PlacedSegment] {
        if self.is_scattered {
            self.sort();
        }
        &self.segments
    }

    #[cold]
    fn sort(&mut self) {
        // All lists are in reverse, so that `pop` takes the earliest segment.
        let mut children = vec![Vec::new(); self.segments.len()];
        let mut pending = Vec::new();
        for (index, segment) in self.segments.iter().enumerate().rev() {
            match segment.parent {
                Some(parent) => children[parent].push(index),
                None => pending.push(index),
            }
        }
        let mut sorted = Vec::with_capacity(self.segments.len());
        while let Some(index) = pending.pop() {
            sorted.push(self.segments[index].clone());
            pending.append(&mut children[index]);
        }
        self.segments = sorted;
    }
}
