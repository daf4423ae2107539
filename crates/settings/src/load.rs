//! Parses a profile's text, and turns serde's errors into helpful messages.

use recordmill_core::{Span, did_you_mean};

use crate::profile::Settings;

/// The tables in which a misplaced key is looked for.
const TABLES: [&str; 10] =
    ["input", "records", "limits", "map", "write", "chunk", "bucket", "retry", "ack", "journal"];

/// What users of other tools write to place a field.
const POSITION_KEYS: [&str; 6] = ["offset", "position", "pos", "from", "to", "end"];

/// Why settings cannot be used.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct InvalidSettings {
    pub message: String,
    /// The place in the profile's text, if the settings came from there.
    pub span: Option<Span>,
}

impl InvalidSettings {
    pub fn at(span: Span, message: impl Into<String>) -> Self {
        Self { message: message.into(), span: Some(span) }
    }
}

impl<T: Into<String>> From<T> for InvalidSettings {
    fn from(message: T) -> Self {
        Self { message: message.into(), span: None }
    }
}

impl Settings {
    pub fn from_toml(text: &str) -> Result<Self, InvalidSettings> {
        let mut settings: Self = toml::from_str(text).map_err(|error| InvalidSettings {
            message: with_suggestion(error.message()).unwrap_or_else(|| error.message().into()),
            span: error.span(),
        })?;
        settings.name_implied_tables();
        Ok(settings)
    }
}

/// Rewords serde's "unknown field `a`, expected one of `b`, `c`", and the same for a variant.
fn with_suggestion(message: &str) -> Option<String> {
    let (kind, rest) = message.strip_prefix("unknown ")?.split_once(" `")?;
    let (wrong, expected) = rest.rsplit_once("`, expected ")?;
    let known: Vec<&str> = expected.split('`').skip(1).step_by(2).collect();
    match kind {
        "field" => Some(unknown_key_message(wrong, &known)),
        "variant" => {
            let suggestion = did_you_mean(wrong, known);
            Some(format!("unknown value `{wrong}`, expected {expected}{suggestion}"))
        }
        _ => None,
    }
}

/// `known` lists the keys of the table in which `wrong` stands.
fn unknown_key_message(wrong: &str, known: &[&str]) -> String {
    let right_table = table_with_key(wrong);
    let is_top_level = known.contains(&"input");
    if is_top_level && let Some(table) = right_table {
        return format!("the key `{wrong}` belongs under [{table}]");
    }
    let is_in_field = known.contains(&"width");
    if is_in_field && POSITION_KEYS.contains(&wrong) {
        return format!(
            "unknown key `{wrong}`: a field has a `width`, and may have a `start`, which counts \
             from 1"
        );
    }
    // A distant guess would mislead, so only a likely typo gets a suggestion.
    let near_keys: Vec<&str> = known.iter().copied().filter(|key| is_typo_of(wrong, key)).collect();
    if !near_keys.is_empty() {
        return format!("unknown key `{wrong}`{}", did_you_mean(wrong, near_keys));
    }
    if let Some(table) = right_table {
        return format!("unknown key `{wrong}` here; there is one under [{table}]");
    }
    format!("unknown key `{wrong}`; the keys here are {}", known.join(", "))
}

/// Allows one edit for every three characters.
fn is_typo_of(wrong: &str, key: &str) -> bool {
    let max_edits = (wrong.len().max(key.len()) / 3).max(1);
    strsim::damerau_levenshtein(&wrong.to_lowercase(), key) <= max_edits
}

/// The table that has a key of this name.
///
/// Serde cannot list a struct's keys, so this sets the key in each table in turn. Any outcome but
/// "unknown field" shows that the key exists.
fn table_with_key(key: &str) -> Option<&'static str> {
    let unknown_field = format!("unknown field `{key}`");
    TABLES.into_iter().find(|table| {
        match toml::from_str::<Settings>(&format!("{table}.{key:?} = 1979-05-27")) {
            Ok(_) => true,
            Err(error) => !error.message().starts_with(&unknown_field),
        }
    })
}
