//! The contract between a document type and the engine.

use std::mem;
use std::sync::Arc;

use recordmill_store::Spool;

use crate::tape::EventKind;
use crate::{Charset, Code, Faults, InputFacts, JsonBuffer, Levels, SourceEnvelope, Span, Tape};

/// The serial half of a document type. It holds all state that passes from one part of the input
/// to the next, and does no I/O.
pub trait Framer: Send {
    /// Plans as much of `window` as it can, and returns how many bytes that was. The rest comes
    /// again at the start of the next window, with more behind it.
    ///
    /// The records and faults must not depend on where windows end. A framer should return once
    /// the plan [is full](Plan::is_full). When it returns the whole of the last window, it must
    /// have ended its last record; it is not called again after that, or after [`Plan::stop`].
    fn frame(&mut self, window: Window<'_>, plan: &mut Plan) -> usize;

    /// Called once, after the last window.
    fn facts(&mut self) -> InputFacts;

    /// All that a new framer of the same input needs to go on from here, if that can be told.
    fn save(&self) -> Option<FramerState> {
        None
    }

    /// Goes on from what [`Framer::save`] gave. What this adds to `plan` is thrown away.
    fn restore(&mut self, _saved: FramerState, _plan: &mut Plan) -> Option<()> {
        None
    }

    /// What parts a table's cells.
    fn delimiter(&self) -> Option<char> {
        None
    }

    /// What a user should know besides the fault when a record is rejected.
    fn rejection_note(&self) -> Option<&'static str> {
        None
    }
}

/// A framer's state. Journals hold it, so one of another shape must fail to load.
#[derive(Clone, serde::Serialize, serde::Deserialize)]
pub struct FramerState(String);

impl FramerState {
    pub fn of(state: impl serde::Serialize) -> Option<Self> {
        serde_json::to_string(&state).ok().map(Self)
    }

    pub fn load<T: serde::de::DeserializeOwned>(&self) -> Option<T> {
        serde_json::from_str(&self.0).ok()
    }
}

/// The parallel half of a document type: it turns units of input into record text.
pub trait Decoder: Send + Sync {
    /// Adds the text of each unit that [`Steps::next_unit`] gives, until that gives none.
    fn decode(&self, steps: &mut Steps<'_>, tape: &mut Tape);
}

/// The input that a framer has not yet consumed.
#[derive(Clone, Copy)]
pub struct Window<'a> {
    /// UTF-8 that has not been verified, or the input's own bytes for a type that asked for them.
    pub bytes: &'a [u8],
    /// Whether the input ends here.
    pub last: bool,
    /// What the bytes were decoded from.
    pub charset: Charset,
}

/// A piece of input that can be decoded without any other.
#[derive(Clone, Copy)]
pub struct Unit {
    start: u32,
    end: u32,
    /// Two notes from the framer to its decoder.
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
    pub fn span(self) -> Span {
        self.start as usize..self.end as usize
    }
}

#[derive(Clone, Copy)]
struct Step {
    /// The plan's own text up to here comes before the action.
    text_end: u32,
    action: Action,
}

#[derive(Clone, Copy)]
enum Action {
    Begin(u32),
    End(u32),
    Unit(Unit),
    /// A record of one unit.
    Record(Unit),
    /// Take the next of `Plan::rare`.
    Rare,
}

enum Rare {
    Decoder(Arc<dyn Decoder>),
    Happening(EventKind),
}

/// What to make of one batch of input: where records begin and end, which units stand in them,
/// and the text between the units. A record may begin in one plan and end in a later one.
pub struct Plan {
    /// Record text that the framer writes itself. It stands before the next step.
    pub text: JsonBuffer,
    /// They belong to the record that is open when they are raised.
    pub faults: Faults,
    /// Further notes to the decoders, which take them in order.
    pub notes: Vec<u32>,
    steps: Vec<Step>,
    rare: Vec<Rare>,
    decoder: Option<Arc<dyn Decoder>>,
    /// Text that decoders will add beyond a small multiple of their input.
    weight: usize,
    value_size: usize,
    continues: bool,
    in_record: bool,
    stopped: bool,
}

impl Plan {
    const FULL: usize = 1 << 20;

    pub fn new(levels: Levels, value_size: usize) -> Self {
        Self {
            text: JsonBuffer::default(),
            faults: Faults::new(levels),
            notes: Vec::new(),
            steps: Vec::new(),
            rare: Vec::new(),
            decoder: None,
            weight: 0,
            value_size,
            continues: false,
            in_record: false,
            stopped: false,
        }
    }

    /// Empties the plan for a batch that begins inside a record, or not.
    pub fn reset(&mut self, in_record: bool) {
        self.text.reset(2 * Self::FULL);
        self.faults.reset();
        self.notes.clear();
        self.steps.clear();
        self.rare.clear();
        self.decoder = None;
        self.weight = 0;
        (self.continues, self.in_record, self.stopped) = (in_record, in_record, false);
    }

    /// Chooses the decoder of the units that follow. Each plan starts without one.
    pub fn use_decoder<D: Decoder + 'static>(&mut self, decoder: &Arc<D>) {
        let same = |old: &Arc<dyn Decoder>| std::ptr::addr_eq(&**old, &**decoder);
        if !self.decoder.as_ref().is_some_and(same) {
            self.decoder = Some(decoder.clone());
            self.push_rare(Rare::Decoder(decoder.clone()));
        }
    }

    #[inline(always)]
    pub fn begin(&mut self, at: usize) {
        debug_assert!(!self.in_record);
        self.push(Action::Begin(at as u32));
        self.in_record = true;
    }

    #[inline(always)]
    pub fn end(&mut self, at: usize) {
        debug_assert!(self.in_record);
        self.push(Action::End(at as u32));
        self.in_record = false;
    }

    #[inline(always)]
    pub fn unit(&mut self, unit: Unit) {
        self.push(Action::Unit(unit));
    }

    /// Adds a record that is one unit.
    #[inline(always)]
    pub fn record(&mut self, unit: Unit) {
        self.push(Action::Record(unit));
    }

    /// Rejects the open record for a fault that was raised outside it.
    pub fn reject(&mut self) {
        self.push_rare(Rare::Happening(EventKind::Reject));
    }

    /// Asks for each level of the open record to be moved under its parent, once it has ended.
    pub fn relink(&mut self) {
        self.push_rare(Rare::Happening(EventKind::Relink));
    }

    /// Adds record text that is too long for the plan's own.
    pub fn splice(&mut self, text: Spool) {
        self.push_rare(Rare::Happening(EventKind::Splice(Box::new(text))));
    }

    /// Sets what precedes the records from here on, as a JSON object.
    pub fn envelope(&mut self, envelope: &JsonBuffer) {
        self.weight += envelope.len();
        let text = String::from_utf8_lossy(envelope.as_bytes());
        self.push_rare(Rare::Happening(EventKind::Envelope(text.into())));
    }

    /// Sets what the records from here on stand in. Only wanted if their source is kept.
    pub fn wrap(&mut self, source_envelope: SourceEnvelope) {
        self.weigh(source_envelope.last().map_or(0, |layer| layer.opening.len()));
        self.push_rare(Rare::Happening(EventKind::Wrapping(source_envelope)));
    }

    pub fn tell(&mut self, service: crate::ServiceSegment) {
        self.push_rare(Rare::Happening(EventKind::Service(Box::new(service))));
    }

    pub fn add_landmark(&mut self, landmark: crate::Landmark) {
        self.push_rare(Rare::Happening(EventKind::Landmark(Box::new(landmark))));
    }

    /// Notes that an interchange begins.
    pub fn begin_interchange(&mut self) {
        self.push_rare(Rare::Happening(EventKind::Interchange));
    }

    /// Notes that a decoder will write `bytes` of keys.
    #[inline(always)]
    pub fn weigh(&mut self, bytes: usize) {
        self.weight += bytes;
    }

    /// Whether the batch would take more than its share of memory if it grew further.
    #[inline(always)]
    pub fn is_full(&self) -> bool {
        let faults = self.rare.len() + self.faults.pending.len();
        self.text.len() + self.weight + 32 * self.steps.len() + 128 * faults >= Self::FULL
    }

    /// Gives up the input, after a fault that says why. An open record is rejected.
    pub fn stop(&mut self) {
        self.stopped = true;
    }

    /// Stops if `span`, a line, segment or token or as much of one as has come, is too long.
    #[inline(always)]
    pub fn refuses(&mut self, what: &str, span: Span) -> bool {
        let too_long = span.end - span.start > self.value_size;
        if too_long {
            self.faults.exceed(Code::LimitValueSize, &span, what, self.value_size);
            self.stop();
        }
        too_long
    }

    pub fn ended_records(&self) -> u64 {
        self.steps
            .iter()
            .filter(|step| matches!(step.action, Action::End(_) | Action::Record(_)))
            .count() as u64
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
        self.stopped
    }

    /// Fills `tape` from `input`, the bytes that were framed. If those should be UTF-8 made from
    /// `charset`, whatever is not becomes a fault of the record that it stands in.
    pub fn follow(&mut self, input: &[u8], charset: Option<Charset>, tape: &mut Tape) {
        self.place_faults();
        tape.reset(self.continues);
        let malformed = charset.and_then(|_| first_malformed(input, 0));
        tape.mending = malformed.is_some();
        let mut steps = Steps {
            input,
            charset: charset.unwrap_or(Charset::Utf8),
            notes: &self.notes,
            steps: self.steps.iter(),
            rare: self.rare.drain(..),
            text: self.text.as_bytes(),
            copied: 0,
            malformed: malformed.unwrap_or(usize::MAX),
            record_end: None,
            next_decoder: None,
        };
        let unclaimed = steps.next_unit(tape);
        debug_assert!(unclaimed.is_none(), "a unit was planned before any decoder");
        while let Some(decoder) = steps.next_decoder.take() {
            decoder.decode(&mut steps, tape);
        }
        tape.text.raw(&steps.text[steps.copied..]);
        steps.verify_up_to(input.len(), tape);
        tape.finish();
    }

    #[inline(always)]
    fn push(&mut self, action: Action) {
        if !self.faults.pending.is_empty() {
            self.place_faults();
        }
        self.steps.push(Step { text_end: self.text.len() as u32, action });
    }

    fn push_rare(&mut self, rare: Rare) {
        self.push(Action::Rare);
        self.rare.push(rare);
    }

    #[cold]
    fn place_faults(&mut self) {
        for fault in mem::take(&mut self.faults.pending) {
            self.push_rare(Rare::Happening(EventKind::Fault(fault)));
        }
    }
}

/// A decoder's way through a plan.
pub struct Steps<'a> {
    pub input: &'a [u8],
    /// What the input was decoded from.
    pub charset: Charset,
    /// Those of the plan that have not been taken.
    pub notes: &'a [u32],
    steps: std::slice::Iter<'a, Step>,
    rare: std::vec::Drain<'a, Rare>,
    text: &'a [u8],
    copied: usize,
    /// The next byte that is not UTF-8.
    malformed: usize,
    /// Set while the last unit given out is a whole record.
    record_end: Option<usize>,
    next_decoder: Option<Arc<dyn Decoder>>,
}

impl Steps<'_> {
    /// Takes the steps up to the next unit of the present decoder.
    #[inline(always)]
    pub fn next_unit(&mut self, tape: &mut Tape) -> Option<Unit> {
        if let Some(end) = self.record_end.take() {
            tape.end(end);
        }
        loop {
            let Step { text_end, action } = *self.steps.next()?;
            if text_end as usize > self.copied {
                tape.text.copy(self.text, self.copied..text_end as usize);
                self.copied = text_end as usize;
            }
            match action {
                Action::Begin(at) => {
                    self.verify_up_to(at as usize, tape);
                    tape.begin(at as usize);
                }
                Action::End(at) => {
                    self.verify_up_to(at as usize, tape);
                    tape.end(at as usize);
                }
                Action::Unit(unit) => {
                    self.verify_up_to(unit.end as usize, tape);
                    return Some(unit);
                }
                Action::Record(unit) => {
                    self.verify_up_to(unit.start as usize, tape);
                    tape.begin(unit.start as usize);
                    self.verify_up_to(unit.end as usize, tape);
                    self.record_end = Some(unit.end as usize);
                    return Some(unit);
                }
                Action::Rare => match self.rare.next()? {
                    Rare::Happening(happening) => tape.note(happening),
                    Rare::Decoder(decoder) => {
                        self.next_decoder = Some(decoder);
                        return None;
                    }
                },
            }
        }
    }

    #[inline(always)]
    fn verify_up_to(&mut self, end: usize, tape: &mut Tape) {
        while self.malformed < end {
            self.raise_malformed(tape);
        }
    }

    #[cold]
    fn raise_malformed(&mut self, tape: &mut Tape) {
        let at = self.malformed;
        let place = crate::FaultPlace::within(&(0..self.input.len()), at);
        tape.faults.raise(Code::EncodingInvalid, place, || match self.charset {
            Charset::Utf8 => format!("the byte 0x{:02X} is not UTF-8", self.input[at]),
            other => format!("the text here is not {}", other.name()),
        });
        self.malformed = first_malformed(self.input, at + 1).unwrap_or(usize::MAX);
    }
}

fn first_malformed(input: &[u8], from: usize) -> Option<usize> {
    simdutf8::compat::from_utf8(&input[from..]).err().map(|error| from + error.valid_up_to())
}
