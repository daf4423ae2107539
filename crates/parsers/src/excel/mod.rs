//! Workbooks. One sheet becomes [typed rows](crate::table::typed), with a line for each row.

mod book;
mod header;

use std::fs::File;
use std::io::{self, Write};
use std::ops::ControlFlow;

use calamine::{SheetType, SheetVisible};
use recordmill_core::settings::{Scalar, Settings};
use recordmill_core::{quoted, same_name};

use crate::TypedRow;
use book::Book;
pub use book::BookKind;
use header::Header;

/// Beyond what any spreadsheet program makes, so that a few bytes cannot stand for countless cells.
const MOST_ROWS: u32 = 1 << 24;

pub struct Sheet {
    book: Book,
    pub name: String,
    /// The other sheets that hold anything.
    pub others: Vec<String>,
    header: Header,
    most_columns: usize,
}

impl Sheet {
    /// Without `input.sheet`, it is the first visible one that holds anything.
    pub fn open(file: File, kind: BookKind, settings: &Settings) -> io::Result<Self> {
        let mut book = Book::open(file, kind)?;
        let all = book.sheets();
        let mut filled = Vec::new();
        for sheet in all.iter().filter(|sheet| sheet.typ == SheetType::WorkSheet) {
            // A sheet that cannot be read says so when it is chosen.
            if book.visit(&sheet.name, |_, _, _| Ok(ControlFlow::Break(()))).unwrap_or(true) {
                filled.push(sheet);
            }
        }
        let chosen = match &settings.input.sheet {
            Some(wanted) => Some(choose(&all, wanted)?),
            None => filled
                .iter()
                .find(|sheet| sheet.visible == SheetVisible::Visible)
                .or(filled.first())
                .copied(),
        };
        let name =
            chosen.or(all.first()).ok_or_else(|| io::Error::other("it has no sheet"))?.name.clone();
        let others =
            filled.iter().map(|sheet| sheet.name.clone()).filter(|other| *other != name).collect();
        let wanted = settings.input.header.unwrap_or(settings.nodes.is_empty());
        let header = Header::find(&mut book, &name, settings.input.skip_rows, wanted)?;
        Ok(Self { book, name, others, header, most_columns: settings.limits.columns })
    }

    pub fn guessed_header(&self) -> Option<(u32, u32)> {
        self.header.guessed
    }

    pub fn write_rows(mut self, out: &mut dyn Write) -> io::Result<()> {
        let (mut row, mut number, header) = (TypedRow::default(), 0, &self.header);
        let mut write = |row: &mut TypedRow, number: u32| {
            if let Some(names) = header.names_at(number) {
                *row = TypedRow::default();
                names.iter().for_each(|name| row.text(name));
            }
            row.pad(if row.width() > 0 { header.width } else { 0 });
            row.write_to(out)
        };
        self.book.visit(&self.name, |line, column, value| {
            if column as usize >= self.most_columns {
                return Err(io::Error::other("the number of columns is past limits.columns"));
            } else if (line, column as usize) < (number, row.width()) || line >= MOST_ROWS {
                return Err(io::Error::other(format!(
                    "the cells of row {} are out of order",
                    u64::from(line) + 1
                )));
            }
            for finished in std::mem::replace(&mut number, line)..line {
                write(&mut row, finished)?;
            }
            row.pad(column as usize);
            book::add(value, &mut row);
            Ok(ControlFlow::Continue(()))
        })?;
        write(&mut row, number)
    }
}

/// A name wins over a number, since sheets are often named by years.
fn choose<'a>(all: &'a [calamine::Sheet], wanted: &Scalar) -> io::Result<&'a calamine::Sheet> {
    let named = all.iter().find(|sheet| wanted.is_text && same_name(&sheet.name, &wanted.text));
    let numbered = || all.get(wanted.text.trim().parse::<usize>().ok()?.checked_sub(1)?);
    match named.or_else(numbered).or_else(|| all.iter().find(|sheet| sheet.name == wanted.text)) {
        Some(sheet) if sheet.typ == SheetType::WorkSheet => Ok(sheet),
        Some(sheet) => {
            Err(io::Error::other(format!("the sheet {} holds no cells", quoted(&sheet.name))))
        }
        None => {
            let names: Vec<_> = all.iter().take(30).map(|sheet| quoted(&sheet.name)).collect();
            Err(io::Error::other(format!(
                "it has no sheet {}, only {}",
                quoted(&wanted.text),
                names.join(", ")
            )))
        }
    }
}
