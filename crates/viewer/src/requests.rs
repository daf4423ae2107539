//! Answers the page's requests about its file: a function for each route, which may block.
//!
//! No request or answer is stable, since the page and its server ship together.

use std::io::Cursor;
use std::mem;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use recordmill_engine::Profile;
use recordmill_parsers::ValidationLevel;
use recordmill_tools::redact::{RedactOptions, WantedFault, redact};
use serde::Deserialize;

use crate::choices::RecordChoices;
use crate::detail::{RecordDetail, record_detail};
use crate::error::{ViewerError, ViewerResult};
use crate::fault_log::StoredFault;
use crate::preview::preview;
use crate::profile_export::export_profile;
use crate::search::{Search, SearchPage};
use crate::session::ViewSession;
use crate::status::{ViewerStatus, viewer_status};
use crate::summary::{RecordSummary, summarize};
use crate::sync::lock;
use crate::table_output::{Losses, TableForm, TablePreview, export_table, table_preview};
use crate::target::Target;
use crate::viewed_file::FileRef;
use crate::viewer::Viewer;

/// How many records, faults or hits one answer lists. `page/list.js` has the same number.
const PAGE_SIZE: u64 = 100;

/// The parameters of a request. Each route reads only those that it needs.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct FileRequest {
    pub tab: String,
    /// The number of the session that the page shows.
    session: u64,
    /// The index of a record, or that at which a list begins.
    index: u64,
    /// A file's name, a text to find, or a jq program.
    pub text: String,
    target: Option<Target>,
    form: Option<TableForm>,
}

impl FileRequest {
    /// Fails if the file has been read again, so that the page never mixes two readings.
    fn session(&self, viewer: &Viewer) -> ViewerResult<Arc<ViewSession>> {
        let session = viewer.session(&self.tab);
        session.filter(|session| session.number == self.session).ok_or(ViewerError::Outdated)
    }
}

#[derive(Deserialize)]
pub struct OpenRequest {
    tab: String,
    file: FileRef,
    /// Without any, those that suit the file are taken.
    choices: Option<RecordChoices>,
    /// The id that the tab had before it was reloaded.
    previous: Option<String>,
}

pub fn status(viewer: &Viewer, request: FileRequest) -> ViewerResult<ViewerStatus> {
    viewer_status(viewer, &request.tab)
}

pub fn open(viewer: &Viewer, request: OpenRequest) -> ViewerResult<ViewerStatus> {
    viewer.open(&request.tab, &request.file, request.choices)?;
    if let Some(previous) = request.previous {
        viewer.tabs.close(&previous);
    }
    viewer_status(viewer, &request.tab)
}

pub fn records(viewer: &Viewer, request: FileRequest) -> ViewerResult<Vec<RecordSummary>> {
    let session = request.session(viewer)?;
    let cache = session.cache();
    let end = request.index.saturating_add(PAGE_SIZE).min(cache.records);
    (request.index..end).map(|index| summarize(&cache, index, &session.file.name)).collect()
}

/// Gives nothing while reading has not come to the target.
pub fn record(viewer: &Viewer, request: FileRequest) -> ViewerResult<Option<RecordDetail>> {
    let session = request.session(viewer)?;
    let found = request.target.unwrap_or(Target::Record(0)).find(&session)?;
    found.map(|found| record_detail(&session, found)).transpose()
}

pub fn faults(viewer: &Viewer, request: FileRequest) -> ViewerResult<Vec<StoredFault>> {
    let numbers = request.index..request.index.saturating_add(PAGE_SIZE);
    Ok(request.session(viewer)?.cache().faults.get(numbers)?)
}

pub fn search(viewer: &Viewer, request: FileRequest) -> ViewerResult<SearchPage> {
    let session = request.session(viewer)?;
    let latest = lock(&viewer.tabs.get(&request.tab)).search.clone();
    let mut latest = lock(&latest);
    let search = match latest.take().filter(|search| search.is_for(&session, &request.text)) {
        Some(search) => search,
        None => Search::new(session, &request.text)?,
    };
    let first = request.index as usize;
    latest.insert(search).page(first..first.saturating_add(PAGE_SIZE as usize))
}

pub fn map(viewer: &Viewer, request: FileRequest) -> ViewerResult<Vec<String>> {
    preview(&*request.session(viewer)?, request.index, &request.text)
}

pub fn table(viewer: &Viewer, request: FileRequest) -> ViewerResult<TablePreview> {
    let session = request.session(viewer)?;
    let stop = Arc::new(AtomicBool::new(false));
    let earlier = mem::replace(&mut lock(&viewer.tabs.get(&request.tab)).table_stop, stop.clone());
    earlier.store(true, Ordering::Relaxed);
    table_preview(&session, &request.text, stop)
}

/// Makes the table that the route `download` then sends.
pub fn export(viewer: &Viewer, request: FileRequest) -> ViewerResult<Losses> {
    let session = request.session(viewer)?;
    let (file, losses) =
        export_table(&session, &request.text, request.form.unwrap_or(TableForm::Csv))?;
    lock(&viewer.tabs.get(&request.tab)).export = Some(Box::new(file));
    Ok(losses)
}

/// Makes the profile that the route `download` then sends.
pub fn profile(viewer: &Viewer, request: FileRequest) -> ViewerResult<()> {
    let session = request.session(viewer)?;
    let mut text = export_profile(&session.profile, &request.text)?;
    // A learned profile that the page has not changed keeps its comments and questions.
    if let Some(learned) = &session.learned
        && text == export_profile(&Profile::parse(&learned.profile)?, "")?
    {
        text = learned.profile.clone();
    }
    lock(&viewer.tabs.get(&request.tab)).export = Some(Box::new(Cursor::new(text)));
    Ok(())
}

/// Makes the example of one fault that the route `download` then sends. Says what is unchanged in it.
pub fn redacted_example(viewer: &Viewer, request: FileRequest) -> ViewerResult<String> {
    let session = request.session(viewer)?;
    let fault = session.cache().faults.get(request.index..request.index.saturating_add(1))?.pop();
    let wanted = match fault {
        Some(fault) => WantedFault::Code { code: fault.code, from_byte: fault.position.byte },
        None => WantedFault::First,
    };
    let profile = session.profile.clone().reading_only(ValidationLevel::Structure);
    let options = RedactOptions { shrink: Some(wanted), ..RedactOptions::default() };
    let redaction = redact(session.file.input(), &profile, &options)?;
    let summary = redaction.to_string();
    lock(&viewer.tabs.get(&request.tab)).export = Some(Box::new(redaction.file));
    Ok(summary)
}
