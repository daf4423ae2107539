//! The fast path, for nodes that yield at most one value.
//!
//! Operands are lent, and each result is written once, to where it is needed. Moving a value that
//! has just been written would cost more than most operations do.

use std::{mem, slice};

use recordmill_value::{Items, Value, View, budget};

use super::stop::{Outcome, Stop};
use super::{Context, Scope, end_label, operators, paths};
use crate::jq::builtins::{Builtin, Implementation};
use crate::jq::plan::{Node, Op};
use crate::jq::syntax::{Assignment, OnMismatch};

impl<'a> Context<'a> {
    /// The node must be marked as single.
    pub fn single(&self, node: &'a Node, input: &Value<'a>, scope: &Scope<'_, 'a>) -> Outcome<'a> {
        match &node.op {
            Op::Pipe(left, right) => {
                self.with_result(left, input, scope, |value| self.single(right, value, scope))
            }
            Op::Bind { source, body } => self.with_result(source, input, scope, |value| {
                self.single(body, input, &scope.with_variable(value))
            }),
            Op::If { condition, then, otherwise } => {
                let is_true = self.holds(condition, input, scope)?;
                self.single(if is_true { then } else { otherwise }, input, scope)
            }
            Op::Binary(operator, left, right) => self.with_result(right, input, scope, |right| {
                self.with_result(left, input, scope, |left| {
                    self.set_error_place(node);
                    operators::apply(*operator, left, right, self.arena)
                })
            }),
            Op::Field { target, name, on_mismatch } => {
                self.with_result(target, input, scope, |target| {
                    self.field(target, name, *on_mismatch, node)
                })
            }
            Op::Builtin { builtin, arguments } => match &arguments[..] {
                [] => self.call_single(node, builtin, input, &[]),
                [Node { op: Op::Constant(constant), .. }] => {
                    self.call_single(node, builtin, input, &[constant.value()])
                }
                [only] => self.with_result(only, input, scope, |value| {
                    self.call_single(node, builtin, input, slice::from_ref(value))
                }),
                _ => self.call_single(
                    node,
                    builtin,
                    input,
                    &self.arguments(arguments, input, scope)?[..arguments.len()],
                ),
            },
            Op::FixedObject(members) => self.fixed_object(members, input, scope),
            Op::Alternative(left, right) => match self.single(left, input, scope) {
                Ok(Value::Null | Value::Bool(false)) | Err(Stop::Empty) => {
                    self.single(right, input, scope)
                }
                other => other,
            },
            Op::Identity => Ok(input.clone()),
            Op::Constant(constant) => Ok(constant.value()),
            Op::Comma(_) => Err(Stop::Empty),
            _ => self.single_rare(node, input, scope),
        }
    }

    /// The rest of [`Self::single`]. It stands apart so that the common operations have a small frame.
    #[inline(never)]
    fn single_rare(&self, node: &'a Node, input: &Value<'a>, scope: &Scope<'_, 'a>) -> Outcome<'a> {
        let single = |operand| self.single(operand, input, scope);
        let holds = |operand| self.holds(operand, input, scope);
        match &node.op {
            Op::And(left, right) => Ok((holds(left)? && holds(right)?).into()),
            Op::Or(left, right) => Ok((holds(left)? || holds(right)?).into()),
            Op::Negate(operand) => {
                let operand = single(operand)?;
                self.set_error_place(node);
                operators::negate(&operand, self.arena)
            }
            Op::Index { target, key, on_mismatch } => self.with_result(key, input, scope, |key| {
                self.with_result(target, input, scope, |target| {
                    self.index(target, key, *on_mismatch, node)
                })
            }),
            Op::Slice { target, from, to, on_mismatch } => {
                let from = single(from)?;
                let to = single(to)?;
                self.with_result(target, input, scope, |target| {
                    self.set_error_place(node);
                    on_mismatch.apply(paths::slice(target, &from, &to, self.arena))
                })
            }
            Op::Interpolation(parts) => self.single_interpolation(parts, input, scope),
            Op::Object(parts) => {
                let values: Result<Items<'a>, _> = parts.iter().map(single).collect();
                self.object(&values?, node)
            }
            Op::Try { body, handler } => match single(body) {
                Err(Stop::Error(error)) => self.single(handler, &error, scope),
                other => other,
            },
            Op::Reduce { source, start, update } => {
                self.reduce(source, single(start)?, update, input.clone(), scope)
            }
            Op::Assign { kind, value, .. } if *kind != Assignment::Update => {
                self.assign(node, &single(value)?, input.clone(), scope)
            }
            _ => self.only_result(node, input, scope),
        }
    }

    /// The same as [`Self::single`], for an input that nothing else needs. So `. + [$x]` and
    /// `.[$key] = $x` change a `reduce`'s state in place, and take no time by its size.
    #[inline]
    pub(super) fn single_owned(
        &self,
        node: &'a Node,
        input: Value<'a>,
        scope: &Scope<'_, 'a>,
    ) -> Outcome<'a> {
        if let Value::Shared(_) = input {
            self.single_in_place(node, input, scope)
        } else {
            self.single(node, &input, scope)
        }
    }

    fn single_in_place(
        &self,
        node: &'a Node,
        input: Value<'a>,
        scope: &Scope<'_, 'a>,
    ) -> Outcome<'a> {
        match &node.op {
            Op::Identity => Ok(input),
            Op::Pipe(left, right) => {
                self.single_owned(right, self.single_in_place(left, input, scope)?, scope)
            }
            Op::Bind { source, body } => {
                let value = self.single(source, &input, scope)?;
                self.single_in_place(body, input, &scope.with_variable(&value))
            }
            Op::If { condition, then, otherwise } => {
                let is_true = self.holds(condition, &input, scope)?;
                self.single_in_place(if is_true { then } else { otherwise }, input, scope)
            }
            Op::Alternative(left, _) if matches!(left.op, Op::Identity) => Ok(input),
            Op::Binary(operator, left, right) => {
                let right = self.single(right, &input, scope)?;
                let left = self.single_in_place(left, input, scope)?;
                self.set_error_place(node);
                operators::apply_in_place(*operator, left, &right, self.arena)
            }
            Op::Assign { kind: Assignment::Update, .. } => {
                self.assign(node, &Value::Null, input, scope)
            }
            Op::Assign { value, .. } => {
                self.assign(node, &self.single(value, &input, scope)?, input, scope)
            }
            Op::Builtin {
                builtin: Builtin { implementation: Implementation::InPlace(function), .. },
                arguments,
            } => {
                let values = self.arguments(arguments, &input, scope)?;
                self.set_error_place(node);
                function(self, input, &values[..arguments.len()])
            }
            _ => self.single(node, &input, scope),
        }
    }

    /// Runs the operations that yield at most one value, whatever their parts do.
    pub(super) fn only_result(
        &self,
        node: &'a Node,
        input: &Value<'a>,
        scope: &Scope<'_, 'a>,
    ) -> Outcome<'a> {
        match &node.op {
            Op::Identity => Ok(input.clone()),
            Op::Constant(constant) => Ok(constant.value()),
            Op::Prebuilt(index) => Ok(self.prebuilt[*index].clone()),
            Op::Variable { depth } => Ok(scope.variable(*depth).clone()),
            Op::Global(global) => Ok(self.global(*global)),
            Op::Break { depth } => Err(Stop::Break(scope.label(*depth))),
            Op::First(values) => self.first(values, input.clone(), scope),
            Op::Array(only) if only.is_single => match self.single(only, input, scope) {
                Ok(ref item) => Ok(self.arena.array(slice::from_ref(item))),
                Err(Stop::Empty) => Ok(Value::Array(&[])),
                stop => stop,
            },
            Op::Array(values) => {
                let mut items = Items::default();
                self.each(values, input.clone(), scope, &mut |item| {
                    items.push(item);
                    Ok(())
                })?;
                Ok(items.into())
            }
            Op::Assign { .. } => self.assign(node, &Value::Null, input.clone(), scope),
            _ => unreachable!("the operation has a path of its own"),
        }
    }

    /// Lends a single node's result to `then`. The commonest operands take no call and no copy.
    #[inline(always)]
    pub fn with_result<T>(
        &self,
        node: &'a Node,
        input: &Value<'a>,
        scope: &Scope<'_, 'a>,
        then: impl FnOnce(&Value<'a>) -> Result<T, Stop<'a>>,
    ) -> Result<T, Stop<'a>> {
        let outcome;
        let value = match self.find(node, input, scope) {
            Some(value) => value,
            None => {
                outcome = self.single(node, input, scope);
                match outcome {
                    Ok(ref value) => value,
                    Err(stop) => return Err(stop),
                }
            }
        };
        then(value)
    }

    /// The node's result, if that stands somewhere already.
    #[inline(always)]
    fn find<'v>(
        &'v self,
        node: &Node,
        input: &'v Value<'a>,
        scope: &'v Scope<'_, 'a>,
    ) -> Option<&'v Value<'a>> {
        let holder = |node: &Node| match node.op {
            Op::Identity => Some(input),
            Op::Variable { depth } => Some(scope.variable(depth)),
            Op::Prebuilt(index) => self.prebuilt.get(index),
            _ => None,
        };
        match &node.op {
            Op::Field { target, name, .. } if self.trace.is_none() => holder(target)?.get(name),
            _ => holder(node),
        }
    }

    #[inline(always)]
    fn holds(
        &self,
        condition: &'a Node,
        input: &Value<'a>,
        scope: &Scope<'_, 'a>,
    ) -> Result<bool, Stop<'a>> {
        self.with_result(condition, input, scope, |value| Ok(value.is_true()))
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
        if let Some(value) = target.get(name) {
            return Ok(value.clone());
        }
        match target.view() {
            View::Object(_) | View::Null => Ok(Value::Null),
            _ if on_mismatch == OnMismatch::YieldNothing => Err(Stop::Empty),
            _ => {
                self.set_error_place(node);
                Err(paths::cannot_index(target, &Value::Text(name)))
            }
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
        self.set_error_place(node);
        match key.as_text() {
            Some(name) => self.field(target, name, on_mismatch, node),
            None => on_mismatch.apply(paths::index(target, key, self.arena)),
        }
    }

    /// The values of single arguments, and then nulls.
    #[inline(never)]
    fn arguments(
        &self,
        arguments: &'a [Node],
        input: &Value<'a>,
        scope: &Scope<'_, 'a>,
    ) -> Result<[Value<'a>; Builtin::MAX_ARITY], Stop<'a>> {
        let mut values = [const { Value::Null }; Builtin::MAX_ARITY];
        for (value, argument) in values.iter_mut().zip(arguments) {
            *value = self.single(argument, input, scope)?;
        }
        Ok(values)
    }

    /// The builtin must be one that does not stream.
    #[inline(always)]
    pub(super) fn call_single(
        &self,
        node: &Node,
        builtin: &Builtin,
        input: &Value<'a>,
        arguments: &[Value<'a>],
    ) -> Outcome<'a> {
        self.set_error_place(node);
        spend_on_call(input);
        match builtin.implementation {
            Implementation::Single(function) => function(self, input, arguments),
            Implementation::InPlace(function) => function(self, input.clone(), arguments),
            Implementation::Stream(_) => {
                unreachable!("a builtin that streams is not marked as single")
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
            return self.single_owned(node, input, scope);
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
            self.each(update, mem::take(&mut state), &scope.with_variable(&item), &mut |next| {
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
