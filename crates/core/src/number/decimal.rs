//! Exact decimal numbers, for totals and mappings.

pub use bigdecimal::{BigDecimal, RoundingMode};
use serde::{Deserialize, Serialize};

use super::grouping::is_grouped;
use super::literal::{NumberLiteral, ScaledInteger};
use crate::format::{DocumentType, Format};

/// The limit for a number's digits, and for its power of ten. Without it, a few bytes of input
/// such as `1e999999999` could cost any amount of time and memory.
pub const MAX_DIGITS: usize = 1000;

/// Reads a number as JSON writes it. Leading zeros and a plus sign are allowed.
pub fn parse(text: &[u8]) -> Option<BigDecimal> {
    // `BigDecimal` would also take underscores, and a sign after the point.
    if text.len() > MAX_DIGITS || NumberLiteral::parse(text).is_none() {
        return None;
    }
    let number = str::from_utf8(text).ok()?.parse().ok()?;
    is_within_bounds(&number).then_some(number)
}

/// Reads a number as [`parse`] does, if its digits fit 128 bits. Only an exponent makes it allocate.
#[inline]
pub fn parse_scaled(text: &[u8]) -> Option<ScaledInteger> {
    let literal = NumberLiteral::parse(text)?;
    if !literal.has_exponent() {
        return literal.to_scaled();
    }
    let expanded = parse(text)?.to_plain_string();
    NumberLiteral::parse(expanded.as_bytes())?.to_scaled()
}

/// Reads a number without thousands separators. Its decimal mark may be a point or a comma, and a
/// minus sign may stand at either end.
pub fn parse_written(text: &[u8]) -> Option<BigDecimal> {
    let mut text = text.trim_ascii().to_vec();
    match text[..] {
        // In a price list, `12,-` is a round amount. It must not be read as a negative one.
        [.., b',' | b'.', b'-'] => {}
        [.., b'-'] => text.rotate_right(1),
        _ => {}
    }
    for byte in &mut text {
        if *byte == b',' {
            *byte = b'.';
        }
    }
    parse(&text)
}

/// The number with all its places, and without an exponent.
pub fn plain_text(number: &BigDecimal) -> String {
    // `BigDecimal` alone would write `0e2` as `000`, which is no JSON.
    number.with_scale(number.fractional_digit_count().max(0)).to_plain_string()
}

/// Whether the number keeps to [`MAX_DIGITS`].
pub fn is_within_bounds(number: &BigDecimal) -> bool {
    let exponent = number.fractional_digit_count().unsigned_abs();
    exponent.max(number.digits()) <= MAX_DIGITS as u64
}

/// The character between a number's whole part and its fraction.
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
enum SeparatorRole {
    DecimalMark,
    Thousands,
    Unknown,
}

/// What an input's type and profile say about the point and the comma in its numbers.
///
/// This only decides numbers such as `1.234`, which could be read either way. The journal stores
/// it, so its JSON must not change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct DecimalMarks {
    point: SeparatorRole,
    comma: SeparatorRole,
}

/// Gives the marks of a mapping's text, which may come from the input, a look-up table or the mapping.
pub type MarksOfText<'a> = &'a dyn Fn(&str) -> DecimalMarks;

/// Why text with [a doubtful point](DecimalMarks::has_doubtful_point) is not written as a number.
pub const DOUBTFUL_POINT: &str = "may have a point that groups thousands; set input.decimal_mark \
    in the profile, and if that is \",\", convert the text with `dec` in the mapping";

/// Why text cannot be read as a number. The message completes a sentence that begins with the text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum NumberError {
    #[error("is no number")]
    Malformed,
    #[error(
        "may have a decimal mark or a thousands separator; \
         set input.decimal_mark to \".\" or \",\" in the profile"
    )]
    Ambiguous,
}

/// The default is JSON's rule: a point is a decimal mark.
impl Default for DecimalMarks {
    fn default() -> Self {
        Self::UNKNOWN.with_decimal_point()
    }
}

impl DecimalMarks {
    pub const UNKNOWN: Self = Self { point: SeparatorRole::Unknown, comma: SeparatorRole::Unknown };
    const POINT: Self = Self { point: SeparatorRole::DecimalMark, comma: SeparatorRole::Thousands };
    const COMMA: Self = Self { point: SeparatorRole::Thousands, comma: SeparatorRole::DecimalMark };
    /// Each separator is a decimal mark, as in EDIFACT.
    pub const EITHER: Self =
        Self { point: SeparatorRole::DecimalMark, comma: SeparatorRole::DecimalMark };

    /// The marks of an input. `delimiter` separates a table's cells, and `chosen` is the profile's
    /// `decimal_mark`.
    pub fn of(
        format: Option<Format>,
        delimiter: Option<char>,
        chosen: Option<DecimalMark>,
    ) -> Self {
        let by_profile = chosen.map(|mark| match mark {
            DecimalMark::Point => Self::POINT,
            DecimalMark::Comma => Self::COMMA,
        });
        let Some(format) = format else { return by_profile.unwrap_or(Self::UNKNOWN) };
        match format.document_type() {
            // These standards define their decimal marks, and no profile overrules them.
            DocumentType::Edifact => Self::EITHER,
            DocumentType::X12 | DocumentType::Idoc | DocumentType::CargoImp => {
                by_profile.unwrap_or(Self::UNKNOWN).with_decimal_point()
            }
            DocumentType::Xml | DocumentType::Json | DocumentType::Custom => {
                by_profile.unwrap_or_default()
            }
            DocumentType::Csv if delimiter == Some(',') => by_profile.unwrap_or_default(),
            DocumentType::Csv
            | DocumentType::Fixed
            | DocumentType::Excel
            | DocumentType::Bwa
            | DocumentType::Database => by_profile.unwrap_or(Self::UNKNOWN),
        }
    }

    pub fn with_decimal_point(self) -> Self {
        Self { point: SeparatorRole::DecimalMark, ..self }
    }

    /// Whether `text` is a number such as `1.234` or `1,234`, which the marks decide.
    #[inline]
    pub fn is_ambiguous(text: &[u8]) -> bool {
        matches!(text.trim_ascii(), [.., b'.' | b',', _, _, _] | [.., b'.' | b',', _, _, _, b'-'])
            && Self::UNKNOWN.parse(text) == Err(NumberError::Ambiguous)
    }

    /// Whether `text` is a number such as `1.234` whose point is not known to be a decimal mark.
    #[inline]
    pub fn has_doubtful_point(self, text: &[u8]) -> bool {
        self.point != SeparatorRole::DecimalMark && Self::is_ambiguous(text) && text.contains(&b'.')
    }

    /// Reads a number with a decimal comma or point, optional thousands separators, and a minus
    /// sign at either end.
    pub fn parse(self, text: &[u8]) -> Result<BigDecimal, NumberError> {
        let text = text.trim_ascii();
        let unsigned = match text {
            [b'+' | b'-', rest @ ..] | [rest @ .., b'-'] => rest,
            _ => text,
        };
        if let Some(ungrouped) = without_blank_groups(text, unsigned) {
            return parse_written(&ungrouped).ok_or(NumberError::Malformed);
        }
        let number = match self.thousands_separator(unsigned)? {
            None => parse_written(text),
            Some(separator) => {
                let mut ungrouped = text.to_vec();
                ungrouped.retain(|&byte| byte != separator);
                parse_written(&ungrouped)
            }
        };
        number.ok_or(NumberError::Malformed)
    }

    /// The separator that groups the thousands of `number`, if it has one.
    fn thousands_separator(self, number: &[u8]) -> Result<Option<u8>, NumberError> {
        // Only the first separator can group thousands. The other one would be the decimal mark.
        let Some(first_at) = number.iter().position(|byte| matches!(byte, b'.' | b',')) else {
            return Ok(None);
        };
        let first = number[first_at];
        let other = if first == b'.' { b',' } else { b'.' };
        let whole_len = number.iter().position(|&byte| byte == other).unwrap_or(number.len());
        let (whole, fraction) = number.split_at(whole_len);
        if !is_grouped(whole, first) || fraction.contains(&first) {
            return Ok(None);
        }

        let is_only_separator = number.len() == first_at + ".000".len();
        if !is_only_separator {
            return Ok(Some(first));
        }
        let role = if first == b'.' { self.point } else { self.comma };
        match role {
            SeparatorRole::DecimalMark => Ok(None),
            SeparatorRole::Thousands => Ok(Some(first)),
            SeparatorRole::Unknown => Err(NumberError::Ambiguous),
        }
    }
}

/// The marks that several numbers such as `1.234` agree on. A separator is unknown if they do not.
#[derive(Default)]
pub struct SharedMarks {
    point: Option<SeparatorRole>,
    comma: Option<SeparatorRole>,
}

impl SharedMarks {
    /// Takes an [ambiguous](DecimalMarks::is_ambiguous) number, with the marks that hold for it.
    pub fn add(&mut self, number: &str, marks: DecimalMarks) {
        let (shared, role) = if number.contains('.') {
            (&mut self.point, marks.point)
        } else {
            (&mut self.comma, marks.comma)
        };
        let agrees = shared.is_none_or(|earlier| earlier == role);
        *shared = Some(if agrees { role } else { SeparatorRole::Unknown });
    }

    /// `others` decides a separator that none of the numbers has had.
    pub fn or(self, others: DecimalMarks) -> DecimalMarks {
        DecimalMarks {
            point: self.point.unwrap_or(others.point),
            comma: self.comma.unwrap_or(others.comma),
        }
    }
}

/// `text` without the blanks or apostrophes that group its thousands, if it has such. A point or a
/// comma is then the decimal mark. `unsigned` is the text without its sign.
fn without_blank_groups(text: &[u8], unsigned: &[u8]) -> Option<Vec<u8>> {
    const SEPARATORS: [char; 5] = [' ', '\'', '’', '\u{A0}', '\u{202F}'];
    let unsigned = str::from_utf8(unsigned).ok().filter(|text| text.contains(SEPARATORS))?;
    let (whole, fraction) = unsigned.split_once(['.', ',']).unwrap_or((unsigned, ""));
    if fraction.contains(SEPARATORS) || !is_grouped(whole.replace(SEPARATORS, " ").as_bytes(), b' ')
    {
        return None;
    }
    Some(str::from_utf8(text).ok()?.replace(SEPARATORS, "").into_bytes())
}
