//! The variables, arguments and labels of a running mapping. They live on the stack.

use recordmill_value::Value;

use crate::jq::plan::Node;

/// The innermost entry, with a link to those around it.
pub struct Scope<'s, 'a> {
    entry: Entry<'s, 'a>,
    outer: Option<&'s Scope<'s, 'a>>,
}

pub enum Entry<'s, 'a> {
    Variable(&'s Value<'a>),
    /// An argument of a function, with the scope of the call.
    Argument(&'a Node, &'s Scope<'s, 'a>),
    Label(usize),
}

impl<'s, 'a> Scope<'s, 'a> {
    pub fn root() -> Self {
        Self { entry: Entry::Label(0), outer: None }
    }

    #[inline(always)]
    pub fn with(&'s self, entry: Entry<'s, 'a>) -> Self {
        Self { entry, outer: Some(self) }
    }

    #[inline(always)]
    pub fn with_variable(&'s self, value: &'s Value<'a>) -> Self {
        self.with(Entry::Variable(value))
    }

    /// The scope without its `depth` innermost entries.
    #[inline(always)]
    pub fn outer(&self, depth: usize) -> &Self {
        let mut scope = self;
        for _ in 0..depth {
            scope = scope.outer.unwrap_or(scope);
        }
        scope
    }

    // The compiler has resolved each depth to an entry of the right kind.

    #[inline(always)]
    pub fn variable(&self, depth: usize) -> &Value<'a> {
        match self.outer(depth).entry {
            Entry::Variable(value) => value,
            _ => unreachable!("the entry is a variable"),
        }
    }

    pub fn argument(&self, depth: usize) -> (&'a Node, &'s Scope<'s, 'a>) {
        match self.outer(depth).entry {
            Entry::Argument(node, scope) => (node, scope),
            _ => unreachable!("the entry is an argument"),
        }
    }

    pub fn label(&self, depth: usize) -> usize {
        match self.outer(depth).entry {
            Entry::Label(label) => label,
            _ => unreachable!("the entry is a label"),
        }
    }

    /// Calls `body` with this scope and an entry for each argument.
    pub fn with_arguments<T>(
        &self,
        arguments: &'a [Node],
        caller: &Scope<'_, 'a>,
        body: &mut dyn FnMut(&Scope<'_, 'a>) -> T,
    ) -> T {
        let Some((first, rest)) = arguments.split_first() else { return body(self) };
        self.with(Entry::Argument(first, caller)).with_arguments(rest, caller, body)
    }
}
