//! What the names in a mapping stand for, at one place of its code.

use std::cell::Cell;
use std::iter;
use std::rc::Rc;

use crate::jq::plan::Constant;
use crate::jq::syntax::{Definition, Expr};

/// The names that are visible, innermost first. A clone shares them.
#[derive(Clone, Default)]
pub struct Names(Option<Rc<Entry>>);

struct Entry {
    name: String,
    meaning: Meaning,
    outer: Names,
}

/// A `level` is the number of entries that the scope has below the name's own, at run time.
pub enum Meaning {
    Variable {
        level: usize,
    },
    /// A variable whose value is known already.
    Constant(Constant),
    Label {
        level: usize,
    },
    /// A parameter of a function that is called.
    Parameter {
        level: usize,
    },
    /// A parameter of a function that is inlined, with its argument and the place of the call.
    Argument {
        expr: Expr,
        site: Site,
    },
    Function(Rc<Function>),
}

pub struct Function {
    pub definition: Rc<Definition>,
    /// Where it is defined. Its own name is not among the names there.
    pub site: Site,
    /// The entries that the scope has where it is defined.
    pub level: usize,
    /// Its index in the plan's functions.
    pub index: usize,
    pub recursion: Cell<Recursion>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Recursion {
    /// Its body is being compiled, and has not called it so far.
    Unknown,
    Recursive,
    None,
}

/// A place in the mapping's code or in the prelude.
#[derive(Clone, Default)]
pub struct Site {
    pub names: Names,
    /// In the prelude, this is where the mapping has called it. Failures point there.
    pub prelude_call: Option<usize>,
}

impl Site {
    pub fn with(&self, name: &str, meaning: Meaning) -> Self {
        let entry = Entry { name: name.into(), meaning, outer: self.names.clone() };
        Self { names: Names(Some(Rc::new(entry))), prelude_call: self.prelude_call }
    }
}

impl Names {
    pub fn all(&self) -> impl Iterator<Item = (&str, &Meaning)> {
        let entries = iter::successors(self.0.as_deref(), |entry| entry.outer.0.as_deref());
        entries.map(|entry| (entry.name.as_str(), &entry.meaning))
    }

    /// The innermost meaning of `name` that `accepts` takes.
    pub fn find(&self, name: &str, accepts: impl Fn(&Meaning) -> bool) -> Option<&Meaning> {
        let found = self.all().find(|(known, meaning)| *known == name && accepts(meaning));
        found.map(|(_, meaning)| meaning)
    }
}

impl Meaning {
    pub fn is_variable(&self) -> bool {
        matches!(self, Self::Variable { .. } | Self::Constant(_))
    }

    /// How many arguments it takes, if it can be called.
    pub fn arity(&self) -> Option<usize> {
        match self {
            Self::Parameter { .. } | Self::Argument { .. } => Some(0),
            Self::Function(function) => Some(function.definition.parameters.len()),
            Self::Variable { .. } | Self::Constant(_) | Self::Label { .. } => None,
        }
    }
}
