//! Finds the loops of a message that was read without a schema, as reading with one would have.
//!
//! Mappings use this to give loops to a flat list of segments.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use recordmill_core::Format;

use super::levels::{is_level, level_id};
use super::loader::SchemaLoader;
use super::message::{Schemas, pack_tag};
use super::walker::LoopWalker;
use crate::edi::ElementPosition;

/// A segment of a record, however the caller holds it.
pub trait SegmentFields {
    fn tag(&self) -> &[u8];

    /// The text under a key such as `HL02` or `UNH02_2`. It must be empty if there is none.
    fn field(&self, key: &str) -> &[u8];

    /// The same, for the key that is the segment's tag with `suffix` after it.
    fn element(&self, suffix: &str) -> &[u8];
}

/// Where a segment goes.
#[derive(Clone, Copy)]
pub struct LoopStep {
    /// How many loops are open around it.
    pub depth: usize,
    /// Whether it is a level whose parent has been closed, so that `depth` does not tell its place.
    pub is_detached: bool,
}

/// Follows messages through one set of schemas. Keep it between messages, since its walker gets
/// faster with use.
pub struct LoopFinder {
    pub schemas: Arc<Schemas>,
    walker: LoopWalker,
    max_depth: usize,
}

impl LoopFinder {
    pub fn new(schemas: Arc<Schemas>, max_depth: usize) -> Self {
        Self { schemas, walker: LoopWalker::default(), max_depth }
    }

    /// A finder for the bundled schemas, which are loaded once.
    pub fn bundled(max_depth: usize) -> Self {
        static BUNDLED: LazyLock<Arc<Schemas>> = LazyLock::new(|| {
            let mut loader = SchemaLoader::default();
            loader.add_bundled().expect("the tests load every bundled schema");
            Arc::new(loader.schemas)
        });
        Self::new(BUNDLED.clone(), max_depth)
    }

    /// The schema of the message that `header`, a UNH or ST, begins. `group_version` is GS08.
    pub fn message(&self, header: &impl SegmentFields, group_version: &[u8]) -> Option<usize> {
        let text = |key| String::from_utf8_lossy(header.field(key));
        if header.tag() == b"UNH" {
            let version = format!("{}.{}", text("UNH02_2"), text("UNH02_3"));
            return self.schemas.find(Format::Edifact, &text("UNH02"), &version);
        }
        let st03 = header.field("ST03");
        let version = if st03.starts_with(b"00") { st03 } else { group_version };
        self.schemas.find(Format::X12, &text("ST01"), &String::from_utf8_lossy(version))
    }

    /// Begins a message, whose segments between header and trailer then go to [`Self::step`].
    pub fn begin(&mut self, message: usize) {
        self.walker.begin(&self.schemas, message, self.max_depth);
    }

    /// Places the message's next segment.
    #[inline(always)]
    pub fn step(&mut self, segment: &impl SegmentFields) -> LoopStep {
        match self.walker.step_by_known_shortcut(pack_tag(segment.tag())) {
            Some(place) => LoopStep { depth: place.depth, is_detached: false },
            None => self.step_slowly(segment),
        }
    }

    #[inline(never)]
    fn step_slowly(&mut self, segment: &impl SegmentFields) -> LoopStep {
        let mut read = |at: ElementPosition, value: &mut Vec<u8>| {
            let is_first = at.element == 1 && at.component == 0 && at.repetition == 0;
            // Most qualifiers are the first element, whose suffix then needs no allocation.
            let text = if is_first { segment.element("01") } else { segment.element(&at.suffix()) };
            text.clone_into(value);
        };
        let mut ignored_faults = Vec::new();
        let place = self.walker.step(&self.schemas, segment.tag(), &mut read, &mut ignored_faults);
        LoopStep { depth: place.depth, is_detached: self.walker.take_detached() }
    }

    /// For each segment between a message's header and trailer, the index of the one that holds it.
    pub fn parents(
        &mut self,
        message: usize,
        body: impl ExactSizeIterator<Item = impl SegmentFields>,
    ) -> Vec<Option<usize>> {
        let mut parents = Vec::with_capacity(body.len());
        let mut depths: Vec<usize> = Vec::with_capacity(body.len());
        let mut open: Vec<usize> = Vec::new();
        let mut index_by_level_id: HashMap<u64, usize> = HashMap::new();
        self.begin(message);
        for (index, segment) in body.enumerate() {
            let tag = segment.tag();
            let field = |suffix: &str| segment.element(suffix);
            let place = self.step(&segment);
            open.truncate(place.depth);

            let parent = if place.is_detached {
                let named = index_by_level_id.get(&level_id(field("02"))).copied();
                named.filter(|&named| depths[named] + 2 < self.max_depth)
            } else {
                open.last().copied()
            };
            if is_level(tag) {
                index_by_level_id.insert(level_id(field("01")), index);
            }
            parents.push(parent);
            depths.push(parent.map_or(0, |parent| depths[parent] + 1));
            open.push(index);
        }
        parents
    }
}

impl Schemas {
    /// The keys of the fields that tell apart the loops of one tag, such as `NM101`.
    pub fn qualifier_keys(&self) -> impl Iterator<Item = String> {
        self.segments
            .iter()
            .filter_map(|segment| Some(format!("{}{}", segment.tag, segment.qualifier?.suffix())))
    }
}
