//! Maps and encodes the records of one work.

use std::sync::Arc;

use recordmill_core::decimal::DecimalMarks;
use recordmill_core::{Code, quoted};
use recordmill_store::Spool;
use recordmill_writers::{self as writers, Encoder, Refusal, Value};

use super::batch::{Around, Keys, Pieces, Slot, Work};
use super::{Mapping, Mill};
use crate::read::{Found, Reason, Search, find_value, look_up};
use crate::record::Text;

pub struct Worker {
    mill: Arc<Mill>,
    encoders: Vec<Box<dyn Encoder>>,
    #[cfg(feature = "jq")]
    jq: Option<(recordmill_map::jq::Runner, recordmill_core::Json, Vec<usize>)>,
}

/// Where the values of one record go.
struct Out<'a> {
    pieces: &'a mut [Pieces],
    fields: &'a mut Vec<String>,
}

impl Worker {
    pub fn new(mill: &Arc<Mill>) -> Self {
        Self {
            mill: mill.clone(),
            encoders: mill.writers.iter().map(|writer| writer.encoder()).collect(),
            #[cfg(feature = "jq")]
            jq: None,
        }
    }

    pub fn process(&mut self, work: &mut Work) {
        #[cfg(feature = "jq")]
        if matches!(self.mill.mapping, Mapping::Jq(_)) {
            return recordmill_map::jq::with_stack(|| self.process_here(work));
        }
        self.process_here(work);
    }

    fn process_here(&mut self, work: &mut Work) {
        let mill = self.mill.clone();
        work.pieces.resize_with(self.encoders.len(), Pieces::default);
        let chunk = &mill.rules.settings.chunk;
        for at in
            (0..work.slots.len()).take_while(|_| chunk.batch.is_some() || chunk.amount.is_some())
        {
            let Work { slots, arounds, texts, remark, .. } = work;
            let (text, around) =
                (Text::Slice(&texts[slots[at].text.clone()]), &arounds[slots[at].around]);
            self.read_keys(text, around, (at, &mut slots[at]), remark);
        }
        let results = if let Mapping::Xslt(stylesheet) = &mill.mapping {
            stylesheet.apply(&mill, work)
        } else {
            Vec::new()
        };
        let (Work { slots, arounds, texts, pieces, fields, remark, records }, mut results) =
            (work, results.iter().peekable());
        for (at, slot) in slots.iter_mut().enumerate() {
            let (text, around, mut out) =
                (&texts[slot.text.clone()], &arounds[slot.around], Out { pieces, fields });
            let first = out.pieces.first().map_or(0, |pieces| pieces.ends.len());
            let plain = Value { envelope: around.context.envelope.as_deref(), ..Value::of(text) };
            let encoded = match &mill.mapping {
                _ if slot.rejected.is_some() => Ok(()),
                Mapping::None => self.encode(
                    Value { padded: &texts[slot.text.start..], ..plain },
                    Text::Slice(text),
                    around,
                    &mut out,
                ),
                Mapping::Xslt(_) => {
                    results.next_if(|result| result.slot == at).map_or(Ok(()), |result| {
                        self.encode(
                            Value { markup: Some(&result.markup), ..Value::of(&result.json) },
                            Text::Slice(text),
                            around,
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
                    let setting = recordmill_map::jq::Setting {
                        index: slot.index,
                        records: *records,
                        input: around.name(),
                        envelope: plain.envelope,
                        marks: around.marks,
                    };
                    values.reset(1 << 20);
                    ends.clear();
                    let mapped =
                        runner.run(text, &setting, &mut values, &mut ends).map_err(|why| {
                            let record = describe_record(slot.index, text, around);
                            Refusal::new(
                                Code::MapFailed,
                                format!("the mapping fails on {record}: {why}"),
                            )
                        });
                    let mut spans = std::iter::once(&0).chain(&ends).zip(&ends);
                    let encoded = mapped.and_then(|()| {
                        spans.try_for_each(|(&start, &end)| {
                            self.encode(
                                Value {
                                    json: writers::Text::Slice(&values.as_bytes()[start..end]),
                                    ..plain
                                },
                                Text::Slice(text),
                                around,
                                &mut out,
                            )
                        })
                    });
                    self.jq = Some((runner, values, ends));
                    encoded
                }
            };
            self.settle(encoded, first, (at, slot), &mut out, remark);
        }
        #[cfg(not(feature = "jq"))]
        let _ = records;
        // What stands for a whole chunk takes all its records with it.
        if let Some(reason) = slots
            .iter()
            .find(|slot| slot.is_merged && slot.rejected.is_some())
            .and_then(|slot| slot.rejected.clone())
        {
            slots
                .iter_mut()
                .filter(|slot| slot.is_merged)
                .for_each(|slot| slot.rejected = Some(reason.clone()));
        }
    }

    /// Takes a work of one record, which is not mapped.
    pub fn process_giant(&mut self, work: &mut Work, spool: &Spool) {
        let envelope = work.arounds[0].context.envelope.clone();
        work.pieces.resize_with(self.encoders.len(), Pieces::default);
        work.pieces
            .iter_mut()
            .for_each(|pieces| pieces.frames.spool = Some(Spool::new(&self.mill.space)));
        self.process_one(
            work,
            Value {
                json: writers::Text::Spooled(spool),
                padded: b"",
                markup: None,
                envelope: envelope.as_deref(),
            },
            Text::Spooled(spool),
        );
        work.pieces.iter_mut().for_each(|pieces| pieces.frames.spill());
    }

    /// Takes a work of one record, for which `value` stands.
    pub fn process_one(&mut self, work: &mut Work, value: Value<'_>, record: Text<'_>) {
        work.pieces.resize_with(self.encoders.len(), Pieces::default);
        let Work { slots, arounds, pieces, fields, remark, .. } = work;
        let (slot, mut out) = (&mut slots[0], Out { pieces, fields });
        self.read_keys(record, &arounds[0], (0, slot), remark);
        let encoded = if slot.rejected.is_some() {
            Ok(())
        } else {
            self.encode(value, record, &arounds[0], &mut out)
        };
        self.settle(encoded, 0, (0, slot), &mut out, remark);
    }

    fn read_keys(
        &self,
        text: Text<'_>,
        around: &Around,
        (at, slot): (usize, &mut Slot),
        remark: &mut Option<(usize, Reason)>,
    ) {
        let chunk = &self.mill.rules.settings.chunk;
        if slot.rejected.is_some() || chunk.batch.is_none() && chunk.amount.is_none() {
            return;
        }
        let [batch, written] = [&chunk.batch, &chunk.amount].map(|field| {
            let field = field.as_ref()?;
            let value = find(text, field, around);
            if value.is_none() && remark.is_none() {
                let message = format!("the record has no field `{field}`, which the chunks need");
                *remark = Some((at, Reason { code: Code::FieldUnseen, message: message.into() }));
            }
            value
        });
        let batch = batch.map(|batch| batch.text);
        let mut amount = None;
        if let Some(written) = written.filter(|amount| !amount.text.trim().is_empty()) {
            let marks = if written.is_string { around.marks } else { DecimalMarks::default() };
            match marks.parse(written.text.as_bytes()) {
                Ok(number) => amount = Some(number),
                Err(error) => slot.reject(
                    Code::ChunkAmount,
                    format!("the amount {} {error}", quoted(written.text)),
                ),
            }
        }
        slot.keys = Some(Box::new(Keys { batch, amount }));
    }

    #[inline]
    fn encode(
        &mut self,
        value: Value<'_>,
        record: Text<'_>,
        around: &Around,
        out: &mut Out<'_>,
    ) -> Result<(), Refusal> {
        for (encoder, Pieces { frames, ends }) in
            self.encoders.iter_mut().zip(out.pieces.iter_mut())
        {
            encoder.encode_any(value, frames)?;
            ends.push(if frames.spool.is_some() { 0 } else { frames.bytes.len() });
        }
        for field in &self.mill.fields {
            let own = if let writers::Text::Slice(json) = value.json {
                look_up(Text::Slice(json), field, Search::Segments)
            } else {
                None
            };
            let found = own
                .or_else(|| Some(find(record, field, around)?.text))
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
        (at, slot): (usize, &mut Slot),
        out: &mut Out<'_>,
        remark: &mut Option<(usize, Reason)>,
    ) {
        if let Err(Refusal(refusal)) = encoded {
            slot.reject(refusal.0, refusal.1);
            out.fields.truncate(first * self.mill.fields.len());
            for Pieces { frames, ends } in out.pieces.iter_mut() {
                ends.truncate(first);
                frames.rewind(ends.last().copied().unwrap_or(0));
            }
        }
        slot.values = first..out.pieces.first().map_or(0, |pieces| pieces.ends.len());
        if let Some(message) = out.pieces.iter_mut().find_map(|pieces| pieces.frames.remark.take())
        {
            remark.get_or_insert((
                at,
                Reason { code: Code::WriteIncomplete, message: message.into() },
            ));
        }
    }
}

/// Looks in the record, and then in what precedes it.
fn find(text: Text<'_>, field: &str, around: &Around) -> Option<Found> {
    let search = Search::of(around.format);
    find_value(text, field, search)
        .or_else(|| {
            find_value(text, field, Search::Segments).filter(|_| search != Search::Segments)
        })
        .or_else(|| {
            find_value(
                Text::Slice(around.context.envelope.as_ref()?.as_bytes()),
                field,
                Search::Path,
            )
        })
}

/// Names a record for a message, with its document's number where the standard gives that a place.
#[cfg(feature = "jq")]
fn describe_record(index: u64, text: &[u8], around: &Around) -> String {
    use recordmill_core::Format;
    let keys: &[&str] = match around.format {
        Some(Format::Edifact) => &["BGM02"],
        Some(Format::X12) => &["BEG03", "BAK03", "BIG02", "BSN02", "BHT03", "ST02"],
        Some(Format::Idoc) => &["DOCNUM"],
        _ => &[],
    };
    for key in keys {
        if let Some(number) = look_up(Text::Slice(text), key, Search::Segments) {
            return format!("record {index} ({key} {})", quoted(number));
        }
    }
    format!("record {index}")
}
