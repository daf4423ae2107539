//! Which parts of a record a mapping reads. Reading checks the other parts too, but may leave them
//! out of the record's text.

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
    Only(Vec<String>),
}

impl Projection {
    /// A projection that reads nothing, to which parts can be added. The default reads everything.
    pub const NOTHING: Self = Self {
        fields: KeySet::Only(Vec::new()),
        envelope_fields: KeySet::Only(Vec::new()),
        envelope_segments: EnvelopeSegments::None,
        finds_loops: false,
    };
}

impl KeySet {
    pub fn insert(&mut self, key: &str) {
        if !self.contains(key.as_bytes())
            && let Self::Only(keys) = self
        {
            keys.push(key.into());
        }
    }

    #[inline]
    pub fn contains(&self, key: &[u8]) -> bool {
        match self {
            Self::All => true,
            Self::Only(keys) => keys.iter().any(|known| crate::same_bytes(known.as_bytes(), key)),
        }
    }
}

/// What a mapping reads of each of the two shapes of record that decoders can trim.
#[derive(Default)]
pub struct Projections {
    /// The columns of a table without a layout.
    pub rows: KeySet,
    /// The parts of an EDI message or an IDoc.
    pub segments: Projection,
}
