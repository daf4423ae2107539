//! Reads one record by its tree of items.
//!
//! Items that redefine each other are views of the same bytes. Where `input.when` does not choose
//! one, all are read, and a value that does not fit its view is left out without a fault. Only if
//! no view fits are the faults of the first one raised.
//!
//! Offsets here count from the start of the record.

use std::ptr;

use recordmill_core::decimal::BigDecimal;
use recordmill_core::number::MarkHint;
use recordmill_core::{Charset, Code};
use recordmill_settings::{Occurs, Usage};

use super::record::{CobolRecord, ElementaryItem, Item, ItemBody, SlotCondition, Table};
use crate::layout::field::{LayoutField, ValueType};
use crate::layout::field_writer::FieldWriter;
use crate::layout::stored;
use crate::table::trim_padding;

impl CobolRecord {
    /// Adds the members of the writer's line, and returns how many of its bytes they took.
    pub(in crate::layout) fn write(
        &self,
        charset: Charset,
        occurs: Occurs,
        scratch: &mut Vec<u8>,
        writer: &mut FieldWriter<'_>,
    ) -> usize {
        let mut reader = ItemReader {
            charset,
            occurs,
            text: scratch,
            writer,
            slots: vec![None; self.slot_count],
            misfits: 0,
            unused_room: None,
        };
        let end = reader.write_items(&self.items, 0, OnMisfit::Raise);
        if self.is_occurs_guessed {
            reader.check_occurs(end, self.size);
        }
        end
    }
}

/// What to do about a value that does not fit its field.
#[derive(Clone, Copy, PartialEq, Eq)]
enum OnMisfit {
    Raise,
    /// Only count it, since its bytes may well be meant for another view.
    Count,
}

/// A field, and where it stood last.
#[derive(Clone, Copy)]
struct FilledSlot<'a> {
    field: &'a LayoutField,
    offset: usize,
}

/// The room that the first table with unused occurrences leaves.
struct UnusedRoom<'a> {
    table_name: &'a str,
    start: usize,
    len: usize,
    /// Where the last field after it ends. The places of those fields depend on `input.occurs`.
    later_fields_end: Option<usize>,
}

struct ItemReader<'a, 'w> {
    charset: Charset,
    occurs: Occurs,
    /// The text of the field that was read last.
    text: &'a mut Vec<u8>,
    writer: &'a mut FieldWriter<'w>,
    slots: Vec<Option<FilledSlot<'a>>>,
    /// How many values were left out as belonging to another view of their bytes.
    misfits: usize,
    unused_room: Option<UnusedRoom<'a>>,
}

impl<'a> ItemReader<'a, '_> {
    /// Adds each item with a comma before it, and returns where they end.
    fn write_items(&mut self, items: &'a [Item], start: usize, on_misfit: OnMisfit) -> usize {
        let mut at = start;
        for views in items.chunk_by(|_, item| item.redefines) {
            at = self.write_views(views, at, on_misfit);
        }
        at
    }

    /// Adds an item and those that redefine it, and returns where the longest ends.
    #[inline(always)]
    fn write_views(&mut self, views: &'a [Item], start: usize, on_misfit: OnMisfit) -> usize {
        let out_start = self.writer.out.len();
        let earlier_misfits = self.misfits;
        let chosen = views.iter().find(|view| view.when.iter().any(|rule| self.holds(rule)));
        let unconditional = || views.iter().filter(|view| view.when.is_empty());
        let has_rivals = chosen.is_none() && unconditional().count() > 1;
        let on_view_misfit = if has_rivals { OnMisfit::Count } else { on_misfit };

        let mut end = start;
        let mut some_view_fits = false;
        for view in views {
            let is_read = match chosen {
                Some(chosen) => ptr::eq(chosen, view),
                None => view.when.is_empty(),
            };
            let mut view_end = start + view.full_size();
            if is_read {
                let misfits = self.misfits;
                let used_end = self.write_item(view, start, on_view_misfit);
                some_view_fits |= self.misfits == misfits;
                if !view.is_shared {
                    view_end = used_end;
                }
            }
            end = end.max(view_end);
        }

        if some_view_fits && views.len() > 1 {
            self.misfits = earlier_misfits;
        } else if on_misfit == OnMisfit::Raise && self.misfits > earlier_misfits {
            // No view fits, so the first is read again, this time with its faults.
            self.writer.out.truncate(out_start);
            if let Some(first) = unconditional().next() {
                self.write_item(first, start, OnMisfit::Raise);
            }
        }
        end
    }

    /// Adds an item under its key, or nothing if it is blank. Returns where it ends.
    fn write_item(&mut self, item: &'a Item, start: usize, on_misfit: OnMisfit) -> usize {
        if item.is_anonymous() {
            return match &item.body {
                ItemBody::Group(items) => self.write_items(items, start, on_misfit),
                ItemBody::Elementary(_) | ItemBody::Slack => start + item.full_size(),
            };
        }
        let key_start = self.writer.out.len();
        self.writer.out.literal(&item.key);
        if let Some(table) = &item.table {
            return self.write_table(item, table, start, on_misfit);
        }
        let value_start = self.writer.out.len();
        let end = self.write_occurrence(item, start, on_misfit);
        if self.writer.out.len() == value_start {
            self.writer.out.truncate(key_start);
        }
        end
    }

    /// Adds a table as an array, in which a blank occurrence is `null`. Returns where it ends.
    fn write_table(
        &mut self,
        item: &'a Item,
        table: &Table,
        start: usize,
        on_misfit: OnMisfit,
    ) -> usize {
        let mut at = start;
        self.writer.out.byte(b'[');
        let count = self.occurrences(item, table, start, on_misfit);
        for index in 0..count {
            if index > 0 {
                self.writer.out.byte(b',');
            }
            let value_start = self.writer.out.len();
            at = self.write_occurrence(item, at, on_misfit);
            if self.writer.out.len() == value_start {
                self.writer.out.raw(b"null");
            }
        }
        self.writer.out.byte(b']');
        if count < table.max && self.unused_room.is_none() && on_misfit == OnMisfit::Raise {
            self.unused_room = Some(UnusedRoom {
                table_name: &item.name,
                start: at,
                len: (table.max - count) * item.size,
                later_fields_end: None,
            });
        }
        if self.occurs == Occurs::Full { start + item.full_size() } else { at }
    }

    /// How many occurrences a table has in this record. It is 0 if its counter does not fit.
    fn occurrences(
        &mut self,
        item: &Item,
        table: &Table,
        start: usize,
        on_misfit: OnMisfit,
    ) -> usize {
        let Some(counter) = table.counter else { return table.max };
        let stated: Option<usize> =
            self.number(counter).and_then(|number| number.to_plain_string().parse().ok());
        // A compact group may hold tables itself, so only the start of its first occurrence is known.
        let has_fixed_size =
            matches!(item.body, ItemBody::Elementary(_)) || self.occurs == Occurs::Full;
        let stride = if has_fixed_size { item.size } else { 0 };
        if let Some(count) = stated
            && count <= table.max
            && (count == 0 || start + (count - 1) * stride < self.writer.line.len())
        {
            return count;
        }
        self.misfit(on_misfit, |reader| {
            let name = &item.name;
            let max = table.max;
            let at = reader.input_offset(start);
            reader.writer.raise(Code::FieldOccurs, name, at, || match stated {
                Some(count) if count <= max => {
                    format!("`{name}` should occur {count} times, but the record ends")
                }
                Some(count) => format!("`{name}` should occur {count} times, and may occur {max}"),
                None => format!("the field that `{name}` depends on holds no count"),
            });
        });
        0
    }

    /// Adds one occurrence, or nothing if it is blank. Returns where it ends.
    fn write_occurrence(&mut self, item: &'a Item, start: usize, on_misfit: OnMisfit) -> usize {
        let end = start + item.size;
        match &item.body {
            ItemBody::Group(items) => {
                let out_start = self.writer.out.len();
                let used_end = self.write_items(items, start, on_misfit);
                self.writer.out.enclose(out_start);
                used_end
            }
            ItemBody::Elementary(elementary) => {
                let field = &elementary.field;
                self.slots[elementary.slot] = Some(FilledSlot { field, offset: start });
                if let Some(room) = &mut self.unused_room
                    && start >= room.start
                {
                    room.later_fields_end = Some(end);
                }
                self.write_value(elementary, start, on_misfit);
                end
            }
            ItemBody::Slack => end,
        }
    }

    #[inline(always)]
    fn write_value(&mut self, item: &ElementaryItem, start: usize, on_misfit: OnMisfit) {
        let field = &item.field;
        let span = field.span_in(&self.writer.line, start);
        let bytes = &self.writer.input[span.clone()];
        if let Err(error) = stored::read(field, bytes, self.charset, self.text) {
            self.misfit(on_misfit, |reader| reader.writer.raise_for_bytes(field, span, error));
            return;
        }
        let is_printed_number =
            field.usage == Usage::Display && matches!(field.value_type, ValueType::Number(_));
        if is_printed_number && let Err(error) = item.undo_editing(bytes, self.text) {
            self.misfit(on_misfit, |Self { writer, text, .. }| {
                writer.raise_for_text(Code::FieldNumber, field, span, text, &error.to_string())
            });
            return;
        }
        if on_misfit == OnMisfit::Count && is_implausible(item, self.text) {
            self.misfits += 1;
            return;
        }
        if self.text.is_empty() {
            return;
        }
        // The field's own key is empty, since its item has written the key.
        let value_start = self.writer.out.len();
        if let Some(fault) = field.write(&field.key, self.text, MarkHint::Unknown, self.writer.out)
        {
            self.writer.out.truncate(value_start);
            self.misfit(on_misfit, |Self { writer, text, .. }| {
                writer.raise_for_text(fault.code, field, span, text, &fault.problem)
            });
            return;
        }
        self.writer.mark_place(value_start, span, self.text);
    }

    fn misfit(&mut self, on_misfit: OnMisfit, raise: impl FnOnce(&mut Self)) {
        match on_misfit {
            OnMisfit::Raise => raise(self),
            OnMisfit::Count => self.misfits += 1,
        }
    }

    /// Rejects a record whose fields after a table seem to stand where the other `occurs` has them.
    /// `end` is where its fields have ended.
    fn check_occurs(&mut self, end: usize, full_size: usize) {
        let Some(room) = &self.unused_room else { return };
        let Some(fields_end) = room.later_fields_end else { return };
        let record = &self.writer.input[self.writer.line.clone()];
        let is_blank = |start: usize, end: usize| {
            let bytes = record.get(start..end.min(record.len())).unwrap_or_default();
            trim_padding(self.charset.decode(bytes).0.as_bytes()).is_empty()
        };
        let room_is_blank = is_blank(room.start, room.start + room.len);
        let fits_other = match self.occurs {
            Occurs::Full => {
                !room_is_blank && is_blank(fields_end.saturating_sub(room.len), full_size)
            }
            Occurs::Compact => {
                let has_gap = room_is_blank && !is_blank(room.start, full_size);
                record.len() == full_size && has_gap || !is_blank(end, full_size)
            }
        };
        if fits_other {
            let table = room.table_name;
            let at = self.input_offset(room.start);
            self.writer.raise(Code::FieldOccurs, table, at, || {
                format!(
                    "it is in doubt where the fields after `{table}` stand; \
                     set input.occurs to \"full\" or \"compact\""
                )
            });
        }
    }

    /// Numbers are compared by their values, and all else as text.
    fn holds(&mut self, condition: &SlotCondition) -> bool {
        let is_numeric = self.slots[condition.slot]
            .is_some_and(|slot| matches!(slot.field.value_type, ValueType::Number(_)));
        match self.number(condition.slot) {
            Some(number) if is_numeric => condition.value.parse() == Ok(number),
            _ => self.text == condition.value.as_bytes(),
        }
    }

    /// The number in a slot's field. Its text is left in `self.text`, even if it is no number.
    fn number(&mut self, slot: usize) -> Option<BigDecimal> {
        self.text.clear();
        let FilledSlot { field, offset } = self.slots[slot]?;
        let bytes = &self.writer.input[field.span_in(&self.writer.line, offset)];
        stored::read(field, bytes, self.charset, self.text).ok()?;
        field.number(self.text, MarkHint::Unknown)
    }

    /// The place in the input of an offset, or else of the record's end.
    fn input_offset(&self, offset: usize) -> usize {
        self.writer.line.end.min(self.writer.line.start + offset)
    }
}

/// Whether a value that could be read was most likely meant as something else.
fn is_implausible(item: &ElementaryItem, text: &[u8]) -> bool {
    match item.field.usage {
        Usage::Binary | Usage::Unsigned => {
            text.iter().filter(|byte| byte.is_ascii_digit()).count() > item.digits
        }
        Usage::Display | Usage::Packed | Usage::Float => {
            String::from_utf8_lossy(text).contains(char::is_control)
        }
    }
}
