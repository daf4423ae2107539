//! `recordmill run`, `replay`, `status`, `trace` and `prune`.

use std::fmt::Write as _;
use std::io::Write;
use std::num::NonZeroU64;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use clap::{Args, ValueEnum};
use recordmill_core::counted;
use recordmill_settings::Period;
use serde::Serialize;

use super::arguments::Flags;
use super::destination::Destination;
use super::run::Failure;
use super::terminal::harmless;
use recordmill_engine::{Error, Profile, state};
use recordmill_jobs::history::{DeliveryOrigin, JobHistory, JobStatus, PruneScope, RecordCounts};
use recordmill_jobs::{Earlier, Event, EventName, Job, Summary};

#[derive(Args)]
pub struct Run {
    /// The job's profile
    profile: PathBuf,
    /// The inputs [default: the profile's inbox or query]
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    /// End when the inbox or query has nothing more
    #[arg(long)]
    once: bool,
    /// Deliver inputs again from their start, even those that are done
    #[arg(long, conflicts_with = "resume")]
    restart: bool,
    /// Records in each chunk
    #[arg(long, value_name = "N")]
    chunk_size: Option<NonZeroU64>,
    #[command(flatten)]
    running: Running,
}

#[derive(Args)]
pub struct Replay {
    /// The job's profile, as it is now
    profile: PathBuf,
    #[command(flatten)]
    running: Running,
}

#[derive(Args)]
struct Running {
    /// Go on after the committed records, although the input or the profile has changed
    #[arg(long)]
    resume: bool,
    /// The form of the log, which goes to standard error
    #[arg(long, value_name = "FORM", default_value = "text")]
    log: Log,
    /// Print the summary as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    flags: Flags,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Log {
    Text,
    Json,
}

#[derive(Args)]
struct Which {
    /// The job's profile [default: all jobs of the state folder]
    profile: Option<PathBuf>,
    /// The folder of the journal [default: .recordmill beside the profile, or here]
    #[arg(long, value_name = "DIR")]
    state: Option<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Args)]
pub struct Status {
    #[command(flatten)]
    which: Which,
    /// How many of the latest runs, rejected records and dead letters to list
    #[arg(long, value_name = "N", default_value_t = 50)]
    limit: u32,
    /// Print the original bytes of the rejected record with this number
    #[arg(long, value_name = "N", conflicts_with = "json")]
    original: Option<u32>,
}

#[derive(Args)]
pub struct Trace {
    /// An output file, a table, an address or an idempotency key
    delivery: String,
    #[command(flatten)]
    which: Which,
    /// Only this record of it, from 1
    #[arg(long, value_name = "N")]
    record: Option<u32>,
}

#[derive(Args)]
pub struct Prune {
    #[command(flatten)]
    which: Which,
    /// Remove the runs that ended longer ago. Their inputs are no longer known as done
    #[arg(long, value_name = "TIME", default_value = "30d")]
    older_than: Period,
    /// Also remove failed runs, and those with rejected records
    #[arg(long)]
    rejected: bool,
}

pub fn run(run: &Run) -> Result<bool, Failure> {
    let mut profile = run.running.flags.over(Profile::load(&run.profile)?)?;
    profile.settings.chunk.size = run.chunk_size.or(profile.settings.chunk.size);
    let mut job = run.running.job(&profile).once(run.once);
    if run.restart {
        job = job.earlier(Earlier::Restart);
    }
    let summary = if run.files.is_empty() { job.run() } else { job.run_files(&run.files) };
    // A watching job ends only by a signal, and its log has told of each input.
    run.running.conclude(summary, |summary| {
        summary.succeeded() && !summary.stopped || summary.stopped && run.files.is_empty()
    })
}

pub fn replay(Replay { profile, running }: &Replay) -> Result<bool, Failure> {
    running
        .conclude(running.job(&running.flags.over(Profile::load(profile)?)?).replay(), |summary| {
            summary.succeeded() && !summary.stopped
        })
}

impl Running {
    fn job(&self, profile: &Profile) -> Job {
        let (stop, log) = (Arc::new(AtomicBool::new(false)), self.log);
        for &signal in signal_hook::consts::TERM_SIGNALS {
            // A second signal ends the process at once, which the journal survives too.
            let _ = signal_hook::flag::register_conditional_shutdown(signal, 1, stop.clone())
                .and_then(|_| signal_hook::flag::register(signal, stop.clone()));
        }
        Job::new(profile)
            .stop_on(stop)
            .earlier(if self.resume { Earlier::Resume } else { Earlier::Check })
            .on_event(move |event| write_event(event, log))
    }

    fn conclude(
        &self,
        summary: Result<Summary, Error>,
        is_good: impl FnOnce(&Summary) -> bool,
    ) -> Result<bool, Failure> {
        let tell = |name, message| write_event(&Event::now(name, message), self.log);
        let summary = match summary {
            Err(error)
                if self.log == Log::Json
                    && error.kind() != recordmill_engine::ErrorKind::Profile =>
            {
                tell(EventName::Ended, error.to_string());
                return Ok(false);
            }
            other => other?,
        };
        if summary.unsent > 0 {
            tell(
                EventName::Unsent,
                format!(
                    "{} not sent yet; `recordmill status` tells more, and `recordmill replay` tries again",
                    summary.unsent
                ),
            );
        }
        if self.json {
            print(&summary, true, |_| String::new())?;
        }
        Ok(is_good(&summary))
    }
}

fn write_event(event: &Event, log: Log) {
    let line = match log {
        Log::Json => serde_json::to_string(event).unwrap_or_default(),
        Log::Text => format!(
            "{:.19}Z {:<7} {}: {}",
            event.time,
            event.level,
            event.event,
            harmless(&event.message)
        ),
    };
    let _ = std::io::stderr().write_all(format!("{line}\n").as_bytes());
}

fn print<T: Serialize>(
    value: &T,
    is_json: bool,
    words: impl FnOnce(&T) -> String,
) -> Result<(), Failure> {
    Destination::stdout().write_with(|out| {
        out.write_all(
            if is_json { serde_json::to_string_pretty(value)? + "\n" } else { words(value) }
                .as_bytes(),
        )
    })
}

impl Which {
    fn open(&self) -> Result<JobHistory, Error> {
        let settings =
            self.profile.as_ref().map(Profile::load).transpose()?.unwrap_or_default().settings;
        let here = Some(PathBuf::from(".recordmill"))
            .filter(|here| self.profile.is_none() && here.is_dir());
        JobHistory::open(
            &self.state.clone().or(here).unwrap_or_else(|| state::folder(&settings)),
            settings.name,
        )
    }
}

pub fn status(status: &Status) -> Result<bool, Failure> {
    let history = status.which.open()?;
    match status.original {
        Some(reject) => history.write_original(reject.into(), &mut std::io::stdout())?,
        None => print(&history.status(status.limit.into())?, status.which.json, describe)?,
    }
    Ok(true)
}

fn describe(status: &JobStatus) -> String {
    let figures =
        |RecordCounts { read, delivered, filtered, waiting, rejected, replayed }: &RecordCounts| {
            format!("{read:>10}{delivered:>10}{filtered:>9}{waiting:>9}{rejected:>9}{replayed:>9}")
        };
    let mut text = format!(
        "{:>5}  {:<19}  {:<9}      read delivered filtered  waiting rejected replayed  input\n",
        "run", "started (UTC)", "state"
    );
    for run in &status.runs {
        let kind =
            if !run.kind.is_from_source() { format!(" ({})", run.kind) } else { String::new() };
        let _ = writeln!(
            text,
            "{:>5}  {:.19}  {:<9}{}  {}{kind}",
            run.id,
            run.started,
            run.state,
            figures(&run.counts),
            harmless(&run.input)
        );
        text.extend(run.error.as_ref().map(|error| format!("       {}\n", harmless(error))));
    }
    let _ = writeln!(text, "{:>5}  {:<30}{}", "all", "", figures(&status.totals));
    text += if status.rejected.is_empty() {
        ""
    } else {
        "\nRejected records (--original N prints one):\n"
    };
    for one in &status.rejected {
        let _ = writeln!(
            text,
            "{:>5}  {}:{}, bytes {}..{}: {} [{}]",
            one.id,
            harmless(&one.file),
            one.line,
            one.start,
            one.end,
            harmless(&one.message),
            one.code
        );
    }
    text += if status.dead_letters.is_empty() { "" } else { "\nDead letters:\n" };
    for one in &status.dead_letters {
        let _ = writeln!(
            text,
            "  run {}, {} of {}: {}",
            one.run,
            counted(one.records, "record"),
            harmless(&one.input),
            harmless(&one.error)
        );
    }
    text
}

pub fn trace(trace: &Trace) -> Result<bool, Failure> {
    let origins = trace.which.open()?.trace(&trace.delivery, trace.record.map(u64::from))?;
    if origins.is_empty() {
        return Err(Failure::Run(format!(
            "the journal knows no such delivery or record of `{}`",
            harmless(&trace.delivery)
        )));
    }
    let line = |one: &DeliveryOrigin| {
        format!(
            "{}, {} from {}: {}, bytes {}..{} (run {})\n",
            harmless(&one.target),
            counted(one.count, "record"),
            one.first,
            harmless(&one.file),
            one.start,
            one.end,
            one.run
        )
    };
    print(&origins, trace.which.json, |origins| origins.iter().map(line).collect()).map(|()| true)
}

pub fn prune(prune: &Prune) -> Result<bool, Failure> {
    let before = (jiff::Timestamp::now().as_millisecond() as u64)
        .saturating_sub(prune.older_than.0.as_millis() as u64);
    let scope = if prune.rejected { PruneScope::AlsoRejected } else { PruneScope::Finished };
    let pruned = prune.which.open()?.prune(before, scope)?;
    print(&pruned, prune.which.json, |pruned| {
        format!(
            "removed {} and {}\n",
            counted(pruned.runs, "run"),
            counted(pruned.inputs, "kept input")
        )
    })
    .map(|()| true)
}
