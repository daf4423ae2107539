//! Former names, until their last callers have moved to the new ones.

use std::sync::Arc;

use recordmill_definitions::idoc::IdocDefinitions;
use recordmill_definitions::schema::Schemas;

use super::{CompileError, Program, RunError};

impl Program {
    pub fn read_by(&mut self, edi: Option<Arc<Schemas>>, idoc: Option<Arc<IdocDefinitions>>) {
        self.set_definitions(edi, idoc);
    }
}

impl From<CompileError> for String {
    fn from(error: CompileError) -> Self {
        error.to_string()
    }
}

impl From<RunError> for String {
    fn from(error: RunError) -> Self {
        error.to_string()
    }
}
