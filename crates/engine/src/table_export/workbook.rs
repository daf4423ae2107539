//! A workbook with a sheet for each table.

use std::io::{self, Write};

use recordmill_tables::Table;
use recordmill_writers::Encoder;
use recordmill_writers::table::Sheets;

use super::{TableTarget, encode_row, writer_options};
use crate::error::Error;
use crate::read::Rejection;
use crate::transform::CompiledProfile;

#[derive(Default)]
pub struct TableWorkbook {
    sheets: Sheets,
    encoders: Vec<Box<dyn Encoder>>,
}

impl TableWorkbook {
    pub fn finish(self, out: &mut dyn Write) -> Result<(), Error> {
        self.sheets.finish(out).map_err(Error::output)
    }
}

impl TableTarget for TableWorkbook {
    fn open(&mut self, table: &Table, compiled: &CompiledProfile) -> Result<(), Error> {
        let options = writer_options(table, compiled);
        self.encoders.push(self.sheets.add(&table.name, table.index, &options));
        Ok(())
    }

    fn write_row(&mut self, table: usize, json: &[u8]) -> io::Result<Result<(), Rejection>> {
        let sheets = &mut self.sheets;
        encode_row(&mut *self.encoders[table], json, |kind, frame| {
            sheets.write_frame(table, kind, frame)
        })
    }
}
