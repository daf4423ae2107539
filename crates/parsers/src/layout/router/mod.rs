//! Gives each line to its node, and builds the records' trees.
//!
//! This module sets the router up and finds a line's node. `lines` plans the records, and `state`
//! saves the router for a job.

mod lines;
mod state;

use std::sync::Arc;

use recordmill_core::{EnvelopeLayer, Format, InputFacts, Plan, Span, TreeWriter, Window};
use recordmill_definitions::layout::{
    ColumnEvidence, ControlTotals, Layout, LayoutDecoder, LayoutField, LayoutNode, LineReader,
    LineShape, Matcher, TerminatedRow, ValueType, VariantContext,
};
use recordmill_definitions::table::CellSyntax;
use recordmill_settings::{InvalidSettings, Unmatched};

use super::ancestors::Ancestor;
use super::boundary::BoundaryRule;
use super::doubt::EnvelopeDoubt;
use super::header::bind_columns;
use crate::ReadRules;

/// The node that would take a line.
pub struct NodeMatch {
    pub node: usize,
    /// The length of that node's lines, in cells or in widths.
    pub full_length: usize,
}

pub struct LayoutRouter {
    decoder: Arc<LayoutDecoder>,
    rule: BoundaryRule,
    /// How many cells of a row the router looks at. It leaves the others unsplit.
    cells_needed: usize,
    /// Whether no line could ever join a record that is open.
    records_are_lines: bool,
    /// Whether each line is a record of the only node, and nothing in it needs a look.
    is_flat: bool,
    skips_unmatched: bool,
    /// By node, about how many bytes its keys add to a line's JSON.
    key_bytes: Vec<usize>,
    line_end: &'static [u8],

    /// The node or variant that took the latest line.
    current: Option<usize>,
    tree: TreeWriter,
    /// The depths in the layout of the record's open segments.
    open_depths: Vec<usize>,
    /// The nodes above the one that `--each` names, outermost first. Other rules have none.
    ancestors: Vec<Ancestor>,
    doubt: EnvelopeDoubt,
    totals: Option<ControlTotals>,
    /// The head of the input, then the lines of the ancestors. It is empty unless sources are kept.
    source_layers: Vec<Arc<EnvelopeLayer>>,
    /// What the lines show of their columns, if this router only surveys the start of the input.
    evidence: Option<Box<ColumnEvidence>>,

    /// By node, how many lines it has taken.
    line_counts: Vec<u64>,
    /// By node, how many of its lines are in no record and no envelope.
    left_out_counts: Vec<u64>,
    /// How many lines have fit no node, without rejecting a record.
    skipped_unmatched: u64,
    /// If it is set, it collects the lines that fit no node.
    pub unmatched_lines: Option<Vec<Span>>,
}

impl LayoutRouter {
    pub fn new(
        layout: &Arc<Layout>,
        shape: LineShape,
        format: Format,
        rules: &ReadRules,
        line_end: &'static [u8],
    ) -> Result<Self, InvalidSettings> {
        let needs_widths = shape.cell_syntax().is_none();
        if needs_widths && let Some(field) = layout.fields().find(|field| field.width.is_none()) {
            let message =
                format!("field `{}`: in fixed-length text it needs a `width`", field.name);
            return Err(InvalidSettings::at(field.span.clone(), message));
        }
        let rule = BoundaryRule::new(layout, format, rules)?;
        let ancestors = match &rule {
            BoundaryRule::Each(nodes) => Ancestor::all_of(layout, nodes[0]),
            _ => Vec::new(),
        };
        let decoder = LayoutDecoder {
            layout: layout.clone(),
            shape,
            binding: None,
            max_columns: rules.settings.limits.columns,
            has_ids: format == Format::Bwa,
            survey: Arc::default(),
        };
        let mut router = Self {
            decoder: Arc::new(decoder),
            cells_needed: 0,
            records_are_lines: rule.records_are_lines(layout),
            is_flat: false,
            rule,
            skips_unmatched: rules.settings.input.unmatched == Unmatched::Skip,
            key_bytes: layout.nodes.iter().map(LayoutNode::key_bytes).collect(),
            line_end,
            current: None,
            tree: TreeWriter::default(),
            open_depths: Vec::new(),
            ancestors,
            doubt: EnvelopeDoubt::default(),
            totals: ControlTotals::new(layout),
            source_layers: Vec::new(),
            evidence: None,
            line_counts: vec![0; layout.nodes.len()],
            left_out_counts: vec![0; layout.nodes.len()],
            skipped_unmatched: 0,
            unmatched_lines: None,
        };
        router.update_shortcuts();
        Ok(router)
    }

    pub fn decoder(&self) -> &Arc<LayoutDecoder> {
        &self.decoder
    }

    /// The node that took the latest line.
    pub fn current(&self) -> Option<usize> {
        self.current
    }

    /// Whether a survey of this start of the input could change how it is read.
    pub fn needs_survey(&self, start: &[u8]) -> bool {
        if matches!(self.decoder.shape, LineShape::Cells(_)) {
            return true;
        }
        let lacks_mark = |field: &LayoutField| match &field.value_type {
            ValueType::Number(format) => format.mark.is_none(),
            ValueType::Text | ValueType::Date(_) => false,
        };
        let may_be_mark = |pair: &[u8]| matches!(pair, [b'.' | b',', b'0'..=b'9']);
        self.decoder.layout.fields().any(lacks_mark) && start.windows(2).any(may_be_mark)
    }

    /// Makes this router collect evidence from the lines that it takes.
    pub fn begin_survey(&mut self) {
        self.evidence = Some(Box::default());
        self.update_shortcuts();
    }

    /// Takes over what `surveyor` has found in the start of the same input. Call it before any line.
    pub fn adopt_survey(&mut self, surveyor: &Self) {
        let Some(evidence) = &surveyor.evidence else { return };
        let layout = self.decoder.layout.clone();
        let survey = Arc::new(evidence.conclude(&layout, self.decoder.shape));
        self.decoder = Arc::new(LayoutDecoder { layout, survey, binding: None, ..*self.decoder });
    }

    /// Keeps the source text of the ancestors' lines, under the head of the input.
    pub fn keep_source_with_preamble(&mut self, head: Arc<EnvelopeLayer>) {
        self.source_layers = vec![head];
    }

    /// Finds each field's column by its name. The plan stops if one is missing.
    pub fn bind_header(&mut self, header: &[String], row: &Span, plan: &mut Plan) {
        let layout = self.decoder.layout.clone();
        let binding = bind_columns(&layout, header, row, &mut plan.faults);
        if binding.is_none() {
            plan.stop();
            return;
        }
        let survey = self.decoder.survey.clone();
        self.decoder = Arc::new(LayoutDecoder { layout, binding, survey, ..*self.decoder });
        self.update_shortcuts();
    }

    /// Whether rows must be found with [`LayoutRouter::terminated_row`].
    pub fn has_terminated_rows(&self) -> bool {
        self.decoder.layout.terminated.is_some()
            && matches!(self.decoder.shape, LineShape::Cells(CellSyntax::Delimited(_)))
    }

    /// Finds the row at `start`, with the continuations that it needs, and readies `reader` for it.
    /// Returns `None` if the window ends before that is decided.
    pub fn terminated_row(
        &self,
        reader: &mut LineReader<'_>,
        window: Window<'_>,
        start: usize,
    ) -> Option<TerminatedRow> {
        let terminator = self.decoder.layout.terminated.as_ref()?;
        let dialect = self.decoder.shape.cell_syntax()?.dialect()?;
        let row = terminator.joined_row(window, start, dialect.delimiter(), |row| {
            reader.joins = row.joins;
            reader.load(&self.decoder, start..row.text_end);
            self.find_node(reader).is_some_and(|node| reader.lacks_cells(&self.decoder, node))
        })?;
        reader.joins = row.joins;
        Some(row)
    }

    /// The node that would take `line` after one of `previous`. The router stays as it is.
    pub fn node_after(
        &self,
        previous: Option<usize>,
        reader: &mut LineReader<'_>,
        line: Span,
    ) -> Option<NodeMatch> {
        reader.load(&self.decoder, line);
        let node = self.first_fitting(previous, reader)?;
        let definition = &self.decoder.layout.nodes[node];
        let full_length = match self.decoder.shape {
            LineShape::Cells(_) => definition.fields.len(),
            LineShape::Widths(_) | LineShape::Bytes(..) => definition.total_width(),
        };
        Some(NodeMatch { node, full_length })
    }

    /// Adds how many lines each node has taken, and how many were left out or skipped.
    pub fn add_counts_to(&self, facts: &mut InputFacts) {
        let layout = &self.decoder.layout;
        for (index, node) in layout.nodes.iter().enumerate() {
            facts.types.add(&node.name, self.line_counts[index]);
            if layout.is_trailer(index) {
                continue;
            }
            let mut left_out = self.left_out_counts[index];
            if self.ancestors.iter().any(|ancestor| ancestor.node == index && ancestor.is_unused) {
                left_out += 1;
            }
            facts.left_out.add(&node.name, left_out);
        }
        facts.skipped.add("unmatched lines", self.skipped_unmatched);
    }

    /// The node, or the variant, that takes the line which `reader` holds.
    #[inline(always)]
    fn find_node(&self, reader: &mut LineReader<'_>) -> Option<usize> {
        let decoder = &*self.decoder;
        let node = self.first_fitting(self.current, reader)?;
        if decoder.layout.nodes[node].variants.is_empty() {
            return Some(node);
        }
        Some(match &self.totals {
            Some(totals) => totals.context.choose(decoder, reader, node),
            None => VariantContext::default().choose(decoder, reader, node),
        })
    }

    #[inline(always)]
    fn first_fitting(&self, previous: Option<usize>, reader: &mut LineReader<'_>) -> Option<usize> {
        let decoder = &*self.decoder;
        let layout = &*decoder.layout;
        let mut candidates = layout.candidates(previous).iter().copied();
        candidates.find(|&node| reader.fits(decoder.shape, &layout.nodes[node]))
    }

    fn update_shortcuts(&mut self) {
        let layout = &self.decoder.layout;
        let matchers = layout.nodes.iter().flat_map(|node| &node.matchers).flat_map(Matcher::parts);
        let mut columns: Vec<_> = matchers.map(|matcher| matcher.at).collect();
        for read in self.rule.fields(layout) {
            columns.push(self.decoder.column(read.node, read.field));
        }
        let has_repeats = layout.nodes.iter().any(|node| node.repeating.is_some());
        if self.totals.is_some() || self.evidence.is_some() || has_repeats {
            columns.push(self.decoder.max_columns);
        }
        self.cells_needed = columns.iter().max().map_or(0, |last| last.saturating_add(1));

        let has_one_plain_node = matches!(&layout.nodes[..], [node] if node.matchers.is_empty());
        self.is_flat = has_one_plain_node
            && self.cells_needed == 0
            && self.records_are_lines
            && layout.terminated.is_none()
            && !self.decoder.has_ids;
    }
}
