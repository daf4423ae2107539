//! A table's header, and the rows that repeat it where files have been joined.

use recordmill_core::Span;
use recordmill_definitions::table::{CellSplitter, CellSyntax};

/// How a row repeats the header.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum HeaderRepeat {
    SameOrder,
    OtherOrder,
}

/// The default value stands for a header that has not been read, which no row repeats.
#[derive(Default)]
pub struct TableHeader {
    /// The row's text. A job saves this, to know the header again when it resumes.
    text: Vec<u8>,
    /// The names up to the last that is not blank, in lower case if `ignores_case`.
    names: Vec<String>,
    sorted_names: Vec<String>,
    /// Under a header of one column, the name in another case may well be a value.
    ignores_case: bool,
    /// For each byte, the starts of the names that begin with it, as far as neither quoting nor
    /// the case of non-ASCII letters can change their spelling.
    prefixes: Vec<Vec<Vec<u8>>>,
    /// A bit for each pair of letters or digits that may begin a name.
    first_pairs: [u32; 32],
}

impl TableHeader {
    pub fn new(text: &[u8], names: &[String]) -> Self {
        let ignores_case = names.iter().filter(|name| !name.is_empty()).count() > 1;
        let mut header = Self { text: text.into(), ignores_case, ..Self::default() };
        header.names = names.iter().map(|name| header.normalized(name)).collect();
        drop_blank_end(&mut header.names);
        header.sorted_names = header.names.clone();
        header.sorted_names.sort_unstable();

        header.prefixes = vec![Vec::new(); 256];
        let is_stable = |byte: &u8| (b' '..0x80).contains(byte) && !b"\"'\\".contains(byte);
        for name in &header.names {
            let prefix: Vec<u8> = name.bytes().take_while(is_stable).collect();
            match prefix[..] {
                [first, second, ..] => header.first_pairs[pair_row(first)] |= pair_bit(second),
                [first] => header.first_pairs[pair_row(first)] = u32::MAX,
                [] => {}
            }
            for (byte, prefixes) in (0..=u8::MAX).zip(&mut header.prefixes) {
                let may_begin = match prefix.first() {
                    Some(first) => first.eq_ignore_ascii_case(&byte),
                    None => !byte.is_ascii_alphanumeric(),
                };
                if may_begin && prefixes.last() != Some(&prefix) {
                    prefixes.push(prefix.clone());
                }
            }
        }
        header
    }

    pub fn text(&self) -> &[u8] {
        &self.text
    }

    /// Whether the row has the header's names, whatever its quotes, padding and letter case.
    #[inline(always)]
    pub fn repeat_in(&self, splitter: &mut CellSplitter<'_>, row: &Span) -> Option<HeaderRepeat> {
        // This quick test spares nearly all delimited rows a closer look. A typed row begins with
        // a control byte.
        if let [first, second, ..] = splitter.input()[row.start..]
            && first.is_ascii_alphanumeric()
            && self.first_pairs[pair_row(first)] & pair_bit(second) == 0
        {
            return None;
        }
        if self.text.is_empty() {
            return None;
        }
        self.repeat_in_candidate(splitter, row)
    }

    #[inline]
    fn repeat_in_candidate(
        &self,
        splitter: &mut CellSplitter<'_>,
        row: &Span,
    ) -> Option<HeaderRepeat> {
        if let CellSyntax::Delimited(dialect) = splitter.syntax() {
            let text = match splitter.input()[row.clone()].trim_ascii_start() {
                [first, rest @ ..] if Some(*first) == dialect.quote => rest.trim_ascii_start(),
                unquoted => unquoted,
            };
            if !self.begins_as_a_name(text) {
                return None;
            }
        }
        self.compare_names(splitter, row.clone())
    }

    #[inline(always)]
    fn begins_as_a_name(&self, text: &[u8]) -> bool {
        let Some(&first) = text.first() else { return false };
        self.prefixes[usize::from(first)].iter().any(|prefix| {
            text.get(..prefix.len()).is_some_and(|start| start.eq_ignore_ascii_case(prefix))
        })
    }

    #[inline(never)]
    fn compare_names(&self, splitter: &mut CellSplitter<'_>, row: Span) -> Option<HeaderRepeat> {
        // `splitter` is borrowed while it splits, so a second one gives the cells' texts.
        let texts = CellSplitter::new(splitter.input(), splitter.syntax());
        let mut scratch = Vec::new();
        let mut names = Vec::new();
        let mut has_only_names = true;
        splitter.split(row, |cell| {
            let text = String::from_utf8_lossy(texts.text(&cell, &mut scratch));
            let text = text.trim();
            if !text.is_empty() {
                has_only_names = names.len() < self.names.len()
                    && self.begins_as_a_name(text.as_bytes())
                    && self.sorted_names.binary_search(&self.normalized(text)).is_ok();
            }
            if has_only_names && names.len() < self.names.len() {
                names.push(self.normalized(text));
            }
            has_only_names
        });
        if !has_only_names {
            return None;
        }
        drop_blank_end(&mut names);
        if names == self.names {
            return Some(HeaderRepeat::SameOrder);
        }
        names.sort_unstable();
        if self.ignores_case && names == self.sorted_names {
            return Some(HeaderRepeat::OtherOrder);
        }
        None
    }

    fn normalized(&self, name: &str) -> String {
        if self.ignores_case { name.to_lowercase() } else { name.into() }
    }
}

/// A letter's low five bits are the same in both cases.
#[inline(always)]
fn pair_row(first: u8) -> usize {
    usize::from(first & 31)
}

#[inline(always)]
fn pair_bit(second: u8) -> u32 {
    1 << (second & 31)
}

fn drop_blank_end(names: &mut Vec<String>) {
    while names.last().is_some_and(String::is_empty) {
        names.pop();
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
