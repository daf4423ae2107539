//! The functions that jq cannot express itself. `definitions.jq` has the rest.

use bigdecimal::{BigDecimal, RoundingMode, Zero};
use jaq_core::native::{Fun, bome, run, unary, v};
use jaq_core::{Cv, RunPtr, ValT, ValX, ValXs};
use jaq_json::{Error, Val, ValR};
use recordmill_core::{decimal, did_you_mean, quoted};

use crate::{Language, dates, values};

pub fn all() -> impl Iterator<Item = Fun<Language>> {
    let all: [(&str, usize, RunPtr<Language>); 16] = [
        ("dec", 0, |cv| bome(exact(&cv.1).and_then(value_of))),
        ("number_of_text", 0, |cv| {
            bome(match cv.1 {
                Val::TStr(text) => decimal::parse(text.trim_ascii())
                    .ok_or_else(|| no_number(&text))
                    .and_then(value_of),
                other => Err(no_number(&values::plain(&other))),
            })
        }),
        ("dec_add", 1, |cv| unary(cv, |a, b| value_of(exact(&a)? + exact(&b)?))),
        ("dec_sub", 1, |cv| unary(cv, |a, b| value_of(exact(&a)? - exact(&b)?))),
        ("dec_mul", 1, |cv| unary(cv, |a, b| value_of(product(&exact(&a)?, &exact(&b)?)))),
        ("dec_div", 2, |cv| {
            binary(cv, |a, b, places| match exact(&b)? {
                divisor if divisor.is_zero() => Err(Error::str("division by zero")),
                divisor => round(exact(&a)? / divisor, &places, RoundingMode::HalfUp),
            })
        }),
        ("dec_round", 2, |cv| {
            binary(cv, |a, places, mode| round(exact(&a)?, &places, rounding(&mode)?))
        }),
        ("dec_cmp", 1, |cv| unary(cv, |a, b| Ok(Val::from(exact(&a)?.cmp(&exact(&b)?) as isize)))),
        ("read_date", 1, |cv| unary(cv, |text, format| date(dates::read, &text, &format))),
        ("write_date", 1, |cv| unary(cv, |text, format| date(dates::write, &text, &format))),
        ("lookup_row", 1, |mut cv| {
            let name = cv.0.pop_var();
            bome(look_up(cv.0.data().program, &name, &cv.1))
        }),
        ("segs", 1, |mut cv| {
            let tag = cv.0.pop_var();
            segments(cv.1, Some(tag))
        }),
        ("segs", 0, |cv| segments(cv.1, None)),
        ("where_", 1, |mut cv| {
            let test = test_of(&mut cv);
            Box::new(test(cv.1).into_iter())
        }),
        ("each_where_", 1, |mut cv| {
            let test = test_of(&mut cv);
            match cv.1 {
                Val::Arr(items) => {
                    Box::new((0..items.len()).filter_map(move |at| test(items[at].clone())))
                }
                other => Box::new(ValT::values(other).filter_map(move |item| {
                    item.map_or_else(|error| Some(Err(error.into())), &test)
                })),
            }
        }),
        ("loops", 2, |mut cv| {
            let (ends, tag) = (cv.0.pop_var(), cv.0.pop_var());
            loops(&cv.1, &tag, &ends)
        }),
    ];
    all.into_iter().map(|(name, arity, function)| run::<Language>((name, v(arity), function)))
}

fn binary<'a>(mut cv: Cv<'a, Language>, function: fn(Val, Val, Val) -> ValR) -> ValXs<'a, Val> {
    let (second, first) = (cv.0.pop_var(), cv.0.pop_var());
    bome(function(cv.1, first, second))
}

fn no_number(text: &[u8]) -> Error {
    Error::str(format!("{} is no number", quoted(text)))
}

fn exact(value: &Val) -> Result<BigDecimal, Error> {
    let text = values::plain(value);
    decimal::parse_written(&text).ok_or_else(|| no_number(&text))
}

/// With the places of both, even where one of them is 1.
fn product(a: &BigDecimal, b: &BigDecimal) -> BigDecimal {
    (a * b).with_scale(a.fractional_digit_count() + b.fractional_digit_count())
}

fn value_of(number: BigDecimal) -> ValR {
    if decimal::is_within_bounds(&number) {
        Ok(values::number(&number.to_plain_string()))
    } else {
        Err(Error::str(format!("a number has more than {} digits", decimal::MOST_DIGITS)))
    }
}

fn round(number: BigDecimal, places: &Val, mode: RoundingMode) -> ValR {
    let places = String::from_utf8_lossy(&values::plain(places))
        .parse::<i8>()
        .ok()
        .filter(|places| places.unsigned_abs() <= 50);
    value_of(
        number.with_scale_round(
            places
                .ok_or_else(|| Error::str("the number of places must be an integer up to 50"))?
                .into(),
            mode,
        ),
    )
}

fn rounding(mode: &Val) -> Result<RoundingMode, Error> {
    Ok(match &values::plain(mode)[..] {
        b"half-up" => RoundingMode::HalfUp,
        b"half-even" => RoundingMode::HalfEven,
        b"up" => RoundingMode::Up,
        b"down" => RoundingMode::Down,
        b"floor" => RoundingMode::Floor,
        b"ceiling" => RoundingMode::Ceiling,
        other => {
            return Err(Error::str(format!(
                "{} is not one of half-up, half-even, up, down, floor, ceiling",
                quoted(other)
            )));
        }
    })
}

/// What is missing stays so.
fn date(convert: fn(&str, &str) -> Result<String, String>, text: &Val, format: &Val) -> ValR {
    let [written, format] =
        [text, format].map(|value| String::from_utf8_lossy(&values::plain(value)).into_owned());
    if matches!(text, Val::Null) || written.trim().is_empty() {
        return Ok(Val::Null);
    }
    convert(written.trim(), &format).map(Val::from).map_err(Error::str)
}

fn look_up(program: &crate::Program, name: &Val, key: &Val) -> ValR {
    let name = String::from_utf8_lossy(&values::plain(name)).into_owned();
    let table = program.tables.get(&name).ok_or_else(|| {
        Error::str(format!(
            "map.tables has no table `{name}`{}",
            did_you_mean(&name, program.tables.keys().map(String::as_str))
        ))
    })?;
    Ok(table
        .get(values::plain(key).trim_ascii())
        .map_or(Val::Null, |row| values::Reader::default().read(row)))
}

/// The segments below a record or segment, or in a list, at any depth and in their order.
fn segments<'a>(value: Val, tag: Option<Val>) -> ValXs<'a, Val> {
    let list = |value: Val| match value {
        Val::Arr(items) => Some((items, 0)),
        _ => None,
    };
    let mut open: Vec<_> =
        list(values::member(&value, "segments").unwrap_or(value)).into_iter().collect();
    Box::new(std::iter::from_fn(move || {
        loop {
            let (items, next) = open.last_mut()?;
            let Some(segment) = items.get(*next).cloned() else {
                open.pop();
                continue;
            };
            *next += 1;
            let Val::Obj(members) = &segment else { continue };
            open.extend(values::get(members, "segments").cloned().and_then(list));
            if tag.is_none() || values::get(members, "tag") == tag.as_ref() {
                return Some(Ok(segment));
            }
        }
    }))
}

/// Each segment with this tag, holding those after it, up to the next or up to one of `ends`.
fn loops<'a>(value: &Val, tag: &Val, ends: &Val) -> ValXs<'a, Val> {
    let Val::Arr(segments) = values::member(value, "segments").unwrap_or_else(|| value.clone())
    else {
        return Box::new(std::iter::empty());
    };
    let is_end = |own: &Val| matches!(ends, Val::Arr(ends) if ends.contains(own));
    let (mut loops, mut is_open) = (Vec::<(&Val, Vec<Val>)>::new(), false);
    for segment in segments.iter() {
        let own = values::member(segment, "tag").unwrap_or_default();
        if own == *tag {
            loops.push((segment, Vec::new()));
            is_open = true;
        } else if is_end(&own) {
            is_open = false;
        } else if let Some((_, members)) = loops.last_mut().filter(|_| is_open) {
            members.push(segment.clone());
        }
    }
    let nest = |(first, members): (&Val, Vec<Val>)| match first {
        Val::Obj(fields) if !members.is_empty() && values::member(first, "segments").is_none() => {
            let mut fields = (**fields).clone();
            fields.insert(values::text(b"segments"), Val::Arr(members.into()));
            Ok(Val::obj(fields))
        }
        other => Ok(other.clone()),
    };
    Box::new(loops.into_iter().map(nest).collect::<Vec<_>>().into_iter())
}

/// Does what `select(.key == "text")` does, for the test whose number is the argument.
fn test_of<'a>(cv: &mut Cv<'a, Language>) -> impl Fn(Val) -> Option<ValX<'a, Val>> + use<'a> {
    let number = match cv.0.pop_var() {
        Val::Num(number) => number.as_isize(),
        _ => None,
    };
    let test = number.and_then(|number| cv.0.data().program.tests.get(number as usize));
    move |value| {
        let (key, text) = test?;
        match &value {
            Val::Obj(members) => {
                values::is_text(values::get(members, key)?, text).then_some(Ok(value))
            }
            _ => value.index(&values::text(key.as_bytes())).err().map(|error| Err(error.into())),
        }
    }
}
