//! What stands in for a schema's own rules in a build without jq.

use std::io;
use std::sync::Arc;

use recordmill_core::{Code, FaultDetail};
use recordmill_store::SwapSpace;

use super::opened_input::OpenedInput;
use crate::record::RecordText;

pub(crate) enum SchemaRules {}

impl SchemaRules {
    pub fn check(
        &self,
        _: RecordText<'_>,
        _: &OpenedInput,
        _: &Arc<SwapSpace>,
    ) -> io::Result<Vec<(Code, FaultDetail)>> {
        match *self {}
    }
}
