//! Lets an output's later files have the column types that were inferred for its earlier ones.

use std::sync::Arc;

use recordmill_transports::remote::display_name;
use recordmill_writers::table::KeptTypes;

use super::plan::OutputPlan;
use crate::error::JobResult;
use crate::journal::Journal;

/// The types that an output's writer goes by, and their place in the journal.
#[derive(Clone)]
pub struct StoredTypes {
    output: String,
    types: Arc<KeptTypes>,
}

impl StoredTypes {
    pub fn load(plan: &OutputPlan, journal: &Journal) -> JobResult<Self> {
        let output = match &plan.settings.file {
            Some(file) if plan.route.is_empty() => display_name(&file.written),
            Some(file) => format!("{} of {}", display_name(&file.written), plan.route),
            None => plan.identity.name.clone(),
        };
        plan.kept_types.load(journal.column_types(&output)?);
        Ok(Self { output, types: plan.kept_types.clone() })
    }

    /// Must be called before the files that have the new types can be seen.
    pub fn save(&self, journal: &Journal) -> JobResult<()> {
        let new = self.types.take_unsaved();
        if new.is_empty() { Ok(()) } else { journal.keep_column_types(&self.output, &new) }
    }
}
