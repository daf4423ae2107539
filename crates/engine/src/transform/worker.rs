//! Maps and encodes the records of one work.

use std::sync::Arc;

use recordmill_core::decimal::DecimalMarks;
use recordmill_core::{Code, quoted};
use recordmill_store::Spool;
use recordmill_writers::{self as writers, Encoder, OutputValue, Refusal};

use super::batch::{Keys, Pieces, RecordBatch, RecordMeta, RecordOrigin};
use super::{CompiledProfile, Mapping};
use crate::read::{Found, Rejection, Search, find_value, look_up};
use crate::record::RecordText;

pub struct TransformWorker {
    compiled: Arc<CompiledProfile>,
    encoders: Vec<Box<dyn Encoder>>,
    #[cfg(feature = "jq")]
    jq: Option<(recordmill_map::jq::Runner, recordmill_core::JsonBuffer, Vec<usize>)>,
}

/// Where the values of one record go.
struct Out<'a> {
    pieces: &'a mut [Pieces],
    fields: &'a mut Vec<String>,
}

impl TransformWorker {
    pub fn new(compiled: &Arc<CompiledProfile>) -> Self {
        Self {
            compiled: compiled.clone(),
            encoders: compiled.writers.iter().map(|writer| writer.encoder()).collect(),
            #[cfg(feature = "jq")]
            jq: None,
        }
    }

    pub fn process(&mut self, work: &mut RecordBatch) {
        #[cfg(feature = "jq")]
        if matches!(self.compiled.mapping, Mapping::Jq(_)) {
            return recordmill_map::jq::with_stack(|| self.process_here(work));
        }
        self.process_here(work);
    }

    fn process_here(&mut self, work: &mut RecordBatch) {
        let compiled = self.compiled.clone();
        work.pieces.resize_with(self.encoders.len(), Pieces::default);
        let chunk = &compiled.rules.settings.chunk;
        for at in
            (0..work.metas.len()).take_while(|_| chunk.batch.is_some() || chunk.amount.is_some())
        {
            let RecordBatch { metas, origins, texts, remark, .. } = work;
            let (text, origin) =
                (RecordText::Slice(&texts[metas[at].text.clone()]), &origins[metas[at].origin]);
            self.read_keys(text, origin, (at, &mut metas[at]), remark);
        }
        let results = if let Mapping::Xslt(stylesheet) = &compiled.mapping {
            stylesheet.apply(&compiled, work)
        } else {
            Vec::new()
        };
        let (RecordBatch { metas, origins, texts, pieces, fields, remark, records }, mut results) =
            (work, results.iter().peekable());
        for (at, meta) in metas.iter_mut().enumerate() {
            let (text, origin, mut out) =
                (&texts[meta.text.clone()], &origins[meta.origin], Out { pieces, fields });
            let first = out.pieces.first().map_or(0, |pieces| pieces.ends.len());
            let plain = OutputValue {
                envelope: origin.context.envelope.as_deref(),
                ..OutputValue::from_json(text)
            };
            let encoded = match &compiled.mapping {
                _ if meta.rejected.is_some() => Ok(()),
                Mapping::None => self.encode(
                    OutputValue { padded: &texts[meta.text.start..], ..plain },
                    RecordText::Slice(text),
                    origin,
                    &mut out,
                ),
                Mapping::Xslt(_) => {
                    results.next_if(|result| result.meta == at).map_or(Ok(()), |result| {
                        self.encode(
                            OutputValue {
                                markup: Some(&result.markup),
                                ..OutputValue::from_json(&result.json)
                            },
                            RecordText::Slice(text),
                            origin,
                            &mut out,
                        )
                    })
                }
                #[cfg(feature = "jq")]
                Mapping::Jq(program) => {
                    let (mut runner, mut values, mut ends) = self.jq.take().unwrap_or_else(|| {
                        (
                            recordmill_map::jq::Runner::new(program.clone()),
                            Default::default(),
                            Vec::new(),
                        )
                    });
                    let setting = recordmill_map::jq::RecordVariables {
                        index: meta.index,
                        records: *records,
                        input: origin.name(),
                        envelope: plain.envelope,
                        marks: origin.marks,
                    };
                    values.reset(1 << 20);
                    ends.clear();
                    let mapped =
                        runner.run(text, &setting, &mut values, &mut ends).map_err(|why| {
                            let record = describe_record(meta.index, text, origin);
                            Refusal::new(
                                Code::MapFailed,
                                format!("the mapping fails on {record}: {why}"),
                            )
                        });
                    let mut spans = std::iter::once(&0).chain(&ends).zip(&ends);
                    let encoded = mapped.and_then(|()| {
                        spans.try_for_each(|(&start, &end)| {
                            self.encode(
                                OutputValue {
                                    json: writers::ValueText::Slice(&values.as_bytes()[start..end]),
                                    ..plain
                                },
                                RecordText::Slice(text),
                                origin,
                                &mut out,
                            )
                        })
                    });
                    self.jq = Some((runner, values, ends));
                    encoded
                }
            };
            self.settle(encoded, first, (at, meta), &mut out, remark);
        }
        #[cfg(not(feature = "jq"))]
        let _ = records;
        // What stands for a whole chunk takes all its records with it.
        if let Some(reason) = metas
            .iter()
            .find(|meta| meta.is_merged && meta.rejected.is_some())
            .and_then(|meta| meta.rejected.clone())
        {
            metas
                .iter_mut()
                .filter(|meta| meta.is_merged)
                .for_each(|meta| meta.rejected = Some(reason.clone()));
        }
    }

    /// Takes a work of one record, which is not mapped.
    pub fn process_giant(&mut self, work: &mut RecordBatch, spool: &Spool) {
        let envelope = work.origins[0].context.envelope.clone();
        work.pieces.resize_with(self.encoders.len(), Pieces::default);
        work.pieces
            .iter_mut()
            .for_each(|pieces| pieces.frames.spool = Some(Spool::new(&self.compiled.space)));
        self.encode_single(
            work,
            OutputValue {
                json: writers::ValueText::Spooled(spool),
                padded: b"",
                markup: None,
                envelope: envelope.as_deref(),
            },
            RecordText::Spooled(spool),
        );
        work.pieces.iter_mut().for_each(|pieces| pieces.frames.spill());
    }

    /// Takes a work of one record, for which `value` stands.
    pub fn encode_single(
        &mut self,
        work: &mut RecordBatch,
        value: OutputValue<'_>,
        record: RecordText<'_>,
    ) {
        work.pieces.resize_with(self.encoders.len(), Pieces::default);
        let RecordBatch { metas, origins, pieces, fields, remark, .. } = work;
        let (meta, mut out) = (&mut metas[0], Out { pieces, fields });
        self.read_keys(record, &origins[0], (0, meta), remark);
        let encoded = if meta.rejected.is_some() {
            Ok(())
        } else {
            self.encode(value, record, &origins[0], &mut out)
        };
        self.settle(encoded, 0, (0, meta), &mut out, remark);
    }

    fn read_keys(
        &self,
        text: RecordText<'_>,
        origin: &RecordOrigin,
        (at, meta): (usize, &mut RecordMeta),
        remark: &mut Option<(usize, Rejection)>,
    ) {
        let chunk = &self.compiled.rules.settings.chunk;
        if meta.rejected.is_some() || chunk.batch.is_none() && chunk.amount.is_none() {
            return;
        }
        let [batch, written] = [&chunk.batch, &chunk.amount].map(|field| {
            let field = field.as_ref()?;
            let value = find(text, field, origin);
            if value.is_none() && remark.is_none() {
                let message = format!("the record has no field `{field}`, which the chunks need");
                *remark =
                    Some((at, Rejection { code: Code::FieldUnseen, message: message.into() }));
            }
            value
        });
        let batch = batch.map(|batch| batch.text);
        let mut amount = None;
        if let Some(written) = written.filter(|amount| !amount.text.trim().is_empty()) {
            let marks = if written.is_string { origin.marks } else { DecimalMarks::default() };
            match marks.parse(written.text.as_bytes()) {
                Ok(number) => amount = Some(number),
                Err(error) => meta.reject(
                    Code::ChunkAmount,
                    format!("the amount {} {error}", quoted(written.text)),
                ),
            }
        }
        meta.keys = Some(Box::new(Keys { batch, amount }));
    }

    #[inline]
    fn encode(
        &mut self,
        value: OutputValue<'_>,
        record: RecordText<'_>,
        origin: &RecordOrigin,
        out: &mut Out<'_>,
    ) -> Result<(), Refusal> {
        for (encoder, Pieces { frames, ends }) in
            self.encoders.iter_mut().zip(out.pieces.iter_mut())
        {
            encoder.encode_in_any_key_order(value, frames)?;
            ends.push(if frames.spool.is_some() { 0 } else { frames.bytes.len() });
        }
        for field in &self.compiled.fields {
            let own = if let writers::ValueText::Slice(json) = value.json {
                look_up(RecordText::Slice(json), field, Search::Segments)
            } else {
                None
            };
            let found = own
                .or_else(|| Some(find(record, field, origin)?.text))
                .filter(|text| !text.trim().is_empty() && text.len() <= 200);
            out.fields.push(found.ok_or_else(|| Refusal::new(Code::WriteValue, format!("the file's name needs `{field}`, which is missing, blank or longer than 200 bytes")))?);
        }
        Ok(())
    }

    /// A record is written whole, to all writers, or not at all.
    #[inline]
    fn settle(
        &self,
        encoded: Result<(), Refusal>,
        first: usize,
        (at, meta): (usize, &mut RecordMeta),
        out: &mut Out<'_>,
        remark: &mut Option<(usize, Rejection)>,
    ) {
        if let Err(refusal) = encoded {
            meta.reject(refusal.code(), refusal.to_string());
            out.fields.truncate(first * self.compiled.fields.len());
            for Pieces { frames, ends } in out.pieces.iter_mut() {
                ends.truncate(first);
                frames.rewind(ends.last().copied().unwrap_or(0));
            }
        }
        meta.values = first..out.pieces.first().map_or(0, |pieces| pieces.ends.len());
        if let Some(message) = out.pieces.iter_mut().find_map(|pieces| pieces.frames.warning.take())
        {
            remark.get_or_insert((
                at,
                Rejection { code: Code::WriteIncomplete, message: message.into() },
            ));
        }
    }
}

/// Looks in the record, and then in what precedes it.
fn find(text: RecordText<'_>, field: &str, origin: &RecordOrigin) -> Option<Found> {
    let search = Search::of(origin.format);
    find_value(text, field, search)
        .or_else(|| {
            find_value(text, field, Search::Segments).filter(|_| search != Search::Segments)
        })
        .or_else(|| {
            find_value(
                RecordText::Slice(origin.context.envelope.as_ref()?.as_bytes()),
                field,
                Search::Path,
            )
        })
}

/// Names a record for a message, with its document's number where the standard gives that a place.
#[cfg(feature = "jq")]
fn describe_record(index: u64, text: &[u8], origin: &RecordOrigin) -> String {
    use recordmill_core::Format;
    let keys: &[&str] = match origin.format {
        Some(Format::Edifact) => &["BGM02"],
        Some(Format::X12) => &["BEG03", "BAK03", "BIG02", "BSN02", "BHT03", "ST02"],
        Some(Format::Idoc) => &["DOCNUM"],
        _ => &[],
    };
    for key in keys {
        if let Some(number) = look_up(RecordText::Slice(text), key, Search::Segments) {
            return format!("record {index} ({key} {})", quoted(number));
        }
    }
    format!("record {index}")
}
