//! Reads the XML inside workbooks. Elements and attributes are known by their local names.

use std::io::BufRead;

use quick_xml::escape::resolve_xml_entity;
use quick_xml::events::{BytesRef, BytesStart, Event};
use quick_xml::{Reader, XmlVersion};

use super::error::{Damage, WorkbookResult, damaged};

const MAX_DEPTH: usize = 1000;

/// An empty element gives a start and an end. Comments and declarations give nothing.
pub enum XmlEvent {
    Start(StartTag),
    /// The local name of the element that ends.
    End(String),
    Text(String),
}

pub struct StartTag(BytesStart<'static>);

impl StartTag {
    pub fn name(&self) -> &str {
        self.0.local_name().into_inner()
    }

    /// The attributes after a malformed one are not found.
    pub fn attribute(&self, name: &str) -> Option<String> {
        let mut attributes = self.0.attributes();
        let mut well_formed = attributes.with_checks(false).map_while(Result::ok);
        let found =
            well_formed.find(|attribute| attribute.key.local_name().into_inner() == name)?;
        Some(found.normalized_value(XmlVersion::Implicit1_0).ok()?.into())
    }

    /// Whether an attribute of this name, in any namespace, has this value.
    pub fn has_attribute(&self, name: &str, value: &str) -> bool {
        let mut attributes = self.0.attributes();
        let mut well_formed = attributes.with_checks(false).map_while(Result::ok);
        well_formed.any(|found| found.key.local_name().into_inner() == name && found.value == value)
    }

    /// The value of an attribute that must be a whole number if it is present.
    pub fn number(&self, attribute: &'static str) -> WorkbookResult<Option<u32>> {
        let Some(text) = self.attribute(attribute) else { return Ok(None) };
        match text.trim().parse() {
            Ok(number) => Ok(Some(number)),
            Err(_) => Err(damaged(Damage::NotANumber { attribute, text })),
        }
    }
}

pub struct WorkbookXml<R> {
    reader: Reader<R>,
    buffer: Vec<u8>,
    /// The number of open elements.
    depth: usize,
}

impl<R: BufRead> WorkbookXml<R> {
    pub fn new(input: R) -> Self {
        let mut reader = Reader::from_reader(input);
        reader.config_mut().expand_empty_elements = true;
        reader.config_mut().allow_dangling_amp = true;
        Self { reader, buffer: Vec::new(), depth: 0 }
    }

    /// How many bytes have been read.
    pub fn position(&self) -> u64 {
        self.reader.buffer_position()
    }

    /// Gives nothing at the end of the input.
    pub fn next_event(&mut self) -> WorkbookResult<Option<XmlEvent>> {
        loop {
            self.buffer.clear();
            let event = match self.reader.read_event_into(&mut self.buffer).map_err(damaged)? {
                Event::Start(_) if self.depth >= MAX_DEPTH => {
                    return Err(damaged(Damage::NestedTooDeeply));
                }
                Event::Start(tag) => {
                    self.depth += 1;
                    XmlEvent::Start(StartTag(tag.into_owned()))
                }
                Event::End(tag) => {
                    self.depth = self.depth.saturating_sub(1);
                    XmlEvent::End(tag.local_name().into_inner().into())
                }
                Event::Text(text) => XmlEvent::Text(text.xml10_content().into()),
                Event::CData(text) => XmlEvent::Text(text.xml10_content().into()),
                Event::GeneralRef(reference) => XmlEvent::Text(resolve(&reference)?),
                Event::Eof if self.depth > 0 => return Err(damaged(Damage::XmlCutOff)),
                Event::Eof => return Ok(None),
                _ => continue,
            };
            return Ok(Some(event));
        }
    }

    /// Reads to the end of the element that has just begun, and gives all the text inside it.
    pub fn element_text(&mut self) -> WorkbookResult<String> {
        let depth = self.depth;
        let mut text = String::new();
        while self.depth >= depth {
            match self.next_event()? {
                Some(XmlEvent::Text(piece)) => text += &piece,
                Some(XmlEvent::Start(_) | XmlEvent::End(_)) => {}
                None => break,
            }
        }
        Ok(text)
    }
}

/// The text of a character reference, or of one of XML's own entities.
fn resolve(reference: &BytesRef<'_>) -> WorkbookResult<String> {
    if let Some(character) = reference.resolve_char_ref().map_err(damaged)? {
        return Ok(character.into());
    }
    let name = reference.xml10_content();
    match resolve_xml_entity(&name) {
        Some(text) => Ok(text.into()),
        None => Err(damaged(Damage::UndefinedEntity(name.into()))),
    }
}
