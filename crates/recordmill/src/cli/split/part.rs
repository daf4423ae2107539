//! One file of a split.

use std::io::{self, BufWriter, Write};
use std::path::PathBuf;

use recordmill_core::{Charset, EnvelopeWriter};
use recordmill_writers::layout::{Completer, LineWriter, TextExtent};
use recordmill_writers::{Document, DocumentStart, Encoder, Frames, OutputValue, each_frame};
use tempfile::NamedTempFile;

use crate::cli::run::Failure;
use recordmill_core::Format;
use recordmill_engine::read::RecordEntry;
use recordmill_engine::transform::CompiledProfile;
use recordmill_engine::{Error, Profile};
use recordmill_settings::Form;

enum Kind {
    /// The input's own text, inside its envelopes or ancestors.
    Text(EnvelopeWriter),
    /// The same for a layout with trailers, with the start of a line that is not whole yet.
    Lines(EnvelopeWriter, Box<Completer>, Vec<u8>),
    Sheet(Box<dyn Encoder>, Box<dyn Document>),
}

pub struct Part {
    path: PathBuf,
    file: BufWriter<NamedTempFile>,
    kind: Kind,
    charset: Option<Charset>,
}

impl Part {
    pub fn new(path: PathBuf, entry: &RecordEntry<'_>, profile: &Profile) -> Result<Self, Failure> {
        let (rules, failed) = (&entry.input.rules, |error| Failure::writing(&path, &error));
        let mut builder = tempfile::Builder::new();
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o666));
        let mut file = BufWriter::with_capacity(
            1 << 16,
            builder.tempfile_in(path.parent().unwrap_or(&path)).map_err(failed)?,
        );
        let (charset, head) = (
            entry.charset.unwrap_or(Charset::Utf8),
            entry.context.source_envelope.as_ref().and_then(|layers| layers.first()),
        );
        let mut kind = if entry.input.format == Some(Format::Excel) {
            if rules.has_layout() {
                return Err(Failure::Usage(
                    "a workbook is split by its rows; leave the layout out, and use --group-by"
                        .into(),
                ));
            }
            let writer = CompiledProfile::new(profile, &[])?.writer(
                Form::Xlsx,
                &recordmill_settings::Write {
                    header: rules.settings.input.header,
                    ..Default::default()
                },
            )?;
            Kind::Sheet(writer.encoder(), writer.document(DocumentStart::New).map_err(failed)?)
        } else if rules.has_control_totals() {
            let writer = LineWriter::new(
                recordmill_engine::transform::writer_template(rules),
                charset,
                entry.input.delimiter.unwrap_or(','),
            )
            .map_err(|error| Failure::Usage(error.to_string()))?;
            Kind::Lines(
                EnvelopeWriter::default(),
                Box::new(Completer::new(writer, entry.input.line_end)),
                Vec::new(),
            )
        } else {
            Kind::Text(EnvelopeWriter::default())
        };
        if entry.input.bom_len > 0 {
            charset.write_encoded("\u{FEFF}".as_bytes(), &mut file).map_err(failed)?;
        }
        // Titles and the header are no lines of the layout.
        if let (Kind::Lines(wrapper, ..), Some(head)) = (&mut kind, head) {
            let mut text = Vec::new();
            wrapper.enter(std::slice::from_ref(head), b"", &mut text);
            charset.write_encoded(&text, &mut file).map_err(failed)?;
        }
        Ok(Self { path, file, kind, charset: entry.charset })
    }

    pub fn admits(&self, entry: &RecordEntry<'_>) -> bool {
        let Kind::Text(wrapper) = &self.kind else { return true };
        wrapper.admits(entry.context.source_envelope.as_deref().unwrap_or_default())
    }

    pub fn add(&mut self, entry: &RecordEntry<'_>) -> Result<(), Failure> {
        // The set may be decided only after the part has begun, while all was ASCII.
        self.charset = entry.charset;
        let wrapper = match &mut self.kind {
            Kind::Text(wrapper) | Kind::Lines(wrapper, ..) => wrapper,
            Kind::Sheet(encoder, document) => {
                let (json, mut frames) =
                    (entry.text.map_or(Ok("{}".into()), |text| text.to_str())?, Frames::default());
                encoder
                    .encode_in_any_key_order(OutputValue::from_json(json.as_bytes()), &mut frames)
                    .map_err(|refusal| Failure::Run(refusal.to_string()))?;
                return each_frame(&frames.bytes[..], |kind, frame| {
                    document.write_frame(kind, frame, &mut self.file)
                })
                .map_err(|error| Failure::writing(&self.path, &error));
            }
        };
        let (mut start, mut text) = (Vec::new(), Vec::new());
        io::Read::read_to_end(&mut io::Read::take(entry.source.reader(), 8), &mut start)
            .map_err(Error::output)?;
        let line_end = wrapper.enter(
            entry.context.source_envelope.as_deref().unwrap_or_default(),
            &start,
            &mut text,
        );
        entry.source.for_each_piece(|piece| {
            text.extend_from_slice(piece);
            // A character is never cut in two.
            let whole = (0..text.len())
                .rev()
                .take(4)
                .find(|&at| text[at] & 0xC0 != 0x80)
                .unwrap_or(text.len());
            self.write(&text[..whole], false).map_err(Error::output)?;
            text.drain(..whole);
            Ok(())
        })?;
        text.extend_from_slice(line_end);
        self.write(&text, true).map_err(|error| Failure::writing(&self.path, &error))
    }

    fn write(&mut self, text: &[u8], last: bool) -> io::Result<()> {
        let Kind::Lines(_, completer, pending) = &mut self.kind else {
            return self.charset.unwrap_or(Charset::Utf8).write_encoded(text, &mut self.file);
        };
        pending.extend_from_slice(text);
        let extent = if last { TextExtent::Complete } else { TextExtent::Partial };
        let taken = completer.copy_lines(pending, extent, &mut self.file)?;
        pending.drain(..taken);
        Ok(())
    }

    /// The file appears whole, and never in the place of another.
    pub fn finish(mut self) -> Result<(), Failure> {
        let (path, mut closing) = (self.path.clone(), Vec::new());
        let finished = match &mut self.kind {
            Kind::Text(wrapper) => {
                wrapper.close(&mut closing);
                self.write(&closing, true)
            }
            Kind::Lines(_, completer, _) => completer.finish(&mut self.file),
            Kind::Sheet(_, document) => document.finish(&mut self.file),
        };
        let persisted = finished
            .and_then(|()| self.file.flush())
            .and_then(|()| Ok(self.file.into_inner()?.persist_noclobber(&path)?));
        persisted.map(drop).map_err(|error| Failure::writing(&path, &error))
    }
}
