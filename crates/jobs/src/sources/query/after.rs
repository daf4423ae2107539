//! Runs `input.after`, which marks or deletes a query's rows in their database.
//!
//! With `input.after_columns` it leaves out the rejected rows. The query gives them again, and the
//! run that reads them then takes the place of their earlier rejects.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use recordmill_core::{JsonCursor, JsonKind, counted, same_name};
use recordmill_engine::input::InputSource;
use recordmill_engine::{Input, Profile, Reader};
use recordmill_settings::{Scalar, Settings};
use recordmill_transports::sql::{Address, Connection};

use crate::context::JobContext;
use crate::error::{JobError, JobResult};
use crate::event::EventName;
use crate::journal::{HeldRow, OpenReject, Run};

/// The values of `input.after_columns` in one row, each with whether it is text.
type RowKey = Vec<(String, bool)>;

/// Whether the file of rows begins with the names of the columns.
pub fn has_header(settings: &Settings) -> bool {
    settings.input.header.unwrap_or(settings.nodes.is_empty())
}

/// Fails if a row lacks a value of `input.after_columns`. Once delivered, it could never be marked.
pub fn check_keys(context: &JobContext, rows: &Path) -> JobResult<()> {
    if context.settings().input.after_columns.is_empty() {
        return Ok(());
    }
    for_each_row(context, rows, &[], |_, _| Ok(()))
}

/// Marks the rows of `run`, which lie in the file `rows`. It can be repeated after a crash.
pub fn mark_rows(context: &JobContext, address: &Address, run: &Run, rows: &Path) -> JobResult<()> {
    let input = &context.settings().input;
    let rejects = context.journal.open_rejects_of_input(run.id)?;
    if !input.after_columns.is_empty() {
        note_held_rows(context, rows, &rejects)?;
    }
    let Some(statement) = &input.after else { return Ok(()) };
    let mut connection = Connection::open(address, None)?;
    if input.after_columns.is_empty() {
        if !rejects.is_empty() {
            let message = format!(
                "input.after also marks {}, which only `replay` can deliver now; set input.after_columns",
                counted(rejects.len() as u64, "rejected record")
            );
            context.log(EventName::After, Some(run.id), message);
        }
        return Ok(connection.batch(statement)?);
    }

    let held_rows = if rejects.is_empty() { Vec::new() } else { context.journal.held_rows()? };
    let held_keys: HashSet<_> = held_rows.into_iter().map(|row| row.key).collect();
    let mut marks_held_row = false;
    connection.begin()?;
    let mut unchanged_rows = 0_u64;
    for_each_row(context, rows, &rejects, |key, reject| {
        if reject.is_none() && !held_keys.is_empty() {
            marks_held_row |= held_keys.contains(&serde_json::to_string(&key)?);
        }
        if reject.is_none() && connection.execute(statement, &parameters(key))? == 0 {
            unchanged_rows += 1;
        }
        Ok(())
    })?;
    if marks_held_row {
        let message = "a rejected row has the input.after_columns of a delivered one, and so is \
                       marked too; deliver it with `replay --with`, and name columns that differ in each row";
        context.log(EventName::After, Some(run.id), message.to_owned());
    }
    if unchanged_rows > 0 {
        let message = format!(
            "input.after has changed nothing for {unchanged_rows} of the rows, so they may come again"
        );
        context.log(EventName::After, Some(run.id), message);
    }
    Ok(connection.commit()?)
}

/// Marks the held rows of a reject, since a mended record has been delivered in their place.
pub fn mark_held_rows(context: &JobContext, address: &Address, reject: u64) -> JobResult<()> {
    let mut connection = Connection::open(address, None)?;
    connection.begin()?;
    if let Some(statement) = &context.settings().input.after {
        for row in context.journal.held_rows()?.iter().filter(|row| row.reject == reject) {
            connection.execute(statement, &parameters(serde_json::from_str(&row.key)?))?;
        }
    }
    connection.commit()?;
    context.journal.forget_held_rows(reject)
}

/// Notes the run's rejected rows, and closes the earlier rejects whose rows it has read again.
fn note_held_rows(context: &JobContext, rows: &Path, rejects: &[OpenReject]) -> JobResult<()> {
    let journal = &context.journal;
    let mut earlier = HashMap::new();
    for HeldRow { reject, key, .. } in journal.held_rows()? {
        if !rejects.iter().any(|own| own.id == reject) {
            earlier.insert(key, reject);
        }
    }
    if earlier.is_empty() && rejects.is_empty() {
        return Ok(());
    }
    journal.transaction(|| {
        for_each_row(context, rows, rejects, |key, reject| {
            let key = serde_json::to_string(&key)?;
            if let Some(&earlier_reject) = earlier.get(&key) {
                journal.mark_replayed(earlier_reject)?;
            }
            reject.map_or(Ok(()), |reject| journal.hold_row(reject, &key))
        })
    })
}

/// Calls `visit` with each row's key, and with the reject that the row is part of, if any.
fn for_each_row(
    context: &JobContext,
    rows: &Path,
    rejects: &[OpenReject],
    mut visit: impl FnMut(RowKey, Option<u64>) -> JobResult<()>,
) -> JobResult<()> {
    let settings = context.settings();
    let input = Input { name: "query".into(), source: InputSource::Rows(rows.into()) };
    let mut reader = Reader::new([input], &Profile::new().header(has_header(settings)))?;
    while let Some(record) = reader.next_record()? {
        let begun = &rejects[..rejects.partition_point(|reject| reject.start <= record.byte())];
        let reject = begun.last().filter(|reject| record.byte() < reject.end);
        let row = record.json()?;
        let columns = settings.input.after_columns.iter();
        let key =
            columns.map(|column| column_value(row.as_bytes(), column)).collect::<JobResult<_>>()?;
        visit(key, reject.map(|reject| reject.id))?;
    }
    Ok(())
}

fn column_value(row: &[u8], column: &str) -> JobResult<(String, bool)> {
    let mut cursor = JsonCursor::new(row);
    cursor.value();
    while let Some((name, value)) = cursor.member() {
        if value.kind != JsonKind::Null
            && same_name(&String::from_utf8_lossy(cursor.text(name)), column)
        {
            let text = String::from_utf8_lossy(cursor.text(value)).into();
            return Ok((text, value.kind == JsonKind::Text));
        }
    }
    Err(JobError::MissingAfterColumn { column: column.into() })
}

/// Each value has the type that the database gave it.
fn parameters(key: RowKey) -> Vec<Scalar> {
    key.into_iter().map(|(text, is_text)| Scalar { text, is_text }).collect()
}
