//! Writes the data record of a flat IDoc as a JSON segment.

use recordmill_core::{
    Charset, Code, FaultDetail, FaultPlace, Faults, JsonBuffer, PlaceMarker, Span, quoted,
    span_within,
};
use recordmill_definitions::idoc::{DATA_LEN, IdocDefinitions, PREFIX_LEN, SegmentDefinition};
use recordmill_definitions::table::{WidthUnit, trim_padding};

/// What must be known of a data record to write it.
pub struct SegmentText {
    /// The line without its trailing blanks.
    pub span: Span,
    /// The length of the segment's name. Without one the line is damaged, and all of it is data.
    pub name_len: usize,
    /// Whether the line is known to need no JSON escapes.
    pub is_plain: bool,
}

impl SegmentText {
    /// Writes the segment, and leaves its object open for children. Without a definition, its
    /// payload is the one member `data`.
    #[inline(always)]
    pub fn write(
        &self,
        input: &[u8],
        definitions: Option<&IdocDefinitions>,
        out: &mut JsonBuffer,
        faults: &mut Faults,
    ) {
        let Span { start, end } = self.span;
        let name = start..start + self.name_len;
        out.raw(b"{\"tag\":\"");
        faults.marker.mark_open_string(out, name.clone());
        out.copy(input, name.clone());
        let name = &input[name];
        let payload_start = if name.is_empty() { start } else { start + PREFIX_LEN };
        if let Some(definitions) = definitions
            && let Some(index) = definitions.find(name)
        {
            out.byte(b'"');
            let payload = payload_start.min(end)..end;
            let definition = &definitions.segments[index];
            let unit = self.width_unit(input);
            let rest = write_fields(definition, input, payload, unit, &faults.marker, out);
            if !rest.is_empty() {
                faults.marker.member(out, b"data", rest, end - rest.len()..end);
                let place = FaultPlace::within(&self.span, end - rest.len());
                faults.raise(Code::IdocBeyondDefinition, place, || {
                    let message = format!(
                        "{} stands beyond the last field, and is kept in `data`",
                        quoted(rest)
                    );
                    FaultDetail::from(message).segment(name, None)
                });
            }
            return;
        }
        if payload_start < end {
            out.raw(b"\",\"data\":\"");
            faults.marker.mark_open_string(out, payload_start..end);
            if self.is_plain {
                out.copy(input, payload_start..end);
            } else {
                out.escaped_span(input, payload_start..end);
            }
        }
        out.byte(b'"');
    }

    /// SAP counts characters, but some middleware pads in bytes. A line shows that if its padding
    /// ends at the full length in bytes, though it has characters of several.
    fn width_unit(&self, input: &[u8]) -> WidthUnit {
        let full_end = self.span.start + DATA_LEN;
        let padding = input.get(self.span.end..full_end).unwrap_or_default();
        let is_padded_in_bytes = !input[self.span.clone()].is_ascii()
            && !padding.is_empty()
            && padding.iter().all(|&byte| byte == b' ')
            && matches!(input.get(full_end), None | Some(b'\n' | b'\r'));
        if is_padded_in_bytes { WidthUnit::Bytes(Charset::Utf8) } else { WidthUnit::Characters }
    }
}

/// Writes the fields that are not blank, and returns what is left of the payload. Text in a gap
/// between two fields goes to the one after it.
fn write_fields<'a>(
    definition: &SegmentDefinition,
    input: &'a [u8],
    payload: Span,
    unit: WidthUnit,
    marker: &PlaceMarker,
    out: &mut JsonBuffer,
) -> &'a [u8] {
    let mut payload = &input[payload];
    let mut previous_end = 0;
    for field in &definition.fields {
        if payload.is_empty() {
            break;
        }
        let len = unit.take(payload, field.end - previous_end).len;
        let value = trim_padding(&payload[..len]);
        payload = &payload[len..];
        previous_end = field.end;
        if !value.is_empty() {
            out.literal(&field.key);
            marker.mark_next(out, span_within(input, value).unwrap_or_default());
            out.string(value);
        }
    }
    payload
}
