//! Gives each member of an object a key of its own.
//!
//! The items of a FILLER group are members of the object around it. A name that comes again in an
//! object gets `_2`, `_3` and so on, passing over the names that other items have.

use std::collections::{HashMap, HashSet};

use recordmill_core::JsonLiteral;

use crate::layout::cobol::{Item, ItemBody};

/// An item that gets a key.
struct KeyedItem<'a> {
    item: &'a mut Item,
    /// Its number among the siblings of its name, from 1.
    number: usize,
}

pub(super) fn assign(items: &mut [Item]) {
    let mut members = Vec::new();
    collect_members(items, &mut members);
    let names: HashSet<_> = members.iter().map(|member| member.item.name.clone()).collect();
    let mut used = HashSet::new();
    for KeyedItem { item, number } in members {
        let mut key = item.name.clone();
        if number > 1 || used.contains(&key) {
            for suffix in number.max(2).. {
                key = format!("{}_{suffix}", item.name);
                if !used.contains(&key) && !names.contains(&key) {
                    break;
                }
            }
        }
        item.key = JsonLiteral::key(",", &key, "");
        used.insert(key);
        if let ItemBody::Group(below) = &mut item.body {
            assign(below);
        }
    }
}

fn collect_members<'a>(items: &'a mut [Item], members: &mut Vec<KeyedItem<'a>>) {
    let mut counts: HashMap<String, usize> = HashMap::new();
    for item in items {
        let count = counts.entry(item.name.clone()).or_default();
        *count += 1;
        if !item.is_anonymous() {
            members.push(KeyedItem { item, number: *count });
        } else if let ItemBody::Group(below) = &mut item.body {
            collect_members(below, members);
        }
    }
}
