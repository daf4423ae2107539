//! Keeps the password of a URL out of a message that quotes a profile.

/// Hides `user:password` and what follows `password=`. The text may be malformed, so in doubt more
/// is hidden.
pub fn hide_passwords(line: &str) -> String {
    let mut line = line.to_owned();
    if let Some(option) = line.to_ascii_lowercase().find("password=") {
        line.replace_range(option + "password=".len().., "…");
    }
    if let Some(scheme_end) = line.find("://") {
        let start = scheme_end + "://".len();
        if let Some((user_part, _)) = line[start..].rsplit_once('@')
            && user_part.contains(':')
        {
            line.replace_range(start..start + user_part.len(), "…");
        }
    }
    line
}
