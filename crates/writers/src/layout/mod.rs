//! Fixed-length text and multi-node CSV, by a layout.

mod announcer;
mod completer;
mod line;

pub use completer::Completer;
pub use line::{LineError, LineWriter};
use std::io::{self, Write};

use recordmill_definitions::layout::ControlTotals;
use recordmill_settings::Form;

use crate::segments::{Fields, OwnedField, SegmentVisitor, SegmentWalker, refuse_extra_fields};
use crate::{Document, DocumentStart, Encoder, Frames, Refusal, Writer, WriterOptions};

/// Each frame is a node's number in four bytes, and a line.
const LINE: crate::FrameKind = crate::FrameKind::new(0);
/// A line of the envelope, which records share for as long as it stays the same.
const ANCESTOR: crate::FrameKind = crate::FrameKind::new(1);

pub struct ByLayout {
    lines: LineWriter,
    line_end: Vec<u8>,
    header: Option<Vec<u8>>,
}

impl ByLayout {
    pub fn new(form: Form, options: &WriterOptions<'_>) -> Result<Self, String> {
        let rules = options
            .definitions
            .ok_or("it needs a layout: give --layout, or [[node]] in the profile")?;
        let (write, input) = (options.write, &rules.settings.input);
        let charset = write.encoding.or(input.encoding).map_or(options.charset(), |label| label.0);
        let lines = LineWriter::new(
            rules,
            charset,
            write.delimiter.or(input.delimiter).and_then(|sign| sign.0).unwrap_or(','),
        )?;
        if lines.has_widths() != (form == Form::Fixed) {
            return Err(if lines.has_widths() {
                "the layout has widths, so it writes `fixed`"
            } else {
                "the layout has no widths, so it writes `csv`"
            }
            .into());
        }
        let has_header = write.header.or(input.header) == Some(true) && form == Form::Csv;
        let header = has_header.then(|| lines.header()).transpose().map_err(|(_, why)| why)?;
        let is_unbroken = input.record_length.is_some() && charset.is_ebcdic();
        Ok(Self {
            lines,
            line_end: options.line_end_or(if is_unbroken { "" } else { "\n" }),
            header,
        })
    }
}

impl Writer for ByLayout {
    fn encoder(&self) -> Box<dyn Encoder> {
        Box::new(SegmentWalker::new(Lines {
            writer: self.lines.apart(),
            envelope: Vec::new(),
            open: Vec::new(),
            line: Vec::new(),
        }))
    }

    fn document(&self, start: DocumentStart<'_>) -> io::Result<Box<dyn Document>> {
        let mut completer = Completer::new(self.lines.clone(), &self.line_end);
        let header = self
            .header
            .clone()
            .filter(|_| matches!(start, DocumentStart::New | DocumentStart::Single));
        let (books, ancestors) =
            start.saved_state::<(Option<ControlTotals>, _)>()?.unwrap_or_default();
        completer.restore(books);
        Ok(Box::new(File { completer, header, ancestors, depth: 0 }))
    }
}

struct Lines {
    writer: LineWriter,
    envelope: Vec<(Vec<u8>, Vec<u8>)>,
    open: Vec<usize>,
    line: Vec<u8>,
}

impl SegmentVisitor for Lines {
    const TAKES_FLAT_RECORDS: bool = true;

    fn begin_record(
        &mut self,
        _: &[u8],
        envelope: Fields<'_>,
        _: &mut Frames,
    ) -> Result<(), Refusal> {
        self.envelope = envelope.iter().map(|(name, value)| (name.into(), value.into())).collect();
        self.open.clear();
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
        let is_first = self.open.is_empty();
        self.open.truncate(depth);
        self.line.clear();
        let members: Vec<_> = fields.iter().collect();
        let parent = self.open.last().copied();
        let mut node = self.writer.line(parent, tag, &members, &mut self.line)?;
        if is_first && !self.envelope.is_empty() {
            let envelope =
                self.envelope.iter().map(|(name, value)| (&name[..], &value[..])).collect();
            let ancestors = self.writer.ancestors(node, envelope)?;
            for (above, line) in &ancestors {
                frame(ANCESTOR, *above, line, out);
            }
            // The lines above it are known only now, and they may call for another variant.
            if !ancestors.is_empty() && self.writer.depends_on_context() {
                self.line.clear();
                node = self.writer.line_of_any_variant(node, &members, &mut self.line)?;
            }
        }
        self.open.push(node);
        let mut emit = |node, line: &[u8]| frame(LINE, node, line, out);
        Ok(self.writer.submit(depth, node, &self.line, &mut emit)?)
    }

    fn end_record(&mut self, rest: &[OwnedField], out: &mut Frames) -> Result<(), Refusal> {
        self.writer.end_record(&mut |node, line| frame(LINE, node, line, out))?;
        refuse_extra_fields(rest)
    }
}

fn frame(kind: crate::FrameKind, node: usize, line: &[u8], out: &mut Frames) {
    out.open(kind);
    out.bytes.extend_from_slice(&(node as u32).to_le_bytes());
    out.bytes.extend_from_slice(line);
    out.close();
}

struct File {
    completer: Completer,
    header: Option<Vec<u8>>,
    /// The frames of the open envelope, and how many of them the present record has passed.
    ancestors: Vec<Vec<u8>>,
    depth: usize,
}

impl File {
    fn write_header(&mut self, out: &mut dyn Write) -> io::Result<()> {
        self.header.take().map_or(Ok(()), |header| self.completer.write(&header, out))
    }
}

impl Document for File {
    fn write_frame(
        &mut self,
        kind: crate::FrameKind,
        frame: &[u8],
        out: &mut dyn Write,
    ) -> io::Result<()> {
        let Some((node, line)) = frame.split_first_chunk() else { return Ok(()) };
        self.write_header(out)?;
        self.depth = if kind == ANCESTOR { self.depth + 1 } else { 0 };
        if let Some(level) = self.depth.checked_sub(1) {
            if self.ancestors.get(level).is_some_and(|open| open == frame) {
                return Ok(());
            }
            self.ancestors.splice(level.., [frame.into()]);
        }
        self.completer.take(u32::from_le_bytes(*node) as usize, line, out)
    }

    fn save(&mut self, out: &mut dyn Write) -> io::Result<String> {
        self.write_header(out)?;
        Ok(serde_json::to_string(&(&self.completer.books, &self.ancestors))?)
    }

    fn finish(&mut self, out: &mut dyn Write) -> io::Result<()> {
        self.write_header(out)?;
        self.completer.finish(out)
    }
}
