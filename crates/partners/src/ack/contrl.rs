//! EDIFACT's acknowledgement, CONTRL.
//!
//! One CONTRL message answers a whole interchange: a UCI for the interchange, a UCF for each group
//! and a UCM for each message. Under a UCM, a UCS names a faulty segment and a UCD a faulty element.
//! What a rejected group or interchange holds is not answered.

use recordmill_core::Code;
use recordmill_settings::{AckList, AckRules};
use recordmill_store::Spool;

use super::codes;
use super::envelope::{ReceivedEnvelope, is_acknowledgement};
use super::fault::ReportedFault;
use super::segment::{or_zero, push_segment, truncate};

/// The action codes, element 0083.
const REJECTED: &str = "4";
const ACCEPTED: &str = "7";
/// The element of a UCM that holds the action code.
const UCM_ACTION: usize = 3;
/// The element of a UCF or UCI that holds the action code.
const ENVELOPE_ACTION: usize = 4;
/// The tags that a UCI, UCF or UCM may name as the place of a fault.
const SERVICE_TAGS: [&str; 7] = ["UNA", "UNB", "UNE", "UNG", "UNH", "UNT", "UNZ"];
/// The most characters of a control reference.
const MAX_REFERENCE_LEN: usize = 14;
/// The most UCD segments under one UCS.
const MAX_ELEMENT_NOTES: usize = 99;

/// The syntax version of an answer.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum ContrlVersion {
    One,
    Two,
    Three,
    Four,
}

impl ContrlVersion {
    /// The interchange's own version, or else the nearest that exists.
    pub fn of(interchange: &ReceivedEnvelope) -> Self {
        match interchange.get("UNB01_2").parse::<u32>() {
            Ok(1) => Self::One,
            Ok(2) => Self::Two,
            Ok(4..) => Self::Four,
            _ => Self::Three,
        }
    }

    fn number(self) -> &'static str {
        match self {
            Self::One => "1",
            Self::Two => "2",
            Self::Three => "3",
            Self::Four => "4",
        }
    }

    /// The widths of the components of an interchange's sender or recipient.
    fn party_widths(self) -> &'static [usize] {
        if self == Self::Four { &[35, 4, 35, 35] } else { &[35, 4, 14] }
    }

    /// The widths of the components of a message identifier.
    fn identifier_widths(self) -> &'static [usize] {
        if self == Self::Four { &[6, 3, 3, 3, 6, 6, 6] } else { &[6, 3, 3, 2, 6] }
    }
}

/// Puts together a segment of the answer. Elements and components count from 1.
struct SegmentBuilder {
    tag: &'static str,
    /// Each value with its key, as [`push_segment`] takes them.
    values: Vec<(String, String)>,
}

impl SegmentBuilder {
    fn new(tag: &'static str) -> Self {
        Self { tag, values: Vec::new() }
    }

    fn set(&mut self, element: usize, component: usize, value: &str) {
        self.values.push((format!("{element:02}_{component}"), value.into()));
    }

    /// Copies the components of the received element `key`, each cut to its width.
    fn copy(&mut self, element: usize, envelope: &ReceivedEnvelope, key: &str, widths: &[usize]) {
        for (component, &width) in (1..).zip(widths) {
            self.set(element, component, truncate(envelope.component(key, component), width));
        }
    }

    /// Sets the position of a faulty element. CONTRL counts the tag as the first element.
    fn set_fault_position(
        &mut self,
        element: usize,
        fault: &ReportedFault,
        version: ContrlVersion,
    ) {
        if !fault.is_in_element() {
            return;
        }
        let finding = &fault.finding;
        self.set(element, 1, &(finding.element + 1).to_string());
        if finding.component > 0 {
            self.set(element, 2, &finding.component.to_string());
        }
        if finding.repetition > 1 && version == ContrlVersion::Four {
            self.set(element, 3, &finding.repetition.to_string());
        }
    }

    /// Sets the action, and in the elements after it the fault's code, segment and position.
    fn set_rejection(
        &mut self,
        action_element: usize,
        fault: &ReportedFault,
        trailer_tag: &str,
        version: ContrlVersion,
    ) {
        self.set(action_element, 1, REJECTED);
        self.set(action_element + 1, 1, codes::contrl(fault));
        if matches!(fault.code, Code::EdifactUnclosedMessage | Code::EdifactUnclosedEnvelope) {
            self.set(action_element + 2, 1, trailer_tag);
        } else if SERVICE_TAGS.contains(&fault.tag.as_str()) {
            self.set(action_element + 2, 1, &fault.tag);
            self.set_fault_position(action_element + 3, fault, version);
        }
    }

    /// Sets the verdict of a UCF or UCI on its group or interchange, and returns that.
    fn set_verdict(
        &mut self,
        envelope: &ReceivedEnvelope,
        trailer_tag: &str,
        version: ContrlVersion,
    ) -> EnvelopeVerdict {
        if let Some(fault) = envelope.faults.first() {
            self.set_rejection(ENVELOPE_ACTION, fault, trailer_tag, version);
            return EnvelopeVerdict::Rejected;
        }
        // One without messages may still hold groups or packages, which its trailer counts.
        let stated_count = envelope.get(&format!("{trailer_tag}01")).trim().parse();
        if envelope.contents.messages == 0 && stated_count == Ok(0u64) {
            self.set(ENVELOPE_ACTION, 1, REJECTED);
            self.set(ENVELOPE_ACTION + 1, 1, codes::LOWER_LEVEL_EMPTY);
            return EnvelopeVerdict::Rejected;
        }
        self.set(ENVELOPE_ACTION, 1, ACCEPTED);
        EnvelopeVerdict::Accepted
    }

    fn push_to(self, out: &mut Spool) {
        let values: Vec<_> =
            self.values.iter().map(|(key, value)| (&key[..], &value[..])).collect();
        push_segment(self.tag, &values, out);
    }
}

#[derive(PartialEq, Eq)]
enum EnvelopeVerdict {
    Accepted,
    Rejected,
}

/// Whether an interchange has the control reference by which a UCI must name it.
pub(super) fn can_answer(interchange: &ReceivedEnvelope) -> bool {
    interchange.header.contains_key("UNB05")
}

/// Adds a message's UCM, with the notes under it, to the answers of its group or interchange.
pub(super) fn answer_message(
    message: &ReceivedEnvelope,
    parent: &mut ReceivedEnvelope,
    version: ContrlVersion,
    rules: &AckRules,
) {
    parent.contents.messages += 1;
    if is_acknowledgement(message.get("UNH02")) {
        return;
    }
    parent.contents.answered_messages += 1;
    if message.is_accepted() && rules.list == Some(AckList::Rejected) {
        return;
    }
    let (body_faults, envelope_faults): (Vec<_>, Vec<_>) = message
        .faults
        .iter()
        .partition(|fault| fault.position > 0 && !matches!(fault.tag.as_str(), "UNH" | "UNT"));

    let mut ucm = SegmentBuilder::new("UCM");
    ucm.set(1, 1, or_zero(truncate(message.get("UNH01"), MAX_REFERENCE_LEN)));
    for (component, &width) in (1..).zip(version.identifier_widths()) {
        let value = truncate(message.component("UNH02", component), width);
        let is_mandatory = component <= 4;
        ucm.set(2, component, if is_mandatory { or_zero(value) } else { value });
    }
    match envelope_faults.first() {
        Some(fault) => ucm.set_rejection(UCM_ACTION, fault, "UNT", version),
        None if message.is_accepted() => ucm.set(UCM_ACTION, 1, ACCEPTED),
        None => ucm.set(UCM_ACTION, 1, REJECTED),
    }
    ucm.push_to(&mut parent.answers);

    // The faults in one segment's elements share a UCS.
    let by_note = body_faults
        .chunk_by(|a, b| a.position == b.position && a.is_in_element() && b.is_in_element());
    for faults in by_note {
        push_segment_note(faults, version, &mut parent.answers);
    }
}

/// Adds a UCS, and a UCD for each faulty element. `faults` is not empty.
fn push_segment_note(faults: &[&ReportedFault], version: ContrlVersion, out: &mut Spool) {
    let first = faults[0];
    // A missing segment is found at the one after its place, and named by the one before.
    let is_missing = first.code == Code::SchemaMissingSegment;
    let position = if is_missing { first.position - 1 } else { first.position };
    let code = if first.is_in_element() { "" } else { codes::contrl(first) };
    push_segment("UCS", &[("01", &position.to_string()), ("02", code)], out);
    for fault in faults.iter().filter(|fault| fault.is_in_element()).take(MAX_ELEMENT_NOTES) {
        let mut ucd = SegmentBuilder::new("UCD");
        ucd.set(1, 1, codes::contrl(fault));
        ucd.set_fault_position(2, fault, version);
        ucd.push_to(out);
    }
}

/// Adds a group's UCF, with the answers to its messages, to the answers of the interchange.
pub(super) fn answer_group(group: ReceivedEnvelope, interchange: &mut ReceivedEnvelope) {
    interchange.contents.messages += group.contents.messages;
    interchange.contents.answered_messages += group.contents.answered_messages;
    if holds_only_acknowledgements(&group) {
        return;
    }
    let mut ucf = SegmentBuilder::new("UCF");
    ucf.set(1, 1, or_zero(truncate(group.get("UNG05"), MAX_REFERENCE_LEN)));
    ucf.copy(2, &group, "UNG02", &[35, 4]);
    ucf.copy(3, &group, "UNG03", &[35, 4]);
    let verdict = ucf.set_verdict(&group, "UNE", ContrlVersion::of(interchange));
    ucf.push_to(&mut interchange.answers);
    if verdict == EnvelopeVerdict::Accepted {
        interchange.answers.append(group.answers);
    }
}

/// The segments that answer an interchange, if it needs an answer and can have one.
pub(super) fn answer_interchange(interchange: ReceivedEnvelope) -> Option<Spool> {
    if !can_answer(&interchange) || holds_only_acknowledgements(&interchange) {
        return None;
    }
    let mut out = Spool::new(interchange.answers.space());
    let version = ContrlVersion::of(&interchange);
    push_unb(&interchange, version, &mut out);

    let [number, release] = if version == ContrlVersion::Four { ["4", "1"] } else { ["D", "3"] };
    let unh = [("02", "CONTRL"), ("02_2", number), ("02_3", release), ("02_4", "UN")];
    push_segment("UNH", &unh, &mut out);

    let mut uci = SegmentBuilder::new("UCI");
    uci.set(1, 1, truncate(interchange.get("UNB05"), MAX_REFERENCE_LEN));
    uci.copy(2, &interchange, "UNB02", version.party_widths());
    uci.copy(3, &interchange, "UNB03", version.party_widths());
    let verdict = uci.set_verdict(&interchange, "UNZ", version);
    uci.push_to(&mut out);
    if verdict == EnvelopeVerdict::Accepted {
        out.append(interchange.answers);
    }
    Some(out)
}

/// Adds the UNB that answers `interchange`, with the sender and the recipient swapped.
fn push_unb(interchange: &ReceivedEnvelope, version: ContrlVersion, out: &mut Spool) {
    let mut unb = SegmentBuilder::new("UNB");
    let identifier = interchange.get("UNB01").to_ascii_uppercase();
    let is_valid =
        identifier.len() == 4 && identifier.bytes().all(|byte| byte.is_ascii_alphabetic());
    unb.set(1, 1, if is_valid { &identifier } else { "UNOC" });
    unb.set(1, 2, version.number());
    unb.copy(2, interchange, "UNB03", version.party_widths());
    unb.copy(3, interchange, "UNB02", version.party_widths());
    // The answer to a test is a test, and an indicator that is no valid code counts as one.
    match interchange.get("UNB11") {
        test_indicator @ ("" | "0" | "1" | "2" | "3" | "4") => unb.set(11, 1, test_indicator),
        _ => unb.set(11, 1, "1"),
    }
    unb.push_to(out);
}

fn holds_only_acknowledgements(envelope: &ReceivedEnvelope) -> bool {
    envelope.contents.messages > 0 && envelope.contents.answered_messages == 0
}
