//! The keys by which people follow a job: business keys, alerts and metrics.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::job::Http;
use crate::values::{Expanded, List, Period, Scalar};

#[derive(Clone, Default, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct Journal {
    /// The field behind each name that `trace --key` can search for.
    pub keys: BTreeMap<String, String>,
}

#[derive(Clone, Default, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct Alert {
    /// The events to send. The default is all.
    pub on: List<AlertEvent>,
    /// An address that gets each event as JSON.
    pub http: Option<Http>,
    /// A program that gets each event as JSON.
    pub command: Vec<Expanded>,
    pub timeout: Option<Period>,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum AlertEvent {
    FailedRun,
    Rejection,
    DeadLetter,
    Duplicate,
    Stranger,
    AckRejected,
    AckOverdue,
    AckUnmatched,
    MdnMissing,
    CertificateExpiring,
    ConnectionDown,
}

impl AlertEvent {
    /// The word that a profile, the journal and an alert have for it.
    pub fn name(self) -> &'static str {
        match self {
            Self::FailedRun => "failed-run",
            Self::Rejection => "rejection",
            Self::DeadLetter => "dead-letter",
            Self::Duplicate => "duplicate",
            Self::Stranger => "stranger",
            Self::AckRejected => "ack-rejected",
            Self::AckOverdue => "ack-overdue",
            Self::AckUnmatched => "ack-unmatched",
            Self::MdnMissing => "mdn-missing",
            Self::CertificateExpiring => "certificate-expiring",
            Self::ConnectionDown => "connection-down",
        }
    }
}

#[derive(Clone, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Metrics {
    /// A port on 127.0.0.1, or an address with a port.
    pub listen: Scalar,
}
