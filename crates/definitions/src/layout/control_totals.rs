//! Counts and sums the lines of a layout, for a reader to check its trailers or a writer to make them.

use recordmill_core::decimal::BigDecimal;
use recordmill_core::{Code, FaultDetail, FaultPlace, Faults, Span, counted, quoted};
use serde::{Deserialize, Serialize};

use super::Layout;
use super::announcement::Announcement;
use super::decoder::LayoutDecoder;
use super::field::AMBIGUOUS_NUMBER;
use super::reader::LineReader;
use super::total::{Formula, Total, TotalFeed, check_digit};
use super::variant::VariantContext;

#[derive(Clone, Default, Serialize, Deserialize)]
struct Account {
    lines: u64,
    sum: BigDecimal,
    text: Vec<u8>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct ControlTotals {
    /// By total.
    accounts: Vec<Account>,
    /// By node: its lines under its present parent.
    pub seen: Vec<u64>,
    /// The nodes that may still get children, outermost first.
    pub open: Vec<usize>,
    pub lines: u64,
    /// What the open lines say of those under them, outermost first.
    #[serde(default)]
    announcements: Vec<Announcement>,
    /// The trailers at the top that have lines to check.
    #[serde(default)]
    awaited: Vec<usize>,
    #[serde(default)]
    pub context: VariantContext,
}

pub struct WrongAnnouncement {
    pub announcement: Announcement,
    pub message: String,
}

pub enum ExpectedValue {
    Number(BigDecimal),
    Text(Vec<u8>),
}

impl ControlTotals {
    /// Gives nothing if the layout asks for no checks.
    pub fn new(layout: &Layout) -> Option<Self> {
        let needs_books = |node: &super::LayoutNode| {
            let is_bounded = node.min > 0 || node.max.is_some() || node.fill_to.is_some();
            is_bounded || node.has_when || !node.announcing.is_empty()
        };
        (!layout.totals.is_empty() || layout.nodes.iter().any(needs_books)).then(|| Self {
            accounts: vec![Account::default(); layout.totals.len()],
            seen: vec![0; layout.nodes.len()],
            open: Vec::new(),
            lines: 0,
            announcements: Vec::new(),
            awaited: Vec::new(),
            context: VariantContext::default(),
        })
    }

    /// Fits stored books to a bundled layout that has gained nodes at its end since.
    pub fn extend_to(&mut self, layout: &Layout) {
        self.accounts.resize(layout.totals.len(), Account::default());
        self.seen.resize(layout.nodes.len(), 0);
    }

    /// Whether the node has too few lines under its present parent.
    fn lacks(&self, layout: &Layout, node: usize) -> bool {
        let own = &layout.nodes[node];
        if own.alternatives.is_empty() {
            return self.seen[node] < own.min || self.awaited.contains(&node);
        }
        own.alternatives.iter().all(|&one| self.seen[one] == 0) || self.awaited.contains(&node)
    }

    /// How many required trailers the open nodes from `depth` inward still lack.
    pub fn trailers_due(&self, layout: &Layout, depth: usize) -> usize {
        let children = self.open.iter().skip(depth).flat_map(|&open| layout.children(Some(open)));
        children.filter(|&child| self.lacks(layout, child) && layout.is_trailer(child)).count()
    }

    /// Closes the open nodes from `depth` inward.
    #[inline]
    pub fn leave(&mut self, layout: &Layout, depth: usize, at: usize, faults: &mut Faults) {
        while self.open.len() > depth {
            while let Some(WrongAnnouncement { announcement, message }) =
                self.take_wrong_announcement(layout)
            {
                let node = &layout.nodes[announcement.node];
                faults.raise(Code::LayoutTotal, at, || {
                    let detail = FaultDetail::from(message).segment(node.name.as_bytes(), None);
                    detail.element(&node.fields[announcement.field].name)
                });
            }
            let parent = self.open.pop();
            self.check_presence(layout, layout.children(parent), at, faults);
        }
    }

    /// Checks what the innermost open line has announced, up to the first field that is wrong.
    pub fn take_wrong_announcement(&mut self, layout: &Layout) -> Option<WrongAnnouncement> {
        let open = *self.open.last()?;
        while let Some(last) = self.announcements.pop_if(|last| layout.base(last.node) == open) {
            let children = layout.children(Some(open)).map(|child| self.seen[child]).sum();
            if let Some(message) = last.mismatch(layout, children) {
                return Some(WrongAnnouncement { announcement: last, message });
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
        for node in nodes.filter(|&node| self.lacks(layout, node)) {
            faults.raise(Code::LayoutMissingNode, at, || {
                FaultDetail::from(self.describe_bounds(layout, node))
                    .segment(layout.nodes[node].name.as_bytes(), None)
            });
        }
    }

    /// Words how the number of a node's lines is out of its bounds.
    pub fn describe_bounds(&self, layout: &Layout, node: usize) -> String {
        let (own, seen) = (&layout.nodes[node], self.seen[node]);
        let parent =
            own.parent.map_or("input".into(), |parent| format!("`{}`", layout.nodes[parent].name));
        let bound = match own.max.filter(|&max| seen > max) {
            Some(max) => format!("may have {max}"),
            None if seen < own.min => format!("needs {}", own.min),
            None => {
                return format!(
                    "the {parent} ends without the `{}` that checks its lines",
                    own.tag
                );
            }
        };
        format!("the {parent} has {} of `{}`, and {bound}", counted(seen, "line"), own.name)
    }

    /// Takes the line that `reader` holds. Says whether it is the first one too many.
    pub fn enter(
        &mut self,
        decoder: &LayoutDecoder,
        reader: &mut LineReader<'_>,
        node: usize,
    ) -> bool {
        let layout = &*decoder.layout;
        let own = &layout.nodes[node];
        let base = layout.base(node);
        self.open.truncate(own.depth);
        self.open.push(base);
        self.seen[base] += 1;
        self.lines += 1;
        for child in layout.children(Some(base)) {
            self.seen[child] = 0;
        }
        self.context.note(decoder, reader, node);
        for &field in &own.announcing {
            self.announcements.push(Announcement::read(decoder, reader, node, field));
        }
        if own.depth == 0 {
            self.awaited.retain(|&trailer| layout.nodes[trailer].tag != own.tag);
        }
        for trailer in &own.total_roles.awaits {
            if !self.awaited.contains(trailer) {
                self.awaited.push(*trailer);
            }
        }
        for &total in &own.total_roles.opens {
            self.accounts[total].restart();
        }
        for &TotalFeed { total: index, source: place } in &own.total_roles.feeds {
            let total = &layout.totals[index];
            let source = &total.sources[place];
            let account = &mut self.accounts[index];
            let fits = |(field, regex): &(usize, regex::bytes::Regex)| {
                regex.is_match(reader.text(decoder, node, *field))
            };
            match total.formula {
                _ if !source.condition.as_ref().is_none_or(fits) => {}
                Formula::Count(_) if total.counts_all => {
                    account.lines += 1 + u64::from(reader.joins)
                }
                Formula::Count(_) => account.lines += 1,
                Formula::Sum | Formula::Hash => {
                    account.sum += reader.number(decoder, node, source.field).unwrap_or_default();
                }
                _ => reader.text(decoder, node, source.field).clone_into(&mut account.text),
            }
        }
        layout.nodes[base].max == Some(self.seen[base] - 1)
    }

    /// What the computed fields of the line just entered must hold.
    pub fn expected_values<'a>(
        &'a self,
        layout: &'a Layout,
        node: usize,
    ) -> impl Iterator<Item = (&'a Total, ExpectedValue)> {
        layout.nodes[node].total_roles.holds.iter().map(move |&index| {
            let total = &layout.totals[index];
            let account = &self.accounts[index];
            let width = layout.nodes[node].fields[total.field].width;
            let due = match (&total.formula, width) {
                (Formula::Count(per), _) => {
                    ExpectedValue::Number(account.lines.div_ceil(*per).into())
                }
                (Formula::Hash, Some(width @ ..1000)) => ExpectedValue::Number(
                    account.sum.abs() % BigDecimal::new(1.into(), -(width as i64)),
                ),
                (Formula::Sum | Formula::Hash, _) => ExpectedValue::Number(account.sum.clone()),
                (Formula::SameAs, _) => ExpectedValue::Text(account.text.clone()),
                (Formula::CheckDigit(weights), _) => {
                    ExpectedValue::Number(check_digit(&account.text, weights).into())
                }
            };
            (total, due)
        })
    }

    /// Finishes the line just entered. At the top, a trailer closes what came since the one before.
    pub fn finish_line(&mut self, layout: &Layout, node: usize) {
        for &total in &layout.nodes[node].total_roles.ends {
            self.accounts[total].restart();
        }
    }

    /// Takes a line, and raises what is wrong with it.
    pub fn check(
        &mut self,
        decoder: &LayoutDecoder,
        reader: &mut LineReader<'_>,
        node: usize,
        line: &Span,
        faults: &mut Faults,
    ) {
        let (layout, own) = (&*decoder.layout, &decoder.layout.nodes[node]);
        let detail =
            |message: String| FaultDetail::from(message).segment(own.name.as_bytes(), None);
        if self.enter(decoder, reader, node) {
            faults.raise(Code::LayoutTooMany, line, || {
                detail(self.describe_bounds(layout, layout.base(node)))
            });
        }
        for (total, due) in self.expected_values(layout, node) {
            if due.is_met(decoder, reader, total) {
                continue;
            }
            let (code, source) = match total.formula {
                Formula::Count(_) => (Code::LayoutTotal, "the count is"),
                Formula::Sum => (Code::LayoutTotal, "the sum is"),
                Formula::Hash => (Code::LayoutTotal, "the hash total is"),
                Formula::SameAs => (Code::LayoutReference, "the field that it repeats has"),
                Formula::CheckDigit(_) => (Code::FieldCheckDigit, "the check digit is"),
            };
            let name = &own.fields[total.field].name;
            if reader.is_ambiguous(decoder, node, total.field) {
                faults.raise(Code::FieldAmbiguousNumber, line, || {
                    let text = quoted(reader.text(decoder, node, total.field));
                    detail(format!("{text} in `{name}` {AMBIGUOUS_NUMBER}")).element(name)
                });
            }
            faults.raise(code, FaultPlace::from(line), || {
                let number = reader.number(decoder, node, total.field);
                let text = quoted(reader.text(decoder, node, total.field));
                let (said, due) = match due {
                    ExpectedValue::Number(due) => {
                        (number.map_or(text, |said| said.to_plain_string()), due.to_plain_string())
                    }
                    ExpectedValue::Text(due) => (text, quoted(due)),
                };
                detail(format!("`{name}` says {said}, {source} {due}")).element(name)
            });
        }
        self.finish_line(layout, node);
    }
}

impl Account {
    fn restart(&mut self) {
        self.lines = 0;
        self.sum = BigDecimal::default();
    }
}

impl ExpectedValue {
    pub fn is_met(
        &self,
        decoder: &LayoutDecoder,
        reader: &mut LineReader<'_>,
        total: &Total,
    ) -> bool {
        match self {
            Self::Text(due) => reader.text(decoder, total.node, total.field) == due,
            Self::Number(due) => {
                reader.number(decoder, total.node, total.field).as_ref() == Some(due)
            }
        }
    }
}
