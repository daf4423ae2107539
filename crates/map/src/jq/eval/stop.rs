//! The ways in which a node ends other than with its results.

use recordmill_value::Value;

/// The one result of a node. [`Stop::Empty`] stands for none.
pub type Outcome<'a> = Result<Value<'a>, Stop<'a>>;
/// How a node has ended that passes its results to a sink. It is never [`Stop::Empty`].
pub type Flow<'a> = Result<(), Stop<'a>>;
pub type Sink<'s, 'a> = &'s mut dyn FnMut(Value<'a>) -> Flow<'a>;

pub enum Stop<'a> {
    Empty,
    /// What `try` catches.
    Error(Box<Value<'a>>),
    /// Leaves the label with this number.
    Break(usize),
    /// Runs the innermost function again, on this input.
    TailCall(Box<Value<'a>>),
    /// Ends the record's run.
    Halt,
    /// Ends the record's run, and rejects the record with this message.
    HaltWithError(Box<Value<'a>>),
}

impl<'a> Stop<'a> {
    #[cold]
    pub fn error(value: Value<'a>) -> Self {
        Self::Error(value.into())
    }
}

/// An error with this text. Mappings can catch and read it, so jq's own errors have jq's words.
#[cold]
pub fn fail<'a>(message: impl Into<String>) -> Stop<'a> {
    Stop::error(message.into().into())
}

/// A value as jq's messages show it, such as `string ("abc")`.
pub fn describe(value: &Value<'_>) -> String {
    const MAX_LEN: usize = 14;
    format!("{} ({})", value.type_name(), shorten(value, MAX_LEN))
}

/// A value's JSON, cut to at most `max_len` bytes.
pub fn shorten(value: &Value<'_>, max_len: usize) -> String {
    let json = value.json_prefix(2 * max_len);
    if json.len() <= max_len {
        return json;
    }
    format!("{}...", &json[..json.floor_char_boundary(max_len - "...".len())])
}
