//! Cuts Cargo-IMP into messages, and builds each from its lines.

use std::sync::Arc;

use recordmill_core::{
    Code, EnvelopeLayer, FaultDetail, Framer, InputFacts, JsonBuffer, Plan, Span, TreeWriter,
    Window, quoted,
};
use regex::Regex;

use super::definitions::{DEFINITIONS, Line};
use super::envelope::Envelope;
use super::{bare, identifier, is_tag};
use crate::Sample;

const START_OF_HEADING: char = '\u{1}';
const END_OF_TEXT: char = '\u{3}';

/// A line with its continuations so far.
#[derive(Default)]
struct Segment {
    tag: String,
    depth: usize,
    fields: Vec<(&'static str, String)>,
    /// The patterns of which each may take the next line, with those after it.
    sequels: Vec<&'static [Regex]>,
    continuations: JsonBuffer,
}

struct Message {
    kind: String,
    tree: TreeWriter,
    /// The tags of the segments that may get children, outermost first.
    open: Vec<String>,
    segment: Segment,
}

#[derive(Default)]
pub struct CargoImpFramer {
    message: Option<Message>,
    envelope: Envelope,
    /// Whether the last line was blank, and whether it ended with a carriage return.
    after_blank: bool,
    after_return: bool,
    breaks_by_return: bool,
    layer: Option<Arc<EnvelopeLayer>>,
    facts: InputFacts,
}

impl CargoImpFramer {
    pub fn new(options: &crate::ReadOptions, sample: &Sample<'_>) -> Self {
        // A blank line parts messages that have no version.
        let layer =
            || Arc::new(EnvelopeLayer { line_end: sample.line_end(), ..EnvelopeLayer::default() });
        Self {
            breaks_by_return: sample.line_break() == b'\r',
            layer: options.keep_source.then(layer),
            ..Self::default()
        }
    }

    fn take(&mut self, raw: &str, span: Span, plan: &mut Plan) {
        let (line, after_blank) = (bare(raw), std::mem::take(&mut self.after_blank));
        let is_awaited = self.message.as_ref().is_some_and(|message| !message.may_end());
        let is_new = identifier(line).filter(|&(kind, version)| {
            let is_known = DEFINITIONS.identifiers.iter().any(|known| known == kind);
            let is_apart = after_blank && !is_awaited;
            self.message.is_none()
                || is_known && (version.is_some() || is_apart)
                || is_apart && version.is_some() && kind.starts_with('F')
        });
        let mut envelope = Envelope::default();
        let is_address =
            envelope.take(line) && !envelope.is_empty() && (after_blank || line.starts_with('Q'));
        let ends = raw.starts_with(START_OF_HEADING)
            || is_address
            || line == "NNNN"
            || line.starts_with("ZCZC");
        if (ends || is_new.is_some()) && self.message.is_some() {
            self.end(span.start, plan);
        }
        match (&mut self.message, is_new) {
            (_, Some((kind, version))) => self.begin(kind, version, span.start, plan),
            (Some(_), _) if line.is_empty() => self.after_blank = true,
            (Some(message), _) => message.take(line, &span, plan),
            (None, _) if self.envelope.take(line) => {
                if !plan.in_record() && !self.envelope.is_empty() {
                    plan.begin(span.start);
                }
            }
            (None, _) => {
                self.begin("", None, span.start, plan);
                plan.faults.raise(Code::CargoImpNoMessage, &span, || {
                    format!("{} stands in no message", quoted(line))
                });
                self.message.iter_mut().for_each(|message| message.take(line, &span, plan));
            }
        }
        if raw.contains(END_OF_TEXT) {
            self.end(span.end, plan);
        }
    }

    fn begin(&mut self, kind: &str, version: Option<&str>, at: usize, plan: &mut Plan) {
        if !plan.in_record() {
            plan.begin(at);
        }
        let envelope = std::mem::take(&mut self.envelope);
        envelope.partners().into_iter().for_each(|(from, to)| self.facts.add_partners(from, to));
        self.facts.types.add(kind, u64::from(!kind.is_empty()));
        let (mut tree, members) = (TreeWriter::default(), envelope.members());
        let kind_if_any = Some(kind.as_bytes()).filter(|kind| !kind.is_empty());
        tree.open(&mut plan.text, kind_if_any, (!envelope.is_empty()).then_some(&[&members]));
        let fields = version.map(|version| ("version", version.into())).into_iter().collect();
        let segment = Segment { tag: kind.into(), fields, ..Segment::default() };
        self.message = Some(Message { kind: kind.into(), tree, open: Vec::new(), segment });
    }

    fn end(&mut self, at: usize, plan: &mut Plan) {
        if self.message.is_none() && plan.in_record() {
            self.begin("", None, at, plan);
        }
        let Some(mut message) = self.message.take() else { return };
        if !message.may_end() {
            plan.faults.raise(Code::CargoImpUnclosed, at, || {
                match DEFINITIONS.endings.get(&message.kind) {
                    Some(endings) => {
                        format!("the {} ends without {}", message.kind, endings.join(" or "))
                    }
                    None => "the message ends before its first line of data".into(),
                }
            });
        }
        message.write(Segment::default(), &mut plan.text);
        message.tree.close(&mut plan.text);
        plan.end(at);
    }
}

impl Message {
    fn may_end(&self) -> bool {
        let endings = DEFINITIONS.endings.get(&self.kind);
        endings.map_or(self.segment.tag != self.kind, |endings| endings.contains(&self.segment.tag))
    }

    fn take(&mut self, line: &str, span: &Span, plan: &mut Plan) {
        if self.segment.extend(line) {
            return;
        }
        let allows = |names: &[String], name: &String| names.is_empty() || names.contains(name);
        let mut candidates = DEFINITIONS.lines.iter().filter(|known| {
            allows(&known.messages, &self.kind) && allows(&known.follows, &self.segment.tag)
        });
        if let Some(segment) = candidates.find_map(|known| self.read(known, line)) {
            check_digit(&segment, span, plan);
            return self.write(segment, &mut plan.text);
        }

        let (head, rest) = line.split_once('/').unwrap_or((line, ""));
        let is_defined = DEFINITIONS.defines(&self.kind);
        if is_defined && !head.is_empty() {
            plan.faults.raise(Code::CargoImpUnknownLine, span, || {
                let kept = if is_tag(head) {
                    "its text stands in `data`"
                } else {
                    "is taken to continue the one above"
                };
                format!("{} is no known line of an {}, and {kept}", quoted(line), self.kind)
            });
        }
        if is_tag(head) || !head.is_empty() && !is_defined || self.segment.tag.is_empty() {
            let (tag, data) = if is_tag(head) { (head, rest) } else { ("text", line) };
            let fields = (!data.is_empty()).then(|| ("data", data.into())).into_iter().collect();
            return self
                .write(Segment { tag: tag.into(), fields, ..Segment::default() }, &mut plan.text);
        }
        let continuations = &mut self.segment.continuations;
        continuations.byte(if continuations.is_empty() { b'[' } else { b',' });
        continuations.string(line.strip_prefix('/').unwrap_or(line).as_bytes());
        plan.refuses(
            "a line with its continuations is",
            span.start..span.start + continuations.len(),
        );
    }

    fn read(&self, known: &'static Line, line: &str) -> Option<Segment> {
        let mut fields = fields_of(known.first.as_ref()?, line)?;
        let own = fields.iter().position(|(name, _)| *name == "tag").map(|at| fields.remove(at).1);
        Some(Segment {
            tag: own.unwrap_or_else(|| known.tag.clone()),
            depth: self
                .open
                .iter()
                .rposition(|open| known.parents.contains(open))
                .map_or(0, |at| at + 1),
            fields,
            sequels: known.sequels.iter().map(Vec::as_slice).collect(),
            continuations: JsonBuffer::default(),
        })
    }

    /// Writes the present segment, and makes `next` that.
    fn write(&mut self, next: Segment, out: &mut JsonBuffer) {
        self.open.truncate(next.depth);
        self.open.push(next.tag.clone());
        let segment = std::mem::replace(&mut self.segment, next);
        if segment.tag.is_empty() {
            return;
        }
        self.tree.enter(out, segment.depth);
        out.raw(b"{\"tag\":");
        out.string(segment.tag.as_bytes());
        segment
            .fields
            .iter()
            .for_each(|(name, value)| out.member(name.as_bytes(), value.as_bytes()));
        if !segment.continuations.is_empty() {
            out.raw(b",\"continuations\":");
            out.raw(segment.continuations.as_bytes());
            out.byte(b']');
        }
    }
}

impl Segment {
    /// Takes a line that gives it further fields.
    fn extend(&mut self, line: &str) -> bool {
        let is_new = |more: &Vec<(&str, String)>| {
            more.iter().all(|new| self.fields.iter().all(|old| old.0 != new.0))
        };
        let next = |sequel: &&'static [Regex]| {
            let (pattern, rest) = sequel.split_first()?;
            Some((fields_of(pattern, line).filter(is_new)?, rest))
        };
        let Some((more, rest)) = self.sequels.iter().find_map(next) else { return false };
        self.fields.extend(more);
        self.sequels = vec![rest];
        true
    }
}

fn fields_of(pattern: &'static Regex, line: &str) -> Option<Vec<(&'static str, String)>> {
    let found = pattern.captures(line)?;
    let field = |name: &'static str| Some((name, found.name(name)?.as_str().trim().to_owned()));
    Some(
        pattern
            .capture_names()
            .flatten()
            .filter_map(field)
            .filter(|(_, value)| !value.is_empty())
            .collect(),
    )
}

fn check_digit(segment: &Segment, span: &Span, plan: &mut Plan) {
    let serial = segment.fields.iter().find(|(name, _)| *name == "serial");
    let Some(serial) = serial.and_then(|(_, serial)| serial.parse::<u32>().ok()) else { return };
    let (said, due) = (serial % 10, serial / 10 % 7);
    if said != due {
        plan.faults.raise(Code::CargoImpCheckDigit, span, || {
            let message =
                format!("the waybill {serial:08} ends in {said}, its check digit is {due}");
            FaultDetail::from(message).segment(segment.tag.as_bytes(), None).element("serial")
        });
    }
}

impl Framer for CargoImpFramer {
    fn frame(&mut self, window: Window<'_>, plan: &mut Plan) -> usize {
        let (input, mut at) = (window.bytes, 0);
        self.layer.take().into_iter().for_each(|layer| plan.wrap([layer].into()));
        while at < input.len() && !plan.is_full() && !plan.is_stopped() {
            let end = memchr::memchr3(b'\n', b'\r', END_OF_TEXT as u8, &input[at..])
                .map(|len| at + len + 1);
            if plan.refuses("a line is", at..end.unwrap_or(input.len())) {
                break;
            }
            let Some(end) = end.or(window.last.then_some(input.len())) else { break };
            let line = &input[at..end];
            // Teletypes end a line with two returns and a line feed.
            if !(self.after_return && (line == b"\n" || line == b"\r" && !self.breaks_by_return)) {
                self.take(&String::from_utf8_lossy(line), at..end, plan);
            }
            (at, self.after_return) = (end, line.ends_with(b"\r"));
        }
        if window.last && at == input.len() && !plan.is_stopped() {
            self.end(at, plan);
        }
        at
    }

    fn facts(&mut self) -> InputFacts {
        std::mem::take(&mut self.facts)
    }
}
