//! Why a file cannot be split.

use recordmill_core::Format;
use recordmill_engine::Error;
use recordmill_writers::{Refusal, SetupError};

use crate::WriteError;

#[derive(Debug, thiserror::Error)]
pub enum SplitError {
    #[error("split leaves the bytes as they are, so it takes no mapping")]
    HasMapping,
    #[error("there is no file of the type {0} to cut into; use convert or run")]
    NoFileType(Format),
    #[error("a workbook is split by its rows; leave the layout out, and use --group-by")]
    WorkbookWithLayout,
    #[error(
        "{file}:{line}: a part would begin with a line of `{node}` and lack the lines above it; \
         cut by a field of a top-level node, or give --each {node} and no other rule"
    )]
    MissingParent { file: String, line: u64, node: String },
    /// The layout's trailers cannot be written.
    #[error(transparent)]
    Layout(SetupError),
    /// A workbook cannot hold one of the rows.
    #[error(transparent)]
    RowRefused(Refusal),
    #[error(transparent)]
    Engine(#[from] Error),
    #[error(transparent)]
    Write(#[from] WriteError),
}
