//! Takes AS2 messages, and the asynchronous MDNs for those that jobs have sent.

mod mdn_workers;

use std::collections::BTreeMap;

use jiff::Timestamp;
use recordmill_as2::{
    Agreement, As2Error, Content, Headers, Mdn, MdnFault, MdnRequest, MessageStamp, Mic, Opened,
    Payload, SmallMessage, open, write_mdn,
};
use recordmill_settings::{As2Cipher, As2Digest, Settings};
use recordmill_transports::as2::{MAX_MDN_LEN, settle};
use recordmill_transports::inbound::{Access, Request, Response};
use recordmill_transports::transport::Receipt;

use super::intake::{Arrival, Intake, Stored};
use crate::as2::load_agreements;
use crate::error::JobResult;
use crate::event::EventName;
use crate::journal::{DeadLetterCause, ReceivedKind, StoredProgress};
use crate::targets::as2_destination;
pub(super) use mdn_workers::MdnWorkers;

const MAX_MESSAGE_ID_LEN: usize = 998;

pub(super) struct As2Partners {
    /// The agreement of each connection, by the connection's name.
    agreements: BTreeMap<String, Agreement>,
    max_len: u64,
}

impl As2Partners {
    pub fn load(settings: &Settings) -> JobResult<Self> {
        Ok(Self {
            agreements: load_agreements(settings)?,
            max_len: settings.input.http.max_size.0 as u64,
        })
    }

    pub fn is_empty(&self) -> bool {
        self.agreements.is_empty()
    }

    pub fn has(&self, connection: &str) -> bool {
        self.agreements.contains_key(connection)
    }

    /// The connections whose messages do not prove who has sent them.
    pub fn unsigned(&self) -> impl Iterator<Item = &str> {
        let unsigned =
            self.agreements.iter().filter(|(_, own)| own.partner.sign == As2Digest::None);
        unsigned.map(|(connection, _)| connection.as_str())
    }

    pub fn has_unencrypted(&self) -> bool {
        self.agreements.values().any(|agreement| agreement.partner.encrypt == As2Cipher::None)
    }

    pub fn receive(
        &self,
        request: &mut Request<'_>,
        access: &Access,
        intake: &Intake,
    ) -> JobResult<Response> {
        let headers = Headers(request.headers.clone());
        let from = headers.as2_id("as2-from");
        let to = headers.as2_id("as2-to");
        let mut agreements = self.agreements.iter();
        let Some((connection, agreement)) =
            agreements.find(|(_, own)| own.partner.id == from && own.station.id == to)
        else {
            return Ok(Response::text(
                403,
                &format!("there is no agreement on AS2 from {from:.128?} to {to:.128?}"),
            ));
        };
        if access.guards(connection)
            && !access.connections_of(&request.credentials).any(|own| own == connection)
        {
            return Ok(Response::text(
                401,
                "the token or the client certificate is missing or wrong",
            ));
        }
        // An MDN is small, and may be what the job is waiting for.
        let len = request.header("content-length").and_then(|len| len.parse::<u64>().ok());
        if len.is_none_or(|len| len > MAX_MDN_LEN) && intake.is_behind()? {
            return Ok(Response::text(503, "too many inputs wait"));
        }

        let body = Content::of_file(intake.spool(request.body)?.into_file())?;
        let exchange = Exchange {
            connection,
            agreement,
            headers,
            intake,
            peer: request.peer.ip().to_string(),
        };
        match open(agreement, &exchange.headers, body.clone(), self.max_len, &intake.scratch) {
            Ok(Opened::Mdn(mdn)) => exchange.take_mdn(&mdn, &body),
            Ok(Opened::Document(payload)) => exchange.take_document(payload),
            Err(As2Error::Local(cause)) => Err(cause.into()),
            Err(error) => exchange.refuse(&error),
        }
    }
}

/// One request of a known partner.
struct Exchange<'a> {
    connection: &'a str,
    agreement: &'a Agreement,
    headers: Headers,
    intake: &'a Intake,
    peer: String,
}

impl Exchange<'_> {
    fn take_document(&self, payload: Payload) -> JobResult<Response> {
        let message_id = self.headers.get("message-id");
        if message_id.is_empty() || message_id.len() > MAX_MESSAGE_ID_LEN {
            return self.refuse(&As2Error::Malformed("it has no usable Message-ID"));
        }
        if self.intake.is_behind()? {
            return Ok(Response::text(503, "too many inputs wait"));
        }
        let mdn = self.mdn(Ok(&payload.mic))?;
        let (at_once, later) = if self.answers_later() { (None, mdn) } else { (mdn, None) };
        let metadata = [
            ("peer", self.peer.clone()),
            ("message_id", message_id.into()),
            ("mic", payload.mic.to_string()),
        ];
        let arrival = Arrival {
            connection: self.connection,
            kind: ReceivedKind::As2,
            key: Some(message_id),
            name: payload.name.as_deref().unwrap_or_default(),
            metadata: metadata.into_iter().map(|(name, value)| (name.into(), value)).collect(),
        };
        let file = self.intake.spool(&mut payload.content.reader())?;
        match self.intake.store(arrival, file, later.map(|mdn| mdn.to_bytes()).as_deref())? {
            Stored::New | Stored::Repeat => {
                Ok(at_once.map_or_else(|| Response::text(200, "stored"), response_of))
            }
            Stored::Conflict => {
                self.refuse(&As2Error::Malformed("its Message-ID has come with other content"))
            }
        }
    }

    /// A refused message leaves no key behind, so that its mended form is no repeat.
    fn refuse(&self, error: &As2Error) -> JobResult<Response> {
        let message_id = self.headers.get("message-id");
        let Self { connection, peer, intake, .. } = self;
        intake.log_refusal(&format!("AS2 from {connection} at {peer}, {message_id:.200}: {error}"));
        let Some(mdn) = self.mdn(Err(error))? else {
            return Ok(Response::text(400, &error.public_text()));
        };
        if !self.answers_later() {
            return Ok(response_of(mdn));
        }
        // Nothing proves that the partner has sent this message, so no MDN is posted to its
        // address.
        Ok(Response { status: 400, ..response_of(mdn) })
    }

    /// Without an address of its own for that, the partner gets its MDN at once.
    fn answers_later(&self) -> bool {
        MdnRequest::of(&self.headers).is_some_and(|request| request.is_async)
            && mdn_workers::address_of(self.agreement).is_some()
    }

    fn mdn(&self, outcome: Result<&Mic, &As2Error>) -> JobResult<Option<SmallMessage>> {
        if MdnRequest::of(&self.headers).is_none() {
            return Ok(None);
        }
        let now = Timestamp::from_millisecond(self.intake.timer.now() as i64).unwrap_or_default();
        Ok(Some(write_mdn(self.agreement, &self.headers, outcome, &MessageStamp::new(now)?)?))
    }

    fn take_mdn(&self, mdn: &Mdn, body: &Content) -> JobResult<Response> {
        let Self { connection, intake, .. } = self;
        let journal = intake.journal();
        let now = intake.timer.now();
        let destination = as2_destination(connection);
        let Some(delivery) = journal.delivery_of_message(&mdn.message_id(), &destination)? else {
            // The partner may repeat one that has been taken, and must not be made to go on with that.
            intake.log_refusal(&format!(
                "AS2 from {connection}: no delivery awaits an MDN for {:.200?}",
                mdn.original_id
            ));
            return Ok(Response::text(200, "no message awaits this MDN"));
        };
        let progress = StoredProgress { journal: &journal, delivery: delivery.id };
        match settle(self.agreement, mdn, &progress)? {
            Ok(text) => {
                let message =
                    SmallMessage { headers: self.headers.clone(), body: body.start(MAX_MDN_LEN)? };
                let receipt =
                    Receipt { text, document: Some(message.without_http_headers().to_bytes()) };
                journal.note_sent(&delivery, &receipt, now)?;
            }
            Err(fault @ (MdnFault::Unsigned(_) | MdnFault::OtherMessage(_))) => {
                return Ok(Response::text(400, &format!("AS2 from {connection}: {fault}")));
            }
            Err(fault) => {
                let error = format!("{destination}: {fault}");
                journal.note_failed_attempt(delivery.scope, &error)?;
                journal.mark_dead_letter(delivery.scope, DeadLetterCause::Refused, now)?;
                let message = format!(
                    "a delivery of {} goes to the dead-letter queue: {error}",
                    delivery.delivery.input
                );
                intake.events.log(now, EventName::DeadLetter, Some(delivery.run), message);
            }
        }
        Ok(Response::text(200, "the MDN is noted"))
    }
}

fn response_of(mdn: SmallMessage) -> Response {
    Response { status: 200, headers: mdn.headers.0, body: mdn.body }
}
