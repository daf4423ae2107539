//! Gathers a table's columns from its rows, and says which column each cell belongs to.

use std::collections::{HashMap, HashSet};
use std::io;

use super::flatten::each_name;
use crate::error::DocumentError;

/// The columns of a table that is being written. They only grow, and keep their indexes.
#[derive(Default)]
pub struct OutputColumns {
    /// In the order in which they first appeared.
    pub names: Vec<String>,
    index_by_name: HashMap<Vec<u8>, usize>,
    max_columns: usize,
    /// The present row's frame of names.
    row_names: Vec<u8>,
    /// For each cell of the present row, the index of its column.
    pub cell_columns: Vec<usize>,
    /// Whether the present row's cells fill the first columns, in order.
    pub(super) are_cells_in_order: bool,
}

impl OutputColumns {
    /// Begins with the columns `names`.
    pub fn new(names: Vec<String>, max_columns: usize) -> Self {
        let index_by_name =
            names.iter().enumerate().map(|(index, name)| (name.clone().into(), index)).collect();
        Self { names, index_by_name, max_columns, are_cells_in_order: true, ..Self::default() }
    }

    /// Takes the frame of names that comes before a row, and adds the columns that are new.
    #[inline]
    pub fn begin_row(&mut self, row_names: &[u8]) -> io::Result<()> {
        if self.row_names == row_names {
            return Ok(());
        }
        self.assign_columns(row_names)
    }

    fn assign_columns(&mut self, row_names: &[u8]) -> io::Result<()> {
        self.cell_columns.clear();
        let mut used_columns = HashSet::new();
        for name in each_name(row_names) {
            // A name that the row has again becomes `name_2`, `name_3` and so on.
            let mut column = self.find_or_add(name);
            let mut occurrence = 1;
            while !used_columns.insert(column) {
                occurrence += 1;
                column = self.find_or_add(&[name, format!("_{occurrence}").as_bytes()].concat());
            }
            self.cell_columns.push(column);
        }
        self.are_cells_in_order = self.cell_columns.iter().copied().eq(0..self.cell_columns.len());
        row_names.clone_into(&mut self.row_names);
        if self.names.len() > self.max_columns {
            return Err(DocumentError::TooManyColumns { max: self.max_columns }.into());
        }
        Ok(())
    }

    fn find_or_add(&mut self, name: &[u8]) -> usize {
        if let Some(&index) = self.index_by_name.get(name) {
            return index;
        }
        let index = self.names.len();
        self.index_by_name.insert(name.into(), index);
        self.names.push(String::from_utf8_lossy(name).into());
        index
    }
}
