//! One line of a file with a layout.

use recordmill_core::{Charset, Span, span_within};
use recordmill_definitions::layout::{LayoutDecoder, LineReader};
use recordmill_definitions::table::trim_padding;

use crate::redact::written_number::{WrittenNumber, units_of};

#[derive(Clone, Copy)]
pub struct Line<'a> {
    pub decoder: &'a LayoutDecoder,
    /// What the text was decoded from.
    pub charset: Charset,
    pub text: &'a [u8],
    /// Its offset in the file's text.
    pub at: u64,
    /// The node that the line fits, if any.
    pub node: Option<usize>,
    pub joins: u32,
}

impl<'a> Line<'a> {
    pub fn reader(self) -> LineReader<'a> {
        let mut reader = LineReader::new(self.text, self.charset, self.decoder.shape.cell_syntax());
        reader.joins = self.joins;
        reader.load(self.decoder, 0..self.text.len());
        if let Some(node) = self.node {
            reader.gather_repeats(self.decoder, node);
        }
        reader
    }

    /// Where a field's text stands in the line, without its padding.
    pub fn span(self, reader: &LineReader<'_>, node: usize, field: usize) -> Span {
        let padded = reader.span(self.decoder, node, field);
        span_within(self.text, trim_padding(&self.text[padded])).unwrap_or_default()
    }

    pub fn number(
        self,
        reader: &LineReader<'_>,
        node: usize,
        field: usize,
    ) -> Option<WrittenNumber> {
        let span = self.span(reader, node, field);
        let definition = &self.decoder.layout.nodes[node].fields[field];
        let mark = reader.mark(self.decoder, node, field);
        let parse =
            |text: &[u8]| units_of(definition.number(text, mark)?.to_plain_string().as_bytes());
        WrittenNumber::new(self.at + span.start as u64, &self.text[span], parse)
    }
}
