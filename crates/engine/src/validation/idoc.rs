//! Checks an IDoc's tree against its definitions, whether it came flat or as XML.

use recordmill_core::{Code, JsonCursor, counted, quoted};
use recordmill_definitions::idoc::{IdocDefinitions, Placement};

use crate::read::Rejection;

/// The most faults that are kept for one IDoc.
const MAX_FAULTS: usize = 1000;

/// Returns the faults of one IDoc's record.
pub(super) fn check(mut record: JsonCursor<'_>, definitions: &IdocDefinitions) -> Vec<Rejection> {
    let mut checker = TreeChecker {
        definitions,
        placements: definitions.placements(b""),
        segment_count: 0,
        faults: Vec::new(),
    };
    record.value();
    while let Some((key, value)) = record.member() {
        match record.text(key) {
            b"type" => checker.placements = definitions.placements(record.text(value)),
            b"segments" if checker.placements.is_empty() && definitions.unplaced.is_empty() => {
                checker.raise(
                    Code::SchemaUnknownMessage,
                    "no definition is for this IDoc's type".into(),
                );
                break;
            }
            b"segments" => checker.check_list(&mut record, ListParent::Root),
            _ if value.is_container() => {
                // This skips the envelope.
                record.read_container(value, usize::MAX);
            }
            _ => {}
        }
    }
    checker.faults
}

/// What a list of segments stands under.
#[derive(Clone, Copy, PartialEq, Eq)]
enum ListParent {
    Root,
    /// The segment with this index in the definitions.
    Known(usize),
    /// A segment that has no definition, so that its children have no right or wrong place.
    Unknown,
}

/// The segments that may stand in one list, and how often each has come.
struct ListState<'a> {
    parent: ListParent,
    /// In their prescribed order.
    allowed: Vec<AllowedSegment<'a>>,
    /// The furthest index in `allowed` that has come.
    furthest: usize,
}

struct AllowedSegment<'a> {
    placement: &'a Placement,
    count: u64,
}

struct TreeChecker<'a> {
    definitions: &'a IdocDefinitions,
    /// Where the IDoc's type has each segment.
    placements: &'a [Placement],
    /// The segments so far, by which messages name a place.
    segment_count: u64,
    faults: Vec<Rejection>,
}

impl<'a> TreeChecker<'a> {
    fn raise(&mut self, code: Code, message: String) {
        if self.faults.len() < MAX_FAULTS {
            self.faults.push(Rejection::new(code, message));
        }
    }

    fn begin_list(&self, parent: ListParent) -> ListState<'a> {
        let mut allowed = Vec::new();
        for placement in self.placements {
            if placement.parent.map_or(ListParent::Root, ListParent::Known) == parent {
                allowed.push(AllowedSegment { placement, count: 0 });
            }
        }
        ListState { parent, allowed, furthest: 0 }
    }

    /// Checks the list of segments that `record` has just entered.
    fn check_list(&mut self, record: &mut JsonCursor<'_>, parent: ListParent) {
        let mut list = self.begin_list(parent);
        // A segment's first member is its tag.
        while record.value().is_some()
            && let Some((_, tag)) = record.member()
        {
            self.segment_count += 1;
            let tag = record.text(tag);
            let segment = self.definitions.find(tag);
            let name = format!("{} (segment {})", String::from_utf8_lossy(tag), self.segment_count);
            self.check_placement(&mut list, segment, &name);
            self.check_segment(record, segment, &name);
            record.release();
        }
        self.end_list(&list);
    }

    fn check_placement(&mut self, list: &mut ListState<'_>, segment: Option<usize>, name: &str) {
        let Some(segment) = segment else {
            return self.raise(
                Code::SchemaUnknownSegment,
                format!("{name} is no segment of this IDoc type"),
            );
        };
        let Some(index) =
            list.allowed.iter().position(|allowed| allowed.placement.segment == segment)
        else {
            if list.parent != ListParent::Unknown && !self.definitions.unplaced.contains(&segment) {
                self.raise(
                    Code::SchemaUnexpectedSegment,
                    format!("{name} belongs under another parent"),
                );
            }
            return;
        };
        if index < list.furthest {
            self.raise(
                Code::SchemaOutOfOrder,
                format!("{name} belongs before the segments above it"),
            );
        }
        list.furthest = list.furthest.max(index);

        // Only the first segment too many is reported.
        let AllowedSegment { placement, count } = &mut list.allowed[index];
        if *count == placement.max {
            let times = counted(placement.max, "time");
            self.raise(Code::SchemaTooManySegments, format!("{name} may stand only {times} here"));
        }
        *count += 1;
    }

    fn end_list(&mut self, list: &ListState<'_>) {
        for AllowedSegment { placement, count } in &list.allowed {
            if *count < placement.min {
                let segment_type = &self.definitions.segments[placement.segment].segment_type;
                let message = format!(
                    "{segment_type} is required, and missing up to segment {}",
                    self.segment_count
                );
                self.raise(Code::SchemaMissingSegment, message);
            }
        }
    }

    /// Checks the fields and the children of the segment whose tag has just been read.
    fn check_segment(&mut self, record: &mut JsonCursor<'_>, segment: Option<usize>, name: &str) {
        let as_parent = segment.map_or(ListParent::Unknown, ListParent::Known);
        let mut has_children = false;
        while let Some((key, value)) = record.member() {
            if value.is_container() {
                has_children = true;
                self.check_list(record, as_parent);
            } else if let Some(segment) = segment {
                self.check_field(segment, record.text(key), record.text(value), name);
            }
        }
        if !has_children {
            // Any child that is required is missing.
            self.end_list(&self.begin_list(as_parent));
        }
    }

    fn check_field(&mut self, segment: usize, key: &[u8], value: &[u8], segment_name: &str) {
        let fields = &self.definitions.segments[segment].fields;
        let Some(field) = fields.iter().find(|field| field.name.as_bytes() == key) else {
            // `data` holds what a flat segment has beyond its fields.
            if key != b"data" {
                self.raise(
                    Code::SchemaExtraElement,
                    format!("{segment_name} has no field {}", quoted(key)),
                );
            }
            return;
        };
        let text = String::from_utf8_lossy(value);
        let width = field.end - field.start;
        if text.chars().count() > width {
            let message = format!(
                "{} in {} ({}) of {segment_name} may have {width} characters",
                quoted(&*text),
                field.name,
                field.text,
            );
            self.raise(Code::SchemaTooLong, message);
        }
    }
}
