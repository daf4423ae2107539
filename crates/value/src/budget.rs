//! Meters the time, memory and stack that one record's mapping takes on this thread.
//!
//! Past a limit, the work is left by unwinding up to [`run`]. So the functions that build and
//! compare values need no error path, and a mapping's own `try` cannot catch it. Outside [`run`],
//! nothing is limited.

use std::cell::{Cell, RefCell};
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

/// A step takes a few nanoseconds. The clock and the stop flag are read after this many.
const STEPS_PER_CHECK: isize = 1 << 14;
/// Filling or scanning this many bytes counts as a step.
const BYTES_PER_STEP: usize = 16;
/// A longer time between two checks means that the process was suspended, and does not count.
const MAX_TIME_PER_CHECK: Duration = Duration::from_secs(2);
/// What unwinding, and library code that makes no checks, may need of the stack.
const STACK_RESERVE: usize = 2 << 20;
/// Only one thread at a time goes past this much memory, so that the process needs one budget and
/// not one for each thread.
const MAX_PARALLEL_MEMORY: usize = 32 << 20;

static LARGE_RECORD_LOCK: Mutex<()> = Mutex::new(());

/// What one record may take.
#[derive(Clone)]
pub struct Budget {
    pub time: Duration,
    pub memory: usize,
    /// Once this is set, the work ends at its next check.
    pub stop: Arc<AtomicBool>,
}

/// Why work has been cut short.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Overrun {
    Time,
    Memory,
    Stack,
    Stopped,
}

/// The counters that the hot paths touch. They have no destructor, which keeps access cheap.
struct Meter {
    steps_left: Cell<isize>,
    memory: Cell<usize>,
    /// The memory past which [`check_memory`] must be asked.
    memory_threshold: Cell<usize>,
    /// The stack grows down, and must stay above this address.
    stack_floor: Cell<usize>,
    /// Whether the present record has changed the thread's [`SlowState`].
    has_slow_state: Cell<bool>,
}

/// The part of the thread's state that only the checks of long or large records touch.
struct SlowState {
    budget: Budget,
    latest_check: Option<Instant>,
    time_spent: Duration,
    /// Held from when the record goes past [`MAX_PARALLEL_MEMORY`] until it ends.
    large_record_lock: Option<MutexGuard<'static, ()>>,
}

thread_local! {
    static METER: Meter = const {
        Meter {
            steps_left: Cell::new(isize::MAX),
            memory: Cell::new(0),
            memory_threshold: Cell::new(usize::MAX),
            stack_floor: Cell::new(0),
            has_slow_state: Cell::new(false),
        }
    };
    static SLOW_STATE: RefCell<Option<SlowState>> = const { RefCell::new(None) };
}

/// Proves that a budget is set for this thread, and holds what each record starts with.
pub struct Metering {
    memory_threshold: usize,
    stack_floor: usize,
}

/// Sets the budget for the records that `work` passes to [`run`].
pub fn with_budget<T>(budget: &Budget, work: impl FnOnce(&Metering) -> T) -> T {
    let usable_stack = stacker::remaining_stack().unwrap_or(2 * STACK_RESERVE);
    let metering = Metering {
        memory_threshold: budget.memory.min(MAX_PARALLEL_MEMORY),
        stack_floor: stack_address().saturating_sub(usable_stack.saturating_sub(STACK_RESERVE)),
    };
    let budget = budget.clone();
    SLOW_STATE.set(Some(SlowState {
        budget,
        latest_check: None,
        time_spent: Duration::ZERO,
        large_record_lock: None,
    }));
    let result = work(&metering);
    SLOW_STATE.set(None);
    result
}

/// Does one record's work within the budget.
#[inline]
pub fn run<T>(metering: &Metering, work: impl FnOnce() -> T) -> Result<T, Overrun> {
    start_meter(STEPS_PER_CHECK, metering.memory_threshold, metering.stack_floor);
    let outcome = panic::catch_unwind(AssertUnwindSafe(work));
    start_meter(isize::MAX, usize::MAX, 0);
    if METER.with(|meter| meter.has_slow_state.replace(false)) {
        reset_slow_state();
    }
    outcome.map_err(|payload| match payload.downcast::<Overrun>() {
        Ok(overrun) => *overrun,
        Err(other) => panic::resume_unwind(other),
    })
}

#[inline(always)]
fn start_meter(steps: isize, memory_threshold: usize, stack_floor: usize) {
    METER.with(|meter| {
        meter.steps_left.set(steps);
        meter.memory.set(0);
        meter.memory_threshold.set(memory_threshold);
        meter.stack_floor.set(stack_floor);
    });
}

#[cold]
fn reset_slow_state() {
    SLOW_STATE.with_borrow_mut(|state| {
        if let Some(state) = state {
            state.latest_check = None;
            state.time_spent = Duration::ZERO;
            state.large_record_lock = None;
        }
    });
}

/// Counts steps of work. Every loop whose length a mapping decides must call it.
#[inline(always)]
pub fn spend(steps: usize) {
    let steps_left = METER.with(|meter| {
        meter.steps_left.set(meter.steps_left.get().saturating_sub_unsigned(steps));
        meter.steps_left.get()
    });
    if steps_left < 0 {
        check_time();
    }
}

/// Counts the work of scanning or copying text.
#[inline(always)]
pub fn spend_on_bytes(len: usize) {
    spend(1 + len / BYTES_PER_STEP);
}

/// Counts a step that recurses. Every recursion whose depth a mapping decides must call it.
#[inline(always)]
pub fn descend() {
    if stack_address() < METER.with(|meter| meter.stack_floor.get()) {
        abort(Overrun::Stack);
    }
    spend(1);
}

/// Counts memory that stays in use until the record ends.
#[inline(always)]
pub fn allocate(bytes: usize) {
    let (memory, mark) = METER.with(|meter| {
        meter.memory.set(meter.memory.get().saturating_add(bytes));
        (meter.memory.get(), meter.memory_threshold.get())
    });
    if memory > mark {
        check_memory(memory);
    }
}

/// Ends the work unless a buffer of this size fits the budget. The buffer is not counted.
#[inline]
pub fn check_room(bytes: usize) {
    allocate(bytes);
    release(bytes);
}

#[inline(always)]
fn release(bytes: usize) {
    METER.with(|meter| meter.memory.set(meter.memory.get().saturating_sub(bytes)));
}

/// An amount of memory that counts against the budget until this is dropped.
#[derive(Default)]
pub struct Charge(usize);

impl Charge {
    #[inline]
    pub fn new(bytes: usize) -> Self {
        let mut charge = Self(0);
        charge.set(bytes);
        charge
    }

    /// Must be called before the memory is allocated.
    #[inline]
    pub fn set(&mut self, bytes: usize) {
        release(self.0);
        self.0 = bytes;
        allocate(bytes);
        spend_on_bytes(bytes);
    }
}

impl Drop for Charge {
    #[inline]
    fn drop(&mut self) {
        release(self.0);
    }
}

#[cold]
fn check_time() {
    METER.with(|meter| meter.steps_left.set(STEPS_PER_CHECK));
    check(|state| {
        let now = Instant::now();
        if let Some(latest) = state.latest_check.replace(now) {
            state.time_spent += (now - latest).min(MAX_TIME_PER_CHECK);
        }
        if state.budget.stop.load(Ordering::Relaxed) {
            return Err(Overrun::Stopped);
        }
        if state.time_spent > state.budget.time { Err(Overrun::Time) } else { Ok(()) }
    });
}

#[cold]
fn check_memory(memory: usize) {
    check(|state| {
        if memory > state.budget.memory {
            return Err(Overrun::Memory);
        }
        state.large_record_lock =
            Some(LARGE_RECORD_LOCK.lock().unwrap_or_else(PoisonError::into_inner));
        // The wait for another thread is not this record's time.
        state.latest_check = None;
        METER.with(|meter| meter.memory_threshold.set(state.budget.memory));
        Ok(())
    });
}

fn check(test: impl FnOnce(&mut SlowState) -> Result<(), Overrun>) {
    METER.with(|meter| meter.has_slow_state.set(true));
    if let Some(Err(overrun)) = SLOW_STATE.with_borrow_mut(|state| state.as_mut().map(test)) {
        abort(overrun);
    }
}

/// `resume_unwind` prints no panic message.
#[cold]
fn abort(overrun: Overrun) -> ! {
    panic::resume_unwind(Box::new(overrun))
}

/// Roughly where the top of the stack is.
#[inline(always)]
fn stack_address() -> usize {
    let local = 0u8;
    (&raw const local).addr()
}
