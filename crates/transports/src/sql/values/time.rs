//! Finds the parts of a date or a time in ISO 8601, the one spelling that no server setting
//! changes. The server checks that the day exists.

use recordmill_core::column::ColumnType;

/// What a time of day says beyond hours, minutes and whole seconds.
pub struct TimeDetails {
    pub is_midnight: bool,
    /// The decimals of its seconds, without zeros at the end.
    pub decimals: usize,
    pub has_zone: bool,
}

/// Whether `text` is a value of this type of dates or times.
pub fn has_type(text: &[u8], column_type: ColumnType) -> bool {
    let text = String::from_utf8_lossy(text);
    let Some(details) = timestamp(&text) else { return matches!(&*text, "infinity" | "-infinity") };
    match column_type {
        ColumnType::Date => details.is_midnight && !details.has_zone,
        ColumnType::Timestamp => !details.has_zone,
        _ => details.has_zone,
    }
}

/// Reads `2025-03-14` or `20250314`, and the time after it. A date alone stands for its midnight.
pub fn timestamp(text: &str) -> Option<TimeDetails> {
    // A query gives early dates in this way.
    let text = text.strip_suffix(" BC").unwrap_or(text);
    let rest = skip(text, "0000-00-00").or_else(|| skip(text, "00000000"))?;
    if rest.is_empty() {
        return Some(TimeDetails { is_midnight: true, decimals: 0, has_zone: false });
    }
    time(rest.strip_prefix(['T', 't', ' '])?)
}

/// Reads `09:15`, `09:15:00.25` or `091500`, and the zone after it.
pub fn time(text: &str) -> Option<TimeDetails> {
    let with_seconds = skip(text, "00:00:00").or_else(|| skip(text, "000000"));
    let mut rest = with_seconds.or_else(|| skip(text, "00:00")).or_else(|| skip(text, "0000"))?;
    let clock = &text[..text.len() - rest.len()];
    // A leap second would become the next minute.
    if clock.ends_with("60") {
        return None;
    }
    let mut decimals = 0;
    if let Some(fraction) = with_seconds.and_then(|rest| rest.strip_prefix('.')) {
        rest = fraction.trim_start_matches(|digit: char| digit.is_ascii_digit());
        decimals = fraction[..fraction.len() - rest.len()].trim_end_matches('0').len();
    }
    if !rest.is_empty() && !is_zone(rest.strip_prefix(' ').unwrap_or(rest)) {
        return None;
    }
    let is_midnight = decimals == 0 && clock.bytes().all(|byte| matches!(byte, b'0' | b':'));
    Some(TimeDetails { is_midnight, decimals, has_zone: !rest.is_empty() })
}

fn is_zone(text: &str) -> bool {
    match text.strip_prefix(['+', '-']) {
        Some(offset) => ["00", "0000", "00:00"].iter().any(|form| skip(offset, form) == Some("")),
        None => matches!(text, "Z" | "z" | "UTC" | "GMT"),
    }
}

/// What follows a start of the given form, in which `0` stands for any digit.
fn skip<'a>(text: &'a str, form: &str) -> Option<&'a str> {
    let (start, rest) = text.split_at_checked(form.len())?;
    let fits = |(byte, wanted): (u8, u8)| byte == wanted || wanted == b'0' && byte.is_ascii_digit();
    start.bytes().zip(form.bytes()).all(fits).then_some(rest)
}
