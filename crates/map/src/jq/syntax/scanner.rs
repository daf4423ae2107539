//! Reads the words, signs and literals of jq code.

use recordmill_core::decimal;
use recordmill_core::number::NumberLiteral;

use super::Mistake;

/// The signs of several characters. None of them is taken for its own beginning.
const LONG_SIGNS: [&str; 14] =
    ["?//", "//=", "//", "|=", "+=", "-=", "*=", "/=", "%=", "==", "!=", "<=", ">=", ".."];

/// A place in the code. It stands on a token or at the end, unless it is inside a string.
#[derive(Clone, Copy)]
pub struct Scanner<'c> {
    code: &'c str,
    pub at: usize,
}

/// What ends a stretch of a string's text.
#[derive(PartialEq, Eq)]
pub enum TextEnd {
    Quote,
    Interpolation,
}

impl<'c> Scanner<'c> {
    pub fn new(code: &'c str) -> Self {
        let mut scanner = Self { code, at: 0 };
        scanner.advance(0);
        scanner
    }

    pub fn rest(&self) -> &'c str {
        &self.code[self.at..]
    }

    /// The number of the present line, from 1.
    pub fn line(&self) -> usize {
        self.code[..self.at].matches('\n').count() + 1
    }

    pub fn mistake(&self, message: impl Into<String>) -> Mistake {
        Mistake { at: self.at, message: message.into() }
    }

    /// Moves past a token of this length, and past the blanks and comments after it.
    pub fn advance(&mut self, len: usize) {
        let mut rest = self.rest()[len..].trim_start();
        while rest.starts_with('#') {
            rest = rest.split_once('\n').map_or("", |(_, after)| after.trim_start());
        }
        self.at = self.code.len() - rest.len();
    }

    /// The next token, if it is a word, and otherwise the next sign.
    pub fn peek(&self) -> &'c str {
        let rest = self.rest();
        let word = leading_word(rest);
        if !word.is_empty() {
            return word;
        }
        match LONG_SIGNS.iter().find(|sign| rest.starts_with(**sign)) {
            Some(sign) => sign,
            None => &rest[..rest.ceil_char_boundary(1)],
        }
    }

    /// Takes the word or sign if it comes next.
    pub fn take(&mut self, token: &str) -> bool {
        let is_next = self.peek() == token;
        if is_next {
            self.advance(token.len());
        }
        is_next
    }

    pub fn expect(&mut self, token: &str) -> Result<(), Mistake> {
        if self.take(token) { Ok(()) } else { Err(self.mistake(format!("expected `{token}`"))) }
    }

    /// Takes a word that has `prefix` right before it, and returns it without that.
    pub fn take_name(&mut self, prefix: &str) -> Option<&'c str> {
        let name = leading_word(self.rest().strip_prefix(prefix)?);
        if name.is_empty() {
            return None;
        }
        self.advance(prefix.len() + name.len());
        Some(name)
    }

    pub fn expect_variable(&mut self) -> Result<&'c str, Mistake> {
        self.take_name("$").ok_or_else(|| self.mistake("expected a variable, such as `$x`"))
    }

    /// Takes a number, and returns it as JSON text.
    pub fn take_number(&mut self) -> Option<String> {
        let rest = self.rest();
        let skip_digits =
            |from: usize| from + rest[from..].bytes().take_while(u8::is_ascii_digit).count();
        let mut len = skip_digits(0);
        if rest[len..].starts_with('.') {
            len = skip_digits(len + 1);
        }
        if let [b'e' | b'E', after @ ..] = &rest.as_bytes()[len..] {
            let digits_start = len + 1 + usize::from(matches!(after, [b'+' | b'-', ..]));
            if skip_digits(digits_start) > digits_start {
                len = skip_digits(digits_start);
            }
        }
        let written = &rest[..len];
        let json = if NumberLiteral::parse(written.as_bytes())?.is_json() {
            written.into()
        } else {
            decimal::plain_text(&decimal::parse(written.as_bytes())?)
        };
        self.advance(len);
        Some(json)
    }

    /// Reads a string's text from after its opening quote, or from after an interpolation.
    pub fn string_text(&mut self) -> Result<(String, TextEnd), Mistake> {
        let mut text = String::new();
        loop {
            let Some(len) = self.rest().find(['"', '\\']) else {
                return Err(self.mistake("expected `\"` at the end of this string"));
            };
            text += &self.rest()[..len];
            self.at += len;
            if self.take("\"") {
                return Ok((text, TextEnd::Quote));
            }
            if self.rest().starts_with("\\(") {
                self.advance(2);
                return Ok((text, TextEnd::Interpolation));
            }
            text += &self.escape()?;
        }
    }

    /// Reads one of JSON's escapes, or a run of `\u` escapes, since two may make one character.
    fn escape(&mut self) -> Result<String, Mistake> {
        let mut units = Vec::new();
        while let Some(digits) = self.rest().strip_prefix("\\u").and_then(|rest| rest.get(..4))
            && let Ok(unit) = u16::from_str_radix(digits, 16)
        {
            units.push(unit);
            self.at += 6;
        }
        if !units.is_empty() {
            return Ok(String::from_utf16_lossy(&units));
        }
        let character = match self.rest().as_bytes().get(1) {
            Some(&itself @ (b'"' | b'\\' | b'/')) => itself.into(),
            Some(b'b') => '\u{8}',
            Some(b'f') => '\u{c}',
            Some(b'n') => '\n',
            Some(b'r') => '\r',
            Some(b't') => '\t',
            _ => return Err(self.mistake("this is no escape; write a backslash as `\\\\`")),
        };
        self.at += 2;
        Ok(character.into())
    }
}

fn leading_word(text: &str) -> &str {
    if text.starts_with(|first: char| first.is_ascii_digit()) {
        return "";
    }
    let len = text.bytes().take_while(|&byte| byte.is_ascii_alphanumeric() || byte == b'_').count();
    &text[..len]
}
