//! Reads workbooks: xlsx, xlsb, xls, ods and XML Spreadsheet 2003.
//!
//! A [`Workbook`] chooses the sheets to read. Each [`Sheet`] then writes its cells as
//! [typed rows](recordmill_definitions::table::typed), which the table framer reads. Empty rows
//! are written too, so a record's line is its row number in the sheet.

mod book;
mod cell;
mod error;
mod first_rows;
mod formats;
mod header;
mod number_format;
mod ods_table;
mod sheet;
mod tall_cells;
mod workbook;
mod xlsx_merges;
mod xml2003;
mod xml_reader;

pub use book::BookKind;
pub use error::WorkbookError;
pub use sheet::Sheet;
pub use workbook::{Workbook, wants_all_sheets};
pub use xml2003::is_xml_spreadsheet;
