//! A compiled jq mapping.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use jaq_core::Filter;
use recordmill_definitions::idoc::IdocDefinitions;
use recordmill_definitions::schema::Schemas;

use super::compile::compile;
use super::context::{JaqTypes, ProgramData};
use super::error::CompileError;
use super::shortcuts;
use super::table::LookupTable;

/// The variables of every mapping. A run must give their values in this order, and then those of
/// the parameters.
const BUILT_IN_VARIABLES: [&str; 4] = ["$index", "$records", "$envelope", "$input"];

/// A compiled mapping, which all threads share.
pub struct Program {
    pub(super) filter: Filter<JaqTypes>,
    pub(super) data: ProgramData,
    /// The schemas that the input is read with.
    pub(super) edi_schemas: Option<Arc<Schemas>>,
    /// The limits for what the mapping yields for one record.
    pub(super) max_depth: usize,
    pub(super) max_output_len: usize,
    /// Whether it uses `$records`, for which the input must be counted first.
    pub counts_records: bool,
    pub uses_envelope: bool,
    pub uses_index: bool,
    /// Once this is set, every run fails at its next step.
    pub is_interrupted: AtomicBool,
}

impl Program {
    /// Compiles `code`, which messages call `name`. Each parameter is a name and a value, and
    /// becomes a variable.
    pub fn compile(
        name: &str,
        code: &str,
        tables: BTreeMap<String, LookupTable>,
        parameters: &[(String, String)],
        max_depth: usize,
        max_output_len: usize,
    ) -> Result<Self, CompileError> {
        let parameter_names: Vec<_> =
            parameters.iter().map(|(name, _)| format!("${name}")).collect();
        let mut variables = BUILT_IN_VARIABLES.to_vec();
        variables.extend(parameter_names.iter().map(String::as_str));

        // Mistakes are reported from the user's own code, so that their places are right.
        let rewritten = shortcuts::rewrite(code);
        let filter = compile(&rewritten.code, variables.clone())
            .or_else(|_| compile(code, variables.clone()))
            .map_err(|mistake| CompileError::new(name, code, mistake.offset, mistake.message))?;

        Ok(Self {
            filter,
            data: ProgramData {
                code: code.into(),
                parameter_values: parameters.iter().map(|(_, value)| value.clone()).collect(),
                tables,
                field_tests: rewritten.field_tests,
                idoc_definitions: None,
            },
            edi_schemas: None,
            max_depth,
            max_output_len,
            counts_records: uses_variable(code, &variables, "$records"),
            uses_envelope: uses_variable(code, &variables, "$envelope"),
            uses_index: uses_variable(code, &variables, "$index"),
            is_interrupted: AtomicBool::new(false),
        })
    }

    /// Lets the mapping find loops and segments by the definitions that its input is read with.
    pub fn set_definitions(
        &mut self,
        edi_schemas: Option<Arc<Schemas>>,
        idoc_definitions: Option<Arc<IdocDefinitions>>,
    ) {
        self.edi_schemas = edi_schemas;
        self.data.idoc_definitions = idoc_definitions;
    }
}

/// Whether `code` fails to compile without the global `variable`. A search alone would also find
/// the name in comments, in strings, and where the mapping binds it itself.
fn uses_variable(code: &str, variables: &[&str], variable: &str) -> bool {
    if !code.contains(variable) {
        return false;
    }
    let others = variables.iter().copied().filter(|&other| other != variable).collect();
    compile(code, others).is_err()
}
