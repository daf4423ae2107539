//! The totals of an EDIFACT invoice: that of its lines, and the whole amount.
//!
//! Guides differ on whether the whole amount has the taxes in it, so both are right.

use recordmill_core::Code;

use super::amount::Amount;
use super::{Check, Segment, Stated, TotalFaults};

/// The qualifiers of MOA, as element 5025 has them.
const LINE_AMOUNT: &str = "203";
const GOODS_AMOUNT: &str = "66";
const LINE_TOTAL: &str = "79";
const WHOLE_AMOUNTS: [&str; 3] = ["39", "77", "86"];
const TAX_AMOUNTS: [&str; 2] = ["124", "176"];
const CHARGE_AMOUNTS: [&str; 3] = ["8", "23", "204"];
/// Totals of charges, prepayments, rounding, duties and fees, which guides apply in different ways.
const OTHER_PARTS: [&str; 9] = ["55", "64", "113", "131", "150", "161", "165", "259", "260"];

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Section {
    #[default]
    Heading,
    Lines,
    Summary,
}

/// A group at the top of the message.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Group {
    Allowance,
    Charge,
    Tax,
    #[default]
    Other,
}

#[derive(Default)]
struct OpenLine {
    is_sub_line: bool,
    amount: Option<Amount>,
    goods_amount: Option<Amount>,
    has_charges: bool,
}

#[derive(Default)]
pub struct InvoicTotals {
    section: Section,
    group: Group,
    line: Option<OpenLine>,
    main_lines: Amount,
    sub_lines: Amount,
    /// Charges less allowances, in the heading and in the summary. The summary may repeat the heading's.
    charges: [Amount; 2],
    /// Whether the open allowance or charge has yet to give its amount.
    awaits_charge: bool,
    has_other_parts: bool,
    names_tax: bool,
    stated_tax: Option<Amount>,
    taxes_of_groups: Option<Amount>,
    line_total: Option<Stated>,
    whole_amount: Option<(String, Stated)>,
}

impl InvoicTotals {
    fn end_line(&mut self) {
        let Some(line) = self.line.take() else { return };
        let amount = line.amount.or(line.goods_amount.filter(|_| !line.has_charges));
        if line.is_sub_line {
            self.sub_lines += amount.unwrap_or_default();
        } else {
            self.main_lines += amount.unwrap_or(Amount::UNKNOWN);
        }
    }

    fn begin_group(&mut self, segment: &Segment<'_>) {
        self.end_line();
        self.has_other_parts |= self.awaits_charge;
        self.group = match segment.tag {
            b"ALC" if segment.is(1, &["A"]) => Group::Allowance,
            b"ALC" if segment.is(1, &["C"]) => Group::Charge,
            b"TAX" => Group::Tax,
            _ => Group::Other,
        };
        self.awaits_charge = segment.tag == b"ALC" && !segment.is(1, &["N"]);
        match segment.tag {
            b"LIN" => {
                self.section = Section::Lines;
                self.line =
                    Some(OpenLine { is_sub_line: !segment.is(4, &[""]), ..OpenLine::default() });
            }
            b"UNS" => {
                if self.section == Section::Heading {
                    self.main_lines = Amount::UNKNOWN;
                }
                self.section = Section::Summary;
            }
            _ => {}
        }
    }

    fn take_amount(&mut self, segment: &Segment<'_>) {
        let Some(amount) = segment.component_amount(1, 2) else { return };
        let is_summary = self.section == Section::Summary;
        if let Some(line) = &mut self.line {
            if segment.depth == 1 && segment.is(1, &[LINE_AMOUNT]) {
                line.amount.get_or_insert(amount);
            } else if segment.depth == 1 && segment.is(1, &[GOODS_AMOUNT]) {
                line.goods_amount.get_or_insert(amount);
            }
        } else if matches!(self.group, Group::Allowance | Group::Charge) {
            if self.awaits_charge && segment.is(1, &CHARGE_AMOUNTS) {
                self.awaits_charge = false;
                let signed = if self.group == Group::Allowance { -amount.abs() } else { amount };
                self.charges[usize::from(is_summary)] += signed;
            }
        } else if is_summary {
            self.take_summary_amount(segment, amount);
        }
    }

    fn take_summary_amount(&mut self, segment: &Segment<'_>, amount: Amount) {
        let stated = Stated::new(amount, "MOA01_2", segment);
        if segment.is(1, &OTHER_PARTS) {
            // A total that only repeats the allowances and charges changes nothing.
            let is_repeated = |charges: &Amount| !charges.abs().differs_from(amount.abs());
            let is_known = !amount.differs_from(Amount::ZERO)
                || segment.is(1, &["131", "259", "260"]) && self.charges.iter().any(is_repeated);
            self.has_other_parts |= !is_known;
        } else if self.group == Group::Tax {
            if segment.is(1, &TAX_AMOUNTS) {
                *self.taxes_of_groups.get_or_insert_default() += amount;
            }
        } else if segment.is(1, &TAX_AMOUNTS) {
            self.stated_tax.get_or_insert(amount);
        } else if segment.is(1, &[LINE_TOTAL]) {
            self.line_total.get_or_insert(stated);
        } else if segment.is(1, &WHOLE_AMOUNTS) && self.whole_amount.is_none() {
            self.whole_amount = Some((segment.text(1), stated));
        }
    }

    /// The sums that the whole amount may be made from.
    fn line_sums(&self) -> Vec<Amount> {
        let sums = [self.main_lines, self.main_lines + self.sub_lines];
        match self.line_total {
            Some(total) if self.main_lines.is_unknown() => vec![total.amount],
            Some(total) => vec![total.amount, sums[0], sums[1]],
            None => sums.into(),
        }
    }

    fn check_whole_amount(&self, faults: &mut TotalFaults) {
        let Some((qualifier, whole)) = &self.whole_amount else { return };
        let unstated_tax = if self.names_tax { Amount::UNKNOWN } else { Amount::ZERO };
        let tax = self.stated_tax.or(self.taxes_of_groups).unwrap_or(unstated_tax);
        let [heading, summary] = self.charges;
        let line_sums = self.line_sums();
        for &lines in &line_sums {
            for charges in [heading + summary, heading.or_if_zero(summary)] {
                for tax in [tax, self.taxes_of_groups.unwrap_or(tax), Amount::ZERO] {
                    if !whole.amount.differs_from(lines + charges + tax) {
                        return;
                    }
                }
            }
        }
        let (lines, charges) = (line_sums[0], heading + summary);
        let message = format!(
            "MOA {qualifier} says {}, but the invoice adds up to {}: lines {}, charges less allowances {}, taxes {}",
            whole.amount.as_money(),
            (lines + charges + tax).as_money(),
            lines.as_money(),
            charges.as_money(),
            tax.as_money()
        );
        faults.push(whole.fault(Code::TotalInvoice, message));
    }
}

impl Check for InvoicTotals {
    fn take(&mut self, segment: &Segment<'_>, _: &mut TotalFaults) {
        if segment.depth == 0 {
            self.begin_group(segment);
        }
        match (segment.tag, &mut self.line) {
            (b"MOA", _) => self.take_amount(segment),
            (b"TAX", _) => self.names_tax = true,
            (b"ALC", Some(line)) => line.has_charges = true,
            _ => {}
        }
    }

    fn finish(&mut self, faults: &mut TotalFaults) {
        self.end_line();
        if let Some(total) = self.line_total
            && total.amount.differs_from(self.main_lines)
            && total.amount.differs_from(self.main_lines + self.sub_lines)
        {
            let (stated, sum) = (total.amount.as_money(), self.main_lines.as_money());
            let message =
                format!("MOA {LINE_TOTAL} says {stated}, the lines' amounts add up to {sum}");
            faults.push(total.fault(Code::TotalInvoice, message));
        }
        if !self.has_other_parts && !self.awaits_charge {
            self.check_whole_amount(faults);
        }
    }
}
