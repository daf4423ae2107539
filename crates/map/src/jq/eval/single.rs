//! The fast path, for nodes that yield at most one value.
//!
//! The input is passed by value, and moved to its last use. So `. + [$x]` finds its list unshared,
//! and adds to it in place.

use std::mem;

use recordmill_value::{Items, Value, View, budget};

use super::stop::{Outcome, Stop};
use super::{Context, Scope, end_label, operators, paths};
use crate::jq::builtins::{Builtin, Implementation};
use crate::jq::plan::{Node, Op};
use crate::jq::syntax::{Assignment, OnMismatch};

impl<'a> Context<'a> {
    /// The node must be marked as single.
    pub fn single(&self, node: &'a Node, input: Value<'a>, scope: &Scope<'_, 'a>) -> Outcome<'a> {
        match &node.op {
            Op::Identity => Ok(input),
            Op::Pipe(left, right) => self.single(right, self.consume(left, input, scope)?, scope),
            Op::Bind { source, body } => {
                let value = self.read(source, &input, scope)?;
                self.single(body, input, &scope.with_variable(value))
            }
            Op::If { condition, then, otherwise } => {
                let is_true = self.read(condition, &input, scope)?.is_true();
                self.consume(if is_true { then } else { otherwise }, input, scope)
            }
            Op::Binary(operator, left, right) => {
                let right = self.read(right, &input, scope)?;
                let left = self.consume(left, input, scope)?;
                operators::apply(*operator, left, right, self.arena)
                    .map_err(|stop| stop.at(node.at))
            }
            Op::Field { target, name, on_mismatch } => {
                self.field(&self.consume(target, input, scope)?, name, *on_mismatch, node)
            }
            Op::Builtin { builtin, arguments } => self
                .single_builtin(builtin, arguments, input, scope)
                .map_err(|stop| stop.at(node.at)),
            Op::FixedObject(members) => self.fixed_object(members, &input, scope),
            Op::Alternative(left, right) => match self.read(left, &input, scope) {
                Ok(value) if value.is_true() => Ok(value),
                Ok(_) | Err(Stop::Empty) => self.consume(right, input, scope),
                stop => stop,
            },
            Op::Comma(_) => Err(Stop::Empty),
            _ => self.single_rare(node, input, scope),
        }
    }

    /// The rest of [`Self::single`]. It stands apart so that the common operations have a small frame.
    #[inline(never)]
    fn single_rare(&self, node: &'a Node, input: Value<'a>, scope: &Scope<'_, 'a>) -> Outcome<'a> {
        let read = |operand| self.read(operand, &input, scope);
        let outcome = match &node.op {
            Op::And(left, right) => Ok((read(left)?.is_true() && read(right)?.is_true()).into()),
            Op::Or(left, right) => Ok((read(left)?.is_true() || read(right)?.is_true()).into()),
            Op::Negate(operand) => operators::negate(&read(operand)?, self.arena),
            Op::Index { target, key, on_mismatch } => {
                let key = read(key)?;
                self.index(&read(target)?, &key, *on_mismatch, node)
            }
            Op::Slice { target, from, to, on_mismatch } => {
                let from = read(from)?;
                let to = read(to)?;
                on_mismatch.apply(paths::slice(&read(target)?, &from, &to, self.arena))
            }
            Op::Interpolation(parts) => self.single_interpolation(parts, &input, scope),
            Op::Object(parts) => {
                let values: Result<Items<'a>, _> = parts.iter().map(read).collect();
                self.object(&values?)
            }
            Op::Try { body, handler } => match read(body) {
                Err(Stop::Error(raised)) => self.single(handler, raised.value, scope),
                other => other,
            },
            Op::Reduce { source, start, update } => {
                self.reduce(source, read(start)?, update, input, scope)
            }
            Op::Assign { kind, paths, value } if *kind != Assignment::Update => {
                self.assign(*kind, paths, &read(value)?, input, scope)
            }
            _ => self.only_result(node, input, scope),
        };
        outcome.map_err(|stop| stop.at(node.at))
    }

    /// Runs the operations that yield at most one value, whatever their parts do.
    pub(super) fn only_result(
        &self,
        node: &'a Node,
        input: Value<'a>,
        scope: &Scope<'_, 'a>,
    ) -> Outcome<'a> {
        match &node.op {
            Op::Identity => Ok(input),
            Op::Constant(constant) => Ok(constant.value()),
            Op::Prebuilt(index) => Ok(self.prebuilt[*index].clone()),
            Op::Variable { depth } => Ok(scope.variable(*depth).clone()),
            Op::Global(global) => Ok(self.global(*global)),
            Op::Break { depth } => Err(Stop::Break(scope.label(*depth))),
            Op::First(values) => self.first(values, input, scope),
            Op::Array(only) if only.is_single => match self.single(only, input, scope) {
                Ok(item) => Ok(self.arena.array(&[item])),
                Err(Stop::Empty) => Ok(Value::Array(&[])),
                stop => stop,
            },
            Op::Array(values) => {
                let mut items = Items::default();
                self.each(values, input, scope, &mut |item| {
                    items.push(item);
                    Ok(())
                })?;
                Ok(items.into())
            }
            Op::Assign { paths, value, .. } => {
                let updated =
                    self.update(paths, input, scope, &mut |old| self.first(value, old, scope));
                updated.map_err(|stop| stop.at(node.at))
            }
            _ => unreachable!("the operation has a path of its own"),
        }
    }

    /// Runs a single node on an input that is needed again. The commonest operands take no call.
    #[inline(always)]
    pub(super) fn read(
        &self,
        node: &'a Node,
        input: &Value<'a>,
        scope: &Scope<'_, 'a>,
    ) -> Outcome<'a> {
        if let Op::Constant(constant) = &node.op {
            return Ok(constant.value());
        }
        match self.find(node, input, scope) {
            Some(value) => Ok(value.clone()),
            None => self.single(node, input.clone(), scope),
        }
    }

    /// The node's result, if that stands in the input or in a variable already, and needs no copy.
    #[inline(always)]
    pub(super) fn find<'v>(&self, node: &Node, input: &'v Value<'a>, scope: &'v Scope<'_, 'a>) -> Option<&'v Value<'a>> {
        let holder = |node: &Node| match node.op {
            Op::Identity => Some(input),
            Op::Variable { depth } => Some(scope.variable(depth)),
            _ => None,
        };
        match &node.op {
            Op::Field { target, name, .. } if self.trace.is_none() => holder(target)?.get(name),
            _ => holder(node),
        }
    }

    /// The same as [`Self::read`], for the input's last use.
    #[inline(always)]
    fn consume(&self, node: &'a Node, input: Value<'a>, scope: &Scope<'_, 'a>) -> Outcome<'a> {
        match &node.op {
            Op::Identity => Ok(input),
            Op::Constant(constant) => Ok(constant.value()),
            _ => match self.find(node, &input, scope) {
                Some(value) => Ok(value.clone()),
                None => self.single(node, input, scope),
            },
        }
    }

    /// `.name`
    #[inline]
    pub(super) fn field(
        &self,
        target: &Value<'a>,
        name: &str,
        on_mismatch: OnMismatch,
        node: &Node,
    ) -> Outcome<'a> {
        if let Some(trace) = &self.trace {
            trace.borrow_mut().add_read(target, name, self.input.json());
        }
        match (target.get(name), target.view()) {
            (Some(value), _) => Ok(value.clone()),
            (None, View::Object(_) | View::Null) => Ok(Value::Null),
            _ if on_mismatch == OnMismatch::YieldNothing => Err(Stop::Empty),
            _ => Err(paths::cannot_index(target, &Value::Text(name)).at(node.at)),
        }
    }

    /// `.[key]`
    pub(super) fn index(
        &self,
        target: &Value<'a>,
        key: &Value<'a>,
        on_mismatch: OnMismatch,
        node: &Node,
    ) -> Outcome<'a> {
        match key.as_text() {
            Some(name) => self.field(target, name, on_mismatch, node),
            None => on_mismatch.apply(paths::index(target, key, self.arena)),
        }
    }

    #[inline(always)]
    fn single_builtin(
        &self,
        builtin: &Builtin,
        arguments: &'a [Node],
        input: Value<'a>,
        scope: &Scope<'_, 'a>,
    ) -> Outcome<'a> {
        let Implementation::Single(function) = builtin.implementation else {
            unreachable!("a builtin that streams is not marked as single")
        };
        spend_on_call(&input);
        match arguments {
            [] => function(self, input, &[]),
            [only] => {
                let values = [self.read(only, &input, scope)?];
                function(self, input, &values)
            }
            _ => {
                let mut values = [const { Value::Null }; Builtin::MAX_ARITY];
                for (value, argument) in values.iter_mut().zip(arguments) {
                    *value = self.read(argument, &input, scope)?;
                }
                function(self, input, &values[..arguments.len()])
            }
        }
    }

    /// The first result of any node.
    pub(super) fn first(
        &self,
        node: &'a Node,
        input: Value<'a>,
        scope: &Scope<'_, 'a>,
    ) -> Outcome<'a> {
        if node.is_single {
            return self.single(node, input, scope);
        }
        let label = self.new_label();
        let mut first = None;
        let flow = self.each(node, input, scope, &mut |value| {
            first = Some(value);
            Err(Stop::Break(label))
        });
        end_label(label, flow)?;
        first.ok_or(Stop::Empty)
    }

    /// As in jq, the state is the update's last result, or null if it has none.
    pub(super) fn reduce(
        &self,
        source: &'a Node,
        mut state: Value<'a>,
        update: &'a Node,
        input: Value<'a>,
        scope: &Scope<'_, 'a>,
    ) -> Outcome<'a> {
        self.each(source, input, scope, &mut |item| {
            self.each(update, mem::take(&mut state), &scope.with_variable(item), &mut |next| {
                state = next;
                Ok(())
            })
        })?;
        Ok(state)
    }
}

/// Most builtins take time by the size of their input.
#[inline(always)]
pub(super) fn spend_on_call(input: &Value<'_>) {
    match input.view() {
        View::Text(text) => budget::spend_on_bytes(text.len()),
        View::Array(items) => budget::spend(1 + items.len() / 8),
        _ => budget::spend(1),
    }
}

impl OnMismatch {
    /// Turns the error of an indexing into no result, if a `?` asks for that.
    pub(super) fn apply(self, outcome: Outcome<'_>) -> Outcome<'_> {
        match outcome {
            Err(Stop::Error(_)) if self == Self::YieldNothing => Err(Stop::Empty),
            other => other,
        }
    }
}
