//! The elements that stand above and between the records.

use std::borrow::Cow;

use recordmill_core::{Code, Faults, JsonBuffer, NameCounts, Plan, Span};
use recordmill_settings::Settings;

use super::elements::Elements;
use super::token::{Token, Tokenizer, Value};
use super::walker::{Names, Problem, Walker, mismatch};
use super::{is_blank, references};

#[derive(Default)]
struct Frame {
    holds_records: bool,
    /// Its attributes and children. They count as left out only if it holds records; otherwise it
    /// is left out as a whole.
    contents: NameCounts,
    namespaces: Vec<(Vec<u8>, JsonBuffer)>,
    /// What it and its children have added to the envelope.
    size: usize,
}

pub struct Outside {
    pub names: Names,
    frames: Vec<Frame>,
    pub left_out: NameCounts,
    /// Also builds what precedes the records, if envelopes are wanted.
    pub walker: Walker<Elements>,
    keeps: bool,
    keeps_namespaces: bool,
    changed: bool,
    size: usize,
    most_depth: usize,
}

impl Outside {
    pub fn new(settings: &Settings, options: &crate::ReadOptions) -> Self {
        Self {
            names: Names::default(),
            frames: Vec::new(),
            left_out: NameCounts::default(),
            walker: Walker::new(Elements::new(settings), &settings.limits),
            keeps: options.keep_envelopes,
            keeps_namespaces: settings.records.chunk_size().is_some(),
            changed: false,
            size: 0,
            most_depth: settings.limits.depth,
        }
    }

    /// Takes the token at `span`.
    pub fn take(
        &mut self,
        token: Token,
        tokenizer: &Tokenizer<'_>,
        text: &[u8],
        span: Span,
        plan: &mut Plan,
    ) -> Result<(), Problem> {
        let mut closes = None;
        let token = match token {
            Token::Start { name, empty } => {
                self.open(&text[name.clone()], &tokenizer.attributes, text, &mut plan.faults)?;
                closes = empty.then(|| name.clone());
                Token::Start { name, empty: false }
            }
            Token::End(name) => return self.close_to(&text[name], tokenizer, plan),
            Token::Text(Value { ref span, .. }) | Token::CData(ref span) => {
                let content = &text[span.clone()];
                let Some(frame) = self.frames.last_mut() else { return Ok(()) };
                if !content.iter().all(|&byte| is_blank(byte)) {
                    frame.contents.add("#text", 1);
                } else if frame.holds_records {
                    return Ok(());
                }
                if matches!(token, Token::Text(_)) && self.refers_to_elements(content) {
                    return Err(Problem::new(
                        Code::XmlSyntax,
                        "an entity with elements stands outside the records, and is not searched for them",
                    ));
                }
                token
            }
            _ => return Ok(()),
        };
        if let Some(frame) = self.frames.last_mut().filter(|_| self.keeps) {
            let expanded = self.walker.expanded;
            self.walker.take(token, tokenizer, text, span.end, &mut plan.faults)?;
            let size = span.len() + self.walker.expanded - expanded;
            (frame.size, self.size, self.changed) = (frame.size + size, self.size + size, true);
            plan.refuses("what precedes the records is", span.start..span.start + self.size);
        }
        closes.map_or(Ok(()), |name| self.close_to(&text[name], tokenizer, plan))
    }

    /// Notes that the open elements hold a record.
    pub fn note_record(&mut self) {
        self.frames
            .iter_mut()
            .rev()
            .take_while(|frame| !frame.holds_records)
            .for_each(|frame| frame.holds_records = true);
    }

    pub fn begin_record(&mut self, plan: &mut Plan) {
        self.note_record();
        if std::mem::take(&mut self.changed) {
            plan.envelope(&self.walker.builder.flatten(self.names.iter()));
        }
    }

    /// Adds the namespace declarations in scope as members, each with a comma after it.
    pub fn write_namespaces(&self, out: &mut JsonBuffer) {
        let all = self.frames.iter().flat_map(|frame| &frame.namespaces);
        let innermost: std::collections::BTreeMap<_, _> =
            all.map(|(name, value)| (name, value)).collect();
        for (name, value) in innermost {
            out.key(&[b"@", &name[..]].concat());
            out.byte(b'"');
            out.raw(value.as_bytes());
            out.raw(b"\",");
        }
    }

    /// Closes all that is open.
    pub fn finish(&mut self) {
        while !self.frames.is_empty() {
            self.pop();
        }
    }

    fn open(
        &mut self,
        name: &[u8],
        attributes: &[(Span, Value)],
        text: &[u8],
        faults: &mut Faults,
    ) -> Result<(), Problem> {
        if self.frames.len() >= self.most_depth {
            return Err(Problem::limit(Code::LimitDepth, "elements are nested", self.most_depth));
        }
        let mut frame = Frame::default();
        for (key, value) in attributes {
            let key = &text[key.clone()];
            if key != b"xmlns" && !key.starts_with(b"xmlns:") {
                frame.contents.add(&format!("@{}", lossy(key)), 1);
            } else if self.keeps_namespaces {
                let mut address = JsonBuffer::default();
                self.walker.value(text, value.span.clone(), &mut address, faults)?;
                address.mend(0);
                frame.namespaces.push((lossy(key).as_bytes().into(), address));
            }
        }
        self.frames.push(frame);
        self.names.push(name);
        Ok(())
    }

    /// Takes an end tag. One that skips open elements closes them too.
    fn close_to(
        &mut self,
        name: &[u8],
        tokenizer: &Tokenizer<'_>,
        plan: &mut Plan,
    ) -> Result<(), Problem> {
        let fault = (self.names.last() != Some(name)).then(|| mismatch(name, self.names.last()));
        let depth = self.names.iter().rposition(|open| open == name).unwrap_or(self.frames.len());
        while self.frames.len() > depth {
            let keeps_it = self.frames.last().is_some_and(|frame| !frame.holds_records);
            if self.keeps && self.walker.names.len() == self.frames.len() {
                let open = self.names.last().unwrap_or_default().to_vec();
                if keeps_it {
                    self.walker.take(
                        Token::End(0..open.len()),
                        tokenizer,
                        &open,
                        0,
                        &mut plan.faults,
                    )?;
                    self.walker.out.clear();
                } else {
                    self.walker.names.pop();
                    self.walker.builder.discard();
                }
                self.changed = true;
            }
            self.pop();
        }
        fault.map_or(Ok(()), Err)
    }

    fn pop(&mut self) {
        let Some(frame) = self.frames.pop() else { return };
        match self.frames.last_mut() {
            Some(parent) if !frame.holds_records => {
                parent.contents.add(&lossy(self.names.last().unwrap_or_default()), 1);
                parent.size += frame.size;
            }
            _ => {
                self.left_out.merge(&frame.contents);
                self.size -= frame.size;
            }
        }
        self.names.pop();
    }

    fn refers_to_elements(&self, text: &[u8]) -> bool {
        let entities = &self.walker.doctype.entities;
        let mut names =
            memchr::memchr_iter(b'&', text).filter_map(|at| references::name(&text[at + 1..]));
        !entities.is_empty()
            && names.any(|name| entities.get(name).is_some_and(|text| text.contains(&b'<')))
    }
}

fn lossy(name: &[u8]) -> Cow<'_, str> {
    String::from_utf8_lossy(name)
}
