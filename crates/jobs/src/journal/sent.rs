//! The table `sent`: the EDI messages that jobs have sent, and what their partners have answered.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use recordmill_core::{Format, counted};
use recordmill_partners::Envelope;
use recordmill_partners::received::{AckOutcome, ReceivedAck, Subject};
use recordmill_settings::AlertEvent;
use recordmill_writers::SentMessage;
use rusqlite::{Connection, Params, Row, params};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::incidents::MAX_LISTED;
use super::{Journal, Run, query_rows};
use crate::clock::format_time;
use crate::error::JobResult;

/// Starts at the time `?3` the deadlines of the messages that the run `?1` has in the delivery `?2`.
pub(super) const NOTE_DEPARTURE: &str = "UPDATE sent SET time = ?3, due = ?3 + deadline WHERE delivery = ?2 AND run = ?1 AND due ISNULL";

/// A message on its way into `sent`.
#[derive(Serialize, Deserialize)]
pub struct SentEntry {
    pub message: SentMessage,
    pub target: String,
    /// With `start`, the record that it was made from.
    pub file: Arc<str>,
    pub start: u64,
    /// The key of its delivery, if that goes through the outbox. The deadline begins when it has left.
    pub delivery: Option<String>,
    pub time: u64,
    /// How many milliseconds the partner may take to answer.
    pub deadline: u64,
    /// Whether a TA1 is the only answer that it will get.
    pub takes_ta1: bool,
}

/// Whether a partner has taken a message.
#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum AckState {
    Waiting,
    Overdue,
    Accepted,
    AcceptedWithErrors,
    Rejected,
}

impl AckState {
    const ALL: [Self; 5] =
        [Self::Waiting, Self::Overdue, Self::Accepted, Self::AcceptedWithErrors, Self::Rejected];

    /// The word that is stored and shown.
    pub fn name(self) -> &'static str {
        match self {
            Self::Waiting => "waiting",
            Self::Overdue => "overdue",
            Self::Accepted => "accepted",
            Self::AcceptedWithErrors => "accepted-with-errors",
            Self::Rejected => "rejected",
        }
    }

    fn is_open(self) -> bool {
        matches!(self, Self::Waiting | Self::Overdue)
    }
}

/// A message that a job has sent, as `recordmill acks` shows it. Its times are in RFC 3339.
#[derive(Serialize)]
pub struct SentStatus {
    #[serde(skip)]
    pub(super) id: u64,
    #[serde(skip)]
    takes_ta1: bool,
    #[serde(skip)]
    answers: Vec<u64>,
    /// GS02 and GS03.
    #[serde(skip)]
    group_parties: [String; 2],
    pub state: AckState,
    pub partner: String,
    pub sender: String,
    #[serde(rename = "type")]
    pub message_type: String,
    pub interchange: String,
    pub group: Option<String>,
    pub message: String,
    pub test: bool,
    /// Where a key has several values, they stand with commas between them.
    pub keys: BTreeMap<String, String>,
    pub reasons: Vec<String>,
    pub job: String,
    pub run: u64,
    pub output: String,
    /// Both are absent while it is in the outbox.
    pub sent: Option<String>,
    pub due: Option<String>,
    pub answered: Option<String>,
    /// The name of the input that had the answer.
    pub answer: Option<String>,
    /// Why it needs nobody, although it is rejected or overdue.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dismissal: Option<String>,
}

impl SentStatus {
    /// As in "810 0001 to BIGBOX, in interchange 000000007".
    pub fn describe(&self) -> String {
        let Self { message_type, message, partner, interchange, .. } = self;
        format!("{message_type} {message} to {partner}, in interchange {interchange}")
    }

    fn from_row(row: &Row<'_>, now: u64) -> JobResult<Self> {
        let due: Option<u64> = row.get("due")?;
        let stored: String = row.get("sent_state")?;
        let state = AckState::ALL.into_iter().find(|state| state.name() == stored);
        let state = match state.unwrap_or(AckState::Waiting) {
            AckState::Waiting if due.is_some_and(|due| due <= now) => AckState::Overdue,
            state => state,
        };
        let mut keys: BTreeMap<String, String> = BTreeMap::new();
        for (name, value) in
            serde_json::from_str::<Vec<(String, String)>>(&row.get::<_, String>("keys")?)?
        {
            keys.entry(name).and_modify(|values| *values += &format!(",{value}")).or_insert(value);
        }
        Ok(Self {
            id: row.get("id")?,
            takes_ta1: row.get("takes_ta1")?,
            answers: serde_json::from_str(&row.get::<_, String>("answers")?)?,
            group_parties: [row.get("group_sender")?, row.get("group_receiver")?],
            state,
            partner: row.get("receiver")?,
            sender: row.get("sender")?,
            message_type: row.get("type")?,
            interchange: row.get("control_number")?,
            group: Some(row.get("group_number")?).filter(|number: &String| !number.is_empty()),
            message: row.get("reference")?,
            test: row.get("is_test")?,
            keys,
            reasons: serde_json::from_str(&row.get::<_, String>("reasons")?)?,
            job: row.get("job")?,
            run: row.get("run")?,
            output: row.get("target")?,
            sent: due.and(row.get("time")?).map(format_time),
            due: due.map(format_time),
            answered: row.get::<_, Option<u64>>("answered")?.map(format_time),
            answer: row.get("answer")?,
            dismissal: row.get("dismissal")?,
        })
    }
}

/// The messages that `clause` finds, as they stand at the time `now`.
pub(super) fn find_sent(
    connection: &Connection,
    clause: &str,
    parameters: impl Params,
    now: u64,
) -> JobResult<Vec<SentStatus>> {
    let query = format!(
        "SELECT sent.*, sent.state AS sent_state, job FROM sent CROSS JOIN runs ON runs.id = run WHERE {clause}"
    );
    query_rows(connection, &query, parameters, |row| SentStatus::from_row(row, now))
}

/// Where a sender has used a number again, this keeps the use that the answer with this hash is to.
/// A resend is to the one that it has answered before, and any other to the oldest that still waits, or
/// else to the latest.
fn keep_one_use(messages: &mut Vec<SentStatus>, hash: u64) {
    let mut seen = HashSet::new();
    if messages.iter().all(|sent| seen.insert((&sent.group, &sent.message))) {
        return;
    }
    let answered = messages.iter().find(|sent| sent.answers.contains(&hash));
    let waiting = messages.iter().find(|sent| sent.state.is_open());
    let run = answered.or(waiting).or(messages.last()).map(|sent| sent.run);
    messages.retain(|sent| Some(sent.run) == run);
}

/// The message that an answer has come in.
pub struct AnswerOrigin<'a> {
    pub run: &'a Run,
    pub envelope: &'a Envelope,
    /// It is the same in a resend.
    pub hash: u64,
}

/// What an answer has changed. Each part is a sentence for the log.
#[derive(Default)]
pub struct MatchedAck {
    pub rejection: Option<String>,
    pub unmatched: Vec<String>,
}

impl Journal {
    pub(super) fn insert_sent(&self, run: u64, entry: &SentEntry) -> JobResult<()> {
        let SentEntry { message, target, file, start, delivery, time, deadline, takes_ta1 } = entry;
        let due = delivery.is_none().then_some(time + deadline);
        self.execute(
            "INSERT INTO sent (
                run, target, file, start, delivery, time, deadline, due, takes_ta1, is_x12, is_test,
                sender, receiver, control_number,
                functional_id, group_sender, group_receiver, group_number, type,
                reference, keys
            ) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            params![
                run,
                target,
                file,
                start,
                delivery,
                time,
                deadline,
                due,
                takes_ta1,
                message.is_x12,
                message.is_test,
                message.sender,
                message.receiver,
                message.control_number,
                message.functional_id,
                message.group_sender,
                message.group_receiver,
                message.group_number,
                message.message_type,
                message.reference,
                serde_json::to_string(&message.keys)?
            ],
        )?;
        let sent = self.connection.last_insert_rowid();
        self.add_sent_traffic(run, &message.receiver, &message.message_type)?;
        for (name, value) in &message.keys {
            self.execute(
                "INSERT OR IGNORE INTO sent_keys VALUES (?, ?, ?)",
                params![value, name, sent],
            )?;
        }
        Ok(())
    }

    /// Starts the deadlines of the messages in a delivery that has left the outbox.
    pub(super) fn note_departure(&self, run: u64, key: &str, now: u64) -> JobResult<()> {
        self.execute(NOTE_DEPARTURE, params![run, key, now])
    }

    /// Applies an answer to the messages of all jobs. It can be repeated.
    pub fn match_ack(
        &self,
        origin: &AnswerOrigin<'_>,
        ack: &ReceivedAck,
        now: u64,
    ) -> JobResult<MatchedAck> {
        let AnswerOrigin { run, envelope, .. } = *origin;
        let mut messages = self.messages_under(envelope, ack.subject(), now)?;
        let mut unnamed: HashSet<usize> = (1..ack.verdicts.len()).collect();
        for sent in &messages {
            let named = ack.find_message(sent.group.as_deref().unwrap_or_default(), &sent.message);
            unnamed.remove(&named.unwrap_or_default());
        }
        let mut matched = MatchedAck::default();
        let mut has_stray_rejection = false;
        for (position, verdict) in ack.verdicts.iter().enumerate() {
            let is_stray_message =
                matches!(verdict.subject, Subject::Message { .. }) && unnamed.contains(&position);
            has_stray_rejection |= is_stray_message && verdict.outcome == AckOutcome::Rejected;
            let is_unmatched = if messages.is_empty() { position == 0 } else { is_stray_message };
            if is_unmatched {
                let message = format!("a {envelope} says that {verdict}, but no job has sent that");
                if self.add_incident_once(AlertEvent::AckUnmatched, run.id, &message, now)? {
                    matched.unmatched.push(message);
                }
            }
        }

        keep_one_use(&mut messages, origin.hash);
        let short_count = ack.verdicts[0].message_count.filter(|&count| count < messages.len());
        if let Some(count) = short_count {
            let message = format!(
                "a {envelope} counts {} in {}, but {} were sent; it accepts only those that it names",
                counted(count as u64, "transaction set"),
                ack.subject(),
                messages.len()
            );
            if self.add_incident_once(AlertEvent::AckUnmatched, run.id, &message, now)? {
                matched.unmatched.push(message);
            }
        }
        let mut rejected = Vec::new();
        for mut sent in messages {
            let was_rejected = sent.state == AckState::Rejected;
            // A rejection under a wrong number may be meant for any message that is not named,
            // and any of those may be one that the partner has not counted.
            let group = sent.group.as_deref().unwrap_or_default();
            let is_in_doubt = (has_stray_rejection || short_count.is_some())
                && ack.find_message(group, &sent.message).is_none()
                && ack.judge(group, &sent.message).0 != AckOutcome::Rejected;
            if !is_in_doubt {
                self.apply_ack(&mut sent, origin, ack, now)?;
            }
            if sent.state == AckState::Rejected && !was_rejected {
                rejected.push(sent);
            }
        }
        matched.rejection = self.add_ack_incident(AlertEvent::AckRejected, rejected, now)?;
        Ok(matched)
    }

    /// An answer comes from the receiver. One that is a test answers only tests.
    fn messages_under(
        &self,
        answer: &Envelope,
        subject: &Subject,
        now: u64,
    ) -> JobResult<Vec<SentStatus>> {
        let (level, number) = match subject {
            Subject::Interchange { control_number, .. } => {
                ("ltrim(control_number, '0')", control_number)
            }
            Subject::Group { control_number, .. } | Subject::Message { control_number, .. } => {
                ("is_x12 AND ltrim(group_number, '0')", control_number)
            }
        };
        // Another system of the same sender may number its groups of other messages alike.
        let functional_id = match subject {
            Subject::Group { functional_id, .. } => functional_id,
            Subject::Interchange { .. } | Subject::Message { .. } => "",
        };
        let clause = format!(
            "{level} = ltrim(?1, '0') AND is_x12 = ?2 AND is_test >= ?3
             AND upper(?8) IN ('', upper(functional_id)) AND (
                receiver = ?4 COLLATE NOCASE AND sender = ?5 COLLATE NOCASE
                OR ?6 <> '' AND group_receiver = ?6 AND group_sender = ?7
            ) ORDER BY sent.id"
        );
        let Envelope { is_test, sender, receiver, group_sender, group_receiver, .. } = answer;
        let is_x12 = answer.format == Some(Format::X12);
        let parameters = params![
            number,
            is_x12,
            is_test,
            sender,
            receiver,
            group_sender,
            group_receiver,
            functional_id
        ];
        let mut messages = find_sent(&self.connection, &clause, parameters, now)?;
        // Each pair of a partner's group identifiers has its own numbers.
        let is_of_group = |sent: &SentStatus| {
            let [sender, receiver] = &sent.group_parties;
            sender.eq_ignore_ascii_case(group_receiver)
                && receiver.eq_ignore_ascii_case(group_sender)
        };
        if matches!(subject, Subject::Group { .. }) && messages.iter().any(is_of_group) {
            messages.retain(is_of_group);
        }
        if let Subject::Interchange { parties, .. } = subject
            && parties.iter().any(|party| !party.is_empty())
        {
            // Some partners swap the two.
            messages.retain(|sent| {
                parties.iter().any(|party| party.eq_ignore_ascii_case(&sent.sender))
            });
        }
        Ok(messages)
    }

    fn apply_ack(
        &self,
        sent: &mut SentStatus,
        origin: &AnswerOrigin<'_>,
        ack: &ReceivedAck,
        now: u64,
    ) -> JobResult<()> {
        let AnswerOrigin { run, envelope, hash } = *origin;
        // A resent answer must not undo a later one, nor the refusal of our own resend an earlier one.
        let refuses_resend = !sent.state.is_open() && ack.verdicts[0].is_repeat;
        if sent.answers.contains(&hash) || refuses_resend {
            return Ok(());
        }
        sent.answers.push(hash);
        let (outcome, reasons) =
            ack.judge(sent.group.as_deref().unwrap_or_default(), &sent.message);
        let judges_messages = envelope.message_type != "TA1" || sent.takes_ta1;
        sent.state = match outcome {
            AckOutcome::Rejected => AckState::Rejected,
            AckOutcome::Accepted if judges_messages => AckState::Accepted,
            AckOutcome::AcceptedWithErrors if judges_messages => AckState::AcceptedWithErrors,
            _ if sent.state.is_open() && !reasons.is_empty() => {
                let statement = "UPDATE sent SET reasons = ? WHERE id = ?";
                return self.execute(statement, params![serde_json::to_string(&reasons)?, sent.id]);
            }
            _ => return Ok(()),
        };
        sent.reasons = reasons;
        sent.answered = Some(format_time(now));
        sent.answer = Some(run.input.clone());
        self.execute(
            "UPDATE sent SET state = ?, reasons = ?, answered = ?, answer = ?, answers = ?, dismissal = NULL WHERE id = ?",
            params![
                sent.state.name(),
                serde_json::to_string(&sent.reasons)?,
                now,
                run.input,
                serde_json::to_string(&sent.answers)?,
                sent.id
            ],
        )
    }

    /// Marks the messages of all jobs whose deadlines have passed. It opens a transaction for each
    /// interchange, and returns a sentence on each.
    pub fn mark_overdue(&self, now: u64) -> JobResult<Vec<String>> {
        const IS_DUE: &str = "sent.state = 'waiting' AND due <= ?1 AND sent.dismissal ISNULL";
        let find_oldest =
            || find_sent(&self.connection, &format!("{IS_DUE} ORDER BY due LIMIT 1"), [now], now);
        let mut sentences = Vec::new();
        while let Some(oldest) = find_oldest()?.pop() {
            sentences.extend(self.transaction(|| {
                let clause = format!(
                    "{IS_DUE} AND ltrim(control_number, '0') = ltrim(?2, '0') AND receiver = ?3 ORDER BY sent.id"
                );
                let parameters = params![now, oldest.interchange, oldest.partner];
                let overdue = find_sent(&self.connection, &clause, parameters, now)?;
                for sent in &overdue {
                    self.execute("UPDATE sent SET state = 'overdue' WHERE id = ?", [sent.id])?;
                }
                self.add_ack_incident(AlertEvent::AckOverdue, overdue, now)
            })?);
        }
        Ok(sentences)
    }

    /// Adds one incident for messages that have come into the same state, and returns its sentence.
    fn add_ack_incident(
        &self,
        event: AlertEvent,
        mut messages: Vec<SentStatus>,
        now: u64,
    ) -> JobResult<Option<String>> {
        let count = messages.len() as u64;
        messages.truncate(MAX_LISTED as usize);
        let Some(first) = messages.first() else { return Ok(None) };
        let mut sentence = format!("{}, is {}", first.describe(), first.state.name());
        if count > 1 {
            sentence += &format!(", and {}", counted(count - 1, "other message"));
        }
        if !first.reasons.is_empty() {
            sentence += &format!(": {}", first.reasons.join("; "));
        }
        let details = json!({"count": count, "messages": messages});
        self.add_incident(event, first.run, &sentence, details, now)?;
        Ok(Some(sentence))
    }
}
