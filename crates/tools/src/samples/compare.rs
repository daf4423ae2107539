//! Says in words how a result differs from the expected one.
//!
//! It is called only for texts that differ, and always names at least one difference.

use std::collections::BTreeMap;

use recordmill_core::{JsonCursor, JsonKind, JsonToken};
use recordmill_engine::{Input, Profile, Reader};
use recordmill_settings::{Form, KnownForm};
use similar::{Algorithm, DiffTag, capture_diff_slices};

/// What the texts are compared by.
#[derive(Clone, Copy)]
enum DiffUnit {
    Record,
    Line,
}

impl DiffUnit {
    fn noun(self) -> &'static str {
        match self {
            Self::Record => "record",
            Self::Line => "line",
        }
    }
}

/// Compares by record and field if both outputs can be read back, and otherwise by line.
pub fn outputs(expected: &[u8], actual: &[u8], form: Form, profile: &Profile) -> Vec<String> {
    if let Some(expected) = read_back(expected, form, profile)
        && let Some(actual) = read_back(actual, form, profile)
        && expected != actual
    {
        return differences(&expected, &actual, DiffUnit::Record);
    }
    lines(expected, actual)
}

/// Compares by line.
pub fn lines(expected: &[u8], actual: &[u8]) -> Vec<String> {
    differences(&split_lines(expected), &split_lines(actual), DiffUnit::Line)
}

fn split_lines(text: &[u8]) -> Vec<String> {
    String::from_utf8_lossy(text).split_inclusive('\n').map(Into::into).collect()
}

/// The JSON of each record in an output, if all of it can be read without an error.
fn read_back(output: &[u8], form: Form, written_with: &Profile) -> Option<Vec<String>> {
    let profile = reading_profile(form, written_with)?;
    let input = Input::bytes(format!("result.{form}"), output);
    let mut reader = Reader::new([input], &profile).ok()?;
    let mut json_lines = Vec::new();
    reader.stream().write_lines(&mut json_lines).ok()?;
    if !reader.report().succeeded() {
        return None;
    }
    Some(String::from_utf8_lossy(&json_lines).lines().map(Into::into).collect())
}

/// The profile that reads an output as the records that it was written from, if there is one.
fn reading_profile(form: Form, written_with: &Profile) -> Option<Profile> {
    let write = &written_with.settings.write;
    match KnownForm::from(form) {
        KnownForm::Csv | KnownForm::Fixed => match &write.layout {
            Some(layout) => Profile::named(layout).ok(),
            None => Some(Profile::new()),
        },
        KnownForm::X12 => Some(Profile::new().each("message")),
        KnownForm::Xml => Some(Profile::new().each(write.element.as_deref().unwrap_or("record"))),
        KnownForm::JsonLines
        | KnownForm::Json
        | KnownForm::Edifact
        | KnownForm::Idoc
        | KnownForm::IdocXml
        | KnownForm::Xlsx
        | KnownForm::Parquet => Some(Profile::new()),
        KnownForm::Text | KnownForm::Isf => None,
    }
}

fn differences(expected: &[String], actual: &[String], unit: DiffUnit) -> Vec<String> {
    let noun = unit.noun();
    let mut differences = Vec::new();
    for change in capture_diff_slices(Algorithm::Myers, expected, actual) {
        if change.tag() == DiffTag::Equal {
            continue;
        }
        let removed = &expected[change.old_range()];
        let added = &actual[change.new_range()];
        // Within one change, what was removed is paired in order with what was added.
        for offset in 0..removed.len().max(added.len()) {
            let old_number = change.old_range().start + offset + 1;
            let new_number = change.new_range().start + offset + 1;
            match (removed.get(offset), added.get(offset)) {
                (Some(old), Some(new)) => differences.extend(changed(old, new, new_number, unit)),
                (Some(old), None) => differences
                    .push(format!("{noun} {old_number} is missing: {:.200}", old.trim_end())),
                (None, Some(new)) => {
                    differences.push(format!("{noun} {new_number} is new: {:.200}", new.trim_end()))
                }
                (None, None) => {}
            }
        }
    }
    if differences.is_empty() {
        differences.push("the fields are in another order, or the bytes differ".into());
    }
    differences
}

/// How the record or line with this number has changed.
fn changed(expected: &str, actual: &str, number: usize, unit: DiffUnit) -> Vec<String> {
    match unit {
        DiffUnit::Line => vec![format!("line {number}: expected {expected:?}, got {actual:?}")],
        DiffUnit::Record => changed_fields(expected, actual, number),
    }
}

fn changed_fields(expected: &str, actual: &str, record_number: usize) -> Vec<String> {
    let expected = fields_by_path(expected);
    let actual = fields_by_path(actual);
    let mut paths: Vec<&String> = expected.keys().chain(actual.keys()).collect();
    paths.sort();
    paths.dedup();

    let mut differences = Vec::new();
    for path in paths {
        let old = expected.get(path).map_or("nothing", String::as_str);
        let new = actual.get(path).map_or("nothing", String::as_str);
        if old != new {
            let path = path.trim_start_matches('.');
            differences.push(format!("record {record_number}, {path}: expected {old}, got {new}"));
        }
    }
    differences
}

/// Each scalar of a record as it is shown, under a path such as `.segments[1].BGM02`.
fn fields_by_path(json: &str) -> BTreeMap<String, String> {
    let mut fields = BTreeMap::new();
    let mut cursor = JsonCursor::new(json.as_bytes());
    if let Some(token) = cursor.value() {
        collect_fields(&mut cursor, token, String::new(), &mut fields);
    }
    fields
}

fn collect_fields(
    cursor: &mut JsonCursor<'_>,
    token: JsonToken,
    path: String,
    fields: &mut BTreeMap<String, String>,
) {
    let text = String::from_utf8_lossy(cursor.text(token)).into_owned();
    match token.kind {
        JsonKind::Text => {
            fields.insert(path, format!("{text:?}"));
        }
        JsonKind::Null => {
            fields.insert(path, "null".into());
        }
        JsonKind::Number | JsonKind::Bool => {
            fields.insert(path, text);
        }
        JsonKind::Object => {
            while let Some((key, value)) = cursor.member() {
                let member_path = format!("{path}.{}", String::from_utf8_lossy(cursor.text(key)));
                collect_fields(cursor, value, member_path, fields);
            }
        }
        JsonKind::Array => {
            let mut index = 0;
            while let Some(item) = cursor.value() {
                collect_fields(cursor, item, format!("{path}[{index}]"), fields);
                index += 1;
            }
        }
    }
}
