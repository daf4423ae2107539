//! Reads a CONTRL.

use std::mem;

use super::{AckOutcome, Segment, Subject, Verdict, reasons};

#[derive(Default)]
pub(super) struct AckReader {
    /// The verdict on the interchange comes first. It is empty outside a CONTRL.
    verdicts: Vec<Verdict>,
    /// The number of the group that the latest UCF names.
    group: String,
    /// The position that the latest UCS names.
    faulty_position: String,
}

impl AckReader {
    /// Returns the verdicts if the segment completes them.
    pub fn take(&mut self, segment: &Segment) -> Option<Vec<Verdict>> {
        let control_number = segment.get("01").to_owned();
        match segment.tag.as_str() {
            "UCI" => {
                self.group.clear();
                let parties = ["02", "03"].map(|key| segment.get(key).to_owned()).into();
                let subject = Subject::Interchange { control_number, parties };
                self.verdicts = vec![verdict(subject, segment, 4)];
            }
            _ if self.verdicts.is_empty() => {}
            "UCF" => {
                self.group.clone_from(&control_number);
                let subject = Subject::Group { control_number, functional_id: String::new() };
                self.verdicts.push(verdict(subject, segment, 4));
            }
            "UCM" => {
                let message_type = segment.get("02").into();
                let group = self.group.clone();
                let subject = Subject::Message { control_number, message_type, group };
                self.verdicts.push(verdict(subject, segment, 3));
            }
            "UCS" => {
                self.faulty_position = control_number;
                if !segment.get("02").is_empty() {
                    self.add_note("", segment.get("02"));
                }
            }
            "UCD" => self.add_note(&element_place(segment, "02"), segment.get("01")),
            "UNT" => return Some(mem::take(&mut self.verdicts)),
            _ => {}
        }
        None
    }

    /// Adds a fault in the latest UCS's segment to the latest verdict.
    fn add_note(&mut self, element: &str, code: &str) {
        let Some(message) = self.verdicts.last_mut() else { return };
        let position = &self.faulty_position;
        message.add_reason(format!("segment {position}{element}: {}", reasons::contrl(code)));
        if message.outcome == AckOutcome::Accepted {
            message.outcome = AckOutcome::AcceptedWithErrors;
            message.unnamed = Some(message.outcome);
        }
    }
}

/// The element `action` has the action's code. The fault's code, segment and element follow it.
fn verdict(subject: Subject, segment: &Segment, action: usize) -> Verdict {
    let [action, code, tag, element] = [0, 1, 2, 3].map(|offset| format!("{:02}", action + offset));
    let code = segment.get(&code);
    // The codes other than 4, 7 and 8 are those of the first versions.
    let outcome = match segment.get(&action) {
        "1" | "3" | "7" if code.is_empty() => AckOutcome::Accepted,
        "1" | "2" | "3" | "7" => AckOutcome::AcceptedWithErrors,
        "4" | "6" => AckOutcome::Rejected,
        _ => AckOutcome::Received,
    };
    let mut verdict = Verdict::new(subject, outcome);
    verdict.is_repeat = code == "26";
    match segment.get(&tag) {
        _ if code.is_empty() => {}
        "" => verdict.add_reason(reasons::contrl(code)),
        tag => {
            let element = element_place(segment, &element);
            verdict.add_reason(format!("{tag}{element}: {}", reasons::contrl(code)));
        }
    }
    verdict
}

/// As in ", element 2, component 1". CONTRL counts the tag as the first element, and people do not.
fn element_place(segment: &Segment, key: &str) -> String {
    let Ok(position) = segment.get(key).parse::<u32>() else { return String::new() };
    let element = position.saturating_sub(1);
    match segment.get(&format!("{key}_2")) {
        "" => format!(", element {element}"),
        component => format!(", element {element}, component {component}"),
    }
}
