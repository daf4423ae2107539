//! Redacts the fields of a line by what the layout says of them.

use recordmill_core::{JsonBuffer, Span};
use recordmill_definitions::layout::{Formula, LayoutField, LineReader, LineShape, ValueType};
use recordmill_parsers::ReadRules;

use super::binary;
use super::line::Line;
use super::match_codes::{literal_codes, restore_match};
use super::totals::{LayoutSums, Lengths, TotalsAdjuster};
use crate::redact::redactor::Redactor;
use crate::redact::replace::escapes::{Escape, change_unescaped};

/// A longer value is no code, whatever the layout does with it.
pub const MAX_CODE_LEN: usize = 4;

/// What the layout uses a field for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FieldRole {
    Count,
    Code,
    Data,
}

impl FieldRole {
    /// `text` is the field's value in the line.
    pub fn of(line: Line<'_>, node: usize, field: usize, text: &[u8]) -> Self {
        let layout = &line.decoder.layout;
        let definition = &layout.nodes[node];
        let mut held = definition.total_roles.holds.iter().map(|&total| &layout.totals[total]);
        let mut repeats = definition.fields.iter().filter_map(|other| other.repeat);
        if held.any(|total| total.field == field && matches!(total.formula, Formula::Count(_)))
            || definition.announcing.contains(&field)
            || repeats.any(|repeat| repeat.count == field)
        {
            return Self::Count;
        }
        let is_tested = layout.conditions(node).any(|condition| condition.field == field);
        let is_default = definition.fields[field]
            .default
            .as_ref()
            .is_some_and(|default| default.as_bytes() == text);
        if (is_tested || is_default) && text.len() <= MAX_CODE_LEN {
            Self::Code
        } else {
            Self::Data
        }
    }
}

/// For each byte of a line, whether it has yet to be replaced or kept.
pub struct PendingBytes(Vec<bool>);

impl PendingBytes {
    pub fn contains_all(&self, span: Span) -> bool {
        self.0.get(span).is_some_and(|bytes| !bytes.contains(&false))
    }

    /// Marks the bytes in `span` as done, and returns the runs of those that were pending.
    pub fn take(&mut self, span: Span) -> Vec<Span> {
        let mut runs = Vec::new();
        let mut at = span.start;
        for run in self.0[span.clone()].chunk_by(|a, b| a == b) {
            if run[0] {
                runs.push(at..at + run.len());
            }
            at += run.len();
        }
        self.0[span].fill(false);
        runs
    }
}

pub struct LayoutRedaction {
    sums: LayoutSums,
    adjuster: Option<TotalsAdjuster>,
    continuation: Option<String>,
}

impl LayoutRedaction {
    pub fn new(rules: &ReadRules) -> Self {
        Self {
            sums: LayoutSums::default(),
            adjuster: TotalsAdjuster::new(rules, Lengths::Fixed),
            continuation: rules.settings.input.continuation.clone(),
        }
    }

    /// `out` is a copy of the line.
    pub fn redact(&mut self, line: Line<'_>, out: &mut [u8], redactor: &mut Redactor) {
        let mut reader = line.reader();
        let mut pending = PendingBytes(vec![true; out.len()]);
        for code in
            literal_codes(line, &reader, redactor).into_iter().chain(self.continuation_codes(line))
        {
            pending.take(code);
        }
        let mut pieces;
        if let LineShape::Bytes(charset, _) = line.decoder.shape {
            pieces = binary::redact_record(line, &mut reader, charset, &mut pending, out, redactor);
        } else {
            pieces = self.redact_fields(line, &mut reader, &mut pending, out, redactor);
            for rest in pending.take(0..out.len()) {
                redactor.replacer.replace_words(&mut out[rest.clone()]);
                pieces.extend(words(line.text, rest));
            }
        }
        restore_match(line, &pieces, out, redactor);
        if let Some(adjuster) = &mut self.adjuster {
            let adjusted = adjuster.adjust(line, out);
            out.copy_from_slice(&adjusted);
        }
    }

    /// Where the rows that are joined to the line have their code.
    fn continuation_codes(&self, line: Line<'_>) -> Vec<Span> {
        let Some(code) = self.continuation.as_ref().filter(|_| line.joins > 0) else {
            return Vec::new();
        };
        let begins_row = |&at: &usize| {
            let before = &line.text[..at];
            before.ends_with(b"\n")
                || before.ends_with(b"\r")
                || before.trim_ascii_end().ends_with(b"/")
        };
        let starts = memchr::memmem::find_iter(line.text, code.as_bytes()).filter(begins_row);
        starts.map(|at| at..at + code.len()).collect()
    }

    /// Redacts the fields of a line of text, and returns the spans that it has replaced.
    fn redact_fields(
        &mut self,
        line: Line<'_>,
        reader: &mut LineReader<'_>,
        pending: &mut PendingBytes,
        out: &mut [u8],
        redactor: &mut Redactor,
    ) -> Vec<Span> {
        let Some(node) = line.node else { return Vec::new() };
        let definition = &line.decoder.layout.nodes[node];
        for field in self.sums.take_line(line, node, reader, redactor) {
            pending.take(line.span(reader, node, field));
        }
        if redactor.keeps(&definition.tag) {
            pending.take(0..out.len());
        }
        let mut pieces = Vec::new();
        for (index, field) in
            definition.fields.iter().enumerate().filter(|(_, field)| !field.is_gap)
        {
            let span = line.span(reader, node, index);
            let runs = pending.take(span.clone());
            if runs.is_empty()
                || redactor.keeps(format!("{}.{}", definition.tag, field.name))
                || redactor.keeps(&field.name)
            {
                continue;
            }
            let text = &mut out[span.clone()];
            match FieldRole::of(line, node, index, text) {
                FieldRole::Count => redactor.redact_count(&field.name, text),
                FieldRole::Code => redactor.redact_code(&field.name, text, MAX_CODE_LEN),
                FieldRole::Data if runs == [span] && !field.rest && field.repeat.is_none() => {
                    replace_typed(line, reader, node, index, text, redactor);
                }
                FieldRole::Data => {
                    for run in &runs {
                        redactor.replacer.replace_words(&mut out[run.clone()]);
                    }
                }
            }
            pieces.extend(runs);
        }
        pieces
    }
}

/// Replaces a field's text by one that fits its type, its pattern and the layout's tests just as well.
fn replace_typed(
    line: Line<'_>,
    reader: &LineReader<'_>,
    node: usize,
    index: usize,
    text: &mut [u8],
    redactor: &mut Redactor,
) {
    let layout = &line.decoder.layout;
    let field = &layout.nodes[node].fields[index];
    let mark = reader.mark(line.decoder, node, index);
    let fault_of = |text: &[u8]| {
        field.write(&field.key, text, mark, &mut JsonBuffer::default()).map(|fault| fault.code)
    };
    let tests = || {
        layout
            .conditions(node)
            .filter(|condition| condition.field == index)
            .map(|condition| &condition.regex)
    };
    let matches_of = |text: &[u8]| {
        tests().chain(&field.pattern).map(|regex| regex.is_match(text)).collect::<Vec<_>>()
    };
    let fault = fault_of(text);
    let matches = matches_of(text);
    if is_number(field) && fault.is_none() && text.iter().any(u8::is_ascii_alphabetic) {
        return replace_digits(text, redactor);
    }
    redactor
        .replacer
        .replace_until(text, |other| fault_of(other) == fault && matches_of(other) == matches);
}

pub fn is_number(field: &LayoutField) -> bool {
    matches!(field.value_type, ValueType::Number(_))
}

/// The letters of a number are its sign, as in `12.50CR` or an overpunched `125J`.
pub fn replace_digits(text: &mut [u8], redactor: &mut Redactor) {
    let find_letter = |text: &[u8]| text[0].is_ascii_alphabetic().then_some(Escape::Fixed(1));
    change_unescaped(text, find_letter, |digits| redactor.replacer.replace(digits));
}

/// The runs in `span` that have no blank or sign.
fn words(text: &[u8], span: Span) -> Vec<Span> {
    let is_in_word = |&byte: &u8| byte > b' ' && !byte.is_ascii_punctuation();
    let mut pending = PendingBytes(text.iter().map(is_in_word).collect());
    pending.take(span)
}
