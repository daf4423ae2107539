//! Follows the elements that stand above and between the records.
//!
//! They are counted for the report as left out. If envelopes are wanted, they are also built like a
//! record, and what precedes a record becomes its envelope.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::mem;

use recordmill_core::{Code, Faults, JsonBuffer, NameCounts, Plan, Span};
use recordmill_settings::Settings;

use super::builder::TextContent;
use super::elements::Elements;
use super::fault::XmlFault;
use super::names::{NameStack, is_namespace_declaration};
use super::references;
use super::token::{Attribute, RawText, XmlToken, XmlTokenizer};
use super::walker::ElementWalker;
use crate::options::ReadOptions;

#[derive(Default)]
struct OuterElement {
    holds_records: bool,
    /// Its attributes and children. They count as left out only if it holds records; otherwise it
    /// is left out as a whole.
    contents: NameCounts,
    /// The names and addresses of its namespace declarations, if those are kept.
    namespaces: Vec<(Vec<u8>, JsonBuffer)>,
    /// What it and its children have added to the envelope.
    envelope_size: usize,
}

pub struct Surroundings {
    /// The names of the open elements, in step with `elements`.
    pub names: NameStack,
    elements: Vec<OuterElement>,
    pub left_out: NameCounts,
    /// Builds what precedes the records, if envelopes are wanted.
    pub walker: ElementWalker<Elements>,
    keeps_envelopes: bool,
    /// Whether namespace declarations are wanted, for a record that gathers several elements.
    keeps_namespaces: bool,
    envelope_changed: bool,
    envelope_size: usize,
    max_depth: usize,
}

impl Surroundings {
    pub fn new(settings: &Settings, options: &ReadOptions) -> Self {
        Self {
            names: NameStack::default(),
            elements: Vec::new(),
            left_out: NameCounts::default(),
            walker: ElementWalker::new(Elements::new(settings), &settings.limits).without_marks(),
            keeps_envelopes: options.keep_envelopes,
            keeps_namespaces: settings.records.chunk_size().is_some(),
            envelope_changed: false,
            envelope_size: 0,
            max_depth: settings.limits.depth,
        }
    }

    /// Takes the token at `span`.
    pub fn add_token(
        &mut self,
        token: XmlToken,
        tokenizer: &XmlTokenizer<'_>,
        text: &[u8],
        span: Span,
        plan: &mut Plan,
    ) -> Result<(), XmlFault> {
        // An empty-element tag is taken as a start tag and an end tag.
        let mut empty_element = None;
        let token = match token {
            XmlToken::Start { name, is_empty } => {
                self.open(&text[name.clone()], &tokenizer.attributes, text, &mut plan.faults)?;
                if is_empty {
                    empty_element = Some(name.clone());
                }
                XmlToken::Start { name, is_empty: false }
            }
            XmlToken::End(name) => return self.close_to(&text[name], tokenizer, plan),
            XmlToken::Text(RawText { ref span, .. }) | XmlToken::CData(ref span) => {
                let content = &text[span.clone()];
                let Some(element) = self.elements.last_mut() else { return Ok(()) };
                if TextContent::of(content) == TextContent::Significant {
                    element.contents.add("#text", 1);
                } else if element.holds_records {
                    return Ok(());
                }
                if matches!(token, XmlToken::Text(_)) && self.refers_to_elements(content) {
                    return Err(XmlFault::new(
                        Code::XmlSyntax,
                        "an entity with elements stands outside the records, and is not searched for them",
                    ));
                }
                token
            }
            XmlToken::Doctype | XmlToken::Ignored => return Ok(()),
        };
        if self.keeps_envelopes
            && let Some(element) = self.elements.last_mut()
        {
            let expanded = self.walker.expanded;
            self.walker.add_token(token, tokenizer, text, span.end, &mut plan.faults)?;
            let added = span.len() + self.walker.expanded - expanded;
            element.envelope_size += added;
            self.envelope_size += added;
            self.envelope_changed = true;
            plan.stop_if_too_long(
                "what precedes the records is",
                span.start..span.start + self.envelope_size,
            );
        }
        match empty_element {
            Some(name) => self.close_to(&text[name], tokenizer, plan),
            None => Ok(()),
        }
    }

    /// Notes that the open elements hold a record.
    pub fn note_record(&mut self) {
        for element in self.elements.iter_mut().rev() {
            if element.holds_records {
                break;
            }
            element.holds_records = true;
        }
    }

    /// Notes a record, and gives the plan its envelope if that has changed.
    pub fn begin_record(&mut self, plan: &mut Plan) {
        self.note_record();
        if mem::take(&mut self.envelope_changed) {
            plan.set_envelope(&self.walker.builder.flatten(self.names.iter()));
        }
    }

    /// Adds the namespace declarations in scope as members, each with a comma after it.
    pub fn write_namespaces(&self, out: &mut JsonBuffer) {
        let declarations = self.elements.iter().flat_map(|element| &element.namespaces);
        let innermost: BTreeMap<_, _> = declarations.map(|(name, value)| (name, value)).collect();
        for (name, value) in innermost {
            out.key(&[b"@", &name[..]].concat());
            out.byte(b'"');
            out.raw(value.as_bytes());
            out.raw(b"\",");
        }
    }

    /// Closes all open elements, so that their contents are counted.
    pub fn finish(&mut self) {
        while !self.elements.is_empty() {
            self.pop();
        }
    }

    fn open(
        &mut self,
        name: &[u8],
        attributes: &[Attribute],
        text: &[u8],
        faults: &mut Faults,
    ) -> Result<(), XmlFault> {
        if self.elements.len() >= self.max_depth {
            return Err(XmlFault::over_limit(
                Code::LimitDepth,
                "elements are nested",
                self.max_depth,
            ));
        }
        let mut element = OuterElement::default();
        for Attribute { name: key, value } in attributes {
            let key = &text[key.clone()];
            if !is_namespace_declaration(key) {
                element.contents.add(&format!("@{}", lossy(key)), 1);
            } else if self.keeps_namespaces {
                let mut address = JsonBuffer::default();
                self.walker.write_attribute_value(
                    text,
                    value.span.clone(),
                    &mut address,
                    faults,
                )?;
                address.repair_utf8(0);
                element.namespaces.push((lossy(key).as_bytes().into(), address));
            }
        }
        self.elements.push(element);
        self.names.push(name);
        Ok(())
    }

    /// Takes an end tag. One that skips open elements closes them too.
    fn close_to(
        &mut self,
        name: &[u8],
        tokenizer: &XmlTokenizer<'_>,
        plan: &mut Plan,
    ) -> Result<(), XmlFault> {
        let fault =
            (self.names.last() != Some(name)).then(|| XmlFault::mismatch(name, self.names.last()));
        let depth = self.names.iter().rposition(|open| open == name).unwrap_or(self.elements.len());
        while self.elements.len() > depth {
            let is_sibling = self.elements.last().is_some_and(|element| !element.holds_records);
            if self.keeps_envelopes && self.walker.names.len() == self.elements.len() {
                let open = self.names.last().unwrap_or_default().to_vec();
                // An element without records stays in its parent, for the later records' envelopes.
                if is_sibling {
                    self.walker.add_token(
                        XmlToken::End(0..open.len()),
                        tokenizer,
                        &open,
                        0,
                        &mut plan.faults,
                    )?;
                    self.walker.out.clear();
                } else {
                    self.walker.names.pop();
                    self.walker.builder.discard();
                }
                self.envelope_changed = true;
            }
            self.pop();
        }
        fault.map_or(Ok(()), Err)
    }

    /// Closes the innermost element, and counts it or its contents as left out.
    fn pop(&mut self) {
        let Some(element) = self.elements.pop() else { return };
        match self.elements.last_mut() {
            Some(parent) if !element.holds_records => {
                parent.contents.add(&lossy(self.names.last().unwrap_or_default()), 1);
                parent.envelope_size += element.envelope_size;
            }
            _ => {
                self.left_out.merge(&element.contents);
                self.envelope_size -= element.envelope_size;
            }
        }
        self.names.pop();
    }

    /// Whether `text` refers to an entity that holds markup, itself or through other entities.
    fn refers_to_elements(&self, text: &[u8]) -> bool {
        let entities = &self.walker.doctype.entities;
        if entities.is_empty() {
            return false;
        }
        let mut seen = BTreeSet::new();
        let mut pending = vec![text];
        while let Some(text) = pending.pop() {
            for at in memchr::memchr_iter(b'&', text) {
                let Some(name) = references::name(&text[at + 1..]) else { continue };
                let Some(replacement) = entities.get(name) else { continue };
                if !seen.insert(name) {
                    continue;
                }
                if replacement.contains(&b'<') {
                    return true;
                }
                pending.push(replacement);
            }
        }
        false
    }
}

fn lossy(name: &[u8]) -> Cow<'_, str> {
    String::from_utf8_lossy(name)
}
