//! The columns that Python asks for, and those that a profile is known to give.

use std::sync::Arc;

use jiff::tz::TimeZone;
use pyo3::prelude::*;
use recordmill::Profile;
use recordmill_core::column::{ColumnType, ExpectedColumns};
use recordmill_core::did_you_mean;
use recordmill_engine::transform::CompiledProfile;
use recordmill_writers::table::{ColumnSelection, SelectedColumn};

use crate::errors::{ProfileError, engine_exception};

/// `Column` in `_columns.py`: a name, a type as `write.types` spells it, bounds, a time zone,
/// and whether it is in a struct.
pub type Column = (String, String, Option<(i64, i64)>, Option<String>, bool);

/// A name is refused if the profile is known to give no such column, which would be all null.
pub fn select(columns: Vec<Column>, profile: &Profile) -> PyResult<Arc<ColumnSelection>> {
    let expected = expected_columns(profile)?;
    let mut selected = Vec::new();
    let is_by_position = counts_by_position(&columns, profile);
    for (number, (name, column_type, bounds, zone, is_in_struct)) in (1..).zip(columns) {
        let name = if is_by_position { format!("c{number}") } else { name };
        let is_within = |known: &String| {
            known
                .split('.')
                .zip(name.split('.'))
                .all(|(one, other)| one.eq_ignore_ascii_case(other))
        };
        if expected.is_complete && !expected.names.iter().any(is_within) {
            let suggestion = did_you_mean(&name, expected.names.iter().map(String::as_str));
            return Err(ProfileError::new_err(format!(
                "the records have no column `{name}`{suggestion}"
            )));
        }
        let column_type = column_type.parse::<ColumnType>();
        let column_type = column_type.map_err(|error| ProfileError::new_err(error.to_string()))?;
        let zone = zone.as_deref().map(time_zone).transpose()?;
        selected.push(SelectedColumn { name, column_type, bounds, zone, is_in_struct });
    }
    Ok(Arc::new(ColumnSelection(selected)))
}

/// A table without a header has only the keys `c1`, `c2` and so on. Other names stand for those in order.
fn counts_by_position(columns: &[Column], profile: &Profile) -> bool {
    let settings = &profile.settings;
    let is_numbered =
        |name: &str| name.strip_prefix(['c', 'C']).is_some_and(|rest| rest.parse::<u32>().is_ok());
    let has_own_names =
        settings.map.is_set() || settings.input.schema.is_some() || !settings.nodes.is_empty();
    settings.input.header == Some(false)
        && !has_own_names
        && !columns.iter().any(|column| is_numbered(&column.0))
}

fn time_zone(name: &str) -> PyResult<TimeZone> {
    let advice = |_| format!("no time zone is named `{name}`; give one such as Europe/Berlin");
    TimeZone::get(name).map_err(advice).map_err(ProfileError::new_err)
}

/// Each column's name and type, if all are known before any input is read.
pub fn known_columns(profile: &Profile) -> PyResult<Option<Vec<(String, String)>>> {
    let expected = expected_columns(profile)?;
    let with_type = |name: &String| {
        let declared = profile.settings.write.types.get(name).copied();
        let column_type = declared.or(expected.hint(name).column_type());
        (name.clone(), column_type.unwrap_or(ColumnType::Text).to_string())
    };
    Ok(if expected.is_complete {
        Some(expected.names.iter().map(with_type).collect())
    } else {
        None
    })
}

fn expected_columns(profile: &Profile) -> PyResult<Arc<ExpectedColumns>> {
    let compiled = CompiledProfile::for_arrow(profile, None).map_err(engine_exception)?;
    Ok(compiled.writer_options(&profile.settings.write).expected)
}
