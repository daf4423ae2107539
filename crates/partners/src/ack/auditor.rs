//! Follows the envelopes and faults of a reading, and logs what an acknowledgement needs of them.

use std::io::{self, BufRead};
use std::mem;
use std::sync::{Arc, Mutex, PoisonError};

use recordmill_core::edi::{EdiDelimiters, EnvelopeLevel, ServiceSegmentKind};
use recordmill_core::{Level, ServiceSegment};
use recordmill_engine::read::{AuditEvent, InputPosition, RecordStream};
use recordmill_store::{Spool, SpoolReader, SwapSpace};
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

/// The entries of one reading, as JSON Lines.
pub struct AuditLog(Spool);

impl AuditLog {
    pub(super) fn entries(&self) -> AuditEntries<'_> {
        AuditEntries { text: self.0.pieces(), line: Vec::new() }
    }
}

pub(super) struct AuditEntries<'a> {
    text: SpoolReader<'a>,
    line: Vec<u8>,
}

impl AuditEntries<'_> {
    pub fn next(&mut self) -> io::Result<Option<AuditEntry>> {
        self.line.clear();
        if self.text.read_until(b'\n', &mut self.line)? == 0 {
            return Ok(None);
        }
        Ok(Some(serde_json::from_slice(&self.line)?))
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
        let empty = Spool::new(state.log.space());
        AuditLog(mem::replace(&mut state.log, empty))
    }
}

struct AuditState {
    log: Spool,
    /// The faults of each envelope that is open, indexed by [`EnvelopeLevel`].
    faults: [Option<Vec<ReportedFault>>; 3],
    /// The position and the header of the open message.
    message: Option<(InputPosition, Box<RawValue>)>,
    location: MessageLocation,
}

impl AuditState {
    fn new(space: &Arc<SwapSpace>) -> Self {
        let location = MessageLocation::default();
        Self { log: Spool::new(space), faults: Default::default(), message: None, location }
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
                let innermost = self.faults.iter_mut().flatten().last();
                if let Some(faults) = innermost.filter(|faults| faults.len() < MAX_FAULTS) {
                    let mut fault = ReportedFault::new(code, detail);
                    self.location.locate(&mut fault);
                    faults.push(fault);
                }
            }
            AuditEvent::Fault(..) => {}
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
        let mut line = serde_json::to_vec(entry).unwrap_or_default();
        line.push(b'\n');
        self.log.push(&line);
    }
}

fn values_of(segment: &ServiceSegment) -> Box<RawValue> {
    serde_json::from_slice(segment.values.as_bytes()).unwrap_or_default()
}
