//! Turns a value into one row. The value is JSON text, or comes straight from a mapping.
//!
//! Nested keys are joined with dots, so `{"a": {"b": [7]}}` has the column `a.b.0`.

use std::collections::HashSet;
use std::sync::Arc;

use foldhash::fast::RandomState;
use recordmill_core::column::{ColumnType, ExpectedColumns};
use recordmill_core::decimal::DecimalMarks;
use recordmill_core::{
    JsonBuffer, JsonCursor, JsonKind, JsonLiteral, JsonToken, PaddedSlice, quoted, same_bytes,
};
use recordmill_settings::Arrays;
use recordmill_value::{Decimal, Member, Number, PrintError, PrintLimits, Value, View, budget};

use super::cell::Cell;
use super::fit::{self, Strictness};
use super::row::{LIST_ROW, OBJECT_ROW, write_header};
use super::rules::{ColumnRule, ColumnRules};
use super::selection::{self, SelectedColumn};
use crate::error::Refusal;
use crate::frames::Frames;
use crate::options::WriterOptions;
use crate::traits::Encoder;
use crate::value::{OutputValue, ValueSource};

/// The column of a value that is neither an object nor a list.
pub(super) const SCALAR_COLUMN: &[u8] = b"value";

/// How cells stand in a row's frame.
pub trait CellFormat: Clone + Send + 'static {
    fn strictness(&self) -> Strictness;

    /// Appends a cell to `row`. A list or an object comes as its JSON text.
    fn push_text(
        &self,
        kind: JsonKind,
        text: PaddedSlice<'_>,
        row: &mut Vec<u8>,
    ) -> Result<(), Refusal>;

    fn push_decimal(&self, decimal: Decimal, row: &mut Vec<u8>);

    /// The fast path for a string, which is the first `len` bytes of `block`. Returns `false`, and
    /// adds nothing, if the string needs [`Self::push_text`].
    fn push_plain(&self, block: &[u8; 32], len: usize, row: &mut Vec<u8>) -> bool;
}

/// A column of the latest row.
#[derive(Clone)]
struct Column {
    name: Box<[u8]>,
    rule: ColumnRule,
    needs_check: bool,
    selected: Option<Box<SelectedColumn>>,
    /// Whether the selection wants an object here, so that any other value is refused.
    is_struct: bool,
    /// The JSON before the column's value, such as `,"sku":`.
    opening: JsonLiteral,
}

impl Column {
    /// Whether a number passes the column's check unchanged. A `false` may be wrong.
    #[inline(always)]
    fn surely_takes(&self, number: Decimal) -> bool {
        self.selected.is_none() && !self.is_struct && fit::surely_fits(number, self.rule)
    }
}

/// The encoder of all tables.
#[derive(Clone)]
pub struct Flattener<F> {
    cell_format: F,
    pub(super) rules: Arc<ColumnRules>,
    /// Whether a nested list is one cell of JSON, and not a column for each item.
    keeps_arrays_whole: bool,
    keeps_objects_whole: bool,
    max_columns: usize,
    limits: PrintLimits,

    /// What the present value's input says of its columns and numbers.
    expected: Arc<ExpectedColumns>,
    marks: DecimalMarks,
    /// The keys above the present member, each followed by a dot.
    path: Vec<u8>,
    cell_count: usize,
    /// The length past which the frames' bytes hold too long a row.
    max_end: usize,
    /// Most rows have the columns of the row before, and so need no look-up by name.
    columns: Vec<Column>,
    /// The header for `columns`. It is emptied when they change.
    header: Vec<u8>,
    converted_text: String,
}

impl<F: CellFormat> Flattener<F> {
    pub fn new(cell_format: F, options: &WriterOptions<'_>) -> Self {
        Self {
            cell_format,
            rules: Arc::new(ColumnRules::new(options)),
            keeps_arrays_whole: options.write.arrays == Arrays::Json,
            keeps_objects_whole: false,
            max_columns: options.limits.columns,
            limits: PrintLimits { depth: options.limits.depth, len: options.limits.value_size.0 },
            expected: options.expected.clone(),
            marks: DecimalMarks::default(),
            path: Vec::new(),
            cell_count: 0,
            max_end: 0,
            columns: Vec::new(),
            header: Vec::new(),
            converted_text: String::new(),
        }
    }

    /// Makes a column for each key at the top only. What is nested stays JSON.
    pub fn shallow(self) -> Self {
        Self { keeps_arrays_whole: true, keeps_objects_whole: true, ..self }
    }

    #[inline(always)]
    fn begin_row(&mut self, kind: JsonKind, source: &ValueSource<'_>, out: &mut Frames) {
        let expected = source.expected.unwrap_or(&self.rules.expected);
        if !Arc::ptr_eq(expected, &self.expected) {
            self.expected = expected.clone();
            self.columns.clear();
            self.header.clear();
        }
        self.marks = source.marks;
        self.path.clear();
        self.cell_count = 0;
        out.open(if kind == JsonKind::Array { LIST_ROW } else { OBJECT_ROW });
        self.max_end = out.bytes.len().saturating_add(self.limits.len);
    }

    #[inline(always)]
    fn end_row(&mut self, out: &mut Frames) -> Result<(), Refusal> {
        if self.header.is_empty() || self.cell_count < self.columns.len() {
            self.columns.truncate(self.cell_count);
            self.header.clear();
            refuse_clashing_paths(&self.columns)?;
            write_header(
                self.columns.iter().map(|column| (&*column.name, column.rule)),
                &mut self.header,
            );
        }
        out.bytes.extend_from_slice(&self.header);
        out.close();
        Ok(())
    }

    #[inline(always)]
    fn add_cell(&mut self, key: &[u8], cell: Cell<'_>, row: &mut Vec<u8>) -> Result<(), Refusal> {
        let is_like_before = self.columns.get(self.cell_count).is_some_and(|column| {
            !column.needs_check && self.path.is_empty() && same_bytes(&column.name, key)
        });
        if !is_like_before || row.len() > self.max_end {
            return self.add_cell_slowly(key, cell, row);
        }
        self.cell_count += 1;
        push_cell(&self.cell_format, cell, row)
    }

    /// Adds a cell that is nested, has a type to fit, or begins other columns than the row before had.
    #[inline(never)]
    fn add_cell_slowly(
        &mut self,
        key: &[u8],
        cell: Cell<'_>,
        row: &mut Vec<u8>,
    ) -> Result<(), Refusal> {
        let index = self.cell_count;
        self.cell_count += 1;
        if self.cell_count > self.max_columns || row.len() > self.max_end {
            return Err(Refusal::shape(
                "the row is past limits.columns or limits.value_size; map the record to several \
                 rows, or cut it with --each",
            ));
        }
        let has_name = |column: &Column| {
            let parts = column.name.split_at_checked(self.path.len());
            parts.is_some_and(|(path, own)| {
                same_bytes(own, key) && (path.is_empty() || path == self.path)
            })
        };
        if !self.columns.get(index).is_some_and(has_name) {
            self.replace_columns_from(index, key)?;
        }
        let Column { name, rule, needs_check, selected, is_struct, .. } = &self.columns[index];
        if *is_struct {
            selection::fit_struct(cell, name)?;
        }
        if !needs_check {
            return push_cell(&self.cell_format, cell, row);
        }
        if let Some(selected) = selected {
            let cell = selected.fit(cell, self.marks, &mut self.converted_text)?;
            return push_cell(&self.cell_format, cell, row);
        }
        match fit::fit(cell, *rule, self.marks, &mut self.converted_text) {
            Ok(cell) => push_cell(&self.cell_format, cell, row),
            Err(misfit) => Err(fit::refusal(misfit, cell, name, *rule)),
        }
    }

    fn replace_columns_from(&mut self, index: usize, key: &[u8]) -> Result<(), Refusal> {
        self.columns.truncate(index);
        self.header.clear();
        let name: Box<[u8]> = [&self.path, key].concat().into();
        let text = String::from_utf8_lossy(&name);
        if !self.rules.allows(&text) {
            return Err(Refusal::shape(format!("{} is not among write.columns", quoted(&name))));
        }
        let rule = self.rules.rule(&text, &self.expected);
        let selected = self.rules.selection.as_ref().and_then(|selection| selection.find(&text));
        let is_struct =
            self.rules.selection.as_ref().is_some_and(|selection| selection.is_struct(&text));
        let needs_check = is_struct
            || match selected {
                // Arrow takes any cell as text.
                Some(selected) => selected.column_type != ColumnType::Text,
                None => rule.needs_check(self.cell_format.strictness()),
            };
        let selected = selected.cloned().map(Box::new);
        let opening = JsonLiteral::key(if index == 0 { "" } else { "," }, &text, "");
        self.columns.push(Column { name, rule, needs_check, selected, is_struct, opening });
        Ok(())
    }

    /// Whether a list or an object is one cell. It is if `write.types` names it.
    fn keeps_whole(&self, kind: JsonKind, key: &[u8]) -> bool {
        let by_setting = if kind == JsonKind::Array {
            self.keeps_arrays_whole
        } else {
            self.keeps_objects_whole
        };
        if by_setting || !self.rules.has_chosen_types() {
            return by_setting;
        }
        let name = [&self.path, key].concat();
        let name = String::from_utf8_lossy(&name);
        // A list where a struct is wanted must be seen whole, to be refused.
        let is_misplaced = kind == JsonKind::Array
            && self.rules.selection.as_ref().is_some_and(|selection| selection.is_struct(&name));
        is_misplaced || self.rules.is_declared(&name)
    }

    /// Calls `add_cells` with `key` added to the path.
    fn below(
        &mut self,
        key: &[u8],
        add_cells: impl FnOnce(&mut Self) -> Result<(), Refusal>,
    ) -> Result<(), Refusal> {
        let outer_len = self.path.len();
        self.path.extend_from_slice(key);
        self.path.push(b'.');
        add_cells(self)?;
        self.path.truncate(outer_len);
        Ok(())
    }

    /// The items of a row that is a list take the listed names, and then `c1`, `c2`…
    fn item_name(&self, index: usize) -> String {
        self.rules.listed.get(index).cloned().unwrap_or_else(|| format!("c{}", index + 1))
    }

    /// Adds the cells of the object that the cursor has just entered.
    #[inline(always)]
    fn add_json_members(
        &mut self,
        cursor: &mut JsonCursor<'_>,
        row: &mut Vec<u8>,
    ) -> Result<(), Refusal> {
        loop {
            if self.path.is_empty() && self.has_room_for_short_cells(row) {
                let taken = self.add_plain_members(cursor.unread(), row);
                cursor.skip(taken);
            }
            let Some((key, value)) = cursor.member() else { return Ok(()) };
            if value.is_container() {
                let key = cursor.text(key).to_vec();
                self.add_json(cursor, &key, value, row)?;
            } else {
                self.add_cell(
                    cursor.text(key),
                    Cell::Written(value.kind, cursor.padded_text(value)),
                    row,
                )?;
            }
            cursor.release();
        }
    }

    /// Whether the fast paths, which do not look at the row's length, cannot pass its limit.
    #[inline(always)]
    fn has_room_for_short_cells(&self, row: &[u8]) -> bool {
        // They take values of up to 32 bytes, and no format adds as much again to a cell.
        const MAX_SHORT_CELL_LEN: usize = 64;
        row.len() + MAX_SHORT_CELL_LEN * self.columns.len() <= self.max_end
    }

    /// The fast path, for members that have the keys of the row before, and nulls, numbers or short
    /// strings without escapes. Returns the length of those at the start of `json`.
    #[inline(never)]
    fn add_plain_members(&mut self, json: &[u8], row: &mut Vec<u8>) -> usize {
        let mut rest = json;
        let mut count = self.cell_count;
        for column in &self.columns[count.min(self.columns.len())..] {
            let Some(value) = column.opening.strip_from(rest) else { break };
            let Some([first, block @ ..]) = value.first_chunk::<33>() else { break };
            if *first == b'"' && !column.needs_check {
                let len = PaddedSlice::find_in_block(block, *b"\"\\");
                if block.get(len) != Some(&b'"') || !self.cell_format.push_plain(block, len, row) {
                    break;
                }
                rest = &value[len + 2..];
            } else if *first == b'n'
                && push_cell(&self.cell_format, Cell::new(JsonKind::Null, b""), row).is_ok()
            {
                rest = &value["null".len()..];
            } else if let Some(number) = plain_number(value, column)
                && self.cell_format.push_text(JsonKind::Number, number, row).is_ok()
            {
                rest = &value[number.bytes().len()..];
            } else {
                break;
            }
            count += 1;
        }
        self.cell_count = count;
        json.len() - rest.len()
    }

    /// Adds the cells of the value that begins with `token`.
    fn add_json(
        &mut self,
        cursor: &mut JsonCursor<'_>,
        key: &[u8],
        token: JsonToken,
        row: &mut Vec<u8>,
    ) -> Result<(), Refusal> {
        if !token.is_container() {
            return self.add_cell(key, Cell::Written(token.kind, cursor.padded_text(token)), row);
        }
        if self.keeps_whole(token.kind, key) {
            let Some(json) = cursor.read_container(token, self.limits.len) else {
                return Err(Refusal::value(format!("{} is past limits.value_size", quoted(key))));
            };
            return self.add_cell(key, Cell::new(token.kind, json), row);
        }
        self.below(key, |this| {
            if token.kind == JsonKind::Object {
                return this.add_json_members(cursor, row);
            }
            let mut index = 0u64;
            while let Some(item) = cursor.value() {
                this.add_json(cursor, index.to_string().as_bytes(), item, row)?;
                index += 1;
            }
            Ok(())
        })
    }

    /// The fast path for a mapping's row. Returns how many members at its start it has added.
    #[inline(never)]
    fn add_plain_values(
        &mut self,
        members: &[Member<'_>],
        record: &[u8],
        row: &mut Vec<u8>,
    ) -> usize {
        if !self.has_room_for_short_cells(row) {
            return 0;
        }
        let mut count = self.cell_count;
        let columns = &self.columns[count.min(self.columns.len())..];
        for (Member { key, value }, column) in members.iter().zip(columns) {
            if !same_bytes(key.as_bytes(), &column.name) {
                break;
            }
            match value {
                Value::Text(text) if !column.needs_check => {
                    let block = PaddedSlice::within(record, text.as_bytes()).block();
                    if !block
                        .is_some_and(|block| self.cell_format.push_plain(block, text.len(), row))
                    {
                        break;
                    }
                }
                Value::Decimal(decimal) if !column.needs_check || column.surely_takes(*decimal) => {
                    self.cell_format.push_decimal(*decimal, row);
                }
                _ => break,
            }
            count += 1;
        }
        let added = count - self.cell_count;
        self.cell_count = count;
        added
    }

    /// `depth` is the number of lists and objects around the value.
    fn add_value(
        &mut self,
        key: &[u8],
        value: &Value<'_>,
        depth: usize,
        source: &ValueSource<'_>,
        row: &mut Vec<u8>,
    ) -> Result<(), Refusal> {
        budget::descend();
        let depth_left = self.limits.depth.checked_sub(depth).ok_or(PrintError::TooDeep)?;
        let kind = value.kind();
        match value.view() {
            View::Null => self.add_cell(key, Cell::null(), row),
            View::Text(text) => {
                if let Some(marks_of) = source.marks_of
                    && self.rules.has_chosen_types()
                    && DecimalMarks::is_ambiguous(text.as_bytes())
                {
                    self.marks = marks_of(text);
                }
                self.add_cell(key, Cell::new(kind, text.as_bytes()), row)
            }
            View::Number(Number::Literal(text)) => {
                self.add_cell(key, Cell::new(kind, text.as_bytes()), row)
            }
            View::Number(Number::Decimal(decimal)) => {
                self.add_cell(key, Cell::Decimal(decimal), row)
            }
            View::Object(members) if !self.keeps_whole(kind, key) => self.below(key, |this| {
                for member in members {
                    this.add_value(member.key.as_bytes(), &member.value, depth + 1, source, row)?;
                }
                Ok(())
            }),
            View::Array(items) if !self.keeps_whole(kind, key) => self.below(key, |this| {
                for (index, item) in items.iter().enumerate() {
                    this.add_value(index.to_string().as_bytes(), item, depth + 1, source, row)?;
                }
                Ok(())
            }),
            _ => {
                let mut json = JsonBuffer::default();
                value.print(PrintLimits { depth: depth_left, ..self.limits }, &mut json)?;
                self.add_cell(key, Cell::new(kind, json.as_bytes()), row)
            }
        }
    }
}

/// Refuses a row that has both `{"a.b": 1}` and `{"a": {"b": 2}}`. Only their order could tell
/// their columns apart, and that may differ from row to row.
fn refuse_clashing_paths(columns: &[Column]) -> Result<(), Refusal> {
    let mut names = HashSet::with_hasher(RandomState::default());
    for Column { name, .. } in columns {
        if name.contains(&b'.') && !names.insert(name) {
            let name = quoted(name);
            return Err(Refusal::shape(format!(
                "two keys, nested or with a dot, give the column {name}; rename one in a mapping"
            )));
        }
    }
    Ok(())
}

/// The number that `json` begins with, if it is short and surely fits the column as it is written.
#[inline(always)]
fn plain_number<'a>(json: &'a [u8], column: &Column) -> Option<PaddedSlice<'a>> {
    let block: &[u8; 32] = json.first_chunk()?;
    let len = PaddedSlice::find_in_block(block, *b",}");
    if len == block.len() || !matches!(block[0], b'-' | b'0'..=b'9') {
        return None;
    }
    let fits = || Decimal::parse(&block[..len]).is_some_and(|number| column.surely_takes(number));
    (!column.needs_check || fits()).then(|| PaddedSlice::new(json, len))
}

#[inline(always)]
fn push_cell(format: &impl CellFormat, cell: Cell<'_>, row: &mut Vec<u8>) -> Result<(), Refusal> {
    match cell {
        Cell::Written(kind, text) => format.push_text(kind, text, row),
        Cell::Decimal(decimal) => {
            format.push_decimal(decimal, row);
            Ok(())
        }
    }
}

impl<F: CellFormat> Encoder for Flattener<F> {
    fn encode(&mut self, value: OutputValue<'_>, out: &mut Frames) -> Result<(), Refusal> {
        let mut cursor = value.cursor();
        let Some(token) = cursor.value() else { return Ok(()) };
        self.begin_row(token.kind, &value.source, out);
        match token.kind {
            JsonKind::Object => self.add_json_members(&mut cursor, &mut out.bytes)?,
            JsonKind::Array => {
                let mut index = 0;
                while let Some(item) = cursor.value() {
                    self.add_json(
                        &mut cursor,
                        self.item_name(index).as_bytes(),
                        item,
                        &mut out.bytes,
                    )?;
                    index += 1;
                }
            }
            _ => self.add_json(&mut cursor, SCALAR_COLUMN, token, &mut out.bytes)?,
        }
        self.end_row(out)
    }

    fn takes_mapped_values(&self) -> bool {
        true
    }

    fn encode_mapped(
        &mut self,
        value: &Value<'_>,
        source: &ValueSource<'_>,
        out: &mut Frames,
    ) -> Result<(), Refusal> {
        self.begin_row(value.kind(), source, out);
        match value.view() {
            View::Object(mut members) => loop {
                let added = self.add_plain_values(members, source.record_text, &mut out.bytes);
                let [member, rest @ ..] = &members[added..] else { break };
                self.add_value(member.key.as_bytes(), &member.value, 1, source, &mut out.bytes)?;
                members = rest;
            },
            View::Array(items) => {
                for (index, item) in items.iter().enumerate() {
                    self.add_value(
                        self.item_name(index).as_bytes(),
                        item,
                        1,
                        source,
                        &mut out.bytes,
                    )?;
                }
            }
            _ => self.add_value(SCALAR_COLUMN, value, 0, source, &mut out.bytes)?,
        }
        self.end_row(out)
    }
}
