//! Builds whole documents with idempotency keys, for the outbox.
//!
//! A key is the same whenever its document is delivered again, also by a later release. So the text
//! that is hashed here must never change.

use std::collections::HashMap;
use std::io::Write;
use std::path::PathBuf;

use recordmill_store::Spool;

use super::file_name::replay_path;
use super::sink::{DeliveryLabel, DocumentSpec, OpenDocument};
use crate::adapters::Delivery;
use crate::error::JobResult;
use crate::hash::hash_parts;
use crate::journal::{PendingEntries, Provenance, Run};
use crate::run_state::RunKind;

/// The further documents of a run go straight to the store, whose memory is bounded.
const MAX_BUFFERED_DOCUMENTS: usize = 16;

struct OpenDelivery {
    delivery: Delivery,
    document: OpenDocument,
}

pub struct FinishedDelivery {
    pub delivery: Delivery,
    /// It is empty if the document is in `body_file`.
    pub body: Spool,
    pub body_file: Option<String>,
    pub records: u64,
    /// The journal entries that say where the records came from.
    pub origins: PendingEntries,
}

pub struct DeliveryBuilder {
    pub spec: DocumentSpec,
    pub destination: String,
    /// What stands before a document's file name where `trace` shows it.
    pub name_prefix: String,
    input: String,
    /// What all keys of the run are made from.
    key_seed: String,
    /// The run's id if it adds to what its input has delivered. Its files then need other names.
    replay_id: Option<u64>,
    /// There is one for each file name, and only one for an output that has none.
    open: Vec<OpenDelivery>,
    index_by_name: HashMap<String, usize>,
    /// Whether large documents go to files.
    pub uses_body_files: bool,
    /// The files of the run's large documents, committed or not.
    body_paths: Vec<PathBuf>,
}

impl DeliveryBuilder {
    pub fn new(spec: DocumentSpec, destination: &str) -> Self {
        Self {
            spec,
            destination: destination.into(),
            name_prefix: String::new(),
            input: String::new(),
            key_seed: String::new(),
            replay_id: None,
            open: Vec::new(),
            index_by_name: HashMap::new(),
            uses_body_files: false,
            body_paths: Vec::new(),
        }
    }

    pub fn begin(&mut self, run: &Run) {
        let journal = &self.spec.context.journal;
        let may_repeat_content =
            run.is_repeat || run.is_addition || matches!(run.kind, RunKind::Batch | RunKind::Query);
        // A file is known by its content, in any journal. Only the journal can tell equal runs apart.
        let run_identity = if may_repeat_content {
            format!("{} {}", journal.identity, run.id)
        } else {
            String::new()
        };
        let number = run.outputs[self.spec.position].number;
        self.input = run.input.clone();
        self.replay_id = run.is_addition.then_some(run.id);
        self.key_seed = format!(
            "{} {} {} {} {number} {run_identity}",
            journal.job, run.fingerprint, run.content_hash, run.number
        );
        // Each route has its own share of the input.
        if !run.route.is_empty() {
            self.key_seed += &format!(" {} {}", run.route, run.item.as_deref().unwrap_or_default());
        }
    }

    /// Gives the open document, or opens one for `label`.
    pub fn document(&mut self, label: &DeliveryLabel<'_>) -> JobResult<&mut OpenDocument> {
        let index = match self.index_by_name.get(label.path) {
            Some(&index) => index,
            None => {
                self.open.push(self.open_delivery(label)?);
                self.index_by_name.insert(label.path.into(), self.open.len() - 1);
                self.open.len() - 1
            }
        };
        Ok(&mut self.open[index].document)
    }

    fn open_delivery(&self, label: &DeliveryLabel<'_>) -> JobResult<OpenDelivery> {
        let first_value = format!("({}, {})", label.ordinal, label.value_number);
        let key = hash_parts([self.key_seed.as_bytes(), first_value.as_bytes()]);
        let writer = self.spec.writer.document(self.spec.document_start())?;
        let mut name = label.path.to_owned();
        if !name.is_empty()
            && let Some(id) = self.replay_id
            && let Some(marked) = replay_path(&name, id)
        {
            name = marked;
        }
        let target = if name.is_empty() {
            self.destination.clone()
        } else {
            format!("{}{name}", self.name_prefix)
        };
        let mut provenance = Provenance::new(&target, 0, self.spec.context.swap_space());
        provenance.key = Some(key.clone());
        let delivery = Delivery {
            name,
            key,
            input: self.input.clone(),
            index: label.index,
            media_type: self.spec.form.media_type().into(),
        };
        let mut document = OpenDocument::new(writer, provenance, &self.spec);
        if self.uses_body_files {
            document.body.overflow = Some(self.spec.context.journal.new_body_path()?);
        }
        if self.open.len() >= MAX_BUFFERED_DOCUMENTS {
            document.body.max_buffered = 0;
        }
        Ok(OpenDelivery { delivery, document })
    }

    /// Ends the open documents.
    pub fn finish(&mut self) -> JobResult<Vec<FinishedDelivery>> {
        self.index_by_name.clear();
        let mut finished = Vec::new();
        for OpenDelivery { delivery, document } in self.open.drain(..) {
            let OpenDocument { mut writer, mut body, mut provenance, records } = document;
            let written = writer.finish(&mut body).and_then(|()| body.flush());
            let path = body.file.map(|start| start.path);
            self.body_paths.extend(path.clone());
            written?;
            let body_file =
                path.map(|path| self.spec.context.journal.sync_body_file(&path)).transpose()?;
            let origins = provenance.take_entries();
            finished.push(FinishedDelivery {
                delivery,
                body: body.spool,
                body_file,
                records,
                origins,
            });
        }
        Ok(finished)
    }

    /// Drops the open documents, and the files of those that were not committed.
    pub fn discard(&mut self) -> JobResult<()> {
        self.index_by_name.clear();
        let open_paths = self.open.drain(..).filter_map(|open| Some(open.document.body.file?.path));
        for path in open_paths.chain(self.body_paths.drain(..)) {
            self.spec.context.journal.remove_unused_body(&path)?;
        }
        Ok(())
    }
}
