//! A compiled jq mapping.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use jiff::Timestamp;
use recordmill_core::column::{FieldTypes, RecordShape};
use recordmill_core::projection::Projections;
use recordmill_definitions::idoc::IdocDefinitions;
use recordmill_definitions::schema::{LoopFinder, Schemas};

use super::analysis::{Analysis, analyse};
use super::compile::{Optimisation, compile};
use super::edi::LookupTable;
use super::error::{CodePlace, CompileError};
use super::plan::{Global, Plan};

/// Compiling and analysing recurse as deep as the code is nested, which the parser limits.
const COMPILER_STACK: usize = 64 << 20;

pub struct ProgramOptions {
    pub tables: BTreeMap<String, LookupTable>,
    /// Each is a name and a value, and becomes a variable.
    pub parameters: Vec<(String, String)>,
    /// How deep the loops of a message may be nested.
    pub max_depth: usize,
    pub optimisation: Optimisation,
}

/// A compiled mapping, which all threads share.
pub struct Program {
    name: String,
    code: String,
    pub(super) plan: Plan,
    pub(super) tables: BTreeMap<String, LookupTable>,
    pub(super) max_depth: usize,
    /// The definitions that the input is read with.
    pub(super) edi_schemas: Option<Arc<Schemas>>,
    pub(super) idoc_definitions: Option<Arc<IdocDefinitions>>,
    /// What `now` gives in place of the present time.
    pub now: Option<Timestamp>,
    /// The process's environment, once the mapping has asked for it.
    pub(super) environment: OnceLock<Vec<(String, String)>>,
}

impl Program {
    /// Compiles `code`, which messages call `name`.
    pub fn compile(name: &str, code: &str, options: ProgramOptions) -> Result<Self, CompileError> {
        let ProgramOptions { tables, parameters, max_depth, optimisation } = options;
        let plan = stacker::grow(COMPILER_STACK, || compile(code, &parameters, optimisation));
        let plan = plan.map_err(|mistake| CompileError {
            place: CodePlace::new(name, code, mistake.at),
            message: mistake.message,
        })?;
        Ok(Self {
            name: name.into(),
            code: code.into(),
            plan,
            tables,
            max_depth,
            edi_schemas: None,
            idoc_definitions: None,
            now: None,
            environment: OnceLock::new(),
        })
    }

    /// Lets the mapping find loops and segments by the definitions that its input is read with.
    pub fn set_definitions(
        &mut self,
        edi_schemas: Option<Arc<Schemas>>,
        idoc_definitions: Option<Arc<IdocDefinitions>>,
    ) {
        self.edi_schemas = edi_schemas;
        self.idoc_definitions = idoc_definitions;
    }

    /// What the mapping yields and reads, for records of this shape.
    pub fn analyse(&self, record: &RecordShape) -> Analysis {
        stacker::grow(COMPILER_STACK, || analyse(&self.plan, record))
    }

    /// What it reads of the records whose decoders can leave out the rest.
    pub fn projections(&self) -> Projections {
        let rows = self.analyse(&RecordShape::Row(FieldTypes::ALL_TEXT)).projection.fields;
        let mut segments = self.analyse(&RecordShape::Segments(FieldTypes::ALL_TEXT)).projection;
        if segments.finds_loops {
            let bundled = LoopFinder::bundled(self.max_depth).schemas;
            for schemas in self.edi_schemas.iter().chain([&bundled]) {
                for key in schemas.qualifier_keys() {
                    segments.fields.insert(&key);
                }
            }
        }
        Projections { rows, segments }
    }

    /// Whether it uses `$records`, for which the input must be counted first.
    pub fn counts_records(&self) -> bool {
        self.plan.globals.contains(&Global::Records)
    }

    pub fn uses_envelope(&self) -> bool {
        self.plan.globals.contains(&Global::Envelope)
    }

    pub fn uses_input_name(&self) -> bool {
        self.plan.globals.contains(&Global::Input)
    }

    pub fn uses_index(&self) -> bool {
        self.plan.globals.contains(&Global::Index)
    }

    /// Whether it calls `debug` or `stderr`.
    pub fn prints(&self) -> bool {
        self.plan.prints
    }

    pub(super) fn place(&self, offset: usize) -> CodePlace {
        CodePlace::new(&self.name, &self.code, offset)
    }
}
