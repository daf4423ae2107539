//! `recordmill show`: prints records for a person, a segment a line, with each fault under the
//! segment that it concerns.

use std::collections::VecDeque;
use std::io::{self, BufWriter, Write};
use std::sync::mpsc;

use clap::builder::styling::{AnsiColor, Style};
use recordmill_core::{Format, JsonCursor, JsonKind, JsonToken};
use recordmill_engine::labels::{Fields, Labels, SegmentLabels, next_child};
use recordmill_engine::read::RecordEntry;
use recordmill_engine::{Diagnostic, Error};
use recordmill_parsers::{Purpose, ValidationLevel};
use recordmill_partners::received::ReceivedAck;
use recordmill_tools::escape_controls;

use super::arguments::ReadArgs;
use super::exit::{CommandResult, ExitStatus};
use super::reading::ReadSession;
use super::terminal::{ProgressDisplay, severity_style, verdict_lines};

const TAG: Style = AnsiColor::Cyan.on_default().bold();
const KEY: Style = Style::new().dimmed();
const HEADING: Style = Style::new().bold();

/// Succeeds if the input has no error.
pub fn run(args: &ReadArgs) -> CommandResult {
    let mut profile = args.load_profile()?.reading_only(ValidationLevel::Elements);
    profile.options.purpose = Purpose::Show;
    profile.settings.records.table = Default::default();
    let mut session = ReadSession::start(args, &profile, ProgressDisplay::Hidden)?;
    let (sender, receiver) = mpsc::channel();
    session.reader.on_diagnostic(move |diagnostic| {
        let _ = sender.send(diagnostic.clone());
    });

    let mut printer = RecordPrinter::new(BufWriter::new(anstream::stdout()));
    // The reader may report faults well before it gives the records that they are in.
    let mut found = VecDeque::new();
    while let Some(entry) = session.reader.stream().next_entry()? {
        found.extend(receiver.try_iter());
        let record_end = (entry.input.number, entry.place.end);
        while let Some(fault) = found.pop_front_if(|fault| (fault.input, fault.byte) < record_end) {
            printer.faults.push_back(fault);
        }
        printer.print_record(&entry).map_err(Error::output)?;
    }
    printer.faults.extend(found);
    printer.faults.extend(receiver.try_iter());
    printer.finish().map_err(Error::output)?;
    Ok(ExitStatus::success_if(session.finish_ok()?.succeeded()))
}

struct RecordPrinter<W> {
    out: W,
    /// The faults up to the end of the current record that are not printed yet.
    faults: VecDeque<Diagnostic>,
    record_number: u64,
    /// The latest segment's position in its message, as diagnostics count it.
    segment_position: u64,
    /// The envelope that was printed last.
    envelope: Fields,
}

/// A segment's JSON, read up to its children.
#[derive(Default)]
struct SegmentHead {
    tag: String,
    fields: Fields,
    /// Whether the cursor now stands in the segment's array of children.
    has_children: bool,
}

impl<W: Write> RecordPrinter<W> {
    fn new(out: W) -> Self {
        Self {
            out,
            faults: VecDeque::new(),
            record_number: 0,
            segment_position: 0,
            envelope: Fields::new(),
        }
    }

    fn print_record(&mut self, entry: &RecordEntry<'_>) -> io::Result<()> {
        let record_start = (entry.input.number, entry.place.start);
        self.print_faults_while(0, |fault| (fault.input, fault.byte) < record_start)?;

        self.record_number += 1;
        self.segment_position = 0;
        let file = escape_controls(&entry.input.name);
        let line = entry.place.line.max(1);
        writeln!(self.out, "{HEADING}Record {}, {file}:{line}{HEADING:#}", self.record_number)?;
        if let Ok(text) = entry.text {
            let mut cursor = text.cursor();
            if let Some(token) = cursor.value() {
                self.print_value(&mut cursor, token, 1, entry)?;
            }
        }
        self.print_faults_while(1, |_| true)?;
        self.print_verdicts(entry)?;
        writeln!(self.out)
    }

    /// Says in words what the acknowledgements in the record mean.
    fn print_verdicts(&mut self, entry: &RecordEntry<'_>) -> io::Result<()> {
        let (Some(Format::Edifact | Format::X12), Ok(text)) = (entry.input.format, entry.text)
        else {
            return Ok(());
        };
        for ack in ReceivedAck::all_in(text) {
            writeln!(self.out, "{HEADING}Verdict{HEADING:#}")?;
            for verdict in &ack.verdicts {
                self.out.write_all(verdict_lines(verdict).as_bytes())?;
            }
        }
        Ok(())
    }

    /// Prints the faults that follow the last record.
    fn finish(mut self) -> io::Result<()> {
        self.print_faults_while(0, |_| true)?;
        self.out.flush()
    }

    /// Prints the waiting faults in order, up to the first that is not due.
    fn print_faults_while(
        &mut self,
        depth: usize,
        is_due: impl Fn(&Diagnostic) -> bool,
    ) -> io::Result<()> {
        while let Some(fault) = self.faults.pop_front_if(|fault| is_due(fault)) {
            let style = severity_style(fault.severity);
            let label = format!("{style}^ {}[{}]{style:#}", fault.severity, fault.code);
            let message = escape_controls(&fault.message);
            writeln!(self.out, "{}{label}: {message} (line {})", indent(depth), fault.line)?;
        }
        Ok(())
    }

    /// Prints any JSON value as an indented tree. The record itself has depth 1.
    fn print_value(
        &mut self,
        cursor: &mut JsonCursor<'_>,
        token: JsonToken,
        depth: usize,
        entry: &RecordEntry<'_>,
    ) -> io::Result<()> {
        let indent = indent(depth);
        if !token.is_container() {
            return writeln!(self.out, "{indent}{}", token_text(cursor, token));
        }
        let input = entry.input;
        let has_segments = input.format.is_some_and(Format::is_tree) || input.rules.has_layout();
        let is_segment_record = depth == 1 && has_segments;
        let mut labels = Labels::new(&input.rules, input.format);
        for number in 1.. {
            let Some((key, value)) = next_child(cursor, token.kind, number) else { break };
            let key = escape_controls(&key);
            if is_segment_record && key == "segments" && value.kind == JsonKind::Array {
                self.print_segments(cursor, 1, entry, &mut labels)?;
            } else if is_segment_record && key == "envelope" && value.kind == JsonKind::Object {
                let envelope = read_envelope(cursor);
                labels.envelope.clone_from(&envelope);
                self.print_envelope_if_changed(envelope, entry)?;
            } else if value.is_container() {
                writeln!(self.out, "{indent}{KEY}{key}:{KEY:#}")?;
                self.print_value(cursor, value, depth + 1, entry)?;
            } else {
                writeln!(self.out, "{indent}{KEY}{key}:{KEY:#} {}", token_text(cursor, value))?;
            }
            cursor.release();
        }
        Ok(())
    }

    /// Prints a line for each header segment of the envelope.
    fn print_envelope_if_changed(
        &mut self,
        envelope: Fields,
        entry: &RecordEntry<'_>,
    ) -> io::Result<()> {
        if envelope == self.envelope {
            return Ok(());
        }
        let format = entry.input.format;
        let mut labels = Labels::new(&entry.input.rules, format);
        let headers = envelope
            .chunk_by(|(key, _), (next, _)| header_tag(key, format) == header_tag(next, format));
        for fields in headers {
            let (first_key, _) = &fields[0];
            self.print_segment_line(1, header_tag(first_key, format), fields, &mut labels)?;
        }
        self.envelope = envelope;
        Ok(())
    }

    /// Prints the rest of the array of segments that the cursor stands in.
    fn print_segments(
        &mut self,
        cursor: &mut JsonCursor<'_>,
        depth: usize,
        entry: &RecordEntry<'_>,
        labels: &mut Labels<'_>,
    ) -> io::Result<()> {
        while cursor.value().is_some() {
            let segment = read_segment_head(cursor);
            cursor.release();
            if matches!(segment.tag.as_str(), "UNH" | "ST") {
                self.segment_position = 1;
            } else {
                self.segment_position += 1;
            }
            self.print_segment_line(depth, &segment.tag, &segment.fields, labels)?;

            // A loop that was cut out of its message lacks the segments that positions count.
            if entry.place.part == 0 {
                let printed = self.segment_position;
                let is_due = |fault: &Diagnostic| fault.position.is_some_and(|at| at <= printed);
                self.print_faults_while(depth + 1, is_due)?;
            }
            if segment.has_children {
                self.print_segments(cursor, depth + 1, entry, labels)?;
                while let Some((key, value)) = cursor.member() {
                    let field = (token_text(cursor, key), token_text(cursor, value));
                    self.print_segment_line(depth + 1, "", &[field], labels)?;
                }
            }
        }
        Ok(())
    }

    fn print_segment_line(
        &mut self,
        depth: usize,
        tag: &str,
        fields: &[(String, String)],
        labels: &mut Labels<'_>,
    ) -> io::Result<()> {
        let SegmentLabels { segment_name, field_names } = labels.next_segment(tag, fields);
        write!(self.out, "{}{TAG}{tag}{TAG:#}{}", indent(depth), name_suffix(&segment_name))?;
        for ((key, value), name) in fields.iter().zip(field_names) {
            write!(self.out, "  {KEY}{key}{}:{KEY:#} {value}", name_suffix(&name))?;
        }
        writeln!(self.out)
    }
}

/// Reads the scalar members of the object that the cursor stands in, and skips the others.
fn read_envelope(cursor: &mut JsonCursor<'_>) -> Fields {
    let mut fields = Fields::new();
    while let Some((key, value)) = cursor.member() {
        if value.is_container() {
            cursor.read_container(value, usize::MAX);
        } else {
            fields.push((token_text(cursor, key), token_text(cursor, value)));
        }
    }
    fields
}

fn read_segment_head(cursor: &mut JsonCursor<'_>) -> SegmentHead {
    let mut segment = SegmentHead::default();
    while let Some((key, value)) = cursor.member() {
        match cursor.text(key) {
            b"segments" => {
                segment.has_children = true;
                break;
            }
            b"tag" => segment.tag = token_text(cursor, value),
            _ if value.is_container() => {
                let key = token_text(cursor, key);
                let json = cursor.read_container(value, usize::MAX).unwrap_or_default();
                segment.fields.push((key, printable(json)));
            }
            _ => segment.fields.push((token_text(cursor, key), token_text(cursor, value))),
        }
    }
    segment
}

/// The tag of the header that an envelope's key belongs to: `UNB` for `UNB02_01`.
fn header_tag(key: &str, format: Option<Format>) -> &str {
    if !matches!(format, Some(Format::Edifact | Format::X12)) {
        return "envelope";
    }
    let element = key.split('_').next().unwrap_or_default();
    element.get(..element.len().saturating_sub(2)).unwrap_or_default()
}

/// A name from a definition with a space before it, or nothing if the name is empty.
fn name_suffix(name: &str) -> String {
    escape_controls(format!(" {name}").trim_end())
}

fn indent(depth: usize) -> String {
    "  ".repeat(depth)
}

fn token_text(cursor: &JsonCursor<'_>, token: JsonToken) -> String {
    printable(cursor.text(token))
}

fn printable(bytes: &[u8]) -> String {
    escape_controls(&String::from_utf8_lossy(bytes))
}
