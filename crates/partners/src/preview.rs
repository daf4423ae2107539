//! Says which route each message of some inputs would take, and what their acknowledgements mean.

use std::collections::BTreeMap;

use recordmill_engine::{Error, Input};
use recordmill_settings::Settings;
use serde::Serialize;

use crate::envelope::Envelope;
use crate::received::{ReceivedAck, Verdict};
use crate::routes::{RouteProfile, RouteTable};
use crate::scan::{MessageScanner, ScannedMessage};

/// Each list ends after so many items, so that memory does not grow with the input.
const MAX_LISTED: usize = 10_000;

/// What a job would do with a message, unless it turns out to be a duplicate.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Handling {
    Deliver,
    /// It is test traffic.
    Hold,
    /// It is an acknowledgement without a route.
    Match,
    /// It has no route.
    Reject,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Destination {
    pub handling: Handling,
    /// The route's profile.
    pub route: Option<String>,
}

#[derive(Serialize)]
pub struct RoutedMessage {
    #[serde(flatten)]
    pub envelope: Envelope,
    pub line: u64,
    pub reference: String,
    #[serde(flatten)]
    pub destination: Destination,
}

#[derive(Default, Serialize)]
pub struct Preview {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub routes: Vec<RoutedMessage>,
    /// It counts all messages, listed or not.
    #[serde(skip)]
    pub counts: BTreeMap<Destination, u64>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub verdicts: Vec<Verdict>,
    #[serde(skip)]
    pub unlisted_verdicts: u64,
}

impl Preview {
    /// `connection` is the one that the inputs are taken to have come by.
    pub fn of(inputs: Vec<Input>, settings: &Settings, connection: &str) -> Result<Self, Error> {
        let (table, profiles) =
            RouteTable::load(settings).map_err(|error| Error::profile(error.to_string()))?;
        let mut preview = Self::default();
        MessageScanner::new(settings)?.scan(inputs, |message| {
            if !profiles.is_empty() {
                preview.add_route(
                    message,
                    destination(message.envelope, connection, &table, &profiles),
                );
            }
            preview.add_verdicts(message);
            Ok::<_, Error>(())
        })?;
        Ok(preview)
    }

    pub fn has_strangers(&self) -> bool {
        self.counts.keys().any(|destination| destination.handling == Handling::Reject)
    }

    fn add_route(&mut self, message: &ScannedMessage<'_>, destination: Destination) {
        *self.counts.entry(destination.clone()).or_default() += 1;
        if self.routes.len() < MAX_LISTED {
            self.routes.push(RoutedMessage {
                envelope: (**message.envelope).clone(),
                line: message.place.line.max(1),
                reference: message.reference.into(),
                destination,
            });
        }
    }

    fn add_verdicts(&mut self, message: &ScannedMessage<'_>) {
        let Some((record, _)) = message.record else { return };
        if !message.envelope.is_acknowledgement() {
            return;
        }
        for verdict in ReceivedAck::all_in(record).into_iter().flat_map(|ack| ack.verdicts) {
            if self.verdicts.len() < MAX_LISTED {
                self.verdicts.push(verdict);
            } else {
                self.unlisted_verdicts += 1;
            }
        }
    }
}

fn destination(
    envelope: &Envelope,
    connection: &str,
    table: &RouteTable,
    profiles: &[RouteProfile],
) -> Destination {
    let routing = table.find(envelope, connection);
    let handling = match routing.route {
        None if envelope.is_acknowledgement() && !table.is_impostor(envelope, connection) => {
            Handling::Match
        }
        _ if routing.is_held => Handling::Hold,
        None => Handling::Reject,
        Some(_) => Handling::Deliver,
    };
    Destination { handling, route: routing.route.map(|route| profiles[route].name.clone()) }
}
