//! Learns a layout from lines of fixed length, or from rows of cells.
//!
//! The steps are `line_kinds`, `nesting`, `boundaries`, `totals`, `number_room` and `field_types`.
//! `text` writes the result.

mod boundaries;
mod dates;
mod field_bits;
mod field_types;
mod line_kinds;
mod nesting;
mod number_room;
mod numbers;
mod text;
mod totals;

use std::collections::BTreeSet;
use std::ops::Range;

use recordmill_engine::Diagnostic;

use field_types::{FieldContext, FieldType, TypeGuess, guess_type};
use line_kinds::{LineKind, MatchCode, find_kinds};
use numbers::trim_blanks;
use totals::{Formula, TotalGuess, find_totals};

/// How many of a field's values its comment shows.
const EXAMPLES: usize = 3;
/// A shorter line of one repeated character may be data.
const MIN_FILLER_LEN: usize = 20;

/// The columns of a line are its characters or its cells.
pub enum SampleLine {
    Text(Vec<char>),
    Cells(Vec<Vec<char>>),
}

impl SampleLine {
    fn len(&self) -> usize {
        match self {
            Self::Text(text) => text.len(),
            Self::Cells(cells) => cells.len(),
        }
    }

    /// The text in these columns, as far as the line has them. A row gives only the first cell of them.
    fn written(&self, columns: &Range<usize>) -> &[char] {
        match self {
            Self::Text(text) => &text[columns.start.min(text.len())..columns.end.min(text.len())],
            Self::Cells(cells) => cells.get(columns.start).map_or(&[], |cell| trim_blanks(cell)),
        }
    }

    fn value(&self, columns: &Range<usize>) -> &[char] {
        trim_blanks(self.written(columns))
    }

    /// Whether it only fills a block, as the nines at the end of a bank's file do.
    fn is_filler(&self) -> bool {
        matches!(self, Self::Text(text) if text.len() >= MIN_FILLER_LEN && text.iter().all(|&character| character == text[0]))
    }
}

#[derive(Default)]
pub struct LineSample {
    pub lines: Vec<SampleLine>,
    pub files: Vec<SampledFile>,
}

pub struct SampledFile {
    /// The indexes of its lines.
    pub lines: Range<usize>,
    /// In a large file, the index of the first line from its end. The lines before that one are not read.
    pub gap: Option<usize>,
}

pub struct LayoutDraft {
    nodes: Vec<NodeDraft>,
    is_fixed_length: bool,
}

struct NodeDraft {
    name: String,
    codes: Vec<MatchCode>,
    parent: Option<usize>,
    /// The indexes of its lines in the sample.
    lines: Vec<usize>,
    fields: Vec<FieldDraft>,
}

#[derive(Default)]
struct FieldDraft {
    name: String,
    columns: Range<usize>,
    is_code: bool,
    guess: TypeGuess,
    total: Option<TotalGuess>,
    examples: Vec<String>,
}

impl NodeDraft {
    fn code_columns(&self) -> Vec<Range<usize>> {
        self.codes.iter().map(|code| code.columns.clone()).collect()
    }

    /// The values in these columns that are not blank.
    fn values<'a>(&self, lines: &'a [SampleLine], columns: &Range<usize>) -> Vec<&'a [char]> {
        self.lines
            .iter()
            .map(|&index| lines[index].value(columns))
            .filter(|value| !value.is_empty())
            .collect()
    }

    /// Cuts the lines into fields, of which the codes and these totals are some.
    fn cut(&mut self, lines: &[SampleLine], totals: &[TotalGuess], kind_count: usize) {
        let codes = self.code_columns();
        let width = self.lines.iter().map(|&index| lines[index].len()).max().unwrap_or(0);
        let mut known: Vec<_> =
            codes.iter().chain(totals.iter().map(|total| &total.columns)).cloned().collect();
        known.sort_by_key(|columns| columns.start);
        let mut all = Vec::new();
        let mut start = 0;
        for columns in known {
            all.extend(self.cut_between(lines, start..columns.start, kind_count));
            start = columns.end;
            all.push(columns);
        }
        all.extend(self.cut_between(lines, start..width, kind_count));
        let field = |columns: Range<usize>| FieldDraft {
            is_code: codes.contains(&columns),
            total: totals.iter().find(|total| total.columns == columns).cloned(),
            columns,
            ..FieldDraft::default()
        };
        self.fields = all.into_iter().map(field).collect();
    }

    fn cut_between(
        &self,
        lines: &[SampleLine],
        columns: Range<usize>,
        kind_count: usize,
    ) -> Vec<Range<usize>> {
        let mut texts = Vec::new();
        for &index in &self.lines {
            match &lines[index] {
                SampleLine::Text(text) => texts.push(&text[..]),
                SampleLine::Cells(_) => return columns.map(|cell| cell..cell + 1).collect(),
            }
        }
        boundaries::find_fields(&texts, columns, kind_count)
    }

    fn guess_types(&mut self, lines: &[SampleLine], header: &[String], context: FieldContext<'_>) {
        for index in 0..self.fields.len() {
            let values = self.values(lines, &self.fields[index].columns);
            let field = &mut self.fields[index];
            let name = header.get(index).map_or("", String::as_str);
            let mut seen = BTreeSet::new();
            let distinct = values.iter().filter(|value| seen.insert(**value));
            field.examples = distinct.take(EXAMPLES).map(|value| value.iter().collect()).collect();
            field.guess = match field.total.as_ref().map(|total| &total.formula) {
                _ if field.is_code => TypeGuess::default(),
                Some(Formula::Count(_) | Formula::CountAll) => TypeGuess {
                    field_type: FieldType::Integer { is_overpunched: false },
                    question: None,
                },
                _ => guess_type(&values, FieldContext { name, ..context }),
            };
            if has_shared_sign(&lines[self.lines[0]], &field.columns) {
                let question = field.guess.question.get_or_insert_default();
                question.insert_str(0, "Is the sign its own, or its neighbour's? ");
            }
            field.name =
                if header.is_empty() { field.made_up_name(index + 1) } else { name.into() };
        }
    }
}

impl FieldDraft {
    /// `number` is its place among its node's fields, from 1.
    fn made_up_name(&self, number: usize) -> String {
        let word = match (self.total.as_ref().map(|total| &total.formula), &self.guess.field_type) {
            _ if self.is_code && number == 1 => return "kind".into(),
            _ if self.is_code => "kind",
            (Some(Formula::Count(_) | Formula::CountAll), _) => "count",
            (Some(Formula::Sum(..) | Formula::Hash(..)), _) => "total",
            (None, FieldType::Date { .. }) => "date",
            (None, FieldType::Text | FieldType::Integer { .. } | FieldType::Decimal { .. }) => {
                "field"
            }
        };
        format!("{word}_{number}")
    }
}

impl LayoutDraft {
    /// A layout with a node for each kind of line. `mark` is the decimal mark, if the user has stated it.
    pub fn of_kinds(sample: &LineSample, mark: Option<char>) -> Self {
        let lines = &sample.lines;
        let mut layout = Self::with_nodes(sample, find_kinds(lines));
        let mut kinds = vec![0; lines.len()];
        for (kind, node) in layout.nodes.iter().enumerate() {
            for &index in &node.lines {
                kinds[index] = kind;
            }
        }
        let sequences: Vec<_> =
            sample.files.iter().map(|file| kind_sequence(file, &kinds)).collect();
        let parents = nesting::find_parents(&sequences, layout.nodes.len());
        for (node, parent) in layout.nodes.iter_mut().zip(parents) {
            node.parent = parent;
        }
        // A file's trailer may sum the trailers of its batches, which come before it.
        let kind_count = layout.nodes.len();
        for node in 0..kind_count {
            let totals = find_totals(sample, &kinds, &layout, node);
            if !totals.is_empty() {
                layout.nodes[node].cut(lines, &totals, kind_count);
            }
        }
        if layout.is_fixed_length {
            for node in &mut layout.nodes {
                node.make_room_for_numbers(lines);
            }
        }
        layout.guess_types(lines, &[], mark);
        layout.widen_last_fields(lines);
        layout
    }

    /// A layout of one node. Its fields have the names of the header, unless that is empty.
    pub fn of_table(sample: &LineSample, header: &[String], mark: Option<char>) -> Self {
        let all = LineKind { codes: Vec::new(), lines: (0..sample.lines.len()).collect() };
        let mut layout = Self::with_nodes(sample, vec![all]);
        layout.guess_types(&sample.lines, header, mark);
        layout
    }

    fn with_nodes(sample: &LineSample, kinds: Vec<LineKind>) -> Self {
        let is_fixed_length = matches!(sample.lines.first(), Some(SampleLine::Text(_)));
        let mut nodes: Vec<NodeDraft> = Vec::new();
        let kind_count = kinds.len();
        for LineKind { codes, lines } in kinds {
            let mut name = node_name(&codes, sample.lines.get(lines[0]), is_fixed_length);
            if nodes.iter().any(|node| node.name.eq_ignore_ascii_case(&name)) {
                name += &format!("_{}", nodes.len() + 1);
            }
            let mut node = NodeDraft { name, codes, parent: None, lines, fields: Vec::new() };
            node.cut(&sample.lines, &[], kind_count);
            nodes.push(node);
        }
        Self { nodes, is_fixed_length }
    }

    fn guess_types(&mut self, lines: &[SampleLine], header: &[String], stated_mark: Option<char>) {
        let context = FieldContext { name: "", is_fixed_length: self.is_fixed_length, stated_mark };
        for node in &mut self.nodes {
            node.guess_types(lines, header, context);
        }
    }

    /// The sample's lines have lost their last blanks, so a later file may have longer text there.
    fn widen_last_fields(&mut self, lines: &[SampleLine]) {
        if !self.is_fixed_length {
            return;
        }
        let width = lines.iter().map(SampleLine::len).max().unwrap_or(0);
        let last_fields = self.nodes.iter_mut().filter_map(|node| node.fields.last_mut());
        for field in last_fields {
            let has_letters =
                field.examples.iter().any(|value| value.contains(char::is_alphabetic));
            if has_letters && !field.is_code && field.guess.field_type == FieldType::Text {
                field.columns.end = field.columns.end.max(width);
            }
        }
    }

    /// Whether lines of one kind all have digits, but for the first of each file.
    pub fn has_heading(&self, sample: &LineSample) -> bool {
        let has_digits =
            |line: &SampleLine| line.written(&(0..line.len())).iter().any(char::is_ascii_digit);
        let fits = |file: &SampledFile| match &sample.lines[file.lines.clone()] {
            [first, others @ ..] => {
                others.len() > 2 && !has_digits(first) && others.iter().all(has_digits)
            }
            [] => true,
        };
        self.is_fixed_length && self.nodes.len() == 1 && sample.files.iter().all(fits)
    }

    pub fn is_nested(&self) -> bool {
        self.nodes.iter().any(|node| node.parent.is_some())
    }

    /// Takes back the guess that has caused a fault in the sample. Returns whether there was one.
    pub fn withdraw(&mut self, fault: &Diagnostic) -> bool {
        if fault.code == "layout.missing-node" {
            return self.withdraw_totals();
        }
        let node = self.nodes.iter_mut().find(|node| fault.segment.as_ref() == Some(&node.name));
        let mut fields = node.into_iter().flat_map(|node| &mut node.fields);
        let Some(field) = fields.find(|field| fault.element.as_ref() == Some(&field.name)) else {
            return false;
        };
        if let Some(total) = field.total.as_mut().filter(|total| total.is_proven) {
            total.is_proven = false;
            return true;
        }
        let had_type = field.guess.field_type != FieldType::Text;
        if had_type {
            field.guess = TypeGuess::text_with(format!(
                "Which type has it? In line {}, {}.",
                fault.line, fault.message
            ));
        }
        had_type
    }

    /// Turns every total into a question, so that no trailer is required. Returns whether one was proven.
    fn withdraw_totals(&mut self) -> bool {
        let mut had_proven = false;
        for field in self.nodes.iter_mut().flat_map(|node| &mut node.fields) {
            if let Some(total) = &mut field.total {
                had_proven |= total.is_proven;
                total.is_proven = false;
            }
        }
        had_proven
    }
}

/// Whether a field begins or ends with a sign that has digits on both sides.
fn has_shared_sign(line: &SampleLine, columns: &Range<usize>) -> bool {
    let is_between_digits = |column: usize| {
        matches!(
            line.written(&(column.saturating_sub(1)..column + 2)),
            ['0'..='9', '+' | '-', '0'..='9']
        )
    };
    matches!(line, SampleLine::Text(_))
        && (is_between_digits(columns.start) || is_between_digits(columns.end - 1))
}

/// The kinds of a file's lines, in order.
///
/// So that a gap shows no false order, the lines after it are skipped up to the first of the same
/// kind as the last line before it.
fn kind_sequence(file: &SampledFile, kinds: &[usize]) -> Vec<usize> {
    let gap = file.gap.unwrap_or(file.lines.end);
    let head = &kinds[file.lines.start..gap];
    let tail = &kinds[gap..file.lines.end];
    let joint = tail.iter().position(|kind| Some(kind) == head.last()).map_or(0, |index| index + 1);
    [head, &tail[joint..]].concat()
}

fn node_name(
    codes: &[MatchCode],
    first_line: Option<&SampleLine>,
    is_fixed_length: bool,
) -> String {
    let base = if is_fixed_length { "line" } else { "row" };
    if !codes.is_empty() && first_line.is_some_and(SampleLine::is_filler) {
        return "filler".into();
    }
    let word = |code: &MatchCode| {
        code.text.chars().filter(|character| character.is_alphanumeric()).collect::<String>()
    };
    let mut words = vec![base.to_owned()];
    words.extend(codes.iter().map(word));
    words.join("_")
}
