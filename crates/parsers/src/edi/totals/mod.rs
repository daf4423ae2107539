//! Checks the figures that a message states about itself: counts, an invoice's total, and the
//! balancing of claims and payments.
//!
//! Each check sees the segments in order and keeps only running sums, so it holds for a message of
//! any size. A sum with a value that is no number is unknown, and is not compared.

mod amount;
mod claims;
mod counts;
mod deferred;
mod invoic;
mod invoice_810;
mod invoice_parts;
mod remittance;

use std::cell::RefCell;

use recordmill_core::{Code, FaultDetail, Format, same_bytes};
use recordmill_definitions::edi::{ByteClass, Syntax};
use recordmill_definitions::schema::pack_tag;

use self::amount::Amount;
use self::claims::ClaimBalance;
use self::counts::CountCheck;
pub use self::counts::states_count;
use self::invoic::InvoicTotals;
use self::invoice_810::InvoiceTotal;
use self::remittance::RemittanceBalance;

/// The codes that these checks raise.
pub const TOTAL_CODES: [Code; 6] = [
    Code::TotalCount,
    Code::TotalQuantity,
    Code::TotalInvoice,
    Code::BalanceLine,
    Code::BalanceClaim,
    Code::BalancePayment,
];

pub type TotalFaults = Vec<(Code, FaultDetail)>;

/// A segment of the message.
#[derive(Clone, Copy)]
pub struct Segment<'a> {
    pub tag: &'a [u8],
    pub text: &'a [u8],
    pub syntax: &'a Syntax,
    pub position: u64,
    /// How many loops are open around it.
    pub depth: usize,
    /// Holds the value that is being read, so that reading one needs no allocation.
    pub buffer: &'a RefCell<Vec<u8>>,
}

impl Segment<'_> {
    fn with_value<T>(&self, element: usize, component: usize, take: impl FnOnce(&[u8]) -> T) -> T {
        if let Some(plain) = self.syntax.plain_value(self.text, element, component) {
            return take(plain.trim_ascii());
        }
        let mut value = self.buffer.borrow_mut();
        self.syntax.value(self.text, element, component, &mut value);
        take(value.trim_ascii())
    }

    fn text(&self, element: usize) -> String {
        self.component_text(element, 1)
    }

    fn component_text(&self, element: usize, component: usize) -> String {
        self.with_value(element, component, |value| String::from_utf8_lossy(value).into())
    }

    /// Whether an element's first component is one of these codes. An empty code stands for no value.
    fn is(&self, element: usize, codes: &[&str]) -> bool {
        self.with_value(element, 1, |value| {
            codes.iter().any(|code| same_bytes(code.as_bytes(), value))
        })
    }

    /// Returns nothing if the segment has no such value.
    fn component_amount(&self, element: usize, component: usize) -> Option<Amount> {
        self.with_value(element, component, |value| {
            (!value.is_empty()).then(|| Amount::parse(value))
        })
    }

    fn amount(&self, element: usize) -> Option<Amount> {
        self.component_amount(element, 1)
    }

    /// The sum of a CAS segment's adjustments, which stand in CAS03, CAS06 and so on to CAS18.
    fn adjustments(&self) -> Amount {
        // A segment has no more elements than delimiters, so a short one needs fewer reads.
        let separators =
            self.text.iter().filter(|&&byte| self.syntax.class(byte) != ByteClass::Text);
        let last = separators.count().min(18);
        (3..=last).step_by(3).filter_map(|element| self.amount(element)).sum()
    }
}

/// A figure that the message states, and where.
#[derive(Clone, Copy)]
struct Stated {
    amount: Amount,
    tag: &'static str,
    element: &'static str,
    position: u64,
}

impl Stated {
    /// `element` is a key such as `CLP04` or `MOA01_2`.
    fn new(amount: Amount, element: &'static str, segment: &Segment<'_>) -> Self {
        Self { amount, tag: &element[..segment.tag.len()], element, position: segment.position }
    }

    fn fault(self, code: Code, message: String) -> (Code, FaultDetail) {
        let detail = FaultDetail::from(message).segment(self.tag.as_bytes(), Some(self.position));
        (code, detail.element(self.element))
    }
}

/// A check of the amounts of one message.
trait Check: Send {
    /// Called for each segment after the message's header, in order.
    fn take(&mut self, segment: &Segment<'_>, faults: &mut TotalFaults);

    /// Called once, when the message ends.
    fn finish(&mut self, _faults: &mut TotalFaults) {}
}

/// The checks of the open message.
#[derive(Default)]
pub struct MessageTotals {
    counts: CountCheck,
    amounts: Option<Box<dyn Check>>,
}

impl MessageTotals {
    pub fn begin(&mut self, format: Format, message_type: &str) {
        self.counts.begin(format, message_type);
        self.amounts = match message_type {
            "810" => Some(Box::<InvoiceTotal>::default()),
            "835" => Some(Box::<RemittanceBalance>::default()),
            "837" => Some(Box::<ClaimBalance>::default()),
            "INVOIC" => Some(Box::<InvoicTotals>::default()),
            _ => None,
        };
    }

    /// Whether the checks need more of the message than its line items and their count.
    #[inline]
    pub fn reads_amounts(&self) -> bool {
        self.amounts.is_some()
    }

    /// Whether a segment with this packed tag, at this depth, must be passed to [`Self::take`].
    #[inline(always)]
    pub fn wants(&self, tag: u32, depth: usize) -> bool {
        self.reads_amounts() || self.affects_counts(tag, depth) || states_count(tag)
    }

    #[inline]
    pub fn take(&mut self, segment: &Segment<'_>, faults: &mut TotalFaults) {
        self.counts.add(pack_tag(segment.tag), segment);
        self.counts.check(segment, faults);
        if let Some(check) = &mut self.amounts {
            check.take(segment, faults);
        }
    }

    /// Whether the segment matters to the count of the line items and their quantities.
    #[inline(always)]
    pub fn affects_counts(&self, tag: u32, depth: usize) -> bool {
        self.counts.wants(tag, depth)
    }

    /// This is enough for a segment that states no count, unless amounts are read.
    #[inline(always)]
    pub fn add_to_counts(&mut self, tag: u32, segment: &Segment<'_>) {
        self.counts.add(tag, segment);
    }

    pub fn finish(&mut self, faults: &mut TotalFaults) {
        self.counts.finish();
        if let Some(mut check) = self.amounts.take() {
            check.finish(faults);
        }
    }
}
