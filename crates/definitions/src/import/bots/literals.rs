//! Parses the literals in a file of Python. Nothing is ever run.
//!
//! Only two kinds of statement are understood: `NAME = LITERAL` for the wanted names, and
//! `from MODULE import …`. Others are passed over, unless they use a wanted name.

use std::collections::HashMap;

use recordmill_core::quoted;
use thiserror::Error;

/// Each loop of a grammar takes two levels.
const MAX_DEPTH: usize = 64;

#[derive(Debug, Error)]
pub(in crate::import) enum LiteralError {
    #[error(
        "line {line}: expected {expected}, but found {found}; a grammar is never run, so it must be plain literals"
    )]
    Unexpected { line: usize, expected: &'static str, found: String },
    #[error("line {line}: a string is never closed")]
    OpenString { line: usize },
    #[error("line {line}: its brackets are nested more than {MAX_DEPTH} deep")]
    TooDeep { line: usize },
    #[error(
        "line {line}: `{name}` is changed or used by code, and a grammar is never run; write it as one literal"
    )]
    Computed { line: usize, name: String },
}

pub(super) struct Literal<'a> {
    pub line: usize,
    pub value: Value<'a>,
}

pub(super) enum Value<'a> {
    /// A string, with its escapes as they are written.
    Text(&'a str),
    /// A number, or a name such as `ID` or `True`.
    Word(&'a str),
    /// A list or a tuple.
    List(Vec<Literal<'a>>),
    Dict(Vec<(Literal<'a>, Literal<'a>)>),
}

#[derive(Default)]
pub(super) struct Module<'a> {
    pub values: HashMap<&'a str, Literal<'a>>,
    /// Each imported name, which may be `*`, and its module's name without the packages.
    pub imports: Vec<(&'a str, &'a str)>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Token<'a> {
    Text(&'a str),
    Word(&'a str),
    Sign(char),
    /// The end of a line, outside all brackets.
    LineEnd,
    End,
}

struct Parser<'a> {
    rest: &'a str,
    token: Token<'a>,
    /// The line of `token`.
    line: usize,
    open_brackets: usize,
}

pub(super) fn parse<'a>(text: &'a str, wanted: &[&str]) -> Result<Module<'a>, LiteralError> {
    let mut parser = Parser { rest: text, token: Token::Sign(';'), line: 1, open_brackets: 0 };
    let mut module = Module::default();
    while parser.token != Token::End {
        // A statement under an `if` or a `def` is indented, and does not count as a definition.
        let is_indented = parser.rest.starts_with([' ', '\t']);
        parser.advance()?;
        match parser.token {
            Token::Word("from") => parser.read_import(&mut module)?,
            Token::Word(name) if wanted.contains(&name) && !is_indented => {
                parser.advance()?;
                if parser.token != Token::Sign('=') {
                    return Err(LiteralError::Computed { line: parser.line, name: name.into() });
                }
                parser.advance()?;
                module.values.insert(name, parser.literal(0)?);
                if !parser.is_at_line_end() {
                    return Err(parser.unexpected("the end of the line"));
                }
            }
            _ => parser.skip_statement(wanted)?,
        }
    }
    Ok(module)
}

impl<'a> Parser<'a> {
    fn is_at_line_end(&self) -> bool {
        matches!(self.token, Token::LineEnd | Token::End)
    }

    fn skip_statement(&mut self, wanted: &[&str]) -> Result<(), LiteralError> {
        while !self.is_at_line_end() {
            if let Token::Word(word) = self.token
                && let Some(name) = word.split('.').find(|name| wanted.contains(name))
            {
                return Err(LiteralError::Computed { line: self.line, name: name.into() });
            }
            self.advance()?;
        }
        Ok(())
    }

    fn read_import(&mut self, module: &mut Module<'a>) -> Result<(), LiteralError> {
        self.advance()?;
        let Token::Word(path) = self.token else { return Err(self.unexpected("a module")) };
        let from = path.rsplit('.').next().unwrap_or(path);
        while !self.is_at_line_end() {
            self.advance()?;
            match self.token {
                Token::Word(name) => module.imports.push((name, from)),
                Token::Sign('*') => module.imports.push(("*", from)),
                _ => {}
            }
        }
        Ok(())
    }

    fn literal(&mut self, depth: usize) -> Result<Literal<'a>, LiteralError> {
        let line = self.line;
        if depth > MAX_DEPTH {
            return Err(LiteralError::TooDeep { line });
        }
        let value = match self.token {
            Token::Text(text) => Value::Text(text),
            Token::Word(word) => Value::Word(word),
            Token::Sign('[') => Value::List(self.items(']', depth)?),
            Token::Sign('(') => Value::List(self.items(')', depth)?),
            Token::Sign('{') => Value::Dict(self.entries(depth)?),
            _ => return Err(self.unexpected("a value")),
        };
        self.advance()?;
        Ok(Literal { line, value })
    }

    /// It begins at the opening bracket, and stops at the closing one.
    fn items(&mut self, close: char, depth: usize) -> Result<Vec<Literal<'a>>, LiteralError> {
        let mut items = Vec::new();
        self.advance()?;
        while self.token != Token::Sign(close) {
            items.push(self.literal(depth + 1)?);
            self.skip_comma(close)?;
        }
        Ok(items)
    }

    fn entries(&mut self, depth: usize) -> Result<Vec<(Literal<'a>, Literal<'a>)>, LiteralError> {
        let mut entries = Vec::new();
        self.advance()?;
        while self.token != Token::Sign('}') {
            let key = self.literal(depth + 1)?;
            if self.token != Token::Sign(':') {
                return Err(self.unexpected("a colon"));
            }
            self.advance()?;
            entries.push((key, self.literal(depth + 1)?));
            self.skip_comma('}')?;
        }
        Ok(entries)
    }

    fn skip_comma(&mut self, close: char) -> Result<(), LiteralError> {
        match self.token {
            Token::Sign(',') => self.advance(),
            Token::Sign(sign) if sign == close => Ok(()),
            _ => Err(self.unexpected("a comma or the closing bracket")),
        }
    }

    fn unexpected(&self, expected: &'static str) -> LiteralError {
        let found = match self.token {
            Token::Text(text) | Token::Word(text) => quoted(text),
            Token::Sign(sign) => quoted(sign.to_string()),
            Token::LineEnd => "the end of the line".into(),
            Token::End => "the end of the file".into(),
        };
        LiteralError::Unexpected { line: self.line, expected, found }
    }

    fn advance(&mut self) -> Result<(), LiteralError> {
        if self.token == Token::LineEnd {
            self.line += 1;
        }
        self.skip_blanks();
        // Python 2 marks strings of Unicode with a `u`.
        if self.rest.starts_with("u'") || self.rest.starts_with("u\"") {
            self.rest = &self.rest[1..];
        }
        let is_in_word = |sign: char| sign.is_alphanumeric() || sign == '_' || sign == '.';
        self.token = match self.rest.chars().next() {
            None => Token::End,
            Some('\'' | '"') => Token::Text(self.string()?),
            Some(sign) if is_in_word(sign) => {
                let len = self.rest.find(|sign| !is_in_word(sign)).unwrap_or(self.rest.len());
                Token::Word(self.take(len))
            }
            Some(sign) => {
                self.take(sign.len_utf8());
                match sign {
                    '[' | '(' | '{' => self.open_brackets += 1,
                    ']' | ')' | '}' => self.open_brackets = self.open_brackets.saturating_sub(1),
                    _ => {}
                }
                if sign == '\n' { Token::LineEnd } else { Token::Sign(sign) }
            }
        };
        Ok(())
    }

    /// It also skips comments, and the line ends that do not end a statement.
    fn skip_blanks(&mut self) {
        loop {
            self.rest = self.rest.trim_start_matches([' ', '\t', '\r', '\x0C']);
            let is_continued = self.rest.starts_with('\\')
                || self.rest.starts_with('\n') && self.open_brackets > 0;
            if !is_continued && !self.rest.starts_with('#') {
                return;
            }
            self.take(self.rest.find('\n').unwrap_or(self.rest.len()));
            if is_continued && !self.rest.is_empty() {
                self.take(1);
                self.line += 1;
            }
        }
    }

    fn string(&mut self) -> Result<&'a str, LiteralError> {
        let is_long = self.rest.starts_with("'''") || self.rest.starts_with("\"\"\"");
        let quote = self.take(if is_long { 3 } else { 1 });
        let bytes = self.rest.as_bytes();
        let mut len = 0;
        while len < bytes.len() && (is_long || bytes[len] != b'\n') {
            if bytes[len..].starts_with(quote.as_bytes()) {
                let text = self.take(len);
                self.take(quote.len());
                self.line += text.matches('\n').count();
                return Ok(text);
            }
            len += if bytes[len] == b'\\' { 2 } else { 1 };
        }
        Err(LiteralError::OpenString { line: self.line })
    }

    fn take(&mut self, len: usize) -> &'a str {
        let (taken, rest) = self.rest.split_at(len);
        self.rest = rest;
        taken
    }
}

impl<'a> Literal<'a> {
    /// The text of a string or a word.
    pub fn text(&self) -> Option<&'a str> {
        match self.value {
            Value::Text(text) | Value::Word(text) => Some(text),
            Value::List(_) | Value::Dict(_) => None,
        }
    }

    /// The whole part of a number. A length such as `8.2` also gives the decimal places.
    pub fn number(&self) -> Option<u64> {
        self.text()?.split('.').next()?.parse().ok()
    }

    pub fn items(&self) -> Option<&[Self]> {
        match &self.value {
            Value::List(items) => Some(items),
            _ => None,
        }
    }

    /// The value under a key of a dictionary.
    pub fn get(&self, key: &str) -> Option<&Self> {
        let Value::Dict(entries) = &self.value else { return None };
        entries.iter().find(|(own, _)| own.text() == Some(key)).map(|(_, value)| value)
    }
}
