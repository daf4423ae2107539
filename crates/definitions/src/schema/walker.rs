//! Finds each segment's place in its message's loops.

use recordmill_core::{Code, counted, quoted};
use serde::{Deserialize, Serialize};

use super::levels::{LevelNumbers, level_id};
use super::{ElementPosition, MOST_CHILDREN, Schemas, StructureNode, pack_tag};

/// An open loop, or the message itself.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Frame {
    node: usize,
    /// The first of its children that may still come.
    cursor: u32,
    /// A bit for each child that has come.
    seen: u128,
    /// The level's number as a key, if an HL or CPS has opened it.
    id: u64,
}

/// A step that needs no search: from one node, a tag always leads to the same child, past nothing required.
#[derive(Clone, Copy, Default)]
struct Shortcut {
    /// The message, the node and the tag.
    from: (u32, u32, u32),
    /// The loops that end, the child's place and node, and its segment. `max` is 0 if there is no such step.
    leaves: u8,
    at: u8,
    child: u32,
    segment: u32,
    max: u32,
    opens: bool,
}

const SHORTCUTS: usize = 512;

/// Where a segment stands in its message.
#[derive(Clone, Copy)]
pub struct SegmentPlace {
    /// How many loops are open around it.
    pub depth: usize,
    /// Its index in [`Schemas::segments`], if the schema has a place for it.
    pub definition: Option<usize>,
}

/// A fault of structure: its code, the tag and the loop that it is about, and what was found.
pub struct StructureFault {
    pub code: Code,
    pub tag: String,
    pub loop_name: String,
    pub message: String,
    /// How many loops were open when it was found.
    pub depth: usize,
    /// Whether the guide marks the segment as not used.
    pub is_unused: bool,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct LoopWalker {
    message: usize,
    frames: Vec<Frame>,
    /// For each node, how often it has come. It holds only if the node's frame has seen it.
    counts: Vec<u32>,
    most_depth: usize,
    /// The node of the latest segment that had a place.
    latest: u32,
    #[serde(default)]
    levels: LevelNumbers,
    /// Set once a loop of the message has come without the loop round it. Shortcuts then no longer hold.
    #[serde(default)]
    skips_loops: bool,
    /// Set when a level has been put at the top, because its parent is no longer open.
    #[serde(skip)]
    is_detached: bool,
    #[serde(skip)]
    shortcuts: Vec<Shortcut>,
    #[serde(skip)]
    value: Vec<u8>,
}

/// Leaves the value at a position of the present segment in the buffer.
pub type Read<'a> = &'a mut dyn FnMut(ElementPosition, &mut Vec<u8>);

impl LoopWalker {
    pub fn begin(&mut self, schemas: &Schemas, message: usize, most_depth: usize) {
        (self.message, self.most_depth, self.latest) = (message, most_depth, 0);
        self.frames.clear();
        self.levels.clear();
        self.skips_loops = false;
        self.is_detached = false;
        self.counts.resize(schemas.messages[message].nodes.len(), 0);
        self.push(0);
    }

    pub fn is_walking(&self) -> bool {
        !self.frames.is_empty()
    }

    /// Whether the latest segment is a level that has yet to be moved under its parent.
    #[inline(always)]
    pub fn take_detached(&mut self) -> bool {
        std::mem::take(&mut self.is_detached)
    }

    /// Whether the schema gives the latest segment that had a place this loop name, in any case.
    pub fn has_opened(&self, schemas: &Schemas, name: &str) -> bool {
        schemas.messages[self.message].nodes[self.latest as usize]
            .loop_name
            .eq_ignore_ascii_case(name)
    }

    /// The name of the loop that the latest segment with a place opens or stands in.
    pub fn loop_name<'a>(&self, schemas: &'a Schemas) -> &'a str {
        let nodes = &schemas.messages[self.message].nodes;
        match (&nodes[self.latest as usize].loop_name[..], self.frames.last()) {
            ("", Some(frame)) => &nodes[frame.node].loop_name,
            (own, _) => own,
        }
    }

    /// Ends the message, or gives it up.
    pub fn end(&mut self, schemas: &Schemas, faults: &mut Vec<StructureFault>) {
        if self.is_walking() {
            self.leave(schemas, 0, faults);
        }
    }

    /// Returns how many open segments stand above this one, and the number of its definition.
    #[inline(always)]
    pub fn step(
        &mut self,
        schemas: &Schemas,
        text: &[u8],
        read: Read<'_>,
        faults: &mut Vec<StructureFault>,
    ) -> SegmentPlace {
        if self.skips_loops {
            return self.search(schemas, text, read, faults);
        }
        let tag = pack_tag(text);
        let (from, slot) = (
            (self.message as u32, self.latest, tag),
            (tag.wrapping_add(self.latest << 24).wrapping_mul(0x9E37_79B1) >> 23) as usize,
        );
        let shortcut = match self.shortcuts.get(slot) {
            Some(&known) if known.from == from => known,
            _ => self.learn(schemas, from, slot),
        };
        let (level, bit) = (self.frames.len() - 1 - usize::from(shortcut.leaves), 1 << shortcut.at);
        let before = if self.frames[level].seen & bit == 0 {
            0
        } else {
            self.counts[shortcut.child as usize]
        };
        if before >= shortcut.max {
            return self.search(schemas, text, read, faults);
        }
        debug_assert_eq!(self.ahead(schemas, tag, true, read), Some((level, shortcut.at.into())));
        let (frame, count) = (&mut self.frames[level], &mut self.counts[shortcut.child as usize]);
        (frame.cursor, frame.seen, *count, self.latest) =
            (shortcut.at.into(), frame.seen | bit, before + 1, shortcut.child);
        self.frames.truncate(level + 1);
        if shortcut.opens {
            self.push(shortcut.child as usize);
        }
        SegmentPlace { depth: level, definition: Some(shortcut.segment as usize) }
    }

    /// A shortcut rests only on the schema. So it takes no variants, and does not leave a level, which may stand anywhere.
    #[cold]
    fn learn(
        &mut self,
        schemas: &Schemas,
        from @ (.., tag): (u32, u32, u32),
        slot: usize,
    ) -> Shortcut {
        let (nodes, mut shortcut) =
            (&schemas.messages[self.message].nodes, Shortcut { from, ..Shortcut::default() });
        let mut current = self.latest as usize;
        let level_tag = schemas.messages[self.message].level_tag;
        'frames: for (leaves, frame) in
            self.frames.iter().rev().enumerate().take(if Some(tag) == level_tag { 0 } else { 255 })
        {
            let children = &nodes[frame.node].children;
            for (at, &child) in children.iter().enumerate().skip(frame.cursor as usize) {
                let node = &nodes[child];
                if node.tag == tag
                    && schemas.segments[node.segment].qualifier.is_none()
                    && usize::from(node.run_start) == at
                    && !node.unused
                {
                    shortcut = Shortcut {
                        from,
                        leaves: leaves as u8,
                        at: at as u8,
                        child: child as u32,
                        segment: node.segment as u32,
                        max: node.max,
                        opens: !node.children.is_empty(),
                    };
                }
                if node.tag == tag || node.required && child != current {
                    break 'frames;
                }
            }
            if Some(nodes[frame.node].tag) == level_tag {
                break;
            }
            current = frame.node;
        }
        self.shortcuts.resize(SHORTCUTS, Shortcut::default());
        self.shortcuts[slot] = shortcut;
        shortcut
    }

    #[inline(never)]
    fn search(
        &mut self,
        schemas: &Schemas,
        text: &[u8],
        read: Read<'_>,
        faults: &mut Vec<StructureFault>,
    ) -> SegmentPlace {
        let (nodes, tag) = (&schemas.messages[self.message].nodes, pack_tag(text));
        let is_level = Some(tag) == schemas.messages[self.message].level_tag;
        if is_level && let Some(placed) = self.step_by_parent(schemas, text, read, faults) {
            return placed;
        }
        let found = self
            .ahead(schemas, tag, true, read)
            .filter(|&(level, at)| !self.is_late_in_detail(nodes, tag, level, at))
            .or_else(|| self.astray(schemas, text, read, faults));
        let Some((level, at)) = found else {
            let placed = self.step_without_parent(schemas, tag, faults);
            return placed
                .unwrap_or(SegmentPlace { depth: self.frames.len() - 1, definition: None });
        };
        let node = self.enter(schemas, level, at, faults);
        if is_level && self.frames.len() > level + 1 {
            self.number_level(level + 1, read);
        }
        SegmentPlace { depth: level, definition: Some(nodes[node].segment) }
    }

    /// Whether a place lies past something required, while the open line item has the tag too. A MOA
    /// after a line's PRI is that line's, out of order, and not the summary's with its UNS missing.
    fn is_late_in_detail(
        &self,
        nodes: &[StructureNode],
        tag: u32,
        level: usize,
        at: usize,
    ) -> bool {
        let frame = &self.frames[level];
        let passed = (u128::MAX << frame.cursor) & !(u128::MAX << at);
        if nodes[frame.node].required_children & !frame.seen & passed == 0 {
            return false;
        }
        let inner = self.frames[level + 1..].iter().map(|frame| &nodes[frame.node]);
        inner
            .skip_while(|node| !node.is_detail)
            .any(|node| node.children.iter().any(|&child| nodes[child].tag == tag))
    }

    /// Opens a detail loop although the loop round it is missing, as for a CLP with no LX. Left
    /// without a place, each claim would run into the next.
    #[cold]
    fn step_without_parent(
        &mut self,
        schemas: &Schemas,
        tag: u32,
        faults: &mut Vec<StructureFault>,
    ) -> Option<SegmentPlace> {
        let nodes = &schemas.messages[self.message].nodes;
        let (level, node) = (0..self.frames.len())
            .rev()
            .find_map(|level| Some((level, detail_below(nodes, self.frames[level].node, tag)?)))?;
        self.leave(schemas, level + 1, faults);
        self.push(node);
        self.latest = node as u32;
        self.skips_loops = true;
        Some(SegmentPlace { depth: level, definition: Some(nodes[node].segment) })
    }

    /// The nearest place from here on. One that passes over nothing required, and is not full, comes first.
    #[inline(always)]
    fn ahead(
        &mut self,
        schemas: &Schemas,
        tag: u32,
        by_qualifier: bool,
        read: Read<'_>,
    ) -> Option<(usize, usize)> {
        let (message, mut passed, mut fallback) = (&schemas.messages[self.message], false, None);
        let number = *message.tags.get(&tag)?;
        for (level, frame) in self.frames.iter().enumerate().rev() {
            let (parent, rest) = (&message.nodes[frame.node], u128::MAX << frame.cursor);
            let own = parent.children_by_tag.get(number).copied().unwrap_or(0);
            let mut fitting = own & rest;
            let lacking = parent.required_children & !frame.seen & rest & !own;
            while fitting != 0 {
                let at = fitting.trailing_zeros() as usize;
                let (bit, child) = (fitting & fitting.wrapping_neg(), parent.children[at]);
                let node = &message.nodes[child];
                fitting ^= bit;
                if by_qualifier && !qualifies(schemas, node, read, &mut self.value) {
                    continue;
                }
                if !passed
                    && lacking & (bit - 1) == 0
                    && (frame.seen & bit == 0 || self.counts[child] < node.max)
                    && !node.unused
                {
                    return Some((level, at));
                }
                fallback.get_or_insert((level, at));
            }
            passed |= lacking != 0;
        }
        fallback
    }

    /// A level's number or its parent's as a key, or 0 if it has none. The text stays in `self.value`.
    fn id(&mut self, element: usize, read: Read<'_>) -> u64 {
        read(ElementPosition { element, ..ElementPosition::default() }, &mut self.value);
        level_id(&self.value)
    }

    fn number_level(&mut self, frame: usize, read: Read<'_>) {
        self.frames[frame].id = self.id(1, read);
        self.levels.insert(&self.value);
    }

    /// Finds a place for a segment that has none ahead, if it can.
    #[cold]
    fn astray(
        &mut self,
        schemas: &Schemas,
        text: &[u8],
        read: Read<'_>,
        faults: &mut Vec<StructureFault>,
    ) -> Option<(usize, usize)> {
        let (nodes, tag) = (&schemas.messages[self.message].nodes, pack_tag(text));
        let behind = self.frames.iter().enumerate().rev().find_map(|(level, frame)| {
            let fits = |&child: &usize| {
                nodes[child].tag == tag && qualifies(schemas, &nodes[child], read, &mut self.value)
            };
            nodes[frame.node].children.iter().position(fits).map(|at| (level, at))
        });
        let name = String::from_utf8_lossy(text).into_owned();
        // With a qualifier that no variant has, it takes the nearest's place, and its elements tell of that.
        if behind.is_none()
            && let Some((level, at)) = self.ahead(schemas, tag, false, read)
        {
            let child = nodes[self.frames[level].node].children[at];
            self.counts[child] = self.counts[child].min(nodes[child].max - 1);
            return Some((level, at));
        }
        let (code, what) = match behind {
            Some(_) => (Code::SchemaOutOfOrder, "belongs before the segments above it"),
            None if nodes.iter().any(|node| node.tag == tag) => {
                (Code::SchemaUnexpectedSegment, "belongs to a loop that is not open here")
            }
            None => (Code::SchemaUnknownSegment, "is no segment of this message"),
        };
        let message = format!("{name} {what}");
        faults.push(self.misplaced(nodes, code, name, message));
        // A loop is followed even so, or all of its segments would be astray too.
        behind.filter(|&(level, at)| {
            !nodes[nodes[self.frames[level].node].children[at]].children.is_empty()
        })
    }

    /// A level stands under the one that its second element names, wherever the schema has it.
    fn step_by_parent(
        &mut self,
        schemas: &Schemas,
        text: &[u8],
        read: Read<'_>,
        faults: &mut Vec<StructureFault>,
    ) -> Option<SegmentPlace> {
        let nodes = &schemas.messages[self.message].nodes;
        let level = match self.find_parent(read) {
            Ok(level) => level,
            Err(why) => {
                let tag = String::from_utf8_lossy(text).into_owned();
                let message = format!("{tag}02 is {}, but {why}", quoted(&self.value));
                faults.push(self.misplaced(nodes, Code::SchemaParent, tag, message));
                return None;
            }
        };
        let tag = pack_tag(text);
        let mut fits = |&node: &usize| {
            nodes[node].tag == tag && qualifies(schemas, &nodes[node], read, &mut self.value)
        };
        let node = match nodes[self.frames[level].node].children.iter().position(&mut fits) {
            Some(at) => self.enter(schemas, level, at, faults),
            None => {
                let Some(node) = (0..nodes.len()).find(&mut fits) else {
                    self.is_detached = false;
                    return None;
                };
                self.enter_level(schemas, level, node, faults);
                node
            }
        };
        self.latest = node as u32;
        if self.frames.len() == level + 1 {
            self.push(node);
        }
        self.number_level(level + 1, read);
        Some(SegmentPlace { depth: level, definition: Some(nodes[node].segment) })
    }

    /// The frame that a level goes into, or why there is none.
    fn find_parent(&mut self, read: Read<'_>) -> Result<usize, &'static str> {
        let parent = self.id(2, read);
        if parent == 0 {
            return Ok(0);
        }
        match self.frames.iter().rposition(|frame| frame.id == parent) {
            Some(level) if level + 2 < self.most_depth => Ok(level),
            Some(_) => Err("that level is nested as deeply as limits.depth allows"),
            None if self.levels.contains(&self.value) => {
                self.is_detached = true;
                Ok(0)
            }
            None => Err("no earlier level has that number"),
        }
    }

    /// Opens a level under a parent whose loop in the schema does not list it.
    fn enter_level(
        &mut self,
        schemas: &Schemas,
        level: usize,
        node: usize,
        faults: &mut Vec<StructureFault>,
    ) {
        let nodes = &schemas.messages[self.message].nodes;
        let place_at_top = nodes[0].children.iter().position(|&child| child == node);
        // Only a schema that nests its HLs itself can tell that this one is under the wrong parent.
        if place_at_top.is_none() && !self.is_detached {
            let message = "an HL of this level cannot stand under this parent".into();
            faults.push(self.misplaced(nodes, Code::SchemaUnexpectedSegment, "HL".into(), message));
        }
        self.leave(schemas, level + 1, faults);
        if let Some(at) = place_at_top {
            self.frames[0].seen |= 1 << at;
            // The parent's own segments have ended, so it must not take one that is late in the child.
            self.pass(schemas, level, u128::MAX, faults);
            let parent = &mut self.frames[level];
            parent.cursor = nodes[parent.node].children.len().min(MOST_CHILDREN - 1) as u32;
        }
        self.push(node);
    }

    #[inline(always)]
    fn enter(
        &mut self,
        schemas: &Schemas,
        level: usize,
        at: usize,
        faults: &mut Vec<StructureFault>,
    ) -> usize {
        let nodes = &schemas.messages[self.message].nodes;
        self.leave(schemas, level + 1, faults);
        let child = nodes[self.frames[level].node].children[at];
        let node = &nodes[child];
        self.pass(schemas, level, !(u128::MAX << node.run_start), faults);
        let frame = &mut self.frames[level];
        let before = if frame.seen >> at & 1 == 1 { self.counts[child] } else { 0 };
        (frame.cursor, frame.seen, self.counts[child]) =
            (node.run_start.into(), frame.seen | 1 << at, before.saturating_add(1));
        if before == node.max || node.unused {
            faults.push(self.excess(schemas, node));
        }
        if !node.children.is_empty() {
            self.push(child);
        }
        self.latest = child as u32;
        child
    }

    #[cold]
    fn excess(&self, schemas: &Schemas, node: &StructureNode) -> StructureFault {
        let (name, times) = (describe(schemas, node), counted(node.max.into(), "time"));
        let (code, message) = match () {
            _ if node.unused => {
                (Code::SchemaUnexpectedSegment, format!("{name} is not used in this guide"))
            }
            _ => (
                if node.children.is_empty() {
                    Code::SchemaTooManySegments
                } else {
                    Code::SchemaTooManyLoops
                },
                format!("{name} may stand only {times} here"),
            ),
        };
        self.about(schemas, node, code, message)
    }

    /// Tells of the required children of the innermost loop that are among `passed`, and can no longer come.
    #[inline(always)]
    fn pass(
        &self,
        schemas: &Schemas,
        level: usize,
        passed: u128,
        faults: &mut Vec<StructureFault>,
    ) {
        let (nodes, frame) = (&schemas.messages[self.message].nodes, &self.frames[level]);
        let lacking = nodes[frame.node].required_children & !frame.seen & passed;
        if lacking != 0 {
            self.lack(schemas, frame, lacking, faults);
        }
    }

    #[cold]
    fn lack(
        &self,
        schemas: &Schemas,
        frame: &Frame,
        lacking: u128,
        faults: &mut Vec<StructureFault>,
    ) {
        let nodes = &schemas.messages[self.message].nodes;
        for (_, &child) in nodes[frame.node]
            .children
            .iter()
            .enumerate()
            .skip(frame.cursor as usize)
            .filter(|(at, _)| lacking >> at & 1 == 1)
        {
            let message = format!(
                "{} is required, and missing before this segment",
                describe(schemas, &nodes[child])
            );
            faults.push(self.about(schemas, &nodes[child], Code::SchemaMissingSegment, message));
        }
    }

    #[inline(always)]
    fn leave(&mut self, schemas: &Schemas, depth: usize, faults: &mut Vec<StructureFault>) {
        while self.frames.len() > depth {
            self.pass(schemas, self.frames.len() - 1, u128::MAX, faults);
            self.frames.pop();
        }
    }

    #[inline(always)]
    fn push(&mut self, node: usize) {
        self.frames.push(Frame { node, cursor: 0, seen: 0, id: 0 });
    }

    fn about(
        &self,
        schemas: &Schemas,
        node: &StructureNode,
        code: Code,
        message: String,
    ) -> StructureFault {
        let tag = schemas.segments[node.segment].tag.clone();
        let mut fault = self.misplaced(&schemas.messages[self.message].nodes, code, tag, message);
        if !node.loop_name.is_empty() {
            fault.loop_name.clone_from(&node.loop_name);
        }
        fault.is_unused = node.unused;
        fault
    }

    /// A fault in the innermost open loop.
    fn misplaced(
        &self,
        nodes: &[StructureNode],
        code: Code,
        tag: String,
        message: String,
    ) -> StructureFault {
        let depth = self.frames.len().saturating_sub(1);
        StructureFault {
            code,
            tag,
            loop_name: self.innermost_loop_name(nodes),
            message,
            depth,
            is_unused: false,
        }
    }

    fn innermost_loop_name(&self, nodes: &[StructureNode]) -> String {
        self.frames.last().map(|frame| nodes[frame.node].loop_name.clone()).unwrap_or_default()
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

#[inline(always)]
fn qualifies(schemas: &Schemas, node: &StructureNode, read: Read<'_>, value: &mut Vec<u8>) -> bool {
    let segment = &schemas.segments[node.segment];
    segment.qualifier.is_none_or(|at| {
        read(at, value);
        segment
            .field(at)
            .and_then(|field| field.codes.as_ref())
            .is_some_and(|codes| codes.contains(&value[..]))
    })
}

fn describe(schemas: &Schemas, node: &StructureNode) -> String {
    let segment = &schemas.segments[node.segment];
    let name = if segment.name.is_empty() { String::new() } else { format!(" ({})", segment.name) };
    match (node.children.is_empty(), node.loop_name.as_str()) {
        (true, _) => format!("{}{name}", segment.tag),
        (false, "") => format!("the loop of {}{name}", segment.tag),
        (false, loop_name) => format!("the loop {loop_name} of {}{name}", segment.tag),
    }
}
