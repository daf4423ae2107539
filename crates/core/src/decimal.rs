//! Exact decimal numbers, for totals and mappings.

pub use bigdecimal::{BigDecimal, RoundingMode};
use serde::{Deserialize, Serialize};

use crate::Format;

/// Digits, and powers of ten. Beyond that a few bytes of input could cost any time and memory.
pub const MOST_DIGITS: usize = 1000;

/// Reads a number in JSON's spelling. Leading zeros and a plus sign are allowed.
pub fn parse(text: &[u8]) -> Option<BigDecimal> {
    let is_plain = |byte: &u8| byte.is_ascii_digit() || b"+-.eE".contains(byte);
    let text = Some(text).filter(|text| text.len() <= MOST_DIGITS && text.iter().all(is_plain))?;
    str::from_utf8(text).ok()?.parse().ok().filter(is_within_bounds)
}

pub fn is_within_bounds(number: &BigDecimal) -> bool {
    number.fractional_digit_count().unsigned_abs().max(number.digits()) <= MOST_DIGITS as u64
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
pub enum DecimalMark {
    #[serde(rename = ".")]
    Point,
    #[serde(rename = ",")]
    Comma,
}

/// What a lone separator before three digits, as in `1.234`, stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
enum Separator {
    DecimalMark,
    Thousands,
    Unknown,
}

/// What an input's type and profile say of the point and the comma in its numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct DecimalMarks {
    point: Separator,
    comma: Separator,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NumberError {
    Malformed,
    /// Its one separator may be a decimal mark, or may group thousands.
    Ambiguous,
}

/// It completes a sentence that begins with the value.
impl std::fmt::Display for NumberError {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::Malformed => "is no number",
            Self::Ambiguous => {
                "may have a decimal mark or a thousands separator; \
                 set input.decimal_mark to \".\" or \",\" in the profile"
            }
        })
    }
}

impl std::error::Error for NumberError {}

/// Those of JSON.
impl Default for DecimalMarks {
    fn default() -> Self {
        Self::UNKNOWN.with_decimal_point()
    }
}

impl DecimalMarks {
    pub const UNKNOWN: Self = Self { point: Separator::Unknown, comma: Separator::Unknown };

    /// `delimiter` parts a table's cells, and `chosen` is the profile's `decimal_mark`.
    pub fn of(
        format: Option<Format>,
        delimiter: Option<char>,
        chosen: Option<DecimalMark>,
    ) -> Self {
        let by_profile = match chosen {
            Some(DecimalMark::Point) => {
                Self { point: Separator::DecimalMark, comma: Separator::Thousands }
            }
            Some(DecimalMark::Comma) => {
                Self { point: Separator::Thousands, comma: Separator::DecimalMark }
            }
            None => Self::UNKNOWN,
        };
        match format {
            // No profile overrules these standards.
            Some(Format::Edifact) => {
                Self { point: Separator::DecimalMark, comma: Separator::DecimalMark }
            }
            Some(Format::X12 | Format::Idoc | Format::CargoImp) => by_profile.with_decimal_point(),
            _ if chosen.is_some() => by_profile,
            Some(Format::Xml | Format::Json | Format::Custom) => Self::default(),
            Some(Format::Csv) if delimiter == Some(',') => Self::default(),
            _ => Self::UNKNOWN,
        }
    }

    pub fn with_decimal_point(self) -> Self {
        Self { point: Separator::DecimalMark, ..self }
    }

    /// Reads a number with a decimal comma or point, thousands in groups, and the sign at either end.
    pub fn parse(self, text: &[u8]) -> Result<BigDecimal, NumberError> {
        let text = text.trim_ascii();
        let unsigned = match text {
            [b'+' | b'-', rest @ ..] | [rest @ .., b'-'] => rest,
            _ => text,
        };
        let number = match self.thousands_separator(unsigned)? {
            None => parse_written(text),
            Some(separator) => {
                let plain: Vec<u8> =
                    text.iter().copied().filter(|&byte| byte != separator).collect();
                parse_written(&plain)
            }
        };
        number.ok_or(NumberError::Malformed)
    }

    /// The separator that groups a number's thousands, if one does.
    fn thousands_separator(self, number: &[u8]) -> Result<Option<u8>, NumberError> {
        let Some(&first) = number.iter().find(|byte| matches!(byte, b'.' | b',')) else {
            return Ok(None);
        };
        let other = if first == b'.' { b',' } else { b'.' };
        let whole = number.split(|&byte| byte == other).next().unwrap_or_default();
        let fraction = &number[whole.len()..];
        let mut groups = whole.split(|&byte| byte == first);
        let leading = groups.next().unwrap_or_default();
        let is_digits = |group: &[u8]| group.iter().all(u8::is_ascii_digit);
        let is_grouped = matches!(leading, [b'1'..=b'9', rest @ ..] if rest.len() < 3 && is_digits(rest))
            && groups.all(|group| group.len() == 3 && is_digits(group))
            && !fraction.contains(&first);
        if !is_grouped {
            return Ok(None);
        }
        let is_lone = number.len() == leading.len() + 4;
        if !is_lone {
            return Ok(Some(first));
        }
        match if first == b'.' { self.point } else { self.comma } {
            Separator::DecimalMark => Ok(None),
            Separator::Thousands => Ok(Some(first)),
            Separator::Unknown => Err(NumberError::Ambiguous),
        }
    }
}

/// Reads a number whose one separator is its decimal mark, with the sign at either end.
pub fn parse_written(text: &[u8]) -> Option<BigDecimal> {
    let mut text = text.trim_ascii().to_vec();
    // In a price list, `12,-` is a round amount.
    if text.ends_with(b"-") && !matches!(text[..], [.., b',' | b'.', _]) {
        text.rotate_right(1);
    }
    text.iter_mut().filter(|byte| **byte == b',').for_each(|byte| *byte = b'.');
    parse(&text)
}
