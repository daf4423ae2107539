//! jq mappings, with exact numbers and with extra functions for EDI work.
//!
//! | Step | Module | Gives |
//! |---|---|---|
//! | Parse | `syntax` | A tree of the code |
//! | Compile | `compile` | A `plan`, with the functions of `prelude.jq` inlined |
//! | Analyse | `analysis` | The columns that it yields, and the fields that it reads |
//! | Run | `eval` | Its results for one record, by way of `builtins` and `edi` |
//!
//! A [`Program`] holds the plan, and is shared by all threads. Each thread has a [`Runner`].

mod analysis;
mod builtins;
mod compile;
mod edi;
mod error;
mod eval;
mod plan;
mod program;
mod runner;
mod syntax;

pub use analysis::Analysis;
pub use compile::Optimisation;
pub use edi::LookupTable;
pub use error::{CompileError, RunError};
pub use program::{Program, ProgramOptions};
pub use runner::{Batch, RecordInput, Runner};
