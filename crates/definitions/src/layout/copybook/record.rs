//! Reads one record by its copybook: groups become objects, and tables arrays.

use recordmill_core::{Charset, Code, JsonLiteral};
use recordmill_settings::{Occurs, Usage};

use super::edited::Editing;
use crate::layout::field::{FieldFault, LayoutField, ValueType};
use crate::layout::field_writer::FieldWriter;
use crate::layout::stored;
use crate::table::trim_padding;
use recordmill_core::number::MarkHint;

pub struct Record {
    pub(super) items: Vec<Item>,
    /// With every table at its full size.
    pub size: usize,
    pub(super) slots: usize,
    /// The most that its keys take.
    pub weight: usize,
    pub has_floats: bool,
    /// Whether the profile leaves open how much room a table with DEPENDING ON takes.
    pub(super) doubts_occurs: bool,
}

pub(super) struct Item {
    pub name: String,
    /// With the comma before it.
    pub key: JsonLiteral,
    /// Of one occurrence.
    pub size: usize,
    /// The widest boundary that a field in it is SYNCHRONIZED to.
    pub alignment: usize,
    pub repeat: Option<Repeat>,
    pub redefines: bool,
    /// Whether another item describes the same bytes.
    pub is_shared: bool,
    /// It is read only if one of these fields, by slot, has that value.
    pub when: Vec<(usize, String)>,
    pub body: Body,
}

pub(super) struct Repeat {
    pub max: usize,
    /// The slot of the field that it depends on.
    pub counter: Option<usize>,
}

pub(super) enum Body {
    Group(Vec<Item>),
    Field {
        field: Box<LayoutField>,
        slot: usize,
        digits: usize,
        editing: Editing,
    },
    /// Bytes that the compiler adds to align a field.
    Slack,
}

impl Item {
    pub fn slack(size: usize) -> Self {
        Self {
            name: String::new(),
            key: JsonLiteral::default(),
            size,
            alignment: 1,
            repeat: None,
            redefines: false,
            is_shared: false,
            when: Vec::new(),
            body: Body::Slack,
        }
    }
}

impl Record {
    /// Adds the members, and returns how many bytes they took.
    pub(in crate::layout) fn write(
        &self,
        charset: Charset,
        occurs: Occurs,
        text: &mut Vec<u8>,
        writer: &mut FieldWriter<'_>,
    ) -> usize {
        let latest = vec![None; self.slots];
        let mut walk = Walk { charset, occurs, text, writer, latest, misfits: 0, spare: None };
        let end = walk.members(&self.items, 0, false);
        if self.doubts_occurs {
            walk.check_occurs(end, self.size);
        }
        end
    }
}

struct Walk<'a, 'w> {
    charset: Charset,
    occurs: Occurs,
    text: &'a mut Vec<u8>,
    writer: &'a mut FieldWriter<'w>,
    /// By slot: the field, and where it stood last.
    latest: Vec<Option<(&'a LayoutField, usize)>>,
    /// Values that were left out as belonging to another view of their bytes.
    misfits: usize,
    spare: Option<Spare<'a>>,
}

/// The room that the first table with unused occurrences leaves.
struct Spare<'a> {
    table: &'a str,
    start: usize,
    len: usize,
    /// Where the last field after it ends. The places of those fields depend on `input.occurs`.
    fields_end: Option<usize>,
}

impl<'a> Walk<'a, '_> {
    /// Adds each item with a comma before it, and returns where they end. If `lenient`, the bytes
    /// may well be meant as something else.
    fn members(&mut self, items: &'a [Item], mut at: usize, lenient: bool) -> usize {
        for views in items.chunk_by(|_, item| item.redefines) {
            let (start, before, misfits) = (at, self.writer.out.len(), self.misfits);
            let mut all_misfit = true;
            let is_chosen = |item: &Item| !item.when.is_empty();
            let chosen = views.iter().find(|item| is_chosen(item) && self.holds(&item.when));
            for item in views {
                let full = start + item.size * item.repeat.as_ref().map_or(1, |repeat| repeat.max);
                let is_read = chosen.map_or(!is_chosen(item), |chosen| std::ptr::eq(chosen, item));
                let rivals =
                    chosen.is_none() && views.iter().filter(|view| !is_chosen(view)).count() > 1;
                let so_far = self.misfits;
                let end = if is_read { self.member(item, start, lenient || rivals) } else { full };
                all_misfit &= !is_read || self.misfits > so_far;
                at = at.max(if item.is_shared { full } else { end });
            }
            if !all_misfit && views.len() > 1 {
                self.misfits = misfits;
            } else if !lenient && self.misfits > misfits {
                // No view fits, so the faults of the first are told.
                self.writer.out.truncate(before);
                views
                    .iter()
                    .filter(|view| !is_chosen(view))
                    .take(1)
                    .for_each(|view| _ = self.member(view, start, false));
            }
        }
        at
    }

    fn member(&mut self, item: &'a Item, start: usize, lenient: bool) -> usize {
        match (&item.body, &item.repeat) {
            (Body::Group(items), None) if item.name == "FILLER" => {
                return self.members(items, start, lenient);
            }
            (Body::Field { .. }, repeat) if item.name == "FILLER" => {
                return start + item.size * repeat.as_ref().map_or(1, |repeat| repeat.max);
            }
            (Body::Slack, _) => return start + item.size,
            _ => {}
        }
        let before = self.writer.out.len();
        self.writer.out.literal(&item.key);
        let Some(repeat) = &item.repeat else {
            let (after_key, end) = (self.writer.out.len(), self.value(item, start, lenient));
            if self.writer.out.len() == after_key {
                self.writer.out.truncate(before);
            }
            return end;
        };
        let mut at = start;
        self.writer.out.byte(b'[');
        let count = self.count(item, repeat, start, lenient);
        for index in 0..count {
            self.writer.out.prefix(b",", index.min(1));
            let after_comma = self.writer.out.len();
            at = self.value(item, at, lenient);
            if self.writer.out.len() == after_comma {
                self.writer.out.raw(b"null");
            }
        }
        self.writer.out.byte(b']');
        if count < repeat.max && self.spare.is_none() && !lenient {
            let len = (repeat.max - count) * item.size;
            self.spare = Some(Spare { table: &item.name, start: at, len, fields_end: None });
        }
        if self.occurs == Occurs::Full { start + item.size * repeat.max } else { at }
    }

    /// Rejects a record whose fields after a table seem to stand where the other `occurs` has them.
    fn check_occurs(&mut self, end: usize, full_size: usize) {
        let Some(spare @ Spare { fields_end: Some(fields_end), .. }) = &self.spare else { return };
        let record = &self.writer.input[self.writer.line.clone()];
        let is_blank = |start: usize, end: usize| {
            let bytes = record.get(start..end.min(record.len())).unwrap_or_default();
            trim_padding(self.charset.decode(bytes).0.as_bytes()).is_empty()
        };
        let spare_is_blank = is_blank(spare.start, spare.start + spare.len);
        let fits_other = if self.occurs == Occurs::Full {
            !spare_is_blank && is_blank(fields_end.saturating_sub(spare.len), full_size)
        } else {
            record.len() == full_size && spare_is_blank && !is_blank(spare.start, full_size)
                || !is_blank(end, full_size)
        };
        if fits_other {
            let table = spare.table;
            let at = self.writer.line.end.min(self.writer.line.start + spare.start);
            self.writer.raise(Code::FieldOccurs, table, at, || {
                format!("it is in doubt where the fields after `{table}` stand; set input.occurs to \"full\" or \"compact\"")
            });
        }
    }

    fn count(&mut self, item: &Item, repeat: &Repeat, start: usize, lenient: bool) -> usize {
        let Some(counter) = repeat.counter else { return repeat.max };
        let said =
            self.number(counter).and_then(|number| number.to_plain_string().parse::<usize>().ok());
        let comes = |count: &usize| {
            let is_flat = matches!(&item.body, Body::Field { .. }) || self.occurs == Occurs::Full;
            *count == 0
                || start + if is_flat { (count - 1) * item.size } else { 0 }
                    < self.writer.line.len()
        };
        if let Some(count) = said.filter(|&count| count <= repeat.max).filter(comes) {
            return count;
        }
        self.misfit(lenient, |walk| {
            let (at, name, most) =
                (walk.writer.line.end.min(walk.writer.line.start + start), &item.name, repeat.max);
            walk.writer.raise(Code::FieldOccurs, name, at, || match said {
                Some(said) if said <= most => {
                    format!("`{name}` should occur {said} times, but the record ends")
                }
                Some(said) => format!("`{name}` should occur {said} times, and may occur {most}"),
                None => format!("the field that `{name}` depends on holds no count"),
            });
        });
        0
    }

    /// Adds one occurrence, or nothing if it is blank.
    fn value(&mut self, item: &'a Item, at: usize, lenient: bool) -> usize {
        let (field, slot, digits, editing) = match &item.body {
            Body::Field { field, slot, digits, editing } => (field, *slot, *digits, editing),
            Body::Slack => return at + item.size,
            Body::Group(items) => {
                let before = self.writer.out.len();
                let end = self.members(items, at, lenient);
                self.writer.out.enclose(before);
                return end;
            }
        };
        self.latest[slot] = Some((field, at));
        if let Some(spare) = &mut self.spare
            && at >= spare.start
        {
            spare.fields_end = Some(at + item.size);
        }
        let (span, before) = (field.span_in(&self.writer.line, at), self.writer.out.len());
        let read = stored::read(field, &self.writer.input[span.clone()], self.charset, self.text);
        let is_printed =
            field.usage == Usage::Display && matches!(field.value_type, ValueType::Number(_));
        let unedited = if is_printed { editing.undo(self.text) } else { Ok(()) };
        let is_foreign = |text: &[u8]| match field.usage {
            Usage::Binary | Usage::Unsigned => {
                text.iter().filter(|byte| byte.is_ascii_digit()).count() > digits
            }
            _ => String::from_utf8_lossy(text).contains(char::is_control),
        };
        if let Err(error) = read {
            self.misfit(lenient, |walk| walk.writer.raise_for_bytes(field, span, error));
        } else if let Err(what) = unedited {
            self.misfit(lenient, |walk| {
                walk.writer.raise_for_text(Code::FieldNumber, field, span.start, walk.text, what)
            });
        } else if lenient && is_foreign(self.text) {
            self.misfits += 1;
        } else if !self.text.is_empty()
            && let Some(FieldFault { code, problem: what }) =
                field.write(&field.key, self.text, MarkHint::Unknown, self.writer.out)
        {
            self.writer.out.truncate(before);
            self.misfit(lenient, |walk| {
                walk.writer.raise_for_text(code, field, span.start, walk.text, &what)
            });
        }
        at + item.size
    }

    fn misfit(&mut self, lenient: bool, raise: impl FnOnce(&mut Self)) {
        if lenient { self.misfits += 1 } else { raise(self) }
    }

    fn holds(&mut self, conditions: &[(usize, String)]) -> bool {
        conditions.iter().any(|(slot, value)| {
            let number = self.number(*slot).filter(|_| {
                self.latest[*slot]
                    .is_some_and(|(field, _)| matches!(field.value_type, ValueType::Number(_)))
            });
            number.map_or(self.text == value.as_bytes(), |number| Ok(number) == value.parse())
        })
    }

    /// Leaves the text of the slot's field in `self.text`.
    fn number(&mut self, slot: usize) -> Option<recordmill_core::decimal::BigDecimal> {
        self.text.clear();
        let (field, at) = self.latest[slot]?;
        let bytes = &self.writer.input[field.span_in(&self.writer.line, at)];
        stored::read(field, bytes, self.charset, self.text).ok()?;
        field.number(self.text, MarkHint::Unknown)
    }
}
