//! What is gathered about a received interchange, group or message until it can be answered.

use std::collections::BTreeMap;

use recordmill_store::Spool;

use super::fault::ReportedFault;

/// A service segment's values, by keys such as `UNB02_2`.
pub(super) type ElementsByKey = BTreeMap<String, String>;

pub(super) struct ReceivedEnvelope {
    pub header: ElementsByKey,
    /// Empty if the trailer is missing.
    pub trailer: ElementsByKey,
    /// Its own faults, without those of the envelopes inside it.
    pub faults: Vec<ReportedFault>,
    /// Whether it is rejected even if it has no fault.
    pub is_refused: bool,
    /// The segments that answer the envelopes inside it, each with a comma before it.
    pub answers: Spool,
    pub contents: ContentCounts,
}

/// Counts of what an envelope holds. Each standard keeps those that its answers need.
#[derive(Default)]
pub(super) struct ContentCounts {
    /// In EDIFACT, all messages. In an X12 group, those that are no acknowledgements.
    pub messages: u64,
    /// In an X12 group, the messages without a fault.
    pub accepted_messages: u64,
    /// In EDIFACT, the messages that are no acknowledgements, and so get a UCM.
    pub answered_messages: u64,
    /// In an X12 interchange, the groups of acknowledgements.
    pub acknowledgement_groups: u64,
    /// In an X12 interchange, all other groups.
    pub business_groups: u64,
}

impl ReceivedEnvelope {
    /// `header` is a JSON object, and `answers` must be empty.
    pub fn new(header: &str, answers: Spool) -> Self {
        Self {
            header: serde_json::from_str(header).unwrap_or_default(),
            trailer: ElementsByKey::new(),
            faults: Vec::new(),
            is_refused: false,
            answers,
            contents: ContentCounts::default(),
        }
    }

    /// A value of the header or the trailer. One that is absent is empty.
    pub fn get(&self, key: &str) -> &str {
        self.header.get(key).or(self.trailer.get(key)).map_or("", String::as_str)
    }

    /// A component of the element `key`, counted from 1.
    pub fn component(&self, key: &str, component: usize) -> &str {
        if component == 1 { self.get(key) } else { self.get(&format!("{key}_{component}")) }
    }

    pub fn is_x12(&self) -> bool {
        ["ISA01", "ISA13", "GS01", "ST01"].iter().any(|key| self.header.contains_key(*key))
    }

    pub fn is_accepted(&self) -> bool {
        self.faults.is_empty() && !self.is_refused
    }

    pub fn close(&mut self, trailer: &str, faults: Vec<ReportedFault>) {
        self.trailer = serde_json::from_str(trailer).unwrap_or_default();
        self.faults = faults;
    }
}

/// Whether messages of this type are acknowledgements. Those are never acknowledged in turn.
pub fn is_acknowledgement(message_type: &str) -> bool {
    matches!(message_type, "997" | "999" | "CONTRL")
}
