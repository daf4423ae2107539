//! Helpers for names and for the wording of messages.

/// Whether two column names are the same but for case and padding.
pub fn same_name(a: &str, b: &str) -> bool {
    fn folded(name: &str) -> impl Iterator<Item = char> {
        name.trim().chars().flat_map(char::to_lowercase)
    }
    folded(a).eq(folded(b))
}

/// A sentence ending that offers the nearest of `known`, or nothing if there is none.
pub fn did_you_mean<'a>(wrong: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let wrong = wrong.to_lowercase();
    let likeness = |name: &str| strsim::jaro_winkler(&wrong, &name.to_lowercase());
    let nearest = known.into_iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
    nearest.map(|name| format!("; did you mean `{name}`?")).unwrap_or_default()
}

/// The count with its noun, in the singular or the plural.
pub fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Input text as it stands in a message: in quotes, shortened, and harmless to a terminal.
pub fn quoted(text: impl AsRef<[u8]>) -> String {
    const LONGEST: usize = 60;
    let text = text.as_ref();
    let shown = String::from_utf8_lossy(&text[..text.len().min(LONGEST)]);
    let quote = if shown.contains('"') { '`' } else { '"' };
    let mut out = String::from(quote);
    for c in shown.chars() {
        if c.is_control() { out.extend(c.escape_default()) } else { out.push(c) }
    }
    out.extend((text.len() > LONGEST).then_some('…').into_iter().chain([quote]));
    out
}
