//! Finds the landmarks of an X12 message: the segments at which its loop or its business unit
//! changes. An acknowledgement uses them to say where each fault stands.
//!
//! A business unit is what the 999's guide lets a CTX name, such as a claim. It begins with one
//! segment and takes in all that the schema nests under it. Its identifier may come later.

use recordmill_core::UnitChange;

/// How the business units of one kind of transaction set are found.
struct BusinessUnitRule {
    transaction_sets: &'static [&'static str],
    /// The tag that begins a unit. Without one, the whole transaction set is the unit.
    opener: Option<&'static str>,
    /// If the opener is an HL, the codes of HL03 that count.
    levels: &'static [&'static str],
    identifier: IdentifierPlace,
    /// The identifier's name in the acknowledgement, for CTX01-1.
    name: &'static str,
}

/// Where the identifier of a business unit stands.
struct IdentifierPlace {
    tag: &'static str,
    /// The value that the segment's first element must have, if that matters.
    qualifier: Option<&'static str>,
    element: usize,
}

static RULES: [BusinessUnitRule; 8] = [
    BusinessUnitRule {
        transaction_sets: &["270", "271"],
        opener: Some("HL"),
        levels: &["22", "23"],
        identifier: IdentifierPlace { tag: "TRN", qualifier: None, element: 2 },
        name: "TRN02",
    },
    BusinessUnitRule {
        transaction_sets: &["275"],
        opener: None,
        levels: &[],
        identifier: IdentifierPlace { tag: "NM1", qualifier: Some("QC"), element: 9 },
        name: "PATIENT NAME NM109",
    },
    BusinessUnitRule {
        transaction_sets: &["276", "277"],
        opener: Some("TRN"),
        levels: &[],
        identifier: IdentifierPlace { tag: "TRN", qualifier: None, element: 2 },
        name: "TRN02",
    },
    BusinessUnitRule {
        transaction_sets: &["278"],
        opener: Some("HL"),
        levels: &["22"],
        identifier: IdentifierPlace { tag: "NM1", qualifier: Some("IL"), element: 9 },
        name: "SUBSCRIBER NAME NM109",
    },
    BusinessUnitRule {
        transaction_sets: &["820"],
        opener: Some("ENT"),
        levels: &[],
        identifier: IdentifierPlace { tag: "ENT", qualifier: None, element: 1 },
        name: "ENT01",
    },
    BusinessUnitRule {
        transaction_sets: &["834"],
        opener: Some("INS"),
        levels: &[],
        identifier: IdentifierPlace { tag: "REF", qualifier: Some("0F"), element: 2 },
        name: "SUBSCRIBER NUMBER REF02",
    },
    BusinessUnitRule {
        transaction_sets: &["835"],
        opener: None,
        levels: &[],
        identifier: IdentifierPlace { tag: "TRN", qualifier: None, element: 2 },
        name: "TRN02",
    },
    BusinessUnitRule {
        transaction_sets: &["837"],
        opener: Some("CLM"),
        levels: &[],
        identifier: IdentifierPlace { tag: "CLM", qualifier: None, element: 1 },
        name: "CLM01",
    },
];

/// The loop and the business unit that were last reported for the open message.
#[derive(Default)]
pub struct LandmarkFinder {
    rule: Option<&'static BusinessUnitRule>,
    loop_name: String,
    /// The depth of the segment that began the open unit.
    unit_depth: Option<usize>,
    is_identified: bool,
}

impl LandmarkFinder {
    pub fn new(transaction_set: &str) -> Self {
        let rule = RULES.iter().find(|rule| rule.transaction_sets.contains(&transaction_set));
        Self { rule, ..Self::default() }
    }

    /// Notes the loop of the next segment, and says whether that is another than before.
    pub fn enter_loop(&mut self, name: &str) -> bool {
        let changes = self.loop_name != name;
        if changes {
            name.clone_into(&mut self.loop_name);
        }
        changes
    }

    /// Whether a unit begins or ends at this segment. `read` gives one of its elements.
    pub fn unit_change(
        &mut self,
        tag: &[u8],
        depth: usize,
        read: impl Fn(usize) -> String,
    ) -> Option<UnitChange> {
        let rule = self.rule?;
        let begins = match rule.opener {
            Some(opener) if opener.as_bytes() == tag => {
                rule.levels.is_empty() || rule.levels.contains(&read(3).as_str())
            }
            Some(_) => false,
            None => self.unit_depth.is_none(),
        };
        if begins {
            self.unit_depth = Some(depth);
            self.is_identified = false;
            return Some(UnitChange::Begins {
                depth: if rule.opener.is_some() { depth + 1 } else { 0 },
            });
        }
        if rule.opener.is_some() && self.unit_depth.is_some_and(|unit_depth| depth <= unit_depth) {
            self.unit_depth = None;
            return Some(UnitChange::Ends);
        }
        None
    }

    /// The name and value of the open unit's identifier, if this segment is the first to hold it.
    pub fn identifier(
        &mut self,
        tag: &[u8],
        read: impl Fn(usize) -> String,
    ) -> Option<(&'static str, String)> {
        let rule = self.rule?;
        if self.unit_depth.is_none() || self.is_identified {
            return None;
        }
        let place = &rule.identifier;
        if place.tag.as_bytes() != tag || place.qualifier.is_some_and(|wanted| read(1) != wanted) {
            return None;
        }
        self.is_identified = true;
        Some((rule.name, read(place.element)))
    }
}
