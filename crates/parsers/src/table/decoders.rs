//! The decoders for rows and lines that no layout describes.

use std::collections::{HashMap, HashSet};

use recordmill_core::projection::KeySet;
use recordmill_core::scan::with_wide_instructions;
use recordmill_core::{Code, Decoder, JsonBuffer, JsonLiteral, Span, Steps, Tape};
use recordmill_definitions::table::typed::{TypedCells, check_for_error};
use recordmill_definitions::table::{
    CellEncoding, CellSyntax, CsvDialect, CsvSplitter, check_for_ditto_marks, check_width,
    raise_stray_quote,
};

use super::fast_path::FastPath;

/// Without a header, the keys of this many columns are prepared. Later ones are made for each row.
const PREPARED_KEYS: usize = 64;

/// Writes each row as an object. Its keys are the header's names, or else `c1`, `c2` and so on.
pub struct ColumnDecoder {
    syntax: CellSyntax,
    names: Vec<String>,
    /// For delimited text, the JSON before each value. It closes the string of the value before,
    /// and opens that of its own, so a cell takes only two copies.
    keys: Vec<JsonLiteral>,
    has_header: bool,
    /// The number of columns without a name before the first that has one.
    left_margin: usize,
    max_columns: usize,
}

impl ColumnDecoder {
    pub fn new(syntax: CellSyntax, header: Option<&[String]>, max_columns: usize) -> Self {
        let names = match header {
            Some(header) => unique_names(header),
            None => (0..PREPARED_KEYS.min(max_columns)).map(positional_name).collect(),
        };
        let mut keys = Vec::with_capacity(names.len());
        for name in &names {
            let before = if keys.is_empty() { "{" } else { "\"," };
            keys.push(JsonLiteral::key(before, name, "\""));
        }
        let unnamed = header.unwrap_or_default().iter().take_while(|name| name.is_empty());
        let left_margin = unnamed.count();
        Self { syntax, names, keys, has_header: header.is_some(), left_margin, max_columns }
    }

    /// How many bytes the header's names add to each record.
    pub fn key_bytes(&self) -> usize {
        if self.has_header { self.keys.iter().map(|key| key.as_bytes().len()).sum() } else { 0 }
    }

    /// The key of each of the header's columns, if that is read. The first key opens the row's
    /// object, so the first column is kept if none is read.
    fn wanted_keys(&self, read: &KeySet) -> Vec<Option<JsonLiteral>> {
        let is_read = |name: &String| read.contains(name.as_bytes());
        let first = self.names.iter().position(is_read).unwrap_or(0);
        let mut keys = Vec::with_capacity(self.names.len());
        for (column, name) in self.names.iter().enumerate() {
            if column == first {
                keys.push(Some(JsonLiteral::key("{", name, "\"")));
            } else {
                keys.push(is_read(name).then(|| self.keys[column].clone()));
            }
        }
        keys
    }

    /// The inner loop of reading CSV. Every value is a string.
    fn decode_delimited(&self, dialect: CsvDialect, steps: &mut Steps<'_>, tape: &mut Tape) {
        let mut splitter = CsvSplitter::new(steps.input, dialect);
        let mut fast_path = None;
        if self.has_header && !tape.faults.marker.is_on() {
            fast_path = FastPath::new(steps, dialect, self.wanted_keys(&tape.projections.rows));
        }
        with_wide_instructions(
            #[inline(always)]
            || {
                while let Some(unit) = steps.next_unit(tape) {
                    if let Some(fast_path) = &mut fast_path
                        && fast_path.write(&unit.span(), &mut tape.text).is_some()
                    {
                        continue;
                    }
                    self.write_slowly(&mut splitter, unit.span(), tape);
                }
            },
        );
    }

    /// Writes any delimited row, and raises its faults.
    #[inline(never)]
    fn write_slowly(&self, splitter: &mut CsvSplitter<'_>, row: Span, tape: &mut Tape) {
        let input = splitter.input;
        let dialect = splitter.dialect;
        let out = &mut tape.text;
        let faults = &mut tape.faults;
        let mut count = 0;
        splitter.split(row.clone(), |cell| {
            match self.keys.get(count) {
                Some(key) if cell.encoding == CellEncoding::Plain => {
                    out.literal(key);
                    faults.marker.mark_open_string(out, cell.span.clone());
                    out.copy(input, cell.span);
                    count += 1;
                    return true;
                }
                Some(key) => out.literal(key),
                None if count < self.max_columns => {
                    out.raw(b"\",\"c");
                    out.integer(count + 1);
                    out.raw(b"\":\"");
                }
                None => {
                    let subject = "the number of cells is";
                    faults.raise_limit(Code::LimitColumns, &row, subject, self.max_columns);
                    return false;
                }
            }
            if cell.encoding == CellEncoding::StrayQuote {
                raise_stray_quote(input, &row, &cell, faults);
            }
            check_for_ditto_marks(input, &row, &cell, dialect.delimiter(), faults);
            faults.marker.mark_open_string(out, cell.span.clone());
            cell.write(input, dialect.quote, out);
            count += 1;
            true
        });
        out.byte(b'"');
        if self.has_header && count != self.keys.len() {
            check_width(count, self.keys.len(), &row, faults);
            self.write_missing_columns(count, out);
        }
        out.byte(b'}');
    }

    /// Gives `null` to the columns that a short row with this many cells lacks.
    #[cold]
    fn write_missing_columns(&self, cells: usize, out: &mut JsonBuffer) {
        for name in self.names.iter().skip(cells) {
            out.byte(b',');
            out.key(name.as_bytes());
            out.raw(b"null");
        }
    }

    /// A sheet has no last column, so a value beside the header is no fault. It is kept under its
    /// column's number, and empty cells there are left out.
    fn decode_typed_row(&self, input: &[u8], row: Span, tape: &mut Tape) {
        let header_columns = self.left_margin..self.names.len();
        let out = &mut tape.text;
        let mut is_first_member = true;
        out.byte(b'{');
        for (column, cell) in TypedCells::new(input, row.clone()).enumerate() {
            check_for_error(input, &row, &cell, column, &mut tape.faults);
            let is_beside_header = self.has_header && !header_columns.contains(&column);
            if is_beside_header && cell.cell_type.is_null() {
                continue;
            }
            if !is_first_member {
                out.byte(b',');
            }
            is_first_member = false;
            match self.names.get(column) {
                Some(name) => out.key(name.as_bytes()),
                None => out.key(positional_name(column).as_bytes()),
            }
            tape.faults.marker.mark_next(out, cell.span.clone());
            cell.write_json(input, out);
        }
        out.byte(b'}');
    }
}

impl Decoder for ColumnDecoder {
    fn decode(&self, steps: &mut Steps<'_>, tape: &mut Tape) {
        match self.syntax {
            CellSyntax::Delimited(dialect) => self.decode_delimited(dialect, steps, tape),
            CellSyntax::Typed => {
                while let Some(unit) = steps.next_unit(tape) {
                    self.decode_typed_row(steps.input, unit.span(), tape);
                }
            }
        }
    }
}

/// Writes each line of fixed-length text, whose fields are not known, as `{"data": …}`.
pub struct WholeLineDecoder;

impl Decoder for WholeLineDecoder {
    fn decode(&self, steps: &mut Steps<'_>, tape: &mut Tape) {
        while let Some(unit) = steps.next_unit(tape) {
            tape.text.raw(b"{\"data\":");
            let start = unit.span().start;
            let text = steps.input[unit.span()].trim_ascii_end();
            tape.faults.marker.mark_next(&mut tape.text, start..start + text.len());
            tape.text.string(text);
            tape.text.byte(b'}');
        }
    }
}

fn positional_name(column: usize) -> String {
    format!("c{}", column + 1)
}

/// A distinct key for each cell of the header. An empty name becomes positional, and a repeated
/// one gets `_2`, `_3` and so on. A name that the header holds is never given to another column.
fn unique_names(header: &[String]) -> Vec<String> {
    let in_header: HashSet<&str> = header.iter().map(String::as_str).collect();
    let mut taken = HashSet::new();
    let mut last_suffixes = HashMap::new();
    let mut names = Vec::with_capacity(header.len());
    for (column, written) in header.iter().enumerate() {
        let base = if written.is_empty() { positional_name(column) } else { written.clone() };
        let mut name = base.clone();
        while taken.contains(&name) || (name != *written && in_header.contains(name.as_str())) {
            let suffix = last_suffixes.entry(base.clone()).or_insert(1);
            *suffix += 1;
            name = format!("{base}_{suffix}");
        }
        taken.insert(name.clone());
        names.push(name);
    }
    names
}
