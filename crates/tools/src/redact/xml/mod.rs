//! XML, and IDocs in XML.

mod standards;
mod tokens;

use std::io::Read;

use foldhash::HashSet;
use recordmill_core::{Charset, Format, Span};

use self::tokens::{Token, attribute, local_name, name_len, scan};
use super::error::RedactError;
use super::file_type::{FileType, PartStart};
use super::idoc;
use super::kept::KeptKind;
use super::names::may_be_name;
use super::redactor::Redactor;
use super::replace::escapes::{Escape, change_unescaped};
use super::windows::for_each_window;

const PREDEFINED_ENTITIES: [&str; 5] = ["amp", "apos", "gt", "lt", "quot"];
const DTD_WORDS: [&str; 17] = [
    "ANY", "CDATA", "EMPTY", "ENTITIES", "ENTITY", "FIXED", "ID", "IDREF", "IDREFS", "IMPLIED",
    "NDATA", "NMTOKEN", "NMTOKENS", "PCDATA", "PUBLIC", "REQUIRED", "SYSTEM",
];
const MAX_KNOWN_NAMES: usize = 100_000;
const MAX_REFERENCE_LEN: usize = 80;
/// How many of the innermost open elements an end tag is compared with.
const MAX_UNCLOSED: usize = 16;

pub struct Xml {
    pub format: Format,
}

impl FileType for Xml {
    fn redact(&self, text: &mut dyn Read, redactor: &mut Redactor) -> Result<(), RedactError> {
        let mut state = XmlRedaction {
            format: self.format,
            element: Vec::new(),
            element_names: HashSet::default(),
            entities: PREDEFINED_ENTITIES.iter().map(|name| name.as_bytes().into()).collect(),
        };
        redactor.rewrite(text, |redactor, window, out| {
            Ok(scan(window, |_, token| state.take(token, out, redactor)))
        })
    }

    fn outline(
        &self,
        text: &mut dyn Read,
        visit: &mut dyn FnMut(PartStart),
    ) -> Result<(), RedactError> {
        // The names of the open elements, one after the other, and where each begins.
        let mut names = Vec::new();
        let mut starts: Vec<usize> = Vec::new();
        for_each_window(text, |window| {
            Ok(scan(window, |at, token| {
                let at = window.offset_of(at);
                match token {
                    Token::StartTag { name, is_empty, .. } => {
                        visit(PartStart { at, depth: starts.len(), is_removable: true });
                        if !is_empty {
                            starts.push(names.len());
                            names.extend_from_slice(&window.bytes[name]);
                        }
                    }
                    Token::EndTag { name } => {
                        let end_of =
                            |level: usize| starts.get(level + 1).copied().unwrap_or(names.len());
                        let is_named = |&level: &usize| {
                            names[starts[level]..end_of(level)] == window.bytes[name.clone()]
                        };
                        let named = (0..starts.len()).rev().take(MAX_UNCLOSED).find(is_named);
                        // A misspelled end tag closes the innermost element.
                        let level = named.unwrap_or(starts.len().saturating_sub(1));
                        visit(PartStart { at, depth: level + 1, is_removable: false });
                        names.truncate(starts.get(level).copied().unwrap_or(0));
                        starts.truncate(level);
                    }
                    Token::Comment(_) => {
                        visit(PartStart { at, depth: starts.len(), is_removable: true })
                    }
                    Token::Text(_) | Token::Cdata(_) | Token::Declaration(_) => {}
                }
            }))
        })
    }
}

struct XmlRedaction {
    format: Format,
    /// The name of the latest start tag, until another tag comes.
    element: Vec<u8>,
    /// The names that well-formed start tags have had.
    element_names: HashSet<Vec<u8>>,
    entities: HashSet<Vec<u8>>,
}

impl XmlRedaction {
    fn take(&mut self, token: Token, out: &mut [u8], redactor: &mut Redactor) {
        match token {
            Token::Text(span) => self.redact_value(&self.element, &mut out[span], redactor),
            Token::Cdata(span) => redactor.redact_value(&self.element, &mut out[span]),
            Token::Comment(span) => redactor.replacer.replace_words(&mut out[span]),
            Token::Declaration(span) => self.redact_declaration(&mut out[span], redactor),
            Token::StartTag { name, attributes, is_empty } => {
                self.redact_start_tag(name, attributes, out, redactor);
                if is_empty {
                    self.element.clear();
                }
            }
            Token::EndTag { name } => {
                self.element.clear();
                redact_name(&mut out[name], redactor);
            }
        }
    }

    fn redact_start_tag(
        &mut self,
        name: Span,
        attributes: Span,
        out: &mut [u8],
        redactor: &mut Redactor,
    ) {
        out[name.clone()].clone_into(&mut self.element);
        let mut rest = attributes.clone();
        while let Some((name, value)) = attribute(out, rest.clone()) {
            rest.start = value.end + 1;
            let written_name = out[name.clone()].to_vec();
            self.redact_attribute_value(&written_name, &mut out[value], redactor);
            redact_name(&mut out[name], redactor);
        }
        // In `<John Smith>`, the first word is no name either.
        let damage = &mut out[rest.clone()];
        let is_surely_tag = rest.start > attributes.start
            || damage.trim_ascii().is_empty()
            || damage.contains(&b'=');
        redactor.replacer.replace_words(damage);
        if is_surely_tag
            && self.element_names.len() < MAX_KNOWN_NAMES
            && !self.element_names.contains(&self.element)
        {
            self.element_names.insert(self.element.clone());
        }
        if is_surely_tag || self.element_names.contains(&self.element) {
            redact_name(&mut out[name], redactor);
        } else {
            redactor.replacer.replace(&mut out[name]);
        }
    }

    fn redact_attribute_value(&self, name: &[u8], value: &mut [u8], redactor: &mut Redactor) {
        let is_namespace = name == b"xmlns" || name.starts_with(b"xmlns:");
        let names_charset =
            name == b"encoding" && Charset::for_label(&String::from_utf8_lossy(value)).is_some();
        if is_namespace && standards::is_standard_namespace(value) || names_charset {
            redactor.kept.note_code(name, value);
        } else if !redactor.keeps([b"@", name].concat()) {
            self.redact_value(name, value, redactor);
        }
    }

    fn redact_value(&self, name: &[u8], text: &mut [u8], redactor: &mut Redactor) {
        let is_idoc = self.format == Format::Idoc;
        let code_len =
            standards::code_len(name).or_else(|| idoc::code_len(name).filter(|_| is_idoc));

        if text.trim_ascii().is_empty() || redactor.keeps(local_name(name)) {
            return;
        }
        change_unescaped(
            text,
            |text| self.find_reference(text),
            |text| match code_len {
                Some(max_len) => redactor.redact_code(name, text, max_len),
                None => redactor.redact_value(name, text),
            },
        );
    }

    /// Keeps the keywords and the name that is declared. Quoted text may hold references and markup.
    fn redact_declaration(&mut self, text: &mut [u8], redactor: &mut Redactor) {
        let mut is_first_name = true;
        let mut at = 0;
        while at < text.len() {
            let first = text[at];
            let rest = &mut text[at..];
            if matches!(first, b'"' | b'\'') {
                let len = memchr::memchr(first, &rest[1..]).map_or(rest.len(), |len| len + 2);
                let find_reference = |text: &[u8]| self.find_reference(text);
                change_unescaped(&mut rest[..len], find_reference, |text| {
                    redactor.replacer.replace_words(text)
                });
                at += len;
                continue;
            }
            let digits = rest.iter().take_while(|byte| byte.is_ascii_alphanumeric()).count();
            let len = name_len(rest).max(digits);
            let word = &mut rest[..len];
            if len > 0 && is_first_name {
                is_first_name = false;
                redact_name(word, redactor);
                if may_be_name(word) {
                    self.entities.insert(word.to_vec());
                }
            } else if !DTD_WORDS.iter().any(|keyword| keyword.as_bytes() == word)
                && !self.entities.contains(&*word)
            {
                redactor.replacer.replace(word);
            }
            at += len.max(1);
        }
    }

    fn find_reference(&self, text: &[u8]) -> Option<Escape> {
        let after_sign = text.strip_prefix(b"&")?;
        let end = 1 + after_sign.iter().take(MAX_REFERENCE_LEN).position(|&byte| byte == b';')?;
        let (digits, radix) = match &text[1..end] {
            [b'#', b'x', _, ..] => (3..end, 16),
            [b'#', _, ..] => (2..end, 10),
            name => return self.entities.contains(name).then_some(Escape::Fixed(end + 1)),
        };
        let is_number = digits.len() <= 8
            && text[digits.clone()].iter().all(|&byte| char::from(byte).is_digit(radix));
        is_number.then_some(Escape::Numbered { len: end + 1, digits, radix })
    }
}

fn redact_name(name: &mut [u8], redactor: &mut Redactor) {
    if may_be_name(name) {
        redactor.kept.note(KeptKind::Name, name);
    } else if !redactor.keeps(&*name) {
        redactor.replacer.replace(name);
    }
}
