//! A job's outputs, as a run sees them.

mod bucket;
mod documents;
mod file;
mod name;
mod outbox;
mod sql;

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

use recordmill_settings as settings;
use recordmill_settings::{Commit, Form, FormChoice, IfExists, OnFailure, Per, Settings};

use crate::context::JobContext;
use crate::journal::{Mark, Run};
use crate::pending_entries::PendingEntries;
use crate::sender::Sender;
use crate::{JobResult, Outcome, Output};
use documents::{Documents, Shape};
use name::Template;
use recordmill_engine::Error;
use recordmill_engine::transform::{
    BatchHeader, ChunkRange, CompiledProfile, RecordBatch, RecordMeta, RecordOrigin,
};

pub use bucket::{Bounded, lane as bucket_lane};

/// A user's output, with its settings.
pub type Own = (settings::Output, Rc<RefCell<dyn Output>>);

pub struct Record<'a> {
    pub work: &'a RecordBatch,
    pub meta: &'a RecordMeta,
    pub origin: &'a RecordOrigin,
    pub mark: Mark,
}

/// A scope is `take`s, then `prepare`, `commit` and `accept`. `end` undoes whatever has not come that far.
pub trait Target {
    fn begin(&mut self, run: &Run) -> JobResult<()>;

    /// After an error it either is as it was before the record, or fails to prepare.
    fn take(&mut self, record: &Record<'_>) -> JobResult<()>;

    fn end_batch(&mut self, _: &BatchHeader) {}

    fn end_chunk(&mut self, _: ChunkRange) -> JobResult<()> {
        Ok(())
    }

    /// Does all that can fail and can still be undone. It may be called again for the same scope.
    fn prepare(&mut self, is_last: bool) -> JobResult<()>;

    fn commit(&mut self, outcome: Outcome) -> JobResult<()>;

    /// Whether its commit cannot be undone, and so should come after those that can.
    fn is_final(&self) -> bool {
        false
    }

    /// Set if it has committed less than it has taken.
    fn reached(&self) -> Option<Mark> {
        None
    }

    /// Ends the scope, and gives what the journal must note of it.
    fn accept(&mut self) -> PendingEntries;

    fn end(&mut self, outcome: Outcome) -> JobResult<()>;
}

pub struct OutputState {
    pub target: Box<dyn Target>,
    /// As the profile writes it, without what the environment gave.
    pub name: String,
    pub per: Per,
    pub commit: Commit,
    pub on_failure: OnFailure,
    pub courier: Option<Sender>,
    pub is_ack: bool,
    pub taken: Mark,
    pub committed: Mark,
    pub has_failed: bool,
}

impl OutputState {
    fn new(target: Box<dyn Target>, name: String, output: &settings::Output) -> Self {
        Self {
            target,
            name,
            per: output.per,
            commit: output.commit,
            on_failure: output.on_failure,
            courier: None,
            is_ack: output.ack,
            taken: Mark::default(),
            committed: Mark::default(),
            has_failed: false,
        }
    }
}

/// An output, checked, with the form that it is written in.
pub struct Plan {
    /// Its place among all outputs.
    number: usize,
    pub output: settings::Output,
    own: Option<Rc<RefCell<dyn Output>>>,
    pub form: Form,
    pub write: settings::Write,
}

pub fn plans(settings: &Settings, own: &[Own]) -> Result<Vec<Plan>, Error> {
    let all = settings
        .outputs
        .iter()
        .map(|output| (output, None))
        .chain(own.iter().map(|(output, own)| (output, Some(own.clone()))));
    let plans: Vec<_> = all
        .enumerate()
        .map(|(at, (output, own))| {
            plan(settings, at, output, own)
                .map_err(|why| Error::profile(format!("output {}: {why}", at + 1)))
        })
        .collect::<Result<_, _>>()?;
    let files: Vec<_> = settings.outputs.iter().flat_map(|output| &output.file).collect();
    if let Some(at) =
        (1..files.len()).find(|&at| files[..at].iter().any(|other| other.text == files[at].text))
    {
        return Err(Error::profile(format!("two outputs write to {}", files[at].written)));
    }
    if plans.iter().all(|plan| plan.output.ack) {
        Err(Error::profile("a job needs an [[output]] for its records"))
    } else {
        Ok(plans)
    }
}

fn plan(
    settings: &Settings,
    number: usize,
    output: &settings::Output,
    own: Option<Rc<RefCell<dyn Output>>>,
) -> Result<Plan, String> {
    let mut write = output.write.clone().unwrap_or_else(|| settings.write.clone());
    let is_named =
        output.to.is_some() || output.write.as_ref().is_some_and(|write| write.to.is_some());
    write.to = output.to.or(write.to);
    if let Some(file) = &output.file {
        let choice = if is_named { FormChoice::Named } else { FormChoice::ByExtension };
        write.adapt_to_file(file.text.as_ref(), choice).map_err(|error| error.to_string())?;
    }
    let is_one_value =
        output.file.is_none() && (output.per != Per::Run || settings.bucket.is_some());
    let form = if output.ack {
        Form::Text
    } else {
        write.to.unwrap_or(if is_one_value { Form::Json } else { Form::JsonLines })
    };
    let kinds = [
        output.file.is_some(),
        output.sql.is_some(),
        output.http.is_some(),
        !output.command.is_empty(),
        own.is_some(),
    ];
    let grows = output.file.is_some()
        && (output.per == Per::Run && output.commit != Commit::Run
            || output.if_exists == IfExists::Append);
    let flaws = [
        (
            kinds.iter().filter(|&&is_set| is_set).count() != 1,
            "give exactly one of file, sql, http and command",
        ),
        (
            output.per == Per::Chunk && settings.chunk.size.is_none() && settings.bucket.is_none(),
            "per = \"chunk\" needs chunk.size",
        ),
        (form == Form::Isf && output.per != Per::Chunk, "isf needs per = \"chunk\""),
        (
            grows && !form.can_grow(),
            "an xlsx or Parquet file cannot grow, so it takes only commit = \"run\", and no if_exists = \"append\"",
        ),
        (
            output.ack && (output.sql.is_some() || output.per != Per::Run),
            "an acknowledgement goes to a file, an address or a command, once for each run",
        ),
        (output.sql.is_some() && output.to.is_some(), "a table takes no `to`"),
    ];
    flaws.iter().find(|flaw| flaw.0).map_or(Ok(()), |flaw| Err(flaw.1))?;
    Ok(Plan { number, output: output.clone(), own, form, write })
}

/// Gives the mill what it must make for these outputs.
pub fn equip(compiled: &mut CompiledProfile, plans: &[Plan]) -> Result<(), Error> {
    for plan in plans {
        let writer = if plan.output.sql.is_some() {
            Arc::new(sql::Rows::new(&compiled.rules.settings.limits))
        } else {
            compiled.writer(plan.form, &plan.write)?
        };
        compiled.writers.push(writer);
        if let Some(file) = &plan.output.file {
            let template =
                Template::new(&file.text, &compiled.rules.settings.folder, &mut compiled.fields)
                    .map_err(Error::profile)?;
            let is_one_file = plan.output.per != Per::Run
                && !template.varies()
                && compiled.rules.settings.bucket.is_none();
            if is_one_file && plan.output.if_exists == IfExists::Fail {
                return Err(Error::profile(format!(
                    "each delivery would have the name {}; put {{index}} in it, or set if_exists = \"append\"",
                    file.written
                )));
            }
        }
    }
    Ok(())
}

pub fn lanes(
    shop: &Rc<JobContext>,
    compiled: &Arc<CompiledProfile>,
    plans: &[Plan],
) -> JobResult<Vec<OutputState>> {
    let (mut lanes, mut databases) = (Vec::new(), Vec::new());
    for (at, Plan { number, output, own, form, .. }) in plans.iter().enumerate() {
        let has_chunk_documents = output.per == Per::Chunk
            && compiled.has_chunk_documents(*form)
            && shop.settings().bucket.is_none();
        let is_isf = *form == Form::Isf;
        let writer = if is_isf {
            compiled.writer(Form::JsonLines, &Default::default())?
        } else {
            compiled.writers[at].clone()
        };
        let is_single = output.per == Per::Record
            || has_chunk_documents
            || shop.settings().bucket.is_some() && output.file.is_none();
        let shape = Shape {
            shop: shop.clone(),
            at,
            number: *number,
            writer,
            form: *form,
            per: output.per,
            is_single,
            has_chunk_documents,
        };
        lanes.push(if let Some(file) = &output.file {
            let template =
                Template::new(&file.text, &shop.settings().folder, &mut compiled.fields.clone())?;
            let sink = file::Files::new(shape.clone(), &template, output)?;
            OutputState::new(
                Box::new(Documents::new(shape, Some((template, compiled.fields.len())), sink)),
                file.written.clone(),
                output,
            )
        } else if let Some(table) = &output.sql {
            let target = sql::Loader::new(shop, at, table, output, &mut databases)?;
            // Rows are no documents, so a chunk that is not whole can still be kept.
            let per = if output.per == Per::Chunk { Per::Run } else { output.per };
            OutputState {
                per,
                ..OutputState::new(
                    Box::new(target),
                    format!("table {}", table.table.written),
                    output,
                )
            }
        } else {
            let courier = own
                .is_none()
                .then(|| Sender::new(output, &shop.settings().folder))
                .transpose()
                .map_err(Error::profile)?;
            let name = courier
                .as_ref()
                .map_or_else(|| format!("output {}", number + 1), |courier| courier.name.clone());
            let sink = outbox::Outbox::new(shape.clone(), &name, own.clone(), output.on_failure);
            OutputState {
                courier,
                ..OutputState::new(Box::new(Documents::new(shape, None, sink)), name, output)
            }
        });
    }
    Ok(lanes)
}
