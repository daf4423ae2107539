//! Finds the loops of a message that was read without a schema, as reading with one would have.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use recordmill_core::Format;

use super::levels::{is_level, level_id};
use super::{ElementPosition, LoopWalker, SchemaLoader, Schemas};

/// A segment of a record, however the caller holds it.
pub trait SegmentFields {
    fn tag(&self) -> &[u8];

    /// The value under a key such as `HL02`, or nothing if there is none.
    fn field(&self, key: &str) -> &[u8];
}

/// Follows messages through one set of schemas. It is kept between messages, since it learns.
pub struct LoopFinder {
    pub schemas: Arc<Schemas>,
    walker: LoopWalker,
    most_depth: usize,
}

impl LoopFinder {
    pub fn new(schemas: Arc<Schemas>, most_depth: usize) -> Self {
        Self { schemas, walker: LoopWalker::default(), most_depth }
    }

    pub fn bundled(most_depth: usize) -> Self {
        static BUNDLED: LazyLock<Arc<Schemas>> = LazyLock::new(|| {
            let mut loader = SchemaLoader::default();
            loader.add_bundled().expect("the tests load every bundled schema");
            Arc::new(loader.schemas)
        });
        Self::new(BUNDLED.clone(), most_depth)
    }

    /// The schema of the message that `header`, a UNH or ST, begins. `group_version` is GS08.
    pub fn message(&self, header: &impl SegmentFields, group_version: &[u8]) -> Option<usize> {
        let text = |key| String::from_utf8_lossy(header.field(key));
        if header.tag() == b"UNH" {
            let version = format!("{}.{}", text("UNH02_2"), text("UNH02_3"));
            return self.schemas.find(Format::Edifact, &text("UNH02"), &version);
        }
        let own_version = header.field("ST03");
        let version = if own_version.starts_with(b"00") { own_version } else { group_version };
        self.schemas.find(Format::X12, &text("ST01"), &String::from_utf8_lossy(version))
    }

    /// For each segment between a message's header and trailer, the index of the one that holds it.
    pub fn parents(&mut self, message: usize, body: &[impl SegmentFields]) -> Vec<Option<usize>> {
        let mut parents = Vec::with_capacity(body.len());
        let mut depths: Vec<usize> = Vec::with_capacity(body.len());
        let mut open: Vec<usize> = Vec::new();
        let mut levels: HashMap<u64, usize> = HashMap::new();
        let mut faults = Vec::new();
        self.walker.begin(&self.schemas, message, self.most_depth);
        for (index, segment) in body.iter().enumerate() {
            let tag = segment.tag();
            let field =
                |suffix: &str| segment.field(&format!("{}{suffix}", String::from_utf8_lossy(tag)));
            let mut read =
                |at: ElementPosition, value: &mut Vec<u8>| field(&at.suffix()).clone_into(value);
            let ancestors = self.walker.step(&self.schemas, tag, &mut read, &mut faults).depth;
            faults.clear();
            open.truncate(ancestors);

            let mut parent = open.last().copied();
            if self.walker.take_detached() {
                let named = levels.get(&level_id(field("02"))).copied();
                parent = named.filter(|&named| depths[named] + 2 < self.most_depth);
            }
            if is_level(tag) {
                levels.insert(level_id(field("01")), index);
            }
            parents.push(parent);
            depths.push(parent.map_or(0, |parent| depths[parent] + 1));
            open.push(index);
        }
        parents
    }
}
