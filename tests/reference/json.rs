//! JSON by `serde_json`.

use recordmill::{Format, Profile};
use serde::de::IgnoredAny;
use serde_json::value::RawValue;

use super::read_every_way;

fn without_blanks(value: &RawValue) -> String {
    let (mut in_string, mut escaped) = (false, false);
    let keep = |&character: &char| {
        in_string ^= character == '"' && !escaped;
        escaped = character == '\\' && !escaped;
        in_string || !character.is_ascii_whitespace()
    };
    value.get().chars().filter(keep).collect()
}

/// A sound document gives its values to the byte, and an unsound one a diagnostic.
pub fn check(text: &str, windows: &[usize]) {
    let profile = Profile::parse("input.encoding = 'utf-8'\nlimits.depth = 100000")
        .unwrap()
        .format(Format::Json);
    let outcome = read_every_way(text.as_bytes(), &profile, windows).unwrap();
    if let Ok(whole) = serde_json::from_str::<&RawValue>(text) {
        let values = serde_json::from_str::<Vec<&RawValue>>(text).unwrap_or(vec![whole]);
        assert!(outcome.is_clean(), "{:?}", outcome.report.diagnostics);
        assert_eq!(
            outcome.text.lines().collect::<Vec<_>>(),
            values.into_iter().map(without_blanks).collect::<Vec<_>>()
        );
    } else if outcome.is_clean() && !text.contains(['\u{FEFF}', '\x1A', '\x1E', '\x0C']) {
        // Numbers and words in a row need no blank after them here, but do for `serde_json`.
        let mut values = serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>();
        assert!(values.all(|value| value.is_ok()), "a fault passed in silence");
    }
}
