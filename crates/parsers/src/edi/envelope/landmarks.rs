//! Tells whoever acknowledges an X12 message which loop and which business unit each segment is in.
//!
//! A business unit is what the 999's guide lets a CTX name, such as a claim. It begins with one
//! segment and takes in all that the schema nests under it. Its identifier may come later.

use recordmill_core::{Landmark, Plan, Span, UnitChange};

use super::Envelopes;

/// How the business units of one kind of transaction set are found.
struct Rule {
    transaction_sets: &'static [&'static str],
    /// The tag that begins a unit. Without one, the whole transaction set is the unit.
    opener: Option<&'static str>,
    /// If the opener is an HL, the codes of HL03 that count.
    levels: &'static [&'static str],
    /// The identifier's tag, the first element of that segment if it matters, and its own element.
    identifier: (&'static str, Option<&'static str>, usize),
    /// CTX01-1.
    name: &'static str,
}

#[rustfmt::skip]
static RULES: [Rule; 8] = [
    Rule { transaction_sets: &["270", "271"], opener: Some("HL"), levels: &["22", "23"], identifier: ("TRN", None, 2), name: "TRN02" },
    Rule { transaction_sets: &["275"], opener: None, levels: &[], identifier: ("NM1", Some("QC"), 9), name: "PATIENT NAME NM109" },
    Rule { transaction_sets: &["276", "277"], opener: Some("TRN"), levels: &[], identifier: ("TRN", None, 2), name: "TRN02" },
    Rule { transaction_sets: &["278"], opener: Some("HL"), levels: &["22"], identifier: ("NM1", Some("IL"), 9), name: "SUBSCRIBER NAME NM109" },
    Rule { transaction_sets: &["820"], opener: Some("ENT"), levels: &[], identifier: ("ENT", None, 1), name: "ENT01" },
    Rule { transaction_sets: &["834"], opener: Some("INS"), levels: &[], identifier: ("REF", Some("0F"), 2), name: "SUBSCRIBER NUMBER REF02" },
    Rule { transaction_sets: &["835"], opener: None, levels: &[], identifier: ("TRN", None, 2), name: "TRN02" },
    Rule { transaction_sets: &["837"], opener: Some("CLM"), levels: &[], identifier: ("CLM", None, 1), name: "CLM01" },
];

/// What has been told of the open message.
#[derive(Default)]
pub struct Landmarks {
    rule: Option<&'static Rule>,
    loop_name: String,
    /// The depth of the segment that began the open unit.
    unit_depth: Option<usize>,
    is_identified: bool,
}

impl Landmarks {
    pub fn new(transaction_set: &str) -> Self {
        let rule = RULES.iter().find(|rule| rule.transaction_sets.contains(&transaction_set));
        Self { rule, ..Self::default() }
    }

    /// Whether a unit begins or ends at this segment. `read` gives one of its elements.
    fn change(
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
        if rule.opener.is_some() && self.unit_depth.is_some_and(|own| depth <= own) {
            self.unit_depth = None;
            return Some(UnitChange::Ends);
        }
        None
    }

    /// The name and value of the open unit's identifier, if this segment is the first to hold it.
    fn identifier(
        &mut self,
        tag: &[u8],
        read: impl Fn(usize) -> String,
    ) -> Option<(&'static str, String)> {
        let rule = self.rule.filter(|_| self.unit_depth.is_some() && !self.is_identified)?;
        let (own_tag, qualifier, element) = rule.identifier;
        if own_tag.as_bytes() != tag || qualifier.is_some_and(|qualifier| read(1) != qualifier) {
            return None;
        }
        self.is_identified = true;
        Some((rule.name, read(element)))
    }
}

impl Envelopes {
    /// Takes a segment that the walker has just placed, before any of its faults is raised.
    #[inline(never)]
    pub(super) fn tell_landmark(
        &mut self,
        input: &[u8],
        span: Span,
        tag: &[u8],
        depth: usize,
        plan: &mut Plan,
    ) {
        let nesting = &mut self.nesting;
        let (Some(landmarks), Some(schemas)) = (&mut nesting.landmarks, &nesting.schemas) else {
            return;
        };
        let syntax = &self.decoder.syntax;
        // An element with components is no identifier, so it reads as empty.
        let read = |element| {
            let mut value = Vec::new();
            syntax.value(&input[span.clone()], element, 2, &mut value);
            if !value.is_empty() {
                return String::new();
            }
            syntax.value(&input[span.clone()], element, 1, &mut value);
            String::from_utf8_lossy(&value).into_owned()
        };
        let unit = landmarks.change(tag, depth, read);
        let identifier = landmarks.identifier(tag, read);
        let loop_name = nesting.walker.loop_name(schemas);
        if unit.is_none() && identifier.is_none() && landmarks.loop_name == loop_name {
            return;
        }
        loop_name.clone_into(&mut landmarks.loop_name);
        let loop_name = loop_name.to_owned();
        self.flush(plan);
        plan.add_landmark(Landmark { position: self.position + 1, loop_name, unit, identifier });
    }
}
