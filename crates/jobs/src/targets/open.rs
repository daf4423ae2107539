//! Turns the plans of outputs into writers, targets and transports.

use std::rc::Rc;
use std::sync::Arc;

use recordmill_engine::read::program;
use recordmill_engine::transform::CompiledProfile;
use recordmill_settings::{self as settings, Expanded, Form, IfExists, Per};
use recordmill_transports::command::{self, CommandTransport};
use recordmill_transports::http::{self, HttpTransport};
use recordmill_transports::transport::Transport;
use recordmill_writers::WriterOptions;

use super::connections::SharedConnections;
use super::custom::CustomSink;
use super::documents::{DocumentTarget, FileNaming};
use super::file::FileSink;
use super::file_name::FileNameTemplate;
use super::kept_types::StoredTypes;
use super::outbox::OutboxSink;
use super::plan::{Destination, OutputPlan};
use super::sink::DocumentSpec;
use super::table::{TableRowWriter, TableTarget};
use super::target::OutputState;
use crate::context::JobContext;
use crate::error::{JobProfileError, JobResult};

/// Gives the compiled profile a writer for each output, and the fields that file names need.
pub fn add_writers(compiled: &mut CompiledProfile, plans: &[OutputPlan]) -> JobResult<()> {
    for plan in plans {
        let writer = match &plan.destination {
            Destination::Table(_) => {
                // Of the settings for writing, a database's table takes only the types.
                let write =
                    settings::Write { types: plan.write.types.clone(), ..Default::default() };
                Arc::new(TableRowWriter::new(&compiled.writer_options(&write)))
            }
            Destination::File(_)
            | Destination::Http(_)
            | Destination::Command(_)
            | Destination::Custom(_) => {
                let kept_types =
                    if plan.form == Form::Parquet { Some(plan.kept_types.clone()) } else { None };
                compiled.writer_with(
                    plan.form,
                    WriterOptions { kept_types, ..compiled.writer_options(&plan.write) },
                )?
            }
        };
        compiled.writers.push(writer);
        if let Destination::File(file) = &plan.destination {
            add_name_fields(compiled, file, &plan.settings)?;
        }
    }
    Ok(())
}

fn add_name_fields(
    compiled: &mut CompiledProfile,
    file: &Expanded,
    output: &settings::Output,
) -> Result<(), JobProfileError> {
    let settings = &compiled.rules.settings;
    let template = FileNameTemplate::parse(&file.text, &settings.folder, &mut compiled.fields)?;
    let has_many_deliveries = output.per != Per::Run && settings.bucket.is_none();
    if has_many_deliveries && !template.varies_within_run() && output.if_exists == IfExists::Fail {
        return Err(JobProfileError::ConstantFileName { file: file.written.clone() });
    }
    Ok(())
}

/// Opens the outputs. [`add_writers`] must have given `compiled` the same plans.
pub fn open_outputs(
    context: &Rc<JobContext>,
    compiled: &CompiledProfile,
    plans: &[OutputPlan],
) -> JobResult<Vec<OutputState>> {
    let mut connections = SharedConnections::default();
    let mut outputs = Vec::new();
    for (position, plan) in plans.iter().enumerate() {
        let spec = document_spec(context, compiled, position, plan)?;
        outputs.push(open_output(spec, plan, &compiled.fields, &mut connections)?);
    }
    Ok(outputs)
}

fn document_spec(
    context: &Rc<JobContext>,
    compiled: &CompiledProfile,
    position: usize,
    plan: &OutputPlan,
) -> JobResult<DocumentSpec> {
    let per = plan.settings.per;
    let has_bucket = context.settings().bucket.is_some();
    let has_chunk_documents =
        per == Per::Chunk && compiled.has_chunk_documents(plan.form) && !has_bucket;
    // An ISF chunk is finished text on one line, which the writer of JSON Lines passes on as it is.
    let writer = if plan.form == Form::Isf {
        compiled.writer(Form::JsonLines, &Default::default())?
    } else {
        compiled.writers[position].clone()
    };
    let sends_whole_batches = has_bucket && plan.settings.file.is_none();
    Ok(DocumentSpec {
        context: context.clone(),
        position,
        number: plan.number,
        writer,
        form: plan.form,
        per,
        is_single_value: per == Per::Record || has_chunk_documents || sends_whole_batches,
        has_chunk_documents,
        stored_types: StoredTypes::load(plan, &context.journal)?,
    })
}

fn open_output(
    spec: DocumentSpec,
    plan: &OutputPlan,
    name_fields: &[String],
    connections: &mut SharedConnections,
) -> JobResult<OutputState> {
    let output = &plan.settings;
    let folder = spec.context.settings().folder.clone();
    let timeout = output.timeout.map(|period| period.0);
    match &plan.destination {
        Destination::File(file) => {
            let template = FileNameTemplate::parse(&file.text, &folder, &mut name_fields.to_vec())?;
            let sink = FileSink::new(spec.clone(), &template.folder, output)?;
            let naming = FileNaming { template, fields_per_value: name_fields.len() };
            let target = DocumentTarget::new(spec, Some(naming), sink);
            Ok(OutputState::new(target, file.written.clone(), output))
        }
        Destination::Table(sql) => {
            let target = TableTarget::new(&spec.context, spec.position, sql, output, connections)?;
            let mut state =
                OutputState::new(target, format!("table {}", sql.table.written), output);
            // Rows are no documents, so a chunk that is not whole can still be kept.
            if state.per == Per::Chunk {
                state.per = Per::Run;
            }
            Ok(state)
        }
        Destination::Http(settings) => {
            let transport = HttpTransport::new(settings, timeout).map_err(JobProfileError::Http)?;
            Ok(outbox_output(spec, http::display_name(settings), transport, output))
        }
        Destination::Command(words) => {
            let name = command::display_name(words);
            let words = words.clone();
            let transport =
                CommandTransport::new(move || program::command(&words, &folder), timeout);
            Ok(outbox_output(spec, name, transport, output))
        }
        Destination::Custom(custom) => {
            let name = format!("output {}", plan.number + 1);
            let sink = CustomSink::new(spec.clone(), &name, custom.clone(), output.on_failure);
            Ok(OutputState::new(DocumentTarget::new(spec, None, sink), name, output))
        }
    }
}

/// An output whose documents go into the outbox, from where `transport` sends them.
fn outbox_output(
    spec: DocumentSpec,
    name: String,
    transport: impl Transport + 'static,
    output: &settings::Output,
) -> OutputState {
    let sink = OutboxSink::new(spec.clone(), &name);
    let mut state = OutputState::new(DocumentTarget::new(spec, None, sink), name, output);
    state.transport = Some(Box::new(transport));
    state
}
