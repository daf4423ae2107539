//! Lays out the entries of one record: each item's offset, size and slack bytes.
//!
//! In this module `start` is an offset in the record, and `copies` says how often an item stands
//! in the record because of the tables around it.

use recordmill_core::decimal::DecimalMark;
use recordmill_core::did_you_mean;
use recordmill_settings::{Input, Usage};

use super::entry::{Entry, normalize_name};
use super::error::{CopybookError, EntryError};
use super::{edited, keys, picture};
use crate::layout::cobol::{CobolRecord, ElementaryItem, Item, ItemBody, SlotCondition, Table};
use crate::layout::field::{LayoutField, ValueType};
use crate::layout::matcher::Matcher;
use crate::layout::model::LayoutNode;

const MAX_RECORD_LEN: usize = 16 << 20;

/// The comma, quotes and colon around a JSON key.
const KEY_PUNCTUATION: usize = 4;

/// An elementary item that has been laid out.
struct Slot {
    field: LayoutField,
    /// Whether it stands once, and at the same offset in every record.
    is_fixed: bool,
    /// The names of the groups that it is in.
    groups: Vec<String>,
}

/// The items of one group.
struct GroupItems {
    items: Vec<Item>,
    size: usize,
}

pub(super) struct RecordBuilder<'a> {
    input: &'a Input,
    decimal_mark: DecimalMark,
    slots: Vec<Slot>,
    open_groups: Vec<String>,
    /// Whether a table with DEPENDING ON has ended, so that later offsets may vary.
    is_after_variable_table: bool,
    key_bytes: usize,
}

impl<'a> RecordBuilder<'a> {
    pub fn new(input: &'a Input, decimal_mark: DecimalMark) -> Self {
        Self {
            input,
            decimal_mark,
            slots: Vec::new(),
            open_groups: Vec::new(),
            is_after_variable_table: false,
            key_bytes: 0,
        }
    }

    /// `entries` is not empty. Only its first may be an 01 level.
    pub fn build(mut self, entries: &[Entry]) -> Result<LayoutNode, CopybookError> {
        let first = &entries[0];
        let name = if first.level == 1 { first.name.as_str() } else { "RECORD" };
        self.open_groups.push(name.into());
        // The items of an 01 group are the record's members. Any other entry is a member itself.
        let is_plain_group = first.level == 1 && entries.len() > 1 && first.occurs.is_none();
        let GroupItems { mut items, size } = if is_plain_group {
            self.group_items(&entries[1..], Some(first), 0, 1)?
        } else {
            self.group_items(entries, None, 0, 1)?
        };
        keys::assign(&mut items);

        let mut matchers = Vec::new();
        for condition in self.conditions(name)? {
            matchers.push(record_matcher(&self.slots[condition.slot].field, &condition.value)?);
        }
        let record = CobolRecord {
            items,
            size,
            slot_count: self.slots.len(),
            key_bytes: self.key_bytes,
            has_floats: self.slots.iter().any(|slot| slot.field.usage == Usage::Float),
            is_occurs_guessed: self.input.occurs.is_none(),
        };
        let fixed_slots = self.slots.into_iter().filter(|slot| slot.is_fixed);
        Ok(LayoutNode {
            matchers,
            fields: fixed_slots.map(|slot| slot.field).collect(),
            cobol_record: Some(record),
            ..LayoutNode::named(name, name)
        })
    }

    /// Lays out all `entries` under `parent`.
    fn group_items(
        &mut self,
        mut entries: &[Entry],
        parent: Option<&Entry>,
        start: usize,
        copies: usize,
    ) -> Result<GroupItems, CopybookError> {
        let mut items: Vec<Item> = Vec::new();
        // The offset in the group of the latest item, at which one that redefines it begins too.
        let mut offset = 0;
        let mut size = 0;
        while let Some((entry, rest)) = entries.split_first() {
            let below_count = rest.iter().take_while(|next| next.level > entry.level).count();
            let below = &rest[..below_count];
            entries = &rest[below_count..];
            let entry = entry.inheriting(parent);
            let redefines = entry.redefines && entry.level > 1;
            if redefines {
                let Some(redefined) = items.last_mut() else {
                    return Err(entry.error(EntryError::RedefinesNothing));
                };
                redefined.is_shared = true;
            } else {
                offset = size;
            }

            // Slack bytes stand before a group whose first field needs them, not inside it.
            let boundary = picture::alignment(&first_elementary(&entry, below));
            let slack = (start + offset).next_multiple_of(boundary) - (start + offset);
            if slack > 0 {
                if redefines {
                    return Err(entry.error(EntryError::MisalignedRedefines));
                }
                items.push(Item::slack(slack));
                offset += slack;
            }

            let item = self.item(&entry, below, start + offset, copies)?;
            size = size.max(offset + item.full_size());
            if start + size > MAX_RECORD_LEN {
                return Err(entry.error(EntryError::RecordTooLong));
            }
            items.push(Item { redefines, is_shared: redefines, ..item });
        }
        Ok(GroupItems { items, size })
    }

    fn item(
        &mut self,
        entry: &Entry,
        below: &[Entry],
        start: usize,
        copies: usize,
    ) -> Result<Item, CopybookError> {
        let counter = match entry.depending.split_first() {
            Some((name, groups)) => Some(self.find_slot(name, groups)?),
            None => None,
        };
        let copies = copies.saturating_mul(entry.occurs.unwrap_or(1));
        if copies > MAX_RECORD_LEN {
            return Err(entry.error(EntryError::RecordTooLong));
        }
        self.key_bytes += copies * (entry.name.len() + KEY_PUNCTUATION);
        // The conditions of an 01 level choose the whole record.
        let when = if entry.level > 1 { self.conditions(&entry.name)? } else { Vec::new() };
        let item = if below.is_empty() {
            self.elementary_item(entry, start, copies)?
        } else {
            self.group_item(entry, below, start, copies)?
        };
        self.is_after_variable_table |= counter.is_some();
        let table = entry.occurs.map(|max| Table { max, counter });
        Ok(Item { table, when, ..item })
    }

    fn elementary_item(
        &mut self,
        entry: &Entry,
        start: usize,
        copies: usize,
    ) -> Result<Item, CopybookError> {
        let editing = edited::editing_of(entry, self.decimal_mark);
        let field = LayoutField {
            name: entry.name.clone(),
            start,
            floats: self.input.floats.unwrap_or_default(),
            ..picture::field(entry, editing).map_err(|error| entry.error(error))?
        };
        let slot = self.slots.len();
        self.slots.push(Slot {
            field: field.clone(),
            is_fixed: !self.is_after_variable_table && copies == 1,
            groups: self.open_groups.clone(),
        });
        let size = field.width.unwrap_or(0);
        let elementary = ElementaryItem { field, slot, digits: picture::digits(entry), editing };
        let body = ItemBody::Elementary(Box::new(elementary));
        Ok(Item::new(&entry.name, size, picture::alignment(entry), body))
    }

    fn group_item(
        &mut self,
        entry: &Entry,
        below: &[Entry],
        start: usize,
        copies: usize,
    ) -> Result<Item, CopybookError> {
        self.open_groups.push(entry.name.clone());
        let GroupItems { mut items, mut size } =
            self.group_items(below, Some(entry), start, copies)?;
        self.open_groups.pop();
        let alignment = items.iter().map(|item| item.alignment).max().unwrap_or(1);
        // Slack bytes end each occurrence, so that the next is aligned like the first.
        let slack = size.next_multiple_of(alignment) - size;
        if entry.occurs.is_some() && slack > 0 {
            items.push(Item::slack(slack));
            size += slack;
        }
        Ok(Item::new(&entry.name, size, alignment, ItemBody::Group(items)))
    }

    /// What `input.when` says of the item `name`.
    fn conditions(&self, name: &str) -> Result<Vec<SlotCondition>, CopybookError> {
        let mut conditions = Vec::new();
        for (item_name, rules) in &self.input.when {
            if normalize_name(item_name) != name {
                continue;
            }
            for rule in rules.iter() {
                let (field, value) = rule.split_once('=').ok_or(CopybookError::MalformedWhen)?;
                let slot = self.find_slot(&normalize_name(field), &[])?;
                conditions.push(SlotCondition { slot, value: value.trim().into() });
            }
        }
        Ok(conditions)
    }

    /// The latest field of that name that is in all of `groups`.
    fn find_slot(&self, name: &str, groups: &[String]) -> Result<usize, CopybookError> {
        let is_meant = |slot: &Slot| {
            slot.field.name == name && groups.iter().all(|group| slot.groups.contains(group))
        };
        self.slots.iter().rposition(is_meant).ok_or_else(|| {
            let hint = did_you_mean(name, self.slots.iter().map(|slot| slot.field.name.as_str()));
            CopybookError::UnknownField { name: name.into(), hint }
        })
    }
}

/// The match code for records in which `field` has `value`.
fn record_matcher(field: &LayoutField, value: &str) -> Result<Matcher, CopybookError> {
    if field.is_national {
        return Err(CopybookError::NationalWhenField { field: field.name.clone() });
    }
    let width = field.width.unwrap_or(0);
    let code = if matches!(field.value_type, ValueType::Text) {
        format!("{value:width$}")
    } else if field.usage == Usage::Display {
        format!("{value:0>width$}")
    } else {
        return Err(CopybookError::BinaryWhenField { field: field.name.clone() });
    };
    Ok(Matcher::equals(field.start, code))
}

/// The first elementary item of an entry, with the clauses that it inherits.
fn first_elementary(entry: &Entry, below: &[Entry]) -> Entry {
    let mut first = entry.clone();
    for next in below {
        if next.level <= first.level {
            break;
        }
        first = next.inheriting(Some(&first));
    }
    first
}
