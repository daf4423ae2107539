//! `recordmill counters`: shows and sets the control numbers of interchanges and groups.

use recordmill_engine::counters::{Counter, Lowering, StoredCounters};
use recordmill_engine::{Profile, state};
use recordmill_settings::Expanded;
use recordmill_tools::escape_controls;

use super::arguments::{CountersArgs, JournalArgs};
use super::destination::{print_json, print_text};
use super::exit::{CommandError, CommandResult, ExitStatus, RunError, UsageError};
use super::terminal::eprint_line;

pub fn run(args: &CountersArgs) -> CommandResult {
    let counters = open_counters(&args.journal)?;
    let mut list = counters.list().map_err(RunError::Counters)?;
    if let [envelope, sender, receiver, number] = &args.set[..] {
        let envelope = envelope.to_uppercase();
        let latest = parse_number(&envelope, number)?;
        let counter = Counter {
            envelope,
            sender: sender.trim().into(),
            receiver: receiver.trim().into(),
            latest,
        };
        let lowering = if args.force { Lowering::Allowed } else { Lowering::Refused };
        let earlier_count = list.len();
        counters.set(&counter, lowering).map_err(RunError::Counters)?;
        list = counters.list().map_err(RunError::Counters)?;
        if list.len() > earlier_count {
            eprint_line(
                "note: this counter is new; it is used only for a sender and a receiver that are \
                 spelt just so in the header, without their qualifiers",
            );
        }
    }
    if args.journal.json {
        print_json(&list)?;
    } else {
        let mut text = table_row("envelope", "sender", "receiver", "latest");
        for Counter { envelope, sender, receiver, latest } in &list {
            text += &table_row(envelope, sender, receiver, &latest.to_string());
        }
        print_text(&text)?;
    }
    Ok(ExitStatus::Success)
}

/// Without a profile, the counters are those that a profile in the present folder would draw from.
fn open_counters(args: &JournalArgs) -> Result<StoredCounters, CommandError> {
    let mut profile = match &args.profile {
        Some(path) => Profile::load(path)?,
        None => Profile::new(),
    };
    let settings = &mut profile.settings;
    if let Some(folder) = &args.state {
        settings.state = Some(Expanded::literal(folder.to_string_lossy()));
    } else if args.profile.is_none() && std::path::Path::new(state::LOCAL_FOLDER).is_dir() {
        // A profile that has a file takes the state folder beside it, and not the user's own.
        settings.file = Some(settings.folder.clone());
    }
    Ok(StoredCounters::new(settings))
}

fn parse_number(envelope: &str, number: &str) -> Result<u64, UsageError> {
    let digits = match envelope {
        "ISA" | "GS" => 9,
        "UNB" | "UNG" => 14,
        _ => return Err(UsageError::UnknownEnvelope(envelope.into())),
    };
    let parsed = number.parse().ok().filter(|parsed| *parsed < 10_u64.pow(digits as u32));
    parsed.ok_or_else(|| UsageError::BadControlNumber {
        found: number.into(),
        envelope: envelope.into(),
        digits,
    })
}

fn table_row(envelope: &str, sender: &str, receiver: &str, latest: &str) -> String {
    let [sender, receiver] = [sender, receiver].map(escape_controls);
    format!("{envelope:<8}  {sender:<15}  {receiver:<15}  {latest:>9}\n")
}
