//! IDocs as XML: an `IDOC` element for each record, under a root that is named after the first.
//!
//! SAP's schemas make each segment a sequence, so fields are sorted into their defined order.

use std::io::{self, Write};
use std::sync::Arc;

use recordmill_core::{Charset, PaddedSlice, quoted};
use recordmill_definitions::idoc::{CONTROL_FIELDS, IdocDefinitions};

use super::control::{control_fields, unknown_control_field};
use crate::dates::{Dialect, MappedDates};
use crate::error::Refusal;
use crate::frames::{FrameKind, Frames};
use crate::options::{EnvelopeDefault, WriterOptions};
use crate::segments::{Fields, OwnedField, SegmentVisitor, SegmentWalker, refuse_extra_fields};
use crate::traits::{Document, DocumentStart, Encoder, Writer};
use crate::xml::{declaration, is_simple_name, push_local_name, push_text_element, write_markup};

/// A frame with all or part of an `IDOC` element.
const ELEMENTS: FrameKind = FrameKind::new(0);
/// A frame with the name that the root gets if the next IDoc is the document's first.
const ROOT_NAME: FrameKind = FrameKind::new(1);

/// The root's name if no IDoc gives one.
const DEFAULT_ROOT: &[u8] = b"IDOCS";

#[derive(Clone)]
pub(crate) struct XmlIdocWriter {
    definitions: Option<Arc<IdocDefinitions>>,
    defaults: Vec<EnvelopeDefault>,
    dates: Option<MappedDates>,
    charset: Charset,
}

impl XmlIdocWriter {
    pub fn new(options: &WriterOptions<'_>) -> Self {
        Self {
            definitions: options.definitions.and_then(|definitions| definitions.idoc.cloned()),
            defaults: options.envelope_defaults(),
            dates: MappedDates::new(Dialect::Idoc, options),
            charset: options.charset(),
        }
    }
}

impl Writer for XmlIdocWriter {
    fn encoder(&self) -> Box<dyn Encoder> {
        let encoder = XmlIdocEncoder { writer: self.clone(), open: OpenSegments::default() };
        Box::new(SegmentWalker::new(encoder).with_dates(self.dates.clone()))
    }

    fn document(&self, start: DocumentStart<'_>) -> io::Result<Box<dyn Document>> {
        start.forbid_appending()?;
        let root_name = start.saved_state()?.flatten();
        Ok(Box::new(XmlIdocDocument { charset: self.charset, root_name }))
    }
}

struct XmlIdocEncoder {
    writer: XmlIdocWriter,
    open: OpenSegments,
}

impl SegmentVisitor for XmlIdocEncoder {
    fn begin_record(
        &mut self,
        record_type: &[u8],
        envelope: Fields<'_>,
        out: &mut Frames,
    ) -> Result<(), Refusal> {
        let rank = |name| field_rank(CONTROL_FIELDS.iter().map(|field| field.0), name);
        let mut fields = control_fields(record_type, envelope, &self.writer.defaults);
        fields.sort_by_cached_key(|field| rank(field.name));
        if let Some(last) = fields.last()
            && rank(last.name) == UNDEFINED_FIELD
        {
            return Err(unknown_control_field(last.name));
        }

        // An extension's name goes before that of the basic type.
        let find = |name: &[u8]| fields.iter().find(|field| field.name == name);
        let type_field = find(b"CIMTYP").or_else(|| find(b"IDOCTYP"));
        out.open(ROOT_NAME);
        push_sap_name(type_field.map_or(DEFAULT_ROOT, |field| field.value), &mut out.bytes);
        out.close();

        out.open(ELEMENTS);
        out.bytes.extend_from_slice(b"<IDOC BEGIN=\"1\">\n");
        self.open.clear();
        let fields = fields.into_iter().map(|field| (field.name.into(), field.value.into()));
        self.open.begin(b"EDI_DC40", fields, &mut out.bytes)
    }

    fn segment(
        &mut self,
        depth: usize,
        tag: &[u8],
        fields: Fields<'_>,
        out: &mut Frames,
    ) -> Result<(), Refusal> {
        self.open.end_from(depth, &mut out.bytes);
        out.split_if_long(ELEMENTS);
        if out.warning.is_none() && fields.iter().any(|(name, _)| name == b"data") {
            out.warning = Some(format!(
                "{} has no named fields, so its text stands in <data>; read it with --schema",
                quoted(tag)
            ));
        }
        let definitions = self.writer.definitions.as_deref();
        let Some(definition) = definitions.and_then(|all| Some(&all.segments[all.find(tag)?]))
        else {
            return self.open.begin(tag, fields.padded(), &mut out.bytes);
        };
        let mut fields: Vec<_> = fields.padded().collect();
        fields.sort_by_cached_key(|(name, _)| {
            field_rank(definition.fields.iter().map(|field| &field.name[..]), name.bytes())
        });
        self.open.begin(definition.segment_type.as_bytes(), fields.into_iter(), &mut out.bytes)
    }

    fn end_record(&mut self, extra_fields: &[OwnedField], out: &mut Frames) -> Result<(), Refusal> {
        self.open.end_from(0, &mut out.bytes);
        out.bytes.extend_from_slice(b"</IDOC>\n");
        out.close();
        refuse_extra_fields(extra_fields)
    }
}

/// The segments whose end tags are still to be written, outermost first.
#[derive(Default)]
struct OpenSegments {
    /// Their element names, one after the other.
    names: Vec<u8>,
    name_starts: Vec<usize>,
}

impl OpenSegments {
    fn clear(&mut self) {
        self.names.clear();
        self.name_starts.clear();
    }

    /// Adds a segment's start tag, and an element for each of its fields that has a value.
    fn begin<'a>(
        &mut self,
        tag: &[u8],
        fields: impl Iterator<Item = (PaddedSlice<'a>, PaddedSlice<'a>)>,
        out: &mut Vec<u8>,
    ) -> Result<(), Refusal> {
        let name_start = self.names.len();
        push_sap_name(tag, &mut self.names);
        self.name_starts.push(name_start);
        out.push(b'<');
        out.extend_from_slice(&self.names[name_start..]);
        out.extend_from_slice(b" SEGMENT=\"1\">");
        for (name, value) in fields.filter(|(_, value)| !value.bytes().is_empty()) {
            if is_simple_name(name) {
                push_text_element(name, value, out)?;
            } else {
                let mut valid_name = Vec::new();
                push_sap_name(name.bytes(), &mut valid_name);
                push_text_element(valid_name[..].into(), value, out)?;
            }
        }
        Ok(())
    }

    /// Adds the end tags of the segments from `depth` inward, and a line end.
    fn end_from(&mut self, depth: usize, out: &mut Vec<u8>) {
        for name_start in self.name_starts.drain(depth..).rev() {
            out.extend_from_slice(b"</");
            out.extend_from_slice(&self.names[name_start..]);
            out.push(b'>');
            self.names.truncate(name_start);
        }
        out.push(b'\n');
    }
}

/// The rank of a field that is not defined, which sorts after all others.
const UNDEFINED_FIELD: usize = usize::MAX;

/// The index of `name` among the defined fields, or [`UNDEFINED_FIELD`].
fn field_rank<'a>(mut defined_names: impl Iterator<Item = &'a str>, name: &[u8]) -> usize {
    defined_names.position(|defined| defined.as_bytes() == name).unwrap_or(UNDEFINED_FIELD)
}

/// Adds a valid XML name. SAP writes each slash of a namespace as `_-`.
fn push_sap_name(name: &[u8], out: &mut Vec<u8>) {
    if name.contains(&b'/') {
        push_local_name(String::from_utf8_lossy(name).replace('/', "_-").as_bytes(), out);
    } else {
        push_local_name(name, out);
    }
}

struct XmlIdocDocument {
    charset: Charset,
    /// Set once the root's start tag has been written. This is the saved state.
    root_name: Option<String>,
}

impl XmlIdocDocument {
    /// Writes the declaration and the root's start tag, unless that has been done.
    fn begin(&mut self, root_name: &[u8], out: &mut dyn Write) -> io::Result<()> {
        if self.root_name.is_some() {
            return Ok(());
        }
        let root_name = self.root_name.insert(String::from_utf8_lossy(root_name).into());
        let start = format!("{}<{root_name}>\n", declaration(self.charset));
        write_markup(self.charset, start.as_bytes(), out)
    }
}

impl Document for XmlIdocDocument {
    fn write_frame(
        &mut self,
        kind: FrameKind,
        frame: &[u8],
        out: &mut dyn Write,
    ) -> io::Result<()> {
        if kind == ROOT_NAME {
            self.begin(frame, out)
        } else {
            write_markup(self.charset, frame, out)
        }
    }

    fn save(&mut self, _: &mut dyn Write) -> io::Result<String> {
        Ok(serde_json::to_string(&self.root_name)?)
    }

    fn finish(&mut self, out: &mut dyn Write) -> io::Result<()> {
        self.begin(DEFAULT_ROOT, out)?;
        let end_tag = format!("</{}>\n", self.root_name.as_deref().unwrap_or_default());
        write_markup(self.charset, end_tag.as_bytes(), out)
    }
}
