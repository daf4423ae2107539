//! The path to the records, as `--each` writes it.
//!
//! A key may hold a dot or a slash itself, so the path is not split. Progress along it is an offset
//! into its text.

/// Keys between dots or slashes.
pub struct RecordPath(String);

impl RecordPath {
    /// Drops what JSONPath adds to the keys: `$` at the start, `[*]` and `[]`.
    pub fn new(written: Option<&str>) -> Self {
        let path = written.unwrap_or_default().replace("[*]", "").replace("[]", "");
        let rootless =
            path.strip_prefix('$').filter(|rest| rest.is_empty() || rest.starts_with('.'));
        Self(rootless.unwrap_or(&path).trim_matches(['.', '/']).into())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Whether all keys have been followed at `offset`.
    pub fn ends_at(&self, offset: usize) -> bool {
        offset >= self.0.len()
    }

    /// The offset after `key`, if the path goes on with it at `offset`.
    pub fn after(&self, offset: usize, key: &str) -> Option<usize> {
        let rest = self.0[offset..].strip_prefix(key)?;
        (rest.is_empty() || rest.starts_with(['.', '/']))
            .then(|| self.0.len().min(offset + key.len() + 1))
    }

    /// The full name of the member `key`, which stands beside the path at `offset`.
    pub fn name_of(&self, offset: usize, key: &str) -> String {
        format!("{}{key}", &self.0[..offset])
    }
}
