//! The names that definitions give to the segments and fields of one record, for showing it to people.
//!
//! A tag can mean different things in different loops. So the segments must be given in the
//! record's order, and the schema is walked again as reading has walked it.

use recordmill_core::{Format, JsonCursor, JsonKind, JsonToken};
use recordmill_definitions::edi::ElementPosition;
use recordmill_definitions::schema::{LoopWalker, Schemas, SegmentSchema, pack_tag};
use recordmill_parsers::ReadRules;

/// The keys and values of a segment or an envelope.
pub type Fields = Vec<(String, String)>;

/// The names of one segment. A name that is not known is empty.
pub struct SegmentLabels {
    pub segment_name: String,
    /// One for each field.
    pub field_names: Vec<String>,
}

/// Names the segments of one record, one after the other.
pub struct Labels<'a> {
    rules: &'a ReadRules,
    format: Option<Format>,
    walker: LoopWalker,
    /// The fields of the record's envelope, which may say what version its message is of.
    pub envelope: Fields,
}

impl<'a> Labels<'a> {
    pub fn new(rules: &'a ReadRules, format: Option<Format>) -> Self {
        Self { rules, format, walker: LoopWalker::default(), envelope: Fields::new() }
    }

    /// Takes the record's next segment. Returns its name and those of its fields.
    pub fn next_segment(&mut self, tag: &str, fields: &[(String, String)]) -> SegmentLabels {
        let edi_segment = self.next_edi_segment(tag, fields);
        let idoc_definitions = self.rules.idoc_definitions();
        let idoc_segment = idoc_definitions.as_deref().and_then(|definitions| {
            definitions.find(tag.as_bytes()).map(|index| &definitions.segments[index])
        });

        let field_name = |key: &str| {
            if let Some(name) = edi_segment.and_then(|segment| element_name(segment, tag, key)) {
                return Some(name);
            }
            let field = idoc_segment?.fields.iter().find(|field| field.name == key)?;
            Some(field.text.clone())
        };
        let segment_name = edi_segment.map(|segment| segment.name.clone()).unwrap_or_default();
        let field_names =
            fields.iter().map(|(key, _)| field_name(key).unwrap_or_default()).collect();
        SegmentLabels { segment_name, field_names }
    }

    /// Moves on in the schema, and returns the definition of an EDIFACT or X12 segment.
    fn next_edi_segment(
        &mut self,
        tag: &str,
        fields: &[(String, String)],
    ) -> Option<&'a SegmentSchema> {
        let format =
            self.format.filter(|format| matches!(format, Format::Edifact | Format::X12))?;
        let service_segment = Schemas::service(tag.as_bytes());
        let Some(schemas) = self.rules.edi_schemas() else { return service_segment };
        if tag == "GS" {
            self.envelope = fields.into();
        }
        let values = FieldValues { segment: fields, envelope: &self.envelope };

        if service_segment.is_none() && self.walker.is_walking() {
            let mut read_element = |position: ElementPosition, value: &mut Vec<u8>| {
                values.get(&format!("{tag}{}", position.suffix())).as_bytes().clone_into(value);
            };
            let step =
                self.walker.step(schemas, tag.as_bytes(), &mut read_element, &mut Vec::new());
            return step.definition.map(|index| &schemas.segments[index]);
        }

        let message = find_message(schemas, format, |key| values.get(key));
        self.walker = LoopWalker::default();
        if matches!(tag, "UNH" | "ST")
            && let Some(message) = message
        {
            self.walker.begin(schemas, message, self.rules.settings.limits.depth);
        }
        // A loop that is a record has no header before it, so it cannot be walked.
        service_segment.or_else(|| only_definition(schemas, message?, tag))
    }
}

/// Looks a key up in a segment, and then in the envelope.
struct FieldValues<'a> {
    segment: &'a [(String, String)],
    envelope: &'a [(String, String)],
}

impl FieldValues<'_> {
    /// A value that is absent is empty.
    fn get(&self, wanted: &str) -> &str {
        let mut fields = self.segment.iter().chain(self.envelope);
        fields.find(|(key, _)| key == wanted).map_or("", |(_, value)| value)
    }
}

/// The index of the schema for a message's type and version. `field` gives the value of a key in
/// the message's header or envelope, or an empty text.
pub(crate) fn find_message<'a>(
    schemas: &Schemas,
    format: Format,
    field: impl Fn(&str) -> &'a str,
) -> Option<usize> {
    if format == Format::X12 {
        // ST03 overrules the group's version, unless it is some other reference.
        let own_version = field("ST03");
        let version = if own_version.starts_with("00") { own_version } else { field("GS08") };
        return schemas.find(format, field("ST01"), version);
    }
    let version = format!("{}.{}", field("UNH02_2"), field("UNH02_3"));
    schemas.find(format, field("UNH02"), &version)
}

/// The definition of a tag that has the same one throughout the message.
fn only_definition<'a>(
    schemas: &'a Schemas,
    message: usize,
    tag: &str,
) -> Option<&'a SegmentSchema> {
    let tag = pack_tag(tag.as_bytes());
    let mut nodes = schemas.messages[message].nodes.iter().filter(|node| node.tag == tag);
    let first = nodes.next()?.segment;
    if nodes.all(|node| node.segment == first) { Some(&schemas.segments[first]) } else { None }
}

/// `key` is the tag and a position, such as `NAD02_1`.
fn element_name(segment: &SegmentSchema, tag: &str, key: &str) -> Option<String> {
    let position = ElementPosition::parse(key.strip_prefix(tag)?.as_bytes())?;
    Some(segment.field(position)?.name.clone())
}

/// An object's next member with its key, or an array's next item with a key such as `[1]`.
///
/// `container` is what the cursor stands in, and `number` counts its children from 1.
pub fn next_child(
    cursor: &mut JsonCursor<'_>,
    container: JsonKind,
    number: u64,
) -> Option<(String, JsonToken)> {
    if container == JsonKind::Object {
        let (key, value) = cursor.member()?;
        Some((String::from_utf8_lossy(cursor.text(key)).into(), value))
    } else {
        Some((format!("[{number}]"), cursor.value()?))
    }
}
