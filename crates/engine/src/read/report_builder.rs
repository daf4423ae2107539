//! Keeps the books of a run, in bounded memory.

use recordmill_core::{
    Code, Fault, FaultDetail, InputFacts, Level, Levels, NameCounts, SHOWN_PER_CODE,
};

use super::batch::{InputBatch, OpenedInput};
use super::locator::Locator;
use crate::{Diagnostic, InputReport, Report, Severity};

const MOST_DIAGNOSTICS: usize = 20_000;
const MOST_INPUTS: usize = 10_000;

pub type Listener = Box<dyn FnMut(&Diagnostic) + Send>;

pub struct ReportBuilder {
    pub listener: Option<Listener>,
    /// The input being read.
    pub input: InputReport,
    levels: Levels,
    report: Report,
    by_code: [u64; Code::ALL.len()],
    types: NameCounts,
    pub left_out: NameCounts,
    skipped: NameCounts,
    inputs: u64,
    mixed: bool,
}

impl ReportBuilder {
    pub fn new(levels: Levels) -> Self {
        Self {
            listener: None,
            input: InputReport::default(),
            levels,
            report: Report::default(),
            by_code: [0; Code::ALL.len()],
            types: NameCounts::default(),
            left_out: NameCounts::default(),
            skipped: NameCounts::default(),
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
    pub fn note(
        &mut self,
        fault: Fault,
        note: Option<&str>,
        batch: &InputBatch,
        locator: &mut Locator,
    ) {
        let (Some(severity), Some(told)) = (self.count(fault.code), fault.told) else { return };
        let (located, FaultDetail { message, segment, position, element, finding }) =
            (locator.locate(batch, &told.0), told.1);
        let message = note.map(|note| format!("{message} ({note})")).unwrap_or(message);
        let plain =
            Diagnostic::new(severity, fault.code, message, &locator.input.name, self.inputs);
        self.keep(Diagnostic {
            byte: located.byte,
            line: located.line,
            segment,
            position,
            element,
            excerpt: located.excerpt,
            mark: located.mark,
            width: finding.map_or(1, |finding| {
                if finding.value.is_empty() {
                    finding.len
                } else {
                    finding.len.min(finding.value.chars().count())
                }
            }),
            ..plain
        });
    }

    /// Takes a fault that mapping or writing has found in a record.
    pub fn note_later(
        &mut self,
        reason: &super::Rejection,
        file: &str,
        input: u64,
        place: super::RecordPlace,
    ) {
        if let Some(severity) = self.count(reason.code) {
            self.keep(Diagnostic {
                byte: place.start,
                line: place.line.max(1),
                ..Diagnostic::new(severity, reason.code, reason.message.to_string(), file, input)
            });
        }
        if reason.code.scope() == recordmill_core::FaultScope::Unreadable {
            self.report.rejected += 1;
            let own = if input == self.inputs {
                Some(&mut self.input)
            } else {
                self.report.inputs.get_mut(input as usize)
            };
            own.into_iter().for_each(|own| {
                (own.records, own.rejected) = (own.records.saturating_sub(1), own.rejected + 1)
            });
        }
    }

    /// Gives the fault's severity, if it is to be shown.
    fn count(&mut self, code: Code) -> Option<Severity> {
        let (severity, total) = match self.levels.of(code) {
            Level::Off => return None,
            Level::Warning => (Severity::Warning, &mut self.report.warnings),
            Level::Error => (Severity::Error, &mut self.report.errors),
        };
        *total += 1;
        self.by_code[code as usize] += 1;
        (self.by_code[code as usize] <= SHOWN_PER_CODE as u64 || self.levels.reports_all)
            .then_some(severity)
    }

    fn keep(&mut self, diagnostic: Diagnostic) {
        self.listener.iter_mut().for_each(|listener| listener(&diagnostic));
        if self.report.diagnostics.len() < MOST_DIAGNOSTICS {
            self.report.diagnostics.push(diagnostic);
        }
    }

    /// Notes that one record of the latest input has become `count`.
    pub fn note_loops(&mut self, count: u64, input: u64) {
        let own = if input == self.inputs {
            Some(&mut self.input)
        } else {
            self.report.inputs.get_mut(input as usize)
        };
        own.into_iter().for_each(|own| own.records = (own.records + count).saturating_sub(1));
    }

    pub fn note_rejected(&mut self) {
        self.input.rejected += 1;
        self.report.rejected += 1;
    }

    pub fn note_incomplete(&mut self) {
        self.report.incomplete = true;
    }

    pub fn close(&mut self, facts: InputFacts, opened: &OpenedInput, bytes: u64) {
        self.left_out.merge(&opened.left_out);
        if let Some(counts) = facts.counts {
            *self.report.counts.get_or_insert_default() += counts;
        }
        self.types.merge(&facts.types);
        self.left_out.merge(&facts.left_out);
        self.skipped.merge(&facts.skipped);
        self.inputs += 1;
        let InputFacts { encoding, delimiters, columns, partners, .. } = facts;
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
