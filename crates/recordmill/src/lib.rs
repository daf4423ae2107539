//! Reads EDIFACT, X12, IDoc, CSV, fixed-length, JSON, XML, Excel and more as records, in constant memory.
//!
//! A [`Reader`] takes [`Input`]s and a [`Profile`], and gives [`Record`]s. Faults in the input are
//! not [`Error`]s: a faulty record is rejected, reading goes on, and the [`Report`] lists the fault.
//! A [`Store`] keeps records, to be read again or by number.
//!
//! ```
//! use recordmill::{Input, Profile, Reader};
//!
//! let input = Input::bytes("stock.csv", "sku;count\nK-1;40\nK-2;7\n");
//! let mut reader = Reader::new([input], &Profile::new())?;
//! let mut lines = Vec::new();
//! while let Some(record) = reader.next_record()? {
//!     lines.push(record.json()?.into_owned());
//! }
//! assert_eq!(lines, [r#"{"sku":"K-1","count":"40"}"#, r#"{"sku":"K-2","count":"7"}"#]);
//! assert!(reader.report().succeeded());
//! # Ok::<(), recordmill::Error>(())
//! ```
//!
//! [`validate`] checks inputs strictly. [`Reader::write_to`] maps the records and writes them in any
//! [`Form`]. The module `job` delivers them with transactions and a journal.
//!
//! The features `gzip`, `zip`, `excel`, `database`, `parquet`, `jq` and `jobs` add what they name,
//! and `cli` builds the command. All are on by default.
#![warn(missing_docs)]

#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;
#[cfg(feature = "jobs")]
pub mod job;

pub use recordmill_core::{Counts, Format, Partners};
pub use recordmill_engine::{
    Diagnostic, Error, ErrorKind, Input, InputReport, Parser, Profile, Reader, Record, Records,
    Report, Severity, Store, validate,
};
pub use recordmill_settings::Form;
