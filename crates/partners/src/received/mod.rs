//! Reads the 997, 999, TA1 and CONTRL that partners send, and says what they mean for one message.

mod contrl;
mod reasons;
mod x12;

use std::collections::{BTreeMap, HashMap};
use std::fmt;

use recordmill_core::{JsonCursor, JsonKind};
use recordmill_engine::record::RecordText;
use serde::Serialize;

/// A verdict lists at most so many reasons.
const MAX_REASONS: usize = 100;

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum AckOutcome {
    /// The partner has it, and does not say whether it is sound.
    Received,
    Accepted,
    AcceptedWithErrors,
    /// Only a group or an interchange can be this.
    PartlyAccepted,
    Rejected,
}

/// What a verdict is about. Each has the control number that it was sent with.
#[derive(Clone, Serialize)]
#[serde(tag = "level", rename_all = "lowercase")]
pub enum Subject {
    /// A CONTRL names the `parties`, and a TA1 does not.
    Interchange {
        control_number: String,
        #[serde(skip)]
        parties: Vec<String>,
    },
    /// `functional_id` is GS01. A CONTRL does not give one.
    Group {
        control_number: String,
        functional_id: String,
    },
    Message {
        control_number: String,
        message_type: String,
        group: String,
    },
}

#[derive(Clone, Serialize)]
pub struct Verdict {
    #[serde(flatten)]
    pub subject: Subject,
    pub outcome: AckOutcome,
    pub reasons: Vec<String>,
    /// What an X12 group's messages are that the answer does not name. It is absent where it is in doubt.
    #[serde(skip)]
    unnamed: Option<AckOutcome>,
    /// Whether the partner says that it has had this before.
    #[serde(skip)]
    pub is_repeat: bool,
    /// How many transaction sets an X12 group has had by the partner's count.
    #[serde(skip)]
    pub message_count: Option<usize>,
}

impl Verdict {
    fn new(subject: Subject, outcome: AckOutcome) -> Self {
        Self {
            subject,
            outcome,
            reasons: Vec::new(),
            unnamed: Some(outcome),
            is_repeat: false,
            message_count: None,
        }
    }

    fn add_reason(&mut self, reason: String) {
        if self.reasons.len() < MAX_REASONS {
            self.reasons.push(reason);
        }
    }
}

/// As in "810 0002 of group 7 is rejected".
impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let outcome = match self.outcome {
            AckOutcome::Received => "received, with no verdict yet",
            AckOutcome::Accepted => "accepted",
            AckOutcome::AcceptedWithErrors => "accepted with errors",
            AckOutcome::PartlyAccepted => "partly accepted",
            AckOutcome::Rejected => "rejected",
        };
        write!(f, "{} is {outcome}", self.subject)
    }
}

impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Interchange { control_number, .. } => write!(f, "interchange {control_number}"),
            Self::Group { control_number, .. } => write!(f, "group {control_number}"),
            Self::Message { control_number, message_type, group } if group.is_empty() => {
                write!(f, "{message_type} {control_number}")
            }
            Self::Message { control_number, message_type, group } => {
                write!(f, "{message_type} {control_number} of group {group}")
            }
        }
    }
}

/// The verdicts on one interchange or X12 group. The first is on that as a whole.
pub struct ReceivedAck {
    pub verdicts: Vec<Verdict>,
    /// The index of each group's verdict and each message's, by the group's number and the message's.
    index: HashMap<(String, Option<String>), usize>,
}

impl ReceivedAck {
    /// The acknowledgements in a record that is a message, a group or an interchange. One that breaks
    /// off is left out, since what it lacks may be a rejection.
    pub fn all_in(record: RecordText<'_>) -> Vec<Self> {
        let mut finished = Vec::new();
        let mut x12 = x12::AckReader::default();
        let mut contrl = contrl::AckReader::default();
        for_each_segment(record, |segment| {
            finished.extend(x12.take(segment).or_else(|| contrl.take(segment)).map(Self::new));
        });
        finished
    }

    fn new(verdicts: Vec<Verdict>) -> Self {
        let mut index = HashMap::new();
        for (position, verdict) in verdicts.iter().enumerate() {
            let key = match &verdict.subject {
                Subject::Interchange { .. } => continue,
                Subject::Group { control_number, .. } => {
                    (plain_number(control_number).into(), None)
                }
                Subject::Message { control_number, group, .. } => {
                    (plain_number(group).into(), Some(plain_number(control_number).into()))
                }
            };
            index.insert(key, position);
        }
        Self { verdicts, index }
    }

    pub fn subject(&self) -> &Subject {
        &self.verdicts[0].subject
    }

    /// The index of the verdict that names this message, if one does.
    pub fn find_message(&self, group: &str, reference: &str) -> Option<usize> {
        let reference = Some(plain_number(reference).to_owned());
        let in_group = self.index.get(&(plain_number(group).into(), reference.clone()));
        // Some partners name a group's messages without the group.
        in_group.or_else(|| self.index.get(&(String::new(), reference))).copied()
    }

    /// What it says of a message under its subject, with the reasons. A rejection covers all below it.
    pub fn judge(&self, group: &str, reference: &str) -> (AckOutcome, Vec<String>) {
        let group_verdict = self.index.get(&(plain_number(group).into(), None)).copied();
        let mut levels = vec![0];
        levels.extend(group_verdict.filter(|&position| position > 0));
        levels.extend(self.find_message(group, reference));

        let mut outcome = AckOutcome::Received;
        let mut reasons = Vec::new();
        for verdict in levels.into_iter().map(|position| &self.verdicts[position]) {
            if outcome != AckOutcome::Rejected {
                outcome = verdict.unnamed.unwrap_or(AckOutcome::Received);
            }
            reasons.extend(verdict.reasons.iter().cloned());
        }
        // A group's accepted part was all named, and this message was not.
        if outcome == AckOutcome::PartlyAccepted {
            outcome = AckOutcome::Rejected;
        }
        let whole = &self.verdicts[0];
        if reasons.is_empty() && outcome == whole.outcome && outcome != AckOutcome::Accepted {
            reasons.push(whole.to_string());
        } else if outcome == AckOutcome::Received && whole.unnamed.is_none() {
            reasons.push(format!("{whole}, but the answer does not say which messages"));
        }
        (outcome, reasons)
    }
}

/// A control number as it is compared, since partners add and drop leading zeros.
pub fn plain_number(number: &str) -> &str {
    let number = number.trim();
    let plain = number.trim_start_matches('0');
    if plain.is_empty() && !number.is_empty() { "0" } else { plain }
}

/// A segment's values, by their keys without the tag, such as `01` or `02_2`.
#[derive(Default)]
struct Segment {
    tag: String,
    values: BTreeMap<String, String>,
}

impl Segment {
    fn get(&self, key: &str) -> &str {
        self.values.get(key).map_or("", |value| value.trim())
    }
}

/// Visits the segments in their order, whether a schema has nested them or not.
fn for_each_segment(record: RecordText<'_>, mut visit: impl FnMut(&Segment)) {
    let mut cursor: JsonCursor<'_> = record.cursor();
    cursor.value();
    // How many lists of segments are open round the object that is being read.
    let mut depth = 0;
    let mut segment = Segment::default();
    loop {
        cursor.release();
        match cursor.member() {
            Some((key, value)) if value.kind == JsonKind::Text => {
                let key = String::from_utf8_lossy(cursor.text(key));
                let value = String::from_utf8_lossy(cursor.text(value)).into_owned();
                match key.strip_prefix(&segment.tag) {
                    _ if key == "tag" => segment.tag = value,
                    Some(position) => {
                        segment.values.insert(position.into(), value);
                    }
                    None => {}
                }
                continue;
            }
            Some((_, value)) if value.kind == JsonKind::Array => depth += 1,
            Some((_, value)) => {
                if value.is_container() {
                    cursor.read_container(value, usize::MAX);
                }
                continue;
            }
            None if depth == 0 => return,
            None => {}
        }
        visit(&std::mem::take(&mut segment));
        if cursor.value().is_none() {
            depth -= 1;
        }
    }
}
