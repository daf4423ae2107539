//! Says which amounts of a message go into which totals.

use recordmill_core::Span;
use recordmill_definitions::edi::{ElementPosition, HeaderSpec};

use super::claims::{Claims, Remittance};
use super::invoices::Invoice;
use super::values::{Decimals, SegmentValues};
use crate::redact::amounts::Amount;

/// Makes the amount for the value at this place of the segment, if that is a number.
pub type AmountMaker<'a> = dyn FnMut(ElementPosition, Span, Decimals) -> Option<Amount> + 'a;

/// A segment whose amounts can be taken, each only once.
pub struct AmountSegment<'a> {
    pub values: SegmentValues<'a>,
    pub make_amount: &'a mut AmountMaker<'a>,
}

impl<'a> AmountSegment<'a> {
    pub fn tag(&self) -> &'a [u8] {
        self.values.segment.tag
    }

    pub fn amount(&mut self, element: usize) -> Option<Amount> {
        self.component_amount(element, 1, Decimals::Written)
    }

    pub fn component_amount(
        &mut self,
        element: usize,
        component: usize,
        decimals: Decimals,
    ) -> Option<Amount> {
        let (position, span) = self.values.span(element, component)?;
        (self.make_amount)(position, span, decimals)
    }

    /// The amounts in every `step`th element from `first` on.
    pub fn amounts(&mut self, first: usize, step: usize) -> Vec<Amount> {
        let is_wanted = |position: &ElementPosition| {
            let is_whole = position.component == 0 && position.repetition == 0;
            is_whole && position.element >= first && (position.element - first).is_multiple_of(step)
        };
        let spans = self.values.spans().filter(|(position, _)| is_wanted(position));
        spans
            .filter_map(|(position, span)| (self.make_amount)(position, span, Decimals::Written))
            .collect()
    }
}

/// Makes `part` a part of `total`, if the message has both.
pub fn link(part: &Option<Amount>, total: &Option<Amount>, factor: i128) {
    if let (Some(part), Some(total)) = (part, total) {
        part.add_to(total, factor);
    }
}

pub enum MessageTotals {
    Remittance(Remittance),
    Claims(Claims),
    Other(Box<Invoice>),
}

impl MessageTotals {
    pub fn new(header: SegmentValues<'_>, spec: HeaderSpec) -> Self {
        match header.code(spec.subject) {
            b"835" => Self::Remittance(Remittance::default()),
            b"837" => Self::Claims(Claims::default()),
            _ if header.segment.tag == b"ST" => Self::Other(Invoice::x12().into()),
            _ => Self::Other(Invoice::edifact().into()),
        }
    }

    pub fn take(&mut self, segment: &mut AmountSegment<'_>) {
        match self {
            Self::Remittance(remittance) => remittance.take(segment),
            Self::Claims(claims) => claims.take(segment),
            Self::Other(invoice) => invoice.take(segment),
        }
    }

    pub fn finish(self) {
        if let Self::Other(invoice) = self {
            invoice.finish();
        }
    }
}
