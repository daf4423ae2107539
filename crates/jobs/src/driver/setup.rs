//! Builds a driver from a profile. The profile is compiled before the journal is opened.

use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;

use recordmill_engine::transform::CompiledProfile;
use recordmill_engine::{Profile, state};
use recordmill_parsers::{Purpose, ValidationLevel};
use recordmill_partners::ack;
use recordmill_settings::{self as settings, Form, Settings, Split};

use super::Driver;
use super::acknowledge::AckOutputs;
use crate::bucket::MessageBucket;
use crate::context::JobContext;
use crate::error::{JobProfileError, JobResult};
use crate::fingerprint::fingerprint;
use crate::journal::Journal;
use crate::options::JobOptions;
use crate::summary::Summary;
use crate::targets::{
    OutputPlan, SizeLimitedWriter, add_writers, bucket_output, open_outputs, plan_outputs,
};

const DEFAULT_JOB_NAME: &str = "job";

impl Driver {
    pub fn new(profile: &Profile, options: &JobOptions) -> JobResult<Self> {
        let plans = plan_outputs(&profile.settings, &options.custom_outputs)?;
        let (ack_plans, record_plans): (Vec<_>, Vec<_>) =
            plans.into_iter().partition(|plan| plan.settings.ack);
        let profile = adapt_profile(profile, &ack_plans)?;

        let mut compiled = compile(&profile, &record_plans)?;
        compiled.stop = options.stop.clone();
        let batch_profile = match &profile.settings.bucket {
            Some(bucket) => {
                add_bucket_writer(&mut compiled, bucket)?;
                Some(compile_for_batches(&profile, bucket, &record_plans)?)
            }
            None => {
                add_writers(&mut compiled, &record_plans)?;
                None
            }
        };

        let job_name = profile.settings.name.as_deref().unwrap_or(DEFAULT_JOB_NAME);
        let journal = Journal::open(state::folder(&profile.settings), job_name.into())?;
        let context = Rc::new(JobContext::new(compiled, journal, options));
        let mut driver = Self {
            context: context.clone(),
            outputs: Vec::new(),
            bucket: None,
            ack_outputs: None,
            fingerprint: fingerprint(&profile),
            earlier: options.earlier,
            summary: Summary::default(),
            hashed_files: HashMap::new(),
        };
        match batch_profile {
            Some(batch_profile) => {
                let outputs = open_outputs(&context, &batch_profile, &record_plans)?;
                driver.outputs = vec![bucket_output(&context)];
                driver.bucket =
                    Some(MessageBucket::new(&context, batch_profile, outputs, &driver.fingerprint));
            }
            None => driver.outputs = open_outputs(&context, &context.compiled, &record_plans)?,
        }
        if !ack_plans.is_empty() {
            driver.ack_outputs = Some(AckOutputs::open(&context, &ack_plans)?);
        }
        Ok(driver)
    }
}

/// Returns the profile with the reading options that a job needs.
fn adapt_profile(profile: &Profile, ack_plans: &[OutputPlan]) -> Result<Profile, JobProfileError> {
    let mut profile = profile.clone();
    profile.options.purpose = Purpose::Deliver;
    profile.options.keep_bookmarks = true;
    profile.options.wants_column_types =
        profile.settings.outputs.iter().any(|output| output.sql.is_some());
    if !ack_plans.is_empty() {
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
fn compile(profile: &Profile, plans: &[OutputPlan]) -> JobResult<CompiledProfile> {
    let forms: Vec<_> = plans.iter().map(|plan| (plan.form, &plan.write)).collect();
    Ok(CompiledProfile::new(profile, &forms)?)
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
    let mut compiled = compile(&profile, plans)?;
    add_writers(&mut compiled, plans)?;
    Ok(compiled)
}
