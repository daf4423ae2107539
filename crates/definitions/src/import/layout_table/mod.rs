//! Makes a layout for fixed-length text from a table of fields, as a partner's specification has it.
//!
//! `rows` finds the records and their fields, `positions` places the fields, `types` reads their
//! types, and `profile_text` writes the result.

mod positions;
mod profile_text;
mod rows;
mod types;

use thiserror::Error;

use super::outcome::Notes;
use crate::sheet::Sheet;

#[derive(Debug, Error)]
pub(super) enum TableError {
    #[error("{place}: the {column} of `{field}` is `{value}`; write a whole number")]
    NotANumber { place: String, field: String, column: &'static str, value: String },
    #[error("{place}: `{field}` needs a length of 1 or more, or an end")]
    NoWidth { place: String, field: String },
    #[error(
        "{place}: `{field}` goes from {start} to {end}, but its length is {width}; correct one of them"
    )]
    Contradiction { place: String, field: String, start: u32, end: u32, width: u32 },
    #[error(
        "{place}: `{field}` overlaps `{previous}`; correct its position or the length before it"
    )]
    Overlap { place: String, field: String, previous: String },
    #[error(
        "{place}: the positions begin anew at `{field}`; name each record in a column `Record type`"
    )]
    Restart { place: String, field: String },
    #[error("{place}: a table may have {max} fields")]
    TooManyFields { place: String, max: usize },
    #[error("{place}: it has no field under this header")]
    Empty { place: String },
}

/// The text of a profile, or `None` if no sheet has the header of such a table.
pub(super) fn read(
    sheets: &[Sheet],
    notes: &mut Notes,
    left_out: &mut Vec<String>,
) -> Result<Option<String>, TableError> {
    let records = rows::read(sheets, notes)?;
    if records.is_empty() {
        return Ok(None);
    }
    let counting = positions::Counting::find(&records, notes);
    let mut placed = Vec::new();
    for record in &records {
        placed.push(positions::place(record, counting, notes, left_out)?);
    }
    Ok(Some(profile_text::write(&placed, notes)))
}
