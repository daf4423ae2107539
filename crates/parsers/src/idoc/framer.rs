//! Cuts a flat file into IDocs.

use std::sync::Arc;

use memchr::memmem;

use recordmill_core::{
    Code, Framer, FramerState, InputFacts, JsonBuffer, Plan, TreeWriter, Unit, Window,
};

use super::cut_off::Opening;
use super::decoder::{self, FlatDecoder};
use super::record::{Checker, Control, Framing, Segment};
use super::{CONTROL, is_certain_control};
use crate::{BYTE_ORDER_MARK, ReadRules, Sample};
use recordmill_definitions::idoc::CONTROL_LEN;

/// An IDoc up to this size is held whole, so that its segments may come in any order.
const HELD: usize = 4 << 20;
const SEGMENT_NUMBERS: usize = 1_000_000;

pub struct FlatFramer {
    decoder: Arc<FlatDecoder>,
    control: memmem::Finder<'static>,
    large: Option<Large>,
    /// The type, sender and recipient of the latest IDoc.
    latest: Option<[String; 3]>,
    opening: Opening,
    facts: InputFacts,
}

/// An IDoc that is read as it comes.
struct Large {
    framing: Framing,
    checker: Checker,
    tree: TreeWriter,
    /// For each segment number: 0 if unseen, 1 if its latest segment is closed, else its depth + 2.
    states: Vec<u32>,
    /// The numbers and definitions of the open segments, outermost first.
    open: Vec<(usize, Option<usize>)>,
}

impl FlatFramer {
    pub fn new(rules: &ReadRules, sample: &Sample<'_>) -> Self {
        let (most_depth, definitions) = (rules.settings.limits.depth, rules.schemas.idoc.clone());
        let decoder = Arc::new(FlatDecoder { most_depth, definitions });
        Self {
            decoder,
            control: memmem::Finder::new(CONTROL),
            large: None,
            latest: None,
            opening: Opening::new(sample),
            facts: InputFacts::default(),
        }
    }

    /// Where the next control record begins in `text`, which starts with an IDoc.
    fn next_control(&self, text: &[u8], framing: Framing) -> Option<usize> {
        if framing == Framing::Lines {
            let begins_one =
                |&at: &usize| at > 0 && (ends_line(&text[..at]) || is_certain_control(&text[at..]));
            return self.control.find_iter(text).find(begins_one);
        }
        let records =
            std::iter::successors(framing.next(text, 0), |(span, _)| framing.next(text, span.end));
        records.skip(1).map(|(span, _)| span.start).find(|&at| text[at..].starts_with(CONTROL))
    }

    fn count(&mut self, text: &[u8]) {
        if text.starts_with(CONTROL) {
            let head = &text[..text.len().min(4 * CONTROL_LEN)];
            let control =
                Control::new(text, 0..memchr::memchr2(b'\n', b'\r', head).unwrap_or(head.len()));
            let fields = [Control::IDOCTYP, Control::SNDPRN, Control::RCVPRN]
                .map(|field| control.get(field));
            // Most IDocs are of the same type and partners as the one before.
            if self.latest.as_ref().is_none_or(|latest| {
                fields.iter().zip(latest).any(|(field, latest)| *field != latest.as_bytes())
            }) {
                let [_, sender, recipient] =
                    self.latest.insert(fields.map(|field| String::from_utf8_lossy(field).into()));
                self.facts.add_partners(sender, recipient);
            }
            self.latest.iter().for_each(|[kind, ..]| self.facts.types.add(kind, 1));
        }
    }
}

impl Framer for FlatFramer {
    fn frame(&mut self, window: Window<'_>, plan: &mut Plan) -> usize {
        let (input, mut at) = (window.bytes, 0);
        plan.use_decoder(&self.decoder);
        while !plan.is_full() {
            if let Some(large) = &mut self.large {
                if !large.advance(
                    window,
                    &mut at,
                    &self.control,
                    &self.decoder,
                    &self.opening,
                    plan,
                ) {
                    break;
                }
                self.large = None;
            }
            at += input[at..]
                .iter()
                .take_while(|&&byte| byte.is_ascii_whitespace() || byte == 0x1A)
                .count();
            if input[at..].starts_with(BYTE_ORDER_MARK) {
                at += BYTE_ORDER_MARK.len();
                continue;
            }
            let rest = &input[at..];
            let has_line = || memchr::memchr2(b'\n', b'\r', rest).is_some();
            if rest.is_empty() || rest.len() < Framing::EVIDENCE && !window.last && !has_line() {
                break;
            }
            let framing = Framing::of(rest);
            let next = self.next_control(&rest[..rest.len().min(HELD + CONTROL.len())], framing);
            match next.or((window.last && rest.len() < HELD + CONTROL.len()).then_some(rest.len()))
            {
                Some(len) => {
                    let kind = if framing == Framing::Lines {
                        decoder::IN_LINES
                    } else {
                        decoder::UNBROKEN
                    };
                    let unit = Unit::new(at..at + len, kind);
                    if next.is_none() && framing == Framing::Lines {
                        plan.begin(at);
                        plan.unit(unit);
                        let definitions = self.decoder.definitions.as_deref();
                        self.opening.check_end(input, at, definitions, &mut plan.faults);
                        plan.end(at + len);
                    } else {
                        plan.record(unit);
                    }
                    at += len;
                    if next.is_some() && framing == Framing::Lines {
                        check_joined(&input[..at], plan);
                    }
                }
                None if rest.len() < HELD + CONTROL.len() => break,
                None => {
                    plan.begin(at);
                    let (mut tree, out) = (TreeWriter::default(), &mut plan.text);
                    let head = &input[..at + HELD];
                    let checker;
                    (checker, at) = decoder::open(
                        head,
                        at,
                        framing,
                        &mut tree,
                        &mut JsonBuffer::default(),
                        out,
                        &mut plan.faults,
                    );
                    self.large = Some(Large {
                        framing,
                        checker,
                        tree,
                        states: vec![0; SEGMENT_NUMBERS],
                        open: Vec::new(),
                    });
                }
            }
            self.count(rest);
        }
        if let Some(large) =
            self.large.as_mut().filter(|_| window.last && at == input.len() && plan.in_record())
        {
            large.end(at, plan);
        }
        at
    }

    fn save(&self) -> Option<FramerState> {
        FramerState::of(()).filter(|_| self.large.is_none())
    }

    fn restore(&mut self, saved: FramerState, _: &mut Plan) -> Option<()> {
        saved.load()
    }

    fn facts(&mut self) -> InputFacts {
        std::mem::take(&mut self.facts)
    }
}

fn ends_line(text: &[u8]) -> bool {
    matches!(text.strip_suffix(BYTE_ORDER_MARK).unwrap_or(text).last(), Some(b'\n' | b'\r' | 0x1A))
}

/// `before` ends where a control record begins.
fn check_joined(before: &[u8], plan: &mut Plan) {
    if !ends_line(before) {
        plan.faults.raise(
            Code::IdocJoined,
            before.len(),
            || "a control record begins inside a line, and starts the next IDoc",
        );
    }
}

impl Large {
    /// Plans data records, and says whether the next IDoc has begun.
    fn advance(
        &mut self,
        window: Window<'_>,
        at: &mut usize,
        control: &memmem::Finder<'_>,
        decoder: &FlatDecoder,
        opening: &Opening,
        plan: &mut Plan,
    ) -> bool {
        let (input, from, most_depth) = (window.bytes, *at, decoder.most_depth);
        let is_control =
            |&at: &usize| self.framing == Framing::Lines && is_certain_control(&input[at..]);
        let next_control =
            control.find_iter(&input[from..]).map(|offset| from + offset).find(is_control);
        while !plan.is_full() {
            let Some((mut span, whole)) = self.framing.next(input, *at) else {
                *at = input.len();
                break;
            };
            if input[span.start..].starts_with(CONTROL) {
                *at = span.start;
                self.end(span.start, plan);
                return true;
            }
            if let Some(joined) = next_control.filter(|&joined| joined < span.end) {
                span.end = joined;
                check_joined(&input[..joined], plan);
            }
            if plan.refuses("a line is", span.clone()) || span.end == input.len() && !window.last {
                break;
            }
            *at = span.end;
            if span.end == input.len() && self.framing == Framing::Lines {
                let definitions = decoder.definitions.as_deref();
                opening.check_end(input, span.start, definitions, &mut plan.faults);
            }
            let Some(segment) = self.checker.read(input, span, whole, &mut plan.faults) else {
                continue;
            };
            let definitions = decoder.definitions.as_deref();
            let (mut depth, definition) =
                (0, definitions.and_then(|all| segment.definition(input, all)));
            let by_definition = || {
                let positions =
                    definitions.map_or(&[][..], |all| all.placements(&self.checker.kind));
                Segment::depth_by(definition, positions, self.open.iter().map(|open| open.1))
                    .min(most_depth - 1)
            };
            match self.states[segment.parent as usize] as usize {
                _ if segment.is_unplaced => depth = by_definition(),
                _ if segment.parent == 0 => {}
                0 => {
                    depth = by_definition();
                    segment.raise_orphan(input, depth, &mut plan.faults);
                }
                1 => {
                    let what = "was closed by other segments, and an IDoc of more than 4 MiB is not reordered";
                    segment.raise(Code::IdocParentDistant, input, what, &mut plan.faults);
                }
                state if state > most_depth => {
                    plan.faults.exceed(
                        Code::LimitDepth,
                        &segment.span,
                        "segments are nested",
                        most_depth,
                    );
                }
                state => depth = state - 1,
            }
            for (level, (number, _)) in self.open.drain(depth..).enumerate() {
                if self.states[number] as usize == depth + level + 2 {
                    self.states[number] = 1;
                }
            }
            self.open.push((segment.number as usize, definition));
            self.states[segment.number as usize] = depth as u32 + 2;
            self.tree.enter(&mut plan.text, depth);
            plan.unit(
                Unit::new(segment.span.clone(), decoder::SEGMENT)
                    .numbered(segment.name_len() as u64),
            );
        }
        false
    }

    fn end(&mut self, at: usize, plan: &mut Plan) {
        self.tree.close(&mut plan.text);
        plan.end(at);
    }
}
