//! Turns a record into frames, one for each line.
//!
//! A frame holds the index of the line's node in four bytes (little-endian), and then the line.

use recordmill_core::JsonKind;
use recordmill_core::decimal::DecimalMarks;

use super::announcer::Announcer;
use super::line::{GivenField, LineWriter};
use crate::error::Refusal;
use crate::frames::{FrameKind, Frames};
use crate::segments::{Fields, OwnedField, SegmentVisitor, refuse_extra_fields};

/// A line of the record itself.
const RECORD_LINE: FrameKind = FrameKind::new(0);
/// A line above the record, made from its `envelope`. Records share it while it stays the same.
pub(super) const ENVELOPE_LINE: FrameKind = FrameKind::new(1);

pub(super) struct LayoutEncoder {
    writer: LineWriter,
    announcer: Announcer,
    /// The present record's `envelope`.
    envelope: Vec<EnvelopeField>,
    /// The nodes of the latest line and of those above it in the record, outermost first.
    open_nodes: Vec<usize>,
    /// The present line. The buffer is reused.
    line: Vec<u8>,
}

/// A [`GivenField`] that lasts while the walk moves on.
struct EnvelopeField {
    name: Vec<u8>,
    value: Vec<u8>,
    has_doubtful_point: bool,
}

impl LayoutEncoder {
    pub fn new(writer: LineWriter) -> Self {
        Self {
            writer,
            announcer: Announcer::default(),
            envelope: Vec::new(),
            open_nodes: Vec::new(),
            line: Vec::new(),
        }
    }

    /// Adds the lines that stand above a record's first line, which is of `node` and has `fields`.
    /// Returns that line's node, since those above may call for another variant.
    fn add_envelope_lines(
        &mut self,
        node: usize,
        fields: &[GivenField<'_>],
        out: &mut Frames,
    ) -> Result<usize, Refusal> {
        let envelope = self.envelope.iter().map(|field| GivenField {
            name: &field.name,
            value: &field.value,
            has_doubtful_point: field.has_doubtful_point,
        });
        let lines = self.writer.envelope_lines(node, envelope.collect())?;
        for line in &lines {
            push_line_frame(ENVELOPE_LINE, line.node, &line.text, out);
        }
        if lines.is_empty() || !self.writer.depends_on_earlier_lines() {
            return Ok(node);
        }
        self.line.clear();
        self.writer.push_best_variant(node, fields, &mut self.line)
    }
}

impl SegmentVisitor for LayoutEncoder {
    const TAKES_FLAT_RECORDS: bool = true;

    fn begin_record(
        &mut self,
        _record_type: &[u8],
        envelope: Fields<'_>,
        _: &mut Frames,
    ) -> Result<(), Refusal> {
        self.envelope = given_fields(envelope)
            .map(|GivenField { name, value, has_doubtful_point }| EnvelopeField {
                name: name.into(),
                value: value.into(),
                has_doubtful_point,
            })
            .collect();
        self.open_nodes.clear();
        self.announcer.clear();
        self.writer.begin_record();
        Ok(())
    }

    fn segment(
        &mut self,
        depth: usize,
        tag: &[u8],
        fields: Fields<'_>,
        out: &mut Frames,
    ) -> Result<(), Refusal> {
        let is_first_line = self.open_nodes.is_empty();
        self.open_nodes.truncate(depth);
        let parent = self.open_nodes.last().copied();
        let fields: Vec<_> = given_fields(fields).collect();
        self.line.clear();
        let mut node = self.writer.push_tagged_line(parent, tag, &fields, &mut self.line)?;
        if is_first_line && !self.envelope.is_empty() {
            node = self.add_envelope_lines(node, &fields, out)?;
        }
        self.open_nodes.push(node);
        let mut emit = |node, line: &[u8]| push_line_frame(RECORD_LINE, node, line, out);
        self.announcer.add_line(&self.writer, depth, node, &self.line, &mut emit)
    }

    fn end_record(&mut self, extra_fields: &[OwnedField], out: &mut Frames) -> Result<(), Refusal> {
        let mut emit = |node, line: &[u8]| push_line_frame(RECORD_LINE, node, line, out);
        self.announcer.close_from(&self.writer, 0, &mut emit)?;
        refuse_extra_fields(extra_fields)
    }
}

fn given_fields(fields: Fields<'_>) -> impl Iterator<Item = GivenField<'_>> {
    fields.iter().zip(fields.kinds()).map(move |((name, value), kind)| {
        let has_doubtful_point = kind == JsonKind::Text
            && DecimalMarks::is_ambiguous(value)
            && fields.source.marks_for(value).has_doubtful_point(value);
        GivenField { name, value, has_doubtful_point }
    })
}

fn push_line_frame(kind: FrameKind, node: usize, line: &[u8], out: &mut Frames) {
    out.open(kind);
    out.bytes.extend_from_slice(&(node as u32).to_le_bytes());
    out.bytes.extend_from_slice(line);
    out.close();
}
