//! Turns a record's JSON into the rows of the tree that the page draws.
//!
//! The rows are in the record's order, so a row's descendants follow it directly, with a greater depth.

use std::ops::{ControlFlow, Range};

use recordmill_core::{JsonCursor, JsonKind, JsonToken, Span, read_marks};
use recordmill_engine::labels::{Labels, SegmentLabels, next_child};
use serde::Serialize;

use crate::record_cache::CachedDocument;

/// A longer value is shown cut off.
const MAX_VALUE_LEN: usize = 10_000;

#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum RowRole {
    #[default]
    Text,
    /// A number, a Boolean or null.
    Literal,
    /// An object or an array.
    Group,
    Segment,
}

#[derive(Clone, Default, Serialize)]
pub struct TreeRow {
    /// Its place among all rows of its record, from 0.
    pub number: u64,
    pub depth: usize,
    /// A segment's tag, a member's key, or an item's number such as `[1]`.
    pub key: String,
    pub value: String,
    /// What a definition calls it.
    pub name: String,
    pub role: RowRole,
    /// Whether it is the record's type or in its envelope, and so tells of what stands around the record.
    #[serde(skip)]
    pub is_context: bool,
    /// The bytes that its parser has made it from, if the record has marks.
    pub places: Vec<Range<u64>>,
    /// Those of its places that lie in the raw text which is shown.
    pub spans: Vec<Span>,
}

impl TreeRow {
    pub fn is_value(&self) -> bool {
        matches!(self.role, RowRole::Text | RowRole::Literal)
    }

    /// Whether it is one of the record's own segments.
    pub fn is_record_segment(&self) -> bool {
        self.role == RowRole::Segment && !self.is_context
    }

    /// The start of its last place that begins at or before `byte`.
    pub fn start_up_to(&self, byte: u64) -> Option<u64> {
        self.places.iter().map(|place| place.start).filter(|&start| start <= byte).max()
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum RecordShape {
    /// The keys `segments`, `type` and `envelope` have the meaning that the record model gives them.
    Segments,
    /// No key has a special meaning.
    Json,
}

impl RecordShape {
    pub fn of(document: &CachedDocument) -> Self {
        if document.has_segments() { Self::Segments } else { Self::Json }
    }
}

/// Gives `visit` each row of a record, until it breaks. The text may be cut off anywhere.
pub fn visit_rows(
    cursor: JsonCursor<'_>,
    shape: RecordShape,
    visit: impl FnMut(TreeRow) -> ControlFlow<()>,
) {
    let mut walker = RowWalker { cursor, shape, count: 0, visit };
    let Some(root) = walker.cursor.value() else { return };
    let _ = if root.is_container() {
        walker.visit_children(root.kind, RowLevel::default())
    } else {
        walker.visit_value(String::new(), root, RowLevel::default())
    };
}

/// The rows with these numbers, after those that the first of them stands under.
pub fn collect_rows(
    cursor: JsonCursor<'_>,
    shape: RecordShape,
    numbers: Range<u64>,
) -> Vec<TreeRow> {
    let mut rows: Vec<TreeRow> = Vec::new();
    visit_rows(cursor, shape, |mut row| {
        if row.number >= numbers.end {
            return ControlFlow::Break(());
        }
        if row.number <= numbers.start {
            rows.truncate(row.depth);
        }
        if row.value.len() > MAX_VALUE_LEN {
            row.value.truncate(row.value.floor_char_boundary(MAX_VALUE_LEN));
            row.value.push('…');
        }
        rows.push(row);
        ControlFlow::Continue(())
    });
    rows
}

/// What a row takes over from its parent.
#[derive(Clone, Copy, Default)]
struct RowLevel {
    depth: usize,
    is_context: bool,
    is_in_segment: bool,
}

struct RowWalker<'a, V> {
    cursor: JsonCursor<'a>,
    shape: RecordShape,
    count: u64,
    visit: V,
}

impl<V: FnMut(TreeRow) -> ControlFlow<()>> RowWalker<'_, V> {
    /// Visits the rest of the object or array that the cursor stands in.
    fn visit_children(&mut self, container: JsonKind, level: RowLevel) -> ControlFlow<()> {
        let has_segments = self.shape == RecordShape::Segments;
        let mut number = 1;
        while let Some((key, value)) = next_child(&mut self.cursor, container, number) {
            match (key.as_str(), value.kind) {
                ("segments", JsonKind::Array) if has_segments => self.visit_segments(level)?,
                ("envelope" | "type", _) if has_segments && !level.is_in_segment => {
                    self.visit_value(key, value, RowLevel { is_context: true, ..level })?;
                }
                _ => self.visit_value(key, value, level)?,
            }
            number += 1;
        }
        ControlFlow::Continue(())
    }

    fn visit_value(&mut self, key: String, token: JsonToken, level: RowLevel) -> ControlFlow<()> {
        let role = match token.kind {
            JsonKind::Text => RowRole::Text,
            JsonKind::Object | JsonKind::Array => RowRole::Group,
            JsonKind::Number | JsonKind::Bool | JsonKind::Null => RowRole::Literal,
        };
        let value = if token.kind == JsonKind::Null { "null".into() } else { self.text(token) };
        self.visit_row(TreeRow { key, value, role, ..TreeRow::default() }, token, level)?;
        if token.is_container() {
            self.visit_children(token.kind, RowLevel { depth: level.depth + 1, ..level })?;
        }
        ControlFlow::Continue(())
    }

    /// Visits the rest of an array of segments. A segment's first member is its tag.
    fn visit_segments(&mut self, level: RowLevel) -> ControlFlow<()> {
        while self.cursor.value().is_some()
            && let Some((_, tag)) = self.cursor.member()
        {
            let row = TreeRow { key: self.text(tag), role: RowRole::Segment, ..TreeRow::default() };
            self.visit_row(row, tag, level)?;
            let below = RowLevel { depth: level.depth + 1, is_in_segment: true, ..level };
            self.visit_children(JsonKind::Object, below)?;
        }
        ControlFlow::Continue(())
    }

    fn visit_row(&mut self, row: TreeRow, token: JsonToken, level: RowLevel) -> ControlFlow<()> {
        let places = read_marks(self.cursor.marks_of(token));
        self.cursor.release();
        let number = self.count;
        self.count += 1;
        (self.visit)(TreeRow {
            number,
            depth: level.depth,
            is_context: level.is_context,
            places,
            ..row
        })
    }

    fn text(&self, token: JsonToken) -> String {
        String::from_utf8_lossy(self.cursor.text(token)).into()
    }
}

/// Gives segments and their fields the names from the definitions. The rows must be a record's first.
pub fn add_names(rows: &mut [TreeRow], mut labels: Labels<'_>) {
    for index in 0..rows.len() {
        let row = &rows[index];
        let field_rows = field_rows(rows, index);
        let fields: Vec<_> = rows[field_rows.clone()]
            .iter()
            .map(|field| (field.key.clone(), field.value.clone()))
            .collect();
        if row.role == RowRole::Group && row.is_context {
            labels.envelope = fields;
        } else if row.is_record_segment() {
            let SegmentLabels { segment_name, field_names } =
                labels.next_segment(&row.key, &fields);
            rows[index].name = segment_name;
            for (field, name) in rows[field_rows].iter_mut().zip(field_names) {
                field.name = name;
            }
        }
    }
}

/// The indexes of the values directly under the row `parent`, up to its first child that is none.
pub fn field_rows(rows: &[TreeRow], parent: usize) -> Span {
    let first = parent + 1;
    let is_field = |row: &&TreeRow| row.is_value() && row.depth > rows[parent].depth;
    first..first + rows[first..].iter().take_while(is_field).count()
}
