//! Builds a driver from a job's plan, and starts it.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use recordmill_engine::Profile;
use recordmill_settings::Commit;

use super::plan::{JobPlan, OutputSetPlan, ProfilePlan};
use super::{Driver, OutputSet, Route};
use crate::alerts::Alerts;
use crate::bucket::MessageBucket;
use crate::context::JobContext;
use crate::error::{JobProfileError, JobResult};
use crate::event::EventLog;
use crate::journal::Journal;
use crate::options::JobOptions;
use crate::outbox::OutboxOutput;
use crate::screening::Screener;
use crate::targets::{OutputResources, bucket_output, open_outputs};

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
        let plan = JobPlan::new(profile, options)?;
        let journal = Rc::new(Journal::open(&profile.settings)?);
        let events = EventLog::new(options.listener.clone());
        let context = JobContext::new(plan.own.compiled.clone(), journal, events, options);
        context.journal.restore_files()?;
        context.journal.remove_unused_bodies()?;
        context.publish_files()?;
        let (driver, senders) = Self::open(plan, context.into(), options)?;
        match revival {
            Revival::None => {}
            Revival::OfRun(run) => driver.context.journal.revive_dead_letters(Some(run))?,
            Revival::All => driver.context.journal.revive_dead_letters(None)?,
        }
        driver.start(senders)?;
        Ok(driver)
    }

    /// Opens the outputs but starts nothing, so that a job can still go on with its old driver.
    pub(super) fn open(
        plan: JobPlan,
        context: Rc<JobContext>,
        options: &JobOptions,
    ) -> JobResult<(Self, Vec<OutboxOutput>)> {
        let mut opener = Opener {
            context: &context,
            resources: OutputResources::default(),
            ack_outputs: Vec::new(),
        };
        let job_acks = opener.open_acks(&plan.own)?;
        let mut routes = Vec::new();
        for route in &plan.routes {
            let opened = opener.open_route(route, job_acks).map_err(|source| {
                JobProfileError::InRoute { name: route.route.clone(), source: source.into() }
            });
            routes.push(opened?);
        }
        let mut bucket = None;
        if routes.is_empty() {
            let mut route = opener.open_route(&plan.own, job_acks)?;
            if context.settings().bucket.is_some() {
                let outputs =
                    std::mem::replace(&mut route.records.outputs, vec![bucket_output(&context)]);
                let batch_profile = plan.own.records.compiled.clone();
                bucket = Some(RefCell::new(MessageBucket::new(
                    &context,
                    batch_profile,
                    outputs,
                    &route.fingerprint,
                )));
            }
            routes.push(route);
        }

        let Opener { mut resources, ack_outputs, .. } = opener;
        let can_group =
            resources.can_commit_together() && routes.iter().all(Route::commits_whole_inputs);
        let driver = Self {
            alerts: Alerts::open(&context, &mut resources.senders)?,
            profile_files: plan.files(),
            uses_input_name: plan.uses_input_name(),
            screener: Screener {
                context: context.clone(),
                route_contexts: routes.iter().map(|route| route.records.context.clone()).collect(),
                route_names: plan.routes.iter().map(|route| route.route.clone()).collect(),
                only_format: plan.only_format(),
                table: plan.table,
                scanner: plan.scanner,
            },
            fingerprint: plan.own.fingerprint,
            context,
            routes,
            ack_outputs,
            bucket,
            can_group,
            last_retry: Cell::new(None),
            earlier: options.earlier,
            summary: RefCell::default(),
            hashed_files: RefCell::default(),
        };
        Ok((driver, resources.senders))
    }

    pub(super) fn start(&self, senders: Vec<OutboxOutput>) -> JobResult<()> {
        self.alerts.start()?;
        self.context.start_outbox(senders)
    }
}

impl Route {
    fn commits_whole_inputs(&self) -> bool {
        let OutputSet { context, outputs, .. } = &self.records;
        context.settings().records.split.is_none()
            && outputs.iter().all(|output| output.commit == Commit::Run)
    }
}

struct Opener<'a> {
    context: &'a JobContext,
    resources: OutputResources,
    ack_outputs: Vec<OutputSet>,
}

impl Opener<'_> {
    /// `job_acks` is the index of the job's own outputs for acknowledgements, if it has any.
    fn open_route(&mut self, plan: &ProfilePlan, job_acks: Option<usize>) -> JobResult<Route> {
        let context = self.context.with_profile(plan.compiled.clone());
        let OutputSetPlan { compiled, outputs } = &plan.records;
        let outputs = open_outputs(&context, compiled, outputs, &mut self.resources)?;
        let own_acks = if plan.route.is_empty() { None } else { self.open_acks(plan)? };
        Ok(Route {
            records: OutputSet { route: plan.route.clone(), context, outputs },
            fingerprint: plan.fingerprint.clone(),
            acks: own_acks.or(job_acks),
            advice: plan
                .advice
                .as_ref()
                .map(|advice| self.open_set(advice, &plan.route))
                .transpose()?,
        })
    }

    /// Opens a profile's outputs for acknowledgements, if it has any. Returns their index in
    /// `ack_outputs`.
    fn open_acks(&mut self, plan: &ProfilePlan) -> JobResult<Option<usize>> {
        let Some(acks) = &plan.acks else { return Ok(None) };
        let outputs = self.open_set(acks, &plan.route)?;
        self.ack_outputs.push(outputs);
        Ok(Some(self.ack_outputs.len() - 1))
    }

    fn open_set(&mut self, plan: &OutputSetPlan, route: &str) -> JobResult<OutputSet> {
        let context = self.context.with_profile(plan.compiled.clone());
        let outputs = open_outputs(&context, &plan.compiled, &plan.outputs, &mut self.resources)?;
        Ok(OutputSet { route: route.into(), context, outputs })
    }
}
