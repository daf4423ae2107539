//! The rule for thousands separators.

/// Whether `text` is digits that `separator` groups in threes, as in `1.234.567`.
///
/// The first group has one to three digits and no leading zero, so `0.123` is never grouped.
pub(super) fn is_grouped(text: &[u8], separator: u8) -> bool {
    let is_digits = |group: &[u8]| group.iter().all(u8::is_ascii_digit);
    let mut groups = text.split(|&byte| byte == separator);
    let leading = groups.next().unwrap_or_default();
    has_leading_group_shape(leading)
        && is_digits(leading)
        && groups.all(|group| group.len() == 3 && is_digits(group))
}

/// Whether `text` has at most three bytes, of which the first is a digit other than 0.
pub(super) fn has_leading_group_shape(text: &[u8]) -> bool {
    matches!(text, [b'1'..=b'9', rest @ ..] if rest.len() < 3)
}
