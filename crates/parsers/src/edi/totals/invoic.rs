//! The totals of an EDIFACT invoice: that of its lines, and the whole amount.

use recordmill_core::Code;

use super::amount::Amount;
use super::invoice_parts::{ChargeKind, Charges, InvoiceParts, Section};
use super::{Check, Segment, Stated, TotalFaults};

const INVOICING_CURRENCY: &str = "4";
/// The qualifiers of MOA, as element 5025 has them.
const LINE_AMOUNT: &str = "203";
const GOODS_AMOUNT: &str = "66";
const LINE_TOTAL: &str = "79";
const WHOLE_AMOUNTS: [&str; 3] = ["39", "77", "86"];
const TAX_AMOUNT: &str = "124";
const TAX_TOTAL: &str = "176";
const CHARGE_AMOUNTS: [&str; 3] = ["8", "23", "204"];
const CHARGE_TOTALS: [&str; 3] = ["131", "259", "260"];
/// Duties, freight, prepayments, fees and rounding, which guides apply in different ways.
const OTHER_PARTS: [&str; 6] = ["55", "64", "113", "150", "161", "165"];
/// The values of ALC03 for an amount that may be settled apart from the invoice.
const SETTLED_ELSEWHERE: [&str; 4] = ["1", "3", "4", "5"];

/// What the open group at the top of the message has yet to give an amount for.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Awaited {
    Charge(ChargeKind),
    Tax,
    #[default]
    Nothing,
}

#[derive(Default)]
struct OpenLine {
    is_sub_line: bool,
    amount: Option<Amount>,
    goods_amount: Option<Amount>,
    has_price: bool,
    has_charges: bool,
}

#[derive(Default)]
pub struct InvoicTotals {
    currency: String,
    section: Section,
    awaited: Awaited,
    line: Option<OpenLine>,
    has_line_amounts: bool,
    main_lines: Amount,
    sub_lines: Amount,
    rounding: Amount,
    charges: Charges,
    has_other_parts: bool,
    names_tax: bool,
    /// The taxes as each [`TaxSource`] has them.
    taxes: [Option<Amount>; 5],
    /// The taxes inside the groups of ALC outside the lines.
    taxes_on_charges: Amount,
    line_total: Option<Stated>,
    /// The first of each qualifier.
    whole_amounts: [Option<Stated>; WHOLE_AMOUNTS.len()],
}

/// An index in [`InvoicTotals::taxes`].
#[derive(Clone, Copy)]
enum TaxSource {
    SummaryTotal,
    SummaryGroups,
    SummaryAmounts,
    Heading,
    Lines,
}

impl InvoicTotals {
    fn end_group(&mut self) {
        self.has_other_parts |= matches!(self.awaited, Awaited::Charge(_));
        let Some(line) = self.line.take() else { return };
        let amount = line.amount.or(line.goods_amount.filter(|_| !line.has_charges));
        self.has_line_amounts |= amount.is_some();
        self.rounding += amount.unwrap_or_default().most_rounding();
        self.charges.may_repeat_lines |= line.has_charges;
        // A line with neither an amount nor a price is free of charge.
        let is_free = !line.has_price && line.goods_amount.is_none();
        if line.is_sub_line {
            self.sub_lines += amount.unwrap_or_default();
        } else {
            self.main_lines +=
                amount.unwrap_or(if is_free { Amount::ZERO } else { Amount::UNKNOWN });
        }
    }

    fn begin_group(&mut self, segment: &Segment<'_>) {
        self.end_group();
        self.awaited = Awaited::Nothing;
        match segment.tag {
            b"ALC" if segment.is(3, &SETTLED_ELSEWHERE) => self.has_other_parts = true,
            b"ALC" if segment.is(1, &["A"]) => {
                self.awaited = Awaited::Charge(ChargeKind::Allowance)
            }
            b"ALC" if segment.is(1, &["C"]) => self.awaited = Awaited::Charge(ChargeKind::Charge),
            b"ALC" => self.has_other_parts |= !segment.is(1, &["N"]),
            b"TAX" => self.awaited = Awaited::Tax,
            b"CUX" if segment.component_text(2, 3) == INVOICING_CURRENCY => {
                self.currency = segment.component_text(2, 2)
            }
            b"CUX"
                if self.currency.is_empty()
                    || segment.component_text(1, 3) == INVOICING_CURRENCY =>
            {
                self.currency = segment.component_text(1, 2)
            }
            b"LIN" => {
                self.section = Section::Lines;
                self.line =
                    Some(OpenLine { is_sub_line: !segment.is(4, &[""]), ..OpenLine::default() });
            }
            b"UNS" => self.section = Section::Summary,
            _ => {}
        }
    }

    fn add_tax(&mut self, source: TaxSource, amount: Amount) {
        *self.taxes[source as usize].get_or_insert_default() += amount;
    }

    fn take_amount(&mut self, segment: &Segment<'_>) {
        let Some(amount) = segment.component_amount(1, 2) else { return };
        // Taxes and totals may be stated again in a second currency.
        let is_other = |code: &[u8]| !code.is_empty() && code != self.currency.as_bytes();
        if !self.currency.is_empty() && segment.with_value(1, 3, is_other) {
            return;
        }
        let is_tax = segment.is(1, &[TAX_AMOUNT, TAX_TOTAL]);
        match (&mut self.line, self.awaited) {
            (Some(_), _) if is_tax => self.add_tax(TaxSource::Lines, amount),
            (Some(line), _) if segment.depth == 1 && segment.is(1, &[LINE_AMOUNT]) => {
                line.amount.get_or_insert(amount);
            }
            (Some(line), _) if segment.depth == 1 && segment.is(1, &[GOODS_AMOUNT]) => {
                line.goods_amount.get_or_insert(amount);
            }
            (None, Awaited::Charge(kind)) if segment.is(1, &CHARGE_AMOUNTS) => {
                self.awaited = Awaited::Nothing;
                self.charges.add(self.section, kind, amount);
            }
            (None, Awaited::Charge(_)) if segment.is(1, &CHARGE_TOTALS) => {
                self.awaited = Awaited::Nothing;
                self.has_other_parts |= !self.charges.add_up_to(amount);
            }
            (None, Awaited::Tax) if is_tax => {
                self.awaited = Awaited::Nothing;
                let is_summary = self.section == Section::Summary;
                let source = if is_summary { TaxSource::SummaryGroups } else { TaxSource::Heading };
                self.add_tax(source, amount);
            }
            (None, _) if is_tax && segment.depth > 1 => self.taxes_on_charges += amount,
            (None, _) if self.section == Section::Summary => {
                self.take_summary_amount(segment, amount)
            }
            _ => {}
        }
    }

    fn take_summary_amount(&mut self, segment: &Segment<'_>, amount: Amount) {
        let stated = Stated::new(amount, "MOA01_2", segment);
        if segment.is(1, &OTHER_PARTS) {
            self.has_other_parts |= !amount.is_zero();
        } else if segment.depth > 0 {
            // The other amounts of a TAX or an ALC are about that group alone.
        } else if segment.is(1, &CHARGE_TOTALS) {
            self.has_other_parts |= !amount.is_zero() && !self.charges.add_up_to(amount);
        } else if segment.is(1, &[TAX_TOTAL]) {
            self.taxes[TaxSource::SummaryTotal as usize].get_or_insert(amount);
        } else if segment.is(1, &[TAX_AMOUNT]) {
            self.add_tax(TaxSource::SummaryAmounts, amount);
        } else if segment.is(1, &[LINE_TOTAL]) {
            self.line_total.get_or_insert(stated);
        } else if let Some(index) = WHOLE_AMOUNTS.iter().position(|code| segment.is(1, &[code])) {
            self.whole_amounts[index].get_or_insert(stated);
        }
    }

    /// The lines' sum without and with sub-lines, if it is known.
    fn line_sums(&self) -> Vec<Amount> {
        if !self.has_line_amounts || self.main_lines.is_unknown() {
            return Vec::new();
        }
        vec![self.main_lines, self.main_lines + self.sub_lines]
    }

    fn check_whole_amounts(&self, faults: &mut TotalFaults) {
        let stated_lines = self.line_total.map(|total| total.amount);
        let mut parts = InvoiceParts {
            lines: stated_lines.into_iter().chain(self.line_sums()).collect(),
            charges: self.charges.readings(),
            taxes: self.taxes.iter().flatten().copied().collect(),
            rounding: self.rounding,
        };
        let line_taxes = self.taxes[TaxSource::Lines as usize];
        parts.taxes.extend(line_taxes.map(|taxes| taxes + self.taxes_on_charges));
        if parts.taxes.is_empty() && self.names_tax {
            parts.taxes.push(Amount::UNKNOWN);
        }
        for (qualifier, whole) in WHOLE_AMOUNTS.iter().zip(self.whole_amounts) {
            if let Some(whole) = whole
                && !parts.lines.is_empty()
                && !parts.may_give(whole.amount)
            {
                let message = parts.mismatch(&format!("MOA {qualifier}"), whole.amount);
                faults.push(whole.fault(Code::TotalInvoice, message));
            }
        }
    }
}

impl Check for InvoicTotals {
    fn take(&mut self, segment: &Segment<'_>, _: &mut TotalFaults) {
        if segment.depth == 0 {
            self.begin_group(segment);
        }
        match (segment.tag, &mut self.line) {
            (b"MOA", _) => self.take_amount(segment),
            (b"TAX", _) => {
                let is_zero = segment.component_amount(5, 4).is_some_and(Amount::is_zero);
                self.names_tax |= !is_zero && !segment.is(6, &["E", "Z"]);
            }
            (b"ALC", Some(line)) => line.has_charges = true,
            (b"PRI", Some(line)) => {
                line.has_price |=
                    segment.component_amount(1, 2).is_some_and(|price| !price.is_zero());
            }
            _ => {}
        }
    }

    fn finish(&mut self, faults: &mut TotalFaults) {
        self.end_group();
        let sums = self.line_sums();
        if let (Some(total), Some(sum)) = (self.line_total, sums.first())
            && sums.iter().all(|&sum| total.amount.differs_by_more_than(sum, self.rounding))
        {
            let stated = total.amount.as_money();
            let sum = sum.as_money();
            let message =
                format!("MOA {LINE_TOTAL} says {stated}, the lines' amounts add up to {sum}");
            faults.push(total.fault(Code::TotalInvoice, message));
        }
        if !self.has_other_parts {
            self.check_whole_amounts(faults);
        }
    }
}
