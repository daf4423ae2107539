//! The path to the records, as `--each` writes it.

use std::fmt;

use crate::xml::names::{NameStack, is_named};

pub struct ElementPath {
    /// The last steps on the way to a record. Without any, the root is the record.
    steps: Vec<String>,
    /// Whether the steps are the whole way from the root.
    is_anchored: bool,
}

impl ElementPath {
    pub fn new(each: &str) -> Self {
        Self {
            steps: each.split('/').filter(|step| !step.is_empty()).map(Into::into).collect(),
            is_anchored: each.starts_with('/') && !each.starts_with("//"),
        }
    }

    /// Whether the root is the record.
    pub fn is_root(&self) -> bool {
        self.steps.is_empty()
    }

    /// Whether an element of this name, inside these ancestors, is at the path.
    #[inline]
    pub fn matches(&self, name: &[u8], ancestors: &NameStack) -> bool {
        self.steps.last().is_none_or(|step| is_named(name, step))
            && self.matches_ancestors(ancestors)
    }

    /// Whether a record may stand inside these ancestors.
    #[inline]
    pub fn matches_ancestors(&self, ancestors: &NameStack) -> bool {
        let Some((_, steps)) = self.steps.split_last() else { return ancestors.is_empty() };
        let is_deep_enough = if self.is_anchored {
            ancestors.len() == steps.len()
        } else {
            ancestors.len() >= steps.len()
        };
        let mut pairs = ancestors.iter().rev().zip(steps.iter().rev());
        is_deep_enough && pairs.all(|(name, step)| is_named(name, step))
    }
}

impl fmt::Display for ElementPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.steps.join("/"))
    }
}
