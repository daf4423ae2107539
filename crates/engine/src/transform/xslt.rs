//! Prepares a batch's records as XML documents for a stylesheet, and reads its results back.
//!
//! A document is one record, or a whole chunk if the profile has chunks. The stylesheet itself, and
//! the running of `xsltproc`, are in `recordmill_map::xslt`.

use std::sync::Arc;

use memchr::memmem;
use quick_xml::events::Event;
use recordmill_core::{Code, EnvelopeLayer, EnvelopeWriter, JsonBuffer};
use recordmill_map::xslt::DocumentError;
use recordmill_map::xslt::Stylesheet;
use recordmill_settings::{Form, Write};
use recordmill_writers::{Frames, OutputValue, each_frame};

use super::batch::{RecordBatch, RecordMeta};
use super::compiled::CompiledProfile;
use super::program_output::{parse_program_output, starts_like_xml};
use crate::read::Rejection;

/// What the stylesheet has made of one document, or one of the elements at the top of that.
pub(super) struct XsltResult {
    /// The index in the batch of the document's first record.
    pub record: usize,
    pub markup: Vec<u8>,
    /// The same as a record, for the writers that do not write XML.
    pub json: Vec<u8>,
}

/// A record as an XML element.
struct RecordElement {
    /// The record's index in the batch.
    record: usize,
    xml: Vec<u8>,
}

/// Returns the results in the order of their records, and rejects the records that fail. A record
/// of which the stylesheet makes nothing has no result.
pub(super) fn apply(
    stylesheet: &Stylesheet,
    compiled: &CompiledProfile,
    batch: &mut RecordBatch,
) -> Vec<XsltResult> {
    let elements = to_elements(compiled, batch);
    let input_of =
        |element: &RecordElement| batch.origins[batch.metas[element.record].origin].document;
    // The stylesheet has the input's name as a parameter, so each input takes a process of its own.
    let inputs: Vec<_> = elements.chunk_by(|a, b| input_of(a) == input_of(b)).collect();

    let mut results = Vec::new();
    for elements in inputs {
        let first = &batch.metas[elements[0].record];
        let mut chunk = None;
        let documents: Vec<_> = if compiled.maps_chunks() {
            let begin = first.index - 1;
            chunk = Some(begin..begin + elements.len() as u64);
            vec![chunk_document(batch, elements)]
        } else {
            elements.iter().map(|element| record_document(batch, element)).collect()
        };
        let outcomes = stylesheet
            .run(&documents, batch.origins[first.origin].name(), chunk)
            .unwrap_or_else(|cause| {
                let error = DocumentError::TransformFailed(cause.to_string());
                vec![Err(error); documents.len()]
            });

        let records_per_document = elements.len() / documents.len();
        for (members, outcome) in elements.chunks(records_per_document).zip(outcomes) {
            match outcome {
                Ok(markup) => results.extend(accept(&markup, members, compiled, batch)),
                Err(cause) => {
                    for member in members {
                        batch.metas[member.record]
                            .reject(Code::MapFailed, format!("the stylesheet fails: {cause}"));
                    }
                }
            }
        }
    }
    results
}

/// Takes what the stylesheet has made of the document that holds `members`.
fn accept(
    markup: &[u8],
    members: &[RecordElement],
    compiled: &CompiledProfile,
    batch: &mut RecordBatch,
) -> Vec<XsltResult> {
    if markup.trim_ascii().is_empty() {
        return Vec::new();
    }
    for member in members {
        batch.metas[member.record].is_merged = members.len() > 1;
    }
    let parts = if compiled.splits_xslt_results { split_at_roots(markup) } else { None };
    let result = |part: &[u8]| XsltResult {
        record: members[0].record,
        json: to_json(part, compiled),
        markup: part.into(),
    };
    parts.unwrap_or(vec![markup]).into_iter().map(result).collect()
}

/// Cuts a result between the elements at its top, since several are no XML document. Returns `None`
/// if it is not XML, or has text beside those elements.
fn split_at_roots(markup: &[u8]) -> Option<Vec<&[u8]>> {
    let mut reader = quick_xml::Reader::from_reader(markup);
    let mut root_ends = Vec::new();
    loop {
        match reader.read_event().ok()? {
            Event::Start(tag) => _ = reader.read_to_end(tag.name()).ok()?,
            Event::Empty(_) => {}
            Event::Eof => break,
            Event::Text(text) if text.trim_ascii().is_empty() => continue,
            Event::Decl(_) | Event::DocType(_) | Event::Comment(_) | Event::PI(_) => continue,
            _ => return None,
        }
        root_ends.push(reader.buffer_position() as usize);
    }
    *root_ends.last_mut()? = markup.len();
    let starts = [0].into_iter().chain(root_ends.iter().copied());
    starts.zip(&root_ends).map(|(start, &end)| markup.get(start..end)).collect()
}

/// Makes an element of each sound record, and rejects those that XML cannot hold.
fn to_elements(compiled: &CompiledProfile, batch: &mut RecordBatch) -> Vec<RecordElement> {
    let mut elements = Vec::new();
    for (record, meta) in batch.metas.iter_mut().enumerate() {
        if meta.rejected.is_some() {
            continue;
        }
        let xml = if meta.source.is_empty() {
            encode_as_xml(&batch.texts[meta.text.clone()], compiled)
        } else {
            Ok(batch.texts[meta.source.clone()].into())
        };
        match xml {
            Ok(xml) => elements.push(RecordElement { record, xml }),
            Err(rejection) => meta.rejected = Some(rejection),
        }
    }
    elements
}

/// What the XML writer makes of a record that did not come as XML.
fn encode_as_xml(json: &[u8], compiled: &CompiledProfile) -> Result<Vec<u8>, Rejection> {
    let writer = compiled
        .writer(Form::Xml, &Write::default())
        .map_err(|error| Rejection::new(Code::MapFailed, error.to_string()))?;
    let mut frames = Frames::default();
    if let Err(refusal) =
        writer.encoder().encode_in_any_key_order(OutputValue::from_json(json), &mut frames)
    {
        return Err(Rejection::new(refusal.code(), refusal.to_string()));
    }
    let mut xml = Vec::new();
    let joined = each_frame(&frames.bytes[..], |_, frame| {
        xml.extend(frame);
        Ok(())
    });
    joined.map_err(|cause| Rejection::new(Code::MapFailed, cause.to_string()))?;
    Ok(xml)
}

/// The ancestors of a record that came as XML. The first layer, the prolog, is left out, so that no
/// DOCTYPE makes `xsltproc` open a file.
fn ancestors<'a>(batch: &'a RecordBatch, meta: &RecordMeta) -> &'a [Arc<EnvelopeLayer>] {
    match &batch.origins[meta.origin].context.source_envelope {
        Some(layers) if !meta.source.is_empty() => layers.get(1..).unwrap_or_default(),
        Some(_) | None => &[],
    }
}

/// The element as a document's root, which declares the namespaces that it has inherited.
fn record_document(batch: &RecordBatch, element: &RecordElement) -> Vec<u8> {
    let xml = &element.xml;
    let Some(parent) = ancestors(batch, &batch.metas[element.record]).last() else {
        return xml.clone();
    };
    let mut compact_start_tag = xml.split(|&byte| byte == b'>').next().unwrap_or_default().to_vec();
    compact_start_tag.retain(|byte| !byte.is_ascii_whitespace());

    let name_end = xml.iter().position(|byte| b" \t\r\n/>".contains(byte)).unwrap_or(0);
    let mut document = xml[..name_end].to_vec();
    for declaration in &parent.namespaces {
        // This is `xmlns:prefix=`. The element's own declaration of a prefix wins.
        let attribute = declaration.split_inclusive(|&byte| byte == b'=').next();
        if attribute.is_none_or(|attribute| memmem::find(&compact_start_tag, attribute).is_none()) {
            document.push(b' ');
            document.extend_from_slice(declaration);
        }
    }
    document.extend_from_slice(&xml[name_end..]);
    document
}

/// A chunk's elements under their ancestors, or under `<records>` if they did not come as XML.
fn chunk_document(batch: &RecordBatch, elements: &[RecordElement]) -> Vec<u8> {
    let mut envelope = EnvelopeWriter::default();
    let mut document = Vec::new();
    for RecordElement { record, xml } in elements {
        envelope.enter(ancestors(batch, &batch.metas[*record]), xml, &mut document);
        document.extend(xml);
    }
    envelope.close(&mut document);
    if batch.metas[elements[0].record].source.is_empty() {
        return [b"<records>", &document[..], b"</records>"].concat();
    }
    document
}

/// A result that is XML is read as any XML input is. Other text becomes a string.
fn to_json(markup: &[u8], compiled: &CompiledProfile) -> Vec<u8> {
    if starts_like_xml(markup)
        && let Some(json) = parse_program_output(markup, compiled)
    {
        return json;
    }
    let mut json = JsonBuffer::default();
    json.string(markup);
    json.as_bytes().into()
}
