//! Finds where a node's results stand in its input, and assigns to those places.

use std::mem;

use recordmill_value::{Items, Value, View, budget};

use super::each::cannot_iterate;
use super::scope::Entry;
use super::stop::{Flow, Outcome, Stop, fail, shorten};
use super::{Context, Scope, end_label, operators, paths};
use crate::jq::plan::{Node, Op};
use crate::jq::syntax::{Assignment, OnMismatch};

/// How much of a value the errors about paths show.
const MAX_SHOWN_LEN: usize = 29;

/// The keys that lead from the input to a value, as a list from the last one back.
enum KeyPath<'t, 'a> {
    Root,
    Key(&'t KeyPath<'t, 'a>, Value<'a>),
    /// The value is computed, and stands nowhere in the input.
    Computed,
}

#[derive(Clone, Copy)]
struct Place<'p, 'a> {
    value: &'p Value<'a>,
    path: &'p KeyPath<'p, 'a>,
}

type PlaceSink<'s, 'a> = &'s mut dyn FnMut(Place<'_, 'a>) -> Flow<'a>;

impl<'a> Place<'_, 'a> {
    /// Passes on the place under `key`, where `outcome` is what indexing has given.
    fn enter(self, key: Value<'a>, outcome: Outcome<'a>, sink: PlaceSink<'_, 'a>) -> Flow<'a> {
        if let KeyPath::Computed = self.path {
            let key = shorten(&key, 14);
            return Err(self.invalid(&format!("near attempt to access element {key} of")));
        }
        match outcome {
            Ok(value) => sink(Place { value: &value, path: &KeyPath::Key(self.path, key) }),
            Err(Stop::Empty) => Ok(()),
            Err(stop) => Err(stop),
        }
    }

    fn invalid(self, words: &str) -> Stop<'a> {
        let value = shorten(self.value, MAX_SHOWN_LEN);
        fail(format!("Invalid path expression {words} {value}"))
    }

    fn each_child(self, on_mismatch: OnMismatch, sink: PlaceSink<'_, 'a>) -> Flow<'a> {
        if let KeyPath::Computed = self.path {
            return Err(self.invalid("near attempt to iterate through"));
        }
        let mut visit = |key, value| {
            budget::spend(1);
            sink(Place { value, path: &KeyPath::Key(self.path, key) })
        };
        match self.value.view() {
            View::Array(items) => {
                items.iter().enumerate().try_for_each(|(index, item)| visit(index.into(), item))
            }
            View::Object(members) => {
                members.iter().try_for_each(|member| visit(Value::Text(member.key), &member.value))
            }
            _ if on_mismatch == OnMismatch::YieldNothing => Ok(()),
            _ => Err(cannot_iterate(self.value)),
        }
    }
}

impl<'a> Context<'a> {
    /// Calls `sink` with the keys of each place that `node` finds.
    pub(super) fn each_path(
        &self,
        node: &'a Node,
        input: Value<'a>,
        scope: &Scope<'_, 'a>,
        sink: &mut dyn FnMut(Items<'a>) -> Flow<'a>,
    ) -> Flow<'a> {
        self.places(node, Place { value: &input, path: &KeyPath::Root }, scope, &mut |place| {
            if let KeyPath::Computed = place.path {
                return Err(place.invalid("with result"));
            }
            let mut keys = Items::default();
            let mut path = place.path;
            while let KeyPath::Key(outer, key) = path {
                keys.push(key.clone());
                path = outer;
            }
            keys.reverse();
            sink(keys)
        })
    }

    /// Runs the operations that move on to another place.
    fn places(
        &self,
        node: &'a Node,
        place: Place<'_, 'a>,
        scope: &Scope<'_, 'a>,
        sink: PlaceSink<'_, 'a>,
    ) -> Flow<'a> {
        budget::descend();
        self.set_error_place(node);
        let input = place.value;
        match &node.op {
            Op::Identity => sink(place),
            Op::Field { target, name, on_mismatch } => {
                self.places(target, place, scope, &mut |at| {
                    at.enter(
                        Value::Text(name),
                        self.field(at.value, name, *on_mismatch, node),
                        sink,
                    )
                })
            }
            Op::Index { target, key, on_mismatch } => {
                self.each(key, input.clone(), scope, &mut |key| {
                    self.places(target, place, scope, &mut |at| {
                        at.enter(key.clone(), self.index(at.value, &key, *on_mismatch, node), sink)
                    })
                })
            }
            Op::Slice { target, from, to, on_mismatch } => {
                self.combine([&**from, to], input, scope, &mut |bounds| {
                    let key: Value<'a> =
                        ["start", "end"].into_iter().zip(bounds.to_vec()).collect();
                    self.places(target, place, scope, &mut |at| {
                        at.enter(key.clone(), self.index(at.value, &key, *on_mismatch, node), sink)
                    })
                })
            }
            Op::Iterate { target, on_mismatch } => {
                self.places(target, place, scope, &mut |at| at.each_child(*on_mismatch, sink))
            }
            Op::Builtin { builtin, arguments } if builtin.name == "getpath" => {
                self.combine(arguments, input, scope, &mut |values| {
                    let keys = paths::keys_of(&values[0])?;
                    self.follow(keys, place, sink)
                })
            }
            _ => self.places_by_flow(node, place, scope, sink),
        }
    }

    fn follow(
        &self,
        keys: &[Value<'a>],
        place: Place<'_, 'a>,
        sink: PlaceSink<'_, 'a>,
    ) -> Flow<'a> {
        budget::descend();
        let Some((key, rest)) = keys.split_first() else { return sink(place) };
        let child = paths::index(place.value, key, self.arena);
        place.enter(key.clone(), child, &mut |inner| self.follow(rest, inner, sink))
    }

    /// Runs the operations that steer the flow, as `each` does for values.
    fn places_by_flow(
        &self,
        node: &'a Node,
        place: Place<'_, 'a>,
        scope: &Scope<'_, 'a>,
        sink: PlaceSink<'_, 'a>,
    ) -> Flow<'a> {
        let input = place.value;
        match &node.op {
            Op::Pipe(left, right) => {
                self.places(left, place, scope, &mut |inner| self.places(right, inner, scope, sink))
            }
            Op::Comma(parts) => {
                parts.iter().try_for_each(|part| self.places(part, place, scope, sink))
            }
            Op::If { condition, then, otherwise } => {
                self.each(condition, input.clone(), scope, &mut |value| {
                    self.places(if value.is_true() { then } else { otherwise }, place, scope, sink)
                })
            }
            Op::Bind { source, body } => self.each(source, input.clone(), scope, &mut |value| {
                self.places(body, place, &scope.with_variable(&value), sink)
            }),
            Op::Alternative(left, right) => {
                let mut has_result = false;
                self.places(left, place, scope, &mut |found| {
                    has_result |= found.value.is_true();
                    if found.value.is_true() { sink(found) } else { Ok(()) }
                })?;
                if has_result { Ok(()) } else { self.places(right, place, scope, sink) }
            }
            Op::Try { body, handler } => {
                let error = self.catch(|guard| {
                    self.places(body, place, scope, &mut |found| guard.pass(sink(found)))
                })?;
                let Some(error) = error else { return Ok(()) };
                self.places(handler, Place { value: &error, path: &KeyPath::Computed }, scope, sink)
            }
            Op::Label(body) => {
                let label = self.new_label();
                end_label(label, self.places(body, place, &scope.with(Entry::Label(label)), sink))
            }
            Op::First(body) => {
                let label = self.new_label();
                let mut take_one = |found: Place<'_, 'a>| {
                    sink(found)?;
                    Err(Stop::Break(label))
                };
                end_label(label, self.places(body, place, scope, &mut take_one))
            }
            Op::Call { function, depth, arguments, .. } => {
                let body = &self.program.plan.functions[*function];
                let mut run = |inner: &Scope<'_, 'a>| self.places(body, place, inner, sink);
                scope.outer(*depth).with_arguments(arguments, scope, &mut run)
            }
            Op::Parameter { depth } => {
                let (argument, caller) = scope.argument(*depth);
                self.places(argument, place, caller, sink)
            }
            Op::Foreach { source, start, update, extract } => {
                // An item that the extraction yields keeps its place, which `limit` relies on.
                self.each(start, input.clone(), scope, &mut |mut state| {
                    self.places(source, place, scope, &mut |item| {
                        let scope = scope.with_variable(item.value);
                        self.each(update, mem::take(&mut state), &scope, &mut |next| {
                            state = next.clone();
                            self.places_of_computed(extract, next, item, &scope, sink)
                        })
                    })
                })
            }
            _ => self.places_of_computed(node, input.clone(), place, scope, sink),
        }
    }

    /// A computed value has a place only if it is the very value that stands at `place`.
    fn places_of_computed(
        &self,
        node: &'a Node,
        input: Value<'a>,
        place: Place<'_, 'a>,
        scope: &Scope<'_, 'a>,
        sink: PlaceSink<'_, 'a>,
    ) -> Flow<'a> {
        self.each(node, input, scope, &mut |value| {
            let is_same_number = value.as_number().is_some() && value.equals(place.value);
            let is_same = is_same_number || value.is_identical(place.value);
            sink(if is_same { place } else { Place { value: &value, path: &KeyPath::Computed } })
        })
    }

    /// Runs an assignment for one value of its right side. `|=` runs its right side itself, for each place.
    pub(super) fn assign(
        &self,
        node: &'a Node,
        right: &Value<'a>,
        input: Value<'a>,
        scope: &Scope<'_, 'a>,
    ) -> Outcome<'a> {
        let Op::Assign { kind, paths, value } = &node.op else {
            unreachable!("the node is an assignment")
        };
        self.update(paths, input, scope, &mut |old| {
            self.set_error_place(node);
            match *kind {
                Assignment::Update => {
                    self.first(value, old, scope).inspect(|_| self.set_error_place(node))
                }
                Assignment::Default if old.is_true() => Ok(old),
                Assignment::Default | Assignment::Set => Ok(right.clone()),
                Assignment::Arithmetic(operator) => {
                    operators::apply_in_place(operator, old, right, self.arena)
                }
            }
        })
    }

    /// Replaces the value at each place by what `change` makes of it. If that is nothing, the place
    /// is deleted.
    fn update(
        &self,
        places: &'a Node,
        mut root: Value<'a>,
        scope: &Scope<'_, 'a>,
        change: &mut dyn FnMut(Value<'a>) -> Outcome<'a>,
    ) -> Outcome<'a> {
        // The fast path, for `.name`.
        if let Op::Field { target, name, .. } = &places.op
            && places.is_single
            && self.trace.is_none()
            && matches!(target.op, Op::Identity)
            && root.as_object().is_some()
        {
            let mut members = root.into_members();
            match change(members.get_mut(name).map(mem::take).unwrap_or_default()) {
                Ok(new) => members.insert(name, new),
                Err(Stop::Empty) => members.retain(|member| member.key != name),
                Err(stop) => return Err(stop),
            }
            return Ok(members.into());
        }

        // All places are found first. Nothing else then holds the input, so it changes in place.
        let mut found = Vec::new();
        self.each_path(places, root.clone(), scope, &mut |path| {
            found.push(path);
            Ok(())
        })?;
        let mut deleted = Vec::new();
        for path in found {
            let old = paths::take(&mut root, &path, self.arena)?;
            match change(old) {
                Ok(new) => root = paths::set(root, &path, new, self.arena)?,
                Err(Stop::Empty) => deleted.push(Value::from(path)),
                Err(stop) => return Err(stop),
            }
        }
        paths::delete_all(root, &deleted, self.arena)
    }
}
