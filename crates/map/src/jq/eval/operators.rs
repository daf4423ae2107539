//! jq's arithmetic and comparisons, for all types of value.

use std::cmp::Ordering;

use recordmill_value::{Arena, Items, Member, Number, Value, View, budget};

use super::stop::{Outcome, Stop, describe, fail};
use crate::jq::syntax::Operator;

#[inline]
pub fn apply<'a>(
    operator: Operator,
    left: &Value<'a>,
    right: &Value<'a>,
    arena: &'a Arena,
) -> Outcome<'a> {
    match operator {
        Operator::Equal => Ok(left.equals(right).into()),
        Operator::NotEqual => Ok((!left.equals(right)).into()),
        Operator::Less => Ok(order(left, right).is_lt().into()),
        Operator::LessOrEqual => Ok(order(left, right).is_le().into()),
        Operator::Greater => Ok(order(left, right).is_gt().into()),
        Operator::GreaterOrEqual => Ok(order(left, right).is_ge().into()),
        Operator::Add => add(left.clone(), right, arena),
        Operator::Subtract => subtract(left, right, arena),
        Operator::Multiply => multiply(left.clone(), right, arena),
        Operator::Divide => divide(left, right, arena),
        Operator::Remainder => remainder(left, right, arena),
    }
}

/// The same, where the left operand may grow in place.
pub fn apply_in_place<'a>(
    operator: Operator,
    left: Value<'a>,
    right: &Value<'a>,
    arena: &'a Arena,
) -> Outcome<'a> {
    match operator {
        Operator::Add => add(left, right, arena),
        Operator::Multiply => multiply(left, right, arena),
        _ => apply(operator, &left, right, arena),
    }
}

#[inline]
fn order<'a>(left: &Value<'a>, right: &Value<'a>) -> Ordering {
    match left.as_number().zip(right.as_number()) {
        Some((a, b)) => a.compare(b),
        None => left.compare(right),
    }
}

fn cannot_be<'a>(left: &Value<'_>, right: &Value<'_>, done: &str) -> Stop<'a> {
    fail(format!("{} and {} cannot be {done}", describe(left), describe(right)))
}

pub fn negate<'a>(value: &Value<'a>, arena: &'a Arena) -> Outcome<'a> {
    match value.as_number() {
        Some(number) => Ok(number.negated(arena).into()),
        None => Err(fail(format!("{} cannot be negated", describe(value)))),
    }
}

pub fn add<'a>(left: Value<'a>, right: &Value<'a>, arena: &'a Arena) -> Outcome<'a> {
    match (left.view(), right.view()) {
        (View::Number(a), View::Number(b)) => Ok(a.plus(b, arena).into()),
        (View::Null, _) => Ok(right.clone()),
        (_, View::Null) => Ok(left),
        (View::Text(_), View::Text(tail)) => Ok(arena.concat(left, tail)),
        (View::Array(_), View::Array(tail)) => {
            budget::spend(tail.len());
            let mut items = left.into_items();
            items.extend_from_slice(tail);
            Ok(items.into())
        }
        (View::Object(_), View::Object(others)) => Ok(arena.merge(left, others)),
        _ => Err(cannot_be(&left, right, "added")),
    }
}

fn subtract<'a>(left: &Value<'a>, right: &Value<'a>, arena: &'a Arena) -> Outcome<'a> {
    match (left.view(), right.view()) {
        (View::Number(a), View::Number(b)) => Ok(a.minus(b, arena).into()),
        (View::Array(items), View::Array(unwanted)) => {
            let is_kept = |item: &&Value<'a>| {
                budget::spend(1 + unwanted.len());
                !unwanted.iter().any(|other| other.equals(item))
            };
            Ok(items.iter().filter(is_kept).cloned().collect())
        }
        _ => Err(cannot_be(left, right, "subtracted")),
    }
}

fn multiply<'a>(left: Value<'a>, right: &Value<'a>, arena: &'a Arena) -> Outcome<'a> {
    match (left.view(), right.view()) {
        (View::Number(a), View::Number(b)) => Ok(a.times(b, arena).into()),
        (View::Text(text), View::Number(count)) | (View::Number(count), View::Text(text)) => {
            Ok(repeat(text, count, arena))
        }
        (View::Object(_), View::Object(others)) => Ok(merge_deeply(left, others)),
        _ => Err(cannot_be(&left, right, "multiplied")),
    }
}

fn repeat<'a>(text: &str, count: Number<'_>, arena: &'a Arena) -> Value<'a> {
    if count.is_nan() || count.to_f64() < 0.0 {
        return Value::Null;
    }
    let count = count.to_i64() as usize;
    budget::check_room(text.len().saturating_mul(count));
    arena.owned_text(text.repeat(count))
}

fn merge_deeply<'a>(left: Value<'a>, others: &[Member<'a>]) -> Value<'a> {
    budget::descend();
    budget::spend(others.len());
    let mut members = left.into_members();
    for Member { key, value } in others {
        let merged = match (members.get_mut(key), value.as_object()) {
            (Some(own), Some(inner)) if own.as_object().is_some() => {
                merge_deeply(std::mem::take(own), inner)
            }
            _ => value.clone(),
        };
        members.insert(key, merged);
    }
    members.into()
}

fn divide<'a>(left: &Value<'a>, right: &Value<'a>, arena: &'a Arena) -> Outcome<'a> {
    match (left.view(), right.view()) {
        (View::Number(_), View::Number(b)) if b.to_f64() == 0.0 => {
            Err(cannot_be(left, right, "divided because the divisor is zero"))
        }
        (View::Number(a), View::Number(b)) => Ok(a.divided_by(b, arena).into()),
        (View::Text(_), View::Text(separator)) => Ok(split(left, separator, arena)),
        _ => Err(cannot_be(left, right, "divided")),
    }
}

/// An empty separator splits between all characters. An empty string has no parts.
pub fn split<'a>(string: &Value<'a>, separator: &str, arena: &'a Arena) -> Value<'a> {
    let text = string.as_text().unwrap_or_default();
    let mut parts = Items::default();
    let mut add = |part: &str| {
        let start = part.as_ptr().addr() - text.as_ptr().addr();
        parts.push(arena.part_of(string, |text| &text[start..start + part.len()]));
    };
    match *separator.as_bytes() {
        _ if text.is_empty() => {}
        [] => text.split_inclusive(|_| true).for_each(&mut add),
        [byte] => text.split(char::from(byte)).for_each(&mut add),
        _ => text.split(separator).for_each(&mut add),
    }
    parts.into()
}

/// As in jq, both operands are cut to whole numbers first.
fn remainder<'a>(left: &Value<'a>, right: &Value<'a>, arena: &'a Arena) -> Outcome<'a> {
    let Some((a, b)) = left.as_number().zip(right.as_number()) else {
        return Err(cannot_be(left, right, "divided (remainder)"));
    };
    if a.is_nan() || b.is_nan() {
        return Ok(Value::Float(f64::NAN));
    }
    if b.to_i64() == 0 {
        return Err(cannot_be(left, right, "divided (remainder) because the divisor is zero"));
    }
    // An account number with its check digits may be too long for 64 bits.
    let is_long =
        |number: Number<'_>| matches!((number, number.to_decimal()), (Number::Literal(_), None));
    let whole = |number: Number<'_>| match number.to_big() {
        Some(exact) => exact.with_scale(0),
        None => number.to_i64().into(),
    };
    if is_long(a) || is_long(b) {
        return Ok(Number::from_big(&(whole(a) % whole(b)), arena).into());
    }
    Ok(a.to_i64().wrapping_rem(b.to_i64()).into())
}
