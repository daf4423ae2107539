//! The plan that a mapping is compiled to: a tree of operations in which every name is resolved.

use std::sync::Arc;

use recordmill_value::{Decimal, Value};

use super::builtins::Builtin;
use super::syntax::{Assignment, OnMismatch, Operator, Scalar};

pub struct Plan {
    pub main: Node,
    /// The bodies of the functions that [`Op::Call`] calls.
    pub functions: Vec<Node>,
    /// The lists and objects of constants that [`Op::Prebuilt`] stands for.
    pub prebuilt: Vec<Node>,
    /// Whether it has an [`Op::Call`], and so may recurse.
    pub has_calls: bool,
    /// Whether it calls a builtin that writes to stderr.
    pub prints: bool,
    pub globals: Vec<Global>,
    /// The strings and parameters in the code that are numbers such as `1.234`.
    pub number_literals: Vec<Arc<str>>,
}

pub struct Node {
    pub op: Op,
    /// The byte of the mapping's code that a failure here points to.
    pub at: usize,
    /// Whether it yields at most one value, and so can take the evaluator's fast path.
    pub is_single: bool,
}

type Child = Box<Node>;

/// A `depth` counts the entries of the scope from the innermost one outward.
#[repr(u8)]
pub enum Op {
    Identity,
    Constant(Constant),
    Prebuilt(usize),
    Variable {
        depth: usize,
    },
    Global(Global),
    Field {
        target: Child,
        name: String,
        on_mismatch: OnMismatch,
    },
    Index {
        target: Child,
        key: Child,
        on_mismatch: OnMismatch,
    },
    Slice {
        target: Child,
        from: Child,
        to: Child,
        on_mismatch: OnMismatch,
    },
    Iterate {
        target: Child,
        on_mismatch: OnMismatch,
    },
    Array(Child),
    /// An object whose keys are constants that all differ.
    FixedObject(Vec<(String, Node)>),
    /// Keys and values in turn.
    Object(Vec<Node>),
    Interpolation(Vec<Node>),
    Negate(Child),
    Binary(Operator, Child, Child),
    And(Child, Child),
    Or(Child, Child),
    Alternative(Child, Child),
    Pipe(Child, Child),
    Comma(Vec<Node>),
    If {
        condition: Child,
        then: Child,
        otherwise: Child,
    },
    Try {
        body: Child,
        handler: Child,
    },
    Assign {
        kind: Assignment,
        paths: Child,
        value: Child,
    },
    /// The body's scope has one more entry, as have those of `update`, `extract` and a label's body.
    Bind {
        source: Child,
        body: Child,
    },
    Reduce {
        source: Child,
        start: Child,
        update: Child,
    },
    Foreach {
        source: Child,
        start: Child,
        update: Child,
        extract: Child,
    },
    Label(Child),
    Break {
        depth: usize,
    },
    /// `first(f)`
    First(Child),
    /// `path(f)`
    Path(Child),
    Builtin {
        builtin: &'static Builtin,
        arguments: Vec<Node>,
    },
    /// The function's scope is the one at `depth`, with an entry for each argument.
    Call {
        function: usize,
        depth: usize,
        arguments: Vec<Node>,
        position: CallPosition,
    },
    /// Runs an argument of the function that it stands in.
    Parameter {
        depth: usize,
    },
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum CallPosition {
    Inner,
    /// A function calls itself as the last thing that it does, so the call needs no stack.
    Tail,
}

/// The variables that every mapping has.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Global {
    Index,
    Records,
    Envelope,
    Input,
}

impl Global {
    pub const NAMES: [(&str, Self); 4] = [
        ("index", Self::Index),
        ("records", Self::Records),
        ("envelope", Self::Envelope),
        ("input", Self::Input),
    ];
}

#[derive(Clone)]
pub enum Constant {
    Null,
    Bool(bool),
    Decimal(Decimal),
    /// A number that no [`Decimal`] holds, as JSON text.
    Literal(String),
    Text(Arc<str>),
}

impl Constant {
    #[inline(always)]
    pub fn value(&self) -> Value<'_> {
        match self {
            Self::Null => Value::Null,
            Self::Bool(boolean) => Value::Bool(*boolean),
            Self::Decimal(decimal) => Value::Decimal(*decimal),
            Self::Literal(digits) => Value::Literal(digits),
            Self::Text(text) => Value::Text(text),
        }
    }
}

impl From<&Scalar> for Constant {
    fn from(scalar: &Scalar) -> Self {
        match scalar {
            Scalar::Null => Self::Null,
            Scalar::Bool(boolean) => Self::Bool(*boolean),
            Scalar::Number(digits) => match Decimal::parse(digits.as_bytes()) {
                Some(decimal) => Self::Decimal(decimal),
                None => Self::Literal(digits.clone()),
            },
            Scalar::Text(text) => Self::Text(text.as_str().into()),
        }
    }
}

impl Plan {
    /// Whether `text` is one of [`Self::number_literals`] itself, and not merely equal to one.
    pub fn is_literal(&self, text: &str) -> bool {
        self.number_literals.iter().any(|literal| std::ptr::eq(&**literal, text))
    }

    /// The value of each node in `prebuilt`.
    pub fn build_constants(&self) -> Vec<Value<'_>> {
        let mut built = Vec::with_capacity(self.prebuilt.len());
        for node in &self.prebuilt {
            built.push(node.constant_value(&built));
        }
        built
    }
}

impl Node {
    /// The node must be a constant, or a container of those. `built` has the containers inside it.
    fn constant_value<'a>(&'a self, built: &[Value<'a>]) -> Value<'a> {
        match &self.op {
            Op::Constant(constant) => constant.value(),
            Op::Prebuilt(index) => built[*index].clone(),
            Op::Array(items) => match &items.op {
                Op::Comma(parts) => parts.iter().map(|part| part.constant_value(built)).collect(),
                _ => Value::from_iter([items.constant_value(built)]),
            },
            Op::FixedObject(members) => members
                .iter()
                .map(|(key, value)| (key.as_str(), value.constant_value(built)))
                .collect(),
            _ => Value::Null,
        }
    }

    pub fn constant_text(&self) -> Option<&str> {
        if let Op::Constant(Constant::Text(text)) = &self.op { Some(text) } else { None }
    }
}

impl Op {
    /// Whether it yields at most one value, given what is known of its parts.
    pub fn is_single(&self) -> bool {
        let all = |nodes: &[&Child]| nodes.iter().all(|node| node.is_single);
        match self {
            Self::Identity
            | Self::Constant(_)
            | Self::Prebuilt(_)
            | Self::Variable { .. }
            | Self::Global(_)
            | Self::Array(_)
            | Self::First(_)
            | Self::Break { .. }
            | Self::Assign { kind: Assignment::Update, .. } => true,
            Self::Iterate { .. }
            | Self::Foreach { .. }
            | Self::Label(_)
            | Self::Path(_)
            | Self::Call { .. }
            | Self::Parameter { .. } => false,
            Self::Field { target: only, .. }
            | Self::Negate(only)
            | Self::Assign { value: only, .. }
            | Self::Reduce { start: only, .. } => only.is_single,
            Self::Index { target: a, key: b, .. }
            | Self::Binary(_, a, b)
            | Self::And(a, b)
            | Self::Or(a, b)
            | Self::Alternative(a, b)
            | Self::Pipe(a, b)
            | Self::Try { body: a, handler: b }
            | Self::Bind { source: a, body: b } => all(&[a, b]),
            Self::Slice { target: a, from: b, to: c, .. }
            | Self::If { condition: a, then: b, otherwise: c } => all(&[a, b, c]),
            Self::FixedObject(members) => members.iter().all(|(_, value)| value.is_single),
            Self::Object(parts) | Self::Interpolation(parts) => {
                parts.iter().all(|part| part.is_single)
            }
            Self::Comma(parts) => parts.is_empty(),
            Self::Builtin { builtin, arguments } => {
                builtin.is_single() && arguments.iter().all(|argument| argument.is_single)
            }
        }
    }

    /// Whether it builds a list or an object of nothing but constants.
    pub fn is_constant_container(&self) -> bool {
        let is_constant = |node: &Node| matches!(node.op, Self::Constant(_) | Self::Prebuilt(_));
        match self {
            Self::Array(items) => match &items.op {
                Self::Comma(parts) => parts.iter().all(is_constant),
                _ => is_constant(items),
            },
            Self::FixedObject(members) => members.iter().all(|(_, value)| is_constant(value)),
            _ => false,
        }
    }
}
