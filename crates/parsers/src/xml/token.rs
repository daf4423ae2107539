//! Cuts XML into tags and text.

use memchr::memmem;
use recordmill_core::Span;
use recordmill_core::scan::{ExtraBytes, Scanner};

use super::is_blank;

/// The names of all open elements and their children stay in memory.
const LONGEST_NAME: usize = 1024;

static IN_NAME: [bool; 256] = {
    let (mut table, mut byte) = ([true; 256], 0u8);
    while byte < 0x80 {
        table[byte as usize] =
            byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b':' | b'-' | b'.');
        byte += 1;
    }
    table
};

pub enum Token {
    /// Its attributes are in [`Tokenizer::attributes`].
    Start {
        name: Span,
        empty: bool,
    },
    End(Span),
    Text(Value),
    CData(Span),
    Doctype,
    /// A comment or a processing instruction.
    Ignored,
}

#[derive(Clone)]
pub struct Value {
    pub span: Span,
    /// Whether it can stand in a JSON string as it is.
    pub plain: bool,
}

pub enum Stop {
    /// The text ends inside the token.
    Unfinished,
    /// At this place, this was expected.
    Malformed(usize, &'static str),
}

impl Stop {
    /// Where to report it, in the token that begins at `start`.
    pub fn place(&self, start: usize) -> usize {
        if let Self::Malformed(at, _) = self { *at } else { start }
    }
}

pub struct Tokenizer<'a> {
    pub attributes: Vec<(Span, Value)>,
    /// It keeps one more than this.
    most_attributes: usize,
    scanner: Scanner<'a, 4>,
}

impl<'a> Tokenizer<'a> {
    pub fn new(input: &'a [u8], most_attributes: usize) -> Self {
        Self {
            attributes: Vec::new(),
            most_attributes,
            scanner: Scanner::new(input, *b"<&\"\\", ExtraBytes::CONTROLS),
        }
    }

    /// The token at `at` and its end. `text` is the tokenizer's input, or the start of that; if it
    /// is the `last`, text may run up to its end.
    #[inline(always)]
    pub fn next(&mut self, text: &[u8], at: usize, last: bool) -> Result<(Token, usize), Stop> {
        match &text[at..] {
            [] | [b'<'] => Err(Stop::Unfinished),
            [b'<', b'/', ..] => {
                let name = name(text, at + 2)?;
                let close = skip_blanks(text, name.end)?;
                if text[close] != b'>' {
                    return Err(Stop::Malformed(close, "\">\""));
                }
                Ok((Token::End(name), close + 1))
            }
            [b'<', b'!' | b'?', ..] => special(text, at),
            [b'<', ..] => self.start_tag(text, at),
            _ => {
                let (mut cursor, mut plain) = (self.scanner.seek(at), true);
                loop {
                    let end = self.scanner.next(&mut cursor).min(text.len());
                    match text.get(end) {
                        None if !last => return Err(Stop::Unfinished),
                        None | Some(b'<') => {
                            return Ok((Token::Text(Value { span: at..end, plain }), end));
                        }
                        _ => plain = false,
                    }
                }
            }
        }
    }

    #[inline(always)]
    fn start_tag(&mut self, text: &[u8], start: usize) -> Result<(Token, usize), Stop> {
        let tag = name(text, start + 1)?;
        let mut at = tag.end;
        self.attributes.clear();
        loop {
            let next = skip_blanks(text, at)?;
            match &text[next..] {
                [b'>', ..] => return Ok((Token::Start { name: tag, empty: false }, next + 1)),
                [b'/', b'>', ..] => return Ok((Token::Start { name: tag, empty: true }, next + 2)),
                [b'/'] => return Err(Stop::Unfinished),
                _ if next == at => return Err(Stop::Malformed(at, "a blank or \">\"")),
                _ => {}
            }
            let key = name(text, next)?;
            let equals = skip_blanks(text, key.end)?;
            if text[equals] != b'=' {
                return Err(Stop::Malformed(equals, "\"=\" after the attribute's name"));
            }
            let value = self.quoted(text, skip_blanks(text, equals + 1)?)?;
            at = value.span.end + 1;
            if self.attributes.len() <= self.most_attributes {
                self.attributes.push((key, value));
            }
        }
    }

    #[inline(always)]
    fn quoted(&mut self, text: &[u8], open: usize) -> Result<Value, Stop> {
        let (quote, start) = (text[open], open + 1);
        let mut end = self.scanner.find(start);
        let plain = quote == b'"' && text.get(end) == Some(&b'"');
        if !plain {
            if quote != b'"' && quote != b'\'' {
                return Err(Stop::Malformed(open, "a value in quotes"));
            }
            end = start + memchr::memchr2(quote, b'<', &text[start..]).ok_or(Stop::Unfinished)?;
            if text[end] == b'<' {
                return Err(Stop::Malformed(end, "the value's closing quote"));
            }
        }
        Ok(Value { span: start..end, plain })
    }
}

/// The token at `at`, which begins with `<!` or `<?`.
pub fn special(text: &[u8], at: usize) -> Result<(Token, usize), Stop> {
    let rest = &text[at..];
    for (opening, closing) in
        [(&b"<!--"[..], &b"-->"[..]), (b"<![CDATA[", b"]]>"), (b"<?", b"?>"), (b"<!DOCTYPE", b"")]
    {
        if let Some(body) = rest.strip_prefix(opening) {
            let start = at + opening.len();
            let end = start + memmem::find(body, closing).ok_or(Stop::Unfinished)?;
            let token = match closing {
                b"]]>" => Token::CData(start..end),
                b"" => Token::Doctype,
                _ => Token::Ignored,
            };
            return Ok((token, end + closing.len()));
        } else if opening.starts_with(rest) {
            return Err(Stop::Unfinished);
        }
    }
    Err(Stop::Malformed(at + 2, "a comment, CDATA or DOCTYPE"))
}

#[inline(always)]
pub fn in_name(byte: u8) -> bool {
    IN_NAME[usize::from(byte)]
}

#[inline(always)]
fn name(text: &[u8], start: usize) -> Result<Span, Stop> {
    let rest = &text[start..text.len().min(start + LONGEST_NAME + 1)];
    let Some(len) = rest.iter().position(|&byte| !in_name(byte)) else {
        return Err(if rest.len() > LONGEST_NAME {
            Stop::Malformed(start, "a name of at most 1024 bytes")
        } else {
            Stop::Unfinished
        });
    };
    // Digits, `-` and `.` come before `:` and the letters.
    if len == 0 || text[start] < b':' {
        return Err(Stop::Malformed(start, "a name"));
    }
    Ok(start..start + len)
}

#[inline(always)]
fn skip_blanks(text: &[u8], at: usize) -> Result<usize, Stop> {
    text[at..].iter().position(|&byte| !is_blank(byte)).map(|len| at + len).ok_or(Stop::Unfinished)
}
