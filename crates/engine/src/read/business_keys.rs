//! Reads the values by which people look for a document, such as an order's number.

use std::collections::{BTreeMap, BTreeSet};

use recordmill_core::{Format, JsonKind};
use serde::{Deserialize, Serialize};

use super::lookup::{FieldSyntax, find_text};
use crate::record::RecordText;

/// A longer value is no key.
const MAX_VALUE_LEN: usize = 200;

/// A name from `[journal] keys`, with one of the values that its field has.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct BusinessKey {
    pub name: String,
    pub value: String,
}

/// `fields` has the field of each key's name. In segments and in grouped rows, each occurrence of a
/// field counts, since one message can hold many claims.
pub fn find_business_keys(
    record: RecordText<'_>,
    format: Option<Format>,
    fields: &BTreeMap<String, String>,
) -> Vec<BusinessKey> {
    let mut keys = BTreeSet::new();
    let mut add = |name: &str, value: &str| {
        let value = value.trim();
        if !value.is_empty() && value.len() <= MAX_VALUE_LEN {
            keys.insert(BusinessKey { name: name.into(), value: value.into() });
        }
    };
    let mut unfound = Vec::new();
    for (name, field) in fields {
        let value = if format.is_some_and(Format::has_messages) {
            None
        } else {
            find_text(record, field, FieldSyntax::of(format))
        };
        match value {
            Some(value) => add(name, &value),
            None => unfound.push((name, field)),
        }
    }
    if !unfound.is_empty() {
        for_each_scalar_member(record, |key, value| {
            for (name, _) in unfound.iter().filter(|(_, field)| field.as_bytes() == key) {
                add(name, &String::from_utf8_lossy(value));
            }
        });
    }
    keys.into_iter().collect()
}

/// Visits the members of all objects, at any depth, whose values are strings or numbers.
fn for_each_scalar_member(record: RecordText<'_>, mut visit: impl FnMut(&[u8], &[u8])) {
    let mut cursor = record.cursor();
    let mut open: Vec<JsonKind> = Vec::new();
    open.extend(cursor.value().filter(|token| token.is_container()).map(|token| token.kind));
    while let Some(&container) = open.last() {
        cursor.release();
        let value = if container == JsonKind::Array {
            cursor.value()
        } else {
            let member = cursor.member();
            if let Some((key, value)) = member
                && matches!(value.kind, JsonKind::Text | JsonKind::Number)
            {
                visit(cursor.text(key), cursor.text(value));
            }
            member.map(|(_, value)| value)
        };
        match value {
            Some(value) if value.is_container() => open.push(value.kind),
            Some(_) => {}
            None => {
                open.pop();
            }
        }
    }
}
