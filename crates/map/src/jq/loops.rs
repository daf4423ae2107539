//! Finds the loops of a record for `loops` and `own_segs`.
//!
//! A message that was read without a schema is first nested as its bundled schema would have nested
//! it, so that a mapping gives the same result with and without `--schema`.

use std::mem;

use jaq_json::{Rc, Val};
use recordmill_definitions::schema::{LoopFinder, MessageSchema, pack_tag};

use super::segments::{
    MappedSegment, SegmentList, WantedTag, children_of, descendants, tag_of, text_of, with_children,
};
use super::values;

/// Where no schema knows a loop, it ends at one of these.
const DEFAULT_ENDS: [&[u8]; 6] = [b"UNS", b"UNT", b"HL", b"CTT", b"TDS", b"SE"];

/// Why a function cannot tell what stands in a loop.
#[derive(Debug, thiserror::Error)]
pub enum LoopError {
    #[error(
        "`own_seg` needs to know the message's loops, and no schema fits it; give one with --schema, or use `seg`"
    )]
    NoSchema,
    #[error(
        "`loops` takes the tag that opens a loop, such as \"CLM\", and not its name `{0}`; --each takes a name"
    )]
    LoopName(String),
}

/// A message's schema: the index of its finder, and its own index there.
#[derive(Clone, Copy, PartialEq, Eq)]
struct SchemaId {
    finder: usize,
    message: usize,
}

/// A list of segments, and the same segments nested by their schemas.
struct NestedList {
    flat: SegmentList,
    nested: SegmentList,
}

/// Finds loops for one thread. It lives as long as that thread's runner, because the finders cache
/// what they have worked out.
pub struct Loops {
    /// The finder for `--schema`, if there is one, and then the one for the bundled schemas, which
    /// are loaded only when they are needed.
    finders: Vec<LoopFinder>,
    has_bundled: bool,
    max_depth: usize,
    /// The schemas of the current record's messages, once they have been asked for.
    record_schemas: Option<Vec<SchemaId>>,
    latest_nested: Option<NestedList>,
}

impl Loops {
    pub fn new(user_finder: Option<LoopFinder>, max_depth: usize) -> Self {
        Self {
            finders: user_finder.into_iter().collect(),
            has_bundled: false,
            max_depth,
            record_schemas: None,
            latest_nested: None,
        }
    }

    /// Drops what is cached about the current record. It must be called before each new record.
    pub fn forget_record(&mut self) {
        self.record_schemas = None;
        self.latest_nested = None;
    }

    /// Each loop that the wanted segment opens, at any depth.
    pub fn find(
        &mut self,
        record: &Val,
        list: &SegmentList,
        wanted: &WantedTag<'_>,
    ) -> Result<Vec<Val>, LoopError> {
        let list = self.nest(record, list);
        let name = values::as_text(&wanted.tag).unwrap_or_default();
        let ids = self.schemas_of(record);
        // A layout's tags may be numbers, but those of EDI never are.
        if name.first().is_some_and(u8::is_ascii_digit) && !ids.is_empty() {
            return Err(LoopError::LoopName(String::from_utf8_lossy(name).into()));
        }
        let tag = pack_tag(name);
        let messages: Vec<_> = ids.iter().map(|&id| self.message(id)).collect();
        let inside: Vec<_> = messages.iter().flat_map(|message| message.tags_inside(tag)).collect();
        let extent = if inside.is_empty() {
            LoopExtent::Default
        } else {
            LoopExtent::Schema { messages: &messages, inside: &inside }
        };
        Ok(collect_loops(&list, wanted, &extent))
    }

    /// Each wanted segment with those after it, up to the next wanted one or up to one of `ends`.
    pub fn find_until(
        &mut self,
        record: &Val,
        list: &SegmentList,
        wanted: &WantedTag<'_>,
        ends: &[WantedTag<'_>],
    ) -> Vec<Val> {
        // The caller's ends take the place of any nesting by a schema.
        let is_nested_edi =
            !is_flat(list) && descendants(Some(list)).all(|segment| is_edi(&segment));
        let mut list = list.clone();
        if is_nested_edi && (has_header(&list) || !self.schemas_of(record).is_empty()) {
            let flat = descendants(Some(&list)).map(|segment| with_children(&segment, Vec::new()));
            list = Rc::new(flat.collect());
        }
        collect_loops(&list, wanted, &LoopExtent::Until(ends))
    }

    /// The segments that stand in no loop below the list itself.
    pub fn own_level(&mut self, record: &Val, list: &SegmentList) -> Result<Vec<Val>, LoopError> {
        // A record that `--each` has cut from a message stands for its one loop.
        if let [opener] = &list[..]
            && is_cut_loop(record, list)
        {
            let mut segments = vec![opener.clone()];
            segments.extend(children_of(opener).into_iter().flat_map(|list| list.iter().cloned()));
            return Ok(segments);
        }
        let mut group_version = envelope_version(record);
        for segment in list.iter() {
            if tag_of(segment) == b"GS" {
                group_version = text_of(segment, "GS08");
            }
            if is_header(segment) && self.schema_of(segment, group_version).is_none() {
                return Err(LoopError::NoSchema);
            }
        }
        Ok(self.nest(record, list).to_vec())
    }

    /// The list with each flat message in it nested by its schema.
    fn nest(&mut self, record: &Val, list: &SegmentList) -> SegmentList {
        if let Some(NestedList { flat, nested }) = &self.latest_nested
            && Rc::ptr_eq(flat, list)
        {
            return nested.clone();
        }
        if !has_header(list) {
            return list.clone();
        }
        let mut nested = Vec::new();
        let mut group_version = envelope_version(record);
        let mut rest = &list[..];
        while let Some((segment, after)) = rest.split_first() {
            nested.push(segment.clone());
            rest = after;
            if tag_of(segment) == b"GS" {
                group_version = text_of(segment, "GS08");
            }
            if !is_header(segment) {
                continue;
            }
            let is_end =
                |segment: &Val| is_header(segment) || matches!(tag_of(segment), b"UNT" | b"SE");
            let (body, after) = rest.split_at(rest.iter().position(is_end).unwrap_or(rest.len()));
            if is_flat(body)
                && let Some(id) = self.schema_of(segment, group_version)
            {
                let segments: Vec<_> = body.iter().map(MappedSegment).collect();
                let parents = self.finders[id.finder].parents(id.message, &segments);
                nested.extend(build_tree(body, &parents));
                rest = after;
            }
        }
        let nested = Rc::new(nested);
        self.latest_nested = Some(NestedList { flat: list.clone(), nested: nested.clone() });
        nested
    }

    /// The schema of the message that begins with `header`. The user's schemas come first.
    fn schema_of(&mut self, header: &Val, group_version: &[u8]) -> Option<SchemaId> {
        let find = |finders: &[LoopFinder]| {
            finders.iter().enumerate().find_map(|(index, finder)| {
                Some(SchemaId {
                    finder: index,
                    message: finder.message(&MappedSegment(header), group_version)?,
                })
            })
        };
        let found = find(&self.finders);
        if found.is_some() || self.has_bundled {
            return found;
        }
        self.finders.push(LoopFinder::bundled(self.max_depth));
        self.has_bundled = true;
        find(&self.finders)
    }

    /// The schemas of the record's messages. A record that is only a loop has its message's header
    /// in its envelope, so that is searched too.
    fn schemas_of(&mut self, record: &Val) -> Vec<SchemaId> {
        if let Some(ids) = &self.record_schemas {
            return ids.clone();
        }
        let envelope = values::member(record, "envelope");
        let lists = [envelope.and_then(children_of), children_of(record)];
        let mut group_version = envelope_version(record);
        let mut ids = Vec::new();
        for segment in lists.into_iter().flatten().flat_map(|list| list.iter()) {
            if tag_of(segment) == b"GS" {
                group_version = text_of(segment, "GS08");
            }
            if is_header(segment)
                && let Some(id) = self.schema_of(segment, group_version)
                && !ids.contains(&id)
            {
                ids.push(id);
            }
        }
        self.record_schemas.insert(ids).clone()
    }

    fn message(&self, id: SchemaId) -> &MessageSchema {
        &self.finders[id.finder].schemas.messages[id.message]
    }
}

/// The X12 version in the record's envelope, or nothing.
fn envelope_version(record: &Val) -> &[u8] {
    values::member(record, "envelope").map_or(b"", |envelope| text_of(envelope, "GS08"))
}

/// Whether `list` is the record's own, and the record has the segments above it in its envelope.
fn is_cut_loop(record: &Val, list: &SegmentList) -> bool {
    let has_ancestors = values::member(record, "envelope").and_then(children_of).is_some();
    has_ancestors && children_of(record).is_some_and(|own| Rc::ptr_eq(own, list))
}

fn is_header(segment: &Val) -> bool {
    matches!(tag_of(segment), b"UNH" | b"ST")
}

fn has_header(list: &[Val]) -> bool {
    list.iter().any(is_header)
}

fn is_edi(segment: &Val) -> bool {
    pack_tag(tag_of(segment)) != 0
}

fn is_flat(list: &[Val]) -> bool {
    list.iter().all(|segment| children_of(segment).is_none())
}

/// Nests the segments by the index of each one's parent. A parent stands before its children, so
/// the tree is built from the end.
fn build_tree(segments: &[Val], parents: &[Option<usize>]) -> Vec<Val> {
    let mut children = vec![Vec::new(); segments.len()];
    let mut top = Vec::new();
    for (index, segment) in segments.iter().enumerate().rev() {
        let mut its_children = mem::take(&mut children[index]);
        its_children.reverse();
        let subtree = with_children(segment, its_children);
        match parents[index] {
            Some(parent) => children[parent].push(subtree),
            None => top.push(subtree),
        }
    }
    top.reverse();
    top
}

/// Which of the following segments belong to a wanted segment that has no children of its own.
enum LoopExtent<'a> {
    /// It opens a loop in a schema, so it takes the tags that the schema has `inside` that loop.
    Schema { messages: &'a [&'a MessageSchema], inside: &'a [u32] },
    /// It opens no loop in any schema, so it ends at one of [`DEFAULT_ENDS`].
    Default,
    /// The mapping names the tags that end it.
    Until(&'a [WantedTag<'a>]),
}

/// How the wanted loops relate to the packages (CPS) of a despatch advice. Whichever of the two
/// comes first in a list encloses the other.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Packaging {
    LoopsInPackages,
    PackagesInLoops,
}

impl LoopExtent<'_> {
    /// Whether the wanted segments of a list have all of their children already.
    fn is_nested(&self, list: &[Val], wanted: &WantedTag<'_>) -> bool {
        match self {
            Self::Schema { .. } => !is_flat(list) || has_header(list),
            Self::Default | Self::Until(_) => {
                list.iter().any(|segment| wanted.matches(segment) && children_of(segment).is_some())
            }
        }
    }

    /// Whether the loop ends before `segment`.
    fn ends_at(&self, segment: &Val, packaging: Packaging) -> bool {
        let tag = tag_of(segment);
        match self {
            Self::Schema { messages, inside } => {
                // A segment that no schema knows stays in the loop in which it stands.
                let packed = pack_tag(tag);
                let is_known = messages.iter().any(|message| message.tags.contains_key(&packed));
                (is_known && !inside.contains(&packed)) || matches!(tag, b"UNT" | b"SE")
            }
            Self::Default => {
                DEFAULT_ENDS.contains(&tag)
                    || (tag == b"CPS" && packaging == Packaging::LoopsInPackages)
            }
            Self::Until(ends) => ends.iter().any(|end| end.matches(segment)),
        }
    }
}

/// How far the search has got in one list of segments.
struct ListCursor<'a> {
    rest: &'a [Val],
    is_nested: bool,
    /// Unknown until the first wanted segment or CPS.
    packaging: Option<Packaging>,
}

/// The loops in a list and below it, in document order.
fn collect_loops(list: &SegmentList, wanted: &WantedTag<'_>, extent: &LoopExtent<'_>) -> Vec<Val> {
    let start_of = |list| ListCursor {
        rest: list,
        is_nested: extent.is_nested(list, wanted),
        packaging: None,
    };
    let mut loops = Vec::new();
    let mut open = vec![start_of(list)];
    while let Some(cursor) = open.last_mut() {
        let Some((segment, rest)) = cursor.rest.split_first() else {
            open.pop();
            continue;
        };
        cursor.rest = rest;
        if wanted.matches(segment) {
            let packaging = *cursor.packaging.get_or_insert(Packaging::PackagesInLoops);
            if cursor.is_nested {
                loops.push(segment.clone());
            } else {
                let is_member =
                    |next: &&Val| !wanted.matches(next) && !extent.ends_at(next, packaging);
                let members = rest.iter().take_while(is_member).cloned().collect();
                loops.push(with_children(segment, members));
            }
        } else if tag_of(segment) == b"CPS" {
            cursor.packaging.get_or_insert(Packaging::LoopsInPackages);
        }
        if let Some(children) = children_of(segment) {
            open.push(start_of(children));
        }
    }
    loops
}
