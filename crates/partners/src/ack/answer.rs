//! Writes a finished answer through the EDI writer, which adds dates, control numbers and trailers.

use std::io::{self, Write};

use recordmill_core::edi::{Delimiter, EdiDelimiters};
use recordmill_engine::transform::CompiledProfile;
use recordmill_engine::{Error, ErrorKind};
use recordmill_settings::{self as settings, Character, Delimiters, Form};
use recordmill_store::Spool;
use recordmill_writers::{DocumentStart, Frames, OutputValue, ValueText, Writer, each_frame};

/// One interchange that answers another.
pub(super) struct Answer {
    pub form: Form,
    /// Those of the received interchange.
    pub delimiters: EdiDelimiters,
    /// As JSON, each with a comma before it.
    pub segments: Spool,
}

pub(super) enum Written {
    Yes,
    /// The received header lacks what the answer's own needs, so nothing has been written.
    DamagedHeader(Error),
}

impl Answer {
    pub fn write(self, compiled: &CompiledProfile, out: &mut dyn Write) -> Result<Written, Error> {
        let write_settings = settings::Write {
            delimiters: self.delimiter_settings(),
            line_end: compiled.rules.settings.write.line_end.clone(),
            ..Default::default()
        };
        let writer = compiled.writer(self.form, &write_settings)?;

        // The writer skips the null, which is there for the first segment's comma.
        let mut record = Spool::new(&compiled.space);
        record.push(b"{\"segments\":[null");
        record.append(self.segments);
        record.push(b"]}");
        let value =
            OutputValue { json: ValueText::Spooled(&record), ..OutputValue::from_json(b"") };

        let mut frames = Frames::default();
        frames.spool = Some(Spool::new(&compiled.space));
        if let Err(refusal) = writer.encoder().encode_in_any_key_order(value, &mut frames) {
            let message =
                format!("the interchange's header is too damaged to be answered: {refusal}");
            return Ok(Written::DamagedHeader(Error::new(ErrorKind::Output, message)));
        }
        write_document(&*writer, frames, out).map_err(Error::output)?;
        Ok(Written::Yes)
    }

    /// The received delimiters as settings. The writer chooses in place of one that is not ASCII.
    fn delimiter_settings(&self) -> Delimiters {
        let setting = |delimiter: Option<Delimiter>| match delimiter.map(Delimiter::first_byte) {
            None => Some(Character(None)),
            Some(byte) if byte.is_ascii() => Some(Character(Some(byte.into()))),
            Some(_) => None,
        };
        let received = self.delimiters;
        Delimiters {
            element: setting(Some(received.element)),
            component: setting(received.component),
            repetition: setting(received.repetition),
            release: setting(received.release),
            terminator: setting(Some(received.terminator)),
        }
    }
}

/// Writes spooled frames as one whole document.
fn write_document(writer: &dyn Writer, mut frames: Frames, out: &mut dyn Write) -> io::Result<()> {
    frames.spill();
    let mut document = writer.document(DocumentStart::New)?;
    if let Some(spool) = &frames.spool {
        each_frame(spool.pieces(), |kind, frame| document.write_frame(kind, frame, out))?;
    }
    document.finish(out)
}
