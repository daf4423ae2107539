//! `recordmill trace`: follows a delivery back to its inputs, or an input or a document onwards.

use recordmill_core::counted;
use recordmill_jobs::history::{DeliveryOrigin, InputTrace, TracedDocument};
use recordmill_partners::Envelope;
use recordmill_tools::escape_controls;

use super::arguments::TraceArgs;
use super::destination::{Destination, print_json, print_text};
use super::exit::{CommandResult, ExitStatus, RunError, UsageError};
use super::journal::{now_millis, open_journal};
use super::terminal::push_row;

pub fn run(mut args: TraceArgs) -> CommandResult {
    // Where a flag says what to trace, the first name is the profile's.
    if args.key.is_some() || args.input.is_some() {
        if args.journal.profile.is_some() {
            return Err(UsageError::TraceOfTwo.into());
        }
        args.journal.profile = args.delivery.take().map(Into::into);
    }
    let journal = open_journal(&args.journal)?;
    if let Some((name, value)) = &args.key {
        let traces = journal.trace_key(name, value, now_millis())?;
        return print_traces(&traces, &args, RunError::UnknownKey(format!("{name}={value}")));
    }
    if let Some(delivery) = &args.delivery {
        let origins = journal.trace(delivery, args.record.map(u64::from))?;
        if !origins.is_empty() {
            return print_origins(&origins, &args);
        }
    }
    let name = args.input.clone().or(args.delivery.clone()).unwrap_or_default();
    let traces =
        if args.record.is_none() { journal.trace_input(&name, now_millis())? } else { Vec::new() };
    print_traces(&traces, &args, RunError::UnknownDelivery(name))
}

fn print_origins(origins: &[DeliveryOrigin], args: &TraceArgs) -> CommandResult {
    if args.original {
        let mut receipts: Vec<_> =
            origins.iter().filter_map(|origin| origin.original_receipt.as_ref()).collect();
        receipts.dedup();
        let [receipt] = receipts[..] else {
            return Err(RunError::NotOneMdn(receipts.len()).into());
        };
        Destination::stdout().write_with(|out| out.write_all(receipt))?;
    } else if args.journal.json {
        print_json(&origins)?;
    } else {
        print_text(&origins.iter().map(origin_line).collect::<String>())?;
    }
    Ok(ExitStatus::Success)
}

fn origin_line(origin: &DeliveryOrigin) -> String {
    let DeliveryOrigin { first, start, end, run, .. } = origin;
    let target = escape_controls(&origin.target);
    let records = counted(origin.count, "record");
    let file = escape_controls(&origin.file);
    let mut line =
        format!("{target}, {records} from {first}: {file}, bytes {start}..{end} (run {run})");
    if let (Some(sent), Some(receipt)) = (&origin.sent, &origin.receipt) {
        line += &format!("; sent {sent:.19}, {}", escape_controls(receipt));
    }
    line + "\n"
}

fn print_traces(traces: &[InputTrace], args: &TraceArgs, if_none: RunError) -> CommandResult {
    if traces.is_empty() {
        return Err(if_none.into());
    }
    if args.journal.json {
        print_json(&traces)?;
    } else {
        print_text(&traces.iter().map(describe).collect::<Vec<_>>().join("\n"))?;
    }
    Ok(ExitStatus::Success)
}

fn describe(trace: &InputTrace) -> String {
    let mut text = format!("{}\n", escape_controls(&trace.input));
    let mut row = |label: &str, value: String| push_row(&mut text, label, &escape_controls(&value));
    let InputTrace { job, run, state, received, .. } = trace;
    row("Run", format!("{run} of {job}, {received:.19}, {state}"));
    row("Reason", trace.error.clone().unwrap_or_default());
    row("Hash", trace.hash.clone());
    for (label, key) in [("Connection", "connection"), ("Message-ID", "message_id")] {
        row(label, trace.metadata.get(key).cloned().unwrap_or_default());
    }
    for envelope in &trace.interchanges {
        row("Envelope", describe_envelope(envelope));
    }
    if let Some(document) = &trace.document {
        row("Document", describe_document(document));
    }
    let waiting_note = |is_waiting| if is_waiting { "; not sent yet" } else { "" };
    for output in &trace.outputs {
        let records = counted(output.records, "record");
        row("Output", format!("{}, {records}{}", output.target, waiting_note(output.is_waiting)));
        row("", output.receipt.clone().unwrap_or_default());
    }
    for record in &trace.rejected {
        let label = if record.reason.is_some() { "Dismissed" } else { "Rejected" };
        row(label, format!("record {}: {} [{}]", record.id, record.message, record.code));
    }
    for ack in &trace.acknowledgements {
        let mut line = ack.target.clone();
        if let (Some(accepted), Some(rejected)) = (ack.accepted, ack.rejected) {
            line += &format!(": {} accepted, {rejected} rejected", counted(accepted, "message"));
        }
        row("Answered", line + waiting_note(ack.is_waiting));
    }
    for sent in &trace.sent {
        let label = if sent.sent.is_some() { "Sent" } else { "To be sent" };
        row(label, format!("{}: {}", sent.describe(), sent.state.name()));
        for reason in &sent.reasons {
            row("", reason.clone());
        }
    }
    text
}

fn describe_envelope(envelope: &Envelope) -> String {
    let mut text = format!("{envelope}, control number {}", envelope.control_number);
    if !envelope.group_number.is_empty() {
        text += &format!(", group {}", envelope.group_number);
    }
    text
}

fn describe_document(document: &TracedDocument) -> String {
    let mut text = match document.line {
        Some(line) => format!("{}:{line}", document.file),
        None => format!("{}, byte {}", document.file, document.bytes.start),
    };
    let Some(message) = &document.message else { return text };
    if !message.reference.is_empty() {
        text += &format!(", message {}", message.reference);
    }
    if let Some(route) = &message.route {
        text += &format!(", route {route}");
    }
    if let Some(run) = message.duplicate_of {
        text += &format!(", a duplicate of run {run}");
    }
    if message.is_held {
        text += ", held as a test";
    }
    text
}
