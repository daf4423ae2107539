//! Links rows to raw JSON, whose scalars are in the order of the rows.

use regex::Regex;

use crate::tree::{RowRole, TreeRow};

/// A string or a bare word, and the colon after it if it is a key.
const TOKEN: &str = r#"("(?:[^"\\]|\\.)*"|[-+.\w]+)(\s*:)?"#;

pub fn link(rows: &mut [TreeRow], raw: &str) -> Result<(), regex::Error> {
    let token = Regex::new(TOKEN)?;
    let mut scalars = token
        .captures_iter(raw)
        .filter(|captures| captures.get(2).is_none())
        .filter_map(|captures| captures.get(1));
    for row in rows.iter_mut().filter(|row| row.is_value()) {
        let found = scalars.find(|scalar| is_value_of(row, scalar.as_str()));
        row.span = found.map(|scalar| scalar.range());
    }
    Ok(())
}

fn is_value_of(row: &TreeRow, json: &str) -> bool {
    if row.role == RowRole::Text {
        serde_json::from_str::<String>(json).is_ok_and(|text| text == row.value)
    } else {
        json == row.value
    }
}
