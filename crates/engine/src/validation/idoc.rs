//! Checks an IDoc's tree against its definitions, whether it came flat or as XML.

use recordmill_core::{Code, JsonCursor, counted, quoted};
use recordmill_definitions::idoc::{IdocDefinitions, Placement};

use crate::read::Rejection;

const MOST_FAULTS: usize = 1000;

pub fn check(mut pull: JsonCursor<'_>, definitions: &IdocDefinitions) -> Vec<Rejection> {
    let mut checker = Checker {
        definitions,
        positions: definitions.placements(b""),
        number: 0,
        faults: Vec::new(),
    };
    pull.value();
    while let Some((key, value)) = pull.member() {
        match pull.text(key) {
            b"type" => checker.positions = definitions.placements(pull.text(value)),
            b"segments" if checker.positions.is_empty() => {
                checker.tell(
                    Code::SchemaUnknownMessage,
                    "no definition is for this IDoc's type".into(),
                );
                break;
            }
            b"segments" => checker.children(&mut pull, Some(None)),
            _ if value.is_container() => _ = pull.whole(value, usize::MAX),
            _ => {}
        }
    }
    checker.faults
}

struct Checker<'a> {
    definitions: &'a IdocDefinitions,
    positions: &'a [Placement],
    number: u64,
    faults: Vec<Rejection>,
}

impl Checker<'_> {
    fn tell(&mut self, code: Code, message: String) {
        if self.faults.len() < MOST_FAULTS {
            self.faults.push(Rejection { code, message: message.into() });
        }
    }

    /// `parent` is absent under a segment that is not known, and holds nothing at the top.
    fn children(&mut self, pull: &mut JsonCursor<'_>, parent: Option<Option<usize>>) {
        let (definitions, positions) = (self.definitions, self.positions);
        let own: Vec<_> =
            positions.iter().filter(|position| Some(position.parent) == parent).collect();
        let (mut counts, mut cursor) = (vec![0; own.len()], 0);
        while let Some((_, tag)) = pull.value().and_then(|_| pull.member()) {
            self.number += 1;
            let (known, name) = (
                definitions.find(pull.text(tag)),
                format!("{} (segment {})", String::from_utf8_lossy(pull.text(tag)), self.number),
            );
            match own.iter().position(|position| Some(position.segment) == known) {
                None if known.is_none() => self.tell(
                    Code::SchemaUnknownSegment,
                    format!("{name} is no segment of this IDoc type"),
                ),
                None if parent.is_some() => self.tell(
                    Code::SchemaUnexpectedSegment,
                    format!("{name} belongs under another parent"),
                ),
                None => {}
                Some(at) => {
                    if at < cursor {
                        self.tell(
                            Code::SchemaOutOfOrder,
                            format!("{name} belongs before the segments above it"),
                        );
                    }
                    if counts[at] == own[at].max {
                        self.tell(
                            Code::SchemaTooManySegments,
                            format!("{name} may stand only {} here", counted(own[at].max, "time")),
                        );
                    }
                    (cursor, counts[at]) = (at.max(cursor), counts[at] + 1);
                }
            }
            self.segment(pull, known, &name);
            pull.release();
        }
        for (position, _) in
            own.iter().zip(counts).filter(|(position, count)| *count < position.min)
        {
            self.tell(
                Code::SchemaMissingSegment,
                format!(
                    "{} is required, and missing up to segment {}",
                    definitions.segments[position.segment].segment_type, self.number
                ),
            );
        }
    }

    fn segment(&mut self, pull: &mut JsonCursor<'_>, known: Option<usize>, name: &str) {
        let (definition, mut has_children) =
            (known.map(|known| &self.definitions.segments[known]), false);
        while let Some((key, value)) = pull.member() {
            has_children |= value.is_container();
            if value.is_container() {
                self.children(pull, known.map(Some));
                continue;
            }
            let (Some(definition), key, text) =
                (definition, pull.text(key), String::from_utf8_lossy(pull.text(value)))
            else {
                continue;
            };
            match definition.fields.iter().find(|field| field.name.as_bytes() == key) {
                None if key == b"data" => {}
                None => self
                    .tell(Code::SchemaExtraElement, format!("{name} has no field {}", quoted(key))),
                Some(field) if text.chars().count() > field.end - field.start => {
                    self.tell(
                        Code::SchemaTooLong,
                        format!(
                            "{} in {} ({}) of {name} may have {} characters",
                            quoted(&*text),
                            field.name,
                            field.text,
                            field.end - field.start
                        ),
                    );
                }
                Some(_) => {}
            }
        }
        if !has_children {
            self.children(&mut JsonCursor::new(b"]"), known.map(Some));
        }
    }
}
