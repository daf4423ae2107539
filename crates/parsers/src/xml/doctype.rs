//! The document type declaration. Only its internal entities are used; nothing is ever loaded.

use std::collections::HashMap;

use nom::branch::alt;
use nom::bytes::streaming::{is_not, tag, take_until, take_while1};
use nom::character::streaming::{char, multispace1};
use nom::combinator::{consumed, map, opt, value};
use nom::multi::{fold_many0, many0_count};
use nom::sequence::{delimited, preceded, terminated};
use nom::{IResult, Parser};

use super::references::character;
use super::token::{Stop, in_name};

#[derive(Default)]
pub struct Doctype {
    pub entities: HashMap<Vec<u8>, Vec<u8>>,
    /// Whether it gives attributes default values.
    pub has_defaults: bool,
}

#[derive(Clone)]
enum Declaration<'a> {
    Entity(&'a [u8], &'a [u8]),
    Defaults,
    Other,
}

/// Reads on from `at`, just after `<!DOCTYPE`. Returns where the declaration ends. It keeps one
/// entity more than the `most`.
pub fn parse(text: &[u8], at: usize, most: usize) -> Result<(Doctype, usize), Stop> {
    let subset = fold_many0(declaration, Doctype::default, |mut doctype, declaration| {
        match declaration {
            Declaration::Entity(..) if doctype.entities.len() > most => {}
            Declaration::Entity(name, text) => {
                _ = doctype.entities.entry(name.into()).or_insert_with(|| replacement(text))
            }
            Declaration::Defaults => doctype.has_defaults = true,
            Declaration::Other => {}
        }
        doctype
    });
    let subset = opt(delimited(char('['), subset, char(']')));
    match delimited(words, subset, (words, char('>'))).parse(&text[at..]) {
        Ok((rest, doctype)) => Ok((doctype.unwrap_or_default(), text.len() - rest.len())),
        Err(nom::Err::Incomplete(_)) => Err(Stop::Unfinished),
        Err(_) => Err(Stop::Malformed(at, "a sound document type declaration")),
    }
}

fn declaration(text: &[u8]) -> IResult<&[u8], Declaration<'_>> {
    let name = || take_while1(in_name);
    let entity = (preceded((tag("<!ENTITY"), multispace1), name()), preceded(multispace1, literal));
    let attributes = map(delimited(tag("<!ATTLIST"), consumed(words), char('>')), |(text, ())| {
        if text.iter().any(|byte| b"\"'".contains(byte)) {
            Declaration::Defaults
        } else {
            Declaration::Other
        }
    });
    let other = alt((
        multispace1,
        delimited(char('%'), name(), char(';')),
        delimited(tag("<!--"), take_until("-->"), tag("-->")),
        delimited(tag("<?"), take_until("?>"), tag("?>")),
        terminated(tag("<!"), (words, char('>'))),
    ));
    let entity =
        map(terminated(entity, (words, char('>'))), |(name, text)| Declaration::Entity(name, text));
    alt((entity, attributes, value(Declaration::Other, other))).parse(text)
}

/// Names and literals, up to a bracket.
fn words(text: &[u8]) -> IResult<&[u8], ()> {
    value((), many0_count(alt((literal, is_not("\"'[]<>"))))).parse(text)
}

fn literal(text: &[u8]) -> IResult<&[u8], &[u8]> {
    let between = |quote: &'static str| delimited(tag(quote), take_until(quote), tag(quote));
    alt((between("\""), between("'"))).parse(text)
}

/// Character references are resolved where an entity is declared, and entities where it is used.
fn replacement(mut text: &[u8]) -> Vec<u8> {
    let mut out = Vec::new();
    while let Some(&first) = text.first() {
        let name = text.strip_prefix(b"&").and_then(super::references::name);
        match name
            .filter(|name| name.starts_with(b"#"))
            .and_then(|name| Some((character(name)?, name.len() + 2)))
        {
            Some((character, len)) => {
                out.extend(character.encode_utf8(&mut [0; 4]).bytes());
                text = &text[len..];
            }
            None => {
                out.push(first);
                text = &text[1..];
            }
        }
    }
    out
}
