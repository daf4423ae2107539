//! Turns a whole flat IDoc into its tree of segments.

use std::collections::HashMap;
use std::sync::Arc;

use recordmill_core::scan::{ExtraBytes, Scanner};
use recordmill_core::{Code, Decoder, Faults, JsonBuffer, Span, Steps, Tape, TreeWriter};

use super::CONTROL;
use super::record::{Checker, Control, Framing, Segment, write_segment};
use recordmill_definitions::idoc::IdocDefinitions;

/// Unit kinds.
pub const IN_LINES: u32 = 0;
pub const UNBROKEN: u32 = 1;
/// One data record of an IDoc that is too large to hold. The number is its name's length.
pub const SEGMENT: u32 = 2;

pub struct FlatDecoder {
    pub most_depth: usize,
    pub definitions: Option<Arc<IdocDefinitions>>,
}

impl Decoder for FlatDecoder {
    fn decode(&self, steps: &mut Steps<'_>, tape: &mut Tape) {
        let definitions = self.definitions.as_deref();
        let mut specials = Scanner::new(steps.input, *b"\"\\", ExtraBytes::CONTROLS);
        let (mut document, mut envelope) = (Document::default(), JsonBuffer::default());
        while let Some(unit) = steps.next_unit(tape) {
            let (input, out, faults) =
                (&steps.input[..unit.span().end], &mut tape.text, &mut tape.faults);
            if unit.kind == SEGMENT {
                write_segment(
                    input,
                    unit.span(),
                    unit.number as usize,
                    false,
                    definitions,
                    out,
                    faults,
                );
                continue;
            }
            let framing = if unit.kind == UNBROKEN { Framing::Unbroken } else { Framing::Lines };
            let mut tree = TreeWriter::default();
            let (mut checker, mut at) =
                open(input, unit.span().start, framing, &mut tree, &mut envelope, out, faults);
            document.clear();
            loop {
                // One search shows both where a line ends and that it needs no escapes.
                let start = at + usize::from(input.get(at) == Some(&b'\r'));
                let end = specials.find(start + 1);
                let is_usual = framing == Framing::Lines
                    && matches!(input.get(start..start + 2), Some([b'\n', b'/'..=b'Z']))
                    && matches!(input.get(end), Some(b'\r' | b'\n'));
                let Some((span, whole)) =
                    (if is_usual { Some((start + 1..end, true)) } else { framing.next(input, at) })
                else {
                    break;
                };
                at = span.end;
                if let Some(mut segment) = checker.read(input, span, whole, faults) {
                    segment.is_plain = is_usual;
                    document.add(segment, input, self, &checker.kind, faults);
                }
            }
            document.visit(|entry| {
                tree.enter(out, entry.depth);
                write_segment(
                    steps.input,
                    entry.segment.span.clone(),
                    entry.segment.name_len(),
                    entry.segment.is_plain,
                    definitions,
                    out,
                    faults,
                );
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
    tree: &mut TreeWriter,
    envelope: &mut JsonBuffer,
    out: &mut JsonBuffer,
    faults: &mut Faults,
) -> (Checker, usize) {
    let span: Span = framing.next(input, at).map_or(at..at, |(span, _)| span);
    let line = &input[span.clone()];
    if line.starts_with(CONTROL) {
        let (control, mut checker) = (Control::new(input, span.clone()), Checker::new(line));
        control.open(&span, tree, envelope, out, faults);
        checker.kind = control.get(Control::IDOCTYP).into();
        return (checker, span.end);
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
    fn add(
        &mut self,
        segment: Segment,
        input: &[u8],
        decoder: &FlatDecoder,
        kind: &[u8],
        faults: &mut Faults,
    ) {
        let (index, most_depth) = (self.entries.len(), decoder.most_depth);
        let mut parent = match segment.parent as usize {
            0 => None,
            number if self.latest.is_empty() => Some(number - 1).filter(|&parent| parent < index),
            _ => self.latest.get(&segment.parent).copied(),
        };
        if parent.is_none() && (segment.parent > 0 || segment.is_unplaced) {
            let depth = decoder.definitions.as_ref().map_or(0, |all| {
                let open =
                    self.path.iter().map(|&open| self.entries[open].segment.definition(input, all));
                Segment::depth_by(segment.definition(input, all), all.placements(kind), open)
            });
            parent = depth.checked_sub(1).map(|above| self.path[above]);
            if segment.parent > 0 {
                segment.raise_orphan(input, depth, faults);
            }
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
