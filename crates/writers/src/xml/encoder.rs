//! Turns a value into an XML element, in one pass over its JSON text.

use std::ops::Range;

use recordmill_core::{JsonCursor, JsonKind, JsonToken, quoted};

use super::prolog::{without_declaration, without_doctype};
use super::siblings::SiblingNames;
use super::syntax::{
    Namespace, escape_text, is_simple_name, push_attribute_value, push_local_name,
    push_qualified_name, push_text_element,
};
use crate::error::Refusal;
use crate::frames::{FrameKind, Frames};
use crate::traits::Encoder;
use crate::value::OutputValue;

/// A frame that holds a stylesheet's whole result.
pub const MARKUP: FrameKind = FrameKind::new(2);

/// The element that holds one record in ISF.
pub const ISF_MESSAGE: &str = "isf:ISFMessage";

#[derive(Clone, Copy)]
pub(super) enum XmlFlavor {
    Plain,
    /// Each record is a message of an ISF chunk.
    Isf,
}

impl XmlFlavor {
    /// The namespace prefixes that a record may use without declaring them.
    pub fn implicit_prefixes(self) -> Vec<Vec<u8>> {
        match self {
            Self::Plain => vec![b"xml".into()],
            Self::Isf => vec![b"xml".into(), b"isf".into()],
        }
    }
}

/// The key that names an element. It stands in [`XmlEncoder::names`], from `start` to the end.
#[derive(Clone, Copy)]
struct ElementKey {
    start: usize,
    /// Whether it is known to be a valid name. A list finds that out once for all its items.
    is_valid_name: bool,
}

/// An object's key and value.
type MemberTokens = (JsonToken, JsonToken);

pub(super) struct XmlEncoder {
    flavor: XmlFlavor,
    record_element: String,
    profile_namespaces: Vec<Namespace>,
    /// The namespace prefixes in scope, beginning with the implicit ones.
    prefixes: Vec<Vec<u8>>,
    implicit_prefix_count: usize,
    /// A stack of the open elements' keys and names. The cursor may have dropped their text by the
    /// time that the end tags are written.
    names: Vec<u8>,
    /// The namespaces that the record's own element has yet to declare.
    undeclared: Vec<Namespace>,
    siblings: SiblingNames,
}

impl Encoder for XmlEncoder {
    fn encode(&mut self, value: OutputValue<'_>, out: &mut Frames) -> Result<(), Refusal> {
        if let Some(markup) = value.markup.map(<[u8]>::trim_ascii)
            && markup.starts_with(b"<")
        {
            let markup = without_declaration(markup);
            match self.flavor {
                XmlFlavor::Plain => out.push(MARKUP, markup),
                XmlFlavor::Isf => out.push(MARKUP, &as_isf_message(markup)),
            }
            return Ok(());
        }

        self.undeclared.clone_from(&self.profile_namespaces);
        if let Some(envelope) = value.source.envelope {
            self.inherit_namespaces(envelope);
        }
        self.prefixes.truncate(self.implicit_prefix_count);
        self.prefixes.extend(self.undeclared.iter().map(|namespace| namespace.prefix.clone()));
        self.record_element.as_bytes().clone_into(&mut self.names);
        self.siblings.clear();

        let mut cursor = value.cursor();
        out.open(FrameKind::VALUE_START);
        if let Some(token) = cursor.value() {
            let key = ElementKey { start: 0, is_valid_name: false };
            self.element(&mut cursor, key, token, out)?;
        }
        out.close();
        Ok(())
    }
}

impl XmlEncoder {
    pub fn new(flavor: XmlFlavor, record_element: &str, namespaces: &[Namespace]) -> Self {
        let prefixes = flavor.implicit_prefixes();
        Self {
            flavor,
            record_element: record_element.into(),
            profile_namespaces: namespaces.into(),
            implicit_prefix_count: prefixes.len(),
            prefixes,
            names: Vec::new(),
            undeclared: Vec::new(),
            siblings: SiblingNames::default(),
        }
    }

    /// Takes over the namespaces that the input declared above the record. The profile's win.
    fn inherit_namespaces(&mut self, envelope: &str) {
        if !envelope.contains("@xmlns") {
            return;
        }
        let mut cursor = JsonCursor::new(envelope.as_bytes());
        cursor.value();
        while let Some((key, value)) = cursor.member() {
            if value.is_container() {
                cursor.read_container(value, usize::MAX);
            } else if let Some(prefix) = declared_prefix(cursor.text(key))
                && self.undeclared.iter().all(|namespace| namespace.prefix != prefix)
            {
                let uri = cursor.text(value).into();
                self.undeclared.push(Namespace { prefix: prefix.into(), uri });
            }
        }
    }

    /// Adds the element for the value that begins with `token`.
    fn element(
        &mut self,
        cursor: &mut JsonCursor<'_>,
        key: ElementKey,
        token: JsonToken,
        out: &mut Frames,
    ) -> Result<(), Refusal> {
        let outer_prefix_count = self.prefixes.len();
        let key_end = self.names.len();

        // Attributes are read first, since they may declare the prefix of the element's own name.
        let mut attributes = Vec::new();
        let mut next_child = None;
        if token.kind == JsonKind::Object {
            next_child = self.read_attributes(cursor, &mut attributes);
        }

        out.bytes.push(b'<');
        let name_start = self.push_element_name(key, &mut out.bytes);
        if !self.undeclared.is_empty() {
            for namespace in self.undeclared.drain(..) {
                namespace.declare(&mut out.bytes)?;
            }
        }
        if !attributes.is_empty() {
            self.push_attributes(cursor, &attributes, &mut out.bytes)?;
        }

        let is_empty = token.kind == JsonKind::Null
            || (token.kind == JsonKind::Object && next_child.is_none());
        if is_empty {
            out.bytes.extend_from_slice(b"/>");
        } else {
            out.bytes.push(b'>');
            match token.kind {
                JsonKind::Object => {
                    let siblings_start = self.siblings.begin_object();
                    while let Some((key, value)) = next_child {
                        self.child(cursor, key, value, out)?;
                        cursor.release();
                        out.split_if_long(FrameKind::CONTINUATION);
                        next_child = cursor.member();
                    }
                    self.siblings.end_object(siblings_start)?;
                }
                JsonKind::Array => self.list(cursor, b"item", out)?,
                _ => escape_text(cursor.padded_text(token), &mut out.bytes)?,
            }
            out.bytes.extend_from_slice(b"</");
            out.bytes.extend_from_slice(&self.names[name_start..]);
            out.bytes.push(b'>');
        }
        self.names.truncate(key_end);
        self.prefixes.truncate(outer_prefix_count);
        Ok(())
    }

    /// Reads the attributes that an object begins with, and brings the prefixes that they declare
    /// into scope. Returns the first member that is no attribute.
    #[inline(always)]
    fn read_attributes(
        &mut self,
        cursor: &mut JsonCursor<'_>,
        attributes: &mut Vec<MemberTokens>,
    ) -> Option<MemberTokens> {
        while let Some((key, value)) = cursor.member() {
            if !cursor.text(key).starts_with(b"@") || value.is_container() {
                return Some((key, value));
            }
            if value.kind == JsonKind::Null {
                continue;
            }
            if let Some(prefix) = declared_prefix(cursor.text(key)) {
                self.undeclared.retain(|namespace| namespace.prefix != prefix);
                self.prefixes.push(prefix.into());
            }
            attributes.push((key, value));
        }
        None
    }

    /// Adds the name for `key`, and returns where in `self.names` the end tag finds it.
    #[inline(always)]
    fn push_element_name(&mut self, key: ElementKey, out: &mut Vec<u8>) -> usize {
        if key.is_valid_name {
            out.extend_from_slice(&self.names[key.start..]);
            return key.start;
        }
        let start_in_names = self.names.len();
        let start_in_out = out.len();
        push_qualified_name(&self.names[key.start..], &self.prefixes, out);
        self.names.extend_from_slice(&out[start_in_out..]);
        start_in_names
    }

    fn push_attributes(
        &self,
        cursor: &JsonCursor<'_>,
        attributes: &[MemberTokens],
        out: &mut Vec<u8>,
    ) -> Result<(), Refusal> {
        let mut earlier_names: Vec<Range<usize>> = Vec::new();
        for &(key, value) in attributes {
            out.push(b' ');
            let name_start = out.len();
            match declared_prefix(cursor.text(key)) {
                Some(prefix @ [_, ..]) => {
                    out.extend(b"xmlns:");
                    push_local_name(prefix, out);
                }
                _ => push_qualified_name(&cursor.text(key)[1..], &self.prefixes, out),
            }
            // Different keys can become the same name when they are made valid.
            let name = &out[name_start..];
            if earlier_names.iter().any(|earlier| out[earlier.clone()] == *name) {
                let name = quoted(name);
                return Err(Refusal::shape(format!("two attributes would be named {name}")));
            }
            earlier_names.push(name_start..out.len());
            push_attribute_value(cursor.padded_text(value), out)?;
        }
        Ok(())
    }

    /// Adds a member of an object. Most are scalars with simple names, which take the short way.
    #[inline(always)]
    fn child(
        &mut self,
        cursor: &mut JsonCursor<'_>,
        key: JsonToken,
        value: JsonToken,
        out: &mut Frames,
    ) -> Result<(), Refusal> {
        let has_text = matches!(value.kind, JsonKind::Text | JsonKind::Number | JsonKind::Bool);
        let name = cursor.padded_text(key);
        if !is_simple_name(name) {
            self.note_unusual_key(name.bytes());
            return self.complex_child(cursor, key, value, out);
        }
        if name.has(*b"_") {
            self.siblings.add_unchanged(name.bytes());
        }
        if !has_text {
            return self.complex_child(cursor, key, value, out);
        }
        push_text_element(name, cursor.padded_text(value), &mut out.bytes)
    }

    #[inline(never)]
    fn note_unusual_key(&mut self, key: &[u8]) {
        if key == b"#text" {
            return;
        }
        let mut name = Vec::with_capacity(key.len() + 1);
        push_qualified_name(key, &self.prefixes, &mut name);
        if name != key {
            self.siblings.add_changed(name);
        } else if key.contains(&b'_') {
            self.siblings.add_unchanged(key);
        }
    }

    #[inline(never)]
    fn complex_child(
        &mut self,
        cursor: &mut JsonCursor<'_>,
        key: JsonToken,
        value: JsonToken,
        out: &mut Frames,
    ) -> Result<(), Refusal> {
        match (cursor.text(key), value.kind) {
            (name, JsonKind::Array) => {
                let name = name.to_vec();
                self.list(cursor, &name, out)
            }
            (b"#text", kind) if kind != JsonKind::Object => {
                escape_text(cursor.padded_text(value), &mut out.bytes)
            }
            // The start tag has been written, so this attribute comes too late.
            ([b'@', ..], kind) if kind != JsonKind::Object => Err(Refusal::unordered()),
            (name, _) => {
                let key = ElementKey { start: self.names.len(), is_valid_name: false };
                self.names.extend_from_slice(name);
                self.element(cursor, key, value, out)?;
                self.names.truncate(key.start);
                Ok(())
            }
        }
    }

    /// Adds an element `name` for each item of the list that the cursor has just entered.
    fn list(
        &mut self,
        cursor: &mut JsonCursor<'_>,
        name: &[u8],
        out: &mut Frames,
    ) -> Result<(), Refusal> {
        let key =
            ElementKey { start: self.names.len(), is_valid_name: is_simple_name(name.into()) };
        self.names.extend_from_slice(name);
        while let Some(item) = cursor.value() {
            self.element(cursor, key, item, out)?;
            cursor.release();
            out.split_if_long(FrameKind::CONTINUATION);
        }
        self.names.truncate(key.start);
        Ok(())
    }
}

/// A stylesheet's result inside an ISF message's element, unless it is one itself.
fn as_isf_message(markup: &[u8]) -> Vec<u8> {
    let markup = without_doctype(markup);
    let first_tag = markup.split(|byte| b" \t\r\n/>".contains(byte)).next().unwrap_or_default();
    if first_tag.ends_with(b"ISFMessage") {
        return markup;
    }
    let name = ISF_MESSAGE.as_bytes();
    [b"<", name, b">", &markup, b"</", name, b">"].concat()
}

/// The prefix that the key `@xmlns:prefix` declares. It is empty for `@xmlns`.
fn declared_prefix(key: &[u8]) -> Option<&[u8]> {
    match key.strip_prefix(b"@xmlns")? {
        [] => Some(b""),
        rest => rest.strip_prefix(b":"),
    }
}
