//! Finds the rows of a record's tree in its raw text, so that the page can link the two.
//!
//! The parsers keep no position for each value, because that would slow every conversion. So the
//! values are searched for here, in a way that suits the document type. A row that is not found
//! gets no span. Spans count bytes of the raw text, and lie on character boundaries.

mod cells;
mod in_order;
mod json;
mod layout;
mod xml;

use recordmill_core::{DocumentType, Format};
use recordmill_engine::read::OpenedInput;
use regex::Regex;

use crate::tree::TreeRow;
use in_order::SegmentTags;
use xml::RootElement;

/// Sets the `span` of each row that can be found in `raw`.
///
/// If `loop_number` is not 0, `raw` is a whole message and the rows are that loop of it.
pub fn link_rows(
    rows: &mut [TreeRow],
    raw: &str,
    input: &OpenedInput,
    loop_number: u64,
) -> Result<(), regex::Error> {
    // An IDoc's envelope is its control record, which is among the record's own bytes.
    if input.format == Some(Format::Idoc) && loop_number == 0 {
        for row in rows.iter_mut().filter(|row| row.key != "type") {
            row.is_outside = false;
        }
    }
    let Some(start) = loop_start(rows, raw, loop_number)? else { return Ok(()) };
    let Some(format) = input.format else {
        in_order::link(rows, raw, start, SegmentTags::Absent);
        return Ok(());
    };
    let is_xml = raw.trim_start().starts_with('<');
    let has_layout = !input.rules.settings.nodes.is_empty();
    match format.document_type() {
        DocumentType::Json | DocumentType::Custom => json::link(rows, raw)?,
        DocumentType::Xml if is_xml => xml::link(rows, raw, start, RootElement::IsRecord)?,
        DocumentType::Idoc if is_xml => xml::link(rows, raw, start, RootElement::HasRow)?,
        DocumentType::Idoc => in_order::link(rows, raw, start, SegmentTags::Idoc),
        DocumentType::Csv | DocumentType::Fixed | DocumentType::Excel | DocumentType::Bwa
            if has_layout =>
        {
            layout::link(rows, raw, input)
        }
        DocumentType::Csv | DocumentType::Excel => cells::link(rows, raw, input),
        DocumentType::Edifact | DocumentType::X12 | DocumentType::Bwa => {
            in_order::link(rows, raw, start, SegmentTags::Leading)
        }
        DocumentType::Xml
        | DocumentType::Fixed
        | DocumentType::CargoImp
        | DocumentType::Database => in_order::link(rows, raw, start, SegmentTags::Absent),
    }
    Ok(())
}

/// Where the loop begins: at the segment with its opening tag, counted from the message's start.
///
/// A record that is no loop begins at 0.
fn loop_start(
    rows: &[TreeRow],
    raw: &str,
    loop_number: u64,
) -> Result<Option<usize>, regex::Error> {
    if loop_number == 0 {
        return Ok(Some(0));
    }
    let Some(opening) = rows.iter().find(|row| row.is_record_segment()) else { return Ok(Some(0)) };
    // A message ends with its segment terminator, unless that is a line break.
    let terminator = match raw.trim_end().chars().next_back() {
        Some(sign) if !sign.is_alphanumeric() => sign,
        _ => '\n',
    };
    let terminator = regex::escape(&terminator.to_string());
    let tag = regex::escape(&opening.key);
    let pattern = Regex::new(&format!(r"(?:\n|{terminator}\s*)(<?{tag})\b"))?;
    let found = pattern.captures_iter(raw).nth(loop_number as usize - 1);
    Ok(found.and_then(|found| found.get(1)).map(|tag| tag.start()))
}
