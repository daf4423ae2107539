//! Reads a profile's text, and words what is wrong with it.

use crate::Settings;
use recordmill_core::{Span, did_you_mean};

/// Why settings cannot be used.
#[derive(Debug)]
pub struct InvalidSettings {
    pub message: String,
    /// The place in the profile's text, if they came from there.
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
        toml::from_str(text).map_err(|error| InvalidSettings {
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
        "field" => Some(unknown_key(wrong, &known().collect::<Vec<_>>())),
        "variant" => {
            let nearest = did_you_mean(wrong, known());
            Some(format!("unknown value `{wrong}`, expected {expected}{nearest}"))
        }
        _ => None,
    }
}

/// Offers a known key only where the wrong one looks like a slip, since a far guess misleads.
fn unknown_key(wrong: &str, known: &[&str]) -> String {
    let is_slip_of = |key: &&str| {
        let distance = strsim::damerau_levenshtein(&wrong.to_lowercase(), key);
        distance <= (wrong.len().max(key.len()) / 3).max(1)
    };
    let slips: Vec<_> = known.iter().copied().filter(is_slip_of).collect();
    let is_top = known.contains(&"input");
    match table_of(wrong) {
        Some(table) if is_top => format!("the key `{wrong}` belongs under [{table}]"),
        _ if !slips.is_empty() => format!("unknown key `{wrong}`{}", did_you_mean(wrong, slips)),
        Some(table) => format!("unknown key `{wrong}` here; there is one under [{table}]"),
        None if known.contains(&"width")
            && ["start", "offset", "position", "from"].contains(&wrong) =>
        {
            format!(
                "unknown key `{wrong}`: each field begins where the one before it ends, so give \
                 each its `width`, and a gap a field of its own"
            )
        }
        None => format!("unknown key `{wrong}`; the keys here are {}", known.join(", ")),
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
