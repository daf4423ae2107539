//! Reports what is wrong with a row's cells.

use recordmill_core::{Code, FaultDetail, FaultPlace, Faults, Span, counted, quoted};

use super::cells::Cell;
use super::escape::has_backslash_before_quote;

pub fn check_width(cells: usize, columns: usize, row: &Span, faults: &mut Faults) {
    if cells != columns {
        let code = if cells < columns { Code::CsvShortRow } else { Code::CsvLongRow };

        faults.raise(code, row, || {
            format!("the row has {}, the header has {columns}", counted(cells as u64, "cell"))
        });
    }
}

pub fn raise_stray(input: &[u8], row: &Span, cell: &Cell, faults: &mut Faults) {
    let text = input[cell.span.clone()].trim_ascii_end();
    let place = FaultPlace::within(row, cell.span.start);
    // In `"5" bolt` the quotes are text. In `"a "5" bolt"` the outer ones are not.
    let is_quoted_whole = text.first() == text.last();
    if is_quoted_whole || text.first().is_some_and(|&quote| has_backslash_before_quote(text, quote))
    {
        return faults.raise(Code::CsvInnerQuote, place, || {
            format!("a quote inside the cell {} leaves open where it ends", quoted(text))
        });
    }
    faults.raise(Code::CsvStrayQuote, place, || {
        let text = quoted(text);
        FaultDetail::from(format!(
            "the cell {text} goes on after its closing quote, and is kept as written"
        ))
    });
}
