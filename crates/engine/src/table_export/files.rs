//! A file for each table, in the profile's form.

use std::io::{self, BufWriter, IntoInnerError, Write};

use recordmill_tables::Table;
use recordmill_writers::{Document, DocumentStart, Encoder};

use super::{TableTarget, encode_row, writer_options};
use crate::error::Error;
use crate::read::Rejection;
use crate::transform::CompiledProfile;

const BUFFER_LEN: usize = 64 << 10;

struct TableFile<W: Write> {
    encoder: Box<dyn Encoder>,
    document: Box<dyn Document>,
    out: BufWriter<W>,
}

pub struct TableFiles<'a, W: Write> {
    create: &'a dyn Fn(&str) -> io::Result<W>,
    files: Vec<TableFile<W>>,
}

impl<'a, W: Write> TableFiles<'a, W> {
    /// `create` makes the file for a table's name.
    pub fn new(create: &'a dyn Fn(&str) -> io::Result<W>) -> Self {
        Self { create, files: Vec::new() }
    }

    /// Ends all documents, and returns their files.
    pub fn finish(self) -> Result<Vec<W>, Error> {
        let mut finished = Vec::new();
        for TableFile { mut document, mut out, .. } in self.files {
            document.finish(&mut out).map_err(Error::output)?;
            let file = out.into_inner().map_err(IntoInnerError::into_error);
            finished.push(file.map_err(Error::output)?);
        }
        Ok(finished)
    }
}

impl<W: Write> TableTarget for TableFiles<'_, W> {
    fn open(&mut self, table: &Table, compiled: &CompiledProfile) -> Result<(), Error> {
        let form = compiled.rules.settings.write.to.unwrap_or_default();
        let writer = compiled.writer_with(form, writer_options(table, compiled))?;
        let file = (self.create)(&table.name).map_err(Error::output)?;
        self.files.push(TableFile {
            encoder: writer.encoder(),
            document: writer.document(DocumentStart::New).map_err(Error::output)?,
            out: BufWriter::with_capacity(BUFFER_LEN, file),
        });
        Ok(())
    }

    fn write_row(&mut self, table: usize, json: &[u8]) -> io::Result<Result<(), Rejection>> {
        let TableFile { encoder, document, out } = &mut self.files[table];
        encode_row(&mut **encoder, json, |kind, frame| document.write_frame(kind, frame, out))
    }
}
