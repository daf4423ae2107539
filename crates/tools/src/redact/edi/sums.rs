//! Finds which amounts of a message are the totals of others.
//!
//! Senders reckon an invoice in many ways. So no formula is assumed: an amount that stands alone
//! is a total if some groups of other amounts add up to it.

use crate::redact::amounts::Amount;
use crate::redact::written_number::ONE;

const MAX_GROUPS: usize = 40;
/// How many groups are tried as the parts of one total.
const MAX_CANDIDATES: usize = 12;
/// How many groups one total may add up.
const MAX_TERMS: usize = 5;
const CENT: i128 = ONE / 100;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Section {
    #[default]
    Heading,
    Lines,
    Summary,
}

/// The amounts that have one qualifier, in one section.
struct Group {
    section: Section,
    qualifier: Vec<u8>,
    sum: Amount,
    /// Its amount, if it has just one and that could be a total.
    single: Option<Amount>,
}

#[derive(Default)]
pub struct AmountGroups {
    groups: Vec<Group>,
    /// How far rounding to cents may have moved a total.
    tolerance: i128,
}

impl AmountGroups {
    pub fn add(
        &mut self,
        section: Section,
        qualifier: &[u8],
        amount: Option<Amount>,
        factor: i128,
    ) {
        let Some(amount) = amount else { return };
        if amount.original() % CENT != 0 {
            self.tolerance += CENT / 2;
        }
        if let Some(group) = self
            .groups
            .iter_mut()
            .find(|group| group.section == section && group.qualifier == qualifier)
        {
            amount.add_to(&group.sum, factor);
            group.single = None;
        } else if self.groups.len() < MAX_GROUPS {
            let sum = Amount::sum();
            amount.add_to(&sum, factor);
            let single = if factor == 1 { Some(amount) } else { None };
            self.groups.push(Group { section, qualifier: qualifier.into(), sum, single });
        }
    }

    /// The group with the `main` qualifier is preferred to others with the same sum.
    pub fn link_totals(mut self, main: &[u8]) {
        self.groups.retain(|group| group.sum.original() != 0);
        // A total's parts must come before it.
        self.groups.sort_by_key(|group| {
            let is_single = group.single.is_some();
            (
                group.qualifier != main,
                is_single,
                group.section != Section::Lines,
                group.sum.original().abs(),
            )
        });
        for (index, group) in self.groups.iter().enumerate() {
            let Some(total) = group.single.as_ref().filter(|single| !single.has_parts()) else {
                continue;
            };
            let earlier = self.groups[..index].iter().map(|group| &group.sum);
            let candidates: Vec<_> =
                earlier.filter(|sum| !total.goes_into(sum)).take(MAX_CANDIDATES).collect();
            let terms = (1..=MAX_TERMS)
                .find_map(|count| self.find_terms(&candidates, total.original(), count));
            for (sum, sign) in terms.into_iter().flatten() {
                sum.add_to(total, sign);
            }
        }
    }

    /// Finds `count` of the candidates, each with its sign, that add up to `total`.
    fn find_terms<'a>(
        &self,
        candidates: &[&'a Amount],
        total: i128,
        count: usize,
    ) -> Option<Vec<(&'a Amount, i128)>> {
        if count == 0 {
            return (total.abs() <= self.tolerance).then(Vec::new);
        }
        for (index, candidate) in candidates.iter().enumerate() {
            for sign in [1, -1] {
                let rest = total - sign * candidate.original();
                if let Some(mut terms) = self.find_terms(&candidates[index + 1..], rest, count - 1)
                {
                    terms.push((candidate, sign));
                    return Some(terms);
                }
            }
        }
        None
    }
}
