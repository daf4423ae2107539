//! The outline of a table's first rows: how wide each is, and which of its cells are filled.
//!
//! It shows how well a delimiter fits a text, and how many title rows stand above the header.

use std::collections::BTreeMap;

use recordmill_definitions::table::typed::{TypedCells, row_end};

/// Only this many rows are looked at.
pub const MAX_ROWS: usize = 200;
const MAX_TITLES: usize = 20;
/// The most titles above a table whose own rows look like titles.
const MAX_TITLES_OF_LIST: usize = 3;

/// The outline of a row that has a filled cell.
pub struct RowOutline {
    pub cells: usize,
    filled_cells: usize,
    /// The column of the first filled cell, from 0.
    first_filled: usize,
    has_only_labelled_values: bool,
    /// Whether the first filled cell is all digits, as no column's name is.
    begins_with_number: bool,
    /// Whether any cell is a number other than a year.
    has_figures: bool,
    /// Whether a row of empty cells follows it.
    precedes_gap: bool,
}

impl RowOutline {
    /// Adds a row's outline to `rows`. It takes the trimmed text of each cell, or `None` for a blank cell.
    pub fn add_to<'a>(rows: &mut Vec<Self>, cells: impl Iterator<Item = Option<&'a [u8]>>) {
        if let Some(row) = Self::new(cells) {
            rows.push(row);
        } else if let Some(latest) = rows.last_mut() {
            latest.precedes_gap = true;
        }
    }

    /// Gives nothing for a row without a filled cell.
    fn new<'a>(cells: impl Iterator<Item = Option<&'a [u8]>>) -> Option<Self> {
        let cells: Vec<_> = cells.collect();
        let first_filled = cells.iter().position(Option::is_some)?;
        let filled_cells = cells.iter().flatten().count();
        let has_only_labelled_values = are_labelled_values(cells.iter().flatten().copied());
        let begins_with_number =
            cells[first_filled].is_some_and(|text| text.iter().all(u8::is_ascii_digit));
        let has_figures = cells.iter().flatten().any(|text| is_figure(text));
        Some(Self {
            cells: cells.len(),
            filled_cells,
            first_filled,
            has_only_labelled_values,
            begins_with_number,
            has_figures,
            precedes_gap: false,
        })
    }
}

pub struct TableOutline {
    /// The rows that are not blank.
    pub rows: Vec<RowOutline>,
    /// The number of rows with more than one cell.
    pub divided_rows: usize,
    /// The commonest number of cells in those rows, or 1 if there are none.
    pub width: usize,
    /// The number of those rows that have `width` cells.
    pub regular_rows: usize,
}

impl TableOutline {
    pub fn new(rows: Vec<RowOutline>) -> Self {
        let mut rows_by_width = BTreeMap::<usize, usize>::new();
        for row in rows.iter().filter(|row| row.cells > 1) {
            *rows_by_width.entry(row.cells).or_default() += 1;
        }
        let divided_rows = rows_by_width.values().sum();
        let commonest = rows_by_width.into_iter().max_by_key(|&(_, count)| count);
        let (width, regular_rows) = commonest.unwrap_or((1, 0));
        Self { rows, divided_rows, width, regular_rows }
    }

    /// The outline of typed rows. A last row that is cut off does not count.
    pub fn of_typed_rows(input: &[u8]) -> Self {
        let mut rows = Vec::new();
        let mut start = 0;
        while rows.len() < MAX_ROWS
            && let Some(end) = row_end(input, start)
        {
            let texts = TypedCells::new(input, start..end).map(|cell| {
                if cell.is_blank(input) { None } else { Some(trim_spaces_end(&input[cell.span])) }
            });
            RowOutline::add_to(&mut rows, texts);
            start = end + 1;
        }
        Self::new(rows)
    }

    /// The number of rows above the header. They count only if a table follows them.
    pub fn title_rows(&self) -> usize {
        let titles = self.rows.iter().take_while(|row| self.is_title(row)).count();
        let titles = titles + self.rows_of_heading_block(titles);
        let below = &self.rows[titles..];
        let divided_below = below.iter().filter(|row| row.cells > 1).count();
        let table_follows = 2 * divided_below > below.len();
        // In a list with a note here and there, the first row with a note is no header.
        let is_list = 2 * below.iter().filter(|row| row.filled_cells == 1).count() > below.len();
        let begins_with_data = below.first().is_some_and(|row| row.begins_with_number);
        if is_list && (begins_with_data || titles > MAX_TITLES_OF_LIST) {
            return 0;
        }
        if table_follows && titles <= MAX_TITLES.min(below.len() + 2) { titles } else { 0 }
    }

    /// Counts the rows from `first` on if they are at least half empty, and a gap sets them apart from a
    /// full header. A spreadsheet saves `Customer,ACME,,` above its table in that way.
    fn rows_of_heading_block(&self, first: usize) -> usize {
        let rows = &self.rows[first..];
        let count = rows.iter().take_while(|row| 2 * row.filled_cells <= self.width).count();
        let Some([last, header]) = rows.get(count.saturating_sub(1)..count + 1) else { return 0 };
        let is_header =
            header.filled_cells == self.width && !header.has_figures && !header.precedes_gap;
        if last.precedes_gap && is_header { count } else { 0 }
    }

    fn is_title(&self, row: &RowOutline) -> bool {
        // The lone name in `,value` heads a column beside an index, so that row is a header.
        let is_header_beside_index = row.cells == 2 && row.first_filled == 1;
        let is_lone_text = row.filled_cells == 1 && !is_header_beside_index;
        is_lone_text || (row.has_only_labelled_values && self.width > 2)
    }
}

/// Whether a row's filled cells are labels and their values in turn, such as `Date:` and a date.
pub fn are_labelled_values<'a>(texts: impl Iterator<Item = &'a [u8]>) -> bool {
    let labels: Vec<bool> = texts.map(|text| text.ends_with(b":")).collect();
    match labels[..] {
        [is_label, _] => is_label,
        _ => labels.chunks(2).all(|pair| pair == [true, false]),
    }
}

/// A year is none, since it may well be a column's name.
fn is_figure(text: &[u8]) -> bool {
    let is_year = text.len() == 4 && (text.starts_with(b"19") || text.starts_with(b"20"));
    !is_year && text.iter().all(|byte| b"0123456789.,-".contains(byte))
}

fn trim_spaces_end(mut text: &[u8]) -> &[u8] {
    while let [rest @ .., b' '] = text {
        text = rest;
    }
    text
}
