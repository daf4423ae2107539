//! Runs a [`Plan`](super::plan::Plan) on a value.
//!
//! There are three ways to run a node, each a method of [`Context`]:
//!
//! - `each` passes every result to a sink. It is the general path, and can run any node.
//! - `single` returns the only result, if there is one. It is the fast path, for the nodes that the
//!   compiler has marked. The parts of any other node can still take the fast path.
//! - `places` finds where the results stand in the input, for `path`, `del` and assignments.

mod each;
mod objects;
pub mod operators;
pub mod paths;
mod places;
mod scope;
mod single;
mod stop;
mod trace;

use std::cell::{Cell, RefCell};
use std::path::MAIN_SEPARATOR;

use recordmill_value::{Arena, Value};

pub use self::each::cannot_iterate;
pub use self::scope::Scope;
pub use self::stop::{Flow, Outcome, Sink, Stop, describe, fail};
pub use self::trace::Trace;
use super::builtins::RegexCache;
use super::edi::{AmbiguousNumbers, LoopSchemas, RecordLoops};
use super::plan::{Global, Node};
use super::program::Program;
use super::runner::RecordInput;

/// What one thread keeps from record to record.
pub struct Caches {
    pub loop_schemas: RefCell<LoopSchemas>,
    pub regexes: RefCell<RegexCache>,
}

/// One run of a program on one record.
pub struct Context<'a> {
    pub program: &'a Program,
    pub arena: &'a Arena,
    pub caches: &'a Caches,
    pub input: &'a RecordInput<'a>,
    pub record: Value<'a>,
    /// The envelope, if it stands apart from the record.
    pub envelope: Option<&'a Value<'a>>,
    pub prebuilt: &'a [Value<'a>],
    pub loops: RefCell<RecordLoops<'a>>,
    /// Absent until a look-up or an ambiguous number needs it.
    pub ambiguous_numbers: RefCell<Option<Box<AmbiguousNumbers<'a>>>>,
    /// Set when a record that has failed is run again, to learn which fields were read.
    pub trace: Option<RefCell<Trace<'a>>>,
    pub latest_label: Cell<usize>,
    /// The byte of the code that an error points to: that of the latest operation that can fail.
    pub error_place: Cell<usize>,
}

impl<'a> Context<'a> {
    /// Must be called after a node's operands have run, and before its own operation can fail.
    #[inline(always)]
    fn set_error_place(&self, node: &Node) {
        self.error_place.set(node.at);
    }

    /// A number that no other label of this run has.
    fn new_label(&self) -> usize {
        self.latest_label.set(self.latest_label.get() + 1);
        self.latest_label.get()
    }

    fn global(&self, global: Global) -> Value<'a> {
        match global {
            Global::Index => Value::from(self.input.index as usize),
            Global::Records => Value::from(self.input.records as usize),
            Global::Input => Value::Text(
                self.input.file.rsplit(['/', MAIN_SEPARATOR]).next().unwrap_or_default(),
            ),
            Global::Envelope => {
                let envelope = self.envelope.or_else(|| self.record.get("envelope"));
                envelope.cloned().unwrap_or(Value::Object(&[]))
            }
        }
    }

    /// Runs a `try`. `body` passes its results to `sink` through the guard, so that a failure
    /// further down the pipe is not taken for its own. Returns the error to handle, if there is one.
    fn catch(
        &self,
        body: impl FnOnce(&mut Guard<'a>) -> Flow<'a>,
    ) -> Result<Option<Value<'a>>, Stop<'a>> {
        let mut guard = Guard { held: None };
        let flow = body(&mut guard);
        match (guard.held, flow) {
            (Some(stop), _) => Err(stop),
            (None, Err(Stop::Error(error))) => Ok(Some(*error)),
            (None, flow) => flow.map(|()| None),
        }
    }
}

/// Holds what a sink has stopped with, while the `try` before it is left.
struct Guard<'a> {
    held: Option<Stop<'a>>,
}

impl<'a> Guard<'a> {
    fn pass(&mut self, flow: Flow<'a>) -> Flow<'a> {
        flow.map_err(|stop| {
            self.held = Some(stop);
            Stop::Halt
        })
    }
}

/// Ends the flow of a label's body: a break to that label is its normal end.
fn end_label(label: usize, flow: Flow<'_>) -> Flow<'_> {
    match flow {
        Err(Stop::Break(target)) if target == label => Ok(()),
        other => other,
    }
}
