//! Nests the segments of a message in the loops that its schema defines.
//!
//! The framer writes the brackets between nested segments. So a unit is one segment or, where their
//! elements are not checked, several siblings that follow each other.

use std::cell::RefCell;
use std::mem;
use std::sync::Arc;

use recordmill_core::{
    Code, FaultDetail, Format, Landmark, Plan, SchemaFinding, Span, TreeWriter, Unit,
};
use recordmill_definitions::edi::{ElementPosition, Syntax};
use recordmill_definitions::schema::{
    DETACHED_KEY, LoopWalker, NAMED_LOOP_KEY, Schemas, SegmentPlace, StructureFault, is_level,
    pack_tag,
};
use recordmill_settings::Form;
use recordmill_tables::{POSITION_KEY, TableSet};

use super::EnvelopeTracker;
use super::body_run::TaggedRun;
use super::landmarks::LandmarkFinder;
use super::schema_choice::SchemaChoice;
use crate::edi::segment::RawSegment;
use crate::edi::totals::{MessageTotals, Segment, TOTAL_CODES, TotalFaults};
use crate::edi::unit_kind;
use crate::options::{Purpose, ValidationLevel};
use crate::rules::ReadRules;

/// The faults that show a segment to stand in another loop than its sender may have meant.
const MISPLACEMENTS: [Code; 3] =
    [Code::SchemaUnexpectedSegment, Code::SchemaOutOfOrder, Code::SchemaParent];

/// Whether a decoder gets a segment's definition, to check its elements by.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ElementChecks {
    Wanted,
    /// For the part of a binary segment that precedes its payload.
    Skipped,
}

/// A segment that the walker has placed.
struct NestedSegment<'a> {
    input: &'a [u8],
    span: Span,
    tag: &'a [u8],
    depth: usize,
    definition: Option<usize>,
    checks: ElementChecks,
}

#[derive(Default)]
pub struct Nesting {
    pub schemas: Option<Arc<Schemas>>,
    /// What the latest header of a message has led to.
    pub choice: Option<SchemaChoice>,
    pub max_depth: usize,
    /// The tag or name of the loops that are to be records.
    pub each_loop: Option<String>,
    /// Present if the records are to be the rows of these tables.
    pub tables: Option<Arc<TableSet>>,
    /// Whether the schemas only serve the tables to find loops, and nobody has asked for checks.
    only_finds_loops: bool,
    /// Whether a level that stands apart from its parent is moved under it.
    relinks: bool,
    pub walker: LoopWalker,
    pub run: TaggedRun,
    pub tree: TreeWriter,
    /// GS08 of the open X12 group.
    pub group_version: String,
    /// Present for an X12 message that is to be acknowledged.
    pub landmarks: Option<LandmarkFinder>,
    /// The walker's faults that have not been raised yet.
    faults: Vec<StructureFault>,
    pub checks_totals: bool,
    /// A bookmark leaves the totals out, since a resumed job passes over the rest of the message.
    pub totals: MessageTotals,
    /// The value that the totals have read last.
    pub value: RefCell<Vec<u8>>,
}

impl Nesting {
    pub fn new(rules: &ReadRules, format: Format) -> Self {
        let each_loop = rules.each_loop(format);
        // A message that is shown beside its faults, or passed on as EDI, keeps its file's order.
        let settings = &rules.settings;
        let is_edi = |form| matches!(form, Some(Form::Edifact | Form::X12));
        let writes_edi =
            is_edi(settings.write.to) || settings.outputs.iter().any(|output| is_edi(output.to));
        let is_passed_on = writes_edi && !settings.map.is_set();
        let keeps_order = (rules.options.purpose == Purpose::Show || is_passed_on)
            && !rules.divides_messages(format);
        Self {
            schemas: rules.edi_schemas().cloned(),
            max_depth: rules.settings.limits.depth,
            each_loop,
            tables: rules.tables.clone(),
            checks_totals: settings.input.schema.is_some()
                && (rules.options.validation >= ValidationLevel::Elements
                    || TOTAL_CODES.into_iter().any(|code| settings.sets_level_of(code))),
            only_finds_loops: settings.input.schema.is_none(),
            relinks: rules.options.validation < ValidationLevel::FaultsOnly && !keeps_order,
            ..Self::default()
        }
    }

    /// A copy without the open message.
    pub fn between_messages(&self) -> Self {
        Self {
            schemas: self.schemas.clone(),
            max_depth: self.max_depth,
            each_loop: self.each_loop.clone(),
            tables: self.tables.clone(),
            only_finds_loops: self.only_finds_loops,
            relinks: self.relinks,
            group_version: self.group_version.clone(),
            checks_totals: self.checks_totals,
            ..Self::default()
        }
    }
}

impl EnvelopeTracker {
    /// Whether the open message has a schema.
    #[inline]
    pub fn is_nesting(&self) -> bool {
        self.nesting.walker.is_walking()
    }

    /// Whether the open message's segments are only checked, and little else needs to see them.
    #[inline]
    pub fn is_only_checking(&self) -> bool {
        self.validation >= ValidationLevel::FaultsOnly
            && self.is_nesting()
            && !self.audits
            && !self.nesting.only_finds_loops
            && !self.nesting.totals.reads_amounts()
    }

    /// Adds segments that are checked and not written. Each has a note in the plan.
    #[inline]
    pub fn add_checked_run(&mut self, span: Span, count: u64, plan: &mut Plan) {
        if !self.is_run_check_only {
            self.flush(plan);
        }
        self.extend_run(span, count);
        self.is_run_check_only = true;
    }

    /// Adds a segment of a message that has a schema, and leaves its object open.
    #[inline(always)]
    pub fn nest(
        &mut self,
        input: &[u8],
        span: Span,
        tag: &[u8],
        checks: ElementChecks,
        plan: &mut Plan,
    ) {
        let Nesting { schemas: Some(schemas), walker, faults, .. } = &mut self.nesting else {
            return;
        };
        let syntax = &self.decoder.syntax;
        let text = &input[span.clone()];
        let SegmentPlace { depth, definition } =
            match walker.step_by_shortcut(schemas, pack_tag(tag)) {
                Some(place) => place,
                None => step(walker, schemas, syntax, tag, text, faults),
            };
        let needs_no_text = self.validation >= ValidationLevel::FaultsOnly && faults.is_empty();
        if self.audits {
            self.report_landmark(text, tag, depth, plan);
        }
        if self.nesting.totals.wants(pack_tag(tag), depth) {
            self.add_to_totals(input, &span, tag, depth, plan);
        }
        let is_checked = checks == ElementChecks::Wanted && !self.nesting.only_finds_loops;
        let definition = if is_checked { definition } else { None };
        match definition {
            // Where no text is wanted, a run of segments is one unit, with a note for each.
            Some(definition) if needs_no_text => {
                plan.notes.push(Unit::new(span.clone(), definition as u32));
                self.add_checked_run(span, 1, plan);
            }
            _ => {
                let segment = NestedSegment { input, span, tag, depth, definition, checks };
                self.plan_nested_segment(segment, plan);
            }
        }
    }

    #[inline(never)]
    fn plan_nested_segment(&mut self, segment: NestedSegment<'_>, plan: &mut Plan) {
        let NestedSegment { input, span, tag, depth, definition, checks } = segment;
        self.flush(plan);
        self.position += 1;
        self.counts.segments += 1;
        let nesting = &mut self.nesting;
        if !nesting.faults.is_empty() {
            nesting.raise_faults(&span, tag.len(), self.position, plan);
        }
        let is_divided = nesting.each_loop.is_some() || nesting.tables.is_some();
        if nesting.walker.take_missing_loop_start() && is_divided {
            let message = "the segment that opens the loop around this one seems to be missing";
            let detail = FaultDetail::from(message).segment(tag, Some(self.position));
            plan.faults.raise(Code::SchemaParent, &span, || detail);
        }
        let checked_definition = definition.filter(|_| self.decoder.element_schemas.is_some());
        // A change of the character set is a step of the plan, so no unit reaches across it.
        plan.use_decoder(&self.decoder);
        let follows_sibling = nesting.tree.depth() == depth + 1;
        let precedes_payload = checks == ElementChecks::Skipped;
        let may_join = follows_sibling && !precedes_payload && checked_definition.is_none();
        if may_join && let Some(siblings) = unit_just_before(span.start, input, plan) {
            siblings.extend_to(span.end);
        } else {
            // The message's header stands before the first segment of the tree, if it is written.
            let is_first = mem::take(&mut self.is_record_empty);
            plan.text.first_bytes(b",", usize::from(nesting.tree.depth() == 0 && !is_first));
            nesting.tree.enter(&mut plan.text, depth);
            let kind = unit_kind::nested_segment(checked_definition);
            plan.unit(Unit::new(span, kind).numbered(self.position));
        }

        // These keys are marks for the engine, which takes them out again.
        if nesting.walker.take_detached() && nesting.relinks {
            plan.text.member(DETACHED_KEY, b"");
            plan.relink();
        }
        if let Some(name) = &nesting.each_loop
            && let Some(schemas) = &nesting.schemas
            && definition.is_some()
            && nesting.walker.has_opened(schemas, name)
        {
            plan.text.member(NAMED_LOOP_KEY, b"");
        }
        if nesting.tables.is_some() && is_level(tag) {
            plan.text.member(POSITION_KEY, self.position.to_string().as_bytes());
        }
    }

    /// A total's fault is raised at the segment that completes it, such as the one after a claim.
    #[inline(never)]
    fn add_to_totals(
        &mut self,
        input: &[u8],
        span: &Span,
        tag: &[u8],
        depth: usize,
        plan: &mut Plan,
    ) {
        let Nesting { totals, value, .. } = &mut self.nesting;
        let text = &input[span.clone()];
        let syntax = &self.decoder.syntax;
        let segment =
            Segment { tag, text, syntax, position: self.position + 1, depth, buffer: value };
        let mut faults = TotalFaults::new();
        totals.take(&segment, &mut faults);
        if !faults.is_empty() {
            self.raise_total_faults(faults, span, plan);
        }
    }

    fn raise_total_faults(&mut self, faults: TotalFaults, span: &Span, plan: &mut Plan) {
        for (code, detail) in faults {
            self.flush(plan);
            plan.faults.raise(code, span, || detail);
        }
    }

    /// Reports the segment that the walker has just placed, if it is a landmark. This must come
    /// before any of the segment's faults is raised.
    #[inline(never)]
    fn report_landmark(&mut self, segment: &[u8], tag: &[u8], depth: usize, plan: &mut Plan) {
        let Nesting { schemas: Some(schemas), landmarks: Some(landmarks), walker, .. } =
            &mut self.nesting
        else {
            return;
        };
        let syntax = &self.decoder.syntax;
        // An element with components is no identifier, so it reads as empty.
        let read = |element| {
            let mut value = Vec::new();
            syntax.value(segment, element, 2, &mut value);
            if !value.is_empty() {
                return String::new();
            }
            syntax.value(segment, element, 1, &mut value);
            String::from_utf8_lossy(&value).into_owned()
        };
        let unit = landmarks.unit_change(tag, depth, read);
        let identifier = landmarks.identifier(tag, read);
        let loop_name = walker.loop_name(schemas);
        let loop_changes = landmarks.enter_loop(loop_name);
        if unit.is_some() || identifier.is_some() || loop_changes {
            let landmark = Landmark {
                position: self.position + 1,
                loop_name: loop_name.to_owned(),
                unit,
                identifier,
            };
            self.flush(plan);
            plan.add_landmark(landmark);
        }
    }

    /// Ends the loops of the open message. Without its trailer, nothing is reported as missing.
    pub fn end_nesting(&mut self, trailer: Option<&RawSegment<'_>>, plan: &mut Plan) {
        if self.is_nesting() {
            self.end_walk(trailer, plan);
        }
    }

    #[inline(never)]
    fn end_walk(&mut self, trailer: Option<&RawSegment<'_>>, plan: &mut Plan) {
        if self.is_run_check_only {
            self.flush(plan);
        }
        let mut total_faults = TotalFaults::new();
        self.nesting.totals.finish(&mut total_faults);
        if let Some(trailer) = trailer {
            self.raise_total_faults(total_faults, &trailer.span, plan);
        }
        let Nesting { schemas: Some(schemas), walker, tree, faults, .. } = &mut self.nesting else {
            return;
        };
        walker.end(schemas, faults);
        tree.close_open(&mut plan.text);
        match trailer {
            Some(trailer) => {
                self.nesting.raise_faults(&trailer.span, trailer.tag.len(), self.position + 1, plan)
            }
            None => faults.clear(),
        }
    }
}

/// The plan's last unit, if it holds nested segments without a definition, and nothing but line breaks
/// stands between it and `start`.
#[inline(always)]
fn unit_just_before<'p>(start: usize, input: &[u8], plan: &'p mut Plan) -> Option<&'p mut Unit> {
    let unit = plan.last_unit_mut().filter(|unit| unit.kind == unit_kind::nested_segment(None))?;
    let between = input.get(unit.span().end..start)?;
    between.iter().all(|byte| matches!(byte, b'\r' | b'\n')).then_some(unit)
}

/// Places a segment for which the walker has no shortcut.
#[inline(never)]
fn step(
    walker: &mut LoopWalker,
    schemas: &Schemas,
    syntax: &Syntax,
    tag: &[u8],
    text: &[u8],
    faults: &mut Vec<StructureFault>,
) -> SegmentPlace {
    let mut read = |at: ElementPosition, value: &mut Vec<u8>| {
        syntax.value(text, at.element, at.component + 1, value)
    };
    if is_level(tag)
        && let Some([_, number, parent]) = syntax.plain_start(text)
        && let Some(place) =
            walker.step_to_next_level(schemas, pack_tag(tag), [number, parent], &mut read, faults)
    {
        return place;
    }
    walker.step(schemas, tag, &mut read, faults)
}

impl Nesting {
    /// Raises the walker's faults at the segment in `span`, which has this position in its message.
    #[cold]
    fn raise_faults(&mut self, span: &Span, tag_len: usize, position: u64, plan: &mut Plan) {
        if self.only_finds_loops {
            self.faults.retain(|fault| MISPLACEMENTS.contains(&fault.code));
        }
        for StructureFault { code, tag, loop_name, message, depth, is_unused } in
            self.faults.drain(..)
        {
            let finding = SchemaFinding {
                id: loop_name,
                len: tag_len,
                depth: Some(depth),
                is_unused,
                ..SchemaFinding::default()
            };
            plan.faults.raise(code, span, || FaultDetail {
                finding: Some(Box::new(finding)),
                ..FaultDetail::from(message).segment(tag.as_bytes(), Some(position))
            });
        }
    }
}
