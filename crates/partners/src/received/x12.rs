//! Reads a 997, a 999 or a TA1.

use std::mem;

use super::{AckOutcome, Segment, Subject, Verdict, reasons};

const REASON_KEYS: [&str; 8] = ["02", "03", "04", "05", "06", "07", "08", "09"];

#[derive(Default)]
pub(super) struct AckReader {
    /// The verdict on the group comes first. It is empty outside a 997 or 999.
    verdicts: Vec<Verdict>,
    /// The segment that the latest AK3 or IK3 names.
    faulty_tag: String,
    faulty_position: String,
}

impl AckReader {
    /// Returns the verdicts if the segment completes them.
    pub fn take(&mut self, segment: &Segment) -> Option<Vec<Verdict>> {
        match segment.tag.as_str() {
            "TA1" => return Some(vec![interchange_verdict(segment)]),
            "AK1" => {
                let subject = Subject::Group {
                    control_number: segment.get("02").into(),
                    functional_id: segment.get("01").into(),
                };
                self.verdicts = vec![Verdict::new(subject, AckOutcome::Received)];
            }
            "AK2" => {
                let Subject::Group { control_number: group, .. } = &self.verdicts.first()?.subject
                else {
                    return None;
                };
                let subject = Subject::Message {
                    control_number: segment.get("02").into(),
                    message_type: segment.get("01").into(),
                    group: group.clone(),
                };
                self.verdicts.push(Verdict::new(subject, AckOutcome::Received));
            }
            "AK3" | "IK3" => self.take_segment_note(segment),
            "AK4" | "IK4" => self.take_element_note(segment),
            "AK5" | "IK5" => {
                let message = self.verdicts.get_mut(1..)?.last_mut()?;
                message.outcome = outcome(segment.get("01"));
                message.unnamed = Some(message.outcome);
                let has_details = !message.reasons.is_empty();
                for code in codes(segment, &REASON_KEYS) {
                    if !(has_details && code == "5") {
                        message.add_reason(reasons::transaction_set(code));
                    }
                }
            }
            "AK9" => return self.finish(segment),
            _ => {}
        }
        None
    }

    /// Adds a reason to the latest verdict. Outside a 997 or 999 there is none.
    fn add_reason(&mut self, reason: String) {
        if let Some(verdict) = self.verdicts.last_mut() {
            verdict.add_reason(reason);
        }
    }

    fn take_segment_note(&mut self, note: &Segment) {
        self.faulty_tag = note.get("01").into();
        self.faulty_position = note.get("02").into();
        // Code 8 says only that elements have errors, and their own notes follow.
        if !matches!(note.get("04"), "" | "8") {
            let reason = reasons::x12_segment(note.get("04"));
            let place = format!("{} (segment {})", self.faulty_tag, self.faulty_position);
            self.add_reason(format!("{place}: {reason}"));
        }
    }

    fn take_element_note(&mut self, note: &Segment) {
        let mut text = format!("{}{:0>2}", self.faulty_tag, note.get("01"));
        if !matches!(note.get("01_2"), "" | "1") {
            text += &format!("_{}", note.get("01_2"));
        }
        let reason = reasons::x12_element(note.get("03"));
        text += &format!(" (segment {}): {reason}", self.faulty_position);
        if !note.get("04").is_empty() {
            text += &format!(", \"{}\"", note.get("04"));
        }
        self.add_reason(text);
    }

    fn finish(&mut self, ak9: &Segment) -> Option<Vec<Verdict>> {
        let mut verdicts = mem::take(&mut self.verdicts);
        let (group, messages) = verdicts.split_first_mut()?;
        group.outcome = outcome(ak9.get("01"));
        for code in codes(ak9, &REASON_KEYS[3..]) {
            group.is_repeat |= code == "19";
            group.add_reason(reasons::group(code));
        }

        let count = |outcome| messages.iter().filter(|message| message.outcome == outcome).count();
        let named_rejected = count(AckOutcome::Rejected);
        let named_accepted = messages.len() - named_rejected;
        let [stated, received, accepted] =
            ["02", "03", "04"].map(|key| ak9.get(key).parse::<usize>().ok());
        let received = received.max(stated);
        group.message_count = received.filter(|&count| count > 0);
        let has_named_all_rejected =
            accepted.is_some_and(|accepted| received == accepted.checked_add(named_rejected));
        let has_unnamed_rejected =
            accepted.is_some_and(|accepted| accepted.checked_add(named_rejected) < received);
        group.unnamed = match group.outcome {
            // Some partners send R for a group of which they have taken a part.
            AckOutcome::Rejected if accepted.unwrap_or(0) == 0 || named_rejected == 0 => {
                Some(AckOutcome::Rejected)
            }
            AckOutcome::Rejected | AckOutcome::PartlyAccepted => {
                if has_named_all_rejected {
                    Some(AckOutcome::Accepted)
                } else if accepted == Some(named_accepted) {
                    // This must not cover the messages that are named as accepted.
                    Some(AckOutcome::PartlyAccepted)
                } else {
                    None
                }
            }
            // The counts say that some were not accepted, and the answer does not name them all.
            _ if has_unnamed_rejected => None,
            AckOutcome::AcceptedWithErrors
                if named_rejected + count(AckOutcome::AcceptedWithErrors) > 0 =>
            {
                Some(AckOutcome::Accepted)
            }
            other => Some(other),
        };
        Some(verdicts)
    }
}

/// A TA1 that accepts speaks only of the envelope, and leaves the messages to a 997 or 999.
fn interchange_verdict(ta1: &Segment) -> Verdict {
    let subject =
        Subject::Interchange { control_number: ta1.get("01").into(), parties: Vec::new() };
    let mut verdict = Verdict::new(subject, outcome(ta1.get("04")));
    verdict.is_repeat = ta1.get("05") == "025";
    if !ta1.get("05").trim_start_matches('0').is_empty() {
        verdict.add_reason(reasons::interchange(ta1.get("05")));
    }
    verdict
}

fn outcome(code: &str) -> AckOutcome {
    match code.to_ascii_uppercase().as_str() {
        "A" => AckOutcome::Accepted,
        "E" => AckOutcome::AcceptedWithErrors,
        "P" => AckOutcome::PartlyAccepted,
        // The other three are rejections for reasons of security.
        "R" | "M" | "W" | "X" => AckOutcome::Rejected,
        _ => AckOutcome::Received,
    }
}

fn codes<'a>(segment: &'a Segment, keys: &'a [&str]) -> impl Iterator<Item = &'a str> {
    keys.iter().map(|key| segment.get(key)).filter(|code| !code.is_empty())
}
