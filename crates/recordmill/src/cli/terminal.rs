//! What a person reads on standard error: progress, diagnostics and the closing summary.
//!
//! Text that comes from an input passes through `escape_controls` before it is printed.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::fmt::Display;
use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use clap::builder::styling::{AnsiColor, Style};
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use recordmill_core::counted;
use recordmill_engine::{Diagnostic, Report, Severity};
use recordmill_partners::received::Verdict;
use recordmill_tools::escape_controls;

const MAX_PRINTED_PER_CODE: u64 = 5;
const MAX_LISTED_ITEMS: usize = 12;
/// A run that ends sooner than this shows no progress bar.
const PROGRESS_DELAY: Duration = Duration::from_millis(500);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ProgressDisplay {
    /// A bar is shown if standard error is a terminal.
    Auto,
    /// No bar is shown, because it would mix with other output.
    Hidden,
}

/// The progress bar. Its clones draw the same bar.
#[derive(Clone)]
pub struct Progress {
    bar: Option<ProgressBar>,
    started: Instant,
}

impl Progress {
    pub fn new(files: &[PathBuf], display: ProgressDisplay) -> Self {
        let is_shown = display == ProgressDisplay::Auto && io::stderr().is_terminal();
        let bar = if is_shown { Some(progress_bar(files)) } else { None };
        Self { bar, started: Instant::now() }
    }

    pub fn advance_to(&self, bytes: u64) {
        if let Some(bar) = self.visible_bar() {
            bar.set_position(bytes);
        }
    }

    pub fn finish(&self) {
        if let Some(bar) = self.visible_bar() {
            bar.finish_and_clear();
        }
    }

    /// A callback that prints the first few diagnostics of each code above the bar.
    pub fn diagnostic_printer(&self) -> impl FnMut(&Diagnostic) + Send + use<> {
        let progress = self.clone();
        let mut quota = DiagnosticQuota::default();
        move |diagnostic| {
            if !quota.admit(diagnostic) {
                return;
            }
            let text = styled_diagnostic(diagnostic);
            match progress.visible_bar() {
                Some(bar) => bar.suspend(|| eprint_line(&text)),
                None => eprint_line(&text),
            }
        }
    }

    fn visible_bar(&self) -> Option<&ProgressBar> {
        let bar = self.bar.as_ref()?;
        if self.started.elapsed() >= PROGRESS_DELAY { Some(bar) } else { None }
    }
}

/// A bar if the size of every input is known, and otherwise a spinner.
fn progress_bar(files: &[PathBuf]) -> ProgressBar {
    let total_bytes: Option<u64> = files.iter().map(|path| file_size(path)).sum();
    let template = match total_bytes {
        Some(_) => "{wide_bar} {bytes}/{total_bytes}, {bytes_per_sec}, {eta} left",
        None => "{spinner} {bytes}, {bytes_per_sec}",
    };
    let style =
        ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar());
    ProgressBar::with_draw_target(total_bytes, ProgressDrawTarget::stderr()).with_style(style)
}

fn file_size(path: &Path) -> Option<u64> {
    let metadata = path.metadata().ok()?;
    if metadata.is_file() { Some(metadata.len()) } else { None }
}

/// Lets only the first few diagnostics of each code be printed.
#[derive(Default)]
pub struct DiagnosticQuota {
    seen: HashMap<&'static str, u64>,
}

impl DiagnosticQuota {
    /// Counts the diagnostic, and says whether it is to be printed.
    pub fn admit(&mut self, diagnostic: &Diagnostic) -> bool {
        let count = self.seen.entry(diagnostic.code).or_default();
        *count += 1;
        *count <= MAX_PRINTED_PER_CODE
    }
}

/// A line for each code that has more diagnostics than a [`DiagnosticQuota`] admits.
pub fn unprinted_counts(report: &Report) -> Vec<String> {
    let mut lines = Vec::new();
    for (code, &count) in &report.codes {
        if count > MAX_PRINTED_PER_CODE {
            lines.push(format!("… and {} more of {code}", count - MAX_PRINTED_PER_CODE));
        }
    }
    lines
}

/// Prints nothing after a run in which all went well and nothing was left out.
pub fn print_summary(report: &Report) {
    for line in unprinted_counts(report) {
        eprint_line(&line);
    }
    if !report.left_out.is_empty() {
        eprint_line(&format!("note: in no record: {}", list_by_count(&report.left_out)));
    }
    if let Some(&lines) = report.skipped.get("unmatched lines") {
        eprint_line(&format!("note: skipped {} that fit no node", counted(lines, "line")));
    }
    if !report.succeeded() || report.warnings > 0 {
        let written = counted(report.records, "record");
        let rejected = report.rejected;
        eprint_line(&format!("{written} written, {rejected} rejected; {}", fault_counts(report)));
    }
}

pub fn print_error(error: &impl Display) {
    let style = severity_style(Severity::Error);
    eprint_line(&format!("{style}error{style:#}: {error}"));
}

/// The diagnostic with its severity and code in colour, and a line break after it.
pub fn styled_diagnostic(diagnostic: &Diagnostic) -> String {
    let style = severity_style(diagnostic.severity);
    let text = diagnostic.to_string();
    let (label, rest) = text.split_once(':').unwrap_or_default();
    format!("{style}{label}{style:#}:{rest}\n")
}

pub fn severity_style(severity: Severity) -> Style {
    let color = if severity == Severity::Warning { AnsiColor::Yellow } else { AnsiColor::Red };
    color.on_default().bold()
}

/// Such as "1 error, 2 warnings".
pub fn fault_counts(report: &Report) -> String {
    let errors = counted(report.errors, "error");
    let warnings = counted(report.warnings, "warning");
    let unread = if report.incomplete { "; not all input was read" } else { "" };
    format!("{errors}, {warnings}{unread}")
}

/// Lists the commonest names with their counts, as in "ORDERS (7), INVOIC (2)".
pub fn list_by_count(counts: &BTreeMap<String, u64>) -> String {
    let mut counts: Vec<_> = counts.iter().collect();
    counts.sort_by_key(|&(_, count)| Reverse(count));
    short_list(counts.iter().map(|(name, count)| format!("{name} ({count})")))
}

/// Joins the first items with commas, and counts the rest. Control characters are escaped.
pub fn short_list(items: impl IntoIterator<Item = String>) -> String {
    let mut items: Vec<String> = items.into_iter().collect();
    if items.len() > MAX_LISTED_ITEMS {
        let more = items.len() - MAX_LISTED_ITEMS;
        items.truncate(MAX_LISTED_ITEMS);
        items.push(format!("and {more} more"));
    }
    escape_controls(&items.join(", "))
}

/// Prints a line to standard error. If that is closed there is nowhere to report it, so unlike
/// `eprintln!` this does not panic.
pub fn eprint_line(text: &str) {
    let _ = anstream::stderr().write_all(format!("{text}\n").as_bytes());
}

/// Adds a labelled line, unless its value is empty.
pub fn push_row(text: &mut String, label: &str, value: &str) {
    if !value.is_empty() {
        *text += &format!("  {label:<12}{value}\n");
    }
}

/// What an acknowledgement says of one thing, with its reasons below.
pub fn verdict_lines(verdict: &Verdict) -> String {
    let mut text = format!("  {}\n", escape_controls(&verdict.to_string()));
    for reason in &verdict.reasons {
        text += &format!("    {}\n", escape_controls(reason));
    }
    text
}
