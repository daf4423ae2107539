//! A table's header, and the rows that repeat it where files have been joined.

use recordmill_core::Span;

use recordmill_definitions::table::cells::Cells;

#[derive(Default)]
pub struct Header {
    /// The row as it is written. It is empty until the header has come.
    pub line: Vec<u8>,
    names: Vec<String>,
    /// How the first name begins, however it is quoted.
    start: Vec<u8>,
}

impl Header {
    pub fn new(line: &[u8], names: &[String]) -> Self {
        let first = names.first().map_or("", String::as_str).bytes();
        let start = first.take_while(|&byte| byte >= b' ' && !b"\"'\\".contains(&byte));
        Self { line: line.into(), names: names.into(), start: start.collect() }
    }

    /// Whether the row has the header's names, whatever its quotes and padding.
    #[inline(always)]
    pub fn is_repeated_by(&self, cells: &mut Cells<'_>, row: &Span) -> bool {
        if self.line.is_empty() {
            return false;
        }
        let text = cells.input[row.clone()].trim_ascii_start();
        let text = match text {
            [first, rest @ ..] if Some(*first) == cells.dialect().quote => rest.trim_ascii_start(),
            _ => text,
        };
        let may_repeat = match self.start.first() {
            Some(first) => text.first() == Some(first) && text.starts_with(&self.start),
            None => text.first().is_some_and(|first| !first.is_ascii_alphanumeric()),
        };
        may_repeat && self.has_names_of(cells, row.clone())
    }

    #[inline(never)]
    fn has_names_of(&self, cells: &mut Cells<'_>, row: Span) -> bool {
        let reader = Cells::new(cells.input, cells.dialect());
        let mut names = self.names.iter();
        let mut scratch = Vec::new();
        let mut is_same = true;
        cells.split(row, |cell| {
            let text = String::from_utf8_lossy(reader.text(&cell, &mut scratch));
            is_same = text.trim() == names.next().map_or("", String::as_str);
            is_same
        });
        is_same && names.all(String::is_empty)
    }
}

/// The trimmed texts of the row's first `most` cells.
pub fn names_in(cells: &mut Cells<'_>, row: Span, most: usize) -> Vec<String> {
    let mut found = Vec::new();
    cells.split(row, |cell| {
        found.push(cell);
        found.len() < most
    });
    let name = |cell| String::from_utf8_lossy(cells.text(cell, &mut Vec::new())).trim().to_owned();
    found.iter().map(name).collect()
}
