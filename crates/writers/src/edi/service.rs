//! The service segments that open and close envelopes, and the values that they hold.
//!
//! Elements and components are counted from 1 here, as in the standards.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use recordmill_core::edi::EnvelopeLevel::{self, Group, Interchange, Message};
use recordmill_core::same_bytes;
use recordmill_definitions::edi::ElementPosition;

use super::position::{position_at, position_of};
use super::settings::{EdiStandard, EdiWriterSettings};

/// A kind of envelope: its two service segments, and which of their elements hold what.
pub(super) struct EnvelopeKind {
    pub header: &'static [u8],
    pub trailer: &'static [u8],
    pub level: EnvelopeLevel,
    /// In the header.
    pub control_number_element: usize,
    /// The header's sender and recipient. Messages have none.
    pub partner_elements: Option<[usize; 2]>,
    /// In the trailer. The other of its first two elements repeats the control number.
    pub count_element: usize,
}

static EDIFACT_ENVELOPES: [EnvelopeKind; 5] = [
    EnvelopeKind {
        header: b"UNB",
        trailer: b"UNZ",
        level: Interchange,
        control_number_element: 5,
        partner_elements: Some([2, 3]),
        count_element: 1,
    },
    EnvelopeKind {
        header: b"UNG",
        trailer: b"UNE",
        level: Group,
        control_number_element: 5,
        partner_elements: Some([2, 3]),
        count_element: 1,
    },
    EnvelopeKind {
        header: b"UNH",
        trailer: b"UNT",
        level: Message,
        control_number_element: 1,
        partner_elements: None,
        count_element: 1,
    },
    EnvelopeKind {
        header: b"UIB",
        trailer: b"UIZ",
        level: Interchange,
        control_number_element: 2,
        partner_elements: Some([6, 7]),
        count_element: 2,
    },
    EnvelopeKind {
        header: b"UIH",
        trailer: b"UIT",
        level: Message,
        control_number_element: 2,
        partner_elements: None,
        count_element: 2,
    },
];

static X12_ENVELOPES: [EnvelopeKind; 3] = [
    EnvelopeKind {
        header: b"ISA",
        trailer: b"IEA",
        level: Interchange,
        control_number_element: 13,
        partner_elements: Some([6, 8]),
        count_element: 1,
    },
    EnvelopeKind {
        header: b"GS",
        trailer: b"GE",
        level: Group,
        control_number_element: 6,
        partner_elements: Some([2, 3]),
        count_element: 1,
    },
    EnvelopeKind {
        header: b"ST",
        trailer: b"SE",
        level: Message,
        control_number_element: 2,
        partner_elements: None,
        count_element: 1,
    },
];

impl EnvelopeKind {
    /// The kinds that a standard has. The batch ones come first, in the order of their levels.
    #[inline]
    fn all(standard: EdiStandard) -> &'static [Self] {
        match standard {
            EdiStandard::Edifact => &EDIFACT_ENVELOPES,
            EdiStandard::X12 => &X12_ENVELOPES,
        }
    }

    /// The kind that is written at `level` when a record brings no header of its own.
    pub fn for_level(standard: EdiStandard, level: EnvelopeLevel) -> &'static Self {
        &Self::all(standard)[level as usize]
    }

    /// The kind whose header or trailer `tag` is.
    #[inline]
    pub fn for_tag(standard: EdiStandard, tag: &[u8]) -> Option<&'static Self> {
        // The first letter rules out most segments.
        if !matches!(tag, [b'U' | b'I' | b'G' | b'S', ..]) {
            return None;
        }
        Self::all(standard)
            .iter()
            .find(|kind| same_bytes(kind.header, tag) || same_bytes(kind.trailer, tag))
    }

    /// The kinds of interchanges and groups.
    pub fn above_messages(standard: EdiStandard) -> impl Iterator<Item = &'static Self> {
        Self::all(standard).iter().filter(|kind| kind.level < Message)
    }

    /// Whether it is of interactive EDIFACT, where control numbers and counts are optional.
    pub fn is_interactive(&self) -> bool {
        self.header.starts_with(b"UI")
    }
}

/// The values of a header or trailer. None of them is empty.
#[derive(Clone)]
pub(super) struct ServiceValues {
    pub kind: &'static EnvelopeKind,
    values: BTreeMap<ElementPosition, Vec<u8>>,
    /// Whether this header passes through as it was sent: unmapped, with its own control number.
    pub is_from_sender: bool,
}

impl ServiceValues {
    pub fn empty(kind: &'static EnvelopeKind) -> Self {
        Self { kind, values: BTreeMap::new(), is_from_sender: false }
    }

    /// Takes those of `fields` that are keys of `tag`, which is the header or trailer of `kind`.
    pub fn from_fields<'a>(
        kind: &'static EnvelopeKind,
        tag: &[u8],
        fields: impl Iterator<Item = (&'a [u8], &'a [u8])>,
    ) -> Self {
        let values = fields
            .filter(|(_, value)| !value.is_empty())
            .filter_map(|(key, value)| Some((position_of(tag, key)?, value.into())))
            .collect();
        Self { kind, values, is_from_sender: false }
    }

    /// The values in the order of their positions.
    pub fn iter(&self) -> impl Iterator<Item = (ElementPosition, &[u8])> {
        self.values.iter().map(|(&position, value)| (position, &value[..]))
    }

    pub fn is_empty(&self) -> bool {
        self.values.is_empty()
    }

    /// An absent value is empty.
    pub fn get(&self, element: usize, component: usize) -> &[u8] {
        self.values.get(&position_at(element, component)).map_or(&[], Vec::as_slice)
    }

    /// Sets an element's first component, and returns what it was.
    pub fn replace(&mut self, element: usize, value: Vec<u8>) -> Vec<u8> {
        self.values.insert(position_at(element, 1), value).unwrap_or_default()
    }

    /// Removes an element's first component.
    pub fn remove(&mut self, element: usize) {
        self.values.remove(&position_at(element, 1));
    }

    /// Sets a value, unless there is one already.
    pub fn fill(&mut self, element: usize, component: usize, value: impl Into<Vec<u8>>) {
        if let Entry::Vacant(entry) = self.values.entry(position_at(element, component)) {
            let value = value.into();
            if !value.is_empty() {
                entry.insert(value);
            }
        }
    }

    /// Fills this header's gaps from those of `fields` that are its keys.
    pub fn fill_from<'a>(&mut self, fields: impl Iterator<Item = (&'a [u8], &'a [u8])>) {
        for (position, value) in Self::from_fields(self.kind, self.kind.header, fields).values {
            self.values.entry(position).or_insert(value);
        }
    }

    /// Fills this header's gaps from the profile. Call it once, after all the record's values are
    /// there, since it also decides [`is_from_sender`](Self::is_from_sender).
    pub fn fill_from_profile(&mut self, settings: &EdiWriterSettings) {
        let has_control_number = !self.get(self.kind.control_number_element, 1).is_empty();
        self.is_from_sender = has_control_number && !settings.is_mapped;
        let defaults = settings.envelope_defaults.iter();
        self.fill_from(defaults.map(|default| (&default.name[..], &default.value[..])));
    }

    /// Whether a counter replaces this header's control number.
    pub fn is_renumbered(&self, settings: &EdiWriterSettings) -> bool {
        settings.renumber && self.kind.level < Message
    }
}

/// The versions of EDIFACT's syntax, as far as their headers differ.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum SyntaxVersion {
    One,
    TwoOrThree,
    Four,
}

impl SyntaxVersion {
    /// The version that a UNB names. Without one, it is the version that allows most.
    pub fn of(unb: Option<&ServiceValues>) -> Self {
        match unb.map(|unb| unb.get(1, 2)) {
            Some(b"1") => Self::One,
            Some(b"2" | b"3") => Self::TwoOrThree,
            _ => Self::Four,
        }
    }
}

/// Whether this GS is of a version before 4010, whose dates have no century.
pub(super) fn gs_has_short_date(gs: &ServiceValues, isa: Option<&ServiceValues>) -> bool {
    let gs08 = gs.get(8, 1);
    let version = match isa {
        Some(isa) if !gs08.starts_with(b"00") => isa.get(12, 1),
        _ => gs08,
    };
    version.starts_with(b"00") && version < &b"004"[..]
}

/// Whether this ISA is of a version in which ISA11 is the repetition separator.
pub(super) fn isa_has_repetitions(isa: &ServiceValues) -> bool {
    isa.get(12, 1) >= &b"00402"[..]
}
