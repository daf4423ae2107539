//! A table's header, and the rows that repeat it where files have been joined.

use recordmill_core::Span;
use recordmill_definitions::table::{CellSplitter, CellSyntax};

/// The default value stands for a header that has not been read, which no row repeats.
#[derive(Default)]
pub struct TableHeader {
    /// The row as a user sees it. A job saves this, to know the header again when it resumes.
    text: Vec<u8>,
    names: Vec<String>,
    /// The start of the first name, as far as quoting cannot change its spelling.
    first_name_prefix: Vec<u8>,
}

impl TableHeader {
    pub fn new(text: &[u8], names: &[String]) -> Self {
        let first_name = names.first().map_or("", String::as_str);
        let is_never_escaped = |byte: &u8| *byte >= b' ' && !b"\"'\\".contains(byte);
        let first_name_prefix = first_name.bytes().take_while(is_never_escaped).collect();
        Self { text: text.into(), names: names.into(), first_name_prefix }
    }

    pub fn text(&self) -> &[u8] {
        &self.text
    }

    /// Whether the row has the header's names, whatever its quotes and padding.
    #[inline(always)]
    pub fn is_repeated_by(&self, splitter: &mut CellSplitter<'_>, row: &Span) -> bool {
        if self.text.is_empty() {
            return false;
        }
        let may_repeat = match splitter.syntax() {
            CellSyntax::Delimited(dialect) => {
                self.begins_alike(&splitter.input()[row.clone()], dialect.quote)
            }
            CellSyntax::Typed => true,
        };
        may_repeat && self.has_same_names(splitter, row.clone())
    }

    /// A quick test that spares nearly all delimited rows from being split while they are framed.
    #[inline(always)]
    fn begins_alike(&self, row: &[u8], quote: Option<u8>) -> bool {
        let text = match row.trim_ascii_start() {
            [first, rest @ ..] if Some(*first) == quote => rest.trim_ascii_start(),
            unquoted => unquoted,
        };
        match self.first_name_prefix.first() {
            Some(first) => text.first() == Some(first) && text.starts_with(&self.first_name_prefix),
            None => text.first().is_some_and(|first| !first.is_ascii_alphanumeric()),
        }
    }

    #[inline(never)]
    fn has_same_names(&self, splitter: &mut CellSplitter<'_>, row: Span) -> bool {
        // `splitter` is borrowed while it splits, so a second one gives the cells' texts.
        let texts = CellSplitter::new(splitter.input(), splitter.syntax());
        let mut names = self.names.iter();
        let mut scratch = Vec::new();
        let mut is_same = true;
        splitter.split(row, |cell| {
            let text = String::from_utf8_lossy(texts.text(&cell, &mut scratch));
            is_same = text.trim() == names.next().map_or("", String::as_str);
            is_same
        });
        is_same && names.all(String::is_empty)
    }
}

/// The trimmed texts of the row's first `max_count` cells.
pub fn column_names(splitter: &mut CellSplitter<'_>, row: Span, max_count: usize) -> Vec<String> {
    let mut cells = Vec::new();
    splitter.split(row, |cell| {
        cells.push(cell);
        cells.len() < max_count
    });
    let mut scratch = Vec::new();
    let name = |cell| String::from_utf8_lossy(splitter.text(cell, &mut scratch)).trim().to_owned();
    cells.iter().map(name).collect()
}
