//! Links the rows of a record that was read by a layout.
//!
//! Each segment takes the next line that has the values of its text fields. Other fields are
//! converted when they are read, so their text is not compared.

use recordmill_core::Span;
use recordmill_engine::read::OpenedInput;
use recordmill_settings::{FieldType, Node, Settings, Widths};

use super::cells::{quote, split_cells};
use crate::tree::{TreeRow, field_rows};

/// How many lines are tried for one segment.
const MAX_TRIED_LINES: usize = 100;
/// A fixed record has room for one character at least, so that cutting always advances.
const MIN_RECORD_LEN: usize = 4;

pub fn link(rows: &mut [TreeRow], raw: &str, input: &OpenedInput) {
    let delimiter = if input.rules.has_widths() { None } else { input.delimiter };
    let text = LayoutText { raw, settings: &input.rules.settings, delimiter };
    let lines = text.lines();
    let mut next_line = 0;
    for index in 0..rows.len() {
        if !rows[index].is_record_segment() {
            continue;
        }
        let values = field_rows(rows, index);
        let found = text.find_segment(&lines[next_line..], &rows[index].key, &rows[values.clone()]);
        let Some(found) = found else { continue };
        for (value, span) in rows[values].iter_mut().zip(found.spans) {
            value.span = span;
        }
        next_line += found.skipped_lines + 1;
    }
}

/// A record's raw text, with what is needed to cut it into fields.
struct LayoutText<'a> {
    raw: &'a str,
    settings: &'a Settings,
    /// Without a delimiter, fields are cut by their widths.
    delimiter: Option<char>,
}

struct FoundSegment {
    skipped_lines: usize,
    /// The span of each value of the segment.
    spans: Vec<Option<Span>>,
}

impl LayoutText<'_> {
    /// The cells of each line. Without a delimiter, a line is one cell.
    fn lines(&self) -> Vec<Vec<Span>> {
        let lines = match self.delimiter {
            Some(delimiter) => split_cells(self.raw, delimiter, quote(self.settings)),
            None => split_cells(self.raw, '\n', None),
        };
        match self.settings.input.record_length {
            Some(len) if lines.len() == 1 => self.fixed_records(len.get() as usize),
            _ => lines,
        }
    }

    /// Cuts text that has no line breaks into lines of one length.
    fn fixed_records(&self, record_len: usize) -> Vec<Vec<Span>> {
        let mut lines = Vec::new();
        let mut start = 0;
        while start < self.raw.len() {
            let record = self.first_columns(start..self.raw.len(), record_len.max(MIN_RECORD_LEN));
            start = record.end;
            lines.push(vec![record]);
        }
        lines
    }

    /// The start of `span`, up to a width in the layout's unit.
    fn first_columns(&self, span: Span, width: usize) -> Span {
        let end = match self.settings.input.widths {
            Widths::Bytes => self.raw.floor_char_boundary(span.end.min(span.start + width)),
            Widths::Characters => match self.raw[span.clone()].char_indices().nth(width) {
                Some((len, _)) => span.start + len,
                None => span.end,
            },
        };
        span.start..end
    }

    /// The first of the lines that a node with this tag reads as these values.
    fn find_segment(
        &self,
        lines: &[Vec<Span>],
        tag: &str,
        values: &[TreeRow],
    ) -> Option<FoundSegment> {
        let has_tag = |node: &&Node| node.tag.as_ref().unwrap_or(node.name.get_ref()) == tag;
        for (skipped_lines, line) in lines.iter().take(MAX_TRIED_LINES).enumerate() {
            for node in self.settings.nodes.iter().filter(has_tag) {
                if let Some(spans) = self.match_line(line, node, values) {
                    return Some(FoundSegment { skipped_lines, spans });
                }
            }
        }
        None
    }

    /// The span of each value, or `None` if the line lacks the value of a text field.
    fn match_line(
        &self,
        line: &[Span],
        node: &Node,
        values: &[TreeRow],
    ) -> Option<Vec<Option<Span>>> {
        let cells = self.field_cells(line, node);
        let has_header = self.settings.input.header == Some(true);
        let mut spans = Vec::new();
        for value in values {
            let index = node.fields.iter().position(|field| field.get_ref().name == value.key)?;
            let field = node.fields[index].get_ref();
            let is_converted = field.kind != FieldType::Text || field.rest;
            let wanted = comparable(&value.value);
            let has_value = |cell: &&Span| comparable(&self.raw[(*cell).clone()]) == wanted;

            let cell = if has_header {
                // Under a header, the order of the fields need not be that of the columns.
                cells.get(index).filter(has_value).or_else(|| cells.iter().find(has_value))
            } else if is_converted {
                cells.get(index)
            } else {
                cells.get(index).filter(has_value)
            };
            if cell.is_none() && !is_converted {
                return None;
            }
            spans.push(cell.cloned());
        }
        Some(spans)
    }

    /// The cells of a line, as this node cuts it.
    fn field_cells(&self, line: &[Span], node: &Node) -> Vec<Span> {
        if self.delimiter.is_some() {
            return line.to_vec();
        }
        let mut rest = line[0].clone();
        let mut cells = Vec::new();
        for field in &node.fields {
            if let Some(start) = field.get_ref().start {
                rest.start =
                    self.first_columns(line[0].clone(), start.saturating_sub(1) as usize).end;
            }
            let cell = match field.get_ref().width {
                Some(width) => self.first_columns(rest.clone(), width.get() as usize),
                None => rest.clone(),
            };
            rest.start = cell.end;
            cells.push(cell);
        }
        cells
    }
}

/// The text without what reading may change: quotes, padding and the decimal mark.
fn comparable(text: &str) -> String {
    text.replace('"', "").trim().replace(',', ".")
}
