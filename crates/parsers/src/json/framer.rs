//! Walks down to the records of a JSON text, and finds where each ends.
//!
//! The containers above the records are read token by token. A value that stands beside the path to
//! the records is called a sibling. It is left out, or kept for the envelope.
//!
//! Each method that takes a token returns where the next one may begin, or `None` if it needs more
//! input or has stopped the plan.

mod bookmark;
mod damage;
mod records;
mod siblings;

use std::mem;
use std::ops::ControlFlow;
use std::sync::Arc;

use recordmill_core::{
    Code, EnvelopeLayer, Format, Framer, FramerState, InputFacts, JsonBuffer, Plan, Window,
    did_you_mean,
};
use recordmill_settings::Settings;
use serde::{Deserialize, Serialize};

use super::compact::Compactor;
use super::custom::read_fault_line;
use super::decoder::JsonDecoder;
use super::envelope::PrecedingMember;
use super::fault::JsonFault;
use super::path::RecordPath;
use super::recovery::RecordMarker;
use super::sniff::is_json_lines;
use super::token::{StringScanner, skip_blanks};
use crate::options::ReadOptions;
use crate::sample::Sample;
use crate::{BYTE_ORDER_MARK, DOS_END_MARK};

/// Precedes each value of a JSON text sequence (RFC 7464).
const RECORD_SEPARATOR: u8 = 0x1E;
const COMMA_OR_END: &str = "a comma, or the end of the array or object";

/// An open container above the records, with the offset in the path that has led to it.
#[derive(Clone, Copy, Serialize, Deserialize)]
enum OpenContainer {
    Object(usize),
    Array(usize),
    /// The array whose values are the records.
    Records,
}

impl OpenContainer {
    fn closing_bracket(self) -> u8 {
        match self {
            Self::Object(_) => b'}',
            Self::Array(_) | Self::Records => b']',
        }
    }
}

/// What precedes an item. Bookmarks hold it as a `bool`.
#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(from = "bool", into = "bool")]
enum After {
    Comma,
    Other,
}

impl From<bool> for After {
    fn from(is_comma: bool) -> Self {
        if is_comma { Self::Comma } else { Self::Other }
    }
}

impl From<After> for bool {
    fn from(after: After) -> Self {
        matches!(after, After::Comma)
    }
}

/// Where the framer stands. Bookmarks hold only `Item` and `AfterItem`.
#[derive(Serialize, Deserialize)]
enum JsonState {
    /// Before a value at the top, or after `[`, `{` or a comma.
    Item(After),
    /// After a key, with the path's offset if the key lies on it.
    Colon(Option<usize>),
    /// Before a value on the path, with the path's offset.
    Value(usize),
    AfterItem,
    /// In a record that is read as it comes.
    Record,
    /// In a value beside the path.
    Sibling,
    /// After a fault, searching for the next record.
    Recovering(RecordMarker),
}

struct JsonScanners<'a> {
    window: Window<'a>,
    strings: StringScanner<'a>,
}

pub struct JsonFramer {
    decoder: Arc<JsonDecoder>,
    path: RecordPath,
    is_json_lines: bool,
    /// Whether a line that begins with `!` reports a fault, as a custom parser's does.
    has_fault_lines: bool,
    /// The text around the records' source, if that is kept. The first plan takes it.
    source_layer: Option<Arc<EnvelopeLayer>>,
    line_break: u8,
    open: Vec<OpenContainer>,
    state: JsonState,
    compactor: Compactor,
    /// The latest key above the records, or a name for a value that has none.
    key: String,
    /// The text of the sibling that is being read.
    sibling: JsonBuffer,
    /// The members for the envelope. They are kept only if envelopes are wanted.
    preceding: Option<Vec<PrecedingMember>>,
    /// The size of those members in bytes.
    preceding_len: usize,
    envelope_changed: bool,
    /// The blanks since the last line feed, if nothing else stands there.
    indent: Option<Vec<u8>>,
    /// How to find the next record, if records begin lines.
    marker: Option<RecordMarker>,
    /// How to find the next record, if records share a line. The outer option is set once the first
    /// record has been examined for it.
    first_key_marker: Option<Option<RecordMarker>>,
    top_level_values: u64,
    /// Whether any value stood at the end of the path.
    path_reached: bool,
    facts: InputFacts,
}

impl JsonFramer {
    pub fn new(
        format: Format,
        settings: &Settings,
        options: &ReadOptions,
        sample: &Sample<'_>,
    ) -> Self {
        let max_depth = settings.limits.depth;
        let is_json_lines = format == Format::Custom || is_json_lines(sample);
        Self {
            decoder: Arc::new(JsonDecoder { max_depth }),
            path: RecordPath::new(settings.records.each.as_deref()),
            is_json_lines,
            has_fault_lines: format == Format::Custom,
            source_layer: options
                .keep_source
                .then(|| Arc::new(if is_json_lines { lines_layer() } else { array_layer() })),
            line_break: sample.line_break(),
            open: Vec::new(),
            state: JsonState::Item(After::Other),
            compactor: Compactor::new(max_depth, settings.limits.value_size.0),
            key: String::new(),
            sibling: JsonBuffer::default(),
            preceding: options.keep_envelopes.then(Vec::new),
            preceding_len: 0,
            envelope_changed: false,
            indent: Some(Vec::new()),
            marker: None,
            first_key_marker: None,
            top_level_values: 0,
            path_reached: false,
            facts: InputFacts::default(),
        }
    }

    /// Takes the token at `at`, which stands above the records.
    fn step(
        &mut self,
        scanners: &mut JsonScanners<'_>,
        at: usize,
        plan: &mut Plan,
    ) -> Option<usize> {
        let input = scanners.window.bytes;
        let byte = input[at];
        let container = self.open.last().copied();
        let closer = container.map(OpenContainer::closing_bracket);
        match (&self.state, container) {
            (JsonState::Item(_) | JsonState::AfterItem, _) if Some(byte) == closer => {
                if matches!(self.state, JsonState::Item(After::Comma)) {
                    plan.faults.raise(
                        Code::JsonComma,
                        at,
                        || "a comma stands before the closing bracket",
                    );
                }
                self.end_record(at, plan);
                self.close_container();
            }
            (JsonState::AfterItem, Some(_)) if byte == b',' => {
                self.end_record(at, plan);
                self.state = JsonState::Item(After::Comma);
            }
            (JsonState::AfterItem, Some(OpenContainer::Records)) if byte == b'{' => {
                self.end_record(at, plan);
                plan.faults.raise(Code::JsonComma, at, || "a comma is missing before this value");
                self.state = JsonState::Item(After::Other);
                return Some(at);
            }
            (JsonState::AfterItem, _) => {
                return self.recover(JsonFault::expected(at, COMMA_OR_END), input, plan);
            }
            (JsonState::Item(_), None) => return self.top_level_token(scanners, at, plan),
            (JsonState::Item(_), Some(OpenContainer::Records)) => {
                return self.begin_record(scanners, at, plan);
            }
            (JsonState::Item(_), Some(OpenContainer::Object(offset))) => {
                return self.read_key(scanners, offset, at, plan);
            }
            (JsonState::Item(_), Some(OpenContainer::Array(offset))) => {
                self.key = "[]".into();
                return self.value_on_path(scanners, offset, at, plan);
            }
            (&JsonState::Colon(Some(offset)), _) if byte == b':' => {
                self.state = JsonState::Value(offset)
            }
            (JsonState::Colon(None), _) if byte == b':' => self.begin_sibling(),
            (&JsonState::Value(offset), _) => {
                return self.value_on_path(scanners, offset, at, plan);
            }
            _ => return self.recover(JsonFault::expected(at, "\":\""), input, plan),
        }
        Some(at + 1)
    }

    /// Takes a token that stands in no container.
    #[inline]
    fn top_level_token(
        &mut self,
        scanners: &mut JsonScanners<'_>,
        at: usize,
        plan: &mut Plan,
    ) -> Option<usize> {
        let rest = &scanners.window.bytes[at..];
        if rest.starts_with(BYTE_ORDER_MARK) {
            return Some(at + BYTE_ORDER_MARK.len());
        }
        match rest[0] {
            DOS_END_MARK | RECORD_SEPARATOR => Some(at + 1),
            b',' if self.top_level_values > 0 => {
                let message = "a comma stands between values that are in no array";
                plan.faults.raise(Code::JsonComma, at, || message);
                Some(at + 1)
            }
            b'!' if self.has_fault_lines => read_fault_line(scanners.window, at, plan),
            _ => {
                let next = self.top_level_value(scanners, at, plan)?;
                self.top_level_values += 1;
                Some(next)
            }
        }
    }

    fn top_level_value(
        &mut self,
        scanners: &mut JsonScanners<'_>,
        at: usize,
        plan: &mut Plan,
    ) -> Option<usize> {
        if !self.path.ends_at(0) {
            self.key = "(value)".into();
            self.value_on_path(scanners, 0, at, plan)
        } else if self.is_json_lines {
            self.line_record(scanners, at, plan)
        } else if scanners.window.bytes[at] == b'[' {
            if self.top_level_values > 0 {
                let message = "another array follows; its values are records too";
                plan.faults.raise(Code::JsonSeveralArrays, at, || message);
            }
            self.value_on_path(scanners, 0, at, plan)
        } else {
            self.begin_record(scanners, at, plan)
        }
    }

    fn read_key(
        &mut self,
        scanners: &mut JsonScanners<'_>,
        offset: usize,
        at: usize,
        plan: &mut Plan,
    ) -> Option<usize> {
        let Window { bytes: input, last, .. } = scanners.window;
        let no_key = JsonFault::expected(at, "a key in double quotes");
        if input[at] != b'"' {
            return self.recover(no_key, input, plan);
        }
        let end = match scanners.strings.end(input, at) {
            Ok(Some(end)) => end,
            Ok(None) if last => return self.recover(no_key, input, plan),
            Ok(None) => {
                plan.stop_if_too_long("a key is", at..input.len());
                return None;
            }
            Err(fault) => return self.recover(fault, input, plan),
        };
        if plan.stop_if_too_long("a key is", at..end) {
            return None;
        }
        let as_written = |_| String::from_utf8_lossy(&input[at + 1..end - 1]).into();
        self.key = serde_json::from_slice(&input[at..end]).unwrap_or_else(as_written);
        self.state = JsonState::Colon(self.path.after(offset, &self.key));
        Some(end)
    }

    /// Takes a value that `offset` bytes of the path have led to.
    fn value_on_path(
        &mut self,
        scanners: &mut JsonScanners<'_>,
        offset: usize,
        at: usize,
        plan: &mut Plan,
    ) -> Option<usize> {
        let arrived = self.path.ends_at(offset);
        self.path_reached |= arrived;
        let container = match scanners.window.bytes[at] {
            b'[' if arrived => OpenContainer::Records,
            b'[' => OpenContainer::Array(offset),
            b'{' if !arrived => OpenContainer::Object(offset),
            // Converters from XML write a list of one as that one.
            byte if arrived && byte != b'n' => return self.begin_record(scanners, at, plan),
            _ => {
                self.begin_sibling();
                return Some(at);
            }
        };
        if self.open.len() >= self.decoder.max_depth {
            plan.faults.raise_limit(
                Code::LimitDepth,
                at,
                "values are nested",
                self.decoder.max_depth,
            );
            plan.stop();
        }
        self.open.push(container);
        self.state = JsonState::Item(After::Other);
        Some(at + 1)
    }

    fn close_container(&mut self) {
        self.open.pop();
        self.forget_preceding(self.open.len());
        self.state =
            if self.open.is_empty() { JsonState::Item(After::Other) } else { JsonState::AfterItem };
    }

    fn finish(&mut self, end: usize, plan: &mut Plan) {
        self.end_record(end, plan);
        if matches!(self.state, JsonState::Recovering(_)) {
            return;
        }
        if !self.open.is_empty() {
            plan.faults.raise(
                Code::JsonUnclosed,
                end,
                || "the input ends before the closing bracket",
            );
        }
        if !self.path_reached && !self.path.ends_at(0) && self.top_level_values > 0 {
            plan.faults.raise(Code::EachUnmatched, end, || {
                let nearest = did_you_mean(
                    self.path.as_str(),
                    self.facts.left_out.0.keys().map(String::as_str),
                );
                format!("nothing stands at the path `{}`{}", self.path.as_str(), nearest)
            });
        }
    }
}

impl Framer for JsonFramer {
    fn frame(&mut self, window: Window<'_>, plan: &mut Plan) -> usize {
        let input = window.bytes;
        let mut scanners = JsonScanners { window, strings: StringScanner::new(input) };
        plan.use_decoder(&self.decoder);
        if let Some(layer) = self.source_layer.take() {
            plan.set_source_envelope([layer].into());
        }
        let mut at = 0;
        while !plan.is_stopped() && (at == input.len() || !plan.is_full()) {
            match &self.state {
                JsonState::Record | JsonState::Sibling => {
                    match self.stream_value(&mut scanners, at, plan) {
                        ControlFlow::Continue(next) => {
                            at = next;
                            self.indent = None;
                        }
                        ControlFlow::Break(next) => return next,
                    }
                }
                JsonState::Recovering(marker) => {
                    let before_record = match damage::find_marker(marker, window, at) {
                        Ok(span) => span,
                        Err(searched) => {
                            at = searched;
                            break;
                        }
                    };
                    at = before_record.end;
                    self.note_blanks(&input[before_record]);
                    self.end_record(at, plan);
                    self.state = JsonState::Item(After::Other);
                }
                JsonState::Item(_)
                | JsonState::Colon(_)
                | JsonState::Value(_)
                | JsonState::AfterItem => {
                    let token = skip_blanks(input, at);
                    self.note_blanks(&input[at..token]);
                    at = token;
                    if at == input.len() {
                        break;
                    }
                    let Some(next) = self.step(&mut scanners, at, plan) else {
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
        self.save_bookmark()
    }

    fn restore(&mut self, saved: FramerState, _: &mut Plan) -> Option<()> {
        self.restore_bookmark(&saved)
    }

    fn facts(&mut self) -> InputFacts {
        mem::take(&mut self.facts)
    }
}

/// The text around records whose source is written out as JSON Lines.
fn lines_layer() -> EnvelopeLayer {
    EnvelopeLayer { line_end: b"\n", ..EnvelopeLayer::default() }
}

/// The text around records whose source is written out as an array.
fn array_layer() -> EnvelopeLayer {
    EnvelopeLayer {
        opening: "[\n".into(),
        separator: b",\n",
        closing: "\n]\n".into(),
        ..EnvelopeLayer::default()
    }
}
