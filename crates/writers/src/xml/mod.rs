//! XML and ISF messages, from values in the shape that the XML reader gives.
//!
//! A key becomes an element, `@key` an attribute, and `#text` the element's text. A list repeats its
//! key's element. A stylesheet's result is markup already, and passes through.

mod document;
mod encoder;
mod prolog;
mod siblings;
mod syntax;

use std::io;

use recordmill_core::Charset;

use self::document::XmlDocument;
pub use self::encoder::{ISF_MESSAGE, MARKUP};
use self::encoder::{XmlEncoder, XmlFlavor};
use self::syntax::Namespace;
pub use self::syntax::{declaration, escape_text};
pub(crate) use self::syntax::{is_simple_name, push_local_name, push_text_element, write_markup};
use crate::error::DocumentError;
use crate::options::WriterOptions;
use crate::traits::{Document, DocumentStart, Encoder, Writer};

pub(crate) struct XmlWriter {
    flavor: XmlFlavor,
    /// The root element's name, if the profile gives one. An empty name asks for no root.
    root: Option<String>,
    /// The name of each record's element.
    record_element: String,
    namespaces: Vec<Namespace>,
    charset: Charset,
}

impl XmlWriter {
    pub fn plain(options: &WriterOptions<'_>) -> Self {
        let record_element = options.write.element.as_deref().unwrap_or("record");
        Self::new(XmlFlavor::Plain, record_element, options)
    }

    pub fn isf(options: &WriterOptions<'_>) -> Self {
        Self::new(XmlFlavor::Isf, ISF_MESSAGE, options)
    }

    fn new(flavor: XmlFlavor, record_element: &str, options: &WriterOptions<'_>) -> Self {
        let namespaces = options.write.namespaces.iter().map(|(prefix, uri)| Namespace {
            prefix: prefix.clone().into(),
            uri: uri.clone().into(),
        });
        Self {
            flavor,
            root: options.write.root.clone(),
            record_element: record_element.into(),
            namespaces: namespaces.collect(),
            charset: options.charset(),
        }
    }

    /// The root element's valid name. It is empty if the records stand alone.
    fn root_name(&self, start: &DocumentStart<'_>) -> Vec<u8> {
        let default = if matches!(start, DocumentStart::Single) { "" } else { "records" };
        let name = self.root.as_deref().unwrap_or(default);
        let mut valid_name = Vec::new();
        if !name.is_empty() {
            let mut prefixes = self.flavor.implicit_prefixes();
            prefixes.extend(self.namespaces.iter().map(|namespace| namespace.prefix.clone()));
            syntax::push_qualified_name(name.as_bytes(), &prefixes, &mut valid_name);
        }
        valid_name
    }
}

impl Writer for XmlWriter {
    fn encoder(&self) -> Box<dyn Encoder> {
        Box::new(XmlEncoder::new(self.flavor, &self.record_element, &self.namespaces))
    }

    fn document(&self, start: DocumentStart<'_>) -> io::Result<Box<dyn Document>> {
        start.forbid_appending()?;
        let root_name = self.root_name(&start);
        let mut root_start_tag = [b"<", &root_name[..]].concat();
        for namespace in &self.namespaces {
            namespace.declare(&mut root_start_tag).map_err(DocumentError::Refused)?;
        }
        root_start_tag.extend(b">\n");
        let new_document = XmlDocument {
            root_name,
            root_start_tag,
            is_root_from_profile: self.root.is_some(),
            charset: self.charset,
            has_begun: false,
            first_markup: None,
        };
        Ok(Box::new(start.saved_state()?.unwrap_or(new_document)))
    }
}
