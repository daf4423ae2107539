//! The tree of a COBOL record's items.
//!
//! Each elementary item has a slot, which is its number in the order of the copybook. An item
//! names the field that it depends on by that field's slot.

use recordmill_core::JsonLiteral;

use super::editing::{Editing, EditingError};
use crate::layout::field::LayoutField;
use crate::layout::model::StoredField;

pub struct CobolRecord {
    pub items: Vec<Item>,
    /// Its length with every table at its full size.
    pub size: usize,
    pub slot_count: usize,
    /// How many bytes its JSON keys take at most.
    pub key_bytes: usize,
    pub has_floats: bool,
    /// Whether the profile leaves open how much room a table with DEPENDING ON takes.
    pub is_occurs_guessed: bool,
}

impl CobolRecord {
    pub fn stored_fields(&self) -> Vec<StoredField<'_>> {
        let mut pending: Vec<&Item> = self.items.iter().collect();
        let mut elementary = Vec::new();
        let mut deciding_slots = Vec::new();
        while let Some(item) = pending.pop() {
            deciding_slots.extend(item.table.as_ref().and_then(|table| table.counter));
            deciding_slots.extend(item.when.iter().map(|condition| condition.slot));
            match &item.body {
                ItemBody::Group(items) => pending.extend(items),
                ItemBody::Elementary(item) => elementary.push(item),
                ItemBody::Slack => {}
            }
        }
        let mut fields = Vec::new();
        for item in elementary {
            let is_deciding = deciding_slots.contains(&item.slot);
            fields.push(StoredField { field: &item.field, is_deciding });
        }
        fields
    }
}

pub struct Item {
    pub name: String,
    /// Its JSON key, with the comma before it.
    pub key: JsonLiteral,
    /// The length of one occurrence.
    pub size: usize,
    /// The widest boundary that a field in it is SYNCHRONIZED to.
    pub alignment: usize,
    pub table: Option<Table>,
    pub redefines: bool,
    /// Whether another item describes the same bytes.
    pub is_shared: bool,
    /// If there are any, the item is read only while one of them holds.
    pub when: Vec<SlotCondition>,
    pub body: ItemBody,
}

/// An OCCURS clause.
pub struct Table {
    pub max: usize,
    /// The slot of the field that DEPENDING ON names.
    pub counter: Option<usize>,
}

/// A rule of `input.when`: the field in this slot has this value.
pub struct SlotCondition {
    pub slot: usize,
    pub value: String,
}

pub enum ItemBody {
    Group(Vec<Item>),
    Elementary(Box<ElementaryItem>),
    /// Bytes that the compiler adds to align a field.
    Slack,
}

pub struct ElementaryItem {
    pub field: LayoutField,
    pub slot: usize,
    /// How many digits its picture has. A binary field's bytes could hold more.
    pub digits: usize,
    pub editing: Editing,
}

impl ElementaryItem {
    /// Leaves a plain number in `text`, which is the field's `bytes` without their padding.
    pub(super) fn undo_editing(
        &self,
        bytes: &[u8],
        text: &mut Vec<u8>,
    ) -> Result<(), EditingError> {
        // `00123  ` under `9(5)V99` may be 123 without its cents, or 1.23 that is aligned left.
        let lacks_digits = text.len() < self.digits.min(bytes.len());
        if lacks_digits
            && self.editing.implied_scale > 0
            && matches!(bytes.first(), Some(b'0'..=b'9' | 0xF0..=0xF9))
            && text.iter().all(u8::is_ascii_digit)
            && text.iter().any(|&digit| digit != b'0')
        {
            return Err(EditingError::LeftAligned);
        }
        self.editing.undo(text)
    }
}

impl Item {
    /// An item that stands once, and has no key yet.
    pub fn new(name: &str, size: usize, alignment: usize, body: ItemBody) -> Self {
        Self {
            name: name.into(),
            key: JsonLiteral::default(),
            size,
            alignment,
            table: None,
            redefines: false,
            is_shared: false,
            when: Vec::new(),
            body,
        }
    }

    pub fn slack(size: usize) -> Self {
        Self::new("", size, 1, ItemBody::Slack)
    }

    /// The length of all occurrences that it may have.
    #[inline]
    pub fn full_size(&self) -> usize {
        self.size * self.table.as_ref().map_or(1, |table| table.max)
    }

    /// Whether it has no key of its own. A table of FILLER groups keeps its key, to hold the array.
    #[inline]
    pub fn is_anonymous(&self) -> bool {
        match self.body {
            ItemBody::Group(_) => self.table.is_none() && self.name == "FILLER",
            ItemBody::Elementary(_) => self.name == "FILLER",
            ItemBody::Slack => true,
        }
    }
}
