//! Keeps the books of a run, in bounded memory.

use recordmill_core::{Code, Detail, Facts, Fault, Level, Levels, SHOWN_PER_CODE, Tally};

use super::batch::{Batch, Opened};
use super::locator::Locator;
use crate::{Diagnostic, InputReport, Report, Severity};

const MOST_INPUTS: usize = 10_000;

pub type Listener = Box<dyn FnMut(&Diagnostic) + Send>;

pub struct Ledger {
    pub listener: Option<Listener>,
    /// The input being read.
    pub input: InputReport,
    levels: Levels,
    report: Report,
    by_code: [u64; Code::ALL.len()],
    types: Tally,
    left_out: Tally,
    skipped: Tally,
    inputs: u64,
    mixed: bool,
}

impl Ledger {
    pub fn new(levels: Levels) -> Self {
        Self {
            listener: None,
            input: InputReport::default(),
            levels,
            report: Report::default(),
            by_code: [0; Code::ALL.len()],
            types: Tally::default(),
            left_out: Tally::default(),
            skipped: Tally::default(),
            inputs: 0,
            mixed: false,
        }
    }

    pub fn open(&mut self, input: InputReport) {
        self.mixed |=
            self.report.format.zip(input.format).is_some_and(|(before, now)| before != now);
        self.report.format = self.report.format.or(input.format);
        self.input = input;
    }

    /// Counts the fault, and words it if it is among the first of its code.
    pub fn note(&mut self, fault: Fault, note: Option<&str>, batch: &Batch, locator: &mut Locator) {
        let severity = match self.levels.of(fault.code) {
            Level::Off => return,
            Level::Warning => Severity::Warning,
            Level::Error => Severity::Error,
        };
        *if severity == Severity::Error {
            &mut self.report.errors
        } else {
            &mut self.report.warnings
        } += 1;
        let count = &mut self.by_code[fault.code as usize];
        *count += 1;
        let Some((place, detail)) =
            fault.told.filter(|_| *count <= SHOWN_PER_CODE as u64).map(|told| *told)
        else {
            return;
        };
        let (located, Detail { message, segment, position, element }) =
            (locator.locate(batch, &place), detail);
        let diagnostic = Diagnostic {
            severity,
            code: fault.code.name(),
            message: note.map(|note| format!("{message} ({note})")).unwrap_or(message),
            help: fault.code.help(),
            file: locator.input.name.clone(),
            byte: located.byte,
            line: located.line,
            segment,
            position,
            element,
            excerpt: located.excerpt,
            mark: located.mark,
            input: self.inputs,
        };
        if let Some(listener) = &mut self.listener {
            listener(&diagnostic);
        }
        self.report.diagnostics.push(diagnostic);
    }

    pub fn note_rejected(&mut self) {
        self.input.rejected += 1;
        self.report.rejected += 1;
    }

    pub fn note_incomplete(&mut self) {
        self.report.incomplete = true;
    }

    pub fn close(&mut self, facts: Facts, opened: &Opened, bytes: u64) {
        self.left_out.merge(&opened.left_out);
        if let Some(counts) = facts.counts {
            *self.report.counts.get_or_insert_default() += counts;
        }
        self.types.merge(&facts.types);
        self.left_out.merge(&facts.left_out);
        self.skipped.merge(&facts.skipped);
        self.inputs += 1;
        let Facts { encoding, delimiters, columns, partners, .. } = facts;
        let input = InputReport {
            encoding,
            bytes,
            delimiters,
            columns,
            partners,
            ..std::mem::take(&mut self.input)
        };
        if self.report.inputs.len() < MOST_INPUTS {
            self.report.inputs.push(input);
        }
    }

    pub fn report(&self) -> Report {
        let counted = Code::ALL.iter().zip(self.by_code).filter(|&(_, count)| count > 0);
        let mut report = Report {
            format: self.report.format.filter(|_| !self.mixed),
            codes: counted.map(|(code, count)| (code.name(), count)).collect(),
            types: self.types.0.clone(),
            left_out: self.left_out.0.clone(),
            skipped: self.skipped.0.clone(),
            ..self.report.clone()
        };
        report
            .diagnostics
            .sort_by_key(|diagnostic| (diagnostic.input, diagnostic.byte, diagnostic.code));
        report
    }
}
