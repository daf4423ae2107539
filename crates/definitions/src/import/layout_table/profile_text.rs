//! Writes the records of a table as a profile, and finds the match code of each.

use std::collections::HashMap;

use super::positions::{PlacedField, PlacedRecord};
use super::types::Kind;
use crate::import::outcome::Notes;
use crate::import::pattern::{Pattern, pattern};
use crate::import::toml_text::string;
use crate::sheet::simplified;

/// The name of a field that tells the kinds of line apart, in lower case and without blanks.
static CODE_FIELD: Pattern = pattern!(
    r"^(?:(?:rec|record|line|row|segment)(?:type|id|code|kind|identifier|indicator)\w*|satzart|kind|type|record)$"
);
/// A word in capitals or digits in a label such as `Header (H)` or `01 - Order`.
static CODE_WORD: Pattern = pattern!(r"\b[A-Z0-9]+\b");

pub(super) fn write(records: &[PlacedRecord<'_>], notes: &mut Notes) -> String {
    let mut out = String::from("[input]\nformat = \"fixed\"\n");
    let mut node_names = UniqueNames::default();
    let mut codes = Vec::new();
    if records.len() > 1 {
        codes.extend(records.iter().map(|record| find_code(record, notes)));
    }
    for (index, record) in records.iter().enumerate() {
        let name = node_names.take(if record.label.is_empty() { "line" } else { record.label });
        out += &format!("\n[[node]]\nname = {}\n", string(&name));
        if let Some(code) = codes.get(index) {
            out += &match_line(code, &codes);
        }
        out += "fields = [\n";
        // Records use these keys themselves.
        let mut field_names = UniqueNames([("tag".into(), 1), ("segments".into(), 1)].into());
        for field in &record.fields {
            let name = field_names.take(if field.row.name.is_empty() {
                "filler"
            } else {
                &field.row.name
            });
            let PlacedField { start, width, .. } = field;
            let type_keys = type_keys(field, notes);
            out += &format!(
                "  {{ name = {}, start = {start}, width = {width}{type_keys} }},\n",
                string(&name)
            );
        }
        out += "]\n";
    }
    out
}

/// Each name that is taken, and the last number that a repetition of it got.
#[derive(Default)]
struct UniqueNames(HashMap<String, usize>);

impl UniqueNames {
    /// A name that is taken gets a number, as in `Filler_2`.
    fn take(&mut self, wanted: &str) -> String {
        let wanted = wanted.replace(char::is_control, " ");
        let mut name = wanted.clone();
        while self.0.contains_key(&name) {
            let number = self.0.entry(wanted.clone()).or_default();
            *number += 1;
            name = format!("{wanted}_{number}");
        }
        self.0.insert(name.clone(), 1);
        name
    }
}

/// The text that the lines of one record have at one position.
struct MatchCode {
    at: u64,
    text: String,
    /// Whether its field is wider, so that a blank follows it.
    is_padded: bool,
}

fn match_line(code: &MatchCode, all_codes: &[MatchCode]) -> String {
    let is_longer = |other: &MatchCode| {
        other.at == code.at && other.text != code.text && other.text.starts_with(&code.text)
    };
    // A shorter code must not take the lines of a longer one that begins with it.
    let blank = if code.is_padded && all_codes.iter().any(is_longer) { " " } else { "" };
    let at = if code.at > 1 { format!("at = {}, ", code.at) } else { String::new() };
    format!("match = {{ {at}starts = {} }}\n", string(&format!("{}{blank}", code.text)))
}

fn find_code(record: &PlacedRecord<'_>, notes: &mut Notes) -> MatchCode {
    let is_named_so = |field: &&PlacedField<'_>| CODE_FIELD.is_match(&simplified(&field.row.name));
    let named = record.fields.iter().find(is_named_so);
    let found = named
        .into_iter()
        .chain(record.fields.first())
        .find_map(|field| Some((field.start, code_in(field, record.label)?)));
    let (at, text) = found.unwrap_or_else(|| {
        let remark = "no field shows the record's code, so its lines are taken to begin with its name; check its `match`";
        notes.add(record.label, remark);
        (1, record.label.into())
    });
    let is_wider =
        |field: &PlacedField<'_>| field.start == at && field.width as usize > text.chars().count();
    MatchCode { at, is_padded: record.fields.iter().any(is_wider), text }
}

/// The text that a field has in this record: its stated value, or what fits it of the label.
fn code_in(field: &PlacedField<'_>, label: &str) -> Option<String> {
    let width = field.width as usize;
    let fitted = |code: &str| {
        let len = code.chars().count();
        // A spreadsheet drops the zeros of a code such as 01.
        let is_number = code.bytes().all(|byte| byte.is_ascii_digit());
        if (1..width).contains(&len) && is_number && width <= 4 {
            return Some(format!("{code:0>width$}"));
        }
        (1..=width).contains(&len).then(|| code.to_owned())
    };
    let is_code = CODE_WORD.find(label).is_some_and(|word| word.as_str() == label)
        || label.chars().count() == width;
    let in_label = CODE_WORD.find_iter(label).find(|word| word.len() == width);
    let of_label = if is_code { fitted(label) } else { None };
    fitted(&field.row.value).or(of_label).or(in_label.map(|word| word.as_str().into()))
}

/// The keys after `width`, each with the comma before it.
fn type_keys(field: &PlacedField<'_>, notes: &mut Notes) -> String {
    let written = &field.row.field_type;
    let (kind, scale) = written.settle(field.width);
    let mut keys = match kind {
        Kind::Unstated | Kind::Text => return String::new(),
        Kind::Date | Kind::Time => return date_keys(field, notes),
        Kind::Integer => String::from(", type = \"integer\""),
        Kind::Decimal if scale == 0 => String::from(", type = \"decimal\""),
        Kind::Decimal => format!(", type = \"decimal\", scale = {scale}"),
    };
    if written.is_packed {
        keys += ", usage = \"packed\"";
    } else if written.is_signed {
        keys += ", sign = \"overpunch\"";
    }
    keys
}

fn date_keys(field: &PlacedField<'_>, notes: &mut Notes) -> String {
    let written = &field.row.field_type;
    let place = &field.row.place;
    let format = match (written.date_format.as_str(), written.kind, field.width) {
        ("", Kind::Time, 4) => "HHMM",
        ("", Kind::Time, 6) => "HHMMSS",
        ("", Kind::Date, 8) => {
            notes.add(place, "a date of 8 characters without a format is taken as YYYYMMDD");
            "YYYYMMDD"
        }
        ("", ..) => {
            notes.add(
                place,
                "a date or time without a format stays text; give it `type` and `format`",
            );
            return String::new();
        }
        (format, ..) => format,
    };
    format!(", type = \"date\", format = {}", string(format))
}
