//! Writes the segments of an ordinary flat IDoc in one pass.
//!
//! An IDoc is ordinary if its lines hold no control characters, their numbers rise, and each segment
//! follows its parent's other descendants. The fast path declines any other, and leaves that to
//! `data_record` and `tree`, which alone report faults.

use recordmill_core::{Draft, JsonBuffer, PaddedUnit, to_escape};
use recordmill_definitions::idoc::{DATA_LEN, PREFIX_LEN};
use recordmill_definitions::table::trim_padding_end;

use super::data_record::{DataRecordReader, PlainPrefix};
use crate::BYTE_ORDER_MARK;

const MAX_DEPTH: usize = 16;

/// Writes the data records in `lines`, which begins with the control record's line break. Gives
/// `None`, and writes nothing, if it declines.
#[inline(always)]
pub fn write_segments(
    lines: PaddedUnit<'_>,
    reader: &DataRecordReader,
    max_depth: usize,
    out: &mut JsonBuffer,
) -> Option<()> {
    // A byte order mark at the end belongs to the next file, which is joined to this one.
    if lines.text().ends_with(BYTE_ORDER_MARK) {
        return None;
    }
    let mut draft = out.draft();
    // The numbers of the latest segment and its ancestors, outermost first.
    let mut path = [0; MAX_DEPTH];
    let mut open = 0;
    let mut latest_number = 0;
    let mut at = skip_line_break(lines, 0)?;
    while at < lines.len {
        let line = lines.text()[at..].first_chunk()?;
        let PlainPrefix { name_len, number, parent } = reader.read_plain_prefix(line)?;
        let depth = match parent {
            0 => 0,
            _ => path[..open].iter().rposition(|&ancestor| ancestor == parent)? + 1,
        };
        if number <= latest_number || depth >= max_depth.min(MAX_DEPTH) {
            return None;
        }
        if depth < open {
            close_segments(open - depth, &mut draft);
            draft.byte(b',');
        } else if open > 0 {
            draft.bytes(b",\"segments\":[");
        }
        path[depth] = number;
        open = depth + 1;
        latest_number = number;

        draft.bytes(b"{\"tag\":\"");
        draft.first_bytes(lines.block(at), name_len);
        let end = write_payload(lines, at, &mut draft)?;
        draft.byte(b'"');
        at = skip_line_break(lines, end)?;
    }
    if open > 0 {
        close_segments(open, &mut draft);
    }
    draft.commit()
}

/// Writes what follows the prefix of the line at `start`, without its padding. Returns the offset
/// of the first control character, which should be the line's end.
#[inline(always)]
fn write_payload(lines: PaddedUnit<'_>, start: usize, draft: &mut Draft<'_>) -> Option<usize> {
    let without_data = draft.position();
    draft.bytes(b"\",\"data\":\"");
    let copied_end = copy_to_control(lines, start + PREFIX_LEN, draft);
    let end = copied_end.min(lines.len);
    let line_len = trim_padding_end(&lines.text()[start..end]).len();
    // A draft that has overflowed is lost, even if it fits again without the padding.
    if line_len > DATA_LEN || draft.position() > Draft::MAX_LEN {
        return None;
    }
    if line_len > PREFIX_LEN {
        // The padding, and what was copied past the end, hold no escapes. So they are as long in
        // the draft as in the input.
        let excess = copied_end - (start + line_len);
        draft.set_position(draft.position() - excess);
    } else {
        draft.set_position(without_data);
    }
    Some(end)
}

/// Copies and escapes the text from `at` to the first control character, and returns where it has
/// stopped. That may be past the end of `lines`.
#[inline(always)]
fn copy_to_control(lines: PaddedUnit<'_>, mut at: usize, draft: &mut Draft<'_>) -> usize {
    while at < lines.len {
        let block = lines.block(at);
        let stops = to_escape(block);
        // A step of fixed length lets the processor load the next block before it has tested this one.
        if stops == 0 {
            draft.bytes(block);
            at += block.len();
            continue;
        }
        let len = stops.trailing_zeros() as usize;
        draft.first_bytes(block, len);
        at += len;
        if block[len] < b' ' || at >= lines.len {
            break;
        }
        draft.bytes(&[b'\\', block[len]]);
        at += 1;
    }
    at
}

/// Gives `None` unless a line break or the end of the text stands at `at`.
#[inline(always)]
fn skip_line_break(lines: PaddedUnit<'_>, at: usize) -> Option<usize> {
    match lines.text()[at..] {
        [b'\n', ..] => Some(at + 1),
        [b'\r', b'\n', ..] => Some(at + 2),
        [] => Some(at),
        _ => None,
    }
}

/// Closes the innermost `count` segments, of which there is at least one.
#[inline(always)]
fn close_segments(count: usize, draft: &mut Draft<'_>) {
    draft.byte(b'}');
    for _ in 1..count {
        draft.bytes(b"]}");
    }
}
