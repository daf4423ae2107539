//! Reads, sets and deletes the parts of a value by their keys.
//!
//! A key is a string, a number, or an object with the `start` and `end` of a slice.

use std::collections::HashSet;
use std::mem;
use std::ops::Range;

use recordmill_value::{Arena, Number, Value, View, budget};

use super::stop::{Outcome, Stop, fail};

/// Setting an item fills the list up to it, so jq limits the index.
const MAX_INDEX: i64 = 536_870_911;

pub fn cannot_index<'a>(target: &Value<'_>, key: &Value<'_>) -> Stop<'a> {
    let target = target.type_name();
    fail(match key.as_text() {
        Some(name) if name.len() < 30 => format!("Cannot index {target} with string \"{name}\""),
        _ => format!("Cannot index {target} with {}", key.type_name()),
    })
}

pub fn keys_of<'v, 'a>(path: &'v Value<'a>) -> Result<&'v [Value<'a>], Stop<'a>> {
    path.as_array().ok_or_else(|| fail("Path must be specified as an array"))
}

/// `.[key]`
pub fn index<'a>(target: &Value<'a>, key: &Value<'a>, arena: &'a Arena) -> Outcome<'a> {
    match (target.view(), key.view()) {
        (View::Object(_), View::Text(name)) => Ok(target.get(name).cloned().unwrap_or_default()),
        (View::Array(items), View::Number(number)) => {
            let item = position(number, items.len()).and_then(|position| items.get(position));
            Ok(item.cloned().unwrap_or_default())
        }
        (View::Array(_) | View::Text(_), View::Object(_)) => {
            let (from, to) = bounds_of(key)?;
            slice(target, from, to, arena)
        }
        (View::Array(items), View::Array(wanted)) => Ok(positions_of(wanted, items)),
        (View::Null, View::Text(_) | View::Number(_) | View::Object(_)) => Ok(Value::Null),
        _ => Err(cannot_index(target, key)),
    }
}

/// A negative index counts from the end.
#[inline]
fn position(index: Number<'_>, len: usize) -> Option<usize> {
    if index.is_nan() {
        return None;
    }
    let index = index.to_i64();
    usize::try_from(if index < 0 { index + len as i64 } else { index }).ok()
}

/// Each position at which `wanted` stands in `items`.
pub fn positions_of<'a>(wanted: &[Value<'a>], items: &[Value<'a>]) -> Value<'a> {
    if wanted.is_empty() {
        return Value::Array(&[]);
    }
    let is_wanted = |window: &[Value<'a>]| {
        budget::spend(wanted.len());
        window.iter().zip(wanted).all(|(a, b)| a.equals(b))
    };
    let windows = items.windows(wanted.len()).enumerate();
    windows.filter(|(_, window)| is_wanted(window)).map(|(at, _)| Value::from(at)).collect()
}

/// `.[from:to]`. A string is counted in characters.
pub fn slice<'a>(
    target: &Value<'a>,
    from: &Value<'a>,
    to: &Value<'a>,
    arena: &'a Arena,
) -> Outcome<'a> {
    match (target, target.view()) {
        (Value::Array(items), _) => Ok(Value::Array(&items[range(from, to, items.len())?])),
        (_, View::Array(items)) => {
            Ok(items[range(from, to, items.len())?].iter().cloned().collect())
        }
        (_, View::Text(text)) => {
            budget::spend_on_bytes(text.len());
            let bytes = if text.is_ascii() {
                range(from, to, text.len())?
            } else {
                let characters = range(from, to, text.chars().count())?;
                let offset =
                    |count| text.char_indices().nth(count).map_or(text.len(), |(at, _)| at);
                offset(characters.start)..offset(characters.end)
            };
            Ok(arena.part_of(target, |text| &text[bytes]))
        }
        (_, View::Null) => Ok(Value::Null),
        _ => Err(cannot_index(target, &Value::Object(&[]))),
    }
}

fn bad_bounds<'a>() -> Stop<'a> {
    fail("Array/string slice indices must be integers")
}

fn bounds_of<'v, 'a>(key: &'v Value<'a>) -> Result<(&'v Value<'a>, &'v Value<'a>), Stop<'a>> {
    key.get("start").zip(key.get("end")).ok_or_else(bad_bounds)
}

/// A slice's start is rounded down, and its end up.
fn range<'a>(from: &Value<'a>, to: &Value<'a>, len: usize) -> Result<Range<usize>, Stop<'a>> {
    let bound = |bound: &Value<'a>, default: usize| match bound.view() {
        View::Number(number) if !number.is_nan() => {
            let at = number.to_f64();
            Ok(if at < 0.0 { at + len as f64 } else { at }.clamp(0.0, len as f64))
        }
        View::Number(_) | View::Null => Ok(default as f64),
        _ => Err(bad_bounds()),
    };
    let start = bound(from, 0)? as usize;
    let end = bound(to, len)?.ceil() as usize;
    Ok(start..end.max(start))
}

pub fn get<'a>(root: &Value<'a>, keys: &[Value<'a>], arena: &'a Arena) -> Outcome<'a> {
    budget::spend(keys.len());
    let mut value = root.clone();
    for key in keys {
        value = index(&value, key, arena)?;
    }
    Ok(value)
}

/// The value at a path, for replacing it. Where nothing else holds the lists and objects on the way,
/// it is moved out, so that it can change in place too.
pub fn take<'a>(root: &mut Value<'a>, keys: &[Value<'a>], arena: &'a Arena) -> Outcome<'a> {
    budget::descend();
    let Some((key, rest)) = keys.split_first() else { return Ok(mem::take(root)) };
    let child = match key.view() {
        View::Text(name) => root.members_mut().and_then(|members| members.get_mut(name)),
        View::Number(number) => root.items_mut().and_then(|items| {
            let position = position(number, items.len())?;
            items.get_mut(position)
        }),
        _ => None,
    };
    match child {
        Some(child) => take(child, rest, arena),
        None => get(root, keys, arena),
    }
}

pub fn set<'a>(
    mut root: Value<'a>,
    keys: &[Value<'a>],
    new: Value<'a>,
    arena: &'a Arena,
) -> Outcome<'a> {
    budget::descend();
    let Some((key, rest)) = keys.split_first() else { return Ok(new) };
    if rest.is_empty() {
        return set_child(root, key, new, arena);
    }
    let child = take(&mut root, &keys[..1], arena)?;
    set_child(root, key, set(child, rest, new, arena)?, arena)
}

fn set_child<'a>(
    parent: Value<'a>,
    key: &Value<'a>,
    child: Value<'a>,
    arena: &'a Arena,
) -> Outcome<'a> {
    match (parent.view(), key.view()) {
        (View::Object(_) | View::Null, View::Text(name)) => {
            let mut members = parent.into_members();
            match members.get_mut(name) {
                Some(slot) => *slot = child,
                None => members.insert(arena.key(key).unwrap_or_default(), child),
            }
            Ok(members.into())
        }
        (View::Array(_) | View::Null, View::Number(number)) => {
            if number.is_nan() {
                return Err(fail("Cannot set array element at NaN index"));
            }
            if number.to_i64() > MAX_INDEX {
                return Err(fail("Array index too large"));
            }
            let mut items = parent.into_items();
            let position = position(number, items.len())
                .ok_or_else(|| fail("Out of bounds negative array index"))?;
            items.pad_to(position + 1);
            items[position] = child;
            Ok(items.into())
        }
        (View::Array(_) | View::Null, View::Object(_)) => {
            let (from, to) = bounds_of(key)?;
            let new_items = child
                .as_array()
                .ok_or_else(|| fail("A slice of an array can only be assigned another array"))?;
            let mut items = parent.into_items();
            items.splice(range(from, to, items.len())?, new_items);
            Ok(items.into())
        }
        (View::Text(_), View::Object(_)) => Err(fail("Cannot update string slices")),
        _ => Err(cannot_index(&parent, key)),
    }
}

/// Deletes all paths at once, so that each index means the item that it meant before.
pub fn delete_all<'a>(root: Value<'a>, paths: &[Value<'a>], arena: &'a Arena) -> Outcome<'a> {
    if paths.is_empty() {
        return Ok(root);
    }
    let mut sorted: Vec<_> = paths.iter().collect();
    sorted.sort_by(|a, b| a.compare(b));
    let sorted: Vec<_> = sorted.into_iter().map(keys_of).collect::<Result<_, _>>()?;
    if sorted[0].is_empty() { Ok(Value::Null) } else { delete_sorted(root, &sorted, 0, arena) }
}

/// All paths are longer than `depth`, and agree up to it.
fn delete_sorted<'a>(
    mut parent: Value<'a>,
    paths: &[&[Value<'a>]],
    depth: usize,
    arena: &'a Arena,
) -> Outcome<'a> {
    budget::descend();
    let mut own_keys = Vec::new();
    for group in paths.chunk_by(|a, b| a[depth].equals(&b[depth])) {
        let key = &group[0][depth];
        if group[0].len() == depth + 1 {
            own_keys.push(key);
            continue;
        }
        let child = take(&mut parent, &group[0][depth..=depth], arena)?;
        if !child.is_null() {
            parent = set_child(parent, key, delete_sorted(child, group, depth + 1, arena)?, arena)?;
        }
    }
    if own_keys.is_empty() { Ok(parent) } else { delete_children(parent, &own_keys) }
}

fn delete_children<'a>(parent: Value<'a>, keys: &[&Value<'a>]) -> Outcome<'a> {
    match parent.view() {
        View::Null => Ok(parent),
        View::Object(_) => {
            let mut names = HashSet::with_hasher(foldhash::fast::RandomState::default());
            for key in keys {
                let refuse = || fail(format!("Cannot delete {} field of object", key.type_name()));
                names.insert(key.as_text().ok_or_else(refuse)?);
            }
            let mut members = parent.into_members();
            budget::spend(members.len());
            members.retain(|member| !names.contains(member.key));
            Ok(members.into())
        }
        View::Array(items) => {
            let mut is_kept = vec![true; items.len()];
            for key in keys {
                let deleted = deleted_range(key, items.len())?;
                budget::spend(1 + deleted.len() / 16);
                is_kept[deleted].fill(false);
            }
            let mut items = parent.into_items();
            budget::spend(items.len());
            let mut is_kept = is_kept.into_iter();
            items.retain(|_| is_kept.next().unwrap_or(true));
            Ok(items.into())
        }
        _ => Err(fail(format!("Cannot delete fields from {}", parent.type_name()))),
    }
}

fn deleted_range<'a>(key: &Value<'a>, len: usize) -> Result<Range<usize>, Stop<'a>> {
    match key.view() {
        View::Number(number) => match position(number, len) {
            Some(position) if position < len => Ok(position..position + 1),
            _ => Ok(0..0),
        },
        View::Object(_) => {
            let (from, to) = bounds_of(key)?;
            range(from, to, len)
        }
        _ => Err(fail(format!("Cannot delete {} element of array", key.type_name()))),
    }
}
