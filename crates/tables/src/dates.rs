//! Reads the day from a date, a moment or a period, as a document writes it.

use jiff::civil::{Date, ISOWeekDate, Weekday};
use jiff::fmt::strtime;
use recordmill_core::JsonBuffer;
use recordmill_core::date::{DateCode, DateShape};
use recordmill_settings::PeriodEnd;

/// `format_code` is the standard's code that stands beside the text, or empty if there is none.
pub(crate) fn read_day(text: &[u8], format_code: &[u8], end: PeriodEnd) -> Option<Date> {
    if format_code.is_empty() {
        return read_without_code(text);
    }
    let code = DateCode::find(&format_code.to_ascii_uppercase())?;
    let is_last = end == PeriodEnd::Last;
    match code.shape {
        DateShape::Single | DateShape::WithOffset | DateShape::WithZone => read_start(text, code),
        DateShape::Period { .. } => {
            let (first, last) = split_period(text, code)?;
            read_start(if is_last { last } else { first }, code)
        }
        DateShape::Year => {
            let first = Date::new(number(text, 4)?, 1, 1).ok()?;
            Some(if is_last { first.last_of_year() } else { first })
        }
        DateShape::YearAndMonth => {
            let (year, month) = year_and_number(text)?;
            let first = Date::new(year, month, 1).ok()?;
            Some(if is_last { first.last_of_month() } else { first })
        }
        DateShape::YearAndWeek => {
            let (year, week) = year_and_number(text)?;
            let weekday = if is_last { Weekday::Sunday } else { Weekday::Monday };
            Some(ISOWeekDate::new(year, week, weekday).ok()?.date())
        }
        DateShape::TimeWithOptionalSeconds => None,
    }
}

/// Adds the day as an ISO 8601 string.
pub(crate) fn write_day(day: Date, out: &mut JsonBuffer) {
    let pair = |number: i16| [b'0' + (number / 10 % 10) as u8, b'0' + (number % 10) as u8];
    let year = day.year().abs();
    let [y1, y2] = pair(year / 100);
    let [y3, y4] = pair(year);
    let [m1, m2] = pair(day.month().into());
    let [d1, d2] = pair(day.day().into());
    out.raw(&[b'"', y1, y2, y3, y4, b'-', m1, m2, b'-', d1, d2, b'"']);
}

fn read_without_code(text: &[u8]) -> Option<Date> {
    match text {
        [_, _, _, _, b'-', _, _, b'-', ..] => str::from_utf8(text.get(..10)?).ok()?.parse().ok(),
        _ if text.len() == 6 => strtime::parse("%y%m%d", text).ok()?.to_date().ok(),
        _ => read_year_month_day(text),
    }
}

/// Reads a date, and passes over the time and zone after it.
fn read_start(text: &[u8], code: &DateCode) -> Option<Date> {
    if code.directives.starts_with("%Y%m%d") {
        return read_year_month_day(text);
    }
    strtime::parse(code.directives, text).ok()?.to_date().ok()
}

/// Hours and minutes may follow. Any shorter rest means that a digit is lost or doubled.
fn read_year_month_day(text: &[u8]) -> Option<Date> {
    let (date, time) = text.split_at_checked(8)?;
    if !time.is_empty() && time.len() < 4 {
        return None;
    }
    let (year, month) = year_and_number(&date[..6])?;
    let day = number(&date[6..], 2)? as i8;
    Date::new(year, month, day).ok().filter(|_| year >= 1000)
}

/// Senders write a period with or without a hyphen, and some write a single day in its place.
fn split_period<'t>(text: &'t [u8], code: &DateCode) -> Option<(&'t [u8], &'t [u8])> {
    if let Some(hyphen) = text.iter().position(|&byte| byte == b'-') {
        return Some((&text[..hyphen], &text[hyphen + 1..]));
    }
    // Each directive has two digits, but `%Y` has four.
    let len = code.directives.len() + if code.directives.contains("%Y") { 2 } else { 0 };
    if text.len() == len { Some((text, text)) } else { text.split_at_checked(len) }
}

fn year_and_number(text: &[u8]) -> Option<(i16, i8)> {
    let (year, rest) = text.split_at_checked(4)?;
    Some((number(year, 4)?, number(rest, 2)? as i8))
}

fn number(digits: &[u8], len: usize) -> Option<i16> {
    if digits.len() != len || !digits.iter().all(u8::is_ascii_digit) {
        return None;
    }
    Some(digits.iter().fold(0, |number, digit| 10 * number + i16::from(digit - b'0')))
}
