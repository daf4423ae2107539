//! `recordmill inspect`: says what the inputs are, what they hold and what is wrong with them.

use std::io;

use bytesize::ByteSize;
use recordmill_core::{Counts, Format, counted};
use recordmill_engine::{InputReport, Report};
use recordmill_settings::Form;
use recordmill_tools::escape_controls;

use super::arguments::InspectArgs;
use super::destination::{print_json, print_styled};
use super::exit::{CommandResult, ExitStatus};
use super::reading::ReadSession;
use super::terminal::{
    DiagnosticQuota, ProgressDisplay, fault_counts, list_by_count, short_list, styled_diagnostic,
    unprinted_counts,
};

/// Succeeds if every record is sound.
pub fn run(args: &InspectArgs) -> CommandResult {
    let profile = args.reading.load_profile()?.to(Form::JsonLines).chunk_size(0);
    let mut session = ReadSession::start(&args.reading, &profile, ProgressDisplay::Auto)?;
    let outcome = session.reader.write_to(io::sink());
    let report = session.finish(outcome)?;
    if args.json {
        print_json(&report)?;
    } else {
        print_styled(&describe(&report))?;
    }
    Ok(ExitStatus::success_if(report.succeeded()))
}

fn describe(report: &Report) -> String {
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
    describe_totals(report, &mut text);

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

fn describe_totals(report: &Report, text: &mut String) {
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
    push_row(text, "Left out", &list_by_count(&report.left_out));
    push_row(text, "Skipped", &list_by_count(&report.skipped));
    if report.succeeded() && report.warnings == 0 {
        push_row(text, "Faults", "none");
    } else {
        push_row(text, "Faults", &fault_counts(report));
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

/// Adds a labelled line, unless its value is empty.
fn push_row(text: &mut String, label: &str, value: &str) {
    if !value.is_empty() {
        *text += &format!("  {label:<12}{value}\n");
    }
}

/// Quotes a word if it needs that. The input chose the word, and the user will paste it into a shell.
fn shell_quoted(word: &str) -> String {
    let is_plain = word.chars().all(|c| c.is_alphanumeric() || "_-./:@".contains(c));
    if is_plain {
        return word.into();
    }
    format!("'{}'", escape_controls(word).replace('\'', r"'\''"))
}
