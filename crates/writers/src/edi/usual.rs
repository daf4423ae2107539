//! The usual values of headers, for those that neither the record nor the profile gives.

use super::Style;
use super::header::Values;

/// GS01 by transaction set.
const GROUPS: [(&str, &str); 31] = [
    ("204", "SM"),
    ("210", "IM"),
    ("214", "QM"),
    ("270", "HS"),
    ("271", "HB"),
    ("276", "HR"),
    ("277", "HN"),
    ("278", "HI"),
    ("810", "IN"),
    ("812", "CD"),
    ("820", "RA"),
    ("824", "AG"),
    ("830", "PS"),
    ("832", "SC"),
    ("834", "BE"),
    ("835", "HP"),
    ("837", "HC"),
    ("846", "IB"),
    ("850", "PO"),
    ("852", "PD"),
    ("855", "PR"),
    ("856", "SH"),
    ("860", "PC"),
    ("862", "SS"),
    ("864", "TX"),
    ("865", "CA"),
    ("940", "OW"),
    ("945", "SW"),
    ("990", "GF"),
    ("997", "FA"),
    ("999", "FA"),
];

/// The message that a group is opened for. What is not known is empty.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct MessageKind {
    pub name: Vec<u8>,
    pub version: Vec<u8>,
    pub release: Vec<u8>,
    pub agency: Vec<u8>,
}

/// The versions of the standards that decide the form of a header.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum SyntaxVersion {
    One,
    TwoOrThree,
    Four,
}

impl SyntaxVersion {
    /// The version that a UNB names. Without one, the version that allows most.
    pub fn of(interchange: Option<&Values>) -> Self {
        match interchange.map(|header| header.get(1, 2)) {
            Some(b"1") => Self::One,
            Some(b"2" | b"3") => Self::TwoOrThree,
            _ => Self::Four,
        }
    }
}

/// Whether this GS is of a version before 4010, whose dates have no century.
pub fn has_short_date(group: &Values, interchange: Option<&Values>) -> bool {
    let own = group.get(8, 1);
    let version = match interchange {
        Some(header) if !own.starts_with(b"00") => header.get(12, 1),
        _ => own,
    };
    version.starts_with(b"00") && version < &b"004"[..]
}

/// Whether this ISA is of a version in which ISA11 is the repetition separator.
pub fn has_repetitions(isa: &Values) -> bool {
    isa.get(12, 1) >= &b"00402"[..]
}

/// Fills the gaps of `header` that have a usual value.
pub fn fill(header: &mut Values, style: &Style, interchange: Option<&Values>, kind: &MessageKind) {
    let moment = std::cell::LazyCell::new(|| style.now.unwrap_or_else(jiff::Timestamp::now));
    let now = |format: &str| moment.strftime(format).to_string();
    let above = |element, component| interchange.map_or(&[][..], |it| it.get(element, component));
    match header.tag() {
        b"UNB" => {
            header.fill(1, 1, "UNOC");
            header.fill(1, 2, "3");
            let has_century = SyntaxVersion::of(Some(header)) == SyntaxVersion::Four;
            header.fill(4, 1, now(if has_century { "%Y%m%d" } else { "%y%m%d" }));
            header.fill(4, 2, now("%H%M"));
        }
        // From version 4 on, a sender may leave out all but the reference.
        b"UNG"
            if header.is_from_sender && SyntaxVersion::of(interchange) == SyntaxVersion::Four => {}
        b"UNG" => {
            for (element, component) in [(2, 1), (3, 1), (4, 1), (4, 2)] {
                header.fill(element, component, above(element, component));
            }
            header.fill(1, 1, &kind.name[..]);
            header.fill(6, 1, if kind.agency.is_empty() { b"UN" } else { &kind.agency[..] });
            header.fill(7, 1, &kind.version[..]);
            header.fill(7, 2, &kind.release[..]);
        }
        b"UNH" => {
            header.fill(2, 1, &kind.name[..]);
            if !header.is_from_sender || SyntaxVersion::of(interchange) > SyntaxVersion::One {
                header.fill(2, 4, "UN");
            }
        }
        b"ISA" => {
            header.fill(1, 1, "00");
            header.fill(3, 1, "00");
            header.fill(5, 1, "ZZ");
            header.fill(7, 1, "ZZ");
            header.fill(9, 1, now("%y%m%d"));
            header.fill(10, 1, now("%H%M"));
            header.fill(12, 1, "00401");
            header.fill(14, 1, "0");
            header.fill(15, 1, "P");
            header.fill(16, 1, ">");
            let repetition = if header.get(16, 1) == b"^" { ">" } else { "^" };
            header.fill(11, 1, if has_repetitions(header) { repetition } else { "U" });
        }
        b"GS" => {
            if let Some((_, code)) = GROUPS.iter().find(|(set, _)| set.as_bytes() == kind.name) {
                header.fill(1, 1, *code);
            }
            header.fill(2, 1, above(6, 1));
            header.fill(3, 1, above(8, 1));
            if interchange.is_some() {
                header.fill(8, 1, [above(12, 1), b"0"].concat());
            }
            let is_short = has_short_date(header, interchange);
            header.fill(4, 1, now(if is_short { "%y%m%d" } else { "%Y%m%d" }));
            header.fill(5, 1, now("%H%M"));
            header.fill(7, 1, "X");
        }
        b"ST" => header.fill(1, 1, &kind.name[..]),
        _ => {}
    }
}
