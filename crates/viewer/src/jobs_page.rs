//! Answers the requests of the jobs page from the journal: a function for each route, which may block.

use jiff::Timestamp;
use recordmill_jobs::history::{
    DaySums, DismissTarget, InputTrace, MAX_TROUBLE_COUNT, QueueStatus, ReplayOutcome,
    ReplayTarget, RunFilter, RunStatus, TrafficNames, TroubleKind, Troubles,
};
use serde::{Deserialize, Serialize};

use crate::choices::non_blank;
use crate::error::{ViewerError, ViewerResult};
use crate::sync::lock;
use crate::viewer::Viewer;

/// How many runs, troubles and found documents one answer lists. The page has the same numbers.
const RUNS_PER_PAGE: u64 = 50;
const TROUBLES_PER_PAGE: u64 = 20;
const MAX_DOCUMENTS: u64 = 20;
const CHART_DAYS: u64 = 30;

#[derive(Serialize)]
pub struct Overview {
    /// How many of each kind need a person. Counting stops at `max_count`.
    troubles: Vec<(TroubleKind, u64)>,
    max_count: u64,
    days: Vec<DaySums>,
    outbox: Vec<QueueStatus>,
    #[serde(flatten)]
    names: TrafficNames,
}

#[derive(Deserialize)]
pub struct NoParameters {}

pub fn overview(viewer: &Viewer, _: NoParameters) -> ViewerResult<Overview> {
    let history = viewer.job_history()?;
    let mut troubles = Vec::new();
    for kind in TroubleKind::ALL {
        troubles.push((kind, history.count_troubles(kind, now())?));
    }
    Ok(Overview {
        troubles,
        max_count: MAX_TROUBLE_COUNT,
        days: history.days(CHART_DAYS)?,
        outbox: history.outbox()?,
        names: history.traffic_names()?,
    })
}

/// Lists one more than a page has, which shows that another follows. So does [`troubles`].
pub fn runs(viewer: &Viewer, filter: RunFilter) -> ViewerResult<Vec<RunStatus>> {
    Ok(viewer.job_history()?.runs(&filter, RUNS_PER_PAGE + 1)?)
}

#[derive(Deserialize)]
pub struct TroublesRequest {
    kind: TroubleKind,
    skipped: u32,
}

pub fn troubles(viewer: &Viewer, request: TroublesRequest) -> ViewerResult<Troubles> {
    Ok(viewer.job_history()?.troubles(
        request.kind,
        request.skipped,
        TROUBLES_PER_PAGE + 1,
        now(),
    )?)
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum TraceRequest {
    /// A business key's value, or `NAME=VALUE`.
    Key(String),
    Run(u32),
}

/// The latest come first.
pub fn trace(viewer: &Viewer, request: TraceRequest) -> ViewerResult<Vec<InputTrace>> {
    let history = viewer.job_history()?;
    let key = match request {
        TraceRequest::Run(run) => return Ok(vec![history.trace_input_of(run.into(), now())?]),
        TraceRequest::Key(key) => key,
    };
    let mut found = history.trace_latest(None, key.trim(), MAX_DOCUMENTS, now())?;
    if let Some((name, value)) = key.split_once('=').filter(|_| found.is_empty()) {
        found = history.trace_latest(Some(name.trim()), value.trim(), MAX_DOCUMENTS, now())?;
    }
    found.reverse();
    found.truncate(MAX_DOCUMENTS as usize);
    Ok(found)
}

pub fn replay(viewer: &Viewer, target: ReplayTarget) -> ViewerResult<ReplayOutcome> {
    // A replay may take its job's lock, which a second one would take for a running job.
    let _guard = lock(&viewer.replay_lock);
    Ok(viewer.job_history()?.replay(target, &viewer.profile()?, now())?)
}

#[derive(Deserialize)]
pub struct DismissRequest {
    target: DismissTarget,
    reason: String,
}

pub fn dismiss(viewer: &Viewer, request: DismissRequest) -> ViewerResult<()> {
    let reason = non_blank(&request.reason).ok_or(ViewerError::NoReason)?;
    Ok(viewer.job_history()?.dismiss_trouble(&request.target, &reason, now())?)
}

fn now() -> u64 {
    Timestamp::now().as_millisecond() as u64
}
