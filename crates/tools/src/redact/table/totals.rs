//! Keeps a layout's counts, sums, hash totals, references and check digits as right or wrong as they were.

use std::collections::BTreeMap;

use recordmill_core::{Faults, Levels, Span};
use recordmill_definitions::layout::{
    ControlTotals, ExpectedValue, Formula, LineReader, LineShape, Total,
};
use recordmill_parsers::ReadRules;

use super::line::Line;
use crate::redact::amounts::Amount;
use crate::redact::redactor::Redactor;
use crate::redact::written_number::{ONE, units_of};

/// A wider hash total never wraps round.
const MAX_HASH_WIDTH: usize = 18;

/// Hands the fields of sums to the redactor, which changes them so that each total keeps its length.
#[derive(Default)]
pub struct LayoutSums {
    /// What has come so far, by the index of the total.
    sums: BTreeMap<usize, Amount>,
}

impl LayoutSums {
    /// Returns the fields that it has handed over.
    pub fn take_line(
        &mut self,
        line: Line<'_>,
        node: usize,
        reader: &mut LineReader<'_>,
        redactor: &mut Redactor,
    ) -> Vec<usize> {
        let layout = &line.decoder.layout;
        let definition = &layout.nodes[node];
        let roles = &definition.total_roles;
        let is_sum = |total: usize| matches!(layout.totals[total].formula, Formula::Sum);
        let mut amounts: BTreeMap<usize, Amount> = BTreeMap::new();
        let mut amount_of = |field: usize, reader: &LineReader<'_>| {
            if let Some(amount) = amounts.get(&field) {
                return Some(amount.clone());
            }
            let number = line.number(reader, node, field)?;
            let name = &definition.fields[field].name;
            let amount = redactor.add_amount(definition.tag.as_bytes(), name, number);
            amounts.insert(field, amount.clone());
            Some(amount)
        };

        self.sums.retain(|total, _| !roles.opens.contains(total));
        for feed in roles.feeds.iter().filter(|feed| is_sum(feed.total)) {
            let source = &layout.totals[feed.total].sources[feed.source];
            if source
                .condition
                .as_ref()
                .is_none_or(|condition| reader.meets(line.decoder, node, condition))
                && let Some(amount) = amount_of(source.field, reader)
            {
                amount.add_to(self.sums.entry(feed.total).or_insert_with(Amount::sum), 1);
            }
        }
        for &total in roles.holds.iter().filter(|&&total| is_sum(total)) {
            if let Some(stated) = amount_of(layout.totals[total].field, reader)
                && let Some(sum) = self.sums.get(&total)
                // A total that is a part of its own sum cannot follow that.
                && !stated.goes_into(sum)
            {
                sum.add_to(&stated, 1);
            }
        }
        self.sums.retain(|total, _| !roles.ends.contains(total));
        amounts.into_keys().collect()
    }
}

/// Whether a delimited field may get another length.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Lengths {
    Fixed,
    Free,
}

/// Follows the original lines and the new ones side by side, and moves each total by their difference.
pub struct TotalsAdjuster {
    original: ControlTotals,
    changed: ControlTotals,
    levels: Levels,
    lengths: Lengths,
}

impl TotalsAdjuster {
    /// Returns nothing if there are no totals, or if they are not written as text.
    pub fn new(rules: &ReadRules, lengths: Lengths) -> Option<Self> {
        if rules.binary_layout().is_some() {
            return None;
        }
        let original = ControlTotals::new(rules.layout.as_ref()?)?;
        Some(Self { changed: original.clone(), original, levels: rules.levels(), lengths })
    }

    pub fn drop_line(&mut self, line: Line<'_>) {
        let Some(node) = line.node else { return };
        enter(&mut self.original, line, node, self.levels);
        self.original.finish_line(&line.decoder.layout, node);
    }

    /// Returns `text`, which stands for `line` and is as long, with its totals adjusted.
    pub fn adjust(&mut self, line: Line<'_>, text: &[u8]) -> Vec<u8> {
        let mut adjusted = text.to_vec();
        let Some(node) = line.node else { return adjusted };
        let layout = &line.decoder.layout;
        enter(&mut self.original, line, node, self.levels);
        if !layout.nodes[node].total_roles.holds.is_empty() {
            // The line must be adjusted before it goes into other totals.
            let mut trial = self.changed.clone();
            enter(&mut trial, Line { text, ..line }, node, self.levels);
            let mut edits = Vec::new();
            for ((total, old), (_, new)) in
                self.original.expected_values(layout, node).zip(trial.expected_values(layout, node))
            {
                edits.extend(self.edit(line, total, old, new));
            }
            edits.sort_by_key(|(span, _)| span.start);
            for (span, new_text) in edits.into_iter().rev() {
                adjusted.splice(span, new_text);
            }
        }
        enter(&mut self.changed, Line { text: &adjusted, ..line }, node, self.levels);
        self.original.finish_line(layout, node);
        self.changed.finish_line(layout, node);
        adjusted
    }

    /// The place and the new text of a total whose right value has gone from `old` to `new`.
    fn edit(
        &self,
        line: Line<'_>,
        total: &Total,
        old: ExpectedValue,
        new: ExpectedValue,
    ) -> Option<(Span, Vec<u8>)> {
        let reader = line.reader();
        let span = line.span(&reader, total.node, total.field);
        let (old, new) = match (old, new) {
            (ExpectedValue::Text(old), ExpectedValue::Text(new)) => {
                return (line.text[span.clone()] == old && new.len() == old.len())
                    .then_some((span, new));
            }
            (ExpectedValue::Number(old), ExpectedValue::Number(new)) => (
                units_of(old.to_plain_string().as_bytes())?,
                units_of(new.to_plain_string().as_bytes())?,
            ),
            _ => return None,
        };
        let stated = line.number(&reader, total.node, total.field)?;
        let moved = stated.value + new - old;
        let width = line.decoder.layout.nodes[total.node].fields[total.field].width;
        let value = match (&total.formula, width) {
            (Formula::CheckDigit(_), _) if stated.text.len() == 1 => moved.rem_euclid(10 * ONE),
            // The stated total was wrong and its parts are unchanged, so its replacement can stay.
            _ if new == old && stated.value != old => return None,
            (Formula::Hash, Some(width @ ..=MAX_HASH_WIDTH)) => {
                moved.rem_euclid(10_i128.pow(width as u32) * ONE)
            }
            (Formula::Count(_), _) => moved.max(0),
            _ => moved,
        };
        let is_free =
            self.lengths == Lengths::Free && matches!(line.decoder.shape, LineShape::Cells(_));
        if is_free && value != stated.value {
            return Some((span, stated.at_any_length(value)));
        }
        Some((span, stated.in_place(value)?))
    }
}

fn enter(totals: &mut ControlTotals, line: Line<'_>, node: usize, levels: Levels) {
    let layout = &line.decoder.layout;
    totals.leave(layout, layout.nodes[node].depth, 0, &mut Faults::new(levels));
    totals.enter(line.decoder, &mut line.reader(), node);
}
