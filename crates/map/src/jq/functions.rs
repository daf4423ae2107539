//! The functions that we add to jq and cannot write in jq. `definitions.jq` has the rest.
//!
//! jaq passes each function a pair of a context and the input value. The context holds the
//! arguments as a stack, so the last argument is popped first.

use bigdecimal::Zero;
use jaq_core::native::{Fun, bome as yield_one, run, unary, v as value_arguments};
use jaq_core::{Ctx, Cv, RunPtr, ValT, ValX, ValXs};
use jaq_json::{Error, Val, ValR};
use recordmill_core::decimal::{self, BigDecimal, RoundingMode};
use recordmill_core::did_you_mean;

use super::context::{JaqTypes, ProgramData};
use super::dates::{self, DateError};
use super::json_reader::ValueReader;
use super::json_writer::{to_bytes, to_string};
use super::loops::{LoopError, Loops};
use super::numbers::{not_a_number, product, round, rounding_mode, to_decimal, to_value};
use super::segments::{SegmentList, WantedTag, descendants, segments_of};
use super::shortcuts::FieldTest;
use super::values;

/// A call's context and input.
type Call<'a> = Cv<'a, JaqTypes>;
/// The values that a call yields.
type Results<'a> = ValXs<'a, Val>;

pub fn all() -> impl Iterator<Item = Fun<JaqTypes>> {
    // The name in jq, the number of arguments, and the function.
    let functions: [(&str, usize, RunPtr<JaqTypes>); 19] = [
        ("dec", 0, |call| map_decimal(call, to_value)),
        ("number_of_text", 0, |(_, input)| yield_one(number_of_text(&input))),
        ("dec_add", 1, |call| arithmetic(call, |a, b| to_value(a + b))),
        ("dec_sub", 1, |call| arithmetic(call, |a, b| to_value(a - b))),
        ("dec_mul", 1, |call| arithmetic(call, |a, b| to_value(product(&a, &b)))),
        ("dec_div", 2, |call| dec_div(call)),
        ("dec_round", 2, |call| dec_round(call)),
        ("dec_cmp", 1, |call| arithmetic(call, |a, b| Ok(Val::from(a.cmp(&b) as isize)))),
        ("read_date", 1, |call| {
            unary(call, |text, format| convert_date(dates::to_iso, &text, &format))
        }),
        ("write_date", 1, |call| {
            unary(call, |iso, format| convert_date(dates::from_iso, &iso, &format))
        }),
        ("lookup_row", 1, |(mut context, key)| {
            let table_name = context.pop_var();
            yield_one(lookup_row(context.data().program, &table_name, &key))
        }),
        ("segs", 0, |(_, input)| Box::new(descendants(segments_of(&input)).map(Ok))),
        ("segs", 1, |call| segs_with_tag(call)),
        ("own_segs", 0, |call| with_loops(&call, Loops::own_level)),
        ("own_segs", 1, |call| own_segs_with_tag(call)),
        ("loops", 1, |call| loops(call)),
        ("loops", 2, |call| loops_until(call)),
        // Only rewritten code calls these two. See the module `shortcuts`.
        ("where_", 1, |call| select_input(call)),
        ("each_where_", 1, |call| select_items(call)),
    ];
    functions
        .into_iter()
        .map(|(name, arity, function)| run::<JaqTypes>((name, value_arguments(arity), function)))
}

/// Reads a string as JSON writes numbers. `tonumber` is built on this.
fn number_of_text(input: &Val) -> ValR {
    let Val::TStr(text) = input else { return Err(not_a_number(&to_bytes(input))) };
    let number = decimal::parse(text.trim_ascii()).ok_or_else(|| not_a_number(text))?;
    to_value(number)
}

/// Applies `function` to the input as an exact number. Null and blank text give null.
fn map_decimal<'a>(
    (context, input): Call<'a>,
    function: impl FnOnce(BigDecimal) -> ValR,
) -> Results<'a> {
    let is_blank = values::as_text(&input).is_some_and(|text| text.trim_ascii().is_empty());
    if is_blank || matches!(input, Val::Null) {
        return yield_one(Ok(Val::Null));
    }
    yield_one(to_decimal(context.data(), &input).and_then(function))
}

/// Applies `function` to the input and the argument, both as exact numbers.
fn arithmetic<'a>(
    (mut context, input): Call<'a>,
    function: impl FnOnce(BigDecimal, BigDecimal) -> ValR,
) -> Results<'a> {
    let argument = context.pop_var();
    let result = to_decimal(context.data(), &input)
        .and_then(|input| function(input, to_decimal(context.data(), &argument)?));
    yield_one(result)
}

fn dec_div<'a>((mut context, input): Call<'a>) -> Results<'a> {
    let places = context.pop_var();
    arithmetic((context, input), |dividend, divisor| {
        if divisor.is_zero() {
            return Err(Error::str("division by zero"));
        }
        round(dividend / divisor, &places, RoundingMode::HalfUp)
    })
}

fn dec_round<'a>((mut context, input): Call<'a>) -> Results<'a> {
    let mode = context.pop_var();
    let places = context.pop_var();
    map_decimal((context, input), |number| round(number, &places, rounding_mode(&mode)?))
}

/// Null and blank text give null.
fn convert_date(
    convert: fn(&str, &str) -> Result<String, DateError>,
    input: &Val,
    format: &Val,
) -> ValR {
    let text = to_string(input);
    if matches!(input, Val::Null) || text.trim().is_empty() {
        return Ok(Val::Null);
    }
    convert(text.trim(), &to_string(format)).map(Val::from).map_err(Error::str)
}

fn lookup_row(program: &ProgramData, table_name: &Val, key: &Val) -> ValR {
    let name = to_string(table_name);
    let Some(table) = program.tables.get(&name) else {
        let suggestion = did_you_mean(&name, program.tables.keys().map(String::as_str));
        return Err(Error::str(format!("map.tables has no table `{name}`{suggestion}")));
    };
    match table.row(to_bytes(key).trim_ascii()) {
        Some(row) => Ok(ValueReader::default().read(&row)),
        None => Ok(Val::Null),
    }
}

fn segs_with_tag<'a>((mut context, input): Call<'a>) -> Results<'a> {
    let wanted = pop_tag(&mut context);
    let segments = descendants(segments_of(&input));
    Box::new(segments.filter(move |segment| wanted.matches(segment)).map(Ok))
}

fn own_segs_with_tag<'a>((mut context, input): Call<'a>) -> Results<'a> {
    let wanted = pop_tag(&mut context);
    with_loops(&(context, input), |loops, record, list| {
        let mut segments = loops.own_level(record, list)?;
        segments.retain(|segment| wanted.matches(segment));
        Ok(segments)
    })
}

fn loops<'a>((mut context, input): Call<'a>) -> Results<'a> {
    let wanted = pop_tag(&mut context);
    with_loops(&(context, input), |loops, record, list| loops.find(record, list, &wanted))
}

/// `loops(TAG; ENDS)`, where `ENDS` is a tag or an array of tags.
fn loops_until<'a>((mut context, input): Call<'a>) -> Results<'a> {
    let end_tags = match context.pop_var() {
        Val::Arr(tags) => tags.to_vec(),
        tag => vec![tag],
    };
    let wanted = pop_tag(&mut context);
    let ends: Vec<_> = end_tags.into_iter().map(|tag| WantedTag { tag, ..wanted }).collect();
    with_loops(&(context, input), |loops, record, list| {
        Ok(loops.find_until(record, list, &wanted, &ends))
    })
}

fn pop_tag<'a>(context: &mut Ctx<'a, JaqTypes>) -> WantedTag<'a> {
    let definitions = context.data().program.idoc_definitions.as_deref();
    WantedTag { tag: context.pop_var(), definitions }
}

/// Yields what `find` makes of the record and the input's segments, if the input has any.
fn with_loops<'a>(
    (context, input): &Call<'a>,
    find: impl FnOnce(&mut Loops, &Val, &SegmentList) -> Result<Vec<Val>, LoopError>,
) -> Results<'a> {
    let run = *context.data();
    let found = match segments_of(input) {
        Some(list) => find(&mut run.loops.borrow_mut(), &run.record, list),
        None => Ok(Vec::new()),
    };
    match found {
        Ok(segments) => Box::new(segments.into_iter().map(Ok)),
        Err(error) => Box::new(std::iter::once(Err(Error::str(error).into()))),
    }
}

/// Does what `select(.key == "text")` does.
fn select_input<'a>((mut context, input): Call<'a>) -> Results<'a> {
    let test = pop_field_test(&mut context);
    Box::new(select(test, input).into_iter())
}

/// Does what `.[] | select(.key == "text")` does.
fn select_items<'a>((mut context, input): Call<'a>) -> Results<'a> {
    let test = pop_field_test(&mut context);
    if let Val::Arr(items) = input {
        return Box::new((0..items.len()).filter_map(move |at| select(test, items[at].clone())));
    }
    Box::new(ValT::values(input).filter_map(move |item| match item {
        Ok(item) => select(test, item),
        Err(error) => Some(Err(error.into())),
    }))
}

/// The test whose number is the argument.
fn pop_field_test<'a>(context: &mut Ctx<'a, JaqTypes>) -> Option<&'a FieldTest> {
    let Val::Num(number) = context.pop_var() else { return None };
    context.data().program.field_tests.get(number.as_isize()? as usize)
}

/// Gives `value` if it passes the test, and jq's own error if it cannot be indexed by a key.
#[inline]
fn select<'a>(test: Option<&FieldTest>, value: Val) -> Option<ValX<'a, Val>> {
    let FieldTest { key, text } = test?;
    if let Val::Obj(_) = value {
        let passes = values::is_text(values::member(&value, key)?, text);
        return passes.then_some(Ok(value));
    }
    let error = value.index(&values::text(key.as_bytes())).err()?;
    Some(Err(error.into()))
}
