//! One parser for each document type, and the detection that chooses among them.
//!
//! Internal to `recordmill`, with no stable API.
//!
//! Each type has a module with a framer, which finds the records in series, and mostly a decoder,
//! which turns them into JSON on any thread. `dispatch` and `detect` use those modules. They in
//! turn use `rules`, `options` and `sample`, which say how to read.

mod adapt;
mod cargo_imp;
mod detect;
mod dispatch;
mod edi;
#[cfg(feature = "excel")]
pub mod excel;
mod idoc;
mod json;
mod layout;
mod mainframe;
mod options;
mod row_scanner;
mod rules;
mod sample;
mod table;
mod xml;

pub use adapt::detect_profile;
pub use detect::{UnknownType, detect, suggest_each};
pub use dispatch::{decodes_text, framer};
pub use edi::{EdiPiece, EdiScanner, ScannedSegment};
pub use idoc::{IdocFraming, is_certain_control, starts_flat};
pub use options::{Purpose, ReadOptions, ValidationLevel};
pub use row_scanner::{RowScanner, ScannedRow};
pub use rules::ReadRules;
pub use sample::Sample;
pub use xml::declared_encoding;

/// UTF-8's byte order mark. It stands inside an input too, where files have been joined.
const BYTE_ORDER_MARK: &[u8] = b"\xEF\xBB\xBF";
/// The end-of-file mark that DOS programs write.
const DOS_END_MARK: u8 = 0x1A;
/// A record up to this size goes to a worker in one piece. A larger one is read as it comes.
const SMALL_RECORD: usize = 1 << 20;
