//! A watching job's metrics, in Prometheus's text format, and its health check.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use recordmill_settings::Metrics;
use recordmill_transports::listen::{Page, PageServer, listen_address};

use crate::clock::Timer;
use crate::context::JobContext;
use crate::error::{JobError, JobResult};
use crate::event::EventName;
use crate::journal::{Gauges, Journal};

/// What the job's threads have counted since it started.
#[derive(Default)]
pub struct Vitals(Mutex<VitalsState>);

#[derive(Clone, Default)]
struct VitalsState {
    events: BTreeMap<&'static str, u64>,
    committed: u64,
    filtered: u64,
    rejected: u64,
    /// Those of the rejected records that a table has refused out of the outbox.
    late_rejects: u64,
    /// Why the job takes no input at present.
    stall: Option<String>,
    /// Why each connection is down, by its name.
    troubles: BTreeMap<String, String>,
}

impl Vitals {
    fn state(&self) -> MutexGuard<'_, VitalsState> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn count_event(&self, event: &'static str) {
        *self.state().events.entry(event).or_default() += 1;
    }

    pub fn count_records(&self, committed: u64, filtered: u64, rejected: u64) {
        let mut state = self.state();
        state.committed += committed;
        state.filtered += filtered;
        state.rejected += rejected;
    }

    pub fn count_late_rejects(&self, count: u64) {
        let mut state = self.state();
        state.rejected += count;
        state.late_rejects += count;
    }

    pub fn late_rejects(&self) -> u64 {
        self.state().late_rejects
    }

    /// `name` is that of a connection. Returns whether it was up until now.
    pub fn set_trouble(&self, name: &str, reason: Option<String>) -> bool {
        let troubles = &mut self.state().troubles;
        match reason {
            Some(reason) => troubles.insert(name.into(), reason).is_none(),
            None => troubles.remove(name).is_none(),
        }
    }

    pub fn set_stall(&self, reason: Option<String>) {
        self.state().stall = reason;
    }
}

pub fn serve(context: &JobContext, settings: &Metrics) -> JobResult<PageServer> {
    let address = listen_address(&settings.listen.text);
    let pages = Pages {
        journal: Mutex::new(context.journal.reconnect()?),
        vitals: context.events.vitals.clone(),
        timer: context.timer.clone(),
    };
    let server = PageServer::start(&address, move |path| {
        pages.page_at(path).unwrap_or_else(|error| Page::Unavailable(format!("{error}\n")))
    });
    let server = server.map_err(|source| JobError::Metrics { address, source })?;
    let message = format!("http://{0}/metrics and http://{0}/health", server.address);
    context.log(EventName::Listening, None, message);
    Ok(server)
}

struct Pages {
    journal: Mutex<Journal>,
    vitals: Arc<Vitals>,
    timer: Timer,
}

impl Pages {
    fn page_at(&self, path: &str) -> JobResult<Page> {
        if !matches!(path, "/metrics" | "/health") {
            return Ok(Page::NotFound);
        }
        let gauges =
            self.journal.lock().unwrap_or_else(PoisonError::into_inner).gauges(self.timer.now())?;
        let vitals = self.vitals.state().clone();
        let mut troubles: Vec<String> =
            vitals.stall.iter().chain(vitals.troubles.values()).cloned().collect();
        troubles.extend(gauges.down_outputs.iter().map(|output| format!("{output} is down")));
        Ok(match path {
            "/metrics" => Page::Text(metrics_text(&vitals, &gauges, troubles.is_empty())),
            _ if troubles.is_empty() => Page::Text("ok\n".into()),
            _ => Page::Unavailable(troubles.join("\n") + "\n"),
        })
    }
}

fn metrics_text(vitals: &VitalsState, gauges: &Gauges, is_healthy: bool) -> String {
    let mut text = String::new();
    let mut add = |name: &str, help: &str, samples: &[(String, u64)]| {
        let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
        let _ = writeln!(text, "# HELP recordmill_{name} {help}\n# TYPE recordmill_{name} {kind}");
        for (labels, value) in samples {
            let _ = writeln!(text, "recordmill_{name}{labels} {value}");
        }
    };
    let plain = |value: u64| [(String::new(), value)];
    let labelled =
        |label: &str, (word, value): (&str, u64)| (format!("{{{label}=\"{word}\"}}"), value);

    let events: Vec<_> =
        vitals.events.iter().map(|(event, count)| labelled("event", (event, *count))).collect();
    add("events_total", "Lines of the job's log.", &events);
    let VitalsState { committed, filtered, rejected, .. } = *vitals;
    let records = [("committed", committed), ("filtered", filtered), ("rejected", rejected)];
    add(
        "records_total",
        "Records of the runs that have ended.",
        &records.map(|count| labelled("outcome", count)),
    );
    add("healthy", "Whether the health check passes.", &plain(is_healthy.into()));
    add("failed_runs", "Inputs whose runs have failed.", &plain(gauges.failed_runs));
    add(
        "held_runs",
        "Inputs with test traffic that waits to be released.",
        &plain(gauges.held_runs),
    );
    add(
        "rejected_records",
        "Rejected records that wait for a replay.",
        &plain(gauges.rejected_records),
    );
    add("waiting_deliveries", "Deliveries in the outbox.", &plain(gauges.waiting_deliveries));
    add("dead_letters", "Deliveries that were given up.", &plain(gauges.dead_letters));
    let acks = [("waiting", gauges.waiting_acks), ("overdue", gauges.overdue_acks)];
    add(
        "unanswered_messages",
        "Messages that any job of the state folder has sent.",
        &acks.map(|count| labelled("state", count)),
    );
    text
}
