//! The functions that are written in Rust. `prelude.jq` has those that are written in jq.
//!
//! To add one, put a [`Builtin`] into the table of its module, and describe it in `docs/mappings.md`
//! unless jq has it. A name that begins with `_` is only for the prelude.

mod arrays;
mod formats;
mod general;
mod maths;
mod regex;
mod strings;
mod time;

use recordmill_value::{Number, Value};

pub use self::regex::RegexCache;
pub use self::strings::text_of;
use super::edi;
use super::eval::{Context, Flow, Outcome, Sink, Stop, describe, fail};

/// The text of the functions that are written in jq.
pub const PRELUDE: &str = include_str!("../prelude.jq");

/// Takes the input and the arguments' values.
type InPlaceFn = for<'a> fn(&Context<'a>, Value<'a>, &[Value<'a>]) -> Outcome<'a>;
type SingleFn = for<'a> fn(&Context<'a>, &Value<'a>, &[Value<'a>]) -> Outcome<'a>;
type StreamFn = for<'a> fn(&Context<'a>, &Value<'a>, &[Value<'a>], Sink<'_, 'a>) -> Flow<'a>;

pub struct Builtin {
    pub name: &'static str,
    pub arity: usize,
    pub implementation: Implementation,
    pub returns: Returns,
    pub argument_order: ArgumentOrder,
}

pub enum Implementation {
    /// It yields at most one value.
    Single(SingleFn),
    /// The same, and it changes an input that no other value shares in place.
    InPlace(InPlaceFn),
    Stream(StreamFn),
}

/// Which argument changes slowest, if several yield several values.
#[derive(Clone, Copy)]
pub enum ArgumentOrder {
    FirstSlowest,
    LastSlowest,
}

/// What a builtin yields, apart from null. Tables get their columns' types from this.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Returns {
    Anything,
    Nothing,
    Bool,
    Text,
    Texts,
    Integer,
    Decimal,
    /// A decimal with the places that its argument at this index gives.
    RoundedDecimal(usize),
    Double,
    /// A date by the format in its argument.
    Date,
    /// The number of its input's items.
    Length,
    /// The name of its input's type.
    TypeName,
    /// The opposite of its input's truth.
    Negation,
    /// A number between its arguments.
    Range,
    /// A value of its input's own type.
    Input,
    /// Some of its input's items, which it does not look into.
    Items,
    /// One such item.
    Item,
    /// Lists of such items.
    Groups,
    /// The sum of its input's items.
    Sum,
    /// Its input without some parts.
    Remainder,
    /// Segments of its input.
    Segment,
    /// The same, by the loops of the record's message.
    LoopSegment,
}

impl Builtin {
    pub const MAX_ARITY: usize = 3;

    const fn new(
        name: &'static str,
        arity: usize,
        returns: Returns,
        implementation: Implementation,
    ) -> Self {
        Self { name, arity, implementation, returns, argument_order: ArgumentOrder::FirstSlowest }
    }

    pub const fn single(
        name: &'static str,
        arity: usize,
        returns: Returns,
        function: SingleFn,
    ) -> Self {
        Self::new(name, arity, returns, Implementation::Single(function))
    }

    pub const fn stream(
        name: &'static str,
        arity: usize,
        returns: Returns,
        function: StreamFn,
    ) -> Self {
        Self::new(name, arity, returns, Implementation::Stream(function))
    }

    const fn in_place(
        name: &'static str,
        arity: usize,
        returns: Returns,
        function: InPlaceFn,
    ) -> Self {
        Self::new(name, arity, returns, Implementation::InPlace(function))
    }

    const fn last_argument_slowest(self) -> Self {
        Self { argument_order: ArgumentOrder::LastSlowest, ..self }
    }

    pub fn is_single(&self) -> bool {
        !matches!(self.implementation, Implementation::Stream(_))
    }

    pub fn is_public(&self) -> bool {
        !self.name.starts_with('_')
    }
}

fn all() -> impl Iterator<Item = &'static Builtin> {
    let of_jq = [
        general::BUILTINS,
        arrays::BUILTINS,
        strings::BUILTINS,
        formats::BUILTINS,
        maths::BUILTINS,
        regex::BUILTINS,
        time::BUILTINS,
    ];
    of_jq.into_iter().chain(edi::builtins()).flatten()
}

pub fn public() -> impl Iterator<Item = &'static Builtin> {
    all().filter(|builtin| builtin.is_public())
}

pub fn find(name: &str, arity: usize) -> Option<&'static Builtin> {
    all().find(|builtin| builtin.name == name && builtin.arity == arity)
}

/// The error for a value of the wrong type. `complaint` follows the value in the message.
fn wrong_type<'a>(value: &Value<'_>, complaint: &str) -> Stop<'a> {
    fail(format!("{} {complaint}", describe(value)))
}

#[inline]
fn require_number<'a>(value: &Value<'a>) -> Result<Number<'a>, Stop<'a>> {
    value.as_number().ok_or_else(|| wrong_type(value, "number required"))
}

/// The error's whole text is `message`, as in jq.
#[inline]
fn require_text<'v, 'a>(value: &'v Value<'a>, message: &str) -> Result<&'v str, Stop<'a>> {
    value.as_text().ok_or_else(|| fail(message))
}
