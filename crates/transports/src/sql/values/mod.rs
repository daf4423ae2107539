//! Turns a record's value into what a column takes.
//!
//! Databases round, trim and guess in silence. A value that its column would not give back as the
//! same number, date or text is refused here, before it is sent.

mod array;
mod json;
mod number;
pub mod postgres;
pub mod sqlite;
pub(super) mod time;

use recordmill_core::JsonKind;
use recordmill_core::decimal::{DOUBTFUL_POINT, DecimalMarks};

/// A value that is not null. A list or an object is its JSON text.
#[derive(Clone, Copy)]
pub struct CellValue<'a> {
    pub kind: JsonKind,
    pub text: &'a str,
    /// What the value's input says about numbers that are still text.
    pub marks: DecimalMarks,
}

impl CellValue<'_> {
    /// A column for numbers must not take text such as `1.234` that may mean 1234.
    fn check_point(self) -> Result<(), UnfitValue> {
        if self.kind == JsonKind::Text && self.marks.has_doubtful_point(self.text.as_bytes()) {
            return Err(UnfitValue::DoubtfulPoint);
        }
        Ok(())
    }
}

/// Why a column cannot take a value, and what to do about it.
#[derive(Debug, thiserror::Error)]
pub enum UnfitValue {
    #[error("it is no number; convert it in the mapping, as with `dec`")]
    NoNumber,
    #[error("it {DOUBTFUL_POINT}")]
    DoubtfulPoint,
    #[error("it is not a whole number; round it in the mapping, or use a column with decimals")]
    Fraction,
    #[error("it is out of the column's range; use a wider type")]
    OutOfRange,
    #[error("it would be rounded to {0} decimals; round it in the mapping, or widen the column")]
    Scale(i64),
    #[error(
        "a float cannot hold all its digits; round it in the mapping, or use an exact or a text column"
    )]
    FloatPrecision,
    #[error(
        "the text would become another spelling of the number; use a text column, or convert it in the mapping"
    )]
    TextBecomesNumber,
    #[error(
        "it is too long for the column, which holds {0}; cut it in the mapping, or widen the column"
    )]
    TooLong(usize),
    #[error("PostgreSQL cannot store the character NUL; remove it in the mapping")]
    Nul,
    #[error("it is neither true nor false; convert it in the mapping")]
    NoBoolean,
    #[error("it is not spelled as {0}, so the server would guess; convert it in the mapping")]
    Spelling(&'static str),
    #[error(
        "its time of day would be lost; cut that off in the mapping, or use a timestamp column"
    )]
    TimeOfDay,
    #[error("its zone would be lost; remove that in the mapping, or use a column with a time zone")]
    ZoneLost,
    #[error(
        "it names no zone, so the server would assume its own; add an offset in the mapping, or \
         name the zone in the URL, as in `options=-cTimeZone%3DEurope/Berlin`"
    )]
    ZoneMissing,
    #[error(
        "its seconds would be rounded to {0} decimals; cut them in the mapping, or widen the column"
    )]
    Seconds(usize),
    #[error("it is not Base64; encode it in the mapping with `@base64`")]
    NoBase64,
    #[error(
        "it is text that holds no JSON object, list or string; use `tojson` in the mapping to \
         keep it text, or `fromjson` to make it a value"
    )]
    NoJson,
    #[error("only one value of its repeated key {0} would stay; rename it, or use a `json` column")]
    RepeatedKey(String),
    #[error("it is no list; make one in the mapping")]
    NoList,
    #[error("it would come back as {0}; spell it so in the mapping, or use another type")]
    Changed(String),
}
