//! The instructions that a framer leaves for decoders, and the parallel half of a document type.
//!
//! A framer adds steps to a [`Plan`]: a record begins, a [`Unit`] of input stands here, the record
//! ends. Later, on any thread, [`Plan::execute`] replays those steps onto a [`Tape`], and has a
//! [`Decoder`] turn each unit into record text.
//!
//! Offsets are into the batch's input. They are stored in 32 bits to keep a step small.

use std::sync::Arc;
use std::{mem, ptr, slice, vec};

use recordmill_store::Spool;

use crate::Span;
use crate::charset::Charset;
use crate::code::{Code, Levels};
use crate::fault::{FaultPlace, Faults};
use crate::json::JsonBuffer;
use crate::source_envelope::SourceEnvelope;
use crate::tape::{EventKind, Landmark, ServiceSegment, Tape};

/// Turns units of input into record text. Several threads call one decoder at once, each for a
/// batch of its own.
pub trait Decoder: Send + Sync {
    /// Adds the text of each unit that [`Steps::next_unit`] gives, until that gives none. Faults
    /// go to `tape.faults`, and belong to the record that the unit stands in.
    fn decode(&self, steps: &mut Steps<'_>, tape: &mut Tape);
}

/// A piece of input that can be decoded without any other, such as a row or a segment.
#[derive(Clone, Copy)]
pub struct Unit {
    start: u32,
    end: u32,
    /// `kind` and `number` pass from a framer to its decoder, and mean what those two agree on.
    pub kind: u32,
    pub number: u32,
}

impl Unit {
    #[inline(always)]
    pub fn new(span: Span, kind: u32) -> Self {
        Self { start: span.start as u32, end: span.end as u32, kind, number: 0 }
    }

    pub fn numbered(self, number: u64) -> Self {
        Self { number: number.try_into().unwrap_or(u32::MAX), ..self }
    }

    #[inline(always)]
    pub fn extend_to(&mut self, end: usize) {
        self.end = end as u32;
    }

    #[inline(always)]
    pub fn span(self) -> Span {
        self.start as usize..self.end as usize
    }
}

#[derive(Clone, Copy)]
struct PlanStep {
    /// The plan's own text up to here is copied before the action.
    text_end: u32,
    action: StepAction,
}

#[derive(Clone, Copy)]
enum StepAction {
    BeginRecord(u32),
    EndRecord(u32),
    Unit(Unit),
    /// A whole record of one unit.
    Record(Unit),
    /// The next of `Plan::rare_actions`.
    Rare,
}

/// Actions that own data. They are kept apart so that the common steps stay small and `Copy`.
enum RareAction {
    SwitchDecoder(Arc<dyn Decoder>),
    Event(EventKind),
}

/// What to make of one batch of input: where records begin and end, which units stand in them,
/// and the text between the units. A record may begin in one plan and end in a later one.
pub struct Plan {
    /// Record text that the framer writes itself. It stands before the next step.
    pub text: JsonBuffer,
    /// Each fault belongs to the record that is open when it is raised.
    pub faults: Faults,
    /// Details of the units, such as the definition of each segment. The decoders take them in order.
    pub notes: Vec<Unit>,
    steps: Vec<PlanStep>,
    rare_actions: Vec<RareAction>,
    decoder: Option<Arc<dyn Decoder>>,
    /// Bytes that decoders will write beyond a small multiple of their input.
    expected_output: usize,
    /// The profile's `limits.value_size`.
    value_size: usize,
    /// The offset from which the framer should begin nothing more. See [`Self::end_at`].
    end: usize,
    starts_in_record: bool,
    in_record: bool,
    is_stopped: bool,
}

impl Plan {
    /// The estimated memory at which a plan is full.
    const MAX_SIZE: usize = 1 << 20;
    /// The memory that a step is estimated to cost, and that a fault or other event is.
    const STEP_SIZE: usize = 32;
    const EVENT_SIZE: usize = 128;

    pub fn new(levels: Levels, value_size: usize) -> Self {
        Self {
            text: JsonBuffer::default(),
            faults: Faults::new(levels),
            notes: Vec::new(),
            steps: Vec::new(),
            rare_actions: Vec::new(),
            decoder: None,
            expected_output: 0,
            value_size,
            end: usize::MAX,
            starts_in_record: false,
            in_record: false,
            is_stopped: false,
        }
    }

    /// Empties the plan for the next batch. `in_record` is [`Self::in_record`] of the plan before.
    pub fn reset(&mut self, in_record: bool) {
        self.text.reset(2 * Self::MAX_SIZE);
        self.faults.reset();
        self.notes.clear();
        self.steps.clear();
        self.rare_actions.clear();
        self.decoder = None;
        self.expected_output = 0;
        self.end = usize::MAX;
        self.starts_in_record = in_record;
        self.in_record = in_record;
        self.is_stopped = false;
    }

    /// Asks the framer to begin no segment, row or IDoc at this offset or after it.
    pub fn end_at(&mut self, offset: usize) {
        self.end = offset;
    }

    #[inline(always)]
    pub fn wanted_end(&self) -> usize {
        self.end
    }

    /// Chooses the decoder of the units that follow. Each plan starts without one.
    pub fn use_decoder<D: Decoder + 'static>(&mut self, decoder: &Arc<D>) {
        let is_current =
            self.decoder.as_ref().is_some_and(|current| ptr::addr_eq(&**current, &**decoder));
        if !is_current {
            self.decoder = Some(decoder.clone());
            self.push_rare(RareAction::SwitchDecoder(decoder.clone()));
        }
    }

    /// Begins a record at this offset.
    #[inline(always)]
    pub fn begin(&mut self, at: usize) {
        debug_assert!(!self.in_record);
        self.push(StepAction::BeginRecord(at as u32));
        self.in_record = true;
    }

    /// Ends the open record at this offset.
    #[inline(always)]
    pub fn end(&mut self, at: usize) {
        debug_assert!(self.in_record);
        self.push(StepAction::EndRecord(at as u32));
        self.in_record = false;
    }

    #[inline(always)]
    pub fn unit(&mut self, unit: Unit) {
        self.push(StepAction::Unit(unit));
    }

    /// The unit that was added last, unless any text, fault or other step has come after it.
    #[inline(always)]
    pub fn last_unit_mut(&mut self) -> Option<&mut Unit> {
        let PlanStep { text_end, action: StepAction::Unit(unit) } = self.steps.last_mut()? else {
            return None;
        };
        let is_last = *text_end as usize == self.text.len() && self.faults.pending.is_empty();
        is_last.then_some(unit)
    }

    /// Adds a whole record that is one unit.
    #[inline(always)]
    pub fn record(&mut self, unit: Unit) {
        self.push(StepAction::Record(unit));
    }

    /// Rejects the open record for a fault that was raised outside it.
    pub fn reject(&mut self) {
        self.push_event(EventKind::Reject);
    }

    /// Asks for each level of the open record to be moved under its parent, once it has ended.
    pub fn relink(&mut self) {
        self.push_event(EventKind::Relink);
    }

    /// Adds record text that is too long for [`Self::text`].
    pub fn splice(&mut self, text: Spool) {
        self.push_event(EventKind::Splice(Box::new(text)));
    }

    /// Sets the envelope of the records from here on: what precedes them, as a JSON object.
    pub fn set_envelope(&mut self, envelope: &JsonBuffer) {
        self.expect_output(envelope.len());
        let text = String::from_utf8_lossy(envelope.as_bytes());
        self.push_event(EventKind::Envelope(text.into()));
    }

    /// Sets the source text around the records from here on. Only runs that keep each record's
    /// source need it.
    pub fn set_source_envelope(&mut self, source_envelope: SourceEnvelope) {
        if let Some(innermost) = source_envelope.last() {
            self.expect_output(innermost.opening.len());
        }
        self.push_event(EventKind::SourceEnvelope(source_envelope));
    }

    /// Passes an EDI header or trailer on, for the acknowledgement.
    pub fn add_service_segment(&mut self, segment: ServiceSegment) {
        self.push_event(EventKind::Service(Box::new(segment)));
    }

    pub fn add_landmark(&mut self, landmark: Landmark) {
        self.push_event(EventKind::Landmark(Box::new(landmark)));
    }

    /// Notes that an interchange begins.
    pub fn begin_interchange(&mut self) {
        self.push_event(EventKind::Interchange);
    }

    /// Notes that a decoder will write `bytes` that are not in its input, such as keys.
    #[inline(always)]
    pub fn expect_output(&mut self, bytes: usize) {
        self.expected_output += bytes;
    }

    /// Whether the batch would take more than its share of memory if it grew further.
    #[inline(always)]
    pub fn is_full(&self) -> bool {
        let events = self.rare_actions.len() + self.faults.pending.len();
        let size = self.text.len()
            + self.expected_output
            + Self::STEP_SIZE * self.steps.len()
            + Self::EVENT_SIZE * events;
        size >= Self::MAX_SIZE
    }

    /// Gives up the input, after a fault that says why. An open record is rejected.
    pub fn stop(&mut self) {
        self.is_stopped = true;
    }

    /// Raises a fault and stops if `span` is longer than `limits.value_size`, and returns whether
    /// it did. The span is a line, segment or token, or as much of one as has been read. `subject`
    /// begins the message, as in "a line is".
    #[inline(always)]
    pub fn stop_if_too_long(&mut self, subject: &str, span: Span) -> bool {
        let is_too_long = span.end - span.start > self.value_size;
        if is_too_long {
            self.faults.raise_limit(Code::LimitValueSize, &span, subject, self.value_size);
            self.stop();
        }
        is_too_long
    }

    /// How many records end in this plan.
    pub fn ended_records(&self) -> u64 {
        let ends_record = |step: &&PlanStep| {
            matches!(step.action, StepAction::EndRecord(_) | StepAction::Record(_))
        };
        self.steps.iter().filter(ends_record).count() as u64
    }

    pub fn units(&self) -> impl Iterator<Item = Unit> {
        self.steps.iter().filter_map(|step| match step.action {
            StepAction::Unit(unit) | StepAction::Record(unit) => Some(unit),
            StepAction::BeginRecord(_) | StepAction::EndRecord(_) | StepAction::Rare => None,
        })
    }

    pub fn value_size(&self) -> usize {
        self.value_size
    }

    #[inline(always)]
    pub fn in_record(&self) -> bool {
        self.in_record
    }

    #[inline(always)]
    pub fn is_stopped(&self) -> bool {
        self.is_stopped
    }

    /// Fills `tape` from the first `len` bytes of `padded_input`, which are those that were framed.
    ///
    /// With a `charset`, the input should be UTF-8 that was decoded from that set. Each byte that
    /// is not then becomes a fault of the record that it stands in.
    pub fn execute(
        &mut self,
        padded_input: &[u8],
        len: usize,
        charset: Option<Charset>,
        tape: &mut Tape,
    ) {
        let input = &padded_input[..len];
        self.flush_faults();
        tape.reset(self.starts_in_record);
        tape.faults.marker = self.faults.marker.clone();
        let first_malformed = if charset.is_some() { find_malformed(input, 0) } else { None };
        tape.has_malformed_input = first_malformed.is_some();
        let mut steps = Steps {
            input,
            padded_input,
            charset: charset.unwrap_or(Charset::Utf8),
            notes: &self.notes,
            steps: self.steps.iter(),
            rare_actions: self.rare_actions.drain(..),
            text: self.text.as_bytes(),
            text_copied: 0,
            next_malformed: first_malformed.unwrap_or(usize::MAX),
            pending_record_end: None,
            next_decoder: None,
        };
        // This takes the steps up to the choice of the first decoder.
        let early_unit = steps.next_unit(tape);
        debug_assert!(early_unit.is_none(), "a unit was planned before any decoder");
        while let Some(decoder) = steps.next_decoder.take() {
            decoder.decode(&mut steps, tape);
        }
        tape.text.raw(&steps.text[steps.text_copied..]);
        steps.check_utf8_up_to(input.len(), tape);
        tape.flush();
    }

    #[inline(always)]
    fn push(&mut self, action: StepAction) {
        if !self.faults.pending.is_empty() {
            self.flush_faults();
        }
        self.steps.push(PlanStep { text_end: self.text.len() as u32, action });
    }

    fn push_rare(&mut self, action: RareAction) {
        self.push(StepAction::Rare);
        self.rare_actions.push(action);
    }

    fn push_event(&mut self, event: EventKind) {
        self.push_rare(RareAction::Event(event));
    }

    /// Makes steps of the faults raised since the last step, which ties them to the open record.
    #[cold]
    fn flush_faults(&mut self) {
        for fault in mem::take(&mut self.faults.pending) {
            self.push_event(EventKind::Fault(fault));
        }
    }
}

/// A decoder's view of a plan that is being executed.
pub struct Steps<'a> {
    pub input: &'a [u8],
    /// The input and what follows it, for a [`PaddedUnit`](crate::PaddedUnit).
    pub padded_input: &'a [u8],
    /// The character set that the input was decoded from.
    pub charset: Charset,
    /// The [notes](Plan::notes) that no decoder has taken yet.
    pub notes: &'a [Unit],
    steps: slice::Iter<'a, PlanStep>,
    rare_actions: vec::Drain<'a, RareAction>,
    /// The plan's own text, and how much of it is on the tape.
    text: &'a [u8],
    text_copied: usize,
    /// The offset of the next byte that is not UTF-8, or `usize::MAX`.
    next_malformed: usize,
    /// Set while the decoder works on a unit that is a whole record.
    pending_record_end: Option<usize>,
    next_decoder: Option<Arc<dyn Decoder>>,
}

impl Steps<'_> {
    /// Takes the steps up to the next unit. It gives `None` at the plan's end, and where another
    /// decoder takes over.
    #[inline(always)]
    pub fn next_unit(&mut self, tape: &mut Tape) -> Option<Unit> {
        if let Some(end) = self.pending_record_end.take() {
            tape.end_record(end);
        }
        loop {
            let PlanStep { text_end, action } = *self.steps.next()?;
            let text_end = text_end as usize;
            if text_end > self.text_copied {
                tape.text.copy(self.text, self.text_copied..text_end);
                self.text_copied = text_end;
            }
            match action {
                StepAction::BeginRecord(at) => {
                    self.check_utf8_up_to(at as usize, tape);
                    tape.begin_record(at as usize);
                }
                StepAction::EndRecord(at) => {
                    self.check_utf8_up_to(at as usize, tape);
                    tape.end_record(at as usize);
                }
                StepAction::Unit(unit) => {
                    self.check_utf8_up_to(unit.end as usize, tape);
                    return Some(unit);
                }
                StepAction::Record(unit) => {
                    self.check_utf8_up_to(unit.start as usize, tape);
                    tape.begin_record(unit.start as usize);
                    self.check_utf8_up_to(unit.end as usize, tape);
                    self.pending_record_end = Some(unit.end as usize);
                    return Some(unit);
                }
                StepAction::Rare => match self.rare_actions.next()? {
                    RareAction::Event(event) => tape.add_event(event),
                    RareAction::SwitchDecoder(decoder) => {
                        self.next_decoder = Some(decoder);
                        return None;
                    }
                },
            }
        }
    }

    /// Raises a fault for each malformed byte before `end` that has none yet.
    #[inline(always)]
    fn check_utf8_up_to(&mut self, end: usize, tape: &mut Tape) {
        while self.next_malformed < end {
            self.raise_malformed(tape);
        }
    }

    #[cold]
    fn raise_malformed(&mut self, tape: &mut Tape) {
        let at = self.next_malformed;
        let place = FaultPlace::within(&(0..self.input.len()), at);
        tape.faults.raise(Code::EncodingInvalid, place, || match self.charset {
            Charset::Utf8 => format!("the byte 0x{:02X} is not UTF-8", self.input[at]),
            other => format!("the text here is not {}", other.name()),
        });
        self.next_malformed = find_malformed(self.input, at + 1).unwrap_or(usize::MAX);
    }
}

/// The offset of the first byte from `from` on that is not UTF-8.
fn find_malformed(input: &[u8], from: usize) -> Option<usize> {
    let error = simdutf8::compat::from_utf8(&input[from..]).err()?;
    Some(from + error.valid_up_to())
}
