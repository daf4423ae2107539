//! The amounts of an 835 and an 837. A charge is taken as the total of what is paid and what is
//! adjusted, so that a payment of nothing leaves the others free to change.

use super::totals::{AmountSegment, link};
use crate::redact::amounts::Amount;

/// The guides allow ten other payers, and a few dozen adjustments.
const MAX_REMEMBERED: usize = 100;

#[derive(Default)]
pub struct Remittance {
    payment: Option<Amount>,
    /// A debit is stated without its sign.
    payment_sign: i128,
    claim_charge: Option<Amount>,
    claim_payment: Option<Amount>,
    /// The adjustments of the claim itself, which wait for its first service line.
    claim_adjustments: Vec<Amount>,
    line_charge: Option<Amount>,
    is_in_line: bool,
}

impl Remittance {
    pub fn take(&mut self, segment: &mut AmountSegment<'_>) {
        match segment.tag() {
            b"BPR" => {
                self.payment = segment.amount(2);
                self.payment_sign = if segment.values.code(3) == b"D" { -1 } else { 1 };
            }
            b"CLP" => {
                self.end_claim();
                self.claim_charge = segment.amount(3);
                self.claim_payment = segment.amount(4);
                link(&self.claim_payment, &self.claim_charge, 1);
                link(&self.claim_payment, &self.payment, self.payment_sign);
            }
            b"SVC" => {
                self.is_in_line = true;
                self.line_charge = segment.amount(2);
                let paid = segment.amount(3);
                link(&paid, &self.line_charge, 1);
                link(&paid, &self.claim_payment, 1);
                // The claim's charge is that of its lines, so its own adjustments lower its payment.
                for adjustment in self.claim_adjustments.drain(..) {
                    link(&Some(adjustment), &self.claim_payment, -1);
                }
            }
            b"CAS" => {
                for adjustment in segment.amounts(3, 3) {
                    if !self.is_in_line && self.claim_adjustments.len() < MAX_REMEMBERED {
                        self.claim_adjustments.push(adjustment.clone());
                    }
                    let adjustment = Some(adjustment);
                    link(&adjustment, &self.line_charge, 1);
                    link(&adjustment, &self.claim_charge, 1);
                }
            }
            b"LX" => self.end_claim(),
            b"PLB" => {
                self.end_claim();
                for adjustment in segment.amounts(4, 2) {
                    link(&Some(adjustment), &self.payment, -self.payment_sign);
                }
            }
            _ => {}
        }
    }

    fn end_claim(&mut self) {
        *self = Self {
            payment: self.payment.take(),
            payment_sign: self.payment_sign,
            ..Self::default()
        };
    }
}

/// What another payer has done with the claim.
#[derive(Default)]
struct OtherPayer {
    id: Vec<u8>,
    paid: Option<Amount>,
    /// The adjustments of the claim itself, which wait for the payer's first decision on a line.
    adjustments: Vec<Amount>,
}

#[derive(Default)]
struct ServiceLine {
    charge: Option<Amount>,
    /// The payer whose decision makes up the charge.
    first_payer: Option<Vec<u8>>,
    /// What a later payer has paid, which is what its adjustments leave of the charge.
    later_payment: Option<Amount>,
}

#[derive(Default)]
pub struct Claims {
    charge: Option<Amount>,
    payers: Vec<OtherPayer>,
    line: Option<ServiceLine>,
}

impl Claims {
    pub fn take(&mut self, segment: &mut AmountSegment<'_>) {
        match (segment.tag(), &mut self.line, self.payers.last_mut()) {
            (b"HL", _, _) => *self = Self::default(),
            (b"CLM", _, _) => *self = Self { charge: segment.amount(2), ..Self::default() },
            (b"LX", _, _) => self.line = Some(ServiceLine::default()),
            (tag @ (b"SV1" | b"SV2" | b"SV3"), Some(line), _) => {
                line.charge = segment.amount(if tag == b"SV2" { 3 } else { 2 });
                link(&line.charge, &self.charge, 1);
            }
            (b"SVD", Some(_), _) => self.take_decision(segment),
            (b"CAS", Some(line), _) if line.first_payer.is_some() => {
                for adjustment in segment.amounts(3, 3) {
                    match &line.later_payment {
                        Some(payment) => adjustment.add_to(payment, -1),
                        None => link(&Some(adjustment), &line.charge, 1),
                    }
                }
            }
            (b"SBR", None, _) if self.charge.is_some() => {
                self.payers.truncate(MAX_REMEMBERED);
                self.payers.push(OtherPayer::default());
            }
            (b"CAS", None, Some(payer)) if payer.adjustments.len() < MAX_REMEMBERED => {
                payer.adjustments.extend(segment.amounts(3, 3));
            }
            (b"AMT", None, Some(payer)) if segment.values.code(1) == b"D" => {
                payer.paid = segment.amount(2)
            }
            (b"NM1", None, Some(payer)) if segment.values.code(1) == b"PR" => {
                payer.id = segment.values.code(9).into()
            }
            _ => {}
        }
    }

    fn take_decision(&mut self, segment: &mut AmountSegment<'_>) {
        let Some(line) = &mut self.line else { return };
        let payer_id = segment.values.code(1);
        let paid = segment.amount(2);
        if line.first_payer.get_or_insert(payer_id.into()) == payer_id {
            line.later_payment = None;
            link(&paid, &line.charge, 1);
        } else {
            link(&line.charge, &paid, 1);
            line.later_payment = paid.clone();
        }
        let is_only_payer = self.payers.len() == 1;
        if let Some(payer) =
            self.payers.iter_mut().find(|payer| is_only_payer || payer.id == payer_id)
        {
            link(&paid, &payer.paid, 1);
            for adjustment in payer.adjustments.drain(..) {
                link(&Some(adjustment), &payer.paid, -1);
            }
        }
    }
}
