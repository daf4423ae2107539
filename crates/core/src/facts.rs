//! What a parser learns about its input, for the report.

use std::collections::BTreeMap;
use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

/// EDIFACT and X12 headers and segments that were read, rejected or not.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Counts {
    /// UNB, UIB or ISA headers.
    pub interchanges: u64,
    /// UNG or GS headers.
    pub groups: u64,
    /// UNH, UIH or ST headers.
    pub messages: u64,
    /// All segments, those of the envelopes included. UNA does not count.
    pub segments: u64,
}

impl Counts {
    /// Corrects a fork's counts, which began at the guess `start`, to begin at `actual_start`.
    #[doc(hidden)]
    pub fn moved(self, start: Self, actual_start: Self) -> Self {
        Self {
            interchanges: self.interchanges - start.interchanges + actual_start.interchanges,
            groups: self.groups - start.groups + actual_start.groups,
            messages: self.messages - start.messages + actual_start.messages,
            segments: self.segments - start.segments + actual_start.segments,
        }
    }
}

impl AddAssign for Counts {
    fn add_assign(&mut self, other: Self) {
        self.interchanges += other.interchanges;
        self.groups += other.groups;
        self.messages += other.messages;
        self.segments += other.segments;
    }
}

/// Who sent an interchange or IDoc, and to whom.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Partners {
    /// The sender's identifier.
    pub sender: String,
    /// The recipient's identifier.
    pub recipient: String,
}

/// Counts by name. The input chooses the names, so their number and length are bounded: those
/// past a bound are counted together as `(others)`.
#[derive(Clone, Debug, Default)]
pub struct NameCounts(pub BTreeMap<String, u64>);

impl NameCounts {
    const MAX_NAMES: usize = 500;
    const MAX_NAME_LEN: usize = 200;

    pub fn add(&mut self, name: &str, count: u64) {
        if let Some(sum) = self.0.get_mut(name) {
            *sum += count;
        } else if count > 0 {
            let fits = self.0.len() < Self::MAX_NAMES && name.len() <= Self::MAX_NAME_LEN;
            let key = if fits { name } else { "(others)" };
            *self.0.entry(key.into()).or_default() += count;
        }
    }

    pub fn merge(&mut self, other: &NameCounts) {
        for (name, &count) in &other.0 {
            self.add(name, count);
        }
    }
}

/// What a framer reports once it has read the whole input.
#[derive(Clone, Debug, Default)]
pub struct InputFacts {
    /// The character set, if the document type decodes text itself.
    pub encoding: Option<&'static str>,
    /// The first delimiters that the input uses, by role.
    pub delimiters: BTreeMap<String, String>,
    pub columns: Vec<String>,
    pub partners: Vec<Partners>,
    pub counts: Option<Counts>,
    /// Messages or IDocs by type, or lines by node.
    pub types: NameCounts,
    /// The parts of the input that the record rule puts in no record.
    pub left_out: NameCounts,
    /// Lines that were skipped, by reason.
    pub skipped: NameCounts,
}

impl InputFacts {
    const MAX_PARTNERS: usize = 20;

    /// Whether [`Self::add_later`] gives the facts that one framer would have collected. Past the
    /// limit on names it may not, since only the names that come first are kept.
    pub fn has_room_for(&self, later: &Self) -> bool {
        let fits = |own: &NameCounts, later: &NameCounts| {
            own.0.len() + later.0.len() < NameCounts::MAX_NAMES
        };
        fits(&self.types, &later.types) && fits(&self.left_out, &later.left_out)
    }

    /// Adds what has been counted in the next stretch of the input.
    pub fn add_later(&mut self, later: &Self) {
        self.types.merge(&later.types);
        self.left_out.merge(&later.left_out);
        self.skipped.merge(&later.skipped);
        for pair in &later.partners {
            self.add_partners(&pair.sender, &pair.recipient);
        }
    }

    /// Adds a pair of partners, unless it is known or the list is full.
    pub fn add_partners(&mut self, sender: &str, recipient: &str) {
        let is_same = |pair: &Partners| pair.sender == sender && pair.recipient == recipient;
        if self.partners.len() < Self::MAX_PARTNERS && !self.partners.iter().any(is_same) {
            self.partners.push(Partners { sender: sender.into(), recipient: recipient.into() });
        }
    }
}
