//! Writes a row from the values that the matcher has kept, each in its column's type.

use recordmill_core::column::ColumnType;
use recordmill_core::date::DateFormat;
use recordmill_core::decimal::{BigDecimal, DecimalMarks, NumberError, plain_text};
use recordmill_core::number::NumberLiteral;
use recordmill_core::{Code, JsonBuffer, quoted};
use recordmill_value::Decimal;
use smallvec::SmallVec;

use crate::matcher::{MAX_JOINED_LEN, Matcher, VALUE_SEPARATOR};
use crate::program::{Cell, Factor, Formula, SlotRef, Source};
use crate::{currency, dates};

/// The last columns of every table.
pub(crate) const ORIGIN_COLUMNS: [(&str, ColumnType); 5] = [
    ("document", ColumnType::Text),
    ("file", ColumnType::Text),
    ("file_line", ColumnType::Integer),
    ("message_number", ColumnType::Integer),
    ("segment", ColumnType::Integer),
];

/// The message or record that rows are made from.
pub struct RowOrigin<'a> {
    pub file: &'a str,
    /// The line on which it begins.
    pub line: u64,
    /// Its place in the file, from 1.
    pub number: u64,
    /// Tells it from those of all other files. The keys of its loops begin with this.
    pub identity: u64,
    pub marks: DecimalMarks,
}

pub struct Row<'a> {
    /// Its index in the set.
    pub table: usize,
    pub json: &'a [u8],
    /// Tells it from the other rows of its record, whichever tables are made. It is never 0.
    pub id: u64,
    /// The position of its first segment in the message. XML has none.
    pub segment: Option<u64>,
    pub faults: Vec<RowFault>,
}

/// A value that does not fit its column. It is null in the row.
pub struct RowFault {
    pub code: Code,
    pub message: String,
}

#[derive(Clone, Copy)]
pub(crate) enum RowPlace {
    Segment(u64),
    /// XML has no segments, so its elements are counted.
    Element(u64),
}

#[derive(Debug, thiserror::Error)]
enum ValueError {
    #[error("{} {}", quoted(.0), .1)]
    Number(Vec<u8>, NumberError),
    #[error("{} is no whole number", quoted(.0))]
    Integer(String),
    #[error("{} is no date", quoted(.0))]
    Date(Vec<u8>),
    #[error("{} is no date of the format {}", quoted(.0), quoted(.1))]
    DateOfFormat(Vec<u8>, Vec<u8>),
    #[error("{} is neither true nor false", quoted(.0))]
    Boolean(Vec<u8>),
    #[error("its values together are longer than 1 MiB")]
    TooLong,
    #[error("the parts are in {} and in {}, and cannot be added", quoted(.0), quoted(.1))]
    MixedUnits(Vec<u8>, Vec<u8>),
    #[error("the parts add up to {total} of {whole}, so one may repeat another")]
    MoreThanWhole { total: String, whole: String },
}

impl ValueError {
    fn code(&self, column_type: ColumnType) -> Code {
        match self {
            Self::MixedUnits(..) | Self::MoreThanWhole { .. } => Code::TableSum,
            _ if column_type == ColumnType::Date => Code::TableDate,
            _ => Code::TableValue,
        }
    }
}

/// What the rows of one message share, and the buffers for writing them.
#[derive(Default)]
pub(crate) struct RowWriter {
    /// The columns of the origin, up to the value of the last.
    origin: JsonBuffer,
    key_prefix: String,
    marks: DecimalMarks,
    out: JsonBuffer,
    text: Vec<u8>,
}

impl RowWriter {
    pub fn set_origin(&mut self, document: &str, origin: &RowOrigin<'_>) {
        let out = &mut self.origin;
        out.clear();
        out.raw(b"\"document\":");
        out.string(document.as_bytes());
        out.member(b"file", origin.file.as_bytes());
        out.raw(b",\"file_line\":");
        out.integer(origin.line as usize);
        out.raw(b",\"message_number\":");
        out.integer(origin.number as usize);
        out.raw(b",\"segment\":");
        self.key_prefix = format!("{:016x}-", origin.identity);
        self.marks = origin.marks;
    }

    /// Writes the row of the open loop at `depth`, unless the source's `when` has no value there.
    pub fn write(
        &mut self,
        source: &Source,
        matcher: &Matcher,
        depth: usize,
        place: RowPlace,
    ) -> Option<Row<'_>> {
        let (segment, number) = match place {
            RowPlace::Segment(position) => (Some(position), position),
            RowPlace::Element(number) => (None, number),
        };
        let loops = source.loops.iter().map(|&wanted| matcher.slots(wanted, depth)).collect();
        let values = Values { loops, key_prefix: &self.key_prefix, marks: self.marks };
        if source.when.as_ref().is_some_and(|when| values.choose(when).is_none()) {
            return None;
        }
        let out = &mut self.out;
        out.clear();
        let mut faults = Vec::new();
        for cell in &source.cells {
            out.literal(&cell.prefix);
            let Some(sum) = values.choose(&cell.formula) else {
                out.raw(b"null");
                continue;
            };
            if let Err(error) = values.write(cell, sum, &mut self.text, out) {
                out.raw(b"null");
                let Cell { column, written, .. } = cell;
                faults.push(RowFault {
                    code: error.code(cell.column_type),
                    message: format!("for `{column}`, from {written}, {error}"),
                });
            }
        }
        out.raw(source.suffix.as_bytes());
        out.raw(self.origin.as_bytes());
        match segment {
            Some(segment) => out.integer(segment as usize),
            None => out.raw(b"null"),
        }
        out.byte(b'}');
        Some(Row {
            table: source.table,
            json: out.as_bytes(),
            id: source.row_id(number),
            segment,
            faults,
        })
    }
}

/// The values that one row sees.
struct Values<'a> {
    /// The slots of each of the source's loops.
    loops: SmallVec<[&'a [Vec<u8>]; 16]>,
    key_prefix: &'a str,
    marks: DecimalMarks,
}

impl<'a> Values<'a> {
    #[inline(always)]
    fn slot(&self, at: SlotRef) -> &'a [u8] {
        self.loops[at.source_loop].get(at.slot).map_or(&[], Vec::as_slice)
    }

    #[inline(always)]
    fn of(&self, factor: &'a Factor) -> &'a [u8] {
        match factor {
            Factor::Text(text) => text.as_bytes(),
            Factor::Slot { value: slot, .. } | Factor::List(slot) | Factor::Key(slot) => {
                self.slot(*slot)
            }
        }
    }

    #[inline]
    fn has_value(&self, product: &'a [Factor]) -> bool {
        product.iter().all(|factor| !self.of(factor).is_empty())
    }

    /// The first alternative that has a value.
    #[inline(always)]
    fn choose(&self, formula: &'a Formula) -> Option<&'a [Vec<Factor>]> {
        for &(slot, alternative) in &formula.leading_slots {
            if !self.slot(slot).is_empty() {
                return Some(&formula.alternatives[alternative].sum);
            }
        }
        let chosen = formula.alternatives[formula.first_uncovered..].iter().find(|choice| {
            choice.sum.iter().any(|product| self.has_value(product))
                && choice.unless.iter().all(|unless| self.of(unless).is_empty())
        });
        chosen.map(|choice| &choice.sum[..])
    }

    /// Writes nothing if it fails. `text` is a buffer.
    #[inline]
    fn write(
        &self,
        cell: &'a Cell,
        sum: &'a [Vec<Factor>],
        text: &mut Vec<u8>,
        out: &mut JsonBuffer,
    ) -> Result<(), ValueError> {
        if cell.column_type.is_number() {
            return self.write_number(cell, sum, out);
        }
        if let [product] = sum
            && let [Factor::Key(position)] = product[..]
            && cell.column_type == ColumnType::Text
            && cell.codes.is_empty()
        {
            out.byte(b'"');
            out.raw(self.key_prefix.as_bytes());
            out.raw(self.slot(position));
            out.byte(b'"');
            return Ok(());
        }
        let text = self.join(sum, cell, text)?;
        let text = if cell.codes.is_empty() { text } else { meaning(cell, text) };
        match cell.column_type {
            _ if text.is_empty() => out.raw(b"null"),
            ColumnType::Date => self.write_date(cell, sum, text, out)?,
            ColumnType::Boolean => out.raw(boolean(text)?),
            _ => out.string(text),
        }
        Ok(())
    }

    /// The values of a sum as one text.
    #[inline]
    fn join<'t>(
        &self,
        sum: &'a [Vec<Factor>],
        cell: &Cell,
        text: &'t mut Vec<u8>,
    ) -> Result<&'t [u8], ValueError>
    where
        'a: 't,
    {
        if let [product] = sum
            && let [factor @ (Factor::Slot { .. } | Factor::Text(_))] = &product[..]
        {
            return Ok(self.of(factor));
        }
        text.clear();
        let mut padding = 0;
        for factor in sum.iter().flatten() {
            for value in self.each_value(factor)? {
                if !text.is_empty() {
                    text.resize(text.len() + padding, b' ');
                    text.extend_from_slice(cell.separator.as_bytes());
                }
                if cell.width > 0 {
                    let characters = String::from_utf8_lossy(value).chars().count();
                    padding = usize::from(cell.width).saturating_sub(characters);
                }
                if let Factor::Key(_) = factor {
                    text.extend_from_slice(self.key_prefix.as_bytes());
                }
                text.extend_from_slice(value);
            }
        }
        Ok(text)
    }

    #[inline]
    fn each_value(
        &self,
        factor: &'a Factor,
    ) -> Result<impl Iterator<Item = &'a [u8]> + use<'a>, ValueError> {
        let values = self.of(factor);
        if matches!(factor, Factor::List(_)) && values.len() > MAX_JOINED_LEN {
            return Err(ValueError::TooLong);
        }
        Ok(values.split(|&byte| byte == VALUE_SEPARATOR).filter(|value| !value.is_empty()))
    }

    fn write_date(
        &self,
        cell: &Cell,
        sum: &'a [Vec<Factor>],
        text: &[u8],
        out: &mut JsonBuffer,
    ) -> Result<(), ValueError> {
        let format = match sum.iter().flatten().next() {
            Some(Factor::Slot { date_format: Some(slot), .. }) => self.slot(*slot),
            _ => b"",
        };
        match dates::read_day(text, format, cell.period) {
            Some(day) => dates::write_day(day, out),
            None if DateFormat::is_unset(text) => out.raw(b"null"),
            None if format.is_empty() => return Err(ValueError::Date(text.into())),
            None => return Err(ValueError::DateOfFormat(text.into(), format.into())),
        }
        Ok(())
    }

    #[inline]
    fn write_number(
        &self,
        cell: &'a Cell,
        sum: &'a [Vec<Factor>],
        out: &mut JsonBuffer,
    ) -> Result<(), ValueError> {
        let places = match &cell.currency {
            Some(formula) => {
                let code = self.choose(formula).and_then(|sum| sum.iter().flatten().next());
                currency::decimal_places(code.map_or(b"", |code| self.of(code)))
            }
            None => cell.implied_decimals,
        };
        let is_integer = cell.column_type == ColumnType::Integer;
        let mut products = sum.iter().filter(|product| self.has_value(product));
        let only_product = products.next().filter(|_| places == 0 && products.next().is_none());
        match only_product.map(Vec::as_slice) {
            // Most values are one number that JSON takes as it stands.
            Some([factor]) => {
                let text = self.of(factor);
                if let Some(literal) = NumberLiteral::parse(text)
                    && literal.is_json()
                    && !literal.has_exponent()
                    && !(is_integer && literal.decimal_places() > 0)
                {
                    out.raw(text);
                    return Ok(());
                }
            }
            // Most others are a quantity times a price.
            Some([a, b]) if !is_integer => {
                if let Some(product) = multiply_plain(self.of(a), self.of(b)) {
                    out.raw(product.text().padded().bytes());
                    return Ok(());
                }
            }
            _ => {}
        }
        let mut total = self.calculate(sum, places)?;
        let unit = self.only_unit(cell.units.as_ref())?;
        let whole_unit = self.only_unit(cell.whole_unit.as_ref())?;
        if unit.zip(whole_unit).is_none_or(|(unit, other)| unit.eq_ignore_ascii_case(other)) {
            self.check_whole(cell, sum, &total, places)?;
        }
        if is_integer {
            if !total.is_integer() {
                return Err(ValueError::Integer(total.to_plain_string()));
            }
            total = total.with_scale(0);
        }
        out.raw(plain_text(&total).as_bytes());
        Ok(())
    }

    /// The unit that all values of `units` name.
    fn only_unit(&self, units: Option<&'a Formula>) -> Result<Option<&'a [u8]>, ValueError> {
        let Some(units) = units.and_then(|units| self.choose(units)) else { return Ok(None) };
        let mut first_unit = None;
        for factor in units.iter().flatten() {
            for unit in self.each_value(factor)? {
                let first = *first_unit.get_or_insert(unit);
                if !unit.eq_ignore_ascii_case(first) {
                    return Err(ValueError::MixedUnits(first.into(), unit.into()));
                }
            }
        }
        Ok(first_unit)
    }

    /// A single value may be more than the whole, since it cannot repeat another.
    fn check_whole(
        &self,
        cell: &'a Cell,
        sum: &'a [Vec<Factor>],
        total: &BigDecimal,
        places: u8,
    ) -> Result<(), ValueError> {
        let Some(whole) = cell.parts_of.as_ref().and_then(|whole| self.choose(whole)) else {
            return Ok(());
        };
        let mut parts = 0;
        for factor in sum.iter().filter_map(|product| product.first()) {
            parts += self.each_value(factor)?.count();
        }
        if parts < 2 {
            return Ok(());
        }
        let whole = self.calculate(whole, places)?;
        if *total <= whole {
            return Ok(());
        }
        Err(ValueError::MoreThanWhole {
            total: total.to_plain_string(),
            whole: whole.to_plain_string(),
        })
    }

    fn calculate(&self, sum: &'a [Vec<Factor>], places: u8) -> Result<BigDecimal, ValueError> {
        let mut total: Option<BigDecimal> = None;
        for product in sum.iter().filter(|product| self.has_value(product)) {
            let mut term: Option<BigDecimal> = None;
            for factor in product {
                // A constant that multiplies, such as -1, is a plain number.
                let is_multiplier = product.len() > 1 && matches!(factor, Factor::Text(_));
                let places = if is_multiplier { 0 } else { places };
                let mut value: Option<BigDecimal> = None;
                for text in self.each_value(factor)? {
                    value = Some(add(value, self.number(text, places)?));
                }
                let value = value.unwrap_or_default();
                term = Some(match term {
                    Some(term) => multiply(term, value),
                    None => value,
                });
            }
            total = Some(add(total, term.unwrap_or_default()));
        }
        Ok(total.unwrap_or_default())
    }

    /// A number that has a decimal mark of its own has no implied places.
    fn number(&self, text: &[u8], implied_places: u8) -> Result<BigDecimal, ValueError> {
        let number = self.marks.parse(text).map_err(|why| ValueError::Number(text.into(), why))?;
        if text.contains(&b'.') || text.contains(&b',') {
            return Ok(number);
        }
        let (digits, scale) = number.into_bigint_and_scale();
        Ok(BigDecimal::new(digits, scale + i64::from(implied_places)))
    }
}

/// The result has the places of the longer operand, even if one of them is zero.
fn add(total: Option<BigDecimal>, number: BigDecimal) -> BigDecimal {
    let Some(total) = total else { return number };
    let places = total.fractional_digit_count().max(number.fractional_digit_count());
    (total + number).with_scale(places)
}

/// The result has the places of the longer operand, or more if it needs them.
fn multiply(a: BigDecimal, b: BigDecimal) -> BigDecimal {
    let places = a.fractional_digit_count().max(b.fractional_digit_count());
    let product = (a * b).normalized();
    product.with_scale(places.max(product.fractional_digit_count()))
}

/// The fast path of [`multiply`], for two short numbers that can be read in only one way.
#[inline]
fn multiply_plain(a: &[u8], b: &[u8]) -> Option<Decimal> {
    // A point before three digits may group thousands.
    let parse = |text| Decimal::parse(text).filter(|number| number.scale() != 3);
    let a = parse(a)?;
    let b = parse(b)?;
    let product = a.checked_mul(b)?.shortest();
    let places = product.scale().max(a.scale()).max(b.scale());
    Decimal::new(product.units_at(places)?, places)
}

/// A code that the cell does not list stands for itself.
fn meaning<'t>(cell: &'t Cell, code: &'t [u8]) -> &'t [u8] {
    let text = String::from_utf8_lossy(code);
    let found = cell.codes.iter().find(|(pattern, _)| pattern.matches(&text));
    found.map_or(code, |(_, meaning)| meaning.as_bytes())
}

fn boolean(text: &[u8]) -> Result<&'static [u8], ValueError> {
    match &text.to_ascii_lowercase()[..] {
        b"true" | b"y" | b"1" => Ok(b"true"),
        b"false" | b"n" | b"0" => Ok(b"false"),
        _ => Err(ValueError::Boolean(text.into())),
    }
}
