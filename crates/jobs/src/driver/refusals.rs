//! Finds the messages that an answer must reject again, although today's profile would take them.
//!
//! A resend of the same bytes is answered and not loaded. A replay of one stranger answers its
//! whole interchange. Neither may accept a message that only an earlier profile has rejected.

use recordmill_core::Code;

use super::attempt::Attempt;
use crate::error::JobResult;
use crate::journal::Journal;
use crate::screening::{Disposition, RejectMatcher, ScreenedMessage};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Refusal {
    NoRoute,
    Syntax,
}

pub(super) struct EarlierRefusals<'a> {
    journal: &'a Journal,
    rejects: RejectMatcher,
    /// What the screening calls the messages that this attempt does not load.
    left_out: Disposition,
}

impl<'a> EarlierRefusals<'a> {
    pub fn of(journal: &'a Journal, attempt: &Attempt<'_>) -> JobResult<Self> {
        let has_ended = attempt.run.state.has_ended_well();
        let mut rejects = Vec::new();
        if has_ended || attempt.rejects.is_some() {
            rejects = journal.undelivered_rejects(&attempt.run.content_hash)?;
            rejects.retain(|reject| is_told_in_answer(&reject.code));
        }
        let left_out = if has_ended { Disposition::Deliver } else { Disposition::Unwanted };
        Ok(Self { journal, rejects: RejectMatcher::new(rejects), left_out })
    }

    pub fn find(&self, message: &ScreenedMessage) -> JobResult<Option<Refusal>> {
        let reject = self.rejects.covering(message.file, message.place.start);
        let Some(reject) = reject.filter(|_| message.disposition == self.left_out) else {
            return Ok(None);
        };
        // A dismissed message may since have come in another input.
        if let Some(identity) = message.identity
            && self.journal.earlier_delivery(identity.fingerprint, 0)?.is_some()
        {
            return Ok(None);
        }
        let is_stranger = reject.code == Code::RouteNone.name();
        Ok(Some(if is_stranger { Refusal::NoRoute } else { Refusal::Syntax }))
    }
}

/// Whether an acknowledgement rejects a message for this code. It accepts what fails later, as in a mapping.
fn is_told_in_answer(code: &str) -> bool {
    const FAMILIES: [&str; 6] = ["route.", "edifact.", "x12.", "schema.", "encoding.", "limit."];
    code != Code::SchemaRule.name() && FAMILIES.iter().any(|family| code.starts_with(family))
}
