//! Reports what is wrong with a row's cells.

use recordmill_core::{Code, FaultPlace, Faults, Span, counted, quoted};

use super::cell::RowCell;
use super::escape::has_backslash_before_quote;

/// Reports a row whose number of `cells` differs from the header's number of `columns`.
pub fn check_width(cells: usize, columns: usize, row: &Span, faults: &mut Faults) {
    if cells == columns {
        return;
    }
    let code = if cells < columns { Code::CsvShortRow } else { Code::CsvLongRow };
    faults.raise(code, row, || {
        format!("the row has {}, the header has {columns}", counted(cells as u64, "cell"))
    });
}

/// Reports a quoted cell that is more likely the text between two cells of a lone quote, as people
/// write for "the same as above". Such a cell has a line break, and its ends are those of cells.
pub fn check_for_ditto_marks(
    input: &[u8],
    row: &Span,
    cell: &RowCell,
    delimiter: &[u8],
    faults: &mut Faults,
) {
    let text = &input[cell.span.clone()];
    let ends_cells = if text.starts_with(delimiter) {
        text.ends_with(delimiter) || text.ends_with(b"\n")
    } else {
        matches!(text.first(), Some(b'\r' | b'\n')) && text.ends_with(delimiter)
    };
    if ends_cells && text.contains(&b'\n') {
        faults.raise(Code::CsvStrayQuote, FaultPlace::within(row, cell.span.start), || {
            format!(
                "the quoted cell {} joins two rows, if its quotes are ditto marks; \
                 in that case set input.quote = \"\"",
                quoted(text)
            )
        });
    }
}

/// Reports a cell that goes on after its closing quote.
pub fn raise_stray_quote(input: &[u8], row: &Span, cell: &RowCell, faults: &mut Faults) {
    let text = input[cell.span.clone()].trim_ascii_end();
    let place = FaultPlace::within(row, cell.span.start);
    // In `"5" bolt` the quotes are text. In `"a "5" bolt"` the outer ones are not.
    let is_quoted_whole = text.first() == text.last();
    let may_be_escaped = text.first().is_some_and(|&quote| has_backslash_before_quote(text, quote));
    if is_quoted_whole || may_be_escaped {
        faults.raise(Code::CsvInnerQuote, place, || {
            format!("a quote inside the cell {} leaves open where it ends", quoted(text))
        });
    } else {
        faults.raise(Code::CsvStrayQuote, place, || {
            let text = quoted(text);
            format!("the cell {text} goes on after its closing quote, and is kept as written")
        });
    }
}
