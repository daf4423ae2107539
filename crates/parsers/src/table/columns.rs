//! Rows and lines without a layout.

use std::collections::{HashMap, HashSet};

use recordmill_core::{Code, Decoder, JsonBuffer, JsonLiteral, Span, Steps, Tape};

use recordmill_definitions::table::cells::{CellEncoding, Cells, CsvDialect};
use recordmill_definitions::table::checks::{check_width, raise_stray};
use recordmill_definitions::table::typed;

/// Writes a row as an object, keyed by the header or by position.
pub struct Columns {
    dialect: CsvDialect,
    pub names: Vec<String>,
    /// Each closes the value before it, and opens its own.
    keys: Vec<JsonLiteral>,
    has_header: bool,
    /// Columns without a name before the first that has one.
    margin: usize,
    most: usize,
}

impl Columns {
    const KEYS_WITHOUT_HEADER: usize = 64;

    pub fn new(dialect: CsvDialect, header: Option<&[String]>, most: usize) -> Self {
        let blank = vec![String::new(); Self::KEYS_WITHOUT_HEADER.min(most)];
        let names = unique_names(header.unwrap_or(&blank));
        let key = |(index, name): (usize, &String)| {
            JsonLiteral::key(if index == 0 { "{" } else { "\"," }, name, "\"")
        };
        let keys = names.iter().enumerate().map(key).collect();
        let margin = header.unwrap_or_default().iter().take_while(|name| name.is_empty()).count();
        Self { dialect, names, keys, margin, has_header: header.is_some(), most }
    }

    /// How many bytes of keys each row gets.
    pub fn weight(&self) -> usize {
        if self.has_header { self.keys.iter().map(|key| key.as_bytes().len()).sum() } else { 0 }
    }

    /// A sheet has no last column, so a value beside the header is kept under its column's number.
    fn write_typed(&self, cells: &mut Cells<'_>, row: Span, tape: &mut Tape) {
        let (input, out, mut count, mut before) = (cells.input, &mut tape.text, 0, b'{');
        cells.split(row.clone(), |cell| {
            typed::check(input, &row, &cell, count, &mut tape.faults);
            let is_beside = self.has_header && !(self.margin..self.names.len()).contains(&count);
            if !is_beside || !typed::is_null(input, &cell) {
                out.byte(std::mem::replace(&mut before, b','));
                match self.names.get(count) {
                    Some(name) => out.key(name.as_bytes()),
                    None => out.key(format!("c{}", count + 1).as_bytes()),
                }
                typed::write(input, &cell, out);
            }
            count += 1;
            true
        });
        out.raw(if before == b'{' { b"{}" } else { b"}" });
    }

    #[cold]
    fn fill_up(&self, count: usize, out: &mut JsonBuffer) {
        for name in &self.names[count..] {
            out.byte(b',');
            out.key(name.as_bytes());
            out.raw(b"null");
        }
    }
}

impl Decoder for Columns {
    fn decode(&self, steps: &mut Steps<'_>, tape: &mut Tape) {
        let (input, mut cells) = (steps.input, Cells::new(steps.input, self.dialect));
        while let Some(unit) = steps.next_unit(tape) {
            if self.dialect.typed {
                self.write_typed(&mut cells, unit.span(), tape);
                continue;
            }
            let (row, out, faults) = (unit.span(), &mut tape.text, &mut tape.faults);
            let mut count = 0;
            cells.split(row.clone(), |cell| {
                match self.keys.get(count) {
                    Some(key) => out.literal(key),
                    None if count < self.most => {
                        out.raw(b"\",\"c");
                        out.integer(count + 1);
                        out.raw(b"\":\"");
                    }
                    None => {
                        faults.raise_limit(
                            Code::LimitColumns,
                            &row,
                            "the number of cells is",
                            self.most,
                        );
                        return false;
                    }
                }
                if cell.form == CellEncoding::Stray {
                    raise_stray(input, &row, &cell, faults);
                }
                cell.write(input, self.dialect.quote, out);
                count += 1;
                true
            });
            out.byte(b'"');
            if self.has_header && count != self.keys.len() {
                check_width(count, self.keys.len(), &row, faults);
                self.fill_up(count.min(self.keys.len()), out);
            }
            out.byte(b'}');
        }
    }
}

/// Writes a line of fixed-length text whose fields are not known.
pub struct WholeLines;

impl Decoder for WholeLines {
    fn decode(&self, steps: &mut Steps<'_>, tape: &mut Tape) {
        while let Some(unit) = steps.next_unit(tape) {
            tape.text.raw(b"{\"data\":");
            tape.text.string(steps.input[unit.span()].trim_ascii_end());
            tape.text.byte(b'}');
        }
    }
}

/// Keys for the header's cells. A name that the header holds is never given to another column.
fn unique_names(header: &[String]) -> Vec<String> {
    let written: HashSet<&str> = header.iter().map(String::as_str).collect();
    let (mut taken, mut repeats) = (HashSet::new(), HashMap::new());
    let unique = |(index, cell): (usize, &String)| {
        let base = if cell.is_empty() { format!("c{}", index + 1) } else { cell.clone() };
        let mut name = base.clone();
        while taken.contains(&name) || name != *cell && written.contains(name.as_str()) {
            let repeat = repeats.entry(base.clone()).or_insert(1);
            *repeat += 1;
            name = format!("{base}_{repeat}");
        }
        taken.insert(name.clone());
        name
    };
    header.iter().enumerate().map(unique).collect()
}
