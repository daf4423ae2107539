//! The general path, which passes each result of a node to a sink.
//!
//! Where several operands yield several values, they are combined in jq's order.

use std::mem;

use recordmill_value::{Value, View, budget};

use super::scope::Entry;
use super::single::spend_on_call;
use super::stop::{Flow, Outcome, Sink, Stop, describe, fail};
use super::{Context, Scope, end_label, operators, paths};
use crate::jq::builtins::{ArgumentOrder, Builtin, Implementation};
use crate::jq::plan::{CallPosition, Node, Op};
use crate::jq::syntax::{Assignment, OnMismatch};

/// Takes one value of each operand.
type Combine<'s, 'a> = &'s mut dyn FnMut(&[Value<'a>]) -> Flow<'a>;

/// Passes on the one result of an operation.
#[inline(always)]
fn emit<'a>(outcome: Outcome<'a>, sink: Sink<'_, 'a>) -> Flow<'a> {
    match outcome {
        Ok(value) => sink(value),
        Err(Stop::Empty) => Ok(()),
        Err(stop) => Err(stop),
    }
}

impl<'a> Context<'a> {
    #[inline]
    pub fn each(
        &self,
        node: &'a Node,
        input: Value<'a>,
        scope: &Scope<'_, 'a>,
        sink: Sink<'_, 'a>,
    ) -> Flow<'a> {
        if node.is_single {
            return emit(self.single_owned(node, input, scope), sink);
        }
        self.each_of_many(node, input, scope, sink)
    }

    /// Runs `first`, and calls `then` with each of its results and the input again.
    #[inline(always)]
    fn each_with_input(
        &self,
        first: &'a Node,
        input: Value<'a>,
        scope: &Scope<'_, 'a>,
        mut then: impl FnMut(Value<'a>, Value<'a>) -> Flow<'a>,
    ) -> Flow<'a> {
        if !first.is_single {
            return self.each_of_many(first, input.clone(), scope, &mut |value| {
                then(value, input.clone())
            });
        }
        match self.single(first, &input, scope) {
            Ok(value) => then(value, input),
            Err(Stop::Empty) => Ok(()),
            Err(stop) => Err(stop),
        }
    }

    /// Runs the operations that steer the flow. A recursive mapping has many frames of this
    /// function on the stack, so the other operations stand apart to keep it small.
    fn each_of_many(
        &self,
        node: &'a Node,
        input: Value<'a>,
        scope: &Scope<'_, 'a>,
        sink: Sink<'_, 'a>,
    ) -> Flow<'a> {
        budget::descend();
        match &node.op {
            Op::Pipe(left, right) => {
                self.each(left, input, scope, &mut |value| self.each(right, value, scope, sink))
            }
            Op::Bind { source, body } => {
                self.each_with_input(source, input, scope, |value, input| {
                    self.each(body, input, &scope.with_variable(&value), sink)
                })
            }
            Op::If { condition, then, otherwise } => {
                self.each_with_input(condition, input, scope, |value, input| {
                    self.each(if value.is_true() { then } else { otherwise }, input, scope, sink)
                })
            }
            Op::Comma(parts) => {
                let Some((last, others)) = parts.split_last() else { return Ok(()) };
                for part in others {
                    self.each(part, input.clone(), scope, sink)?;
                }
                self.each(last, input, scope, sink)
            }
            Op::Iterate { target, on_mismatch } => self.each(target, input, scope, &mut |value| {
                self.set_error_place(node);
                iterate(&value, *on_mismatch, sink)
            }),
            Op::Call { position: CallPosition::Tail, .. } => Err(Stop::TailCall(input.into())),
            Op::Call { function, depth, arguments, .. } => {
                let mut input = input;
                scope.outer(*depth).with_arguments(arguments, scope, &mut |inner| {
                    self.call(*function, mem::take(&mut input), inner, sink)
                })
            }
            Op::Parameter { depth } => {
                let (argument, caller) = scope.argument(*depth);
                self.each(argument, input, caller, sink)
            }
            _ => self.each_by_rule(node, input, scope, sink),
        }
    }

    fn call(
        &self,
        function: usize,
        mut input: Value<'a>,
        scope: &Scope<'_, 'a>,
        sink: Sink<'_, 'a>,
    ) -> Flow<'a> {
        let body = &self.program.plan.functions[function];
        loop {
            match self.each(body, input, scope, sink) {
                Err(Stop::TailCall(next)) => input = *next,
                flow => return flow,
            }
        }
    }

    /// Runs the operations with rules of their own for which operands run.
    #[inline(never)]
    fn each_by_rule(
        &self,
        node: &'a Node,
        input: Value<'a>,
        scope: &Scope<'_, 'a>,
        sink: Sink<'_, 'a>,
    ) -> Flow<'a> {
        match &node.op {
            Op::And(left, right) | Op::Or(left, right) => {
                let decisive = matches!(node.op, Op::Or(..));
                self.each_with_input(left, input, scope, |value, input| {
                    if value.is_true() == decisive {
                        return sink(decisive.into());
                    }
                    self.each(right, input, scope, &mut |value| sink(value.is_true().into()))
                })
            }
            Op::Alternative(left, right) => {
                let mut has_result = false;
                self.each(left, input.clone(), scope, &mut |value| {
                    has_result |= value.is_true();
                    if value.is_true() { sink(value) } else { Ok(()) }
                })?;
                if has_result { Ok(()) } else { self.each(right, input, scope, sink) }
            }
            Op::Try { body, handler } => {
                let error = self.catch(|guard| {
                    self.each(body, input, scope, &mut |value| guard.pass(sink(value)))
                })?;
                let Some(error) = error else { return Ok(()) };
                self.each(handler, error, scope, sink)
            }
            Op::Label(body) => {
                let label = self.new_label();
                end_label(label, self.each(body, input, &scope.with(Entry::Label(label)), sink))
            }
            Op::Reduce { source, start, update } => {
                self.each_with_input(start, input, scope, |state, input| {
                    emit(self.reduce(source, state, update, input, scope), sink)
                })
            }
            Op::Foreach { source, start, update, extract } => {
                self.each_with_input(start, input, scope, |mut state, input| {
                    self.each(source, input, scope, &mut |item| {
                        let scope = scope.with_variable(&item);
                        self.each(update, mem::take(&mut state), &scope, &mut |next| {
                            state = next.clone();
                            self.each(extract, next, &scope, sink)
                        })
                    })
                })
            }
            Op::Assign { kind, value, .. } if *kind != Assignment::Update => {
                self.each_with_input(value, input, scope, |value, input| {
                    emit(self.assign(node, &value, input, scope), sink)
                })
            }
            Op::Path(paths) => self.each_path(paths, input, scope, &mut |path| sink(path.into())),
            _ => self.each_by_operands(node, input, scope, sink),
        }
    }

    /// Runs the operations that run once for each combination of their operands' values.
    #[inline(never)]
    fn each_by_operands(
        &self,
        node: &'a Node,
        input: Value<'a>,
        scope: &Scope<'_, 'a>,
        sink: Sink<'_, 'a>,
    ) -> Flow<'a> {
        let arena = self.arena;
        match &node.op {
            Op::Field { target, name, on_mismatch } => {
                self.each(target, input, scope, &mut |target| {
                    emit(self.field(&target, name, *on_mismatch, node), sink)
                })
            }
            Op::Negate(operand) => self.each(operand, input, scope, &mut |value| {
                self.set_error_place(node);
                emit(operators::negate(&value, arena), sink)
            }),
            Op::Binary(operator, left, right) => {
                self.each_with_input(right, input, scope, |right, input| {
                    self.each(left, input, scope, &mut |left| {
                        self.set_error_place(node);
                        emit(operators::apply_in_place(*operator, left, &right, arena), sink)
                    })
                })
            }
            Op::Index { target, key, on_mismatch } => {
                self.combine([&**key, target], &input, scope, &mut |values| {
                    emit(self.index(&values[1], &values[0], *on_mismatch, node), sink)
                })
            }
            Op::Slice { target, from, to, on_mismatch } => {
                self.combine([&**from, to, target], &input, scope, &mut |values| {
                    self.set_error_place(node);
                    let slice = paths::slice(&values[2], &values[0], &values[1], arena);
                    emit(on_mismatch.apply(slice), sink)
                })
            }
            Op::FixedObject(members) => {
                self.combine(members.iter().map(|(_, value)| value), &input, scope, &mut |values| {
                    let mut object = arena.object(members.len());
                    for ((key, _), value) in members.iter().zip(values) {
                        object.push(key, value);
                    }
                    sink(object.finish())
                })
            }
            Op::Object(parts) => self
                .combine(parts, &input, scope, &mut |values| emit(self.object(values, node), sink)),
            Op::Interpolation(parts) => {
                self.combine(parts.iter().rev(), &input, scope, &mut |values| {
                    emit(self.concatenate(values.iter().rev()), sink)
                })
            }
            Op::Builtin { builtin, arguments } => match builtin.argument_order {
                _ if arguments.is_empty() => self.run_builtin(node, builtin, &input, &[], sink),
                ArgumentOrder::FirstSlowest => {
                    self.combine(arguments, &input, scope, &mut |values| {
                        self.run_builtin(node, builtin, &input, values, sink)
                    })
                }
                ArgumentOrder::LastSlowest => {
                    self.combine(arguments.iter().rev(), &input, scope, &mut |values| {
                        let values: Vec<_> = values.iter().rev().cloned().collect();
                        self.run_builtin(node, builtin, &input, &values, sink)
                    })
                }
            },
            _ => emit(self.only_result(node, &input, scope), sink),
        }
    }

    fn run_builtin(
        &self,
        node: &Node,
        builtin: &Builtin,
        input: &Value<'a>,
        arguments: &[Value<'a>],
        sink: Sink<'_, 'a>,
    ) -> Flow<'a> {
        let Implementation::Stream(function) = builtin.implementation else {
            return emit(self.call_single(node, builtin, input, arguments), sink);
        };
        self.set_error_place(node);
        spend_on_call(input);
        function(self, input, arguments, sink)
    }

    /// Calls `visit` with each combination of the operands' values. The first changes slowest.
    pub(super) fn combine<I>(
        &self,
        operands: impl IntoIterator<IntoIter = I>,
        input: &Value<'a>,
        scope: &Scope<'_, 'a>,
        visit: Combine<'_, 'a>,
    ) -> Flow<'a>
    where
        I: ExactSizeIterator<Item = &'a Node> + Clone,
    {
        let operands = operands.into_iter();
        let mut values = Vec::with_capacity(operands.len());
        self.combine_rest(operands, &mut values, input, scope, visit)
    }

    fn combine_rest(
        &self,
        mut operands: impl Iterator<Item = &'a Node> + Clone,
        values: &mut Vec<Value<'a>>,
        input: &Value<'a>,
        scope: &Scope<'_, 'a>,
        visit: Combine<'_, 'a>,
    ) -> Flow<'a> {
        while let Some(operand) = operands.next() {
            if !operand.is_single {
                let len = values.len();
                return self.each(operand, input.clone(), scope, &mut |value| {
                    values.truncate(len);
                    values.push(value);
                    self.combine_rest(operands.clone(), values, input, scope, visit)
                });
            }
            match self.single(operand, input, scope) {
                Ok(value) => values.push(value),
                Err(Stop::Empty) => return Ok(()),
                Err(stop) => return Err(stop),
            }
        }
        visit(values)
    }
}

/// `.[]`
#[inline(always)]
fn iterate<'a>(value: &Value<'a>, on_mismatch: OnMismatch, sink: Sink<'_, 'a>) -> Flow<'a> {
    let mut yield_item = |item: &Value<'a>| {
        budget::spend(1);
        sink(item.clone())
    };
    match value.view() {
        View::Array(items) => items.iter().try_for_each(yield_item),
        View::Object(members) => members.iter().try_for_each(|member| yield_item(&member.value)),
        _ if on_mismatch == OnMismatch::YieldNothing => Ok(()),
        _ => Err(cannot_iterate(value)),
    }
}

pub fn cannot_iterate<'a>(value: &Value<'_>) -> Stop<'a> {
    fail(format!("Cannot iterate over {}", describe(value)))
}
