//! Amounts that go into totals. When one changes or is cut out, its totals change by as much.
//!
//! So a right total stays right, and a wrong one stays wrong by about the same difference.
//!
//! The amounts form a graph, with an edge from each part to each of its totals. Changes follow the
//! edges by recursion, so the graph must have no cycle. All values count in units of `1 / ONE`.

use std::cell::{Cell, RefCell};
use std::mem;
use std::ops::RangeInclusive;
use std::rc::{Rc, Weak};

use super::written_number::{ONE, WrittenNumber};

/// How many more decimal places a part may have than its totals.
const MAX_FINER_PLACES: u32 = 6;

/// A number of the file, or a sum of some.
#[derive(Clone)]
pub struct Amount(Rc<AmountNode>);

#[derive(Default)]
struct AmountNode {
    origin: Origin,
    original: Cell<i128>,
    change: Cell<i128>,
    /// The totals that this amount is a part of.
    totals: RefCell<Vec<(Amount, Factor)>>,
    /// The sum of the original values of its parts, if it has any.
    sum_of_parts: Cell<Option<i128>>,
    /// For a total, the random number by which its difference from its parts is still to be changed.
    random: Cell<Option<u64>>,
}

#[derive(Default)]
enum Origin {
    /// An intermediate sum, which is not written in the file.
    #[default]
    Sum,
    Written {
        number: WrittenNumber,
        /// The name of its field or element.
        name: String,
        may_change: bool,
    },
    /// An amount in a segment or line that shrinking has cut out.
    Dropped,
}

/// What a part is multiplied by on its way into a total.
#[derive(Clone)]
enum Factor {
    Fixed(i128),
    /// The present value of another amount, as with a quantity and its price.
    Other(Weak<AmountNode>),
}

impl Factor {
    fn value(&self) -> i128 {
        match self {
            Self::Fixed(factor) => factor * ONE,
            Self::Other(other) => other.upgrade().map_or(0, |other| Amount(other).value()),
        }
    }
}

/// An overflow gives a wrong total and no panic. The check of the result then finds that.
pub fn product(first: i128, second: i128) -> i128 {
    first.checked_mul(second).map_or(0, |product| product / ONE)
}

impl Amount {
    pub fn sum() -> Self {
        Self(Rc::default())
    }

    pub fn dropped(value: i128) -> Self {
        Self(Rc::new(AmountNode {
            origin: Origin::Dropped,
            original: value.into(),
            ..AmountNode::default()
        }))
    }

    pub fn original(&self) -> i128 {
        self.0.original.get()
    }

    fn value(&self) -> i128 {
        self.original() + self.0.change.get()
    }

    pub fn has_parts(&self) -> bool {
        self.0.sum_of_parts.get().is_some()
    }

    /// Whether it is so far from the sum of its parts that it may be some other number altogether.
    fn is_far_off(&self) -> bool {
        let is_far = |parts: i128| {
            parts.abs_diff(self.original())
                > parts.unsigned_abs().min(self.original().unsigned_abs())
        };
        self.0.sum_of_parts.get().is_some_and(is_far)
    }

    pub fn is_dropped(&self) -> bool {
        matches!(self.0.origin, Origin::Dropped)
    }

    /// Makes it a part of `total`, with a factor such as 1 or -1.
    pub fn add_to(&self, total: &Self, factor: i128) {
        let change = if self.is_dropped() { -self.original() } else { self.0.change.get() };
        total.take_part(self.original().saturating_mul(factor), change.saturating_mul(factor));
        self.link(total, Factor::Fixed(factor));
    }

    /// Makes its product with `other` a part of `total`.
    pub fn add_product_to(&self, other: &Self, total: &Self) {
        let original = product(self.original(), other.original());
        let present = if self.is_dropped() { 0 } else { product(self.value(), other.value()) };
        total.take_part(original, present - original);
        self.link(total, Factor::Other(Rc::downgrade(&other.0)));
        other.link(total, Factor::Other(Rc::downgrade(&self.0)));
    }

    fn take_part(&self, original: i128, change: i128) {
        self.0.sum_of_parts.update(|sum| Some(sum.unwrap_or(0).saturating_add(original)));
        if matches!(self.0.origin, Origin::Sum) {
            self.0.original.update(|sum| sum.saturating_add(original));
        }
        self.shift(change);
    }

    /// Adds an edge to `total`. A dropped amount needs none, since it never changes again.
    fn link(&self, total: &Self, factor: Factor) {
        if !self.is_dropped() && !total.is_dropped() {
            self.0.totals.borrow_mut().push((total.clone(), factor));
        }
    }

    /// Adds `change` to this amount, and passes it on to its totals.
    fn shift(&self, change: i128) {
        if change == 0 {
            return;
        }
        self.0.change.update(|sum| sum.saturating_add(change));
        for (total, factor) in self.0.totals.borrow().iter() {
            total.shift(product(change, factor.value()));
        }
    }

    /// Whether it is a part of `total`, directly or not.
    pub fn goes_into(&self, total: &Self) -> bool {
        let is_on_the_way =
            |(next, _): &(Self, Factor)| Rc::ptr_eq(&next.0, &total.0) || next.goes_into(total);
        self.0.totals.borrow().iter().any(is_on_the_way)
    }

    /// Adds to `effects` how this amount and all its totals would change.
    fn find_effects(&self, change: i128, effects: &mut Vec<(Self, i128)>) {
        match effects.iter_mut().find(|(known, _)| Rc::ptr_eq(&known.0, &self.0)) {
            Some((_, effect)) => *effect += change,
            None => effects.push((self.clone(), change)),
        }
        for (total, factor) in self.0.totals.borrow().iter() {
            total.find_effects(product(change, factor.value()), effects);
        }
    }

    fn written(&self) -> Option<&WrittenNumber> {
        match &self.0.origin {
            Origin::Written { number, .. } => Some(number),
            Origin::Sum | Origin::Dropped => None,
        }
    }

    /// The values that it may take, if there is a bound.
    fn bounds(&self, progress: Progress) -> Option<RangeInclusive<i128>> {
        let original = self.original();
        match &self.0.origin {
            Origin::Written { may_change: false, .. } => Some(original..=original),
            Origin::Written { number, .. } if self.has_parts() => Some(number.values_that_fit()),
            Origin::Written { number, .. } => Some(number.values_of_same_size()),
            // The written total has not come yet, but it will fit its field if this sum only shrinks.
            Origin::Sum if progress == Progress::Midway => {
                Some(original.min(original / 2)..=original.max(original / 2))
            }
            Origin::Sum | Origin::Dropped => None,
        }
    }

    /// The smallest change that all its totals have the decimal places to show.
    fn smallest_step(&self) -> Option<Step> {
        let last_digit = self.written()?.step;
        let mut effects = Vec::new();
        for places in 0..=MAX_FINER_PLACES {
            let size = last_digit * 10_i128.pow(places);
            effects.clear();
            self.find_effects(size, &mut effects);
            let can_be_written = effects.iter().all(|(amount, effect)| {
                amount.written().is_none_or(|number| effect % number.step == 0)
            });
            if can_be_written {
                return Some(Step { size, effects });
            }
        }
        None
    }

    /// Changes it by a random number of steps, as far as it and its totals keep their lengths.
    fn change_randomly(&self, progress: Progress, max_change: i128, random: u64) {
        let Some(step) = self.smallest_step() else { return };
        let mut steps_down = max_change / step.size;
        let mut steps_up = steps_down;
        for (amount, effect) in step.effects.iter().filter(|(_, effect)| *effect != 0) {
            let Some(bounds) = amount.bounds(progress) else { continue };
            let below = (amount.value() - bounds.start()).max(0) / effect.abs();
            let above = (bounds.end() - amount.value()).max(0) / effect.abs();
            let (down, up) = if *effect > 0 { (below, above) } else { (above, below) };
            steps_down = steps_down.min(down);
            steps_up = steps_up.min(up);
        }
        let Some(choice) = i128::from(random).checked_rem(steps_down + steps_up) else { return };
        // The count of steps is never 0, so that the amount does change.
        let steps = if choice < steps_down { -1 - choice } else { choice - steps_down + 1 };
        self.shift(steps * step.size);
    }

    /// Moves a wrong total, since its difference from its parts is the very amount of a lost part.
    /// It must have all its parts. A difference that rounding may have caused stays.
    fn hide_difference(&self, progress: Progress) {
        let Some((parts, random)) = self.0.sum_of_parts.get().zip(self.0.random.take()) else {
            return;
        };
        let difference = parts.saturating_sub(self.original()).saturating_abs();
        if difference > ONE && !self.is_far_off() {
            self.change_randomly(progress, difference / 2, random);
        }
    }
}

/// A change of one amount.
struct Step {
    size: i128,
    /// By how much the step changes the amount itself, and each of its totals.
    effects: Vec<(Amount, i128)>,
}

/// Whether totals may still come for the amounts so far.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Progress {
    Midway,
    Complete,
}

/// A number of the file with the value that it is to get.
pub struct SettledAmount<'a> {
    pub number: &'a WrittenNumber,
    pub name: &'a str,
    pub value: i128,
    /// Whether it has never changed, and can no longer.
    pub is_unchanged: bool,
}

/// The numbers of the file that may still change.
#[derive(Default)]
pub struct AmountGraph {
    amounts: Vec<Amount>,
    /// How many amounts the last call of `settle` has left open.
    carried_over: usize,
}

impl AmountGraph {
    pub fn add(&mut self, number: WrittenNumber, name: &str, may_change: bool) -> Amount {
        let original = number.value.into();
        let origin = Origin::Written { number, name: name.into(), may_change };
        let amount = Amount(Rc::new(AmountNode { origin, original, ..AmountNode::default() }));
        self.amounts.push(amount.clone());
        amount
    }

    /// How many amounts have been added since the last call of `settle`.
    pub fn new_count(&self) -> usize {
        self.amounts.len() - self.carried_over
    }

    /// Changes each amount that is no total. One that the others had left no room gets a second try.
    pub fn change_parts(&mut self, progress: Progress, mut random: impl FnMut() -> u64) {
        if progress == Progress::Complete {
            self.unlink_far_off_totals();
        }
        for _ in 0..2 {
            for amount in self.amounts.iter().rev() {
                if !amount.has_parts() && amount.0.change.get() == 0 {
                    amount.change_randomly(progress, i128::MAX, random());
                }
            }
        }
        for total in self.amounts.iter().filter(|amount| amount.has_parts()) {
            total.0.random.set(Some(random()));
            if progress == Progress::Complete {
                total.hide_difference(progress);
            }
        }
    }

    /// Cuts the edges to each total that is far from the sum of its parts. Such a total is changed
    /// on its own, since following its parts would leave most of its digits as they are.
    fn unlink_far_off_totals(&self) {
        let mut pending = self.amounts.clone();
        while let Some(amount) = pending.pop() {
            let mut totals = amount.0.totals.borrow_mut();
            totals.retain(|(total, _)| !total.is_far_off());
            let sums = totals.iter().filter(|(total, _)| matches!(total.0.origin, Origin::Sum));
            pending.extend(sums.map(|(sum, _)| sum.clone()));
        }
        for total in self.amounts.iter().filter(|amount| amount.is_far_off()) {
            total.0.sum_of_parts.set(None);
        }
    }

    /// Visits every number with its new value, and removes it from the graph.
    ///
    /// Midway, a number stays while another [`Amount`] refers to it, since it may get more parts.
    pub fn settle(&mut self, progress: Progress, mut visit: impl FnMut(SettledAmount<'_>)) {
        for amount in mem::take(&mut self.amounts).into_iter().rev() {
            let Origin::Written { number, name, .. } = &amount.0.origin else { continue };
            let is_open = progress == Progress::Midway && Rc::strong_count(&amount.0) > 1;
            // Its totals are open as long as it refers to them, so they can still follow it.
            if progress == Progress::Midway && !is_open {
                amount.hide_difference(progress);
            }
            let value = amount.value();
            visit(SettledAmount {
                number,
                name,
                value,
                is_unchanged: !is_open && value == number.value,
            });
            if is_open {
                self.amounts.push(amount);
            }
        }
        self.amounts.reverse();
        self.carried_over = self.amounts.len();
    }
}
