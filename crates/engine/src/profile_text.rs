//! Quotes the line of a profile that is at fault, without the passwords in it.

use recordmill_settings::InvalidSettings;

use crate::error::Error;

/// The TOML that a profile was read from.
pub(crate) struct ProfileText {
    /// The file's path, or the name of a bundled profile.
    pub name: String,
    pub toml: String,
}

impl ProfileText {
    /// The number, from 1, and the text of the line that holds this offset.
    fn line_at(&self, offset: usize) -> Option<(usize, &str)> {
        let before = self.toml.get(..offset)?;
        let number = before.matches('\n').count() + 1;
        let start = before.rfind('\n').map_or(0, |line_break| line_break + 1);
        Some((number, self.toml[start..].lines().next().unwrap_or_default()))
    }
}

/// Makes the error for invalid settings. It shows their line, if they come from `text`.
pub(crate) fn explain(invalid: InvalidSettings, text: Option<&ProfileText>) -> Error {
    // `invalid` is not kept as the error's source, since its message may hold a password.
    let message = hide_passwords(&invalid.message);
    if let Some(text) = text
        && let Some(span) = invalid.span
        && let Some((number, line)) = text.line_at(span.start)
    {
        let line = hide_passwords(line.trim_end());
        return Error::profile(format!(
            "{}, line {number}: {message}\n  {number} | {line}",
            text.name
        ));
    }
    Error::profile(message)
}

/// Hides `user:password` in a URL, and all that follows `password=` or the key of another secret. The text may be malformed, so
/// in doubt more is hidden.
fn hide_passwords(line: &str) -> String {
    let mut line = line.to_owned();
    for key in ["password", "passphrase", "token", "secret_key", "access_key"] {
        let lower_case = line.to_ascii_lowercase();
        let mut rests =
            lower_case.match_indices(key).map(|(start, _)| &lower_case[start + key.len()..]);
        if let Some(value) =
            rests.find_map(|rest| rest.trim_start_matches([' ', '"', '\'']).strip_prefix('='))
        {
            line.replace_range(line.len() - value.len().., "…");
        }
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
