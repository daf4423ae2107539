//! Why a workbook or one of its sheets cannot be read.

use std::error::Error;
use std::io;

use recordmill_core::quoted;
use thiserror::Error;
use zip::result::ZipError;

#[derive(Debug, Error)]
pub enum WorkbookError {
    #[error(transparent)]
    Io(#[from] io::Error),
    /// An encrypted workbook cannot be told from a damaged one.
    #[error("the workbook is damaged or has a password: {0}")]
    Damaged(#[source] Box<dyn Error + Send + Sync>),
    #[error("it has no sheet")]
    NoSheets,
    #[error("it has no sheet {}, only {}", quoted(.wanted), list_of_names(.present))]
    UnknownSheet { wanted: String, present: Vec<String> },
    /// The sheet is a chart, a dialog or a macro.
    #[error("the sheet {} holds no cells", quoted(.0))]
    NotAWorksheet(String),
    #[error("the number of columns is past limits.columns")]
    TooManyColumns,
    /// `row` counts from 1.
    #[error("the cells of row {row} are out of order")]
    CellsOutOfOrder { row: u64 },
}

/// Damage that this module finds itself. The libraries that it uses have their own errors.
#[derive(Debug, Error)]
pub(super) enum Damage {
    #[error("an earlier sheet could not be read")]
    EarlierSheetFailed,
    #[error("a sheet is missing")]
    MissingSheet,
    #[error("its elements are nested too deeply")]
    NestedTooDeeply,
    #[error("its XML is cut off")]
    XmlCutOff,
    #[error("&{0}; is not defined")]
    UndefinedEntity(String),
    #[error("{attribute} is `{text}`, and no number")]
    NotANumber { attribute: &'static str, text: String },
    #[error("a {element} with the index {index} is out of order")]
    IndexOutOfOrder { element: String, index: u32 },
    #[error("a cell holds the unknown error {}", quoted(.0))]
    UnknownCellError(String),
}

pub(super) type WorkbookResult<T> = Result<T, WorkbookError>;

pub(super) fn damaged(cause: impl Error + Send + Sync + 'static) -> WorkbookError {
    WorkbookError::Damaged(Box::new(cause))
}

impl From<ZipError> for WorkbookError {
    fn from(error: ZipError) -> Self {
        Self::Io(error.into())
    }
}

/// The engine reads each input as a stream, whose failures are I/O errors.
impl From<WorkbookError> for io::Error {
    fn from(error: WorkbookError) -> Self {
        match error {
            WorkbookError::Io(error) => error,
            other => io::Error::new(io::ErrorKind::InvalidData, other),
        }
    }
}

fn list_of_names(names: &[String]) -> String {
    const MAX_LISTED: usize = 30;
    let names: Vec<_> = names.iter().take(MAX_LISTED).map(quoted).collect();
    names.join(", ")
}
