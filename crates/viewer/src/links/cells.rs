//! Finds the cells of delimited text, and links the rows of a table without a layout to them.

use std::mem;

use recordmill_core::Span;
use recordmill_engine::read::OpenedInput;
use recordmill_settings::Settings;

use crate::tree::TreeRow;

/// Each run of values in the tree is one line of the table, in the order of its columns.
pub fn link(rows: &mut [TreeRow], raw: &str, input: &OpenedInput) {
    let lines = split_cells(raw, input.delimiter.unwrap_or(','), quote(&input.rules.settings));
    let runs = rows.chunk_by_mut(|row, next| row.is_value() == next.is_value());
    for (values, cells) in runs.filter(|run| run[0].is_value()).zip(lines) {
        for (value, cell) in values.iter_mut().zip(cells) {
            value.span = Some(cell);
        }
    }
}

/// The quote character, unless the profile turns quoting off.
pub fn quote(settings: &Settings) -> Option<char> {
    settings.input.quote.map_or(Some('"'), |quote| quote.0)
}

/// The cells of each line that is not blank. Every line has at least one cell.
pub fn split_cells(raw: &str, delimiter: char, quote: Option<char>) -> Vec<Vec<Span>> {
    let mut lines = Vec::new();
    let mut cells = Vec::<Span>::new();
    let mut cell_start = 0;
    let mut in_quotes = false;
    for (position, character) in raw.char_indices().chain([(raw.len(), '\n')]) {
        // Quotes count only in a cell that begins with one.
        if Some(character) == quote
            && raw[cell_start..].trim_start_matches(' ').starts_with(character)
        {
            in_quotes = !in_quotes;
        }
        let ends_line = matches!(character, '\r' | '\n');
        let ends_cell = ends_line || character == delimiter;
        if in_quotes || !ends_cell {
            continue;
        }
        cells.push(cell_start..position);
        cell_start = position + character.len_utf8();
        if ends_line {
            lines.push(mem::take(&mut cells));
        }
    }
    lines.retain(|cells| cells.iter().any(|cell| !raw[cell.clone()].trim().is_empty()));
    lines
}
