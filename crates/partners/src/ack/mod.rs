//! Acknowledgements: X12's TA1, 997 and 999, and EDIFACT's CONTRL.
//!
//! They are made from the very faults that validation finds. While an input is read, the auditor
//! (`auditor.rs`) files each fault under the innermost open envelope. When an envelope closes,
//! `x12.rs` or `contrl.rs` turns it into segments, which gather in the envelope round it. When an
//! interchange closes, its answer goes through the ordinary EDI writer (`answer.rs`).

mod answer;
mod auditor;
mod codes;
mod contrl;
mod envelope;
mod fault;
mod location;
mod rejection;
mod segment;
mod x12;

use std::io::Write;
use std::sync::{Arc, Mutex, PoisonError};

use recordmill_engine::transform::CompiledProfile;
use recordmill_engine::{Error, Input, Profile, Reader, Report};
use recordmill_parsers::{Purpose, ValidationLevel};

use self::auditor::Auditor;
pub use self::rejection::rejecting_warnings;

/// What [`acknowledge`] has read and written.
pub struct Acknowledged {
    pub report: Report,
    /// How many interchanges were written.
    pub interchanges: u64,
    /// How many messages stand in no envelope that could be answered.
    pub unanswerable: u64,
}

/// What an acknowledgement says of the parts that have no fault.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SoundParts {
    Accept,
    /// They were not taken either, because of the faults beside them.
    Reject,
}

/// Reads the inputs, and writes an interchange for each of theirs that needs an answer.
pub fn acknowledge(
    inputs: Vec<Input>,
    profile: &Profile,
    sound_parts: SoundParts,
    out: &mut dyn Write,
) -> Result<Acknowledged, Error> {
    // The answer depends on the input and its schemas alone, not on how records are cut or rejected.
    let mut profile = profile.clone().reading_only(ValidationLevel::Acknowledgement);
    profile.options.purpose = Purpose::Convert;
    profile.options.errors.clear();
    profile.settings.records = Default::default();
    let compiled = Arc::new(CompiledProfile::new(&profile, &[])?);

    let auditor = Auditor::new(compiled.space.clone(), profile.settings.ack.kind, sound_parts);
    let auditor = Arc::new(Mutex::new(auditor));
    let listener = auditor.clone();
    let mut reader = Reader::from_compiled(inputs, &compiled);
    reader.stream().on_audit_event(move |event| {
        listener.lock().unwrap_or_else(PoisonError::into_inner).handle(event);
    });

    let mut interchanges = 0;
    loop {
        let is_at_end = reader.stream().next_entry()?.is_none();
        let mut auditor = auditor.lock().unwrap_or_else(PoisonError::into_inner);
        for answer in auditor.finished_answers.drain(..) {
            answer.write(&compiled, out)?;
            interchanges += 1;
        }
        if is_at_end {
            let unanswerable = auditor.unanswerable_messages;
            return Ok(Acknowledged { report: reader.report(), interchanges, unanswerable });
        }
    }
}
