//! The keys of a layout. Each `[[node]]` describes one kind of line, and its fields.

use std::fmt;
use std::num::NonZeroU32;

use recordmill_core::decimal::DecimalMark;
use serde::de;
use serde::de::value::MapAccessDeserializer;
use serde::{Deserialize, Deserializer};
use toml::Spanned;

use crate::values::List;

#[derive(Clone, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Node {
    #[cfg_attr(feature = "json-schema", schemars(with = "String"))]
    pub name: Spanned<String>,
    #[cfg_attr(feature = "json-schema", schemars(with = "Option<String>"))]
    pub parent: Option<Spanned<String>>,
    /// Which lines belong to this node.
    #[serde(default, rename = "match")]
    pub matches: List<Match>,
    #[serde(default)]
    #[cfg_attr(feature = "json-schema", schemars(with = "Vec<NameOrField>"))]
    pub fields: Vec<Spanned<Field>>,
    /// Whether each of its lines starts a record.
    #[serde(default)]
    pub new_record: bool,
    pub active: Option<bool>,
    /// Its name in records, if that differs from `name`.
    pub tag: Option<String>,
    /// How often it must stand under one parent. The default is 1 for a trailer, else 0.
    pub min: Option<u64>,
    pub max: Option<u64>,
    /// A writer repeats this line until the number of lines is a multiple of this.
    pub fill_to: Option<NonZeroU32>,
    /// The node of which this is a variant. A variant gives some lines of that node other fields.
    #[cfg_attr(feature = "json-schema", schemars(with = "Option<String>"))]
    pub variant_of: Option<Spanned<String>>,
    /// A field of an earlier line that must match for this variant to apply.
    pub when: Option<Condition>,
    /// The fields of the original node that this variant's fields replace.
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
    /// Its first position in fixed-length text, from 1. Without it, it follows the field before it.
    pub start: Option<u32>,
    pub width: Option<NonZeroU32>,
    #[serde(default, rename = "type")]
    pub kind: FieldType,
    /// Decimal places that are implied.
    pub scale: Option<u8>,
    pub sign: Option<Sign>,
    pub decimal_mark: Option<DecimalMark>,
    /// The formats of a date, such as DD.MM.YYYY.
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
    /// What its value says about the number of lines under its own.
    pub announces: Option<Announces>,
    /// What a writer numbers the field's lines within.
    pub sequence: Option<Sequence>,
    /// Whether a text of fixed length keeps the blanks at its start.
    #[serde(default)]
    pub keep_leading_blanks: bool,
    /// A regex that a value must match to be written.
    pub pattern: Option<String>,
    /// The nodes whose lines this field counts.
    #[serde(default)]
    pub count: List<String>,
    pub per: Option<NonZeroU32>,
    /// The fields whose sum this field holds.
    #[serde(default)]
    pub sum: List<String>,
    /// The fields whose hash total this field holds.
    #[serde(default)]
    pub hash: List<String>,
    #[serde(rename = "where")]
    pub condition: Option<Condition>,
    pub same_as: Option<String>,
    pub check_digit: Option<CheckDigit>,
    pub default: Option<String>,
    pub align: Option<Align>,
    pub pad: Option<char>,
    /// It stands for the positions that the `start` of the next field passes over.
    #[serde(skip)]
    pub is_gap: bool,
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
    /// How many lines there are.
    Count,
    /// 1 if there is any line, else 0.
    Any,
    /// A lower bound for the number of lines.
    Least,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum Sequence {
    /// All lines of the file count.
    File,
    /// The node's own lines under their parent count.
    Parent,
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

/// Stands for a [`Field`] in the JSON Schema, where a bare name is allowed too.
#[cfg(feature = "json-schema")]
pub(crate) enum NameOrField {}

/// A field is a name or a table. An untagged enum would hide which key of the table is wrong.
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
                // This is the derived function, which `remote = "Self"` makes an inherent one.
                Field::deserialize(MapAccessDeserializer::new(table))
            }
        }

        deserializer.deserialize_any(NameOrTable)
    }
}
