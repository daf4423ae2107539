//! Walks down to the records of a JSON text, and finds where each ends.

use std::sync::Arc;

use memchr::memmem;
use recordmill_core::{
    Code, EnvelopeLayer, Format, Framer, FramerState, InputFacts, JsonBuffer, Plan, Unit, Window,
    did_you_mean,
};
use recordmill_settings::Settings;

use super::compact::{Compactor, Flaw, JsonDecoder, Outcome, Strings};
use super::extent::{Extent, Extents};
use super::path::{self, Path, Preceding};
use super::recovery::Marker;
use super::survey::is_json_lines;
use super::{layer, remark, skip_blanks};
use crate::{SMALL_RECORD, Sample};

const LONGEST_INDENT: usize = 200;

/// An open container above the records. Each holds its offset in the path.
#[derive(Clone, Copy, serde::Serialize, serde::Deserialize)]
enum Container {
    Object(usize),
    Array(usize),
    Records,
}

#[derive(serde::Serialize, serde::Deserialize)]
enum State {
    /// At the top, or after `[`, `{` or a comma. True after a comma.
    Item(bool),
    /// After a key, with the path's offset if the key lies on it.
    Colon(Option<usize>),
    /// Before a value on the path.
    Value(usize),
    AfterItem,
    /// In a record that is read as it comes.
    Record,
    /// In a value beside the path.
    Beside,
    Recovering(Marker),
}

struct Scanners<'a> {
    window: Window<'a>,
    strings: Strings<'a>,
    extents: Extents<'a>,
}

pub struct JsonFramer {
    decoder: Arc<JsonDecoder>,
    path: Path,
    lines: bool,
    /// Whether a line that begins with `!` tells of a fault.
    has_remarks: bool,
    layer: Option<Arc<EnvelopeLayer>>,
    line_break: u8,
    open: Vec<Container>,
    state: State,
    compactor: Compactor,
    key: String,
    beside: JsonBuffer,
    /// Kept only if envelopes are wanted.
    preceding: Option<Vec<Preceding>>,
    preceding_len: usize,
    envelope_changed: bool,
    /// The blanks since the last line feed, if nothing else stands there.
    indent: Option<Vec<u8>>,
    /// How to find the record after the one being read, and after any that shares its line.
    marker: Option<Marker>,
    first_key: Option<Option<Marker>>,
    documents: u64,
    reached: bool,
    facts: InputFacts,
}

impl JsonFramer {
    pub fn new(
        format: Format,
        settings: &Settings,
        options: &crate::ReadOptions,
        sample: &Sample<'_>,
    ) -> Self {
        let (most_depth, lines) =
            (settings.limits.depth, format == Format::Custom || is_json_lines(sample));
        Self {
            decoder: Arc::new(JsonDecoder { most_depth }),
            path: Path::new(settings.records.each.as_deref()),
            lines,
            has_remarks: format == Format::Custom,
            layer: options.keep_source.then(|| Arc::new(layer(lines))),
            line_break: sample.line_break(),
            open: Vec::new(),
            state: State::Item(false),
            compactor: Compactor::new(most_depth, settings.limits.value_size.0),
            key: String::new(),
            beside: JsonBuffer::default(),
            preceding: options.keep_envelopes.then(Vec::new),
            preceding_len: 0,
            envelope_changed: false,
            indent: Some(Vec::new()),
            marker: None,
            first_key: None,
            documents: 0,
            reached: false,
            facts: InputFacts::default(),
        }
    }

    /// Takes the token at `at`. Returns where the next may begin, or nothing to wait for more.
    fn step(&mut self, scanners: &mut Scanners<'_>, at: usize, plan: &mut Plan) -> Option<usize> {
        let (input, container) = (scanners.window.bytes, self.open.last().copied());
        let byte = input[at];
        let closer =
            container.map(|open| if matches!(open, Container::Object(_)) { b'}' } else { b']' });
        match (&self.state, container) {
            (State::Item(_) | State::AfterItem, _) if Some(byte) == closer => {
                if matches!(self.state, State::Item(true)) {
                    plan.faults.raise(
                        Code::JsonComma,
                        at,
                        || "a comma stands before the closing bracket",
                    );
                }
                self.end_record(at, plan);
                self.close();
            }
            (State::AfterItem, Some(_)) if byte == b',' => {
                self.end_record(at, plan);
                self.state = State::Item(true);
            }
            (State::AfterItem, Some(Container::Records)) if byte == b'{' => {
                self.end_record(at, plan);
                plan.faults.raise(Code::JsonComma, at, || "a comma is missing before this value");
                self.state = State::Item(false);
                return Some(at);
            }
            (State::AfterItem, _) => {
                return self.fail(
                    Flaw::new(at, "a comma, or the end of the array or object"),
                    input,
                    plan,
                );
            }
            (State::Item(_), None) if input[at..].starts_with(crate::BYTE_ORDER_MARK) => {
                return Some(at + 3);
            }
            (State::Item(_), None) if byte == 0x1A || byte == 0x1E => {}
            (State::Item(_), None) if byte == b',' && self.documents > 0 => {
                plan.faults.raise(
                    Code::JsonComma,
                    at,
                    || "a comma stands between values that are in no array",
                );
            }
            (State::Item(_), None) if byte == b'!' && self.has_remarks => {
                return remark(scanners.window, at, plan);
            }
            (State::Item(_), None) => return self.document(scanners, at, plan),
            (State::Item(_), Some(Container::Records)) => return self.record(scanners, at, plan),
            (State::Item(_), Some(Container::Object(offset))) => {
                return self.key(scanners, offset, at, plan);
            }
            (State::Item(_), Some(Container::Array(offset))) => {
                self.key = "[]".into();
                return self.value(scanners, offset, at, plan);
            }
            (&State::Colon(Some(offset)), _) if byte == b':' => self.state = State::Value(offset),
            (State::Colon(None), _) if byte == b':' => self.begin_beside(),
            (&State::Value(offset), _) => return self.value(scanners, offset, at, plan),
            _ => return self.fail(Flaw::new(at, "\":\""), input, plan),
        }
        Some(at + 1)
    }

    fn document(
        &mut self,
        scanners: &mut Scanners<'_>,
        at: usize,
        plan: &mut Plan,
    ) -> Option<usize> {
        let window = scanners.window;
        let next = if !self.path.ends_at(0) {
            self.key = "(value)".into();
            self.value(scanners, 0, at, plan)
        } else if self.lines {
            let rest = &window.bytes[at..];
            match memchr::memchr(self.line_break, &rest[..rest.len().min(self.small(plan))]) {
                None if rest.len() >= self.small(plan) => self.begin_large(scanners, at, plan),
                None if !window.last => None,
                len => {
                    let end = at + len.unwrap_or(rest.len());
                    plan.record(Unit::new(at..end, 0));
                    Some(end)
                }
            }
        } else if window.bytes[at] == b'[' {
            if self.documents > 0 {
                plan.faults.raise(
                    Code::JsonSeveralArrays,
                    at,
                    || "another array follows; its values are records too",
                );
            }
            self.value(scanners, 0, at, plan)
        } else {
            self.record(scanners, at, plan)
        };
        self.documents += u64::from(next.is_some());
        next
    }

    fn key(
        &mut self,
        scanners: &mut Scanners<'_>,
        offset: usize,
        at: usize,
        plan: &mut Plan,
    ) -> Option<usize> {
        let Window { bytes: input, last, .. } = scanners.window;
        let end = match (input[at] == b'"').then(|| scanners.strings.end(input, at)) {
            Some(Ok(Some(end))) if plan.refuses("a key is", at..end) => return None,
            Some(Ok(Some(end))) => end,
            Some(Ok(None)) if !last => {
                plan.refuses("a key is", at..input.len());
                return None;
            }
            Some(Err(flaw)) => return self.fail(flaw, input, plan),
            _ => return self.fail(Flaw::new(at, "a key in double quotes"), input, plan),
        };
        let as_written = |_| String::from_utf8_lossy(&input[at + 1..end - 1]).into();
        self.key = serde_json::from_slice(&input[at..end]).unwrap_or_else(as_written);
        self.state = State::Colon(self.path.after(offset, &self.key));
        Some(end)
    }

    /// Takes a value that `offset` bytes of the path have led to.
    fn value(
        &mut self,
        scanners: &mut Scanners<'_>,
        offset: usize,
        at: usize,
        plan: &mut Plan,
    ) -> Option<usize> {
        let arrived = self.path.ends_at(offset);
        self.reached |= arrived;
        let container = match scanners.window.bytes[at] {
            b'[' if arrived => Container::Records,
            b'[' => Container::Array(offset),
            b'{' if !arrived => Container::Object(offset),
            // Converters from XML write a list of one as that one.
            byte if arrived && byte != b'n' => return self.record(scanners, at, plan),
            _ => {
                self.begin_beside();
                return Some(at);
            }
        };
        if self.open.len() >= self.decoder.most_depth {
            plan.faults.exceed(Code::LimitDepth, at, "values are nested", self.decoder.most_depth);
            plan.stop();
        }
        self.open.push(container);
        self.state = State::Item(false);
        Some(at + 1)
    }

    /// Begins a record. In an array it ends only with what follows it, which may show it unsound.
    fn record(&mut self, scanners: &mut Scanners<'_>, at: usize, plan: &mut Plan) -> Option<usize> {
        let input = scanners.window.bytes;
        let is_container = matches!(input[at], b'{' | b'[');
        let end = match is_container.then(|| scanners.extents.of(at, self.small(plan))) {
            Some(Extent::Ends(end)) => end,
            Some(Extent::Open) if !scanners.window.last => return None,
            _ => return self.begin_large(scanners, at, plan),
        };
        if self.first_key.is_none() {
            self.first_key = Some(Marker::by_first_key(&input[at..end]));
        }
        self.begin(input, at, plan);
        plan.unit(Unit::new(at..end, 0));
        self.after_value(end, plan);
        Some(end)
    }

    fn begin_large(
        &mut self,
        scanners: &mut Scanners<'_>,
        at: usize,
        plan: &mut Plan,
    ) -> Option<usize> {
        let input = scanners.window.bytes;
        if self.first_key.is_none() && input[at] == b'{' && !self.lines {
            // Its end is not known, so the part that is sound has to show how records begin.
            let head = input.get(..at + Sample::SIZE).or(scanners.window.last.then_some(input))?;
            self.compactor.reset();
            let (Outcome::Done(end) | Outcome::More(end) | Outcome::Broken(Flaw { at: end, .. })) =
                self.compactor.run(
                    &mut scanners.strings,
                    head,
                    at,
                    false,
                    &mut JsonBuffer::default(),
                );
            self.first_key = Some(Marker::by_first_key(&head[at..end]));
        }
        self.begin(input, at, plan);
        self.compactor.reset();
        self.state = State::Record;
        Some(at)
    }

    fn begin(&mut self, input: &[u8], at: usize, plan: &mut Plan) {
        if let Some(preceding) = self.preceding.as_ref().filter(|_| self.envelope_changed) {
            plan.envelope(&path::envelope(preceding));
            self.envelope_changed = false;
        }
        match (&self.indent, input[at]) {
            (Some(indent), bracket @ (b'{' | b'[')) => {
                let same = |marker: &Marker| {
                    marker.lead == indent.len() + 1 && marker.text.last() == Some(&bracket)
                };
                if !self.marker.as_ref().is_some_and(same) {
                    self.marker = Some(Marker::by_indentation(indent, bracket));
                }
            }
            (None, b'{') => self.marker = None,
            _ => {}
        }
        plan.begin(at);
    }

    fn begin_beside(&mut self) {
        self.compactor.reset();
        self.beside.clear();
        self.state = State::Beside;
    }

    /// Goes on with a value that is read as it comes.
    fn compact(
        &mut self,
        scanners: &mut Scanners<'_>,
        at: usize,
        plan: &mut Plan,
    ) -> Result<usize, usize> {
        let (Window { bytes: input, last, .. }, in_record) = (scanners.window, plan.in_record());
        let out = if in_record { &mut plan.text } else { &mut self.beside };
        let start = out.len();
        let outcome = self.compactor.run(&mut scanners.strings, input, at, last, out);
        out.mend(start);
        if self.preceding.is_none() {
            self.beside.clear();
        } else if plan.refuses(
            "what precedes the records is",
            at..at + self.preceding_len + self.beside.len(),
        ) {
            return Err(at);
        }
        match outcome {
            Outcome::More(next) => Err(next.max(at)),
            Outcome::Broken(flaw) => {
                let reached = flaw.at;
                self.fail(flaw, input, plan).ok_or(reached)
            }
            // A number at the very end may have lost digits.
            Outcome::Done(end)
                if end == input.len()
                    && input[end - 1].is_ascii_digit()
                    && !self.open.is_empty() =>
            {
                self.fail(Flaw::new(end, "a comma, or the end of the array or object"), input, plan)
                    .ok_or(end)
            }
            Outcome::Done(end) => {
                if !in_record {
                    self.end_beside();
                }
                self.after_value(end, plan);
                Ok(end)
            }
        }
    }

    fn end_beside(&mut self) {
        let (offset, is_member) = match self.open.last() {
            Some(&Container::Object(offset)) => (offset, true),
            Some(&Container::Array(offset)) => (offset, false),
            _ => (0, false),
        };
        let name = self.path.name_of(offset, &self.key);
        self.facts.left_out.add(&name, 1);
        if let Some(preceding) = self.preceding.as_mut().filter(|_| is_member) {
            let (key, value) = (self.key.clone(), std::mem::take(&mut self.beside));
            self.preceding_len += name.len() + value.len();
            preceding.push(Preceding { depth: self.open.len(), key, name, value });
            self.envelope_changed = true;
        }
    }

    fn after_value(&mut self, end: usize, plan: &mut Plan) {
        if !matches!(self.open.last(), Some(Container::Records)) {
            self.end_record(end, plan);
        }
        self.state = if self.open.is_empty() { State::Item(false) } else { State::AfterItem };
    }

    fn end_record(&mut self, at: usize, plan: &mut Plan) {
        if plan.in_record() {
            plan.end(at);
        }
    }

    fn close(&mut self) {
        self.open.pop();
        self.forget_preceding(self.open.len());
        self.state = if self.open.is_empty() { State::Item(false) } else { State::AfterItem };
    }

    fn forget_preceding(&mut self, depth: usize) {
        while let Some(member) =
            self.preceding.as_mut().and_then(|all| all.pop_if(|last| last.depth > depth))
        {
            self.preceding_len -= member.name.len() + member.value.len();
            self.envelope_changed = true;
        }
    }

    /// Raises the flaw, and looks for the next record if there is a way to tell one.
    fn fail(&mut self, flaw: Flaw, input: &[u8], plan: &mut Plan) -> Option<usize> {
        flaw.raise(input, &mut plan.faults);
        if flaw.is_too_long() {
            plan.stop();
            return None;
        }
        let among_records =
            matches!(self.open.last(), Some(Container::Records)) || self.open.is_empty();
        let marker = match (&self.marker, &self.first_key) {
            _ if self.lines => Some(Marker::new(&[self.line_break], 1)),
            _ if !among_records || flaw.is_too_deep() && self.open.is_empty() => None,
            (Some(marker), _) | (None, Some(Some(marker))) => Some(marker.clone()),
            // No record so far is an object.
            (None, None) if !self.open.is_empty() && self.compactor.is_at_top() => {
                Some(Marker::new(b",", 1))
            }
            _ => None,
        };
        if self.lines {
            self.open.clear();
        }
        // The text passed over may end one ancestor and begin the next.
        self.forget_preceding(0);
        let Some(marker) = marker else {
            if flaw.at < input.len() && !self.open.is_empty() {
                plan.faults.raise(
                    Code::JsonAbandoned,
                    flaw.at,
                    || "no later record can be told from here on",
                );
            }
            plan.stop();
            return None;
        };
        // Where a bracket is missing, the flaw is found at the start of the next record.
        let lead = flaw.at.saturating_sub(marker.lead);
        let at_marker = !self.compactor.is_at_top() && input[lead..].starts_with(&marker.text);
        let from = if at_marker { lead } else { flaw.at };
        self.compactor.reset();
        self.state = State::Recovering(marker);
        Some(from)
    }

    fn finish(&mut self, end: usize, plan: &mut Plan) {
        self.end_record(end, plan);
        if matches!(self.state, State::Recovering(_)) {
            return;
        }
        if !self.open.is_empty() {
            plan.faults.raise(
                Code::JsonUnclosed,
                end,
                || "the input ends before the closing bracket",
            );
        }
        if !self.reached && !self.path.ends_at(0) && self.documents > 0 {
            plan.faults.raise(Code::EachUnmatched, end, || {
                let nearest = did_you_mean(
                    self.path.as_str(),
                    self.facts.left_out.0.keys().map(String::as_str),
                );
                format!("nothing stands at the path `{}`{}", self.path.as_str(), nearest)
            });
        }
    }

    fn small(&self, plan: &Plan) -> usize {
        SMALL_RECORD.min(plan.value_size())
    }

    fn note_blanks(&mut self, blanks: &[u8]) {
        let line = blanks.iter().rposition(|&byte| byte == b'\n');
        if line.is_some() {
            self.indent.get_or_insert_default().clear();
        }
        if let Some(indent) = self.indent.as_mut().filter(|indent| indent.len() < LONGEST_INDENT) {
            indent.extend(
                blanks[line.map_or(0, |at| at + 1)..].iter().take(LONGEST_INDENT - indent.len()),
            );
        }
    }
}

impl Framer for JsonFramer {
    fn frame(&mut self, window: Window<'_>, plan: &mut Plan) -> usize {
        let (input, mut at) = (window.bytes, 0);
        let mut scanners =
            Scanners { window, strings: Strings::new(input), extents: Extents::new(input) };
        plan.use_decoder(&self.decoder);
        self.layer.take().into_iter().for_each(|layer| plan.wrap([layer].into()));
        while !plan.is_stopped() && (at == input.len() || !plan.is_full()) {
            match &self.state {
                State::Record | State::Beside => match self.compact(&mut scanners, at, plan) {
                    Ok(next) => (at, self.indent) = (next, None),
                    Err(next) => return next,
                },
                State::Recovering(marker) => {
                    let Some(found) = memmem::find(&input[at..], &marker.text) else {
                        let undecided = if window.last { 0 } else { marker.text.len() };
                        let starts_character =
                            |&at: &usize| input.get(at).is_none_or(|byte| byte & 0xC0 != 0x80);
                        at = (at..=input.len().saturating_sub(undecided))
                            .rfind(starts_character)
                            .unwrap_or(at);
                        break;
                    };
                    let lead = at + found..at + found + marker.lead;
                    at = lead.end;
                    self.note_blanks(&input[lead]);
                    self.end_record(at, plan);
                    self.state = State::Item(false);
                }
                _ => {
                    let token = skip_blanks(input, at);
                    self.note_blanks(&input[at..token]);
                    at = token;
                    let Some(next) = input.get(at).and_then(|_| self.step(&mut scanners, at, plan))
                    else {
                        break;
                    };
                    if next > at {
                        self.indent = None;
                    }
                    at = next;
                }
            }
        }
        if window.last && at == input.len() && !plan.is_stopped() {
            self.finish(at, plan);
        }
        at
    }

    fn save(&self) -> Option<FramerState> {
        if !matches!(self.state, State::Item(_) | State::AfterItem)
            || self.preceding_len > Sample::SIZE
        {
            return None;
        }
        let first_key = (self.first_key.is_some(), self.first_key.clone().flatten());
        FramerState::of((
            &self.open,
            &self.state,
            &self.preceding,
            self.preceding_len,
            &self.indent,
            &self.marker,
            first_key,
            self.documents,
            self.reached,
        ))
    }

    fn restore(&mut self, saved: FramerState, _: &mut Plan) -> Option<()> {
        let first_key: (bool, _);
        (
            self.open,
            self.state,
            self.preceding,
            self.preceding_len,
            self.indent,
            self.marker,
            first_key,
            self.documents,
            self.reached,
        ) = saved.load()?;
        (self.first_key, self.envelope_changed) =
            (first_key.0.then_some(first_key.1), self.preceding_len > 0);
        Some(())
    }

    fn facts(&mut self) -> InputFacts {
        std::mem::take(&mut self.facts)
    }
}
