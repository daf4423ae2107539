//! Builds the segments of an answer, as the JSON that the EDI writer takes.

use recordmill_core::JsonBuffer;
use recordmill_store::Spool;

/// Adds a segment to a JSON list, with a comma before it.
///
/// Each value comes with its key without the tag, such as `01` or `01_2`. The writer leaves out
/// those that are empty.
pub(super) fn push_segment(tag: &str, values: &[(&str, &str)], out: &mut Spool) {
    let mut json = JsonBuffer::default();
    json.raw(b",{\"tag\":");
    json.string(tag.as_bytes());
    for (position, value) in values {
        json.member(format!("{tag}{position}").as_bytes(), value.as_bytes());
    }
    json.byte(b'}');
    out.push(json.as_bytes());
}

/// The first characters of a received value, since an answer must keep to its own lengths.
pub(super) fn truncate(value: &str, max_characters: usize) -> &str {
    match value.char_indices().nth(max_characters) {
        Some((end, _)) => &value[..end],
        None => value,
    }
}

/// A received value, or `0` if it is empty. This is for elements that the answer must have.
pub(super) fn or_zero(value: &str) -> &str {
    if value.is_empty() { "0" } else { value }
}
