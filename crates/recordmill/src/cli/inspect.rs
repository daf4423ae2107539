//! `recordmill inspect`: says what the inputs are, what they hold and what is wrong with them.

use std::io;

use bytesize::ByteSize;
use recordmill_core::{Counts, Format, counted};
use recordmill_engine::table_export::table_names;
use recordmill_engine::{Error, Input, InputReport, Profile, Report};
use recordmill_partners::preview::{Destination, Handling, Preview};
use recordmill_settings::Form;
use recordmill_tools::escape_controls;
use serde::Serialize;

use super::arguments::InspectArgs;
use super::destination::{print_json, print_styled};
use super::exit::{CommandResult, ExitStatus};
use super::reading::{ReadSession, inputs};
use super::terminal::{
    DiagnosticQuota, ProgressDisplay, fault_counts, list_by_count, push_row, short_list,
    styled_diagnostic, unprinted_counts, verdict_lines,
};

/// The text lists at most so many routed messages, and as many verdicts.
const MAX_PRINTED: usize = 100;
/// More input is not read a second time just to look for a TA1.
const MAX_TA1_INPUT_LEN: u64 = 1 << 20;

#[derive(Serialize)]
struct Inspection<'a> {
    #[serde(flatten)]
    report: &'a Report,
    #[serde(flatten)]
    preview: &'a Preview,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tables: &'a Vec<String>,
}

/// Succeeds if every record is sound, and every message has a route where the profile has any.
pub fn run(args: &InspectArgs) -> CommandResult {
    let profile = args.reading.load_profile()?.to(Form::JsonLines).chunk_size(0);
    let mut session = ReadSession::start(&args.reading, &profile, ProgressDisplay::Auto)?;
    let outcome = session.reader.write_to(io::sink());
    let report = session.finish(outcome)?;
    let preview = preview(args, &profile, &report)?;
    let tables = table_names(&profile, &report)?;
    if args.json {
        print_json(&Inspection { report: &report, preview: &preview, tables: &tables })?;
    } else {
        print_styled(&describe(&report, &preview, &tables))?;
    }
    Ok(ExitStatus::success_if(report.succeeded() && !preview.has_strangers()))
}

/// Reads the inputs a second time, if there are routes or acknowledgements to tell of.
fn preview(args: &InspectArgs, profile: &Profile, report: &Report) -> Result<Preview, Error> {
    let has_routes = !profile.settings.routes.is_empty();
    // The report does not count TA1s, since they are no messages.
    let may_have_ta1 = report.inputs.iter().any(|input| input.format == Some(Format::X12))
        && report.inputs.iter().map(|input| input.bytes).sum::<u64>() <= MAX_TA1_INPUT_LEN;
    let has_acks =
        may_have_ta1 || ["997", "999", "CONTRL"].iter().any(|ack| report.types.contains_key(*ack));
    if !has_routes && !has_acks {
        return Ok(Preview::default());
    }
    let inputs = inputs(&args.reading, profile)?;
    if !inputs.iter().any(Input::may_block) {
        Preview::of(inputs, &profile.settings, &args.connection)
    } else if has_routes {
        Err(Error::profile("routes cannot be shown for a pipe; save it as a file first"))
    } else {
        Ok(Preview::default())
    }
}

fn describe(report: &Report, preview: &Preview, tables: &[String]) -> String {
    let mut text = String::new();
    let has_several_inputs = report.inputs.len() > 1;
    for input in &report.inputs {
        describe_input(input, &mut text);
        if has_several_inputs {
            push_row(&mut text, "Records", &record_counts(input.records, input.rejected));
            text.push('\n');
        }
    }
    if has_several_inputs {
        text += "In all\n";
    }
    describe_totals(report, tables, &mut text);
    describe_routes(preview, &mut text);
    describe_verdicts(preview, &mut text);

    let mut quota = DiagnosticQuota::default();
    for diagnostic in &report.diagnostics {
        if quota.admit(diagnostic) {
            text += &format!("\n{}", styled_diagnostic(diagnostic));
        }
    }
    for line in unprinted_counts(report) {
        text += &format!("\n{line}\n");
    }
    text
}

fn describe_input(input: &InputReport, text: &mut String) {
    *text += &format!("{}\n", escape_controls(&input.file));
    let format = input.format.map_or_else(|| "unknown".into(), |format| format.to_string());
    push_row(text, "Type", &format);
    push_row(text, "Profile", input.profile.unwrap_or_default());
    push_row(text, "Encoding", input.encoding.unwrap_or_default());
    push_row(text, "Read", &ByteSize(input.bytes).to_string());

    let delimiters: Vec<String> =
        input.delimiters.iter().map(|(role, sign)| format!("{role} {sign}")).collect();
    push_row(text, "Delimiters", &escape_controls(&delimiters.join("   ")));
    push_row(text, "Columns", &short_list(input.columns.iter().cloned()));

    let partners =
        input.partners.iter().map(|pair| format!("from {} to {}", pair.sender, pair.recipient));
    push_row(text, "Partners", &short_list(partners));

    let suggestions: Vec<String> =
        input.suggested_each.iter().map(|each| format!("--each {}", shell_quoted(each))).collect();
    push_row(text, "Try", &suggestions.join("   or   "));
}

fn describe_totals(report: &Report, tables: &[String], text: &mut String) {
    if let Some(counts) = report.counts {
        push_row(text, "Holds", &envelope_counts(counts));
    }
    let types_label = if matches!(report.format, Some(Format::Edifact | Format::X12)) {
        "Messages"
    } else if report.format.is_some_and(Format::is_table) {
        "Nodes"
    } else {
        "Types"
    };
    push_row(text, types_label, &list_by_count(&report.types));
    push_row(text, "Records", &record_counts(report.records, report.rejected));
    push_row(text, "Tables", &tables.join(", "));
    push_row(text, "Left out", &list_by_count(&report.left_out));
    push_row(text, "Skipped", &list_by_count(&report.skipped));
    if report.succeeded() && report.warnings == 0 {
        push_row(text, "Faults", "none");
    } else {
        push_row(text, "Faults", &fault_counts(report));
    }
}

fn describe_routes(preview: &Preview, text: &mut String) {
    if preview.routes.is_empty() {
        return;
    }
    *text += "\nRoutes\n";
    for message in preview.routes.iter().take(MAX_PRINTED) {
        let envelope = &message.envelope;
        let mut line = format!("{}:{}  {envelope}", envelope.file, message.line);
        if !message.reference.is_empty() {
            line += &format!(", message {}", message.reference);
        }
        line += &format!(": {}", describe_destination(&message.destination));
        *text += &format!("  {}\n", escape_controls(&line));
    }
    if preview.routes.len() > MAX_PRINTED {
        *text += "  …\n";
        for (destination, &count) in &preview.counts {
            let destination = escape_controls(&describe_destination(destination));
            *text += &format!("  {} in all: {destination}\n", counted(count, "message"));
        }
    }
}

fn describe_destination(destination: &Destination) -> String {
    match (destination.handling, &destination.route) {
        (Handling::Hold, Some(route)) => format!("held as a test; {route} once it is released"),
        (Handling::Hold, None) => "held as a test; no route".into(),
        (Handling::Match, _) => "matched to what was sent".into(),
        (_, Some(route)) => route.clone(),
        (_, None) => "no route".into(),
    }
}

fn describe_verdicts(preview: &Preview, text: &mut String) {
    if preview.verdicts.is_empty() {
        return;
    }
    *text += "\nVerdict\n";
    for verdict in preview.verdicts.iter().take(MAX_PRINTED) {
        *text += &verdict_lines(verdict);
    }
    let unprinted = preview.verdicts.len().saturating_sub(MAX_PRINTED) as u64;
    if unprinted > 0 {
        let more = unprinted + preview.unlisted_verdicts;
        *text += &format!("  and {more} more, which `recordmill show` prints\n");
    }
}

fn envelope_counts(counts: Counts) -> String {
    [
        counted(counts.interchanges, "interchange"),
        counted(counts.groups, "group"),
        counted(counts.messages, "message"),
        counted(counts.segments, "segment"),
    ]
    .join(", ")
}

fn record_counts(sound: u64, rejected: u64) -> String {
    if rejected > 0 { format!("{sound}, and {rejected} rejected") } else { sound.to_string() }
}

/// Quotes a word if it needs that. The input chose the word, and the user will paste it into a shell.
fn shell_quoted(word: &str) -> String {
    let is_plain = word.chars().all(|c| c.is_alphanumeric() || "_-./:@".contains(c));
    if is_plain {
        return word.into();
    }
    format!("'{}'", escape_controls(word).replace('\'', r"'\''"))
}
