//! `lookup`, and the tables of `map.tables` that it reads.

use std::collections::HashMap;

use recordmill_core::decimal::DecimalMarks;
use recordmill_core::{Span, did_you_mean};
use recordmill_value::{Keys, Value, budget, parse_record};

use super::text_origin::TextSource;
use crate::jq::builtins::{Builtin, Returns, text_of};
use crate::jq::eval::{Context, Outcome, fail};

pub static BUILTINS: &[Builtin] = &[
    Builtin::single("lookup", 1, Returns::Anything, find_row),
    Builtin::single("lookup", 2, Returns::Anything, find_cell),
];

/// A table's rows by their keys.
///
/// All rows stand in one buffer. So a string's address shows that it comes from this table, and
/// `dec` can read it with the table's own decimal marks.
pub struct LookupTable {
    json: String,
    rows: HashMap<Vec<u8>, Span, foldhash::fast::RandomState>,
    marks: DecimalMarks,
}

impl LookupTable {
    /// `rows` holds each row's JSON, by the text of its first cell. `marks` are those of the table's own file.
    pub fn new(rows: HashMap<Vec<u8>, Vec<u8>>, marks: DecimalMarks) -> Self {
        let mut json = String::new();
        let mut spans = HashMap::default();
        for (key, row) in rows {
            let start = json.len();
            json += &String::from_utf8_lossy(&row);
            spans.insert(key, start..json.len());
            json.push('\n');
        }
        Self { json, rows: spans, marks }
    }

    pub(super) fn source(&self) -> TextSource<'_> {
        TextSource { json: &self.json, marks: self.marks }
    }
}

fn find_row<'a>(run: &Context<'a>, key: &Value<'a>, arguments: &[Value<'a>]) -> Outcome<'a> {
    let tables = &run.program.tables;
    let name = text_of(&arguments[0]);
    let Some(table) = tables.get(&*name) else {
        let suggestion = did_you_mean(&name, tables.keys().map(String::as_str));
        return Err(fail(format!("map.tables has no table `{name}`{suggestion}")));
    };
    let Some(row) = table.rows.get(text_of(key).trim_ascii().as_bytes()) else {
        return Ok(Value::Null);
    };
    budget::spend_on_bytes(row.len());
    let source = TextSource { json: &table.json[row.clone()], marks: table.marks };
    run.ambiguous_numbers.borrow_mut().get_or_insert_default().add_source(source);
    Ok(parse_record(&table.json[row.start..], Keys::MayRepeat, run.arena))
}

fn find_cell<'a>(run: &Context<'a>, key: &Value<'a>, arguments: &[Value<'a>]) -> Outcome<'a> {
    let table = text_of(&arguments[0]);
    let row = find_row(run, key, arguments)?;
    if row.is_null() {
        return Err(fail(format!("the table `{table}` has no row {}", key.to_json())));
    }
    let column = text_of(&arguments[1]);
    let cell = row.get(&column).cloned();
    cell.ok_or_else(|| {
        let columns = row.as_object().unwrap_or_default().iter().map(|member| member.key);
        let suggestion = did_you_mean(&column, columns);
        fail(format!("the table `{table}` has no column `{column}`{suggestion}"))
    })
}
