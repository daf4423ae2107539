//! Compiles jq code to a [`Plan`].
//!
//! A function that does not call itself is inlined, the prelude's included. So `select`, `map` and
//! a mapping's own `def`s cost nothing, and the plan does not depend on how a mapping is spelled.

mod calls;
mod names;

use std::collections::{HashMap, HashSet};
use std::rc::Rc;
use std::sync::Arc;

use recordmill_core::decimal::DecimalMarks;

use recordmill_core::did_you_mean;

use self::names::{Meaning, Site};
use super::builtins::PRELUDE;
use super::plan::{Constant, Global, Node, Op, Plan};
use super::syntax::{self, Definition, Expr, Mistake, Syntax};

/// Inlining can make a plan grow exponentially. Past these limits, the code is compiled again
/// without optimisation.
const MAX_NODES: usize = 300_000;
const MAX_DEPTH: usize = 4000;

/// How hard the compiler tries.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Optimisation {
    Full,
    /// Every function is called, and every operation takes the evaluator's general path. Tests use
    /// this as their reference.
    None,
}

enum Failure {
    Mistake(Mistake),
    TooLarge,
}

type Compiled<T = Node> = Result<T, Failure>;

/// Each parameter is a name and a value, and becomes a variable.
pub fn compile(
    code: &str,
    parameters: &[(String, String)],
    optimisation: Optimisation,
) -> Result<Plan, Mistake> {
    let expr = syntax::parse(code)?;
    let prelude = syntax::parse_definitions(PRELUDE)?;
    let mut site = Site::default();
    for (name, value) in parameters {
        site = site.with(name, Meaning::Constant(Constant::Text(value.as_str().into())));
    }
    for optimisation in [optimisation, Optimisation::None] {
        let mut compiler = Compiler::new(&prelude, optimisation);
        match compiler.node(&expr, &site) {
            Ok(main) => return Ok(compiler.into_plan(main)),
            Err(Failure::Mistake(mistake)) => return Err(mistake),
            Err(Failure::TooLarge) => {}
        }
    }
    Err(Mistake { at: 0, message: format!("the mapping has more than {MAX_NODES} operations") })
}

struct Compiler<'p> {
    prelude: &'p [Rc<Definition>],
    optimisation: Optimisation,
    /// The entries that the scope will have at the present place.
    level: usize,
    depth: usize,
    node_count: usize,
    functions: Vec<Node>,
    /// The index in `functions` of each prelude function that is called, by its own index.
    called_prelude: HashMap<usize, usize>,
    prebuilt: Vec<Node>,
    has_calls: bool,
    prints: bool,
    number_literals: Vec<Arc<str>>,
    globals: Vec<Global>,
}

impl<'p> Compiler<'p> {
    fn new(prelude: &'p [Rc<Definition>], optimisation: Optimisation) -> Self {
        Self {
            prelude,
            optimisation,
            level: 0,
            depth: 0,
            node_count: 0,
            functions: Vec::new(),
            called_prelude: HashMap::new(),
            prebuilt: Vec::new(),
            has_calls: false,
            prints: false,
            number_literals: Vec::new(),
            globals: Vec::new(),
        }
    }

    fn into_plan(self, main: Node) -> Plan {
        let Self { functions, prebuilt, has_calls, prints, globals, number_literals, .. } = self;
        Plan { main, functions, prebuilt, has_calls, prints, globals, number_literals }
    }

    fn constant(&mut self, constant: Constant) -> Op {
        if let Constant::Text(text) = &constant
            && DecimalMarks::is_ambiguous(text.as_bytes())
        {
            self.number_literals.push(text.clone());
        }
        Op::Constant(constant)
    }

    fn is_optimising(&self) -> bool {
        self.optimisation == Optimisation::Full
    }

    fn node(&mut self, expr: &Expr, site: &Site) -> Compiled {
        self.node_count += 1;
        self.depth += 1;
        if self.node_count > MAX_NODES || self.depth > MAX_DEPTH {
            return Err(Failure::TooLarge);
        }
        let at = site.prelude_call.unwrap_or(expr.at);
        let node = match &expr.syntax {
            Syntax::Define { definitions, rest } => {
                let site = self.define(definitions, site)?;
                self.node(rest, &site)?
            }
            Syntax::Call { name, arguments } => self.call(name, arguments, site, at)?,
            Syntax::Variable(name) => self.variable(name, site, at)?,
            Syntax::Bind { source, name, body } => self.bind(source, name, body, site, at)?,
            Syntax::Pipe(left, right) => self.pipe(left, right, site, at)?,
            other => {
                let op = self.op(other, site, at)?;
                self.finish(op, at)
            }
        };
        self.depth -= 1;
        Ok(node)
    }

    fn child(&mut self, expr: &Expr, site: &Site) -> Compiled<Box<Node>> {
        self.node(expr, site).map(Box::new)
    }

    fn nodes(&mut self, exprs: &[Expr], site: &Site) -> Compiled<Vec<Node>> {
        exprs.iter().map(|expr| self.node(expr, site)).collect()
    }

    /// Compiles `expr` in a scope with one more entry, whose meaning `entry` makes from its level.
    fn inside(
        &mut self,
        name: &str,
        entry: fn(usize) -> Meaning,
        expr: &Expr,
        site: &Site,
    ) -> Compiled<Box<Node>> {
        let site = site.with(name, entry(self.level));
        self.level += 1;
        let node = self.child(expr, &site);
        self.level -= 1;
        node
    }

    /// The depth, seen from the present place, of the scope's entry at `level`.
    fn depth_of(&self, level: usize) -> usize {
        self.level - level - 1
    }

    fn finish(&mut self, op: Op, at: usize) -> Node {
        let node = Node { is_single: self.is_optimising() && op.is_single(), op, at };
        if !self.is_optimising() || !node.op.is_constant_container() {
            return node;
        }
        self.prebuilt.push(node);
        Node { op: Op::Prebuilt(self.prebuilt.len() - 1), at, is_single: true }
    }

    /// Compiles the syntax that has one operation of its own.
    fn op(&mut self, syntax: &Syntax, site: &Site, at: usize) -> Compiled<Op> {
        let mut child = |expr: &Expr| self.child(expr, site);
        Ok(match *syntax {
            Syntax::Scalar(ref scalar) => self.constant(scalar.into()),
            Syntax::Index { ref target, ref key, on_mismatch } => {
                let target = child(target)?;
                let key = child(key)?;
                match key.constant_text() {
                    Some(name) => Op::Field { target, name: name.into(), on_mismatch },
                    None => Op::Index { target, key, on_mismatch },
                }
            }
            Syntax::Slice { ref target, ref from, ref to, on_mismatch } => Op::Slice {
                target: child(target)?,
                from: child(from)?,
                to: child(to)?,
                on_mismatch,
            },
            Syntax::Iterate { ref target, on_mismatch } => {
                Op::Iterate { target: child(target)?, on_mismatch }
            }
            Syntax::Array(ref items) => Op::Array(child(items)?),
            Syntax::Object(ref members) => self.object(members, site)?,
            Syntax::Interpolation(ref parts) => Op::Interpolation(self.nodes(parts, site)?),
            Syntax::Negate(ref operand) => Op::Negate(child(operand)?),
            Syntax::Binary(operator, ref a, ref b) => Op::Binary(operator, child(a)?, child(b)?),
            Syntax::And(ref a, ref b) => Op::And(child(a)?, child(b)?),
            Syntax::Or(ref a, ref b) => Op::Or(child(a)?, child(b)?),
            Syntax::Alternative(ref a, ref b) => Op::Alternative(child(a)?, child(b)?),
            Syntax::Comma(ref parts) => Op::Comma(self.nodes(parts, site)?),
            Syntax::If { ref condition, ref then, ref otherwise } => Op::If {
                condition: child(condition)?,
                then: child(then)?,
                otherwise: child(otherwise)?,
            },
            Syntax::Try { ref body, ref handler } => {
                Op::Try { body: child(body)?, handler: child(handler)? }
            }
            Syntax::Assign { kind, ref paths, ref value } => {
                Op::Assign { kind, paths: child(paths)?, value: child(value)? }
            }
            _ => return self.scoping_op(syntax, site, at),
        })
    }

    /// Compiles the syntax that adds to the scope, or looks into it.
    fn scoping_op(&mut self, syntax: &Syntax, site: &Site, at: usize) -> Compiled<Op> {
        let variable = |level| Meaning::Variable { level };
        Ok(match syntax {
            Syntax::Reduce { source, name, start, update } => Op::Reduce {
                source: self.child(source, site)?,
                start: self.child(start, site)?,
                update: self.inside(name, variable, update, site)?,
            },
            Syntax::Foreach { source, name, start, update, extract } => Op::Foreach {
                source: self.child(source, site)?,
                start: self.child(start, site)?,
                update: self.inside(name, variable, update, site)?,
                extract: self.inside(name, variable, extract, site)?,
            },
            Syntax::Label { name, body } => {
                Op::Label(self.inside(name, |level| Meaning::Label { level }, body, site)?)
            }
            Syntax::Break(name) => {
                let is_label = |meaning: &Meaning| matches!(meaning, Meaning::Label { .. });
                let Some(&Meaning::Label { level }) = site.names.find(name, is_label) else {
                    return Err(mistake(at, format!("there is no label `${name}`")));
                };
                Op::Break { depth: self.depth_of(level) }
            }
            // `node` and `op` have taken all other syntax, so this is `.`.
            _ => Op::Identity,
        })
    }

    fn object(&mut self, members: &[(Expr, Expr)], site: &Site) -> Compiled<Op> {
        let mut pairs = Vec::new();
        for (key, value) in members {
            pairs.push((self.node(key, site)?, self.node(value, site)?));
        }
        let fixed_keys: HashSet<_> =
            pairs.iter().filter_map(|(key, _)| key.constant_text()).collect();
        if fixed_keys.len() < pairs.len() || !self.is_optimising() {
            return Ok(Op::Object(pairs.into_iter().flat_map(<[Node; 2]>::from).collect()));
        }
        let with_name = |(key, value): (Node, Node)| Some((key.constant_text()?.into(), value));
        Ok(Op::FixedObject(pairs.into_iter().filter_map(with_name).collect()))
    }

    fn pipe(&mut self, left: &Expr, right: &Expr, site: &Site, at: usize) -> Compiled {
        let left = self.node(left, site)?;
        let right = self.node(right, site)?;
        Ok(match (&left.op, &right.op) {
            (Op::Identity, _) if self.is_optimising() => right,
            (_, Op::Identity) if self.is_optimising() => left,
            _ => self.finish(Op::Pipe(left.into(), right.into()), at),
        })
    }

    fn bind(&mut self, source: &Expr, name: &str, body: &Expr, site: &Site, at: usize) -> Compiled {
        let source = self.child(source, site)?;
        // A constant, or another name for a variable, needs no entry in the scope.
        let known = match source.op {
            Op::Constant(ref constant) => Some(Meaning::Constant(constant.clone())),
            Op::Variable { depth } => Some(Meaning::Variable { level: self.level - depth - 1 }),
            _ => None,
        };
        if self.is_optimising()
            && let Some(meaning) = known
        {
            return self.node(body, &site.with(name, meaning));
        }
        let body = self.inside(name, |level| Meaning::Variable { level }, body, site)?;
        Ok(self.finish(Op::Bind { source, body }, at))
    }

    fn variable(&mut self, name: &str, site: &Site, at: usize) -> Compiled {
        let global = Global::NAMES.iter().find(|(known, _)| *known == name);
        let op = match (site.names.find(name, Meaning::is_variable), global) {
            (Some(&Meaning::Variable { level }), _) => Op::Variable { depth: self.depth_of(level) },
            (Some(Meaning::Constant(constant)), _) => self.constant(constant.clone()),
            (_, Some(&(_, global))) => {
                self.globals.push(global);
                Op::Global(global)
            }
            _ if name == "ENV" => return self.call("env", &[], &Site::default(), at),
            _ => return Err(mistake(at, unknown_variable(name, site))),
        };
        Ok(self.finish(op, at))
    }
}

fn unknown_variable(name: &str, site: &Site) -> String {
    let bound = site.names.all().filter(|(_, meaning)| meaning.is_variable()).map(|(name, _)| name);
    let known: Vec<_> = bound
        .filter(|name| !name.starts_with(|first: char| first.is_ascii_digit()))
        .chain(Global::NAMES.map(|(name, _)| name))
        .map(|name| format!("${name}"))
        .collect();
    let hint = did_you_mean(&format!("${name}"), known.iter().map(String::as_str));
    format!("there is no variable `${name}`{hint}")
}

fn mistake(at: usize, message: String) -> Failure {
    Failure::Mistake(Mistake { at, message })
}
