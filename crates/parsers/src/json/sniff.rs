//! Recognises JSON, and tells JSON Lines from one value that spans several lines.

use serde::de::IgnoredAny;

use crate::sample::Sample;

const MAX_LINES: usize = 50;

pub fn starts_document(sample: &Sample<'_>) -> bool {
    let text = sample.text.trim_ascii_start();
    let second = text.get(1..).unwrap_or_default().trim_ascii_start().first();
    let has_json_name = sample.has_extension(&["json", "jsonl", "ndjson"]);
    match (text.first(), second) {
        (Some(b'{'), Some(b'"' | b'}') | None) => true,
        (Some(b'['), Some(b'{' | b'[' | b']') | None) => true,
        (Some(b'{' | b'['), _) if has_json_name => true,
        // A log or a table may start with a bracket too, as in `[2025-03-14]` or `[1],a`.
        (Some(b'['), _) => {
            starts_with_valid_values(text)
                || is_json_lines(sample)
                || matches!(text.get(1), Some(b'\n' | b'\r' | b'"'))
        }
        _ if has_json_name && lines(sample).any(is_value) => true,
        _ => is_json_lines(sample) && lines(sample).any(|line| line.starts_with(b"{")),
    }
}

/// Whether each line is meant to be a value, even if some are damaged.
pub fn is_json_lines(sample: &Sample<'_>) -> bool {
    let first = lines(sample).next().unwrap_or_default();
    let ends_with_opener = first.ends_with(b"[") || first.ends_with(b"{");
    let leaves_array_open = first.starts_with(b"[") && !first.ends_with(b"]") && sample.whole;
    if ends_with_opener || leaves_array_open {
        return false;
    }
    if sample.has_extension(&["jsonl", "ndjson"]) {
        return true;
    }
    let line_count = lines(sample).count();
    if line_count <= 1 {
        // The sample may end inside the second line.
        let cut_off_line = &sample.text[sample.whole_lines().len()..];
        return is_value(first) && !cut_off_line.trim_ascii().is_empty();
    }
    let value_count = lines(sample).filter(|line| is_value(line)).count();
    let first_begins_list = !is_value(first) && (first.ends_with(b",") || first.starts_with(b"["));
    2 * value_count >= line_count && !first_begins_list
}

/// The first lines that are not blank, trimmed.
fn lines<'a>(sample: &'a Sample<'_>) -> impl Iterator<Item = &'a [u8]> {
    let line_break = sample.line_break();
    let lines = sample.whole_lines().split(move |&byte| byte == line_break).map(<[u8]>::trim_ascii);
    lines.filter(|line| !line.is_empty()).take(MAX_LINES)
}

fn is_value(text: &[u8]) -> bool {
    serde_json::from_slice::<IgnoredAny>(text).is_ok()
}

/// Whether the first two values of `text` are valid as far as it holds them.
fn starts_with_valid_values(text: &[u8]) -> bool {
    let values = serde_json::Deserializer::from_slice(text).into_iter::<IgnoredAny>();
    values.take(2).all(|value| value.err().is_none_or(|error| error.is_eof()))
}
