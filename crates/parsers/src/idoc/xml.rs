//! Builds the same tree from an `IDOC` element as from a flat IDoc.
//!
//! An element is a segment if it stands directly in `IDOC`, has the attribute `SEGMENT`, or has
//! children. Any other is a field, which only its end tag shows.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::mem;
use std::sync::Arc;

use memchr::memmem;
use recordmill_core::{Code, InputFacts, JsonBuffer, quoted};
use recordmill_store::SwapSpace;

use crate::xml::{PendingText, RecordBuilder, TextContent, XmlFault, local_name};

#[derive(Default)]
struct OpenXmlSegment {
    has_children: bool,
    /// Fields that came after a child, and so are written after all children.
    late_fields: PendingText,
    /// The hashes of its fields' names, to find one that repeats.
    field_hashes: Vec<u64>,
}

#[derive(Default)]
pub struct XmlSegments {
    /// How many elements are open, `IDOC` included.
    depth: usize,
    /// The local name of the latest element.
    name: Vec<u8>,
    /// Whether that element may still turn out to be a field or a segment.
    is_undecided: bool,
    /// The text since the last tag.
    text: PendingText,
    /// Whether that text is more than blanks.
    has_text: bool,
    /// The record itself, then its open segments.
    open: Vec<OpenXmlSegment>,
    in_control: bool,
    /// The control record's fields, which are written when it closes.
    envelope: PendingText,
    idoc_type: JsonBuffer,
    ignored_attribute: JsonBuffer,
    /// The marks of the latest name and of the text since, in a reading that wants them.
    name_mark: Vec<u8>,
    text_marks: Vec<u8>,
    /// Where the latest segment's tag begins in the record's text.
    tag_start: usize,
}

impl XmlSegments {
    const MAX_FIELDS: usize = 2000;

    /// Starts the record's text, once the control record has closed.
    fn begin_record(&mut self, record: &mut PendingText) {
        let out = &mut record.json;
        out.byte(b'{');
        if !self.idoc_type.is_empty() {
            out.raw(b"\"type\":\"");
            out.raw(self.idoc_type.as_bytes());
            out.raw(b"\",");
        }
        out.raw(b"\"envelope\":{");
        record.take_from(&mut self.envelope);
        record.json.raw(b"},\"segments\":[");
        self.open = vec![OpenXmlSegment::default()];
    }

    /// Starts the segment `self.name`, under the innermost open one.
    fn begin_segment(&mut self, out: &mut JsonBuffer) -> Result<(), XmlFault> {
        let is_top = self.open.len() == 1;
        let parent = match self.open.last_mut() {
            Some(parent) if !self.in_control => parent,
            _ => {
                return Err(XmlFault::new(
                    Code::IdocBadSegment,
                    "the control record holds a segment",
                ));
            }
        };
        if parent.has_children {
            out.byte(b',');
        } else if !is_top {
            out.raw(b",\"segments\":[");
        }
        parent.has_children = true;
        out.raw(b"{\"tag\":");
        self.tag_start = out.len();
        out.raw(&mem::take(&mut self.name_mark));
        out.string(&self.name);
        self.open.push(OpenXmlSegment::default());
        self.is_undecided = false;
        Ok(())
    }

    /// Writes the field `self.name` with `self.text`, unless that is blank.
    fn write_field(&mut self, out: &mut PendingText) -> Result<(), XmlFault> {
        if !self.has_text {
            return Ok(());
        }
        let Some(open) = self.open.last_mut() else { return Ok(()) };
        let mut hasher = DefaultHasher::new();
        self.name.hash(&mut hasher);
        let hash = hasher.finish();
        let is_taken =
            open.field_hashes.contains(&hash) || matches!(&self.name[..], b"tag" | b"segments");
        if is_taken || open.field_hashes.len() >= Self::MAX_FIELDS {
            let what =
                if is_taken { "is there twice" } else { "is one more than a segment can have" };
            return Err(XmlFault::new(
                Code::IdocBadSegment,
                format!("the field {} {what}", quoted(&self.name)),
            ));
        }
        open.field_hashes.push(hash);
        let out = if self.in_control {
            &mut self.envelope
        } else if open.has_children {
            &mut open.late_fields
        } else {
            out
        };
        if self.in_control && self.name == b"IDOCTYP" {
            self.idoc_type.raw(self.text.json.as_bytes().trim_ascii());
        }
        let begins_envelope = self.in_control && open.field_hashes.len() == 1;
        if !begins_envelope {
            out.json.byte(b',');
        }
        out.json.key(&self.name);
        out.json.raw(&self.text_marks);
        out.json.byte(b'"');
        out.take_from(&mut self.text);
        out.json.byte(b'"');
        Ok(())
    }

    /// Drops the blanks since the last tag. Other text can stand only in a field.
    fn refuse_text(&mut self) -> Result<(), XmlFault> {
        if mem::take(&mut self.has_text) {
            let message =
                format!("the text {} stands in no field", quoted(self.text.json.as_bytes()));
            return Err(XmlFault::new(Code::IdocBadSegment, message));
        }
        self.text.clear();
        self.text_marks.clear();
        Ok(())
    }
}

impl RecordBuilder for XmlSegments {
    const RECORD_ELEMENT: Option<&'static str> = Some("IDOC");

    fn fresh(&self) -> Self {
        Self::default()
    }

    fn reset(&mut self) {
        *self = Self::default();
    }

    fn open(&mut self, name: &[u8], out: &mut PendingText) -> Result<(), XmlFault> {
        self.refuse_text()?;
        if self.is_undecided {
            self.begin_segment(&mut out.json)?;
        }
        self.depth += 1;
        self.name_mark.clear();
        local_name(name).clone_into(&mut self.name);
        match self.depth {
            1 => Ok(()),
            2 if self.open.is_empty() && self.name.starts_with(b"EDI_DC") => {
                self.in_control = true;
                self.open = vec![OpenXmlSegment::default()];
                Ok(())
            }
            2 if self.open.is_empty() => {
                let message =
                    format!("the IDOC begins with {}, not with its control record", quoted(name));
                Err(XmlFault::new(Code::IdocNoControl, message))
            }
            2 if self.name.starts_with(b"EDI_DC") => {
                Err(XmlFault::new(Code::IdocBadSegment, "the IDOC has a second control record"))
            }
            2 => self.begin_segment(&mut out.json),
            _ => {
                self.is_undecided = true;
                Ok(())
            }
        }
    }

    fn attribute(
        &mut self,
        name: &[u8],
        out: &mut PendingText,
    ) -> Result<&mut JsonBuffer, XmlFault> {
        if name == b"SEGMENT" && self.is_undecided {
            self.begin_segment(&mut out.json)?;
        }
        self.ignored_attribute.clear();
        Ok(&mut self.ignored_attribute)
    }

    fn end_attribute(&mut self) {}

    fn text(&mut self, content: TextContent) -> &mut JsonBuffer {
        self.has_text |= content == TextContent::Significant;
        &mut self.text.json
    }

    fn mark_name(&mut self, mark: &[u8], out: &mut PendingText) {
        // An element directly in `IDOC` has been written as a segment already.
        if self.depth == 2 && !self.in_control {
            out.json.insert(self.tag_start, mark);
        } else {
            self.name_mark = mark.into();
        }
    }

    fn mark_text(&mut self, mark: &[u8]) {
        self.text_marks.extend(mark);
    }

    fn close(&mut self, out: &mut PendingText) -> Result<(), XmlFault> {
        self.depth -= 1;
        if mem::take(&mut self.is_undecided) {
            self.write_field(out)?;
            self.has_text = false;
            return self.refuse_text();
        }
        self.refuse_text()?;
        if mem::take(&mut self.in_control) {
            self.begin_record(out);
            return Ok(());
        }
        let mut open = self
            .open
            .pop()
            .ok_or_else(|| XmlFault::new(Code::IdocNoControl, "the IDOC is empty"))?;
        if open.has_children || self.depth == 0 {
            out.json.byte(b']');
        }
        out.take_from(&mut open.late_fields);
        out.json.byte(b'}');
        Ok(())
    }

    fn spill(&mut self, space: &Arc<SwapSpace>) {
        for open in &mut self.open {
            open.late_fields.spill(space);
        }
        self.text.spill(space);
        self.envelope.spill(space);
    }

    fn count(start: &[u8], facts: &mut InputFacts) {
        let field = |start_tag: &str| {
            let Some(at) = memmem::find(start, start_tag.as_bytes()) else {
                return String::new().into();
            };
            let rest = &start[at + start_tag.len()..];
            let len = memchr::memchr(b'<', rest).unwrap_or(rest.len());
            String::from_utf8_lossy(rest[..len].trim_ascii())
        };
        facts.types.add(&field("<IDOCTYP>"), 1);
        facts.add_partners(&field("<SNDPRN>"), &field("<RCVPRN>"));
    }
}
