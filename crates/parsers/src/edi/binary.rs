//! Raw bytes of a stated length: X12's BIN and BDS, and EDIFACT's packages.
//!
//! Each function returns where the next segment begins, or nothing if the window is too short.

use recordmill_core::{Code, Plan, Span, TreeWriter, Unit, Window, quoted};

use super::decoder::kind;
use super::envelope::{Envelopes, Segment};
use recordmill_definitions::edi::syntax::{ByteClass, Syntax};

/// Takes the BIN or BDS whose payload is element `element`. `segment` ends at the first
/// terminator, which may lie inside the payload.
pub fn segment(
    envelopes: &mut Envelopes,
    window: Window<'_>,
    segment: &Segment<'_>,
    element: usize,
    plan: &mut Plan,
) -> Option<usize> {
    let decoder = envelopes.decoder.clone();
    let (syntax, input) = (&decoder.syntax, window.bytes);
    let (mut length, mut start, mut separators) = (Vec::new(), segment.span.start, 0);
    while separators < element {
        let stop = syntax.read_value(&input[..segment.span.end], start, &mut length);
        if stop.class == ByteClass::Terminator {
            // It has no payload.
            envelopes.add(segment, plan);
            return Some(segment.next);
        }
        separators += usize::from(stop.class == ByteClass::Element);
        start = stop.next;
    }
    let head = segment.span.start..start;
    let terminator = syntax.delimiters.terminator;
    let stated = match number(&length) {
        Some(length) => {
            let end = payload_end(window, &head, length, plan)?;
            let after = end.map(|end| (end, syntax.skip_breaks(input, end)));
            if !window.last && after.is_some_and(|(_, at)| at + terminator.len() > input.len()) {
                return None;
            }
            after.filter(|&(_, at)| terminator.starts(&input[at..]))
        }
        None => None,
    };
    let (end, next) =
        stated.map_or((segment.span.end, segment.next), |(end, at)| (end, at + terminator.len()));

    envelopes.flush(plan);
    if envelopes.is_nesting() {
        envelopes.nest(input, head, segment.tag, false, plan)
    } else {
        envelopes.extend(head, 1)
    }
    if stated.is_none() {
        plan.faults.raise(Code::X12BinLength, &segment.span, || {
            let (tag, found) = (String::from_utf8_lossy(segment.tag), end - start);
            let message = format!(
                "{tag} gives the length {}, but no terminator stands there; the first comes after {found} bytes",
                quoted(&length)
            );
            envelopes.detail(segment, message).element(format!("{tag}{:02}", element - 1))
        });
    }
    envelopes.flush_as(kind::OPEN, plan);
    if end > start {
        plan.unit(Unit::new(start..end, kind::PAYLOAD).numbered(element as u64));
    }
    plan.text.prefix(b"}", usize::from(!envelopes.is_nesting()));
    Some(next)
}

/// Takes a package from its UNO to its UNP.
pub fn package(
    envelopes: &mut Envelopes,
    window: Window<'_>,
    uno: &Segment<'_>,
    plan: &mut Plan,
) -> Option<usize> {
    let decoder = envelopes.decoder.clone();
    let (syntax, input) = (&decoder.syntax, window.bytes);
    let value = |span: &Span, element, component| {
        let mut value = Vec::new();
        syntax.value(&input[span.clone()], element, component, &mut value);
        value
    };
    let (length, before) = (number(&value(&uno.span, 4, 1)), number(&value(&uno.span, 4, 2)));
    let parts = match length {
        Some(length) if before < Some(1000) => {
            package_parts(syntax, window, uno, before.unwrap_or(0), length, plan)?
        }
        _ => None,
    };

    let own_record = envelopes.begin_whole(uno, plan);
    envelopes.count_package();
    let Some(Parts { segments, payload, trailer }) = parts else {
        plan.faults.raise(Code::EdifactPackage, &uno.span, || {
            let length = quoted(value(&uno.span, 4, 1));
            let message = format!("UNO gives the length {length}, but no UNP stands there");
            envelopes.detail(uno, message).element("UNO04")
        });
        envelopes.extend(uno.span.start..uno.next, 1);
        if own_record {
            envelopes.end(uno.next, plan);
        }
        return Some(uno.next);
    };
    if number(&value(&trailer, 1, 1)) != length || value(&trailer, 2, 1) != value(&uno.span, 1, 1) {
        plan.faults.raise(
            Code::UntReference,
            &trailer,
            || "UNP does not repeat the length and the reference of its UNO",
        );
    }
    let next = trailer.end + syntax.delimiters.terminator.len();
    let object = Unit::new(payload.clone(), kind::PAYLOAD);
    envelopes.extend(uno.span.start..payload.start, segments);
    if own_record {
        envelopes.flush(plan);
        envelopes.extend(trailer, 1);
        envelopes.flush(plan);
        TreeWriter::default().close_segments(&mut plan.text);
        plan.unit(object);
        plan.text.byte(b'}');
        envelopes.end_closed(next, plan);
    } else {
        envelopes.flush_as(kind::OPEN, plan);
        plan.unit(object);
        plan.text.byte(b'}');
        envelopes.extend(trailer.start..next, 1);
    }
    Some(next)
}

struct Parts {
    /// Those before the object, UNO included.
    segments: u64,
    payload: Span,
    trailer: Span,
}

/// The inner option is empty if the package does not end as it says.
fn package_parts(
    syntax: &Syntax,
    window: Window<'_>,
    uno: &Segment<'_>,
    before: usize,
    length: usize,
    plan: &mut Plan,
) -> Option<Option<Parts>> {
    let input = window.bytes;
    let too_short = || window.last.then_some(None);
    let skip_blanks =
        |at: usize| at + input[at..].iter().take_while(|&&b| syntax.is_blank(b)).count();
    let mut start = uno.next;
    for _ in 0..before {
        let Some(end) = syntax.segment_end(input, start) else { return too_short() };
        start = end + syntax.delimiters.terminator.len();
    }
    // The object follows the terminator at once, or on the next line.
    let mut starts = vec![start];
    let line_break =
        [&b"\r\n"[..], b"\n"].into_iter().find(|ending| input[start..].starts_with(ending));
    starts.extend(line_break.map(|ending| start + ending.len()));
    let mut fitting = None;
    for start in starts {
        let Some(end) = payload_end(window, &(uno.span.start..start), length, plan)? else {
            continue;
        };
        let trailer = skip_blanks(end);
        if input.len() < trailer + 3 && !window.last {
            return None;
        }
        // Of two that fit, the later takes no line break for the object's start.
        if input[trailer..].starts_with(b"UNP") {
            fitting = Some((start..end, trailer));
        }
    }
    let Some((payload, trailer)) = fitting else { return Some(None) };
    let Some(end) = syntax.segment_end(input, trailer) else { return too_short() };
    Some(Some(Parts { segments: before as u64 + 1, payload, trailer: trailer..end }))
}

/// Where `length` bytes after `head` end. The inner option is empty if the input ends first.
fn payload_end(
    window: Window<'_>,
    head: &Span,
    length: usize,
    plan: &mut Plan,
) -> Option<Option<usize>> {
    let end = head.end.saturating_add(length);
    if plan.refuses("a binary payload is", head.start..end.min(window.bytes.len())) {
        return None;
    }
    if end <= window.bytes.len() { Some(Some(end)) } else { window.last.then_some(None) }
}

fn number(text: &[u8]) -> Option<usize> {
    str::from_utf8(text).ok()?.trim().parse().ok()
}
