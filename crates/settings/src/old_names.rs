//! Former names, until their last callers have moved to the new ones.

use crate::*;

impl Limits {
    pub const MOST_VALUE_SIZE: usize = Self::MAX_VALUE_SIZE;
}

impl Records {
    pub fn watching_flag(&self) -> Option<&'static str> {
        self.change_rule_flag()
    }
    pub fn watched(&self) -> impl Iterator<Item = (&str, Option<&str>)> {
        self.watched_fields()
    }
}

impl Write {
    pub fn adapt_to(&mut self, path: &std::path::Path, is_named: bool) -> Result<(), String> {
        let choice = if is_named { FormChoice::Named } else { FormChoice::ByExtension };
        self.adapt_to_file(path, choice).map_err(|error| error.to_string())
    }
}

impl From<ValueError> for String {
    fn from(error: ValueError) -> Self {
        error.to_string()
    }
}
