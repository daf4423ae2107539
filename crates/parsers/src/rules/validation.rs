//! Refuses settings that contradict each other, or that do not apply to the input's type.
//!
//! Only the first mistake is reported, so the order of the checks shows in the messages.

use recordmill_core::Format;
use recordmill_settings::{Character, InvalidSettings, Limits, Settings};

use super::ReadRules;
use crate::options::ReadOptions;

/// The checks that do not depend on the input's type.
pub fn check_keys(settings: &Settings, options: &ReadOptions) -> Result<(), InvalidSettings> {
    let Settings { input, records, limits, .. } = settings;
    let character = |key: Option<Character>| key.and_then(|character| character.0);
    let delimiter = character(input.delimiter);
    let quote = input.quote.map_or(Some('"'), |quote| quote.0);

    let mistake = if quote.is_some_and(|quote| !quote.is_ascii_punctuation()) {
        "input.quote must be an ASCII sign, or \"\" for none"
    } else if character(input.escape).is_some_and(|escape| escape != '\\') {
        "input.escape must be a backslash, or \"\" for none"
    } else if delimiter.is_some() && delimiter == quote {
        "the delimiter and the quote must differ"
    } else if matches!(delimiter, Some('\n' | '\r')) {
        "a line break cannot be the delimiter"
    } else if input.delimiter.is_some() && delimiter.is_none() {
        "the delimiter is empty"
    } else if records.until.is_some() && records.every.is_none() {
        "records.until needs records.every"
    } else if records.root.is_some() && records.every.is_none() && !options.keep_source {
        "records.root needs records.every"
    } else if input.url.is_some() && input.query.is_none() {
        "input.url needs input.query"
    } else if character(input.terminator).is_some_and(|terminator| !terminator.is_ascii()) {
        "input.terminator must be an ASCII sign"
    } else if records.watched_fields().any(|(field, _)| field.is_empty()) {
        "--group-by or --new-record-on has an empty field name"
    } else if !records.group_by.is_empty() && !records.new_record_on.is_empty() {
        "give --group-by (any field changes) or --new-record-on (all change), not both"
    } else if !records.table.is_empty() && records.has_grouping() {
        "a table's rows cannot be gathered or split; leave out --table, or the other record rule"
    } else if limits.value_size.0 > Limits::MAX_VALUE_SIZE {
        "limits.value_size can be at most 512MiB"
    } else if limits.columns == 0 || limits.depth == 0 {
        "limits.columns and limits.depth must be at least 1"
    } else {
        return Ok(());
    };
    Err(mistake.into())
}

impl ReadRules {
    /// Refuses the keys that do not apply to `format`. They would change the records of another
    /// type, so ignoring them would hide a mistake.
    pub(crate) fn check(&self, format: Format) -> Result<(), InvalidSettings> {
        self.check_keys_apply(format)?;
        let Settings { input, records, map, .. } = &self.settings;
        let splits_source = self.options.keep_source && !map.is_set();
        if self.tables.is_some() && splits_source {
            return Err("a table's rows cannot be split; leave out --table".into());
        }
        if self.tables.is_some()
            && format.has_messages()
            && records.each.as_ref().is_some_and(|each| !each.eq_ignore_ascii_case("message"))
        {
            return Err("give --table or --each, not both".into());
        }
        if self.each_loop(format).is_some()
            && (self.joins_records_later() || splits_source || records.split.is_some())
        {
            return Err(
                "loops as records cannot be split or gathered; cut by message instead".into()
            );
        }
        if input.framing.is_some() && !self.has_layout() {
            return Err("input.framing needs a layout or a copybook".into());
        }
        if format == Format::Xml && records.every.is_some() && records.each.is_none() {
            return Err("for xml, records.every needs records.each".into());
        }
        Ok(())
    }

    fn check_keys_apply(&self, format: Format) -> Result<(), InvalidSettings> {
        use Format::{Bwa, Csv, Custom, Database, Edifact, Excel, Fixed, Idoc, Json, X12, Xml};
        let Settings { input, records, .. } = &self.settings;
        let only_for = |key: &str, formats: &[Format]| -> Result<(), InvalidSettings> {
            if formats.contains(&format) {
                return Ok(());
            }
            let names: Vec<_> = formats.iter().map(Format::to_string).collect();
            Err(format!("{key} is for {}, but the input is {format}", names.join(", ")).into())
        };

        let schema_formats = self.schema_formats();
        if input.schema.is_some() && schema_formats.is_empty() {
            return Err("the schema's folder holds no definitions".into());
        }
        if records.split.is_some() {
            only_for("records.split", &[Edifact, X12])?;
        }
        if input.schema.is_some() {
            only_for("the schema", &schema_formats)?;
        }
        if self.has_layout() {
            only_for("a layout", &[Csv, Fixed, Excel, Database, Bwa])?;
        }
        if records.each.is_some() {
            only_for(
                "--each",
                &[Csv, Fixed, Excel, Database, Bwa, Edifact, X12, Idoc, Json, Xml, Custom],
            )?;
        }
        if records.every.is_some() {
            only_for("records.every", &[Csv, Fixed, Excel, Database, Xml])?;
        }
        if records.until.is_some() {
            only_for("records.until", &[Csv, Fixed, Excel, Database])?;
        }
        if records.root.is_some() {
            only_for("records.root", &[Xml])?;
        }
        if records.first_only {
            only_for("records.first_only", &[Edifact, X12])?;
        }
        Ok(())
    }

    /// The types that the loaded schemas are for.
    pub(crate) fn schema_formats(&self) -> Vec<Format> {
        let mut formats = Vec::new();
        if self.schemas.idoc.is_some() {
            formats.push(Format::Idoc);
        }
        if self.schemas.copybook.is_some() {
            formats.push(Format::Fixed);
        }
        if self.schemas.edi.is_some() {
            formats.extend([Format::Edifact, Format::X12]);
        }
        formats
    }
}
