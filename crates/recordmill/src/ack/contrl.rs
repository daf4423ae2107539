//! CONTRL.

use recordmill_core::Code;
use recordmill_store::Spool;

use super::{ACKNOWLEDGEMENTS, Envelope, Fault, segment};

const REJECTED: &str = "4";
const ACCEPTED: &str = "7";

fn error_code(code: Code) -> &'static str {
    match code {
        Code::SchemaUnknownCode | Code::SchemaDate | Code::SchemaTime => "12",
        Code::SchemaMissingSegment
        | Code::SchemaMissingElement
        | Code::SchemaCondition
        | Code::EdifactUnclosedMessage
        | Code::EdifactUnclosedEnvelope => "13",
        Code::SchemaUnknownSegment
        | Code::SchemaUnexpectedSegment
        | Code::SchemaOutOfOrder
        | Code::SchemaExclusion
        | Code::EdifactStraySegment
        | Code::EdifactBadTag => "15",
        Code::SchemaExtraElement | Code::SchemaExtraComponent => "16",
        Code::EncodingInvalid | Code::EncodingMismatch => "21",
        Code::SchemaDuplicate => "26",
        Code::UntReference | Code::UneReference | Code::UnzReference => "28",
        Code::UntCount
        | Code::UneCount
        | Code::UnzCount
        | Code::EdifactMissingContent
        | Code::EdifactMissingSegments => "29",
        Code::EdifactMixedGrouping => "30",
        Code::SchemaTooManySegments | Code::SchemaTooManyRepetitions => "35",
        Code::SchemaTooManyLoops => "36",
        Code::SchemaCharacter => "37",
        Code::SchemaTooLong => "39",
        Code::SchemaTooShort => "40",
        _ => "18",
    }
}

/// The element and the component. Here the tag is the first element.
fn position(fault: &Fault) -> [String; 2] {
    [fault.finding.element + usize::from(fault.finding.element > 0), fault.finding.component]
        .map(|number| if number > 0 { number.to_string() } else { String::new() })
}

/// Adds a UCI, UCF or UCM: `values`, and from `first` on the action and the first fault of the envelope's own segments.
fn response(
    tag: &str,
    values: &[(&str, &str)],
    first: usize,
    is_rejected: bool,
    (fault, trailer): (Option<&Fault>, &str),
    out: &mut Spool,
) {
    let keys = [
        format!("{first:02}"),
        format!("{:02}", first + 1),
        format!("{:02}", first + 2),
        format!("{:02}", first + 3),
        format!("{:02}_2", first + 3),
    ];
    let [element, component] = fault.map(position).unwrap_or_default();
    let culprit = fault.map_or("", |fault| match fault.code {
        Code::EdifactUnclosedMessage | Code::EdifactUnclosedEnvelope => trailer,
        _ if fault.tag.len() == 3 && fault.tag.starts_with("UN") => &fault.tag,
        _ => "",
    });
    let verdict = [
        if is_rejected { REJECTED } else { ACCEPTED },
        fault.map_or("", |fault| error_code(fault.code)),
        culprit,
        &element,
        &component,
    ];
    segment(
        tag,
        &[values, &keys.iter().map(String::as_str).zip(verdict).collect::<Vec<_>>()].concat(),
        out,
    );
}

pub fn message(message: &Envelope, parent: &mut Envelope) {
    parent.received += 1;
    if ACKNOWLEDGEMENTS.contains(&message.get("UNH02")) {
        return;
    }
    parent.answered += 1;
    let is_inner =
        |fault: &&Fault| fault.position > 0 && !matches!(fault.tag.as_str(), "UNH" | "UNT");
    let names = ["01", "02", "02_2", "02_3", "02_4", "02_5"]
        .map(|position| (position, message.get(&format!("UNH{position}"))));
    response(
        "UCM",
        &names,
        3,
        !message.faults.is_empty(),
        (message.faults.iter().find(|fault| !is_inner(fault)), "UNT"),
        &mut parent.answers,
    );
    let inner: Vec<_> = message.faults.iter().filter(is_inner).collect();
    for faults in inner
        .chunk_by(|a, b| a.position == b.position && a.finding.element > 0 && b.finding.element > 0)
    {
        let Fault { code, position: at, finding, .. } = faults[0];
        // What is missing is told by the segment before its place.
        let at = at - u64::from(*code == Code::SchemaMissingSegment);
        segment(
            "UCS",
            &[
                ("01", &at.to_string()),
                ("02", if finding.element > 0 { "" } else { error_code(*code) }),
            ],
            &mut parent.answers,
        );
        for fault in faults.iter().filter(|fault| fault.finding.element > 0).take(99) {
            let [element, component] = position(fault);
            segment(
                "UCD",
                &[("01", error_code(fault.code)), ("02", &element), ("02_2", &component)],
                &mut parent.answers,
            );
        }
    }
}

/// The header's reference, sender and recipient.
fn names<'a>(envelope: &'a Envelope, tag: &str) -> Vec<(&'static str, &'a str)> {
    let pairs = [
        ("01", "05"),
        ("02", "02"),
        ("02_2", "02_2"),
        ("02_3", "02_3"),
        ("03", "03"),
        ("03_2", "03_2"),
        ("03_3", "03_3"),
    ];
    pairs.map(|(position, own)| (position, envelope.get(&format!("{tag}{own}")))).into()
}

pub fn group(group: Envelope, interchange: &mut Envelope) {
    (interchange.received, interchange.answered) =
        (interchange.received + group.received, interchange.answered + group.answered);
    if group.received > 0 && group.answered == 0 {
        return;
    }
    response(
        "UCF",
        &names(&group, "UNG"),
        4,
        !group.faults.is_empty(),
        (group.faults.first(), "UNE"),
        &mut interchange.answers,
    );
    if group.faults.is_empty() {
        interchange.answers.append(group.answers);
    }
}

pub fn interchange(interchange: Envelope) -> Option<Spool> {
    if interchange.received > 0 && interchange.answered == 0 {
        return None;
    }
    let (mut out, get) = (Spool::new(interchange.answers.space()), |key| interchange.get(key));
    let [version, release] = if get("UNB01_2") >= "4" { ["4", "1"] } else { ["D", "3"] };
    segment(
        "UNB",
        &[
            ("01", get("UNB01")),
            ("01_2", get("UNB01_2")),
            ("02", get("UNB03")),
            ("02_2", get("UNB03_2")),
            ("02_3", get("UNB03_3")),
            ("03", get("UNB02")),
            ("03_2", get("UNB02_2")),
            ("03_3", get("UNB02_3")),
            ("11", get("UNB11")),
        ],
        &mut out,
    );
    segment(
        "UNH",
        &[("02", "CONTRL"), ("02_2", version), ("02_3", release), ("02_4", "UN")],
        &mut out,
    );
    response(
        "UCI",
        &names(&interchange, "UNB"),
        4,
        !interchange.faults.is_empty(),
        (interchange.faults.first(), "UNZ"),
        &mut out,
    );
    if interchange.faults.is_empty() {
        out.append(interchange.answers);
    }
    Some(out)
}
