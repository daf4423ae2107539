//! XSLT mappings, through `xsltproc`. One process takes many records, each a file.

use std::io;
use std::path::{Path, PathBuf};

use recordmill_core::{Code, EnvelopeWriter, JsonBuffer};
use recordmill_settings::{Form, Settings, Write};
use recordmill_writers::{Frames, OutputValue, each_frame};

use super::CompiledProfile;
use super::batch::{RecordBatch, RecordMeta};
use crate::{Input, Profile, Reader};
use recordmill_core::Format;
use recordmill_map::xslt::check;
use recordmill_map::xslt::process::{self, XsltOutcome};

const WINDOW: [&str; 4] = ["beginIndex", "endIndex", "chunkBegin", "chunkEnd"];

pub struct Stylesheet {
    path: PathBuf,
    parameters: Vec<(String, String)>,
    swap_dir: PathBuf,
}

pub struct Transformed {
    pub meta: usize,
    pub markup: Vec<u8>,
    pub json: Vec<u8>,
}

impl Stylesheet {
    /// Checks and compiles it once, so that a flaw shows before any input is read.
    pub fn new(path: &Path, settings: &Settings) -> Result<Self, String> {
        let parameters = settings
            .map
            .parameters
            .iter()
            .map(|(name, value)| (name.clone(), value.text.clone()))
            .collect();
        let swap_dir = settings.limits.swap_dir.clone().unwrap_or_else(std::env::temp_dir);
        let stylesheet = Self {
            path: std::path::absolute(path).map_err(|cause| cause.to_string())?,
            parameters,
            swap_dir,
        };
        stylesheet.check().map_err(|cause| format!("{}: {cause}", path.display()))?;
        Ok(stylesheet)
    }

    /// Gives the results in the order of their slots, and rejects the records that fail.
    pub fn apply(&self, compiled: &CompiledProfile, work: &mut RecordBatch) -> Vec<Transformed> {
        let mut elements = Vec::new();
        for at in (0..work.metas.len())
            .filter(|&at| work.metas[at].rejected.is_none())
            .collect::<Vec<_>>()
        {
            match element(compiled, work, &work.metas[at]) {
                Ok(element) => elements.push((at, element)),
                Err((code, why)) => work.metas[at].reject(code, why),
            }
        }
        let same_input = |a: &(usize, _), b: &(usize, _)| {
            work.origins[work.metas[a.0].origin].document
                == work.origins[work.metas[b.0].origin].document
        };
        let mut outcomes = Vec::new();
        for run in elements.chunk_by(same_input) {
            let first = &work.metas[run[0].0];
            let mut parameters = vec![("input", work.origins[first.origin].name().to_owned())];
            let (units, documents): (Vec<_>, Vec<_>) = if compiled.maps_chunks() {
                let (begin, len) = (first.index - 1, run.len() as u64);
                parameters.extend(
                    WINDOW
                        .into_iter()
                        .zip([0, len, begin, begin + len].map(|number| number.to_string())),
                );
                (vec![run], vec![under_ancestors(work, run)])
            } else {
                run.chunks(1).map(|one| (one, with_namespaces(work, &one[0]))).unzip()
            };
            let results = self
                .run(&documents, &parameters)
                .unwrap_or_else(|cause| vec![Err(cause.to_string()); units.len()]);
            outcomes.extend(units.into_iter().zip(results));
        }
        let mut results = Vec::new();
        for (unit, outcome) in outcomes {
            match outcome {
                Ok(markup) if markup.trim_ascii().is_empty() => {}
                Ok(markup) => {
                    unit.iter().for_each(|(at, _)| work.metas[*at].is_merged = unit.len() > 1);
                    results.push(Transformed {
                        meta: unit[0].0,
                        json: json_of(&markup, compiled),
                        markup,
                    });
                }
                Err(why) => unit.iter().for_each(|(at, _)| {
                    work.metas[*at].reject(Code::MapFailed, format!("the stylesheet fails: {why}"))
                }),
            }
        }
        results
    }

    fn run(&self, documents: &[Vec<u8>], own: &[(&str, String)]) -> io::Result<Vec<XsltOutcome>> {
        let stated = self.parameters.iter().map(|(name, value)| (name.as_str(), value));
        let mut parameters = Vec::new();
        for (name, value) in own.iter().map(|(name, value)| (*name, value)).chain(stated) {
            let is_number = WINDOW.contains(&name) && value.parse::<u64>().is_ok();
            let expression = if is_number {
                value.clone()
            } else {
                format!("concat('{}', '')", value.replace('\'', "', \"'\", '"))
            };
            parameters.push((name, expression));
        }
        process::transform(&self.path, documents, &parameters, &self.swap_dir)
    }

    fn check(&self) -> io::Result<()> {
        let outline = process::outline(&self.path, &self.swap_dir)?;
        if let Some(flaw) = check::first_flaw(&outline) {
            return Err(io::Error::other(flaw));
        }
        self.run(&[], &[])?;
        Ok(())
    }
}

/// The record's own XML, or else what the XML writer makes of it.
fn element(
    compiled: &CompiledProfile,
    work: &RecordBatch,
    meta: &RecordMeta,
) -> Result<Vec<u8>, (Code, String)> {
    if !meta.source.is_empty() {
        return Ok(work.texts[meta.source.clone()].into());
    }
    let (mut frames, mut element) = (Frames::default(), Vec::new());
    let writer = compiled
        .writer(Form::Xml, &Write::default())
        .map_err(|error| (Code::MapFailed, error.to_string()))?;
    writer
        .encoder()
        .encode_in_any_key_order(
            OutputValue::from_json(&work.texts[meta.text.clone()]),
            &mut frames,
        )
        .map_err(|refusal| (refusal.code(), refusal.to_string()))?;
    each_frame(&frames.bytes[..], |_, frame| {
        element.extend(frame);
        Ok(())
    })
    .map_err(|cause| (Code::MapFailed, cause.to_string()))?;
    Ok(element)
}

/// The record's ancestors. The prolog is left out, so that no DOCTYPE makes xsltproc open a file.
fn ancestors<'a>(
    work: &'a RecordBatch,
    meta: &RecordMeta,
) -> &'a [std::sync::Arc<recordmill_core::EnvelopeLayer>] {
    let layers = work.origins[meta.origin]
        .context
        .source_envelope
        .as_deref()
        .filter(|_| !meta.source.is_empty());
    layers.and_then(|layers| layers.get(1..)).unwrap_or_default()
}

fn with_namespaces(work: &RecordBatch, (at, element): &(usize, Vec<u8>)) -> Vec<u8> {
    let tag = element.split(|&byte| byte == b'>').next().unwrap_or_default();
    let tag: Vec<_> = tag.iter().copied().filter(|byte| !byte.is_ascii_whitespace()).collect();
    let is_own = |declaration: &[u8]| {
        declaration
            .split_inclusive(|&byte| byte == b'=')
            .next()
            .is_some_and(|start| memchr::memmem::find(&tag, start).is_some())
    };
    let inherited = ancestors(work, &work.metas[*at])
        .last()
        .into_iter()
        .flat_map(|parent| &parent.namespaces)
        .filter(|one| !is_own(one));
    let (name, rest) =
        element.split_at(element.iter().position(|byte| b" \t\r\n/>".contains(byte)).unwrap_or(0));
    [name, &inherited.flat_map(|one| [b" ", &one[..]].concat()).collect::<Vec<_>>(), rest].concat()
}

fn under_ancestors(work: &RecordBatch, run: &[(usize, Vec<u8>)]) -> Vec<u8> {
    let (mut wrapper, mut document) = (EnvelopeWriter::default(), Vec::new());
    for (at, element) in run {
        wrapper.enter(ancestors(work, &work.metas[*at]), element, &mut document);
        document.extend(element);
    }
    wrapper.close(&mut document);
    if work.metas[run[0].0].source.is_empty() {
        [b"<records>", &document[..], b"</records>"].concat()
    } else {
        document
    }
}

/// XML is read as any other. Other text is a string.
fn json_of(markup: &[u8], compiled: &CompiledProfile) -> Vec<u8> {
    markup
        .trim_ascii_start()
        .starts_with(b"<")
        .then(|| parse_program_output(markup, compiled))
        .flatten()
        .unwrap_or_else(|| {
            let mut json = JsonBuffer::default();
            json.string(markup);
            json.as_bytes().into()
        })
}

/// The record text of what a program has made, if that is one XML document or one JSON value.
pub fn parse_program_output(text: &[u8], compiled: &CompiledProfile) -> Option<Vec<u8>> {
    let is_xml = text.trim_ascii_start().starts_with(b"<");
    let mut profile = Profile::new()
        .format(if is_xml { Format::Xml } else { Format::Json })
        .threads(1)
        .window_size(text.len() + 3);
    profile.settings.input.arrays = compiled.rules.settings.input.arrays.clone();
    // In a list, an array stays one record.
    let text = if is_xml { text.into() } else { [b"[", text, b"]"].concat() };
    let (mut reader, mut json) =
        (Reader::new([Input::bytes("result", text)], &profile).ok()?, Vec::new());
    reader.write_lines(&mut json).ok()?;
    json.pop();
    Some(json).filter(|_| reader.report().succeeded() && reader.report().records == 1)
}
