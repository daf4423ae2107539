//! One sheet, on its way to typed rows.

use std::io::{self, Write};
use std::ops::ControlFlow;
use std::sync::{Arc, Mutex};

use super::book::{self, Book};
use super::header::Header;
use super::lock;
use recordmill_definitions::table::typed::TypedRow;

/// Beyond what any spreadsheet program makes, so that a few bytes cannot stand for countless cells.
const MOST_ROWS: u32 = 1 << 24;

pub struct Sheet {
    pub(super) book: Arc<Mutex<Book>>,
    pub(super) name: String,
    pub(super) header: Header,
    pub(super) most_columns: usize,
}

impl Sheet {
    pub fn guessed_header(&self) -> Option<(u32, u32)> {
        self.header.guessed
    }

    pub fn write_rows(self, out: &mut dyn Write) -> io::Result<()> {
        let mut book = lock(&self.book)?;
        let formats = book.formats(&self.name)?;
        let mut writer =
            RowWriter { header: &self.header, header_rows: Vec::new(), repeated: 0, out };
        let mut row = TypedRow::default();
        let mut number = 0;
        book.visit(&self.name, |line, column, value| {
            if column as usize >= self.most_columns {
                return Err(io::Error::other("the number of columns is past limits.columns"));
            } else if (line, column as usize) < (number, row.width()) || line >= MOST_ROWS {
                return Err(io::Error::other(format!(
                    "the cells of row {} are out of order",
                    u64::from(line) + 1
                )));
            }
            for finished in std::mem::replace(&mut number, line)..line {
                writer.write(&mut row, finished)?;
            }
            row.pad(column as usize);
            let formatted = formats.at(line, column).and_then(|format| format.apply(value));
            book::add(formatted.as_ref().unwrap_or(value), &mut row);
            Ok(ControlFlow::Continue(()))
        })?;
        writer.write(&mut row, number)
    }
}

struct RowWriter<'a> {
    header: &'a Header,
    /// The rows of a header with merged cells, each with the names that stand in its place.
    header_rows: Vec<(TypedRow, &'a [String])>,
    /// How many of those the latest rows have repeated.
    repeated: usize,
    out: &'a mut dyn Write,
}

impl<'a> RowWriter<'a> {
    fn write(&mut self, row: &mut TypedRow, number: u32) -> io::Result<()> {
        if let Some(names) = self.names_for(row, number) {
            *row = TypedRow::default();
            for name in names {
                row.text(name);
            }
        }
        if row.width() > 0 {
            row.pad(self.header.width);
        }
        row.write_to(self.out)
    }

    /// A header that is repeated further down gets the same names, so that it is known again.
    fn names_for(&mut self, row: &TypedRow, number: u32) -> Option<&'a [String]> {
        if let Some(names) = self.header.names_at(number) {
            self.header_rows.push((row.clone(), names));
            return Some(names);
        }
        let is_same =
            |&index: &usize| self.header_rows.get(index).is_some_and(|(own, _)| own.is_same(row));
        let index = [self.repeated, 0].into_iter().find(is_same);
        self.repeated = index.map_or(0, |index| index + 1);
        Some(self.header_rows[index?].1)
    }
}
