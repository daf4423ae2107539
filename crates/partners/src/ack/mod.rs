//! Acknowledgements, made from the very faults that validation finds.

mod codes;
mod contrl;
mod whereabouts;
mod x12;

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::sync::{Arc, Mutex, PoisonError};

use recordmill_core::edi::{Delimiter, EdiDelimiters, EnvelopeLevel, ServiceSegmentKind};
use recordmill_core::{Code, JsonBuffer, Level, SchemaFinding, ServiceSegment};
use recordmill_parsers::ValidationLevel;
use recordmill_settings as settings;
use recordmill_settings::{AckKind, Character};
use recordmill_store::{Spool, SwapSpace};
use recordmill_writers::{DocumentStart, Frames, OutputValue, ValueText, each_frame};

use self::whereabouts::{Unit, Whereabouts};
use recordmill_engine::read::AuditEvent;
use recordmill_engine::transform::CompiledProfile;
use recordmill_engine::{Error, ErrorKind, Input, Profile, Reader, Report};
use recordmill_settings::Form;

/// A message that has more is rejected all the same.
const MOST_FAULTS: usize = 999;
/// They are never answered in kind.
const ACKNOWLEDGEMENTS: [&str; 3] = ["997", "999", "CONTRL"];

pub struct Fault {
    code: Code,
    tag: String,
    position: u64,
    finding: SchemaFinding,
    /// In X12, the loop that it stands in, and its business unit.
    loop_name: String,
    unit: Option<Unit>,
}

/// An envelope that is being read.
struct Envelope {
    header: BTreeMap<String, String>,
    /// Empty if it is missing.
    trailer: BTreeMap<String, String>,
    faults: Vec<Fault>,
    whereabouts: Whereabouts,
    /// The segments that answer what it holds, each with a comma before it.
    answers: Spool,
    received: u64,
    accepted: u64,
    /// How many of the things that it holds want an answer.
    answered: u64,
}

impl Envelope {
    fn get(&self, key: &str) -> &str {
        self.header.get(key).or(self.trailer.get(key)).map_or("", String::as_str)
    }

    /// A component of the element `key`, counted from 1.
    fn component(&self, key: &str, component: usize) -> &str {
        if component == 1 { self.get(key) } else { self.get(&format!("{key}_{component}")) }
    }
}

/// The first characters of a received value, since an answer must keep to its own lengths.
fn cut(value: &str, most: usize) -> &str {
    value.char_indices().nth(most).map_or(value, |(end, _)| &value[..end])
}

/// A received value, or something in its place where the answer must have one.
fn or_stand_in(value: &str) -> &str {
    if value.is_empty() { "0" } else { value }
}

/// Adds a segment, with a comma before it. A value's position is as in its key.
fn segment(tag: &str, values: &[(&str, &str)], out: &mut Spool) {
    let mut json = JsonBuffer::default();
    json.raw(b",{\"tag\":");
    json.string(tag.as_bytes());
    values.iter().for_each(|(position, value)| {
        json.member(format!("{tag}{position}").as_bytes(), value.as_bytes())
    });
    json.byte(b'}');
    out.push(json.as_bytes());
}

/// One interchange that answers another.
struct Answer {
    form: Form,
    delimiters: EdiDelimiters,
    segments: Spool,
}

struct Auditor {
    space: Arc<SwapSpace>,
    kind: Option<AckKind>,
    open: [Option<Envelope>; 3],
    delimiters: EdiDelimiters,
    answers: Vec<Answer>,
    unanswerable: u64,
}

impl Auditor {
    fn take(&mut self, seen: AuditEvent<'_>) {
        match seen {
            AuditEvent::Service(service) => match service.kind {
                ServiceSegmentKind::Header(delimiters) => self.open(service, delimiters),
                ServiceSegmentKind::Trailer => self.close(service),
            },
            AuditEvent::Landmark(landmark) => {
                if let [.., Some(message)] = &mut self.open {
                    message.whereabouts.pass(landmark, &message.faults);
                }
            }
            AuditEvent::Fault(code, level, detail) => {
                let name = code.name();
                let counts = level == Level::Error
                    || ["count", "reference"].iter().any(|end| name.ends_with(end))
                    || name.starts_with("schema.") && code != Code::SchemaUnknownMessage
                    || matches!(code, Code::EdifactMixedGrouping);
                let Some(open) = self
                    .open
                    .iter_mut()
                    .rev()
                    .flatten()
                    .next()
                    .filter(|open| counts && open.faults.len() < MOST_FAULTS)
                else {
                    return;
                };
                let mut finding = detail.finding.as_deref().cloned().unwrap_or_default();
                if let Some(number) = detail.element.as_ref().and_then(|it| it.strip_prefix("ISA"))
                {
                    finding.element = number.parse().unwrap_or(0);
                }
                let mut fault = Fault {
                    code,
                    tag: detail.segment.clone().unwrap_or_default(),
                    position: detail.position.unwrap_or(0),
                    finding,
                    loop_name: String::new(),
                    unit: None,
                };
                open.whereabouts.locate(&mut fault);
                open.faults.push(fault);
            }
        }
    }

    fn open(&mut self, service: &ServiceSegment, delimiters: EdiDelimiters) {
        if service.level == EnvelopeLevel::Interchange {
            self.delimiters = delimiters;
        }
        let header = serde_json::from_slice(service.values.as_bytes()).unwrap_or_default();
        self.open[service.level as usize] = Some(Envelope {
            header,
            trailer: BTreeMap::new(),
            faults: Vec::new(),
            whereabouts: Whereabouts::default(),
            answers: Spool::new(&self.space),
            received: 0,
            accepted: 0,
            answered: 0,
        });
    }

    fn close(&mut self, service: &ServiceSegment) {
        let Some(mut own) = self.open[service.level as usize].take() else { return };
        own.trailer = serde_json::from_slice(service.values.as_bytes()).unwrap_or_default();
        let (tier, is_x12) = (
            service.level,
            ["ISA01", "GS01", "ST01"].iter().any(|key| own.header.contains_key(*key))
                || own.header.contains_key("ISA13"),
        );
        let [interchange, group, _] = &mut self.open;
        let is_addressed =
            |interchange: &Envelope| is_x12 || interchange.header.contains_key("UNB05");
        match (
            tier,
            interchange.as_mut().filter(|interchange| is_addressed(interchange)),
            group.as_mut(),
        ) {
            (EnvelopeLevel::Interchange, ..) if is_addressed(&own) => {
                let segments = if is_x12 {
                    x12::interchange(own, self.kind)
                } else {
                    contrl::interchange(own)
                };
                self.answers.extend(segments.map(|segments| Answer {
                    form: if is_x12 { Form::X12 } else { Form::Edifact },
                    delimiters: self.delimiters,
                    segments,
                }));
            }
            (EnvelopeLevel::Group, Some(interchange), _) if is_x12 => {
                x12::group(own, interchange, self.kind)
            }
            (EnvelopeLevel::Group, Some(interchange), _) => contrl::group(own, interchange),
            (EnvelopeLevel::Message, Some(_), Some(group)) if is_x12 => {
                x12::message(&own, group, self.kind)
            }
            (EnvelopeLevel::Message, Some(interchange), group) if !is_x12 => {
                let version = contrl::Version::of(interchange);
                contrl::message(&own, group.unwrap_or(interchange), version)
            }
            (EnvelopeLevel::Message, ..) => self.unanswerable += 1,
            _ => {}
        }
    }
}

pub struct Acknowledged {
    pub report: Report,
    pub interchanges: u64,
    /// Messages that stand in no envelope that could be answered.
    pub unanswerable: u64,
}

/// Writes an interchange for each of the inputs' that wants an answer.
pub fn acknowledge(
    inputs: Vec<Input>,
    profile: &Profile,
    out: &mut dyn Write,
) -> Result<Acknowledged, Error> {
    let mut profile = profile.clone().reading_only(ValidationLevel::Acknowledgement);
    profile.options.purpose = recordmill_parsers::Purpose::Convert;
    profile.options.errors.clear();
    profile.settings.records = Default::default();
    let compiled = Arc::new(CompiledProfile::new(&profile, &[])?);
    let auditor = Auditor {
        space: compiled.space.clone(),
        kind: profile.settings.ack.kind,
        open: Default::default(),
        delimiters: EdiDelimiters::EDIFACT,
        answers: Vec::new(),
        unanswerable: 0,
    };
    let (auditor, mut reader, mut interchanges) =
        (Arc::new(Mutex::new(auditor)), Reader::from_compiled(inputs, &compiled), 0);
    let shared = auditor.clone();
    reader.stream().on_audit_event(move |seen| {
        shared.lock().unwrap_or_else(PoisonError::into_inner).take(seen)
    });
    loop {
        let goes_on = reader.stream().next_entry()?.is_some();
        let mut auditor = auditor.lock().unwrap_or_else(PoisonError::into_inner);
        for answer in auditor.answers.drain(..) {
            write(answer, &compiled, out)?;
            interchanges += 1;
        }
        if !goes_on {
            return Ok(Acknowledged {
                report: reader.report(),
                interchanges,
                unanswerable: auditor.unanswerable,
            });
        }
    }
}

fn write(
    Answer { form, delimiters, segments }: Answer,
    compiled: &CompiledProfile,
    out: &mut dyn Write,
) -> Result<(), Error> {
    let delimiters = delimiters_to_write(delimiters);
    let writer = compiled.writer(
        form,
        &settings::Write {
            delimiters,
            line_end: compiled.rules.settings.write.line_end.clone(),
            ..Default::default()
        },
    )?;
    let (mut record, mut frames) = (Spool::new(&compiled.space), Frames::default());
    record.push(b"{\"segments\":[null");
    record.append(segments);
    record.push(b"]}");
    frames.spool = Some(Spool::new(&compiled.space));
    let encoded = writer.encoder().encode_any(
        OutputValue { json: ValueText::Spooled(&record), ..OutputValue::of(b"") },
        &mut frames,
    );
    encoded.map_err(|refusal| {
        Error::new(
            ErrorKind::Output,
            format!("the interchange's header is too damaged to be answered: {}", refusal.0.1),
        )
    })?;
    frames.spill();
    let mut write = || -> io::Result<()> {
        let mut document = writer.document(DocumentStart::New)?;
        frames.spool.iter().try_for_each(|frames| {
            each_frame(frames.pieces(), |kind, frame| document.take(kind, frame, out))
        })?;
        document.finish(out)
    };
    write().map_err(Error::output)
}

/// The settings with which an answer gets the delimiters of the interchange that it answers.
/// The writer takes only ASCII delimiters, so it chooses its default in place of any other.
fn delimiters_to_write(received: EdiDelimiters) -> settings::Delimiters {
    let setting = |delimiter: Option<Delimiter>| match delimiter.map(Delimiter::first_byte) {
        None => Some(Character(None)),
        Some(byte) if byte.is_ascii() => Some(Character(Some(byte.into()))),
        Some(_) => None,
    };
    settings::Delimiters {
        element: setting(Some(received.element)),
        component: setting(received.component),
        repetition: setting(received.repetition),
        release: setting(received.release),
        terminator: setting(Some(received.terminator)),
    }
}

/// The warnings for which an acknowledgement rejects a message. A job that sends one must not deliver such a message.
pub fn rejecting_warnings() -> Vec<Code> {
    let is_of_schema = |code: &Code| {
        code.name().starts_with("schema.") && code.scope() == recordmill_core::FaultScope::Record
    };
    let mut codes: Vec<_> = Code::ALL.iter().copied().filter(is_of_schema).collect();
    codes.extend([Code::UntCount, Code::UntReference, Code::SeCount, Code::SeReference]);
    codes
}
