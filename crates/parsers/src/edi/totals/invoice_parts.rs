//! The parts that an invoice's total is made from: lines, charges and taxes.
//!
//! Senders add them up in different ways. A *reading* is a part's sum by one of those ways, and a
//! total is right if some choice of readings gives it.

use super::amount::Amount;

/// The part of a message that a charge or a tax stands in.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Section {
    #[default]
    Heading,
    Lines,
    Summary,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ChargeKind {
    Allowance,
    Charge,
}

/// Charges less allowances, before the summary and in it.
#[derive(Default)]
pub struct Charges {
    /// In these sums an allowance lowers the total whatever its sign, since some senders give it
    /// a minus.
    unsigned: [Amount; 2],
    /// In these sums a negative allowance raises the total, as in a credit note.
    signed: [Amount; 2],
    /// Whether the summary may add up charges that the lines' amounts hold already.
    pub may_repeat_lines: bool,
}

impl Charges {
    pub fn add(&mut self, section: Section, kind: ChargeKind, amount: Amount) {
        let index = usize::from(section == Section::Summary);
        let is_allowance = kind == ChargeKind::Allowance;
        self.unsigned[index] += if is_allowance { -amount.abs() } else { amount };
        self.signed[index] += if is_allowance { -amount } else { amount };
    }

    /// The sums that the sender may have meant, with the likeliest first.
    pub fn readings(&self) -> Vec<Amount> {
        let mut readings = Vec::new();
        for [earlier, summary] in [self.unsigned, self.signed] {
            readings.push(earlier + summary);
            if self.may_repeat_lines || !summary.differs_from(earlier) {
                readings.push(earlier);
            }
        }
        readings
    }

    /// Whether a stated total of charges is just that of one section, or of both.
    pub fn add_up_to(&self, total: Amount) -> bool {
        let [earlier, summary] = self.unsigned;
        [earlier, summary, earlier + summary].iter().any(|sum| !sum.abs().differs_from(total.abs()))
    }
}

/// Each list has the readings of one part, with the likeliest first.
pub struct InvoiceParts {
    pub lines: Vec<Amount>,
    pub charges: Vec<Amount>,
    pub taxes: Vec<Amount>,
    /// How far rounding may have moved the total.
    pub rounding: Amount,
}

impl InvoiceParts {
    /// Whether some readings add up to `total`. The standards leave open whether that includes taxes.
    pub fn may_give(&self, total: Amount) -> bool {
        for &lines in &self.lines {
            for &charges in &self.charges {
                for &tax in self.taxes.iter().chain([&Amount::ZERO]) {
                    if !total.differs_by_more_than(lines + charges + tax, self.rounding) {
                        return true;
                    }
                }
            }
        }
        false
    }

    /// The message for a wrong total, which `name` has stated.
    pub fn mismatch(&self, name: &str, total: Amount) -> String {
        let likeliest = |readings: &[Amount]| readings.first().copied().unwrap_or_default();
        let lines = likeliest(&self.lines);
        let charges = likeliest(&self.charges);
        let tax = likeliest(&self.taxes);
        format!(
            "{name} says {}, but the invoice adds up to {}: lines {}, charges less allowances {}, taxes {}",
            total.as_money(),
            (lines + charges + tax).as_money(),
            lines.as_money(),
            charges.as_money(),
            tax.as_money()
        )
    }
}
