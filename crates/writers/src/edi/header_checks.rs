//! Checks that a header is complete, and within the lengths and types of its version.
//!
//! Many senders stray from the standard in small ways, and their partners live with it. So a header
//! that passes through as it was sent is held only to what identifies it: its mandatory elements.

use jiff::civil;
use recordmill_definitions::edi::ElementPosition;

use self::Presence::{ControlNumber, Mandatory, Optional};
use self::ValueRule::{Code, Date, Digits, Letters, Text, Time};
use super::position::{position_at, refuse_element};
use super::service::{ServiceValues, SyntaxVersion, gs_has_short_date, isa_has_repetitions};
use super::settings::EdiWriterSettings;
use crate::charset::count_characters;
use crate::error::Refusal;

/// What a value must look like.
#[derive(Clone, Copy)]
enum ValueRule {
    /// With its least and greatest length.
    Text(usize, usize),
    /// Exactly this many.
    Letters(usize),
    /// With their least and greatest number.
    Digits(usize, usize),
    /// With its length, which is 6 or 8.
    Date(usize),
    /// With its greatest length.
    Time(usize),
    /// One of these.
    Code(&'static [&'static str]),
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Presence {
    Mandatory,
    Optional,
    /// The document supplies it if it is absent.
    ControlNumber,
}

/// What may stand at one position of a header.
struct HeaderRule {
    element: usize,
    component: usize,
    presence: Presence,
    value: ValueRule,
}

const fn rule(
    element: usize,
    component: usize,
    presence: Presence,
    value: ValueRule,
) -> HeaderRule {
    HeaderRule { element, component, presence, value }
}

impl HeaderRule {
    fn position(&self) -> ElementPosition {
        position_at(self.element, self.component)
    }
}

const UNB: &[HeaderRule] = &[
    rule(1, 1, Mandatory, Letters(4)),
    rule(1, 2, Mandatory, Code(&["1", "2", "3", "4"])),
    rule(2, 1, Mandatory, Text(1, 35)),
    rule(2, 2, Optional, Text(1, 4)),
    rule(3, 1, Mandatory, Text(1, 35)),
    rule(3, 2, Optional, Text(1, 4)),
    rule(4, 2, Mandatory, Time(4)),
    rule(5, 1, ControlNumber, Text(1, 14)),
    rule(6, 1, Optional, Text(1, 14)),
    rule(6, 2, Optional, Text(2, 2)),
    rule(7, 1, Optional, Text(1, 14)),
    rule(8, 1, Optional, Letters(1)),
    rule(9, 1, Optional, Digits(1, 1)),
    rule(10, 1, Optional, Text(1, 35)),
    rule(11, 1, Optional, Digits(1, 1)),
];
const UNB_BEFORE_4: &[HeaderRule] = &[
    rule(2, 3, Optional, Text(1, 14)),
    rule(3, 3, Optional, Text(1, 14)),
    rule(4, 1, Mandatory, Date(6)),
];
const UNB_VERSION_4: &[HeaderRule] = &[
    rule(1, 3, Optional, Text(1, 6)),
    rule(1, 4, Optional, Text(1, 3)),
    rule(1, 5, Optional, Text(2, 2)),
    rule(2, 3, Optional, Text(1, 35)),
    rule(2, 4, Optional, Text(1, 35)),
    rule(3, 3, Optional, Text(1, 35)),
    rule(3, 4, Optional, Text(1, 35)),
    rule(4, 1, Mandatory, Date(8)),
];

const UNG: &[HeaderRule] = &[
    rule(1, 1, Mandatory, Text(1, 6)),
    rule(2, 1, Mandatory, Text(1, 35)),
    rule(2, 2, Optional, Text(1, 4)),
    rule(3, 1, Mandatory, Text(1, 35)),
    rule(3, 2, Optional, Text(1, 4)),
    rule(4, 2, Mandatory, Time(4)),
    rule(5, 1, ControlNumber, Text(1, 14)),
    rule(7, 1, Mandatory, Text(1, 3)),
    rule(7, 2, Mandatory, Text(1, 3)),
    rule(7, 3, Optional, Text(1, 6)),
    rule(8, 1, Optional, Text(1, 14)),
];
const UNG_BEFORE_4: &[HeaderRule] =
    &[rule(4, 1, Mandatory, Date(6)), rule(6, 1, Mandatory, Text(1, 2))];
const UNG_VERSION_4: &[HeaderRule] =
    &[rule(4, 1, Mandatory, Date(8)), rule(6, 1, Mandatory, Text(1, 3))];

const UNH: &[HeaderRule] = &[
    rule(1, 1, ControlNumber, Text(1, 14)),
    rule(2, 1, Mandatory, Text(1, 6)),
    rule(2, 2, Mandatory, Text(1, 3)),
    rule(2, 3, Mandatory, Text(1, 3)),
    rule(2, 5, Optional, Text(1, 6)),
    rule(3, 1, Optional, Text(1, 35)),
    rule(4, 1, Optional, Digits(1, 2)),
    rule(4, 2, Optional, Letters(1)),
];
const UNH_BEFORE_4: &[HeaderRule] = &[rule(2, 4, Mandatory, Text(1, 2))];
const UNH_VERSION_4: &[HeaderRule] = &[
    rule(2, 4, Mandatory, Text(1, 3)),
    rule(2, 6, Optional, Text(1, 6)),
    rule(2, 7, Optional, Text(1, 6)),
    rule(5, 1, Optional, Text(1, 14)),
    rule(5, 2, Optional, Text(1, 3)),
    rule(5, 3, Optional, Text(1, 3)),
    rule(5, 4, Optional, Text(1, 3)),
    rule(6, 1, Optional, Text(1, 14)),
    rule(6, 2, Optional, Text(1, 3)),
    rule(6, 3, Optional, Text(1, 3)),
    rule(6, 4, Optional, Text(1, 3)),
    rule(7, 1, Optional, Text(1, 14)),
    rule(7, 2, Optional, Text(1, 3)),
    rule(7, 3, Optional, Text(1, 3)),
    rule(7, 4, Optional, Text(1, 3)),
];

/// The ISA's text and its control number are padded to their widths when it is written.
const ISA: &[HeaderRule] = &[
    rule(1, 1, Mandatory, Text(2, 2)),
    rule(2, 1, Optional, Text(1, 10)),
    rule(3, 1, Mandatory, Text(2, 2)),
    rule(4, 1, Optional, Text(1, 10)),
    rule(5, 1, Mandatory, Text(2, 2)),
    rule(6, 1, Mandatory, Text(1, 15)),
    rule(7, 1, Mandatory, Text(2, 2)),
    rule(8, 1, Mandatory, Text(1, 15)),
    rule(9, 1, Mandatory, Date(6)),
    rule(10, 1, Mandatory, Time(4)),
    rule(11, 1, Mandatory, Text(1, 1)),
    rule(12, 1, Mandatory, Digits(5, 5)),
    rule(13, 1, ControlNumber, Digits(1, 9)),
    rule(14, 1, Mandatory, Code(&["0", "1", "2", "3"])),
    rule(15, 1, Mandatory, Code(&["I", "P", "T"])),
    rule(16, 1, Mandatory, Text(1, 1)),
];

const GS: &[HeaderRule] = &[
    rule(1, 1, Mandatory, Text(2, 2)),
    rule(2, 1, Mandatory, Text(1, 15)),
    rule(3, 1, Mandatory, Text(1, 15)),
    rule(5, 1, Mandatory, Time(8)),
    rule(6, 1, ControlNumber, Digits(1, 9)),
    rule(7, 1, Mandatory, Text(1, 2)),
    rule(8, 1, Mandatory, Text(1, 12)),
];
const GS_BEFORE_4010: &[HeaderRule] = &[rule(4, 1, Mandatory, Date(6))];
const GS_FROM_4010: &[HeaderRule] = &[rule(4, 1, Mandatory, Date(8))];

const ST: &[HeaderRule] = &[
    rule(1, 1, Mandatory, Text(3, 3)),
    rule(2, 1, ControlNumber, Text(4, 9)),
    rule(3, 1, Optional, Text(1, 35)),
    rule(4, 1, Optional, Text(1, 35)),
];

/// Refuses a header that a strict partner would refuse. `interchange` is the header above it.
pub(super) fn check_header(
    header: &ServiceValues,
    settings: &EdiWriterSettings,
    interchange: Option<&ServiceValues>,
) -> Result<(), Refusal> {
    let tag = header.kind.header;
    let version = SyntaxVersion::of(if tag == b"UNB" { Some(header) } else { interchange });
    let is_version_4 = version == SyntaxVersion::Four;
    let rule_tables: [&[HeaderRule]; 2] = match tag {
        b"UNB" => [UNB, if is_version_4 { UNB_VERSION_4 } else { UNB_BEFORE_4 }],
        b"UNG" => [UNG, if is_version_4 { UNG_VERSION_4 } else { UNG_BEFORE_4 }],
        b"UNH" => [UNH, if is_version_4 { UNH_VERSION_4 } else { UNH_BEFORE_4 }],
        b"ISA" => [ISA, &[]],
        b"GS" if gs_has_short_date(header, interchange) => [GS, GS_BEFORE_4010],
        b"GS" => [GS, GS_FROM_4010],
        b"ST" => [ST, &[]],
        // Interactive headers are not checked.
        _ => return Ok(()),
    };
    let rules = || rule_tables[0].iter().chain(rule_tables[1]);

    for (position, value) in header.iter() {
        let rule = rules().find(|rule| rule.position() == position);
        check_value(header, position, value, rule, settings)?;
    }
    for rule in rules().filter(|rule| rule.presence == Mandatory) {
        let is_excused = header.is_from_sender && sender_may_omit(tag, rule, version);
        if !is_excused && header.get(rule.element, rule.component).is_empty() {
            return Err(refuse_missing(tag, rule.position(), settings));
        }
    }
    if tag == b"ISA" && !is_as_sent(header, position_at(11, 1), settings) {
        check_isa11(header)?;
    }
    Ok(())
}

/// Whether the value at `position` is the sender's, and cannot have come from the profile.
fn is_as_sent(
    header: &ServiceValues,
    position: ElementPosition,
    settings: &EdiWriterSettings,
) -> bool {
    header.is_from_sender && !settings.has_default(header.kind.header, position)
}

fn check_value(
    header: &ServiceValues,
    position: ElementPosition,
    value: &[u8],
    rule: Option<&HeaderRule>,
    settings: &EdiWriterSettings,
) -> Result<(), Refusal> {
    let refuse = |problem: &str| Err(refuse_element(header.kind.header, position, value, problem));
    let Some(rule) = rule else {
        if is_as_sent(header, position, settings) {
            return Ok(());
        }
        return refuse("has no place in this version of the header");
    };
    let is_control_number = rule.presence == ControlNumber;
    if rule.value.admits(value) || (is_control_number && header.is_renumbered(settings)) {
        return Ok(());
    }
    let is_tolerable = rule.presence == Optional || rule.value.admits_from_sender(value);
    if is_tolerable && is_as_sent(header, position, settings) {
        return Ok(());
    }
    let mut problem = format!("must be {}", rule.value.describe());
    if is_control_number {
        problem += "; leave it out to have it numbered";
    }
    refuse(&problem)
}

/// Whether this version lets a sender leave out a value that our own headers always have.
fn sender_may_omit(tag: &[u8], rule: &HeaderRule, version: SyntaxVersion) -> bool {
    match (tag, rule.element, rule.component) {
        (b"UNG", ..) if version == SyntaxVersion::Four => true,
        (b"UNG", 7, 2) | (b"UNH", 2, 3 | 4) => version == SyntaxVersion::One,
        _ => false,
    }
}

/// ISA11 named the standard before version 00402, and is the repetition separator since.
fn check_isa11(isa: &ServiceValues) -> Result<(), Refusal> {
    let value = isa.get(11, 1);
    let refuse = |problem| Err(refuse_element(b"ISA", position_at(11, 1), value, problem));
    if isa_has_repetitions(isa) {
        let is_symbol = value.iter().all(|byte| !byte.is_ascii_alphanumeric() && *byte != b' ');
        if !is_symbol || value == isa.get(16, 1) {
            return refuse(
                "must be a repetition separator such as `^`, since ISA12 is 00402 or later",
            );
        }
    } else if value != b"U" {
        return refuse("must be `U`, since ISA12 is before 00402");
    }
    Ok(())
}

fn refuse_missing(tag: &[u8], position: ElementPosition, settings: &EdiWriterSettings) -> Refusal {
    let key = format!("{}{}", String::from_utf8_lossy(tag), position.suffix());
    let mut message = format!(
        "{key} is missing; give it in the record's `envelope`, or under [write.envelope] in the profile"
    );
    if settings.is_mapped {
        message += ". If the mapping sets it, the mapping found no value: see what it yields with `--to jsonl`";
    }
    Refusal::shape(message)
}

impl ValueRule {
    fn admits(self, value: &[u8]) -> bool {
        let is_digits = || value.iter().all(u8::is_ascii_digit);
        match self {
            Text(min, max) => (min..=max).contains(&count_characters(value)),
            Letters(len) => value.len() == len && value.iter().all(u8::is_ascii_alphabetic),
            Digits(min, max) => (min..=max).contains(&value.len()) && is_digits(),
            Date(len) => {
                let format = if len == 6 { "%y%m%d" } else { "%Y%m%d" };
                value.len() == len && is_digits() && civil::Date::strptime(format, value).is_ok()
            }
            Time(max) => {
                let has_valid_len = value.len() == 4 || (6..=max).contains(&value.len());
                // Hours, minutes and seconds. Any digits after those are a fraction.
                let mut parts = value.chunks(2).zip([&b"24"[..], b"60", b"60"]);
                has_valid_len && is_digits() && parts.all(|(part, limit)| part < limit)
            }
            Code(codes) => codes.iter().any(|code| code.as_bytes() == value),
        }
    }

    /// Senders write short control numbers, and dates in the width of another version.
    fn admits_from_sender(self, value: &[u8]) -> bool {
        match self {
            Text(_, max) => Text(1, max).admits(value),
            Date(_) => Date(6).admits(value) || Date(8).admits(value),
            Letters(_) | Digits(..) | Time(_) | Code(_) => false,
        }
    }

    /// The words that follow "must be".
    fn describe(self) -> String {
        let amount = |min, max, unit: &str| match (min, max) {
            (1, 1) => format!("one {unit}"),
            _ if min == max => format!("{max} {unit}s"),
            (1, _) => format!("at most {max} {unit}s"),
            _ => format!("{min} to {max} {unit}s"),
        };
        match self {
            Text(min, max) => amount(min, max, "character"),
            Letters(len) => amount(len, len, "letter"),
            Digits(min, max) => amount(min, max, "digit"),
            Date(6) => "a date of the form YYMMDD in this version".into(),
            Date(_) => "a date of the form CCYYMMDD in this version".into(),
            Time(4) => "a time of the form HHMM".into(),
            Time(_) => "a time of the form HHMM or HHMMSS".into(),
            Code(codes) => format!("one of {}", codes.join(", ")),
        }
    }
}
