//! Lets a fork follow the envelopes of a stretch that begins inside an interchange or a group.
//!
//! Such an envelope is *inherited*. The fork does not know how many messages it already holds, or
//! which control numbers they have. So the fork takes its trailer's count and the control numbers
//! in it to be right, and they are checked when the stretch is joined. If they are wrong, the join
//! fails, and the framer frames the stretch again and reports the fault.

use std::mem;

use recordmill_core::edi::EnvelopeLevel;
use recordmill_core::{Counts, InputFacts};

use super::control_numbers::ControlNumbers;
use super::{EnvelopeState, EnvelopeTracker, RecordStart, Tally};

const OUTER_LEVELS: [EnvelopeLevel; 2] = [EnvelopeLevel::Interchange, EnvelopeLevel::Group];

/// The state that a fork has guessed for its stretch's start, and the checks that it has put off.
pub struct Assumptions {
    counts: Counts,
    record: Option<RecordStart>,
    is_record_empty: bool,
    group_version: String,
    /// The interchange and the group.
    envelopes: [InheritedEnvelope; 2],
    /// By level, the control numbers that the stretch has seen inside the inherited envelope. They
    /// move here when a new envelope begins, since the tracker then forgets them.
    first_control_numbers: [Option<ControlNumbers>; 3],
    /// Whether a group has begun in the inherited interchange.
    has_new_group: bool,
}

struct InheritedEnvelope {
    at_start: EnvelopeState,
    /// Whether a header of the same level has come in the stretch.
    is_replaced: bool,
    /// The tally at the envelope's trailer, and the count that the trailer states.
    trailer: Option<(Tally, Option<u64>)>,
}

impl Assumptions {
    /// Notes a header. Call it before the tracker opens the header's envelope.
    pub(super) fn note_header(
        &mut self,
        level: EnvelopeLevel,
        control_numbers: &mut [ControlNumbers; 3],
    ) {
        let [interchange, _] = &self.envelopes;
        if level == EnvelopeLevel::Group && !interchange.is_replaced {
            self.has_new_group = true;
        }
        if let Some(envelope) = self.envelopes.get_mut(level as usize) {
            envelope.is_replaced = true;
        }
        let by_level = self.first_control_numbers.iter_mut().zip(control_numbers);
        for (first, numbers) in by_level.skip(level as usize + 1) {
            if first.is_none() {
                *first = Some(mem::take(numbers));
            }
        }
    }

    /// Puts off the check of a trailer's count if its envelope is inherited. Returns whether it did.
    pub(super) fn defer_count(
        &mut self,
        level: EnvelopeLevel,
        tally: Tally,
        stated: Option<u64>,
    ) -> bool {
        match self.envelopes.get_mut(level as usize) {
            Some(envelope) if !envelope.is_replaced => {
                envelope.trailer = Some((tally, stated));
                true
            }
            _ => false,
        }
    }
}

impl EnvelopeState {
    /// Whether both envelopes are closed, or both are open with the same header.
    fn has_same_header(&self, other: &Self) -> bool {
        let is_same = self.reference == other.reference
            && self.members == other.members
            && self.has_error == other.has_error;
        self.trailer == other.trailer && (is_same || !self.is_open())
    }
}

impl EnvelopeTracker {
    pub fn is_in_record(&self) -> bool {
        self.record.is_some()
    }

    /// A copy without the open message, and without what has been collected for the report.
    pub fn between_messages(&self) -> Self {
        let [interchange, group, _] = &self.envelopes;
        let is_outer = |start: &RecordStart| matches!(start, RecordStart::Header(level) if OUTER_LEVELS.contains(level));
        Self {
            decoder: self.decoder.clone(),
            facts: InputFacts {
                delimiters: self.facts.delimiters.clone(),
                ..InputFacts::default()
            },
            source_layers: None,
            envelopes: [interchange.clone(), group.clone(), EnvelopeState::default()],
            control_numbers: Default::default(),
            nesting: self.nesting.between_messages(),
            pattern: Default::default(),
            record: self.record.filter(is_outer),
            in_strays: false,
            run: None,
            value: Vec::new(),
            assumptions: None,
            ..*self
        }
    }

    /// Notes the present state as the fork's guess for the stretch's start.
    pub fn begin_stretch(&mut self) {
        self.facts = InputFacts {
            delimiters: mem::take(&mut self.facts.delimiters),
            ..InputFacts::default()
        };
        self.control_numbers = Default::default();
        // The framer asks only whether this is the first interchange.
        self.counts.interchanges = self.counts.interchanges.min(1);
        let inherit = |level: EnvelopeLevel| InheritedEnvelope {
            at_start: self.envelopes[level as usize].clone(),
            is_replaced: false,
            trailer: None,
        };
        self.assumptions = Some(Box::new(Assumptions {
            counts: self.counts,
            record: self.record,
            is_record_empty: self.is_record_empty,
            group_version: self.nesting.group_version.clone(),
            envelopes: OUTER_LEVELS.map(inherit),
            first_control_numbers: Default::default(),
            has_new_group: false,
        }));
    }

    /// Makes a fork's tracker the successor of `earlier`, which has come to the stretch's start. It
    /// takes over the counts, facts and control numbers of `earlier`. If a guess was wrong or a
    /// deferred check fails, it returns false and leaves `earlier` as it is.
    pub fn take_over(&mut self, earlier: &mut Self) -> bool {
        let Some(assumed) = self.assumptions.take() else { return false };
        if !earlier.is_as_assumed(&assumed) || !self.has_no_deferred_fault(&assumed, earlier) {
            return false;
        }
        if earlier.counts.interchanges <= 1 {
            earlier.facts.encoding = self.facts.encoding.or(earlier.facts.encoding);
        }
        earlier.facts.add_later(&self.facts);
        self.facts = mem::take(&mut earlier.facts);
        self.counts = Counts::moved(self.counts, assumed.counts, earlier.counts);
        for (index, inherited) in assumed.envelopes.iter().enumerate() {
            if inherited.is_replaced {
                continue;
            }
            let envelope = &mut self.envelopes[index];
            envelope.tally =
                envelope.tally.moved(inherited.at_start.tally, earlier.envelopes[index].tally);
        }
        for (index, first) in assumed.first_control_numbers.iter().enumerate() {
            if first.is_none() {
                earlier.control_numbers[index].extend(&self.control_numbers[index]);
                self.control_numbers[index] = mem::take(&mut earlier.control_numbers[index]);
            }
        }
        true
    }

    fn is_as_assumed(&self, assumed: &Assumptions) -> bool {
        let is_between_messages =
            !self.is_open(EnvelopeLevel::Message) && !self.in_strays && !self.is_nesting();
        let has_same_record = self.record == assumed.record
            && (self.record.is_none() || self.is_record_empty == assumed.is_record_empty);
        let has_same_headers = self
            .envelopes
            .iter()
            .zip(&assumed.envelopes)
            .all(|(own, inherited)| own.has_same_header(&inherited.at_start));
        // It is a fault if an interchange has both groups and messages outside groups. So the fork
        // must have guessed which of them the interchange has so far.
        let interchange = EnvelopeLevel::Interchange as usize;
        let actual = self.envelopes[interchange].tally;
        let guessed = assumed.envelopes[interchange].at_start.tally;
        let has_same_grouping = (actual.groups > 0) == (guessed.groups > 0)
            && (!assumed.has_new_group || (actual.ungrouped > 0) == (guessed.ungrouped > 0));
        is_between_messages
            && has_same_record
            && has_same_headers
            && (has_same_grouping || !self.is_open(EnvelopeLevel::Interchange))
            && self.nesting.group_version == assumed.group_version
            && self.counts.interchanges.min(1) == assumed.counts.interchanges
            && (self.counts.segments > 0) == (assumed.counts.segments > 0)
    }

    /// Runs the checks that the fork has put off: the trailers' counts, repeated control numbers,
    /// and the limit on names in the report.
    fn has_no_deferred_fault(&self, assumed: &Assumptions, earlier: &Self) -> bool {
        for (level, inherited) in OUTER_LEVELS.into_iter().zip(&assumed.envelopes) {
            if let Some((tally, stated)) = inherited.trailer {
                let whole =
                    tally.moved(inherited.at_start.tally, earlier.envelopes[level as usize].tally);
                if !self.is_right_count(level, whole, stated) {
                    return false;
                }
            }
        }
        let are_new = |index: usize| {
            let first = assumed.first_control_numbers[index].as_ref();
            earlier.control_numbers[index].can_extend(first.unwrap_or(&self.control_numbers[index]))
        };
        (0..self.control_numbers.len()).all(are_new) && earlier.facts.has_room_for(&self.facts)
    }
}
