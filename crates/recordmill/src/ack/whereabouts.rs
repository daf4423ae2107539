//! Follows the loops and business units of an X12 message, to tell where each fault stands.

use std::collections::BTreeMap;

use recordmill_core::{Code, Landmark, UnitChange};

use super::{Fault, cut};

/// The most characters of CTX01-2. X12 advises cutting a longer identifier.
const LONGEST_IDENTIFIER: usize = 35;

/// A business unit is known by the position of its first segment.
type Unit = u64;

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
            self.unit = (change == UnitChange::Begins).then_some(landmark.position);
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
        // A missing segment is found at the segment after its place, which may be of the next unit.
        let (changed_at, before) = self.previous;
        let is_before = fault.code == Code::SchemaMissingSegment && fault.position == changed_at;
        fault.unit = if is_before { before } else { self.unit };
        // A fault of structure names its loop itself.
        let is_of_structure = fault.finding.element == 0 && !fault.finding.id.is_empty();
        fault.loop_name.clone_from(if is_of_structure {
            &fault.finding.id
        } else {
            &self.loop_name
        });
    }

    /// The name and value that identify the fault's business unit, if they are known.
    pub fn identifier_of(&self, fault: &Fault) -> Option<(&str, &str)> {
        let (name, value) = self.identifiers.get(&fault.unit?)?;
        Some((name, value))
    }
}
