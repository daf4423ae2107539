//! Checks the dates and times in elements.

use jiff::civil::Date;
use recordmill_core::date::DateCode;

/// Whether a hyphen must stand between the two dates of a period. EDIFACT writes none.
#[derive(Clone, Copy)]
pub(super) enum PeriodHyphen {
    Required,
    Optional,
}

/// The picture, such as `CCYYMMDD`, that a format code stands for.
pub(super) fn date_picture(format_code: &[u8]) -> Option<&'static str> {
    DateCode::find(format_code)?.picture
}

/// Whether a value fits a picture, which may be that of a period such as `YYMMDD-YYMMDD`.
pub(super) fn fits_period_or_picture(picture: &str, value: &[u8], hyphen: PeriodHyphen) -> bool {
    let Some((half, _)) = picture.split_once('-') else { return fits_picture(picture, value) };
    let Some((start, rest)) = value.split_at_checked(half.len()) else { return false };
    let end = match (rest.strip_prefix(b"-"), hyphen) {
        (Some(end), _) => end,
        (None, PeriodHyphen::Optional) => rest,
        (None, PeriodHyphen::Required) => return false,
    };
    fits_picture(half, start) && fits_picture(half, end)
}

fn fits_picture(picture: &str, value: &[u8]) -> bool {
    // Senders spell a zone in many ways, so only what stands before it is checked.
    if let Some((local, _)) = picture.split_once('Z') {
        return value.get(..local.len()).is_some_and(|start| fits_picture(local, start));
    }
    if value.len() != picture.len() {
        return false;
    }
    let (date, time) = value.split_at(picture.find('H').unwrap_or(picture.len()));
    (date.is_empty() || is_date(date)) && (time.is_empty() || is_time(time))
}

/// Whether the value is a day of the calendar, as `CCYYMMDD` or `YYMMDD`.
pub(super) fn is_date(value: &[u8]) -> bool {
    if !matches!(value.len(), 6 | 8) || !value.iter().all(u8::is_ascii_digit) {
        return false;
    }
    let (year, month_and_day) = value.split_at(value.len() - 4);
    let (month, day) = month_and_day.split_at(2);
    let century = if year.len() == 2 { 2000 } else { 0 };
    Date::new(century + number(year), number(month) as i8, number(day) as i8).is_ok()
}

/// Whether the value is `HHMM`, or `HHMMSS` with up to two decimal places.
pub(super) fn is_time(value: &[u8]) -> bool {
    matches!(value.len(), 4 | 6..=8)
        && value.iter().all(u8::is_ascii_digit)
        && value.chunks(2).zip([24, 60, 60]).all(|(part, limit)| number(part) < limit)
}

/// The value of up to four ASCII digits.
fn number(digits: &[u8]) -> i16 {
    digits.iter().fold(0, |number, digit| number * 10 + i16::from(digit - b'0'))
}
