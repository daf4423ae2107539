//! Cuts XML into tags and text.
//!
//! Tokens are spans of the input, and nothing is copied or resolved here.

use memchr::memmem;
use recordmill_core::Span;
use recordmill_core::scan::{ExtraBytes, Scanner};

/// Names are limited, since those of all open elements and their children stay in memory.
const MAX_NAME_LEN: usize = 1024;

/// The bytes that may stand in a name. All beyond ASCII are allowed.
static NAME_BYTES: [bool; 256] = {
    let mut table = [true; 256];
    let mut byte = 0u8;
    while byte < 0x80 {
        table[byte as usize] =
            byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b':' | b'-' | b'.');
        byte += 1;
    }
    table
};

pub enum XmlToken {
    /// A start tag, or an empty-element tag. Its attributes are in [`XmlTokenizer::attributes`].
    Start {
        name: Span,
        is_empty: bool,
    },
    /// An end tag, with its name.
    End(Span),
    Text(RawText),
    CData(Span),
    /// Only `<!DOCTYPE`. What follows it is read by `doctype`.
    Doctype,
    /// A comment or a processing instruction.
    Ignored,
}

/// Text or an attribute's value, as it is written.
#[derive(Clone)]
pub struct RawText {
    pub span: Span,
    /// Whether it can stand in a JSON string as it is.
    pub is_plain: bool,
}

pub struct Attribute {
    pub name: Span,
    /// The value without its quotes.
    pub value: RawText,
}

/// Why no token could be read.
pub enum TokenError {
    /// The text ends inside the token.
    Unfinished,
    /// The offset of a wrong byte, and what was expected there.
    Malformed(usize, &'static str),
}

impl TokenError {
    /// Where to report it, in the token that begins at `start`.
    pub fn place(&self, start: usize) -> usize {
        if let Self::Malformed(at, _) = self { *at } else { start }
    }
}

pub struct XmlTokenizer<'a> {
    /// The attributes of the latest start tag.
    pub attributes: Vec<Attribute>,
    /// One attribute more than this is kept, so that the walker sees the limit exceeded.
    max_attributes: usize,
    /// Finds what ends a text, and what keeps it from being plain.
    scanner: Scanner<'a, 4>,
}

impl<'a> XmlTokenizer<'a> {
    pub fn new(input: &'a [u8], max_attributes: usize) -> Self {
        Self {
            attributes: Vec::new(),
            max_attributes,
            scanner: Scanner::new(input, *b"<&\"\\", ExtraBytes::CONTROLS),
        }
    }

    /// The token at `at`, and its end. `text` is the tokenizer's input, or the start of that.
    /// `last` says that no more input follows, so that a text token may end with it.
    #[inline(always)]
    pub fn next(
        &mut self,
        text: &[u8],
        at: usize,
        last: bool,
    ) -> Result<(XmlToken, usize), TokenError> {
        match &text[at..] {
            [] | [b'<'] => Err(TokenError::Unfinished),
            [b'<', b'/', ..] => {
                let name = name_at(text, at + 2)?;
                let close = skip_blanks(text, name.end)?;
                if text[close] != b'>' {
                    return Err(TokenError::Malformed(close, "\">\""));
                }
                Ok((XmlToken::End(name), close + 1))
            }
            [b'<', b'!' | b'?', ..] => special_token(text, at),
            [b'<', ..] => self.start_tag(text, at),
            _ => {
                let mut cursor = self.scanner.seek(at);
                let mut is_plain = true;
                loop {
                    let end = self.scanner.next(&mut cursor).min(text.len());
                    match text.get(end) {
                        None if !last => return Err(TokenError::Unfinished),
                        None | Some(b'<') => {
                            return Ok((XmlToken::Text(RawText { span: at..end, is_plain }), end));
                        }
                        _ => is_plain = false,
                    }
                }
            }
        }
    }

    #[inline(always)]
    fn start_tag(&mut self, text: &[u8], start: usize) -> Result<(XmlToken, usize), TokenError> {
        let tag = name_at(text, start + 1)?;
        let mut at = tag.end;
        self.attributes.clear();
        loop {
            let next = skip_blanks(text, at)?;
            match &text[next..] {
                [b'>', ..] => {
                    return Ok((XmlToken::Start { name: tag, is_empty: false }, next + 1));
                }
                [b'/', b'>', ..] => {
                    return Ok((XmlToken::Start { name: tag, is_empty: true }, next + 2));
                }
                [b'/'] => return Err(TokenError::Unfinished),
                _ if next == at => return Err(TokenError::Malformed(at, "a blank or \">\"")),
                _ => {}
            }
            let key = name_at(text, next)?;
            let equals = skip_blanks(text, key.end)?;
            if text[equals] != b'=' {
                return Err(TokenError::Malformed(equals, "\"=\" after the attribute's name"));
            }
            let value = self.quoted_value(text, skip_blanks(text, equals + 1)?)?;
            at = value.span.end + 1;
            if self.attributes.len() <= self.max_attributes {
                self.attributes.push(Attribute { name: key, value });
            }
        }
    }

    #[inline(always)]
    fn quoted_value(&mut self, text: &[u8], open: usize) -> Result<RawText, TokenError> {
        let quote = text[open];
        let start = open + 1;
        let mut end = self.scanner.find(start);
        let is_plain = quote == b'"' && text.get(end) == Some(&b'"');
        if !is_plain {
            if quote != b'"' && quote != b'\'' {
                return Err(TokenError::Malformed(open, "a value in quotes"));
            }
            end = start
                + memchr::memchr2(quote, b'<', &text[start..]).ok_or(TokenError::Unfinished)?;
            if text[end] == b'<' {
                return Err(TokenError::Malformed(end, "the value's closing quote"));
            }
        }
        Ok(RawText { span: start..end, is_plain })
    }
}

/// The token at `at`, which begins with `<!` or `<?`.
pub fn special_token(text: &[u8], at: usize) -> Result<(XmlToken, usize), TokenError> {
    let rest = &text[at..];
    for (opening, closing) in
        [(&b"<!--"[..], &b"-->"[..]), (b"<![CDATA[", b"]]>"), (b"<?", b"?>"), (b"<!DOCTYPE", b"")]
    {
        if let Some(body) = rest.strip_prefix(opening) {
            let start = at + opening.len();
            let end = start + memmem::find(body, closing).ok_or(TokenError::Unfinished)?;
            let token = match closing {
                b"]]>" => XmlToken::CData(start..end),
                b"" => XmlToken::Doctype,
                _ => XmlToken::Ignored,
            };
            return Ok((token, end + closing.len()));
        } else if opening.starts_with(rest) {
            return Err(TokenError::Unfinished);
        }
    }
    Err(TokenError::Malformed(at + 2, "a comment, CDATA or DOCTYPE"))
}

#[inline(always)]
pub fn is_blank(byte: u8) -> bool {
    matches!(byte, b' ' | b'\n' | b'\r' | b'\t')
}

#[inline(always)]
pub fn is_name_byte(byte: u8) -> bool {
    NAME_BYTES[usize::from(byte)]
}

#[inline(always)]
fn name_at(text: &[u8], start: usize) -> Result<Span, TokenError> {
    let rest = &text[start..text.len().min(start + MAX_NAME_LEN + 1)];
    let Some(len) = rest.iter().position(|&byte| !is_name_byte(byte)) else {
        return Err(if rest.len() > MAX_NAME_LEN {
            TokenError::Malformed(start, "a name of at most 1024 bytes")
        } else {
            TokenError::Unfinished
        });
    };
    // No name begins with a digit, `-` or `.`, which are the name bytes below `:`.
    if len == 0 || text[start] < b':' {
        return Err(TokenError::Malformed(start, "a name"));
    }
    Ok(start..start + len)
}

/// The offset of the next byte that is no white space.
#[inline(always)]
fn skip_blanks(text: &[u8], at: usize) -> Result<usize, TokenError> {
    text[at..]
        .iter()
        .position(|&byte| !is_blank(byte))
        .map(|len| at + len)
        .ok_or(TokenError::Unfinished)
}
