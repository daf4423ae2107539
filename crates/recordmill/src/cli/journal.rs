//! `recordmill status`, `dismiss` and `prune`: look into a job's journal, and tidy it.

use std::io;
use std::path::Path;

use jiff::Timestamp;
use recordmill_core::counted;
use recordmill_engine::{Error, Profile, state};
use recordmill_jobs::history::{
    DeadLetter, JobHistory, JobStatus, PruneScope, RecordCounts, RejectedRecord, UnmatchedAck,
};
use recordmill_tools::escape_controls;
use serde_json::json;

use super::arguments::{DismissArgs, JournalArgs, PruneArgs, StatusArgs};
use super::destination::{print_json, print_text};
use super::exit::{CommandResult, ExitStatus};

/// The hexadecimal digits of a delivery's key.
const KEY_LEN: usize = 32;

pub fn open_journal(args: &JournalArgs) -> Result<JobHistory, Error> {
    let profile = match &args.profile {
        Some(path) => Profile::load(path)?,
        None => Profile::new(),
    };
    let folder = if let Some(folder) = &args.state {
        folder.clone()
    } else if args.profile.is_none() && Path::new(state::LOCAL_FOLDER).is_dir() {
        state::LOCAL_FOLDER.into()
    } else {
        state::folder(&profile.settings)
    };
    JobHistory::open(&folder, &profile.settings)
}

pub fn now_millis() -> u64 {
    Timestamp::now().as_millisecond() as u64
}

pub fn status(args: &StatusArgs) -> CommandResult {
    let journal = open_journal(&args.journal)?;
    if let Some(number) = args.original {
        journal.write_original(number.into(), &mut io::stdout())?;
        return Ok(ExitStatus::Success);
    }
    let status = journal.status(args.limit.into())?;
    if args.journal.json {
        print_json(&status)?;
    } else {
        let sections = [
            runs_table(&status),
            record_list("Rejected records (--original N prints one)", &status.rejected),
            record_list("Dismissed records", &status.dismissed),
            dead_letter_list("Dead letters", &status.dead_letters),
            dead_letter_list("Dismissed dead letters", &status.dismissed_letters),
            outbox_list(&status),
            unmatched_list(&status.unmatched_acks),
        ];
        print_text(&sections.concat())?;
    }
    Ok(ExitStatus::Success)
}

fn runs_table(status: &JobStatus) -> String {
    let mut text = format!(
        "{:>5}  {:<19}  {:<9}      read delivered filtered  waiting rejected replayed dismissed  input\n",
        "run", "started (UTC)", "state"
    );
    for run in &status.runs {
        let counts = count_columns(&run.counts);
        let input = escape_controls(&run.input);
        text += &format!("{:>5}  {:.19}  {:<9}{counts}  {input}", run.id, run.started, run.state);
        if !run.route.is_empty() {
            text += &format!(" ({} {})", run.kind, escape_controls(&run.route));
        } else if !run.kind.is_from_source() {
            text += &format!(" ({})", run.kind);
        }
        text.push('\n');
        if let Some(error) = &run.error {
            text += &format!("       {}\n", escape_controls(error));
        }
        if run.is_postponed {
            text += &format!(
                "       it has died {} times, and goes behind the other inputs\n",
                run.deaths
            );
        }
    }
    text + &format!("{:>5}  {:<30}{}\n", "all", "", count_columns(&status.totals))
}

fn count_columns(counts: &RecordCounts) -> String {
    let RecordCounts { read, delivered, filtered, waiting, rejected, replayed, dismissed } = counts;
    format!(
        "{read:>10}{delivered:>10}{filtered:>9}{waiting:>9}{rejected:>9}{replayed:>9}{dismissed:>10}"
    )
}

fn record_list(title: &str, records: &[RejectedRecord]) -> String {
    if records.is_empty() {
        return String::new();
    }
    let mut text = format!("\n{title}:\n");
    for record in records {
        let file = escape_controls(&record.file);
        let place = format!("{file}:{}, bytes {}..{}", record.line, record.start, record.end);
        let message = escape_controls(&record.message);
        text += &format!("{:>5}  {place}: {message} [{}]\n", record.id, record.code);
        if let (Some(reason), Some(time)) = (&record.reason, &record.time) {
            text += &format!("       {time:.19}: {}\n", escape_controls(reason));
        }
    }
    text
}

fn dead_letter_list(title: &str, letters: &[DeadLetter]) -> String {
    if letters.is_empty() {
        return String::new();
    }
    let mut text = format!("\n{title}:\n");
    for dead_letter in letters {
        let records = counted(dead_letter.records, "record");
        let input = escape_controls(&dead_letter.input);
        let error = escape_controls(&dead_letter.error);
        text += &format!("  run {}, {records} of {input}: {error}\n", dead_letter.run);
        text += &format!("       key {}\n", dead_letter.key);
        if let (Some(reason), Some(time)) = (&dead_letter.reason, &dead_letter.time) {
            text += &format!("       {time:.19}: {}\n", escape_controls(reason));
        }
    }
    text
}

fn outbox_list(status: &JobStatus) -> String {
    if status.outbox.is_empty() {
        return String::new();
    }
    let mut text = String::from("\nDeliveries that wait:\n");
    for queue in &status.outbox {
        text += &format!(
            "{:>5}  {}",
            queue.waiting + queue.awaiting_receipt,
            escape_controls(&queue.output)
        );
        if queue.awaiting_receipt > 0 {
            text += &format!("; {} of them sent, with no MDN yet", queue.awaiting_receipt);
        }
        text.push('\n');
    }
    text
}

pub fn unmatched_list(answers: &[UnmatchedAck]) -> String {
    if answers.is_empty() {
        return String::new();
    }
    let mut text = String::from("\nAcknowledgements that match nothing:\n");
    for UnmatchedAck { run, input, message, .. } in answers {
        text += &format!("  run {run}, {}\n", escape_controls(&format!("{input}: {message}")));
    }
    text
}

pub fn dismiss(mut args: DismissArgs) -> CommandResult {
    let is_key =
        |text: &str| text.len() == KEY_LEN && text.bytes().all(|byte| byte.is_ascii_hexdigit());
    // `status` and `replay` take the profile first, so that order is understood here too.
    if args.item.parse::<u32>().is_err()
        && !is_key(&args.item)
        && let Some(second) = &mut args.journal.profile
    {
        let item = second.to_string_lossy().into_owned();
        *second = args.item.into();
        args.item = item;
    }
    let DismissArgs { item, reason, journal } = &args;
    let (dismissed, kind) = if is_key(item) {
        open_journal(journal)?.dismiss_letter(item, reason, now_millis())?;
        (json!(item), "dead letter")
    } else if let Ok(reject) = item.parse::<u32>() {
        open_journal(journal)?.dismiss(reject.into(), reason, now_millis())?;
        (json!(reject), "rejected record")
    } else {
        let advice = "give the number of a rejected record or the key of a dead letter, as `status` shows them";
        return Err(Error::profile(advice).into());
    };
    if journal.json {
        print_json(&json!({"dismissed": dismissed}))?;
    } else {
        print_text(&format!("dismissed the {kind} {item}\n"))?;
    }
    Ok(ExitStatus::Success)
}

pub fn prune(args: &PruneArgs) -> CommandResult {
    let cutoff_millis = now_millis().saturating_sub(args.older_than.0.as_millis() as u64);
    let scope = if args.rejected { PruneScope::AlsoRejected } else { PruneScope::Finished };
    let pruned = open_journal(&args.journal)?.prune(cutoff_millis, now_millis(), scope)?;
    if args.journal.json {
        print_json(&pruned)?;
    } else {
        let runs = counted(pruned.runs, "run");
        let inputs = counted(pruned.inputs, "kept input");
        print_text(&format!("removed {runs} and {inputs}\n"))?;
    }
    Ok(ExitStatus::Success)
}
