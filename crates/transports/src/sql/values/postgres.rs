//! Values for PostgreSQL, as the text that a column's type reads.
//!
//! The usual types are checked here. For the rare ones that can change a value, such as `money`,
//! the converter collects the values, and the server is asked before they are loaded.

use std::borrow::Cow;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use recordmill_core::JsonKind;

use super::{Refusal, Value, array, json, number, time};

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
enum Zone {
    With,
    Without,
}

#[derive(Clone, Copy, PartialEq)]
enum Type {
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
        zone: Zone,
    },
    Timestamp {
        decimals: usize,
        zone: Zone,
    },
    Interval,
    DateRange,
    TimestampRange(Zone),
    /// A composite or geometric type, or the like, whose parts could be rounded or guessed.
    Compound,
    /// It takes a value whole or not at all, as `uuid` and an enum do.
    Exact,
}

impl Type {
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
            "time without time zone" => Self::Time { decimals, zone: Zone::Without },
            "time with time zone" => Self::Time { decimals, zone: Zone::With },
            "timestamp without time zone" => Self::Timestamp { decimals, zone: Zone::Without },
            "timestamp with time zone" => Self::Timestamp { decimals, zone: Zone::With },
            "daterange" => Self::DateRange,
            "tsrange" => Self::TimestampRange(Zone::Without),
            "tstzrange" => Self::TimestampRange(Zone::With),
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
pub struct Converter {
    /// The column's type, or that of its items.
    declared: String,
    kind: Type,
    is_array: bool,
    session_zone: SessionZone,
    /// Whether a job chose the column's type, from the first values that it saw.
    pub is_guessed: bool,
    /// The values that the server must be asked about, as the items of an array.
    doubtful: String,
}

impl Converter {
    pub fn new(declared: &str, category: &str, session_zone: SessionZone) -> Self {
        let item_type = declared.strip_suffix("[]");
        let declared = item_type.unwrap_or(declared);
        Self {
            declared: declared.into(),
            kind: Type::new(declared, category),
            is_array: item_type.is_some(),
            session_zone,
            is_guessed: false,
            doubtful: String::new(),
        }
    }

    /// `None` is NULL.
    pub fn convert<'a>(&mut self, value: Value<'a>) -> Result<Option<Cow<'a, str>>, Refusal> {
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
    pub fn question(&self) -> Option<(String, String)> {
        let items = self.doubtful.strip_suffix(',')?;
        let stored = format!("given::{}", self.declared);
        let is_same = match self.kind {
            Type::Money => format!(
                "CASE WHEN given ~ '^-?[0-9.]+$' THEN {stored}::numeric = given::numeric
                 ELSE {stored}::text = given END"
            ),
            Type::Real | Type::Double => format!("{stored}::text::numeric = given::numeric"),
            Type::Interval => format!("{stored} = given::interval"),
            // The hour that summer time skips does not exist.
            Type::Timestamp { .. } => format!("{stored}::timestamp = given::timestamp"),
            Type::Compound => {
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
        list: Value<'_>,
        dimension: usize,
        literal: &mut String,
    ) -> Result<(), Refusal> {
        let items = array::items(list).filter(|_| dimension <= MAX_DIMENSIONS);
        let holds_json = matches!(self.kind, Type::Json | Type::Jsonb);
        literal.push('{');
        for (index, item) in items.ok_or(Refusal::NoList)?.iter().enumerate() {
            if index > 0 {
                // This one type has commas in its values.
                literal.push(if self.declared == "box" { ';' } else { ',' });
            }
            match item.kind {
                JsonKind::Null => literal.push_str("NULL"),
                JsonKind::Array if !holds_json || item.text.starts_with('{') => {
                    self.write_array(item.value(), dimension + 1, literal)?;
                }
                _ => match self.convert_item(item.value())? {
                    Some(text) => array::push_quoted(&text, literal),
                    None => literal.push_str("NULL"),
                },
            }
        }
        literal.push('}');
        Ok(())
    }

    fn convert_item<'a>(&mut self, value: Value<'a>) -> Result<Option<Cow<'a, str>>, Refusal> {
        if value.text.contains('\0') {
            return Err(Refusal::Nul);
        }
        let keeps_blanks = matches!(self.kind, Type::Text { .. } | Type::Name { .. } | Type::Bytes);
        // A blank is no number and no date.
        if value.text.is_empty() && !keeps_blanks {
            return Ok(None);
        }
        if self.is_guessed && value.kind == JsonKind::Text {
            self.check_guessed_type(value.text)?;
        }
        let text = value.text.trim_ascii();
        match self.kind {
            Type::Integer { max } => return integer(text, max).map(Some),
            Type::Bytes => return bytes(value).map(Some),
            Type::Numeric { .. } | Type::Real | Type::Double if is_special_number(text) => {}
            Type::Numeric { scale } => number::check_scale(text, scale)?,
            // Beyond these sizes, the server's shortest spelling is not always the same as ours.
            Type::Real if is_beyond(text, 1e7) => self.ask_about(text),
            Type::Double if is_beyond(text, 1e15) => self.ask_about(text),
            Type::Real => _ = number::float::<f32>(text)?,
            Type::Double => _ = number::float::<f64>(text)?,
            Type::Boolean => check_boolean(text)?,
            Type::Text { max_characters: Some(max) }
                if value.text.len() > max && value.text.chars().count() > max =>
            {
                return Err(Refusal::TooLong(max));
            }
            Type::Name { max_bytes } if value.text.len() > max_bytes => {
                return Err(Refusal::TooLong(max_bytes));
            }
            Type::Text { .. } | Type::Name { .. } | Type::Exact => {}
            Type::Json | Type::Jsonb => self.check_json(value)?,
            Type::Date => check_date(text)?,
            Type::Time { decimals, zone } => {
                let time = time::time(text).ok_or(Refusal::Spelling("09:15:00"))?;
                self.check_time(&time, decimals, zone)?;
            }
            Type::Timestamp { decimals, zone } => self.check_timestamp(text, decimals, zone)?,
            Type::DateRange => range_bounds(text).try_for_each(check_date)?,
            Type::TimestampRange(zone) => {
                for bound in range_bounds(text) {
                    self.check_timestamp(bound, MAX_DECIMALS_OF_SECONDS, zone)?;
                }
            }
            Type::Interval => {
                check_interval(text)?;
                self.ask_about(text);
            }
            Type::Money | Type::Compound => self.ask_about(text),
        }
        Ok(Some(value.text.into()))
    }

    fn ask_about(&mut self, text: &str) {
        array::push_quoted(text, &mut self.doubtful);
        self.doubtful.push(',');
    }

    /// Nobody has said that such a column's text means a number, so its spelling must stay.
    fn check_guessed_type(&self, text: &str) -> Result<(), Refusal> {
        match self.kind {
            Type::Numeric { .. } if number::is_number(text.trim_ascii()) => {
                let is_plain = serde_json::from_str::<&serde_json::value::RawValue>(text)
                    .is_ok_and(|number| number.get() == text && !text.contains(['e', 'E']));
                if is_plain { Ok(()) } else { Err(Refusal::TextBecomesNumber) }
            }
            Type::Boolean if !matches!(text, "true" | "false") => Err(Refusal::NoBoolean),
            _ => Ok(()),
        }
    }

    fn check_json(&self, value: Value<'_>) -> Result<(), Refusal> {
        if value.kind == JsonKind::Text && !json::is_document(value.text) {
            return Err(Refusal::NoJson);
        }
        if self.kind == Type::Jsonb
            && let Some(key) = json::repeated_key(value.text)
        {
            return Err(Refusal::RepeatedKey(key));
        }
        Ok(())
    }

    fn check_timestamp(&mut self, text: &str, decimals: usize, zone: Zone) -> Result<(), Refusal> {
        if is_infinite(text) {
            return Ok(());
        }
        let time = time::timestamp(text).ok_or(Refusal::Spelling(TIMESTAMP))?;
        self.check_time(&time, decimals, zone)?;
        if zone == Zone::With && !time.has_zone && self.session_zone == SessionZone::Chosen {
            self.ask_about(text);
        }
        Ok(())
    }

    fn check_time(&self, time: &time::Time, decimals: usize, zone: Zone) -> Result<(), Refusal> {
        if time.decimals > decimals {
            return Err(Refusal::Seconds(decimals));
        }
        match zone {
            Zone::Without if time.has_zone => Err(Refusal::ZoneLost),
            Zone::With if !time.has_zone && self.session_zone == SessionZone::ServerDefault => {
                Err(Refusal::ZoneMissing)
            }
            _ => Ok(()),
        }
    }
}

fn integer(text: &str, max: i64) -> Result<Cow<'_, str>, Refusal> {
    let (integer, spelling) = match text.parse::<i64>() {
        Ok(integer) => (integer, text.into()),
        Err(_) => {
            let integer = number::integer(text)?;
            (integer, integer.to_string().into())
        }
    };
    if (-max - 1..=max).contains(&integer) { Ok(spelling) } else { Err(Refusal::OutOfRange) }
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
fn check_boolean(text: &str) -> Result<(), Refusal> {
    let words = ["true", "false", "t", "f", "yes", "no", "y", "n", "on", "off", "1", "0"];
    if words.iter().any(|word| word.eq_ignore_ascii_case(text)) {
        Ok(())
    } else {
        Err(Refusal::NoBoolean)
    }
}

fn check_date(text: &str) -> Result<(), Refusal> {
    match time::timestamp(text) {
        None if is_infinite(text) => Ok(()),
        None => Err(Refusal::Spelling("2025-03-14")),
        Some(time) if !time.is_midnight => Err(Refusal::TimeOfDay),
        Some(time) if time.has_zone => Err(Refusal::ZoneLost),
        Some(_) => Ok(()),
    }
}

fn check_interval(text: &str) -> Result<(), Refusal> {
    // The server would guess the unit of a bare number.
    if number::is_number(text) {
        return Err(Refusal::Spelling("P1DT2H or as `1 day 2 hours`"));
    }
    for fraction in text.split('.').skip(1) {
        let unit = fraction.trim_start_matches(|digit: char| digit.is_ascii_digit());
        let decimals = fraction[..fraction.len() - unit.len()].trim_end_matches('0').len();
        // The server would round a part of a year to whole months.
        if decimals > 0 && unit.trim_start().starts_with(['y', 'Y']) {
            return Err(Refusal::Spelling("whole years and months"));
        }
        if decimals > MAX_DECIMALS_OF_SECONDS {
            return Err(Refusal::Seconds(MAX_DECIMALS_OF_SECONDS));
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
fn bytes(value: Value<'_>) -> Result<Cow<'_, str>, Refusal> {
    if value.kind != JsonKind::Text {
        return Err(Refusal::NoBase64);
    }
    if value.text.starts_with("\\x") {
        return Ok(value.text.into());
    }
    let digits = b"0123456789abcdef";
    let mut hexadecimal = String::from("\\x");
    for byte in STANDARD.decode(value.text).map_err(|_| Refusal::NoBase64)? {
        hexadecimal.push(digits[usize::from(byte >> 4)].into());
        hexadecimal.push(digits[usize::from(byte & 15)].into());
    }
    Ok(hexadecimal.into())
}
