//! Turns a whole flat IDoc into its tree of segments.

use std::collections::HashMap;

use recordmill_core::{Code, Decoder, Faults, Json, Span, Steps, Tape, Tree};

use super::CONTROL;
use super::record::{Checker, Control, Framing, Segment, write_segment};

/// Unit kinds.
pub const IN_LINES: u32 = 0;
pub const UNBROKEN: u32 = 1;
/// One data record of an IDoc that is too large to hold. The number is its name's length.
pub const SEGMENT: u32 = 2;

pub struct FlatDecoder {
    pub most_depth: usize,
}

impl Decoder for FlatDecoder {
    fn decode(&self, steps: &mut Steps<'_>, tape: &mut Tape) {
        let (mut document, mut envelope) = (Document::default(), Json::default());
        while let Some(unit) = steps.next_unit(tape) {
            let (input, out, faults) =
                (&steps.input[..unit.span().end], &mut tape.text, &mut tape.faults);
            if unit.kind == SEGMENT {
                write_segment(input, unit.span(), unit.number as usize, out);
                continue;
            }
            let framing = if unit.kind == UNBROKEN { Framing::Unbroken } else { Framing::Lines };
            let mut tree = Tree::default();
            let (mut checker, mut at) =
                open(input, unit.span().start, framing, &mut tree, &mut envelope, out, faults);
            document.clear();
            while let Some((span, whole)) = framing.next(input, at) {
                at = span.end;
                if let Some(segment) = checker.read(input, span, whole, faults) {
                    document.add(segment, input, self.most_depth, faults);
                }
            }
            document.visit(|entry| {
                tree.enter(out, entry.depth);
                write_segment(input, entry.segment.span.clone(), entry.segment.name_len(), out);
            });
            tree.close(out);
        }
    }
}

/// Starts the record of the IDoc at `at`. Returns where its data records begin.
pub fn open(
    input: &[u8],
    at: usize,
    framing: Framing,
    tree: &mut Tree,
    envelope: &mut Json,
    out: &mut Json,
    faults: &mut Faults,
) -> (Checker, usize) {
    let span: Span = framing.next(input, at).map_or(at..at, |(span, _)| span);
    let line = &input[span.clone()];
    if line.starts_with(CONTROL) {
        Control::new(line).open(&span, tree, envelope, out, faults);
        return (Checker::new(line), span.end);
    }
    if !line.starts_with(b"EDI_DC  ") {
        faults.raise(Code::IdocNoControl, &span, || "this line comes before any control record");
    }
    tree.open(out, None, Some(&[]));
    (Checker::default(), at)
}

struct Entry {
    segment: Segment,
    parent: Option<usize>,
    depth: usize,
}

#[derive(Default)]
struct Document {
    entries: Vec<Entry>,
    /// The latest entry of each number. It stays empty while the numbers are 1, 2, 3 and so on.
    latest: HashMap<u32, usize>,
    /// The entries that a segment can follow directly, outermost first.
    path: Vec<usize>,
    /// Whether some segment stands apart from its parent's other descendants.
    scattered: bool,
}

impl Document {
    fn clear(&mut self) {
        self.entries.clear();
        self.path.clear();
        self.scattered = false;
        if !self.latest.is_empty() {
            self.latest = HashMap::new();
        }
    }

    #[inline]
    fn add(&mut self, segment: Segment, input: &[u8], most_depth: usize, faults: &mut Faults) {
        let index = self.entries.len();
        let mut parent = match segment.parent as usize {
            0 => None,
            number if self.latest.is_empty() => Some(number - 1).filter(|&parent| parent < index),
            _ => self.latest.get(&segment.parent).copied(),
        };
        if parent.is_none() && segment.parent > 0 {
            segment.raise_orphan(input, faults);
        }
        if parent.is_some_and(|parent| self.entries[parent].depth + 1 >= most_depth) {
            faults.exceed(Code::LimitDepth, &segment.span, "segments are nested", most_depth);
            parent = None;
        }
        if !self.latest.is_empty() || segment.number as usize != index + 1 {
            if self.latest.is_empty() {
                self.latest.extend((0..index).map(|earlier| (earlier as u32 + 1, earlier)));
            }
            self.latest.insert(segment.number, index);
        }
        let depth = parent.map_or(0, |parent| self.entries[parent].depth + 1);
        self.scattered |= parent.is_some_and(|parent| self.path.get(depth - 1) != Some(&parent));
        self.path.truncate(depth);
        self.path.push(index);
        self.entries.push(Entry { segment, parent, depth });
    }

    /// Visits each parent, then its descendants, keeping siblings in their order.
    #[inline]
    fn visit(&self, mut visit: impl FnMut(&Entry)) {
        if !self.scattered {
            return self.entries.iter().for_each(visit);
        }
        let (mut children, mut pending) = (vec![Vec::new(); self.entries.len()], Vec::new());
        for (index, entry) in self.entries.iter().enumerate().rev() {
            entry.parent.map_or(&mut pending, |parent| &mut children[parent]).push(index);
        }
        while let Some(index) = pending.pop() {
            visit(&self.entries[index]);
            pending.append(&mut children[index]);
        }
    }
}
