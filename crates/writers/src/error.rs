//! The three ways in which writing fails: at set-up, for one value, or for the whole document.

use std::io;

use recordmill_core::Code;
use recordmill_core::column::ColumnType;
use recordmill_definitions::layout::AMBIGUOUS_NUMBER;
use recordmill_value::PrintError;
use thiserror::Error;

/// Why the settings give no writer. Nothing has been written yet.
#[derive(Debug, Error)]
pub enum SetupError {
    #[error(r#"write.line_end must be "\n", "\r\n", "\r" or """#)]
    LineEnd,
    #[error(r#"the rows of CSV need an end; set write.line_end to "\n" or "\r\n""#)]
    RowsWithoutEnd,
    #[error("this build has the feature for it turned off")]
    FeatureOff,
    #[error("write.delimiter must be an ASCII sign other than the quote")]
    CsvDelimiter,
    #[error("write.envelope: `{name}` is no element of {}", headers.join(", "))]
    UnknownEnvelopeElement { name: String, headers: [&'static str; 3] },
    #[error("write.delimiters: {0}")]
    EdiDelimiters(#[source] Refusal),
    #[error("it needs a layout: give --layout, or [[node]] in the profile")]
    NoLayout,
    #[error("a copybook, or a layout with packed or binary fields, can only be read")]
    BinaryLayout,
    #[error("the layout has widths, so it writes `fixed`")]
    LayoutHasWidths,
    #[error("the layout has no widths, so it writes `csv`")]
    LayoutHasNoWidths,
    /// A field's name cannot be written in the header line.
    #[error(transparent)]
    LayoutHeader(Refusal),
}

/// Why one value is not written. Its record is rejected, and the document goes on.
///
/// The reason is boxed, so that the `Result`s in the encoders' inner loops stay one word wide.
#[derive(Debug, Error)]
#[error("{}", .0.message)]
pub struct Refusal(Box<RefusalReason>);

#[derive(Debug)]
struct RefusalReason {
    code: Code,
    message: String,
}

impl Refusal {
    #[cold]
    pub fn new(code: Code, message: impl Into<String>) -> Self {
        Self(Box::new(RefusalReason { code, message: message.into() }))
    }

    /// The code under which the record is rejected.
    pub fn code(&self) -> Code {
        self.0.code
    }

    /// Refuses a value whose keys or nesting do not suit the form.
    pub(crate) fn shape(message: impl Into<String>) -> Self {
        Self::new(Code::WriteShape, message)
    }

    /// Refuses a value with a text or number that the form cannot carry.
    pub(crate) fn value(message: impl Into<String>) -> Self {
        Self::new(Code::WriteValue, message)
    }

    /// Refuses a value whose keys are not in the order in which readers give them.
    ///
    /// The value is then reordered and tried again, so users see this only if it is too large
    /// for that.
    pub(crate) fn unordered() -> Self {
        Self::shape(
            "a record this large must have `type`, `envelope`, `tag` and attributes first, and \
             `segments` last",
        )
    }
}

impl From<PrintError> for Refusal {
    #[cold]
    fn from(error: PrintError) -> Self {
        Self::new(Code::MapFailed, format!("the mapping fails: {error}"))
    }
}

/// Why a document cannot go on. Documents write to I/O streams, so it travels in an [`io::Error`].
#[derive(Debug, Error)]
pub enum DocumentError {
    #[error("a file of this form that the job has not written cannot grow")]
    CannotAppend,
    #[error(
        "the file is there already, and an xlsx or Parquet file cannot grow; move it away, and give \
         each delivery a name of its own, as with {{input}} or {{index}}"
    )]
    CannotReopenTable,
    #[error("the file was begun in another form, delimiter or encoding; move it away")]
    OtherSettings,
    /// Something that the document itself makes, such as a header or a trailer, is refused.
    #[error(transparent)]
    Refused(#[from] Refusal),

    #[error("the table has more than {max} columns; map the records to plain rows")]
    TooManyColumns { max: usize },
    #[error(
        "most of the table's {columns} columns are empty in most of its rows; map such keys to \
         rows of their own, as with `to_entries[]`, or write JSON Lines"
    )]
    TooSparse { columns: usize },
    #[error(
        "column {column} is {column_type} by one input, and another has a value that does not fit; \
         give the column a type in write.types"
    )]
    MixedTypes { column: usize, column_type: ColumnType },
    #[error("a sheet has at most {max} rows; write CSV or Parquet")]
    TooManyRows { max: usize },
    #[error(
        "the header is written, and has no column `{name}`; list all in write.columns, and \
         if a job adds to the file, move that away"
    )]
    LateColumn { name: String },
    #[cfg(feature = "xlsx")]
    #[error(transparent)]
    Workbook(#[from] rust_xlsxwriter::XlsxError),

    #[error(
        "{element} has no number after 999999999; `recordmill counters PROFILE` lists the counters, \
         and with `--set` and `--force` it starts one anew"
    )]
    ControlNumbersUsedUp { element: &'static str },
    #[error(
        "the interchange's header is committed, and its character set cannot carry a later \
         message; move the file away, or set write.envelope.UNB01 = \"UNOW\" from its start"
    )]
    CharsetCommitted,
    #[error(
        "a message has a decimal {mark_name}, but the UNA of its interchange {quoted_reference} is \
         settled on the other mark; write all numbers alike, or set write.renumber = true to let \
         the message begin a new interchange"
    )]
    DecimalMarkCommitted { mark_name: &'static str, quoted_reference: String },

    #[error(
        "a line that was made as `{made_as}` is a `{read_as}` where it stands; keep it in one \
         record with the lines above it"
    )]
    WrongVariant { made_as: String, read_as: String },
    #[error("{quoted_number} in `{field}` {AMBIGUOUS_NUMBER}")]
    AmbiguousNumber { quoted_number: String, field: String },
    /// A node has more or fewer lines than the layout allows, or than a line above them announces.
    #[error("{description}")]
    LineCount { description: String },
}

impl From<DocumentError> for io::Error {
    fn from(error: DocumentError) -> Self {
        Self::other(error)
    }
}
