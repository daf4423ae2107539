//! Turns the journal's incidents into deliveries for the job's `[[alert]]`s, which the outbox sends.

use std::cell::Cell;
use std::path::Path;
use std::rc::Rc;

use recordmill_engine::read::program;
use recordmill_settings::{self as settings, AlertEvent, Form};
use recordmill_transports::command::{self, CommandTransport};
use recordmill_transports::http::{self, HttpTransport};
use recordmill_transports::transport::Transport;

use crate::adapters::Delivery;
use crate::as2::CertificateEnd;
use crate::context::JobContext;
use crate::error::{JobProfileError, JobResult};
use crate::event::EventName;
use crate::hash::hash_parts;
use crate::journal::{Incident, JournalEntry, OutboxEntry, PendingEntries};
use crate::outbox::{OutboxOutput, OutboxSender};
use crate::output_identity::{OutputIdentity, OutputRole};

const CERTIFICATE_CHECK_MILLIS: u64 = 3600 * 1000;

struct Recipient {
    identity: OutputIdentity,
    /// The events to report. An empty list means all of them.
    events: Vec<AlertEvent>,
}

pub struct Alerts {
    context: Rc<JobContext>,
    recipients: Vec<Recipient>,
    certificates: Vec<CertificateEnd>,
    /// When the certificates are checked next, in milliseconds since 1970.
    next_certificate_check: Cell<u64>,
}

impl Alerts {
    /// Adds an output to `senders` for each alert.
    pub fn open(context: &Rc<JobContext>, senders: &mut Vec<OutboxOutput>) -> JobResult<Self> {
        let mut recipients: Vec<Recipient> = Vec::new();
        for (position, alert) in context.settings().alerts.iter().enumerate() {
            let (destination, transport) =
                alert_transport(alert, &context.settings().folder, position + 1)?;
            let mut name = format!("the alert to {destination}");
            if recipients.iter().any(|other| other.identity.destination == destination) {
                name += &format!(" ({})", position + 1);
            }
            let identity = OutputIdentity { name, destination, position, ..Default::default() };
            senders.push(OutboxOutput {
                identity: identity.clone(),
                role: OutputRole::Alerts,
                route: String::new(),
                sender: OutboxSender::Transport(transport),
            });
            recipients.push(Recipient { identity, events: alert.on.to_vec() });
        }
        let certificates = CertificateEnd::of_job(context.settings())?;
        Ok(Self {
            context: context.clone(),
            recipients,
            certificates,
            next_certificate_check: Cell::new(0),
        })
    }

    /// Starts or stops the journal's record of alerts. Incidents from a time without alerts are
    /// never sent.
    pub fn start(&self) -> JobResult<()> {
        let journal = &self.context.journal;
        if self.recipients.is_empty() { journal.stop_alerts() } else { journal.start_alerts() }
    }

    fn warn_of_certificates(&self) -> JobResult<()> {
        let JobContext { journal, timer, .. } = &*self.context;
        let now = timer.now();
        if now < self.next_certificate_check.get() {
            return Ok(());
        }
        self.next_certificate_check.set(now + CERTIFICATE_CHECK_MILLIS);
        for warning in self.certificates.iter().filter_map(|end| end.warning(now)) {
            let event = AlertEvent::CertificateExpiring;
            let is_new = journal.transaction(|| {
                journal.add_incident_once(event, journal.job_run(now)?, &warning, now)
            })?;
            if is_new {
                self.context.log(EventName::Certificate, None, warning);
            }
        }
        Ok(())
    }

    /// Puts a delivery into the outbox for each new incident and each recipient that wants it.
    pub fn queue_due(&self) -> JobResult<()> {
        self.warn_of_certificates()?;
        if self.recipients.is_empty() {
            return Ok(());
        }
        let journal = &self.context.journal;
        loop {
            let incidents = journal.unalerted_incidents()?;
            let Some(last) = incidents.last() else { return Ok(()) };
            let mut entries = PendingEntries::new(self.context.swap_space());
            for incident in &incidents {
                self.add_deliveries(incident, &mut entries)?;
            }
            journal.transaction(|| {
                entries.write_to(journal, journal.job_run(self.context.now())?)?;
                journal.mark_alerted(last.id)
            })?;
        }
    }

    fn add_deliveries(&self, incident: &Incident, entries: &mut PendingEntries) -> JobResult<()> {
        let journal = &self.context.journal;
        let body = serde_json::to_string(incident)? + "\n";
        for Recipient { identity, events } in &self.recipients {
            if !events.is_empty() && events.iter().all(|event| event.name() != incident.event) {
                continue;
            }
            let seed = format!("{} {} {}", journal.owner(), identity.name, incident.id);
            let delivery = Delivery {
                key: hash_parts([seed.as_bytes()]),
                input: incident.input.clone(),
                index: incident.id,
                media_type: Form::Json.media_type().into(),
                name: String::new(),
            };
            entries.add(&JournalEntry::Delivery(OutboxEntry {
                queue: journal.queue_of(&identity.name),
                position: identity.position,
                destination: identity.destination.clone(),
                joins_scope: false,
                delivery,
                records: 0,
                body_file: None,
            }));
            entries.add_body(body.as_bytes())?;
        }
        Ok(())
    }
}

/// Makes an alert's transport, and a name for its destination that holds no secret.
pub fn alert_transport(
    alert: &settings::Alert,
    folder: &Path,
    number: usize,
) -> Result<(String, Box<dyn Transport>), JobProfileError> {
    let timeout = alert.timeout.map(|period| period.0);
    match (&alert.http, alert.command.clone()) {
        (Some(settings), words) if words.is_empty() => {
            let transport = HttpTransport::new(settings, timeout).map_err(JobProfileError::Http)?;
            Ok((http::display_name(settings), Box::new(transport)))
        }
        (None, words) if !words.is_empty() => {
            let name = command::display_name(&words);
            let folder = folder.to_owned();
            let transport =
                CommandTransport::new(move || program::command(&words, &folder), timeout);
            Ok((name, Box::new(transport)))
        }
        _ => Err(JobProfileError::AlertDestination { number }),
    }
}
