//! Writes TOML values. The draft is built as text, because a TOML serialiser writes no comments.

/// The text as a TOML string.
pub fn quoted(text: &str) -> String {
    // TOML takes JSON's escapes, but also wants DEL escaped.
    serde_json::Value::from(text).to_string().replace('\u{7F}', "\\u007F")
}

/// The texts as a TOML array.
pub fn array(texts: &[String]) -> String {
    let items: Vec<String> = texts.iter().map(|text| quoted(text)).collect();
    format!("[{}]", items.join(", "))
}

/// Some values of a sample, for a comment.
pub fn shown_values(values: &[String]) -> String {
    const MAX_CHARACTERS: usize = 30;
    let shown = |value: &String| {
        let start: String = value.chars().take(MAX_CHARACTERS).collect();
        let rest = if start.len() < value.len() { "…" } else { "" };
        format!("{}{rest}", crate::escape_controls(&start))
    };
    values.iter().map(shown).collect::<Vec<_>>().join(" | ")
}
