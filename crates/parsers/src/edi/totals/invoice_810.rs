//! The total of an X12 invoice: its lines, plus charges, less allowances.

use recordmill_core::Code;

use super::amount::Amount;
use super::invoice_parts::{ChargeKind, Charges, InvoiceParts, Section};
use super::{Check, Segment, Stated, TotalFaults};

/// The values of IT105 for which a price is that of one unit.
const UNIT_PRICES: [&str; 9] = ["", "PE", "CP", "CT", "NT", "QT", "TE", "UM", "WE"];
/// Those of them that mean one piece, and the values of IT103 that count several pieces as one.
const PIECE_PRICES: [&str; 3] = ["PE", "TE", "WE"];
const MULTIPLES: [&str; 4] = ["DZ", "GS", "HU", "TH"];
/// The values of SAC12 for an amount that is settled apart from the invoice, or is for information.
const SETTLED_ELSEWHERE: [&str; 7] = ["01", "03", "04", "05", "07", "15", "25"];

#[derive(Default)]
pub struct InvoiceTotal {
    section: Section,
    is_credit: bool,
    /// Whether the latest line has a net price, which may hold its charges already.
    is_net_line: bool,
    lines: Option<Amount>,
    rounding: Amount,
    charges: Charges,
    line_taxes: Option<Amount>,
    summary_taxes: Option<Amount>,
    /// What a TXI of the type TX states for all taxes together.
    all_taxes: Option<Amount>,
    total: Option<Stated>,
}

impl InvoiceTotal {
    fn add_line(&mut self, segment: &Segment<'_>) {
        let quantity = segment.amount(2).unwrap_or(Amount::UNKNOWN);
        self.is_net_line = segment.is(5, &["NT"]);
        let is_free = segment.is(5, &["NC"]);
        let price =
            segment.amount(4).unwrap_or(if is_free { Amount::ZERO } else { Amount::UNKNOWN });
        let has_other_unit = segment.is(5, &PIECE_PRICES) && segment.is(3, &MULTIPLES);
        let amount = if segment.is(5, &UNIT_PRICES) && !has_other_unit || price.is_zero() {
            quantity * price
        } else if segment.is(5, &["HP"]) {
            (quantity * price).divided_by(100)
        } else if segment.is(5, &["TP"]) {
            (quantity * price).divided_by(1000)
        } else {
            Amount::UNKNOWN
        };
        *self.lines.get_or_insert_default() += amount;
        self.rounding += amount.most_rounding();
    }

    fn add_charge(&mut self, segment: &Segment<'_>) {
        if segment.is(1, &["N"]) || segment.is(12, &SETTLED_ELSEWHERE) {
            return;
        }
        // A percentage or a rate leaves open what it applies to.
        let has_rate = !segment.is(7, &[""]) || !segment.is(8, &[""]);
        let amount =
            cents(segment, 5).unwrap_or(if has_rate { Amount::UNKNOWN } else { Amount::ZERO });
        let (kind, amount) = match segment.text(1).as_str() {
            _ if self.is_net_line && self.section != Section::Summary => {
                (ChargeKind::Charge, Amount::UNKNOWN)
            }
            "A" => (ChargeKind::Allowance, amount),
            "C" => (ChargeKind::Charge, amount),
            _ => (ChargeKind::Charge, Amount::UNKNOWN),
        };
        self.charges.add(self.section, kind, amount);
    }

    fn add_tax(&mut self, segment: &Segment<'_>) {
        // TXI07 may say that the tax is in the price, or only for information.
        if segment.is(7, &["I", "O"]) {
            return;
        }
        let has_rate = !segment.is(3, &[""]);
        let amount =
            segment.amount(2).unwrap_or(if has_rate { Amount::UNKNOWN } else { Amount::ZERO });
        if self.section != Section::Summary {
            *self.line_taxes.get_or_insert_default() += amount;
            return;
        }
        *self.summary_taxes.get_or_insert_default() += amount;
        if segment.is(1, &["TX"]) {
            self.all_taxes.get_or_insert(amount);
        }
    }

    /// A summary's taxes may repeat those of the lines, or come on top of them.
    fn tax_readings(&self) -> Vec<Amount> {
        let Some(summary) = self.summary_taxes else {
            return self.line_taxes.into_iter().collect();
        };
        let lines = self.line_taxes.unwrap_or_default().or_zero();
        [summary, summary + lines].into_iter().chain(self.all_taxes).collect()
    }
}

impl Check for InvoiceTotal {
    fn take(&mut self, segment: &Segment<'_>, _: &mut TotalFaults) {
        match segment.tag {
            b"BIG" => self.is_credit = segment.is(7, &["CN", "CR"]),
            b"IT1" => self.add_line(segment),
            b"SAC" => self.add_charge(segment),
            b"TXI" => self.add_tax(segment),
            // Old versions have their charges in ITA, where guides disagree on the amount's decimals.
            b"ITA" => self.charges.add(self.section, ChargeKind::Charge, Amount::UNKNOWN),
            // A sub-line's price may or may not be in that of its line.
            b"SLN" if !segment.is(6, &[""]) && !segment.is(8, &["I", "O"]) => {
                self.lines = Some(Amount::UNKNOWN);
            }
            b"TDS" => {
                self.section = Section::Summary;
                self.total = cents(segment, 1).map(|total| Stated::new(total, "TDS01", segment));
            }
            _ => {}
        }
    }

    fn finish(&mut self, faults: &mut TotalFaults) {
        let (Some(total), Some(lines)) = (self.total, self.lines) else { return };
        let parts = InvoiceParts {
            lines: vec![lines],
            charges: self.charges.readings(),
            taxes: self.tax_readings(),
            rounding: self.rounding,
        };
        // Senders differ on whether a credit note's total has a sign.
        let is_right =
            parts.may_give(total.amount) || self.is_credit && parts.may_give(-total.amount);
        if !is_right {
            faults.push(total.fault(Code::TotalInvoice, parts.mismatch("TDS01", total.amount)));
        }
    }
}

/// An amount with two implied decimal places, unless the sender has written a point.
fn cents(segment: &Segment<'_>, element: usize) -> Option<Amount> {
    let has_point = segment.with_value(element, 1, |value| value.contains(&b'.'));
    segment.amount(element).map(|amount| if has_point { amount } else { amount.divided_by(100) })
}
