//! `recordmill run` and `replay`: start a job, and print its log and summary.

use std::io::{self, Write};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use recordmill_engine::{Error, ErrorKind, Profile};
use recordmill_jobs::{Earlier, Event, EventName, Job, Summary};
use recordmill_tools::escape_controls;
use signal_hook::consts::TERM_SIGNALS;
use signal_hook::flag;

use super::arguments::{JobArgs, LogFormat, ReplayArgs, RunArgs};
use super::destination::print_json;
use super::exit::{CommandError, CommandResult, ExitStatus};

pub fn run(args: &RunArgs) -> CommandResult {
    let own_args = args.clone();
    let mut job = new_job(&load_profile(args)?, &args.job)
        .once(args.once)
        .reload_with(move || load_profile(&own_args));
    if args.restart {
        job = job.earlier(Earlier::Restart);
    }
    let uses_profile_source = args.files.is_empty();
    let outcome = if uses_profile_source { job.run() } else { job.run_files(&args.files) };
    let Some(summary) = print_outcome(outcome, &args.job)? else { return Ok(ExitStatus::Failure) };

    // A job that watches an inbox or a query ends only by a signal, so that is no failure. Its log
    // has reported each input.
    let succeeded = if summary.stopped { uses_profile_source } else { summary.succeeded() };
    Ok(ExitStatus::success_if(succeeded))
}

fn load_profile(args: &RunArgs) -> Result<Profile, Error> {
    let mut profile = args.job.flags.apply(Profile::load(&args.profile)?)?;
    if let Some(size) = args.chunk_size {
        profile.settings.chunk.size = Some(size);
    }
    Ok(profile)
}

pub fn replay(args: &ReplayArgs) -> CommandResult {
    let profile = args.job.flags.apply(Profile::load(&args.profile)?)?;
    let mut job = new_job(&profile, &args.job);
    let outcome = match (args.reject, args.run) {
        (Some(reject), _) => job.replay_reject(reject.into(), args.with.as_deref()),
        (None, Some(run)) => job.replay_run(run.into()),
        (None, None) => job.replay(),
    };
    let Some(summary) = print_outcome(outcome, &args.job)? else { return Ok(ExitStatus::Failure) };
    Ok(ExitStatus::success_if(summary.succeeded() && !summary.stopped))
}

fn new_job(profile: &Profile, args: &JobArgs) -> Job {
    let log = args.log;
    Job::new(profile)
        .stop_on(stop_flag_for_signals())
        .earlier(if args.resume { Earlier::Resume } else { Earlier::Check })
        .on_event(move |event| log_event(event, log))
}

/// A flag that the first terminating signal sets.
///
/// A second signal ends the process at once, which the journal survives too.
fn stop_flag_for_signals() -> Arc<AtomicBool> {
    let stop = Arc::new(AtomicBool::new(false));
    for &signal in TERM_SIGNALS {
        // The shutdown comes first, so that it sees the flag as the previous signal left it.
        if flag::register_conditional_shutdown(signal, 1, stop.clone()).is_ok() {
            let _ = flag::register(signal, stop.clone());
        }
    }
    stop
}

/// Prints how the job has ended, and returns its summary.
///
/// A JSON log must stay JSON, so there an error becomes the last event and `None` is returned.
fn print_outcome(
    outcome: Result<Summary, Error>,
    args: &JobArgs,
) -> Result<Option<Summary>, CommandError> {
    let summary = match outcome {
        Ok(summary) => summary,
        Err(error) if args.log == LogFormat::Json && error.kind() != ErrorKind::Profile => {
            log_event(&Event::now(EventName::Ended, error.to_string()), args.log);
            return Ok(None);
        }
        Err(error) => return Err(error.into()),
    };
    if summary.unsent > 0 {
        let message = format!(
            "{} not sent yet; `recordmill status` tells more, and `recordmill replay` tries again",
            summary.unsent
        );
        log_event(&Event::now(EventName::Unsent, message), args.log);
    }
    if args.json {
        print_json(&summary)?;
    }
    Ok(Some(summary))
}

fn log_event(event: &Event, format: LogFormat) {
    let line = match format {
        LogFormat::Json => serde_json::to_string(event).unwrap_or_default(),
        LogFormat::Text => {
            let message = escape_controls(&event.message);
            // The first 19 characters of the time reach to the second.
            format!("{:.19}Z {:<7} {}: {message}", event.time, event.level, event.event)
        }
    };
    // A closed log must not stop the job.
    let _ = io::stderr().write_all(format!("{line}\n").as_bytes());
}
