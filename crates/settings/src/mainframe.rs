//! The keys for what a copybook does not say about its file.

use serde::Deserialize;

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum Framing {
    Lines,
    Fixed,
    Rdw,
}

/// How record descriptor words are written. Whatever is not stated is detected.
#[derive(Clone, Copy, Default, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct Rdw {
    /// Whether a record's length includes the four bytes of its descriptor.
    pub counts_itself: Option<bool>,
    pub little_endian: Option<bool>,
    /// Whether the records stand in blocks, each with a descriptor of its own.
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
