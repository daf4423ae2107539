//! The keys of a `[[table]]`: its columns, and where each type of document has their values.

use std::collections::BTreeMap;
use std::fmt;
use std::num::NonZeroU8;

use serde::de::value::MapAccessDeserializer;
use serde::{Deserialize, Deserializer, de};
use toml::Spanned;

use crate::values::List;

#[derive(Clone, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct TableDefinition {
    #[cfg_attr(feature = "json-schema", schemars(with = "String"))]
    pub name: Spanned<String>,
    /// Each is a name, with a type after it unless it is text.
    #[cfg_attr(feature = "json-schema", schemars(with = "Vec<String>"))]
    pub columns: Vec<Spanned<String>>,
    /// Where its rows come from.
    #[serde(rename = "source")]
    pub sources: Vec<TableSource>,
}

#[derive(Clone, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct TableSource {
    /// Types of message, such as 835 or ORDERS; or nacha, bai2, camt or ubl.
    pub documents: List<String>,
    /// The loop or segment that makes a row, or `/` for the message.
    #[cfg_attr(feature = "json-schema", schemars(with = "String"))]
    pub each: Spanned<String>,
    /// There is a row only where this has a value.
    #[cfg_attr(feature = "json-schema", schemars(with = "Option<String>"))]
    pub when: Option<Spanned<String>>,
    /// Makes several rows of a segment that repeats a group of elements.
    pub repeat: Option<Repeat>,
    /// Where each column's value stands. A column that is not named is null.
    #[cfg_attr(feature = "json-schema", schemars(with = "BTreeMap<String, PathOrValue>"))]
    pub values: BTreeMap<String, Spanned<ColumnValue>>,
}

#[derive(Clone, Copy, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Repeat {
    /// The position of the group's first element.
    pub from: NonZeroU8,
    /// How many elements the group has.
    pub step: NonZeroU8,
    /// How often the group may stand in the segment.
    pub times: NonZeroU8,
}

#[derive(Clone, Default, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(remote = "Self", deny_unknown_fields)]
pub struct ColumnValue {
    /// Where the value stands.
    pub from: String,
    /// The decimal places of a number that is written without a decimal mark.
    #[serde(default)]
    pub implied_decimals: u8,
    /// Where the currency stands, if the number counts its smallest unit.
    pub currency: Option<String>,
    /// Where the units of a sum's parts stand. The parts are added only if those are equal.
    pub units: Option<String>,
    /// Where the whole stands that a sum's parts divide. The parts are added only if they fit into it.
    pub parts_of: Option<String>,
    /// Where the unit of that whole stands. Parts of another unit are not compared with it.
    pub whole_unit: Option<String>,
    /// What stands between texts that are joined. The default is a blank.
    pub separator: Option<String>,
    /// Each text that another is joined to is first filled up with blanks to this many characters.
    #[serde(default)]
    pub width: u8,
    /// Which day of a period a date column gets.
    #[serde(default)]
    pub period: PeriodEnd,
    /// Each value that the column gets, with the codes that stand for it. They may have `?` and `*`.
    #[serde(default)]
    pub codes: BTreeMap<String, List<String>>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum PeriodEnd {
    #[default]
    First,
    Last,
}

#[cfg(feature = "json-schema")]
#[derive(schemars::JsonSchema)]
#[serde(untagged)]
#[expect(dead_code, reason = "it only describes the two ways to write a value")]
enum PathOrValue {
    Path(String),
    Value(ColumnValue),
}

/// A value that has only `from` may be written as that text.
impl<'de> Deserialize<'de> for ColumnValue {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct PathOrTable;

        impl<'de> de::Visitor<'de> for PathOrTable {
            type Value = ColumnValue;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("a path such as \"CLP04\", or a table with `from`")
            }

            fn visit_str<E>(self, from: &str) -> Result<ColumnValue, E> {
                Ok(ColumnValue { from: from.into(), ..ColumnValue::default() })
            }

            fn visit_map<A: de::MapAccess<'de>>(self, map: A) -> Result<ColumnValue, A::Error> {
                ColumnValue::deserialize(MapAccessDeserializer::new(map))
            }
        }

        deserializer.deserialize_any(PathOrTable)
    }
}
