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
pub struct LiveMetrics(Mutex<MetricValues>);

#[derive(Clone, Default)]
struct MetricValues {
    events: BTreeMap<&'static str, u64>,
    committed: u64,
    filtered: u64,
    rejected: u64,
    /// Those of the rejected records that a table has refused out of the outbox.
    late_rejects: u64,
    /// Why the job takes no input at present.
    stall: Option<String>,
    /// Why each connection is down, by its name.
    connection_errors: BTreeMap<String, String>,
}

impl LiveMetrics {
    fn state(&self) -> MutexGuard<'_, MetricValues> {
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

    /// Notes why the connection `name` is down, or with `None` that it is up. Returns whether it
    /// was up before.
    pub fn set_connection_error(&self, name: &str, reason: Option<String>) -> bool {
        let connection_errors = &mut self.state().connection_errors;
        match reason {
            Some(reason) => connection_errors.insert(name.into(), reason).is_none(),
            None => connection_errors.remove(name).is_none(),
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
        metrics: context.events.metrics.clone(),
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
    metrics: Arc<LiveMetrics>,
    timer: Timer,
}

impl Pages {
    fn page_at(&self, path: &str) -> JobResult<Page> {
        if !matches!(path, "/metrics" | "/health") {
            return Ok(Page::NotFound);
        }
        let gauges =
            self.journal.lock().unwrap_or_else(PoisonError::into_inner).gauges(self.timer.now())?;
        let metrics = self.metrics.state().clone();
        let mut problems: Vec<String> =
            metrics.stall.iter().chain(metrics.connection_errors.values()).cloned().collect();
        problems.extend(gauges.down_outputs.iter().map(|output| format!("{output} is down")));
        Ok(match path {
            "/metrics" => Page::Text(metrics_text(&metrics, &gauges, problems.is_empty())),
            _ if problems.is_empty() => Page::Text("ok\n".into()),
            _ => Page::Unavailable(problems.join("\n") + "\n"),
        })
    }
}

fn metrics_text(metrics: &MetricValues, gauges: &Gauges, is_healthy: bool) -> String {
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
        metrics.events.iter().map(|(event, count)| labelled("event", (event, *count))).collect();
    add("events_total", "Lines of the job's log.", &events);
    let MetricValues { committed, filtered, rejected, .. } = *metrics;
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
