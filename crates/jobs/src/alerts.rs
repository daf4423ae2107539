//! Turns the journal's incidents into deliveries for the job's `[[alert]]`s, which the outbox sends.

use std::rc::Rc;

use recordmill_engine::read::program;
use recordmill_settings::{self as settings, AlertEvent, Form};
use recordmill_transports::command::{self, CommandTransport};
use recordmill_transports::http::{self, HttpTransport};
use recordmill_transports::transport::Transport;

use crate::adapters::Delivery;
use crate::context::JobContext;
use crate::error::{JobProfileError, JobResult};
use crate::fingerprint::Fingerprint;
use crate::hash::hash_parts;
use crate::journal::{Incident, JournalEntry, OutboxEntry, PendingEntries, Run, WATCH_SESSION};
use crate::outbox::{OutboxOutput, OutboxSender};
use crate::output_identity::{OutputIdentity, OutputRole};
use crate::run_state::{RunKind, RunState};

struct Recipient {
    identity: OutputIdentity,
    /// If it is empty, all are wanted.
    events: Vec<AlertEvent>,
}

pub struct Alerts {
    context: Rc<JobContext>,
    recipients: Vec<Recipient>,
}

impl Alerts {
    /// Adds an output to `senders` for each alert.
    pub fn open(context: &Rc<JobContext>, senders: &mut Vec<OutboxOutput>) -> JobResult<Self> {
        let mut recipients: Vec<Recipient> = Vec::new();
        for (position, alert) in context.settings().alerts.iter().enumerate() {
            let (destination, transport) = open_transport(context, alert, position + 1)?;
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
        Ok(Self { context: context.clone(), recipients })
    }

    /// A job is not told of what has happened while it had no alerts.
    pub fn start(&self) -> JobResult<()> {
        let journal = &self.context.journal;
        if self.recipients.is_empty() { journal.stop_alerts() } else { journal.start_alerts() }
    }

    pub fn queue_due(&self) -> JobResult<()> {
        let journal = &self.context.journal;
        while !self.recipients.is_empty()
            && let incidents = journal.unalerted_incidents()?
            && let Some(last) = incidents.last()
        {
            let mut entries = PendingEntries::new(self.context.swap_space());
            for incident in &incidents {
                self.add_deliveries(incident, &mut entries)?;
            }
            journal.transaction(|| {
                entries.write_to(journal, self.run()?.id)?;
                journal.mark_alerted(last.id)
            })?;
        }
        Ok(())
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
            };
            entries.add(&JournalEntry::Delivery(OutboxEntry {
                queue: journal.queue_of(&identity.name),
                position: identity.position,
                destination: identity.destination.clone(),
                joins_scope: false,
                delivery,
                records: 0,
            }));
            entries.add_body(body.as_bytes())?;
        }
        Ok(())
    }

    /// The run that all alerts belong to, since an incident's own may be another job's.
    fn run(&self) -> JobResult<Run> {
        let JobContext { journal, timer, .. } = &*self.context;
        if let Some(run) = journal.alerts_run()? {
            return Ok(run);
        }
        let mut run = Run::new(RunKind::Alerts, "alerts", "", &Fingerprint::default());
        journal.start_run(&mut run, Some(WATCH_SESSION), timer.now())?;
        journal.end_run(&run, RunState::Done, None, timer.now())?;
        Ok(run)
    }
}

/// Also returns the destination's name, which holds no secret.
fn open_transport(
    context: &JobContext,
    alert: &settings::Alert,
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
            let folder = context.settings().folder.clone();
            let transport =
                CommandTransport::new(move || program::command(&words, &folder), timeout);
            Ok((name, Box::new(transport)))
        }
        _ => Err(JobProfileError::AlertDestination { number }),
    }
}
