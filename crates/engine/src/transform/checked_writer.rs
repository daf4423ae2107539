//! Checks each outgoing EDI message against `write.schema`, before it takes a control number.
//!
//! A value is first written on trial, as a document of its own, and that is read back just as
//! `validate` would read it. So what we send is held to the same checks as what we get.

use std::io::{self, BufWriter, Seek, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use recordmill_core::{Code, Format, counted};
use recordmill_parsers::ValidationLevel;
use recordmill_settings::{self as settings, Settings};
use recordmill_store::Spool;
use recordmill_writers::{
    ControlNumberSource, Document, DocumentStart, Encoder, Frames, OutputValue, Refusal, ValueText,
    Writer, each_frame,
};

use super::compiled::CompiledProfile;
use crate::diagnostic::{Diagnostic, Severity};
use crate::error::Error;
use crate::input::Input;
use crate::profile::Profile;
use crate::report::Report;

/// A refusal lists at most this many faults.
const MAX_LISTED: usize = 5;

/// The counters of a trial, which no partner ever sees.
#[derive(Default)]
pub(super) struct TrialCounters(AtomicU64);

impl ControlNumberSource for TrialCounters {
    fn next(&self, _: &str) -> io::Result<u64> {
        // The groups of one interchange need different numbers, and X12 allows nine digits.
        Ok(self.0.fetch_add(1, Ordering::Relaxed) % 999_999_999 + 1)
    }
}

pub(super) struct CheckedWriter {
    writer: Arc<dyn Writer>,
    trial: Arc<Trial>,
}

/// Writes a value as a document of its own, and reads that back.
struct Trial {
    /// A writer like the real one, but with [`TrialCounters`].
    writer: Arc<dyn Writer>,
    /// The profile that the document is read back with.
    reading: CompiledProfile,
}

impl CheckedWriter {
    /// Returns `writer` as it is unless `write` has EDI schemas. `settings` are those of the profile.
    pub fn wrap(
        writer: Arc<dyn Writer>,
        trial_writer: Arc<dyn Writer>,
        format: Format,
        write: &settings::Write,
        settings: &Settings,
    ) -> Result<Arc<dyn Writer>, Error> {
        let Some(schema) = &write.schema else { return Ok(writer) };
        // IDoc definitions under the same key are for another output.
        let definitions = Profile::new().schema(schema).rules()?.schemas;
        if definitions.edi.is_none() && definitions.idoc.is_some() {
            return Ok(writer);
        }
        let mut profile = Profile::new().format(format).schema(schema).each("message");
        profile.settings.input.encoding = write.encoding;
        profile.settings.input.delimiters = write.delimiters;
        profile.settings.limits = settings.limits.clone();
        profile.settings.diagnostics = settings.diagnostics.clone();
        profile.options.validation = ValidationLevel::FaultsOnly;
        profile.options.errors =
            Code::ALL.iter().copied().filter(|&code| is_of_schema(code)).collect();
        let reading = CompiledProfile::new(&profile.threads(1), &[])?;
        Ok(Arc::new(Self { writer, trial: Arc::new(Trial { writer: trial_writer, reading }) }))
    }
}

fn is_of_schema(code: Code) -> bool {
    code.is_about_content() || code.name().starts_with("schema.")
}

impl Writer for CheckedWriter {
    fn encoder(&self) -> Box<dyn Encoder> {
        Box::new(CheckedEncoder { encoder: self.writer.encoder(), trial: self.trial.clone() })
    }

    fn document(&self, start: DocumentStart<'_>) -> io::Result<Box<dyn Document>> {
        self.writer.document(start)
    }
}

struct CheckedEncoder {
    encoder: Box<dyn Encoder>,
    trial: Arc<Trial>,
}

impl Encoder for CheckedEncoder {
    fn encode(&mut self, value: OutputValue<'_>, out: &mut Frames) -> Result<(), Refusal> {
        let mut frames = Frames::default();
        if let ValueText::Spooled(text) = value.json {
            frames.spool = Some(Spool::new(text.space()));
        }
        self.encoder.encode(value, &mut frames)?;
        let report = self.trial.run(frames).map_err(|cause| {
            Refusal::new(Code::WriteSchema, format!("the message cannot be checked: {cause}"))
        })?;
        let is_fault = |diagnostic: &&Diagnostic| diagnostic.severity == Severity::Error;
        let faults: Vec<String> =
            report.diagnostics.iter().filter(is_fault).take(MAX_LISTED).map(describe).collect();
        if faults.is_empty() {
            return self.encoder.encode(value, out);
        }
        let mut message = format!("the message breaks write.schema: {}", faults.join("; "));
        if report.errors > faults.len() as u64 {
            message +=
                &format!("; and {}", counted(report.errors - faults.len() as u64, "more fault"));
        }
        Err(Refusal::new(Code::WriteSchema, message))
    }
}

impl Trial {
    fn run(&self, mut frames: Frames) -> Result<Report, Error> {
        const NAME: &str = "the outgoing message";
        frames.spill();
        let input = match &frames.spool {
            None => {
                let mut text = Vec::new();
                self.write(&frames.bytes[..], &mut text).map_err(Error::output)?;
                Input::bytes(NAME, text)
            }
            Some(spool) => {
                let written = spool.space().private_file().and_then(|mut file| {
                    self.write(spool.pieces(), &mut BufWriter::new(&file))?;
                    file.rewind()?;
                    Ok(file)
                });
                Input::stream(NAME, written.map_err(|cause| Error::swap(cause, spool.space()))?)
            }
        };
        let mut stream = self.reading.stream(vec![input]);
        while stream.next_entry()?.is_some() {}
        Ok(stream.report())
    }

    fn write(&self, frames: impl io::BufRead, out: &mut dyn Write) -> io::Result<()> {
        let mut document = self.writer.document(DocumentStart::New)?;
        each_frame(frames, |kind, frame| document.write_frame(kind, frame, out))?;
        document.finish(out)?;
        out.flush()
    }
}

fn describe(fault: &Diagnostic) -> String {
    match fault.position {
        Some(position) => format!("at segment {position}, {} ({})", fault.message, fault.code),
        None => format!("{} ({})", fault.message, fault.code),
    }
}
