//! The balancing of an 837. A claim's charge is that of its service lines. Where other payers have
//! dealt with it, their payments and adjustments must account for each line, and for the claim.

use recordmill_core::{Code, quoted};

use super::amount::Amount;
use super::{Check, Segment, Stated, TotalFaults};

/// The guides allow ten other payers for a claim, and fifteen decisions for a line.
const MAX_PAYERS: usize = 100;

/// What another payer has done with the claim.
#[derive(Default)]
struct OtherPayer {
    id: String,
    paid: Option<Stated>,
    claim_adjustments: Amount,
    paid_for_lines: Option<Amount>,
}

/// What another payer has done with one line.
struct LineDecision {
    payer_id: String,
    paid: Stated,
    adjustments: Amount,
}

struct OpenLine {
    charged: Amount,
    decisions: Vec<LineDecision>,
    /// The index of the decision that a CAS belongs to.
    latest: Option<usize>,
}

struct OpenClaim {
    id: String,
    charged: Stated,
    charged_for_lines: Option<Amount>,
    payers: Vec<OtherPayer>,
    line: Option<OpenLine>,
}

impl OpenClaim {
    fn take(&mut self, segment: &Segment<'_>, faults: &mut TotalFaults) {
        let Some(line) = &mut self.line else { return self.take_before_lines(segment) };
        match segment.tag {
            b"SV1" | b"SV2" | b"SV3" => {
                let element = if segment.tag == b"SV2" { 3 } else { 2 };
                line.charged = segment.amount(element).unwrap_or_default();
            }
            b"SVD" => line.add_decision(segment),
            b"CAS" => {
                if let Some(index) = line.latest {
                    line.decisions[index].adjustments += segment.adjustments();
                }
            }
            b"LX" => self.end_line(faults),
            _ => {}
        }
    }

    fn take_before_lines(&mut self, segment: &Segment<'_>) {
        if segment.tag == b"SBR" && self.payers.len() < MAX_PAYERS {
            self.payers.push(OtherPayer::default());
        }
        let Some(payer) = self.payers.last_mut() else { return };
        match segment.tag {
            b"CAS" => payer.claim_adjustments += segment.adjustments(),
            b"AMT" if segment.is(1, &["D"]) => {
                payer.paid = segment.amount(2).map(|paid| Stated::new(paid, "AMT02", segment));
            }
            b"NM1" if segment.is(1, &["PR"]) => payer.id = segment.text(9),
            _ => {}
        }
    }

    fn end_line(&mut self, faults: &mut TotalFaults) {
        let Some(line) = self.line.take() else { return };
        *self.charged_for_lines.get_or_insert_default() += line.charged;
        for LineDecision { payer_id, paid, adjustments } in line.decisions {
            let is_only_payer = self.payers.len() == 1;
            let mut payers =
                self.payers.iter_mut().filter(|payer| is_only_payer || payer.id == payer_id);
            match (payers.next(), payers.next()) {
                // Two plans of one payer have the same identifier, and each may account for the line.
                (Some(_), Some(_))
                    if !(paid.amount + adjustments).differs_from(line.charged + line.charged) =>
                {
                    continue;
                }
                (Some(payer), None) => *payer.paid_for_lines.get_or_insert_default() += paid.amount,
                (Some(_), Some(_)) | (None, _) => {}
            }
            let expected = line.charged - adjustments;
            if paid.amount.differs_from(expected) {
                let message = format!(
                    "in claim {}, payer {} has paid {} for a service, but its charge of {} less adjustments of {} is {}",
                    quoted(&self.id),
                    quoted(&payer_id),
                    paid.amount.as_money(),
                    line.charged.as_money(),
                    adjustments.as_money(),
                    expected.as_money()
                );
                faults.push(paid.fault(Code::BalanceLine, message));
            }
        }
    }

    fn finish(mut self, faults: &mut TotalFaults) {
        self.end_line(faults);
        if let Some(lines) = self.charged_for_lines
            && self.charged.amount.differs_from(lines)
        {
            let id = quoted(&self.id);
            let charged = self.charged.amount.as_money();
            let message = format!(
                "claim {id} charges {charged}, its services add up to {}",
                lines.as_money()
            );
            faults.push(self.charged.fault(Code::BalanceClaim, message));
        }
        for payer in &self.payers {
            let (Some(paid), Some(lines)) = (payer.paid, payer.paid_for_lines) else { continue };
            let expected = lines - payer.claim_adjustments;
            if paid.amount.differs_from(expected) {
                let message = format!(
                    "payer {} has paid {} for claim {}, but {} paid for its services less adjustments of {} is {}",
                    quoted(&payer.id),
                    paid.amount.as_money(),
                    quoted(&self.id),
                    lines.as_money(),
                    payer.claim_adjustments.as_money(),
                    expected.as_money()
                );
                faults.push(paid.fault(Code::BalancePayment, message));
            }
        }
    }
}

impl OpenLine {
    /// A payer that has unbundled the line has several SVD segments, which balance together.
    fn add_decision(&mut self, segment: &Segment<'_>) {
        let payer_id = segment.text(1);
        let paid = segment.amount(2).unwrap_or(Amount::UNKNOWN);
        self.latest = self.decisions.iter().position(|known| known.payer_id == payer_id);
        if let Some(index) = self.latest {
            self.decisions[index].paid.amount += paid;
        } else if self.decisions.len() < MAX_PAYERS {
            self.latest = Some(self.decisions.len());
            let paid = Stated::new(paid, "SVD02", segment);
            self.decisions.push(LineDecision { payer_id, paid, adjustments: Amount::ZERO });
        }
    }
}

#[derive(Default)]
pub struct ClaimBalance {
    claim: Option<OpenClaim>,
}

impl Check for ClaimBalance {
    fn take(&mut self, segment: &Segment<'_>, faults: &mut TotalFaults) {
        if matches!(segment.tag, b"CLM" | b"HL") {
            self.finish(faults);
        }
        if segment.tag == b"CLM" {
            let charged = segment.amount(2).unwrap_or(Amount::UNKNOWN);
            self.claim = Some(OpenClaim {
                id: segment.text(1),
                charged: Stated::new(charged, "CLM02", segment),
                charged_for_lines: None,
                payers: Vec::new(),
                line: None,
            });
        }
        let Some(claim) = &mut self.claim else { return };
        claim.take(segment, faults);
        if segment.tag == b"LX" {
            claim.line =
                Some(OpenLine { charged: Amount::UNKNOWN, decisions: Vec::new(), latest: None });
        }
    }

    fn finish(&mut self, faults: &mut TotalFaults) {
        if let Some(claim) = self.claim.take() {
            claim.finish(faults);
        }
    }
}
