//! Gives each member of an object a key of its own.
//!
//! The items of a FILLER group are members of the object around it. A name that comes again in an
//! object gets `_2`, `_3` and so on, passing over the names that other items have.

use std::collections::HashSet;

use recordmill_core::JsonLiteral;

use super::record::{Body, Item};

pub fn assign(items: &mut [Item]) {
    let mut members = Vec::new();
    collect(items, &mut members);
    let names: HashSet<_> = members.iter().map(|(item, _)| item.name.clone()).collect();
    let mut used = HashSet::new();
    for (item, mut number) in members {
        let mut key = item.name.clone();
        if number > 1 || used.contains(&key) {
            number = number.max(2);
            key = format!("{}_{number}", item.name);
            while used.contains(&key) || names.contains(&key) {
                number += 1;
                key = format!("{}_{number}", item.name);
            }
        }
        item.key = JsonLiteral::key(",", &key, "");
        used.insert(key);
        if let Body::Group(below) = &mut item.body {
            assign(below);
        }
    }
}

/// Adds the items that get a key, each with its number among the siblings of its name.
fn collect<'a>(items: &'a mut [Item], members: &mut Vec<(&'a mut Item, usize)>) {
    let mut seen = std::collections::HashMap::<String, usize>::new();
    for item in items {
        if matches!(item.body, Body::Slack) {
            continue;
        }
        let number = seen.entry(item.name.clone()).or_default();
        *number += 1;
        let is_group = matches!(item.body, Body::Group(_));
        let is_filler = item.name == "FILLER" && !(is_group && item.repeat.is_some());
        if !is_filler {
            members.push((item, *number));
        } else if let Body::Group(below) = &mut item.body {
            collect(below, members);
        }
    }
}
