//! Counts and sums the lines of a layout, for a reader to check its trailers or a writer to make them.
//!
//! For each line, a reader calls [`ControlTotals::leave`] and [`ControlTotals::check`]. A writer
//! calls [`ControlTotals::enter`], fills in the [`ControlTotals::expected_values`], and calls
//! [`ControlTotals::finish_line`]. The whole state is saved in a job's journal.

use recordmill_core::decimal::BigDecimal;
use recordmill_core::{Code, FaultDetail, Faults, Span, counted, quoted};
use recordmill_settings::Sequence;
use serde::{Deserialize, Serialize};

use super::announcement::Announcement;
use super::decoder::LayoutDecoder;
use super::field::AMBIGUOUS_NUMBER;
use super::model::{Layout, LayoutNode};
use super::reader::LineReader;
use super::total::{Formula, Total, check_digit};
use super::variant::VariantContext;

/// The field of a hash total keeps the whole sum if it is this wide, or wider.
const MAX_HASH_WIDTH: usize = 1000;

/// What the sources of one total have come to so far. The formula decides which field is used.
#[derive(Clone, Default, Serialize, Deserialize)]
struct RunningTotal {
    lines: u64,
    sum: BigDecimal,
    text: Vec<u8>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct ControlTotals {
    /// There is one for each of the layout's totals.
    #[serde(rename = "accounts")]
    running: Vec<RunningTotal>,
    /// By node, how many of its lines stand under its present parent.
    pub seen: Vec<u64>,
    /// The nodes that may still get children, outermost first.
    pub open: Vec<usize>,
    /// How many lines have come in all.
    pub lines: u64,
    /// What the open lines say of those under them, outermost first.
    #[serde(default)]
    announcements: Vec<Announcement>,
    /// The trailers that have lines to check, and have yet to come.
    #[serde(default)]
    awaited: Vec<usize>,
    #[serde(default)]
    pub context: VariantContext,
}

/// An announcement that does not fit the lines that have come.
pub struct WrongAnnouncement {
    pub announcement: Announcement,
    pub message: String,
}

/// What a computed field must hold.
pub enum ExpectedValue {
    Number(BigDecimal),
    Text(Vec<u8>),
}

impl ControlTotals {
    /// Returns `None` if no line of the layout depends on another.
    pub fn new(layout: &Layout) -> Option<Self> {
        let needs_counting = |node: &LayoutNode| {
            let is_bounded = node.min > 0 || node.max.is_some() || node.fill_to.is_some();
            let is_numbered = node.fields.iter().any(|field| field.sequence.is_some());
            is_bounded || is_numbered || node.has_when || !node.announcing.is_empty()
        };
        if layout.totals.is_empty() && !layout.nodes.iter().any(needs_counting) {
            return None;
        }
        Some(Self {
            running: vec![RunningTotal::default(); layout.totals.len()],
            seen: vec![0; layout.nodes.len()],
            open: Vec::new(),
            lines: 0,
            announcements: Vec::new(),
            awaited: Vec::new(),
            context: VariantContext::default(),
        })
    }

    /// Fits saved totals to a bundled layout that has gained nodes at its end since.
    pub fn extend_to(&mut self, layout: &Layout) {
        self.running.resize(layout.totals.len(), RunningTotal::default());
        self.seen.resize(layout.nodes.len(), 0);
    }

    /// Whether the node has too few lines under its present parent.
    fn is_missing(&self, layout: &Layout, node: usize) -> bool {
        let LayoutNode { alternatives, min, .. } = &layout.nodes[node];
        let has_too_few = if alternatives.is_empty() {
            self.seen[node] < *min
        } else {
            alternatives.iter().all(|&alternative| self.seen[alternative] == 0)
        };
        has_too_few || self.awaited.contains(&node)
    }

    /// Whether lines that this trailer would cover have come after it.
    pub fn has_lines_after(&self, layout: &Layout, trailer: usize) -> bool {
        self.awaited.contains(&trailer)
            && layout.siblings_of_same_tag(trailer).iter().any(|&node| self.seen[node] > 0)
    }

    /// The number of the line just entered, which is of `node`.
    pub fn line_number(&self, layout: &Layout, node: usize, sequence: Sequence) -> u64 {
        match sequence {
            Sequence::File => self.lines,
            Sequence::Parent => self.seen[layout.base(node)],
        }
    }

    /// How many required trailers the open nodes from `depth` inward still lack.
    pub fn missing_trailers(&self, layout: &Layout, depth: usize) -> usize {
        let children = self.open.iter().skip(depth).flat_map(|&open| layout.children(Some(open)));
        children.filter(|&child| self.is_missing(layout, child) && layout.is_trailer(child)).count()
    }

    /// Closes the open nodes from `depth` inward, and raises at offset `at` what they lack.
    #[inline]
    pub fn leave(&mut self, layout: &Layout, depth: usize, at: usize, faults: &mut Faults) {
        while self.open.len() > depth {
            while let Some(wrong) = self.take_wrong_announcement(layout) {
                let node = &layout.nodes[wrong.announcement.node];
                let field = &node.fields[wrong.announcement.field];
                faults.raise(Code::LayoutTotal, at, || {
                    detail(node, wrong.message).element(&field.name)
                });
            }
            let parent = self.open.pop();
            self.check_presence(layout, layout.children(parent), at, faults);
        }
    }

    /// Checks what the innermost open line has announced, up to the first field that is wrong.
    pub fn take_wrong_announcement(&mut self, layout: &Layout) -> Option<WrongAnnouncement> {
        let open = *self.open.last()?;
        let is_of_open_line = |last: &mut Announcement| layout.base(last.node) == open;
        while let Some(announcement) = self.announcements.pop_if(is_of_open_line) {
            let children = layout.children(Some(open)).map(|child| self.seen[child]).sum();
            if let Some(message) = announcement.mismatch(layout, children) {
                return Some(WrongAnnouncement { announcement, message });
            }
        }
        None
    }

    /// Raises a fault for each of `nodes` that has too few lines.
    pub fn check_presence(
        &self,
        layout: &Layout,
        nodes: impl Iterator<Item = usize>,
        at: usize,
        faults: &mut Faults,
    ) {
        for node in nodes.filter(|&node| self.is_missing(layout, node)) {
            faults.raise(Code::LayoutMissingNode, at, || {
                detail(&layout.nodes[node], self.describe_bounds(layout, node))
            });
        }
    }

    /// The message for a node that has too many lines, or too few.
    pub fn describe_bounds(&self, layout: &Layout, node: usize) -> String {
        let seen = self.seen[node];
        let LayoutNode { name, tag, parent, min, max, .. } = &layout.nodes[node];
        let is_nested = parent.is_some();
        let parent = match parent {
            Some(parent) => format!("`{}`", layout.nodes[*parent].name),
            None => "input".into(),
        };
        let bound = match *max {
            Some(max) if seen > max => format!("may have {max}"),
            _ if seen < *min => format!("needs {min}"),
            _ if is_nested && self.has_lines_after(layout, node) => {
                return format!("the {parent} has lines after its `{tag}`, which must come last");
            }
            _ => return format!("the {parent} ends without the `{tag}` that checks its lines"),
        };
        format!("the {parent} has {} of `{name}`, and {bound}", counted(seen, "line"))
    }

    /// Counts the line that `reader` holds. Returns whether it is the first one too many.
    pub fn enter(
        &mut self,
        decoder: &LayoutDecoder,
        reader: &mut LineReader<'_>,
        node: usize,
    ) -> bool {
        let layout = &*decoder.layout;
        let definition = &layout.nodes[node];
        let base = layout.base(node);
        self.open.truncate(definition.depth);
        self.open.push(base);
        self.seen[base] += 1;
        self.lines += 1;
        for child in layout.children(Some(base)) {
            self.seen[child] = 0;
        }

        self.context.note(decoder, reader, node);
        for &field in &definition.announcing {
            self.announcements.push(Announcement::read(decoder, reader, node, field));
        }
        // A trailer is no longer awaited once it has come, or once its parent begins anew.
        self.awaited.retain(|&trailer| {
            let LayoutNode { parent, tag, .. } = &layout.nodes[trailer];
            let has_come = *parent == layout.nodes[base].parent && *tag == definition.tag;
            !has_come && *parent != Some(base)
        });
        for trailer in &definition.total_roles.awaits {
            if !self.awaited.contains(trailer) {
                self.awaited.push(*trailer);
            }
        }
        self.feed_totals(decoder, reader, node);
        layout.nodes[base].max == Some(self.seen[base] - 1)
    }

    #[inline]
    fn feed_totals(&mut self, decoder: &LayoutDecoder, reader: &mut LineReader<'_>, node: usize) {
        let roles = &decoder.layout.nodes[node].total_roles;
        for &total in &roles.opens {
            self.running[total].restart();
        }
        for feed in &roles.feeds {
            let total = &decoder.layout.totals[feed.total];
            let source = &total.sources[feed.source];
            if let Some(condition) = &source.condition
                && !reader.meets(decoder, node, condition)
            {
                continue;
            }
            let running = &mut self.running[feed.total];
            match total.formula {
                Formula::Count(_) if total.counts_all => {
                    running.lines += 1 + u64::from(reader.joins)
                }
                Formula::Count(_) => running.lines += 1,
                Formula::Sum | Formula::Hash => {
                    running.sum += reader.number(decoder, node, source.field).unwrap_or_default();
                }
                Formula::SameAs | Formula::CheckDigit(_) => {
                    reader.text(decoder, node, source.field).clone_into(&mut running.text);
                }
            }
        }
    }

    /// What the computed fields of the line just entered must hold.
    pub fn expected_values<'a>(
        &'a self,
        layout: &'a Layout,
        node: usize,
    ) -> impl Iterator<Item = (&'a Total, ExpectedValue)> {
        let node = &layout.nodes[node];
        node.total_roles.holds.iter().map(move |&index| {
            let total = &layout.totals[index];
            let width = node.fields[total.field].width;
            (total, self.running[index].value(&total.formula, width))
        })
    }

    /// Finishes the line just entered. At the top, a trailer closes what came since the one before.
    pub fn finish_line(&mut self, layout: &Layout, node: usize) {
        for &total in &layout.nodes[node].total_roles.ends {
            self.running[total].restart();
        }
    }

    /// Enters and finishes the line that `reader` holds, and raises what is wrong with it.
    pub fn check(
        &mut self,
        decoder: &LayoutDecoder,
        reader: &mut LineReader<'_>,
        node: usize,
        line: &Span,
        faults: &mut Faults,
    ) {
        let layout = &*decoder.layout;
        let is_one_too_many = self.enter(decoder, reader, node);
        if is_one_too_many {
            faults.raise(Code::LayoutTooMany, line, || {
                detail(&layout.nodes[node], self.describe_bounds(layout, layout.base(node)))
            });
        }
        for (total, expected) in self.expected_values(layout, node) {
            if !expected.is_met(decoder, reader, total) {
                raise_wrong_total(decoder, reader, total, expected, line, faults);
            }
        }
        self.finish_line(layout, node);
    }
}

impl RunningTotal {
    /// The text stays, since a reference repeats its latest source wherever that stood.
    fn restart(&mut self) {
        self.lines = 0;
        self.sum = BigDecimal::default();
    }

    /// `width` is that of the field which holds the total.
    fn value(&self, formula: &Formula, width: Option<usize>) -> ExpectedValue {
        let number = match (formula, width) {
            (Formula::Count(per), _) => self.lines.div_ceil(*per).into(),
            (Formula::Hash, Some(width @ ..MAX_HASH_WIDTH)) => {
                let power_of_ten = BigDecimal::new(1.into(), -(width as i64));
                self.sum.abs() % power_of_ten
            }
            (Formula::Sum | Formula::Hash, _) => self.sum.clone(),
            (Formula::CheckDigit(weights), _) => check_digit(&self.text, weights).into(),
            (Formula::SameAs, _) => return ExpectedValue::Text(self.text.clone()),
        };
        ExpectedValue::Number(number)
    }
}

impl ExpectedValue {
    /// Whether the total's field has this value, in the line that `reader` holds.
    pub fn is_met(
        &self,
        decoder: &LayoutDecoder,
        reader: &mut LineReader<'_>,
        total: &Total,
    ) -> bool {
        match self {
            Self::Text(text) => reader.text(decoder, total.node, total.field) == text,
            Self::Number(number) => {
                reader.number(decoder, total.node, total.field).as_ref() == Some(number)
            }
        }
    }
}

#[cold]
fn raise_wrong_total(
    decoder: &LayoutDecoder,
    reader: &mut LineReader<'_>,
    total: &Total,
    expected: ExpectedValue,
    line: &Span,
    faults: &mut Faults,
) {
    let node = &decoder.layout.nodes[total.node];
    let name = &node.fields[total.field].name;
    if reader.is_ambiguous(decoder, total.node, total.field) {
        faults.raise(Code::FieldAmbiguousNumber, line, || {
            let text = quoted(reader.text(decoder, total.node, total.field));
            detail(node, format!("{text} in `{name}` {AMBIGUOUS_NUMBER}")).element(name)
        });
    }
    let (code, origin) = match total.formula {
        Formula::Count(_) => (Code::LayoutTotal, "the count is"),
        Formula::Sum => (Code::LayoutTotal, "the sum is"),
        Formula::Hash => (Code::LayoutTotal, "the hash total is"),
        Formula::SameAs => (Code::LayoutReference, "the field that it repeats has"),
        Formula::CheckDigit(_) => (Code::FieldCheckDigit, "the check digit is"),
    };
    faults.raise(code, line, || {
        let found = match (&expected, reader.number(decoder, total.node, total.field)) {
            (ExpectedValue::Number(_), Some(number)) => number.to_plain_string(),
            _ => quoted(reader.text(decoder, total.node, total.field)),
        };
        let expected = match expected {
            ExpectedValue::Number(number) => number.to_plain_string(),
            ExpectedValue::Text(text) => quoted(text),
        };
        detail(node, format!("`{name}` says {found}, {origin} {expected}")).element(name)
    });
}

fn detail(node: &LayoutNode, message: String) -> FaultDetail {
    FaultDetail::from(message).segment(node.name.as_bytes(), None)
}
