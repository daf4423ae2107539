//! Builds the record of one message from its lines.
//!
//! A segment is written only when the next one begins, since later lines may add to it.

use std::mem;

use recordmill_core::{Code, FaultDetail, JsonBuffer, Plan, Span, TreeWriter, quoted};
use regex::Regex;

use super::definitions::{DEFINITIONS, LineDefinition};
use super::line::{LineMarker, MarkedText, MessageIdentifier, is_answer, is_tag};

struct NamedValue {
    name: &'static str,
    value: MarkedText,
}

/// A segment that has not been written yet.
#[derive(Default)]
struct PendingSegment {
    /// If this is empty, there is nothing to write.
    tag: MarkedText,
    depth: usize,
    fields: Vec<NamedValue>,
    /// The alternative sequences of patterns for the lines that may add fields.
    further_lines: Vec<&'static [Regex]>,
    /// The lines that continue it and fit no pattern, as a JSON array without its `]`.
    continuations: JsonBuffer,
}

pub struct MessageBuilder {
    message_type: String,
    tree: TreeWriter,
    /// The tags of the segments that may get children, outermost first.
    open_tags: Vec<String>,
    segment: PendingSegment,
    /// In an answer, the type of the message that it quotes, once that has begun.
    quoted_type: Option<String>,
}

impl MessageBuilder {
    /// Goes on with a record that `tree` has opened. The identifier is its first segment.
    pub fn new(
        identifier: MessageIdentifier<'_>,
        marker: &LineMarker<'_>,
        tree: TreeWriter,
    ) -> Self {
        let mut segment = PendingSegment::new(marker.keep(identifier.message_type));
        if let Some(version) = identifier.version {
            segment.fields.push(NamedValue { name: "version", value: marker.keep(version) });
        }
        let message_type = identifier.message_type.into();
        Self { message_type, tree, open_tags: Vec::new(), segment, quoted_type: None }
    }

    /// Whether this is an answer that has yet to quote the message which it answers.
    pub fn awaits_quote(&self) -> bool {
        is_answer(&self.message_type) && self.quoted_type.is_none()
    }

    /// Whether a line of just `FMA` or `FNA` begins another answer. In a manifest it is an airport.
    pub fn ends_at_next_answer(&self) -> bool {
        is_answer(&self.message_type) && self.quoted_type.as_deref() != Some("FFM")
    }

    /// Whether the message is complete if it ends with the latest segment.
    pub fn may_end(&self) -> bool {
        match DEFINITIONS.endings.get(&self.message_type) {
            Some(endings) => endings.contains(&self.segment.tag.text),
            None => self.segment.tag.text != self.message_type,
        }
    }

    pub fn add_line(&mut self, line: &str, span: &Span, marker: &LineMarker<'_>, plan: &mut Plan) {
        if self.awaits_quote()
            && let Some(identifier) = MessageIdentifier::parse(line)
            && DEFINITIONS.knows_type(identifier.message_type)
        {
            self.quoted_type = Some(identifier.message_type.into());
        }
        if self.segment.add_fields_from(line, marker) {
            return;
        }
        let known = DEFINITIONS
            .lines
            .iter()
            .filter(|definition| definition.applies(&self.message_type, &self.segment.tag.text))
            .find_map(|definition| self.parse_segment(definition, line, marker));
        match known {
            Some(segment) => {
                segment.verify_check_digit(span, plan);
                self.begin_segment(segment, &mut plan.text);
            }
            None => self.add_unknown_line(line, span, marker, plan),
        }
    }

    /// Completes the record's text. `at` is where the message ends.
    pub fn finish(mut self, at: usize, plan: &mut Plan) {
        if !self.may_end() {
            plan.faults.raise(Code::CargoImpUnclosed, at, || {
                match DEFINITIONS.endings.get(&self.message_type) {
                    Some(endings) => {
                        format!("the {} ends without {}", self.message_type, endings.join(" or "))
                    }
                    None => "the message ends before its first line of data".into(),
                }
            });
        }
        self.segment.write(&mut self.tree, &mut plan.text);
        self.tree.close(&mut plan.text);
    }

    /// Keeps a line that fits no definition, as a segment of its own or as a continuation.
    fn add_unknown_line(
        &mut self,
        line: &str,
        span: &Span,
        marker: &LineMarker<'_>,
        plan: &mut Plan,
    ) {
        let (head, rest) = line.split_once('/').unwrap_or((line, ""));
        let is_defined = DEFINITIONS.defines_lines_of(&self.message_type);
        if is_defined && !head.is_empty() {
            plan.faults.raise(Code::CargoImpUnknownLine, span, || {
                let outcome = if is_tag(head) {
                    "its text stands in `data`"
                } else {
                    "is taken to continue the one above"
                };
                format!(
                    "{} is no known line of an {}, and {outcome}",
                    quoted(line),
                    self.message_type
                )
            });
        }
        if is_tag(head) {
            self.begin_segment(
                PendingSegment::with_data(marker.keep(head), marker.keep(rest)),
                &mut plan.text,
            );
        } else if !head.is_empty() && !is_defined || self.segment.tag.text.is_empty() {
            self.begin_segment(
                PendingSegment::with_data(marker.keep("text"), marker.keep(line)),
                &mut plan.text,
            );
        } else {
            let continuations = &mut self.segment.continuations;
            continuations.byte(if continuations.is_empty() { b'[' } else { b',' });
            marker.keep(line.strip_prefix('/').unwrap_or(line)).write(continuations);
            let held = span.start..span.start + continuations.len();
            plan.stop_if_too_long("a line with its continuations is", held);
        }
    }

    fn parse_segment(
        &self,
        definition: &'static LineDefinition,
        line: &str,
        marker: &LineMarker<'_>,
    ) -> Option<PendingSegment> {
        let mut fields = captured_fields(definition.first_line.as_ref()?, line, marker)?;
        let tag = match fields.iter().position(|field| field.name == "tag") {
            Some(index) => fields.remove(index).value,
            None => {
                // The pattern has not captured the tag, which then begins the line or is not in it.
                let written =
                    line.get(..definition.tag.len()).filter(|start| *start == definition.tag);
                marker.keep(written.unwrap_or(&definition.tag))
            }
        };
        let parent = self.open_tags.iter().rposition(|open| definition.parents.contains(open));
        Some(PendingSegment {
            tag,
            depth: parent.map_or(0, |parent| parent + 1),
            fields,
            further_lines: definition.further_lines.iter().map(Vec::as_slice).collect(),
            continuations: JsonBuffer::default(),
        })
    }

    /// Writes the pending segment, and puts `next` in its place.
    fn begin_segment(&mut self, next: PendingSegment, out: &mut JsonBuffer) {
        self.open_tags.truncate(next.depth);
        self.open_tags.push(next.tag.text.clone());
        let finished = mem::replace(&mut self.segment, next);
        finished.write(&mut self.tree, out);
    }
}

impl PendingSegment {
    fn new(tag: MarkedText) -> Self {
        Self { tag, ..Self::default() }
    }

    fn with_data(tag: MarkedText, data: MarkedText) -> Self {
        let mut segment = Self::new(tag);
        if !data.text.is_empty() {
            segment.fields.push(NamedValue { name: "data", value: data });
        }
        segment
    }

    /// Adds the line's fields if it is one that may follow, and repeats no field. Says whether
    /// it did.
    fn add_fields_from(&mut self, line: &str, marker: &LineMarker<'_>) -> bool {
        let is_new = |new: &NamedValue| self.fields.iter().all(|old| old.name != new.name);
        let found = self.further_lines.iter().find_map(|&patterns| {
            let (pattern, later_patterns) = patterns.split_first()?;
            let fields = captured_fields(pattern, line, marker)?;
            fields.iter().all(is_new).then_some((fields, later_patterns))
        });
        let Some((fields, later_patterns)) = found else { return false };
        self.fields.extend(fields);
        self.further_lines = vec![later_patterns];
        true
    }

    /// The last digit of a waybill's serial number is the rest of it, modulo 7.
    fn verify_check_digit(&self, span: &Span, plan: &mut Plan) {
        let Some(field) = self.fields.iter().find(|field| field.name == "serial") else { return };
        let Ok(serial) = field.value.text.parse::<u32>() else { return };
        let stated = serial % 10;
        let expected = serial / 10 % 7;
        if stated != expected {
            plan.faults.raise(Code::CargoImpCheckDigit, span, || {
                let message = format!(
                    "the waybill {serial:08} ends in {stated}, its check digit is {expected}"
                );
                FaultDetail::from(message).segment(self.tag.text.as_bytes(), None).element("serial")
            });
        }
    }

    /// Writes the segment, and leaves its object open for children.
    fn write(&self, tree: &mut TreeWriter, out: &mut JsonBuffer) {
        if self.tag.text.is_empty() {
            return;
        }
        tree.enter(out, self.depth);
        out.raw(b"{\"tag\":");
        self.tag.write(out);
        for field in &self.fields {
            field.value.write_member(field.name, out);
        }
        if !self.continuations.is_empty() {
            out.raw(b",\"continuations\":");
            out.raw(self.continuations.as_bytes());
            out.byte(b']');
        }
    }
}

/// The named groups that are not blank, if `pattern` matches the line.
fn captured_fields(
    pattern: &'static Regex,
    line: &str,
    marker: &LineMarker<'_>,
) -> Option<Vec<NamedValue>> {
    let captures = pattern.captures(line)?;
    let mut fields = Vec::new();
    for name in pattern.capture_names().flatten() {
        let value = captures.name(name).map_or("", |group| group.as_str().trim());
        if !value.is_empty() {
            fields.push(NamedValue { name, value: marker.keep(value) });
        }
    }
    Some(fields)
}
