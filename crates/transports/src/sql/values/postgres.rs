//! Values for PostgreSQL, as the text that a column's type reads.
//!
//! The common types are checked here. For the rare ones that can change a value, such as `money`,
//! the converter collects the values, and the server is asked before they are loaded.

use std::borrow::Cow;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use recordmill_core::JsonKind;

use super::{CellValue, UnfitValue, array, json, number, time};

const MAX_DIMENSIONS: usize = 6;
const MAX_NAME_BYTES: usize = 63;
const MAX_DECIMALS_OF_SECONDS: usize = 6;
const TIMESTAMP: &str = "2025-03-14T09:15:00";

/// The zone in which the server reads a time that names none.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum SessionZone {
    /// The time comes back as it was given.
    Utc,
    /// The URL has named the zone.
    Chosen,
    #[default]
    ServerDefault,
}

#[derive(Clone, Copy, PartialEq)]
enum TimeZoneUse {
    With,
    Without,
}

#[derive(Clone, Copy, PartialEq)]
enum PostgresType {
    Integer {
        max: i64,
    },
    Numeric {
        scale: Option<i64>,
    },
    Real,
    Double,
    Money,
    Boolean,
    Text {
        max_characters: Option<usize>,
    },
    Name {
        max_bytes: usize,
    },
    Bytes,
    Json,
    Jsonb,
    Date,
    Time {
        decimals: usize,
        zone: TimeZoneUse,
    },
    Timestamp {
        decimals: usize,
        zone: TimeZoneUse,
    },
    Interval,
    DateRange,
    TimestampRange(TimeZoneUse),
    /// A composite or geometric type, or the like, whose parts could be rounded or guessed.
    Compound,
    /// It takes a value whole or not at all, as `uuid` and an enum do.
    Exact,
}

impl PostgresType {
    /// `declared` is as `format_type` spells it, and `category` is the type's `typcategory`.
    fn new(declared: &str, category: &str) -> Self {
        let (start, rest) = declared.split_once('(').unwrap_or((declared, ")"));
        let (modifiers, end) = rest.split_once(')').unwrap_or_default();
        let (size, scale) = modifiers.split_once(',').unwrap_or((modifiers, ""));
        let size = size.parse().ok();
        let decimals = size.unwrap_or(MAX_DECIMALS_OF_SECONDS);
        match format!("{start}{end}").as_str() {
            "smallint" => Self::Integer { max: i16::MAX.into() },
            "integer" => Self::Integer { max: i32::MAX.into() },
            "bigint" => Self::Integer { max: i64::MAX },
            "numeric" => Self::Numeric { scale: scale.parse().ok() },
            "real" => Self::Real,
            "double precision" => Self::Double,
            "money" => Self::Money,
            "boolean" => Self::Boolean,
            "character" | "character varying" => Self::Text { max_characters: size },
            "name" => Self::Name { max_bytes: MAX_NAME_BYTES },
            "\"char\"" => Self::Name { max_bytes: 1 },
            "bytea" => Self::Bytes,
            "json" => Self::Json,
            "jsonb" => Self::Jsonb,
            "date" => Self::Date,
            "time without time zone" => Self::Time { decimals, zone: TimeZoneUse::Without },
            "time with time zone" => Self::Time { decimals, zone: TimeZoneUse::With },
            "timestamp without time zone" => {
                Self::Timestamp { decimals, zone: TimeZoneUse::Without }
            }
            "timestamp with time zone" => Self::Timestamp { decimals, zone: TimeZoneUse::With },
            "daterange" => Self::DateRange,
            "tsrange" => Self::TimestampRange(TimeZoneUse::Without),
            "tstzrange" => Self::TimestampRange(TimeZoneUse::With),
            "int4range" | "int8range" | "numrange" => Self::Exact,
            "oid" | "tsvector" => Self::Compound,
            _ => match category {
                "S" => Self::Text { max_characters: None },
                "T" => Self::Interval,
                "C" | "G" | "R" => Self::Compound,
                _ => Self::Exact,
            },
        }
    }
}

/// Converts the values of one column.
pub struct PostgresConverter {
    /// The column's type, or that of its items.
    declared: String,
    column_type: PostgresType,
    is_array: bool,
    session_zone: SessionZone,
    /// Whether a job chose the column's type, from the first values that it saw.
    pub is_guessed: bool,
    /// The values that the server must be asked about, as the items of an array.
    values_to_verify: String,
}

impl PostgresConverter {
    pub fn new(declared: &str, category: &str, session_zone: SessionZone) -> Self {
        let item_type = declared.strip_suffix("[]");
        let declared = item_type.unwrap_or(declared);
        Self {
            declared: declared.into(),
            column_type: PostgresType::new(declared, category),
            is_array: item_type.is_some(),
            session_zone,
            is_guessed: false,
            values_to_verify: String::new(),
        }
    }

    /// `None` is NULL.
    pub fn convert<'a>(
        &mut self,
        value: CellValue<'a>,
    ) -> Result<Option<Cow<'a, str>>, UnfitValue> {
        if !self.is_array {
            return self.convert_item(value);
        }
        if value.text.is_empty() {
            return Ok(None);
        }
        let mut literal = String::new();
        self.write_array(value, 1, &mut literal)?;
        Ok(Some(literal.into()))
    }

    /// A query and its one parameter, if the server must be asked. It gives the first value that
    /// would change, and what that would become.
    pub fn verification_query(&self) -> Option<(String, String)> {
        let items = self.values_to_verify.strip_suffix(',')?;
        let stored = format!("given::{}", self.declared);
        let is_same = match self.column_type {
            PostgresType::Money => format!(
                "CASE WHEN given ~ '^-?[0-9.]+$' THEN {stored}::numeric = given::numeric
                 ELSE {stored}::text = given END"
            ),
            PostgresType::Real | PostgresType::Double => {
                format!("{stored}::text::numeric = given::numeric")
            }
            PostgresType::Interval => format!("{stored} = given::interval"),
            // The hour that summer time skips does not exist.
            PostgresType::Timestamp { .. } => format!("{stored}::timestamp = given::timestamp"),
            PostgresType::Compound => {
                format!("translate({stored}::text, ' \"''', '') = translate(given, ' \"''', '')")
            }
            _ => return None,
        };
        let query = format!(
            "SELECT given, {stored}::text FROM unnest($1::text[]) AS given
             WHERE NOT ({is_same}) LIMIT 1"
        );
        Some((query, format!("{{{items}}}")))
    }

    fn write_array(
        &mut self,
        list: CellValue<'_>,
        dimension: usize,
        literal: &mut String,
    ) -> Result<(), UnfitValue> {
        let items = array::items(list).filter(|_| dimension <= MAX_DIMENSIONS);
        let holds_json = matches!(self.column_type, PostgresType::Json | PostgresType::Jsonb);
        literal.push('{');
        for (index, item) in items.ok_or(UnfitValue::NoList)?.iter().enumerate() {
            if index > 0 {
                // This one type has commas in its values.
                literal.push(if self.declared == "box" { ';' } else { ',' });
            }
            match item.kind {
                JsonKind::Null => literal.push_str("NULL"),
                JsonKind::Array if !holds_json || item.text.starts_with('{') => {
                    self.write_array(item.value(list.marks), dimension + 1, literal)?;
                }
                _ => match self.convert_item(item.value(list.marks))? {
                    Some(text) => array::push_quoted(&text, literal),
                    None => literal.push_str("NULL"),
                },
            }
        }
        literal.push('}');
        Ok(())
    }

    fn convert_item<'a>(
        &mut self,
        value: CellValue<'a>,
    ) -> Result<Option<Cow<'a, str>>, UnfitValue> {
        if value.text.contains('\0') {
            return Err(UnfitValue::Nul);
        }
        let keeps_blanks = matches!(
            self.column_type,
            PostgresType::Text { .. } | PostgresType::Name { .. } | PostgresType::Bytes
        );
        // A blank is no number and no date.
        if value.text.is_empty() && !keeps_blanks {
            return Ok(None);
        }
        if self.is_guessed && value.kind == JsonKind::Text {
            self.check_guessed_type(value.text)?;
        }
        if let PostgresType::Integer { .. }
        | PostgresType::Numeric { .. }
        | PostgresType::Real
        | PostgresType::Double = self.column_type
        {
            value.check_point()?;
        }
        let text = value.text.trim_ascii();
        match self.column_type {
            PostgresType::Integer { max } => return integer(text, max).map(Some),
            PostgresType::Bytes => return bytes(value).map(Some),
            PostgresType::Numeric { .. } | PostgresType::Real | PostgresType::Double
                if is_special_number(text) => {}
            PostgresType::Numeric { scale } => number::check_scale(text, scale)?,
            // Beyond these sizes, the server's shortest spelling is not always the same as ours.
            PostgresType::Real if is_beyond(text, 1e7) => self.verify_on_server(text),
            PostgresType::Double if is_beyond(text, 1e15) => self.verify_on_server(text),
            PostgresType::Real => _ = number::float::<f32>(text)?,
            PostgresType::Double => _ = number::float::<f64>(text)?,
            PostgresType::Boolean => check_boolean(text)?,
            PostgresType::Text { max_characters: Some(max) }
                if value.text.len() > max && value.text.chars().count() > max =>
            {
                return Err(UnfitValue::TooLong(max));
            }
            PostgresType::Name { max_bytes } if value.text.len() > max_bytes => {
                return Err(UnfitValue::TooLong(max_bytes));
            }
            PostgresType::Text { .. } | PostgresType::Name { .. } | PostgresType::Exact => {}
            PostgresType::Json | PostgresType::Jsonb => self.check_json(value)?,
            PostgresType::Date => check_date(text)?,
            PostgresType::Time { decimals, zone } => {
                let time = time::time(text).ok_or(UnfitValue::Spelling("09:15:00"))?;
                self.check_time(&time, decimals, zone)?;
            }
            PostgresType::Timestamp { decimals, zone } => {
                self.check_timestamp(text, decimals, zone)?
            }
            PostgresType::DateRange => range_bounds(text).try_for_each(check_date)?,
            PostgresType::TimestampRange(zone) => {
                for bound in range_bounds(text) {
                    self.check_timestamp(bound, MAX_DECIMALS_OF_SECONDS, zone)?;
                }
            }
            PostgresType::Interval => {
                check_interval(text)?;
                self.verify_on_server(text);
            }
            PostgresType::Money | PostgresType::Compound => self.verify_on_server(text),
        }
        Ok(Some(value.text.into()))
    }

    fn verify_on_server(&mut self, text: &str) {
        array::push_quoted(text, &mut self.values_to_verify);
        self.values_to_verify.push(',');
    }

    /// Nobody has said that such a column's text means a number, so its spelling must stay.
    fn check_guessed_type(&self, text: &str) -> Result<(), UnfitValue> {
        match self.column_type {
            PostgresType::Numeric { .. } if number::is_number(text.trim_ascii()) => {
                let is_plain = serde_json::from_str::<&serde_json::value::RawValue>(text)
                    .is_ok_and(|number| number.get() == text && !text.contains(['e', 'E']));
                if is_plain { Ok(()) } else { Err(UnfitValue::TextBecomesNumber) }
            }
            PostgresType::Boolean if !matches!(text, "true" | "false") => {
                Err(UnfitValue::NoBoolean)
            }
            _ => Ok(()),
        }
    }

    fn check_json(&self, value: CellValue<'_>) -> Result<(), UnfitValue> {
        if value.kind == JsonKind::Text && !json::is_document(value.text) {
            return Err(UnfitValue::NoJson);
        }
        if self.column_type == PostgresType::Jsonb
            && let Some(key) = json::repeated_key(value.text)
        {
            return Err(UnfitValue::RepeatedKey(key));
        }
        Ok(())
    }

    fn check_timestamp(
        &mut self,
        text: &str,
        decimals: usize,
        zone: TimeZoneUse,
    ) -> Result<(), UnfitValue> {
        if is_infinite(text) {
            return Ok(());
        }
        let time = time::timestamp(text).ok_or(UnfitValue::Spelling(TIMESTAMP))?;
        self.check_time(&time, decimals, zone)?;
        if zone == TimeZoneUse::With && !time.has_zone && self.session_zone == SessionZone::Chosen {
            self.verify_on_server(text);
        }
        Ok(())
    }

    fn check_time(
        &self,
        time: &time::TimeDetails,
        decimals: usize,
        zone: TimeZoneUse,
    ) -> Result<(), UnfitValue> {
        if time.decimals > decimals {
            return Err(UnfitValue::Seconds(decimals));
        }
        match zone {
            TimeZoneUse::Without if time.has_zone => Err(UnfitValue::ZoneLost),
            TimeZoneUse::With
                if !time.has_zone && self.session_zone == SessionZone::ServerDefault =>
            {
                Err(UnfitValue::ZoneMissing)
            }
            _ => Ok(()),
        }
    }
}

fn integer(text: &str, max: i64) -> Result<Cow<'_, str>, UnfitValue> {
    let (integer, spelling) = match text.parse::<i64>() {
        Ok(integer) => (integer, text.into()),
        Err(_) => {
            let integer = number::integer(text)?;
            (integer, integer.to_string().into())
        }
    };
    if (-max - 1..=max).contains(&integer) { Ok(spelling) } else { Err(UnfitValue::OutOfRange) }
}

fn is_beyond(text: &str, size: f64) -> bool {
    text.parse::<f64>().is_ok_and(|float| float.is_finite() && float.abs() > size)
}

fn is_special_number(text: &str) -> bool {
    matches!(text, "NaN" | "Infinity" | "-Infinity" | "inf" | "-inf")
}

fn is_infinite(text: &str) -> bool {
    matches!(text, "infinity" | "-infinity")
}

/// The server would also take the start of a word, such as `tr`.
fn check_boolean(text: &str) -> Result<(), UnfitValue> {
    let words = ["true", "false", "t", "f", "yes", "no", "y", "n", "on", "off", "1", "0"];
    if words.iter().any(|word| word.eq_ignore_ascii_case(text)) {
        Ok(())
    } else {
        Err(UnfitValue::NoBoolean)
    }
}

fn check_date(text: &str) -> Result<(), UnfitValue> {
    match time::timestamp(text) {
        None if is_infinite(text) => Ok(()),
        None => Err(UnfitValue::Spelling("2025-03-14")),
        Some(time) if !time.is_midnight => Err(UnfitValue::TimeOfDay),
        Some(time) if time.has_zone => Err(UnfitValue::ZoneLost),
        Some(_) => Ok(()),
    }
}

fn check_interval(text: &str) -> Result<(), UnfitValue> {
    // The server would guess the unit of a bare number.
    if number::is_number(text) {
        return Err(UnfitValue::Spelling("P1DT2H or as `1 day 2 hours`"));
    }
    for fraction in text.split('.').skip(1) {
        let unit = fraction.trim_start_matches(|digit: char| digit.is_ascii_digit());
        let decimals = fraction[..fraction.len() - unit.len()].trim_end_matches('0').len();
        // The server would round a part of a year to whole months.
        if decimals > 0 && unit.trim_start().starts_with(['y', 'Y']) {
            return Err(UnfitValue::Spelling("whole years and months"));
        }
        if decimals > MAX_DECIMALS_OF_SECONDS {
            return Err(UnfitValue::Seconds(MAX_DECIMALS_OF_SECONDS));
        }
    }
    Ok(())
}

/// The bounds that a range such as `[2025-01-01,)` names.
fn range_bounds(text: &str) -> impl Iterator<Item = &str> {
    let bounds = text.split(',').map(|bound| bound.trim_matches(['[', '(', ']', ')', '"', ' ']));
    bounds.filter(|bound| !bound.is_empty() && *bound != "empty")
}

/// Takes Base64, which a query gives, or PostgreSQL's own `\x` and hexadecimal digits.
fn bytes(value: CellValue<'_>) -> Result<Cow<'_, str>, UnfitValue> {
    if value.kind != JsonKind::Text {
        return Err(UnfitValue::NoBase64);
    }
    if value.text.starts_with("\\x") {
        return Ok(value.text.into());
    }
    let digits = b"0123456789abcdef";
    let mut hexadecimal = String::from("\\x");
    for byte in STANDARD.decode(value.text).map_err(|_| UnfitValue::NoBase64)? {
        hexadecimal.push(digits[usize::from(byte >> 4)].into());
        hexadecimal.push(digits[usize::from(byte & 15)].into());
    }
    Ok(hexadecimal.into())
}
