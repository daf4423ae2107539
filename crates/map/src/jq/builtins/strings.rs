//! The builtins for strings, and those that convert to and from them.

use std::borrow::Cow;

use recordmill_core::decimal;
use recordmill_core::number::NumberLiteral;
use recordmill_core::quoted;
use recordmill_value::{Number, Value, View, budget};

use super::Returns::{self, Anything, Bool, Input, Integer, Text, Texts};
use super::general::items_of;
use super::{Builtin, require_text, wrong_type};
use crate::jq::eval::{Context, Outcome, Stop, fail, operators};

pub static BUILTINS: &[Builtin] = &[
    Builtin::single("tostring", 0, Text, to_string),
    Builtin::single("tonumber", 0, Returns::Decimal, to_number),
    Builtin::single("utf8bytelength", 0, Integer, |_, input, _| match input.as_text() {
        Some(text) => Ok(text.len().into()),
        None => Err(wrong_type(input, "only strings have UTF-8 byte length")),
    }),
    Builtin::single("startswith", 1, Bool, |_, input, arguments| {
        let (text, start) = both_texts(input, arguments, "startswith() requires string inputs")?;
        Ok(text.starts_with(start).into())
    }),
    Builtin::single("endswith", 1, Bool, |_, input, arguments| {
        let (text, end) = both_texts(input, arguments, "endswith() requires string inputs")?;
        Ok(text.ends_with(end).into())
    }),
    Builtin::single("ltrimstr", 1, Input, |run, input, arguments| {
        let Some((_, start)) = input.as_text().zip(arguments[0].as_text()) else {
            return Ok(input.clone());
        };
        Ok(run.arena.part_of(input, |text| text.strip_prefix(start).unwrap_or(text)))
    }),
    Builtin::single("rtrimstr", 1, Input, |run, input, arguments| {
        let Some((_, end)) = input.as_text().zip(arguments[0].as_text()) else {
            return Ok(input.clone());
        };
        Ok(run.arena.part_of(input, |text| text.strip_suffix(end).unwrap_or(text)))
    }),
    Builtin::single("trim", 0, Text, |run, input, _| trim(run, input, str::trim)),
    Builtin::single("ltrim", 0, Text, |run, input, _| trim(run, input, str::trim_start)),
    Builtin::single("rtrim", 0, Text, |run, input, _| trim(run, input, str::trim_end)),
    Builtin::single("ascii_downcase", 0, Text, |run, input, _| {
        let text = require_text(input, "ascii_downcase input must be a string")?;
        Ok(run.arena.changed_text(text, str::make_ascii_lowercase))
    }),
    Builtin::single("ascii_upcase", 0, Text, |run, input, _| {
        let text = require_text(input, "ascii_upcase input must be a string")?;
        Ok(run.arena.changed_text(text, str::make_ascii_uppercase))
    }),
    Builtin::single("split", 1, Texts, |run, input, arguments| {
        let (_, separator) =
            both_texts(input, arguments, "split input and separator must be strings")?;
        Ok(operators::split(input, separator, run.arena))
    }),
    Builtin::single("join", 1, Text, join),
    Builtin::single("explode", 0, Anything, |_, input, _| {
        let text = require_text(input, "explode input must be a string")?;
        Ok(text.chars().map(|character| Value::from(character as usize)).collect())
    }),
    Builtin::single("implode", 0, Text, implode),
];

/// A string's own text, or any other value's JSON.
#[inline]
pub fn text_of<'v>(value: &'v Value<'_>) -> Cow<'v, str> {
    match value.view() {
        View::Text(text) => text.into(),
        View::Number(Number::Literal(digits)) if !digits.contains(['e', 'E']) => digits.into(),
        _ => value.to_json().into(),
    }
}

pub(super) fn to_string<'a>(run: &Context<'a>, input: &Value<'a>, _: &[Value<'a>]) -> Outcome<'a> {
    Ok(match input.view() {
        View::Text(_) => input.clone(),
        View::Number(Number::Literal(digits)) if !digits.contains(['e', 'E']) => {
            Value::Text(digits)
        }
        View::Number(Number::Decimal(decimal)) => run.arena.text(decimal.text().as_str()),
        _ => run.arena.owned_text(input.to_json()),
    })
}

/// The number keeps its decimal places, as one in the input does.
fn to_number<'a>(run: &Context<'a>, input: &Value<'a>, _: &[Value<'a>]) -> Outcome<'a> {
    let text = match input.view() {
        View::Number(_) => return Ok(input.clone()),
        View::Text(text) => text.trim_ascii(),
        _ => return Err(wrong_type(input, "cannot be parsed as a number")),
    };
    if let Some(decimal) = recordmill_value::Decimal::parse(text.as_bytes()) {
        return Ok(Value::Decimal(decimal));
    }
    if let Some(number) = decimal::parse(text.as_bytes()) {
        return Ok(Number::from_big(&number, run.arena).into());
    }
    match NumberLiteral::parse(text.as_bytes()).and_then(|_| text.parse().ok()) {
        Some(float) => Ok(Value::Float(float)),
        None => Err(fail(format!("{} is no number", quoted(text)))),
    }
}

#[inline]
fn both_texts<'v, 'a>(
    input: &'v Value<'a>,
    arguments: &'v [Value<'a>],
    message: &str,
) -> Result<(&'v str, &'v str), Stop<'a>> {
    Ok((require_text(input, message)?, require_text(&arguments[0], message)?))
}

fn trim<'a>(run: &Context<'a>, input: &Value<'a>, cut: fn(&str) -> &str) -> Outcome<'a> {
    require_text(input, "trim input must be a string")?;
    Ok(run.arena.part_of(input, cut))
}

fn join<'a>(run: &Context<'a>, input: &Value<'a>, arguments: &[Value<'a>]) -> Outcome<'a> {
    let mut joined = String::with_capacity(64);
    let append = |joined: &mut String, part: &Value<'a>| {
        let text = match part.view() {
            View::Null => return Ok(()),
            View::Array(_) | View::Object(_) => {
                // Adding a list or an object to a string fails, with the message that jq has here.
                return operators::add(joined.clone().into(), part, run.arena).map(drop);
            }
            _ => text_of(part),
        };
        budget::check_room(2 * (joined.len() + text.len()));
        joined.push_str(&text);
        Ok(())
    };
    for (index, item) in items_of(input)?.enumerate() {
        if index > 0 {
            append(&mut joined, &arguments[0])?;
        }
        append(&mut joined, item)?;
    }
    Ok(run.arena.owned_text(joined))
}

fn implode<'a>(run: &Context<'a>, input: &Value<'a>, _: &[Value<'a>]) -> Outcome<'a> {
    let mut text = String::new();
    for item in input.as_array().ok_or_else(|| fail("implode input must be an array"))? {
        let Some(code) = item.as_number().filter(|code| !code.is_nan()) else {
            return Err(wrong_type(
                item,
                "can't be imploded, unicode codepoint needs to be numeric",
            ));
        };
        let character = u32::try_from(code.to_i64()).ok().and_then(char::from_u32);
        text.push(character.unwrap_or(char::REPLACEMENT_CHARACTER));
    }
    Ok(run.arena.owned_text(text))
}
