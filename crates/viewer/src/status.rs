//! What the page asks for again and again: how far its file has been read, and what it may choose.

use std::collections::BTreeMap;
use std::fs;

use recordmill_core::Format;
use recordmill_definitions::schema::is_detail;
use recordmill_engine::Profile;
use recordmill_engine::read::OpenedInput;
use serde::Serialize;

use crate::choices::RecordChoices;
use crate::error::ViewerResult;
use crate::preview::{is_jq_file, with_mapping};
use crate::profile_export::profile_text;
use crate::record_cache::RecordCache;
use crate::session::ViewSession;
use crate::summary::first_rows;
use crate::tree::RowRole;
use crate::viewed_file::FileRef;
use crate::viewer::Viewer;

/// How many of the first records are searched for loops to offer for `each`.
const SAMPLED_RECORDS: u64 = 5;

#[derive(Serialize)]
pub struct ViewerStatus {
    has_jobs: bool,
    /// The file that a new tab opens.
    first_file: Option<FileRef>,
    session: Option<SessionStatus>,
}

#[derive(Serialize)]
struct SessionStatus {
    number: u64,
    reference: FileRef,
    file: String,
    size: u64,
    read: u64,
    format: Option<Format>,
    choices: RecordChoices,
    /// What `choices.uses_profile` turns on, unless that is nothing.
    profile: Option<String>,
    /// The profile's jq program, with which the editor starts.
    jq: Option<String>,
    /// The profile's mapping, if the editor cannot show it.
    stylesheet: Option<String>,
    /// The values that the page offers for `each` and for `table`.
    each: Vec<String>,
    tables: Vec<String>,
    /// Whether it is a table, and has no layout but perhaps a learned one.
    can_learn: bool,
    /// How well the learned layout fits.
    learned: Option<String>,
    records: u64,
    rejected: u64,
    faults: u64,
    is_done: bool,
    left_out: BTreeMap<String, u64>,
    failure: Option<String>,
    /// Why a job has rejected the record that the file was opened for.
    job_rejection: Option<String>,
}

pub fn viewer_status(viewer: &Viewer, tab: &str) -> ViewerResult<ViewerStatus> {
    let session = viewer.session(tab);
    Ok(ViewerStatus {
        has_jobs: viewer.journal_folder().is_some(),
        first_file: viewer.first_file.as_ref().map(|(reference, _)| reference.clone()),
        session: session.map(|session| session_status(viewer, &session)).transpose()?,
    })
}

fn lacks_layout(input: &OpenedInput) -> bool {
    matches!(input.format, Some(Format::Csv | Format::Excel | Format::Fixed))
        && !input.rules.has_layout()
}

fn session_status(viewer: &Viewer, session: &ViewSession) -> ViewerResult<SessionStatus> {
    let map = &session.profile.settings.map;
    let jq_file = map.file.as_ref().filter(|path| is_jq_file(path));
    let stylesheet = map.file.as_ref().filter(|path| !is_jq_file(path));
    let profile =
        if session.choices.uses_profile { &session.profile } else { &viewer.first_profile };
    let profile = describe_profile(profile)?;
    let cache = session.cache();
    let first_input = cache.documents.values().next().map(|document| &*document.input);
    Ok(SessionStatus {
        number: session.number,
        reference: session.reference.clone(),
        file: session.file.name.clone(),
        size: session.file.size,
        read: cache.bytes_read,
        format: first_input.and_then(|input| input.format),
        choices: session.choices.clone(),
        profile,
        jq: map.jq.clone().or_else(|| fs::read_to_string(jq_file?).ok()),
        stylesheet: stylesheet.map(|path| path.display().to_string()),
        each: first_input.map(|input| each_options(input, &cache)).transpose()?.unwrap_or_default(),
        tables: cache.tables.clone(),
        can_learn: session.choices.learns_layout || first_input.is_some_and(lacks_layout),
        learned: session.learned.as_ref().map(|learned| learned.outcome.clone()),
        records: cache.records,
        rejected: cache.rejected,
        faults: cache.faults.count,
        is_done: cache.is_done,
        left_out: cache.left_out.clone(),
        failure: cache.failure.clone(),
        job_rejection: session.file.reject.as_ref().map(|origin| origin.message.clone()),
    })
}

/// The profile's file, or else the keys that it and the flags set and that the page has no box for.
fn describe_profile(profile: &Profile) -> ViewerResult<Option<String>> {
    if let Some(file) = &profile.settings.file {
        return Ok(Some(file.display().to_string()));
    }
    if !profile.settings.description.is_empty() {
        return Ok(Some(profile.settings.description.clone()));
    }
    let mut hidden = with_mapping(RecordChoices::empty(true).apply(profile), "");
    // An address may hold a password.
    hidden.settings.input.url = None;
    let text = profile_text(&hidden)?;
    let keys: Vec<_> = text.lines().filter(|line| line.contains(" = ")).collect();
    Ok(if keys.is_empty() { None } else { Some(keys.join(", ")) })
}

fn each_options(input: &OpenedInput, cache: &RecordCache) -> ViewerResult<Vec<String>> {
    let nodes = &input.rules.settings.nodes;
    let mut options: Vec<String> = nodes.iter().map(|node| node.name.get_ref().clone()).collect();
    options.extend_from_slice(&input.suggested_each);
    let Some(format @ (Format::Edifact | Format::X12 | Format::Idoc)) = input.format else {
        return Ok(options);
    };
    if format != Format::Idoc {
        options.extend(["message", "group", "interchange"].map(String::from));
    }
    for index in 0..cache.records.min(SAMPLED_RECORDS) {
        let record = cache.record(index)?;
        let rows = if record.is_rejected() { Vec::new() } else { first_rows(cache, &record)? };
        let segments: Vec<_> = rows.iter().filter(|row| row.role == RowRole::Segment).collect();
        for (at, segment) in segments.iter().enumerate() {
            let has_children = segments.get(at + 1).is_some_and(|next| next.depth > segment.depth);
            // Without a schema nothing is nested, and only the tag shows a loop.
            let opens_loop = has_children || is_detail(format, segment.key.as_bytes());
            if opens_loop && !options.contains(&segment.key) {
                options.push(segment.key.clone());
            }
        }
    }
    Ok(options)
}
