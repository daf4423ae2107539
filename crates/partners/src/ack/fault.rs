//! A fault, with all that an acknowledgement may say about it.

use recordmill_core::{Code, FaultDetail, SchemaFinding};
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub(super) struct ReportedFault {
    pub code: Code,
    /// The tag of its segment. It is empty if the fault is of no segment.
    pub tag: String,
    /// The segment's position in its message, from 1. It is 0 if there is none.
    pub position: u64,
    pub finding: SchemaFinding,
    /// In X12, the loop that it stands in.
    pub loop_name: String,
    #[serde(skip)]
    pub unit: Option<BusinessUnit>,
    /// It is filled in when the message ends.
    pub identifier: Option<UnitIdentifier>,
}

impl ReportedFault {
    /// A fault whose loop and business unit are still to be filled in.
    pub fn new(code: Code, detail: &FaultDetail) -> Self {
        let mut finding = detail.finding.as_deref().cloned().unwrap_or_default();
        // Faults in the ISA name their element, but have no finding with its number.
        if let Some(number) = detail.element.as_ref().and_then(|name| name.strip_prefix("ISA")) {
            finding.element = number.parse().unwrap_or(0);
        }
        Self {
            code,
            tag: detail.segment.clone().unwrap_or_default(),
            position: detail.position.unwrap_or(0),
            finding,
            loop_name: String::new(),
            unit: None,
            identifier: None,
        }
    }

    /// Whether it is of one element, and not of its segment as a whole.
    pub fn is_in_element(&self) -> bool {
        self.finding.element > 0
    }
}

/// A part of an X12 message that a 999 names by an identifier, such as one claim.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct BusinessUnit {
    /// The position of its first segment.
    pub start: u64,
    /// How many loops stand round its later segments, at the least.
    pub depth: usize,
}

/// What CTX01 says about a business unit.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct UnitIdentifier {
    /// Such as `CLM01`.
    pub name: String,
    pub value: String,
}
