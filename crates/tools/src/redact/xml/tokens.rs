//! Finds the markup of XML. What is not surely markup counts as text.

use memchr::{memchr, memmem};
use recordmill_core::Span;

use crate::redact::windows::TextWindow;

/// Markup in which no tag counts, by its start and its end.
const SECTIONS: [(&str, &str); 3] = [("<!--", "-->"), ("<![CDATA[", "]]>"), ("<?", "?>")];
const DECLARATIONS: [&str; 5] = ["<!DOCTYPE", "<!ENTITY", "<!ELEMENT", "<!ATTLIST", "<!NOTATION"];

/// Spans are offsets in the window.
pub enum Token {
    Text(Span),
    /// The inside of a CDATA section.
    Cdata(Span),
    /// The inside of a comment or a processing instruction.
    Comment(Span),
    /// What follows the keyword of a DOCTYPE, or of a declaration in it.
    Declaration(Span),
    /// The XML declaration counts as an empty element.
    StartTag {
        name: Span,
        attributes: Span,
        is_empty: bool,
    },
    EndTag {
        name: Span,
    },
}

/// Visits the whole tokens of the window with their offsets, and returns where they end.
#[inline]
pub fn scan(window: TextWindow<'_>, mut visit: impl FnMut(usize, Token)) -> usize {
    let text = window.bytes;
    let mut at = 0;
    while at < text.len() {
        let (token, end) = next_token(text, at);
        if end >= text.len() && !window.is_last {
            break;
        }
        visit(at, token);
        at = end;
    }
    at
}

#[inline]
fn next_token(text: &[u8], at: usize) -> (Token, usize) {
    let rest = &text[at..];
    let markup = match rest {
        [b'<', b'/', ..] => end_tag(text, at),
        [b'<', b'?', b'x', b'm', b'l', ..=b' ', ..] => start_tag(text, at + 1),
        [b'<', b'!' | b'?', ..] => section(text, at).or_else(|| declaration(text, at)),
        [b'<', ..] => start_tag(text, at),
        _ => None,
    };
    markup.unwrap_or_else(|| {
        let end = memchr(b'<', &rest[1..]).map_or(text.len(), |len| at + 1 + len);
        (Token::Text(at..end), end)
    })
}

fn section(text: &[u8], at: usize) -> Option<(Token, usize)> {
    let (opening, closing) =
        SECTIONS.into_iter().find(|(opening, _)| text[at..].starts_with(opening.as_bytes()))?;
    let start = at + opening.len();
    let end =
        memmem::find(&text[start..], closing.as_bytes()).map_or(text.len(), |len| start + len);
    let token =
        if closing == "]]>" { Token::Cdata(start..end) } else { Token::Comment(start..end) };
    Some((token, text.len().min(end + closing.len())))
}

fn declaration(text: &[u8], at: usize) -> Option<(Token, usize)> {
    let keyword =
        DECLARATIONS.into_iter().find(|keyword| text[at..].starts_with(keyword.as_bytes()))?;
    let start = at + keyword.len();
    let end = find_outside_quotes(text, start, b"[>");
    Some((Token::Declaration(start..end), end))
}

/// `at` is the offset before the name.
#[inline]
fn start_tag(text: &[u8], at: usize) -> Option<(Token, usize)> {
    let name = at + 1..at + 1 + name_len(&text[at + 1..]);
    if name.is_empty() || !matches!(text.get(name.end), None | Some(..=b' ' | b'/' | b'>')) {
        return None;
    }
    let stop = find_outside_quotes(text, name.end, b"<>");
    let is_closed = text.get(stop) == Some(&b'>');
    let is_empty = is_closed && matches!(text[stop - 1], b'/' | b'?');
    let attributes = name.end..stop - usize::from(is_empty);
    Some((Token::StartTag { name, attributes, is_empty }, stop + usize::from(is_closed)))
}

#[inline]
fn end_tag(text: &[u8], at: usize) -> Option<(Token, usize)> {
    let name = at + 2..at + 2 + name_len(&text[at + 2..]);
    let end = name.end + usize::from(text.get(name.end) == Some(&b'>'));
    (!name.is_empty()).then_some((Token::EndTag { name }, end))
}

/// A quote that is not closed ends at a `<`, if that is one of the `stops`.
#[inline]
fn find_outside_quotes(text: &[u8], start: usize, stops: &[u8; 2]) -> usize {
    let mut quote = None;
    for (at, &byte) in text.iter().enumerate().skip(start) {
        if stops.contains(&byte) && (quote.is_none() || byte == b'<') {
            return at;
        } else if quote == Some(byte) {
            quote = None;
        } else if quote.is_none() && matches!(byte, b'"' | b'\'') {
            quote = Some(byte);
        }
    }
    text.len()
}

/// The name without its prefix.
pub fn local_name(name: &[u8]) -> &[u8] {
    name.rsplit(|&byte| byte == b':').next().unwrap_or(name)
}

/// The length of the name that `text` begins with.
#[inline]
pub fn name_len(text: &[u8]) -> usize {
    if matches!(text.first(), Some(b'0'..=b'9' | b'-' | b'.')) {
        return 0;
    }
    text.iter()
        .take_while(|byte| {
            byte.is_ascii_alphanumeric() || !byte.is_ascii() || b"_:.-".contains(byte)
        })
        .count()
}

/// The name and the value of the attribute at the start of `span`, if it is well-formed.
pub fn attribute(text: &[u8], span: Span) -> Option<(Span, Span)> {
    let text = &text[..span.end];
    let skip_blanks = |at: usize| text.len() - text[at..].trim_ascii_start().len();
    let name_start = skip_blanks(span.start);
    let name = name_start..name_start + name_len(&text[name_start..]);
    let equals = skip_blanks(name.end);
    if name.is_empty() || text.get(equals) != Some(&b'=') {
        return None;
    }
    let opening = skip_blanks(equals + 1);
    let quote = *text.get(opening).filter(|byte| matches!(byte, b'"' | b'\''))?;
    let len = memchr(quote, &text[opening + 1..])?;
    Some((name, opening + 1..opening + 1 + len))
}
