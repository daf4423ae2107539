//! The top level of a profile.

use std::collections::BTreeMap;
use std::path::PathBuf;

use recordmill_core::{Code, Level};
use serde::Deserialize;

use crate::connections::{As2Station, Connection};
use crate::form::Form;
use crate::input::Input;
use crate::job::{Bucket, Chunk, Output, Retry};
use crate::limits::Limits;
use crate::monitoring::{Alert, Journal, Metrics};
use crate::node::Node;
use crate::partners::{Ack, Route};
use crate::records::Records;
use crate::table::TableDefinition;
use crate::values::{CodeName, Expanded};
use crate::write::{Map, Write};

#[derive(Clone, Default, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// What the profile is for.
    pub description: String,
    /// The folder that relative paths count from. No profile key sets it.
    #[serde(skip)]
    pub folder: PathBuf,
    /// The profile's file, if it has one. No profile key sets it.
    #[serde(skip)]
    pub file: Option<PathBuf>,
    /// In a route's profile, the `folder` of its job's. No profile key sets it.
    #[serde(skip)]
    pub job_folder: Option<PathBuf>,
    /// The job's name in the journal.
    pub name: Option<String>,
    /// The folder for the journal and the control numbers.
    pub state: Option<Expanded>,
    /// How the input is read.
    pub input: Input,
    /// The mapping.
    pub map: Map,
    /// Acknowledgements.
    pub ack: Ack,
    /// How records are written.
    pub write: Write,
    /// How records are grouped into chunks, and chunks into batches.
    pub chunk: Chunk,
    /// A job's outputs.
    #[serde(rename = "output")]
    pub outputs: Vec<Output>,
    /// Which profile takes which of a job's messages. The first that fits wins.
    #[serde(rename = "route")]
    pub routes: Vec<Route>,
    /// The ways by which partners' inputs come, and by which AS2 goes, by their names.
    #[serde(rename = "connection")]
    pub connections: BTreeMap<String, Connection>,
    /// Who the job itself is in AS2.
    pub as2: Option<As2Station>,
    /// What the journal notes besides its account.
    pub journal: Journal,
    /// Who is told of a job's troubles.
    #[serde(rename = "alert")]
    pub alerts: Vec<Alert>,
    /// Serves a watching job's metrics and health.
    pub metrics: Option<Metrics>,
    /// Gathers the records of many inputs into batches.
    pub bucket: Option<Bucket>,
    /// How failed deliveries are tried again.
    pub retry: Retry,
    /// Where records begin.
    pub records: Records,
    /// Memory, threads and the limits of an input.
    pub limits: Limits,
    /// The level of each diagnostic code.
    pub diagnostics: BTreeMap<CodeName, Level>,
    /// The kinds of line in a layout.
    #[serde(rename = "node")]
    pub nodes: Vec<Node>,
    /// Tables of your own, or changed copies of the ready-made ones.
    #[serde(rename = "table")]
    pub tables: Vec<TableDefinition>,
}

impl Settings {
    /// Whether a conversion has more to do than to write the records that reading makes as JSON Lines.
    pub fn transforms_records(&self) -> bool {
        self.write.to.unwrap_or_default() != Form::JsonLines
            || self.map.is_set()
            || self.chunk.size.is_some()
            || !self.records.table.is_empty()
    }

    /// If `records.table` names no tables, gives it those of the outputs, or else the profile's own.
    pub(crate) fn name_implied_tables(&mut self) {
        let names = &mut self.records.table.0;
        if names.is_empty() {
            names.extend(self.outputs.iter().filter_map(|output| output.table.clone()));
            // The order of the rows must not depend on that of the outputs.
            names.sort();
        }
        if names.is_empty() {
            names.extend(self.tables.iter().map(|table| table.name.get_ref().clone()));
        }
        names.dedup();
    }

    /// Whether `[diagnostics]` names this code.
    pub fn sets_level_of(&self, code: Code) -> bool {
        self.diagnostics.keys().any(|name| name.code() == code)
    }

    /// The levels that `[diagnostics]` sets.
    pub fn chosen_levels(&self) -> impl Iterator<Item = (Code, Level)> {
        self.diagnostics.iter().map(|(name, &level)| (name.code(), level))
    }
}
