//! One way to read the cells of every kind of workbook.

use std::collections::HashMap;
use std::fs::File;
use std::io::{BufReader, Seek, SeekFrom};
use std::ops::ControlFlow;
use std::sync::{Arc, Mutex, MutexGuard};

use calamine::{
    Data, DataRef, Dimensions, Ods, Range, Reader, Sheet as SheetInfo, Sheets, Xls, Xlsb, Xlsx,
};

use super::cell::{CellPosition, CellVisitor, borrow_value};
use super::error::{Damage, WorkbookResult, damaged};
use super::formats::{self, CellFormats};
use super::ods_table::OdsTable;
use super::xlsx_merges::may_have_merges;
use super::xml2003::Xml2003;

type FileReader = BufReader<File>;

#[derive(Clone, Copy)]
pub enum BookKind {
    Xlsx,
    Xlsb,
    Xls,
    Ods,
    /// XML Spreadsheet 2003, in UTF-8.
    Xml,
}

pub enum Book {
    /// The file is kept so that its number formats can be scanned.
    Calamine {
        sheets: Box<Sheets<FileReader>>,
        file: File,
        /// This is empty unless the book is an ods.
        ods_tables: HashMap<String, OdsTable>,
        may_have_merges: bool,
    },
    Xml(Xml2003),
}

/// A book whose sheets are read one after the other, each by a thread of its own.
#[derive(Clone)]
pub struct SharedBook(Arc<Mutex<Book>>);

impl SharedBook {
    pub fn new(book: Book) -> Self {
        Self(Arc::new(Mutex::new(book)))
    }

    /// This fails if the library has panicked on an earlier sheet.
    pub fn lock(&self) -> WorkbookResult<MutexGuard<'_, Book>> {
        self.0.lock().map_err(|_| damaged(Damage::EarlierSheetFailed))
    }
}

impl Book {
    pub fn open(mut file: File, kind: BookKind) -> WorkbookResult<Self> {
        let may_have_merges = !matches!(kind, BookKind::Xlsx) || may_have_merges(&file);
        file.rewind()?;
        let reader = BufReader::new(file.try_clone()?);
        let sheets = match kind {
            BookKind::Xlsx => Sheets::Xlsx(Xlsx::new(reader).map_err(damaged)?),
            BookKind::Xlsb => Sheets::Xlsb(Xlsb::new(reader).map_err(damaged)?),
            BookKind::Xls => Sheets::Xls(Xls::new(reader).map_err(damaged)?),
            BookKind::Ods => Sheets::Ods(Ods::new(reader).map_err(damaged)?),
            BookKind::Xml => return Xml2003::open(file).map(Self::Xml),
        };
        // The library has read all of an ods by now, and needs the file's position no longer.
        let is_ods = matches!(kind, BookKind::Ods);
        let ods_tables = if is_ods { OdsTable::read_all(&file)? } else { HashMap::new() };
        Ok(Self::Calamine { sheets: Box::new(sheets), file, ods_tables, may_have_merges })
    }

    pub fn sheets(&self) -> Vec<SheetInfo> {
        match self {
            Self::Calamine { sheets, .. } => sheets.sheets_metadata().into(),
            Self::Xml(book) => book.sheets(),
        }
    }

    /// The number formats that are still to be applied to the values of [`Book::visit_cells`].
    pub fn number_formats(&mut self, sheet: &str) -> WorkbookResult<CellFormats> {
        let (sheets, file) = match self {
            Self::Calamine { sheets, file, .. } => (sheets, file),
            // This reader applies the formats itself.
            Self::Xml(_) => return Ok(CellFormats::default()),
        };
        let index = sheets.sheets_metadata().iter().position(|info| info.name == sheet);
        // The library's reader shares its position in the file, so a scan must restore that.
        let position = file.stream_position()?;
        let formats = match &mut **sheets {
            Sheets::Xlsx(book) => return formats::xlsx::scan(book, sheet),
            Sheets::Xlsb(_) => formats::xlsb::scan(file, sheet),
            Sheets::Xls(_) => formats::xls::scan(file, index.unwrap_or(usize::MAX)),
            Sheets::Ods(_) => formats::ods::scan(file, sheet),
        };
        file.seek(SeekFrom::Start(position))?;
        formats
    }

    /// The areas of merged cells. In xlsx this reads the whole sheet.
    pub fn merged_cells(&mut self, sheet: &str) -> WorkbookResult<Vec<Dimensions>> {
        let (sheets, ods_table) = match self {
            Self::Calamine { may_have_merges: false, .. } => return Ok(Vec::new()),
            Self::Calamine { sheets, ods_tables, .. } => (sheets, ods_tables.get(sheet)),
            Self::Xml(book) => return book.merged_cells(sheet),
        };
        match &mut **sheets {
            Sheets::Xlsx(book) => book.merge_cells_by_sheet_name(sheet).map_err(damaged),
            Sheets::Xlsb(book) => book.merge_cells_by_sheet_name(sheet).map_err(damaged),
            Sheets::Xls(book) => book.merge_cells_by_sheet_name(sheet).map_err(damaged),
            Sheets::Ods(_) => Ok(ods_table.map(|table| table.merges.clone()).unwrap_or_default()),
        }
    }

    /// Gives `visit` each filled cell, and says whether `visit` broke off.
    pub fn visit_cells(
        &mut self,
        sheet: &str,
        visit: &mut CellVisitor<'_>,
    ) -> WorkbookResult<ControlFlow<()>> {
        let (sheets, ods_table) = match self {
            Self::Calamine { sheets, ods_tables, .. } => (sheets, ods_tables.get(sheet)),
            Self::Xml(book) => return book.visit_cells(sheet, visit),
        };
        match &mut **sheets {
            Sheets::Xlsx(book) => visit_xlsx(book, sheet, visit),
            Sheets::Xlsb(book) => visit_xlsb(book, sheet, visit),
            // The library cannot stream these two kinds.
            book @ (Sheets::Xls(_) | Sheets::Ods(_)) => {
                let corrections = ods_table.into_iter().flat_map(OdsTable::corrections);
                visit_range(&book.worksheet_range(sheet).map_err(damaged)?, corrections, visit)
            }
        }
    }
}

fn visit_xlsx(
    book: &mut Xlsx<FileReader>,
    sheet: &str,
    visit: &mut CellVisitor<'_>,
) -> WorkbookResult<ControlFlow<()>> {
    let mut cells = book.worksheet_cells_reader(sheet).map_err(damaged)?;
    while let Some(cell) = cells.next_cell_with_formula_metadata().map_err(damaged)? {
        let lacks_result = cell.formula.is_some() && matches!(cell.value, DataRef::Empty);
        if (is_filled(&cell.value) || lacks_result)
            && visit(cell.pos.into(), &cell.value)?.is_break()
        {
            return Ok(ControlFlow::Break(()));
        }
    }
    Ok(ControlFlow::Continue(()))
}

fn visit_xlsb(
    book: &mut Xlsb<FileReader>,
    sheet: &str,
    visit: &mut CellVisitor<'_>,
) -> WorkbookResult<ControlFlow<()>> {
    let mut cells = book.worksheet_cells_reader(sheet).map_err(damaged)?;
    while let Some(cell) = cells.next_cell().map_err(damaged)? {
        let value = cell.get_value();
        if is_filled(value) && visit(cell.get_position().into(), value)?.is_break() {
            return Ok(ControlFlow::Break(()));
        }
    }
    Ok(ControlFlow::Continue(()))
}

/// Each of the `corrections` adds a cell, or replaces one.
fn visit_range<'a>(
    cells: &Range<Data>,
    corrections: impl Iterator<Item = (CellPosition, &'a DataRef<'static>)>,
    visit: &mut CellVisitor<'_>,
) -> WorkbookResult<ControlFlow<()>> {
    let (top, left) = cells.start().unwrap_or_default();
    let mut corrections = corrections.peekable();
    for (row, column, value) in cells.used_cells() {
        let position = CellPosition { row: top + row as u32, column: left + column as u32 };
        let mut is_replaced = false;
        while let Some((at, correction)) = corrections.next_if(|(at, _)| *at <= position) {
            is_replaced = at == position;
            if visit(at, correction)?.is_break() {
                return Ok(ControlFlow::Break(()));
            }
        }
        let value = borrow_value(value);
        if !is_replaced && is_filled(&value) && visit(position, &value)?.is_break() {
            return Ok(ControlFlow::Break(()));
        }
    }
    for (at, correction) in corrections {
        if visit(at, correction)?.is_break() {
            return Ok(ControlFlow::Break(()));
        }
    }
    Ok(ControlFlow::Continue(()))
}

fn is_filled(value: &DataRef<'_>) -> bool {
    match value {
        DataRef::Empty => false,
        DataRef::SharedString(text) => !text.is_empty(),
        DataRef::String(text) => !text.is_empty(),
        _ => true,
    }
}
