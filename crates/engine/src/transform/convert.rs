//! Writes all records of a stream as one document, or as one document for each chunk.

use std::io::{self, Write};
use std::sync::Arc;

use recordmill_settings::Form;
use recordmill_writers::{Document, DocumentStart, FrameKind};

use super::batch::RecordBatch;
use super::chunk_document::ChunkDocument;
use super::chunker::{ChunkBoundary, Chunker};
use super::compiled::CompiledProfile;
use super::feed::RecordFeed;
use super::stage::TransformStage;
use crate::error::Error;
use crate::read::RecordStream;

/// A conversion has one writer.
const WRITER: usize = 0;

/// Maps and writes the remaining records. `compiled` must have been made for a conversion.
pub(crate) fn convert(
    stream: &mut RecordStream,
    compiled: &Arc<CompiledProfile>,
    out: &mut dyn Write,
) -> Result<(), Error> {
    let mut output = ConversionOutput::new(compiled)?;
    let feed = match output.chunks {
        Some(_) => RecordFeed::new(stream),
        None => RecordFeed::with_fast_path(stream, compiled),
    };
    let mut stage = TransformStage::new(feed, compiled);
    stage.hold_refusal();
    let mut next = stage.next(None)?;
    if let Some(input) = stage.feed.stream.only_input() {
        output.document.expect(&compiled.expected_columns(&input.record_shape()));
    }
    while let Some(batch) = next {
        output.add(&batch, out).map_err(Error::output)?;
        if stage.may_wait() {
            output.flush(out).map_err(Error::output)?;
        }
        let outcome = stage.next(Some(batch));
        if outcome.is_err() {
            // This ends the output's last line. The earlier error matters more than a failure to do so.
            let _ = output.flush(out);
        }
        next = outcome?;
    }
    let ConversionOutput { mut document, chunks, .. } = output;
    // A table without rows keeps its columns, so that it can be read together with its siblings.
    if stage.feed.stream.delivered() == 0
        && let Some(shape) = stage.feed.stream.shape_of_header()
    {
        document.expect(&compiled.expected_columns(&shape));
    }
    if let Some(mut chunks) = chunks {
        let boundary = chunks.chunker.finish();
        chunks.end(boundary, &mut *document, out).map_err(Error::output)?;
    }
    // A failure to swap comes first, since it is the likely cause of a failure to finish.
    let finished = document.finish(out);
    compiled.space.check().map_err(|cause| Error::swap(cause, &compiled.space))?;
    finished.map_err(Error::output)
}

struct ConversionOutput {
    form: Form,
    /// All that is written. If there are chunks, their documents are its values.
    document: Box<dyn Document>,
    chunks: Option<ChunkOutput>,
}

impl ConversionOutput {
    fn new(compiled: &CompiledProfile) -> Result<Self, Error> {
        let settings = &compiled.rules.settings;
        let form = settings.write.to.unwrap_or_default();
        // ISF has no form without chunks: unless a size is set, all records make one.
        let wants_chunks = form == Form::Isf || settings.chunk.size.is_some();
        let chunks = if wants_chunks && compiled.has_chunk_documents(form) {
            Some(ChunkOutput {
                chunker: Chunker::new(&settings.chunk, u64::MAX),
                chunk: ChunkDocument::new(form, &compiled.space),
            })
        } else {
            None
        };
        // ISF documents, or those that a stylesheet makes of each chunk, stand one on each line.
        let writer = if form == Form::Isf {
            compiled.writer(Form::JsonLines, &settings.write)?
        } else {
            compiled.writers[WRITER].clone()
        };
        let document = writer.document(DocumentStart::New).map_err(Error::output)?;
        Ok(Self { form, document, chunks })
    }

    fn add(&mut self, batch: &RecordBatch, out: &mut dyn Write) -> io::Result<()> {
        if let Some(chunks) = &mut self.chunks {
            return chunks.add(batch, &mut *self.document, out);
        }
        let is_isf = self.form == Form::Isf;
        batch.each_frame(WRITER, 0..batch.value_count(), |kind, frame| {
            let kind = if is_isf { FrameKind::VALUE_START } else { kind };
            self.document.write_frame(kind, frame, out)
        })
    }

    /// Lets out what can leave before the input has ended.
    fn flush(&mut self, out: &mut dyn Write) -> io::Result<()> {
        self.document.flush(out)?;
        out.flush()
    }
}

struct ChunkOutput {
    chunker: Chunker,
    /// The open chunk.
    chunk: ChunkDocument,
}

impl ChunkOutput {
    fn add(
        &mut self,
        batch: &RecordBatch,
        document: &mut dyn Document,
        out: &mut dyn Write,
    ) -> io::Result<()> {
        // A record that reading has rejected has no place in any chunk.
        for meta in batch.metas.iter().filter(|meta| meta.was_read()) {
            let input = batch.origins[meta.origin].document;
            let boundary = self.chunker.before(meta, input);
            self.end(boundary, document, out)?;
            self.chunker.add(meta, input);
            self.chunk.add(batch, meta, WRITER)?;
        }
        Ok(())
    }

    fn end(
        &mut self,
        boundary: ChunkBoundary,
        document: &mut dyn Document,
        out: &mut dyn Write,
    ) -> io::Result<()> {
        if let Some(header) = &boundary.batch_header {
            self.chunk.end_batch(Some(header));
        }
        if let Some(range) = boundary.chunk {
            // An empty value makes the document write its separator. The chunk then follows directly.
            document.write_frame(FrameKind::VALUE_START, b"", out)?;
            self.chunk.finish(range, out)?;
        }
        Ok(())
    }
}
