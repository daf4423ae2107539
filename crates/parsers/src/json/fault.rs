//! What makes a JSON value unreadable, and how that is reported.

use recordmill_core::{Code, Faults, quoted};

pub struct JsonFault {
    pub at: usize,
    pub cause: JsonFaultCause,
}

#[derive(Clone, Copy)]
pub enum JsonFaultCause {
    /// The syntax calls for this, and something else stands there.
    Expected(&'static str),
    /// Values are nested deeper than this limit.
    TooDeep(usize),
    /// A token is longer than this limit.
    TooLong(usize),
}

impl JsonFault {
    pub fn expected(at: usize, expected: &'static str) -> Self {
        Self { at, cause: JsonFaultCause::Expected(expected) }
    }

    pub fn is_too_deep(&self) -> bool {
        matches!(self.cause, JsonFaultCause::TooDeep(_))
    }

    pub fn is_too_long(&self) -> bool {
        matches!(self.cause, JsonFaultCause::TooLong(_))
    }

    /// Reports the fault. `text` is what its offset counts in.
    pub fn raise(&self, text: &[u8], faults: &mut Faults) {
        let expected = match self.cause {
            JsonFaultCause::Expected(expected) => expected,
            JsonFaultCause::TooDeep(max) => {
                return faults.raise_limit(Code::LimitDepth, self.at, "values are nested", max);
            }
            JsonFaultCause::TooLong(max) => {
                return faults.raise_limit(Code::LimitValueSize, self.at, "a value is", max);
            }
        };
        faults.raise(Code::JsonSyntax, self.at, || {
            let rest = &text[self.at..];
            let word_len = rest
                .iter()
                .take(20)
                .take_while(|&&byte| byte.is_ascii_alphanumeric() || byte >= 0x80)
                .count();
            match rest.first() {
                None => format!("expected {expected}, but the text ends"),
                Some(_) => {
                    format!("expected {expected}, found {}", quoted(&rest[..word_len.max(1)]))
                }
            }
        });
    }
}
