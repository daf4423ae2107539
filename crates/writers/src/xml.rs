//! XML, in the shape that its reader gives.

use std::io::{self, Write};

use recordmill_core::{Charset, JsonCursor, JsonKind, JsonToken, PaddedSlice, quoted};
use serde::{Deserialize, Serialize};

use crate::prolog;
use crate::{
    Document, DocumentStart, Encoder, Frames, OutputValue, Refusal, Writer, WriterOptions,
};

const FIRST: u8 = 0;
const MORE: u8 = 1;
/// A stylesheet's whole result.
pub const MARKUP: u8 = 2;

pub const ISF_MESSAGE: &str = "isf:ISFMessage";

#[derive(Clone)]
pub struct Xml {
    root: Option<String>,
    element: String,
    /// Prefixes with their names. The default namespace has no prefix.
    namespaces: Vec<(Vec<u8>, Vec<u8>)>,
    charset: Charset,
    is_isf: bool,
}

impl Xml {
    pub(crate) fn new(is_isf: bool, options: &WriterOptions<'_>) -> Self {
        let write = options.write;
        let namespaces = write
            .namespaces
            .iter()
            .map(|(prefix, name)| (prefix.clone().into(), name.clone().into()))
            .collect();
        let element =
            if is_isf { ISF_MESSAGE } else { write.element.as_deref().unwrap_or("record") };
        Self {
            root: write.root.clone(),
            element: element.into(),
            namespaces,
            charset: options.charset(),
            is_isf,
        }
    }

    fn elements(&self) -> Elements {
        let mut prefixes = vec![b"xml".to_vec()];
        prefixes.extend(self.is_isf.then(|| b"isf".into()));
        Elements {
            xml: self.clone(),
            known: prefixes.len(),
            prefixes,
            names: Vec::new(),
            declarations: Vec::new(),
        }
    }
}

impl Writer for Xml {
    fn encoder(&self) -> Box<dyn Encoder> {
        Box::new(self.elements())
    }

    fn document(&self, start: DocumentStart<'_>) -> io::Result<Box<dyn Document>> {
        start.refuse_after()?;
        let (mut root, mut elements) = (Vec::new(), self.elements());
        let name = self.root.as_deref().unwrap_or(if matches!(start, DocumentStart::Single) {
            ""
        } else {
            "records"
        });
        if !name.is_empty() {
            elements.prefixes.extend(self.namespaces.iter().map(|(prefix, _)| prefix.clone()));
            elements.name(name.as_bytes(), &mut root);
        }
        let mut opening = [b"<", &root[..]].concat();
        for (prefix, name) in &self.namespaces {
            declare(prefix, name, &mut opening).map_err(|refusal| io::Error::other(refusal.0.1))?;
        }
        opening.extend(b">\n");
        let fresh = Root {
            name: root,
            opening,
            is_chosen: self.root.is_some(),
            charset: self.charset,
            begun: false,
            held: None,
        };
        Ok(Box::new(start.saved()?.unwrap_or(fresh)))
    }
}

struct Elements {
    xml: Xml,
    /// Those in scope. The first few always are.
    prefixes: Vec<Vec<u8>>,
    known: usize,
    /// The keys of the open lists, and the names of the open elements.
    names: Vec<u8>,
    /// What the record's own element must declare.
    declarations: Vec<(Vec<u8>, Vec<u8>)>,
}

impl Encoder for Elements {
    fn encode(&mut self, value: OutputValue<'_>, out: &mut Frames) -> Result<(), Refusal> {
        if let Some(markup) =
            value.markup.map(<[u8]>::trim_ascii).filter(|markup| markup.starts_with(b"<"))
        {
            let markup = prolog::without_declaration(markup);
            if !self.xml.is_isf {
                out.frame(MARKUP, markup);
                return Ok(());
            }
            let markup = &prolog::without_doctype(markup)[..];
            let (opening, closing) = (format!("<{ISF_MESSAGE}>"), format!("</{ISF_MESSAGE}>"));
            let name = markup.split(|byte| b" \t\r\n/>".contains(byte)).next().unwrap_or_default();
            let is_bare = name.ends_with(b"ISFMessage");
            out.frame(
                MARKUP,
                &if is_bare {
                    markup.into()
                } else {
                    [opening.as_bytes(), markup, closing.as_bytes()].concat()
                },
            );
            return Ok(());
        }
        self.declarations.clone_from(&self.xml.namespaces);
        if let Some(mut envelope) = value
            .envelope
            .filter(|envelope| envelope.contains("@xmlns"))
            .map(|envelope| JsonCursor::new(envelope.as_bytes()))
        {
            envelope.value();
            while let Some((key, name)) = envelope.member() {
                if name.is_container() {
                    envelope.whole(name, usize::MAX);
                } else if let Some(prefix) = declared_prefix(envelope.text(key))
                    .filter(|prefix| self.declarations.iter().all(|own| own.0 != *prefix))
                {
                    self.declarations.push((prefix.into(), envelope.text(name).into()));
                }
            }
        }
        self.prefixes.truncate(self.known);
        self.prefixes.extend(self.declarations.iter().map(|(prefix, _)| prefix.clone()));
        self.xml.element.as_bytes().clone_into(&mut self.names);
        let mut pull = value.pull();
        out.open(FIRST);
        pull.value().map_or(Ok(()), |token| self.element(&mut pull, (0, false), token, out))?;
        out.close();
        Ok(())
    }
}

impl Elements {
    /// Its key stands at `key` in `names`, up to their end, and `is_kept` if it is a valid name.
    fn element(
        &mut self,
        pull: &mut JsonCursor<'_>,
        (key, is_kept): (usize, bool),
        token: JsonToken,
        out: &mut Frames,
    ) -> Result<(), Refusal> {
        let (scope, end, mut attributes, mut child) =
            (self.prefixes.len(), self.names.len(), Vec::new(), None);
        // Attributes come first, since they may declare the prefix of the element's own name.
        while token.kind == JsonKind::Object
            && let Some((name, value)) = pull.member()
        {
            if !pull.text(name).starts_with(b"@") || value.is_container() {
                child = Some((name, value));
                break;
            }
            if let Some(prefix) = declared_prefix(pull.text(name)) {
                self.declarations.retain(|own| own.0 != prefix);
                self.prefixes.push(prefix.into());
            }
            attributes.extend((value.kind != JsonKind::Null).then_some((name, value)));
        }
        out.bytes.push(b'<');
        let at = out.bytes.len();
        if is_kept {
            out.bytes.extend_from_slice(&self.names[key..]);
        } else {
            self.name(&self.names[key..], &mut out.bytes);
            self.names.extend_from_slice(&out.bytes[at..]);
        }
        if !self.declarations.is_empty() {
            for (prefix, name) in self.declarations.drain(..) {
                declare(&prefix, &name, &mut out.bytes)?;
            }
        }
        if !attributes.is_empty() {
            self.attributes(pull, &attributes, &mut out.bytes)?;
        }
        if token.kind == JsonKind::Null || token.kind == JsonKind::Object && child.is_none() {
            out.bytes.extend_from_slice(b"/>");
        } else {
            out.bytes.push(b'>');
            match token.kind {
                JsonKind::Object => {
                    while let Some((name, value)) = child {
                        self.member(pull, name, value, out)?;
                        pull.release();
                        out.pause(MORE);
                        child = pull.member();
                    }
                }
                JsonKind::Array => self.list(pull, b"item", out)?,
                _ => escape(pull.word(token), false, &mut out.bytes)?,
            }
            out.bytes.extend_from_slice(b"</");
            out.bytes.extend_from_slice(&self.names[if is_kept { key } else { end }..]);
            out.bytes.push(b'>');
        }
        self.names.truncate(end);
        self.prefixes.truncate(scope);
        Ok(())
    }

    fn attributes(
        &self,
        pull: &JsonCursor<'_>,
        attributes: &[(JsonToken, JsonToken)],
        out: &mut Vec<u8>,
    ) -> Result<(), Refusal> {
        let mut written = Vec::new();
        for &(name, value) in attributes {
            out.push(b' ');
            let at = out.len();
            match declared_prefix(pull.text(name)).filter(|prefix| !prefix.is_empty()) {
                Some(prefix) => {
                    out.extend(b"xmlns:");
                    plain_name(prefix, out);
                }
                None => self.name(&pull.text(name)[1..], out),
            }
            if written.iter().any(|other: &std::ops::Range<usize>| out[other.clone()] == out[at..])
            {
                return Err(Refusal::shape(format!(
                    "two attributes would be named {}",
                    quoted(&out[at..])
                )));
            }
            written.push(at..out.len());
            out.extend_from_slice(b"=\"");
            escape(pull.word(value), true, out)?;
            out.push(b'"');
        }
        Ok(())
    }

    #[inline(always)]
    fn member(
        &mut self,
        pull: &mut JsonCursor<'_>,
        name: JsonToken,
        value: JsonToken,
        out: &mut Frames,
    ) -> Result<(), Refusal> {
        if !matches!(value.kind, JsonKind::Text | JsonKind::Number | JsonKind::Bool)
            || !is_plain(pull.word(name))
        {
            return self.other_member(pull, name, value, out);
        }
        leaf(pull.word(name), pull.word(value), &mut out.bytes)
    }

    #[inline(never)]
    fn other_member(
        &mut self,
        pull: &mut JsonCursor<'_>,
        name: JsonToken,
        value: JsonToken,
        out: &mut Frames,
    ) -> Result<(), Refusal> {
        match (pull.text(name), value.kind) {
            (name, JsonKind::Array) => {
                let name = name.to_vec();
                self.list(pull, &name, out)
            }
            (b"#text", kind) if kind != JsonKind::Object => {
                escape(pull.word(value), false, &mut out.bytes)
            }
            ([b'@', ..], kind) if kind != JsonKind::Object => Err(Refusal::unordered()),
            (name, _) => {
                let key = self.names.len();
                self.names.extend_from_slice(name);
                self.element(pull, (key, false), value, out)?;
                self.names.truncate(key);
                Ok(())
            }
        }
    }

    fn list(
        &mut self,
        pull: &mut JsonCursor<'_>,
        name: &[u8],
        out: &mut Frames,
    ) -> Result<(), Refusal> {
        let (key, is_kept) = (self.names.len(), is_plain(name.into()));
        self.names.extend_from_slice(name);
        while let Some(item) = pull.value() {
            self.element(pull, (key, is_kept), item, out)?;
            pull.release();
            out.pause(MORE);
        }
        self.names.truncate(key);
        Ok(())
    }

    /// A colon stays only after a prefix that is declared.
    #[inline(always)]
    fn name(&self, name: &[u8], out: &mut Vec<u8>) {
        if is_plain(name.into()) {
            return out.extend_from_slice(name);
        }
        let colon = name
            .iter()
            .position(|&byte| byte == b':')
            .filter(|&at| at > 0 && self.prefixes.iter().any(|known| *known == name[..at]));
        if let Some(at) = colon {
            plain_name(&name[..at], out);
            out.push(b':');
        }
        plain_name(&name[colon.map_or(0, |at| at + 1)..], out);
    }
}

fn declared_prefix(key: &[u8]) -> Option<&[u8]> {
    match key.strip_prefix(b"@xmlns")? {
        [] => Some(b""),
        rest => rest.strip_prefix(b":"),
    }
}

fn declare(prefix: &[u8], name: &[u8], out: &mut Vec<u8>) -> Result<(), Refusal> {
    out.extend(b" xmlns");
    if !prefix.is_empty() {
        out.push(b':');
        plain_name(prefix, out);
    }
    out.extend(b"=\"");
    escape(name.into(), true, out)?;
    out.push(b'"');
    Ok(())
}

#[inline(always)]
pub(crate) fn is_plain(name: PaddedSlice<'_>) -> bool {
    name.bytes().first().is_some_and(|&first| first >= b'A') && name.is_identifier()
}

/// Adds an element of text, whose name is valid.
#[inline(always)]
pub(crate) fn leaf(
    name: PaddedSlice<'_>,
    text: PaddedSlice<'_>,
    out: &mut Vec<u8>,
) -> Result<(), Refusal> {
    out.push(b'<');
    name.copy_to(out);
    out.push(b'>');
    escape(text, false, out)?;
    out.extend_from_slice(b"</");
    name.copy_to(out);
    out.push(b'>');
    Ok(())
}

/// Adds a valid name without a colon. What a name cannot hold becomes an underscore.
pub(crate) fn plain_name(name: &[u8], out: &mut Vec<u8>) {
    if is_plain(name.into()) {
        return out.extend_from_slice(name);
    }
    let is_letter = |c: char| {
        c.is_alphabetic()
            && !"ªµº".contains(c)
            && matches!(c, 'A'..='\u{2FF}' | '\u{370}'..='\u{1FFF}' | '\u{3041}'..='\u{D7FF}')
    };
    let name = String::from_utf8_lossy(name);
    if name.chars().next().is_none_or(|first| first.is_ascii_digit() || "-.".contains(first)) {
        out.push(b'_');
    }
    let valid = name
        .chars()
        .map(|c| if is_letter(c) || c.is_ascii_digit() || "-.".contains(c) { c } else { '_' });
    out.extend(valid.collect::<String>().bytes());
}

#[inline(always)]
pub fn escape(text: PaddedSlice<'_>, in_attribute: bool, out: &mut Vec<u8>) -> Result<(), Refusal> {
    if text.has(*b"<>&\"\xEF") {
        return escape_each(text.bytes(), in_attribute, out);
    }
    text.copy_to(out);
    Ok(())
}

fn escape_each(text: &[u8], in_attribute: bool, out: &mut Vec<u8>) -> Result<(), Refusal> {
    for (at, byte) in text.iter().enumerate() {
        out.extend_from_slice(match (&text[at..], in_attribute) {
            ([b'<', ..], _) => b"&lt;",
            ([b'>', ..], _) => b"&gt;",
            ([b'&', ..], _) => b"&amp;",
            ([b'\r', ..], _) => b"&#13;",
            ([b'"', ..], true) => b"&quot;",
            ([b'\n', ..], true) => b"&#10;",
            ([b'\t', ..], true) => b"&#9;",
            ([0..=8 | 11 | 12 | 14..=31, ..] | [0xEF, 0xBF, 0xBE | 0xBF, ..], _) => {
                return Err(Refusal::value(format!(
                    "{} holds a control character that XML cannot carry",
                    quoted(text)
                )));
            }
            _ => std::slice::from_ref(byte),
        });
    }
    Ok(())
}

/// Writes markup in `charset`, with a reference for each character that it lacks.
pub(crate) fn put(charset: Charset, text: &[u8], out: &mut dyn Write) -> io::Result<()> {
    if crate::check_charset(charset, text).is_ok() {
        return charset.put(text, out);
    }
    let spell = |c: char| {
        if charset.encode(&c.to_string()).is_ok() {
            c.to_string()
        } else {
            format!("&#{};", u32::from(c))
        }
    };
    charset
        .put(String::from_utf8_lossy(text).chars().map(spell).collect::<String>().as_bytes(), out)
}

pub fn declaration(charset: Charset) -> String {
    format!("<?xml version=\"1.0\" encoding=\"{}\"?>\n", charset.name())
}

#[derive(Serialize, Deserialize)]
struct Root {
    /// Empty if the records stand alone.
    name: Vec<u8>,
    opening: Vec<u8>,
    is_chosen: bool,
    charset: Charset,
    begun: bool,
    /// A stylesheet's first result, which is the whole document if no other comes.
    held: Option<Vec<u8>>,
}

impl Root {
    fn begin(&mut self, out: &mut dyn Write) -> io::Result<()> {
        if std::mem::replace(&mut self.begun, true) {
            return put(self.charset, b"\n", out);
        }
        put(self.charset, declaration(self.charset).as_bytes(), out)?;
        put(self.charset, if self.name.is_empty() { b"" } else { &self.opening }, out)?;
        if let Some(held) = self.held.take() {
            self.put_markup(&held, out)?;
            put(self.charset, b"\n", out)?;
        }
        Ok(())
    }

    /// Writes a stylesheet's result. A DOCTYPE cannot stand inside the root element.
    fn put_markup(&self, markup: &[u8], out: &mut dyn Write) -> io::Result<()> {
        if self.name.is_empty() {
            return put(self.charset, markup, out);
        }
        put(self.charset, &prolog::without_doctype(markup), out)
    }
}

impl Document for Root {
    fn take(&mut self, kind: u8, frame: &[u8], out: &mut dyn Write) -> io::Result<()> {
        if kind == MARKUP && !self.begun && !self.is_chosen && self.held.is_none() {
            self.held = Some(frame.into());
            return Ok(());
        }
        if kind != MORE {
            self.begin(out)?;
        }
        if kind == MARKUP {
            return self.put_markup(frame, out);
        }
        put(self.charset, frame, out)
    }

    fn save(&mut self, _: &mut dyn Write) -> io::Result<String> {
        Ok(serde_json::to_string(self)?)
    }

    fn finish(&mut self, out: &mut dyn Write) -> io::Result<()> {
        if self.held.is_some() {
            self.name.clear();
        }
        self.begin(out)?;
        if self.name.is_empty() {
            Ok(())
        } else {
            put(self.charset, &[b"</", &self.name[..], b">\n"].concat(), out)
        }
    }
}
