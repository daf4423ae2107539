//! Walks the JSON of a record, and tells the matcher of each segment or XML element.

use std::io;

use recordmill_core::{JsonCursor, JsonKind, JsonToken};

use crate::document::{DocumentKind, XML_DOCUMENTS};
use crate::expression::XML_TEXT;
use crate::matcher::{Fields, Matcher};
use crate::program::{NameId, Program, name_id};
use crate::row::{Row, RowOrigin, RowPlace, RowWriter};
use crate::simple_elements::SimpleElements;
use crate::table_set::TableSet;

/// Levels may have been moved under their parents, so the framer gives each its position under this key.
pub const POSITION_KEY: &[u8] = b"@";

const HL: NameId = u16::from_be_bytes(*b"HL") as NameId;
const CPS: NameId = u32::from_be_bytes(*b"\0CPS") as NameId;
const LIN: NameId = u32::from_be_bytes(*b"\0LIN") as NameId;
const UNS: NameId = u32::from_be_bytes(*b"\0UNS") as NameId;

/// An envelope has a limit in bytes, and so fewer elements than this.
const MAX_ENVELOPE_ELEMENTS: u64 = 1 << 30;

type RowSink<'a> = &'a mut dyn FnMut(Row<'_>) -> io::Result<()>;

/// Makes the rows of one record after the other.
#[derive(Default)]
pub struct RowMaker {
    matcher: Matcher,
    writer: RowWriter,
    fields: Vec<(NameId, JsonToken)>,
    simple_elements: SimpleElements,
}

impl RowMaker {
    /// Makes the rows of a message, or of a layout's record.
    pub fn read_segments(
        &mut self,
        tables: &TableSet,
        document: &str,
        mut record: JsonCursor<'_>,
        origin: &RowOrigin<'_>,
        sink: RowSink<'_>,
    ) -> io::Result<()> {
        let Some(mut walk) = self.walk(tables, document, origin, sink) else { return Ok(()) };
        let cursor = &mut record;
        walk.matcher.begin(walk.program);
        walk.fields.clear();
        walk.simple_elements.begin(cursor, &[]);
        cursor.value();
        while let Some((key, value)) = cursor.member() {
            match (cursor.text(key), value.kind) {
                (b"envelope", JsonKind::Object) => {
                    walk.read_fields(cursor);
                    walk.simple_elements.begin(cursor, walk.fields);
                }
                (b"segments", JsonKind::Array) => {
                    walk.matcher.capture(walk.program, Fields { cursor, list: walk.fields }, 1);
                    walk.read_list(cursor, 0)?;
                }
                _ => skip(cursor, value),
            }
        }
        walk.write_rows()
    }

    /// Begins an XML document with what precedes its records, and makes the rows that this holds.
    pub fn read_xml_envelope(
        &mut self,
        tables: &TableSet,
        document: &str,
        mut envelope: JsonCursor<'_>,
        origin: &RowOrigin<'_>,
        sink: RowSink<'_>,
    ) -> io::Result<()> {
        let Some(mut walk) = self.walk(tables, document, origin, sink) else { return Ok(()) };
        walk.matcher.begin(walk.program);
        walk.position = 1;
        if envelope.value().is_some() {
            walk.read_element_content(&mut envelope, None)?;
        }
        walk.write_rows()
    }

    /// Makes the rows of a record under the latest envelope.
    pub fn read_xml_record(
        &mut self,
        tables: &TableSet,
        document: &str,
        mut record: JsonCursor<'_>,
        origin: &RowOrigin<'_>,
        sink: RowSink<'_>,
    ) -> io::Result<()> {
        let Some(mut walk) = self.walk(tables, document, origin, sink) else { return Ok(()) };
        let Some((_, name)) = XML_DOCUMENTS.iter().find(|(known, _)| *known == document) else {
            return Ok(());
        };
        // The elements in a record share its position, and the document itself has the first.
        walk.position = origin.number + 1;
        walk.elements = MAX_ENVELOPE_ELEMENTS;
        match record.value() {
            Some(value) => walk.read_element(&mut record, name_id(name.as_bytes()), value),
            None => Ok(()),
        }
    }

    fn walk<'a>(
        &'a mut self,
        tables: &'a TableSet,
        document: &str,
        origin: &RowOrigin<'_>,
        sink: &'a mut dyn FnMut(Row<'_>) -> io::Result<()>,
    ) -> Option<Walk<'a>> {
        let program = tables.programs.get(document)?;
        let Self { matcher, writer, fields, simple_elements } = self;
        writer.set_origin(document, origin);
        Some(Walk {
            program,
            matcher,
            writer,
            fields,
            simple_elements,
            sink,
            position: 0,
            elements: 0,
        })
    }
}

struct Walk<'a> {
    program: &'a Program,
    matcher: &'a mut Matcher,
    writer: &'a mut RowWriter,
    /// Those of the segment that is being read.
    fields: &'a mut Vec<(NameId, JsonToken)>,
    simple_elements: &'a mut SimpleElements,
    sink: RowSink<'a>,
    position: u64,
    /// How many XML elements have been entered.
    elements: u64,
}

impl<'a> Walk<'a> {
    /// Reads the segments inside the one that is named `parent`.
    fn read_list(&mut self, cursor: &mut JsonCursor<'_>, parent: NameId) -> io::Result<()> {
        // In an HL, a LIN opens no loop, but the segments that follow it describe its item.
        let mut is_in_item = false;
        loop {
            self.skip_unwanted(cursor);
            if cursor.value().is_none() {
                break;
            }
            let Some((_, tag)) = cursor.member() else { continue };
            let name = name_id(cursor.text(tag));
            let is_level = name == HL || name == CPS;
            if is_in_item && (is_level || name == LIN) {
                is_in_item = false;
                self.leave()?;
            }
            // A level's rows come before those of the levels in it.
            if is_level && name == parent {
                self.write_rows()?;
            }
            let has_children = self.enter_segment(cursor, name);
            if has_children {
                self.read_list(cursor, name)?;
                cursor.member();
            } else if name == LIN && parent == HL {
                is_in_item = true;
                self.matcher.share_children_with_parent();
                continue;
            } else if name == UNS && parent == 0 {
                self.write_rows()?;
                self.matcher.leave_section_start();
                continue;
            }
            self.leave()?;
        }
        if is_in_item { self.leave() } else { Ok(()) }
    }

    /// The fast path. It passes over the next segments, as far as they have no children and nothing asks for them.
    #[inline]
    fn skip_unwanted(&mut self, cursor: &mut JsonCursor<'_>) {
        let text = cursor.unread();
        let mut len = 0;
        while let Some((name, fields)) = peek_tag(&text[len..])
            && self.wanted_scopes(name).is_none()
            && let Some(fields_len) = plain_fields_len(fields)
        {
            len = text.len() - fields.len() + fields_len;
            self.position += 1;
        }
        cursor.skip(len);
    }

    /// The scopes that a segment may open here. Returns nothing if its fields need not be read.
    #[inline]
    fn wanted_scopes(&self, name: NameId) -> Option<&'a [usize]> {
        let scopes = self.program.scopes_by_name.get(&name).map(Vec::as_slice);
        match scopes {
            // These are always read: an HL or a CPS has its position, and a LIN may begin an item.
            None | Some([]) if matches!(name, HL | CPS | LIN) => Some(&[]),
            Some([]) if !self.matcher.awaits(self.program, name) => None,
            _ => scopes,
        }
    }

    /// Reads a segment up to its children, and says whether it has any.
    #[inline]
    fn enter_segment(&mut self, cursor: &mut JsonCursor<'_>, name: NameId) -> bool {
        self.position += 1;
        let Some(scopes) = self.wanted_scopes(name) else {
            self.matcher.enter_unwanted();
            return skip_fields(cursor);
        };
        self.fields.clear();
        let has_children = self.read_fields(cursor);
        self.simple_elements.join(cursor, self.fields);
        if matches!(name, HL | CPS)
            && let Some(&(key, token)) = self.fields.last()
            && key == name_id(POSITION_KEY)
            && let Ok(Ok(position)) = str::from_utf8(cursor.text(token)).map(str::parse)
        {
            self.position = position;
        }
        let fields = Fields { cursor, list: self.fields };
        self.matcher.enter(self.program, name, scopes, fields, self.position);
        cursor.release();
        has_children
    }

    /// Reads an object's plain members. Returns `true` if it has stopped at `segments`.
    #[inline]
    fn read_fields(&mut self, cursor: &mut JsonCursor<'_>) -> bool {
        while let Some((key, value)) = cursor.member() {
            if !value.is_container() {
                self.simple_elements.note(cursor, key, value, self.fields);
                self.fields.push((name_id(cursor.text(key)), value));
            } else if cursor.text(key) == b"segments" {
                return true;
            } else {
                skip(cursor, value);
            }
        }
        false
    }

    fn read_element(
        &mut self,
        cursor: &mut JsonCursor<'_>,
        name: NameId,
        value: JsonToken,
    ) -> io::Result<()> {
        self.fields.clear();
        match value.kind {
            JsonKind::Array => {
                while let Some(item) = cursor.value() {
                    self.read_element(cursor, name, item)?;
                }
                return Ok(());
            }
            JsonKind::Object => self.read_element_content(cursor, Some(name))?,
            _ => {
                self.fields.push((name_id(XML_TEXT.as_bytes()), value));
                self.enter_element(cursor, Some(name));
            }
        }
        self.leave()
    }

    /// Enters an element once its attributes and text are read, and reads the elements in it.
    /// The document has no name, and has been entered.
    fn read_element_content(
        &mut self,
        cursor: &mut JsonCursor<'_>,
        name: Option<NameId>,
    ) -> io::Result<()> {
        self.fields.clear();
        let mut is_entered = false;
        while let Some((key, value)) = cursor.member() {
            let key = cursor.text(key);
            if matches!(key, [b'@' | b'#', ..]) && !value.is_container() {
                self.fields.push((name_id(key), value));
                continue;
            }
            let child = name_id(key.rsplit(|&byte| byte == b':').next().unwrap_or(key));
            if !is_entered {
                is_entered = true;
                self.enter_element(cursor, name);
            }
            self.read_element(cursor, child, value)?;
            cursor.release();
        }
        if !is_entered {
            self.enter_element(cursor, name);
        }
        Ok(())
    }

    fn enter_element(&mut self, cursor: &JsonCursor<'_>, name: Option<NameId>) {
        self.elements += 1;
        let fields = Fields { cursor, list: self.fields };
        let Some(name) = name else {
            return self.matcher.capture(self.program, fields, self.position);
        };
        match self.program.scopes_by_name.get(&name) {
            Some(scopes) => self.matcher.enter(self.program, name, scopes, fields, self.position),
            None => self.matcher.enter_unwanted(),
        }
    }

    #[inline]
    fn leave(&mut self) -> io::Result<()> {
        self.write_rows()?;
        self.matcher.leave();
        Ok(())
    }

    /// Writes the rows of the innermost open loop, unless that has been done.
    #[inline]
    fn write_rows(&mut self) -> io::Result<()> {
        for index in self.matcher.first_own_instance()..self.matcher.instances.len() {
            let instance = &mut self.matcher.instances[index];
            if !instance.is_pending {
                continue;
            }
            instance.is_pending = false;
            let depth = instance.depth;
            let place = match self.program.kind {
                DocumentKind::Edi | DocumentKind::Layout => RowPlace::Segment(instance.position),
                DocumentKind::Xml => RowPlace::Element(self.elements),
            };
            for &source in &self.program.scopes[instance.scope].sources {
                let source = &self.program.sources[source];
                if let Some(row) = self.writer.write(source, self.matcher, depth, place) {
                    (self.sink)(row)?;
                }
            }
        }
        Ok(())
    }
}

/// The tag of the segment that `text` begins with, if it is as short as those of EDI, and the text after it.
#[inline(always)]
fn peek_tag(text: &[u8]) -> Option<(NameId, &[u8])> {
    match text.strip_prefix(b",").unwrap_or(text).strip_prefix(br#"{"tag":""#)? {
        [a, b, b'"', rest @ ..] => Some((name_id(&[*a, *b]), rest)),
        [a, b, c, b'"', rest @ ..] => Some((name_id(&[*a, *b, *c]), rest)),
        _ => None,
    }
}

/// The length of a segment's text up to and including its closing brace. Returns nothing if it has
/// children, or if a brace or bracket may stand inside a value.
#[inline(always)]
fn plain_fields_len(fields: &[u8]) -> Option<usize> {
    let end = memchr::memchr2(b'}', b'[', fields)?;
    match fields[..=end] {
        // Such a quote opens a value, or is part of one.
        [.., b':' | b'\\', b'"', b'}'] => None,
        [b'}'] | [.., b'"', b'}'] => Some(end + 1),
        _ => None,
    }
}

/// Passes over a segment's fields, and says whether its children follow.
#[inline]
fn skip_fields(cursor: &mut JsonCursor<'_>) -> bool {
    let mut has_children = false;
    while let Some((key, value)) = cursor.member() {
        if value.is_container() && cursor.text(key) == b"segments" {
            has_children = true;
            break;
        }
        skip(cursor, value);
    }
    cursor.release();
    has_children
}

#[inline]
fn skip(cursor: &mut JsonCursor<'_>, value: JsonToken) {
    if value.is_container() {
        cursor.read_container(value, usize::MAX);
    }
}
