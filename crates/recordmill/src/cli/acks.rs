//! `recordmill acks`: lists the EDI messages that were sent, with what their partners have answered.

use std::io::{self, BufWriter, Write};

use recordmill_engine::Error;
use recordmill_jobs::history::{AckState, JobHistory, SentStatus};
use recordmill_tools::escape_controls;

use super::arguments::AcksArgs;
use super::exit::{CommandResult, ExitStatus};
use super::journal::{now_millis, open_journal, unmatched_list};

const MAX_UNMATCHED: u64 = 50;

pub fn run(args: &AcksArgs) -> CommandResult {
    let journal = open_journal(&args.journal)?;
    let unmatched = unmatched_list(&journal.unmatched_acks(MAX_UNMATCHED)?);
    let mut out = BufWriter::new(io::stdout().lock());
    if args.journal.json {
        let mut separator = "\n";
        write(&mut out, "[")?;
        for_each_wanted(&journal, args, |sent| {
            write(&mut out, separator)?;
            separator = ",\n";
            serde_json::to_writer(&mut out, sent).map_err(|error| Error::output(error.into()))
        })?;
        write(&mut out, "\n]\n")?;
        let _ = io::stderr().write_all(unmatched.as_bytes());
    } else {
        let titles =
            ["sent (UTC)", "partner", "type", "interchange", "group", "message", "state", "keys"];
        write(&mut out, &table_row(titles))?;
        for_each_wanted(&journal, args, |sent| write(&mut out, &describe(sent)))?;
        write(&mut out, &unmatched)?;
    }
    out.flush().map_err(Error::output)?;
    Ok(ExitStatus::Success)
}

fn for_each_wanted(
    journal: &JobHistory,
    args: &AcksArgs,
    mut visit: impl FnMut(&SentStatus) -> Result<(), Error>,
) -> Result<(), Error> {
    journal.for_each_sent(now_millis(), |sent| {
        let is_accepted = matches!(sent.state, AckState::Accepted | AckState::AcceptedWithErrors);
        if args.open && (is_accepted || sent.dismissal.is_some()) { Ok(()) } else { visit(sent) }
    })
}

fn write(out: &mut impl Write, text: &str) -> Result<(), Error> {
    out.write_all(text.as_bytes()).map_err(Error::output)
}

fn describe(sent: &SentStatus) -> String {
    let keys: Vec<String> =
        sent.keys.iter().map(|(name, value)| format!("{name}={value}")).collect();
    let mut text = table_row([
        sent.sent.as_deref().unwrap_or("not yet"),
        &sent.partner,
        &sent.message_type,
        &sent.interchange,
        sent.group.as_deref().unwrap_or_default(),
        &sent.message,
        sent.state.name(),
        &keys.join(" "),
    ]);
    for reason in &sent.reasons {
        text += &format!("    {}\n", escape_controls(reason));
    }
    text
}

fn table_row(cells: [&str; 8]) -> String {
    let [time, partner, kind, interchange, group, message, state, keys] =
        cells.map(escape_controls);
    let row = format!(
        "{time:<19.19}  {partner:<15}  {kind:<6}  {interchange:>11}  {group:>5}  {message:>7}  {state:<8}  {keys}"
    );
    format!("{}\n", row.trim_end())
}
