//! Searches the open loops for a segment's place, and recovers where it has none.

use recordmill_core::Code;

use super::{
    ChildPlace, ElementReader, LoopWalker, OpenLoop, SegmentPlace, StructureFault,
    has_qualifier_of, positions_before,
};
use crate::edi::ElementPosition;
use crate::schema::message::{Schemas, StructureNode, pack_tag};

/// Segments that a service line, a member or a message's verdict has only once, each with the code
/// in its first element if that matters. A second one belongs to the next such loop.
const ONCE_IN_LOOP: [(&str, &str, Option<&str>); 7] = [
    ("LX", "SV1", None),
    ("LX", "SV2", None),
    ("LX", "SV3", None),
    ("AK2", "AK5", None),
    ("AK2", "IK5", None),
    ("INS", "REF", Some("0F")),
    ("INS", "NM1", Some("IL")),
];

impl LoopWalker {
    #[inline(never)]
    pub(super) fn step_by_search(
        &mut self,
        schemas: &Schemas,
        tag: &[u8],
        read: ElementReader<'_>,
        faults: &mut Vec<StructureFault>,
    ) -> SegmentPlace {
        let packed_tag = pack_tag(tag);
        let is_level = Some(packed_tag) == schemas.messages[self.message].level_tag;
        if is_level && let Some(place) = self.step_by_parent(schemas, tag, read, faults) {
            return place;
        }
        let found = match self.find_ahead(schemas, packed_tag, Some(read)) {
            Some(place) if !self.is_late_in_detail(schemas, packed_tag, place) => Some(place),
            _ => self.recover(schemas, tag, read, faults),
        };
        let Some(place) = found else {
            return self.step_without_place(schemas, packed_tag, faults);
        };
        self.is_loop_start_missing |= self.belongs_to_next_loop(schemas, place, read);
        let node = self.enter(schemas, place, faults);
        let has_opened_loop = self.loops.len() > place.depth + 1;
        if is_level && has_opened_loop {
            self.note_level_number(place.depth + 1, read);
        }
        SegmentPlace { depth: place.depth, definition: Some(self.nodes(schemas)[node].segment) }
    }

    /// The nearest place from here on. Without `read`, qualifiers are ignored.
    ///
    /// A place that is below its repeat limit, and skips no required segment, wins over a nearer one.
    #[inline(always)]
    pub(super) fn find_ahead(
        &mut self,
        schemas: &Schemas,
        tag: u32,
        mut read: Option<ElementReader<'_>>,
    ) -> Option<ChildPlace> {
        let message = &schemas.messages[self.message];
        let tag_number = *message.tags.get(&tag)?;
        let mut has_passed_required = false;
        let mut nearest = None;
        for (depth, open) in self.loops.iter().enumerate().rev() {
            let parent = &message.nodes[open.node];
            let ahead = u128::MAX << open.cursor;
            let with_tag = parent.children_by_tag.get(tag_number).copied().unwrap_or(0);
            let missing = parent.required_children & !open.seen & ahead & !with_tag;
            let mut candidates = with_tag & ahead;
            while candidates != 0 {
                let position = candidates.trailing_zeros() as usize;
                let lowest_bit = candidates & candidates.wrapping_neg();
                candidates ^= lowest_bit;
                let child = parent.children[position];
                let node = &message.nodes[child];
                if let Some(read) = &mut read
                    && !has_qualifier_of(schemas, node, *read, &mut self.value)
                {
                    continue;
                }
                let place = ChildPlace { depth, position };
                if !has_passed_required
                    && missing & (lowest_bit - 1) == 0
                    && (open.seen & lowest_bit == 0 || self.counts[child] < node.max)
                    && !node.unused
                {
                    return Some(place);
                }
                nearest.get_or_insert(place);
            }
            has_passed_required |= missing != 0;
        }
        nearest
    }

    /// Whether a place lies past something required, while the open line item has the tag too.
    ///
    /// A MOA after a line's PRI is that line's, out of order. It is not the summary's, with the UNS
    /// missing.
    fn is_late_in_detail(&self, schemas: &Schemas, tag: u32, place: ChildPlace) -> bool {
        let nodes = self.nodes(schemas);
        let open = &self.loops[place.depth];
        let passed = (u128::MAX << open.cursor) & positions_before(place.position);
        if nodes[open.node].required_children & !open.seen & passed == 0 {
            return false;
        }
        self.loops[place.depth + 1..]
            .iter()
            .map(|inner| &nodes[inner.node])
            .skip_while(|node| !node.is_detail)
            .any(|node| node.children.iter().any(|&child| nodes[child].tag == tag))
    }

    /// Reports a segment that has no place ahead, and finds it another if it can.
    #[cold]
    fn recover(
        &mut self,
        schemas: &Schemas,
        tag: &[u8],
        read: ElementReader<'_>,
        faults: &mut Vec<StructureFault>,
    ) -> Option<ChildPlace> {
        let nodes = self.nodes(schemas);
        let packed_tag = pack_tag(tag);
        let behind = self.find_anywhere(schemas, packed_tag, read);
        // With a qualifier that no variant has, it takes the nearest variant's place. The check of
        // its elements reports the qualifier, so it must not count as one too many as well.
        if behind.is_none()
            && let Some(place) = self.find_ahead(schemas, packed_tag, None)
        {
            let child = self.node_at(schemas, place);
            self.counts[child] = self.counts[child].min(nodes[child].max - 1);
            return Some(place);
        }
        // A claim's NM1 after one of its services is most likely that of the next claim.
        if let Some(place) = behind {
            let is_detail = |open: &OpenLoop| nodes[open.node].is_detail;
            let inner = &self.loops[place.depth + 1..];
            self.is_loop_start_missing =
                is_detail(&self.loops[place.depth]) && inner.iter().any(is_detail);
            self.is_loop_start_missing |= self.belongs_to_next_loop(schemas, place, read);
        }
        // A tag of an odd length packs to 0, as does the root's, which is no segment.
        let is_in_message = packed_tag != 0 && nodes.iter().any(|node| node.tag == packed_tag);
        let (code, problem) = if behind.is_some() {
            (Code::SchemaOutOfOrder, "belongs before the segments above it")
        } else if is_in_message {
            (Code::SchemaUnexpectedSegment, "belongs to a loop that is not open here")
        } else {
            (Code::SchemaUnknownSegment, "is no segment of this message")
        };
        let tag = String::from_utf8_lossy(tag);
        faults.push(self.fault_here(schemas, code, &tag, format!("{tag} {problem}")));
        // A loop that is out of order is still entered, or none of its segments would have a place.
        behind.filter(|&place| !nodes[self.node_at(schemas, place)].children.is_empty())
    }

    /// Whether the segment is one of [`ONCE_IN_LOOP`], and its place has been used up or left.
    fn belongs_to_next_loop(
        &mut self,
        schemas: &Schemas,
        place: ChildPlace,
        read: ElementReader<'_>,
    ) -> bool {
        let open = self.loops[place.depth];
        if open.seen >> place.position & 1 == 0 {
            return false;
        }
        let nodes = self.nodes(schemas);
        let child = self.node_at(schemas, place);
        let is_behind = place.position < open.cursor as usize;
        if !is_behind && self.counts[child] < nodes[child].max {
            return false;
        }
        read(ElementPosition { element: 1, ..ElementPosition::default() }, &mut self.value);
        // An earlier segment of this tag may have had another code, so it takes an inner loop to be sure.
        let has_inner_loop = self.loops.len() > place.depth + 1;
        ONCE_IN_LOOP.iter().any(|(loop_tag, tag, code)| {
            pack_tag(loop_tag.as_bytes()) == nodes[open.node].tag
                && pack_tag(tag.as_bytes()) == nodes[child].tag
                && code.is_none_or(|code| has_inner_loop && code.as_bytes() == self.value)
        })
    }

    /// The first place that fits in the innermost open loop that has one, whatever its cursor.
    fn find_anywhere(
        &mut self,
        schemas: &Schemas,
        tag: u32,
        read: ElementReader<'_>,
    ) -> Option<ChildPlace> {
        let nodes = self.nodes(schemas);
        for (depth, open) in self.loops.iter().enumerate().rev() {
            for (position, &child) in nodes[open.node].children.iter().enumerate() {
                let node = &nodes[child];
                if node.tag == tag && has_qualifier_of(schemas, node, read, &mut self.value) {
                    return Some(ChildPlace { depth, position });
                }
            }
        }
        None
    }

    /// Leaves a segment in the innermost loop, without a definition.
    ///
    /// A detail loop is opened even though the loop around it is missing, as for a CLP with no LX.
    /// Otherwise each claim would run into the next.
    #[cold]
    fn step_without_place(
        &mut self,
        schemas: &Schemas,
        tag: u32,
        faults: &mut Vec<StructureFault>,
    ) -> SegmentPlace {
        let nodes = self.nodes(schemas);
        for depth in (0..self.loops.len()).rev() {
            if let Some(node) = detail_below(nodes, self.loops[depth].node, tag) {
                self.close_loops(schemas, depth + 1, faults);
                self.open_loop(node);
                self.latest = node as u32;
                self.skips_loops = true;
                // Senders often leave out the LX above a CLP, or the CPS above a LIN. Above an SVC,
                // LX or CLM, a missing loop means that a segment is lost.
                self.is_loop_start_missing =
                    [&b"SVC"[..], b"LX", b"CLM"].map(pack_tag).contains(&tag);
                return SegmentPlace { depth, definition: Some(nodes[node].segment) };
            }
        }
        SegmentPlace { depth: self.loops.len() - 1, definition: None }
    }
}

/// The first detail loop with this tag, at any depth below a node.
fn detail_below(nodes: &[StructureNode], parent: usize, tag: u32) -> Option<usize> {
    nodes[parent].children.iter().find_map(|&child| {
        if nodes[child].tag == tag && nodes[child].is_detail {
            Some(child)
        } else {
            detail_below(nodes, child, tag)
        }
    })
}
