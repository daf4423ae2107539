//! A sheet's cells: where they stand, and which typed cell each value becomes.

use std::ops::ControlFlow;

use calamine::{Data, DataRef, ExcelDateTime};
use jiff::SignedDuration;
use jiff::civil::Time;
use recordmill_definitions::table::typed::{CellType, TypedRow};

use super::error::WorkbookResult;

/// Excel counts days from 1900, and has no date from this day on.
const DAYS_TO_YEAR_10000: f64 = 2_958_466.0;
const MILLISECONDS_PER_DAY: f64 = 86_400_000.0;

/// Rows and columns count from 0. Positions are ordered as a sheet is read.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct CellPosition {
    pub row: u32,
    pub column: u32,
}

/// `calamine` gives a position as its row and its column.
impl From<(u32, u32)> for CellPosition {
    fn from((row, column): (u32, u32)) -> Self {
        Self { row, column }
    }
}

/// Takes each filled cell of a sheet, until it breaks off or fails. A formula without a result
/// comes as [`DataRef::Empty`].
pub type CellVisitor<'a> =
    dyn FnMut(CellPosition, &DataRef<'_>) -> WorkbookResult<ControlFlow<()>> + 'a;

/// Adds a value that a [`CellVisitor`] has been given.
pub fn push_value(value: &DataRef<'_>, row: &mut TypedRow) {
    match value {
        DataRef::Int(number) => row.push_number(&number.to_string()),
        DataRef::Float(number) => row.push_float(*number),
        DataRef::Bool(value) => row.push_boolean(*value),
        DataRef::Error(error) => row.push(CellType::Error, error.to_string().as_bytes()),
        DataRef::Empty => row.push_no_result(),
        DataRef::SharedString(text) => row.push_text(text),
        DataRef::String(text) => row.push_text(text),
        DataRef::DateTime(moment) => match iso_8601(moment) {
            Some(text) => row.push_text(text),
            None => row.push_float(moment.as_f64()),
        },
        DataRef::DateTimeIso(_) | DataRef::DurationIso(_) => row.push_text(text_of(value)),
    }
}

pub fn borrow_value(value: &Data) -> DataRef<'_> {
    match value {
        Data::Int(number) => DataRef::Int(*number),
        Data::Float(number) => DataRef::Float(*number),
        Data::String(text) => DataRef::SharedString(text),
        Data::Bool(value) => DataRef::Bool(*value),
        Data::DateTime(moment) => DataRef::DateTime(*moment),
        Data::DateTimeIso(text) => DataRef::DateTimeIso(text.clone()),
        Data::DurationIso(text) => DataRef::DurationIso(text.clone()),
        Data::Error(error) => DataRef::Error(error.clone()),
        Data::Empty => DataRef::Empty,
    }
}

/// Any value as text. Dates, times and durations are spelled as in ISO 8601.
pub fn text_of(value: &DataRef<'_>) -> String {
    match value {
        DataRef::DateTime(moment) => {
            iso_8601(moment).unwrap_or_else(|| moment.as_f64().to_string())
        }
        DataRef::DateTimeIso(text) => text.trim_end_matches("T00:00:00").into(),
        // OpenDocument stores a time of day as a duration.
        DataRef::DurationIso(text) => {
            time_of_day(text).map_or_else(|| text.clone(), |time| time.to_string())
        }
        other => Data::from(other.clone()).to_string(),
    }
}

/// Gives nothing for a duration that is negative, or a day or longer.
fn time_of_day(duration: &str) -> Option<Time> {
    let since_midnight: SignedDuration = duration.parse().ok()?;
    Time::MIN.checked_add(since_midnight).ok()
}

/// Spells a duration, a time, a date, or a date with a time. Gives nothing for a number that no
/// date has.
fn iso_8601(moment: &ExcelDateTime) -> Option<String> {
    let days = moment.as_f64();
    if days.is_nan() || days.abs() >= DAYS_TO_YEAR_10000 {
        return None;
    }
    if moment.is_duration() {
        let milliseconds = (days * MILLISECONDS_PER_DAY).round() as i64;
        return Some(SignedDuration::from_millis(milliseconds).to_string());
    }
    if days < 0.0 {
        return None;
    }
    let (year, month, day, hour, minute, second, millisecond) = moment.to_ymd_hms_milli();
    let nanosecond = i32::from(millisecond) * 1_000_000;
    let time = Time::new(hour as i8, minute as i8, second as i8, nanosecond).ok()?;
    Some(if days < 1.0 {
        time.to_string()
    } else if time == Time::MIN {
        format!("{year:04}-{month:02}-{day:02}")
    } else {
        format!("{year:04}-{month:02}-{day:02}T{time}")
    })
}
