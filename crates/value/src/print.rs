//! Writes values as compact JSON.

use std::fmt;

use recordmill_core::JsonBuffer;
use recordmill_core::decimal::{self, BigDecimal};

use crate::budget;
use crate::number::Number;
use crate::value::{Value, View};

/// How large a value may be that leaves a mapping.
#[derive(Clone, Copy)]
pub struct PrintLimits {
    pub depth: usize,
    pub len: usize,
}

/// Why a value cannot leave a mapping.
#[derive(Clone, Copy, Debug)]
pub enum PrintError {
    TooDeep,
    TooLong,
    NotFinite(f64),
}

impl fmt::Display for PrintError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::TooDeep => f.write_str("what it yields is nested past limits.depth"),
            Self::TooLong => f.write_str("it yields a value that is past limits.value_size"),
            Self::NotFinite(float) => {
                write!(
                    f,
                    "it yields {float}, which is no number; test for that with `isnan` or `isinfinite`"
                )
            }
        }
    }
}

impl std::error::Error for PrintError {}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Dialect {
    /// A number keeps its spelling. NaN and the infinities, which JSON lacks, are refused.
    Output,
    /// As `tojson`: NaN is null, an infinity is the greatest float, and an exponent has jq's spelling.
    Jq,
}

struct Printer<'o> {
    out: &'o mut JsonBuffer,
    /// The length that `out` may reach.
    max_len: usize,
    dialect: Dialect,
}

impl Value<'_> {
    /// Adds the value to `out`. After an error, that holds a part of it.
    pub fn print(&self, limits: PrintLimits, out: &mut JsonBuffer) -> Result<(), PrintError> {
        let max_len = out.len().saturating_add(limits.len);
        Printer { out, max_len, dialect: Dialect::Output }.print(self, limits.depth)
    }

    /// The text that jq's `tojson` gives.
    pub fn to_json(&self) -> String {
        self.json_prefix(usize::MAX)
    }

    /// The JSON text, which may end anywhere after its first `len` bytes.
    pub fn json_prefix(&self, len: usize) -> String {
        let mut json = JsonBuffer::default();
        let mut printer = Printer { out: &mut json, max_len: len, dialect: Dialect::Jq };
        // The only error is that the text is long enough.
        let _ = printer.print(self, usize::MAX);
        String::from_utf8_lossy(json.as_bytes()).into_owned()
    }
}

impl Printer<'_> {
    fn print(&mut self, value: &Value<'_>, depth_left: usize) -> Result<(), PrintError> {
        let inner_depth = || depth_left.checked_sub(1).ok_or(PrintError::TooDeep);
        match value.view() {
            View::Null => self.out.raw(b"null"),
            View::Bool(true) => self.out.raw(b"true"),
            View::Bool(false) => self.out.raw(b"false"),
            View::Number(number) => self.print_number(number)?,
            View::Text(text) => self.print_text(text),
            View::Array(items) => {
                self.open(b'[')?;
                for (index, item) in items.iter().enumerate() {
                    if index > 0 {
                        self.out.byte(b',');
                    }
                    self.print(item, inner_depth()?)?;
                }
                self.out.byte(b']');
            }
            View::Object(members) => {
                self.open(b'{')?;
                for (index, member) in members.iter().enumerate() {
                    if index > 0 {
                        self.out.byte(b',');
                    }
                    self.print_text(member.key);
                    self.out.byte(b':');
                    self.print(&member.value, inner_depth()?)?;
                }
                self.out.byte(b'}');
            }
        }
        self.check_len()
    }

    #[inline]
    fn open(&mut self, bracket: u8) -> Result<(), PrintError> {
        budget::descend();
        self.out.byte(bracket);
        self.check_len()
    }

    #[inline]
    fn check_len(&self) -> Result<(), PrintError> {
        if self.dialect == Dialect::Jq {
            budget::check_room(2 * self.out.len());
        }
        if self.out.len() > self.max_len { Err(PrintError::TooLong) } else { Ok(()) }
    }

    #[inline]
    fn print_text(&mut self, text: &str) {
        budget::spend_on_bytes(text.len());
        let room = self.max_len.saturating_sub(self.out.len());
        self.out.string(&text.as_bytes()[..text.len().min(room)]);
    }

    #[inline]
    fn print_number(&mut self, number: Number<'_>) -> Result<(), PrintError> {
        budget::spend(1);
        match number {
            Number::Literal(digits)
                if self.dialect == Dialect::Jq && digits.contains(['e', 'E']) =>
            {
                print_with_exponent(digits, self.out);
            }
            Number::Literal(digits) => self.out.raw(digits.as_bytes()),
            Number::Decimal(decimal) => self.out.raw(decimal.text().padded().bytes()),
            Number::Float(float) if float.is_finite() => print_float(float, self.out),
            Number::Float(float) if self.dialect == Dialect::Output => {
                return Err(PrintError::NotFinite(float));
            }
            Number::Float(float) if float.is_nan() => self.out.raw(b"null"),
            Number::Float(float) => print_float(float.clamp(f64::MIN, f64::MAX), self.out),
        }
        Ok(())
    }
}

/// Writes the shortest digits that give the float back. As in jq, it gets an exponent if it would
/// need more than three zeros after its point, or more than fifteen before it.
fn print_float(float: f64, out: &mut JsonBuffer) {
    if (1e-4..1e16).contains(&float.abs()) {
        return out.display(float);
    }
    let scientific = format!("{float:e}");
    let (mantissa, exponent) = scientific.split_once('e').unwrap_or((&scientific, "0"));
    let exponent: i32 = exponent.parse().unwrap_or_default();
    let digits = mantissa.bytes().filter(u8::is_ascii_digit).count() as i32;
    if exponent < -4 || exponent >= digits + 15 {
        out.display(format_args!("{mantissa}e{exponent:+03}"));
    } else {
        out.display(float);
    }
}

/// Writes a number that came with an exponent as jq does: `100e-2` is `1.00`, and `1e3` is `1E+3`.
fn print_with_exponent(written: &str, out: &mut JsonBuffer) {
    let Some(number) = decimal::parse(written.as_bytes()) else {
        return out.raw(written.as_bytes());
    };
    let (units, scale) = number.as_bigint_and_scale();
    let exponent = number.digits() as i64 - 1 - scale;
    if scale >= 0 && exponent >= -6 {
        return out.display(number.to_plain_string());
    }
    let mantissa = BigDecimal::new(units.into_owned(), number.digits() as i64 - 1);
    out.display(format_args!("{}E{exponent:+}", mantissa.to_plain_string()));
}
