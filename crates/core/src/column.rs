//! The types of a table's columns, and what is known of the columns before the first row.

use std::collections::HashMap;
use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// The most digits of a decimal column. They fit in 128 bits.
pub const MAX_PRECISION: u8 = 38;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum ColumnType {
    Text,
    Boolean,
    /// 64 bits, with a sign.
    Integer,
    /// `precision` digits, of which `scale` stand after the point.
    Decimal {
        precision: u8,
        scale: u8,
    },
    Double,
    Date,
    /// A date and a time of day in microseconds, without a zone.
    Timestamp,
    /// A moment, which text gives with its offset.
    TimestampWithZone,
}

/// The first name of each type is the one that is shown.
const NAMES: [(&str, ColumnType); 14] = [
    ("text", ColumnType::Text),
    ("string", ColumnType::Text),
    ("varchar", ColumnType::Text),
    ("boolean", ColumnType::Boolean),
    ("bool", ColumnType::Boolean),
    ("integer", ColumnType::Integer),
    ("int", ColumnType::Integer),
    ("bigint", ColumnType::Integer),
    ("double", ColumnType::Double),
    ("float", ColumnType::Double),
    ("date", ColumnType::Date),
    ("timestamp", ColumnType::Timestamp),
    ("datetime", ColumnType::Timestamp),
    ("timestamptz", ColumnType::TimestampWithZone),
];

impl ColumnType {
    /// The type of exact numbers about which nothing more is declared.
    pub const DECIMAL: Self = Self::Decimal { precision: MAX_PRECISION, scale: 9 };

    /// [`Self::DECIMAL`], or one with more places if it needs them.
    pub fn decimal_with_places(places: usize) -> Self {
        Self::Decimal {
            precision: MAX_PRECISION,
            scale: places.clamp(9, MAX_PRECISION.into()) as u8,
        }
    }

    pub fn is_number(self) -> bool {
        matches!(self, Self::Integer | Self::Decimal { .. } | Self::Double)
    }

    pub fn is_temporal(self) -> bool {
        matches!(self, Self::Date | Self::Timestamp | Self::TimestampWithZone)
    }

    /// The type for a column that has values of both, unless they have nothing in common.
    pub fn common(self, other: Self) -> Option<Self> {
        match (self, other) {
            _ if self == other => Some(self),
            (Self::Double, number) | (number, Self::Double) if number.is_number() => {
                Some(Self::Double)
            }
            (Self::Integer, number) | (number, Self::Integer) if number.is_number() => Some(number),
            (Self::Decimal { scale: a, .. }, Self::Decimal { scale: b, .. }) => {
                Some(Self::decimal_with_places(a.max(b).into()))
            }
            (Self::Date, Self::Timestamp) | (Self::Timestamp, Self::Date) => Some(Self::Timestamp),
            _ => None,
        }
    }
}

#[derive(Debug, thiserror::Error)]
#[error(
    "`{0}` is no column type; write text, boolean, integer, double, date, timestamp, timestamptz, \
     or decimal(18,2) with up to {MAX_PRECISION} digits"
)]
pub struct UnknownColumnType(String);

impl FromStr for ColumnType {
    type Err = UnknownColumnType;

    fn from_str(written: &str) -> Result<Self, Self::Err> {
        let name = written.to_ascii_lowercase().replace(' ', "");
        let named =
            NAMES.iter().find(|(known, _)| *known == name).map(|&(_, column_type)| column_type);
        named.or_else(|| parse_decimal(&name)).ok_or_else(|| UnknownColumnType(written.into()))
    }
}

fn parse_decimal(name: &str) -> Option<ColumnType> {
    let size = name.strip_prefix("decimal").or_else(|| name.strip_prefix("numeric"))?;
    if size.is_empty() {
        return Some(ColumnType::DECIMAL);
    }
    let size = size.strip_prefix('(')?.strip_suffix(')')?;
    let (precision, scale) = size.split_once(',').unwrap_or((size, "0"));
    let precision = precision.parse().ok().filter(|digits| (1..=MAX_PRECISION).contains(digits))?;
    let scale = scale.parse().ok().filter(|&scale| scale <= precision)?;
    Some(ColumnType::Decimal { precision, scale })
}

impl TryFrom<String> for ColumnType {
    type Error = UnknownColumnType;

    fn try_from(written: String) -> Result<Self, Self::Error> {
        written.parse()
    }
}

impl From<ColumnType> for String {
    fn from(column_type: ColumnType) -> Self {
        column_type.to_string()
    }
}

impl fmt::Display for ColumnType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Self::Decimal { precision, scale } = self {
            return write!(f, "decimal({precision},{scale})");
        }
        f.write_str(NAMES.iter().find(|(_, known)| known == self).map_or("", |(name, _)| name))
    }
}

/// What a mapping, a layout or a database says of a value's type. Any value may also be null.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum TypeHint {
    #[default]
    Open,
    Known(ColumnType),
    /// It has this type unless the data proves otherwise. `.a + .b` is a number, or else text.
    Likely(ColumnType),
}

impl TypeHint {
    pub fn column_type(self) -> Option<ColumnType> {
        match self {
            Self::Open => None,
            Self::Known(column_type) | Self::Likely(column_type) => Some(column_type),
        }
    }

    /// The hint for a value that may come from either.
    pub fn or(self, other: Self) -> Self {
        let Some((a, b)) = self.column_type().zip(other.column_type()) else { return Self::Open };
        let are_known = matches!((self, other), (Self::Known(_), Self::Known(_)));
        match a.common(b) {
            Some(common) if are_known => Self::Known(common),
            Some(common) => Self::Likely(common),
            // A column of mixed values is text, whichever of them happen to occur.
            None if are_known => Self::Known(ColumnType::Text),
            None => Self::Open,
        }
    }
}

/// What is known of a table before its first row.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ExpectedColumns {
    /// The columns that a table without rows has.
    pub names: Vec<String>,
    /// Whether every row has just these columns, in this order.
    pub is_complete: bool,
    /// The hints by column name. In a name, [`Self::ANY_ITEM`] stands for any index of a list.
    pub hints: HashMap<String, TypeHint>,
    /// Whether a column without a hint may hold decimals that happen to be whole.
    pub may_hide_decimals: bool,
}

impl ExpectedColumns {
    pub const ANY_ITEM: &str = "[]";
    pub const ANY_SEGMENT: &str = "segments.[].";

    pub fn hint(&self, name: &str) -> TypeHint {
        if let Some(&hint) = self.hints.get(name) {
            return hint;
        }
        let is_index = |part: &str| part.bytes().all(|byte| byte.is_ascii_digit());
        let parts: Vec<_> = name
            .split('.')
            .map(|part| if is_index(part) { Self::ANY_ITEM } else { part })
            .collect();
        let mut pattern = parts.join(".");
        // A layout's field has its type at any depth of segments.
        let nested_segments = Self::ANY_SEGMENT.repeat(2);
        while !self.hints.contains_key(&pattern) && pattern.contains(&nested_segments) {
            pattern = pattern.replace(&nested_segments, Self::ANY_SEGMENT);
        }
        self.hints.get(&pattern).copied().unwrap_or_default()
    }

    /// The columns of records that are written as they are.
    pub fn of_records(shape: &RecordShape) -> Self {
        let mut columns = Self::default();
        match shape {
            RecordShape::Unknown => {}
            RecordShape::Row(types) => {
                columns.names = types.declared.iter().map(|(name, _)| name.clone()).collect();
                columns.is_complete = types.others == OtherFields::Absent;
                columns.add_fields("", types);
            }
            RecordShape::Segments(types) => columns.add_fields(Self::ANY_SEGMENT, types),
        }
        columns
    }

    pub fn add_fields(&mut self, prefix: &str, types: &FieldTypes) {
        self.hints
            .extend(types.declared.iter().map(|(name, hint)| (format!("{prefix}{name}"), *hint)));
    }
}

/// What an input's type and layout say of its records.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum RecordShape {
    #[default]
    Unknown,
    /// An object of fields.
    Row(FieldTypes),
    /// An object with `segments`, which are objects of fields and may have `segments` too.
    Segments(FieldTypes),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FieldTypes {
    /// The fields that hold a plain value. A nested one is named as its column is.
    pub declared: Vec<(String, TypeHint)>,
    pub others: OtherFields,
}

/// What a field holds that is not declared.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OtherFields {
    /// There is no such field.
    Absent,
    Text,
    Anything,
}

impl FieldTypes {
    pub const ALL_TEXT: Self = Self { declared: Vec::new(), others: OtherFields::Text };
}
