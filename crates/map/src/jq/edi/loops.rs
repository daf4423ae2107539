//! `loops`, `own_seg` and `own_segs`, which need to know where a record's loops begin and end.

use std::ops::ControlFlow;
use std::slice;
use std::sync::Arc;

use recordmill_definitions::schema::pack_tag;
use recordmill_value::{Items, Value, budget};

use super::loop_schemas::{SchemaId, envelope_version};
use super::nesting::{is_flat, is_header, nest};
use super::searches::{Search, SearchKind, remembered};
use super::segments::{
    Wanted, check_one_message, children_of, field_of, list_of, tag_of, visit_all,
};
use crate::jq::builtins::{Builtin, Returns};
use crate::jq::eval::{Context, Flow, Outcome, Sink, fail};

pub static BUILTINS: &[Builtin] = &[
    Builtin::stream("loops", 1, Returns::LoopSegment, loops),
    Builtin::stream("loops", 2, Returns::LoopSegment, loops_until),
    Builtin::single("own_seg", 1, Returns::LoopSegment, first_own_segment),
    Builtin::single("own_seg", 2, Returns::LoopSegment, first_own_segment),
    Builtin::stream("own_segs", 0, Returns::LoopSegment, own_segments),
    Builtin::stream("own_segs", 1, Returns::LoopSegment, own_segments),
    Builtin::stream("own_segs", 2, Returns::LoopSegment, own_segments),
];

/// Where no schema knows a loop, it ends at one of these.
const DEFAULT_ENDS: [&str; 6] = ["UNS", "UNT", "HL", "CTT", "TDS", "SE"];

/// What has been worked out about the present record.
#[derive(Default)]
pub struct RecordLoops<'a> {
    schemas: Option<Arc<[SchemaId]>>,
    /// The latest list that was nested, and what became of it.
    latest_nested: Option<(Value<'a>, Value<'a>)>,
    pub(super) searches: Vec<Search<'a>>,
}

/// The schemas of the record's messages.
fn record_schemas(run: &Context<'_>) -> Arc<[SchemaId]> {
    let find = || run.caches.loop_schemas.borrow_mut().of_record(&run.record);
    run.loops.borrow_mut().schemas.get_or_insert_with(find).clone()
}

fn items<'v, 'a>(list: &'v Value<'a>) -> &'v [Value<'a>] {
    list.as_array().unwrap_or_default()
}

/// The list with each flat message in it nested by its schema.
fn nested<'a>(run: &Context<'a>, list: &Value<'a>) -> Value<'a> {
    let latest = &mut run.loops.borrow_mut().latest_nested;
    if let Some((flat, nested)) = latest
        && flat.is_identical(list)
    {
        return nested.clone();
    }
    if !items(list).iter().any(is_header) {
        return list.clone();
    }
    let nested =
        nest(items(list), &run.record, &mut run.caches.loop_schemas.borrow_mut(), run.arena);
    *latest = Some((list.clone(), nested.clone()));
    nested
}

/// Yields each loop that the wanted segment opens, at any depth.
fn loops<'a>(
    run: &Context<'a>,
    input: &Value<'a>,
    arguments: &[Value<'a>],
    sink: Sink<'_, 'a>,
) -> Flow<'a> {
    let Some(list) = list_of(input) else { return Ok(()) };
    let list = nested(run, list);
    let name = arguments[0].as_text().unwrap_or_default();
    let ids = record_schemas(run);
    // A layout's tags may be numbers, but those of EDI never are.
    if name.starts_with(|first: char| first.is_ascii_digit()) && !ids.is_empty() {
        return Err(fail(format!(
            "`loops` takes the tag that opens a loop, such as \"CLM\", and not its name `{name}`; \
             --each takes a name"
        )));
    }
    let tags_inside =
        |&id| run.caches.loop_schemas.borrow_mut().tags_inside(id, pack_tag(name.as_bytes()));
    let inside: Vec<_> = ids.iter().map(tags_inside).filter(|tags| !tags.is_empty()).collect();
    let extent = if inside.is_empty() {
        LoopExtent::Default
    } else {
        LoopExtent::Schema { ids: &ids, inside: &inside }
    };
    LoopSearch { run, wanted: Wanted::new(run, arguments), extent }.each_in(items(&list), sink)
}

/// `loops(TAG; ENDS)`, where `ENDS` is a tag or an array of tags.
fn loops_until<'a>(
    run: &Context<'a>,
    input: &Value<'a>,
    arguments: &[Value<'a>],
    sink: Sink<'_, 'a>,
) -> Flow<'a> {
    let Some(list) = list_of(input).map(items) else { return Ok(()) };
    let ends = arguments[1].as_array().unwrap_or(&arguments[1..]);
    let search = LoopSearch {
        run,
        wanted: Wanted::new(run, &arguments[..1]),
        extent: LoopExtent::Until(ends),
    };

    // The caller's ends take the place of any nesting by a schema.
    let is_message = || list.iter().any(is_header) || !record_schemas(run).is_empty();
    if !is_flat(list)
        && is_message()
        && let Some(flat) = flatten_edi(list)
    {
        return search.each_in(&flat, sink);
    }
    search.each_in(list, sink)
}

/// All segments without their children, unless one is not of EDI.
fn flatten_edi<'a>(list: &[Value<'a>]) -> Option<Items<'a>> {
    let mut flat = Items::default();
    let walk = visit_all(list, &mut |segment| {
        if segment.as_object().is_some() {
            if pack_tag(tag_of(segment).as_bytes()) == 0 {
                return ControlFlow::Break(());
            }
            flat.push(with_children(segment, Items::default()));
        }
        ControlFlow::Continue(())
    });
    if walk.is_continue() { Some(flat) } else { None }
}

/// A copy of the segment with these children in place of its own.
fn with_children<'a>(segment: &Value<'a>, children: Items<'a>) -> Value<'a> {
    if children.is_empty() && children_of(segment).is_none() {
        return segment.clone();
    }
    let mut members = segment.clone().into_members();
    if children.is_empty() {
        members.retain(|member| member.key != "segments");
    } else {
        members.insert("segments", children.into());
    }
    members.into()
}

fn first_own_segment<'a>(
    run: &Context<'a>,
    input: &Value<'a>,
    arguments: &[Value<'a>],
) -> Outcome<'a> {
    let Some(list) = list_of(input) else { return Ok(Value::Null) };
    remembered(run, SearchKind::FirstOwnSegment, list, arguments, || {
        check_one_message(items(list), Wanted::new(run, arguments))?;
        let mut first = None;
        find_own_segments(run, list, arguments, &mut |segment| {
            first.get_or_insert(segment);
            Ok(())
        })?;
        Ok(first.unwrap_or_default())
    })
}

/// Yields the wanted segments that stand in no loop below the input's list.
fn own_segments<'a>(
    run: &Context<'a>,
    input: &Value<'a>,
    arguments: &[Value<'a>],
    sink: Sink<'_, 'a>,
) -> Flow<'a> {
    let Some(list) = list_of(input) else { return Ok(()) };
    let found = remembered(run, SearchKind::OwnSegments, list, arguments, || {
        let mut found = Items::default();
        find_own_segments(run, list, arguments, &mut |segment| {
            found.push(segment);
            Ok(())
        })?;
        Ok(found.into())
    })?;
    items(&found).iter().try_for_each(|segment| sink(segment.clone()))
}

fn find_own_segments<'a>(
    run: &Context<'a>,
    list: &Value<'a>,
    arguments: &[Value<'a>],
    sink: Sink<'_, 'a>,
) -> Flow<'a> {
    let wanted = Wanted::new(run, arguments);
    let mut yield_wanted = |segments: &[Value<'a>]| {
        budget::spend(segments.len());
        let mut found = segments.iter().filter(|segment| wanted.matches(segment));
        found.try_for_each(|segment| sink(segment.clone()))
    };
    // A record that `--each` has cut from a message stands for its one loop.
    if let [opener] = items(list)
        && is_cut_loop(&run.record, list)
    {
        yield_wanted(slice::from_ref(opener))?;
        return yield_wanted(children_of(opener).unwrap_or_default());
    }
    let mut group_version = envelope_version(&run.record);
    for segment in items(list) {
        if tag_of(segment) == "GS" {
            group_version = field_of(segment, "GS08");
        }
        if is_header(segment)
            && run.caches.loop_schemas.borrow_mut().of_header(segment, group_version).is_none()
        {
            return Err(fail(
                "`own_seg` needs to know the message's loops, and no schema fits it; \
                 give one with --schema, or use `seg`",
            ));
        }
    }
    yield_wanted(items(&nested(run, list)))
}

/// Whether `list` is the record's own, and the record has the segments above it in its envelope.
fn is_cut_loop<'a>(record: &Value<'a>, list: &Value<'a>) -> bool {
    let has_ancestors = record.get("envelope").and_then(children_of).is_some();
    has_ancestors && record.get("segments").is_some_and(|own| own.is_identical(list))
}

/// Which of the following segments belong to a wanted segment that has no children of its own.
enum LoopExtent<'v, 'a> {
    /// It opens a loop in a schema, so it takes the tags that the schemas have `inside` that loop.
    Schema { ids: &'v [SchemaId], inside: &'v [Arc<[u32]>] },
    /// It opens no loop in any schema, so it ends at one of [`DEFAULT_ENDS`].
    Default,
    /// The mapping names the tags that end it.
    Until(&'v [Value<'a>]),
}

/// How the wanted loops relate to the packages (CPS) of a despatch advice. Whichever of the two
/// comes first in a list encloses the other.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Packaging {
    LoopsInPackages,
    PackagesInLoops,
}

struct LoopSearch<'v, 'a> {
    run: &'v Context<'a>,
    wanted: Wanted<'v, 'a>,
    extent: LoopExtent<'v, 'a>,
}

impl<'a> LoopSearch<'_, 'a> {
    /// Yields the loops in a list and below it, in document order.
    fn each_in(&self, list: &[Value<'a>], sink: Sink<'_, 'a>) -> Flow<'a> {
        budget::descend();
        // Both are unknown until the first wanted segment or CPS.
        let mut is_nested = None;
        let mut packaging = None;
        for (index, segment) in list.iter().enumerate() {
            budget::spend(1);
            if self.wanted.matches(segment) {
                let packaging = *packaging.get_or_insert(Packaging::PackagesInLoops);
                if *is_nested.get_or_insert_with(|| self.is_nested(list)) {
                    sink(segment.clone())?;
                } else {
                    let is_member = |next: &&Value<'a>| !self.ends_at(next, packaging);
                    let members = list[index + 1..].iter().take_while(is_member).cloned().collect();
                    sink(with_children(segment, members))?;
                }
            } else if packaging.is_none() && tag_of(segment) == "CPS" {
                packaging = Some(Packaging::LoopsInPackages);
            }
            if let Some(children) = children_of(segment) {
                self.each_in(children, sink)?;
            }
        }
        Ok(())
    }

    /// Whether the wanted segments of a list have all of their children already.
    fn is_nested(&self, list: &[Value<'a>]) -> bool {
        let has_children = |segment| children_of(segment).is_some();
        match self.extent {
            LoopExtent::Schema { .. } => {
                list.iter().any(|segment| is_header(segment) || has_children(segment))
            }
            LoopExtent::Default | LoopExtent::Until(_) => {
                list.iter().any(|segment| self.wanted.matches(segment) && has_children(segment))
            }
        }
    }

    /// Whether a loop ends before `segment`.
    fn ends_at(&self, segment: &Value<'a>, packaging: Packaging) -> bool {
        if self.wanted.matches(segment) {
            return true;
        }
        let tag = tag_of(segment);
        match self.extent {
            LoopExtent::Schema { ids, inside } => {
                // A segment that no schema knows stays in the loop in which it stands.
                let packed = pack_tag(tag.as_bytes());
                let schemas = self.run.caches.loop_schemas.borrow();
                let is_known = ids.iter().any(|&id| schemas.message(id).tags.contains_key(&packed));
                let is_inside = inside.iter().any(|tags| tags.contains(&packed));
                (is_known && !is_inside) || matches!(tag, "UNT" | "SE")
            }
            LoopExtent::Default => {
                DEFAULT_ENDS.contains(&tag)
                    || (tag == "CPS" && packaging == Packaging::LoopsInPackages)
            }
            LoopExtent::Until(ends) => {
                ends.chunks(1).any(|end| Wanted::new(self.run, end).matches(segment))
            }
        }
    }
}
