//! Writes the few forms of TOML that imported schemas need.

/// A string. JSON's escapes are TOML's too, once control characters are gone.
pub(super) fn string(text: &str) -> String {
    serde_json::Value::from(text.replace(char::is_control, " ")).to_string()
}

pub(super) fn list<'a>(items: impl IntoIterator<Item = &'a str>) -> String {
    format!("[{}]", items.into_iter().map(string).collect::<Vec<_>>().join(", "))
}

/// A line `key = { … }`. Each member is a name and a value in TOML. Those that are empty or false
/// are left out.
pub(super) fn inline_table(key: &str, members: &[(&str, String)]) -> String {
    let members: Vec<_> = members
        .iter()
        .filter(|(_, value)| !["", "\"\"", "false", "[]"].contains(&value.as_str()))
        .map(|(name, value)| format!("{name} = {value}"))
        .collect();
    format!("{key} = {{ {} }}\n", members.join(", "))
}

/// The key `structure`, with an empty line before it.
pub(super) fn structure(lines: &str) -> String {
    format!("\nstructure = '''\n{lines}'''\n")
}
