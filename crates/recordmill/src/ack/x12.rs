//! 997, 999 and TA1.

use recordmill_core::Code;
use recordmill_core::settings::AckKind;
use recordmill_store::Spool;

use super::{ACKNOWLEDGEMENTS, Envelope, Fault, segment};

const IMPLEMENTATION: &str = "005010X231A1";

/// A guide from version 5010 on is answered by a 999.
fn is_999(group: &Envelope, kind: Option<AckKind>) -> bool {
    kind.map_or(group.get("GS08") >= "005010" && group.get("GS08").contains('X'), |kind| {
        kind == AckKind::Implementation
    })
}

fn segment_code(code: Code) -> &'static str {
    match code {
        Code::SchemaUnexpectedSegment | Code::SchemaParent => "2",
        Code::SchemaMissingSegment => "3",
        Code::SchemaTooManyLoops => "4",
        Code::SchemaTooManySegments => "5",
        Code::SchemaUnknownSegment => "6",
        Code::SchemaOutOfOrder => "7",
        Code::X12BadTag | Code::X12OddTag => "1",
        _ => "8",
    }
}

fn element_code(code: Code, is_999: bool) -> &'static str {
    match code {
        Code::SchemaMissingElement => "1",
        Code::SchemaCondition => "2",
        Code::SchemaTooShort => "4",
        Code::SchemaTooLong => "5",
        Code::SchemaUnknownCode => "7",
        Code::SchemaDate => "8",
        Code::SchemaTime => "9",
        Code::SchemaExclusion => "10",
        Code::SchemaTooManyRepetitions if is_999 => "12",
        Code::SchemaExtraComponent if is_999 => "13",
        Code::SchemaExtraElement | Code::SchemaExtraComponent | Code::SchemaTooManyRepetitions => {
            "3"
        }
        _ => "6",
    }
}

fn message_code(fault: &Fault) -> &'static str {
    match (fault.code, fault.tag.as_str(), fault.finding.element) {
        (Code::X12UnclosedMessage, ..) => "2",
        (Code::SeReference, ..) => "3",
        (Code::SeCount | Code::X12MissingSegments, ..) => "4",
        (Code::SchemaDuplicate, ..) => "23",
        (_, "ST", 1) => "6",
        (_, "ST", 2) => "7",
        _ => "5",
    }
}

/// Adds each reason once, in `positions`.
fn with_reasons<'a>(
    mut values: Vec<(&'a str, &'a str)>,
    positions: &[&'a str],
    reasons: impl Iterator<Item = &'a str>,
) -> Vec<(&'a str, &'a str)> {
    let mut reasons: Vec<_> = reasons.collect();
    reasons.sort_by_key(|reason| (reason.len(), *reason));
    reasons.dedup();
    values.extend(positions.iter().copied().zip(reasons));
    values
}

pub fn message(message: &Envelope, group: &mut Envelope, kind: Option<AckKind>) {
    if ACKNOWLEDGEMENTS.contains(&message.get("ST01")) {
        return;
    }
    let is_999 = is_999(group, kind);
    let ([of_segment, of_element, verdict], out) =
        (if is_999 { ["IK3", "IK4", "IK5"] } else { ["AK3", "AK4", "AK5"] }, &mut group.answers);
    segment(
        "AK2",
        &[
            ("01", message.get("ST01")),
            ("02", message.get("ST02")),
            ("03", if is_999 { message.get("ST03") } else { "" }),
        ],
        out,
    );
    let inner: Vec<_> = message
        .faults
        .iter()
        .filter(|fault| message_code(fault) == "5" && fault.position > 0)
        .collect();
    for faults in inner.chunk_by(|a, b| {
        a.position == b.position && segment_code(a.code) == "8" && segment_code(b.code) == "8"
    }) {
        let Fault { code, tag, position, finding } = faults[0];
        let tag: String = tag.chars().filter(char::is_ascii_alphanumeric).take(3).collect();
        let label: String =
            finding.id.chars().take(if finding.element == 0 { 4 } else { 0 }).collect();
        segment(
            of_segment,
            &[
                ("01", &format!("{tag:Z<2}")),
                ("02", &position.to_string()),
                ("03", &label),
                ("04", segment_code(*code)),
            ],
            out,
        );
        for Fault { code, finding, .. } in
            faults.iter().filter(|fault| (1..100).contains(&fault.finding.element)).take(99)
        {
            let number = |number: usize, least| {
                if number >= least { number.to_string() } else { String::new() }
            };
            // A copy of the value could hold a delimiter, which the answer cannot carry.
            let value = Some(finding.value.trim()).filter(|value| {
                value.chars().all(|c| c.is_ascii_alphanumeric() || " .-".contains(c))
            });
            let id =
                Some(finding.id.as_str()).filter(|id| id.bytes().all(|byte| byte.is_ascii_digit()));
            let repetition = number(finding.repetition, if is_999 { 2 } else { usize::MAX });
            segment(
                of_element,
                &[
                    ("01", &number(finding.element, 1)),
                    ("01_2", &number(finding.component, 1)),
                    ("01_3", &repetition),
                    ("02", id.unwrap_or_default()),
                    ("03", element_code(*code, is_999)),
                    ("04", value.unwrap_or_default()),
                ],
                out,
            );
        }
    }
    let action = vec![("01", if message.faults.is_empty() { "A" } else { "R" })];
    segment(
        verdict,
        &with_reasons(
            action,
            &["02", "03", "04", "05", "06"],
            message.faults.iter().map(message_code),
        ),
        out,
    );
    (group.received, group.accepted) =
        (group.received + 1, group.accepted + u64::from(message.faults.is_empty()));
}

pub fn group(group: Envelope, interchange: &mut Envelope, kind: Option<AckKind>) {
    if group.get("GS01") == "FA" {
        interchange.received += 1;
        return;
    }
    if kind == Some(AckKind::Interchange) {
        interchange.accepted += 1;
        return;
    }
    let (is_999, out) = (is_999(&group, kind), &mut interchange.answers);
    let version =
        if is_999 { IMPLEMENTATION } else { group.get("GS08").get(..6).unwrap_or("004010") };
    let reason = |fault: &Fault| match (fault.code, fault.finding.element) {
        (Code::X12UnclosedEnvelope, _) => "3",
        (Code::GeReference, _) => "4",
        (Code::GeCount | Code::X12MissingContent | Code::X12StraySegment, _) => "5",
        (Code::SchemaDuplicate, _) | (_, 6) => "6",
        (_, 8) => "2",
        _ => "1",
    };
    let accepted = if group.faults.is_empty() { group.accepted } else { 0 };
    let action = match accepted {
        _ if group.faults.is_empty() && accepted == group.received => "A",
        0 => "R",
        _ => "P",
    };
    let [stated, received, accepted] =
        [group.get("GE01").trim().parse().unwrap_or(group.received), group.received, accepted]
            .map(|count| count.to_string());
    segment(
        "GS",
        &[("01", "FA"), ("02", group.get("GS03")), ("03", group.get("GS02")), ("08", version)],
        out,
    );
    segment(
        "ST",
        &[
            ("01", if is_999 { "999" } else { "997" }),
            ("03", if is_999 { IMPLEMENTATION } else { "" }),
        ],
        out,
    );
    segment(
        "AK1",
        &[
            ("01", group.get("GS01")),
            ("02", group.get("GS06")),
            ("03", if is_999 { group.get("GS08") } else { "" }),
        ],
        out,
    );
    let verdict = with_reasons(
        vec![("01", action), ("02", &stated), ("03", &received), ("04", &accepted)],
        &["05", "06", "07", "08", "09"],
        group.faults.iter().map(reason),
    );
    out.append(group.answers);
    segment("AK9", &verdict, out);
    interchange.answered += 1;
}

/// A TA1 goes out if it was asked for, or if the envelope has a fault. Then that rejects all that it holds.
pub fn interchange(interchange: Envelope, kind: Option<AckKind>) -> Option<Spool> {
    let reason =
        interchange.faults.first().map(|fault| match (fault.code, fault.finding.element) {
            (Code::IeaReference, _) => "001",
            (Code::IeaCount | Code::X12MissingContent, _) => "021",
            (Code::X12UnclosedEnvelope, _) => "023",
            (Code::SchemaDuplicate, _) => "025",
            (_, 9) => "014",
            (_, 10) => "015",
            (_, 13) => "018",
            (_, 14) => "019",
            (_, 15) => "020",
            _ => "024",
        });
    // One that holds only acknowledgements gets none, or two partners could go on for ever.
    let is_answered = interchange.answered + interchange.accepted > 0
        || interchange.received == 0 && interchange.trailer.is_empty();
    let has_ta1 = is_answered
        && (reason.is_some()
            || interchange.get("ISA14") == "1"
            || kind == Some(AckKind::Interchange));
    if interchange.answered == 0 && !has_ta1 {
        return None;
    }
    let (mut out, get) = (Spool::new(interchange.answers.space()), |key| interchange.get(key));
    let id = |key| get(key).char_indices().nth(15).map_or(get(key), |(at, _)| &get(key)[..at]);
    let test = if get("ISA15") == "T" { "T" } else { "P" };
    segment(
        "ISA",
        &[
            ("05", get("ISA07")),
            ("06", id("ISA08")),
            ("07", get("ISA05")),
            ("08", id("ISA06")),
            ("11", get("ISA11")),
            ("12", get("ISA12")),
            ("15", test),
            ("16", get("ISA16")),
        ],
        &mut out,
    );
    if has_ta1 {
        let action = if reason.is_some() { "R" } else { "A" };
        segment(
            "TA1",
            &[
                ("01", &format!("{:0>9}", get("ISA13"))),
                ("02", get("ISA09")),
                ("03", get("ISA10")),
                ("04", action),
                ("05", reason.unwrap_or("000")),
            ],
            &mut out,
        );
    }
    if reason.is_none() {
        out.append(interchange.answers);
    }
    Some(out)
}
