//! Follows the envelopes and faults of a reading, and logs what an acknowledgement needs of them.

use std::io::{self, BufRead};
use std::mem;
use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use recordmill_core::edi::{EdiDelimiters, EnvelopeLevel, ServiceSegmentKind};
use recordmill_core::{Level, ServiceSegment};
use recordmill_engine::read::{AuditEvent, InputPosition, RecordStream};
use recordmill_store::{Spool, SpoolReader, SwapSpace};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::fault::ReportedFault;
use super::location::MessageLocation;

/// Further faults are not listed. The envelope is rejected all the same.
const MAX_FAULTS: usize = 999;

/// A header or a trailer is a JSON object, with the keys that records have.
#[derive(Serialize, Deserialize)]
pub(super) enum AuditEntry {
    /// An interchange or a group begins.
    Open {
        level: EnvelopeLevel,
        header: Box<RawValue>,
        delimiters: EdiDelimiters,
    },
    /// It ends. The faults are its own, without those of the envelopes inside it.
    Close {
        level: EnvelopeLevel,
        trailer: Box<RawValue>,
        faults: Vec<ReportedFault>,
    },
    Message {
        position: InputPosition,
        header: Box<RawValue>,
        faults: Vec<ReportedFault>,
    },
}

/// What one reading has found, as JSON Lines.
pub struct AuditLog {
    entries: Spool,
    /// The bytes of each record that is rejected for its syntax.
    rejected: Spool,
}

impl AuditLog {
    fn new(space: &Arc<SwapSpace>) -> Self {
        Self { entries: Spool::new(space), rejected: Spool::new(space) }
    }

    pub(super) fn entries(&self) -> AuditEntries<'_> {
        AuditEntries(LogLines::new(&self.entries))
    }

    pub(super) fn rejected_records(&self) -> RejectedRecords<'_> {
        RejectedRecords { lines: LogLines::new(&self.rejected), current: Range::default() }
    }
}

struct LogLines<'a> {
    text: SpoolReader<'a>,
    line: Vec<u8>,
}

impl<'a> LogLines<'a> {
    fn new(log: &'a Spool) -> Self {
        Self { text: log.pieces(), line: Vec::new() }
    }

    fn next<T: DeserializeOwned>(&mut self) -> io::Result<Option<T>> {
        self.line.clear();
        if self.text.read_until(b'\n', &mut self.line)? == 0 {
            return Ok(None);
        }
        Ok(Some(serde_json::from_slice(&self.line)?))
    }
}

fn push_line(log: &mut Spool, value: &impl Serialize) {
    let mut line = serde_json::to_vec(value).unwrap_or_default();
    line.push(b'\n');
    log.push(&line);
}

pub(super) struct RejectedRecords<'a> {
    lines: LogLines<'a>,
    current: Range<InputPosition>,
}

impl RejectedRecords<'_> {
    /// Moves on to `position`, and says whether a rejected record holds it.
    pub fn contain(&mut self, position: InputPosition) -> io::Result<bool> {
        while self.current.end <= position
            && let Some(next) = self.lines.next()?
        {
            self.current = next;
        }
        Ok(self.current.contains(&position))
    }
}

pub(super) struct AuditEntries<'a>(LogLines<'a>);

impl AuditEntries<'_> {
    pub fn next(&mut self) -> io::Result<Option<AuditEntry>> {
        self.0.next()
    }

    /// Moves on to the message at `wanted`, and gives its faults.
    pub fn faults_at(&mut self, wanted: InputPosition) -> io::Result<Option<Vec<ReportedFault>>> {
        while let Some(entry) = self.next()? {
            if let AuditEntry::Message { position, faults, .. } = entry
                && position >= wanted
            {
                return Ok((position == wanted).then_some(faults));
            }
        }
        Ok(None)
    }
}

/// Listens to a reading whose options have `audits`. Each error of syntax rejects what it stands in.
pub struct Auditor(Arc<Mutex<AuditState>>);

impl Auditor {
    pub fn listen_to(stream: &mut RecordStream, space: &Arc<SwapSpace>) -> Self {
        let state = Arc::new(Mutex::new(AuditState::new(space)));
        let listener = state.clone();
        stream.on_audit_event(move |event| {
            listener.lock().unwrap_or_else(PoisonError::into_inner).handle(event);
        });
        Self(state)
    }

    pub fn finish(self) -> AuditLog {
        let mut state = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let empty = AuditLog::new(state.log.entries.space());
        mem::replace(&mut state.log, empty)
    }
}

struct AuditState {
    log: AuditLog,
    /// The faults of each envelope that is open, indexed by [`EnvelopeLevel`].
    faults: [Option<Vec<ReportedFault>>; 3],
    /// The position and the header of the open message.
    message: Option<(InputPosition, Box<RawValue>)>,
    location: MessageLocation,
    /// Whether an error of syntax has come since the latest rejected record.
    has_syntax_error: bool,
}

impl AuditState {
    fn new(space: &Arc<SwapSpace>) -> Self {
        let location = MessageLocation::default();
        Self {
            log: AuditLog::new(space),
            faults: Default::default(),
            message: None,
            location,
            has_syntax_error: false,
        }
    }

    fn handle(&mut self, event: AuditEvent<'_>) {
        match event {
            AuditEvent::Service(segment, position) => match segment.kind {
                ServiceSegmentKind::Header(delimiters) => self.open(segment, position, delimiters),
                ServiceSegmentKind::Trailer => self.close(segment),
            },
            AuditEvent::Landmark(landmark) => {
                if let [_, _, Some(faults)] = &self.faults {
                    self.location.advance(landmark, faults);
                }
            }
            // The standards keep a 997, a 999 and a CONTRL to syntax. An 824 or an APERAK is for content.
            AuditEvent::Fault(code, Level::Error, detail) if !code.is_about_content() => {
                self.has_syntax_error = true;
                let innermost = self.faults.iter_mut().flatten().last();
                if let Some(faults) = innermost.filter(|faults| faults.len() < MAX_FAULTS) {
                    let mut fault = ReportedFault::new(code, detail);
                    self.location.locate(&mut fault);
                    faults.push(fault);
                }
            }
            AuditEvent::Fault(..) => {}
            // A record's code is that of its first error.
            AuditEvent::Rejected(code, bytes) => {
                if mem::take(&mut self.has_syntax_error) || !code.is_about_content() {
                    push_line(&mut self.log.rejected, &bytes);
                }
            }
        }
    }

    fn open(
        &mut self,
        segment: &ServiceSegment,
        position: InputPosition,
        delimiters: EdiDelimiters,
    ) {
        let level = segment.level;
        let header = values_of(segment);
        self.faults[level as usize] = Some(Vec::new());
        if level == EnvelopeLevel::Message {
            self.message = Some((position, header));
        } else {
            self.push(&AuditEntry::Open { level, header, delimiters });
        }
    }

    fn close(&mut self, segment: &ServiceSegment) {
        let level = segment.level;
        let Some(mut faults) = self.faults[level as usize].take() else { return };
        let Some((position, header)) = self.message.take() else {
            return self.push(&AuditEntry::Close { level, trailer: values_of(segment), faults });
        };
        let location = mem::take(&mut self.location);
        for fault in &mut faults {
            fault.identifier = location.identifier_of(fault).cloned();
        }
        self.push(&AuditEntry::Message { position, header, faults });
    }

    fn push(&mut self, entry: &AuditEntry) {
        push_line(&mut self.log.entries, entry);
    }
}

fn values_of(segment: &ServiceSegment) -> Box<RawValue> {
    serde_json::from_slice(segment.values.as_bytes()).unwrap_or_default()
}
