//! Raw bytes of a stated length: X12's BIN and BDS segments, and EDIFACT's packages.
//!
//! A payload may hold any delimiter, so only its length shows where it ends. It must lie wholly in
//! one window, and nothing is planned until it does.

use recordmill_core::{Code, Plan, Span, TreeWriter, Unit, Window, quoted};
use recordmill_definitions::edi::{ByteClass, Syntax};

use super::envelope::{ElementChecks, EnvelopeTracker};
use super::segment::RawSegment;
use super::unit_kind;

/// A package that claims this many segments before its object is taken to be damaged.
const TOO_MANY_PACKAGE_SEGMENTS: usize = 1000;

/// The window ends too soon, or the plan has stopped at a limit.
pub struct NeedsInput;

/// Plans the BIN or BDS whose payload is element `element`, and returns where the next segment
/// begins. `segment` ends at the first terminator, which may lie inside the payload.
pub fn plan_binary_segment(
    envelopes: &mut EnvelopeTracker,
    window: Window<'_>,
    segment: &RawSegment<'_>,
    element: usize,
    plan: &mut Plan,
) -> Result<usize, NeedsInput> {
    let decoder = envelopes.decoder.clone();
    let syntax = &decoder.syntax;
    let mut length = Vec::new();
    let Some(start) = payload_start(syntax, segment, element, &mut length) else {
        envelopes.add_segment(segment, plan);
        return Ok(segment.next);
    };
    let head = segment.span.start..start;
    let stated = match parse_number(&length) {
        Some(length) => stated_end(syntax, window, &head, length, plan)?,
        None => None,
    };
    let PayloadEnd { end, next } =
        stated.unwrap_or(PayloadEnd { end: segment.span.end, next: segment.next });

    envelopes.flush(plan);
    if envelopes.is_nesting() {
        envelopes.nest(window.bytes, head, segment.tag, ElementChecks::Skipped, plan);
    } else {
        envelopes.extend_run(head, 1);
    }
    if stated.is_none() {
        plan.faults.raise(Code::X12BinLength, &segment.span, || {
            let tag = String::from_utf8_lossy(segment.tag);
            let found = end - start;
            let message = format!(
                "{tag} gives the length {}, but no terminator stands there; the first comes after {found} bytes",
                quoted(&length)
            );
            envelopes.fault_detail(segment, message).element(segment.element_name(element - 1))
        });
    }
    envelopes.flush_as(unit_kind::OPEN, plan);
    if end > start {
        plan.unit(Unit::new(start..end, unit_kind::PAYLOAD).numbered(element as u64));
    }
    // Inside a schema's loops, the next segment closes this one's object.
    if !envelopes.is_nesting() {
        plan.text.byte(b'}');
    }
    Ok(next)
}

/// Where element `element` begins, if the segment has it. Leaves the value before it in `length`.
fn payload_start(
    syntax: &Syntax,
    segment: &RawSegment<'_>,
    element: usize,
    length: &mut Vec<u8>,
) -> Option<usize> {
    let mut at = segment.span.start;
    let mut separators = 0;
    while separators < element {
        let value_end = syntax.read_value(&segment.input[..segment.span.end], at, length);
        match value_end.class {
            ByteClass::Terminator => return None,
            ByteClass::Element => separators += 1,
            _ => {}
        }
        at = value_end.next;
    }
    Some(at)
}

#[derive(Clone, Copy)]
struct PayloadEnd {
    end: usize,
    /// The offset after the terminator.
    next: usize,
}

/// The end of a payload of `length` bytes after `head`, if a terminator stands there.
fn stated_end(
    syntax: &Syntax,
    window: Window<'_>,
    head: &Span,
    length: usize,
    plan: &mut Plan,
) -> Result<Option<PayloadEnd>, NeedsInput> {
    let Some(end) = offset_after_payload(window, head, length, plan)? else { return Ok(None) };
    let terminator = syntax.delimiters.terminator;
    let terminator_start = syntax.skip_breaks(window.bytes, end);
    let next = terminator_start + terminator.byte_len();
    if next > window.bytes.len() && !window.last {
        return Err(NeedsInput);
    }
    Ok(terminator
        .is_prefix_of(&window.bytes[terminator_start..])
        .then_some(PayloadEnd { end, next }))
}

/// Plans a package from its UNO to its UNP, and returns where the next segment begins.
pub fn plan_package(
    envelopes: &mut EnvelopeTracker,
    window: Window<'_>,
    uno: &RawSegment<'_>,
    plan: &mut Plan,
) -> Result<usize, NeedsInput> {
    let decoder = envelopes.decoder.clone();
    let syntax = &decoder.syntax;
    let value = |span: &Span, element, component| {
        let mut value = Vec::new();
        syntax.value(&window.bytes[span.clone()], element, component, &mut value);
        value
    };
    let length = parse_number(&value(&uno.span, 4, 1));
    let leading_segments = parse_number(&value(&uno.span, 4, 2)).unwrap_or(0);
    let package = match length {
        Some(length) if leading_segments < TOO_MANY_PACKAGE_SEGMENTS => {
            find_package(syntax, window, uno, leading_segments, length, plan)?
        }
        _ => None,
    };

    let is_own_record = envelopes.begin_standalone(uno, plan);
    envelopes.count_package();
    let Some(PackageSpans { object, trailer }) = package else {
        plan.faults.raise(Code::EdifactPackage, &uno.span, || {
            let length = quoted(value(&uno.span, 4, 1));
            let message = format!("UNO gives the length {length}, but no UNP stands there");
            envelopes.fault_detail(uno, message).element("UNO04")
        });
        envelopes.extend_run(uno.span_with_terminator(), 1);
        if is_own_record {
            envelopes.end_record(uno.next, plan);
        }
        return Ok(uno.next);
    };
    if parse_number(&value(&trailer, 1, 1)) != length
        || value(&trailer, 2, 1) != value(&uno.span, 1, 1)
    {
        let message = "UNP does not repeat the length and the reference of its UNO";
        plan.faults.raise(Code::UntReference, &trailer, || message);
    }

    let next = trailer.end + syntax.delimiters.terminator.byte_len();
    envelopes.extend_run(uno.span.start..object.start, leading_segments as u64 + 1);
    let object = Unit::new(object, unit_kind::PAYLOAD);
    if is_own_record {
        // The object becomes a member of the record, after its segments.
        envelopes.flush(plan);
        envelopes.extend_run(trailer, 1);
        envelopes.flush(plan);
        TreeWriter::default().close_segments(&mut plan.text);
        plan.unit(object);
        plan.text.byte(b'}');
        envelopes.end_closed_record(next, plan);
    } else {
        // The object becomes a member of the segment before it.
        envelopes.flush_as(unit_kind::OPEN, plan);
        plan.unit(object);
        plan.text.byte(b'}');
        envelopes.extend_run(trailer.start..next, 1);
    }
    Ok(next)
}

struct PackageSpans {
    object: Span,
    /// The UNP, without its terminator.
    trailer: Span,
}

/// Finds the object of `length` bytes, which has `leading_segments` between the UNO and itself.
/// Returns `None` if the package does not end as it says.
fn find_package(
    syntax: &Syntax,
    window: Window<'_>,
    uno: &RawSegment<'_>,
    leading_segments: usize,
    length: usize,
    plan: &mut Plan,
) -> Result<Option<PackageSpans>, NeedsInput> {
    let input = window.bytes;
    let mut after_segments = uno.next;
    for _ in 0..leading_segments {
        let Some(end) = syntax.segment_end(input, after_segments) else { return beyond(window) };
        after_segments = end + syntax.delimiters.terminator.byte_len();
    }
    // The object follows the terminator at once, or on the next line.
    let next_line = match input[after_segments..] {
        [b'\r', b'\n', ..] => Some(after_segments + 2),
        [b'\n', ..] => Some(after_segments + 1),
        _ => None,
    };
    let mut found = None;
    for start in [Some(after_segments), next_line].into_iter().flatten() {
        let Some(end) = offset_after_payload(window, &(uno.span.start..start), length, plan)?
        else {
            continue;
        };
        let trailer_start =
            end + input[end..].iter().take_while(|&&byte| syntax.is_blank(byte)).count();
        if input.len() < trailer_start + 3 && !window.last {
            return Err(NeedsInput);
        }
        // If both fit, the later wins, since it takes no line break for the object's start.
        if input[trailer_start..].starts_with(b"UNP") {
            found = Some((start..end, trailer_start));
        }
    }
    let Some((object, trailer_start)) = found else { return Ok(None) };
    let Some(trailer_end) = syntax.segment_end(input, trailer_start) else { return beyond(window) };
    Ok(Some(PackageSpans { object, trailer: trailer_start..trailer_end }))
}

/// The offset `length` bytes after `head`, or `None` if the input ends first.
fn offset_after_payload(
    window: Window<'_>,
    head: &Span,
    length: usize,
    plan: &mut Plan,
) -> Result<Option<usize>, NeedsInput> {
    let end = head.end.saturating_add(length);
    if plan.stop_if_too_long("a binary payload is", head.start..end.min(window.bytes.len())) {
        return Err(NeedsInput);
    }
    if end <= window.bytes.len() { Ok(Some(end)) } else { beyond(window) }
}

/// The result of a search that has run off the window's end.
fn beyond<T>(window: Window<'_>) -> Result<Option<T>, NeedsInput> {
    if window.last { Ok(None) } else { Err(NeedsInput) }
}

fn parse_number(text: &[u8]) -> Option<usize> {
    str::from_utf8(text).ok()?.trim().parse().ok()
}
