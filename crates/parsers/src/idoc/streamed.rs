//! Reads a flat IDoc that is too large to hold, one data record at a time.
//!
//! Its segments cannot be reordered, so each must follow its parent's other descendants.

use memchr::memmem;
use recordmill_core::{Code, Faults, Plan, TreeWriter, Unit, Window};

use super::cut_off::CutOffCheck;
use super::data_record::{DataRecord, DataRecordReader, depth_by_definition};
use super::decoder::{FlatDecoder, OpenedIdoc, unit_kind};
use super::framing::IdocFraming;
use super::recognise::{CONTROL_TAG, check_control_begins_line, is_certain_control};

/// Segment numbers have six digits.
const SEGMENT_NUMBERS: usize = 1_000_000;

// What is known of a segment number. Plain integers keep the table of a million small.
const UNSEEN: u32 = 0;
const CLOSED: u32 = 1;
/// The number's latest segment is open, and its depth is added to this.
const OPEN: u32 = 2;

/// The latest segment, or one of its ancestors.
struct OpenSegment {
    number: usize,
    definition: Option<usize>,
}

/// How far [`StreamedIdoc::advance`] has come.
pub enum StreamProgress {
    /// The IDoc has ended, and the next begins here.
    Ended(usize),
    /// The window or the plan is used up here.
    Paused(usize),
}

pub struct StreamedIdoc {
    framing: IdocFraming,
    reader: DataRecordReader,
    tree: TreeWriter,
    /// The state of each segment number.
    states: Vec<u32>,
    /// Outermost first.
    open: Vec<OpenSegment>,
}

impl StreamedIdoc {
    pub fn new(opened: OpenedIdoc, framing: IdocFraming) -> Self {
        let OpenedIdoc { tree, reader, .. } = opened;
        Self { framing, reader, tree, states: vec![UNSEEN; SEGMENT_NUMBERS], open: Vec::new() }
    }

    /// Plans the data records from `at` on.
    pub fn advance(
        &mut self,
        window: Window<'_>,
        mut at: usize,
        decoder: &FlatDecoder,
        cut_off: &CutOffCheck,
        plan: &mut Plan,
    ) -> StreamProgress {
        let input = window.bytes;
        let in_lines = self.framing == IdocFraming::Lines;
        let next_control = if in_lines { find_certain_control(input, at) } else { None };
        while !plan.is_full() {
            let Some(mut record) = self.framing.next_record(input, at) else {
                return StreamProgress::Paused(input.len());
            };
            let span = &mut record.span;
            if input[span.start..].starts_with(CONTROL_TAG) {
                self.end(span.start, plan);
                return StreamProgress::Ended(span.start);
            }
            if let Some(control) = next_control
                && control < span.end
            {
                span.end = control;
                check_control_begins_line(&input[..control], &mut plan.faults);
            }
            let ends_window = span.end == input.len();
            if plan.stop_if_too_long("a line is", span.clone()) || ends_window && !window.last {
                break;
            }
            at = span.end;
            if ends_window && in_lines {
                cut_off.check_end(
                    input,
                    span.start,
                    decoder.definitions.as_deref(),
                    &mut plan.faults,
                );
            }
            if let Some(record) = self.reader.read(input, record, &mut plan.faults) {
                self.add(&record, input, decoder, plan);
            }
        }
        StreamProgress::Paused(at)
    }

    pub fn end(&mut self, at: usize, plan: &mut Plan) {
        self.tree.close(&mut plan.text);
        plan.end(at);
    }

    fn add(&mut self, record: &DataRecord, input: &[u8], decoder: &FlatDecoder, plan: &mut Plan) {
        let definition = decoder
            .definitions
            .as_deref()
            .and_then(|definitions| record.definition(input, definitions));
        let depth = self.depth_of(record, definition, input, decoder, &mut plan.faults);
        for (closed_depth, closed) in (depth as u32..).zip(self.open.drain(depth..)) {
            // Another open segment may have the same number.
            if self.states[closed.number] == OPEN + closed_depth {
                self.states[closed.number] = CLOSED;
            }
        }
        let number = record.number as usize;
        self.open.push(OpenSegment { number, definition });
        self.states[number] = OPEN + depth as u32;
        self.tree.enter(&mut plan.text, depth);
        plan.unit(
            Unit::new(record.span.clone(), unit_kind::SEGMENT).numbered(record.name_len as u64),
        );
    }

    /// The depth at which the segment is put. That is 0 if it cannot stand under its parent.
    fn depth_of(
        &self,
        record: &DataRecord,
        definition: Option<usize>,
        input: &[u8],
        decoder: &FlatDecoder,
        faults: &mut Faults,
    ) -> usize {
        let max_depth = decoder.max_depth;
        let defined_depth = || {
            let Some(definitions) = &decoder.definitions else { return 0 };
            let placements = definitions.placements(&self.reader.idoc_type);
            let open = self.open.iter().map(|open| open.definition);
            depth_by_definition(definition, placements, open).min(max_depth - 1)
        };
        if record.is_unplaced {
            return defined_depth();
        }
        if record.parent == 0 {
            return 0;
        }
        match self.states[record.parent as usize] {
            UNSEEN => {
                let depth = defined_depth();
                record.raise_orphan(input, depth, faults);
                depth
            }
            CLOSED => {
                let what =
                    "was closed by other segments, and an IDoc of more than 4 MiB is not reordered";
                record.raise_parent_fault(Code::IdocParentDistant, input, what, faults);
                0
            }
            state => {
                let depth = (state - OPEN) as usize + 1;
                if depth < max_depth {
                    return depth;
                }
                faults.raise_limit(
                    Code::LimitDepth,
                    &record.span,
                    "segments are nested",
                    max_depth,
                );
                0
            }
        }
    }
}

fn find_certain_control(input: &[u8], from: usize) -> Option<usize> {
    let mut starts = memmem::find_iter(&input[from..], CONTROL_TAG).map(|offset| from + offset);
    starts.find(|&at| is_certain_control(&input[at..]))
}
