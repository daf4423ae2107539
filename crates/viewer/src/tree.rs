//! Turns a record's JSON into the rows of the tree that the page draws.
//!
//! The rows are in document order, so a row's descendants follow it directly, with a greater depth.

use recordmill_core::{JsonCursor, JsonKind, JsonToken, Span};
use recordmill_engine::labels::{Labels, SegmentLabels, next_child};
use serde::Serialize;

use crate::record_cache::CachedDocument;

const TITLE_VALUES: usize = 5;
const MAX_TITLE_VALUE_CHARS: usize = 40;
/// How the keys of EDI's service segments begin. Their values say little about a record.
const SERVICE_KEY_PREFIXES: [&str; 4] = ["UN", "ST0", "ISA", "GS0"];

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

#[derive(Default, Serialize)]
pub struct TreeRow {
    pub depth: usize,
    /// A segment's tag, a member's key, or an item's number such as `[1]`.
    pub key: String,
    pub value: String,
    /// What a definition calls it.
    pub name: String,
    pub role: RowRole,
    /// Whether its text is outside the record's bytes, as an envelope's is.
    #[serde(skip)]
    pub is_outside: bool,
    /// Its place in the raw text, once it has been found there.
    pub span: Option<Span>,
}

impl TreeRow {
    pub fn is_value(&self) -> bool {
        matches!(self.role, RowRole::Text | RowRole::Literal)
    }

    /// Whether it is a segment within the record's bytes.
    pub fn is_record_segment(&self) -> bool {
        self.role == RowRole::Segment && !self.is_outside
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

/// What a row takes over from its parent.
#[derive(Clone, Copy, Default)]
struct RowLevel {
    depth: usize,
    is_outside: bool,
}

impl RowLevel {
    fn below(self) -> Self {
        Self { depth: self.depth + 1, ..self }
    }

    fn row(self, role: RowRole, key: String, value: String) -> TreeRow {
        let Self { depth, is_outside } = self;
        TreeRow { depth, key, value, role, is_outside, ..TreeRow::default() }
    }
}

pub struct RecordTree {
    pub rows: Vec<TreeRow>,
    max_rows: usize,
    shape: RecordShape,
}

impl RecordTree {
    /// `json` may be cut off anywhere.
    pub fn parse(json: &[u8], shape: RecordShape, max_rows: usize) -> Self {
        let mut tree = Self { rows: Vec::new(), max_rows, shape };
        let mut cursor = JsonCursor::new(json);
        let Some(root) = cursor.value() else { return tree };
        if root.is_container() {
            tree.add_children(&mut cursor, root.kind, RowLevel::default());
        } else {
            tree.add_value(&mut cursor, String::new(), root, RowLevel::default());
        }
        tree
    }

    pub fn is_cut_off(&self) -> bool {
        self.rows.len() >= self.max_rows
    }

    /// Adds the rest of the object or array that the cursor stands in.
    fn add_children(&mut self, cursor: &mut JsonCursor<'_>, container: JsonKind, level: RowLevel) {
        let has_segments = self.shape == RecordShape::Segments;
        for number in 1.. {
            let Some((key, value)) = next_child(cursor, container, number) else { return };
            if self.is_cut_off() {
                return;
            }
            match (key.as_str(), value.kind) {
                ("segments", JsonKind::Array) if has_segments => self.add_segments(cursor, level),
                ("envelope" | "type", _) if has_segments && !self.is_in_segment(level) => {
                    self.add_value(cursor, key, value, RowLevel { is_outside: true, ..level })
                }
                _ => self.add_value(cursor, key, value, level),
            }
        }
    }

    /// Whether the next row of this level would have a segment for its parent.
    fn is_in_segment(&self, level: RowLevel) -> bool {
        let parent = self.rows.iter().rfind(|row| row.depth < level.depth);
        parent.is_some_and(|parent| parent.role == RowRole::Segment)
    }

    fn add_value(
        &mut self,
        cursor: &mut JsonCursor<'_>,
        key: String,
        token: JsonToken,
        level: RowLevel,
    ) {
        let role = match token.kind {
            JsonKind::Text => RowRole::Text,
            JsonKind::Object | JsonKind::Array => RowRole::Group,
            JsonKind::Number | JsonKind::Bool | JsonKind::Null => RowRole::Literal,
        };
        let value =
            if token.kind == JsonKind::Null { "null".into() } else { token_text(cursor, token) };
        self.rows.push(level.row(role, key, value));
        if token.is_container() {
            self.add_children(cursor, token.kind, level.below());
        }
    }

    /// Adds the rest of an array of segments. A segment's first member is its tag.
    fn add_segments(&mut self, cursor: &mut JsonCursor<'_>, level: RowLevel) {
        while !self.is_cut_off()
            && cursor.value().is_some()
            && let Some((_, tag)) = cursor.member()
        {
            self.rows.push(level.row(RowRole::Segment, token_text(cursor, tag), String::new()));
            self.add_children(cursor, JsonKind::Object, level.below());
        }
    }

    /// Gives segments and their fields the names from the definitions.
    pub fn add_names(&mut self, mut labels: Labels<'_>) {
        for index in 0..self.rows.len() {
            let row = &self.rows[index];
            let field_rows = field_rows(&self.rows, index);
            let fields: Vec<_> = self.rows[field_rows.clone()]
                .iter()
                .map(|field| (field.key.clone(), field.value.clone()))
                .collect();
            if row.role == RowRole::Group && row.is_outside {
                labels.envelope = fields;
            } else if row.is_record_segment() {
                let SegmentLabels { segment_name, field_names } =
                    labels.next_segment(&row.key, &fields);
                self.rows[index].name = segment_name;
                for (field, name) in self.rows[field_rows].iter_mut().zip(field_names) {
                    field.name = name;
                }
            }
        }
    }

    /// A few of the first values, by which a person can tell the record from others.
    pub fn title(&self) -> String {
        let rows = self.rows.iter().filter(|row| self.suits_title(row)).take(TITLE_VALUES);
        let values: Vec<String> =
            rows.map(|row| row.value.chars().take(MAX_TITLE_VALUE_CHARS).collect()).collect();
        values.join(" · ")
    }

    fn suits_title(&self, row: &TreeRow) -> bool {
        if !row.is_value() || row.value.is_empty() {
            return false;
        }
        let is_service_field = self.shape == RecordShape::Segments
            && SERVICE_KEY_PREFIXES.iter().any(|prefix| row.key.starts_with(prefix));
        row.key == "type" || !(row.is_outside || is_service_field)
    }
}

/// The indexes of the values directly under the row `parent`, up to its first child that is none.
pub fn field_rows(rows: &[TreeRow], parent: usize) -> Span {
    let first = parent + 1;
    let is_field = |row: &&TreeRow| row.is_value() && row.depth > rows[parent].depth;
    first..first + rows[first..].iter().take_while(is_field).count()
}

fn token_text(cursor: &JsonCursor<'_>, token: JsonToken) -> String {
    String::from_utf8_lossy(cursor.text(token)).into()
}
