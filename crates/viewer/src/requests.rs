//! Answers the page's requests: a function for each route, which may block.
//!
//! No request or answer is stable, since the page and its server ship together.

use std::collections::BTreeMap;
use std::fs;
use std::io::Cursor;

use recordmill_core::{Charset, Format};
use recordmill_engine::Diagnostic;
use recordmill_engine::read::OpenedInput;
use recordmill_jobs::history::JobStatus;
use serde::{Deserialize, Serialize};

use crate::choices::RecordChoices;
use crate::detail::{BytePosition, RecordDetail, record_detail};
use crate::error::ViewerResult;
use crate::preview::preview;
use crate::profile_export::export_profile;
use crate::search::{self, SearchPage};
use crate::session::ViewSession;
use crate::summary::{RecordSummary, summarize};
use crate::viewed_file::ViewedFile;
use crate::viewer::Viewer;

/// How many records or faults one answer lists. `page/lists.js` has the same number.
const PAGE_SIZE: u64 = 100;
/// How many of a job's latest runs, rejected records and dead letters are listed.
const MAX_JOB_ROWS: u64 = 200;
/// How much of a job's rejected record is shown.
const MAX_ORIGINAL_LEN: usize = 64 << 10;

/// The parameters of a request. Each route reads only those that it needs.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct RequestParams {
    /// The index of a record, or the number of a job's rejected record.
    index: Option<u64>,
    /// With `byte`, the position of a fault.
    document: u64,
    byte: Option<u64>,
    /// The index at which a list or a search begins.
    from: u64,
    /// A path, a file's name, a text to find, or a jq program.
    pub text: String,
}

#[derive(Serialize)]
pub struct ViewerStatus {
    has_jobs: bool,
    /// The profile's jq program, with which the editor starts.
    jq: Option<String>,
    #[serde(flatten)]
    session: Option<SessionStatus>,
}

/// How far the open file has been read.
#[derive(Serialize)]
struct SessionStatus {
    file: String,
    size: u64,
    read: u64,
    format: Option<Format>,
    choices: RecordChoices,
    /// The values that the page offers for `each`.
    each: Vec<String>,
    records: u64,
    rejected: u64,
    faults: u64,
    kept_faults: usize,
    is_done: bool,
    left_out: Option<BTreeMap<String, u64>>,
    failure: Option<String>,
}

pub fn status(viewer: &Viewer, _: RequestParams) -> ViewerResult<ViewerStatus> {
    Ok(ViewerStatus {
        has_jobs: viewer.journal_folder().is_some(),
        jq: jq_program(viewer),
        session: viewer.session().ok().map(|session| session_status(&session)),
    })
}

fn jq_program(viewer: &Viewer) -> Option<String> {
    let map = &viewer.profile.settings.map;
    if map.jq.is_some() {
        return map.jq.clone();
    }
    let path = map.file.as_ref()?;
    if path.extension()? == "jq" { fs::read_to_string(path).ok() } else { None }
}

fn session_status(session: &ViewSession) -> SessionStatus {
    let cache = session.cache();
    let first_input = cache.documents.values().next().map(|document| &*document.input);
    SessionStatus {
        file: session.file.name.clone(),
        size: session.file.size,
        read: cache.bytes_read,
        format: first_input.and_then(|input| input.format),
        choices: session.choices.clone(),
        each: first_input.map(each_options).unwrap_or_default(),
        records: cache.records,
        rejected: cache.rejected,
        faults: cache.fault_count(),
        kept_faults: cache.faults.len(),
        is_done: cache.report.is_some(),
        left_out: cache.report.as_ref().map(|report| report.left_out.clone()),
        failure: cache.failure.as_ref().map(ToString::to_string),
    }
}

fn each_options(input: &OpenedInput) -> Vec<String> {
    let nodes = &input.rules.settings.nodes;
    let mut options: Vec<String> = nodes.iter().map(|node| node.name.get_ref().clone()).collect();
    if matches!(input.format, Some(Format::Edifact | Format::X12)) {
        options.extend(["message", "group", "interchange"].map(String::from));
    }
    options.extend_from_slice(&input.suggested_each);
    options
}

/// Opens the file whose path is `text`.
pub fn open(viewer: &Viewer, params: RequestParams) -> ViewerResult<()> {
    viewer.open(ViewedFile::open(params.text.as_ref(), &viewer.profile)?)
}

/// Reads the open file again with other choices.
pub fn choose(viewer: &Viewer, choices: RecordChoices) -> ViewerResult<()> {
    let file = viewer.session()?.file.clone();
    viewer.read_with(file, choices)
}

pub fn records(viewer: &Viewer, params: RequestParams) -> ViewerResult<Vec<RecordSummary>> {
    let session = viewer.session()?;
    let cache = session.cache();
    let end = params.from.saturating_add(PAGE_SIZE).min(cache.records);
    (params.from..end).map(|index| summarize(&cache, index)).collect()
}

pub fn record(viewer: &Viewer, params: RequestParams) -> ViewerResult<RecordDetail> {
    let session = viewer.session()?;
    // The limit leaves room to add a margin without overflow.
    let byte = params.byte.map(|byte| byte.min(u64::MAX / 2));
    let target = byte.map(|byte| BytePosition { document: params.document, byte });
    record_detail(&session, params.index, target)
}

/// A fault, with the record that the page opens for it.
#[derive(Serialize)]
pub struct ListedFault {
    fault: Diagnostic,
    document: u64,
    index: Option<u64>,
}

pub fn faults(viewer: &Viewer, params: RequestParams) -> ViewerResult<Vec<ListedFault>> {
    let session = viewer.session()?;
    let cache = session.cache();
    let mut listed = Vec::new();
    for fault in cache.faults.iter().skip(params.from as usize).take(PAGE_SIZE as usize) {
        let index = cache.index_at(fault.input, fault.byte)?;
        listed.push(ListedFault { fault: fault.clone(), document: fault.input, index });
    }
    Ok(listed)
}

pub fn search(viewer: &Viewer, params: RequestParams) -> ViewerResult<SearchPage> {
    let session = viewer.session()?;
    search::search(&session, &params.text, params.from)
}

pub fn map(viewer: &Viewer, params: RequestParams) -> ViewerResult<Vec<String>> {
    let session = viewer.session()?;
    preview(&session, params.index.unwrap_or(0), &params.text)
}

pub fn profile(viewer: &Viewer, params: RequestParams) -> ViewerResult<String> {
    export_profile(&viewer.session()?.profile, &params.text)
}

pub fn jobs(viewer: &Viewer, _: RequestParams) -> ViewerResult<JobStatus> {
    Ok(viewer.job_history()?.status(MAX_JOB_ROWS)?)
}

/// The start of a job's rejected record, as text.
pub fn original(viewer: &Viewer, params: RequestParams) -> ViewerResult<String> {
    let mut buffer = Cursor::new(vec![0; MAX_ORIGINAL_LEN].into_boxed_slice());
    let written = viewer.job_history()?.write_original(params.index.unwrap_or(0), &mut buffer);
    let bytes = &buffer.get_ref()[..buffer.position() as usize];
    // A longer record fills the buffer and then fails, which is how it is cut off.
    if bytes.is_empty() {
        written?;
    }
    Ok(Charset::guess(bytes).0.decode(bytes).0.into())
}
