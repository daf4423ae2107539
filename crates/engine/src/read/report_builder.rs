//! Builds a run's [`Report`] while it reads, in bounded memory.
//!
//! Every fault is counted, but only the first ones of each code become diagnostics.

use std::mem;

use recordmill_core::{
    Code, Fault, FaultDescription, FaultDetail, InputFacts, Level, Levels, NameCounts,
    SHOWN_PER_CODE,
};

use super::batch::InputBatch;
use super::entry::{RecordPlace, Rejection};
use super::locator::Locator;
use super::opened_input::OpenedInput;
use crate::diagnostic::{Diagnostic, Severity};
use crate::report::{InputReport, Report};

const MAX_DIAGNOSTICS: usize = 20_000;
const MAX_INPUTS: usize = 10_000;

type DiagnosticListener = Box<dyn FnMut(&Diagnostic) + Send>;

pub(super) struct ReportBuilder {
    pub listener: Option<DiagnosticListener>,
    /// What is in no record, by name.
    pub left_out: NameCounts,
    /// What was passed over, by reason.
    pub skipped: NameCounts,
    pub levels: Levels,
    /// The parts of the report that need no conversion at the end.
    report: Report,
    /// The input that is being read.
    input: InputReport,
    /// The number of that input, which is also how many have been closed.
    input_number: u64,
    faults_by_code: [u64; Code::ALL.len()],
    types: NameCounts,
    has_mixed_formats: bool,
}

impl ReportBuilder {
    pub fn new(levels: Levels) -> Self {
        Self {
            listener: None,
            left_out: NameCounts::default(),
            levels,
            report: Report::default(),
            input: InputReport::default(),
            input_number: 0,
            faults_by_code: [0; Code::ALL.len()],
            types: NameCounts::default(),
            skipped: NameCounts::default(),
            has_mixed_formats: false,
        }
    }

    pub fn open_input(&mut self, opened: &OpenedInput) {
        if self.report.format.is_none() {
            self.report.format = opened.format;
        } else if opened.format.is_some() && opened.format != self.report.format {
            self.has_mixed_formats = true;
        }
        self.input = InputReport {
            file: opened.name.clone(),
            format: opened.format,
            profile: opened.rules.detected,
            fitting_profile: opened.fitting_profile,
            suggested_each: opened.suggested_each.clone(),
            ..InputReport::default()
        };
    }

    pub fn close_input(&mut self, facts: InputFacts, opened: &OpenedInput, bytes: u64) {
        if let Some(counts) = facts.counts {
            *self.report.counts.get_or_insert_default() += counts;
        }
        self.types.merge(&facts.types);
        self.left_out.merge(&opened.left_out);
        // Tables take what precedes their records from the envelope.
        if opened.rules.tables.is_none() {
            self.left_out.merge(&facts.left_out);
        }
        self.skipped.merge(&facts.skipped);
        self.input_number += 1;

        let InputFacts { encoding, delimiters, columns, partners, .. } = facts;
        let input = InputReport {
            encoding,
            bytes,
            delimiters,
            columns,
            partners,
            ..mem::take(&mut self.input)
        };
        if self.report.inputs.len() < MAX_INPUTS {
            self.report.inputs.push(input);
        }
    }

    /// Whether the current input has had no record, sound or rejected.
    pub fn is_input_empty(&self) -> bool {
        self.input.records == 0 && self.input.rejected == 0
    }

    pub fn add_records(&mut self, count: u64) {
        self.input.records += count;
    }

    pub fn add_rejected(&mut self) {
        self.input.rejected += 1;
        self.report.rejected += 1;
    }

    /// Turns a record that was counted as sound into a rejected one.
    pub fn reject_late(&mut self, input_number: u64) {
        self.report.rejected += 1;
        if let Some(input) = self.input_mut(input_number) {
            input.records = input.records.saturating_sub(1);
            input.rejected += 1;
        }
    }

    /// Counts loops or rows in place of the messages that they were cut from.
    pub fn replace_records(&mut self, input_number: u64, messages: u64, parts: u64) {
        if let Some(input) = self.input_mut(input_number) {
            input.records = (input.records + parts).saturating_sub(messages);
        }
    }

    pub fn set_incomplete(&mut self) {
        self.report.incomplete = true;
    }

    /// Adds a fault that reading has found in `batch`. `note` goes in brackets after its message.
    pub fn add_fault(
        &mut self,
        fault: Fault,
        note: Option<&str>,
        batch: &InputBatch,
        locator: &mut Locator,
    ) {
        let Some(severity) = self.count_fault(fault.code) else { return };
        let Some(description) = fault.description else { return };
        let FaultDescription { place, detail } = *description;
        let location = locator.locate(batch, &place);
        let message = match note {
            Some(note) => format!("{} ({note})", detail.message),
            None => detail.message,
        };
        let underline_len = match &detail.finding {
            None => 1,
            Some(finding) if finding.value.is_empty() => finding.len,
            Some(finding) => finding.len.min(finding.value.chars().count()),
        };
        let found = detail.finding.as_ref().filter(|finding| !finding.value.is_empty());
        let value = detail.value.or(found.map(|finding| place.at..place.at + finding.len));
        self.add_diagnostic(Diagnostic {
            value_bytes: value.map(|span| locator.bytes(batch, span)),
            byte: location.byte,
            line: location.line,
            segment: detail.segment,
            position: detail.position,
            element: detail.element,
            excerpt: location.excerpt,
            underline_start: location.column,
            underline_len,
            ..Diagnostic::new(severity, fault.code, message, &locator.input.name, self.input_number)
        });
    }

    /// Adds a fault that mapping, writing or validation has found in the record at `place`.
    pub fn add_late_fault(
        &mut self,
        fault: &Rejection,
        file: &str,
        input_number: u64,
        place: RecordPlace,
    ) {
        self.add_record_fault(fault.code, (*fault.message).into(), file, input_number, place);
    }

    /// Works as [`Self::add_late_fault`] does, for a fault that may name its segment.
    pub fn add_record_fault(
        &mut self,
        code: Code,
        detail: FaultDetail,
        file: &str,
        input_number: u64,
        place: RecordPlace,
    ) {
        let Some(severity) = self.count_fault(code) else { return };
        self.add_diagnostic(Diagnostic {
            byte: place.start,
            line: place.line.max(1),
            segment: detail.segment,
            position: detail.position,
            ..Diagnostic::new(severity, code, detail.message, file, input_number)
        });
    }

    pub fn build(&self) -> Report {
        let mut report = self.report.clone();
        if self.has_mixed_formats {
            report.format = None;
        }
        for (code, count) in Code::ALL.iter().zip(self.faults_by_code) {
            if count > 0 {
                report.codes.insert(code.name(), count);
            }
        }
        report.types = self.types.0.clone();
        report.left_out = self.left_out.0.clone();
        report.skipped = self.skipped.0.clone();
        report
            .diagnostics
            .sort_by_key(|diagnostic| (diagnostic.input, diagnostic.byte, diagnostic.code));
        report
    }

    /// Returns nothing for an input past [`MAX_INPUTS`] that has been closed.
    fn input_mut(&mut self, number: u64) -> Option<&mut InputReport> {
        if number == self.input_number {
            Some(&mut self.input)
        } else {
            self.report.inputs.get_mut(number as usize)
        }
    }

    /// Returns the fault's severity if it is to become a diagnostic.
    fn count_fault(&mut self, code: Code) -> Option<Severity> {
        let severity = match self.levels.of(code) {
            Level::Off => return None,
            Level::Warning => {
                self.report.warnings += 1;
                Severity::Warning
            }
            Level::Error => {
                self.report.errors += 1;
                Severity::Error
            }
        };
        let count = &mut self.faults_by_code[code as usize];
        *count += 1;
        if *count <= SHOWN_PER_CODE as u64 || self.levels.lists_all { Some(severity) } else { None }
    }

    fn add_diagnostic(&mut self, diagnostic: Diagnostic) {
        if let Some(listener) = &mut self.listener {
            listener(&diagnostic);
        }
        if self.report.diagnostics.len() < MAX_DIAGNOSTICS {
            self.report.diagnostics.push(diagnostic);
        }
    }
}
