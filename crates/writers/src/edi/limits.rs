//! Checks that a header is complete, and within the lengths and types of its version.
//!
//! Many senders stray from the standard in small ways, and their partners live with it. So a header
//! that passes through as it was sent is held only to what identifies it: its mandatory elements.

use recordmill_definitions::edi::ElementPosition;

use super::Style;
use super::header::{Values, at};
use super::syntax::flaw;
use super::usual::{SyntaxVersion, has_repetitions, has_short_date};
use crate::Refusal;
use Form::{Code, Date, Digits, Letters, Text, Time};
use Need::{Mandatory, Numbered, Optional};

/// The numbers are the least and the most characters.
#[derive(Clone, Copy)]
enum Form {
    Text(usize, usize),
    Letters(usize),
    Digits(usize, usize),
    Date(usize),
    Time(usize),
    Code(&'static [&'static str]),
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Need {
    Mandatory,
    Optional,
    /// A control number, which the document supplies if it is absent.
    Numbered,
}

/// An element, a component, and what may stand there.
type Limit = (usize, usize, Need, Form);

const UNB: &[Limit] = &[
    (1, 1, Mandatory, Letters(4)),
    (1, 2, Mandatory, Code(&["1", "2", "3", "4"])),
    (2, 1, Mandatory, Text(1, 35)),
    (2, 2, Optional, Text(1, 4)),
    (3, 1, Mandatory, Text(1, 35)),
    (3, 2, Optional, Text(1, 4)),
    (4, 2, Mandatory, Time(4)),
    (5, 1, Numbered, Text(1, 14)),
    (6, 1, Optional, Text(1, 14)),
    (6, 2, Optional, Text(2, 2)),
    (7, 1, Optional, Text(1, 14)),
    (8, 1, Optional, Letters(1)),
    (9, 1, Optional, Digits(1, 1)),
    (10, 1, Optional, Text(1, 35)),
    (11, 1, Optional, Digits(1, 1)),
];
const UNB_3: &[Limit] =
    &[(2, 3, Optional, Text(1, 14)), (3, 3, Optional, Text(1, 14)), (4, 1, Mandatory, Date(6))];
const UNB_4: &[Limit] = &[
    (1, 3, Optional, Text(1, 6)),
    (1, 4, Optional, Text(1, 3)),
    (1, 5, Optional, Text(2, 2)),
    (2, 3, Optional, Text(1, 35)),
    (2, 4, Optional, Text(1, 35)),
    (3, 3, Optional, Text(1, 35)),
    (3, 4, Optional, Text(1, 35)),
    (4, 1, Mandatory, Date(8)),
];

const UNG: &[Limit] = &[
    (1, 1, Mandatory, Text(1, 6)),
    (2, 1, Mandatory, Text(1, 35)),
    (2, 2, Optional, Text(1, 4)),
    (3, 1, Mandatory, Text(1, 35)),
    (3, 2, Optional, Text(1, 4)),
    (4, 2, Mandatory, Time(4)),
    (5, 1, Numbered, Text(1, 14)),
    (7, 1, Mandatory, Text(1, 3)),
    (7, 2, Mandatory, Text(1, 3)),
    (7, 3, Optional, Text(1, 6)),
    (8, 1, Optional, Text(1, 14)),
];
const UNG_3: &[Limit] = &[(4, 1, Mandatory, Date(6)), (6, 1, Mandatory, Text(1, 2))];
const UNG_4: &[Limit] = &[(4, 1, Mandatory, Date(8)), (6, 1, Mandatory, Text(1, 3))];

const UNH: &[Limit] = &[
    (1, 1, Numbered, Text(1, 14)),
    (2, 1, Mandatory, Text(1, 6)),
    (2, 2, Mandatory, Text(1, 3)),
    (2, 3, Mandatory, Text(1, 3)),
    (2, 5, Optional, Text(1, 6)),
    (3, 1, Optional, Text(1, 35)),
    (4, 1, Optional, Digits(1, 2)),
    (4, 2, Optional, Letters(1)),
];
const UNH_3: &[Limit] = &[(2, 4, Mandatory, Text(1, 2))];
const UNH_4: &[Limit] = &[
    (2, 4, Mandatory, Text(1, 3)),
    (2, 6, Optional, Text(1, 6)),
    (2, 7, Optional, Text(1, 6)),
    (5, 1, Optional, Text(1, 14)),
    (5, 2, Optional, Text(1, 3)),
    (5, 3, Optional, Text(1, 3)),
    (5, 4, Optional, Text(1, 3)),
    (6, 1, Optional, Text(1, 14)),
    (6, 2, Optional, Text(1, 3)),
    (6, 3, Optional, Text(1, 3)),
    (6, 4, Optional, Text(1, 3)),
    (7, 1, Optional, Text(1, 14)),
    (7, 2, Optional, Text(1, 3)),
    (7, 3, Optional, Text(1, 3)),
    (7, 4, Optional, Text(1, 3)),
];

/// The ISA's text and its control number are padded to their widths when it is written.
const ISA: &[Limit] = &[
    (1, 1, Mandatory, Text(2, 2)),
    (2, 1, Optional, Text(1, 10)),
    (3, 1, Mandatory, Text(2, 2)),
    (4, 1, Optional, Text(1, 10)),
    (5, 1, Mandatory, Text(2, 2)),
    (6, 1, Mandatory, Text(1, 15)),
    (7, 1, Mandatory, Text(2, 2)),
    (8, 1, Mandatory, Text(1, 15)),
    (9, 1, Mandatory, Date(6)),
    (10, 1, Mandatory, Time(4)),
    (11, 1, Mandatory, Text(1, 1)),
    (12, 1, Mandatory, Digits(5, 5)),
    (13, 1, Numbered, Digits(1, 9)),
    (14, 1, Mandatory, Code(&["0", "1", "2", "3"])),
    (15, 1, Mandatory, Code(&["I", "P", "T"])),
    (16, 1, Mandatory, Text(1, 1)),
];

const GS: &[Limit] = &[
    (1, 1, Mandatory, Text(2, 2)),
    (2, 1, Mandatory, Text(1, 15)),
    (3, 1, Mandatory, Text(1, 15)),
    (5, 1, Mandatory, Time(8)),
    (6, 1, Numbered, Digits(1, 9)),
    (7, 1, Mandatory, Text(1, 2)),
    (8, 1, Mandatory, Text(1, 12)),
];
const GS_3: &[Limit] = &[(4, 1, Mandatory, Date(6))];
const GS_4: &[Limit] = &[(4, 1, Mandatory, Date(8))];

const ST: &[Limit] = &[
    (1, 1, Mandatory, Text(3, 3)),
    (2, 1, Numbered, Text(4, 9)),
    (3, 1, Optional, Text(1, 35)),
    (4, 1, Optional, Text(1, 35)),
];

/// Refuses a header that a strict partner would refuse. `interchange` is the header above it.
pub fn check(header: &Values, style: &Style, interchange: Option<&Values>) -> Result<(), Refusal> {
    let tag = header.tag();
    let version = SyntaxVersion::of(if tag == b"UNB" { Some(header) } else { interchange });
    let is_four = version == SyntaxVersion::Four;
    let (common, of_version) = match tag {
        b"UNB" => (UNB, if is_four { UNB_4 } else { UNB_3 }),
        b"UNG" => (UNG, if is_four { UNG_4 } else { UNG_3 }),
        b"UNH" => (UNH, if is_four { UNH_4 } else { UNH_3 }),
        b"ISA" => (ISA, &[][..]),
        b"GS" => (GS, if has_short_date(header, interchange) { GS_3 } else { GS_4 }),
        b"ST" => (ST, &[][..]),
        _ => return Ok(()),
    };
    let limits = || common.iter().chain(of_version);
    let is_as_sent =
        |position: ElementPosition| header.is_from_sender && !style.gives(tag, position);

    for (position, value) in header.iter() {
        let Some(&(.., need, form)) = limits().find(|limit| at(limit.0, limit.1) == position)
        else {
            if is_as_sent(position) {
                continue;
            }
            return Err(flaw(tag, position, value, "has no place in this version of the header"));
        };
        if form.admits(value) || need == Numbered && header.is_renumbered(style) {
            continue;
        }
        if is_as_sent(position) && (need == Optional || form.admits_from_sender(value)) {
            continue;
        }
        let mut what = format!("must be {}", form.describe());
        if need == Numbered {
            what += "; leave it out to have it numbered";
        }
        return Err(flaw(tag, position, value, &what));
    }

    for &(element, component, need, _) in limits() {
        let may_lack = match (tag, element, component) {
            (b"UNG", ..) if is_four => true,
            (b"UNG", 7, 2) | (b"UNH", 2, 3 | 4) => version == SyntaxVersion::One,
            _ => false,
        };
        let is_needed = need == Mandatory && !(may_lack && header.is_from_sender);
        if is_needed && header.get(element, component).is_empty() {
            return Err(missing(tag, at(element, component), style));
        }
    }

    if tag == b"ISA" && !is_as_sent(at(11, 1)) {
        return check_isa11(header);
    }
    Ok(())
}

fn check_isa11(isa: &Values) -> Result<(), Refusal> {
    let value = isa.get(11, 1);
    let is_sign = value.iter().all(|byte| !byte.is_ascii_alphanumeric() && *byte != b' ');
    let what = match has_repetitions(isa) {
        true if !is_sign || value == isa.get(16, 1) => {
            "must be a repetition separator such as `^`, since ISA12 is 00402 or later"
        }
        false if value != b"U" => "must be `U`, since ISA12 is before 00402",
        _ => return Ok(()),
    };
    Err(flaw(b"ISA", at(11, 1), value, what))
}

fn missing(tag: &[u8], position: ElementPosition, style: &Style) -> Refusal {
    let name = format!("{}{}", String::from_utf8_lossy(tag), position.suffix());
    let mut message = format!(
        "{name} is missing; give it in the record's `envelope`, or under [write.envelope] in the profile"
    );
    if style.is_mapped {
        message += ". If the mapping sets it, the mapping found no value: see what it yields with `--to jsonl`";
    }
    Refusal::shape(message)
}

impl Form {
    fn admits(self, value: &[u8]) -> bool {
        let is_digits = || value.iter().all(u8::is_ascii_digit);
        match self {
            Text(least, most) => {
                let characters = value.iter().filter(|&&byte| byte & 0xC0 != 0x80).count();
                (least..=most).contains(&characters)
            }
            Letters(len) => value.len() == len && value.iter().all(u8::is_ascii_alphabetic),
            Digits(least, most) => (least..=most).contains(&value.len()) && is_digits(),
            Date(len) => {
                let format = if len == 6 { "%y%m%d" } else { "%Y%m%d" };
                value.len() == len
                    && is_digits()
                    && jiff::civil::Date::strptime(format, value).is_ok()
            }
            Time(most) => {
                let has_length = value.len() == 4 || (6..=most).contains(&value.len());
                let mut parts = value.chunks(2).zip([&b"24"[..], b"60", b"60"]);
                has_length && is_digits() && parts.all(|(part, limit)| part < limit)
            }
            Code(codes) => codes.iter().any(|code| code.as_bytes() == value),
        }
    }

    /// Senders write short control numbers, and dates in the width of another version.
    fn admits_from_sender(self, value: &[u8]) -> bool {
        match self {
            Text(_, most) => Text(1, most).admits(value),
            Date(_) => Date(6).admits(value) || Date(8).admits(value),
            _ => false,
        }
    }

    fn describe(self) -> String {
        let amount = |least, most, unit: &str| match (least, most) {
            (1, 1) => format!("one {unit}"),
            _ if least == most => format!("{most} {unit}s"),
            (1, _) => format!("at most {most} {unit}s"),
            _ => format!("{least} to {most} {unit}s"),
        };
        match self {
            Text(least, most) => amount(least, most, "character"),
            Letters(len) => amount(len, len, "letter"),
            Digits(least, most) => amount(least, most, "digit"),
            Date(6) => "a date of the form YYMMDD in this version".into(),
            Date(_) => "a date of the form CCYYMMDD in this version".into(),
            Time(4) => "a time of the form HHMM".into(),
            Time(_) => "a time of the form HHMM or HHMMSS".into(),
            Code(codes) => format!("one of {}", codes.join(", ")),
        }
    }
}
