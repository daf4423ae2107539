//! Writes one file of a split. The file appears whole, and never replaces another.

use std::io::{self, BufWriter, Read, Write};
use std::path::{Path, PathBuf};
use std::slice;

use recordmill_core::{Charset, EnvelopeWriter, Format};
use recordmill_engine::read::RecordEntry;
use recordmill_engine::transform::{CompiledProfile, writer_template};
use recordmill_engine::{Error, Profile};
use recordmill_settings::{self as settings, Form};
use recordmill_writers::layout::{Completer, LineWriter, TextExtent};
use recordmill_writers::{Document, DocumentStart, Encoder, Frames, OutputValue, each_frame};
use tempfile::NamedTempFile;

use super::error::SplitError;
use crate::WriteError;
use crate::text::BYTE_ORDER_MARK;

const BUFFER_LEN: usize = 64 << 10;

/// How many of a record's first bytes the envelope writer needs to see.
const RECORD_START_LEN: u64 = 8;

type DraftFile = BufWriter<NamedTempFile>;

pub struct PartFile {
    path: PathBuf,
    /// A temporary file beside `path`, which gets that name when the part is finished.
    draft: DraftFile,
    content: PartContent,
}

enum PartContent {
    Text(TextPart),
    Sheet(SheetPart),
}

impl PartFile {
    /// Begins a part that suits `entry`, which is to be its first record.
    pub fn create(
        path: PathBuf,
        entry: &RecordEntry<'_>,
        profile: &Profile,
    ) -> Result<Self, SplitError> {
        let write_error = |source| WriteError::new(&path, source);
        let mut draft = create_draft(&path).map_err(write_error)?;
        let mut content = if entry.input.format == Some(Format::Excel) {
            PartContent::Sheet(SheetPart::new(&path, entry, profile)?)
        } else {
            PartContent::Text(TextPart::new(entry)?)
        };
        if let PartContent::Text(text) = &mut content {
            text.begin(entry, &mut draft).map_err(write_error)?;
        }
        Ok(Self { path, draft, content })
    }

    /// Whether the record's envelopes can stand in one file with those that are written.
    pub fn admits(&self, entry: &RecordEntry<'_>) -> bool {
        let envelopes = entry.context.source_envelope.as_deref().unwrap_or_default();
        match &self.content {
            PartContent::Text(text) => text.trailers.is_some() || text.envelopes.admits(envelopes),
            PartContent::Sheet(_) => true,
        }
    }

    pub fn add(&mut self, entry: &RecordEntry<'_>) -> Result<(), SplitError> {
        match &mut self.content {
            PartContent::Text(text) => text.add(entry, &self.path, &mut self.draft),
            PartContent::Sheet(sheet) => sheet.add(entry, &self.path, &mut self.draft),
        }
    }

    /// Closes what is open, and gives the file its name.
    pub fn finish(self) -> Result<(), WriteError> {
        let path = self.path.clone();
        self.persist().map_err(|source| WriteError::new(path, source))
    }

    fn persist(mut self) -> io::Result<()> {
        match &mut self.content {
            PartContent::Text(text) => text.finish(&mut self.draft)?,
            PartContent::Sheet(sheet) => sheet.document.finish(&mut self.draft)?,
        }
        self.draft.flush()?;
        self.draft.into_inner()?.persist_noclobber(&self.path)?;
        Ok(())
    }
}

fn create_draft(path: &Path) -> io::Result<DraftFile> {
    let mut builder = tempfile::Builder::new();
    // A temporary file is private by default, but a part follows the umask as any new file does.
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o666));
    let file = builder.tempfile_in(path.parent().unwrap_or(path))?;
    Ok(BufWriter::with_capacity(BUFFER_LEN, file))
}

/// The input's own text, inside its envelopes or ancestors.
struct TextPart {
    charset: Charset,
    envelopes: EnvelopeWriter,
    /// Present for a layout with control totals, which each part needs computed anew.
    trailers: Option<TrailerWriter>,
}

struct TrailerWriter {
    completer: Box<Completer>,
    /// The start of a line that is not whole yet.
    partial_line: Vec<u8>,
}

impl TextPart {
    fn new(entry: &RecordEntry<'_>) -> Result<Self, SplitError> {
        let input = entry.input;
        let charset = entry.charset.unwrap_or(Charset::Utf8);
        let mut trailers = None;
        if input.rules.has_control_totals() {
            let delimiter = input.delimiter.unwrap_or(',');
            let lines = LineWriter::new(writer_template(&input.rules), charset, delimiter)
                .map_err(SplitError::Layout)?;
            let completer = Box::new(Completer::new(lines, input.line_end));
            trailers = Some(TrailerWriter { completer, partial_line: Vec::new() });
        }
        Ok(Self { charset, envelopes: EnvelopeWriter::default(), trailers })
    }

    /// Writes what stands before the first record.
    fn begin(&mut self, entry: &RecordEntry<'_>, out: &mut DraftFile) -> io::Result<()> {
        if entry.input.bom_len > 0 {
            self.charset.write_encoded(BYTE_ORDER_MARK, out)?;
        }
        // Titles and the header row are no lines of the layout, so they bypass the trailer writer.
        let envelopes = entry.context.source_envelope.as_deref().unwrap_or_default();
        if self.trailers.is_some()
            && let Some(heading) = envelopes.first()
        {
            let mut text = Vec::new();
            self.envelopes.enter(slice::from_ref(heading), b"", &mut text);
            self.charset.write_encoded(&text, out)?;
        }
        Ok(())
    }

    fn add(
        &mut self,
        entry: &RecordEntry<'_>,
        path: &Path,
        out: &mut DraftFile,
    ) -> Result<(), SplitError> {
        // While all text is ASCII the character set is undecided, so it may change within a part.
        self.charset = entry.charset.unwrap_or(Charset::Utf8);

        let mut record_start = Vec::new();
        let mut start_reader = entry.source.reader().take(RECORD_START_LEN);
        start_reader.read_to_end(&mut record_start).map_err(Error::output)?;
        let envelopes = entry.context.source_envelope.as_deref().unwrap_or_default();
        let mut pending = Vec::new();
        let line_end = self.envelopes.enter(envelopes, &record_start, &mut pending);

        entry.source.for_each_piece(|piece| {
            pending.extend_from_slice(piece);
            // The last character may be cut in two, so it waits for the next piece.
            let whole_len = last_character_start(&pending);
            self.write(&pending[..whole_len], TextExtent::Partial, out).map_err(Error::output)?;
            pending.drain(..whole_len);
            Ok(())
        })?;
        pending.extend_from_slice(line_end);
        self.write(&pending, TextExtent::Complete, out)
            .map_err(|source| WriteError::new(path, source))?;
        Ok(())
    }

    fn write(&mut self, text: &[u8], extent: TextExtent, out: &mut DraftFile) -> io::Result<()> {
        let Some(TrailerWriter { completer, partial_line }) = &mut self.trailers else {
            return self.charset.write_encoded(text, out);
        };
        partial_line.extend_from_slice(text);
        let written_len = completer.copy_lines(partial_line, extent, out)?;
        partial_line.drain(..written_len);
        Ok(())
    }

    fn finish(&mut self, out: &mut DraftFile) -> io::Result<()> {
        if let Some(trailers) = &mut self.trailers {
            return trailers.completer.finish(out);
        }
        let mut closing = Vec::new();
        self.envelopes.close(&mut closing);
        self.charset.write_encoded(&closing, out)
    }
}

/// Where the last UTF-8 character starts, or the length of the text if it ends in no character.
fn last_character_start(text: &[u8]) -> usize {
    let is_continuation = |byte: u8| byte & 0xC0 == 0x80;
    let mut last_four = (0..text.len()).rev().take(4);
    last_four.find(|&index| !is_continuation(text[index])).unwrap_or(text.len())
}

/// A workbook has no text to copy, so its rows are written into a new one.
struct SheetPart {
    encoder: Box<dyn Encoder>,
    document: Box<dyn Document>,
}

impl SheetPart {
    fn new(path: &Path, entry: &RecordEntry<'_>, profile: &Profile) -> Result<Self, SplitError> {
        let rules = &entry.input.rules;
        if rules.has_layout() {
            return Err(SplitError::WorkbookWithLayout);
        }
        let write = settings::Write { header: rules.settings.input.header, ..Default::default() };
        let writer = CompiledProfile::new(profile, &[])?.writer(Form::Xlsx, &write)?;
        let document =
            writer.document(DocumentStart::New).map_err(|source| WriteError::new(path, source))?;
        Ok(Self { encoder: writer.encoder(), document })
    }

    fn add(
        &mut self,
        entry: &RecordEntry<'_>,
        path: &Path,
        out: &mut DraftFile,
    ) -> Result<(), SplitError> {
        let Ok(text) = entry.text else { return Ok(()) };
        let json = text.to_str()?;
        let mut frames = Frames::default();
        self.encoder
            .encode_in_any_key_order(OutputValue::from_json(json.as_bytes()), &mut frames)
            .map_err(SplitError::RowRefused)?;
        each_frame(&frames.bytes[..], |kind, frame| self.document.write_frame(kind, frame, out))
            .map_err(|source| WriteError::new(path, source))?;
        Ok(())
    }
}
