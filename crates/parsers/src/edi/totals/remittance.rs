//! The balancing of an 835. What is paid is what was charged, less all adjustments: for each service
//! line, for each claim, and for the whole payment.

use recordmill_core::{Code, quoted};

use super::amount::Amount;
use super::{Check, Segment, Stated, TotalFaults};

/// A claim or a service line that is open.
struct Item {
    charged: Amount,
    paid: Stated,
    adjustments: Amount,
}

impl Item {
    /// `charged` is the number of the element with the charge. The next element has what is paid,
    /// and `paid` is its key.
    fn new(segment: &Segment<'_>, charged: usize, paid: &'static str) -> Self {
        let amount = |element| segment.amount(element).unwrap_or(Amount::UNKNOWN);
        let paid = Stated::new(amount(charged + 1), paid, segment);
        Self { charged: amount(charged), paid, adjustments: Amount::ZERO }
    }

    /// `name` is called only for a fault.
    fn check(self, code: Code, name: impl FnOnce() -> String, faults: &mut TotalFaults) {
        let expected = self.charged - self.adjustments;
        if self.paid.amount.differs_from(expected) {
            let message = format!(
                "{} is paid {}, but its charge of {} less adjustments of {} is {}",
                name(),
                self.paid.amount.as_money(),
                self.charged.as_money(),
                self.adjustments.as_money(),
                expected.as_money()
            );
            faults.push(self.paid.fault(code, message));
        }
    }
}

#[derive(Default)]
pub struct RemittanceBalance {
    payment: Option<Stated>,
    paid_for_claims: Amount,
    provider_adjustments: Amount,
    claim_id: String,
    claim: Option<Item>,
    line: Option<Item>,
}

impl RemittanceBalance {
    fn end_line(&mut self, faults: &mut TotalFaults) {
        let Some(line) = self.line.take() else { return };
        let position = line.paid.position;
        let name =
            || format!("the service at segment {position} of claim {}", quoted(&self.claim_id));
        line.check(Code::BalanceLine, name, faults);
    }

    fn end_claim(&mut self, faults: &mut TotalFaults) {
        self.end_line(faults);
        let Some(claim) = self.claim.take() else { return };
        self.paid_for_claims += claim.paid.amount;
        claim.check(Code::BalanceClaim, || format!("claim {}", quoted(&self.claim_id)), faults);
    }
}

impl Check for RemittanceBalance {
    fn take(&mut self, segment: &Segment<'_>, faults: &mut TotalFaults) {
        match segment.tag {
            b"BPR" => {
                let amount = segment.amount(2).unwrap_or(Amount::UNKNOWN);
                let signed = if segment.is(3, &["D"]) { -amount } else { amount };
                self.payment = Some(Stated::new(signed, "BPR02", segment));
            }
            b"CLP" => {
                self.end_claim(faults);
                self.claim_id = segment.text(1);
                self.claim = Some(Item::new(segment, 3, "CLP04"));
            }
            b"SVC" => {
                self.end_line(faults);
                self.line = Some(Item::new(segment, 2, "SVC03"));
            }
            b"CAS" => {
                let adjustments = segment.adjustments();
                for item in self.claim.iter_mut().chain(&mut self.line) {
                    item.adjustments += adjustments;
                }
            }
            b"LX" => self.end_claim(faults),
            b"PLB" => {
                self.end_claim(faults);
                let amounts = (4..=14).step_by(2).filter_map(|element| segment.amount(element));
                self.provider_adjustments += amounts.sum();
            }
            _ => {}
        }
    }

    fn finish(&mut self, faults: &mut TotalFaults) {
        self.end_claim(faults);
        let expected = self.paid_for_claims - self.provider_adjustments;
        if let Some(payment) = self.payment
            && payment.amount.differs_from(expected)
        {
            let message = format!(
                "the payment is {}, but {} paid for its claims less provider adjustments of {} is {}",
                payment.amount.as_money(),
                self.paid_for_claims.as_money(),
                self.provider_adjustments.as_money(),
                expected.as_money()
            );
            faults.push(payment.fault(Code::BalancePayment, message));
        }
    }
}
