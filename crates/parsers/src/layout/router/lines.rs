//! Takes the lines of an input in order, and plans the records that they make.
//!
//! A fault rejects the record that is open when it is raised. So the order of the steps here
//! decides which record a missing trailer or a wrong total costs.

use std::sync::Arc;

use recordmill_core::{Code, EnvelopeLayer, Plan, Span, Unit, quoted};
use recordmill_definitions::layout::{LayoutNode, LineReader, LineShape, bwa_id};

use super::LayoutRouter;
use crate::layout::boundary::BoundaryRule;

impl LayoutRouter {
    /// Takes the next line. `start` is where its length prefix begins, or else the line itself.
    #[inline(always)]
    pub fn take_line(
        &mut self,
        reader: &mut LineReader<'_>,
        start: usize,
        line: Span,
        plan: &mut Plan,
    ) {
        // The first line takes the general path, which sets the router's state.
        if self.is_flat && self.current.is_some() && plan.in_record() {
            self.take_flat_line(start, line, plan);
        } else {
            self.take_any_line(reader, start, line, plan);
        }
    }

    /// The fast path for a layout with one node. The line ends the open record, and is the next.
    #[inline(always)]
    fn take_flat_line(&mut self, start: usize, line: Span, plan: &mut Plan) {
        self.line_counts[0] += 1;
        self.tree.close(&mut plan.text);
        plan.end(start);
        plan.begin(start);
        self.tree.open(&mut plan.text, None, None);
        self.tree.enter(&mut plan.text, 0);
        plan.expect_output(self.key_bytes[0]);
        plan.unit(Unit::new(line, 0));
    }

    #[inline(never)]
    fn take_any_line(
        &mut self,
        reader: &mut LineReader<'_>,
        start: usize,
        line: Span,
        plan: &mut Plan,
    ) {
        let Some(node) = self.load_and_match(reader, line.clone()) else {
            return self.take_unmatched(reader, line, plan);
        };
        let decoder = &*self.decoder;
        let depth = decoder.layout.nodes[node].depth;
        let text = &reader.input[line.clone()];
        let starts_record = self.rule.starts_record(decoder, reader, node, text);
        let is_beside_records = matches!(self.rule, BoundaryRule::Each(_))
            && (depth <= self.ancestors.len() || !plan.in_record());

        // What the open record lacks is raised before it ends, and what its ancestors lack after.
        self.close_nodes(depth.max(self.ancestors.len()), start, plan);
        if starts_record || is_beside_records {
            self.end_record(start, plan);
        }
        self.close_nodes(depth, start, plan);

        let is_in_record = starts_record || !is_beside_records;
        if is_in_record && !plan.in_record() {
            self.begin_record(start, plan);
        }
        let earlier_rejections = plan.faults.rejections();
        if let Some(totals) = &mut self.totals {
            totals.check(&self.decoder, reader, node, &line, &mut plan.faults);
        }
        if !is_in_record {
            return self.take_outside_records(reader, node, start, line, earlier_rejections, plan);
        }

        if self.decoder.has_ids && bwa_id(text).is_empty() {
            plan.faults.raise(Code::BwaBadId, &line, || {
                format!("{} does not begin with an ID of four letters or digits", quoted(text))
            });
        }
        while self.open_depths.last().is_some_and(|&open| open >= depth) {
            self.open_depths.pop();
        }
        self.tree.enter(&mut plan.text, self.open_depths.len());
        self.open_depths.push(depth);
        plan.expect_output(self.key_bytes[node]);
        plan.unit(Unit::new(line, node as u32).numbered(reader.joins.into()));
    }

    /// Loads as much of the line as the router looks at. Returns its node or variant, and counts it.
    #[inline(always)]
    fn load_and_match(&mut self, reader: &mut LineReader<'_>, line: Span) -> Option<usize> {
        let decoder = &*self.decoder;
        let layout = &*decoder.layout;
        if reader.joins > 0 {
            reader.load(decoder, line);
        } else if self.cells_needed > 0 || !matches!(decoder.shape, LineShape::Cells(_)) {
            reader.load_up_to(self.cells_needed, line);
        }
        let node = self.find_node(reader)?;
        reader.gather_repeats(decoder, node);
        if let Some(evidence) = &mut self.evidence {
            evidence.note(decoder, reader, node);
        }
        if self.doubt.unmatched_lines > 0 {
            let ancestors: Vec<_> = self.ancestors.iter().map(|ancestor| ancestor.node).collect();
            let depth = layout.nodes[node].depth;
            self.doubt.end_unmatched_lines(layout, &ancestors, depth, self.totals.as_ref());
        }
        self.current = Some(node);
        self.line_counts[layout.base(node)] += 1;
        Some(node)
    }

    /// Closes the open nodes from `depth` inward, and raises what they lack.
    #[inline(always)]
    fn close_nodes(&mut self, depth: usize, at: usize, plan: &mut Plan) {
        if let Some(totals) = &mut self.totals {
            totals.leave(&self.decoder.layout, depth, at, &mut plan.faults);
        }
    }

    #[inline]
    fn begin_record(&mut self, at: usize, plan: &mut Plan) {
        plan.begin(at);
        self.open_depths.clear();
        if self.ancestors.is_empty() {
            let message_type = match &self.rule {
                BoundaryRule::MessageType(message_type) => Some(message_type.as_slice()),
                _ => None,
            };
            self.tree.open(&mut plan.text, message_type, None);
            return;
        }
        let envelope: Vec<_> = self.ancestors.iter().map(|ancestor| &ancestor.members).collect();
        self.tree.open(&mut plan.text, None, Some(&envelope));
        for ancestor in &mut self.ancestors {
            ancestor.is_unused = false;
        }
        if self.ancestors.iter().any(|ancestor| ancestor.has_error) {
            plan.reject();
        } else if self.doubt.affects_records() {
            plan.faults.raise(Code::LayoutDoubtfulEnvelope, at, || {
                "a line that fits no node stands between this record and its parent, \
                 and may have been another parent"
            });
        }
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
    pub fn end_record_if_complete(&mut self, at: usize, plan: &mut Plan) {
        if self.records_are_lines {
            self.end_record(at, plan);
        }
    }

    /// Ends the open record, and raises what the input lacks.
    pub fn end_input(&mut self, at: usize, plan: &mut Plan) {
        let Some(mut totals) = self.totals.take() else { return self.end_record(at, plan) };
        let layout = self.decoder.layout.clone();
        // A missing trailer costs the open record if it would have stood in that record.
        let records_hold_trailers =
            !matches!(self.rule, BoundaryRule::Each(_) | BoundaryRule::EachRow);
        let (inside, outside): (Vec<_>, Vec<_>) = layout
            .children(None)
            .partition(|&root| records_hold_trailers && layout.has_totals(root));
        totals.leave(&layout, self.ancestors.len(), at, &mut plan.faults);
        totals.check_presence(&layout, inside.into_iter(), at, &mut plan.faults);
        self.end_record(at, plan);
        totals.leave(&layout, 0, at, &mut plan.faults);
        totals.check_presence(&layout, outside.into_iter(), at, &mut plan.faults);
    }

    /// Takes a line that `--each` puts in no record. An ancestor's line goes into the envelope.
    fn take_outside_records(
        &mut self,
        reader: &mut LineReader<'_>,
        node: usize,
        start: usize,
        line: Span,
        earlier_rejections: u64,
        plan: &mut Plan,
    ) {
        let decoder = &*self.decoder;
        let base = decoder.layout.base(node);
        let Some(ancestor) = self.ancestors.iter_mut().find(|ancestor| ancestor.node == base)
        else {
            self.left_out_counts[base] += 1;
            return;
        };
        if ancestor.is_unused {
            self.left_out_counts[base] += 1;
        }
        ancestor.is_unused = true;
        let depth = decoder.layout.nodes[node].depth;
        self.doubt.enter_ancestor(depth);

        if !self.source_layers.is_empty() {
            // Without its terminator, only a line end parts this row from the next.
            let needs_break = self.line_end.is_empty() && decoder.layout.terminated.is_some();
            let line_end = if needs_break { b"\n" } else { self.line_end };
            let opening = [&reader.input[start..line.end], line_end].concat();
            self.source_layers.truncate(depth + 1);
            self.source_layers
                .push(Arc::new(EnvelopeLayer { opening, ..EnvelopeLayer::default() }));
            plan.set_source_envelope(self.source_layers.as_slice().into());
        }

        reader.load(decoder, line);
        reader.gather_repeats(decoder, node);
        ancestor.read_line(decoder, reader, node, earlier_rejections, &mut plan.faults);
    }

    /// A line that fits no node may be a damaged part of the open record, so it costs that record.
    #[cold]
    fn take_unmatched(&mut self, reader: &mut LineReader<'_>, line: Span, plan: &mut Plan) {
        if let Some(lines) = &mut self.unmatched_lines {
            lines.push(line.clone());
        }
        if self.skips_unmatched {
            self.skipped_unmatched += 1;
            return;
        }
        let rejects = plan.faults.levels().rejects(Code::LayoutUnmatched);
        if !rejects {
            self.skipped_unmatched += 1;
        }
        self.doubt.unmatched_lines += 1;
        let is_own_record = rejects && (self.records_are_lines || !plan.in_record());
        if is_own_record {
            self.end_record(line.start, plan);
            plan.begin(line.start);
        }
        plan.faults.raise(Code::LayoutUnmatched, &line, || self.describe_unmatched(reader, &line));
        if is_own_record {
            plan.end(line.end);
        }
    }

    fn describe_unmatched(&self, reader: &mut LineReader<'_>, line: &Span) -> String {
        let nodes = &self.decoder.layout.nodes;
        let text = quoted(self.decoder.shape.line_text(&reader.input[line.clone()]));
        let fits = |node: &&LayoutNode| {
            node.active && node.variant_of.is_none() && reader.fits(self.decoder.shape, node)
        };
        match nodes.iter().find(fits) {
            Some(LayoutNode { name, parent: Some(parent), .. }) => {
                format!("{text} is a `{name}`, but no `{}` stands above it", nodes[*parent].name)
            }
            _ => format!("{text} fits no node of the layout"),
        }
    }
}
