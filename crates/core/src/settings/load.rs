//! Reads a profile's text, and words what is wrong with it.

use super::Settings;
use crate::{Span, did_you_mean};

/// Why settings cannot be used.
#[derive(Debug)]
pub struct Invalid {
    pub message: String,
    /// The place in the profile's text, if they came from there.
    pub span: Option<Span>,
}

impl Invalid {
    pub fn at(span: Span, message: impl Into<String>) -> Self {
        Self { message: message.into(), span: Some(span) }
    }
}

impl<T: Into<String>> From<T> for Invalid {
    fn from(message: T) -> Self {
        Self { message: message.into(), span: None }
    }
}

impl Settings {
    pub fn from_toml(text: &str) -> Result<Self, Invalid> {
        toml::from_str(text).map_err(|error| Invalid {
            message: with_nearest(error.message()).unwrap_or_else(|| error.message().into()),
            span: error.span(),
        })
    }
}

/// Rewords serde's "unknown field `a`, expected one of `b`, `c`".
fn with_nearest(message: &str) -> Option<String> {
    let (kind, rest) = message.strip_prefix("unknown ")?.split_once(" `")?;
    let (wrong, expected) = rest.rsplit_once("`, expected ")?;
    let known = || expected.split('`').skip(1).step_by(2);
    match kind {
        "field" => Some(match table_of(wrong).filter(|_| known().any(|key| key == "input")) {
            Some(table) => format!("the key `{wrong}` belongs under [{table}]"),
            None => format!("unknown key `{wrong}`{}", did_you_mean(wrong, known())),
        }),
        "variant" => {
            let nearest = did_you_mean(wrong, known());
            Some(format!("unknown value `{wrong}`, expected {expected}{nearest}"))
        }
        _ => None,
    }
}

/// The table that has a key of this name.
fn table_of(key: &str) -> Option<&'static str> {
    ["input", "records", "limits", "map", "write", "chunk", "bucket", "retry"].into_iter().find(
        |table| {
            let attempt = toml::from_str::<Settings>(&format!("{table}.{key:?} = 1979-05-27"));
            attempt
                .err()
                .is_none_or(|error| !error.message().starts_with(&format!("unknown field `{key}`")))
        },
    )
}
