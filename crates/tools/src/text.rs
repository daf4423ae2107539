//! Makes text from an input safe to show.

/// Replaces each control character with its escape, such as `\n`.
///
/// Text from an input could otherwise steer a terminal, or break out of a one-line comment.
pub fn escape_controls(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        if character.is_control() {
            escaped.extend(character.escape_default());
        } else {
            escaped.push(character);
        }
    }
    escaped
}
