//! What a file's first records show of the things that its layout leaves open.

use recordmill_core::{Charset, CodePage};
use recordmill_settings::Usage;

use crate::layout::Layout;
use crate::layout::field::LayoutField;

fn bytes_of<'a>(field: &LayoutField, record: &'a [u8]) -> &'a [u8] {
    record.get(field.start..end_of(field)).unwrap_or_default()
}

fn end_of(field: &LayoutField) -> usize {
    field.start + field.width.unwrap_or(0)
}

impl Layout {
    /// Whether the text fields are EBCDIC. They show it where binary fields fill most of a file.
    pub fn has_ebcdic_text(&self, records: &[&[u8]]) -> bool {
        let [node] = &self.nodes[..] else { return false };
        let mut text = Vec::new();
        for field in
            node.fields.iter().filter(|field| field.usage == Usage::Display && !field.is_national)
        {
            for record in records {
                text.extend_from_slice(bytes_of(field, record));
            }
        }
        let plain = |charset: Charset| {
            charset
                .decode(&text)
                .0
                .chars()
                .filter(|c| c.is_ascii_alphanumeric() || *c == ' ')
                .count()
        };
        let in_ebcdic = plain(Charset::Page(CodePage::us()));
        in_ebcdic > 4 * plain(Charset::Latin1)
            && 4 * in_ebcdic > 3 * text.len()
            && !text.contains(&b' ')
    }

    /// Whether some float is not a hexadecimal one, whose fraction never begins with a zero digit.
    pub fn has_ieee_floats(&self, records: &[&[u8]]) -> bool {
        let [node] = &self.nodes[..] else { return false };
        let is_redefined = |field: &LayoutField| {
            let overlaps =
                |other: &&LayoutField| other.start < end_of(field) && field.start < end_of(other);
            node.fields.iter().filter(overlaps).count() > 1
        };
        let is_ieee = |bytes: &[u8]| match bytes {
            [_, fraction @ ..] => {
                fraction.first().is_some_and(|&first| first < 0x10)
                    && fraction.iter().any(|&byte| byte != 0)
            }
            [] => false,
        };
        let floats = node.fields.iter().filter(|field| field.usage == Usage::Float);
        floats
            .filter(|field| !is_redefined(field))
            .any(|field| records.iter().any(|record| is_ieee(bytes_of(field, record))))
    }
}
