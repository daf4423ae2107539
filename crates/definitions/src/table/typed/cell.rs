//! The types of cells, and what each becomes in a record.

use recordmill_core::{Code, FaultPlace, Faults, JsonBuffer, Span};

/// The bytes of a cell of the type [`CellType::NoResult`].
pub(super) const NO_RESULT: &[u8] = b"#=";

/// What a cell holds. `Empty` and `Null` have no bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CellType {
    /// A cell of a sheet that is not filled.
    Empty,
    /// SQL's NULL.
    Null,
    /// A formula whose result the workbook does not hold. Its bytes are `#=`, so that a diagnostic
    /// has something to point at, but its text is empty.
    NoResult,
    /// The bytes are `true` or `false`.
    Boolean,
    /// The bytes are a JSON number. They stay text, so that no digit is lost.
    Number,
    /// The bytes are a spreadsheet's error, such as `#N/A`.
    Error,
    /// The bytes should be UTF-8. If they are not, that becomes a fault of the row.
    Text,
}

impl CellType {
    /// Whether a cell of this type is `null` in a record.
    pub fn is_null(self) -> bool {
        matches!(self, Self::Empty | Self::Null | Self::NoResult)
    }
}

#[derive(Clone)]
pub struct TypedCell {
    pub cell_type: CellType,
    /// The cell's bytes in the input.
    pub span: Span,
}

impl TypedCell {
    /// Whether the cell is not filled, or holds only spaces.
    pub fn is_blank(&self, input: &[u8]) -> bool {
        matches!(self.cell_type, CellType::Empty | CellType::Text)
            && input[self.span.clone()].iter().all(|&byte| byte == b' ')
    }

    /// Adds the cell as a JSON value.
    #[inline]
    pub fn write_json(&self, input: &[u8], out: &mut JsonBuffer) {
        let bytes = &input[self.span.clone()];
        match self.cell_type {
            CellType::Empty | CellType::Null | CellType::NoResult => out.raw(b"null"),
            CellType::Boolean | CellType::Number => out.raw(bytes),
            CellType::Error | CellType::Text => out.string(bytes),
        }
    }
}

/// Reports a cell that holds an error, or a formula without its result. `column` counts from 0.
#[inline]
pub fn check_for_error(
    input: &[u8],
    row: &Span,
    cell: &TypedCell,
    column: usize,
    faults: &mut Faults,
) {
    let place = || FaultPlace::within(row, cell.span.start);
    match cell.cell_type {
        CellType::NoResult => faults.raise(Code::ExcelNoResult, place(), || {
            let column = column_letters(column);
            format!("the cell in column {column} holds a formula without its result")
        }),
        CellType::Error => faults.raise(Code::ExcelErrorCell, place(), || {
            let error = String::from_utf8_lossy(&input[cell.span.clone()]);
            format!("the cell in column {} holds the error {error}", column_letters(column))
        }),
        CellType::Empty
        | CellType::Null
        | CellType::Boolean
        | CellType::Number
        | CellType::Text => {}
    }
}

/// A column's name in a spreadsheet: `A` for 0, and `AA` for 26.
fn column_letters(column: usize) -> String {
    let mut letters = if column >= 26 { column_letters(column / 26 - 1) } else { String::new() };
    letters.push(char::from(b'A' + (column % 26) as u8));
    letters
}
