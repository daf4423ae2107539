//! Reads the fields of a record that is cut from the input's own bytes, as a mainframe writes it.

use recordmill_core::Charset;
use recordmill_settings::Occurs;

use super::LineReader;
use crate::layout::field_writer::FieldWriter;
use crate::layout::model::LayoutNode;
use crate::layout::stored;
use crate::table::{trim_padding, trim_padding_end};

impl LineReader<'_> {
    pub(super) fn write_bytes(
        &mut self,
        node: &LayoutNode,
        charset: Charset,
        occurs: Occurs,
        writer: &mut FieldWriter<'_>,
    ) {
        let len = match &node.cobol_record {
            Some(record) => record.write(charset, occurs, &mut self.scratch, writer),
            None if node.fields.is_empty() => {
                let text = charset.decode(&self.input[self.line.clone()]).0;
                writer.data(trim_padding_end(text.as_bytes()));
                return;
            }
            None => self.write_stored_fields(charset, writer),
        };
        let rest_start = self.line.end.min(self.line.start + len);
        let rest = charset.decode(&self.input[rest_start..self.line.end]).0;
        writer.check_extra_text(rest_start, trim_padding(rest.as_bytes()));
    }

    /// Writes the fields of a profile's node, and returns the sum of their widths.
    fn write_stored_fields(&mut self, charset: Charset, writer: &mut FieldWriter<'_>) -> usize {
        let mut len = 0;
        for (index, field) in writer.fields.iter().enumerate() {
            len += field.width.unwrap_or(0);
            if field.is_gap {
                continue;
            }
            let span = field.span_in(&self.line, field.start);
            match stored::read(field, &self.input[span.clone()], charset, &mut self.scratch) {
                Ok(()) => writer.value(index, field, span, &self.scratch),
                Err(error) => writer.raise_for_bytes(field, span, error),
            }
        }
        len
    }
}
