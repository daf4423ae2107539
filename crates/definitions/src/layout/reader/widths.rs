//! Reads the fields of a fixed-length line of text.
//!
//! This is a hot loop. A short text field is trimmed without a look at its bytes: a mask has one
//! bit for each of them, and the first and last bit that is no blank bound the text. All other fields
//! take the general path, which alone raises faults.

use recordmill_core::scan::with_wide_instructions;
use recordmill_core::{Code, JsonBuffer, PaddedUnit, Span, blanks};

use super::LineReader;
use crate::layout::field::{LayoutField, ValueType};
use crate::layout::field_writer::FieldWriter;
use crate::table::{TextPrefix, WidthUnit};

impl LineReader<'_> {
    // In a function of its own, the loop keeps more of its values in registers.
    #[inline(never)]
    pub(super) fn write_widths(&mut self, unit: WidthUnit, writer: &mut FieldWriter<'_>) {
        let input = self.input;
        let end = self.line.end;
        let mut at = self.line.start;
        let is_plain_ascii = unit.counts_ascii_bytes() && !self.special_bytes.any(at, end);
        let mut has_fast_path =
            is_plain_ascii && writer.keys.is_none() && !writer.faults.marker.is_on();
        let mut fields = writer.fields;
        loop {
            if has_fast_path
                && fields.first().is_some_and(is_short_text)
                && let Some(rest) = PaddedUnit::new(self.padded_input, at..end)
            {
                let written = write_plain_texts(rest, fields, writer.out);
                // A line that is cut short, or too long for a draft, is not tried again.
                has_fast_path = written.fields > 0;
                at += written.len;
                fields = &fields[written.fields..];
            }
            let index = writer.fields.len() - fields.len();
            let Some(field) = fields.split_off_first() else { break };
            let width = field.width.unwrap_or(0);
            if field.is_gap {
                at += unit.take(&input[at..end], width).len;
                continue;
            }
            if unit == WidthUnit::Characters
                && is_short_text(field)
                && let Some(len) = self.write_short_utf8(index, field, at, writer)
            {
                at += len;
                continue;
            }

            let TextPrefix { len, missing, splits_character } = unit.take(&input[at..end], width);
            let text = field.trim(&input[at..at + len]);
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

/// How much of a line [`write_plain_texts`] has taken.
#[derive(Default)]
struct Written {
    fields: usize,
    len: usize,
}

#[inline(always)]
fn is_short_text(field: &LayoutField) -> bool {
    matches!(field.value_type, ValueType::Text)
        && matches!(field.width, Some(1..=64))
        && !field.keeps_leading_blanks
}

/// Writes the short text fields that `fields` begins with. `rest` is their line from the first of
/// them on, and holds only ASCII that needs no escapes.
#[inline(never)]
fn write_plain_texts(
    rest: PaddedUnit<'_>,
    fields: &[LayoutField],
    out: &mut JsonBuffer,
) -> Written {
    with_wide_instructions(
        #[inline(always)]
        move || {
            let mut draft = out.draft();
            let mut at = 0;
            let mut count = 0;
            for field in fields {
                let width = field.width.unwrap_or(0);
                if !is_short_text(field) || at + width > rest.len {
                    break;
                }
                let mut blank = u64::from(blanks(rest.block(at)));
                if width > 32 {
                    blank |= u64::from(blanks(rest.block(at + 32))) << 32;
                }
                let filled = !blank & (u64::MAX >> (64 - width));
                if filled != 0 && !field.is_gap {
                    draft.literal(&field.key);
                    draft.byte(b'"');
                    draft.copy(rest, span_of_bits(at, filled));
                    draft.byte(b'"');
                }
                at += width;
                count += 1;
            }
            match draft.commit() {
                Some(()) => Written { fields: count, len: at },
                None => Written::default(),
            }
        },
    )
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
