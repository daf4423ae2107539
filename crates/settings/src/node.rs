//! A layout's nodes, as they are written.

use std::fmt;
use std::num::NonZeroU32;

use serde::de::{self, value::MapAccessDeserializer};
use serde::{Deserialize, Deserializer};
use toml::Spanned;

use crate::List;
use recordmill_core::decimal::DecimalMark;

#[derive(Clone, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Node {
    #[cfg_attr(feature = "json-schema", schemars(with = "String"))]
    pub name: Spanned<String>,
    #[cfg_attr(feature = "json-schema", schemars(with = "Option<String>"))]
    pub parent: Option<Spanned<String>>,
    /// Which lines it takes.
    #[serde(default, rename = "match")]
    pub matches: List<Match>,
    #[serde(default)]
    #[cfg_attr(feature = "json-schema", schemars(with = "Vec<crate::json_schema::NameOrField>"))]
    pub fields: Vec<Spanned<Field>>,
    /// Entering it starts a record.
    #[serde(default)]
    pub new_record: bool,
    pub active: Option<bool>,
    /// Its name in records, if that is another.
    pub tag: Option<String>,
    /// How often it must stand under one parent. The default is 1 for a trailer, else 0.
    pub min: Option<u64>,
    pub max: Option<u64>,
    /// A writer repeats it until the lines are a multiple of this.
    pub fill_to: Option<NonZeroU32>,
    /// The node to some of whose lines it gives other fields.
    #[cfg_attr(feature = "json-schema", schemars(with = "Option<String>"))]
    pub variant_of: Option<Spanned<String>>,
    /// A field of an earlier line that must fit for a variant to apply.
    pub when: Option<Condition>,
    /// The fields of its node in whose place a variant's own stand.
    #[serde(default)]
    pub replaces: List<String>,
}

/// Tests that must all hold.
#[derive(Clone, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Match {
    pub at: Option<NonZeroU32>,
    pub equals: Option<String>,
    pub starts: Option<String>,
    pub ends: Option<String>,
    pub contains: Option<String>,
    pub not_equals: Option<String>,
    pub not_starts: Option<String>,
    pub regex: Option<String>,
    pub and: Option<Box<Match>>,
}

#[derive(Clone, Default, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(remote = "Self", deny_unknown_fields)]
pub struct Field {
    pub name: String,
    pub width: Option<NonZeroU32>,
    #[serde(default, rename = "type")]
    pub kind: FieldType,
    /// Decimal places that are implied.
    pub scale: Option<u8>,
    pub sign: Option<Sign>,
    pub decimal_mark: Option<DecimalMark>,
    /// The pictures of a date.
    #[serde(default)]
    pub format: List<String>,
    #[serde(default)]
    pub new_record: bool,
    #[serde(default)]
    pub usage: Usage,
    /// Takes the rest of the line.
    #[serde(default)]
    pub rest: bool,
    /// Takes as many cells as an earlier field says.
    pub repeat: Option<Repeat>,
    /// What it says of the lines under its own.
    pub announces: Option<Announces>,
    /// A regex that a value must fit to be written.
    pub pattern: Option<String>,
    /// The nodes that it counts.
    #[serde(default)]
    pub count: List<String>,
    pub per: Option<NonZeroU32>,
    /// The fields that it sums up.
    #[serde(default)]
    pub sum: List<String>,
    /// The fields whose hash total it is.
    #[serde(default)]
    pub hash: List<String>,
    #[serde(rename = "where")]
    pub condition: Option<Condition>,
    pub same_as: Option<String>,
    pub check_digit: Option<CheckDigit>,
    pub default: Option<String>,
    pub align: Option<Align>,
    pub pad: Option<char>,
}

/// A field, and a regex that its text must fit.
#[derive(Clone, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Condition {
    pub field: String,
    pub regex: String,
}

#[derive(Clone, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct CheckDigit {
    pub of: String,
    pub weights: Vec<u8>,
}

#[derive(Clone, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Repeat {
    /// The field that holds the number of repetitions.
    pub count: String,
    /// The cells of one repetition, if more than one.
    pub cells: Option<NonZeroU32>,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum Announces {
    /// How many there are.
    Count,
    /// 1 if there is any, else 0.
    Any,
    /// A number that there are at least.
    Least,
}

/// How a number is stored.
#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum Usage {
    #[default]
    Display,
    Packed,
    Binary,
    Unsigned,
    Float,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum Align {
    Left,
    Right,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum FieldType {
    #[default]
    Text,
    Integer,
    Decimal,
    Date,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum Sign {
    Leading,
    Trailing,
    Overpunch,
    /// The number is never negative.
    None,
}

/// By hand, since an untagged enum would hide which key of the table is wrong.
impl<'de> Deserialize<'de> for Field {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct NameOrTable;

        impl<'de> de::Visitor<'de> for NameOrTable {
            type Value = Field;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("a name, or a table such as { name = \"sku\", width = 8 }")
            }

            fn visit_str<E: de::Error>(self, name: &str) -> Result<Field, E> {
                Ok(Field { name: name.into(), ..Field::default() })
            }

            fn visit_map<A: de::MapAccess<'de>>(self, table: A) -> Result<Field, A::Error> {
                Field::deserialize(MapAccessDeserializer::new(table))
            }
        }

        deserializer.deserialize_any(NameOrTable)
    }
}
