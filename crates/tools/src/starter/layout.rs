//! Guesses a layout from a sample's first rows: types for a table's columns, or nodes and widths
//! for fixed-length lines.

use std::collections::BTreeMap;

use serde_json::value::RawValue;

use super::toml_text::quoted;
use crate::escape_controls;

/// With more different first characters than this, they are not taken for record codes.
const MAX_NODES: usize = 12;
/// A longer value is more likely an identifier than an amount.
const MAX_INTEGER_LEN: usize = 9;
const MAX_DECIMAL_LEN: usize = 12;

/// One row, with the JSON of each cell under its column's name.
pub type SampleRow = BTreeMap<String, Box<RawValue>>;

/// The text of a row's cell. A null is empty, and a number keeps its digits.
fn cell_text(row: &SampleRow, column: &str) -> Option<String> {
    let json = row.get(column)?.get();
    match serde_json::from_str::<Option<String>>(json) {
        Ok(text) => Some(text.unwrap_or_default()),
        Err(_) => Some(json.into()),
    }
}

/// A layout with a field for each column, all in comments.
pub fn table_layout(header: &[String], rows: &[SampleRow]) -> String {
    let columns: Vec<String> = if header.is_empty() {
        let width = rows.iter().map(SampleRow::len).max().unwrap_or(0);
        (1..=width).map(|number| format!("c{number}")).collect()
    } else {
        header.to_vec()
    };
    let mut toml = String::new();
    toml += "\n# A layout gives the values types. These are guessed from the first rows.\n";
    toml += "# [[node]]\n# name = \"row\"\n# fields = [\n";
    for column in columns.iter().filter(|column| !column.is_empty()) {
        let values: Vec<String> = rows.iter().filter_map(|row| cell_text(row, column)).collect();
        let type_key = match guess_type(&values) {
            Some(field_type) => format!(", type = \"{field_type}\""),
            None => String::new(),
        };
        toml += &format!("#   {{ name = {}{type_key} }},\n", quoted(column));
    }
    toml + "# ]\n"
}

/// The name of the field type that all the values fit, if it is not plain text.
fn guess_type(values: &[String]) -> Option<&'static str> {
    let patterns: Vec<String> =
        values.iter().map(|value| digit_pattern(value)).filter(|text| !text.is_empty()).collect();
    if patterns.is_empty() {
        return None;
    }
    if patterns.iter().all(|pattern| is_date(pattern)) {
        return Some("date");
    }
    // Such values are codes, which would lose their zeros as numbers.
    if values.iter().any(|value| has_leading_zero(value)) {
        return None;
    }
    if patterns.iter().all(|pattern| is_integer(pattern)) {
        return Some("integer");
    }
    if patterns.iter().all(|pattern| is_decimal(pattern)) {
        return Some("decimal");
    }
    None
}

/// The value without its sign, and with a 9 for each digit: `-12.50` gives `99.99`.
fn digit_pattern(value: &str) -> String {
    value.trim().trim_start_matches('-').replace(|c: char| c.is_ascii_digit(), "9")
}

fn has_leading_zero(value: &str) -> bool {
    matches!(value.trim().as_bytes(), [b'0', b'0'..=b'9', ..])
}

fn is_date(pattern: &str) -> bool {
    matches!(pattern, "9999-99-99" | "99.99.9999")
}

fn is_integer(pattern: &str) -> bool {
    pattern.len() <= MAX_INTEGER_LEN && pattern.trim_matches('9').is_empty()
}

fn is_decimal(pattern: &str) -> bool {
    pattern.len() <= MAX_DECIMAL_LEN && matches!(pattern.trim_matches('9'), "" | "." | ",")
}

/// A layout with a node for each record code, or with one node if the lines have no codes.
pub fn fixed_layout(rows: &[SampleRow]) -> String {
    // Without a layout, a fixed-length line is read as one field named `data`.
    let lines: Vec<Vec<char>> = rows
        .iter()
        .filter_map(|row| cell_text(row, "data"))
        .map(|line| line.chars().collect())
        .collect();
    let mut toml = String::new();
    toml += "\n# The fields are guessed from the blanks in the first lines. Mend their names and widths.\n";
    match record_codes(&lines) {
        Some(codes) => toml.extend(codes.into_iter().map(|code| fixed_node(&lines, Some(code)))),
        None => toml += &fixed_node(&lines, None),
    }
    toml
}

/// The lines' first characters, if they are so few and so often repeated that they look like codes.
fn record_codes(lines: &[Vec<char>]) -> Option<Vec<char>> {
    let mut codes = Vec::new();
    for first in lines.iter().filter_map(|line| line.first()) {
        if !codes.contains(first) {
            codes.push(*first);
        }
    }
    let are_few = (2..=MAX_NODES).contains(&codes.len());
    let are_repeated = 2 * codes.len() <= lines.len() + 1;
    if are_few && are_repeated { Some(codes) } else { None }
}

/// The node for the lines that begin with `code`, or for all lines.
fn fixed_node(all_lines: &[Vec<char>], code: Option<char>) -> String {
    let lines: Vec<&[char]> = all_lines
        .iter()
        .map(Vec::as_slice)
        .filter(|line| code.is_none_or(|code| line.starts_with(&[code])))
        .collect();
    let mut toml = String::from("[[node]]\n");
    if let Some(code) = code {
        toml += &format!("name = {}\n", quoted(&format!("line_{code}")));
        toml += &format!("match = {{ starts = {} }}\n", quoted(&code.to_string()));
    } else {
        toml += "name = \"line\"\n";
    }
    toml += "fields = [\n";
    let first_line = lines.first().copied().unwrap_or_default();
    for (index, bounds) in field_bounds(&lines, code).windows(2).enumerate() {
        let number = index + 1;
        let width = bounds[1] - bounds[0];
        let example: String = first_line.iter().skip(bounds[0]).take(width).collect();
        let example = escape_controls(example.trim());
        toml += &format!("  {{ name = \"field_{number}\", width = {width} }}, # {example}\n");
    }
    toml + "]\n\n"
}

/// The column at which each field starts, and then the end of the last field.
///
/// A field starts after the record code, and after each run of columns that are blank in all lines.
fn field_bounds(lines: &[&[char]], code: Option<char>) -> Vec<usize> {
    let width = lines.iter().map(|line| line.len()).max().unwrap_or(0).max(1);
    let is_blank =
        |column: usize| lines.iter().all(|line| line.get(column).is_none_or(|&c| c == ' '));
    let mut bounds = vec![0];
    for column in 1..width {
        let follows_code = column == 1 && code.is_some();
        let follows_blank = is_blank(column - 1) && !is_blank(column);
        if follows_code || follows_blank {
            bounds.push(column);
        }
    }
    bounds.push(width);
    bounds
}
