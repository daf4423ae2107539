//! The control totals of line items: CTT in X12, and CNT in EDIFACT.

use recordmill_core::{Code, counted, same_bytes};
use recordmill_definitions::edi::counted_tag;

use super::amount::Amount;
use super::{Check, Segment, Stated, TotalFaults};

/// A hash total keeps the last ten digits of its sum.
const HASH_MODULUS: u64 = 10_000_000_000;

pub struct CttCheck {
    line_tag: &'static str,
    /// The segment whose second element CTT02 adds up, if the standard names one.
    quantity_tag: Option<&'static str>,
    lines: u64,
    quantities: Amount,
    hash: u64,
}

impl CttCheck {
    pub fn new(message_type: &str) -> Option<Self> {
        let line_tag = counted_tag(message_type.as_bytes())?;
        let quantity_tag = match message_type {
            "810" | "850" | "855" => Some(line_tag),
            "856" => Some("SN1"),
            _ => None,
        };
        Some(Self { line_tag, quantity_tag, lines: 0, quantities: Amount::ZERO, hash: 0 })
    }

    fn add_quantity(&mut self, quantity: &[u8]) {
        if !quantity.is_empty() {
            self.quantities += Amount::parse(quantity);
            self.hash = (self.hash + last_digits(quantity)) % HASH_MODULUS;
        }
    }

    fn check(&self, segment: &Segment<'_>, faults: &mut TotalFaults) {
        if let Some(count) = segment.amount(1)
            && count.differs_from(Amount::whole(self.lines))
        {
            let lines = counted(self.lines, &format!("{} segment", self.line_tag));
            let message = format!("CTT01 says {count}, the message has {lines}");
            faults.push(Stated::new(count, "CTT01", segment).fault(Code::TotalCount, message));
        }
        // The standard leaves decimal points and signs out of the hash. Many senders just add up.
        if let (Some(stated), Some(tag)) = (segment.amount(2), self.quantity_tag)
            && stated.differs_from(Amount::whole(self.hash))
            && stated.differs_from(self.quantities)
        {
            let message =
                format!("CTT02 says {stated}, the hash total of {tag}02 is {}", self.hash);
            faults.push(Stated::new(stated, "CTT02", segment).fault(Code::TotalQuantity, message));
        }
    }
}

impl Check for CttCheck {
    fn take(&mut self, segment: &Segment<'_>, faults: &mut TotalFaults) {
        if same_bytes(segment.tag, self.line_tag.as_bytes()) {
            self.lines += 1;
        }
        if self.quantity_tag.is_some_and(|tag| same_bytes(tag.as_bytes(), segment.tag)) {
            segment.with_value(2, 1, |quantity| self.add_quantity(quantity));
        } else if segment.tag == b"CTT" {
            self.check(segment, faults);
        }
    }
}

fn last_digits(value: &[u8]) -> u64 {
    let digits = value.iter().filter(|byte| byte.is_ascii_digit());
    digits.fold(0, |number, digit| (10 * number + u64::from(digit - b'0')) % HASH_MODULUS)
}

/// Guides differ on whether sub-lines count, and on which of a line's quantities do. So a total is
/// wrong only if it fits none of those readings.
#[derive(Default)]
pub struct CntCheck {
    lines: u64,
    sub_lines: u64,
    /// The depth of the open line item.
    line_depth: Option<usize>,
    has_quantity: bool,
    /// Whether this type of message always has LIN segments, so that CNT is checked even if none came.
    needs_lines: bool,
    first_quantities: Amount,
    all_quantities: Amount,
    quantities_by_qualifier: Vec<(String, Amount)>,
}

impl CntCheck {
    /// The qualifiers after this many get no sum of their own.
    const MAX_QUALIFIERS: usize = 20;

    pub fn new(message_type: &str) -> Self {
        let needs_lines =
            ["DESADV", "INVOIC", "ORDCHG", "ORDERS", "ORDRSP"].contains(&message_type);
        Self { needs_lines, ..Self::default() }
    }

    fn add_quantity(&mut self, segment: &Segment<'_>) {
        let quantity = segment.component_amount(1, 2).unwrap_or_default();
        self.all_quantities += quantity;
        if !self.has_quantity {
            self.has_quantity = true;
            self.first_quantities += quantity;
        }
        let sums = &mut self.quantities_by_qualifier;
        if let Some((_, sum)) = sums.iter_mut().find(|(code, _)| segment.is(1, &[code])) {
            *sum += quantity;
        } else if sums.len() < Self::MAX_QUALIFIERS {
            sums.push((segment.text(1), quantity));
        }
    }

    fn check(&self, segment: &Segment<'_>, faults: &mut TotalFaults) {
        let Some(total) = segment.component_amount(1, 2) else { return };
        let stated = Stated::new(total, "CNT01_2", segment);
        if segment.is(1, &["2"]) {
            let counts = [self.lines, self.lines - self.sub_lines];
            if counts.into_iter().all(|count| total.differs_from(Amount::whole(count))) {
                let lines = counted(self.lines, "LIN segment");
                let message = format!("CNT says {total} line items, the message has {lines}");
                faults.push(stated.fault(Code::TotalCount, message));
            }
        } else if segment.is(1, &["1"]) && !self.quantities_by_qualifier.is_empty() {
            let by_qualifier = self.quantities_by_qualifier.iter().map(|(_, sum)| *sum);
            let mut sums = by_qualifier.chain([self.first_quantities, self.all_quantities]);
            if sums.all(|sum| total.differs_from(sum)) {
                let sum = self.first_quantities;
                let message = format!("CNT says {total}, the lines' quantities add up to {sum}");
                faults.push(stated.fault(Code::TotalQuantity, message));
            }
        }
    }
}

impl Check for CntCheck {
    fn take(&mut self, segment: &Segment<'_>, faults: &mut TotalFaults) {
        if self.line_depth.is_some_and(|depth| segment.depth <= depth) {
            self.line_depth = None;
        }
        match segment.tag {
            b"LIN" => {
                self.lines += 1;
                // LIN04 has a value only in a sub-line.
                if !segment.is(4, &[""]) {
                    self.sub_lines += 1;
                }
                self.line_depth = Some(segment.depth);
                self.has_quantity = false;
            }
            b"QTY" if self.line_depth.is_some_and(|depth| segment.depth == depth + 1) => {
                self.add_quantity(segment);
            }
            // In some messages, a CNT stands before the lines or inside a group, and counts other things.
            b"CNT" if segment.depth == 0 && (self.lines > 0 || self.needs_lines) => {
                self.check(segment, faults)
            }
            _ => {}
        }
    }
}
