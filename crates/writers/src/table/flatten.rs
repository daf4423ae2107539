//! Turns a value into one row: a frame of column names, and then a frame of cells.
//!
//! Nested keys are joined with dots, so `{"a": {"b": [7]}}` has the column `a.b.0`.

use std::collections::HashSet;
use std::sync::Arc;

use recordmill_core::{JsonCursor, JsonKind, JsonToken, PaddedSlice, quoted};
use recordmill_settings::{Arrays, Limits, Write};

use crate::error::Refusal;
use crate::frames::{FrameKind, Frames};
use crate::traits::Encoder;
use crate::value::OutputValue;

/// A frame with the next row's column names, each followed by [`NAME_END`].
pub(super) const OBJECT_NAMES: FrameKind = FrameKind::new(0);
/// The same for a row that is a list. Such a table gets no header by default.
pub(super) const LIST_NAMES: FrameKind = FrameKind::new(1);
/// A frame with a row's cells.
pub const ROW: FrameKind = FrameKind::new(2);

/// A byte that no UTF-8 holds.
const NAME_END: u8 = 0xFF;

/// How cells stand in a row's frame.
pub trait CellFormat: Clone + Send + 'static {
    /// Appends a cell to `row`. A list or an object comes as its JSON text.
    fn push_cell(
        &self,
        kind: JsonKind,
        text: PaddedSlice<'_>,
        row: &mut Vec<u8>,
    ) -> Result<(), Refusal>;
}

/// The encoder of all tables.
#[derive(Clone)]
pub struct Flattener<F> {
    cell_format: F,
    /// Whether a nested list is one cell of JSON, and not a column for each item.
    keeps_arrays_whole: bool,
    keeps_objects_whole: bool,
    /// The setting `write.columns`.
    listed_columns: Arc<[String]>,
    max_columns: usize,
    max_row_len: usize,
    /// The keys above the present member, each followed by a dot.
    path: Vec<u8>,
    /// The present row's cells. Its names go straight into their frame.
    row: Vec<u8>,
    cell_count: usize,
    /// The latest names that were all listed. Most rows repeat them, and so need no check.
    checked_names: Vec<u8>,
}

impl<F: CellFormat> Flattener<F> {
    pub fn new(cell_format: F, write: &Write, limits: &Limits) -> Self {
        Self {
            cell_format,
            keeps_arrays_whole: write.arrays == Arrays::Json,
            keeps_objects_whole: false,
            listed_columns: write.columns.to_vec().into(),
            max_columns: limits.columns,
            max_row_len: limits.value_size.0,
            path: Vec::new(),
            row: Vec::new(),
            cell_count: 0,
            checked_names: Vec::new(),
        }
    }

    /// Makes a column for each key at the top only. What is nested stays JSON.
    pub fn shallow(self) -> Self {
        Self { keeps_arrays_whole: true, keeps_objects_whole: true, ..self }
    }

    #[inline(always)]
    fn add_cell(
        &mut self,
        kind: JsonKind,
        name: PaddedSlice<'_>,
        text: PaddedSlice<'_>,
        names: &mut Vec<u8>,
    ) -> Result<(), Refusal> {
        self.cell_count += 1;
        if self.cell_count > self.max_columns || self.row.len() > self.max_row_len {
            return Err(Refusal::shape(
                "the row is past limits.columns or limits.value_size; map the record to several \
                 rows, or cut it with --each",
            ));
        }
        if !self.path.is_empty() {
            names.extend_from_slice(&self.path);
        }
        name.copy_to(names);
        names.push(NAME_END);
        self.cell_format.push_cell(kind, text, &mut self.row)
    }

    /// Adds the cells of the object that the cursor has just entered.
    #[inline(always)]
    fn add_members(
        &mut self,
        cursor: &mut JsonCursor<'_>,
        names: &mut Vec<u8>,
    ) -> Result<(), Refusal> {
        while let Some((key, value)) = cursor.member() {
            if value.is_container() {
                let name = cursor.text(key).to_vec();
                self.add_value(cursor, &name, value, names)?;
            } else {
                self.add_cell(
                    value.kind,
                    cursor.padded_text(key),
                    cursor.padded_text(value),
                    names,
                )?;
            }
            cursor.release();
        }
        Ok(())
    }

    /// Adds the cells of the value that begins with `token`, under `name`.
    fn add_value(
        &mut self,
        cursor: &mut JsonCursor<'_>,
        name: &[u8],
        token: JsonToken,
        names: &mut Vec<u8>,
    ) -> Result<(), Refusal> {
        let is_kept_whole = match token.kind {
            JsonKind::Array => self.keeps_arrays_whole,
            JsonKind::Object => self.keeps_objects_whole,
            _ => return self.add_cell(token.kind, name.into(), cursor.padded_text(token), names),
        };
        if is_kept_whole {
            let Some(json) = cursor.read_container(token, self.max_row_len) else {
                return Err(Refusal::value(format!("{} is past limits.value_size", quoted(name))));
            };
            return self.add_cell(token.kind, name.into(), json.into(), names);
        }

        let outer_path_len = self.path.len();
        self.path.extend_from_slice(name);
        self.path.push(b'.');
        if token.kind == JsonKind::Object {
            self.add_members(cursor, names)?;
        } else {
            let mut index = 0u64;
            while let Some(item) = cursor.value() {
                self.add_value(cursor, index.to_string().as_bytes(), item, names)?;
                index += 1;
            }
        }
        self.path.truncate(outer_path_len);
        Ok(())
    }

    /// Adds the cells of a row that is a list. They take the listed names, and then `c1`, `c2`…
    fn add_list_row(
        &mut self,
        cursor: &mut JsonCursor<'_>,
        names: &mut Vec<u8>,
    ) -> Result<(), Refusal> {
        let mut index = 0;
        while let Some(item) = cursor.value() {
            let name = match self.listed_columns.get(index) {
                Some(name) => name.clone(),
                None => format!("c{}", index + 1),
            };
            self.add_value(cursor, name.as_bytes(), item, names)?;
            index += 1;
        }
        Ok(())
    }

    /// Refuses a row with a column that `write.columns` does not list.
    fn check_names(&mut self, names: &[u8]) -> Result<(), Refusal> {
        if self.listed_columns.is_empty() || self.checked_names == names {
            return Ok(());
        }
        let listed: HashSet<_> = self.listed_columns.iter().map(String::as_bytes).collect();
        if let Some(name) = each_name(names).find(|name| !listed.contains(name)) {
            return Err(Refusal::shape(format!("{} is not among write.columns", quoted(name))));
        }
        names.clone_into(&mut self.checked_names);
        Ok(())
    }
}

impl<F: CellFormat> Encoder for Flattener<F> {
    fn encode(&mut self, value: OutputValue<'_>, out: &mut Frames) -> Result<(), Refusal> {
        let mut cursor = value.cursor();
        let Some(token) = cursor.value() else { return Ok(()) };
        self.path.clear();
        self.row.clear();
        self.cell_count = 0;
        out.open(if token.kind == JsonKind::Array { LIST_NAMES } else { OBJECT_NAMES });
        match token.kind {
            JsonKind::Object => self.add_members(&mut cursor, &mut out.bytes)?,
            JsonKind::Array => self.add_list_row(&mut cursor, &mut out.bytes)?,
            _ => self.add_value(&mut cursor, b"value", token, &mut out.bytes)?,
        }
        self.check_names(out.content())?;
        out.close();
        out.push(ROW, &self.row);
        Ok(())
    }
}

/// The names in a frame of names.
pub(super) fn each_name(names: &[u8]) -> impl Iterator<Item = &[u8]> {
    names.split_inclusive(|&byte| byte == NAME_END).map(|name| &name[..name.len() - 1])
}
