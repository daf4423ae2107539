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
//! 1. In `crates/settings/src/write.rs`, add a variant to `Form` and a row to `FORMS`, which gives
//!    the form's name, media type and file extensions. The compiler then asks for the same variant
//!    in `KnownForm`. Settings of the new writer's own go into `Write`, in that file too.
//! 2. Add a module to this crate that implements [`Writer`], [`Encoder`] and [`Document`].
//!    `json.rs` is the shortest example. For records that consist of segments, implement
//!    `SegmentVisitor` from `segments.rs` in place of [`Encoder`]. For rows, see `table/`.
//! 3. Add an arm to the `match` in [`writer`]. The crate does not compile without it.
//! 4. Name the form in the command's help for `--to`, in `formats/profile.schema.json` and in the
//!    manual.

mod charset;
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

use recordmill_settings::Form;

use self::edi::EdiWriter;
pub use self::error::{DocumentError, Refusal, SetupError};
pub use self::frames::{FrameKind, Frames, each_frame, push_frame};
use self::idoc::{FlatIdocWriter, XmlIdocWriter};
use self::json::JsonWriter;
use self::layout::ByLayout;
use self::options::WriterDefinitions as Template;
pub use self::options::{ControlNumberSource, WriterDefinitions, WriterOptions};
use self::table::CsvWriter;
pub use self::traits::{Document, DocumentStart, Encoder, Writer};
pub use self::value::{OutputValue, ValueText};
use self::xml::XmlWriter;

/// Makes the writer for `form`, after checking that the options suit it.
pub fn writer(form: Form, options: &WriterOptions<'_>) -> Result<Arc<dyn Writer>, SetupError> {
    if !matches!(options.write.line_end.as_deref(), None | Some("" | "\n" | "\r\n" | "\r")) {
        return Err(SetupError::LineEnd);
    }
    let has_layout = options.definitions.is_some_and(|definitions| definitions.layout.is_some());
    Ok(match form {
        Form::JsonLines => Arc::new(JsonWriter::Lines),
        Form::Json => Arc::new(JsonWriter::Array),
        Form::Text => Arc::new(JsonWriter::PlainText),
        Form::Csv if has_layout => {
            Arc::new(ByLayout::new(form, options).map_err(SetupError::Layout)?)
        }
        Form::Csv => Arc::new(CsvWriter::new(options)?),
        Form::Fixed => Arc::new(ByLayout::new(form, options).map_err(SetupError::Layout)?),
        Form::Edifact => Arc::new(EdiWriter::edifact(options)?),
        Form::X12 => Arc::new(EdiWriter::x12(options)?),
        Form::Idoc => Arc::new(FlatIdocWriter::new(options)),
        Form::IdocXml => Arc::new(XmlIdocWriter::new(options)),
        Form::Xml => Arc::new(XmlWriter::plain(options)),
        Form::Isf => Arc::new(XmlWriter::isf(options)),
        #[cfg(feature = "xlsx")]
        Form::Xlsx => Arc::new(table::xlsx::writer(options)),
        #[cfg(not(feature = "xlsx"))]
        Form::Xlsx => return Err(SetupError::FeatureOff),
        #[cfg(feature = "parquet")]
        Form::Parquet => Arc::new(table::parquet_writer(options)),
        #[cfg(not(feature = "parquet"))]
        Form::Parquet => return Err(SetupError::FeatureOff),
        _ => return Err(SetupError::FeatureOff),
    })
}
