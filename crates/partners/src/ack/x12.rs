//! X12's acknowledgements: a 997 or 999 for each group, and a TA1 for the interchange.
//!
//! Received values are cut and padded to the lengths that the answer allows, so that the answer is
//! valid even when the input is not.

use std::ops::RangeInclusive;

use recordmill_settings::{AckKind, AckList, AckRules, Ta1};
use recordmill_store::Spool;

use super::codes::{self, HAS_ELEMENT_ERRORS, HAS_SEGMENT_ERRORS, X12Edition};
use super::envelope::{ReceivedEnvelope, is_acknowledgement};
use super::fault::ReportedFault;
use super::segment::{or_zero, push_segment, truncate};
use crate::envelope::is_test_usage;

/// The implementation guide of the 999.
const GUIDE_OF_999: &str = "005010X231A1";
/// The most AK4 or IK4 segments for one received segment.
const MAX_ELEMENT_NOTES: usize = 99;

const ACCEPTED: &str = "A";
const ERRORS_NOTED: &str = "E";
const PARTLY_ACCEPTED: &str = "P";
const REJECTED: &str = "R";

/// Adds the AK2 loop for a transaction set to the answers of its group.
pub(super) fn answer_message(
    message: &ReceivedEnvelope,
    group: &mut ReceivedEnvelope,
    rules: &AckRules,
) {
    if is_acknowledgement(message.get("ST01")) {
        return;
    }
    let is_accepted = message.is_accepted();
    group.contents.messages += 1;
    group.contents.accepted_messages += u64::from(is_accepted);
    if is_accepted && rules.list == Some(AckList::Rejected) {
        return;
    }
    let edition = edition_for(group, rules.kind);
    let is_999 = edition == X12Edition::Implementation;
    let out = &mut group.answers;
    let ak2 = [
        ("01", &*fit_code(message.get("ST01"), 3)),
        ("02", &format!("{:0>4}", truncate(message.get("ST02"), 9))),
        ("03", if is_999 { truncate(message.get("ST03"), 35) } else { "" }),
    ];
    push_segment("AK2", &ak2, out);
    push_segment_notes(message, edition, out);

    let mut verdict = vec![("01", if is_accepted { ACCEPTED } else { REJECTED })];
    let reasons = message.faults.iter().map(|fault| codes::transaction_set(fault, edition));
    verdict.extend(["02", "03", "04", "05", "06"].into_iter().zip(distinct_in_order(reasons)));
    push_segment(if is_999 { "IK5" } else { "AK5" }, &verdict, out);
}

/// Adds the notes on a message's faulty segments, each with those on its faulty elements.
fn push_segment_notes(message: &ReceivedEnvelope, edition: X12Edition, out: &mut Spool) {
    let is_in_body = |fault: &&ReportedFault| {
        fault.position > 0 && codes::transaction_set(fault, edition) == HAS_SEGMENT_ERRORS
    };
    let is_of_element =
        |fault: &ReportedFault| codes::segment(fault, edition) == HAS_ELEMENT_ERRORS;
    let body_faults: Vec<_> = message.faults.iter().filter(is_in_body).collect();
    // The faults in one segment's elements share a note on that segment.
    let by_note = body_faults
        .chunk_by(|a, b| a.position == b.position && is_of_element(a) && is_of_element(b));
    for faults in by_note {
        push_segment_note(faults[0], edition, out);
        if edition == X12Edition::Implementation
            && let Some(unit) = &faults[0].identifier
        {
            push_segment("CTX", &[("01", &unit.name), ("01_2", &unit.value)], out);
        }
        // The note has two digits for the element's position.
        let element_faults =
            faults.iter().filter(|fault| (1..100).contains(&fault.finding.element));
        for fault in element_faults.take(MAX_ELEMENT_NOTES) {
            push_element_note(fault, edition, out);
        }
    }
}

/// Adds an AK3 or IK3.
fn push_segment_note(fault: &ReportedFault, edition: X12Edition, out: &mut Spool) {
    let faulty_tag: String =
        fault.tag.chars().filter(char::is_ascii_alphanumeric).take(3).collect();
    let values = [
        ("01", &*format!("{faulty_tag:Z<2}")),
        ("02", &fault.position.to_string()),
        ("03", truncate(&fault.loop_name, 4)),
        ("04", codes::segment(fault, edition)),
    ];
    push_segment(if edition == X12Edition::Implementation { "IK3" } else { "AK3" }, &values, out);
}

/// Adds an AK4 or IK4.
fn push_element_note(fault: &ReportedFault, edition: X12Edition, out: &mut Spool) {
    let finding = &fault.finding;
    let component = match finding.component {
        1..100 if edition >= X12Edition::Version4010 => finding.component.to_string(),
        _ => String::new(),
    };
    let repetition = match finding.repetition {
        2..10_000 if edition >= X12Edition::Version5010 => finding.repetition.to_string(),
        _ => String::new(),
    };
    // A copy of the value could hold a delimiter, which the answer cannot carry.
    let is_safe = |character: char| character.is_ascii_alphanumeric() || " .-".contains(character);
    let values = [
        ("01", &*finding.element.to_string()),
        ("01_2", &component),
        ("01_3", &repetition),
        ("02", if is_digits(&finding.id, 1..=4) { &finding.id } else { "" }),
        ("03", codes::element(fault, edition)),
        ("04", if finding.value.chars().all(is_safe) { finding.value.trim() } else { "" }),
    ];
    push_segment(if edition == X12Edition::Implementation { "IK4" } else { "AK4" }, &values, out);
}

/// Adds a group with one 997 or 999 to the answers of the interchange.
pub(super) fn answer_group(
    group: ReceivedEnvelope,
    interchange: &mut ReceivedEnvelope,
    rules: &AckRules,
) {
    if group.get("GS01") == "FA" {
        interchange.contents.acknowledgement_groups += 1;
        return;
    }
    interchange.contents.business_groups += 1;
    if rules.kind == Some(AckKind::Interchange) {
        return;
    }
    let edition = edition_for(&group, rules.kind);
    let out = &mut interchange.answers;
    push_group_start(&group, edition, out);

    let received = group.contents.messages;
    // A fault in the group's own envelope rejects all its messages.
    let accepted = if group.faults.is_empty() { group.contents.accepted_messages } else { 0 };
    let action = if group.faults.is_empty() && accepted == received {
        ACCEPTED
    } else if accepted == 0 {
        REJECTED
    } else {
        PARTLY_ACCEPTED
    };
    let stated = match group.get("GE01").trim().parse() {
        Ok(count @ 0..1_000_000) => count,
        _ => received,
    };
    let [stated, received, accepted] = [stated, received, accepted].map(|count| count.to_string());
    let mut ak9 = vec![("01", action), ("02", &stated), ("03", &received), ("04", &accepted)];
    let reasons = group.faults.iter().filter_map(|fault| codes::group(fault, edition));
    ak9.extend(["05", "06", "07", "08", "09"].into_iter().zip(distinct_in_order(reasons)));

    out.append(group.answers);
    push_segment("AK9", &ak9, out);
}

/// Adds the GS, ST and AK1 that begin the answer to `group`.
fn push_group_start(group: &ReceivedEnvelope, edition: X12Edition, out: &mut Spool) {
    let is_999 = edition == X12Edition::Implementation;
    let gs = [
        ("01", "FA"),
        ("02", truncate(group.get("GS03"), 15)),
        ("03", truncate(group.get("GS02"), 15)),
        ("08", if is_999 { GUIDE_OF_999 } else { version_of(group) }),
    ];
    push_segment("GS", &gs, out);
    if is_999 {
        push_segment("ST", &[("01", "999"), ("03", GUIDE_OF_999)], out);
    } else {
        push_segment("ST", &[("01", "997")], out);
    }
    let control_number = group.get("GS06").trim();
    let ak1 = [
        ("01", &*fit_code(group.get("GS01"), 2)),
        ("02", if is_digits(control_number, 1..=9) { control_number } else { "0" }),
        ("03", if is_999 { or_zero(truncate(group.get("GS08"), 12)) } else { "" }),
    ];
    push_segment("AK1", &ak1, out);
}

/// The segments that answer an interchange, if it needs an answer.
///
/// A fault in its envelope rejects all that it holds, so its groups are not answered then.
pub(super) fn answer_interchange(
    interchange: ReceivedEnvelope,
    accepted_messages: u64,
    rules: &AckRules,
) -> Option<Spool> {
    let wants_only_ta1 = rules.kind == Some(AckKind::Interchange);
    let mut reason = interchange.faults.first().map(codes::interchange);
    // Where a TA1 is the only answer, nothing else can say that the messages were not taken.
    if interchange.is_refused && wants_only_ta1 {
        reason.get_or_insert(codes::INVALID_CONTENT);
    }
    let has_business_groups = interchange.contents.business_groups > 0;
    let is_cut_off =
        interchange.contents.acknowledgement_groups == 0 && interchange.trailer.is_empty();
    // One that holds only acknowledgements gets none, or two partners could go on for ever.
    let may_get_ta1 = has_business_groups || is_cut_off;
    let is_ta1_due = match rules.ta1.unwrap_or(Ta1::Asked) {
        Ta1::Always => true,
        Ta1::Asked => reason.is_some() || interchange.get("ISA14") == "1",
        Ta1::Rejected => reason.is_some(),
        Ta1::Never => false,
    };
    let has_ta1 = may_get_ta1 && (is_ta1_due || wants_only_ta1);
    let has_group_answers = has_business_groups && reason.is_none();
    if !has_group_answers && !has_ta1 {
        return None;
    }

    let mut out = Spool::new(interchange.answers.space());
    push_isa(&interchange, &mut out);
    if has_ta1 {
        let action = match reason {
            None => ACCEPTED,
            // A partner who is told that all was rejected would send the accepted messages again.
            Some(_) if accepted_messages > 0 => ERRORS_NOTED,
            Some(_) => REJECTED,
        };
        let ta1 = [
            ("01", &*format!("{:0>9}", truncate(interchange.get("ISA13"), 9))),
            ("02", &format!("{:0>6}", truncate(interchange.get("ISA09"), 6))),
            ("03", &format!("{:0>4}", truncate(interchange.get("ISA10"), 4))),
            ("04", action),
            ("05", reason.unwrap_or(codes::NO_INTERCHANGE_ERROR)),
        ];
        push_segment("TA1", &ta1, &mut out);
    }
    if reason.is_none() {
        out.append(interchange.answers);
    }
    Some(out)
}

/// Adds the ISA that answers `interchange`. The writer supplies what is left empty here.
fn push_isa(interchange: &ReceivedEnvelope, out: &mut Spool) {
    let get = |key| interchange.get(key);
    let qualifier = |key| if get(key).chars().count() == 2 { get(key) } else { "" };
    let version = if is_digits(get("ISA12"), 5..=5) { get("ISA12") } else { "" };
    let is_separator = matches!(get("ISA11").as_bytes(), [byte] if !byte.is_ascii_alphanumeric());
    let keeps_isa11 = version >= "00402" && is_separator && get("ISA11") != get("ISA16");
    // Information (I) is answered as a test, since the HIPAA guides allow only P and T.
    let usage = if is_test_usage(get("ISA15")) { "T" } else { "P" };
    let isa = [
        ("05", qualifier("ISA07")),
        ("06", truncate(get("ISA08"), 15)),
        ("07", qualifier("ISA05")),
        ("08", truncate(get("ISA06"), 15)),
        ("11", if keeps_isa11 { get("ISA11") } else { "" }),
        ("12", version),
        ("15", usage),
        ("16", get("ISA16")),
    ];
    push_segment("ISA", &isa, out);
}

/// The version of the standard that GS08 begins with.
fn version_of(group: &ReceivedEnvelope) -> &str {
    let version = truncate(group.get("GS08"), 6);
    if is_digits(version, 6..=6) { version } else { "004010" }
}

/// Unless the profile chooses, a guide from version 5010 on is answered by a 999, and all else by a
/// 997 of the group's version.
fn edition_for(group: &ReceivedEnvelope, kind: Option<AckKind>) -> X12Edition {
    let version = version_of(group);
    let is_999 = match kind {
        Some(kind) => kind == AckKind::Implementation,
        None => version >= "005010" && group.get("GS08").contains('X'),
    };
    if is_999 {
        X12Edition::Implementation
    } else if version >= "005010" {
        X12Edition::Version5010
    } else if version >= "004010" {
        X12Edition::Version4010
    } else {
        X12Edition::Early
    }
}

fn is_digits(text: &str, lengths: RangeInclusive<usize>) -> bool {
    lengths.contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// A received code in exactly `width` characters. A short one is filled with Z.
fn fit_code(code: &str, width: usize) -> String {
    format!("{:Z<width$}", truncate(code, width))
}

/// Each of the error codes once, in numerical order.
fn distinct_in_order<'a>(codes: impl Iterator<Item = &'a str>) -> Vec<&'a str> {
    let mut codes: Vec<_> = codes.collect();
    codes.sort_by_key(|code| (code.len(), *code));
    codes.dedup();
    codes
}
