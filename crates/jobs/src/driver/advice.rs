//! Answers the messages that a mapping has rejected, such as with an 824 or an APERAK.
//!
//! This follows the input's commit, and comes before its release, so a crash cannot lose it. Each
//! rejection becomes a JSON record, which the outputs with `rejections = true` map and write.

use std::io::{BufWriter, Write};
use std::path::Path;
use std::sync::LazyLock;

use recordmill_core::Code;
use recordmill_engine::input::InputSource;
use recordmill_engine::record::RecordText;
use recordmill_engine::{Input, Reader};
use regex::Regex;
use serde_json::json;
use tempfile::NamedTempFile;

use super::diagnostics::DiagnosticLog;
use super::read::pass_records;
use super::records::{RecordCursor, open_reader};
use super::{Driver, OutputSet, Route};
use crate::error::JobResult;
use crate::journal::{OpenReject, Run};
use crate::run_state::{RunKind, RunState};
use crate::runner::{RunEnd, Runner};
use crate::screening::RejectMatcher;

impl Driver {
    pub(super) fn advise(&self, run: &Run, path: &Path) -> JobResult<RunEnd> {
        let journal = &self.context.journal;
        let mut end = RunEnd::DONE;
        for route in &self.routes {
            let Some(outputs) = &route.advice else { continue };
            let new = Run { route: outputs.route.clone(), ..run.child(RunKind::Advice, 0) };
            let advice_run = journal.earlier_child(&new)?.unwrap_or(new);
            if advice_run.state == RunState::Done {
                continue;
            }
            let mut rejects = journal.rejects_of_route(run.id, &outputs.route)?;
            rejects.retain(|reject| reason_of(reject).is_some());
            if !rejects.is_empty() {
                let rejections =
                    self.write_rejections(route, run, path, &RejectMatcher::new(rejects))?;
                end = end.and(deliver(outputs, advice_run, rejections.path())?);
            } else if advice_run.is_in_journal() {
                // Its records have been delivered or dismissed since it failed.
                journal.abandon_run(advice_run.id)?;
            }
        }
        Ok(end)
    }

    /// Reads the rejected records again, since the mapping had only the parts that it reads.
    fn write_rejections(
        &self,
        route: &Route,
        run: &Run,
        path: &Path,
        rejects: &RejectMatcher,
    ) -> JobResult<NamedTempFile> {
        let file = NamedTempFile::new_in(&self.context.journal.scratch)?;
        let mut out = BufWriter::new(file.reopen()?);
        let mut reader = open_reader(&route.records.context, run, path)?;
        if self.is_routed() {
            reader.stream().select_files(rejects.documents());
        }
        while let Some(entry) = reader.stream().next_entry()? {
            let reject = rejects.pick(entry.input.number, entry.place.start, entry.place.part);
            if let (Some(reject), Ok(record)) = (reject, entry.text) {
                write_rejection(reject, &entry.input.name, entry.place.line, record, &mut out)?;
            }
        }
        out.flush()?;
        Ok(file)
    }
}

fn write_rejection(
    reject: &OpenReject,
    file: &str,
    line: u64,
    record: RecordText<'_>,
    out: &mut impl Write,
) -> JobResult<()> {
    let OpenReject { id, code, message, .. } = reject;
    let reason = reason_of(reject);
    let members = json!({
        "id": id, "code": code, "message": message, "reason": reason, "file": file, "line": line
    });
    write!(out, "{},\"record\":", members.to_string().trim_end_matches('}'))?;
    record.write_to(out)?;
    Ok(out.write_all(b"}\n")?)
}

/// What a partner can be told of a rejection: the mapping's own words, without the places round them.
/// There are none where the fault is not the record's, as when a mapping runs out of time.
fn reason_of(reject: &OpenReject) -> Option<&str> {
    static PATTERN: LazyLock<Option<Regex>> = LazyLock::new(|| {
        let record = r#"record \d+(?: \(\w+ ".*?"\))?"#;
        let place = r"\((?:[^()]|\([^()]*\))*line \d+, column \d+";
        let pattern =
            format!("(?s)the mapping fails on {record}: (.*?) {place}|the stylesheet fails: (.*)");
        Regex::new(&pattern).ok()
    });
    if reject.code != Code::MapFailed.name() {
        return None;
    }
    let found = PATTERN.as_ref()?.captures(&reject.message)?;
    Some(found.get(1).or(found.get(2))?.as_str())
}

fn deliver(outputs: &OutputSet, mut run: Run, rejections: &Path) -> JobResult<RunEnd> {
    let context = &*outputs.context;
    let session = run.session;
    context.start_run(&mut run, Some(session))?;
    let input = Input { name: run.input.clone(), source: InputSource::File(rejections.into()) };
    let mut reader = Reader::from_compiled(vec![input], &context.compiled);
    DiagnosticLog::log_all(&mut reader, context, &run);
    let mut cursor = RecordCursor::new(context, &mut reader, &run, rejections, None);
    let mut runner = Runner::new(context, &outputs.outputs, run, None)?;
    let extent = pass_records(&mut cursor, &mut runner, &mut || Ok(()))?;
    Ok(RunEnd { rejected: 0, ..runner.finish(extent, cursor.read_error())? })
}
