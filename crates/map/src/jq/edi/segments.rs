//! `seg` and `segs`, and how to read the tags and children of segments.

use std::ops::ControlFlow;

use recordmill_definitions::idoc::IdocDefinitions;
use recordmill_definitions::schema::{SegmentFields, pack_tag};
use recordmill_value::{Member, Value, budget, same_text};

use super::searches::{SearchKind, remembered};
use crate::jq::builtins::{Builtin, Returns};
use crate::jq::eval::{Context, Flow, Outcome, Sink, Stop, fail};

pub static BUILTINS: &[Builtin] = &[
    Builtin::single("seg", 1, Returns::Segment, first_segment),
    Builtin::single("seg", 2, Returns::Segment, first_segment),
    Builtin::stream("segs", 0, Returns::Segment, each_segment),
    Builtin::stream("segs", 1, Returns::Segment, each_segment),
    Builtin::stream("segs", 2, Returns::Segment, each_segment),
];

/// Where an IDoc's segment has its qualifier. One without a definition has it at the start of `data`.
pub const QUALIFIER_KEYS: [&str; 5] = ["QUALF", "PARVW", "IDDAT", "SUMID", "data"];

/// Lets schemas read the fields of a segment that is a value.
pub struct MappedSegment<'v, 'a>(pub &'v Value<'a>);

impl SegmentFields for MappedSegment<'_, '_> {
    #[inline(always)]
    fn tag(&self) -> &[u8] {
        tag_of(self.0).as_bytes()
    }

    fn field(&self, key: &str) -> &[u8] {
        field_of(self.0, key).as_bytes()
    }

    fn element(&self, suffix: &str) -> &[u8] {
        element_of(self.0, tag_of(self.0), suffix)
            .and_then(Value::as_text)
            .unwrap_or_default()
            .as_bytes()
    }
}

/// The text under a key, which is empty if there is none.
#[inline(always)]
pub fn field_of<'v>(object: &'v Value<'_>, key: &str) -> &'v str {
    object.get(key).and_then(Value::as_text).unwrap_or_default()
}

/// The value under the key that is `tag` with `suffix` after it.
#[inline]
fn element_of<'v, 'a>(segment: &'v Value<'a>, tag: &str, suffix: &str) -> Option<&'v Value<'a>> {
    let is_wanted = |key: &str| {
        key.split_at_checked(tag.len())
            .is_some_and(|(a, b)| same_text(b, suffix) && same_text(a, tag))
    };
    segment.as_object()?.iter().find(|member| is_wanted(member.key)).map(|member| &member.value)
}

#[inline(always)]
pub fn tag_of<'v>(segment: &'v Value<'_>) -> &'v str {
    // Readers put the tag first.
    if let Value::Object([Member { key, value: Value::Text(tag) }, ..]) = segment
        && key.as_bytes() == b"tag"
    {
        return tag;
    }
    misplaced_tag_of(segment)
}

#[cold]
fn misplaced_tag_of<'v>(segment: &'v Value<'_>) -> &'v str {
    field_of(segment, "tag")
}

/// The `segments` of a record or segment.
#[inline(always)]
pub fn children_of<'v, 'a>(parent: &'v Value<'a>) -> Option<&'v [Value<'a>]> {
    parent.get("segments")?.as_array()
}

/// The list that a function is given: the segments of a record or segment, the messages of a joined
/// record, or a list itself.
#[inline]
pub fn list_of<'v, 'a>(input: &'v Value<'a>) -> Option<&'v Value<'a>> {
    let list = input.get("segments").or_else(|| input.get("items")).unwrap_or(input);
    list.as_array().map(|_| list)
}

/// What [`pack_tag`] gives, with the tag's length in its free byte, since a tag may begin with NUL.
#[inline(always)]
fn packed(tag: &str) -> u32 {
    match pack_tag(tag.as_bytes()) {
        0 => 0,
        letters => (tag.len() as u32) << 24 | letters,
    }
}

/// The segments that a function looks for, by its arguments: a tag and a qualifier, or less.
#[derive(Clone, Copy)]
pub struct Wanted<'v, 'a> {
    /// For an IDoc, it stands for every name of the segment's type.
    pub tag: Option<&'v Value<'a>>,
    /// The packed tag, or 0 unless it has two or three characters. Such a tag is too short to be an
    /// IDoc's, so it has only one spelling.
    edi_tag: u32,
    qualifier: Option<&'v Value<'a>>,
    definitions: Option<&'a IdocDefinitions>,
}

impl<'v, 'a> Wanted<'v, 'a> {
    #[inline]
    pub fn new(run: &Context<'a>, arguments: &'v [Value<'a>]) -> Self {
        let definitions = run.program.idoc_definitions.as_deref();
        let tag = arguments.first();
        let edi_tag = packed(tag.and_then(Value::as_text).unwrap_or_default());
        Self { tag, edi_tag, qualifier: arguments.get(1), definitions }
    }

    #[inline(always)]
    pub fn matches(&self, segment: &Value<'a>) -> bool {
        if self.edi_tag == 0 {
            return self.matches_any_tag(segment);
        }
        let tag = tag_of(segment);
        let has_tag = packed(tag) == self.edi_tag;
        has_tag && self.qualifier.is_none_or(|qualifier| has_qualifier(segment, tag, qualifier))
    }

    fn matches_any_tag(&self, segment: &Value<'a>) -> bool {
        let Some(wanted) = self.tag else { return segment.as_object().is_some() };
        let Some(tag) = segment.get("tag") else { return false };
        let has_tag = match (tag.as_text(), wanted.as_text()) {
            (Some(tag), Some(wanted)) => IdocDefinitions::is_same_segment(
                tag.as_bytes(),
                wanted.as_bytes(),
                self.definitions,
            ),
            _ => tag.equals(wanted),
        };
        let wanted = wanted.as_text().unwrap_or_default();
        has_tag && self.qualifier.is_none_or(|qualifier| has_qualifier(segment, wanted, qualifier))
    }
}

/// A segment's qualifier is its first element. An IDoc's stands under one of [`QUALIFIER_KEYS`].
fn has_qualifier<'a>(segment: &Value<'a>, tag: &str, qualifier: &Value<'a>) -> bool {
    if let Some(own) = element_of(segment, tag, "01")
        && own.is_true()
    {
        return is_qualifier(own, qualifier);
    }
    let [named_keys @ .., data_key] = QUALIFIER_KEYS;
    for key in named_keys {
        if let Some(own) = segment.get(key)
            && own.is_true()
        {
            return is_qualifier(own, qualifier);
        }
    }
    match segment.get(data_key).and_then(Value::as_text) {
        Some(data) => {
            let end = data.char_indices().nth(3).map_or(data.len(), |(at, _)| at);
            qualifier.as_text() == Some(data[..end].trim_end())
        }
        None => qualifier.is_null(),
    }
}

/// Qualifiers are text, but one such as `21` is easily written as a number.
#[inline]
fn is_qualifier<'a>(own: &Value<'a>, qualifier: &Value<'a>) -> bool {
    match (own.as_text(), qualifier.as_number()) {
        (Some(own), Some(_)) => own.parse().is_ok_and(|own: i64| qualifier.equals(&own.into())),
        _ => own.equals(qualifier),
    }
}

/// Fails if `list` is an interchange or a group, and several of its messages have a wanted segment.
/// The first of them would pass for that of each message.
#[inline(always)]
pub fn check_one_message<'a>(list: &[Value<'a>], wanted: Wanted<'_, 'a>) -> Flow<'a> {
    match list.first().map(|first| tag_of(first).as_bytes()) {
        Some(b"ISA" | b"GS" | b"UNB" | b"UNG") => check_messages(list, wanted),
        _ => Ok(()),
    }
}

fn check_messages<'a>(list: &[Value<'a>], wanted: Wanted<'_, 'a>) -> Flow<'a> {
    let mut message = 0;
    let mut message_of_first = None;
    let found_again = visit_all(list, &mut |segment| {
        if matches!(tag_of(segment), "ST" | "UNH") {
            message += 1;
        }
        if wanted.matches(segment) && *message_of_first.get_or_insert(message) != message {
            return ControlFlow::Break(segment);
        }
        ControlFlow::Continue(())
    });
    match found_again {
        ControlFlow::Continue(()) => Ok(()),
        ControlFlow::Break(segment) => Err(fail(format!(
            "the record holds several messages with such a {}; make each a record with --each message (records.each), or take them all with segs",
            tag_of(segment)
        ))),
    }
}

/// Calls `visit` with the items of a list and all segments below them, in document order.
pub fn visit_all<'v, 'a, B>(
    list: &'v [Value<'a>],
    visit: &mut impl FnMut(&'v Value<'a>) -> ControlFlow<B>,
) -> ControlFlow<B> {
    budget::descend();
    budget::spend(list.len());
    for segment in list {
        visit(segment)?;
        if let Some(children) = children_of(segment) {
            visit_all(children, visit)?;
        }
    }
    ControlFlow::Continue(())
}

fn items_of<'v, 'a>(input: &'v Value<'a>) -> &'v [Value<'a>] {
    list_of(input).and_then(Value::as_array).unwrap_or_default()
}

fn first_segment<'a>(run: &Context<'a>, input: &Value<'a>, arguments: &[Value<'a>]) -> Outcome<'a> {
    let wanted = Wanted::new(run, arguments);
    let Some(list) = list_of(input) else { return Ok(Value::Null) };
    remembered(run, SearchKind::FirstSegment, list, arguments, || {
        let segments = list.as_array().unwrap_or_default();
        check_one_message(segments, wanted)?;
        let found = visit_all(segments, &mut |segment| {
            if wanted.matches(segment) {
                ControlFlow::Break(segment)
            } else {
                ControlFlow::Continue(())
            }
        });
        Ok(found.break_value().cloned().unwrap_or_default())
    })
}

fn each_segment<'a>(
    run: &Context<'a>,
    input: &Value<'a>,
    arguments: &[Value<'a>],
    sink: Sink<'_, 'a>,
) -> Flow<'a> {
    let wanted = Wanted::new(run, arguments);
    let stopped: ControlFlow<Stop<'a>> = visit_all(items_of(input), &mut |segment| {
        if wanted.matches(segment)
            && let Err(stop) = sink(segment.clone())
        {
            return ControlFlow::Break(stop);
        }
        ControlFlow::Continue(())
    });
    match stopped {
        ControlFlow::Continue(()) => Ok(()),
        ControlFlow::Break(stop) => Err(stop),
    }
}
