//! Takes a layout's lines in order, makes their totals right, and adds the trailers that are missing.
//!
//! It serves the layout writer, whose lines are made from fields, and the command `split`, whose
//! lines are copied from an input.

use std::io::{self, Write};

use recordmill_core::number::MarkHint;
use recordmill_core::{Charset, Window, quoted};
use recordmill_definitions::layout::{ControlTotals, ExpectedValue, Formula, Layout};
use recordmill_definitions::table::{RowEnd, RowFinder};

use super::line::LineWriter;
use crate::error::DocumentError;

/// Whether more text follows that given to [`Completer::copy_lines`].
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum TextExtent {
    /// The last line may go on.
    Partial,
    Complete,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum LineOrigin {
    /// It was made from fields. Its blank references and check digits are filled in.
    Made,
    /// It is an input's own text.
    Copied,
}

/// The nodes among which lines may be missing.
#[derive(Clone, Copy)]
enum Siblings {
    /// The children of this node, whose line is being closed.
    Under(usize),
    /// The nodes at the layout's top, when the file ends. This is the one that had the last line.
    AtTop { last_seen: usize },
}

/// Writes the lines of one file, with right totals and all their trailers.
pub struct Completer {
    writer: LineWriter,
    line_end: Vec<u8>,
    /// All that passes from one line to the next. Absent if the layout has no totals or bounds.
    totals: Option<ControlTotals>,
}

impl Completer {
    pub fn new(writer: LineWriter, line_end: &[u8]) -> Self {
        Self { totals: ControlTotals::new(writer.layout()), writer, line_end: line_end.into() }
    }

    pub(super) fn totals(&self) -> Option<&ControlTotals> {
        self.totals.as_ref()
    }

    /// Goes on from the totals of a document that was saved.
    pub(super) fn restore_totals(&mut self, mut totals: ControlTotals) {
        totals.extend_to(self.writer.layout());
        self.totals = Some(totals);
    }

    /// Takes a line that the encoder has made by `node`.
    pub(super) fn add_made_line(
        &mut self,
        node: usize,
        line: &[u8],
        out: &mut dyn Write,
    ) -> io::Result<()> {
        self.add_line(node, line, LineOrigin::Made, out)
    }

    /// Takes the whole lines that `text` begins with, as an input has them but in UTF-8. Returns
    /// how many bytes that was. The caller passes the rest again, with what follows it.
    pub fn copy_lines(
        &mut self,
        text: &[u8],
        extent: TextExtent,
        out: &mut dyn Write,
    ) -> io::Result<usize> {
        let window =
            Window { bytes: text, last: extent == TextExtent::Complete, charset: Charset::Utf8 };
        let mut rows = RowFinder::new(window, self.writer.syntax.dialect, usize::MAX);
        let mut start = 0;
        loop {
            // 0x1A is the mark that DOS puts at a file's end.
            start += text[start..].iter().take_while(|byte| b"\r\n\x1A".contains(byte)).count();
            let Some(end) = self.find_line_end(window, &mut rows, start) else { return Ok(start) };
            self.copy_line(&text[start..end], out)?;
            start = end;
        }
    }

    /// Writes the trailers that the file still lacks.
    pub fn finish(&mut self, out: &mut dyn Write) -> io::Result<()> {
        let Some(totals) = &self.totals else { return Ok(()) };
        let Some(&last_seen) = totals.open.first() else { return Ok(()) };
        self.close_nodes_from(0, out)?;
        self.add_missing_lines(Siblings::AtTop { last_seen }, out)
    }

    /// Where the line that begins at `start` ends, if the window holds all of it.
    fn find_line_end(
        &self,
        window: Window<'_>,
        rows: &mut RowFinder<'_>,
        start: usize,
    ) -> Option<usize> {
        let text = window.bytes;
        if start == text.len() {
            return None;
        }
        if let Some(terminated_rows) = &self.writer.layout().terminated {
            return terminated_rows.row(window, start).map(|row| row.end);
        }
        if let Some(record_length) = self.writer.record_length {
            let len = self.writer.syntax.width_unit.take(&text[start..], record_length).len;
            let end = start + len;
            if end == text.len() && !window.last {
                return None;
            }
            let line_break = memchr::memchr2(b'\n', b'\r', &text[start..end]);
            return Some(line_break.map_or(end, |offset| start + offset));
        }
        match rows.end(start) {
            RowEnd::At(end) | RowEnd::Unclosed { end, .. } => Some(end),
            RowEnd::BeyondWindow => None,
        }
    }

    /// Takes one line of an input. One that is blank or fits no node here is written as it is.
    fn copy_line(&mut self, mut line: &[u8], out: &mut dyn Write) -> io::Result<()> {
        if let Some(terminator) = self.writer.terminator {
            line = line.trim_ascii_end().strip_suffix(&[terminator as u8]).unwrap_or(line);
        }
        let layout = self.writer.layout();
        let candidates = match self.totals.as_ref().and_then(|totals| totals.open.last()) {
            Some(&previous) => &layout.nodes[previous].followers,
            None => &layout.roots,
        };
        let mut reader = self.writer.reader(line);
        let shape = self.writer.decoder.shape;
        match candidates.iter().find(|&&node| reader.fits(shape, &layout.nodes[node])) {
            Some(&node) if !line.trim_ascii().is_empty() => {
                self.add_line(node, line, LineOrigin::Copied, out)
            }
            _ => self.write_unchanged(line, out),
        }
    }

    fn add_line(
        &mut self,
        node: usize,
        line: &[u8],
        origin: LineOrigin,
        out: &mut dyn Write,
    ) -> io::Result<()> {
        if self.totals.is_none() {
            return self.write_unchanged(line, out);
        }
        if self.writer.layout().nodes[node].fill_to.is_some() {
            // Fillers are made anew, as many as the block needs.
            return Ok(());
        }
        self.close_nodes_from(self.writer.layout().nodes[node].depth, out)?;

        let layout = self.writer.layout();
        let variant = self.variant_of(layout.base(node), line);
        match origin {
            LineOrigin::Made => {
                let depends_on_place =
                    layout.nodes[variant].has_when || layout.nodes[node].has_when;
                if variant != node && depends_on_place {
                    let made_as = layout.nodes[node].name.clone();
                    let read_as = layout.nodes[variant].name.clone();
                    return Err(DocumentError::WrongVariant { made_as, read_as }.into());
                }
            }
            LineOrigin::Copied => self.check_summed_numbers(variant, line)?,
        }
        self.correct_and_write(variant, line.into(), origin, out)
    }

    /// The variant that a reader would give this line of `node` to.
    fn variant_of(&self, node: usize, line: &[u8]) -> usize {
        match &self.totals {
            Some(totals) if !self.writer.layout().nodes[node].variants.is_empty() => {
                totals.context.choose(&self.writer.decoder, &mut self.writer.reader(line), node)
            }
            _ => node,
        }
    }

    /// Refuses a copied line with a number that a total needs, and that could be read in two ways.
    /// What the rest of its column has shown to the reader is not known here.
    fn check_summed_numbers(&self, node_index: usize, line: &[u8]) -> Result<(), DocumentError> {
        let decoder = &*self.writer.decoder;
        if decoder.shape.is_comma_separated() || memchr::memchr2(b'.', b',', line).is_none() {
            return Ok(());
        }
        let node = &decoder.layout.nodes[node_index];
        let mut reader = self.writer.reader(line);
        for feed in &node.total_roles.feeds {
            let total = &decoder.layout.totals[feed.total];
            if !matches!(total.formula, Formula::Sum | Formula::Hash) {
                continue;
            }
            let field = total.sources[feed.source].field;
            let text = reader.text(decoder, node_index, field);
            if node.fields[field].is_ambiguous(text, MarkHint::Unknown) {
                let field = node.fields[field].name.clone();
                return Err(DocumentError::AmbiguousNumber { quoted_number: quoted(text), field });
            }
        }
        Ok(())
    }

    /// Closes the open nodes from `depth` inward, and adds the lines that each lacks.
    fn close_nodes_from(&mut self, depth: usize, out: &mut dyn Write) -> io::Result<()> {
        while let Some(totals) = &self.totals
            && totals.open.len() > depth
        {
            let innermost = totals.open.len() - 1;
            self.add_missing_lines(Siblings::Under(totals.open[innermost]), out)?;
            let Some(totals) = &mut self.totals else { break };
            // The lines that were just added have opened nodes of their own.
            totals.open.truncate(innermost + 1);
            if let Some(wrong) = totals.take_wrong_announcement(self.writer.layout()) {
                return Err(DocumentError::LineCount { description: wrong.message }.into());
            }
            totals.open.truncate(innermost);
        }
        Ok(())
    }

    /// Adds the trailers and fillers that are missing among `siblings`.
    fn add_missing_lines(&mut self, siblings: Siblings, out: &mut dyn Write) -> io::Result<()> {
        let layout = self.writer.decoder.layout.clone();
        let parent = match siblings {
            Siblings::Under(parent) => Some(parent),
            Siblings::AtTop { .. } => None,
        };
        for node in layout.children(parent) {
            let Some(totals) = &self.totals else { break };
            let count = count_missing_lines(&layout, totals, siblings, node)?;
            // A line that is made from nothing has no text for a variant's `match`.
            let applies = |&variant: &usize| {
                layout.nodes[variant].matchers.is_empty()
                    && totals.context.allows(&layout, variant) == Some(true)
            };
            let variant = layout.nodes[node].variants.iter().copied().find(applies).unwrap_or(node);
            for _ in 0..count {
                let mut line = Vec::new();
                self.writer.push_line(variant, &[], &mut line).map_err(DocumentError::Refused)?;
                self.correct_and_write(variant, line, LineOrigin::Made, out)?;
            }
        }
        Ok(())
    }

    /// Adds a line to the totals, corrects those that it holds itself, and writes it.
    fn correct_and_write(
        &mut self,
        node: usize,
        mut line: Vec<u8>,
        origin: LineOrigin,
        out: &mut dyn Write,
    ) -> io::Result<()> {
        let Some(totals) = &mut self.totals else { return Ok(()) };
        let decoder = &*self.writer.decoder;
        let layout = &*decoder.layout;
        let mut reader = self.writer.reader(&line);
        reader.gather_repeats(decoder, node);

        let held_totals = &layout.nodes[node].total_roles.holds;
        let closes_a_total = held_totals.iter().any(|&total| layout.totals[total].closes(node));
        let totals_before = if closes_a_total { Some(totals.clone()) } else { None };
        let is_one_too_many = totals.enter(decoder, &mut reader, node);
        if is_one_too_many {
            let description = totals.describe_bounds(layout, layout.base(node));
            return Err(DocumentError::LineCount { description }.into());
        }

        let mut corrections = Vec::new();
        for (total, expected) in totals.expected_values(layout, node) {
            // A reference or check digit that is given is data, and is never corrected.
            let may_correct = total.closes(node)
                || (origin == LineOrigin::Made
                    && reader.text(decoder, node, total.field).is_empty());
            if may_correct && !expected.is_met(decoder, &mut reader, total) {
                corrections.push((total.field, expected));
            }
        }
        if origin == LineOrigin::Made {
            for (index, field) in layout.nodes[node].fields.iter().enumerate() {
                let Some(sequence) = field.sequence else { continue };
                let number = totals.line_number(layout, node, sequence);
                corrections.push((index, ExpectedValue::Number(number.into())));
            }
        }
        let is_corrected = !corrections.is_empty();
        for (field, expected) in corrections {
            let value = match expected {
                ExpectedValue::Number(number) => number.to_plain_string().into(),
                ExpectedValue::Text(text) => text,
            };
            self.writer
                .replace_field(node, field, &value, &mut line)
                .map_err(DocumentError::Refused)?;
        }
        // An outer trailer may sum up this one's totals, and must get the corrected ones.
        if is_corrected && let Some(totals_before) = totals_before {
            *totals = totals_before;
            totals.enter(decoder, &mut self.writer.reader(&line), node);
        }
        totals.finish_line(layout, node);
        self.write_unchanged(&line, out)
    }

    /// Writes a line in the output's character set, with its padding, terminator and line end.
    pub(super) fn write_unchanged(&self, line: &[u8], out: &mut dyn Write) -> io::Result<()> {
        let charset = self.writer.syntax.charset;
        charset.write_encoded(line, out)?;
        if let Some(record_length) = self.writer.record_length {
            let padding = self.writer.syntax.width_unit.take(line, record_length).missing;
            charset.write_encoded(&b" ".repeat(padding), out)?;
        }
        if let Some(terminator) = self.writer.terminator {
            charset.write_encoded(&[terminator as u8], out)?;
        }
        charset.write_encoded(&self.line_end, out)
    }
}

/// How many lines of `node` must be added. Only fillers and trailers can be made from nothing, so
/// it is an error if any other node has too few.
fn count_missing_lines(
    layout: &Layout,
    totals: &ControlTotals,
    siblings: Siblings,
    node: usize,
) -> Result<u64, DocumentError> {
    if let Some(block) = layout.nodes[node].fill_to {
        return Ok(totals.lines.next_multiple_of(block) - totals.lines);
    }
    let is_leaf = layout.children(Some(node)).next().is_none();
    if matches!(siblings, Siblings::Under(_)) && totals.has_lines_after(layout, node) {
        return Err(DocumentError::LineCount { description: totals.describe_bounds(layout, node) });
    }
    if layout.is_trailer(node) && is_leaf {
        // Of the trailers that share a tag, one is enough, and the first is made.
        let same_tag = layout.siblings_of_same_tag(node);
        let is_missing = match siblings {
            Siblings::Under(_) => same_tag.iter().all(|&trailer| totals.seen[trailer] == 0),
            Siblings::AtTop { last_seen } => last_seen < node && !same_tag.contains(&last_seen),
        };
        return Ok(if is_missing && same_tag.first() == Some(&node) { 1 } else { 0 });
    }
    if totals.seen[node] < layout.nodes[node].min {
        return Err(DocumentError::LineCount { description: totals.describe_bounds(layout, node) });
    }
    Ok(0)
}
