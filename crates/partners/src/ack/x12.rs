//! 997, 999 and TA1.

use recordmill_settings::AckKind;
use recordmill_store::Spool;

use super::codes::{self, Edition, HAS_ELEMENT_ERRORS, HAS_SEGMENT_ERRORS};
use super::{ACKNOWLEDGEMENTS, Envelope, Fault, cut, or_stand_in, segment};

const IMPLEMENTATION: &str = "005010X231A1";

fn is_digits(text: &str, lengths: std::ops::RangeInclusive<usize>) -> bool {
    lengths.contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// The version of the standard that GS08 begins with.
fn version_of(group: &Envelope) -> &str {
    let version = cut(group.get("GS08"), 6);
    if is_digits(version, 6..=6) { version } else { "004010" }
}

/// A guide from version 5010 on is answered by a 999, and all else by a 997 of the group's version.
fn edition_for(group: &Envelope, kind: Option<AckKind>) -> Edition {
    let version = version_of(group);
    let is_guide = version >= "005010" && group.get("GS08").contains('X');
    if kind.map_or(is_guide, |kind| kind == AckKind::Implementation) {
        Edition::Implementation
    } else if version >= "005010" {
        Edition::Version5010
    } else if version >= "004010" {
        Edition::Version4010
    } else {
        Edition::Early
    }
}

/// A received code in exactly `width` characters.
fn fitted(code: &str, width: usize) -> String {
    format!("{:Z<width$}", cut(code, width))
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
    let edition = edition_for(group, kind);
    let is_999 = edition == Edition::Implementation;
    let out = &mut group.answers;
    segment(
        "AK2",
        &[
            ("01", &fitted(message.get("ST01"), 3)),
            ("02", &format!("{:0>4}", cut(message.get("ST02"), 9))),
            ("03", if is_999 { cut(message.get("ST03"), 35) } else { "" }),
        ],
        out,
    );
    let reason = |fault: &Fault| codes::transaction_set(fault, edition);
    let is_in_segment = |fault: &&Fault| reason(fault) == HAS_SEGMENT_ERRORS && fault.position > 0;
    let is_in_element = |fault: &Fault| codes::segment(fault, edition) == HAS_ELEMENT_ERRORS;
    let inner: Vec<_> = message.faults.iter().filter(is_in_segment).collect();
    for faults in
        inner.chunk_by(|a, b| a.position == b.position && is_in_element(a) && is_in_element(b))
    {
        segment_note(faults[0], edition, out);
        if is_999 && let Some((name, value)) = message.whereabouts.identifier_of(faults[0]) {
            segment("CTX", &[("01", name), ("01_2", value)], out);
        }
        for fault in faults.iter().filter(|it| (1..100).contains(&it.finding.element)).take(99) {
            element_note(fault, edition, out);
        }
    }
    let action = vec![("01", if message.faults.is_empty() { "A" } else { "R" })];
    let verdict =
        with_reasons(action, &["02", "03", "04", "05", "06"], message.faults.iter().map(reason));
    segment(if is_999 { "IK5" } else { "AK5" }, &verdict, out);
    group.received += 1;
    group.accepted += u64::from(message.faults.is_empty());
}

/// Adds an AK3 or IK3.
fn segment_note(fault: &Fault, edition: Edition, out: &mut Spool) {
    let tag: String = fault.tag.chars().filter(char::is_ascii_alphanumeric).take(3).collect();
    segment(
        if edition == Edition::Implementation { "IK3" } else { "AK3" },
        &[
            ("01", &format!("{tag:Z<2}")),
            ("02", &fault.position.to_string()),
            ("03", cut(&fault.loop_name, 4)),
            ("04", codes::segment(fault, edition)),
        ],
        out,
    );
}

/// Adds an AK4 or IK4.
fn element_note(fault: &Fault, edition: Edition, out: &mut Spool) {
    let finding = &fault.finding;
    let has_component = (1..100).contains(&finding.component) && edition > Edition::Early;
    let has_repetition =
        (2..10_000).contains(&finding.repetition) && edition >= Edition::Version5010;
    let number_if =
        |holds: bool, number: usize| if holds { number.to_string() } else { String::new() };
    // A copy of the value could hold a delimiter, which the answer cannot carry.
    let is_plain = finding.value.chars().all(|c| c.is_ascii_alphanumeric() || " .-".contains(c));
    segment(
        if edition == Edition::Implementation { "IK4" } else { "AK4" },
        &[
            ("01", &finding.element.to_string()),
            ("01_2", &number_if(has_component, finding.component)),
            ("01_3", &number_if(has_repetition, finding.repetition)),
            ("02", if is_digits(&finding.id, 1..=4) { &finding.id } else { "" }),
            ("03", codes::element(fault, edition)),
            ("04", if is_plain { finding.value.trim() } else { "" }),
        ],
        out,
    );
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
    let edition = edition_for(&group, kind);
    let is_999 = edition == Edition::Implementation;
    let version = if is_999 { IMPLEMENTATION } else { version_of(&group) };
    let out = &mut interchange.answers;
    let accepted = if group.faults.is_empty() { group.accepted } else { 0 };
    let action = match accepted {
        _ if group.faults.is_empty() && accepted == group.received => "A",
        0 => "R",
        _ => "P",
    };
    let stated = group.get("GE01").trim().parse().ok().filter(|&count| count < 1_000_000);
    let [stated, received, accepted] =
        [stated.unwrap_or(group.received), group.received, accepted].map(|count| count.to_string());
    let number = group.get("GS06").trim();
    segment(
        "GS",
        &[
            ("01", "FA"),
            ("02", cut(group.get("GS03"), 15)),
            ("03", cut(group.get("GS02"), 15)),
            ("08", version),
        ],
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
            ("01", &fitted(group.get("GS01"), 2)),
            ("02", if is_digits(number, 1..=9) { number } else { "0" }),
            ("03", if is_999 { or_stand_in(cut(group.get("GS08"), 12)) } else { "" }),
        ],
        out,
    );
    let verdict = with_reasons(
        vec![("01", action), ("02", &stated), ("03", &received), ("04", &accepted)],
        &["05", "06", "07", "08", "09"],
        group.faults.iter().filter_map(|fault| codes::group(fault, edition)),
    );
    out.append(group.answers);
    segment("AK9", &verdict, out);
    interchange.answered += 1;
}

/// A TA1 goes out if it was asked for, or if the envelope has a fault. Then that rejects all that it holds.
pub fn interchange(interchange: Envelope, kind: Option<AckKind>) -> Option<Spool> {
    let reason = interchange.faults.first().map(codes::interchange);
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
    let mut out = Spool::new(interchange.answers.space());
    let get = |key| interchange.get(key);
    isa(&interchange, &mut out);
    if has_ta1 {
        let action = if reason.is_some() { "R" } else { "A" };
        segment(
            "TA1",
            &[
                ("01", &format!("{:0>9}", cut(get("ISA13"), 9))),
                ("02", &format!("{:0>6}", cut(get("ISA09"), 6))),
                ("03", &format!("{:0>4}", cut(get("ISA10"), 4))),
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

/// Adds the ISA that answers `interchange`. The writer supplies what is left empty here.
fn isa(interchange: &Envelope, out: &mut Spool) {
    let get = |key| interchange.get(key);
    let qualifier = |key| if get(key).chars().count() == 2 { get(key) } else { "" };
    let version = if is_digits(get("ISA12"), 5..=5) { get("ISA12") } else { "" };
    let is_separator = matches!(get("ISA11").as_bytes(), [sign] if !sign.is_ascii_alphanumeric());
    let keeps_isa11 = version >= "00402" && is_separator && get("ISA11") != get("ISA16");
    // Information (I) is no production data, and the HIPAA guides allow only P and T.
    let usage = if matches!(get("ISA15"), "T" | "I" | "t" | "i") { "T" } else { "P" };
    segment(
        "ISA",
        &[
            ("05", qualifier("ISA07")),
            ("06", cut(get("ISA08"), 15)),
            ("07", qualifier("ISA05")),
            ("08", cut(get("ISA06"), 15)),
            ("11", if keeps_isa11 { get("ISA11") } else { "" }),
            ("12", version),
            ("15", usage),
            ("16", get("ISA16")),
        ],
        out,
    );
}
