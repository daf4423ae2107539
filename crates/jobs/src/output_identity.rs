//! How the journal knows an output again, after the profile has changed.

use recordmill_settings as settings;
use serde::{Deserialize, Serialize};

use crate::run_state::RunKind;

/// What an output gets.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum OutputRole {
    Records,
    Acks,
    /// The answers to the messages that the mapping rejects.
    Advice,
    Alerts,
}

impl OutputRole {
    pub fn of_output(output: &settings::Output) -> Self {
        if output.ack {
            Self::Acks
        } else if output.rejections {
            Self::Advice
        } else {
            Self::Records
        }
    }

    pub fn of_run(kind: RunKind) -> Self {
        match kind {
            RunKind::Ack => Self::Acks,
            RunKind::Advice => Self::Advice,
            RunKind::Alerts => Self::Alerts,
            _ => Self::Records,
        }
    }
}

/// The journal stores it as JSON.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct OutputIdentity {
    /// The output's `name`, or else its destination.
    pub name: String,
    pub is_named: bool,
    /// Its file, table, address or command as the profile writes it, without any secret.
    pub destination: String,
    /// A hash of its settings.
    pub settings: String,
    /// Its place among all outputs when the run began. Idempotency keys are made from it.
    pub number: usize,
    /// Its place among the run's outputs at that time. A table knows its progress by it.
    pub position: usize,
}

/// For each present output, the index of the earlier one that it is.
///
/// That is the one of its name, or else of its destination. If an output without a name has given
/// its place to a new one, its address is taken to have been corrected.
pub fn match_outputs(earlier: &[OutputIdentity], present: &[OutputIdentity]) -> Vec<Option<usize>> {
    let rules: [fn(&OutputIdentity, &OutputIdentity) -> bool; 3] = [
        |old, new| old.name == new.name,
        |old, new| old.destination == new.destination,
        |old, new| !old.is_named && old.position == new.position,
    ];
    let mut matches = vec![None; present.len()];
    for is_same in rules {
        for (index, output) in present.iter().enumerate() {
            if matches[index].is_none() {
                matches[index] = (0..earlier.len())
                    .find(|&old| !matches.contains(&Some(old)) && is_same(&earlier[old], output));
            }
        }
    }
    matches
}
