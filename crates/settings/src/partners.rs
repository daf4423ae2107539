//! The keys for trading partners: routes, test traffic and acknowledgements.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::Deserialize;

use crate::values::{List, Period, Scalar};

#[derive(Clone, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Route {
    /// What must hold of a message. Without it, the route takes all but test traffic.
    #[serde(default)]
    pub when: RouteCondition,
    /// The profile that reads, maps, delivers and acknowledges its messages.
    pub profile: PathBuf,
}

/// Each key takes a value or a list of them, in any case, with `*` and `?` as wildcards.
#[derive(Clone, Default, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct RouteCondition {
    /// The name of a [connection], or `inbox`, `http` or `file`.
    pub connection: List<Scalar>,
    pub format: List<Scalar>,
    /// The file's name, without its folders.
    pub file: List<Scalar>,
    /// ISA06, UNB02 or SNDPRN.
    pub sender: List<Scalar>,
    /// ISA05, UNB02_2 or SNDPRT.
    pub sender_qualifier: List<Scalar>,
    /// ISA08, UNB03 or RCVPRN.
    pub receiver: List<Scalar>,
    /// ISA07, UNB03_2 or RCVPRT.
    pub receiver_qualifier: List<Scalar>,
    /// GS02 or UNG02.
    pub group_sender: List<Scalar>,
    /// GS03 or UNG03.
    pub group_receiver: List<Scalar>,
    /// ST01, UNH02, or an IDoc's MESTYP or IDOCTYP.
    #[serde(rename = "type")]
    pub message_type: List<Scalar>,
    /// GS08, UNH02 as in `D.96A`, or an IDoc's IDOCTYP or DOCREL.
    pub version: List<Scalar>,
    /// With `true`, the route takes test traffic, and nothing else.
    pub test: Option<bool>,
}

/// What becomes of a message that is marked as a test.
#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum TestTraffic {
    #[default]
    Hold,
    Accept,
}

#[derive(Clone, Default, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct Ack {
    pub kind: Option<AckKind>,
    pub list: Option<AckList>,
    pub ta1: Option<Ta1>,
    /// How long the partner may take to acknowledge what a job sends.
    pub deadline: Option<Period>,
    /// The same keys for single partners, by their identifiers in ISA or UNB.
    pub partner: BTreeMap<String, AckRules>,
}

#[derive(Clone, Copy, Default, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct AckRules {
    pub kind: Option<AckKind>,
    pub list: Option<AckList>,
    pub ta1: Option<Ta1>,
    /// How long the partner may take to acknowledge what a job sends.
    pub deadline: Option<Period>,
}

impl Ack {
    /// The partner's own keys, and the general ones where it has none.
    pub fn for_partner(&self, partner: &str) -> AckRules {
        let own = self.partner.iter().find(|(name, _)| name.eq_ignore_ascii_case(partner));
        let own = own.map(|(_, rules)| *rules).unwrap_or_default();
        AckRules {
            kind: own.kind.or(self.kind),
            list: own.list.or(self.list),
            ta1: own.ta1.or(self.ta1),
            deadline: own.deadline.or(self.deadline),
        }
    }

    /// Takes the keys that are not set here from `defaults`.
    pub fn fill_from(&mut self, defaults: &Self) {
        self.kind = self.kind.or(defaults.kind);
        self.list = self.list.or(defaults.list);
        self.ta1 = self.ta1.or(defaults.ta1);
        self.deadline = self.deadline.or(defaults.deadline);
        for (partner, rules) in &defaults.partner {
            self.partner.entry(partner.clone()).or_insert(*rules);
        }
    }
}

/// Which acknowledgement answers X12. With `none`, neither X12 nor EDIFACT is answered.
#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
pub enum AckKind {
    #[serde(rename = "997")]
    Functional,
    #[serde(rename = "999")]
    Implementation,
    #[serde(rename = "ta1", alias = "TA1")]
    Interchange,
    #[serde(rename = "none")]
    None,
}

/// Which messages an acknowledgement names.
#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum AckList {
    All,
    Rejected,
}

/// When a TA1 goes out.
#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum Ta1 {
    /// If ISA14 asks for it, or the interchange is rejected.
    Asked,
    Always,
    /// Only if the interchange is rejected.
    Rejected,
    Never,
}
