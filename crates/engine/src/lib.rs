//! Runs reading, mapping and encoding on threads, and validates.
//!
//! The modules form a stack, in which each uses only those listed before it:
//!
//! 1. The values that users handle: `error`, `diagnostic`, `report`, `record`, `parser`, `profile`
//!    and `input`. Beside them stand `pool`, the ordered thread pool, and [`state`].
//! 2. [`read`] turns inputs into a stream of records.
//! 3. [`transform`] maps and encodes the records of such a stream.
//! 4. [`Reader`] is the public face of both. [`Store`], [`table_export`] and [`validation`] stand on it.
//!
//! `recordmill` re-exports the types at this crate's root. The rest has no stable API.

#[cfg_attr(not(feature = "database"), path = "no_counters.rs")]
pub mod counters;
mod diagnostic;
mod error;
pub mod input;
pub mod labels;
mod parser;
mod pool;
mod profile;
mod profile_text;
pub mod read;
mod reader;
pub mod record;
#[cfg(feature = "database")]
pub mod remote;
mod report;
pub mod state;
mod store;
pub mod table_export;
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
