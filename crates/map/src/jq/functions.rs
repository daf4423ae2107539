//! The functions that jq cannot express itself. `definitions.jq` has the rest.

use bigdecimal::{BigDecimal, RoundingMode, Zero};
use jaq_core::native::{Fun, bome, run, unary, v};
use jaq_core::{Cv, RunPtr, ValT, ValX, ValXs};
use jaq_json::{Error, Val, ValR};
use recordmill_core::{decimal, did_you_mean};

use crate::jq::loops::Loops;
use crate::jq::numbers::{no_number, product, round, rounding, value_of};
use crate::jq::segments::{List, Wanted, descendants, list_of};
use crate::jq::{Language, dates, values};

pub fn all() -> impl Iterator<Item = Fun<Language>> {
    let all: [(&str, usize, RunPtr<Language>); 19] = [
        ("dec", 0, |cv| {
            if is_missing(&cv.1) {
                return bome(Ok(Val::Null));
            }
            bome(cv.0.data().exact(&cv.1).and_then(value_of))
        }),
        ("number_of_text", 0, |cv| {
            bome(match cv.1 {
                Val::TStr(text) => decimal::parse(text.trim_ascii())
                    .ok_or_else(|| no_number(&text))
                    .and_then(value_of),
                other => Err(no_number(&values::plain(&other))),
            })
        }),
        ("dec_add", 1, |cv| arithmetic(cv, |a, b| value_of(a + b))),
        ("dec_sub", 1, |cv| arithmetic(cv, |a, b| value_of(a - b))),
        ("dec_mul", 1, |cv| arithmetic(cv, |a, b| value_of(product(&a, &b)))),
        ("dec_div", 2, |mut cv| {
            let places = cv.0.pop_var();
            arithmetic(cv, |dividend, divisor| {
                if divisor.is_zero() {
                    return Err(Error::str("division by zero"));
                }
                round(dividend / divisor, &places, RoundingMode::HalfUp)
            })
        }),
        ("dec_round", 2, |mut cv| {
            let mode = cv.0.pop_var();
            let places = cv.0.pop_var();
            if is_missing(&cv.1) {
                return bome(Ok(Val::Null));
            }
            bome(
                cv.0.data()
                    .exact(&cv.1)
                    .and_then(|number| round(number, &places, rounding(&mode)?)),
            )
        }),
        ("dec_cmp", 1, |cv| arithmetic(cv, |a, b| Ok(Val::from(a.cmp(&b) as isize)))),
        ("read_date", 1, |cv| unary(cv, |text, format| date(dates::read, &text, &format))),
        ("write_date", 1, |cv| unary(cv, |text, format| date(dates::write, &text, &format))),
        ("lookup_row", 1, |mut cv| {
            let name = cv.0.pop_var();
            bome(look_up(cv.0.data().program, &name, &cv.1))
        }),
        ("segs", 1, |mut cv| {
            let wanted = wanted(&mut cv);
            Box::new(descendants(list_of(&cv.1)).filter(move |one| wanted.fits(one)).map(Ok))
        }),
        ("segs", 0, |cv| Box::new(descendants(list_of(&cv.1)).map(Ok))),
        ("own_segs", 1, |mut cv| {
            let wanted = wanted(&mut cv);
            with_loops(&cv, |loops, record, list| {
                let mut own = loops.own_level(record, list);
                own.retain(|one| wanted.fits(one));
                own
            })
        }),
        ("own_segs", 0, |cv| with_loops(&cv, Loops::own_level)),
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
        ("loops", 1, |mut cv| {
            let wanted = wanted(&mut cv);
            with_loops(&cv, |loops, record, list| loops.find(record, list, &wanted))
        }),
        ("loops", 2, |mut cv| {
            let ends = match cv.0.pop_var() {
                Val::Arr(tags) => tags.to_vec(),
                tag => vec![tag],
            };
            let wanted = wanted(&mut cv);
            let ends: Vec<_> = ends.into_iter().map(|tag| Wanted { tag, ..wanted }).collect();
            with_loops(&cv, |loops, record, list| loops.find_until(record, list, &wanted, &ends))
        }),
    ];
    all.into_iter().map(|(name, arity, function)| run::<Language>((name, v(arity), function)))
}

/// Applies `function` to the input and the argument, both as exact numbers.
fn arithmetic<'a>(
    mut cv: Cv<'a, Language>,
    function: impl FnOnce(BigDecimal, BigDecimal) -> ValR,
) -> ValXs<'a, Val> {
    let argument = cv.0.pop_var();
    let running = *cv.0.data();
    bome(running.exact(&cv.1).and_then(|input| function(input, running.exact(&argument)?)))
}

fn is_missing(value: &Val) -> bool {
    matches!(value, Val::Null)
        || values::as_text(value).is_some_and(|text| text.trim_ascii().is_empty())
}

/// Takes the argument that names a tag.
fn wanted<'a>(cv: &mut Cv<'a, Language>) -> Wanted<'a> {
    Wanted { tag: cv.0.pop_var(), definitions: cv.0.data().program.idoc.as_deref() }
}

/// Yields what `find` makes of the input's segments, if it has any.
fn with_loops<'a>(
    cv: &Cv<'a, Language>,
    find: impl FnOnce(&mut Loops, &Val, &List) -> Vec<Val>,
) -> ValXs<'a, Val> {
    let running = *cv.0.data();
    let found =
        list_of(&cv.1).map(|list| find(&mut running.loops.borrow_mut(), &running.record, list));
    Box::new(found.into_iter().flatten().map(Ok))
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

fn look_up(program: &crate::jq::Program, name: &Val, key: &Val) -> ValR {
    let name = String::from_utf8_lossy(&values::plain(name)).into_owned();
    let table = program.tables.get(&name).ok_or_else(|| {
        Error::str(format!(
            "map.tables has no table `{name}`{}",
            did_you_mean(&name, program.tables.keys().map(String::as_str))
        ))
    })?;
    let row = table.row(values::plain(key).trim_ascii());
    Ok(row.map_or(Val::Null, |row| values::Reader::default().read(&row)))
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
