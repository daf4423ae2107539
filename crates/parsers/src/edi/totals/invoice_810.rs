//! The total of an X12 invoice: its lines, plus charges, less allowances.
//!
//! The standard leaves open whether taxes are in it, so both totals are right. Each line may have
//! been rounded to a cent.

use recordmill_core::Code;

use super::amount::Amount;
use super::{Check, Segment, Stated, TotalFaults};

/// The values of IT105 for which a price is that of one unit.
const UNIT_PRICES: [&str; 9] = ["", "PE", "CP", "CT", "NT", "QT", "TE", "UM", "WE"];
/// The values of SAC12 for an amount that is settled apart from the invoice, or is for information.
const SETTLED_ELSEWHERE: [&str; 7] = ["01", "03", "04", "05", "07", "15", "25"];

#[derive(Default)]
pub struct InvoiceTotal {
    has_lines: bool,
    lines: Amount,
    rounding: Amount,
    /// Charges less allowances.
    charges: Amount,
    line_taxes: Amount,
    summary_taxes: Amount,
    total: Option<Stated>,
}

impl InvoiceTotal {
    fn add_line(&mut self, segment: &Segment<'_>) {
        let value = |element| segment.amount(element).unwrap_or(Amount::UNKNOWN);
        let amount = value(2) * value(4);
        self.lines += if segment.is(5, &UNIT_PRICES) {
            amount
        } else if segment.is(5, &["HP"]) {
            amount.divided_by(100)
        } else if segment.is(5, &["TP"]) {
            amount.divided_by(1000)
        } else {
            Amount::UNKNOWN
        };
        self.has_lines = true;
        if amount.is_between_cents() || !segment.is(5, &UNIT_PRICES) {
            self.rounding += Amount::HALF_CENT;
        }
    }

    fn add_charge(&mut self, segment: &Segment<'_>) {
        if segment.is(1, &["N"]) || segment.is(12, &SETTLED_ELSEWHERE) {
            return;
        }
        // A percentage or a rate leaves open what it applies to.
        let has_rate = !segment.is(7, &[""]) || !segment.is(8, &[""]);
        let amount =
            cents(segment, 5).unwrap_or(if has_rate { Amount::UNKNOWN } else { Amount::ZERO });
        self.charges += if segment.is(1, &["A"]) {
            -amount.abs()
        } else if segment.is(1, &["C"]) {
            amount
        } else {
            Amount::UNKNOWN
        };
    }
}

impl Check for InvoiceTotal {
    fn take(&mut self, segment: &Segment<'_>, _: &mut TotalFaults) {
        match segment.tag {
            b"IT1" => self.add_line(segment),
            b"SAC" => self.add_charge(segment),
            // A sub-line's price may or may not be in that of its line.
            b"SLN" if !segment.is(6, &[""]) && !segment.is(8, &["I", "O"]) => {
                self.lines = Amount::UNKNOWN;
            }
            b"TXI" => {
                let taxes = if self.total.is_some() {
                    &mut self.summary_taxes
                } else {
                    &mut self.line_taxes
                };
                let has_rate = !segment.is(3, &[""]);
                *taxes += segment.amount(2).unwrap_or(if has_rate {
                    Amount::UNKNOWN
                } else {
                    Amount::ZERO
                });
            }
            b"TDS" => {
                self.total = cents(segment, 1).map(|total| Stated::new(total, "TDS01", segment))
            }
            _ => {}
        }
    }

    fn finish(&mut self, faults: &mut TotalFaults) {
        let Some(total) = self.total.filter(|_| self.has_lines) else { return };
        let net = self.lines + self.charges;
        // A summary's taxes may repeat those of the lines.
        let has_summary_taxes = self.summary_taxes.differs_from(Amount::ZERO);
        let line_taxes =
            if has_summary_taxes { self.line_taxes.or_zero() } else { self.line_taxes };
        let taxes = [Amount::ZERO, self.summary_taxes, line_taxes, line_taxes + self.summary_taxes];
        // Senders differ on whether a credit note's total has a sign.
        let is_wrong =
            |tax| total.amount.abs().differs_by_more_than((net + tax).abs(), self.rounding);
        if !taxes.into_iter().all(is_wrong) {
            return;
        }
        let tax = if has_summary_taxes { self.summary_taxes } else { line_taxes };
        let message = format!(
            "TDS01 says {}, but the invoice adds up to {}: lines {}, charges less allowances {}, taxes {}",
            total.amount.as_money(),
            (net + tax).as_money(),
            self.lines.as_money(),
            self.charges.as_money(),
            tax.as_money()
        );
        faults.push(total.fault(Code::TotalInvoice, message));
    }
}

/// An amount with two implied decimal places, unless the sender has written a point.
fn cents(segment: &Segment<'_>, element: usize) -> Option<Amount> {
    let has_point = segment.with_value(element, 1, |value| value.contains(&b'.'));
    segment.amount(element).map(|amount| if has_point { amount } else { amount.divided_by(100) })
}
