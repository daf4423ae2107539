//! Whose messages a run has, and of which types. The jobs page filters by both.

use std::collections::BTreeSet;

use recordmill_partners::Envelope;
use rusqlite::params;

use super::Journal;
use crate::error::JobResult;

/// A run keeps no more partners than this, and no more types.
const MAX_NAMES: usize = 1000;

#[derive(Clone, Default)]
pub struct Traffic {
    /// The messages of an input. It is 0 for a run that is derived from one.
    pub messages: u64,
    partners: BTreeSet<String>,
    types: BTreeSet<String>,
}

impl Traffic {
    /// Notes the sender and the type of an envelope's messages.
    pub fn add_names(&mut self, envelope: &Envelope) {
        add_name(&mut self.partners, &envelope.sender);
        match envelope.format {
            Some(format) if envelope.message_type.is_empty() => {
                add_name(&mut self.types, &format.to_string());
            }
            _ => add_name(&mut self.types, &envelope.message_type),
        }
    }

    /// The traffic of a part or a route. Of several names it gets none, since it may not have them all.
    pub fn inherited(&self) -> Self {
        let if_single = |names: &BTreeSet<String>| {
            if names.len() == 1 { names.clone() } else { BTreeSet::new() }
        };
        Self { messages: 0, partners: if_single(&self.partners), types: if_single(&self.types) }
    }

    /// Reads the columns of `runs` that have these names.
    pub(super) fn from_columns(messages: u64, partners: &str, types: &str) -> Self {
        Self { messages, partners: names_in(partners).collect(), types: names_in(types).collect() }
    }

    /// The columns `partners` and `types`.
    pub(super) fn columns(&self) -> [String; 2] {
        [&self.partners, &self.types]
            .map(|names| names.iter().map(|name| list_item(name)).collect())
    }
}

fn add_name(names: &mut BTreeSet<String>, name: &str) {
    if !name.is_empty() && names.len() < MAX_NAMES && !names.contains(name) {
        names.insert(name.replace('\n', " "));
    }
}

/// How a name stands in its column.
pub(super) fn list_item(name: &str) -> String {
    format!("\n{name}\n")
}

pub(super) fn names_in(column: &str) -> impl Iterator<Item = String> {
    column.split('\n').filter(|name| !name.is_empty()).map(String::from)
}

impl Journal {
    /// Adds to what the journal has, since a run's sent messages have added their own names.
    pub(super) fn save_traffic(&self, run: u64, traffic: &Traffic) -> JobResult<()> {
        let stored =
            self.query_rows("SELECT partners, types FROM runs WHERE id = ?", [run], |row| {
                Ok(Traffic::from_columns(0, &row.get::<_, String>(0)?, &row.get::<_, String>(1)?))
            })?;
        let mut all = traffic.clone();
        for Traffic { partners, types, .. } in stored {
            partners.iter().for_each(|name| add_name(&mut all.partners, name));
            types.iter().for_each(|name| add_name(&mut all.types, name));
        }
        let [partners, types] = all.columns();
        self.execute(
            "UPDATE runs SET messages = max(messages, ?), partners = ?, types = ? WHERE id = ?",
            params![all.messages, partners, types, run],
        )?;
        for (kind, names) in [("partners", &traffic.partners), ("types", &traffic.types)] {
            for name in names {
                let statement = "INSERT OR IGNORE INTO traffic_names VALUES (?, ?, ?)";
                self.execute(statement, [&self.job, kind, name])?;
            }
        }
        Ok(())
    }

    /// Notes that a run has sent a message of this type to this partner.
    pub(super) fn add_sent_traffic(
        &self,
        run: u64,
        partner: &str,
        message_type: &str,
    ) -> JobResult<()> {
        let query =
            "SELECT count(*) FROM runs WHERE id = ? AND instr(partners, ?) AND instr(types, ?)";
        if self.query_number(query, params![run, list_item(partner), list_item(message_type)])? > 0
        {
            return Ok(());
        }
        let mut traffic = Traffic::default();
        add_name(&mut traffic.partners, partner);
        add_name(&mut traffic.types, message_type);
        self.save_traffic(run, &traffic)
    }
}
