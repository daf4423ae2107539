//! Gives each line to its node, and builds the records' trees.

use std::sync::Arc;

use recordmill_core::{
    Code, EnvelopeLayer, Format, FramerState, InputFacts, JsonBuffer, JsonLiteral, Plan, Span,
    TreeWriter, Unit, Window, did_you_mean, quoted, same_name,
};
use recordmill_settings::{InvalidSettings, Unmatched};
use serde::Deserialize;

use super::boundary::Rule;
use super::doubt::Doubt;
use crate::ReadRules;
use recordmill_definitions::layout::ColumnEvidence;
use recordmill_definitions::layout::ControlTotals;
use recordmill_definitions::layout::Layout;
use recordmill_definitions::layout::TerminatedRow;
use recordmill_definitions::layout::ValueType;
use recordmill_definitions::layout::VariantContext;
use recordmill_definitions::layout::{ColumnBinding, LayoutDecoder, LineReader, LineShape, bwa_id};

/// A node above the one that `--each` names.
struct Ancestor {
    node: usize,
    /// The keys of the fields of the node, and of each of its variants.
    keys: Vec<(usize, Vec<JsonLiteral>)>,
    members: JsonBuffer,
    /// Whether its line has an error, which is one of each record under it.
    spoiled: bool,
    /// Whether its line is in no record's envelope yet.
    unused: bool,
}

/// What [`LayoutRouter::save`] gives, as a list in this order.
#[derive(Deserialize)]
struct State {
    current: Option<usize>,
    after_unmatched: bool,
    tree: TreeWriter,
    open: Vec<usize>,
    books: Option<ControlTotals>,
    ancestors: Vec<(JsonBuffer, bool)>,
    rule: FramerState,
    /// It is absent in older journals, which have only `after_unmatched`.
    #[serde(default)]
    doubt: Option<Doubt>,
}

pub struct NodeMatch {
    pub node: usize,
    pub full_length: usize,
}

pub struct LayoutRouter {
    decoder: Arc<LayoutDecoder>,
    rule: Rule,
    triggers: Vec<(usize, usize)>,
    /// How many cells of a row the match codes and the rule look at.
    cells_needed: usize,
    records_are_lines: bool,
    skips_unmatched: bool,
    current: Option<usize>,
    doubt: Doubt,
    /// Set while the router goes through the start of the input for another's sake.
    evidence: Option<Box<ColumnEvidence>>,
    tree: TreeWriter,
    /// The depths in the layout of the record's open segments.
    open: Vec<usize>,
    ancestors: Vec<Ancestor>,
    /// By node.
    weights: Vec<usize>,
    lines: Vec<u64>,
    left_out: Vec<u64>,
    unmatched: u64,
    books: Option<ControlTotals>,
    /// The head of the input, then the lines of the ancestors, if sources are kept.
    layers: Vec<Arc<EnvelopeLayer>>,
    line_end: &'static [u8],
}

impl LayoutRouter {
    pub fn new(
        layout: &Arc<Layout>,
        shape: LineShape,
        format: Format,
        rules: &ReadRules,
        line_end: &'static [u8],
    ) -> Result<Self, InvalidSettings> {
        let mut fields = layout.nodes.iter().flat_map(|node| &node.fields);
        if let (LineShape::Widths(_) | LineShape::Bytes(..), Some(field)) =
            (shape, fields.find(|field| field.width.is_none()))
        {
            let message =
                format!("field `{}`: in fixed-length text it needs a `width`", field.name);
            return Err(InvalidSettings::at(field.span.clone(), message));
        }
        let rule = Rule::new(layout, format, rules)?;
        let max_columns = rules.settings.limits.columns;
        let weight = |node: &recordmill_definitions::layout::LayoutNode| {
            node.items.as_ref().map_or(0, |items| items.weight)
                + node.opening.as_bytes().len()
                + node.fields.iter().map(|field| field.name.len()).sum::<usize>()
        };
        let mut router = Self {
            decoder: Arc::new(LayoutDecoder {
                layout: layout.clone(),
                shape,
                binding: None,
                max_columns,
                has_ids: format == Format::Bwa,
                survey: Arc::default(),
            }),
            triggers: rule.fields(layout),
            cells_needed: 0,
            records_are_lines: rule.records_are_lines(layout),
            skips_unmatched: rules.settings.input.unmatched == Unmatched::Skip,
            current: None,
            doubt: Doubt::default(),
            evidence: None,
            tree: TreeWriter::default(),
            open: Vec::new(),
            ancestors: if let Rule::Each(nodes) = &rule {
                ancestors_of(layout, nodes[0])
            } else {
                Vec::new()
            },
            weights: layout.nodes.iter().map(weight).collect(),
            lines: vec![0; layout.nodes.len()],
            left_out: vec![0; layout.nodes.len()],
            unmatched: 0,
            books: ControlTotals::new(layout),
            layers: Vec::new(),
            line_end,
            rule,
        };
        router.count_cells_needed();
        Ok(router)
    }

    pub fn decoder(&self) -> &Arc<LayoutDecoder> {
        &self.decoder
    }

    /// Whether a survey of this start of the input could change how it is read.
    pub fn needs_survey(&self, start: &[u8]) -> bool {
        let has_decimals = |pair: &[u8]| matches!(pair, [b'.' | b',', b'0'..=b'9']);
        let mut fields = self.decoder.layout.nodes.iter().flat_map(|node| &node.fields);
        matches!(self.decoder.shape, LineShape::Cells(_))
            || fields.any(
                |field| matches!(&field.value_type, ValueType::Number(format) if format.mark.is_none()),
            ) && start.windows(2).any(has_decimals)
    }

    /// Makes this router collect evidence from the lines that it takes.
    pub fn begin_survey(&mut self) {
        self.evidence = Some(Box::default());
        self.count_cells_needed();
    }

    /// Takes over what `scout` has found in the start of the same input.
    pub fn adopt_survey(&mut self, scout: &Self) {
        let Some(evidence) = &scout.evidence else { return };
        let layout = self.decoder.layout.clone();
        let survey = Arc::new(evidence.conclude(&layout, self.decoder.shape));
        self.decoder = Arc::new(LayoutDecoder { layout, survey, binding: None, ..*self.decoder });
    }

    /// Whether rows must be found with [`LayoutRouter::terminated_row`].
    pub fn has_terminated_rows(&self) -> bool {
        self.decoder.layout.terminated.is_some()
            && matches!(self.decoder.shape, LineShape::Cells(dialect) if !dialect.typed)
    }

    /// Finds the row at `start`, with the continuations that it needs, and readies `reader` for it.
    /// Gives nothing if the window ends too early to tell.
    pub fn terminated_row(
        &self,
        reader: &mut LineReader<'_>,
        window: Window<'_>,
        start: usize,
    ) -> Option<TerminatedRow> {
        let (Some(terminated), LineShape::Cells(dialect)) =
            (&self.decoder.layout.terminated, self.decoder.shape)
        else {
            return None;
        };
        let row = terminated.joined_row(window, start, dialect.delimiter(), |row| {
            reader.joins = row.joins;
            reader.load(&self.decoder, start..row.text_end);
            self.find_node(reader).is_some_and(|node| reader.lacks_cells(&self.decoder, node))
        })?;
        reader.joins = row.joins;
        Some(row)
    }

    /// The node, or the variant, that takes the line which `reader` holds.
    #[inline(always)]
    fn find_node(&self, reader: &mut LineReader<'_>) -> Option<usize> {
        let decoder = &*self.decoder;
        let layout = &*decoder.layout;
        let candidates = self.current.map_or(&layout.roots, |node| &layout.nodes[node].followers);
        let node =
            *candidates.iter().find(|&&node| reader.fits(decoder.shape, &layout.nodes[node]))?;
        if layout.nodes[node].variants.is_empty() {
            return Some(node);
        }
        Some(match &self.books {
            Some(books) => books.context.choose(decoder, reader, node),
            None => VariantContext::default().choose(decoder, reader, node),
        })
    }

    pub fn save(&self) -> Option<FramerState> {
        let ancestors: Vec<_> =
            self.ancestors.iter().map(|one| (&one.members, one.spoiled)).collect();
        FramerState::of((
            self.current,
            self.doubt.affects_records(),
            &self.tree,
            &self.open,
            &self.books,
            ancestors,
            self.rule.save()?,
            &self.doubt,
        ))
    }

    pub fn restore(&mut self, saved: &FramerState) -> Option<()> {
        let state: State = saved.load()?;
        self.current = state.current;
        self.tree = state.tree;
        self.open = state.open;
        self.doubt = state.doubt.unwrap_or_default();
        if state.after_unmatched && !self.doubt.affects_records() {
            self.doubt.doubt_ancestor(self.ancestors.len().saturating_sub(1));
        }
        self.books = state.books;
        if let Some(books) = &mut self.books {
            books.extend_to(&self.decoder.layout);
        }
        for (ancestor, (members, spoiled)) in self.ancestors.iter_mut().zip(state.ancestors) {
            ancestor.members = members;
            ancestor.spoiled = spoiled;
        }
        self.rule.restore(&state.rule)
    }

    pub fn keep_source_under(&mut self, head: Arc<EnvelopeLayer>) {
        self.layers = vec![head];
    }

    /// Finds each field's column by its name.
    pub fn bind_header(&mut self, header: &[String], row: &Span, plan: &mut Plan) {
        let layout = self.decoder.layout.clone();
        let mut columns = Vec::new();
        let mut used = vec![false; header.len()];
        for node in &layout.nodes {
            let mut of_node = Vec::new();
            for field in node.fields.iter().filter(|_| node.active) {
                let exact = header.iter().position(|name| *name == field.name);
                let Some(column) =
                    exact.or_else(|| header.iter().position(|name| same_name(name, &field.name)))
                else {
                    plan.faults.raise(Code::CsvMissingColumn, row, || {
                        let is_free = |name: &&String| {
                            !node.fields.iter().any(|field| same_name(name, &field.name))
                        };
                        let nearest = did_you_mean(
                            &field.name,
                            header.iter().filter(is_free).map(String::as_str),
                        );
                        format!("the header has no column `{}`{nearest}", field.name)
                    });
                    return plan.stop();
                };
                used[column] = true;
                of_node.push(column);
            }
            of_node.resize(node.fields.len(), 0);
            columns.push(of_node);
        }
        for (name, _) in header.iter().zip(used).filter(|(name, used)| !used && !name.is_empty()) {
            plan.faults.raise(Code::LayoutExtraText, row, || {
                format!("the column {} is in no node of the layout, and is left out", quoted(name))
            });
        }
        let binding = Some(ColumnBinding { width: header.len(), columns });
        self.decoder = Arc::new(LayoutDecoder {
            layout,
            binding,
            survey: self.decoder.survey.clone(),
            ..*self.decoder
        });
        self.count_cells_needed();
    }

    /// `from` is where the line's length prefix begins, or else the line.
    #[inline]
    pub fn take_line(
        &mut self,
        reader: &mut LineReader<'_>,
        from: usize,
        line: Span,
        plan: &mut Plan,
    ) {
        let decoder = &*self.decoder;
        let layout = &*decoder.layout;
        if reader.joins > 0 {
            reader.load(decoder, line.clone());
        } else if self.cells_needed > 0 || !matches!(decoder.shape, LineShape::Cells(_)) {
            reader.load_up_to(self.cells_needed, line.clone());
        }
        let Some(node) = self.find_node(reader) else {
            return self.refuse(reader, line, plan);
        };
        reader.gather_repeats(decoder, node);
        if let Some(evidence) = &mut self.evidence {
            evidence.note(decoder, reader, node);
        }
        let depth = layout.nodes[node].depth;
        if self.doubt.unmatched > 0 {
            let ancestors: Vec<_> = self.ancestors.iter().map(|ancestor| ancestor.node).collect();
            self.doubt.weigh(layout, &ancestors, depth, self.books.as_ref());
        }
        self.current = Some(node);
        self.lines[layout.base(node)] += 1;
        let text = &reader.input[line.clone()];
        let starts = self.rule.starts_record(decoder, reader, node, text, &self.triggers);
        let each = matches!(self.rule, Rule::Each(_));
        let outside = each && (depth <= self.ancestors.len() || !plan.in_record());
        if let Some(books) = &mut self.books {
            books.leave(layout, depth.max(self.ancestors.len()), from, &mut plan.faults);
        }
        if starts || outside {
            self.end_record(from, plan);
        }
        if let Some(books) = &mut self.books {
            books.leave(&self.decoder.layout, depth, from, &mut plan.faults);
        }
        let is_inside = starts || !outside;
        if is_inside && !plan.in_record() {
            self.begin(each, from, plan);
        }
        let rejections = plan.faults.rejections();
        if let Some(books) = &mut self.books {
            books.check(&self.decoder, reader, node, &line, &mut plan.faults);
        }
        if !is_inside {
            return self.take_outside(reader, node, from, line, rejections, plan);
        }
        if self.decoder.has_ids && bwa_id(text).is_empty() {
            plan.faults.raise(Code::BwaBadId, &line, || {
                format!("{} does not begin with an ID of four letters or digits", quoted(text))
            });
        }
        while self.open.last().is_some_and(|&open| open >= depth) {
            self.open.pop();
        }
        self.tree.enter(&mut plan.text, self.open.len());
        self.open.push(depth);
        plan.weigh(self.weights[node]);
        plan.unit(Unit::new(line, node as u32).numbered(reader.joins.into()));
    }

    /// The node that took the latest line.
    pub fn current(&self) -> Option<usize> {
        self.current
    }

    /// The node that would take `line` after one of `previous`, and the length of its lines in
    /// cells or in widths.
    pub fn node_after(
        &self,
        previous: Option<usize>,
        reader: &mut LineReader<'_>,
        line: Span,
    ) -> Option<NodeMatch> {
        let layout = &self.decoder.layout;
        let shape = self.decoder.shape;
        reader.load(&self.decoder, line);
        let candidates = previous.map_or(&layout.roots, |node| &layout.nodes[node].followers);
        let node = *candidates.iter().find(|&&node| reader.fits(shape, &layout.nodes[node]))?;
        let fields = &layout.nodes[node].fields;
        let length = match shape {
            LineShape::Cells(_) => fields.len(),
            _ => fields.iter().filter_map(|field| field.width).sum(),
        };
        Some(NodeMatch { node, full_length: length })
    }

    /// Ends the open record, if there is one.
    #[inline]
    pub fn end_record(&mut self, at: usize, plan: &mut Plan) {
        if plan.in_record() {
            self.tree.close(&mut plan.text);
            plan.end(at);
        }
    }

    /// Ends the open record if no further line could belong to it.
    pub fn finish_if_line(&mut self, at: usize, plan: &mut Plan) {
        if self.records_are_lines {
            self.end_record(at, plan);
        }
    }

    /// Takes the end of the input.
    pub fn end_input(&mut self, at: usize, plan: &mut Plan) {
        let layout = self.decoder.layout.clone();
        let Some(mut books) = self.books.take() else { return self.end_record(at, plan) };
        // A missing trailer costs the open record if it would have stood in that record.
        let trailers_join = !matches!(self.rule, Rule::Each(_) | Rule::EachRow);
        let is_inside = |&node: &usize| trailers_join && layout.has_totals(node);
        books.leave(&layout, self.ancestors.len(), at, &mut plan.faults);
        books.check_presence(
            &layout,
            layout.children(None).filter(is_inside),
            at,
            &mut plan.faults,
        );
        self.end_record(at, plan);
        books.leave(&layout, 0, at, &mut plan.faults);
        let others = layout.children(None).filter(|node| !is_inside(node));
        books.check_presence(&layout, others, at, &mut plan.faults);
    }

    pub fn add_counts_to(&self, facts: &mut InputFacts) {
        for (index, node) in self.decoder.layout.nodes.iter().enumerate() {
            let unused =
                self.ancestors.iter().any(|ancestor| ancestor.node == index && ancestor.unused);
            facts.types.add(&node.name, self.lines[index]);
            if !self.decoder.layout.is_trailer(index) {
                facts.left_out.add(&node.name, self.left_out[index] + u64::from(unused));
            }
        }
        facts.skipped.add("unmatched lines", self.unmatched);
    }

    #[inline]
    fn begin(&mut self, with_envelope: bool, at: usize, plan: &mut Plan) {
        plan.begin(at);
        self.open.clear();
        if !with_envelope || self.ancestors.is_empty() {
            let kind =
                if let Rule::MessageType(kind) = &self.rule { Some(&kind[..]) } else { None };
            return self.tree.open(&mut plan.text, kind, None);
        }
        let parts: Vec<_> = self.ancestors.iter().map(|ancestor| &ancestor.members).collect();
        self.tree.open(&mut plan.text, None, Some(&parts));
        self.ancestors.iter_mut().for_each(|ancestor| ancestor.unused = false);
        if self.ancestors.iter().any(|ancestor| ancestor.spoiled) {
            plan.reject();
        } else if self.doubt.affects_records() {
            plan.faults.raise(
                Code::LayoutDoubtfulEnvelope,
                at,
                || "a line that fits no node stands between this record and its parent, and may have been another parent",
            );
        }
    }

    /// Takes a line that `--each` puts in no record.
    fn take_outside(
        &mut self,
        reader: &mut LineReader<'_>,
        node: usize,
        from: usize,
        line: Span,
        rejections: u64,
        plan: &mut Plan,
    ) {
        let base = self.decoder.layout.base(node);
        let Some(ancestor) = self.ancestors.iter_mut().find(|ancestor| ancestor.node == base)
        else {
            return self.left_out[base] += 1;
        };
        self.left_out[base] += u64::from(std::mem::replace(&mut ancestor.unused, true));
        self.doubt.enter_ancestor(self.decoder.layout.nodes[node].depth);
        if !self.layers.is_empty() {
            // Without its terminator, only a line end parts this row from the next.
            let needs_break = self.line_end.is_empty() && self.decoder.layout.terminated.is_some();
            let line_end = if needs_break { b"\n" } else { self.line_end };
            let opening = [&reader.input[from..line.end], line_end].concat();
            self.layers.truncate(self.decoder.layout.nodes[node].depth + 1);
            self.layers.push(Arc::new(EnvelopeLayer { opening, ..EnvelopeLayer::default() }));
            plan.wrap(self.layers.as_slice().into());
        }
        ancestor.members.clear();
        reader.load(&self.decoder, line);
        reader.gather_repeats(&self.decoder, node);
        let keys = ancestor.keys.iter().find(|(variant, _)| *variant == node);
        reader.write_fields(
            &self.decoder,
            node,
            keys.map(|(_, keys)| &keys[..]),
            &mut ancestor.members,
            &mut plan.faults,
        );
        let malformed =
            ancestor.members.mend(0) && plan.faults.levels().rejects(Code::EncodingInvalid);
        ancestor.spoiled = malformed || plan.faults.rejections() > rejections;
    }

    /// A line that fits no node may be a damaged part of the open record, so it costs that record.
    #[cold]
    fn refuse(&mut self, reader: &mut LineReader<'_>, line: Span, plan: &mut Plan) {
        let rejects = plan.faults.levels().rejects(Code::LayoutUnmatched);
        if self.skips_unmatched || !rejects {
            self.unmatched += 1;
        }
        if self.skips_unmatched {
            return;
        }
        self.doubt.unmatched += 1;
        let own_record = rejects && (self.records_are_lines || !plan.in_record());
        if own_record {
            self.end_record(line.start, plan);
            plan.begin(line.start);
        }
        plan.faults.raise(Code::LayoutUnmatched, &line, || {
            let (layout, text) = (&self.decoder.layout, quoted(&reader.input[line.clone()]));
            let fits = |node: &&recordmill_definitions::layout::LayoutNode| {
                node.active && node.variant_of.is_none() && reader.fits(self.decoder.shape, node)
            };
            match layout
                .nodes
                .iter()
                .find(fits)
                .and_then(|node| Some((node, &layout.nodes[node.parent?])))
            {
                Some((node, parent)) => {
                    format!("{text} is a `{}`, but no `{}` stands above it", node.name, parent.name)
                }
                None => format!("{text} fits no node of the layout"),
            }
        });
        if own_record {
            plan.end(line.end);
        }
    }

    fn count_cells_needed(&mut self) {
        let matched = self
            .decoder
            .layout
            .nodes
            .iter()
            .flat_map(|node| &node.matchers)
            .flat_map(recordmill_definitions::layout::Matcher::parts)
            .map(|matcher| matcher.at);
        let read = self.triggers.iter().map(|&(node, field)| self.decoder.column(node, field));
        let has_repeats = self.decoder.layout.nodes.iter().any(|node| node.repeating.is_some());
        let needs_all = self.books.is_some() || self.evidence.is_some() || has_repeats;
        let all = needs_all.then_some(self.decoder.max_columns);
        self.cells_needed =
            matched.chain(read).chain(all).max().map_or(0, |last| last.saturating_add(1));
    }
}

/// Outermost first. A field whose name an inner ancestor has too is keyed `node.field`.
fn ancestors_of(layout: &Layout, node: usize) -> Vec<Ancestor> {
    let lineage: Vec<_> = layout.lineage(node).skip(1).collect();
    let ancestor = |(level, &node): (usize, &usize)| {
        let inner_nodes = || lineage[..level].iter().flat_map(|&inner| layout.with_variants(inner));
        let inner = || inner_nodes().flat_map(|inner| &layout.nodes[inner].fields);
        let key = |field: &recordmill_definitions::layout::LayoutField| match inner()
            .any(|other| other.name == field.name)
        {
            true => {
                JsonLiteral::key(",", &format!("{}.{}", layout.nodes[node].name, field.name), "")
            }
            false => field.key.clone(),
        };
        let keys_of = |one: usize| (one, layout.nodes[one].fields.iter().map(key).collect());
        let keys = layout.with_variants(node).map(keys_of).collect();
        Ancestor { node, keys, members: JsonBuffer::default(), spoiled: false, unused: false }
    };
    lineage.iter().enumerate().rev().map(ancestor).collect()
}
