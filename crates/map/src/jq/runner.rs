//! Runs a compiled mapping on one record after another.

use std::cell::RefCell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;

use bytes::Bytes;
use jaq_core::{Ctx, Vars};
use jaq_json::{Map, Val};
use recordmill_core::JsonBuffer;
use recordmill_core::decimal::DecimalMarks;
use recordmill_definitions::schema::LoopFinder;

use super::context::{Aborted, JaqTypes, RunContext, stack_address};
use super::error::RunError;
use super::json_reader::ValueReader;
use super::json_writer::{message_of, write_json};
use super::loops::Loops;
use super::program::Program;
use super::values;

/// What a mapping knows besides its record.
#[derive(Default)]
pub struct RecordVariables<'a> {
    pub index: u64,
    pub records: u64,
    pub input: &'a str,
    /// The JSON of `$envelope`. If it is absent, the record's own `envelope` member is used.
    pub envelope: Option<&'a str>,
    /// How `dec` reads a lone separator before three digits in the input's text.
    pub marks: DecimalMarks,
}

/// Runs a program on one thread, and keeps that thread's caches.
pub struct Runner {
    program: Arc<Program>,
    reader: ValueReader,
    /// Many records in a row share their envelope, so it is parsed only when it changes.
    latest_envelope: Option<ParsedEnvelope>,
    loops: RefCell<Loops>,
}

struct ParsedEnvelope {
    json: String,
    value: Val,
}

impl Runner {
    pub fn new(program: Arc<Program>) -> Self {
        let finder =
            program.edi_schemas.clone().map(|schemas| LoopFinder::new(schemas, program.max_depth));
        let loops = RefCell::new(Loops::new(finder, program.max_depth));
        Self { program, reader: ValueReader::default(), latest_envelope: None, loops }
    }

    /// Adds each value that the mapping yields to `out`, and the offset of its end to `ends`. After
    /// an error, both may hold a part of the results.
    ///
    /// It must be called inside [`with_stack`](super::with_stack).
    pub fn run(
        &mut self,
        record: &[u8],
        variables: &RecordVariables<'_>,
        out: &mut JsonBuffer,
        ends: &mut Vec<usize>,
    ) -> Result<(), RunError> {
        let evaluate = AssertUnwindSafe(|| self.evaluate(record, variables, out, ends));
        match panic::catch_unwind(evaluate) {
            Ok(result) => result,
            Err(payload) if payload.is::<Aborted>() => Err(RunError::TooMuchRecursion),
            Err(_) => Err(RunError::Panicked),
        }
    }

    fn evaluate(
        &mut self,
        record: &[u8],
        variables: &RecordVariables<'_>,
        out: &mut JsonBuffer,
        ends: &mut Vec<usize>,
    ) -> Result<(), RunError> {
        self.loops.get_mut().forget_record();
        let record_json = Bytes::copy_from_slice(record);
        let record = self.reader.read(&record_json);
        let built_in_values = [
            Val::from(variables.index as usize),
            Val::from(variables.records as usize),
            self.envelope_of(&record, variables.envelope),
            values::text(variables.input.as_bytes()),
        ];
        let program = &*self.program;
        let parameter_values =
            program.data.parameter_values.iter().map(|value| values::text(value.as_bytes()));
        let globals = Vars::new(built_in_values.into_iter().chain(parameter_values));
        let context = RunContext {
            program: &program.data,
            lut: &program.filter.lut,
            is_interrupted: &program.is_interrupted,
            stack_base: stack_address(),
            record: record.clone(),
            record_json,
            envelope_json: variables.envelope.unwrap_or_default(),
            marks: variables.marks,
            loops: &self.loops,
        };

        let start = out.len();
        for result in program.filter.id.run((Ctx::<JaqTypes>::new(&context, globals), record)) {
            match result.map_err(|exception| exception.get_err()) {
                Ok(value) => write_json(&value, program.max_depth, out)?,
                Err(Ok(error)) => return Err(RunError::Raised(message_of(&error.into_val()))),
                Err(Err(exception)) => {
                    return match exception.get_halt() {
                        Ok(0) => Ok(()),
                        _ => Err(RunError::Halted),
                    };
                }
            }
            ends.push(out.len());
            if out.len() - start > program.max_output_len {
                return Err(RunError::OutputTooLong);
            }
        }
        Ok(())
    }

    /// The value of `$envelope`.
    fn envelope_of(&mut self, record: &Val, separate_json: Option<&str>) -> Val {
        if !self.program.uses_envelope {
            return Val::Null;
        }
        let Some(json) = separate_json else {
            let envelope = values::member(record, "envelope").cloned();
            return envelope.unwrap_or_else(|| Val::obj(Map::default()));
        };
        // The old value goes first, so that the reader can reuse its objects.
        self.latest_envelope.take_if(|latest| latest.json != json);
        let latest = self.latest_envelope.get_or_insert_with(|| ParsedEnvelope {
            json: json.into(),
            value: self.reader.read(&Bytes::copy_from_slice(json.as_bytes())),
        });
        latest.value.clone()
    }
}
