//! CONTRL.

use recordmill_core::Code;
use recordmill_store::Spool;

use super::{ACKNOWLEDGEMENTS, Envelope, Fault, codes, cut, or_stand_in, segment};

const REJECTED: &str = "4";
const ACCEPTED: &str = "7";
/// The tags that a UCI, UCF or UCM may name as the place of a fault.
const SERVICE_TAGS: [&str; 7] = ["UNA", "UNB", "UNE", "UNG", "UNH", "UNT", "UNZ"];

/// The syntax version of the answer to an interchange: its own, or else the nearest that exists.
#[derive(Clone, Copy)]
pub struct Version(&'static str);

impl Version {
    pub fn of(interchange: &Envelope) -> Self {
        Self(match interchange.get("UNB01_2").parse::<u32>() {
            Ok(1) => "1",
            Ok(2) => "2",
            Ok(4..) => "4",
            _ => "3",
        })
    }

    fn is_four(self) -> bool {
        self.0 == "4"
    }

    /// The widths of the components of an interchange's sender or recipient.
    fn party_widths(self) -> &'static [usize] {
        if self.is_four() { &[35, 4, 35, 35] } else { &[35, 4, 14] }
    }

    /// The widths of the components of a message identifier.
    fn identifier_widths(self) -> &'static [usize] {
        if self.is_four() { &[6, 3, 3, 3, 6, 6, 6] } else { &[6, 3, 3, 2, 6] }
    }
}

/// A segment of the answer that is being put together.
#[derive(Default)]
struct Draft(Vec<(String, String)>);

impl Draft {
    fn set(&mut self, element: usize, component: usize, value: &str) {
        self.0.push((format!("{element:02}_{component}"), value.into()));
    }

    /// Copies the components of the received element `key`, each cut to its width.
    fn copy(&mut self, element: usize, envelope: &Envelope, key: &str, widths: &[usize]) {
        for (component, &width) in (1..).zip(widths) {
            self.set(element, component, cut(envelope.component(key, component), width));
        }
    }

    /// Sets the place of a fault. The tag counts as the first element.
    fn set_position(&mut self, element: usize, fault: &Fault, version: Version) {
        let finding = &fault.finding;
        if finding.element == 0 {
            return;
        }
        self.set(element, 1, &(finding.element + 1).to_string());
        if finding.component > 0 {
            self.set(element, 2, &finding.component.to_string());
        }
        if finding.repetition > 1 && version.is_four() {
            self.set(element, 3, &finding.repetition.to_string());
        }
    }

    /// Sets the action in `element`, and after it the code and place of `fault`.
    fn reject(&mut self, element: usize, fault: &Fault, trailer: &str, version: Version) {
        self.set(element, 1, REJECTED);
        self.set(element + 1, 1, codes::contrl(fault));
        match fault.code {
            Code::EdifactUnclosedMessage | Code::EdifactUnclosedEnvelope => {
                self.set(element + 2, 1, trailer)
            }
            _ if SERVICE_TAGS.contains(&fault.tag.as_str()) => {
                self.set(element + 2, 1, &fault.tag);
                self.set_position(element + 3, fault, version);
            }
            _ => {}
        }
    }

    fn write(self, tag: &str, out: &mut Spool) {
        let values: Vec<_> = self.0.iter().map(|(key, value)| (&key[..], &value[..])).collect();
        segment(tag, &values, out);
    }
}

pub fn message(message: &Envelope, parent: &mut Envelope, version: Version) {
    parent.received += 1;
    if ACKNOWLEDGEMENTS.contains(&message.get("UNH02")) {
        return;
    }
    parent.answered += 1;
    let is_inner =
        |fault: &&Fault| fault.position > 0 && !matches!(fault.tag.as_str(), "UNH" | "UNT");

    let mut ucm = Draft::default();
    ucm.set(1, 1, or_stand_in(cut(message.get("UNH01"), 14)));
    for (component, &width) in (1..).zip(version.identifier_widths()) {
        let value = cut(message.component("UNH02", component), width);
        let is_mandatory = component <= 4;
        ucm.set(2, component, if is_mandatory { or_stand_in(value) } else { value });
    }
    match message.faults.iter().find(|fault| !is_inner(fault)) {
        Some(fault) => ucm.reject(3, fault, "UNT", version),
        None => ucm.set(3, 1, if message.faults.is_empty() { ACCEPTED } else { REJECTED }),
    }
    ucm.write("UCM", &mut parent.answers);

    let inner: Vec<_> = message.faults.iter().filter(is_inner).collect();
    for faults in inner
        .chunk_by(|a, b| a.position == b.position && a.finding.element > 0 && b.finding.element > 0)
    {
        let first = faults[0];
        // What is missing is told by the segment before its place.
        let position = first.position - u64::from(first.code == Code::SchemaMissingSegment);
        let code = if first.finding.element > 0 { "" } else { codes::contrl(first) };
        segment("UCS", &[("01", &position.to_string()), ("02", code)], &mut parent.answers);
        for fault in faults.iter().filter(|fault| fault.finding.element > 0).take(99) {
            let mut ucd = Draft::default();
            ucd.set(1, 1, codes::contrl(fault));
            ucd.set_position(2, fault, version);
            ucd.write("UCD", &mut parent.answers);
        }
    }
}

/// Adds the verdict on a group or interchange to its UCF or UCI. Says whether it is accepted.
fn judge(envelope: &Envelope, trailer: &str, version: Version, response: &mut Draft) -> bool {
    if let Some(fault) = envelope.faults.first() {
        response.reject(4, fault, trailer, version);
        return false;
    }
    // Groups and packages are not among what is `received`, but the trailer counts them.
    let stated = envelope.get(&format!("{trailer}01")).trim().parse();
    if envelope.received == 0 && stated == Ok(0u64) {
        response.set(4, 1, REJECTED);
        response.set(5, 1, codes::LOWER_LEVEL_EMPTY);
        return false;
    }
    response.set(4, 1, ACCEPTED);
    true
}

pub fn group(group: Envelope, interchange: &mut Envelope) {
    interchange.received += group.received;
    interchange.answered += group.answered;
    if group.received > 0 && group.answered == 0 {
        return;
    }
    let mut ucf = Draft::default();
    ucf.set(1, 1, or_stand_in(cut(group.get("UNG05"), 14)));
    ucf.copy(2, &group, "UNG02", &[35, 4]);
    ucf.copy(3, &group, "UNG03", &[35, 4]);
    let is_accepted = judge(&group, "UNE", Version::of(interchange), &mut ucf);
    ucf.write("UCF", &mut interchange.answers);
    if is_accepted {
        interchange.answers.append(group.answers);
    }
}

pub fn interchange(interchange: Envelope) -> Option<Spool> {
    if interchange.received > 0 && interchange.answered == 0 {
        return None;
    }
    let mut out = Spool::new(interchange.answers.space());
    let version = Version::of(&interchange);

    let mut unb = Draft::default();
    let charset = interchange.get("UNB01").to_ascii_uppercase();
    let is_charset = charset.len() == 4 && charset.bytes().all(|byte| byte.is_ascii_alphabetic());
    unb.set(1, 1, if is_charset { &charset } else { "UNOC" });
    unb.set(1, 2, version.0);
    unb.copy(2, &interchange, "UNB03", version.party_widths());
    unb.copy(3, &interchange, "UNB02", version.party_widths());
    match interchange.get("UNB11") {
        indicator @ ("" | "0" | "1" | "2" | "3" | "4") => unb.set(11, 1, indicator),
        _ => unb.set(11, 1, "1"),
    }
    unb.write("UNB", &mut out);

    let [number, release] = if version.is_four() { ["4", "1"] } else { ["D", "3"] };
    segment(
        "UNH",
        &[("02", "CONTRL"), ("02_2", number), ("02_3", release), ("02_4", "UN")],
        &mut out,
    );

    let mut uci = Draft::default();
    uci.set(1, 1, cut(interchange.get("UNB05"), 14));
    uci.copy(2, &interchange, "UNB02", version.party_widths());
    uci.copy(3, &interchange, "UNB03", version.party_widths());
    let is_accepted = judge(&interchange, "UNZ", version, &mut uci);
    uci.write("UCI", &mut out);
    if is_accepted {
        out.append(interchange.answers);
    }
    Some(out)
}
