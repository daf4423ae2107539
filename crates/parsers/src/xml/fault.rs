//! A fault after which an element cannot be read any further.

use recordmill_core::{Code, Faults, quoted};

use super::token::TokenError;

/// The details are boxed, so that the `Result`s on the hot path fit a register.
pub struct XmlFault(Box<XmlFaultDetail>);

struct XmlFaultDetail {
    code: Code,
    /// The message, or with a limit the words for what has exceeded it.
    text: String,
    limit: Option<usize>,
}

impl XmlFault {
    #[cold]
    pub fn new(code: Code, message: impl Into<String>) -> Self {
        Self(Box::new(XmlFaultDetail { code, text: message.into(), limit: None }))
    }

    #[cold]
    pub fn over_limit(code: Code, what: &str, limit: usize) -> Self {
        Self(Box::new(XmlFaultDetail { code, text: what.into(), limit: Some(limit.max(1)) }))
    }

    /// The fault for a token of `text` that cannot be read.
    #[cold]
    pub fn syntax(error: &TokenError, text: &[u8]) -> Self {
        let message = match *error {
            TokenError::Unfinished => "the text ends inside this tag, comment or section".into(),
            TokenError::Malformed(at, expected) => {
                let chunk = text[at..].utf8_chunks().next();
                let found = chunk.and_then(|chunk| chunk.valid().chars().next());
                let found = found.unwrap_or(char::REPLACEMENT_CHARACTER).to_string();
                format!("expected {expected}, found {}", quoted(found))
            }
        };
        Self::new(Code::XmlSyntax, message)
    }

    /// The fault for the end tag of `found`, where that of `open` belongs.
    #[cold]
    pub fn mismatch(found: &[u8], open: Option<&[u8]>) -> Self {
        let end_tag = |name: &[u8]| quoted([b"</", name, b">"].concat());
        let message = match open {
            Some(open) => format!("expected {}, found {}", end_tag(open), end_tag(found)),
            None => format!("{} closes no element", end_tag(found)),
        };
        Self::new(Code::XmlSyntax, message)
    }

    pub fn code(&self) -> Code {
        self.0.code
    }

    /// Nothing of the record can be written. So if the profile has lowered the fault's level, it
    /// is raised as a syntax error, which always rejects.
    pub fn raise(self, at: usize, faults: &mut Faults) {
        let XmlFaultDetail { code, text, limit } = *self.0;
        match limit {
            Some(limit) => faults.raise_limit(code, at, &text, limit),
            None if faults.levels().rejects(code) => faults.raise(code, at, || text),
            None => faults.raise(Code::XmlSyntax, at, || text),
        }
    }
}
