//! Helpers for names and for the wording of messages.

/// Whether two column names are the same but for case and padding.
pub fn same_name(a: &str, b: &str) -> bool {
    fn folded(name: &str) -> impl Iterator<Item = char> {
        name.trim().chars().flat_map(char::to_lowercase)
    }
    folded(a).eq(folded(b))
}

/// The end of a sentence that suggests the nearest of `known`. It is empty if `known` is.
pub fn did_you_mean<'a>(wrong: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let wrong = wrong.to_lowercase();
    let likeness = |name: &str| strsim::jaro_winkler(&wrong, &name.to_lowercase());
    let nearest = known.into_iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
    nearest.map(|name| format!("; did you mean `{name}`?")).unwrap_or_default()
}

/// The count with its noun, in the singular or the plural.
pub fn counted(count: u64, noun: &str) -> String {
    let ending = if count == 1 { "" } else { "s" };
    format!("{count} {noun}{ending}")
}

/// Input text as it stands in a message: in quotes, shortened, and harmless to a terminal.
pub fn quoted(text: impl AsRef<[u8]>) -> String {
    const MAX_LEN: usize = 60;
    let text = text.as_ref();
    let shown = String::from_utf8_lossy(&text[..text.len().min(MAX_LEN)]);
    let quote = if shown.contains('"') { '`' } else { '"' };
    let mut out = String::from(quote);
    for character in shown.chars() {
        if character.is_control() {
            out.extend(character.escape_default());
        } else {
            out.push(character);
        }
    }
    if text.len() > MAX_LEN {
        out.push('…');
    }
    out.push(quote);
    out
}
