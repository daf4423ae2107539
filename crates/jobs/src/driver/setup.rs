//! Builds a driver from a profile. The profile is compiled before the journal is opened.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use recordmill_engine::Profile;
use recordmill_engine::transform::{CompiledProfile, Mapping};
use recordmill_parsers::{Purpose, ValidationLevel};
use recordmill_partners::ack;
use recordmill_settings::{self as settings, Form, Settings, Split};

use super::Driver;
use super::acknowledge::AckOutputs;
use crate::bucket::MessageBucket;
use crate::context::JobContext;
use crate::error::{JobProfileError, JobResult};
use crate::fingerprint::Fingerprint;
use crate::journal::Journal;
use crate::options::JobOptions;
use crate::targets::{
    OutputPlan, SizeLimitedWriter, add_writers, bucket_output, open_outputs, plan_outputs,
};

/// Which dead letters a call sends again at its start.
#[derive(Clone, Copy)]
pub enum Revival {
    None,
    OfRun(u64),
    All,
}

impl Driver {
    /// Opens the journal and the outputs, repairs what a crash has left, and starts the outbox.
    pub fn new(profile: &Profile, options: &JobOptions, revival: Revival) -> JobResult<Self> {
        let profile = adapt_profile(profile)?;
        let fingerprint = Fingerprint::of(&profile);
        let plans = plan_outputs(&profile.settings, &options.custom_outputs, &fingerprint)?;
        let (ack_plans, record_plans): (Vec<_>, Vec<_>) =
            plans.into_iter().partition(|plan| plan.settings.ack);

        let mut compiled = compile(&profile, &record_plans, &options.stop)?;
        let mut batch_profile = None;
        if let Some(bucket) = &profile.settings.bucket {
            add_bucket_writer(&mut compiled, bucket)?;
            batch_profile = Some(compile_for_batches(&profile, bucket, &record_plans)?);
        } else {
            add_writers(&mut compiled, &record_plans)?;
        }
        let uses_input_name = compiled.any_mapping(Mapping::uses_input_name)
            || batch_profile.is_none()
                && record_plans.iter().any(|plan| plan.uses_input_name(&profile.settings.folder));

        let journal = Journal::open(&profile.settings)?;
        let context = Rc::new(JobContext::new(compiled, journal, options));
        context.journal.restore_files()?;
        context.publish_files()?;

        let mut senders = Vec::new();
        let delivering_profile = batch_profile.as_ref().unwrap_or(&context.compiled);
        let mut outputs = open_outputs(&context, delivering_profile, &record_plans, &mut senders)?;
        let mut bucket = None;
        if let Some(batch_profile) = batch_profile {
            bucket = Some(RefCell::new(MessageBucket::new(
                &context,
                batch_profile,
                outputs,
                &fingerprint,
            )));
            outputs = vec![bucket_output(&context)];
        }
        let mut ack_outputs = None;
        if !ack_plans.is_empty() {
            ack_outputs = Some(AckOutputs::open(&context, &ack_plans, &mut senders)?);
        }

        match revival {
            Revival::None => {}
            Revival::OfRun(run) => context.journal.revive_dead_letters(Some(run))?,
            Revival::All => context.journal.revive_dead_letters(None)?,
        }
        context.start_outbox(senders)?;
        Ok(Self {
            context,
            outputs,
            bucket,
            ack_outputs,
            fingerprint,
            uses_input_name,
            earlier: options.earlier,
            summary: RefCell::default(),
            hashed_files: RefCell::default(),
        })
    }
}

/// Returns the profile with the reading options that a job needs.
fn adapt_profile(profile: &Profile) -> Result<Profile, JobProfileError> {
    let mut profile = profile.clone();
    profile.options.purpose = Purpose::Deliver;
    profile.options.keep_bookmarks = true;
    profile.options.wants_column_types =
        profile.settings.outputs.iter().any(|output| output.sql.is_some());
    // An output's own mapping may read what precedes a record, or the record's own XML.
    for output in &profile.settings.outputs {
        profile.options.keep_envelopes |= output.jq.is_some() || output.map.is_some();
        profile.options.keep_source |=
            output.map.as_deref().is_some_and(Mapping::is_stylesheet_file);
    }
    if profile.settings.outputs.iter().any(|output| output.ack) {
        // A message that the acknowledgement rejects must not be delivered.
        profile.options.errors = ack::rejecting_warnings();
        profile.options.validation = ValidationLevel::Elements;
    }
    if profile.settings.records.split == Some(Split::Message) {
        require_messages_as_records(&mut profile.settings)?;
    }
    Ok(profile)
}

fn require_messages_as_records(settings: &mut Settings) -> Result<(), JobProfileError> {
    let each = settings.records.each.get_or_insert_with(|| "message".into());
    if !each.eq_ignore_ascii_case("message") {
        return Err(JobProfileError::SplitNeedsMessages);
    }
    Ok(())
}

/// Compiles a profile for these outputs, as yet without writers.
fn compile(
    profile: &Profile,
    plans: &[OutputPlan],
    stop: &Arc<AtomicBool>,
) -> JobResult<CompiledProfile> {
    let forms: Vec<_> = plans.iter().map(|plan| (plan.form, &plan.write)).collect();
    let mut compiled = CompiledProfile::new(profile, &forms)?;
    compiled.stop = stop.clone();
    Ok(compiled)
}

/// With a bucket, an input's records are encoded only as its messages.
fn add_bucket_writer(compiled: &mut CompiledProfile, bucket: &settings::Bucket) -> JobResult<()> {
    let inner = compiled.writer(Form::JsonLines, &Default::default())?;
    let max_bytes = bucket.max_bytes.0 as u64;
    compiled.writers.push(Arc::new(SizeLimitedWriter { inner, max_bytes }));
    Ok(())
}

/// Compiles the profile of the bucket's batches, in which `bucket.jq` is the mapping.
fn compile_for_batches(
    profile: &Profile,
    bucket: &settings::Bucket,
    plans: &[OutputPlan],
) -> JobResult<CompiledProfile> {
    if bucket.jq.is_some() && !bucket.command.is_empty() {
        return Err(JobProfileError::TwoBucketJoins.into());
    }
    let mut profile = profile.clone();
    profile.settings.map.file = None;
    profile.settings.map.jq = bucket.jq.clone();
    profile.settings.chunk = Default::default();
    // A batch whose mapping was stopped would become a dead letter, so it runs to its end.
    let mut compiled = compile(&profile, plans, &Arc::default())?;
    add_writers(&mut compiled, plans)?;
    Ok(compiled)
}
