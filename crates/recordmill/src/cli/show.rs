//! `recordmill show`.

use std::collections::VecDeque;
use std::io::{self, BufWriter, Write};
use std::sync::{Arc, Mutex, PoisonError};

use clap::builder::styling::{AnsiColor, Style};
use recordmill_core::{JsonCursor, JsonKind, JsonToken};
use recordmill_parsers::ValidationLevel;

use super::arguments::Reading;
use super::run::{Failure, Run};
use super::terminal::{self, harmless};
use recordmill_engine::labels::{Fields, Labels};

use recordmill_core::Format;
use recordmill_engine::read::RecordEntry;
use recordmill_engine::{Diagnostic, Error};

const TAG: Style = AnsiColor::Cyan.on_default().bold();
const KEY: Style = Style::new().dimmed();
const HEADING: Style = Style::new().bold();

/// Says whether the input has no error.
pub fn run(reading: &Reading) -> Result<bool, Failure> {
    let mut profile = reading.profile()?.reading_only(ValidationLevel::Elements);
    profile.options.purpose = recordmill_parsers::Purpose::Show;
    let (mut run, found) =
        (Run::new(reading, &profile, true)?, Arc::new(Mutex::new(VecDeque::new())));
    let shared = found.clone();
    run.reader.on_diagnostic(move |diagnostic| {
        shared.lock().unwrap_or_else(PoisonError::into_inner).push_back(diagnostic.clone())
    });
    let mut page = Page {
        out: BufWriter::new(anstream::stdout()),
        faults: VecDeque::new(),
        number: 0,
        envelope: Vec::new(),
        position: 0,
    };
    while let Some(entry) = run.reader.stream().next_entry()? {
        let mut found = found.lock().unwrap_or_else(PoisonError::into_inner);
        let is_due = |fault: &mut Diagnostic| {
            (fault.input, fault.byte) < (entry.input.number, entry.place.end)
        };
        page.faults.extend(std::iter::from_fn(|| found.pop_front_if(is_due)));
        drop(found);
        page.record(&entry).map_err(Error::output)?;
    }
    page.faults.append(&mut found.lock().unwrap_or_else(PoisonError::into_inner));
    page.mark(0, |_| true).and_then(|()| page.out.flush()).map_err(Error::output)?;
    Ok(run.finish(false)?.succeeded())
}

struct Page<W> {
    out: W,
    faults: VecDeque<Diagnostic>,
    number: u64,
    envelope: Fields,
    position: u64,
}

impl<W: Write> Page<W> {
    fn record(&mut self, entry: &RecordEntry<'_>) -> io::Result<()> {
        self.mark(0, |fault| (fault.input, fault.byte) < (entry.input.number, entry.place.start))?;
        (self.number, self.position) = (self.number + 1, 0);
        writeln!(
            self.out,
            "{HEADING}Record {}, {}:{}{HEADING:#}",
            self.number,
            harmless(&entry.input.name),
            entry.place.line.max(1)
        )?;
        if let Ok(text) = entry.text {
            let mut pull = text.cursor();
            pull.value().map_or(Ok(()), |token| self.value(&mut pull, token, 1, entry))?;
        }
        self.mark(1, |_| true)?;
        writeln!(self.out)
    }

    /// Prints the faults that are next, for as long as they are due.
    fn mark(&mut self, depth: usize, is_due: impl Fn(&mut Diagnostic) -> bool) -> io::Result<()> {
        while let Some(fault) = self.faults.pop_front_if(&is_due) {
            let style = terminal::style(fault.severity);
            writeln!(
                self.out,
                "{}{style}^ {}[{}]{style:#}: {} (line {})",
                "  ".repeat(depth),
                fault.severity,
                fault.code,
                harmless(&fault.message),
                fault.line
            )?;
        }
        Ok(())
    }

    fn value(
        &mut self,
        pull: &mut JsonCursor<'_>,
        token: JsonToken,
        depth: usize,
        entry: &RecordEntry<'_>,
    ) -> io::Result<()> {
        let (indent, is_tree) = (
            "  ".repeat(depth),
            depth == 1
                && (entry.input.format.is_some_and(Format::is_tree)
                    || entry.input.rules.has_layout()),
        );
        if !token.is_container() {
            return writeln!(self.out, "{indent}{}", text(pull, token));
        }
        let mut names = Labels::new(&entry.input.rules, entry.input.format);
        for index in 1.. {
            let member = if token.kind == JsonKind::Object {
                pull.member().map(|(key, value)| (text(pull, key), value))
            } else {
                pull.value().map(|value| (format!("[{index}]"), value))
            };
            let Some((key, value)) = member else { break };
            match (key.as_str(), value.kind) {
                ("segments", JsonKind::Array) if is_tree => {
                    self.segments(pull, 1, entry, &mut names)?
                }
                ("envelope", JsonKind::Object) if is_tree => {
                    self.envelope(pull, entry, &mut names)?
                }
                _ if value.is_container() => {
                    writeln!(self.out, "{indent}{KEY}{key}:{KEY:#}")?;
                    self.value(pull, value, depth + 1, entry)?;
                }
                _ => writeln!(self.out, "{indent}{KEY}{key}:{KEY:#} {}", text(pull, value))?,
            }
            pull.release();
        }
        Ok(())
    }

    /// It is shown where it changes, with a line for each header.
    fn envelope(
        &mut self,
        pull: &mut JsonCursor<'_>,
        entry: &RecordEntry<'_>,
        names: &mut Labels<'_>,
    ) -> io::Result<()> {
        let mut fields = Fields::new();
        while let Some((key, value)) = pull.member() {
            if value.is_container() {
                pull.whole(value, usize::MAX);
            } else {
                fields.push((text(pull, key), text(pull, value)));
            }
        }
        names.envelope.clone_from(&fields);
        if std::mem::replace(&mut self.envelope, fields.clone()) == fields {
            return Ok(());
        }
        let is_edi = matches!(entry.input.format, Some(Format::Edifact | Format::X12));
        let tag = |key: &str| {
            if is_edi {
                key.split('_')
                    .next()
                    .and_then(|key| key.get(..key.len().saturating_sub(2)))
                    .unwrap_or_default()
                    .to_owned()
            } else {
                "envelope".into()
            }
        };
        let mut names = Labels::new(&entry.input.rules, entry.input.format);
        fields
            .chunk_by(|a, b| tag(&a.0) == tag(&b.0))
            .try_for_each(|own| self.line(1, &tag(&own[0].0), own, &mut names))
    }

    fn segments(
        &mut self,
        pull: &mut JsonCursor<'_>,
        depth: usize,
        entry: &RecordEntry<'_>,
        names: &mut Labels<'_>,
    ) -> io::Result<()> {
        while pull.value().is_some() {
            let (mut tag, mut fields, mut has_children) = (String::new(), Fields::new(), false);
            while !has_children && let Some((key, value)) = pull.member() {
                match pull.text(key) {
                    b"segments" => has_children = true,
                    b"tag" => tag = text(pull, value),
                    _ if value.is_container() => fields.push((
                        text(pull, key),
                        harmless(&String::from_utf8_lossy(
                            pull.whole(value, usize::MAX).unwrap_or_default(),
                        )),
                    )),
                    _ => fields.push((text(pull, key), text(pull, value))),
                }
            }
            pull.release();
            self.position =
                if matches!(tag.as_str(), "UNH" | "ST") { 1 } else { self.position + 1 };
            self.line(depth, &tag, &fields, names)?;
            let position = self.position;
            self.mark(depth + 1, |fault| {
                fault.position.is_some_and(|own| own <= position) && entry.place.part == 0
            })?;
            if has_children {
                self.segments(pull, depth + 1, entry, names)?;
                while let Some((key, value)) = pull.member() {
                    self.line(depth + 1, "", &[(text(pull, key), text(pull, value))], names)?;
                }
            }
        }
        Ok(())
    }

    fn line(
        &mut self,
        depth: usize,
        tag: &str,
        fields: &[(String, String)],
        names: &mut Labels<'_>,
    ) -> io::Result<()> {
        let ((name, names), spaced) =
            (names.of(tag, fields), |name: &str| harmless(format!(" {name}").trim_end()));
        write!(self.out, "{}{TAG}{tag}{TAG:#}{}", "  ".repeat(depth), spaced(&name))?;
        for ((key, value), name) in fields.iter().zip(names) {
            write!(self.out, "  {KEY}{key}{}:{KEY:#} {value}", spaced(&name))?;
        }
        writeln!(self.out)
    }
}

fn text(pull: &JsonCursor<'_>, token: JsonToken) -> String {
    harmless(&String::from_utf8_lossy(pull.text(token)))
}
