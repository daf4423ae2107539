//! Opens a workbook, and chooses the sheets to read.

use std::fs::File;
use std::io;
use std::ops::ControlFlow;

use calamine::{Sheet as SheetInfo, SheetType, SheetVisible};
use recordmill_core::same_name;
use recordmill_settings::{Scalar, Settings};

use super::book::{Book, BookKind, SharedBook};
use super::error::{WorkbookError, WorkbookResult};
use super::first_rows::FirstRows;
use super::header::SheetHeader;
use super::sheet::Sheet;

pub struct Workbook {
    book: SharedBook,
    /// The names of the sheets to read. There is at least one.
    pub chosen: Vec<String>,
    /// The names of the other sheets that hold anything.
    pub others: Vec<String>,
}

/// Whether `input.sheet` asks for all sheets. No sheet's name can hold an asterisk.
pub fn wants_all_sheets(settings: &Settings) -> bool {
    settings.input.sheet.as_ref().is_some_and(|sheet| sheet.text == "*")
}

impl Workbook {
    /// Without `input.sheet`, this chooses the first visible sheet that yields a record.
    ///
    /// An error that is not the file system's holds a [`WorkbookError`], here and in a [`Sheet`].
    pub fn open(file: File, kind: BookKind, settings: &Settings) -> io::Result<Self> {
        let mut book = Book::open(file, kind)?;
        let all = book.sheets();
        let mut filled = all.clone();
        filled.retain(|sheet| sheet.typ == SheetType::WorkSheet && has_cells(&mut book, sheet));

        let mut chosen = Vec::new();
        match &settings.input.sheet {
            Some(_) if wants_all_sheets(settings) => {
                chosen
                    .extend(filled.iter().filter(|sheet| has_records(&mut book, sheet, settings)));
            }
            Some(wanted) => chosen.push(find_sheet(&all, wanted)?),
            None => {
                let mut visible = filled.iter().filter(|sheet| is_visible(sheet));
                chosen.extend(visible.find(|sheet| has_records(&mut book, sheet, settings)));
            }
        }
        if chosen.is_empty() {
            let first_visible = filled.iter().find(|sheet| is_visible(sheet));
            let fallback = first_visible.or(filled.first()).or(all.first());
            chosen.push(fallback.ok_or(WorkbookError::NoSheets)?);
        }

        let chosen: Vec<_> = chosen.iter().map(|sheet| sheet.name.clone()).collect();
        let filled_names = filled.into_iter().map(|sheet| sheet.name);
        let others = filled_names.filter(|name| !chosen.contains(name)).collect();
        Ok(Self { book: SharedBook::new(book), chosen, others })
    }

    /// Opens a sheet. This waits until the sheet before it has been written or given up.
    pub fn sheet(&self, name: &str, settings: &Settings) -> io::Result<Sheet> {
        let mut book = self.book.lock()?;
        let first_rows = FirstRows::read(&mut book, name, settings.input.skip_rows)?;
        // Damage is reported where the cells are read, so that the rows before it are delivered.
        let mut merges = book.merged_cells(name).unwrap_or_default();
        let mut header = SheetHeader::default();
        let mut first_data_row = 0;
        if has_header(settings) {
            header = SheetHeader::find(&first_rows, &merges);
            let top = first_rows.first_of_table().map(|(number, _)| number);
            first_data_row = header.last_row().or(top).map_or(0, |row| row.saturating_add(1));
        }
        // A layout may know a kind of line by its empty cells, and nests the lines itself.
        if !settings.nodes.is_empty() {
            merges.clear();
        }
        Ok(Sheet {
            book: self.book.clone(),
            name: name.into(),
            width: first_rows.width() as usize,
            header,
            merges,
            first_data_row,
            max_columns: settings.limits.columns,
        })
    }
}

fn has_header(settings: &Settings) -> bool {
    settings.input.header.unwrap_or(settings.nodes.is_empty())
}

fn is_visible(sheet: &SheetInfo) -> bool {
    sheet.visible == SheetVisible::Visible
}

/// A sheet that cannot be read counts as filled, so that its error is reported if it is chosen.
fn has_cells(book: &mut Book, sheet: &SheetInfo) -> bool {
    match book.visit_cells(&sheet.name, &mut |_, _| Ok(ControlFlow::Break(()))) {
        Ok(flow) => flow.is_break(),
        Err(_) => true,
    }
}

/// A sheet that cannot be read counts here too, as in [`has_cells`].
fn has_records(book: &mut Book, sheet: &SheetInfo, settings: &Settings) -> bool {
    match FirstRows::read(book, &sheet.name, settings.input.skip_rows) {
        Ok(rows) if has_header(settings) => rows.have_data_below_header(),
        Ok(rows) => !rows.are_empty(),
        Err(_) => true,
    }
}

/// Finds the sheet that `input.sheet` names or numbers. For text, a name wins over a number,
/// since sheets are often named by years. For a number, the position wins.
fn find_sheet<'a>(all: &'a [SheetInfo], wanted: &Scalar) -> WorkbookResult<&'a SheetInfo> {
    let by_name = all.iter().find(|sheet| wanted.is_text && same_name(&sheet.name, &wanted.text));
    let position = wanted.text.trim().parse::<usize>().ok();
    let by_position = position.and_then(|position| all.get(position.checked_sub(1)?));
    let by_exact_name = all.iter().find(|sheet| sheet.name == wanted.text);
    match by_name.or(by_position).or(by_exact_name) {
        Some(sheet) if sheet.typ == SheetType::WorkSheet => Ok(sheet),
        Some(sheet) => Err(WorkbookError::NotAWorksheet(sheet.name.clone())),
        None => Err(WorkbookError::UnknownSheet {
            wanted: wanted.text.clone(),
            present: all.iter().map(|sheet| sheet.name.clone()).collect(),
        }),
    }
}
