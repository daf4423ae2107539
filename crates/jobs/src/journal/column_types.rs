//! The table `column_types`: the types that were inferred for each output's earlier files.

use recordmill_core::column::ColumnType;

use super::Journal;
use crate::error::JobResult;

impl Journal {
    pub fn column_types(&self, output: &str) -> JobResult<Vec<(String, ColumnType)>> {
        let query = "SELECT name, type FROM column_types WHERE job = ?1 AND output = ?2";
        let rows: Vec<(String, String)> =
            self.query_rows(query, (&self.job, output), |row| Ok((row.get(0)?, row.get(1)?)))?;
        Ok(rows
            .into_iter()
            .filter_map(|(name, written)| Some((name, written.parse().ok()?)))
            .collect())
    }

    /// Opens a transaction. A column that has a type already keeps that.
    pub fn keep_column_types(&self, output: &str, types: &[(String, ColumnType)]) -> JobResult<()> {
        self.transaction(|| {
            for (name, column_type) in types {
                let statement = "INSERT OR IGNORE INTO column_types VALUES (?1, ?2, ?3, ?4)";
                self.execute(statement, (&self.job, output, name, column_type.to_string()))?;
            }
            Ok(())
        })
    }
}
