//! Turns the plans of outputs into writers, targets and transports.

use std::rc::Rc;
use std::sync::Arc;

use recordmill_engine::transform::CompiledProfile;
use recordmill_settings::{self as settings, Form, IfExists, Per};
use recordmill_writers::WriterOptions;

use super::documents::{DocumentTarget, FileNaming};
use super::file::FileSink;
use super::file_name::FileNameTemplate;
use super::file_scope::FileScopes;
use super::kept_types::StoredTypes;
use super::outbox::{OutboxSink, SendUnit};
use super::plan::{Destination, OutputPlan};
use super::sink::DocumentSpec;
use super::table::TableTarget;
use super::table_group::TableGroups;
use super::table_rows::TableRowWriter;
use super::target::JobOutput;
use crate::context::JobContext;
use crate::error::{JobProfileError, JobResult};
use crate::outbox::{OutboxOutput, OutboxSender};
use crate::output_identity::OutputRole;

/// Gives the compiled profile a writer for each output, and the fields that file names need.
pub fn add_writers(compiled: &mut CompiledProfile, plans: &[OutputPlan]) -> JobResult<()> {
    for plan in plans {
        let Some(map) = plan.own_map(&compiled.rules)? else {
            add_writer(compiled, plan)?;
            continue;
        };
        let mut own = compiled.for_output(map, plan.form, &plan.write)?;
        add_writer(&mut own, plan)?;
        compiled.add_output_mapping(plan.identity.name.clone(), own)?;
    }
    Ok(())
}

fn add_writer(compiled: &mut CompiledProfile, plan: &OutputPlan) -> JobResult<()> {
    let writer = match &plan.destination {
        Destination::Table(_) => {
            // Of the settings for writing, a database's table takes only the types.
            let write = settings::Write { types: plan.write.types.clone(), ..Default::default() };
            Arc::new(TableRowWriter::new(&compiled.writer_options(&write)))
        }
        Destination::File(_) | Destination::Transport(_) | Destination::Custom(_) => {
            let kept_types =
                if plan.form == Form::Parquet { Some(plan.kept_types.clone()) } else { None };
            let options = WriterOptions { kept_types, ..compiled.writer_options(&plan.write) };
            compiled.writer_with(plan.form, options)?
        }
    };
    compiled.writers.push(writer);
    add_name_fields(compiled, plan)?;
    Ok(())
}

fn add_name_fields(
    compiled: &mut CompiledProfile,
    plan: &OutputPlan,
) -> Result<(), JobProfileError> {
    let settings = &compiled.rules.settings;
    let output = &plan.settings;
    let mut has_many_deliveries = output.per != Per::Run && settings.bucket.is_none();
    let template = match &plan.destination {
        Destination::File(file) => {
            FileNameTemplate::parse(&file.text, &settings.folder, &mut compiled.fields)?
        }
        Destination::Transport(transport) if let Some(name) = transport.name_template() => {
            // A local file grows with each part or batch, which a remote one cannot.
            let has_parts = settings.records.split.is_some() || settings.bucket.is_some();
            has_many_deliveries |= has_parts && plan.role == OutputRole::Records;
            FileNameTemplate::parse_name(name, &mut compiled.fields)?
        }
        _ => return Ok(()),
    };
    let needs_own_names = output.file.is_some() && output.if_exists == IfExists::Fail;
    if has_many_deliveries && needs_own_names && !template.varies_within_run() {
        return Err(JobProfileError::ConstantFileName { file: plan.identity.destination.clone() });
    }
    Ok(())
}

/// What the outputs of all of a job's routes have in common.
#[derive(Default)]
pub struct OutputResources {
    table_groups: TableGroups,
    file_scopes: FileScopes,
    /// The outputs that need the outbox.
    pub senders: Vec<OutboxOutput>,
}

impl OutputResources {
    /// Whether all outputs can have a scope open at the same time.
    pub fn can_commit_together(&self) -> bool {
        !self.table_groups.may_block_each_other
    }
}

/// Opens the outputs. [`add_writers`] must have given `compiled` the same plans.
pub fn open_outputs(
    context: &Rc<JobContext>,
    compiled: &CompiledProfile,
    plans: &[OutputPlan],
    resources: &mut OutputResources,
) -> JobResult<Vec<JobOutput>> {
    let mut outputs = Vec::new();
    for (position, plan) in plans.iter().enumerate() {
        let spec = document_spec(context, compiled, position, plan)?;
        let name_fields = &compiled.profile_of_writer(position).0.fields;
        outputs.push(open_output(spec, plan, name_fields, resources)?);
    }
    Ok(outputs)
}

fn document_spec(
    context: &Rc<JobContext>,
    compiled: &CompiledProfile,
    position: usize,
    plan: &OutputPlan,
) -> JobResult<DocumentSpec> {
    let (own_profile, own_position) = compiled.profile_of_writer(position);
    let per = plan.settings.per;
    let has_bucket = context.settings().bucket.is_some();
    let has_chunk_documents =
        per == Per::Chunk && compiled.has_chunk_documents(plan.form) && !has_bucket;
    // An ISF chunk is finished text on one line, which the writer of JSON Lines passes on as it is.
    let writer = if plan.form == Form::Isf {
        compiled.writer(Form::JsonLines, &Default::default())?
    } else {
        own_profile.writers[own_position].clone()
    };
    let sends_whole_batches = has_bucket && plan.settings.file.is_none();
    Ok(DocumentSpec {
        context: context.clone(),
        position,
        writer,
        form: plan.form,
        per,
        is_single_value: per == Per::Record || has_chunk_documents || sends_whole_batches,
        has_chunk_documents,
        awaits_acks: matches!(plan.form, Form::Edifact | Form::X12)
            && plan.settings.expect_ack != Some(false),
        stored_types: StoredTypes::load(plan, &context.journal)?,
    })
}

fn open_output(
    spec: DocumentSpec,
    plan: &OutputPlan,
    name_fields: &[String],
    resources: &mut OutputResources,
) -> JobResult<JobOutput> {
    let OutputResources { table_groups, file_scopes, senders } = resources;
    let output = &plan.settings;
    let identity = plan.identity.clone();
    let folder = spec.context.settings().folder.clone();
    let mut naming = None;
    let mut name_prefix = String::new();
    let (sender, unit) = match &plan.destination {
        Destination::File(file) => {
            let mut template =
                FileNameTemplate::parse(&file.text, &folder, &mut name_fields.to_vec())?;
            if !plan.route.is_empty() {
                template.resolve_folder()?;
            }
            let scope = file_scopes.scope_for(&template, plan, &spec.context.journal)?;
            let sink = FileSink::new(spec.clone(), &template.folder, scope, output.if_exists);
            let naming = FileNaming { template, fields_per_value: name_fields.len() };
            return Ok(JobOutput::new(
                DocumentTarget::new(spec, Some(naming), sink),
                identity,
                output,
            ));
        }
        Destination::Table(sql) => {
            let target = TableTarget::new(&spec.context, spec.position, sql, plan, table_groups)?;
            senders.push(outbox_output(plan, OutboxSender::Table(target.for_outbox().into())));
            return Ok(JobOutput::new(target, identity, output));
        }
        Destination::Transport(transport) => {
            if let Some(name) = transport.name_template() {
                let template = FileNameTemplate::parse_name(name, &mut name_fields.to_vec())?;
                naming = Some(FileNaming { template, fields_per_value: name_fields.len() });
                name_prefix = transport.name_prefix();
            }
            let opened = transport.open(output, spec.context.settings())?;
            (OutboxSender::Transport(opened), SendUnit::Delivery)
        }
        Destination::Custom(custom) => {
            (OutboxSender::Custom(custom.clone(), output.on_failure), SendUnit::Scope)
        }
    };
    let sink = OutboxSink::new(spec.clone(), &identity, unit).with_name_prefix(name_prefix);
    senders.push(outbox_output(plan, sender));
    Ok(JobOutput::new(DocumentTarget::new(spec, naming, sink), identity, output))
}

fn outbox_output(plan: &OutputPlan, sender: OutboxSender) -> OutboxOutput {
    let identity = plan.identity.clone();
    OutboxOutput { identity, role: plan.role, route: plan.route.clone(), sender }
}
