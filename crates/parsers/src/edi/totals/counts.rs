//! The control totals of line items: CTT in X12, and CNT in EDIFACT.

use recordmill_core::{Code, Format, counted};
use recordmill_definitions::edi::counted_tag;
use recordmill_definitions::schema::pack_tag;

use super::amount::Amount;
use super::deferred::{DeferredRole, DeferredSegments};
use super::{Segment, Stated, TotalFaults};

/// A hash total keeps the last ten digits of its sum.
const HASH_MODULUS: u64 = 10_000_000_000;

/// No tag is packed as this.
const NO_TAG: u32 = u32::MAX;
/// The qualifiers after this many get no sum of their own.
const MAX_QUALIFIERS: usize = 20;

/// Whether the packed tag is that of a segment which states a count.
#[inline(always)]
pub fn states_count(tag: u32) -> bool {
    tag == pack_tag(b"CNT") || tag == pack_tag(b"CTT")
}

/// Counts the line items of the open message. Their values are read only if a total needs them.
pub struct CountCheck {
    /// The packed tags of a line item and of a quantity.
    line_tag: u32,
    quantity_tag: u32,
    lines: u64,
    /// In EDIFACT, the depth of the open line item's own segments. It is 0 if none is open.
    depth_in_line: usize,
    line_has_quantity: bool,
    deferred: DeferredSegments,
    /// Absent if the message has no count to check.
    sums: Option<LineSums>,
}

enum LineSums {
    X12(CttSums),
    Edifact(CntSums),
}

impl Default for CountCheck {
    fn default() -> Self {
        Self {
            line_tag: NO_TAG,
            quantity_tag: NO_TAG,
            lines: 0,
            depth_in_line: 0,
            line_has_quantity: false,
            deferred: DeferredSegments::default(),
            sums: None,
        }
    }
}

impl CountCheck {
    pub fn begin(&mut self, format: Format, message_type: &str) {
        self.finish();
        if format == Format::Edifact {
            self.line_tag = pack_tag(b"LIN");
            self.quantity_tag = pack_tag(b"QTY");
            self.sums = Some(LineSums::Edifact(CntSums::new(message_type)));
        } else if let Some(sums) = CttSums::new(message_type) {
            self.line_tag = pack_tag(sums.line_tag.as_bytes());
            self.quantity_tag = sums.quantity_tag.map_or(NO_TAG, |tag| pack_tag(tag.as_bytes()));
            self.sums = Some(LineSums::X12(sums));
        }
    }

    pub fn finish(&mut self) {
        self.line_tag = NO_TAG;
        self.quantity_tag = NO_TAG;
        self.lines = 0;
        self.depth_in_line = 0;
        self.deferred.clear();
        self.sums = None;
    }

    /// Whether [`Self::add`] does anything with such a segment.
    #[inline(always)]
    pub fn wants(&self, tag: u32, depth: usize) -> bool {
        (tag == self.line_tag) | (tag == self.quantity_tag) | (depth < self.depth_in_line)
    }

    #[inline(always)]
    pub fn add(&mut self, tag: u32, segment: &Segment<'_>) {
        if tag == self.line_tag {
            self.lines += 1;
        }
        match self.sums {
            Some(LineSums::Edifact(_)) => self.add_edifact(tag, segment),
            Some(LineSums::X12(_)) if tag == self.quantity_tag => {
                self.deferred.push(DeferredRole::Quantity, segment)
            }
            Some(LineSums::X12(_)) | None => {}
        }
        if self.deferred.is_full() {
            self.read_deferred(*segment);
        }
    }

    /// Only a QTY that stands directly in a line item counts.
    #[inline(always)]
    fn add_edifact(&mut self, tag: u32, segment: &Segment<'_>) {
        if tag == self.line_tag {
            self.depth_in_line = segment.depth + 1;
            self.line_has_quantity = false;
            self.deferred.push(DeferredRole::Line, segment);
        } else if segment.depth < self.depth_in_line {
            self.depth_in_line = 0;
        } else if tag == self.quantity_tag
            && segment.depth == self.depth_in_line
            && segment.depth > 0
        {
            let role = if self.line_has_quantity {
                DeferredRole::Quantity
            } else {
                DeferredRole::FirstQuantityOfLine
            };
            self.line_has_quantity = true;
            self.deferred.push(role, segment);
        }
    }

    #[cold]
    fn read_deferred(&mut self, latest: Segment<'_>) {
        self.deferred.drain(&latest, |role, segment| match &mut self.sums {
            Some(LineSums::X12(sums)) => sums.add_quantity(segment),
            Some(LineSums::Edifact(sums)) => sums.add(role, segment),
            None => {}
        });
    }

    /// Checks the segment if it states a count.
    #[inline]
    pub fn check(&mut self, segment: &Segment<'_>, faults: &mut TotalFaults) {
        let lines = self.lines;
        let needs_values = match (&self.sums, segment.tag) {
            (Some(LineSums::X12(_)), b"CTT") => segment.amount(2).is_some(),
            // In some messages, a CNT stands before the lines or inside a group, and counts other things.
            (Some(LineSums::Edifact(sums)), b"CNT")
                if segment.depth == 0 && (lines > 0 || sums.needs_lines) =>
            {
                let total = segment.component_amount(1, 2);
                segment.is(1, &["1"])
                    || total.is_some_and(|total| total.differs_from(Amount::whole(lines)))
            }
            _ => return,
        };
        if needs_values {
            self.read_deferred(*segment);
        }
        match &self.sums {
            Some(LineSums::X12(sums)) => sums.check(lines, segment, faults),
            Some(LineSums::Edifact(sums)) if needs_values => sums.check(lines, segment, faults),
            Some(LineSums::Edifact(_)) | None => {}
        }
    }
}

struct CttSums {
    line_tag: &'static str,
    /// The segment whose second element CTT02 adds up, if the standard names one.
    quantity_tag: Option<&'static str>,
    quantities: Amount,
    hash: u64,
}

impl CttSums {
    fn new(message_type: &str) -> Option<Self> {
        let line_tag = counted_tag(message_type.as_bytes())?;
        let quantity_tag = match message_type {
            "810" | "850" | "855" => Some(line_tag),
            "856" => Some("SN1"),
            _ => None,
        };
        Some(Self { line_tag, quantity_tag, quantities: Amount::ZERO, hash: 0 })
    }

    fn add_quantity(&mut self, segment: &Segment<'_>) {
        segment.with_value(2, 1, |quantity| {
            if !quantity.is_empty() {
                self.quantities += Amount::parse(quantity);
                self.hash = (self.hash + last_digits(quantity)) % HASH_MODULUS;
            }
        });
    }

    fn check(&self, lines: u64, segment: &Segment<'_>, faults: &mut TotalFaults) {
        if let Some(count) = segment.amount(1)
            && count.differs_from(Amount::whole(lines))
        {
            let lines = counted(lines, &format!("{} segment", self.line_tag));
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

fn last_digits(value: &[u8]) -> u64 {
    let digits = value.iter().filter(|byte| byte.is_ascii_digit());
    digits.fold(0, |number, digit| (10 * number + u64::from(digit - b'0')) % HASH_MODULUS)
}

/// Guides differ on whether sub-lines count, and on which of a line's quantities do. So a total is
/// wrong only if it fits none of those readings.
#[derive(Default)]
struct CntSums {
    /// Whether this type of message always has LIN segments, so that CNT is checked even if none came.
    needs_lines: bool,
    sub_lines: u64,
    first_quantities: Amount,
    all_quantities: Amount,
    quantities_by_qualifier: Vec<(String, Amount)>,
}

impl CntSums {
    fn new(message_type: &str) -> Self {
        let needs_lines =
            ["DESADV", "INVOIC", "ORDCHG", "ORDERS", "ORDRSP"].contains(&message_type);
        Self { needs_lines, ..Self::default() }
    }

    fn add(&mut self, role: DeferredRole, segment: &Segment<'_>) {
        match role {
            // LIN04 has a value only in a sub-line.
            DeferredRole::Line => self.sub_lines += u64::from(!segment.is(4, &[""])),
            DeferredRole::FirstQuantityOfLine => {
                let quantity = self.add_quantity(segment);
                self.first_quantities += quantity;
            }
            DeferredRole::Quantity => _ = self.add_quantity(segment),
        }
    }

    /// Returns the segment's quantity.
    fn add_quantity(&mut self, segment: &Segment<'_>) -> Amount {
        let quantity = segment.component_amount(1, 2).unwrap_or_default();
        self.all_quantities += quantity;
        let sums = &mut self.quantities_by_qualifier;
        if let Some((_, sum)) = sums.iter_mut().find(|(code, _)| segment.is(1, &[code])) {
            *sum += quantity;
        } else if sums.len() < MAX_QUALIFIERS {
            sums.push((segment.text(1), quantity));
        }
        quantity
    }

    fn check(&self, lines: u64, segment: &Segment<'_>, faults: &mut TotalFaults) {
        let Some(total) = segment.component_amount(1, 2) else { return };
        let stated = Stated::new(total, "CNT01_2", segment);
        if segment.is(1, &["2"]) {
            let counts = [lines, lines - self.sub_lines];
            if counts.into_iter().all(|count| total.differs_from(Amount::whole(count))) {
                let lines = counted(lines, "LIN segment");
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
