//! What a parser learns about its input, for the report.

use std::collections::BTreeMap;

use serde::Serialize;

/// EDIFACT and X12 headers and segments that were read, rejected or not.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, serde::Deserialize)]
#[non_exhaustive]
pub struct Counts {
    /// UNB, UIB or ISA headers.
    pub interchanges: u64,
    /// UNG or GS headers.
    pub groups: u64,
    /// UNH, UIH or ST headers.
    pub messages: u64,
    /// All segments, those of the envelopes included. UNA is none.
    pub segments: u64,
}

impl std::ops::AddAssign for Counts {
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

/// Counts by name, in bounded memory whatever names the input holds.
#[derive(Clone, Debug, Default)]
pub struct NameCounts(pub BTreeMap<String, u64>);

impl NameCounts {
    const MOST_NAMES: usize = 500;
    const LONGEST_NAME: usize = 200;

    pub fn add(&mut self, name: &str, count: u64) {
        if let Some(sum) = self.0.get_mut(name) {
            *sum += count;
        } else if count > 0 {
            let fits = self.0.len() < Self::MOST_NAMES && name.len() <= Self::LONGEST_NAME;
            *self.0.entry(if fits { name } else { "(others)" }.into()).or_default() += count;
        }
    }

    pub fn merge(&mut self, other: &NameCounts) {
        other.0.iter().for_each(|(name, &count)| self.add(name, count));
    }
}

#[derive(Clone, Debug, Default)]
pub struct InputFacts {
    /// Set by a type that decodes text itself.
    pub encoding: Option<&'static str>,
    /// The first ones that the input uses, by role.
    pub delimiters: BTreeMap<String, String>,
    pub columns: Vec<String>,
    pub partners: Vec<Partners>,
    pub counts: Option<Counts>,
    /// Messages or IDocs by type, or lines by node.
    pub types: NameCounts,
    /// What stands in no record because of the record rule.
    pub left_out: NameCounts,
    /// Lines that were passed over, by reason.
    pub skipped: NameCounts,
}

impl InputFacts {
    const MOST_PARTNERS: usize = 20;

    pub fn add_partners(&mut self, sender: &str, recipient: &str) {
        let same = |pair: &Partners| pair.sender == sender && pair.recipient == recipient;
        if self.partners.len() < Self::MOST_PARTNERS && !self.partners.iter().any(same) {
            self.partners.push(Partners { sender: sender.into(), recipient: recipient.into() });
        }
    }
}
