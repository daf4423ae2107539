//! Which parts of a record a mapping reads. Reading checks the other parts too, but may leave them
//! out of the record's text.

use std::collections::BTreeSet;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Projection {
    /// The fields of rows and segments.
    pub fields: KeySet,
    /// The fields that stand directly in `envelope`.
    pub envelope_fields: KeySet,
    pub envelope_segments: EnvelopeSegments,
    /// Whether the mapping finds loops by a schema, which reads the segments' qualifiers.
    pub finds_loops: bool,
}

/// Which of the segments above a loop are read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum EnvelopeSegments {
    None,
    /// Only the message's header, which names its schema.
    Header,
    #[default]
    All,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum KeySet {
    #[default]
    All,
    Only(BTreeSet<String>),
}

impl Projection {
    /// The default is everything. This is where a list of the parts that are read begins.
    pub const NOTHING: Self = Self {
        fields: KeySet::Only(BTreeSet::new()),
        envelope_fields: KeySet::Only(BTreeSet::new()),
        envelope_segments: EnvelopeSegments::None,
        finds_loops: false,
    };
}

impl KeySet {
    pub fn insert(&mut self, key: &str) {
        if let Self::Only(keys) = self {
            keys.insert(key.into());
        }
    }

    pub fn contains(&self, key: &str) -> bool {
        match self {
            Self::All => true,
            Self::Only(keys) => keys.contains(key),
        }
    }
}
