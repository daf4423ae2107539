//! Applies each field's `start`, by putting a nameless field into the gap before it.
//!
//! So readers and writers still find each field where the one before it ends.

use std::mem;
use std::num::NonZeroU32;

use recordmill_settings::{Field, Input, InvalidSettings};
use toml::Spanned;

use super::error::LayoutError;

/// A writer fills each gap with blanks, so a mistyped position must not ask for gigabytes.
const MAX_START: u32 = 1_000_000;

pub(super) fn fill(fields: &mut Vec<Spanned<Field>>, input: &Input) -> Result<(), InvalidSettings> {
    // Where one layout reads a table and writes lines, the table's reader gets it without widths.
    if input.header == Some(true) && fields.iter().all(|field| field.get_ref().width.is_none()) {
        return Ok(());
    }
    // The last position that is taken, while all widths are known.
    let mut end = Some(0);
    for field in mem::take(fields) {
        let previous = fields.last().map_or("", |previous| previous.get_ref().name.as_str());
        let gap = gap_before(field.get_ref(), end, previous);
        if let Some(width) = gap.map_err(|error| error.in_field(&field))? {
            let gap = Field { width: Some(width), is_gap: true, ..Field::default() };
            fields.push(Spanned::new(field.span(), gap));
            end = end_after(end, Some(width));
        }
        end = end_after(end, field.get_ref().width);
        fields.push(field);
    }
    Ok(())
}

fn end_after(end: Option<u64>, width: Option<NonZeroU32>) -> Option<u64> {
    Some(end? + u64::from(width?.get()))
}

/// The width of the gap between `end` and the field, if there is one.
fn gap_before(
    field: &Field,
    end: Option<u64>,
    previous: &str,
) -> Result<Option<NonZeroU32>, LayoutError> {
    let Some(start) = field.start else { return Ok(None) };
    let (Some(end), Some(_)) = (end, field.width) else {
        return Err(LayoutError::StartWithoutWidth);
    };
    if start == 0 {
        return Err(LayoutError::StartAtZero);
    }
    if start > MAX_START {
        return Err(LayoutError::StartTooFar { max: MAX_START });
    }
    if u64::from(start) <= end {
        return Err(LayoutError::Overlap { start, previous: previous.into(), end });
    }
    Ok(NonZeroU32::new(start - 1 - end as u32))
}
