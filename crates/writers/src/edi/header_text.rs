//! Writes headers and trailers as text, with placeholders for what only the document knows.

use std::iter::repeat_n;

use recordmill_core::edi::EnvelopeLevel;
use recordmill_core::{Charset, quoted};
use recordmill_definitions::edi::{ElementPosition, ISA_WIDTHS};

use super::frame::{PART_SEPARATOR, placeholder};
use super::position::{position_at, refuse_element};
use super::service::ServiceValues;
use super::settings::EdiWriterSettings;
use super::syntax::SegmentSyntax;
use crate::error::Refusal;

const ISA13_WIDTH: usize = 9;
/// The most digits that a count is padded to.
const MAX_COUNT_WIDTH: usize = 20;

/// Adds the content of a [`HeaderFrame`](super::frame::HeaderFrame), part by part.
pub(super) fn push_header_frame(
    mut header: ServiceValues,
    settings: &EdiWriterSettings,
    syntax: &SegmentSyntax,
    out: &mut Vec<u8>,
) -> Result<(), Refusal> {
    let kind = header.kind;
    let number_element = kind.control_number_element;
    let mut control_number = header.replace(number_element, vec![placeholder::CONTROL_NUMBER]);
    let mut discarded_number = Vec::new();
    if header.is_renumbered(settings) {
        discarded_number = std::mem::take(&mut control_number);
    }
    if kind.header == b"ISA" && !control_number.is_empty() {
        let missing_digits = ISA13_WIDTH.saturating_sub(control_number.len());
        control_number.splice(..0, repeat_n(b'0', missing_digits));
    }
    if kind.is_interactive() && control_number.is_empty() {
        header.remove(number_element);
    }
    syntax.push_released(kind.header, position_at(number_element, 1), &control_number, out)?;
    out.push(PART_SEPARATOR);

    if let Some([sender, recipient]) = kind.partner_elements {
        out.extend([kind.header, header.get(sender, 1), header.get(recipient, 1)].join(&b'\t'));
    }
    out.push(PART_SEPARATOR);

    if kind.level == EnvelopeLevel::Interchange && !settings.is_x12() {
        out.extend(header.replace(1, vec![placeholder::SYNTAX_IDENTIFIER]));
    }
    out.push(PART_SEPARATOR);

    if kind.header == b"ISA" {
        push_isa(&header, settings.charset, syntax, out)?;
    } else {
        if kind.level == EnvelopeLevel::Interchange {
            syntax.push_una(out);
        }
        push_segment(kind.header, &header, syntax, out)?;
    }
    out.push(PART_SEPARATOR);

    if kind.level < EnvelopeLevel::Message {
        let mut trailer = ServiceValues::empty(kind);
        trailer.fill(kind.count_element, 1, [placeholder::COUNT]);
        push_trailer(trailer, None, syntax, out)?;
    }
    out.push(PART_SEPARATOR);

    out.extend(discarded_number);
    Ok(())
}

/// Adds a trailer with its count and control number made right. Without a `count`, it gets a
/// placeholder. An interactive trailer gets only those of the two that it came with.
pub(super) fn push_trailer(
    mut trailer: ServiceValues,
    count: Option<u64>,
    syntax: &SegmentSyntax,
    out: &mut Vec<u8>,
) -> Result<(), Refusal> {
    let kind = trailer.kind;
    // Some partners write their counts with leading zeros.
    let given_count = trailer.get(kind.count_element, 1);
    let width =
        if given_count.starts_with(b"0") { given_count.len().min(MAX_COUNT_WIDTH) } else { 1 };
    let count = match count {
        Some(count) => format!("{count:0width$}").into_bytes(),
        None => vec![placeholder::COUNT; width],
    };
    let mut correct = |element, value| {
        if !kind.is_interactive() || !trailer.get(element, 1).is_empty() {
            trailer.replace(element, value);
        }
    };
    let number_element = if kind.count_element == 1 { 2 } else { 1 };
    correct(kind.count_element, count);
    correct(number_element, vec![placeholder::CONTROL_NUMBER]);
    push_segment(kind.trailer, &trailer, syntax, out)
}

fn push_segment(
    tag: &[u8],
    values: &ServiceValues,
    syntax: &SegmentSyntax,
    out: &mut Vec<u8>,
) -> Result<(), Refusal> {
    syntax.begin_segment(
        tag,
        values.iter().map(|(position, value)| (position, value.into())),
        out,
    )?;
    syntax.end_segment(out);
    Ok(())
}

/// Adds an ISA, whose sixteen elements have fixed widths and no components.
fn push_isa(
    isa: &ServiceValues,
    charset: Charset,
    syntax: &SegmentSyntax,
    out: &mut Vec<u8>,
) -> Result<(), Refusal> {
    let is_in_isa = |position: ElementPosition| {
        (1..=16).contains(&position.element) && position == position_at(position.element, 1)
    };
    if let Some((position, _)) = isa.iter().find(|&(position, _)| !is_in_isa(position)) {
        return Err(Refusal::shape(format!("an ISA has no ISA{}", position.suffix())));
    }
    if !charset.is_single_byte()
        && !charset.is_utf16()
        && let Some((position, value)) =
            isa.iter().find(|(position, value)| position.element != 13 && !value.is_ascii())
    {
        let problem = "has a character of several bytes, which would shift the ISA's delimiters; spell it in ASCII";
        return Err(refuse_element(b"ISA", position, value, problem));
    }
    out.extend(b"ISA");
    for (element, width) in (1..).zip(ISA_WIDTHS) {
        out.push(syntax.element());
        match (element, syntax.repetition(), syntax.component()) {
            (13, ..) => out.push(placeholder::CONTROL_NUMBER),
            (11, Some(separator), _) | (16, _, Some(separator)) => out.push(separator),
            _ => push_isa_element(element, isa.get(element, 1), width, syntax, out)?,
        }
    }
    syntax.end_segment(out);
    Ok(())
}

fn push_isa_element(
    element: usize,
    value: &[u8],
    width: usize,
    syntax: &SegmentSyntax,
    out: &mut Vec<u8>,
) -> Result<(), Refusal> {
    let refuse = |problem: String| refuse_element(b"ISA", position_at(element, 1), value, &problem);
    let characters = String::from_utf8_lossy(value).chars().count();
    if characters > width {
        return Err(refuse(format!("is longer than {width}")));
    }
    let forbidden = [syntax.element(), syntax.terminator(), b'\n', b'\r'];
    if let Some(&byte) = value.iter().find(|byte| forbidden.contains(byte)) {
        return Err(refuse(format!("holds the delimiter {}", quoted([byte]))));
    }
    out.extend_from_slice(value);
    out.extend(repeat_n(b' ', width - characters));
    Ok(())
}
