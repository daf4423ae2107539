//! Finds the schemas of the messages in a record, for the functions that need to know their loops.

use std::collections::HashMap;
use std::sync::Arc;

use recordmill_definitions::schema::{LoopFinder, MessageSchema};
use recordmill_value::{Value, same_text};

use super::segments::{MappedSegment, children_of, field_of, tag_of};

/// The fields of a message's header that choose its schema.
const HEADER_KEYS: [&str; 6] = ["tag", "UNH02", "UNH02_2", "UNH02_3", "ST01", "ST03"];

/// A message's schema: the index of its finder, and its own index there.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct SchemaId {
    finder: usize,
    message: usize,
}

/// One thread's finders. They last from record to record, because they cache what they work out.
pub struct LoopSchemas {
    /// The finder for `--schema`, if there is one, and then the one for the bundled schemas, which
    /// are loaded only when they are needed.
    finders: Vec<LoopFinder>,
    has_bundled: bool,
    max_depth: usize,
    /// The latest header's [`HEADER_KEYS`] and group version, and its schema.
    latest_header: Vec<String>,
    latest_schema: Option<SchemaId>,
    tags_inside: HashMap<(SchemaId, u32), Arc<[u32]>, foldhash::fast::RandomState>,
}

impl LoopSchemas {
    pub fn new(user_finder: Option<LoopFinder>, max_depth: usize) -> Self {
        Self {
            finders: user_finder.into_iter().collect(),
            has_bundled: false,
            max_depth,
            latest_header: Vec::new(),
            latest_schema: None,
            tags_inside: HashMap::default(),
        }
    }

    /// The schema of the message that begins with `header`. The user's schemas come first.
    pub(super) fn of_header(
        &mut self,
        header: &Value<'_>,
        group_version: &str,
    ) -> Option<SchemaId> {
        let fields = HEADER_KEYS.iter().map(|key| field_of(header, key)).chain([group_version]);
        let are_same =
            fields.clone().zip(&self.latest_header).all(|(field, latest)| same_text(field, latest));
        if are_same && !self.latest_header.is_empty() {
            return self.latest_schema;
        }
        self.latest_header = fields.map(String::from).collect();
        self.latest_schema = self.search(header, group_version);
        if self.latest_schema.is_none() && !self.has_bundled {
            self.finders.push(LoopFinder::bundled(self.max_depth));
            self.has_bundled = true;
            self.latest_schema = self.search(header, group_version);
        }
        self.latest_schema
    }

    fn search(&self, header: &Value<'_>, group_version: &str) -> Option<SchemaId> {
        self.finders.iter().enumerate().find_map(|(index, finder)| {
            let message = finder.message(&MappedSegment(header), group_version.as_bytes())?;
            Some(SchemaId { finder: index, message })
        })
    }

    /// The schemas of the record's messages. A record that is only a loop has its message's header
    /// in its envelope, so that is searched too.
    pub(super) fn of_record(&mut self, record: &Value<'_>) -> Arc<[SchemaId]> {
        let lists = [record.get("envelope").and_then(children_of), children_of(record)];
        let mut group_version = envelope_version(record);
        let mut ids = Vec::new();
        for segment in lists.into_iter().flatten().flatten() {
            match tag_of(segment).as_bytes() {
                b"GS" => group_version = field_of(segment, "GS08"),
                b"UNH" | b"ST" => {
                    if let Some(id) = self.of_header(segment, group_version)
                        && !ids.contains(&id)
                    {
                        ids.push(id);
                    }
                }
                _ => {}
            }
        }
        ids.into()
    }

    pub(super) fn message(&self, id: SchemaId) -> &MessageSchema {
        &self.finders[id.finder].schemas.messages[id.message]
    }

    /// The tags that can stand in a loop which `tag` opens.
    pub(super) fn tags_inside(&mut self, id: SchemaId, tag: u32) -> Arc<[u32]> {
        let message = &self.finders[id.finder].schemas.messages[id.message];
        if !message.tags.contains_key(&tag) {
            return Arc::default();
        }
        self.tags_inside.entry((id, tag)).or_insert_with(|| message.tags_inside(tag).into()).clone()
    }

    /// The finder that has this schema, and the schema's index there.
    pub(super) fn finder(&mut self, id: SchemaId) -> (&mut LoopFinder, usize) {
        (&mut self.finders[id.finder], id.message)
    }
}

/// The X12 version in the record's envelope, or nothing.
pub(super) fn envelope_version<'v>(record: &'v Value<'_>) -> &'v str {
    record.get("envelope").map_or("", |envelope| field_of(envelope, "GS08"))
}
