//! The syntax tree of jq code, and the parser that makes it.
//!
//! The parser writes out what is only shorthand: patterns, `elif`, `$name` parameters, `..`.

mod parser;
mod patterns;
mod scanner;
mod terms;

use std::rc::Rc;

pub use parser::{parse, parse_definitions};

/// The first mistake in some code.
#[derive(Debug)]
pub struct Mistake {
    /// In bytes from the start of the code.
    pub at: usize,
    pub message: String,
}

/// Parts are shared, since shorthand may use one several times.
pub type Expr = Rc<Located>;

pub struct Located {
    pub syntax: Syntax,
    /// The byte of the code that messages point to.
    pub at: usize,
}

pub enum Syntax {
    Identity,
    Scalar(Scalar),
    Variable(String),
    Index {
        target: Expr,
        key: Expr,
        on_mismatch: OnMismatch,
    },
    Slice {
        target: Expr,
        from: Expr,
        to: Expr,
        on_mismatch: OnMismatch,
    },
    Iterate {
        target: Expr,
        on_mismatch: OnMismatch,
    },
    Array(Expr),
    /// Each key with its value.
    Object(Vec<(Expr, Expr)>),
    /// Each part gives a string.
    Interpolation(Vec<Expr>),
    Negate(Expr),
    Binary(Operator, Expr, Expr),
    And(Expr, Expr),
    Or(Expr, Expr),
    Alternative(Expr, Expr),
    Pipe(Expr, Expr),
    /// Without parts, it is `empty`.
    Comma(Vec<Expr>),
    If {
        condition: Expr,
        then: Expr,
        otherwise: Expr,
    },
    Try {
        body: Expr,
        handler: Expr,
    },
    Assign {
        kind: Assignment,
        paths: Expr,
        value: Expr,
    },
    Bind {
        source: Expr,
        name: String,
        body: Expr,
    },
    Reduce {
        source: Expr,
        name: String,
        start: Expr,
        update: Expr,
    },
    Foreach {
        source: Expr,
        name: String,
        start: Expr,
        update: Expr,
        extract: Expr,
    },
    Label {
        name: String,
        body: Expr,
    },
    Break(String),
    Define {
        definitions: Vec<Rc<Definition>>,
        rest: Expr,
    },
    Call {
        name: String,
        arguments: Vec<Expr>,
    },
}

pub struct Definition {
    pub name: String,
    pub parameters: Vec<String>,
    pub body: Expr,
}

#[derive(Clone)]
pub enum Scalar {
    Null,
    Bool(bool),
    /// As JSON text.
    Number(String),
    Text(String),
}

/// What indexing does with a value of the wrong type.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum OnMismatch {
    Fail,
    /// A `?` follows.
    YieldNothing,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Assignment {
    /// `=`
    Set,
    /// `|=`
    Update,
    /// `//=`
    Default,
    /// `+=` and the like.
    Arithmetic(Operator),
}

impl Syntax {
    fn at(self, at: usize) -> Expr {
        Rc::new(Located { syntax: self, at })
    }

    fn text(text: impl Into<String>) -> Self {
        Self::Scalar(Scalar::Text(text.into()))
    }

    fn call(name: &str) -> Self {
        Self::Call { name: name.into(), arguments: Vec::new() }
    }

    fn index(target: Expr, key: Expr) -> Self {
        Self::Index { target, key, on_mismatch: OnMismatch::Fail }
    }

    fn empty() -> Self {
        Self::Comma(Vec::new())
    }
}
