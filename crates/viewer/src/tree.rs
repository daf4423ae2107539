//! A record as the rows of a tree.

use recordmill_core::{JsonCursor, JsonKind, JsonToken, Span};
use serde::Serialize;

use recordmill_engine::labels::Labels;

#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    #[default]
    Text,
    Literal,
    Group,
    Segment,
}

#[derive(Default, Serialize)]
pub struct Row {
    pub depth: usize,
    /// A segment's tag, a key, or an item's number.
    pub key: String,
    pub value: String,
    /// What a definition calls it.
    pub name: String,
    pub role: Role,
    /// Whether it stands in the input only outside the record.
    #[serde(skip)]
    pub is_outside: bool,
    /// Its place in the raw text.
    pub span: Option<Span>,
}

impl Row {
    pub fn is_value(&self) -> bool {
        matches!(self.role, Role::Text | Role::Literal)
    }
}

pub struct Tree {
    pub rows: Vec<Row>,
    most: usize,
    has_segments: bool,
}

impl Tree {
    /// `text` may be cut off.
    pub fn of(text: &[u8], has_segments: bool, most: usize) -> Self {
        let (mut tree, mut pull) =
            (Self { rows: Vec::new(), most, has_segments }, JsonCursor::new(text));
        match pull.value() {
            Some(root) if root.is_container() => tree.members(&mut pull, root.kind, 0, false),
            Some(root) => tree.add(&mut pull, String::new(), root, 0, false),
            None => {}
        }
        tree
    }

    pub fn is_cut_off(&self) -> bool {
        self.rows.len() >= self.most
    }

    fn members(
        &mut self,
        pull: &mut JsonCursor<'_>,
        kind: JsonKind,
        depth: usize,
        is_outside: bool,
    ) {
        for number in 1.. {
            let member = if kind == JsonKind::Object {
                pull.member().map(|(key, value)| (text(pull, key), value))
            } else {
                pull.value().map(|value| (format!("[{number}]"), value))
            };
            let Some((key, value)) = member.filter(|_| !self.is_cut_off()) else { return };
            match (key.as_str(), value.kind) {
                ("segments", JsonKind::Array) if self.has_segments => {
                    self.segments(pull, depth, is_outside)
                }
                ("envelope" | "type", _) if self.has_segments && !self.is_in_segment(depth) => {
                    self.add(pull, key, value, depth, true)
                }
                _ => self.add(pull, key, value, depth, is_outside),
            }
        }
    }

    fn is_in_segment(&self, depth: usize) -> bool {
        self.rows
            .iter()
            .rfind(|row| row.depth < depth)
            .is_some_and(|parent| parent.role == Role::Segment)
    }

    fn add(
        &mut self,
        pull: &mut JsonCursor<'_>,
        key: String,
        token: JsonToken,
        depth: usize,
        is_outside: bool,
    ) {
        let role = match token.kind {
            JsonKind::Text => Role::Text,
            JsonKind::Object | JsonKind::Array => Role::Group,
            _ => Role::Literal,
        };
        let value = if token.kind == JsonKind::Null { "null".into() } else { text(pull, token) };
        self.rows.push(Row { depth, key, value, role, is_outside, ..Row::default() });
        if token.is_container() {
            self.members(pull, token.kind, depth + 1, is_outside);
        }
    }

    fn segments(&mut self, pull: &mut JsonCursor<'_>, depth: usize, is_outside: bool) {
        while !self.is_cut_off()
            && let Some((_, tag)) = pull.value().and_then(|_| pull.member())
        {
            self.rows.push(Row {
                depth,
                key: text(pull, tag),
                role: Role::Segment,
                is_outside,
                ..Row::default()
            });
            self.members(pull, JsonKind::Object, depth + 1, is_outside);
        }
    }

    pub fn name(&mut self, mut names: Labels<'_>) {
        for at in 0..self.rows.len() {
            let (row, own) = (&self.rows[at], fields(&self.rows, at));
            let values: Vec<_> = self.rows[own.clone()]
                .iter()
                .map(|field| (field.key.clone(), field.value.clone()))
                .collect();
            if row.role == Role::Group && row.is_outside {
                names.envelope = values;
            } else if row.role == Role::Segment && !row.is_outside {
                let (name, of_fields) = names.of(&row.key, &values);
                self.rows[at].name = name;
                self.rows[own]
                    .iter_mut()
                    .zip(of_fields)
                    .for_each(|(field, name)| field.name = name);
            }
        }
    }

    /// A few of its first values, by which a person knows the record.
    pub fn title(&self) -> String {
        let is_service = |row: &Row| {
            ["UN", "ST0", "ISA", "GS0"]
                .iter()
                .any(|tag| self.has_segments && row.key.starts_with(tag))
        };
        let values = self.rows.iter().filter(|row| {
            row.is_value()
                && !row.value.is_empty()
                && (row.key == "type" || !row.is_outside && !is_service(row))
        });
        values
            .take(5)
            .map(|row| row.value.chars().take(40).collect::<String>())
            .collect::<Vec<_>>()
            .join(" · ")
    }
}

/// The rows of the values that stand directly under the row `at`, up to its first child that is none.
pub fn fields(rows: &[Row], at: usize) -> Span {
    at + 1
        ..at + 1
            + rows[at + 1..]
                .iter()
                .take_while(|row| row.is_value() && row.depth > rows[at].depth)
                .count()
}

fn text(pull: &JsonCursor<'_>, token: JsonToken) -> String {
    String::from_utf8_lossy(pull.text(token)).into()
}
