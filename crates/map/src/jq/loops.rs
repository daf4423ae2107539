//! Finds the loops of a record for `loops` and `own_segs`.
//!
//! A message that was read without a schema is first nested as its bundled schema would have nested
//! it, so that a mapping gives the same result with and without `--schema`.

use jaq_json::{Rc, Val};
use recordmill_core::Format;
use recordmill_definitions::schema;
use recordmill_definitions::schema::{LoopFinder, MessageSchema, is_detail};

use crate::jq::segments::with_children;
use crate::jq::segments::{List, Segment, Wanted, children_of, descendants, tag_of, text_of};

/// Where no schema knows a loop, it ends at one of these.
const USUAL_ENDS: [&[u8]; 6] = [b"UNS", b"UNT", b"HL", b"CTT", b"TDS", b"SE"];

/// A message's schema: the index of its finder, and its own index there.
#[derive(Clone, Copy, PartialEq, Eq)]
struct SchemaId {
    finder: usize,
    message: usize,
}

/// Lives as long as its thread's runner, since the finders learn.
pub struct Loops {
    /// That of `--schema`, if there is one, and then that of the bundled schemas.
    finders: Vec<LoopFinder>,
    has_bundled: bool,
    most_depth: usize,
    /// The schemas of the present record's messages, once they have been asked for.
    record_schemas: Option<Vec<SchemaId>>,
    /// The latest list that was nested, and the result.
    nested: Option<(List, List)>,
}

impl Loops {
    pub fn new(own: Option<LoopFinder>, most_depth: usize) -> Self {
        Self {
            finders: own.into_iter().collect(),
            has_bundled: false,
            most_depth,
            record_schemas: None,
            nested: None,
        }
    }

    pub fn forget_record(&mut self) {
        self.record_schemas = None;
        self.nested = None;
    }

    /// Each loop that the wanted segment opens, at any depth.
    pub fn find(&mut self, record: &Val, list: &List, wanted: &Wanted<'_>) -> Vec<Val> {
        let list = self.nest(record, list);
        let tag = schema::pack_tag(crate::jq::values::as_text(&wanted.tag).unwrap_or_default());
        let ids = self.schemas_of(record);
        let messages: Vec<_> = ids.iter().map(|&id| self.message(id)).collect();
        let inside: Vec<_> = messages.iter().flat_map(|message| message.tags_inside(tag)).collect();
        let extent = if inside.is_empty() {
            Extent::Usual
        } else {
            Extent::Schema { messages: &messages, inside: &inside }
        };
        collect(&list, wanted, &extent)
    }

    /// Each wanted segment with those after it, up to the next or up to one of `ends`.
    pub fn find_until(
        &mut self,
        record: &Val,
        list: &List,
        wanted: &Wanted<'_>,
        ends: &[Wanted<'_>],
    ) -> Vec<Val> {
        // The caller's ends take the place of any nesting by a schema.
        let is_nested_edi = !is_flat(list) && descendants(Some(list)).all(|one| is_edi(&one));
        let mut list = list.clone();
        if is_nested_edi && (has_header(&list) || !self.schemas_of(record).is_empty()) {
            let flat = descendants(Some(&list)).map(|one| with_children(&one, Vec::new()));
            list = Rc::new(flat.collect());
        }
        collect(&list, wanted, &Extent::Until(ends))
    }

    /// The segments that stand in no loop below the list itself.
    pub fn own_level(&mut self, record: &Val, list: &List) -> Vec<Val> {
        let list = self.nest(record, list);
        if !is_flat(&list) {
            return list.to_vec();
        }
        // No schema has nested this message, but its line items still show where its header ends.
        let mut own = Vec::new();
        let mut format = None;
        let mut is_in_details = false;
        for segment in list.iter() {
            match tag_of(segment) {
                b"UNH" => format = Some(Format::Edifact),
                b"ST" => format = Some(Format::X12),
                b"UNS" | b"UNT" | b"CTT" | b"TDS" | b"SE" => is_in_details = false,
                tag if format.is_some_and(|format| is_detail(format, tag)) => {
                    own.push(segment.clone());
                    is_in_details = true;
                }
                _ => {}
            }
            if !is_in_details {
                own.push(segment.clone());
            }
        }
        own
    }

    /// The list with each flat message in it nested by its schema.
    fn nest(&mut self, record: &Val, list: &List) -> List {
        if let Some((flat, nested)) = &self.nested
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
            let is_end = |one: &Val| is_header(one) || matches!(tag_of(one), b"UNT" | b"SE");
            let (body, after) = rest.split_at(rest.iter().position(is_end).unwrap_or(rest.len()));
            if is_flat(body)
                && let Some(id) = self.schema_of(segment, group_version)
            {
                let segments: Vec<_> = body.iter().map(Segment).collect();
                let parents = self.finders[id.finder].parents(id.message, &segments);
                nested.extend(build_tree(body, &parents));
                rest = after;
            }
        }
        let nested = Rc::new(nested);
        self.nested = Some((list.clone(), nested.clone()));
        nested
    }

    fn schema_of(&mut self, header: &Val, group_version: &[u8]) -> Option<SchemaId> {
        let find = |finders: &[LoopFinder]| {
            finders.iter().enumerate().find_map(|(finder, one)| {
                Some(SchemaId { finder, message: one.message(&Segment(header), group_version)? })
            })
        };
        let found = find(&self.finders);
        if found.is_some() || self.has_bundled {
            return found;
        }
        self.finders.push(LoopFinder::bundled(self.most_depth));
        self.has_bundled = true;
        find(&self.finders)
    }

    /// A record that is a loop has its message's header in its envelope.
    fn schemas_of(&mut self, record: &Val) -> Vec<SchemaId> {
        if let Some(ids) = &self.record_schemas {
            return ids.clone();
        }
        let envelope = crate::jq::values::member(record, "envelope").unwrap_or_default();
        let lists = [children_of(&envelope), children_of(record)];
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

fn envelope_version(record: &Val) -> &[u8] {
    let Val::Obj(members) = record else { return b"" };
    crate::jq::values::get(members, "envelope").map_or(b"", |envelope| text_of(envelope, "GS08"))
}

fn is_header(segment: &Val) -> bool {
    matches!(tag_of(segment), b"UNH" | b"ST")
}

fn has_header(list: &[Val]) -> bool {
    list.iter().any(is_header)
}

fn is_edi(segment: &Val) -> bool {
    schema::pack_tag(tag_of(segment)) != 0
}

fn is_flat(list: &[Val]) -> bool {
    list.iter().all(|segment| children_of(segment).is_none())
}

/// Each parent stands before its children, so the tree is built from the end.
fn build_tree(segments: &[Val], parents: &[Option<usize>]) -> Vec<Val> {
    let mut children = vec![Vec::new(); segments.len()];
    let mut top = Vec::new();
    for (index, segment) in segments.iter().enumerate().rev() {
        let mut own = std::mem::take(&mut children[index]);
        own.reverse();
        let whole = with_children(segment, own);
        match parents[index] {
            Some(parent) => children[parent].push(whole),
            None => top.push(whole),
        }
    }
    top.reverse();
    top
}

/// Which of the segments after it a wanted segment holds, if it has no children of its own.
enum Extent<'a> {
    /// It opens a loop in a schema, so it holds those that the schema has `inside` that loop.
    Schema { messages: &'a [&'a MessageSchema], inside: &'a [u32] },
    /// No schema has it open a loop.
    Usual,
    /// The mapping names the tags that end it.
    Until(&'a [Wanted<'a>]),
}

impl Extent<'_> {
    /// Whether the wanted segments of a list have all of their children already.
    fn is_nested(&self, list: &[Val], wanted: &Wanted<'_>) -> bool {
        match self {
            Self::Schema { .. } => !is_flat(list) || has_header(list),
            _ => list.iter().any(|one| wanted.fits(one) && children_of(one).is_some()),
        }
    }

    fn is_end(&self, segment: &Val, is_in_package: bool) -> bool {
        let tag = tag_of(segment);
        match self {
            Self::Schema { messages, inside } => {
                let tag = schema::pack_tag(tag);
                let is_known = messages.iter().any(|message| message.tags.contains_key(&tag));
                is_known && !inside.contains(&tag) || matches!(tag_of(segment), b"UNT" | b"SE")
            }
            Self::Usual => USUAL_ENDS.contains(&tag) || tag == b"CPS" && is_in_package,
            Self::Until(ends) => ends.iter().any(|end| end.fits(segment)),
        }
    }
}

/// The loops in a list and below it, in their order.
fn collect(list: &List, wanted: &Wanted<'_>, extent: &Extent<'_>) -> Vec<Val> {
    struct Cursor<'a> {
        rest: &'a [Val],
        is_nested: bool,
        /// Whether the loops stand in packages, and not packages in the loops.
        is_in_package: Option<bool>,
    }
    let cursor = |list| Cursor {
        rest: list,
        is_nested: extent.is_nested(list, wanted),
        is_in_package: None,
    };

    let mut loops = Vec::new();
    let mut open = vec![cursor(list)];
    while let Some(top) = open.last_mut() {
        let Some((segment, rest)) = top.rest.split_first() else {
            open.pop();
            continue;
        };
        top.rest = rest;
        if wanted.fits(segment) {
            let is_in_package = *top.is_in_package.get_or_insert(false);
            if top.is_nested {
                loops.push(segment.clone());
            } else {
                let is_member =
                    |one: &&Val| !wanted.fits(one) && !extent.is_end(one, is_in_package);
                loops.push(with_children(
                    segment,
                    rest.iter().take_while(is_member).cloned().collect(),
                ));
            }
        } else if tag_of(segment) == b"CPS" {
            top.is_in_package.get_or_insert(true);
        }
        if let Some(children) = children_of(segment) {
            open.push(cursor(children));
        }
    }
    loops
}
