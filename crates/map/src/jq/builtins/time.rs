//! jq's own functions for time.
//!
//! They work on seconds since 1970, and on arrays of the year, the month from 0, the day, the hour,
//! the minute, the second, the day of the week from Sunday, and the day of the year from 0.

use jiff::civil::{DateTime, date};
use jiff::fmt::strtime::{BrokenDownTime, Config, PosixCustom};
use jiff::tz::TimeZone;
use jiff::{Span, Timestamp, ZonedDateTime};
use recordmill_value::{Number, Value, View, budget};

use super::Returns::{Anything, Double, Integer, Text};
use super::{Builtin, require_text};
use crate::jq::eval::{Context, Outcome, Stop, fail};

pub static BUILTINS: &[Builtin] = &[
    Builtin::single("now", 0, Double, |run, _, _| {
        let now = run.program.now.unwrap_or_else(Timestamp::now);
        Ok(Value::Float(now.as_microsecond() as f64 / 1e6))
    }),
    Builtin::single("mktime", 0, Integer, |_, input, _| {
        let refuse = || fail("mktime requires parsed datetime inputs");
        let moment =
            from_array(input).and_then(|moment| moment.to_zoned_datetime(TimeZone::UTC).ok());
        Ok(moment.ok_or_else(refuse)?.timestamp().as_second().into())
    }),
    Builtin::single("gmtime", 0, Anything, |_, input, _| break_down(input, TimeZone::UTC)),
    Builtin::single("localtime", 0, Anything, |_, input, _| break_down(input, TimeZone::system())),
    Builtin::single("strftime", 1, Text, |run, input, arguments| {
        format(run, "strftime", input, &arguments[0], TimeZone::UTC)
    }),
    Builtin::single("strflocaltime", 1, Text, |run, input, arguments| {
        format(run, "strflocaltime", input, &arguments[0], TimeZone::system())
    }),
    Builtin::single("strptime", 1, Anything, parse),
];

/// No directive makes more text than this many times its own length.
const MAX_GROWTH: usize = 64;

/// A field past its range counts on, so that day 0 is the last of the month before.
fn from_array(value: &Value<'_>) -> Option<DateTime> {
    let mut fields = [0; 6];
    for (field, item) in fields.iter_mut().zip(value.as_array()?.get(..6)?) {
        *field = item.as_number()?.to_i64();
    }
    let [year, month, day, hour, minute, second] = fields;
    let spans = [
        Span::new().try_years(year),
        Span::new().try_months(month),
        Span::new().try_days(day.saturating_sub(1)),
        Span::new().try_hours(hour),
        Span::new().try_minutes(minute),
        Span::new().try_seconds(second),
    ];
    let mut moment = date(0, 1, 1).at(0, 0, 0, 0);
    for span in spans {
        moment = moment.checked_add(span.ok()?).ok()?;
    }
    Some(moment)
}

fn to_array<'a>(moment: DateTime, fraction: f64) -> Value<'a> {
    let whole = |number: i16| Value::from(i64::from(number));
    Value::from_iter([
        whole(moment.year()),
        whole(i16::from(moment.month()) - 1),
        whole(moment.day().into()),
        whole(moment.hour().into()),
        whole(moment.minute().into()),
        Number::from_float(f64::from(moment.second()) + fraction).into(),
        whole(moment.weekday().to_sunday_zero_offset().into()),
        whole(moment.day_of_year() - 1),
    ])
}

fn from_seconds<'a>(seconds: Number<'_>, zone: TimeZone) -> Result<ZonedDateTime, Stop<'a>> {
    match Timestamp::from_second(seconds.to_i64()) {
        Ok(timestamp) if !seconds.is_nan() => Ok(timestamp.to_zoned_datetime(zone)),
        _ => Err(fail("error converting number of seconds since epoch to datetime")),
    }
}

fn break_down<'a>(input: &Value<'a>, zone: TimeZone) -> Outcome<'a> {
    let seconds = input.as_number().ok_or_else(|| fail("gmtime() requires numeric inputs"))?;
    Ok(to_array(from_seconds(seconds, zone)?.datetime(), seconds.to_f64().rem_euclid(1.0)))
}

fn format<'a>(
    run: &Context<'a>,
    name: &str,
    input: &Value<'a>,
    format: &Value<'a>,
    zone: TimeZone,
) -> Outcome<'a> {
    let moment = match input.view() {
        View::Number(seconds) => from_seconds(seconds, zone)?,
        _ => from_array(input)
            .and_then(|moment| moment.to_zoned_datetime(zone).ok())
            .ok_or_else(|| fail(format!("{name}/1 requires parsed datetime inputs")))?,
    };
    let format =
        format.as_text().ok_or_else(|| fail(format!("{name}/1 requires a string format")))?;
    budget::check_room(MAX_GROWTH * format.len());
    let config = Config::new().custom(PosixCustom::new()).lenient(true);
    match BrokenDownTime::from(&moment).to_string_with_config(&config, format) {
        Ok(text) => Ok(run.arena.owned_text(text)),
        Err(error) => Err(fail(format!("{name}/1: {error}"))),
    }
}

/// As in jq, an offset in the text is read, but not applied.
fn parse<'a>(_: &Context<'a>, input: &Value<'a>, arguments: &[Value<'a>]) -> Outcome<'a> {
    let message = "strptime/1 requires string inputs and arguments";
    let text = require_text(input, message)?;
    let format = require_text(&arguments[0], message)?;
    let refuse = || fail(format!("date \"{text}\" does not match format \"{format}\""));
    let parsed = BrokenDownTime::parse(format, text.trim_end()).map_err(|_| refuse())?;
    let moment = if let Some(timestamp) = parsed.timestamp() {
        timestamp.to_zoned_datetime(TimeZone::UTC).datetime()
    } else if has_whole_date(&parsed) {
        parsed.to_datetime().map_err(|_| refuse())?
    } else {
        return Ok(partial_array(&parsed));
    };
    Ok(to_array(moment, 0.0))
}

fn has_whole_date(parsed: &BrokenDownTime) -> bool {
    let week = parsed.monday_based_week().or(parsed.sunday_based_week());
    let has_day_of_week = week.is_some() && parsed.weekday().is_some();
    let has_day = parsed.day().is_some() || parsed.day_of_year().is_some() || has_day_of_week;
    parsed.year().is_some() && has_day
}

/// The array for a text that has no whole date. What is missing has the value that C gives it.
fn partial_array<'a>(parsed: &BrokenDownTime) -> Value<'a> {
    let small = |field: Option<i8>| field.map_or(0, i64::from);
    let fields = [
        parsed.year().map_or(1900, i64::from),
        (small(parsed.month()) - 1).max(0),
        small(parsed.day()),
        small(parsed.hour()),
        small(parsed.minute()),
        small(parsed.second()),
    ];
    let mut array = Value::from_iter(fields.map(Value::from));
    let days = from_array(&array).map_or(Value::Null, |moment| to_array(moment, 0.0));
    if let (Some(items), Some([.., weekday, day_of_year])) = (array.items_mut(), days.as_array()) {
        items.extend_from_slice(&[weekday.clone(), day_of_year.clone()]);
    }
    array
}
