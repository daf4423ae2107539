//! The builtins for arrays.
//!
//! `sort_by(f)` and the like get the array of each item's key as their argument.

use std::cmp::Ordering;

use recordmill_value::{Items, Value, View, budget};

use super::Returns::{self, Anything, Groups, Input, Item};
use super::general::items_of;
use super::{Builtin, require_number, wrong_type};
use crate::jq::eval::{Context, Outcome, Stop, fail, operators, paths};

pub static BUILTINS: &[Builtin] = &[
    Builtin::single("add", 0, Returns::Sum, |run, input, _| {
        items_of(input)?.try_fold(Value::Null, |sum, item| operators::add(sum, item, run.arena))
    }),
    Builtin::single("reverse", 0, Returns::Items, reverse),
    Builtin::single("flatten", 0, Anything, |_, input, _| flatten(input, usize::MAX)),
    Builtin::single("flatten", 1, Anything, |_, input, arguments| {
        let depth = usize::try_from(require_number(&arguments[0])?.to_i64());
        flatten(input, depth.map_err(|_| fail("flatten depth must not be negative"))?)
    }),
    Builtin::single("indices", 1, Anything, indices),
    Builtin::single("bsearch", 1, Returns::Integer, binary_search),
    Builtin::single("sort", 0, Input, |_, input, _| sort(input, input)),
    Builtin::single("unique", 0, Input, |_, input, _| unique(input, input)),
    Builtin::single("_sort_by", 1, Returns::Items, |_, input, keys| sort(input, &keys[0])),
    Builtin::single("_unique_by", 1, Returns::Items, |_, input, keys| unique(input, &keys[0])),
    Builtin::single("_group_by", 1, Groups, |_, input, keys| group(input, &keys[0])),
    // Of equal items, `min` takes the first and `max` the last.
    Builtin::single("_min_by", 1, Item, |_, input, keys| {
        let least = keyed(input, &keys[0])?.min_by(by_key);
        Ok(least.map(|(_, item)| item.clone()).unwrap_or_default())
    }),
    Builtin::single("_max_by", 1, Item, |_, input, keys| {
        let greatest = keyed(input, &keys[0])?.max_by(by_key);
        Ok(greatest.map(|(_, item)| item.clone()).unwrap_or_default())
    }),
];

/// An item's key, and the item.
type Keyed<'v, 'a> = (&'v Value<'a>, &'v Value<'a>);

fn by_key<'a>(a: &Keyed<'_, 'a>, b: &Keyed<'_, 'a>) -> Ordering {
    budget::spend(1);
    a.0.compare(b.0)
}

fn keyed<'v, 'a>(
    input: &'v Value<'a>,
    keys: &'v Value<'a>,
) -> Result<impl Iterator<Item = Keyed<'v, 'a>>, Stop<'a>> {
    match keys.as_array().zip(input.as_array()) {
        Some((keys, items)) => Ok(keys.iter().zip(items)),
        None => Err(wrong_type(input, "cannot be sorted, as it is not an array")),
    }
}

/// Equal items keep their order.
fn sorted<'v, 'a>(
    input: &'v Value<'a>,
    keys: &'v Value<'a>,
) -> Result<Vec<Keyed<'v, 'a>>, Stop<'a>> {
    let mut pairs: Vec<_> = keyed(input, keys)?.collect();
    pairs.sort_by(by_key);
    Ok(pairs)
}

fn sort<'a>(input: &Value<'a>, keys: &Value<'a>) -> Outcome<'a> {
    Ok(sorted(input, keys)?.into_iter().map(|(_, item)| item.clone()).collect())
}

fn unique<'a>(input: &Value<'a>, keys: &Value<'a>) -> Outcome<'a> {
    let pairs = sorted(input, keys)?;
    Ok(pairs.chunk_by(|a, b| a.0.equals(b.0)).map(|group| group[0].1.clone()).collect())
}

fn group<'a>(input: &Value<'a>, keys: &Value<'a>) -> Outcome<'a> {
    let pairs = sorted(input, keys)?;
    let items = |group: &[Keyed<'_, 'a>]| {
        group.iter().map(|&(_, item)| item.clone()).collect::<Value<'a>>()
    };
    Ok(pairs.chunk_by(|a, b| a.0.equals(b.0)).map(items).collect())
}

fn reverse<'a>(_: &Context<'a>, input: &Value<'a>, _: &[Value<'a>]) -> Outcome<'a> {
    match input.view() {
        View::Array(_) | View::Null => {
            let mut items = input.clone().into_items();
            items.reverse();
            Ok(items.into())
        }
        _ => Err(paths::cannot_index(input, &Value::from(0usize))),
    }
}

fn flatten<'a>(input: &Value<'a>, depth: usize) -> Outcome<'a> {
    fn add<'a>(item: &Value<'a>, depth: usize, flat: &mut Items<'a>) {
        budget::descend();
        match item.as_array() {
            Some(inner) if depth > 0 => {
                for item in inner {
                    add(item, depth - 1, flat);
                }
            }
            _ => flat.push(item.clone()),
        }
    }
    let mut flat = Items::default();
    for item in items_of(input)? {
        add(item, depth, &mut flat);
    }
    Ok(flat.into())
}

/// In a string, positions count characters, as slices do.
fn indices<'a>(run: &Context<'a>, input: &Value<'a>, arguments: &[Value<'a>]) -> Outcome<'a> {
    match (input.view(), arguments[0].view()) {
        (View::Array(items), View::Array(wanted)) => Ok(paths::positions_of(wanted, items)),
        (View::Array(items), _) => Ok(paths::positions_of(&arguments[..1], items)),
        (View::Text(_), View::Text("")) => Ok(Value::Array(&[])),
        (View::Text(text), View::Text(wanted)) => {
            budget::spend_on_bytes(text.len().saturating_mul(1 + wanted.len() / 16));
            let starts = text.char_indices().enumerate();
            let found = starts.filter(|&(_, (at, _))| text[at..].starts_with(wanted));
            Ok(found.map(|(position, _)| Value::from(position)).collect())
        }
        _ => paths::index(input, &arguments[0], run.arena),
    }
}

/// If the value is missing, it gives -1 minus the position at which it belongs.
fn binary_search<'a>(_: &Context<'a>, input: &Value<'a>, arguments: &[Value<'a>]) -> Outcome<'a> {
    let items = input.as_array().ok_or_else(|| wrong_type(input, "cannot be searched from"))?;
    Ok(match items.binary_search_by(|item| item.compare(&arguments[0])) {
        Ok(position) => position.into(),
        Err(position) => (-1 - position as i64).into(),
    })
}
