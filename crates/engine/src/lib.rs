//! Runs reading, mapping and encoding on threads, and validates.
//!
//! `recordmill` re-exports the types at this crate's root. The rest has no stable API.

mod diagnostic;
mod error;
pub mod input;
pub mod labels;
mod parser;
mod passwords;
mod profile;
pub mod read;
pub mod reader;
pub mod record;
mod report;
pub mod state;
mod store;
pub mod transform;
pub mod validation;

pub use diagnostic::{Diagnostic, Severity};
pub use error::{Error, ErrorKind};
pub use input::Input;
pub use parser::{Parser, Records};
pub use profile::Profile;
pub use reader::Reader;
pub use record::Record;
pub use report::{InputReport, Report};
pub use store::Store;
pub use validation::validate;
