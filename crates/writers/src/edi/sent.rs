//! Lists the messages that a document writes, so that a job can match their acknowledgements.

use std::collections::BTreeMap;

use recordmill_core::edi::{Delimiter, EdiDelimiters};
use recordmill_definitions::edi::Syntax;
use serde::{Deserialize, Serialize};

use super::frame::HeaderFrame;
use super::position::position_of;

/// A longer segment is not searched for business keys.
const MAX_SEGMENT_LEN: usize = 64 << 10;
const UNA_LEN: usize = 9;

/// A message as its acknowledgement will name it. What it lacks is empty.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct SentMessage {
    pub is_x12: bool,
    pub sender: String,
    pub receiver: String,
    pub is_test: bool,
    pub control_number: String,
    pub functional_id: String,
    pub group_sender: String,
    pub group_receiver: String,
    pub group_number: String,
    pub message_type: String,
    pub reference: String,
    /// The name and the value of each business key that its segments have.
    pub keys: Vec<(String, String)>,
}

/// A header's frame, and the control number that it was written with.
#[derive(Clone, Copy)]
pub(super) struct NumberedHeader<'a> {
    pub frame: &'a [u8],
    pub control_number: &'a [u8],
}

pub(super) struct SentTracker {
    is_x12: bool,
    /// The element, such as `BIG02`, of each business key's name.
    key_fields: BTreeMap<String, String>,
    /// The frame of the latest interchange's header, and the syntax that it declares.
    syntax: Option<(Vec<u8>, Syntax)>,
    open: Option<SentMessage>,
    /// The start of a segment whose end is still to come.
    unfinished: Vec<u8>,
    pub finished: Vec<SentMessage>,
}

impl SentTracker {
    pub fn new(is_x12: bool, key_fields: BTreeMap<String, String>) -> Self {
        Self {
            is_x12,
            key_fields,
            syntax: None,
            open: None,
            unfinished: Vec::new(),
            finished: Vec::new(),
        }
    }

    pub fn open_message(
        &mut self,
        interchange: NumberedHeader<'_>,
        group: Option<NumberedHeader<'_>>,
        message: NumberedHeader<'_>,
    ) {
        let is_x12 = self.is_x12;
        let header = HeaderFrame::parse(interchange.frame).text;
        self.syntax.take_if(|(frame, _)| frame != interchange.frame);
        let (_, syntax) = self.syntax.get_or_insert_with(|| {
            (interchange.frame.into(), Syntax::new(delimiters(header, is_x12)))
        });
        let number = |header: NumberedHeader<'_>| value_of(syntax, header.control_number, 0, 1);
        let element = |header: NumberedHeader<'_>, element| {
            value_of(syntax, HeaderFrame::parse(header.frame).text, element, 1)
        };

        let mut sent = SentMessage {
            is_x12,
            control_number: number(interchange),
            reference: number(message),
            message_type: element(message, if is_x12 { 1 } else { 2 }),
            ..SentMessage::default()
        };
        if is_x12 {
            // An ISA's values may hold the separators that it declares, so it is only split at its
            // element separator. Each `nth` counts on from the last: ISA06, ISA08 and ISA15.
            let mut values = header.split(|&byte| byte == header[3]).map(String::from_utf8_lossy);
            sent.sender = values.nth(6).unwrap_or_default().trim().into();
            sent.receiver = values.nth(1).unwrap_or_default().trim().into();
            sent.is_test = values.nth(6).is_some_and(|usage| usage != "P");
        } else {
            let unb = header.get(UNA_LEN..).unwrap_or_default().trim_ascii_start();
            sent.sender = value_of(syntax, unb, 2, 1);
            sent.receiver = value_of(syntax, unb, 3, 1);
            sent.is_test = !matches!(&*value_of(syntax, unb, 11, 1), "" | "0");
        }
        if let Some(group) = group {
            sent.functional_id = element(group, 1);
            sent.group_sender = element(group, 2);
            sent.group_receiver = element(group, 3);
            sent.group_number = number(group);
        }
        self.unfinished.clear();
        self.open = Some(sent);
    }

    /// Looks for business keys in the open message's next segments.
    pub fn take_segments(&mut self, text: &[u8]) {
        let (Some(sent), Some((_, syntax))) = (&mut self.open, &self.syntax) else { return };
        if self.key_fields.is_empty() {
            return;
        }
        self.unfinished.extend_from_slice(text);
        let mut start = 0;
        while let Some(end) = syntax.segment_end(&self.unfinished, start) {
            let segment = self.unfinished[start..=end].trim_ascii_start();
            let tag = value_of(syntax, segment, 0, 1);
            for (name, field) in &self.key_fields {
                if let Some(position) = position_of(tag.as_bytes(), field.as_bytes()) {
                    let value = value_of(syntax, segment, position.element, position.component + 1);
                    if !value.is_empty() {
                        sent.keys.push((name.clone(), value));
                    }
                }
            }
            start = end + 1;
        }
        self.unfinished.drain(..start);
        if self.unfinished.len() > MAX_SEGMENT_LEN {
            self.unfinished.clear();
        }
    }

    pub fn close_message(&mut self) {
        if let Some(sent) = self.open.take() {
            self.finished.push(sent);
        }
    }
}

/// The delimiters that an ISA declares, or the UNA before a UNB. Writers use only single bytes.
fn delimiters(header: &[u8], is_x12: bool) -> EdiDelimiters {
    let optional = |byte: u8| (byte != b' ').then_some(Delimiter::byte(byte));
    match *header {
        [_, _, _, element, ..] if is_x12 => {
            let ending = header.splitn(17, |&byte| byte == element).last().unwrap_or_default();
            EdiDelimiters {
                element: Delimiter::byte(element),
                component: ending.first().copied().map(Delimiter::byte),
                terminator: Delimiter::byte(ending.get(1).copied().unwrap_or(b'~')),
                repetition: None,
                release: None,
            }
        }
        [_, _, _, component, element, _, release, repetition, terminator, ..] => EdiDelimiters {
            element: Delimiter::byte(element),
            component: optional(component),
            terminator: Delimiter::byte(terminator),
            repetition: optional(repetition),
            release: optional(release),
        },
        _ => EdiDelimiters::EDIFACT,
    }
}

fn value_of(syntax: &Syntax, segment: &[u8], element: usize, component: usize) -> String {
    let mut value = Vec::new();
    syntax.value(segment, element, component, &mut value);
    String::from_utf8_lossy(&value).trim().into()
}
