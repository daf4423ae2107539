//! The names that definitions give to the segments and fields of one record.

use recordmill_definitions::edi::ElementPosition;
use recordmill_definitions::schema::{LoopWalker, Schemas, SegmentSchema, pack_tag};
use recordmill_parsers::ReadRules;

use recordmill_core::Format;

pub type Fields = Vec<(String, String)>;

pub struct Labels<'a> {
    rules: &'a ReadRules,
    format: Option<Format>,
    walker: LoopWalker,
    pub envelope: Fields,
}

impl<'a> Labels<'a> {
    pub fn new(rules: &'a ReadRules, format: Option<Format>) -> Self {
        Self { rules, format, walker: LoopWalker::default(), envelope: Fields::new() }
    }

    /// Takes the record's next segment. Gives its name, and one for each field. Those that are not known are empty.
    pub fn of(&mut self, tag: &str, fields: &[(String, String)]) -> (String, Vec<String>) {
        let (definition, idoc) = (self.follow(tag, fields), self.rules.idoc_definitions());
        let idoc = idoc.as_deref().and_then(|all| Some(&all.segments[all.find(tag.as_bytes())?]));
        let name = |(key, _): &(String, String)| {
            let edi = definition.and_then(|definition| {
                definition.field(ElementPosition::parse(key.strip_prefix(tag)?.as_bytes())?)
            });
            let idoc = idoc.and_then(|idoc| idoc.fields.iter().find(|field| field.name == *key));
            edi.map(|field| field.name.clone())
                .or(idoc.map(|field| field.text.clone()))
                .unwrap_or_default()
        };
        (
            definition.map(|definition| definition.name.clone()).unwrap_or_default(),
            fields.iter().map(name).collect(),
        )
    }

    /// Goes through the schema as reading has, to find the segment's own definition.
    fn follow(&mut self, tag: &str, fields: &[(String, String)]) -> Option<&'a SegmentSchema> {
        let format =
            self.format.filter(|format| matches!(format, Format::Edifact | Format::X12))?;
        let (service, Some(schemas)) = (Schemas::service(tag.as_bytes()), self.rules.edi_schemas())
        else {
            return Schemas::service(tag.as_bytes());
        };
        if tag == "GS" {
            self.envelope = fields.into();
        }
        let get = |key: &str| {
            fields
                .iter()
                .chain(&self.envelope)
                .find(|field| field.0 == key)
                .map_or("", |field| &field.1)
        };
        if service.is_none() && self.walker.is_walking() {
            let mut read = |at: ElementPosition, value: &mut Vec<u8>| {
                get(&format!("{tag}{}", at.suffix())).as_bytes().clone_into(value)
            };
            return self
                .walker
                .step(schemas, tag.as_bytes(), &mut read, &mut Vec::new())
                .definition
                .map(|number| &schemas.segments[number]);
        }
        let message = match format {
            Format::X12 => schemas.find(
                format,
                get("ST01"),
                if get("ST03").starts_with("00") { get("ST03") } else { get("GS08") },
            ),
            _ => schemas.find(
                format,
                get("UNH02"),
                &format!("{}.{}", get("UNH02_2"), get("UNH02_3")),
            ),
        };
        self.walker = LoopWalker::default();
        message.filter(|_| matches!(tag, "UNH" | "ST")).into_iter().for_each(|message| {
            self.walker.begin(schemas, message, self.rules.settings.limits.depth)
        });
        // A loop that is a record has no header before it. Its tags name it only where they have one meaning.
        service.or_else(|| {
            let mut fitting = schemas.messages[message?]
                .nodes
                .iter()
                .filter(|node| node.tag == pack_tag(tag.as_bytes()))
                .map(|node| node.segment);
            fitting
                .next()
                .filter(|&first| fitting.all(|other| other == first))
                .map(|number| &schemas.segments[number])
        })
    }
}
