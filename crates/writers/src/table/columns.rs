//! Gathers a table's columns from its rows, and says which column each cell belongs to.

use std::collections::{HashMap, HashSet};
use std::io;

use foldhash::fast::RandomState;

use super::row::read_header;
use super::rules::ColumnRule;
use crate::error::DocumentError;

/// The columns of a table that is being written. They only grow, and keep their indexes.
#[derive(Default)]
pub struct OutputColumns {
    /// In the order in which they first appeared.
    pub names: Vec<String>,
    /// Each column's rule in the first row that has it. It is absent before that.
    pub rules: Vec<Option<ColumnRule>>,
    index_by_name: HashMap<Vec<u8>, usize, RandomState>,
    max_columns: usize,
    /// The present row's header.
    header: Vec<u8>,
    /// For each cell of the present row, the index of its column.
    pub cell_columns: Vec<usize>,
    /// Whether the present row's cells fill the first columns, in order.
    pub(super) are_cells_in_order: bool,
}

impl OutputColumns {
    /// Begins with the columns `names`.
    pub fn new(names: &[String], max_columns: usize) -> Self {
        let mut columns = Self { max_columns, are_cells_in_order: true, ..Self::default() };
        for name in names {
            columns.add(name.as_bytes());
        }
        columns
    }

    /// Takes a row's header, and adds the columns that are new.
    #[inline]
    pub fn begin_row(&mut self, header: &[u8]) -> io::Result<()> {
        if self.header == header {
            return Ok(());
        }
        self.assign_columns(header)
    }

    fn assign_columns(&mut self, header: &[u8]) -> io::Result<()> {
        self.cell_columns.clear();
        let mut used_columns = HashSet::with_hasher(RandomState::default());
        for (name, rule) in read_header(header) {
            // A name that the row has again becomes `name_2`, `name_3` and so on.
            let mut column = self.find_or_add(name);
            let mut occurrence = 1;
            while !used_columns.insert(column) {
                occurrence += 1;
                column = self.find_or_add(&[name, format!("_{occurrence}").as_bytes()].concat());
            }
            self.rules[column].get_or_insert(rule);
            self.cell_columns.push(column);
        }
        self.are_cells_in_order = self.cell_columns.iter().copied().eq(0..self.cell_columns.len());
        header.clone_into(&mut self.header);
        if self.names.len() > self.max_columns {
            return Err(DocumentError::TooManyColumns { max: self.max_columns }.into());
        }
        Ok(())
    }

    /// Whether each column is named by a key, and none by positions alone as `c2` and `c2.0` are.
    pub(super) fn are_all_keyed(&self) -> bool {
        let is_position = |name: &String| {
            let digits = name.strip_prefix('c').filter(|digits| !digits.is_empty());
            digits.is_some_and(|digits| digits.bytes().all(|byte| b".0123456789".contains(&byte)))
        };
        !self.names.iter().any(is_position)
    }

    pub(super) fn find_or_add(&mut self, name: &[u8]) -> usize {
        match self.index_by_name.get(name) {
            Some(&index) => index,
            None => self.add(name),
        }
    }

    fn add(&mut self, name: &[u8]) -> usize {
        let index = self.names.len();
        self.index_by_name.insert(name.into(), index);
        self.names.push(String::from_utf8_lossy(name).into());
        self.rules.push(None);
        index
    }
}
