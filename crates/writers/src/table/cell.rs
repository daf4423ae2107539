//! One cell of a row, and its value as each type of column holds it.
//!
//! Each conversion gives `None` where the column would not hold just this value.

use std::borrow::Cow;

use jiff::civil::{Date, DateTime, Time, date};
use jiff::{SignedDuration, Timestamp};
use recordmill_core::number::ScaledInteger;
use recordmill_core::{JsonKind, PaddedSlice, decimal};
use recordmill_value::Decimal;

/// The significant digits that a double always keeps.
const DOUBLE_DIGITS: u32 = 15;
const EPOCH: DateTime = date(1970, 1, 1).at(0, 0, 0, 0);
const DATE_LEN: usize = "2025-03-14".len();
const MICROSECONDS_PER_DAY: i64 = 86_400_000_000;

static POWERS_OF_TEN: [i128; 39] = {
    let mut powers = [1; 39];
    let mut exponent = 1;
    while exponent < powers.len() {
        powers[exponent] = 10 * powers[exponent - 1];
        exponent += 1;
    }
    powers
};

#[derive(Clone, Copy)]
pub enum Cell<'a> {
    /// A string without its escapes, or any other value's JSON. Null is empty.
    Written(JsonKind, PaddedSlice<'a>),
    /// A number that a mapping has computed. Most columns never need its text.
    Decimal(Decimal),
}

impl<'a> Cell<'a> {
    pub fn null() -> Self {
        Self::new(JsonKind::Null, b"")
    }

    #[inline(always)]
    pub fn new(kind: JsonKind, text: &'a [u8]) -> Self {
        Self::Written(kind, text.into())
    }

    #[inline(always)]
    pub fn kind(self) -> JsonKind {
        match self {
            Self::Written(kind, _) => kind,
            Self::Decimal(_) => JsonKind::Number,
        }
    }

    pub fn text(self) -> Cow<'a, [u8]> {
        match self {
            Self::Written(_, text) => text.bytes().into(),
            Self::Decimal(decimal) => decimal.text().padded().bytes().to_vec().into(),
        }
    }

    pub fn to_bool(self) -> Option<bool> {
        match self {
            Self::Written(JsonKind::Bool, text) => Some(text.bytes() == b"true"),
            _ => None,
        }
    }

    /// A number's digits and scale, as they are written.
    #[inline]
    pub fn to_scaled(self) -> Option<ScaledInteger> {
        let decimal = match self {
            Self::Decimal(decimal) => decimal,
            Self::Written(JsonKind::Number, text) => match Decimal::parse(text.bytes()) {
                Some(decimal) => decimal,
                None => return decimal::parse_scaled(text.bytes()),
            },
            Self::Written(..) => return None,
        };
        Some(ScaledInteger { unscaled: decimal.units().into(), scale: decimal.scale() as u32 })
    }

    /// A number in units of its column's last decimal place.
    #[inline]
    pub fn to_units(self, precision: u8, scale: u8) -> Option<i128> {
        let number = self.to_scaled()?;
        let units = match u32::from(scale).checked_sub(number.scale) {
            // Both factors fit 64 bits, so the product needs no check.
            Some(missing @ ..=18) if i64::try_from(number.unscaled).is_ok() => {
                number.unscaled * POWERS_OF_TEN[missing as usize]
            }
            Some(missing) => number.unscaled.checked_mul(POWERS_OF_TEN[missing as usize])?,
            None => {
                let divisor = *POWERS_OF_TEN.get((number.scale - u32::from(scale)) as usize)?;
                if number.unscaled % divisor != 0 {
                    return None;
                }
                number.unscaled / divisor
            }
        };
        let fits = units.unsigned_abs() < POWERS_OF_TEN[usize::from(precision)].unsigned_abs();
        if fits { Some(units) } else { None }
    }

    #[inline]
    pub fn to_integer(self) -> Option<i64> {
        self.to_units(19, 0)?.try_into().ok()
    }

    /// The nearest double. [`Self::is_exact_double`] says whether that is the same number.
    #[inline]
    pub fn to_double(self) -> Option<f64> {
        match self {
            Self::Decimal(decimal) => Some(decimal.to_f64()),
            Self::Written(JsonKind::Number, text) => str::from_utf8(text.bytes())
                .ok()?
                .parse()
                .ok()
                .filter(|double: &f64| double.is_finite()),
            Self::Written(..) => None,
        }
    }

    /// Whether the nearest double is printed as this very number.
    pub fn is_exact_double(self) -> bool {
        if let Some(number) = self.to_scaled()
            && number.unscaled.unsigned_abs() < 10u128.pow(DOUBLE_DIGITS)
            && number.scale < f64::MIN_10_EXP.unsigned_abs()
        {
            return true;
        }
        let Some(double) = self.to_double() else { return false };
        let shortest = format!("{double:e}");
        let mantissa = shortest.bytes().take_while(|&byte| byte != b'e');
        let places = mantissa.filter(u8::is_ascii_digit).count() - 1;
        // Where two numbers of that length are equally near, other programs print the even one.
        let even = format!("{double:.places$e}");
        let number = decimal::parse(&self.text());
        [shortest, even].iter().any(|printed| decimal::parse(printed.as_bytes()) == number)
    }

    /// An ISO 8601 date, with or without a time of day, and without a zone.
    pub fn to_date_time(self) -> Option<DateTime> {
        let (day, time) = self.string()?.split_at_checked(DATE_LEN)?;
        let &[y1, y2, y3, y4, b'-', m1, m2, b'-', d1, d2] = day else { return None };
        let year = i16::from(two_digits(y1, y2)?) * 100 + i16::from(two_digits(y3, y4)?);
        let day = Date::new(year, two_digits(m1, m2)?, two_digits(d1, d2)?).ok()?;
        let time = match time {
            [] => Time::midnight(),
            [b'T' | b' ', time @ ..] if time.iter().all(|byte| b"0123456789:.".contains(byte)) => {
                // The library would turn a leap second into the one before it.
                if time.get(5..8) == Some(b":60") {
                    return None;
                }
                str::from_utf8(time).ok()?.parse().ok()?
            }
            _ => return None,
        };
        Some(day.to_datetime(time))
    }

    /// The days since 1970. A time of day must be midnight.
    pub fn to_days(self) -> Option<i32> {
        let microseconds = self.to_microseconds()?;
        let is_midnight = microseconds % MICROSECONDS_PER_DAY == 0;
        if is_midnight { Some((microseconds / MICROSECONDS_PER_DAY) as i32) } else { None }
    }

    /// The microseconds since 1970, of a date and time without a zone.
    pub fn to_microseconds(self) -> Option<i64> {
        whole_microseconds(self.to_date_time()?.duration_since(EPOCH))
    }

    /// The same, of a date and time with an offset.
    pub fn to_utc_microseconds(self) -> Option<i64> {
        let moment: Timestamp = str::from_utf8(self.string()?).ok()?.parse().ok()?;
        whole_microseconds(moment.as_duration())
    }

    fn string(self) -> Option<&'a [u8]> {
        if let Self::Written(JsonKind::Text, text) = self { Some(text.bytes()) } else { None }
    }
}

fn two_digits(tens: u8, ones: u8) -> Option<i8> {
    if !tens.is_ascii_digit() || !ones.is_ascii_digit() {
        return None;
    }
    Some((10 * (tens - b'0') + (ones - b'0')) as i8)
}

fn whole_microseconds(duration: SignedDuration) -> Option<i64> {
    if duration.subsec_nanos() % 1000 == 0 { duration.as_micros().try_into().ok() } else { None }
}
