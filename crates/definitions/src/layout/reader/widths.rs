//! Reads the fields of a fixed-length line of text.
//!
//! This is a hot loop. A short text field is trimmed without a look at its bytes: a scanner gives
//! one bit for each of the next 64 bytes, and the first and last bit that is no blank bound the
//! text. All other fields take the general path, which alone raises faults.

use recordmill_core::{Code, Span};

use super::LineReader;
use crate::layout::field::{LayoutField, ValueType};
use crate::layout::field_writer::FieldWriter;
use crate::table::{TextPrefix, WidthUnit, trim_padding};

impl LineReader<'_> {
    // In a function of its own, the loop keeps more of its values in registers.
    #[inline(never)]
    pub(super) fn write_widths(&mut self, unit: WidthUnit, writer: &mut FieldWriter<'_>) {
        let input = self.input;
        let end = self.line.end;
        let mut at = self.line.start;
        let is_plain_ascii = unit.counts_ascii_bytes() && !self.special_bytes.any(at, end);
        for (index, field) in writer.fields.iter().enumerate() {
            let width = field.width.unwrap_or(0);
            if field.is_gap {
                at += unit.take(&input[at..end], width).len;
                continue;
            }
            let is_text = matches!(field.value_type, ValueType::Text);
            if is_plain_ascii && width <= 64 && at + width <= end && is_text {
                let filled = !self.blanks.bits(at) & (u64::MAX >> (64 - width));
                if filled != 0 {
                    writer.plain_text(index, field, span_of_bits(at, filled));
                }
                at += width;
                continue;
            }
            if unit == WidthUnit::Characters
                && is_text
                && let Some(len) = self.write_short_utf8(index, field, at, writer)
            {
                at += len;
                continue;
            }

            let TextPrefix { len, missing, splits_character } = unit.take(&input[at..end], width);
            let text = trim_padding(&input[at..at + len]);
            if splits_character {
                let problem = "ends inside a character";
                writer.raise_for_text(Code::EncodingInvalid, field, at..at + len, text, problem);
            }
            if missing > 0 && !text.is_empty() && matches!(field.value_type, ValueType::Number(_)) {
                let problem = "is cut short by the line's end";
                writer.raise_for_text(Code::FieldCutShort, field, at..at + len, text, problem);
            }
            writer.value(index, field, at..at + len, text);
            at += len;
        }
        writer.check_rest(at..end);
    }

    /// Writes a text field whose width counts characters, and returns its length in bytes.
    ///
    /// It writes nothing and returns `None` if the field is long, is cut short, or has other
    /// padding than blanks.
    #[inline(always)]
    fn write_short_utf8(
        &mut self,
        index: usize,
        field: &LayoutField,
        at: usize,
        writer: &mut FieldWriter<'_>,
    ) -> Option<usize> {
        let width = field.width?;
        let continuations = self.continuation_bytes.bits(at);
        // Each continuation byte in the field makes it one byte longer, which may take in more.
        let mut len = width;
        while len < 63 {
            // The byte after the field counts too, so that the field ends with a whole character.
            let needed = width + (continuations & !(u64::MAX << (len + 1))).count_ones() as usize;
            if needed == len {
                break;
            }
            len = needed;
        }
        if len >= 63 || at + len > self.line.end {
            return None;
        }
        let filled = !self.blanks.bits(at) & !(u64::MAX << len);
        if filled == 0 {
            return Some(len);
        }
        let text = span_of_bits(at, filled);
        if may_have_other_padding(&self.input[text.clone()]) {
            return None;
        }
        writer.escaped_text(index, field, text);
        Some(len)
    }
}

/// The bytes from the lowest to the highest bit that is set, where bit 0 is the byte at `at`.
#[inline(always)]
fn span_of_bits(at: usize, bits: u64) -> Span {
    at + bits.trailing_zeros() as usize..at + 64 - bits.leading_zeros() as usize
}

/// Whether a control character, a no-break space or an ideographic space begins or ends the text.
#[inline(always)]
fn may_have_other_padding(text: &[u8]) -> bool {
    matches!(
        text,
        [..b' ', ..]
            | [.., ..b' ']
            | [0xC2, 0xA0, ..]
            | [.., 0xC2, 0xA0]
            | [0xE3, 0x80, 0x80, ..]
            | [.., 0xE3, 0x80, 0x80]
    )
}
