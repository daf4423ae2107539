//! The column types that a layout or a copybook declares for its fields.

use std::collections::BTreeMap;

use recordmill_core::column::{
    ColumnType, ExpectedColumns, FieldTypes, MAX_PRECISION, OtherFields, TypeHint,
};
use recordmill_core::number::NumberFormat;
use recordmill_settings::Usage;

use super::cobol::{Item, ItemBody};
use super::field::{LayoutField, ValueType};
use super::model::Layout;

/// The digits that always fit an integer column.
const MAX_INTEGER_DIGITS: usize = 18;

type Hints = BTreeMap<String, TypeHint>;

impl Layout {
    /// A name that several nodes use gets the type that holds all their values.
    pub fn field_types(&self) -> FieldTypes {
        let mut hints = Hints::new();
        for node in &self.nodes {
            match &node.cobol_record {
                Some(record) => add_items(&record.items, "", &mut hints),
                None => {
                    for field in &node.fields {
                        add_field(field, &mut hints);
                    }
                }
            }
        }
        FieldTypes { declared: hints.into_iter().collect(), others: OtherFields::Anything }
    }
}

fn add_field(field: &LayoutField, hints: &mut Hints) {
    if field.is_gap {
        return;
    }
    let width = field.width.unwrap_or(0);
    let digits = match field.usage {
        Usage::Display => width,
        Usage::Packed | Usage::Float => 2 * width,
        // Eight bytes with a sign are just what an integer column holds.
        Usage::Binary if width == 8 => MAX_INTEGER_DIGITS,
        // A binary byte holds almost two and a half digits.
        Usage::Binary | Usage::Unsigned => (5 * width).div_ceil(2),
    };
    if field.rest || field.repeat.is_some() {
        add(format!("{}.{}", field.name, ExpectedColumns::ANY_ITEM), TypeHint::Open, hints);
    } else {
        add(field.name.clone(), hint_of(field, digits, |format| format.integer), hints);
    }
}

fn add_items(items: &[Item], prefix: &str, hints: &mut Hints) {
    for item in items {
        let mut name = format!("{prefix}{}", item.name);
        if item.table.is_some() {
            name = format!("{name}.{}", ExpectedColumns::ANY_ITEM);
        }
        match &item.body {
            ItemBody::Group(inner) if item.is_anonymous() => add_items(inner, prefix, hints),
            ItemBody::Group(inner) => add_items(inner, &format!("{name}."), hints),
            // Bytes that another item describes too may hold anything.
            ItemBody::Elementary(_) if item.is_shared => add(name, TypeHint::Open, hints),
            ItemBody::Elementary(leaf) => {
                add(name, hint_of(&leaf.field, leaf.digits, |format| format.scale == 0), hints)
            }
            ItemBody::Slack => {}
        }
    }
}

fn add(name: String, hint: TypeHint, hints: &mut Hints) {
    hints.entry(name).and_modify(|known| *known = known.or(hint)).or_insert(hint);
}

fn hint_of(field: &LayoutField, digits: usize, is_whole: fn(&NumberFormat) -> bool) -> TypeHint {
    TypeHint::Known(match &field.value_type {
        _ if field.usage == Usage::Float => ColumnType::Double,
        ValueType::Text => ColumnType::Text,
        ValueType::Date(format) => format.column_type(),
        ValueType::Number(format) if !is_whole(format) => {
            ColumnType::decimal_with_places(format.scale)
        }
        ValueType::Number(format) if digits + format.zeros <= MAX_INTEGER_DIGITS => {
            ColumnType::Integer
        }
        ValueType::Number(_) => ColumnType::Decimal { precision: MAX_PRECISION, scale: 0 },
    })
}
