//! Checks a cell against its column's type, and converts text to a type that `write.types` declares.

use std::sync::LazyLock;

use recordmill_core::column::ColumnType;
use recordmill_core::date::DateFormat;
use recordmill_core::decimal::{BigDecimal, DecimalMarks, NumberError, plain_text};
use recordmill_core::{JsonKind, quoted};
use recordmill_value::Decimal;

use super::cell::Cell;
use super::rules::ColumnRule;
use crate::error::Refusal;

/// The spellings of dates that need no format.
static PLAIN_DATES: LazyLock<Option<DateFormat>> = LazyLock::new(|| DateFormat::new(&[]).ok());

/// Which column types a form checks its cells against. Those of `write.types` are always checked.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Strictness {
    /// The form's cells are all text.
    DeclaredOnly,
    /// The form has a type for dates, and takes any number as it is.
    Dates,
    All,
}

/// Why a cell does not fit.
#[derive(Clone, Copy)]
pub(super) enum Misfit {
    Value,
    AmbiguousNumber,
}

impl ColumnRule {
    /// Whether [`fit`] has anything to do.
    pub(super) fn needs_check(self, strictness: Strictness) -> bool {
        match (self, strictness) {
            (Self::Declared(_), _) => true,
            (Self::Open | Self::Derived(ColumnType::Text) | Self::Kept(ColumnType::Text), _) => {
                false
            }
            (Self::Derived(derived), Strictness::Dates) => derived.is_temporal(),
            (Self::Likely(likely), Strictness::All) => likely.is_number(),
            (_, strictness) => strictness == Strictness::All,
        }
    }
}

/// The cell as its column takes it. `buffer` holds the text of a converted one.
#[inline]
pub(super) fn fit<'a>(
    cell: Cell<'a>,
    rule: ColumnRule,
    marks: DecimalMarks,
    buffer: &'a mut String,
) -> Result<Cell<'a>, Misfit> {
    let fits = match rule {
        _ if cell.kind() == JsonKind::Null => true,
        ColumnRule::Declared(declared) => return convert(cell, declared, marks, buffer),
        ColumnRule::Likely(_) if cell.kind() != JsonKind::Number => true,
        // A quotient is a double by definition. Only a whole number must keep all its digits.
        ColumnRule::Derived(ColumnType::Double) | ColumnRule::Likely(ColumnType::Double) => {
            let has_fraction = cell.to_scaled().is_none_or(|number| number.scale > 0);
            cell.to_double().is_some() && (has_fraction || cell.is_exact_double())
        }
        ColumnRule::Derived(fixed) | ColumnRule::Kept(fixed) | ColumnRule::Likely(fixed) => {
            holds(fixed, cell)
        }
        ColumnRule::Open => true,
    };
    if fits { Ok(cell) } else { Err(Misfit::Value) }
}

/// The fast path of [`fit`], for a decimal that needs no conversion. A `false` may be wrong.
#[inline(always)]
pub(super) fn surely_fits(decimal: Decimal, rule: ColumnRule) -> bool {
    match rule {
        ColumnRule::Derived(derived) | ColumnRule::Likely(derived) => match derived {
            ColumnType::Integer => decimal.scale() == 0,
            ColumnType::Decimal { precision, scale } => {
                // The units have at least as many digits as the whole part.
                let digits = decimal.units().unsigned_abs().checked_ilog10().unwrap_or(0) + 1;
                decimal.scale() <= usize::from(scale) && u32::from(precision - scale) >= digits
            }
            _ => false,
        },
        _ => false,
    }
}

/// Whether a column of this type holds just this value.
#[inline]
pub(super) fn holds(column_type: ColumnType, cell: Cell<'_>) -> bool {
    match column_type {
        ColumnType::Text => true,
        ColumnType::Boolean => cell.to_bool().is_some(),
        ColumnType::Integer => cell.to_integer().is_some(),
        ColumnType::Decimal { precision, scale } => cell.to_units(precision, scale).is_some(),
        ColumnType::Double => cell.is_exact_double(),
        ColumnType::Date => cell.to_days().is_some(),
        ColumnType::Timestamp => cell.to_microseconds().is_some(),
        ColumnType::TimestampWithZone => cell.to_utc_microseconds().is_some(),
    }
}

/// Gives the cell the type's own spelling. Blank text is null in any column but one of text.
fn convert<'a>(
    cell: Cell<'a>,
    declared: ColumnType,
    marks: DecimalMarks,
    buffer: &'a mut String,
) -> Result<Cell<'a>, Misfit> {
    let text = cell.text();
    if declared == ColumnType::Text {
        *buffer = String::from_utf8_lossy(&text).into();
        return Ok(Cell::new(JsonKind::Text, buffer.as_bytes()));
    }
    let text = text.trim_ascii();
    if text.is_empty() {
        return Ok(Cell::null());
    }
    if declared.is_number() {
        return convert_number(cell, text, declared, marks, buffer);
    }
    if declared == ColumnType::Boolean {
        let boolean: &[u8] = match &text.to_ascii_lowercase()[..] {
            b"true" | b"yes" | b"y" | b"1" => b"true",
            b"false" | b"no" | b"n" | b"0" => b"false",
            _ => return Err(Misfit::Value),
        };
        return Ok(Cell::new(JsonKind::Bool, boolean));
    }
    if DateFormat::is_unset(text) {
        return Ok(Cell::null());
    }
    *buffer = iso_date(text, declared).ok_or(Misfit::Value)?;
    Ok(Cell::new(JsonKind::Text, buffer.as_bytes()))
}

fn convert_number<'a>(
    cell: Cell<'_>,
    text: &[u8],
    declared: ColumnType,
    marks: DecimalMarks,
    buffer: &'a mut String,
) -> Result<Cell<'a>, Misfit> {
    // A point before three digits may group thousands.
    let is_plain = cell.kind() == JsonKind::Number
        || Decimal::parse(text).is_some_and(|plain| plain.scale() != 3);
    let digits = if is_plain {
        String::from_utf8_lossy(text)
    } else {
        match marks.parse(text) {
            Ok(number) => plain_text(&number).into(),
            Err(NumberError::Ambiguous) => return Err(Misfit::AmbiguousNumber),
            Err(NumberError::Malformed) => return Err(Misfit::Value),
        }
    };
    let number = Cell::new(JsonKind::Number, digits.as_bytes());
    let (units, scale) = match declared {
        ColumnType::Decimal { precision, scale } => (number.to_units(precision, scale), scale),
        ColumnType::Integer => (number.to_integer().map(i128::from), 0),
        _ => {
            let double = number.to_double().ok_or(Misfit::Value)?;
            if !number.is_exact_double() {
                return Err(Misfit::Value);
            }
            *buffer = format!("{double:?}");
            return Ok(Cell::new(JsonKind::Number, buffer.as_bytes()));
        }
    };
    let units = units.ok_or(Misfit::Value)?;
    if let Some(decimal) = units.try_into().ok().and_then(|units| Decimal::new(units, scale.into()))
    {
        return Ok(Cell::Decimal(decimal));
    }
    *buffer = BigDecimal::new(units.into(), scale.into()).to_plain_string();
    Ok(Cell::new(JsonKind::Number, buffer.as_bytes()))
}

fn iso_date(text: &[u8], declared: ColumnType) -> Option<String> {
    let mut iso = String::from_utf8_lossy(text).into_owned();
    if !holds(declared, Cell::new(JsonKind::Text, text)) {
        // A leap second would become the second before it.
        if iso.contains(":60") {
            return None;
        }
        iso = PLAIN_DATES.as_ref()?.to_iso(text)?;
    }
    let cell = Cell::new(JsonKind::Text, iso.as_bytes());
    match declared {
        _ if !holds(declared, cell) => None,
        ColumnType::Date => Some(cell.to_date_time()?.date().to_string()),
        ColumnType::Timestamp => Some(cell.to_date_time()?.to_string()),
        _ => Some(iso),
    }
}

#[cold]
pub(super) fn refusal(misfit: Misfit, cell: Cell<'_>, name: &[u8], rule: ColumnRule) -> Refusal {
    let value = quoted(cell.text());
    let name = quoted(name);
    if let Misfit::AmbiguousNumber = misfit {
        let reason = NumberError::Ambiguous;
        return Refusal::value(format!("{value} in the column {name} of write.types {reason}"));
    }
    let (column_type, source) = match rule {
        ColumnRule::Declared(declared) => (declared, "as write.types declares"),
        ColumnRule::Kept(kept) => (kept, "as in the job's earlier files"),
        ColumnRule::Derived(derived) | ColumnRule::Likely(derived) => {
            (derived, "by the mapping or the input's definition")
        }
        ColumnRule::Open => (ColumnType::Text, "by its values"),
    };
    Refusal::value(format!(
        "{value} does not fit the column {name}, which is {column_type} {source}; \
         round or convert it in the mapping, or give the column another type in write.types"
    ))
}
