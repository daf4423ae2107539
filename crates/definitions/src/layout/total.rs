//! Computed fields: what a layout says that a field must equal.
//!
//! Counts, sums, hash totals, references and check digits are all called totals here.

use super::field::FieldCondition;

/// How a total is computed from its sources.
pub enum Formula {
    /// The number of lines, divided by this and rounded up.
    Count(u64),
    Sum,
    /// The sum's last digits, as many as the field is wide.
    Hash,
    /// The text of the latest source.
    SameAs,
    /// The check digit of a field in the same line, with these weights.
    CheckDigit(Vec<u8>),
}

/// A field that goes into a total.
pub struct TotalSource {
    pub node: usize,
    /// It is 0 for a count, which reads no field.
    pub field: usize,
    /// What a line must fit to be taken in.
    pub condition: Option<FieldCondition>,
}

pub struct Total {
    /// The node and the field that hold the total.
    pub node: usize,
    pub field: usize,
    pub formula: Formula,
    pub sources: Vec<TotalSource>,
    /// Whether it counts every line, and so continuation rows too.
    pub(super) counts_all: bool,
}

/// A total that takes in a node's lines.
pub struct TotalFeed {
    /// Its index among the layout's totals.
    pub total: usize,
    /// The index among its sources of the one in that node.
    pub source: usize,
}

/// What a line of one node does to the totals, worked out once so that no line searches them.
#[derive(Default)]
pub struct TotalRoles {
    /// The totals that start anew with the line, since it is their trailer's parent.
    pub opens: Vec<usize>,
    /// The totals that take the line in.
    pub feeds: Vec<TotalFeed>,
    /// The totals that stand in the line.
    pub holds: Vec<usize>,
    /// The totals that start anew after the line, since it is a trailer at the top.
    pub ends: Vec<usize>,
    /// The nodes of the required trailers that must come after the line.
    pub(super) awaits: Vec<usize>,
}

impl Total {
    /// Whether it counts or adds up other lines, unlike a reference or a check digit.
    pub(super) fn is_aggregate(&self) -> bool {
        match self.formula {
            Formula::Count(_) | Formula::Sum | Formula::Hash => true,
            Formula::SameAs | Formula::CheckDigit(_) => false,
        }
    }

    /// Whether it stands in `node` and sums up other lines, which makes that node a trailer.
    pub fn closes(&self, node: usize) -> bool {
        self.node == node && self.is_aggregate()
    }

    pub(super) fn has_source_in(&self, node: usize) -> bool {
        self.sources.iter().any(|source| source.node == node)
    }
}

/// The digit that makes the sum of the weighted digits a multiple of ten.
pub fn check_digit(digits: &[u8], weights: &[u8]) -> u8 {
    let mut sum = 0;
    for (digit, &weight) in digits.iter().zip(weights.iter().cycle()) {
        sum += u64::from(digit & 15) * u64::from(weight);
    }
    ((10 - sum % 10) % 10) as u8
}
