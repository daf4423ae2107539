//! Sorts the amounts and quantities of invoices, orders and the like into groups, among which
//! [`AmountGroups`] then finds the totals.

use std::mem;

use super::sums::{AmountGroups, Section};
use super::totals::AmountSegment;
use super::values::Decimals;
use crate::redact::amounts::{Amount, product};
use crate::redact::written_number::ONE;

/// The group of the lines' own amounts, by its qualifier in MOA.
const LINE_AMOUNT: &[u8] = b"203";
const GOODS_AMOUNT: &[u8] = b"66";
const CHARGES: &[u8] = b"charges";

/// The first quantity, price and amount of an EDIFACT line.
#[derive(Default)]
struct OpenLine {
    quantity: Option<Amount>,
    price: Option<Amount>,
    amount: Option<Amount>,
}

#[derive(Clone, Copy, Default)]
enum InvoiceStandard {
    #[default]
    Edifact,
    X12,
}

#[derive(Default)]
pub struct Invoice {
    standard: InvoiceStandard,
    section: Section,
    money: AmountGroups,
    quantities: AmountGroups,
    line: OpenLine,
    /// In an ALC's group outside the lines, whether that is a charge (1) or an allowance (-1).
    charge_sign: Option<i128>,
}

impl Invoice {
    pub fn x12() -> Self {
        Self { standard: InvoiceStandard::X12, ..Self::default() }
    }

    pub fn edifact() -> Self {
        Self::default()
    }

    pub fn take(&mut self, segment: &mut AmountSegment<'_>) {
        match self.standard {
            InvoiceStandard::Edifact => self.take_edifact(segment),
            InvoiceStandard::X12 => self.take_x12(segment),
        }
    }

    fn take_x12(&mut self, segment: &mut AmountSegment<'_>) {
        let tag = segment.tag();
        match tag {
            b"IT1" | b"PO1" | b"SN1" => self.take_x12_line(segment),
            b"SAC" => {
                let sign = match segment.values.code(1) {
                    b"A" => -1,
                    b"C" => 1,
                    _ => return,
                };
                self.add_charge(segment.component_amount(5, 1, Decimals::Cents), sign);
            }
            b"TXI" | b"AMT" => {
                let qualifier = segment.values.code(1);
                let is_own_group = tag == b"AMT" || qualifier == b"TX";
                let group = if is_own_group { qualifier } else { tag };
                self.money.add(self.section, group, segment.amount(2), 1);
            }
            b"TDS" => {
                self.section = Section::Summary;
                let total = segment.component_amount(1, 1, Decimals::Cents);
                self.money.add(self.section, tag, total, 1);
            }
            b"CTT" => {
                self.section = Section::Summary;
                self.quantities.add(self.section, tag, segment.amount(2), 1);
            }
            b"BPR" => self.money.add(Section::Summary, tag, segment.amount(2), 1),
            b"RMR" => self.money.add(Section::Lines, tag, segment.amount(4), 1),
            _ => {}
        }
    }

    fn take_x12_line(&mut self, segment: &mut AmountSegment<'_>) {
        self.section = Section::Lines;
        let Some(quantity) = segment.amount(2) else { return };
        // The hash total of CTT02 leaves decimal points out.
        let places =
            segment.values.code(2).split(|&byte| byte == b'.').nth(1).map_or(0, <[u8]>::len);
        let hash_factor = 10_i128.pow(places.min(9) as u32) * quantity.original().signum();
        self.quantities.add(self.section, b"sum", Some(quantity.clone()), 1);
        self.quantities.add(self.section, b"hash", Some(quantity.clone()), hash_factor);
        if segment.tag() != b"SN1"
            && let Some(price) = segment.amount(4)
        {
            let amount = Amount::sum();
            quantity.add_product_to(&price, &amount);
            self.money.add(self.section, LINE_AMOUNT, Some(amount), 1);
        }
    }

    fn take_edifact(&mut self, segment: &mut AmountSegment<'_>) {
        let values = segment.values;
        let mut amount = || segment.component_amount(1, 2, Decimals::Written);
        match (values.segment.tag, self.section) {
            (tag @ (b"LIN" | b"UNS"), _) => {
                self.end_line();
                self.charge_sign = None;
                self.section = if tag == b"LIN" { Section::Lines } else { Section::Summary };
            }
            (b"ALC", Section::Heading | Section::Summary) => {
                self.charge_sign = Some(if values.code(1) == b"A" { -1 } else { 1 });
            }
            (b"QTY", Section::Lines) => {
                let quantity = amount();
                if self.line.quantity.is_none() {
                    self.line.quantity = quantity.clone();
                }
                self.quantities.add(self.section, values.code(1), quantity, 1);
            }
            (b"PRI", Section::Lines) if self.line.price.is_none() => self.line.price = amount(),
            (b"CNT", _) if values.code(1) == b"1" => {
                self.quantities.add(Section::Summary, b"CNT", amount(), 1)
            }
            (b"MOA", _) => self.add_money(values.code(1), amount()),
            _ => {}
        }
    }

    fn add_money(&mut self, qualifier: &[u8], amount: Option<Amount>) {
        if matches!(qualifier, LINE_AMOUNT | GOODS_AMOUNT) && self.line.amount.is_none() {
            self.line.amount = amount.clone();
        }
        match self.charge_sign.take_if(|_| matches!(qualifier, b"8" | b"23" | b"204")) {
            Some(sign) => self.add_charge(amount, sign),
            None => self.money.add(self.section, qualifier, amount, 1),
        }
    }

    /// Some senders give an allowance a minus, which changes nothing.
    fn add_charge(&mut self, amount: Option<Amount>, sign: i128) {
        let is_negative = amount.as_ref().is_some_and(|amount| amount.original() < 0);
        let section =
            if self.section == Section::Summary { Section::Summary } else { Section::Heading };
        self.money.add(section, CHARGES, amount, if is_negative { 1 } else { sign });
    }

    /// Links the line's amount to its quantity and price, if it is their product within half a cent.
    fn end_line(&mut self) {
        let OpenLine { quantity: Some(quantity), price: Some(price), amount: Some(amount) } =
            mem::take(&mut self.line)
        else {
            return;
        };
        let difference = product(quantity.original(), price.original()) - amount.original();
        if difference.abs() <= ONE / 200 && !quantity.is_dropped() && !price.is_dropped() {
            quantity.add_product_to(&price, &amount);
        }
    }

    pub fn finish(mut self) {
        self.end_line();
        self.money.link_totals(LINE_AMOUNT);
        self.quantities.link_totals(b"sum");
    }
}
