//! Checks that an element is well-formed, resolves its references, and feeds a builder.

use std::collections::HashSet;
use std::sync::Arc;

use recordmill_core::{Code, Faults, InputFacts, JsonBuffer, Span, quoted};
use recordmill_settings::Limits;
use recordmill_store::SwapSpace;

use super::doctype::Doctype;
use super::held::Held;
use super::token::{Stop, Token, Tokenizer, Value};
use super::{is_blank, references};

const MOST_ENTITY_DEPTH: usize = 32;
/// What each reference in the document itself may add, on top of the limit.
const ENTITY_ALLOWANCE: usize = 256;

/// What an element's content becomes.
pub trait Builder: Send + Sync + 'static {
    /// The record's element, if the vocabulary fixes it.
    const RECORD: Option<&'static str> = None;

    /// A builder with the same settings, and nothing open.
    fn fresh(&self) -> Self;
    /// Forgets what is open.
    fn reset(&mut self);
    fn open(&mut self, name: &[u8], out: &mut Held) -> Result<(), Problem>;
    /// Where the attribute's value goes, as part of a string.
    fn attribute(&mut self, name: &[u8], out: &mut Held) -> Result<&mut JsonBuffer, Problem>;
    fn end_attribute(&mut self);
    /// Where the next text goes, as part of a string.
    fn text(&mut self, blank: bool) -> &mut JsonBuffer;
    fn close(&mut self, out: &mut Held) -> Result<(), Problem>;

    /// Whether blanks before a child, or else before the end tag, would be dropped anyway.
    fn ignores_blanks(&self, _before_child: bool) -> bool {
        false
    }

    /// Hands what it holds to the store.
    fn spill(&mut self, _space: &Arc<SwapSpace>) {}

    /// Notes what the start of a record tells.
    fn count(_start: &[u8], _facts: &mut InputFacts) {}
}

/// A fault after which the element cannot be read on.
pub struct Problem(Box<(Code, String, usize)>);

impl Problem {
    #[cold]
    pub fn new(code: Code, message: impl Into<String>) -> Self {
        Self(Box::new((code, message.into(), 0)))
    }

    #[cold]
    pub fn limit(code: Code, what: &str, limit: usize) -> Self {
        Self(Box::new((code, what.into(), limit.max(1))))
    }

    #[cold]
    pub fn syntax(stop: &Stop, text: &[u8]) -> Self {
        Self::new(
            Code::XmlSyntax,
            match *stop {
                Stop::Unfinished => "the text ends inside this tag, comment or section".into(),
                Stop::Malformed(at, expected) => {
                    let found = text[at..]
                        .utf8_chunks()
                        .next()
                        .and_then(|chunk| chunk.valid().chars().next());
                    format!(
                        "expected {expected}, found {}",
                        quoted(found.unwrap_or('\u{FFFD}').to_string())
                    )
                }
            },
        )
    }

    pub fn code(&self) -> Code {
        self.0.0
    }

    /// Nothing of the record can be written, so the fault is one that rejects it at any level.
    pub fn raise(self, at: usize, faults: &mut Faults) {
        match *self.0 {
            (code, message, 0) if faults.levels().rejects(code) => {
                faults.raise(code, at, || message)
            }
            (_, message, 0) => faults.raise(Code::XmlSyntax, at, || message),
            (code, what, limit) => faults.exceed(code, at, &what, limit),
        }
    }
}

/// The names of open elements.
#[derive(Default)]
pub struct Names {
    text: Vec<u8>,
    starts: Vec<usize>,
}

impl Names {
    pub fn len(&self) -> usize {
        self.starts.len()
    }

    #[inline(always)]
    pub fn push(&mut self, name: &[u8]) {
        self.starts.push(self.text.len());
        self.text.extend_from_slice(name);
    }

    #[inline(always)]
    pub fn pop(&mut self) {
        self.text.truncate(self.starts.pop().unwrap_or(0));
    }

    #[inline(always)]
    pub fn last(&self) -> Option<&[u8]> {
        self.starts.last().map(|&start| &self.text[start..])
    }

    /// Outermost first.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &[u8]> + ExactSizeIterator {
        let end = |index: usize| self.starts.get(index + 1).copied().unwrap_or(self.text.len());
        (0..self.len()).map(move |index| &self.text[self.starts[index]..end(index)])
    }

    pub fn clear(&mut self) {
        self.text.clear();
        self.starts.clear();
    }
}

/// Where a piece of text stands.
#[derive(Clone, Copy)]
struct Source<'a> {
    text: &'a [u8],
    /// Inside an entity: the place of the outermost reference, and how many are nested.
    entity: Option<(usize, usize)>,
}

impl Source<'_> {
    fn place(self, at: usize) -> usize {
        self.entity.map_or(at, |(reference, _)| reference)
    }
}

pub struct Walker<B> {
    pub builder: B,
    pub names: Names,
    pub out: Held,
    pub doctype: Arc<Doctype>,
    /// Bytes that entities have added.
    pub expanded: usize,
    budget: usize,
    limits: Limits,
}

impl<B: Builder> Walker<B> {
    pub fn new(builder: B, limits: &Limits) -> Self {
        let (budget, limits) = (limits.entity_expansion.0, limits.clone());
        Self {
            builder,
            names: Names::default(),
            out: Held::default(),
            doctype: Arc::default(),
            expanded: 0,
            budget,
            limits,
        }
    }

    pub fn reset(&mut self) {
        self.builder.reset();
        self.names.clear();
    }

    /// Takes the token of `text` that ends at `next`.
    #[inline(always)]
    pub fn take(
        &mut self,
        token: Token,
        tokenizer: &Tokenizer<'_>,
        text: &[u8],
        next: usize,
        faults: &mut Faults,
    ) -> Result<(), Problem> {
        self.take_from(Source { text, entity: None }, token, &tokenizer.attributes, next, faults)
    }

    #[inline(always)]
    fn take_from(
        &mut self,
        source: Source<'_>,
        token: Token,
        attributes: &[(Span, Value)],
        next: usize,
        faults: &mut Faults,
    ) -> Result<(), Problem> {
        let text = source.text;
        match token {
            Token::Start { name, empty } => {
                if self.names.len() >= self.limits.depth {
                    return Err(Problem::limit(
                        Code::LimitDepth,
                        "elements are nested",
                        self.limits.depth,
                    ));
                }
                self.builder.open(&text[name.clone()], &mut self.out)?;
                if !attributes.is_empty() {
                    self.attributes(source, attributes, faults)?;
                }
                if empty {
                    return self.builder.close(&mut self.out);
                }
                self.names.push(&text[name]);
            }
            Token::End(name) => {
                if self.names.last() != Some(&text[name.clone()]) {
                    return Err(mismatch(&text[name], self.names.last()));
                }
                self.names.pop();
                return self.builder.close(&mut self.out);
            }
            Token::Text(Value { span, plain }) => {
                let blank = text[span.clone()].iter().all(|&byte| is_blank(byte));
                let before_tag =
                    || text.get(next + 1).filter(|&&byte| byte != b'!' && byte != b'?');
                if blank
                    && before_tag().is_some_and(|&byte| self.builder.ignores_blanks(byte != b'/'))
                {
                } else if plain {
                    self.builder.text(blank).copy(text, span);
                } else {
                    self.content(source, span, faults)?;
                }
            }
            Token::CData(span) => {
                write_text(&text[span.clone()], false, source, self.builder.text(span.is_empty()))
            }
            Token::Doctype => {
                return Err(Problem::new(Code::XmlSyntax, "a DOCTYPE stands inside an element"));
            }
            Token::Ignored => {}
        }
        Ok(())
    }

    #[inline]
    fn attributes(
        &mut self,
        source: Source<'_>,
        all: &[(Span, Value)],
        faults: &mut Faults,
    ) -> Result<(), Problem> {
        let name = |index: usize| &source.text[all[index].0.clone()];
        if all.len() > self.limits.columns {
            return Err(Problem::limit(
                Code::LimitColumns,
                "the number of attributes is",
                self.limits.columns,
            ));
        }
        let mut seen = (all.len() > 16).then(HashSet::new);
        for (index, (_, value)) in all.iter().enumerate() {
            let repeated = match &mut seen {
                Some(seen) => !seen.insert(name(index)),
                None => (0..index).any(|earlier| name(earlier) == name(index)),
            };
            if repeated {
                return Err(Problem::new(
                    Code::XmlSyntax,
                    format!("the attribute {} is there twice", quoted(name(index))),
                ));
            }
            if value.plain {
                self.builder
                    .attribute(name(index), &mut self.out)?
                    .copy(source.text, value.span.clone());
            } else {
                let mut text = JsonBuffer::default();
                self.attribute_value(source, value.span.clone(), &mut text, faults)?;
                self.builder.attribute(name(index), &mut self.out)?.raw(text.as_bytes());
            }
            self.builder.end_attribute();
        }
        Ok(())
    }

    /// Adds an attribute's value to `out`, as part of a string.
    pub fn value(
        &mut self,
        text: &[u8],
        span: Span,
        out: &mut JsonBuffer,
        faults: &mut Faults,
    ) -> Result<(), Problem> {
        self.attribute_value(Source { text, entity: None }, span, out, faults)
    }

    fn attribute_value(
        &mut self,
        source: Source<'_>,
        mut span: Span,
        out: &mut JsonBuffer,
        faults: &mut Faults,
    ) -> Result<(), Problem> {
        while !span.is_empty() {
            match next_piece(source, &mut span, &self.doctype.clone(), faults) {
                Piece::Text(text) => write_text(text, true, source, out),
                Piece::Character(character) => {
                    out.escaped(character.encode_utf8(&mut [0; 4]).as_bytes())
                }
                Piece::Entity(at, text) => {
                    let inner = self.enter(source, at, text)?;
                    self.attribute_value(inner, 0..text.len(), out, faults)?;
                }
            }
        }
        Ok(())
    }

    #[inline(never)]
    fn content(
        &mut self,
        source: Source<'_>,
        mut span: Span,
        faults: &mut Faults,
    ) -> Result<(), Problem> {
        let doctype = self.doctype.clone();
        while !span.is_empty() {
            match next_piece(source, &mut span, &doctype, faults) {
                Piece::Text(text) => write_text(
                    text,
                    false,
                    source,
                    self.builder.text(text.iter().all(|&byte| is_blank(byte))),
                ),
                Piece::Character(character) => {
                    self.builder.text(false).escaped(character.encode_utf8(&mut [0; 4]).as_bytes())
                }
                Piece::Entity(at, text) => {
                    let inner = self.enter(source, at, text)?;
                    self.entity_content(inner, faults)?;
                }
            }
        }
        Ok(())
    }

    /// An entity may hold elements, but only whole ones.
    fn entity_content(&mut self, source: Source<'_>, faults: &mut Faults) -> Result<(), Problem> {
        let (text, depth, mut at) = (source.text, self.names.len(), 0);
        if !text.contains(&b'<') {
            return self.content(source, 0..text.len(), faults);
        }
        let unbalanced = || Problem::new(Code::XmlSyntax, "the entity holds a part of an element");
        let mut tokenizer = Tokenizer::new(text, self.limits.columns);
        while at < text.len() {
            let (token, next) =
                tokenizer.next(text, at, true).map_err(|stop| Problem::syntax(&stop, text))?;
            if matches!(token, Token::End(_)) && self.names.len() == depth {
                return Err(unbalanced());
            }
            self.take_from(source, token, &tokenizer.attributes, next, faults)?;
            at = next;
        }
        if self.names.len() == depth { Ok(()) } else { Err(unbalanced()) }
    }

    /// Charges the expansion of the entity that is referred to at `at`.
    fn enter<'a>(
        &mut self,
        outer: Source<'_>,
        at: usize,
        text: &'a [u8],
    ) -> Result<Source<'a>, Problem> {
        let (limit, depth) =
            (self.limits.entity_expansion.0, outer.entity.map_or(0, |(_, depth)| depth));
        if depth == 0 {
            self.budget = limit.min(self.budget.saturating_add(ENTITY_ALLOWANCE));
        } else if depth >= MOST_ENTITY_DEPTH {
            return Err(Problem::new(
                Code::XmlSyntax,
                "the entity refers to itself, or through more than 32 others",
            ));
        }
        let exceeded = || Problem::limit(Code::LimitEntityExpansion, "entities expand", limit);
        self.budget = self.budget.checked_sub(text.len() + 1).ok_or_else(exceeded)?;
        self.expanded += text.len();
        Ok(Source { text, entity: Some((outer.place(at), depth + 1)) })
    }
}

enum Piece<'a> {
    Text(&'a [u8]),
    Character(char),
    /// The reference's place, and the entity's text.
    Entity(usize, &'a [u8]),
}

/// Takes the next piece off `span`. A reference that cannot be resolved stays as written.
fn next_piece<'a>(
    source: Source<'a>,
    span: &mut Span,
    doctype: &'a Doctype,
    faults: &mut Faults,
) -> Piece<'a> {
    let (at, text) = (span.start, &source.text[span.clone()]);
    let Some(after) = text.strip_prefix(b"&") else {
        let len = memchr::memchr(b'&', text).unwrap_or(text.len());
        span.start += len;
        return Piece::Text(&text[..len]);
    };
    let name = references::name(after);
    let len = name.map_or(1, |name| name.len() + 2);
    span.start += len;
    let entity = |name| doctype.entities.get(name).map(|text| Piece::Entity(at, text));
    name.and_then(|name| references::character(name).map(Piece::Character).or_else(|| entity(name)))
        .unwrap_or_else(|| {
            faults.raise(Code::XmlEntity, source.place(at), || match name {
                Some(_) => format!(
                    "{} is no character, and no entity that the document declares",
                    quoted(&text[..len])
                ),
                None => "an ampersand begins no reference".into(),
            });
            Piece::Text(&text[..len])
        })
}

/// Line ends become line feeds, and in an attribute all white space becomes blanks.
fn write_text(mut text: &[u8], in_attribute: bool, source: Source<'_>, out: &mut JsonBuffer) {
    let changes = |byte: &u8| {
        *byte == b'\r' && source.entity.is_none() || in_attribute && b"\t\n\r".contains(byte)
    };
    while let Some(at) = text.iter().position(changes) {
        out.escaped(&text[..at]);
        out.raw(if in_attribute { b" " } else { b"\\n" });
        text = &text[at + 1 + usize::from(text[at..].starts_with(b"\r\n"))..];
    }
    out.escaped(text);
}

#[cold]
pub fn mismatch(found: &[u8], open: Option<&[u8]>) -> Problem {
    let found = quoted([b"</", found, b">"].concat());
    Problem::new(
        Code::XmlSyntax,
        match open {
            Some(open) => {
                format!("expected {}, found {found}", quoted([b"</", open, b">"].concat()))
            }
            None => format!("{found} closes no element"),
        },
    )
}
