//! Counts a run's records, and hands the sound ones to its outputs.

use std::slice;

use recordmill_core::{Code, Format, counted};
use recordmill_engine::transform::{
    BatchHeader, ChunkBoundary, RecordBatch, RecordMeta, RecordOrigin,
};
use recordmill_settings::Per;

use super::{Failure, FailureCause, Runner};
use crate::error::{JobResult, Recovery};
use crate::journal::{Checkpoint, JournalEntry, KeyedPlace, RejectEntry};
use crate::targets::ScopeEnd;

impl Runner<'_> {
    /// Takes the input's next records, also those that were rejected or filtered out. Returns how
    /// many it has taken before the run was halted or the job stopped.
    pub fn take_records(
        &mut self,
        batch: &RecordBatch,
        records: &[RecordMeta],
    ) -> JobResult<usize> {
        let mut taken = 0;
        while taken < records.len() && !self.is_halted && !self.context.is_stopped() {
            self.take_record(batch, &records[taken..])?;
            let origin = records[taken].origin;
            let follows_sound_record = records[taken].rejected.is_none();
            taken += 1;
            if follows_sound_record && self.can_take_many() {
                taken += self.take_plain_records(batch, &records[taken..], origin)?;
            }
        }
        Ok(taken)
    }

    /// Takes the first of `upcoming`. The tables may try the others with it.
    fn take_record(&mut self, batch: &RecordBatch, upcoming: &[RecordMeta]) -> JobResult<()> {
        let mut meta = &upcoming[0];
        let origin = &batch.origins[meta.origin];
        // A record that the reader has rejected has no index, and no place in any chunk.
        let is_in_chunk = meta.index > 0;
        if is_in_chunk {
            let ChunkBoundary { batch_header, chunk } = self.chunker.before(meta, origin.document);
            if let Some(header) = &batch_header {
                self.end_batch(header);
            }
            if let Some(range) = chunk {
                self.end_chunk(range, self.checkpoint_before(meta, origin))?;
            }
        }

        let earlier = self.earlier_rejects.pop_if(|earlier| earlier.ordinal == meta.ordinal);
        let mut refusal = None;
        if let Some(earlier) = &earlier {
            // The journal has the reason, and keeps it.
            refusal = if earlier.is_refusal { Some(String::new()) } else { None };
        } else if !self.is_halted && meta.rejected.is_none() && meta.ordinal > self.loaded_ordinal {
            refusal = self.load_tables(batch, upcoming);
        }
        if self.is_halted {
            return Ok(());
        }
        let refused;
        if let Some(reason) = refusal {
            refused = refused_record(meta, reason);
            meta = &refused;
        }

        self.ordinal = meta.ordinal;
        self.counts.read += 1;
        self.note_keys(meta, origin);
        if earlier.is_some() {
            self.note_reject(meta, origin)?;
        } else if meta.rejected.is_some() {
            self.note_new_reject(meta, origin)?;
        } else if meta.values.is_empty() && !meta.is_merged {
            self.counts.filtered += 1;
        } else if let Some(messages) = &mut self.messages {
            messages.note_delivered(origin, meta)?;
        }
        if !is_in_chunk || self.is_halted {
            return Ok(());
        }
        self.chunker.add(&upcoming[0], origin.document);
        // A record that an earlier attempt has rejected is left to a replay, even if it is sound now.
        if earlier.is_some() && meta.rejected.is_none() {
            return Ok(());
        }
        self.write_to_outputs(batch, meta)
    }

    fn write_to_outputs(&mut self, batch: &RecordBatch, meta: &RecordMeta) -> JobResult<()> {
        for position in 0..self.outputs.len() {
            let output = self.outputs[position].output;
            if self.outputs[position].has_failed
                || meta.ordinal <= self.run.progress[position].ordinal
            {
                continue;
            }
            self.write(position, batch, slice::from_ref(meta));
            if output.commits_each_record() && self.failure.is_none() && !meta.values.is_empty() {
                self.commit_outputs(&[position], ScopeEnd::Elsewhere)?;
            }
        }
        Ok(())
    }

    fn write(&mut self, position: usize, batch: &RecordBatch, records: &[RecordMeta]) {
        let output = self.outputs[position].output;
        let result = output.target.borrow_mut().write(batch, records);
        match result {
            // A chunk's records count as written only once the chunk is whole.
            Ok(()) if output.per == Per::Chunk => {}
            Ok(()) => self.outputs[position].written = self.progress(),
            Err(error) => self.fail_output(position, &error),
        }
    }

    /// Whether nothing has to happen between two records of a chunk.
    fn can_take_many(&self) -> bool {
        self.failure.is_none()
            && self.earlier_rejects.is_empty()
            && self.committed().iter().all(|committed| committed.ordinal <= self.ordinal)
            && self.outputs.iter().all(|output| output.output.takes_many_records)
    }

    /// The fast path. It takes the sound records of this origin that the open chunk has room for.
    fn take_plain_records(
        &mut self,
        batch: &RecordBatch,
        upcoming: &[RecordMeta],
        origin: usize,
    ) -> JobResult<usize> {
        let is_plain = |meta: &&RecordMeta| {
            meta.origin == origin
                && meta.ordinal <= self.loaded_ordinal
                && meta.rejected.is_none()
                && meta.chunk_fields.is_none()
                && meta.job_fields.is_none()
                && !meta.values.is_empty()
        };
        let count = upcoming.iter().take(self.chunker.room()).take_while(is_plain).count();
        let records = &upcoming[..count];
        let Some(last) = records.last() else { return Ok(0) };
        self.ordinal = last.ordinal;
        self.counts.read += count as u64;
        let origin = &batch.origins[origin];
        for meta in records {
            self.chunker.add(meta, origin.document);
        }
        if let Some(messages) = &mut self.messages {
            records.iter().try_for_each(|meta| messages.note_delivered(origin, meta))?;
        }
        for position in 0..self.outputs.len() {
            self.write(position, batch, records);
        }
        Ok(count)
    }

    /// Notes a record's business keys, unless it is a message, whose keys the screening has noted.
    fn note_keys(&mut self, meta: &RecordMeta, origin: &RecordOrigin) {
        if let Some(fields) = meta.job_fields.as_ref().filter(|fields| !fields.keys.is_empty())
            && !origin.format.is_some_and(Format::has_messages)
        {
            let file = origin.file.clone();
            let keyed =
                KeyedPlace { keys: fields.keys.clone(), file, place: meta.place, message: None };
            self.pending.add(&JournalEntry::Keys(keyed.into()));
        }
    }

    /// Notes a record that this attempt is the first to reject, and fails the run if they are too many.
    fn note_new_reject(&mut self, meta: &RecordMeta, origin: &RecordOrigin) -> JobResult<()> {
        // An earlier attempt has delivered the record to every output, so it stays delivered.
        if self.all_have_committed(meta.ordinal) {
            return Ok(());
        }
        self.note_reject(meta, origin)?;
        if let Some(max_rejects) = self.context.settings().limits.max_rejects
            && self.counts.rejected > max_rejects
        {
            let rejected = counted(self.counts.rejected, "record");
            let reason =
                format!("{rejected} rejected, and limits.max_rejects allows {max_rejects}");
            // A mapping or an output may reject a record that is as it should be.
            let is_unreadable = meta.index == 0;
            let cause =
                if is_unreadable { FailureCause::Data } else { FailureCause::Job(Recovery::None) };
            self.failure.get_or_insert(Failure { reason, cause });
            self.is_halted = true;
        }
        Ok(())
    }

    fn note_reject(&mut self, meta: &RecordMeta, origin: &RecordOrigin) -> JobResult<()> {
        // Without a reason here, the journal has the one of the earlier attempt, and keeps it.
        let reason = meta.rejected.as_ref();
        self.pending.add(&JournalEntry::Reject(RejectEntry {
            ordinal: meta.ordinal,
            document: origin.document,
            file: origin.file.clone(),
            sheet: origin.sheet.clone(),
            place: meta.place,
            code: reason.map(|reason| reason.code.name().into()).unwrap_or_default(),
            message: reason.map(|reason| reason.message.clone()).unwrap_or_default(),
        }));
        self.has_rejects = true;
        self.has_unsaved_state = true;
        self.counts.rejected += 1;
        if let Some(messages) = &self.messages {
            messages.note_rejected(origin, meta, &mut self.pending)?;
        }
        Ok(())
    }

    pub(super) fn end_batch(&mut self, header: &BatchHeader) {
        for output in &self.outputs {
            output.output.target.borrow_mut().end_batch(header);
        }
    }

    fn checkpoint_before(&self, meta: &RecordMeta, origin: &RecordOrigin) -> Checkpoint {
        let bookmark = origin.context.bookmark.clone();
        Checkpoint {
            ordinal: meta.ordinal - 1,
            index: meta.index - 1,
            counts: self.counts,
            chunker: Some(self.chunker.clone()),
            bookmark: bookmark.map(|bookmark| (bookmark, meta.place.number)),
            parts: 0,
        }
    }
}

/// The record as it would be if mapping had rejected it.
fn refused_record(meta: &RecordMeta, reason: String) -> RecordMeta {
    let RecordMeta { ordinal, index, place, origin, .. } = *meta;
    let mut refused = RecordMeta { ordinal, index, place, origin, ..RecordMeta::default() };
    refused.job_fields.clone_from(&meta.job_fields);
    refused.reject(Code::WriteRefused, reason);
    refused
}
