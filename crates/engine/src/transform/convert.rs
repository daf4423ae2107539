//! Writes all of a reader's records as one document, or as one document for each chunk.

use std::io::{self, Write};
use std::sync::Arc;

use recordmill_settings::Form;
use recordmill_writers::{Document, DocumentStart, FrameKind};

use super::CompiledProfile;
use super::batch::RecordBatch;
use super::chunks::{ChunkBoundary, ChunkDocument, Chunker};
use super::feed::RecordFeed;
use super::stage::TransformStage;
use crate::{Error, Reader};

pub fn convert(
    reader: &mut Reader,
    compiled: &Arc<CompiledProfile>,
    out: &mut dyn Write,
) -> Result<(), Error> {
    let settings = &compiled.rules.settings;
    let form = settings.write.to.unwrap_or_default();
    let is_chunked =
        compiled.has_chunk_documents(form) && (form == Form::Isf || settings.chunk.size.is_some());
    let mut chunks = is_chunked.then(|| {
        (Chunker::new(&settings.chunk, u64::MAX), ChunkDocument::new(form, &compiled.space))
    });
    // ISF documents, and a stylesheet's for each chunk, stand one after the other.
    let outer = if form == Form::Isf {
        compiled.writer(Form::JsonLines, &settings.write)?
    } else {
        compiled.writers[0].clone()
    };
    let mut document = outer.document(DocumentStart::New).map_err(Error::output)?;
    let (mut stage, mut used) = (TransformStage::new(RecordFeed::new(reader), compiled), None);
    while let Some(work) = stage.next(used)? {
        match &mut chunks {
            Some(chunks) => add(&work, chunks, &mut *document, out),
            None => work.each_frame(0, 0..work.pieces[0].ends.len(), |kind, frame| {
                document.write_frame(
                    if form == Form::Isf { FrameKind::VALUE_START } else { kind },
                    frame,
                    out,
                )
            }),
        }
        .map_err(Error::output)?;
        if stage.may_wait() {
            if matches!(form, Form::JsonLines | Form::Text | Form::Isf) {
                document.save(out).map_err(Error::output)?;
            }
            out.flush().map_err(Error::output)?;
        }
        used = Some(work);
    }
    if let Some((chunker, chunk)) = &mut chunks {
        end(chunker.finish(), chunk, &mut *document, out).map_err(Error::output)?;
    }
    let finished = document.finish(out);
    compiled.space.check().map_err(|cause| Error::swap(cause, &compiled.space))?;
    finished.map_err(Error::output)
}

fn add(
    work: &RecordBatch,
    (chunker, chunk): &mut (Chunker, ChunkDocument),
    document: &mut dyn Document,
    out: &mut dyn Write,
) -> io::Result<()> {
    for meta in work.metas.iter().filter(|meta| meta.index > 0) {
        let input = work.origins[meta.origin].document;
        end(chunker.before(meta, input), chunk, document, out)?;
        chunker.add(meta, input);
        chunk.add(work, meta, 0)?;
    }
    Ok(())
}

fn end(
    ChunkBoundary { batch_header: header, chunk: window }: ChunkBoundary,
    chunk: &mut ChunkDocument,
    document: &mut dyn Document,
    out: &mut dyn Write,
) -> io::Result<()> {
    header.iter().for_each(|header| chunk.end_batch(Some(header)));
    window.map_or(Ok(()), |window| {
        document.write_frame(FrameKind::VALUE_START, b"", out)?;
        chunk.finish(window, out)
    })
}
