//! Drafts the tables `[input]` and `[records]` of a starter profile.
//!
//! What the user has stated is always set. Other keys are set only where files of one kind agree,
//! and are otherwise offered in a comment.

use std::fmt::Display;

use recordmill_core::{DocumentType, Format};
use recordmill_engine::InputReport;
use recordmill_settings::Settings;

use super::toml_text::{array, quoted, shown_values};

/// What the samples have shown, beyond what a report has.
#[derive(Default)]
pub struct Learned {
    /// The keys that are lists in XML, or that are so only at times in JSON.
    pub arrays: Vec<String>,
    /// Whether a blank follows each delimiter. Naming the delimiter would keep those blanks.
    pub is_spaced: bool,
    pub schema_folder: Option<String>,
    /// Whether the layout has nodes under others, and which of them may be a record.
    pub is_nested: bool,
    pub likely_record: Option<String>,
}

/// Whether a key takes effect, or is only offered in a comment.
#[derive(Clone, Copy)]
enum KeyUse {
    Set,
    Offered,
}

impl KeyUse {
    fn set_if(is_stated: bool) -> Self {
        if is_stated { Self::Set } else { Self::Offered }
    }
}

/// The text of one TOML table, with a comment above each key.
struct DraftTable(String);

impl DraftTable {
    fn key(&mut self, key_use: KeyUse, key: &str, value: impl Display, comment: &str) {
        let prefix = match key_use {
            KeyUse::Set => "",
            KeyUse::Offered => "# ",
        };
        self.0 += &format!("# {comment}\n{prefix}{key} = {value}\n");
    }
}

pub fn input_table(
    input: &InputReport,
    format: Format,
    settings: &Settings,
    learned: &Learned,
) -> String {
    let stated = &settings.input;
    let mut table = DraftTable(format!("\n[input]\nformat = \"{format}\"\n"));

    let is_text = !matches!(format, Format::Excel | Format::Database);
    if is_text && let Some(encoding) = input.encoding {
        let comment = "Without it, what a file declares or shows.";
        table.key(KeyUse::set_if(stated.encoding.is_some()), "encoding", quoted(encoding), comment);
    }
    if let Some(delimiter) = input.delimiters.get("cell") {
        let comment = "Without it, it is detected for each file.";
        table.key(KeyUse::set_if(!learned.is_spaced), "delimiter", quoted(delimiter), comment);
    }
    if format == Format::Excel {
        let comment = "By name, or by number.";
        if let Some(sheet) = &stated.sheet {
            // In a profile, `${` would begin the name of an environment variable.
            table.key(KeyUse::Set, "sheet", quoted(&sheet.text.replace("${", "$${")), comment);
        } else {
            table.key(KeyUse::Offered, "sheet", 1, comment);
        }
    }
    if let Some(query) = &stated.query {
        let comment = "Set `url` too, with its password as ${NAME} from the environment.";
        table.key(KeyUse::Set, "query", quoted(query), comment);
    }
    if let Some(length) = stated.record_length {
        table.key(KeyUse::Set, "record_length", length, "The length of each record.");
    }
    if !learned.arrays.is_empty() && format == Format::Xml {
        let comment = "These repeat in the samples, so they are lists even where there is one. May others repeat?";
        table.key(KeyUse::Set, "arrays", array(&learned.arrays), comment);
    } else if !learned.arrays.is_empty() {
        table.0 += &format!(
            "# A mapping must expect both a list and one value under {}.\n",
            array(&learned.arrays)
        );
    }
    if let Some(folder) = &learned.schema_folder {
        table.key(
            KeyUse::Set,
            "schema",
            quoted(folder),
            "The partner's segments and codes. `validate` shows where a file departs from them.",
        );
    } else if let Some(schema) = &stated.schema {
        let comment = "The path counts from this file's folder.";
        table.key(KeyUse::Set, "schema", quoted(&schema.to_string_lossy()), comment);
    }
    if format.is_table() && format != Format::Fixed {
        let comment = if input.columns.is_empty() {
            "The first row is read as data. Does it name the columns? Then learn again with a profile that says so.".into()
        } else {
            let names = shown_values(&input.columns[..input.columns.len().min(3)]);
            format!(
                "Does the first row ({names}) name the columns? If it is data, learn again with --no-header."
            )
        };
        table.key(KeyUse::Set, "header", !input.columns.is_empty(), &comment);
    }
    if format.is_table() && format != Format::Database {
        let comment = "Lines above the table.";
        table.key(KeyUse::set_if(stated.skip_rows > 0), "skip_rows", stated.skip_rows, comment);
    }
    table.key(KeyUse::set_if(stated.strict), "strict", true, "Make every warning an error.");
    table.0
}

pub fn records_table(
    input: &InputReport,
    format: Format,
    settings: &Settings,
    learned: &Learned,
) -> String {
    let stated = &settings.records;
    let mut table = DraftTable("\n[records]\n".into());

    let advice = each_advice(input, format);
    if learned.is_nested && stated.each.is_none() {
        let each = learned.likely_record.as_deref().unwrap_or("row");
        table.key(
            KeyUse::Offered,
            "each",
            quoted(each),
            "Without it, a record is a line at the top with all that stands under it.",
        );
    } else if let Some(each) = stated.each.as_deref().or(advice.value) {
        table.key(KeyUse::Set, "each", quoted(each), advice.comment);
    }

    let group_by_comment = "Gather records until any of these fields changes.";
    if !stated.new_record_on.is_empty() {
        let comment = "Gather records until all these fields change.";
        table.key(KeyUse::Set, "new_record_on", array(&stated.new_record_on), comment);
    } else if !stated.group_by.is_empty() {
        table.key(KeyUse::Set, "group_by", array(&stated.group_by), group_by_comment);
    } else {
        let first_column = input.columns.get(..1).unwrap_or_default();
        table.key(KeyUse::Offered, "group_by", array(first_column), group_by_comment);
    }
    table.0
}

/// The value of `each` that suits a document type, and what the key means for that type.
struct EachAdvice<'a> {
    value: Option<&'a str>,
    comment: &'static str,
}

fn each_advice(input: &InputReport, format: Format) -> EachAdvice<'_> {
    let suggested = input.suggested_each.first().map(String::as_str);
    match format.document_type() {
        DocumentType::Edifact | DocumentType::X12 => EachAdvice {
            value: Some("message"),
            comment: "One record is a message, a group or an interchange.",
        },
        DocumentType::Json => EachAdvice {
            value: suggested,
            comment: "The path of the array whose values are the records.",
        },
        DocumentType::Xml => {
            EachAdvice { value: suggested, comment: "The element that is one record." }
        }
        DocumentType::Csv | DocumentType::Fixed | DocumentType::Excel | DocumentType::Database => {
            EachAdvice { value: Some("row"), comment: "With a layout, also a node's name." }
        }
        DocumentType::Idoc | DocumentType::CargoImp | DocumentType::Bwa | DocumentType::Custom => {
            EachAdvice { value: None, comment: "" }
        }
    }
}
