//! Follows the loops and business units of an X12 message, to tell where each fault stands.

use std::collections::BTreeMap;

use recordmill_core::{Code, Landmark, UnitChange};

use super::{Fault, cut};

/// The most characters of CTX01-2. X12 advises cutting a longer identifier.
const LONGEST_IDENTIFIER: usize = 35;

/// A business unit.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Unit {
    /// The position of its first segment.
    start: u64,
    /// How many loops stand round its later segments, at the least.
    depth: usize,
}

#[derive(Default)]
pub struct Whereabouts {
    loop_name: String,
    unit: Option<Unit>,
    /// The position at which `unit` last changed, and what it was before.
    previous: (u64, Option<Unit>),
    /// CTX01 for the two latest units, and for each that has a fault.
    identifiers: BTreeMap<Unit, (&'static str, String)>,
}

impl Whereabouts {
    /// `faults` are those of the message so far.
    pub fn pass(&mut self, landmark: &Landmark, faults: &[Fault]) {
        self.loop_name.clone_from(&landmark.loop_name);
        if let Some(change) = landmark.unit {
            if let Some(unit) = self.previous.1
                && !faults.iter().any(|fault| fault.unit == Some(unit))
            {
                self.identifiers.remove(&unit);
            }
            self.previous = (landmark.position, self.unit);
            self.unit = match change {
                UnitChange::Begins { depth } => Some(Unit { start: landmark.position, depth }),
                UnitChange::Ends => None,
            };
        }
        if let (Some(unit), Some((name, value))) = (self.unit, &landmark.identifier) {
            let value = cut(value, LONGEST_IDENTIFIER).trim_end();
            // An identifier that the answer cannot carry counts as unknown.
            let is_plain = |c: char| (' '..'~').contains(&c) && !"*>^".contains(c);
            if !value.is_empty() && value.chars().all(is_plain) {
                self.identifiers.insert(unit, (name, value.into()));
            }
        }
    }

    /// Notes the loop and the unit of a fault that has just been found.
    pub fn locate(&self, fault: &mut Fault) {
        fault.unit = self.unit;
        let Some(depth) = fault.finding.depth else {
            fault.loop_name.clone_from(&self.loop_name);
            return;
        };
        fault.loop_name.clone_from(&fault.finding.id);
        if fault.code == Code::SchemaMissingSegment {
            // It is found at the segment after its place, which may be of the next unit. It may
            // also be missing from a loop round the unit.
            let (changed_at, before) = self.previous;
            let unit = if fault.position == changed_at { before } else { self.unit };
            fault.unit = unit.filter(|unit| depth >= unit.depth);
        }
    }

    /// The name and value that identify the fault's business unit, if they are known.
    pub fn identifier_of(&self, fault: &Fault) -> Option<(&str, &str)> {
        let (name, value) = self.identifiers.get(&fault.unit?)?;
        Some((name, value))
    }
}
