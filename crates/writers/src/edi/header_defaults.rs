//! The customary values of headers, for those that neither the record nor the profile gives.

use std::cell::OnceCell;

use jiff::Timestamp;

use super::service::{ServiceValues, SyntaxVersion, gs_has_short_date, isa_has_repetitions};
use super::settings::EdiWriterSettings;

/// Each transaction set with its functional group, GS01.
const FUNCTIONAL_GROUPS: [(&str, &str); 31] = [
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

/// The type of the message that a header is made for. What is not known is empty.
#[derive(Clone, Default, PartialEq, Eq)]
pub(super) struct MessageType {
    /// Such as `ORDERS` or `850`.
    pub name: Vec<u8>,
    pub version: Vec<u8>,
    pub release: Vec<u8>,
    pub agency: Vec<u8>,
}

/// Fills the gaps of `header` that have a customary value. `interchange` is the header above it.
pub(super) fn fill_defaults(
    header: &mut ServiceValues,
    settings: &EdiWriterSettings,
    interchange: Option<&ServiceValues>,
    message: &MessageType,
) {
    let clock = HeaderClock { moment: settings.now.map_or_else(OnceCell::new, OnceCell::from) };
    match header.kind.header {
        b"UNB" => fill_unb(header, &clock),
        b"UNG" => fill_ung(header, interchange, message),
        b"UNH" => fill_unh(header, interchange, message),
        b"ISA" => fill_isa(header, &clock),
        b"GS" => fill_gs(header, interchange, message, &clock),
        b"ST" => header.fill(1, 1, &message.name[..]),
        _ => {}
    }
}

/// Reads the time at most once, so that a header's date and time agree.
struct HeaderClock {
    moment: OnceCell<Timestamp>,
}

impl HeaderClock {
    fn format(&self, format: &str) -> String {
        self.moment.get_or_init(Timestamp::now).strftime(format).to_string()
    }

    fn short_date(&self) -> String {
        self.format("%y%m%d")
    }

    fn long_date(&self) -> String {
        self.format("%Y%m%d")
    }

    fn time(&self) -> String {
        self.format("%H%M")
    }
}

fn fill_unb(unb: &mut ServiceValues, clock: &HeaderClock) {
    unb.fill(1, 1, "UNOC");
    unb.fill(1, 2, "3");
    let has_century = SyntaxVersion::of(Some(unb)) == SyntaxVersion::Four;
    unb.fill(4, 1, if has_century { clock.long_date() } else { clock.short_date() });
    unb.fill(4, 2, clock.time());
}

fn fill_ung(ung: &mut ServiceValues, unb: Option<&ServiceValues>, message: &MessageType) {
    // From version 4 on, a sender may leave out all but the reference.
    if ung.is_from_sender && SyntaxVersion::of(unb) == SyntaxVersion::Four {
        return;
    }
    if let Some(unb) = unb {
        // The sender, the recipient, the date and the time.
        for (element, component) in [(2, 1), (3, 1), (4, 1), (4, 2)] {
            ung.fill(element, component, unb.get(element, component));
        }
    }
    ung.fill(1, 1, &message.name[..]);
    ung.fill(6, 1, &message.agency[..]);
    ung.fill(6, 1, "UN");
    ung.fill(7, 1, &message.version[..]);
    ung.fill(7, 2, &message.release[..]);
}

fn fill_unh(unh: &mut ServiceValues, unb: Option<&ServiceValues>, message: &MessageType) {
    unh.fill(2, 1, &message.name[..]);
    // In version 1, a sender may leave out the controlling agency.
    if !unh.is_from_sender || SyntaxVersion::of(unb) > SyntaxVersion::One {
        unh.fill(2, 4, "UN");
    }
}

fn fill_isa(isa: &mut ServiceValues, clock: &HeaderClock) {
    // No authorisation or security information, and mutually defined kinds of partner id.
    isa.fill(1, 1, "00");
    isa.fill(3, 1, "00");
    isa.fill(5, 1, "ZZ");
    isa.fill(7, 1, "ZZ");
    isa.fill(9, 1, clock.short_date());
    isa.fill(10, 1, clock.time());
    isa.fill(12, 1, "00401");
    // No TA1 is asked for, and the data is for production.
    isa.fill(14, 1, "0");
    isa.fill(15, 1, "P");
    isa.fill(16, 1, ">");
    let repetition_separator = if isa.get(16, 1) == b"^" { ">" } else { "^" };
    isa.fill(11, 1, if isa_has_repetitions(isa) { repetition_separator } else { "U" });
}

fn fill_gs(
    gs: &mut ServiceValues,
    isa: Option<&ServiceValues>,
    message: &MessageType,
    clock: &HeaderClock,
) {
    if let Some((_, group)) =
        FUNCTIONAL_GROUPS.iter().find(|(set, _)| set.as_bytes() == message.name)
    {
        gs.fill(1, 1, *group);
    }
    if let Some(isa) = isa {
        // The sender, the recipient and the version.
        gs.fill(2, 1, isa.get(6, 1));
        gs.fill(3, 1, isa.get(8, 1));
        gs.fill(8, 1, [isa.get(12, 1), b"0"].concat());
    }
    let date = if gs_has_short_date(gs, isa) { clock.short_date() } else { clock.long_date() };
    gs.fill(4, 1, date);
    gs.fill(5, 1, clock.time());
    gs.fill(7, 1, "X");
}
