//! Checks that an element is well-formed, resolves its references, and feeds a builder.
//!
//! Entities draw on a budget, so that a small document cannot expand without bounds.

use std::collections::HashSet;
use std::sync::Arc;

use recordmill_core::{Code, Faults, JsonBuffer, Span, quoted};
use recordmill_settings::Limits;

use super::builder::{BlanksBefore, RecordBuilder, TextContent};
use super::doctype::Doctype;
use super::fault::XmlFault;
use super::names::NameStack;
use super::pending_text::PendingText;
use super::references;
use super::token::{Attribute, RawText, XmlToken, XmlTokenizer};

const MAX_ENTITY_DEPTH: usize = 32;
/// What each reference in the document itself adds to the budget, up to the limit. So many small
/// entities are fine, and only one that multiplies is refused.
const ENTITY_ALLOWANCE: usize = 256;

/// Up to this many attributes are compared with each other, and more are hashed.
const FEW_ATTRIBUTES: usize = 16;

/// The entity that a text is the replacement of.
#[derive(Clone, Copy)]
struct EntityContext {
    /// Where the outermost reference stands in the document.
    reference: usize,
    /// How many references are nested.
    depth: usize,
}

/// The text that is being walked: the document's own, or an entity's.
#[derive(Clone, Copy)]
struct TextOrigin<'a> {
    text: &'a [u8],
    entity: Option<EntityContext>,
}

impl TextOrigin<'_> {
    /// Where in the document to report a fault at `at`.
    fn place(self, at: usize) -> usize {
        self.entity.map_or(at, |entity| entity.reference)
    }
}

pub struct ElementWalker<B> {
    pub builder: B,
    /// The open elements.
    pub names: NameStack,
    /// The record's text, as far as the builder has finished it.
    pub out: PendingText,
    pub doctype: Arc<Doctype>,
    /// How many bytes entities have added so far.
    pub expanded: usize,
    /// How many bytes they may still add.
    budget: usize,
    limits: Limits,
    /// Whether it writes the marks of places, in a reading that wants them.
    may_mark: bool,
}

impl<B: RecordBuilder> ElementWalker<B> {
    pub fn new(builder: B, limits: &Limits) -> Self {
        Self {
            builder,
            names: NameStack::default(),
            out: PendingText::default(),
            doctype: Arc::default(),
            expanded: 0,
            budget: limits.entity_expansion.0,
            limits: limits.clone(),
            may_mark: true,
        }
    }

    /// Turns the marks of places off, for a walker of the elements outside the records.
    pub fn without_marks(self) -> Self {
        Self { may_mark: false, ..self }
    }

    /// An entity's text stands elsewhere, so what it holds gets no marks of its own.
    #[inline(always)]
    fn marks_places(&self, origin: TextOrigin<'_>, faults: &Faults) -> bool {
        faults.marker.is_on() && self.may_mark && origin.entity.is_none()
    }

    /// Forgets the open elements. The budget for entities is kept.
    pub fn reset(&mut self) {
        self.builder.reset();
        self.names.clear();
    }

    /// Takes the token of `text` that ends at `next`.
    #[inline(always)]
    pub fn add_token(
        &mut self,
        token: XmlToken,
        tokenizer: &XmlTokenizer<'_>,
        text: &[u8],
        next: usize,
        faults: &mut Faults,
    ) -> Result<(), XmlFault> {
        self.add_token_from(
            TextOrigin { text, entity: None },
            token,
            &tokenizer.attributes,
            next,
            faults,
        )
    }

    #[inline(always)]
    fn add_token_from(
        &mut self,
        origin: TextOrigin<'_>,
        token: XmlToken,
        attributes: &[Attribute],
        next: usize,
        faults: &mut Faults,
    ) -> Result<(), XmlFault> {
        let text = origin.text;
        match token {
            XmlToken::Start { name, is_empty } => {
                if self.names.len() >= self.limits.depth {
                    return Err(XmlFault::over_limit(
                        Code::LimitDepth,
                        "elements are nested",
                        self.limits.depth,
                    ));
                }
                self.builder.open(&text[name.clone()], &mut self.out)?;
                if self.marks_places(origin, faults) {
                    self.builder.mark_name(mark_of(name.clone(), faults).as_bytes(), &mut self.out);
                }
                if !attributes.is_empty() {
                    self.add_attributes(origin, attributes, faults)?;
                }
                if is_empty {
                    return self.builder.close(&mut self.out);
                }
                self.names.push(&text[name]);
            }
            XmlToken::End(name) => {
                if self.names.last() != Some(&text[name.clone()]) {
                    return Err(XmlFault::mismatch(&text[name], self.names.last()));
                }
                self.names.pop();
                return self.builder.close(&mut self.out);
            }
            XmlToken::Text(RawText { span, is_plain }) => {
                let content = TextContent::of(&text[span.clone()]);
                if content == TextContent::Blank && self.ignores_blanks_before(text, next) {
                    return Ok(());
                }
                if content == TextContent::Significant && self.marks_places(origin, faults) {
                    self.builder.mark_text(mark_of(span.clone(), faults).as_bytes());
                }
                if is_plain {
                    self.builder.text(content).copy(text, span);
                } else {
                    self.add_text(origin, span, faults)?;
                }
            }
            XmlToken::CData(span) => {
                // Even blanks are meant, if they stand in a CDATA section.
                let content =
                    if span.is_empty() { TextContent::Blank } else { TextContent::Significant };
                if content == TextContent::Significant && self.marks_places(origin, faults) {
                    self.builder.mark_text(mark_of(span.clone(), faults).as_bytes());
                }
                write_content(&text[span], origin, self.builder.text(content));
            }
            XmlToken::Doctype => {
                return Err(XmlFault::new(Code::XmlSyntax, "a DOCTYPE stands inside an element"));
            }
            XmlToken::Ignored => {}
        }
        Ok(())
    }

    /// Whether the builder would drop blanks that stand before the tag at `tag`.
    #[inline(always)]
    fn ignores_blanks_before(&self, text: &[u8], tag: usize) -> bool {
        match text.get(tag + 1) {
            // More text may follow a comment, an instruction or a CDATA section.
            None | Some(b'!' | b'?') => false,
            Some(b'/') => self.builder.ignores_blanks(BlanksBefore::EndTag),
            Some(_) => self.builder.ignores_blanks(BlanksBefore::Child),
        }
    }

    #[inline]
    fn add_attributes(
        &mut self,
        origin: TextOrigin<'_>,
        attributes: &[Attribute],
        faults: &mut Faults,
    ) -> Result<(), XmlFault> {
        let name = |index: usize| &origin.text[attributes[index].name.clone()];
        if attributes.len() > self.limits.columns {
            return Err(XmlFault::over_limit(
                Code::LimitColumns,
                "the number of attributes is",
                self.limits.columns,
            ));
        }
        let mut seen = (attributes.len() > FEW_ATTRIBUTES).then(HashSet::new);
        for (index, Attribute { value, .. }) in attributes.iter().enumerate() {
            let repeated = match &mut seen {
                Some(seen) => !seen.insert(name(index)),
                None => (0..index).any(|earlier| name(earlier) == name(index)),
            };
            if repeated {
                return Err(XmlFault::new(
                    Code::XmlSyntax,
                    format!("the attribute {} is there twice", quoted(name(index))),
                ));
            }
            let is_marked = self.marks_places(origin, faults);
            if value.is_plain && !is_marked {
                self.builder
                    .attribute(name(index), &mut self.out)?
                    .copy(origin.text, value.span.clone());
            } else {
                let mut text = JsonBuffer::default();
                self.attribute_value(origin, value.span.clone(), &mut text, faults)?;
                let out = self.builder.attribute(name(index), &mut self.out)?;
                if is_marked {
                    faults.marker.mark_open_string(out, value.span.clone());
                }
                out.raw(text.as_bytes());
            }
            self.builder.end_attribute();
        }
        Ok(())
    }

    /// Adds an attribute's value to `out`, as part of a string.
    pub fn write_attribute_value(
        &mut self,
        text: &[u8],
        span: Span,
        out: &mut JsonBuffer,
        faults: &mut Faults,
    ) -> Result<(), XmlFault> {
        self.attribute_value(TextOrigin { text, entity: None }, span, out, faults)
    }

    fn attribute_value(
        &mut self,
        origin: TextOrigin<'_>,
        mut span: Span,
        out: &mut JsonBuffer,
        faults: &mut Faults,
    ) -> Result<(), XmlFault> {
        while !span.is_empty() {
            match next_piece(origin, &mut span, &self.doctype.clone(), faults) {
                TextPiece::Text(text) => write_attribute_text(text, out),
                TextPiece::Character(character) => {
                    out.escaped(character.encode_utf8(&mut [0; 4]).as_bytes())
                }
                TextPiece::Entity(at, text) => {
                    let inner = self.enter_entity(origin, at, text)?;
                    self.attribute_value(inner, 0..text.len(), out, faults)?;
                }
            }
        }
        Ok(())
    }

    /// Adds text that may have references, or characters that need escapes.
    #[inline(never)]
    fn add_text(
        &mut self,
        origin: TextOrigin<'_>,
        mut span: Span,
        faults: &mut Faults,
    ) -> Result<(), XmlFault> {
        let doctype = self.doctype.clone();
        while !span.is_empty() {
            match next_piece(origin, &mut span, &doctype, faults) {
                TextPiece::Text(text) => {
                    write_content(text, origin, self.builder.text(TextContent::of(text)))
                }
                TextPiece::Character(character) => self
                    .builder
                    .text(TextContent::Significant)
                    .escaped(character.encode_utf8(&mut [0; 4]).as_bytes()),
                TextPiece::Entity(at, text) => {
                    let inner = self.enter_entity(origin, at, text)?;
                    self.add_entity(inner, faults)?;
                }
            }
        }
        Ok(())
    }

    /// Adds an entity's replacement. It may hold elements, but only whole ones.
    fn add_entity(&mut self, origin: TextOrigin<'_>, faults: &mut Faults) -> Result<(), XmlFault> {
        let text = origin.text;
        if !text.contains(&b'<') {
            return self.add_text(origin, 0..text.len(), faults);
        }
        let unbalanced = || XmlFault::new(Code::XmlSyntax, "the entity holds a part of an element");
        let mut tokenizer = XmlTokenizer::new(text, self.limits.columns);
        let depth = self.names.len();
        let mut at = 0;
        while at < text.len() {
            let (token, next) =
                tokenizer.next(text, at, true).map_err(|stop| XmlFault::syntax(&stop, text))?;
            if matches!(token, XmlToken::End(_)) && self.names.len() == depth {
                return Err(unbalanced());
            }
            self.add_token_from(origin, token, &tokenizer.attributes, next, faults)?;
            at = next;
        }
        if self.names.len() == depth { Ok(()) } else { Err(unbalanced()) }
    }

    /// Charges the budget for the entity `text`, which is referred to at `at`.
    fn enter_entity<'a>(
        &mut self,
        outer: TextOrigin<'_>,
        at: usize,
        text: &'a [u8],
    ) -> Result<TextOrigin<'a>, XmlFault> {
        let limit = self.limits.entity_expansion.0;
        let depth = outer.entity.map_or(0, |entity| entity.depth);
        if depth == 0 {
            self.budget = limit.min(self.budget.saturating_add(ENTITY_ALLOWANCE));
        } else if depth >= MAX_ENTITY_DEPTH {
            return Err(XmlFault::new(
                Code::XmlSyntax,
                "the entity refers to itself, or through more than 32 others",
            ));
        }
        let exceeded =
            || XmlFault::over_limit(Code::LimitEntityExpansion, "entities expand", limit);
        self.budget = self.budget.checked_sub(text.len() + 1).ok_or_else(exceeded)?;
        self.expanded += text.len();
        Ok(TextOrigin {
            text,
            entity: Some(EntityContext { reference: outer.place(at), depth: depth + 1 }),
        })
    }
}

#[cold]
fn mark_of(span: Span, faults: &Faults) -> JsonBuffer {
    let mut mark = JsonBuffer::default();
    faults.marker.mark_next(&mut mark, span);
    mark
}

enum TextPiece<'a> {
    Text(&'a [u8]),
    Character(char),
    /// The reference's place, and the entity's replacement.
    Entity(usize, &'a [u8]),
}

/// Takes the next piece off `span`. A reference that cannot be resolved stays as written.
fn next_piece<'a>(
    origin: TextOrigin<'a>,
    span: &mut Span,
    doctype: &'a Doctype,
    faults: &mut Faults,
) -> TextPiece<'a> {
    let at = span.start;
    let text = &origin.text[span.clone()];
    let Some(after) = text.strip_prefix(b"&") else {
        let len = memchr::memchr(b'&', text).unwrap_or(text.len());
        span.start += len;
        return TextPiece::Text(&text[..len]);
    };
    let name = references::name(after);
    let len = name.map_or(1, |name| name.len() + 2);
    span.start += len;
    if let Some(name) = name {
        if let Some(character) = references::character(name) {
            return TextPiece::Character(character);
        }
        if let Some(replacement) = doctype.entities.get(name) {
            return TextPiece::Entity(at, replacement);
        }
    }
    let reference = &text[..len];
    faults.raise(Code::XmlEntity, origin.place(at), || match name {
        Some(_) => format!(
            "{} is no character, and no entity that the document declares",
            quoted(reference)
        ),
        None => "an ampersand begins no reference".into(),
    });
    TextPiece::Text(reference)
}

/// Writes an element's text. The document's line ends become line feeds; an entity's are kept.
fn write_content(text: &[u8], origin: TextOrigin<'_>, out: &mut JsonBuffer) {
    match origin.entity {
        Some(_) => out.escaped(text),
        None => write_replacing(text, |byte| byte == b'\r', b"\\n", out),
    }
}

/// Writes an attribute's text, in which each tab and line end becomes a blank.
fn write_attribute_text(text: &[u8], out: &mut JsonBuffer) {
    write_replacing(text, |byte| matches!(byte, b'\t' | b'\n' | b'\r'), b" ", out);
}

/// Writes `text` as part of a JSON string, with `replacement` for each byte that `is_replaced`.
/// A carriage return and its line feed are replaced together.
#[inline(always)]
fn write_replacing(
    mut text: &[u8],
    is_replaced: impl Fn(u8) -> bool,
    replacement: &[u8],
    out: &mut JsonBuffer,
) {
    while let Some(at) = text.iter().position(|&byte| is_replaced(byte)) {
        out.escaped(&text[..at]);
        out.raw(replacement);
        let len = if text[at..].starts_with(b"\r\n") { 2 } else { 1 };
        text = &text[at + len..];
    }
    out.escaped(text);
}
