//! What a copybook leaves open about its file.

use serde::Deserialize;

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum Framing {
    Lines,
    Fixed,
    Rdw,
}

/// Each is detected where it is not stated.
#[derive(Clone, Copy, Default, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct Rdw {
    pub counts_itself: Option<bool>,
    pub little_endian: Option<bool>,
    pub blocks: Option<bool>,
}

/// How much room a table with DEPENDING ON takes.
#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum Occurs {
    Full,
    Compact,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum Floats {
    #[default]
    Ieee,
    Ibm,
}
