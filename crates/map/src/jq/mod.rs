//! jq mappings, run by jaq, with extra functions for EDI work.
//!
//! A mapping is compiled once into a [`Program`], which threads share. Each thread has a
//! [`Runner`]. For each record it parses the JSON into jaq's values, runs the program, and writes
//! each result as JSON again.

mod compile;
mod context;
mod dates;
mod error;
mod functions;
mod json_reader;
mod json_writer;
mod loops;
mod numbers;
mod program;
mod runner;
mod segments;
mod shortcuts;
mod table;
mod values;

pub use context::with_stack;
pub use error::{CompileError, RunError};
pub use program::Program;
pub use runner::{RecordVariables, Runner};
pub use table::LookupTable;
