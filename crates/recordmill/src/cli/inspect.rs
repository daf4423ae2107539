//! `recordmill inspect`.

use std::collections::HashMap;
use std::io::{self, Write};

use recordmill_core::Format;
use recordmill_core::counted;
use recordmill_engine::{InputReport, Report};

use super::arguments::Inspect;
use super::run::{Failure, Run, write_report};
use super::terminal::{self, PRINTED_PER_CODE, harmless, list, tally};

/// Says whether every record is sound.
pub fn run(inspect: &Inspect) -> Result<bool, Failure> {
    let mut run = Run::new(
        &inspect.reading,
        &inspect.reading.profile()?.to(recordmill_settings::Form::JsonLines).chunk_size(0),
        false,
    )?;
    let read = run.reader.write_to(io::sink());
    let report = run.finish(read.is_err())?;
    read?;
    let mut out = anstream::stdout();
    let written = if inspect.json {
        write_report(&report, &mut io::stdout())
    } else {
        describe(&report, &mut out)
    };
    written.map_err(|error| Failure::writing("the standard output".as_ref(), &error))?;
    Ok(report.succeeded())
}

fn describe(report: &Report, out: &mut impl Write) -> io::Result<()> {
    let mut text = String::new();
    for input in &report.inputs {
        describe_input(input, &mut text);
        if report.inputs.len() > 1 {
            row(&mut text, "Records", records(input.records, input.rejected));
            text.push('\n');
        }
    }
    if report.inputs.len() > 1 {
        text += "In all\n";
    }
    if let Some(counts) = report.counts {
        let parts = [
            (counts.interchanges, "interchange"),
            (counts.groups, "group"),
            (counts.messages, "message"),
            (counts.segments, "segment"),
        ];
        row(&mut text, "Holds", parts.map(|(count, noun)| counted(count, noun)).join(", "));
    }
    let label = match report.format {
        Some(Format::Edifact | Format::X12) => "Messages",
        Some(format) if format.is_table() => "Nodes",
        _ => "Types",
    };
    row(&mut text, label, tally(&report.types));
    row(&mut text, "Records", records(report.records, report.rejected));
    row(&mut text, "Left out", tally(&report.left_out));
    row(&mut text, "Skipped", tally(&report.skipped));
    let sound = report.succeeded() && report.warnings == 0;
    row(&mut text, "Faults", if sound { "none".into() } else { terminal::faults(report) });

    let mut printed = HashMap::<_, u64>::new();
    for diagnostic in &report.diagnostics {
        let count = printed.entry(diagnostic.code).or_default();
        *count += 1;
        if *count <= PRINTED_PER_CODE {
            text += &format!("\n{}", terminal::styled(diagnostic));
        }
    }
    text.extend(terminal::unprinted(report).map(|line| format!("\n{line}\n")));
    out.write_all(text.as_bytes())
}

fn describe_input(input: &InputReport, text: &mut String) {
    *text += &format!("{}\n", harmless(&input.file));
    row(text, "Type", input.format.map_or_else(|| "unknown".into(), |format| format.to_string()));
    row(text, "Profile", input.profile.unwrap_or_default().into());
    row(text, "Encoding", input.encoding.unwrap_or_default().into());
    row(text, "Read", bytesize::ByteSize(input.bytes).to_string());
    let delimiters =
        input.delimiters.iter().map(|(role, sign)| format!("{role} {}", harmless(sign)));
    row(text, "Delimiters", delimiters.collect::<Vec<_>>().join("   "));
    row(text, "Columns", list(input.columns.iter().map(|name| harmless(name)).collect()));
    let partners = input
        .partners
        .iter()
        .map(|pair| harmless(&format!("from {} to {}", pair.sender, pair.recipient)));
    row(text, "Partners", list(partners.collect()));
    let flags: Vec<_> =
        input.suggested_each.iter().map(|each| format!("--each {}", shell_word(each))).collect();
    row(text, "Try", flags.join("   or   "));
}

fn records(sound: u64, rejected: u64) -> String {
    if rejected > 0 { format!("{sound}, and {rejected} rejected") } else { sound.to_string() }
}

fn row(text: &mut String, label: &str, value: String) {
    if !value.is_empty() {
        *text += &format!("  {label:<12}{value}\n");
    }
}

/// The input chose this name, and the user will paste it into a shell.
fn shell_word(word: &str) -> String {
    let plain = word.chars().all(|c| c.is_alphanumeric() || "_-./:@".contains(c));
    if plain { word.into() } else { format!("'{}'", harmless(word).replace('\'', r"'\''")) }
}
