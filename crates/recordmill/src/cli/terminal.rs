//! What goes to standard error: progress, diagnostics and the closing line.

use std::collections::{BTreeMap, HashMap};
use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;

use std::time::{Duration, Instant};

use clap::builder::styling::{AnsiColor, Style};
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use recordmill_core::counted;
use recordmill_engine::{Diagnostic, Report, Severity};

/// How many diagnostics of one code are printed.
pub const PRINTED_PER_CODE: u64 = 5;
const PROGRESS_AFTER: Duration = Duration::from_millis(500);

#[derive(Clone)]
pub struct Terminal {
    bar: Option<ProgressBar>,
    start: Instant,
}

impl Terminal {
    pub fn new(files: &[PathBuf], quiet: bool) -> Self {
        let bar = (!quiet && io::stderr().is_terminal()).then(|| {
            let size = |path: &PathBuf| {
                path.metadata().ok().filter(|about| about.is_file()).map(|about| about.len())
            };
            let total: Option<u64> = files.iter().map(size).sum();
            let template = match total {
                Some(_) => "{wide_bar} {bytes}/{total_bytes}, {bytes_per_sec}, {eta} left",
                None => "{spinner} {bytes}, {bytes_per_sec}",
            };
            let style = ProgressStyle::with_template(template)
                .unwrap_or_else(|_| ProgressStyle::default_bar());
            ProgressBar::with_draw_target(total, ProgressDrawTarget::stderr()).with_style(style)
        });
        Self { bar, start: Instant::now() }
    }

    pub fn advance(&self, bytes: u64) {
        if let Some(bar) = self.shown_bar() {
            bar.set_position(bytes);
        }
    }

    pub fn finish(&self) {
        if let Some(bar) = self.shown_bar() {
            bar.finish_and_clear();
        }
    }

    pub fn diagnostic_printer(&self) -> impl FnMut(&Diagnostic) + Send + use<> {
        let (terminal, mut printed) = (self.clone(), HashMap::<_, u64>::new());
        move |diagnostic| {
            let count = printed.entry(diagnostic.code).or_default();
            *count += 1;
            match terminal.shown_bar() {
                _ if *count > PRINTED_PER_CODE => {}
                Some(bar) => bar.suspend(|| say(&styled(diagnostic))),
                None => say(&styled(diagnostic)),
            }
        }
    }

    /// Says nothing after a run in which all went well and nothing was left out.
    pub fn summarise(&self, report: &Report) {
        unprinted(report).for_each(|line| say(&line));
        if !report.left_out.is_empty() {
            say(&format!("note: in no record: {}", tally(&report.left_out)));
        }
        if let Some(lines) = report.skipped.get("unmatched lines") {
            say(&format!("note: skipped {} that fit no node", counted(*lines, "line")));
        }
        if !report.succeeded() || report.warnings > 0 {
            say(&format!(
                "{} written, {} rejected; {}",
                counted(report.records, "record"),
                report.rejected,
                faults(report)
            ));
        }
    }

    fn shown_bar(&self) -> Option<&ProgressBar> {
        self.bar.as_ref().filter(|_| self.start.elapsed() >= PROGRESS_AFTER)
    }
}

pub fn fail(message: &str, status: u8) -> u8 {
    let style = style(Severity::Error);
    say(&format!("{style}error{style:#}: {message}"));
    status
}

/// The diagnostic, with a blank line after it.
pub fn styled(diagnostic: &Diagnostic) -> String {
    let (text, style) = (diagnostic.to_string(), style(diagnostic.severity));
    let (head, rest) = text.split_once(':').unwrap_or_default();
    format!("{style}{head}{style:#}:{rest}\n")
}

/// A line for each code that has more faults than are printed.
pub fn unprinted(report: &Report) -> impl Iterator<Item = String> {
    let many = report.codes.iter().filter(|&(_, &count)| count > PRINTED_PER_CODE);
    many.map(|(code, count)| format!("… and {} more of {code}", count - PRINTED_PER_CODE))
}

pub fn faults(report: &Report) -> String {
    let unread = if report.incomplete { "; not all input was read" } else { "" };
    format!("{}, {}{unread}", counted(report.errors, "error"), counted(report.warnings, "warning"))
}

/// The commonest names, with their counts.
pub fn tally(counts: &BTreeMap<String, u64>) -> String {
    let mut counts: Vec<_> = counts.iter().collect();
    counts.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
    list(counts.iter().map(|(name, count)| format!("{} ({count})", harmless(name))).collect())
}

pub fn list(mut items: Vec<String>) -> String {
    const MOST: usize = 12;
    if items.len() > MOST {
        let more = items.drain(MOST..).count();
        items.push(format!("and {more} more"));
    }
    items.join(", ")
}

/// The input's text, without what a terminal would act on.
pub fn harmless(text: &str) -> String {
    text.chars()
        .map(|c| if c.is_control() { c.escape_default().to_string() } else { c.into() })
        .collect()
}

pub fn style(severity: Severity) -> Style {
    if severity == Severity::Warning { AnsiColor::Yellow } else { AnsiColor::Red }
        .on_default()
        .bold()
}

/// If standard error is closed, there is nowhere left to complain.
pub fn say(text: &str) {
    let _ = anstream::stderr().write_all(format!("{text}\n").as_bytes());
}
