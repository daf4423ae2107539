//! Compiles definitions and calls.

use std::cell::Cell;
use std::mem;
use std::rc::Rc;

use recordmill_core::did_you_mean;

use super::names::{Function, Meaning, Recursion, Site};
use super::{Compiled, Compiler, mistake};
use crate::jq::builtins;
use crate::jq::plan::{CallPosition, Node, Op};
use crate::jq::syntax::{Definition, Expr};

impl Compiler<'_> {
    /// Returns the site after the definitions. Each body is compiled here even if all its calls
    /// will be inlined, which finds its mistakes and shows whether it recurses.
    pub(super) fn define(&mut self, definitions: &[Rc<Definition>], site: &Site) -> Compiled<Site> {
        let mut site = site.clone();
        for definition in definitions {
            let function = Rc::new(Function {
                definition: definition.clone(),
                site: site.clone(),
                level: self.level,
                index: self.reserve_function(),
                recursion: Cell::new(Recursion::Unknown),
            });
            site = site.with(&definition.name, Meaning::Function(function.clone()));
            self.compile_body(definition, function.index, &site)?;
            if function.recursion.get() == Recursion::Unknown {
                function.recursion.set(Recursion::None);
            }
        }
        Ok(site)
    }

    fn reserve_function(&mut self) -> usize {
        self.functions.push(Node { op: Op::Identity, at: 0, is_single: false });
        self.functions.len() - 1
    }

    fn compile_body(&mut self, definition: &Definition, index: usize, site: &Site) -> Compiled<()> {
        let outer_level = self.level;
        let mut site = site.clone();
        for name in &definition.parameters {
            site = site.with(name, Meaning::Parameter { level: self.level });
            self.level += 1;
        }
        let mut body = self.node(&definition.body, &site)?;
        self.level = outer_level;
        if self.is_optimising() && definition.parameters.is_empty() {
            mark_tail_calls(&mut body, index);
        }
        self.functions[index] = body;
        Ok(())
    }

    /// A name is looked for in the mapping, then in the prelude, and then among the builtins.
    pub(super) fn call(
        &mut self,
        name: &str,
        arguments: &[Expr],
        site: &Site,
        at: usize,
    ) -> Compiled {
        let arity = arguments.len();
        match site.names.find(name, |meaning| meaning.arity() == Some(arity)) {
            Some(Meaning::Argument { expr, site }) => return self.node(expr, site),
            Some(&Meaning::Parameter { level }) => {
                return Ok(self.finish(Op::Parameter { depth: self.depth_of(level) }, at));
            }
            Some(Meaning::Function(function)) => {
                return self.call_function(function, arguments, site, at);
            }
            _ => {}
        }
        if let Some(op) = self.constant_substitution(name, arguments, site)? {
            return Ok(self.finish(op, at));
        }
        let is_wanted =
            |known: &Rc<Definition>| known.name == name && known.parameters.len() == arity;
        if let Some(position) = self.prelude.iter().position(is_wanted) {
            return self.call_prelude(position, arguments, site, at);
        }
        let op = match (name, arguments) {
            ("empty", []) => Op::Comma(Vec::new()),
            ("first", [values]) => Op::First(self.child(values, site)?),
            ("path", [paths]) => Op::Path(self.child(paths, site)?),
            _ => match builtins::find(name, arity) {
                Some(builtin) if builtin.is_public() || site.prelude_call.is_some() => {
                    self.prints |= matches!(name, "debug" | "stderr");
                    Op::Builtin { builtin, arguments: self.nodes(arguments, site)? }
                }
                _ => return Err(mistake(at, self.unknown_function(name, site))),
            },
        };
        Ok(self.finish(op, at))
    }

    /// The fast path of `sub`, whose replacement need not run for each match if it is a constant.
    fn constant_substitution(
        &mut self,
        name: &str,
        arguments: &[Expr],
        site: &Site,
    ) -> Compiled<Option<Op>> {
        let ("sub", [pattern, replacement, flags]) = (name, arguments) else { return Ok(None) };
        let replacement = self.node(replacement, site)?;
        if replacement.constant_text().is_none() || !self.is_optimising() {
            return Ok(None);
        }
        let Some(builtin) = builtins::find("_replace", 3) else { return Ok(None) };
        let arguments = vec![self.node(pattern, site)?, self.node(flags, site)?, replacement];
        Ok(Some(Op::Builtin { builtin, arguments }))
    }

    fn call_function(
        &mut self,
        function: &Function,
        arguments: &[Expr],
        site: &Site,
        at: usize,
    ) -> Compiled {
        match function.recursion.get() {
            Recursion::None if self.is_optimising() => {
                return self.inline(&function.definition, &function.site, arguments, site);
            }
            Recursion::Unknown => function.recursion.set(Recursion::Recursive),
            Recursion::None | Recursion::Recursive => {}
        }
        self.emit_call(function.index, function.level, arguments, site, at)
    }

    /// No function at the top of the prelude calls itself.
    fn call_prelude(
        &mut self,
        position: usize,
        arguments: &[Expr],
        site: &Site,
        at: usize,
    ) -> Compiled {
        let definition = &self.prelude[position];
        let prelude_site = Site { prelude_call: Some(at), ..Site::default() };
        if self.is_optimising() {
            return self.inline(definition, &prelude_site, arguments, site);
        }
        if !self.called_prelude.contains_key(&position) {
            let index = self.reserve_function();
            self.called_prelude.insert(position, index);
            let level = mem::take(&mut self.level);
            self.compile_body(definition, index, &prelude_site)?;
            self.level = level;
        }
        self.emit_call(self.called_prelude[&position], 0, arguments, site, at)
    }

    fn inline(
        &mut self,
        definition: &Definition,
        definition_site: &Site,
        arguments: &[Expr],
        call_site: &Site,
    ) -> Compiled {
        let mut site = definition_site.clone();
        for (name, expr) in definition.parameters.iter().zip(arguments) {
            site =
                site.with(name, Meaning::Argument { expr: expr.clone(), site: call_site.clone() });
        }
        self.node(&definition.body, &site)
    }

    /// `level` is that of the function's definition.
    fn emit_call(
        &mut self,
        function: usize,
        level: usize,
        arguments: &[Expr],
        site: &Site,
        at: usize,
    ) -> Compiled {
        self.has_calls = true;
        let arguments = self.nodes(arguments, site)?;
        let depth = self.level - level;
        Ok(self.finish(Op::Call { function, depth, arguments, position: CallPosition::Inner }, at))
    }

    fn unknown_function(&self, name: &str, site: &Site) -> String {
        let own = site.names.all().filter(|(_, meaning)| meaning.arity().is_some());
        let known: Vec<_> = own
            .map(|(name, _)| name)
            .chain(self.prelude.iter().map(|definition| definition.name.as_str()))
            .chain(builtins::public().map(|builtin| builtin.name))
            .chain(["empty", "path"])
            .collect();
        let hint = if known.contains(&name) {
            " with this number of arguments".into()
        } else if matches!(name, "input" | "inputs") {
            "; a mapping sees one record at a time".into()
        } else {
            did_you_mean(name, known)
        };
        format!("there is no filter `{name}`{hint}")
    }
}

/// Marks the calls of `function` after which nothing of its body is left to run.
fn mark_tail_calls(node: &mut Node, function: usize) {
    match &mut node.op {
        Op::Call { function: called, position, .. } if *called == function => {
            *position = CallPosition::Tail;
        }
        Op::Pipe(first, last) | Op::Bind { source: first, body: last } if first.is_single => {
            mark_tail_calls(last, function);
        }
        Op::If { condition, then, otherwise } if condition.is_single => {
            mark_tail_calls(then, function);
            mark_tail_calls(otherwise, function);
        }
        Op::Comma(parts) => {
            if let Some(last) = parts.last_mut() {
                mark_tail_calls(last, function);
            }
        }
        _ => {}
    }
}
