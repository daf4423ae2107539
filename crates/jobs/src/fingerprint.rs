//! The hash by which the journal knows a profile again.
//!
//! The fingerprint covers all that decides what is delivered: the profile's text, the files that it
//! names, and the settings that flags can override. It is stored with each run, and enters every
//! idempotency key. So the text that is hashed here must never change, whatever the settings' types
//! come to be called.

use std::fmt::Display;
use std::path::PathBuf;

use recordmill_core::{DocumentType, Format};
use recordmill_engine::Profile;
use recordmill_settings::Settings;

use crate::hash::{hash_file, hash_parts};

pub fn fingerprint(profile: &Profile) -> String {
    let mut parts = vec![profile.text().to_owned(), describe_flags(&profile.settings)];
    for path in named_files(&profile.settings) {
        parts.push(hash_file(path).unwrap_or_default());
    }
    hash_parts(parts.iter().map(String::as_bytes))
}

/// The mapping, schemas, layouts and look-up tables.
fn named_files(settings: &Settings) -> Vec<&PathBuf> {
    let mut files = Vec::new();
    files.extend(&settings.map.file);
    files.extend(&settings.input.schema);
    let output_writes = settings.outputs.iter().filter_map(|output| output.write.as_ref());
    for write in output_writes.chain([&settings.write]) {
        files.extend(&write.layout);
        files.extend(&write.schema);
    }
    files.extend(settings.map.tables.values());
    files
}

/// Describes the settings that flags can override. For a profile that sets none, the text is
/// `((None, None, None, None, 0, None, false), (None, false, [], None, None))`.
fn describe_flags(settings: &Settings) -> String {
    let Settings { input, records, map, chunk, .. } = settings;
    let input_flags = [
        optional(input.format.map(format_word)),
        optional(input.encoding.map(|label| quoted(label.0.name()))),
        optional(input.delimiter.map(|delimiter| optional(delimiter.0.map(quoted_char)))),
        optional(input.header),
        input.skip_rows.to_string(),
        optional(input.sheet.as_ref().map(|sheet| quoted(&sheet.text))),
        input.strict.to_string(),
    ];
    let record_flags = [
        optional(records.each.as_deref().map(quoted)),
        records.force_single.to_string(),
        list(&records.new_record_on.0),
        optional(map.jq.as_deref().map(quoted)),
        optional(chunk.size),
    ];
    let mut text = format!("(({}), ({}))", input_flags.join(", "), record_flags.join(", "));
    // A later setting is added only where it is set, so that other jobs keep their fingerprints.
    if !records.group_by.is_empty() {
        text += &list(&records.group_by.0);
    }
    text
}

fn format_word(format: Format) -> &'static str {
    match format.document_type() {
        DocumentType::Csv => "Csv",
        DocumentType::Fixed => "Fixed",
        DocumentType::Edifact => "Edifact",
        DocumentType::X12 => "X12",
        DocumentType::Idoc => "Idoc",
        DocumentType::Json => "Json",
        DocumentType::Xml => "Xml",
        DocumentType::Excel => "Excel",
        DocumentType::CargoImp => "CargoImp",
        DocumentType::Bwa => "Bwa",
        DocumentType::Database => "Database",
        DocumentType::Custom => "Custom",
    }
}

fn optional(value: Option<impl Display>) -> String {
    match value {
        Some(value) => format!("Some({value})"),
        None => "None".into(),
    }
}

fn list(texts: &[String]) -> String {
    let items: Vec<String> = texts.iter().map(|text| quoted(text)).collect();
    format!("[{}]", items.join(", "))
}

/// Writes text as a Rust literal. The standard library decides which characters are escaped.
fn quoted(text: &str) -> String {
    format!("{text:?}")
}

fn quoted_char(character: char) -> String {
    format!("{character:?}")
}
