//! One writer for each form of output.
//!
//! Internal to `recordmill`, with no stable API.
//!
//! A [`Writer`] has two halves, so that most of the work can run in parallel:
//!
//! - Its [`Encoder`] turns one value into [`Frames`], on any thread, or refuses the value whole.
//! - Its [`Document`] gets the frames in input order and writes the bytes. It adds what depends on
//!   that order: envelopes, counts, totals and columns.
//!
//! # Adding a writer
//!
//! 1. In `crates/settings/src/form.rs`, add a variant to `Form` and to `Form::ALL`. The compiler then
//!    asks for its name, media type and file extensions, and for the same variant in `KnownForm`.
//!    Any settings that it needs go into `Write`, in `crates/settings/src/write.rs`.
//! 2. Add a module to this crate that implements [`Writer`], [`Encoder`] and [`Document`].
//!    `json.rs` is the shortest example. For records that consist of segments, implement
//!    `SegmentVisitor` from `segments.rs` in place of [`Encoder`]. For rows, see `table/`.
//! 3. Add an arm to the `match` in [`writer`]. The crate does not compile without it.
//! 4. If it takes a layout, envelopes or chunk documents, list it in the engine's
//!    `transform/compiled.rs`.
//! 5. Name the form in the help for `--to` (under `crates/recordmill/src/cli/`), in the manual and
//!    in `fuzz/targets/writers.rs`, and test it in `tests/writers.rs`.
//! 6. Run `RECORDMILL_UPDATE=1 cargo test promises`, which updates the profile's JSON Schema.

mod charset;
pub mod dates;
mod edi;
mod error;
mod frames;
mod idoc;
mod json;
pub mod layout;
mod options;
mod reorder;
mod segments;
pub mod table;
mod traits;
mod value;
pub mod xml;

use std::sync::Arc;

use recordmill_settings::{Form, KnownForm};

use self::edi::EdiWriter;
pub use self::edi::SentMessage;
pub use self::error::{DocumentError, Refusal, SetupError};
pub use self::frames::{FrameKind, Frames, each_frame, push_frame};
use self::idoc::{FlatIdocWriter, XmlIdocWriter};
use self::json::JsonWriter;
use self::layout::LayoutWriter;
pub use self::options::{ControlNumberSource, WriterDefinitions, WriterOptions};
use self::table::CsvWriter;
#[cfg(feature = "parquet")]
use self::table::columnar::{ArrowStream, ColumnarWriter, ParquetFile};
pub use self::traits::{Document, DocumentStart, Encoder, Writer};
pub use self::value::{OutputValue, ValueSource, ValueText};
use self::xml::XmlWriter;

/// Makes the writer for `form`, after checking that the options suit it.
pub fn writer(form: Form, options: &WriterOptions<'_>) -> Result<Arc<dyn Writer>, SetupError> {
    if !matches!(options.write.line_end.as_deref(), None | Some("" | "\n" | "\r\n" | "\r")) {
        return Err(SetupError::LineEnd);
    }
    if form == Form::Csv && options.write.line_end.as_deref() == Some("") {
        return Err(SetupError::RowsWithoutEnd);
    }
    let has_layout = options.definitions.is_some_and(|definitions| definitions.layout.is_some());
    Ok(match KnownForm::from(form) {
        KnownForm::JsonLines => Arc::new(JsonWriter::Lines),
        KnownForm::Json => Arc::new(JsonWriter::Array),
        KnownForm::Text => Arc::new(JsonWriter::PlainText),
        KnownForm::Csv if has_layout => Arc::new(LayoutWriter::delimited(options)?),
        KnownForm::Csv => Arc::new(CsvWriter::new(options)?),
        KnownForm::Fixed => Arc::new(LayoutWriter::fixed(options)?),
        KnownForm::Edifact => Arc::new(EdiWriter::edifact(options)?),
        KnownForm::X12 => Arc::new(EdiWriter::x12(options)?),
        KnownForm::Idoc => Arc::new(FlatIdocWriter::new(options)),
        KnownForm::IdocXml => Arc::new(XmlIdocWriter::new(options)),
        KnownForm::Xml => Arc::new(XmlWriter::plain(options)),
        KnownForm::Isf => Arc::new(XmlWriter::isf(options)),
        #[cfg(feature = "xlsx")]
        KnownForm::Xlsx => Arc::new(table::xlsx::XlsxWriter::new(options)),
        #[cfg(not(feature = "xlsx"))]
        KnownForm::Xlsx => return Err(SetupError::FeatureOff),
        #[cfg(feature = "parquet")]
        KnownForm::Parquet => Arc::new(ColumnarWriter::<ParquetFile>::new(options)),
        #[cfg(not(feature = "parquet"))]
        KnownForm::Parquet => return Err(SetupError::FeatureOff),
    })
}

/// Makes the writer of Arrow's buffers for the Python package.
#[cfg(feature = "parquet")]
pub fn arrow_writer(options: &WriterOptions<'_>) -> Arc<dyn Writer> {
    Arc::new(ColumnarWriter::<ArrowStream>::new(options))
}
