//! Finds each segment's place in its message's loops.

use recordmill_core::{Code, counted, quoted};
use serde::{Deserialize, Serialize};

use super::{Node, Position, Schemas, tag_of};

const HL: u32 = u32::from_be_bytes(*b"\0\0HL");

/// An open loop, or the message itself.
#[derive(Clone, Serialize, Deserialize)]
struct Frame {
    node: usize,
    /// Which of its children came last, and where their counts begin.
    cursor: usize,
    counts: usize,
    /// HL01, if an HL has opened it.
    id: Vec<u8>,
}

/// A fault of structure: its code, the tag and the loop that it is about, and what was found.
pub struct Misplaced {
    pub code: Code,
    pub tag: String,
    pub label: String,
    pub message: String,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Walker {
    message: usize,
    frames: Vec<Frame>,
    counts: Vec<u32>,
    most_depth: usize,
    #[serde(skip)]
    value: Vec<u8>,
}

/// Leaves the value at a position of the present segment in the buffer.
pub type Read<'a> = &'a mut dyn FnMut(Position, &mut Vec<u8>);

impl Walker {
    pub fn begin(&mut self, schemas: &Schemas, message: usize, most_depth: usize) {
        (self.message, self.most_depth) = (message, most_depth);
        self.frames.clear();
        self.counts.clear();
        self.push(&schemas.messages[message].nodes, 0);
    }

    pub fn is_walking(&self) -> bool {
        !self.frames.is_empty()
    }

    /// Ends the message, or gives it up.
    pub fn end(&mut self, schemas: &Schemas, faults: &mut Vec<Misplaced>) {
        self.leave(schemas, 0, faults);
    }

    /// Returns how many open segments stand above this one, and the number of its definition.
    #[inline]
    pub fn step(
        &mut self,
        schemas: &Schemas,
        text: &[u8],
        read: Read<'_>,
        faults: &mut Vec<Misplaced>,
    ) -> (usize, Option<usize>) {
        let (nodes, tag) = (&schemas.messages[self.message].nodes, tag_of(text));
        if tag == HL
            && let Some(placed) = self.step_by_parent(schemas, read, faults)
        {
            return placed;
        }
        let found = self
            .ahead(schemas, tag, true, read)
            .or_else(|| self.astray(schemas, text, read, faults));
        let Some((level, at)) = found else { return (self.frames.len() - 1, None) };
        let node = self.enter(schemas, level, at, faults);
        if tag == HL && self.frames.len() > level + 1 {
            read(Position { element: 1, ..Position::default() }, &mut self.frames[level + 1].id);
        }
        (level, Some(nodes[node].segment))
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
        let (nodes, mut passed, mut fallback) =
            (&schemas.messages[self.message].nodes, false, None);
        for (level, frame) in self.frames.iter().enumerate().rev() {
            let (children, counts) = (&nodes[frame.node].children, &self.counts[frame.counts..]);
            for at in run_start(nodes, children, frame.cursor)..children.len() {
                let node = &nodes[children[at]];
                if node.tag != tag {
                    passed |= node.required && counts[at] == 0 && at >= frame.cursor;
                    continue;
                }
                if by_qualifier && !qualifies(schemas, node, read, &mut self.value) {
                    continue;
                }
                if !passed && counts[at] < node.max && !node.unused {
                    return Some((level, at));
                }
                fallback.get_or_insert((level, at));
            }
        }
        fallback
    }

    /// Finds a place for a segment that has none ahead, if it can.
    #[cold]
    fn astray(
        &mut self,
        schemas: &Schemas,
        text: &[u8],
        read: Read<'_>,
        faults: &mut Vec<Misplaced>,
    ) -> Option<(usize, usize)> {
        let (nodes, tag) = (&schemas.messages[self.message].nodes, tag_of(text));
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
            let count = &mut self.counts[self.frames[level].counts + at];
            *count = (*count).min(nodes[nodes[self.frames[level].node].children[at]].max - 1);
            return Some((level, at));
        }
        let (code, what) = match behind {
            Some(_) => (Code::SchemaOutOfOrder, "belongs before the segments above it"),
            None if nodes.iter().any(|node| node.tag == tag) => {
                (Code::SchemaUnexpectedSegment, "belongs to a loop that is not open here")
            }
            None => (Code::SchemaUnknownSegment, "is no segment of this message"),
        };
        faults.push(Misplaced {
            code,
            message: format!("{name} {what}"),
            tag: name,
            label: self.label(nodes),
        });
        // A loop is followed even so, or all of its segments would be astray too.
        behind.filter(|&(level, at)| {
            !nodes[nodes[self.frames[level].node].children[at]].children.is_empty()
        })
    }

    /// An HL stands under the one that HL02 names, wherever the schema has it.
    #[cold]
    fn step_by_parent(
        &mut self,
        schemas: &Schemas,
        read: Read<'_>,
        faults: &mut Vec<Misplaced>,
    ) -> Option<(usize, Option<usize>)> {
        let (nodes, mut parent) = (&schemas.messages[self.message].nodes, Vec::new());
        read(Position { element: 2, ..Position::default() }, &mut parent);
        let number =
            |id: &[u8]| id.iter().copied().skip_while(|&digit| digit == b'0').collect::<Vec<_>>();
        let open = self
            .frames
            .iter()
            .rposition(|frame| !frame.id.is_empty() && number(&frame.id) == number(&parent))
            .filter(|level| level + 2 < self.most_depth);
        if open.is_none() && !number(&parent).is_empty() {
            faults.push(Misplaced {
                code: Code::SchemaParent,
                tag: "HL".into(),
                label: self.label(nodes),
                message: format!(
                    "HL02 is {}, but no HL above it that is still open has that number",
                    quoted(&parent)
                ),
            });
            return None;
        }
        let level = open.unwrap_or(0);
        let mut fits = |&node: &usize| {
            nodes[node].tag == HL && qualifies(schemas, &nodes[node], read, &mut self.value)
        };
        let node = match nodes[self.frames[level].node].children.iter().position(&mut fits) {
            Some(at) => self.enter(schemas, level, at, faults),
            None => {
                let node = (0..nodes.len()).find(&mut fits)?;
                // Only a schema that nests its HLs itself can tell that this one is under the wrong parent.
                if !nodes[0].children.contains(&node) {
                    faults.push(Misplaced {
                        code: Code::SchemaUnexpectedSegment,
                        tag: "HL".into(),
                        label: self.label(nodes),
                        message: "an HL of this level cannot stand under this parent".into(),
                    });
                }
                if let Some(at) = nodes[0].children.iter().position(|&child| child == node) {
                    self.counts[at] = self.counts[at].max(1);
                }
                self.leave(schemas, level + 1, faults);
                self.push(nodes, node);
                node
            }
        };
        if self.frames.len() == level + 1 {
            self.push(nodes, node);
        }
        read(Position { element: 1, ..Position::default() }, &mut self.frames[level + 1].id);
        Some((level, Some(nodes[node].segment)))
    }

    #[inline(always)]
    fn enter(
        &mut self,
        schemas: &Schemas,
        level: usize,
        at: usize,
        faults: &mut Vec<Misplaced>,
    ) -> usize {
        let nodes = &schemas.messages[self.message].nodes;
        self.leave(schemas, level + 1, faults);
        let children = &nodes[self.frames[level].node].children;
        if at > self.frames[level].cursor {
            self.pass(schemas, run_start(nodes, children, at), faults);
        }
        let (frame, node) = (&mut self.frames[level], &nodes[children[at]]);
        let count = &mut self.counts[frame.counts + at];
        (frame.cursor, *count) = (at, count.saturating_add(1));
        if *count - 1 == node.max || node.unused {
            faults.push(self.excess(schemas, node));
        }
        if !node.children.is_empty() {
            self.push(nodes, children[at]);
        }
        children[at]
    }

    #[cold]
    fn excess(&self, schemas: &Schemas, node: &Node) -> Misplaced {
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

    /// Tells of the required children of the innermost loop, from its cursor up to `end`, that have not come.
    #[inline(always)]
    fn pass(&self, schemas: &Schemas, end: usize, faults: &mut Vec<Misplaced>) {
        let (nodes, Some(frame)) = (&schemas.messages[self.message].nodes, self.frames.last())
        else {
            return;
        };
        let children = &nodes[frame.node].children;
        for at in run_start(nodes, children, frame.cursor)..end.min(children.len()) {
            let node = &nodes[children[at]];
            if node.required && self.counts[frame.counts + at] == 0 {
                faults.push(self.about(
                    schemas,
                    node,
                    Code::SchemaMissingSegment,
                    format!(
                        "{} is required, and missing before this segment",
                        describe(schemas, node)
                    ),
                ));
            }
        }
    }

    #[inline(always)]
    fn leave(&mut self, schemas: &Schemas, depth: usize, faults: &mut Vec<Misplaced>) {
        while self.frames.len() > depth {
            self.pass(schemas, usize::MAX, faults);
            self.counts.truncate(self.frames.pop().map_or(0, |frame| frame.counts));
        }
    }

    #[inline(always)]
    fn push(&mut self, nodes: &[Node], node: usize) {
        self.frames.push(Frame { node, cursor: 0, counts: self.counts.len(), id: Vec::new() });
        self.counts.resize(self.counts.len() + nodes[node].children.len(), 0);
    }

    fn about(&self, schemas: &Schemas, node: &Node, code: Code, message: String) -> Misplaced {
        let label = if node.label.is_empty() {
            self.label(&schemas.messages[self.message].nodes)
        } else {
            node.label.clone()
        };
        Misplaced { code, tag: schemas.segments[node.segment].tag.clone(), label, message }
    }

    fn label(&self, nodes: &[Node]) -> String {
        self.frames.last().map(|frame| nodes[frame.node].label.clone()).unwrap_or_default()
    }
}

/// Neighbours with one tag may come in any order. This is the first of those round `at`.
#[inline(always)]
fn run_start(nodes: &[Node], children: &[usize], mut at: usize) -> usize {
    while at > 0 && nodes[children[at - 1]].tag == nodes[children[at]].tag {
        at -= 1;
    }
    at
}

#[inline(always)]
fn qualifies(schemas: &Schemas, node: &Node, read: Read<'_>, value: &mut Vec<u8>) -> bool {
    let segment = &schemas.segments[node.segment];
    segment.qualifier.is_none_or(|at| {
        read(at, value);
        segment
            .field(at)
            .and_then(|field| field.codes.as_ref())
            .is_some_and(|codes| codes.contains(&value[..]))
    })
}

fn describe(schemas: &Schemas, node: &Node) -> String {
    let segment = &schemas.segments[node.segment];
    let name = if segment.name.is_empty() { String::new() } else { format!(" ({})", segment.name) };
    match (node.children.is_empty(), node.label.as_str()) {
        (true, _) => format!("{}{name}", segment.tag),
        (false, "") => format!("the loop of {}{name}", segment.tag),
        (false, label) => format!("the loop {label} of {}{name}", segment.tag),
    }
}
