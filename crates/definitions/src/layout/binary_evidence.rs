//! What a binary file's first records show of its character set and of its floats.
//!
//! Only a layout of one node can show anything, since no record's node is known at this point.

use recordmill_core::{Charset, CodePage};
use recordmill_settings::Usage;

use super::field::LayoutField;
use super::model::Layout;

impl Layout {
    /// Whether the text fields are EBCDIC. They show it even where binary fields fill most of a file.
    pub fn has_ebcdic_text(&self, records: &[&[u8]]) -> bool {
        let text = self.text_of(records);
        let as_ebcdic = count_plain_characters(&text, Charset::Page(CodePage::us()));
        let as_latin1 = count_plain_characters(&text, Charset::Latin1);
        as_ebcdic > 4 * as_latin1 && 4 * as_ebcdic > 3 * text.len() && !text.contains(&b' ')
    }

    /// Whether the text fields are UTF-8, and more than ASCII.
    pub fn has_utf8_text(&self, records: &[&[u8]]) -> bool {
        Charset::proves_utf8(&self.text_of(records))
    }

    /// The bytes of all text fields.
    fn text_of(&self, records: &[&[u8]]) -> Vec<u8> {
        let mut text = Vec::new();
        let [node] = &self.nodes[..] else { return text };
        for field in node.fields.iter().filter(|field| field.is_plain_text()) {
            for record in records {
                text.extend_from_slice(bytes_of(field, record));
            }
        }
        text
    }

    /// Whether some float cannot be one of IBM's.
    pub fn has_ieee_floats(&self, records: &[&[u8]]) -> bool {
        let [node] = &self.nodes[..] else { return false };
        // The bytes of a redefined field may be meant as something else.
        let is_redefined = |field: &LayoutField| {
            node.fields.iter().filter(|other| overlap(field, other)).count() > 1
        };
        node.fields
            .iter()
            .filter(|field| field.usage == Usage::Float && !is_redefined(field))
            .any(|field| records.iter().any(|record| is_unnormalized(bytes_of(field, record))))
    }
}

fn count_plain_characters(bytes: &[u8], charset: Charset) -> usize {
    let text = charset.decode(bytes).0;
    text.chars().filter(|&c| c.is_ascii_alphanumeric() || c == ' ').count()
}

/// The fraction of IBM's hexadecimal float never begins with a zero digit, unless it is zero.
fn is_unnormalized(float: &[u8]) -> bool {
    let fraction = float.get(1..).unwrap_or_default();
    fraction.first().is_some_and(|&first| first < 0x10) && fraction.iter().any(|&byte| byte != 0)
}

fn bytes_of<'a>(field: &LayoutField, record: &'a [u8]) -> &'a [u8] {
    record.get(field.start..end_of(field)).unwrap_or_default()
}

fn overlap(a: &LayoutField, b: &LayoutField) -> bool {
    b.start < end_of(a) && a.start < end_of(b)
}

fn end_of(field: &LayoutField) -> usize {
    field.start + field.width.unwrap_or(0)
}
