//! Cuts a flat file into IDocs, at their control records.
//!
//! An IDoc is normally one unit, and the decoder reads its lines. A large one is streamed.

use std::any::Any;
use std::mem;
use std::sync::Arc;

use memchr::memmem;
use recordmill_core::{
    Fork, Framer, FramerState, InputFacts, JsonBuffer, PaddedSlice, Plan, Span, Unit, Window,
};

use super::control::ControlRecord;
use super::cut_off::CutOffCheck;
use super::decoder::{FlatDecoder, open_idoc, unit_kind};
use super::framing::IdocFraming;
use super::recognise::{CONTROL_TAG, check_control_begins_line, ends_line, is_certain_control};
use super::streamed::{StreamProgress, StreamedIdoc};
use crate::rules::ReadRules;
use crate::sample::Sample;
use crate::{BYTE_ORDER_MARK, DOS_END_MARK};

/// An IDoc up to this size is held whole, so that its segments may come in any order.
const MAX_HELD: usize = 4 << 20;
/// How far the next control record is searched for.
const SEARCH_LEN: usize = MAX_HELD + CONTROL_TAG.len();

/// What the report needs of the latest control record.
#[derive(Default)]
struct LatestControl {
    /// The text from the type up to the partners' end or the line's. It is empty unless it is ASCII.
    text: Vec<u8>,
    idoc_type: String,
}

pub struct FlatFramer {
    decoder: Arc<FlatDecoder>,
    control_finder: memmem::Finder<'static>,
    cut_off: Arc<CutOffCheck>,
    streamed: Option<StreamedIdoc>,
    latest: LatestControl,
    facts: InputFacts,
}

impl FlatFramer {
    pub fn new(rules: &ReadRules, sample: &Sample<'_>) -> Self {
        let decoder = FlatDecoder {
            max_depth: rules.settings.limits.depth,
            definitions: rules.idoc_definitions(),
        };
        Self {
            decoder: Arc::new(decoder),
            control_finder: memmem::Finder::new(CONTROL_TAG),
            cut_off: Arc::new(CutOffCheck::new(sample)),
            streamed: None,
            latest: LatestControl::default(),
            facts: InputFacts::default(),
        }
    }

    /// Plans the IDoc at `at`, or begins to stream it. Returns where to go on, or `None` if that
    /// takes more input.
    fn plan_idoc(&mut self, window: Window<'_>, at: usize, plan: &mut Plan) -> Option<usize> {
        let input = window.bytes;
        let rest = &input[at..];
        let has_line = || memchr::memchr2(b'\n', b'\r', rest).is_some();
        if rest.is_empty() || rest.len() < IdocFraming::SAMPLE_LEN && !window.last && !has_line() {
            return None;
        }
        let framing = IdocFraming::of(rest);
        if let Some(len) = self.next_control(&rest[..rest.len().min(SEARCH_LEN)], framing) {
            plan.record(whole_idoc(at..at + len, framing));
            if framing == IdocFraming::Lines {
                check_control_begins_line(&input[..at + len], &mut plan.faults);
            }
            return Some(at + len);
        }
        if rest.len() >= SEARCH_LEN {
            plan.begin(at);
            let head = &input[..at + MAX_HELD];
            let mut envelope = JsonBuffer::default();
            let opened =
                open_idoc(head, at, framing, &mut envelope, &mut plan.text, &mut plan.faults);
            let data_start = opened.data_start;
            self.streamed = Some(StreamedIdoc::new(opened, framing));
            return Some(data_start);
        }
        if !window.last {
            return None;
        }
        self.plan_last_idoc(input, at, framing, plan);
        Some(input.len())
    }

    fn plan_last_idoc(&self, input: &[u8], at: usize, framing: IdocFraming, plan: &mut Plan) {
        let unit = whole_idoc(at..input.len(), framing);
        match framing {
            IdocFraming::Lines => {
                plan.begin(at);
                plan.unit(unit);
                let definitions = self.decoder.definitions.as_deref();
                self.cut_off.check_end(input, at, definitions, &mut plan.faults);
                plan.end(input.len());
            }
            // The decoder sees for itself that a record of fixed length is cut off.
            IdocFraming::Unbroken => plan.record(unit),
        }
    }

    /// Where the next control record begins in `text`, which starts with an IDoc.
    fn next_control(&self, text: &[u8], framing: IdocFraming) -> Option<usize> {
        match framing {
            IdocFraming::Lines => {
                let begins_idoc = |&at: &usize| {
                    at > 0 && (ends_line(&text[..at]) || is_certain_control(&text[at..]))
                };
                self.control_finder.find_iter(text).find(begins_idoc)
            }
            IdocFraming::Unbroken => {
                let mut span = framing.next_record(text, 0)?.span;
                loop {
                    span = framing.next_record(text, span.end)?.span;
                    if text[span.start..].starts_with(CONTROL_TAG) {
                        return Some(span.start);
                    }
                }
            }
        }
    }

    /// Counts the IDoc that `text` starts with, for the report.
    fn count_idoc(&mut self, text: &[u8]) {
        if !text.starts_with(CONTROL_TAG) {
            return;
        }
        // Most IDocs are of the same type and partners as the one before.
        let is_like_latest = match text.split_first_chunk::<{ ControlRecord::SUMMARY.start }>() {
            Some((before, rest)) => {
                !self.latest.text.is_empty()
                    && rest.starts_with(&self.latest.text)
                    && PaddedSlice::from(&before[..]).is_plain_ascii()
            }
            None => false,
        };
        if !is_like_latest {
            self.read_summary(text);
        }
        self.facts.types.add(&self.latest.idoc_type, 1);
    }

    fn read_summary(&mut self, text: &[u8]) {
        // A character takes up to four bytes.
        let head = &text[..text.len().min(4 * ControlRecord::SUMMARY.end)];
        let line_len = memchr::memchr2(b'\n', b'\r', head).unwrap_or(head.len());
        let control = ControlRecord::new(text, 0..line_len);
        let field = |index| String::from_utf8_lossy(control.get(index));
        self.facts.add_partners(&field(ControlRecord::SNDPRN), &field(ControlRecord::RCVPRN));
        field(ControlRecord::IDOCTYP).as_ref().clone_into(&mut self.latest.idoc_type);
        let known = text.get(..ControlRecord::SUMMARY.end.min(line_len + 1));
        let known = known.filter(|known| known.is_ascii()).unwrap_or_default();
        known
            .get(ControlRecord::SUMMARY.start..)
            .unwrap_or_default()
            .clone_into(&mut self.latest.text);
    }
}

impl Framer for FlatFramer {
    fn frame(&mut self, window: Window<'_>, plan: &mut Plan) -> usize {
        let input = window.bytes;
        plan.use_decoder(&self.decoder);
        let mut at = 0;
        while at < plan.wanted_end() && !plan.is_full() {
            if let Some(streamed) = &mut self.streamed {
                match streamed.advance(window, at, &self.decoder, &self.cut_off, plan) {
                    StreamProgress::Ended(next) => {
                        at = next;
                        self.streamed = None;
                    }
                    StreamProgress::Paused(next) => {
                        at = next;
                        break;
                    }
                }
            }
            let is_blank = |byte: u8| byte.is_ascii_whitespace() || byte == DOS_END_MARK;
            at += input[at..].iter().take_while(|&&byte| is_blank(byte)).count();
            if input[at..].starts_with(BYTE_ORDER_MARK) {
                at += BYTE_ORDER_MARK.len();
                continue;
            }
            if at >= plan.wanted_end() {
                break;
            }
            let Some(next) = self.plan_idoc(window, at, plan) else { break };
            self.count_idoc(&input[at..]);
            at = next;
        }
        if let Some(streamed) = &mut self.streamed
            && window.last
            && at == input.len()
            && plan.in_record()
        {
            streamed.end(at, plan);
        }
        at
    }

    /// Between IDocs there is no state. Inside a streamed one there is too much to save.
    fn save(&self) -> Option<FramerState> {
        if self.streamed.is_some() { None } else { FramerState::of(()) }
    }

    fn restore(&mut self, saved: FramerState, _: &mut Plan) -> Option<()> {
        saved.load()
    }

    fn fork(&self) -> Option<Box<dyn Fork>> {
        Some(Box::new(FlatFork(Self {
            decoder: self.decoder.clone(),
            control_finder: self.control_finder.clone(),
            cut_off: self.cut_off.clone(),
            streamed: None,
            latest: LatestControl::default(),
            facts: InputFacts::default(),
        })))
    }

    fn join(&mut self, fork: Box<dyn Fork>) -> bool {
        let Ok(fork) = (fork as Box<dyn Any>).downcast::<FlatFork>() else { return false };
        let later = &fork.0;
        let is_between_idocs = self.streamed.is_none() && later.streamed.is_none();
        if !is_between_idocs || !self.facts.has_room_for(&later.facts) {
            return false;
        }
        self.facts.add_later(&later.facts);
        true
    }

    fn facts(&mut self) -> InputFacts {
        mem::take(&mut self.facts)
    }
}

/// A fork of the framer. No state passes between IDocs, so it guesses only where one begins.
struct FlatFork(FlatFramer);

impl Fork for FlatFork {
    fn find_start(&self, text: &[u8]) -> Option<usize> {
        self.0.next_control(text, IdocFraming::Lines)
    }

    fn frame(&mut self, window: Window<'_>, plan: &mut Plan) -> usize {
        self.0.frame(window, plan)
    }
}

fn whole_idoc(span: Span, framing: IdocFraming) -> Unit {
    let kind = match framing {
        IdocFraming::Lines => unit_kind::IN_LINES,
        IdocFraming::Unbroken => unit_kind::UNBROKEN,
    };
    Unit::new(span, kind)
}
