//! JSON. Its tokens are found without any grammar, so that a broken text is no harder than a sound one.

use std::io::Read;
use std::ops::Range;

use recordmill_core::Span;

use super::error::RedactError;
use super::file_type::{FileType, PartStart, RangeFilter};
use super::kept::KeptKind;
use super::names::is_key_name;
use super::redactor::Redactor;
use super::replace::escapes::{Escape, change_unescaped};
use super::windows::{TextWindow, for_each_window};

/// JSON's own words, and those that other languages write by mistake.
const LITERALS: [&str; 10] =
    ["true", "false", "null", "True", "False", "None", "NaN", "Infinity", "-Infinity", "undefined"];

const MAX_EXPONENT_DIGITS: usize = 3;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Token {
    Opening,
    Closing,
    Comma,
    Colon,
    /// A string that a colon follows.
    Key,
    /// A string. It ends with its line at the latest.
    Text,
    /// A number, a literal, or text that lacks its quotes.
    Word,
}

/// Visits the whole tokens of the window, and returns where they end.
#[inline]
fn scan(window: TextWindow<'_>, mut visit: impl FnMut(Token, Span)) -> usize {
    let text = window.bytes;
    let mut at = 0;
    while let Some(&first) = text.get(at) {
        let (token, end) = match first {
            b' ' | b'\t' | b'\r' | b'\n' => {
                at += 1;
                continue;
            }
            b'{' | b'[' => (Token::Opening, at + 1),
            b'}' | b']' => (Token::Closing, at + 1),
            b',' => (Token::Comma, at + 1),
            b':' => (Token::Colon, at + 1),
            b'"' => (Token::Text, string_end(text, at)),
            _ => (Token::Word, word_end(text, at)),
        };
        let next = text[end..].iter().find(|byte| !byte.is_ascii_whitespace());
        if next.is_none() && !window.is_last {
            break;
        }
        let is_key = token == Token::Text && next == Some(&b':');
        visit(if is_key { Token::Key } else { token }, at..end);
        at = end;
    }
    at
}

#[inline]
fn word_end(text: &[u8], start: usize) -> usize {
    let is_in_word = |byte: &&u8| !b" \t\r\n{}[],:\"".contains(byte);
    start + text[start..].iter().take_while(is_in_word).count()
}

#[inline]
fn string_end(text: &[u8], start: usize) -> usize {
    let mut at = start + 1;
    while let Some(&byte) = text.get(at) {
        match byte {
            b'"' => return at + 1,
            b'\n' => return at,
            b'\\' => at += 2,
            _ => at += 1,
        }
    }
    text.len()
}

fn find_escape(text: &[u8]) -> Option<Escape> {
    let is_unit = |at: usize| {
        let written = text.get(at..at + 6).and_then(|written| written.strip_prefix(b"\\u"));
        written.is_some_and(|digits| digits.iter().all(u8::is_ascii_hexdigit))
    };
    match text {
        [b'\\', _, b'd' | b'D', b'8' | b'9' | b'a' | b'b' | b'A' | b'B', ..]
            if is_unit(0) && is_unit(6) =>
        {
            Some(Escape::SurrogatePair)
        }
        [b'\\', ..] if is_unit(0) => Some(Escape::Numbered { len: 6, digits: 2..6, radix: 16 }),
        [b'\\', ..=0x7F, ..] => Some(Escape::Fixed(2)),
        _ => None,
    }
}

/// The text of a string without its quotes.
fn content(string: &mut [u8]) -> &mut [u8] {
    match string {
        [_, content @ .., b'"'] | [_, content @ ..] => content,
        [] => &mut [],
    }
}

pub struct Json;

impl FileType for Json {
    fn redact(&self, text: &mut dyn Read, redactor: &mut Redactor) -> Result<(), RedactError> {
        let mut key = Vec::new();
        let mut previous = Token::Comma;
        let mut is_in_list = false;
        redactor.rewrite(text, |redactor, window, out| {
            Ok(scan(window, |token, span| {
                let written = &mut out[span];
                // A key names one value or one list. In broken text it must not pass on to others.
                let has_own_value = match previous {
                    Token::Key => true,
                    Token::Colon => !is_in_list,
                    Token::Opening | Token::Comma => is_in_list,
                    Token::Closing | Token::Text | Token::Word => token == Token::Comma,
                };
                if !has_own_value {
                    key.clear();
                }
                match token {
                    // After a value, such a string is more likely part of a text with a stray quote.
                    Token::Key if matches!(previous, Token::Opening | Token::Comma) => {
                        content(written).clone_into(&mut key);
                        is_in_list = false;
                        redact_key(content(written), redactor);
                    }
                    Token::Key | Token::Text => {
                        if token == Token::Key {
                            key.clear();
                        }
                        change_unescaped(content(written), find_escape, |text| {
                            redactor.redact_value(&key, text)
                        });
                    }
                    Token::Word => redact_word(&key, written, redactor),
                    Token::Closing => key.clear(),
                    Token::Opening => is_in_list = written == b"[",
                    Token::Comma | Token::Colon => {}
                }
                previous = token;
            }))
        })
    }

    fn outline(
        &self,
        text: &mut dyn Read,
        visit: &mut dyn FnMut(PartStart),
    ) -> Result<(), RedactError> {
        let mut depth = 0_usize;
        let mut previous = Token::Comma;
        for_each_window(text, |window| {
            Ok(scan(window, |token, span| {
                let at = window.offset_of(span.start);
                let begins_item = depth == 0 || matches!(previous, Token::Opening | Token::Comma);
                if token == Token::Closing {
                    visit(PartStart { at, depth, is_removable: false });
                    depth = depth.saturating_sub(1);
                } else if begins_item && token != Token::Comma {
                    visit(PartStart { at, depth, is_removable: true });
                }
                depth += usize::from(token == Token::Opening);
                previous = token;
            }))
        })
    }

    /// Where the last items of a list are dropped, so is the comma before them.
    fn cut(&self, text: &mut dyn Read, dropped: &[Range<u64>]) -> Result<Vec<u8>, RedactError> {
        let mut out = Vec::new();
        let mut filter = RangeFilter::new(dropped);
        for_each_window(text, |window| {
            let mut copied = 0;
            for end in dropped.iter().filter_map(|range| range.end.checked_sub(window.offset)) {
                if !matches!(window.bytes.get(end as usize), Some(b']' | b'}')) {
                    continue;
                }
                filter.copy_kept(
                    window.offset_of(copied),
                    &window.bytes[copied..end as usize],
                    &mut out,
                );
                copied = end as usize;
                if out.trim_ascii_end().ends_with(b",") {
                    out.remove(out.trim_ascii_end().len() - 1);
                }
            }
            filter.copy_kept(window.offset_of(copied), &window.bytes[copied..], &mut out);
            Ok(window.bytes.len())
        })?;
        Ok(out)
    }
}

fn redact_key(key: &mut [u8], redactor: &mut Redactor) {
    change_unescaped(key, find_escape, |key| {
        if is_key_name(key) {
            redactor.kept.note(KeptKind::Name, key);
        } else if !redactor.keeps(&*key) {
            redactor.replacer.replace(key);
        }
    });
}

fn redact_word(key: &[u8], word: &mut [u8], redactor: &mut Redactor) {
    if LITERALS.iter().any(|literal| literal.as_bytes() == word) {
        return redactor.kept.note_code("literals", word);
    }
    let exponent = word.iter().position(|byte| matches!(byte, b'e' | b'E'));
    let is_number = word.iter().all(|byte| byte.is_ascii_digit() || b"+-.eE".contains(byte));
    let Some(exponent) = exponent.filter(|&at| at > 0 && is_number) else {
        return change_unescaped(word, find_escape, |text| redactor.redact_value(key, text));
    };
    redactor.redact_value(key, &mut word[..exponent]);
    // A usual exponent stays, so that the number keeps its size.
    if word[exponent..].iter().filter(|byte| byte.is_ascii_digit()).count() > MAX_EXPONENT_DIGITS {
        redactor.redact_value(key, &mut word[exponent + 1..]);
    }
}
