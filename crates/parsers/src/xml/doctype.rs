//! The document type declaration. Only its internal entities are used; nothing is ever loaded.

use std::collections::HashMap;

use nom::branch::alt;
use nom::bytes::streaming::{is_not, tag, take_until, take_while1};
use nom::character::streaming::{char, multispace1};
use nom::combinator::{consumed, map, opt, value};
use nom::multi::{fold_many0, many0_count};
use nom::sequence::{delimited, preceded, terminated};
use nom::{IResult, Parser};

use super::references;
use super::token::{TokenError, is_name_byte};

#[derive(Default)]
pub struct Doctype {
    /// The replacement of each internal entity, by its name.
    pub entities: HashMap<Vec<u8>, Vec<u8>>,
    /// Whether it gives attributes default values.
    pub has_defaults: bool,
}

#[derive(Clone)]
enum MarkupDeclaration<'a> {
    /// An internal entity's name, and its text as written.
    Entity(&'a [u8], &'a [u8]),
    /// An attribute list with default values.
    Defaults,
    Other,
}

/// Reads on from `at`, just after `<!DOCTYPE`, and returns where the declaration ends. It keeps one
/// entity more than `max_entities`, so that the caller sees the limit exceeded.
pub fn parse(text: &[u8], at: usize, max_entities: usize) -> Result<(Doctype, usize), TokenError> {
    let subset = fold_many0(declaration, Doctype::default, |mut doctype, declaration| {
        match declaration {
            MarkupDeclaration::Entity(name, text) if doctype.entities.len() <= max_entities => {
                // The first declaration of a name holds.
                doctype.entities.entry(name.into()).or_insert_with(|| replacement(text));
            }
            MarkupDeclaration::Defaults => doctype.has_defaults = true,
            MarkupDeclaration::Entity(..) | MarkupDeclaration::Other => {}
        }
        doctype
    });
    let subset = opt(delimited(char('['), subset, char(']')));
    match delimited(words, subset, (words, char('>'))).parse(&text[at..]) {
        Ok((rest, doctype)) => Ok((doctype.unwrap_or_default(), text.len() - rest.len())),
        Err(nom::Err::Incomplete(_)) => Err(TokenError::Unfinished),
        Err(_) => Err(TokenError::Malformed(at, "a sound document type declaration")),
    }
}

/// Parses one item of the internal subset.
fn declaration(text: &[u8]) -> IResult<&[u8], MarkupDeclaration<'_>> {
    let name = || take_while1(is_name_byte);
    let entity = (preceded((tag("<!ENTITY"), multispace1), name()), preceded(multispace1, literal));
    let attributes = map(delimited(tag("<!ATTLIST"), consumed(words), char('>')), |(text, ())| {
        if text.iter().any(|byte| b"\"'".contains(byte)) {
            MarkupDeclaration::Defaults
        } else {
            MarkupDeclaration::Other
        }
    });
    let other = alt((
        multispace1,
        delimited(char('%'), name(), char(';')),
        delimited(tag("<!--"), take_until("-->"), tag("-->")),
        delimited(tag("<?"), take_until("?>"), tag("?>")),
        terminated(tag("<!"), (words, char('>'))),
    ));
    let entity = map(terminated(entity, (words, char('>'))), |(name, text)| {
        MarkupDeclaration::Entity(name, text)
    });
    alt((entity, attributes, value(MarkupDeclaration::Other, other))).parse(text)
}

/// Skips names and literals, up to any bracket.
fn words(text: &[u8]) -> IResult<&[u8], ()> {
    value((), many0_count(alt((literal, is_not("\"'[]<>"))))).parse(text)
}

/// Parses a text in quotes of either kind.
fn literal(text: &[u8]) -> IResult<&[u8], &[u8]> {
    let between = |quote: &'static str| delimited(tag(quote), take_until(quote), tag(quote));
    alt((between("\""), between("'"))).parse(text)
}

/// Character references are resolved where an entity is declared, and entities where it is used.
fn replacement(mut text: &[u8]) -> Vec<u8> {
    let mut out = Vec::new();
    while let Some(&first) = text.first() {
        if let Some(name) = text.strip_prefix(b"&").and_then(references::name)
            && name.starts_with(b"#")
            && let Some(character) = references::character(name)
        {
            out.extend(character.encode_utf8(&mut [0; 4]).bytes());
            text = &text[name.len() + 2..];
        } else if let Some(rest) = text.strip_prefix(b"\r") {
            // XML reads each line end as a line feed.
            out.push(b'\n');
            text = rest.strip_prefix(b"\n").unwrap_or(rest);
        } else {
            out.push(first);
            text = &text[1..];
        }
    }
    out
}
