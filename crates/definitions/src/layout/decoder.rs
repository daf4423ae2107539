//! All that is needed to find a layout's fields in the lines of one input.
//!
//! A [`LayoutDecoder`] never changes once it is made, so the framer and the decoding threads share
//! it. The state of the line at hand is in a [`LineReader`](super::LineReader).

use std::borrow::Cow;
use std::sync::Arc;

use recordmill_core::Charset;
use recordmill_settings::{Occurs, Widths};

use super::model::Layout;
use super::survey::ColumnSurvey;
use crate::table::CellSyntax;

/// How a line is divided into fields.
#[derive(Clone, Copy)]
pub enum LineShape {
    /// Into cells, which are delimited or typed.
    Cells(CellSyntax),
    /// By the fields' widths, in text that has been decoded.
    Widths(Widths),
    /// By the fields' widths, in the input's own bytes. Its text fields are in this character set.
    Bytes(Charset, Occurs),
}

impl LineShape {
    pub fn is_comma_separated(self) -> bool {
        matches!(self, Self::Cells(CellSyntax::Delimited(dialect)) if dialect.delimiter() == b",")
    }

    /// The syntax of the line's cells, if it has any.
    #[inline]
    pub fn cell_syntax(self) -> Option<CellSyntax> {
        match self {
            Self::Cells(syntax) => Some(syntax),
            Self::Widths(_) | Self::Bytes(..) => None,
        }
    }

    /// A whole line as a user sees it, for a message or for a pattern to match.
    #[inline]
    pub fn line_text(self, line: &[u8]) -> Cow<'_, [u8]> {
        self.cell_syntax().map_or(Cow::Borrowed(line), |syntax| syntax.row_text(line))
    }
}

/// Which column of a header each field has.
pub struct ColumnBinding {
    /// How many columns the header has.
    pub width: usize,
    /// The columns by node, then by field.
    pub columns: Vec<Vec<usize>>,
}

/// Turns lines into JSON by a layout.
///
/// Each unit that it gets is one line. The unit's kind is the node that takes the line, and its
/// number says how many continuation rows are joined to it.
pub struct LayoutDecoder {
    pub layout: Arc<Layout>,
    pub shape: LineShape,
    /// Without a header, a node's fields take the columns in their order.
    pub binding: Option<ColumnBinding>,
    pub max_columns: usize,
    /// Whether a line's first four characters are its tag, as in BWA.
    pub has_ids: bool,
    pub survey: Arc<ColumnSurvey>,
}

impl LayoutDecoder {
    /// The column that holds a field, from 0.
    pub fn column(&self, node: usize, field: usize) -> usize {
        self.binding.as_ref().map_or(field, |binding| binding.columns[node][field])
    }
}

/// The four letters or digits that a BWA line begins with. It is empty if the line has none.
pub fn bwa_id(line: &[u8]) -> &[u8] {
    let line = line.strip_prefix(b"\"").unwrap_or(line);
    match line.get(..4) {
        Some(id) if id.iter().all(u8::is_ascii_alphanumeric) => id,
        _ => b"",
    }
}
