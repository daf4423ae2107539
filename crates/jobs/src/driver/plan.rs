//! Loads, checks and compiles all the profiles of a job, before anything is opened.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use recordmill_core::Format;
use recordmill_engine::transform::{CompiledProfile, Mapping};
use recordmill_engine::{Profile, state};
use recordmill_parsers::{Purpose, ValidationLevel};
use recordmill_partners::ack;
use recordmill_partners::routes::{RouteProfile, RouteTable};
use recordmill_partners::scan::MessageScanner;
use recordmill_settings::{
    self as settings, Expanded, FILE_CONNECTION, Form, HTTP_CONNECTION, INBOX_CONNECTION, Settings,
    Split,
};
use recordmill_store::SwapSpace;

use crate::error::{JobProfileError, JobResult};
use crate::fingerprint::{Fingerprint, profile_files};
use crate::options::{CustomOutput, JobOptions};
use crate::output_identity::OutputRole;
use crate::targets::{OutputPlan, SizeLimitedWriter, add_writers, plan_outputs};

/// Outputs, with a profile that has a writer for each.
pub(super) struct OutputSetPlan {
    pub compiled: Arc<CompiledProfile>,
    pub outputs: Vec<OutputPlan>,
}

/// One profile of a job. Where it has a bucket, `records` has the profile of its batches.
pub(super) struct ProfilePlan {
    /// The name of its route. It is empty for the job's own profile.
    pub route: String,
    /// The profile that reads and maps the input.
    pub compiled: Arc<CompiledProfile>,
    pub fingerprint: Fingerprint,
    pub records: OutputSetPlan,
    pub acks: Option<OutputSetPlan>,
    pub advice: Option<OutputSetPlan>,
}

pub struct JobPlan {
    pub(super) own: ProfilePlan,
    pub(super) routes: Vec<ProfilePlan>,
    pub table: RouteTable,
    pub scanner: MessageScanner,
}

impl JobPlan {
    pub fn new(profile: &Profile, options: &JobOptions) -> JobResult<Self> {
        let job = &profile.settings;
        check_connections(job)?;
        let (table, route_profiles) = RouteTable::load(job).map_err(JobProfileError::Route)?;
        let has_acks = |settings: &Settings| settings.outputs.iter().any(|output| output.ack);
        let planner = Planner {
            options,
            space: profile.swap_space(),
            audits: has_acks(job)
                || route_profiles.iter().any(|route| has_acks(&route.profile.settings)),
            job_has_acks: has_acks(job),
        };
        let own = planner.plan(profile.clone(), "", &options.custom_outputs)?;
        if route_profiles.is_empty() {
            own.require_output()?;
        } else {
            own.require_only_routes()?;
        }
        let mut routes = Vec::new();
        for RouteProfile { name, profile } in route_profiles {
            let plan = planner.plan_route(profile, &name, job);
            routes.push(
                plan.map_err(|source| JobProfileError::InRoute { name, source: source.into() })?,
            );
        }
        Ok(Self { own, routes, table, scanner: MessageScanner::new(job)? })
    }

    fn profiles(&self) -> impl Iterator<Item = &ProfilePlan> {
        [&self.own].into_iter().chain(&self.routes)
    }

    /// Every output, with the settings of its profile.
    pub fn outputs(&self) -> impl Iterator<Item = (&Settings, &OutputPlan)> {
        self.profiles().flat_map(|plan| {
            let sets = [&plan.records].into_iter().chain(&plan.acks).chain(&plan.advice);
            sets.flat_map(|set| &set.outputs).map(|output| (&plan.compiled.rules.settings, output))
        })
    }

    pub fn files(&self) -> Vec<PathBuf> {
        self.profiles().flat_map(|plan| profile_files(&plan.compiled.rules.settings)).collect()
    }

    /// Whether equal bytes under another name give another result.
    pub fn uses_input_name(&self) -> bool {
        let routes = &self.own.compiled.rules.settings.routes;
        routes.iter().any(|route| !route.when.file.is_empty())
            || self.profiles().any(ProfilePlan::uses_input_name)
    }

    /// The type of all inputs, if the job's own profile fixes that, and it has no messages.
    pub fn only_format(&self) -> Option<Format> {
        let compiled = &self.own.compiled;
        let input = &compiled.rules.settings.input;
        if compiled.profile.parser.is_some() || !input.command.is_empty() {
            return Some(Format::Custom);
        }
        if input.query.is_some() {
            return Some(Format::Database);
        }
        let is_fixed = self.routes.is_empty() && !compiled.rules.options.shares_definitions;
        compiled.rules.format().filter(|format| is_fixed && !format.has_messages())
    }
}

impl ProfilePlan {
    fn require_output(&self) -> Result<(), JobProfileError> {
        if self.records.outputs.is_empty() { Err(JobProfileError::NoOutput) } else { Ok(()) }
    }

    fn require_only_routes(&self) -> Result<(), JobProfileError> {
        let settings = &self.compiled.rules.settings;
        let what = if !self.records.outputs.is_empty() || self.advice.is_some() {
            "an [[output]] other than one with `ack = true`"
        } else if settings.map.is_set() {
            "the mapping"
        } else if settings.records.each.is_some()
            || self.compiled.rules.tables.is_some()
            || self.compiled.rules.groups_records()
        {
            "the record rule"
        } else {
            return Ok(());
        };
        Err(JobProfileError::BesideRoutes { what })
    }

    fn uses_input_name(&self) -> bool {
        let settings = &self.compiled.rules.settings;
        let outputs = &self.records.outputs;
        self.compiled.any_mapping(Mapping::uses_input_name)
            || settings.bucket.is_none()
                && outputs.iter().any(|plan| plan.uses_input_name(&settings.folder))
    }
}

struct Planner<'a> {
    options: &'a JobOptions,
    /// All profiles share the job's memory.
    space: Arc<SwapSpace>,
    /// Whether any route acknowledges, since its answer may cover the messages of others.
    audits: bool,
    job_has_acks: bool,
}

impl Planner<'_> {
    fn plan_route(
        &self,
        mut profile: Profile,
        name: &str,
        job: &Settings,
    ) -> JobResult<ProfilePlan> {
        if !profile.settings.routes.is_empty() {
            return Err(JobProfileError::NestedRoutes.into());
        }
        if profile.settings.bucket.is_some() || job.bucket.is_some() {
            return Err(JobProfileError::BucketAndRoutes.into());
        }
        if !profile.settings.connections.is_empty() || profile.settings.as2.is_some() {
            return Err(JobProfileError::ConnectionInRoute.into());
        }
        inherit(&mut profile, job);
        profile.options.is_routed = true;
        let plan = self.plan(profile, name, &[])?;
        plan.require_output()?;
        Ok(plan)
    }

    fn plan(
        &self,
        mut profile: Profile,
        route: &str,
        custom: &[CustomOutput],
    ) -> JobResult<ProfilePlan> {
        self.set_reading_options(&mut profile)?;
        let fingerprint = Fingerprint::of(&profile);
        let plans = plan_outputs(&profile.settings, custom, &fingerprint, route)?;
        let (outputs, others): (Vec<_>, Vec<_>) =
            plans.into_iter().partition(|plan| plan.role == OutputRole::Records);
        let (acks, advice): (Vec<_>, Vec<_>) =
            others.into_iter().partition(|plan| plan.role == OutputRole::Acks);

        let mut compiled = self.compile(&profile, &outputs)?;
        compiled.stop = self.options.stop.clone();
        compiled.key_fields = wanted_key_fields(&profile.settings, &outputs);
        let mut batch_profile = None;
        if let Some(bucket) = &profile.settings.bucket {
            add_bucket_writer(&mut compiled, bucket)?;
            batch_profile = Some(Arc::new(self.compile_for_batches(&profile, bucket, &outputs)?));
        } else {
            add_writers(&mut compiled, &outputs)?;
        }
        let compiled = Arc::new(compiled);
        Ok(ProfilePlan {
            route: route.into(),
            records: OutputSetPlan {
                compiled: batch_profile.unwrap_or_else(|| compiled.clone()),
                outputs,
            },
            compiled,
            fingerprint,
            acks: self.plan_answers(&profile.settings, acks)?,
            advice: self.plan_answers(&profile.settings, advice)?,
        })
    }

    fn set_reading_options(&self, profile: &mut Profile) -> Result<(), JobProfileError> {
        let Profile { settings, options, .. } = profile;
        options.purpose = Purpose::Deliver;
        options.keep_bookmarks = true;
        options.audits = self.audits;
        options.wants_column_types = settings.outputs.iter().any(|output| output.sql.is_some());
        // An output's own mapping may read what precedes a record, or the record's own XML.
        for output in settings.outputs.iter().filter(|output| !output.rejections) {
            options.keep_envelopes |= output.jq.is_some() || output.map.is_some();
            options.keep_source |= output.map.as_deref().is_some_and(Mapping::is_stylesheet_file);
        }
        if self.job_has_acks || settings.outputs.iter().any(|output| output.ack) {
            // A message that the acknowledgement rejects must not be delivered.
            options.errors = ack::rejecting_warnings();
            options.validation = ValidationLevel::Elements;
        }
        if settings.records.split == Some(Split::Message) {
            let each = settings.records.each.get_or_insert_with(|| "message".into());
            if !each.eq_ignore_ascii_case("message") {
                return Err(JobProfileError::SplitNeedsMessages);
            }
        }
        Ok(())
    }

    /// Compiles a profile for these outputs, as yet without writers.
    fn compile(&self, profile: &Profile, plans: &[OutputPlan]) -> JobResult<CompiledProfile> {
        let forms: Vec<_> = plans.iter().map(|plan| (plan.form, &plan.write)).collect();
        let mut compiled = CompiledProfile::new(profile, &forms)?;
        compiled.space = self.space.clone();
        Ok(compiled)
    }

    /// Compiles the profile of the bucket's batches, in which `bucket.jq` is the mapping. It has no
    /// stop flag, since a batch whose mapping was stopped would become a dead letter.
    fn compile_for_batches(
        &self,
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
        let mut compiled = self.compile(&profile, plans)?;
        add_writers(&mut compiled, plans)?;
        Ok(compiled)
    }

    /// The outputs of acknowledgements or of advice get a profile that reads JSON and has no mapping.
    fn plan_answers(
        &self,
        settings: &Settings,
        outputs: Vec<OutputPlan>,
    ) -> JobResult<Option<OutputSetPlan>> {
        if outputs.is_empty() {
            return Ok(None);
        }
        let mut profile = Profile::new().format(Format::Json);
        let own = settings.clone();
        profile.settings = Settings {
            map: settings::Map { jq: None, file: None, ..own.map },
            // An answer that cannot be written fails its run, since a replay would not know it.
            limits: settings::Limits { max_rejects: Some(0), ..own.limits },
            folder: own.folder,
            file: own.file,
            job_folder: own.job_folder,
            state: own.state,
            ack: own.ack,
            journal: own.journal,
            connections: own.connections,
            as2: own.as2,
            ..profile.settings
        };
        let mut compiled = self.compile(&profile, &outputs)?;
        add_writers(&mut compiled, &outputs)?;
        Ok(Some(OutputSetPlan { compiled: Arc::new(compiled), outputs }))
    }
}

fn check_connections(job: &Settings) -> JobResult<()> {
    for name in [INBOX_CONNECTION, HTTP_CONNECTION, FILE_CONNECTION] {
        if job.connections.keys().any(|own| own.eq_ignore_ascii_case(name)) {
            return Err(JobProfileError::ReservedConnection(name.into()).into());
        }
    }
    for as2 in
        job.outputs.iter().filter(|output| output.ack).filter_map(|output| output.as2.as_ref())
    {
        let connections = job.all_connections();
        let mut others = connections.iter().filter(|(name, _)| **name != as2.connection);
        let can_post =
            |own: &settings::Connection| own.token.is_some() || !own.client_certificate.is_empty();
        if others.any(|(name, own)| job.connections.contains_key(name) || can_post(own)) {
            return Err(JobProfileError::AcksOfAllToOne(as2.connection.clone()).into());
        }
    }
    Ok(())
}

/// Gives a route's profile the job's state folder, and those of the job's settings that it lacks.
fn inherit(profile: &mut Profile, job: &Settings) {
    let has_limits =
        profile.text().parse::<toml::Table>().is_ok_and(|table| table.contains_key("limits"));
    let route = &mut profile.settings;
    route.job_folder = Some(job.folder.clone());
    route.state = None;
    route.connections = job.all_connections();
    route.as2.clone_from(&job.as2);
    if job.state.is_some() || job.file.is_none() {
        route.state = Some(Expanded::literal(state::folder(job).to_string_lossy()));
    }
    if !has_limits {
        route.limits = job.limits.clone();
    }
    if route.input.schema.is_none() && route.nodes.is_empty() && job.input.schema.is_some() {
        route.input.schema = job.input.schema.clone();
        // The job's schemas do not fit the route's CSV or XML.
        profile.options.shares_definitions = true;
    }
    route.input.encoding = route.input.encoding.or(job.input.encoding);
    route.input.strict |= job.input.strict;
    route.ack.fill_from(&job.ack);
    for (code, level) in &job.diagnostics {
        route.diagnostics.entry(*code).or_insert(*level);
    }
    for (name, field) in &job.journal.keys {
        route.journal.keys.entry(name.clone()).or_insert_with(|| field.clone());
    }
}

/// The business keys to read from each record. The screening finds those of messages, so a
/// message's record needs them only to pass them on to an EDI output.
fn wanted_key_fields(settings: &Settings, outputs: &[OutputPlan]) -> BTreeMap<String, String> {
    let writes_edi = outputs.iter().any(|plan| matches!(plan.form, Form::Edifact | Form::X12));
    let has_only_messages = settings.input.format.is_some_and(Format::has_messages);
    if has_only_messages && !writes_edi { BTreeMap::new() } else { settings.journal.keys.clone() }
}

/// With a bucket, an input's records are encoded only as its messages.
fn add_bucket_writer(compiled: &mut CompiledProfile, bucket: &settings::Bucket) -> JobResult<()> {
    let inner = compiled.writer(Form::JsonLines, &Default::default())?;
    let max_bytes = bucket.max_bytes.0 as u64;
    compiled.writers.push(Arc::new(SizeLimitedWriter { inner, max_bytes }));
    Ok(())
}
