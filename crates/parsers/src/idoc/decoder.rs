//! Turns a whole flat IDoc, or one data record of a large one, into record text.

use std::sync::Arc;

use recordmill_core::scan::{ExtraBytes, Scanner, with_wide_instructions};
use recordmill_core::{
    Code, Decoder, Faults, JsonBuffer, PaddedUnit, Span, Steps, Tape, TreeWriter,
};
use recordmill_definitions::idoc::IdocDefinitions;

use super::control::ControlRecord;
use super::data_record::DataRecordReader;
use super::fast_path;
use super::framing::{FlatRecord, IdocFraming};
use super::recognise::{CONTROL_TAG, OLD_CONTROL_TAG};
use super::segment_text::SegmentText;
use super::tree::{PlacementRules, SegmentTree};

/// What the framer tells the decoder about a unit.
pub mod unit_kind {
    /// A whole IDoc in lines.
    pub const IN_LINES: u32 = 0;
    /// A whole IDoc without line breaks.
    pub const UNBROKEN: u32 = 1;
    /// One data record of an IDoc that is too large to hold. The unit's number is its name's length.
    pub const SEGMENT: u32 = 2;
}

pub struct FlatDecoder {
    pub max_depth: usize,
    pub definitions: Option<Arc<IdocDefinitions>>,
}

impl Decoder for FlatDecoder {
    fn decode(&self, steps: &mut Steps<'_>, tape: &mut Tape) {
        with_wide_instructions(
            #[inline(always)]
            || self.decode_units(steps, tape),
        );
    }
}

impl FlatDecoder {
    #[inline(always)]
    fn decode_units(&self, steps: &mut Steps<'_>, tape: &mut Tape) {
        let definitions = self.definitions.as_deref();
        let has_fast_path = definitions.is_none() && !tape.faults.marker.is_on();
        let mut escapes = Scanner::new(steps.input, *b"\"\\", ExtraBytes::CONTROLS);
        let mut segments = SegmentTree::default();
        let mut envelope = JsonBuffer::default();
        while let Some(unit) = steps.next_unit(tape) {
            let input = &steps.input[..unit.span().end];
            let Tape { text: out, faults, .. } = tape;
            if unit.kind == unit_kind::SEGMENT {
                let text = SegmentText {
                    span: unit.span(),
                    name_len: unit.number as usize,
                    is_plain: false,
                };
                text.write(input, definitions, out, faults);
                continue;
            }
            let framing = if unit.kind == unit_kind::UNBROKEN {
                IdocFraming::Unbroken
            } else {
                IdocFraming::Lines
            };
            let OpenedIdoc { mut tree, mut reader, data_start: mut at } =
                open_idoc(input, unit.span().start, framing, &mut envelope, out, faults);
            if has_fast_path
                && framing == IdocFraming::Lines
                && let Some(lines) = PaddedUnit::new(steps.padded_input, at..input.len())
                && fast_path::write_segments(lines, &reader, self.max_depth, out).is_some()
            {
                tree.close(out);
                continue;
            }
            segments.clear();
            loop {
                let plain = if framing == IdocFraming::Lines {
                    next_plain_line(&mut escapes, input, at)
                } else {
                    None
                };
                let is_plain = plain.is_some();
                let Some(record) = plain.or_else(|| framing.next_record(input, at)) else { break };
                at = record.span.end;
                if let Some(record) = reader.read(input, record, faults) {
                    let rules = PlacementRules {
                        definitions,
                        idoc_type: &reader.idoc_type,
                        max_depth: self.max_depth,
                    };
                    segments.add(record, input, rules, faults).is_plain = is_plain;
                }
            }
            for segment in segments.in_order() {
                tree.enter(out, segment.depth);
                let text = SegmentText {
                    span: segment.record.span.clone(),
                    name_len: segment.record.name_len,
                    is_plain: segment.is_plain,
                };
                // The whole batch is given, since copies are faster if they may read past the line.
                text.write(steps.input, definitions, out, faults);
            }
            tree.close(out);
        }
    }
}

/// The line after the line end at `at`, if it begins like a segment and needs no JSON escapes. One
/// search shows both that and where the line ends.
#[inline(always)]
fn next_plain_line(escapes: &mut Scanner<'_, 2>, input: &[u8], at: usize) -> Option<FlatRecord> {
    let line_feed = at + usize::from(input.get(at) == Some(&b'\r'));
    let end = escapes.find(line_feed + 1);
    let is_plain = matches!(input.get(line_feed..line_feed + 2), Some([b'\n', b'/'..=b'Z']))
        && matches!(input.get(end), Some(b'\r' | b'\n'));
    is_plain.then_some(FlatRecord { span: line_feed + 1..end, is_whole: true })
}

/// An IDoc whose record text has been started.
pub struct OpenedIdoc {
    pub tree: TreeWriter,
    pub reader: DataRecordReader,
    /// Where its data records begin.
    pub data_start: usize,
}

/// Starts the record of the IDoc at `at`, from its control record. `envelope` is scratch space.
#[inline(always)]
pub fn open_idoc(
    input: &[u8],
    at: usize,
    framing: IdocFraming,
    envelope: &mut JsonBuffer,
    out: &mut JsonBuffer,
    faults: &mut Faults,
) -> OpenedIdoc {
    let span: Span = framing.next_record(input, at).map_or(at..at, |record| record.span);
    let line = &input[span.clone()];
    let mut tree = TreeWriter::default();
    if line.starts_with(CONTROL_TAG) {
        let control = ControlRecord::new(input, span.clone());
        control.open_record(&span, &mut tree, envelope, out, faults);
        let reader = DataRecordReader::new(line, control.get(ControlRecord::IDOCTYP));
        return OpenedIdoc { tree, reader, data_start: span.end };
    }
    // An old control record gets its own fault when it is read as a data record.
    if !line.starts_with(OLD_CONTROL_TAG) {
        faults.raise(Code::IdocNoControl, &span, || "this line comes before any control record");
    }
    tree.open(out, None, Some(&[]));
    OpenedIdoc { tree, reader: DataRecordReader::default(), data_start: at }
}
