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
use recordmill_settings::{Output, Settings};
use toml::Table;

use crate::hash::{hash_file, hash_parts};

/// The hashes of a profile.
#[derive(Clone, Default)]
pub struct Fingerprint {
    pub whole: String,
    /// The hash of all but the outputs. A run goes on by itself if outputs were only added or
    /// moved.
    pub reading: String,
    /// The hash of each of the profile's outputs, without its name.
    pub outputs: Vec<String>,
}

impl Fingerprint {
    pub fn of(profile: &Profile) -> Self {
        let settings = &profile.settings;
        let flags = describe_flags(settings);
        let mut table: Table = profile.text().parse().unwrap_or_default();
        let output_tables = table.remove("output");

        // The order of the files is part of the hash.
        let mut files = input_files(settings);
        files.extend(settings.outputs.iter().flat_map(output_files));
        files.extend(shared_files(settings));
        let whole = hash(&[profile.text(), &flags], files);

        let mut files = input_files(settings);
        files.extend(shared_files(settings));
        let reading = hash(&[&table.to_string(), &flags], files);

        let mut outputs = Vec::new();
        for (index, output) in settings.outputs.iter().enumerate() {
            let table = output_tables.as_ref().and_then(|tables| tables.get(index)?.as_table());
            let mut table = table.cloned().unwrap_or_default();
            table.remove("name");
            outputs.push(hash(&[&table.to_string()], output_files(output)));
        }
        Self { whole, reading, outputs }
    }
}

/// The profile's own file, and all that it names.
pub fn profile_files(settings: &Settings) -> Vec<PathBuf> {
    let mut files = input_files(settings);
    files.extend(settings.outputs.iter().flat_map(output_files));
    files.extend(shared_files(settings));
    files.into_iter().chain(&settings.file).cloned().collect()
}

fn hash(texts: &[&str], files: Vec<&PathBuf>) -> String {
    let files: Vec<_> = files.iter().map(|path| hash_file(path).unwrap_or_default()).collect();
    hash_parts(texts.iter().map(|text| text.as_bytes()).chain(files.iter().map(String::as_bytes)))
}

fn input_files(settings: &Settings) -> Vec<&PathBuf> {
    settings.map.file.iter().chain(&settings.input.schema).collect()
}

fn output_files(output: &Output) -> Vec<&PathBuf> {
    let write_files =
        output.write.iter().flat_map(|write| write.layout.iter().chain(&write.schema));
    write_files.chain(&output.map).collect()
}

/// The layout, schema and look-up tables of all outputs.
fn shared_files(settings: &Settings) -> Vec<&PathBuf> {
    let write = &settings.write;
    write.layout.iter().chain(&write.schema).chain(settings.map.tables.values()).collect()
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
    if !records.table.is_empty() {
        text += &format!("tables {}", list(&records.table.0));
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

fn quoted(text: &str) -> String {
    enclose(text, '"')
}

fn quoted_char(character: char) -> String {
    enclose(&character.to_string(), '\'')
}

fn enclose(text: &str, quote: char) -> String {
    let mut enclosed = String::from(quote);
    for character in text.chars() {
        match character {
            '\0' => enclosed += "\\0",
            '\t' => enclosed += "\\t",
            '\n' => enclosed += "\\n",
            '\r' => enclosed += "\\r",
            _ if character == quote || character == '\\' => enclosed.extend(['\\', character]),
            _ if is_escaped(character) => enclosed += &format!("\\u{{{:x}}}", u32::from(character)),
            _ => enclosed.push(character),
        }
    }
    enclosed.push(quote);
    enclosed
}

/// Controls, unusual blanks, invisible characters and the combining accents.
fn is_escaped(character: char) -> bool {
    matches!(
        u32::from(character),
        0..0x20 | 0x7F..=0xA0 | 0xAD | 0x300..=0x36F | 0x2000..=0x200F | 0x2028..=0x202F
            | 0x205F..=0x206F | 0x3000 | 0xE000..=0xF8FF | 0xFE00..=0xFE0F | 0xFEFF
    )
}
