//! Counts and sums the lines of a layout, for a reader to check its trailers or a writer to make them.

use recordmill_core::decimal::BigDecimal;
use recordmill_core::{Code, Detail, Faults, Place, Span, counted, quoted};
use serde::{Deserialize, Serialize};

use super::Layout;
use super::decoder::{LayoutDecoder, LineReader};
use super::total::{Formula, Total};

#[derive(Clone, Default, Serialize, Deserialize)]
struct Account {
    lines: u64,
    sum: BigDecimal,
    text: Vec<u8>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Books {
    /// By total.
    accounts: Vec<Account>,
    /// By node: its lines under its present parent.
    pub seen: Vec<u64>,
    /// The nodes that may still get children, outermost first.
    pub open: Vec<usize>,
    pub lines: u64,
}

pub enum Due {
    Number(BigDecimal),
    Text(Vec<u8>),
}

impl Books {
    /// Gives nothing if the layout asks for no checks.
    pub fn new(layout: &Layout) -> Option<Self> {
        let is_bounded =
            |node: &super::Node| node.min > 0 || node.max.is_some() || node.fill_to.is_some();
        (!layout.totals.is_empty() || layout.nodes.iter().any(is_bounded)).then(|| Self {
            accounts: vec![Account::default(); layout.totals.len()],
            seen: vec![0; layout.nodes.len()],
            open: Vec::new(),
            lines: 0,
        })
    }

    /// The children that `parent` has too few of.
    pub fn lacking(&self, layout: &Layout, parent: Option<usize>) -> Vec<usize> {
        layout
            .children(parent)
            .filter(|&child| self.seen[child] < layout.nodes[child].min)
            .collect()
    }

    /// Closes the open nodes from `depth` inward.
    pub fn leave(&mut self, layout: &Layout, depth: usize, at: usize, faults: &mut Faults) {
        while self.open.len() > depth {
            let parent = self.open.pop();
            self.check_children(layout, parent, at, faults);
        }
    }

    pub fn check_children(
        &self,
        layout: &Layout,
        parent: Option<usize>,
        at: usize,
        faults: &mut Faults,
    ) {
        for child in self.lacking(layout, parent) {
            faults.raise(Code::LayoutMissingNode, at, || {
                Detail::from(self.tell_of(layout, child))
                    .segment(layout.nodes[child].name.as_bytes(), None)
            });
        }
    }

    /// Words how the number of a node's lines is out of its bounds.
    pub fn tell_of(&self, layout: &Layout, node: usize) -> String {
        let (own, seen) = (&layout.nodes[node], self.seen[node]);
        let parent =
            own.parent.map_or("input".into(), |parent| format!("`{}`", layout.nodes[parent].name));
        let bound = match own.max.filter(|&max| seen > max) {
            Some(max) => format!("may have {max}"),
            None => format!("needs {}", own.min),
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
        self.open.truncate(layout.nodes[node].depth);
        self.open.push(node);
        self.seen[node] += 1;
        self.lines += 1;
        layout.children(Some(node)).for_each(|child| self.seen[child] = 0);
        for (total, account) in layout.totals.iter().zip(&mut self.accounts) {
            if layout.nodes[total.node].parent == Some(node) {
                (account.lines, account.sum) = Default::default();
            }
            for source in total.sources.iter().filter(|source| source.node == node) {
                let fits = |(field, regex): &(usize, regex::bytes::Regex)| {
                    regex.is_match(reader.text(decoder, node, *field))
                };
                match total.formula {
                    _ if !source.condition.as_ref().is_none_or(fits) => {}
                    Formula::Count(_) => account.lines += 1,
                    Formula::Sum | Formula::Hash => {
                        account.sum +=
                            reader.number(decoder, node, source.field).unwrap_or_default();
                    }
                    _ => reader.text(decoder, node, source.field).clone_into(&mut account.text),
                }
            }
        }
        layout.nodes[node].max == Some(self.seen[node] - 1)
    }

    /// What the computed fields of the line just entered must hold.
    pub fn settle<'a>(
        &'a mut self,
        layout: &'a Layout,
        node: usize,
    ) -> impl Iterator<Item = (&'a Total, Due)> {
        let own = layout
            .totals
            .iter()
            .zip(&mut self.accounts)
            .filter(move |(total, _)| total.node == node);
        own.map(move |(total, account)| {
            let width = layout.nodes[node].fields[total.field].width;
            let due = match (&total.formula, width) {
                (Formula::Count(per), _) => Due::Number(account.lines.div_ceil(*per).into()),
                (Formula::Hash, Some(width @ ..1000)) => {
                    Due::Number(account.sum.abs() % BigDecimal::new(1.into(), -(width as i64)))
                }
                (Formula::Sum | Formula::Hash, _) => Due::Number(account.sum.clone()),
                (Formula::SameAs, _) => Due::Text(account.text.clone()),
                (Formula::CheckDigit(weights), _) => {
                    let digits = account.text.iter().map(|digit| u64::from(digit & 15));
                    let weighted = digits
                        .zip(weights.iter().cycle())
                        .map(|(digit, &weight)| digit * u64::from(weight));
                    Due::Number(((10 - weighted.sum::<u64>() % 10) % 10).into())
                }
            };
            // At the top, a trailer closes what came since the one before it.
            if layout.nodes[node].parent.is_none() {
                (account.lines, account.sum) = Default::default();
            }
            (total, due)
        })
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
        let detail = |message: String| Detail::from(message).segment(own.name.as_bytes(), None);
        if self.enter(decoder, reader, node) {
            faults.raise(Code::LayoutTooMany, line, || detail(self.tell_of(layout, node)));
        }
        for (total, due) in self
            .settle(layout, node)
            .filter(|(total, due)| !due.is_met(decoder, reader, total))
            .collect::<Vec<_>>()
        {
            let (code, source) = match total.formula {
                Formula::Count(_) => (Code::LayoutTotal, "the count is"),
                Formula::Sum => (Code::LayoutTotal, "the sum is"),
                Formula::Hash => (Code::LayoutTotal, "the hash total is"),
                Formula::SameAs => (Code::LayoutReference, "the field that it repeats has"),
                Formula::CheckDigit(_) => (Code::FieldCheckDigit, "the check digit is"),
            };
            let name = &own.fields[total.field].name;
            faults.raise(code, Place::from(line), || {
                let number = reader.number(decoder, node, total.field);
                let text = quoted(reader.text(decoder, node, total.field));
                let (said, due) = match due {
                    Due::Number(due) => {
                        (number.map_or(text, |said| said.to_plain_string()), due.to_plain_string())
                    }
                    Due::Text(due) => (text, quoted(due)),
                };
                detail(format!("`{name}` says {said}, {source} {due}")).element(name)
            });
        }
    }
}

impl Due {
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
