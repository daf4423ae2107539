//! What our jq functions can see during a run, and how a run is stopped from outside.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::panic;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use bytes::Bytes;
use jaq_core::data::HasLut;
use jaq_core::{DataT, Lut};
use jaq_json::Val;
use recordmill_core::decimal::DecimalMarks;
use recordmill_definitions::idoc::IdocDefinitions;

use super::loops::Loops;
use super::shortcuts::FieldTest;
use super::table::LookupTable;

/// A mapping that uses more stack than this fails.
const USABLE_STACK: usize = 64 << 20;

/// Runs `task` on a stack that any mapping fits. What lies beyond the usable part is for unwinding.
pub fn with_stack<T>(task: impl FnOnce() -> T) -> T {
    stacker::grow(4 * USABLE_STACK, task)
}

/// Tells jaq which types our values and our context have.
pub struct JaqTypes;

impl DataT for JaqTypes {
    type V<'a> = Val;
    type Data<'a> = &'a RunContext<'a>;
}

/// The parts of a program that its functions read.
pub struct ProgramData {
    /// The mapping as the user wrote it.
    pub code: String,
    pub parameter_values: Vec<String>,
    pub tables: BTreeMap<String, LookupTable>,
    /// The tests that shortcuts have replaced, by their number.
    pub field_tests: Vec<FieldTest>,
    pub idoc_definitions: Option<Arc<IdocDefinitions>>,
}

impl ProgramData {
    /// Whether `text` is a string literal of the mapping, or one of its parameters.
    pub fn has_literal(&self, text: &[u8]) -> bool {
        self.parameter_values.iter().any(|value| value.as_bytes() == text)
            || self.code.contains(&format!("\"{}\"", String::from_utf8_lossy(text)))
    }
}

/// One run of a program on one record.
pub struct RunContext<'a> {
    pub program: &'a ProgramData,
    /// jaq's table of compiled terms.
    pub lut: &'a Lut<JaqTypes>,
    pub is_interrupted: &'a AtomicBool,
    /// The [`stack_address`] at the start of the run.
    pub stack_base: usize,
    pub record: Val,
    pub record_json: Bytes,
    /// Empty unless the envelope stands apart from the record.
    pub envelope_json: &'a str,
    pub marks: DecimalMarks,
    pub loops: &'a RefCell<Loops>,
}

/// The payload with which a run unwinds when it recurses too deeply or is interrupted.
pub struct Aborted;

/// Roughly where the top of the stack is.
#[inline(always)]
pub fn stack_address() -> usize {
    let local = 0u8;
    (&raw const local).addr()
}

impl<'a> HasLut<'a, JaqTypes> for &'a RunContext<'a> {
    /// jaq calls this at each step and offers no other way to stop it, so the limits are checked
    /// here. `resume_unwind` leaves jaq without printing a panic message.
    #[inline(always)]
    fn lut(&self) -> &'a Lut<JaqTypes> {
        if self.stack_base.abs_diff(stack_address()) > USABLE_STACK
            || self.is_interrupted.load(Ordering::Relaxed)
        {
            panic::resume_unwind(Box::new(Aborted));
        }
        self.lut
    }
}
