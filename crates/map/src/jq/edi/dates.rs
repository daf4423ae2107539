//! Converts dates between ISO 8601 and a format, for `read_date` and `write_date`.
//!
//! A format is a code of EDIFACT or X12, a picture such as `DD.MM.YYYY`, or strftime's directives.

use std::borrow::Cow;
use std::cell::RefCell;

use jiff::civil::Date;
use jiff::fmt::strtime::{self, BrokenDownTime};
use jiff::fmt::temporal::Pieces;
use recordmill_core::column::{ColumnType, TypeHint};
use recordmill_core::date::{DateCode, DateFormat, DateFormatError, DateShape};
use recordmill_core::quoted;
use recordmill_value::{Value, budget};

use crate::jq::builtins::{Builtin, Returns, text_of};
use crate::jq::eval::{Context, Outcome, fail};

pub static BUILTINS: &[Builtin] = &[
    Builtin::single("read_date", 1, Returns::Date, |run, input, arguments| {
        convert(run, to_iso, input, &arguments[0])
    }),
    Builtin::single("write_date", 1, Returns::Text, |run, input, arguments| {
        convert(run, from_iso, input, &arguments[0])
    }),
];

/// How many compiled formats a thread keeps, besides the latest.
const MAX_CACHED_FORMATS: usize = 30;

thread_local! {
    /// Compiling a format costs far more than using it.
    static FORMAT_CACHE: RefCell<Vec<(String, DateFormat)>> = const { RefCell::new(Vec::new()) };
}

#[derive(Debug, thiserror::Error)]
enum DateError {
    #[error(transparent)]
    Format(#[from] DateFormatError),
    #[error("{} is no date of the format {format}", quoted(text))]
    Unreadable { text: String, format: String },
    #[error("{} is no ISO 8601 date that the format {format} can hold", quoted(iso))]
    Unwritable { iso: String, format: String },
}

/// Null, blank text and the zeros that stand for no date give null.
fn convert<'a>(
    run: &Context<'a>,
    conversion: fn(&str, &str) -> Result<String, DateError>,
    input: &Value<'a>,
    format: &Value<'a>,
) -> Outcome<'a> {
    let text = text_of(input);
    if input.is_null() || text.trim().is_empty() {
        return Ok(Value::Null);
    }
    budget::spend(32);
    match conversion(text.trim(), &text_of(format)) {
        Ok(date) => Ok(run.arena.owned_text(date)),
        Err(DateError::Unreadable { .. }) if DateFormat::is_unset(text.as_bytes()) => {
            Ok(Value::Null)
        }
        Err(error) => Err(fail(error.to_string())),
    }
}

/// The type of what `read_date` gives for this format.
pub fn type_of_dates(format: &str) -> TypeHint {
    let directives = match DateCode::find(format.as_bytes()) {
        None if has_offset(format) => return TypeHint::Known(ColumnType::TimestampWithZone),
        None => format,
        Some(code) => match code.shape {
            DateShape::Single => code.directives,
            DateShape::WithOffset | DateShape::WithZone => {
                return TypeHint::Known(ColumnType::TimestampWithZone);
            }
            _ => return TypeHint::Known(ColumnType::Text),
        },
    };
    with_format(directives, |format| TypeHint::Known(format.column_type())).unwrap_or_default()
}

/// Reads `text` by `format`, and returns it in ISO 8601.
fn to_iso(text: &str, format: &str) -> Result<String, DateError> {
    let iso = match DateCode::find(format.as_bytes()) {
        Some(code) => read_by_code(text, code),
        None if has_offset(format) => read_with_offset(text, format),
        None => with_format(format, |format| format.to_iso(text.as_bytes()))?,
    };
    iso.ok_or_else(|| DateError::Unreadable { text: text.into(), format: format.into() })
}

/// Writes an ISO 8601 date in `format`.
fn from_iso(iso: &str, format: &str) -> Result<String, DateError> {
    let text = match DateCode::find(format.as_bytes()) {
        Some(code) => write_by_code(iso, code),
        None if has_offset(format) => write_with_offset(iso, format),
        // The format would pass the time off as UTC.
        None if names_utc(format) && is_outside_utc(iso) => None,
        None => match write_by_format(iso, format) {
            Ok(text) => text,
            Err(error) => Some(DateFormat::write_parts(format, &without_zone(iso)).ok_or(error)?),
        },
    };
    text.ok_or_else(|| DateError::Unwritable { iso: iso.into(), format: format.into() })
}

fn read_by_code(text: &str, code: &DateCode) -> Option<String> {
    let directives = code.directives;
    match code.shape {
        DateShape::Single => read_single(text, directives),
        DateShape::TimeWithOptionalSeconds => match text.len() {
            ..6 => read_single(text, directives),
            // Tenths and hundredths of a second are dropped.
            6..=8 => read_single(text.get(..6)?, "%H%M%S"),
            _ => None,
        },
        DateShape::WithOffset => read_with_offset(text, &format!("{directives}%z")),
        DateShape::WithZone => read_with_zone(text, directives),
        DateShape::Period { .. } => {
            let digits = text.replace('-', "");
            let (start, end) = digits.split_at_checked(digits.len() / 2)?;
            Some(format!("{}/{}", read_single(start, directives)?, read_single(end, directives)?))
        }
        DateShape::Year => is_digits(text, 4).then(|| text.into()),
        DateShape::YearAndMonth => read_part_of_year(text, "-", 12),
        DateShape::YearAndWeek => read_part_of_year(text, "-W", 53),
    }
}

fn write_by_code(iso: &str, code: &DateCode) -> Option<String> {
    let directives = code.directives;
    match code.shape {
        DateShape::Single | DateShape::TimeWithOptionalSeconds => write_single(iso, directives),
        DateShape::WithOffset => write_with_offset(iso, &format!("{directives}%z")),
        // A zone of three characters holds only whole hours.
        DateShape::WithZone => {
            write_with_offset(iso, &format!("{directives}%z"))?.strip_suffix("00").map(Into::into)
        }
        DateShape::Period { separator } => {
            let (start, end) = iso.split_once('/')?;
            let start = write_single(start, directives)?;
            let end = write_single(end, directives)?;
            Some(format!("{start}{separator}{end}"))
        }
        DateShape::Year | DateShape::YearAndMonth | DateShape::YearAndWeek => {
            if let Ok(date) = without_zone(iso).parse::<Date>() {
                return strtime::format(directives, date).ok();
            }
            // Anything but a whole date must be what reading gives, such as `2025-W11`.
            let digits = iso.replace(['-', 'W'], "");
            (read_by_code(&digits, code)? == iso).then_some(digits)
        }
    }
}

fn read_single(text: &str, directives: &str) -> Option<String> {
    with_format(directives, |format| format.to_iso(text.as_bytes())).ok()?
}

fn write_single(iso: &str, directives: &str) -> Option<String> {
    write_by_format(iso, directives).ok()?
}

fn write_by_format(iso: &str, format: &str) -> Result<Option<String>, DateFormatError> {
    let local = without_zone(iso);
    with_format(format, |format| format.reformat(local.as_bytes()).map(|date| date.text))
}

/// The date and time as they are written. It is for a format that has no place for a zone.
fn without_zone(iso: &str) -> Cow<'_, str> {
    if let Ok(pieces) = Pieces::parse(iso)
        && let (Some(time), Some(_)) = (pieces.time(), pieces.offset())
    {
        return pieces.date().to_datetime(time).to_string().into();
    }
    iso.into()
}

fn read_with_zone(text: &str, directives: &str) -> Option<String> {
    let (moment, zone) = text.split_at_checked(text.len().saturating_sub(3))?;
    let moment = read_single(moment, directives)?;
    if matches!(zone, "UTC" | "GMT") {
        return Some(moment + "Z");
    }
    let is_offset = zone.starts_with(['+', '-']) && zone.parse::<i8>().is_ok();
    is_offset.then(|| format!("{moment}{zone}:00"))
}

fn write_with_offset(iso: &str, directives: &str) -> Option<String> {
    let pieces = Pieces::parse(iso).ok()?;
    let mut moment = BrokenDownTime::from(pieces.date().to_datetime(pieces.time()?));
    moment.set_offset(Some(pieces.to_numeric_offset()?));
    moment.to_string(directives).ok()
}

fn read_with_offset(text: &str, directives: &str) -> Option<String> {
    if let Ok(parsed) = strtime::parse(directives, text) {
        // `%Y` would take a year of two digits for one of the first century.
        let moment = parsed.to_datetime().ok().filter(|moment| moment.year() >= 1000)?;
        return Some(format!("{moment}{}", parsed.to_string("%:z").ok()?));
    }
    // ISO 8601 is read whatever the format, and has several spellings of an offset.
    let pieces = Pieces::parse(text).ok()?;
    pieces.offset().map(|_| pieces.to_string())
}

fn has_offset(directives: &str) -> bool {
    directives.contains("%z") || directives.contains("%:z")
}

fn names_utc(format: &str) -> bool {
    format.ends_with('Z') || format.contains("UTC") || format.contains("GMT")
}

fn is_outside_utc(iso: &str) -> bool {
    let offset = Pieces::parse(iso).ok().and_then(|pieces| pieces.to_numeric_offset());
    offset.is_some_and(|offset| !offset.is_zero())
}

/// Reads a year and a month or week from 1 to `max`. ISO 8601 writes `separator` between them.
fn read_part_of_year(text: &str, separator: &str, max: u8) -> Option<String> {
    if !is_digits(text, 6) {
        return None;
    }
    let (year, part) = text.split_at(4);
    let number: u8 = part.parse().ok()?;
    (1..=max).contains(&number).then(|| format!("{year}{separator}{part}"))
}

fn is_digits(text: &str, len: usize) -> bool {
    text.len() == len && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// Calls `apply` with the compiled form of a picture or of directives.
fn with_format<T>(
    written: &str,
    apply: impl FnOnce(&DateFormat) -> T,
) -> Result<T, DateFormatError> {
    FORMAT_CACHE.with_borrow_mut(|cache| {
        if let Some((_, format)) = cache.iter().find(|(text, _)| text == written) {
            return Ok(apply(format));
        }
        let format = DateFormat::new(&[written.into()])?;
        let result = apply(&format);
        cache.truncate(MAX_CACHED_FORMATS);
        cache.push((written.into(), format));
        Ok(result)
    })
}
