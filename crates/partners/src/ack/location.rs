//! Follows the loops and business units of an X12 message, to say where each fault stands.

use std::collections::BTreeMap;

use recordmill_core::{Code, Landmark, UnitChange};

use super::fault::{BusinessUnit, ReportedFault, UnitIdentifier};
use super::segment::truncate;

/// The most characters of CTX01-2. X12 advises cutting a longer identifier.
const MAX_IDENTIFIER_LEN: usize = 35;

/// Where in its message the reading is.
#[derive(Default)]
pub(super) struct MessageLocation {
    loop_name: String,
    unit: Option<BusinessUnit>,
    previous_unit: Option<BusinessUnit>,
    /// The position of the segment at which `unit` took over from `previous_unit`.
    unit_changed_at: u64,
    /// Kept for those two units, and for each that has a fault.
    identifiers: BTreeMap<BusinessUnit, UnitIdentifier>,
}

impl MessageLocation {
    /// Moves on to `landmark`. `faults` are those of the message so far.
    pub fn advance(&mut self, landmark: &Landmark, faults: &[ReportedFault]) {
        self.loop_name.clone_from(&landmark.loop_name);
        if let Some(change) = landmark.unit {
            if let Some(unit) = self.previous_unit
                && !faults.iter().any(|fault| fault.unit == Some(unit))
            {
                self.identifiers.remove(&unit);
            }
            self.previous_unit = self.unit;
            self.unit_changed_at = landmark.position;
            self.unit = match change {
                UnitChange::Begins { depth } => {
                    Some(BusinessUnit { start: landmark.position, depth })
                }
                UnitChange::Ends => None,
            };
        }
        if let Some(unit) = self.unit
            && let Some((name, value)) = &landmark.identifier
        {
            let value = truncate(value, MAX_IDENTIFIER_LEN).trim_end();
            // An identifier that the answer cannot carry counts as unknown.
            let is_safe =
                |character: char| (' '..'~').contains(&character) && !"*>^".contains(character);
            if !value.is_empty() && value.chars().all(is_safe) {
                self.identifiers
                    .insert(unit, UnitIdentifier { name: name.to_string(), value: value.into() });
            }
        }
    }

    /// Fills in the loop and the unit of a fault that has just been found.
    pub fn locate(&self, fault: &mut ReportedFault) {
        fault.unit = self.unit;
        let Some(depth) = fault.finding.depth else {
            fault.loop_name.clone_from(&self.loop_name);
            return;
        };
        // A fault of structure names its loop itself.
        fault.loop_name.clone_from(&fault.finding.id);
        if fault.code == Code::SchemaMissingSegment {
            // It is found at the segment after its place, which may be of the next unit. It may
            // also be missing from a loop round the unit.
            let unit =
                if fault.position == self.unit_changed_at { self.previous_unit } else { self.unit };
            fault.unit = unit.filter(|unit| depth >= unit.depth);
        }
    }

    /// What identifies the fault's business unit, if that is known.
    pub fn identifier_of(&self, fault: &ReportedFault) -> Option<&UnitIdentifier> {
        self.identifiers.get(&fault.unit?)
    }
}
