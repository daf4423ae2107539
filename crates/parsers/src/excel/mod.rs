//! Workbooks. A sheet becomes [typed rows](recordmill_definitions::table::typed), with a line for each row.

mod book;
mod formats;
mod header;
mod markup;
mod number_format;
mod sheet;
mod xml2003;

use std::fs::File;
use std::io;
use std::ops::ControlFlow;
use std::sync::{Arc, Mutex, MutexGuard};

use calamine::{SheetType, SheetVisible};
use recordmill_core::{quoted, same_name};
use recordmill_settings::{Scalar, Settings};

use book::Book;
pub use book::BookKind;
use header::{FirstRows, Header};
pub use sheet::Sheet;
pub use xml2003::is_xml_spreadsheet;

pub struct Workbook {
    /// Its sheets are read one after the other, each by a thread of its own.
    book: Arc<Mutex<Book>>,
    /// The sheets to read. There is at least one.
    pub chosen: Vec<String>,
    /// The other sheets that hold anything.
    pub others: Vec<String>,
}

/// Whether `input.sheet` asks for all sheets. No sheet's name can hold an asterisk.
pub fn wants_all_sheets(settings: &Settings) -> bool {
    settings.input.sheet.as_ref().is_some_and(|sheet| sheet.text == "*")
}

impl Workbook {
    /// Without `input.sheet`, it chooses the first visible sheet that yields a record.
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
        let is_visible = |sheet: &&calamine::Sheet| sheet.visible == SheetVisible::Visible;
        let mut yields_a_record = |sheet: &&calamine::Sheet| {
            let rows = FirstRows::read(&mut book, &sheet.name, settings.input.skip_rows);
            match rows {
                Ok(rows) if has_header(settings) => rows.have_data_below_header(),
                Ok(rows) => !rows.are_empty(),
                Err(_) => true,
            }
        };
        let candidates = filled.iter().copied();
        let mut chosen: Vec<_> = match &settings.input.sheet {
            Some(_) if wants_all_sheets(settings) => candidates.filter(yields_a_record).collect(),
            Some(wanted) => vec![choose(&all, wanted)?],
            None => candidates.filter(is_visible).find(&mut yields_a_record).into_iter().collect(),
        };
        if chosen.is_empty() {
            let first = filled.iter().copied().find(is_visible).or(filled.first().copied());
            chosen.push(first.or(all.first()).ok_or_else(|| io::Error::other("it has no sheet"))?);
        }
        let chosen: Vec<_> = chosen.iter().map(|sheet| sheet.name.clone()).collect();
        let names = filled.iter().map(|sheet| sheet.name.clone());
        let others = names.filter(|name| !chosen.contains(name)).collect();
        Ok(Self { book: Arc::new(Mutex::new(book)), chosen, others })
    }

    /// Waits until the sheet before it has been written or given up.
    pub fn sheet(&self, name: &str, settings: &Settings) -> io::Result<Sheet> {
        let mut book = lock(&self.book)?;
        let header = Header::find(&mut book, name, settings.input.skip_rows, has_header(settings))?;
        Ok(Sheet {
            book: self.book.clone(),
            name: name.into(),
            header,
            most_columns: settings.limits.columns,
        })
    }
}

fn has_header(settings: &Settings) -> bool {
    settings.input.header.unwrap_or(settings.nodes.is_empty())
}

fn lock(book: &Mutex<Book>) -> io::Result<MutexGuard<'_, Book>> {
    book.lock().map_err(|_| damaged("an earlier sheet could not be read"))
}

fn damaged(cause: impl std::fmt::Display) -> io::Error {
    io::Error::other(format!("the workbook is damaged or has a password: {cause}"))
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
