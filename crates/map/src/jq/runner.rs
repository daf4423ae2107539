//! Runs a compiled mapping on one record after another.

use std::cell::{Cell, RefCell};
use std::sync::Arc;

use recordmill_core::decimal::{DecimalMarks, MarksOfText};
use recordmill_definitions::schema::LoopFinder;
use recordmill_value::budget::{self, Budget, Metering, Overrun};
use recordmill_value::{Arena, Keys, Value, parse_record, parse_record_into};

use super::edi::LoopSchemas;
use super::error::RunError;
use super::eval::{Caches, Context, Flow, Scope, Stop};
use super::program::Program;

/// The stack for a mapping that may recurse. Only the part that is used takes memory.
const RECURSION_STACK: usize = 256 << 20;
/// Any other mapping gets a new stack only if the thread's own has less room than this.
const MIN_STACK: usize = 6 << 20;
/// An error's text of more characters is cut down to its head and its tail.
const MAX_MESSAGE_LEN: usize = 300;
const MESSAGE_HEAD_LEN: usize = 200;
const MESSAGE_TAIL_LEN: usize = 80;

/// A record, and what a mapping knows besides.
#[derive(Default)]
pub struct RecordInput<'a> {
    /// The record's JSON, and whatever follows it in memory. That lets it be read in whole blocks.
    pub padded_json: &'a str,
    pub json_len: usize,
    pub keys: Keys,
    pub index: u64,
    pub records: u64,
    /// The input's name, with or without its folders.
    pub file: &'a str,
    /// The JSON of `$envelope`. If it is absent, the record's own `envelope` member is used.
    pub envelope: Option<&'a str>,
    /// How `dec` reads a lone separator before three digits in the input's text.
    pub marks: DecimalMarks,
}

impl<'a> RecordInput<'a> {
    #[inline]
    pub(super) fn json(&self) -> &'a str {
        &self.padded_json[..self.json_len]
    }
}

/// Runs a program on one thread, and keeps that thread's memory and caches.
pub struct Runner {
    program: Arc<Program>,
    budget: Budget,
    caches: Caches,
    record_arena: Arena,
    batch_arena: Arena,
}

/// Maps records that share the program's constants, and often their envelope.
pub struct Batch<'b> {
    program: &'b Program,
    budget: &'b Budget,
    metering: &'b Metering,
    caches: &'b Caches,
    record_arena: &'b mut Arena,
    batch_arena: &'b Arena,
    prebuilt: Vec<Value<'b>>,
    /// The JSON of the latest `$envelope`, and its value.
    envelope: Option<(&'b str, Value<'b>)>,
}

impl Runner {
    pub fn new(program: Arc<Program>, budget: Budget) -> Self {
        let finder =
            program.edi_schemas.clone().map(|schemas| LoopFinder::new(schemas, program.max_depth));
        let loop_schemas = RefCell::new(LoopSchemas::new(finder, program.max_depth));
        let caches = Caches { loop_schemas, regexes: RefCell::default() };
        Self {
            program,
            budget,
            caches,
            record_arena: Arena::default(),
            batch_arena: Arena::default(),
        }
    }

    /// Prepares the stack, the budget and the constants for the records that `work` maps.
    pub fn with_batch<T>(&mut self, work: impl FnOnce(&mut Batch<'_>) -> T) -> T {
        let stack = if self.program.plan.has_calls { RECURSION_STACK } else { MIN_STACK };
        let result = stacker::maybe_grow(stack, stack + MIN_STACK, || {
            budget::with_budget(&self.budget, |metering| {
                let mut batch = Batch {
                    program: &self.program,
                    budget: &self.budget,
                    metering,
                    caches: &self.caches,
                    record_arena: &mut self.record_arena,
                    batch_arena: &self.batch_arena,
                    prebuilt: self.program.plan.build_constants(),
                    envelope: None,
                };
                work(&mut batch)
            })
        });
        self.batch_arena.reset();
        result
    }
}

/// What a run has come to, apart from its results.
enum Ending {
    Done,
    /// The mapping has raised an error, at this byte of its code.
    Raised {
        message: String,
        at: usize,
    },
}

impl<'b> Batch<'b> {
    /// Passes each value that the mapping yields to `take`, until that fails. `take` also gets the
    /// means to read the numbers that are still text in that value.
    ///
    /// After either kind of error, `take` may have had a part of the results.
    #[inline]
    pub fn run<E>(
        &mut self,
        input: &RecordInput<'_>,
        mut take: impl FnMut(&Value<'_>, MarksOfText<'_>) -> Result<(), E>,
    ) -> Result<Result<(), E>, RunError> {
        if input.envelope.is_some() || self.envelope.is_some() {
            self.update_envelope(input.envelope);
        }
        let mut refusal = None;
        let ending = budget::run(self.metering, || {
            Self::evaluate(&mut self.context(input), |value, marks_of| {
                take(value, marks_of).map_err(|error| {
                    refusal = Some(error);
                    Stop::Halt
                })
            })
        });
        self.record_arena.reset();
        match ending.map_err(|overrun| self.overrun_error(overrun))? {
            Ending::Done => Ok(refusal.map_or(Ok(()), Err)),
            Ending::Raised { message, at } => {
                let fields = self.fields_behind(&message, input);
                Err(RunError::Raised { message, place: self.program.place(at).into(), fields })
            }
        }
    }

    /// Many records in a row share their envelope, so it is parsed only when it changes.
    #[inline]
    fn update_envelope(&mut self, json: Option<&str>) {
        let json = match json {
            Some(json) if self.program.uses_envelope() => json,
            _ => {
                self.envelope = None;
                return;
            }
        };
        if self.envelope.as_ref().is_none_or(|(latest, _)| *latest != json) {
            let json = self.batch_arena.keep(json);
            self.envelope = Some((json, parse_record(json, Keys::MayRepeat, self.batch_arena)));
        }
    }

    /// The context for one record. The caller must then parse the record into it.
    #[inline]
    fn context<'a>(&'a self, input: &'a RecordInput<'a>) -> Context<'a> {
        Context {
            program: self.program,
            arena: self.record_arena,
            caches: self.caches,
            input,
            record: Value::Null,
            envelope: self.envelope.as_ref().map(|(_, value)| value),
            prebuilt: &self.prebuilt,
            loops: RefCell::default(),
            ambiguous_numbers: RefCell::default(),
            trace: None,
            latest_label: Cell::new(0),
            error_place: Cell::new(0),
        }
    }

    #[inline]
    fn evaluate<'a>(
        context: &mut Context<'a>,
        mut take: impl FnMut(&Value<'a>, MarksOfText<'_>) -> Flow<'a>,
    ) -> Ending {
        let Context { input, arena, program, .. } = *context;
        parse_record_into(input.padded_json, input.keys, arena, &mut context.record);
        let context = &*context;
        let marks_of = |text: &str| context.marks_of(text);
        let mut take = |value: &Value<'a>| take(value, &marks_of);
        let main = &program.plan.main;
        let flow = if main.is_single {
            context.with_result(main, &context.record, &Scope::root(), take)
        } else {
            context.each(main, context.record.clone(), &Scope::root(), &mut |value| take(&value))
        };
        match flow {
            Err(Stop::Error(error) | Stop::HaltWithError(error)) => {
                Ending::Raised { message: message_of(&error), at: context.error_place.get() }
            }
            _ => Ending::Done,
        }
    }

    /// Runs a record that has failed again, to see which of its fields have led to that.
    #[cold]
    fn fields_behind(&mut self, message: &str, input: &RecordInput<'_>) -> Vec<String> {
        let fields = budget::run(self.metering, || {
            let mut context = Context { trace: Some(RefCell::default()), ..self.context(input) };
            Self::evaluate(&mut context, |_, _| Ok(()));
            context.trace.as_ref().map(|trace| trace.borrow().fields_behind(message, input.json()))
        });
        self.record_arena.reset();
        fields.ok().flatten().unwrap_or_default()
    }

    fn overrun_error(&self, overrun: Overrun) -> RunError {
        match overrun {
            Overrun::Time => RunError::OutOfTime(self.budget.time),
            Overrun::Memory => RunError::OutOfMemory(self.budget.memory),
            Overrun::Stack => RunError::TooDeep,
            Overrun::Stopped => RunError::Stopped,
        }
    }
}

/// The text of a raised error, at a length that a message can show.
fn message_of(error: &Value<'_>) -> String {
    let text = error.as_text().map_or_else(|| error.json_prefix(1 << 16), String::from);
    let len = text.chars().count();
    if len <= MAX_MESSAGE_LEN {
        return text;
    }
    let head: String = text.chars().take(MESSAGE_HEAD_LEN).collect();
    let tail: String = text.chars().skip(len - MESSAGE_TAIL_LEN).collect();
    format!("{head}…{tail}")
}
