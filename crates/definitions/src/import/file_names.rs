//! Names the files that an import writes.

use std::collections::HashSet;

const MAX_NAME_LEN: usize = 80;

/// The names so far, in lower case, since some file systems do not tell cases apart.
#[derive(Default)]
pub(super) struct FileNames(HashSet<String>);

impl FileNames {
    /// A name like `wanted` that no file of this import has yet. A definition chooses `wanted`, so
    /// only plain characters are kept.
    pub fn take(&mut self, wanted: &str) -> String {
        let plain = plain_word(wanted);
        let plain = plain.trim_matches(['.', '-', '_']);
        let plain = if plain.is_empty() { "imported" } else { plain };
        let mut name = plain.to_owned();
        let mut number = 1;
        while !self.0.insert(name.to_lowercase()) {
            number += 1;
            name = format!("{plain}-{number}");
        }
        name
    }
}

/// The start of a text, with `_` in place of all but letters, digits, `.` and `-`.
pub(super) fn plain_word(text: &str) -> String {
    let plain =
        |sign: char| if sign.is_ascii_alphanumeric() || ".-".contains(sign) { sign } else { '_' };
    text.chars().take(MAX_NAME_LEN).map(plain).collect()
}
