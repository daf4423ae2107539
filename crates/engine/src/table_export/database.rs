//! An SQLite file, in which each table replaces any of its name.

use std::io;
use std::path::Path;

use recordmill_core::Code;
use recordmill_tables::Table;
use recordmill_transports::sql::NewTables;

use super::TableTarget;
use crate::error::Error;
use crate::read::Rejection;
use crate::transform::CompiledProfile;

pub struct TableDatabase(NewTables);

impl TableDatabase {
    pub fn open(path: &Path) -> io::Result<Self> {
        NewTables::open(path).map(Self)
    }

    /// Until this is called, the database stays as it was.
    pub fn commit(self) -> io::Result<()> {
        self.0.commit()
    }
}

impl TableTarget for TableDatabase {
    fn open(&mut self, table: &Table, _: &CompiledProfile) -> Result<(), Error> {
        self.0.create(&table.name, &table.columns).map_err(Error::output)
    }

    fn write_row(&mut self, table: usize, json: &[u8]) -> io::Result<Result<(), Rejection>> {
        let outcome = self.0.insert(table, json)?;
        Ok(outcome.map_err(|refusal| Rejection::new(Code::WriteValue, refusal.to_string())))
    }
}
