//! The keys under `[records]`, which say where one record ends and the next begins.

use std::num::NonZeroU64;

use serde::Deserialize;

use crate::job::Split;
use crate::values::List;

#[derive(Clone, Default, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct Records {
    /// What one record is: an envelope, a loop, a node, a JSON path or an XML element.
    pub each: Option<String>,
    /// Makes each record a row of these tables, such as `claims`; or of `all`.
    pub table: List<String>,
    /// One record for each input.
    pub force_single: bool,
    /// Starts a record when all these fields change.
    pub new_record_on: List<String>,
    /// Starts a record when any of these fields changes.
    pub group_by: List<String>,
    /// The first top-level node starts no records.
    pub same_matchcodes: bool,
    /// Lines or XML elements in each record.
    pub every: Option<NonZeroU64>,
    /// Puts off the end of a record until a line matches this.
    pub until: Option<String>,
    /// The root of each chunk of XML.
    pub root: Option<String>,
    /// Whether an empty input gives an empty record.
    pub at_least_one: Option<bool>,
    /// Stops after the first interchange.
    pub first_only: bool,
    /// Makes each interchange or message a run of its own.
    pub split: Option<Split>,
}

impl Records {
    /// In `table`, it stands for every table.
    pub const ALL_TABLES: &str = "all";

    pub fn wants_all_tables(&self) -> bool {
        self.table.iter().any(|name| name.eq_ignore_ascii_case(Self::ALL_TABLES))
    }

    /// Whether a record may be something smaller than a message.
    pub fn may_cut_loops(&self) -> bool {
        if !self.table.is_empty() {
            return true;
        }
        let Some(each) = &self.each else { return false };
        let envelopes = ["message", "group", "interchange"];
        !envelopes.iter().any(|name| each.trim().eq_ignore_ascii_case(name))
    }

    /// Whether any rule joins records, or makes runs of them.
    pub fn has_grouping(&self) -> bool {
        self.force_single
            || self.change_rule_flag().is_some()
            || self.every.is_some()
            || self.split.is_some()
    }

    /// The flag of the rule that starts a record when values change, if such a rule is set.
    pub fn change_rule_flag(&self) -> Option<&'static str> {
        if !self.group_by.is_empty() {
            Some("--group-by")
        } else if !self.new_record_on.is_empty() {
            Some("--new-record-on")
        } else {
            None
        }
    }

    /// The fields of `group_by` and `new_record_on`. Each comes with the value that it must change
    /// to, if the rule is written as `FIELD=VALUE`.
    pub fn watched_fields(&self) -> impl Iterator<Item = (&str, Option<&str>)> {
        let group_by = self.group_by.iter().map(|field| (field.trim(), None));
        let new_record_on = self.new_record_on.iter().map(|rule| match rule.split_once('=') {
            Some((field, value)) => (field.trim(), Some(value)),
            None => (rule.trim(), None),
        });
        group_by.chain(new_record_on)
    }

    /// The value of `every`, unless a stronger rule overrides it.
    pub fn chunk_size(&self) -> Option<u64> {
        if self.force_single || self.change_rule_flag().is_some() {
            return None;
        }
        self.every.map(u64::from)
    }
}
