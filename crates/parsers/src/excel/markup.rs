//! Reads the XML inside workbooks, by local names.

use std::io::{self, BufRead};

use quick_xml::escape::resolve_xml_entity;
use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion};

use super::damaged;

pub enum Piece {
    Start(Element),
    /// The local name of the element that ends.
    End(String),
    Text(String),
}

pub struct Element(BytesStart<'static>);

impl Element {
    pub fn name(&self) -> &str {
        self.0.local_name().into_inner()
    }

    pub fn attribute(&self, name: &str) -> Option<String> {
        let mut attributes = self.0.attributes();
        let mut sound = attributes.with_checks(false).map_while(Result::ok);
        let found = sound.find(|attribute| attribute.key.local_name().into_inner() == name)?;
        Some(found.normalized_value(XmlVersion::Implicit1_0).ok()?.into())
    }

    pub fn number(&self, name: &str) -> io::Result<Option<u32>> {
        let parse = |text: String| {
            text.trim().parse().map_err(|_| damaged(format!("{name} is `{text}`, and no number")))
        };
        self.attribute(name).map(parse).transpose()
    }
}

pub struct Markup<R> {
    reader: Reader<R>,
    buffer: Vec<u8>,
    depth: usize,
}

impl<R: BufRead> Markup<R> {
    const DEEPEST: usize = 1000;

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
    pub fn next(&mut self) -> io::Result<Option<Piece>> {
        loop {
            self.buffer.clear();
            let piece = match self.reader.read_event_into(&mut self.buffer).map_err(damaged)? {
                Event::Start(_) if self.depth >= Self::DEEPEST => {
                    return Err(damaged("its elements are nested too deeply"));
                }
                Event::Start(tag) => {
                    self.depth += 1;
                    Piece::Start(Element(tag.into_owned()))
                }
                Event::End(tag) => {
                    self.depth = self.depth.saturating_sub(1);
                    Piece::End(tag.local_name().into_inner().into())
                }
                Event::Text(text) => Piece::Text(text.xml10_content().into()),
                Event::CData(text) => Piece::Text(text.xml10_content().into()),
                Event::GeneralRef(reference) => {
                    let name = reference.xml10_content();
                    let character = reference.resolve_char_ref().map_err(damaged)?;
                    let text =
                        character.map(String::from).or(resolve_xml_entity(&name).map(String::from));
                    Piece::Text(text.ok_or_else(|| damaged(format!("&{name}; is not defined")))?)
                }
                Event::Eof if self.depth > 0 => return Err(damaged("its XML is cut off")),
                Event::Eof => return Ok(None),
                _ => continue,
            };
            return Ok(Some(piece));
        }
    }

    /// All text up to the end of the element that has just begun.
    pub fn text(&mut self) -> io::Result<String> {
        let depth = self.depth;
        let mut text = String::new();
        while self.depth >= depth {
            match self.next()? {
                Some(Piece::Text(piece)) => text += &piece,
                Some(_) => {}
                None => break,
            }
        }
        Ok(text)
    }
}
