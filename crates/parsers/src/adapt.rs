//! Adapts the read rules to one input, once its start has been seen.
//!
//! A bundled layout is added if the input calls for it. A layout or schema is taken away if it is
//! meant for the writer alone.

use std::sync::Arc;

use memchr::memmem;
use recordmill_core::decimal::DecimalMark;
use recordmill_core::{DocumentType, Format};
use recordmill_settings::{Input, InvalidSettings, Settings};

use crate::detect::detect;
use crate::options::ReadOptions;
use crate::rules::ReadRules;
use crate::sample::Sample;

const NACHA_PROFILE: &str = "nacha";
pub(crate) const DETECTED_PROFILES: [&str; 4] = [NACHA_PROFILE, "bai2", "camt", "ubl"];

/// The elements that hold a statement, a report or a notification.
const CAMT_ROOTS: [&[u8]; 3] = [b"BkToCstmrStmt", b"BkToCstmrAcctRpt", b"BkToCstmrDbtCdtNtfctn"];
const UBL_NAMESPACES: [&str; 2] = [":ubl:schema:xsd:Invoice-2", ":ubl:schema:xsd:CreditNote-2"];

/// What the rules' layout describes.
#[derive(Clone, Copy, PartialEq, Eq)]
enum LayoutShape {
    Absent,
    Delimited,
    FixedWidth,
}

impl ReadRules {
    /// These rules with the bundled profile that the input calls for. `profile` is what
    /// [`detect_profile`] has found. For an export to ready-made tables, any profile that has such
    /// tables is taken. Otherwise only NACHA's is, and only if no type is named.
    pub fn with_detected_profile(
        &self,
        profile: Option<&str>,
    ) -> Result<Option<Arc<Self>>, InvalidSettings> {
        let is_wanted = match &self.tables {
            Some(tables) => profile.is_some_and(|profile| tables.has_document(profile)),
            None => profile == Some(NACHA_PROFILE) && self.format().is_none(),
        };
        let index = DETECTED_PROFILES.iter().position(|known| Some(*known) == profile);
        let Some(index) = index.filter(|_| is_wanted) else { return Ok(None) };
        match self.adapted[index].get_or_init(|| self.with_profile(DETECTED_PROFILES[index])) {
            Ok(rules) => Ok(Some(rules.clone())),
            // A span would point into the bundled profile, so only the message is passed on.
            Err(invalid) => Err(invalid.message.clone().into()),
        }
    }

    fn with_profile(&self, name: &'static str) -> Result<Arc<Self>, InvalidSettings> {
        let bundled = Settings::from_toml(recordmill_formats::profile(name).unwrap_or_default())?;
        let mut settings = self.settings.clone();
        let mut options = self.options.clone();
        if settings.nodes.is_empty() {
            settings.nodes = bundled.nodes;
            take_dialect(&mut settings.input, bundled.input);
        }
        let records = &mut settings.records;
        if self.tables.is_some() {
            // The tables' paths count on the bundled profile's records.
            records.each = bundled.records.each;
            settings.input.schema = None;
            options.keep_envelopes = true;
        } else {
            records.each = records.each.take().or(bundled.records.each);
        }
        records.at_least_one.get_or_insert(records.force_single);
        let mut rules = Self::new(settings, options)?;
        rules.detected = Some(name);
        Ok(Arc::new(rules))
    }

    /// These rules without the layout or schema, if that does not fit the input and so must be
    /// the writer's or another route's. `origin` is the input's type, if its source tells that.
    pub fn without_definitions(
        &self,
        sample: &Sample<'_>,
        origin: Option<Format>,
    ) -> Result<Option<Arc<Self>>, InvalidSettings> {
        if !self.options.shares_definitions {
            return Ok(None);
        }
        let shape = match &self.layout {
            None => LayoutShape::Absent,
            Some(layout) if layout.has_widths => LayoutShape::FixedWidth,
            Some(_) => LayoutShape::Delimited,
        };
        // A type that only goes with the layout says nothing about the input.
        let named = match self.settings.input.format {
            Some(Format::Fixed) => None,
            Some(Format::Csv) if shape == LayoutShape::Delimited => None,
            named => named,
        };
        let Some(format) = origin.or(named).or_else(|| detect(sample, &Settings::default()).ok())
        else {
            return Ok(None);
        };
        let fits_input = match format.document_type() {
            _ if self.schemas.edi.is_some() => self.schema_formats().contains(&format),
            DocumentType::Fixed | DocumentType::Bwa => true,
            // Without a layout, the schema is one of IDoc types.
            DocumentType::Idoc => shape == LayoutShape::Absent,
            // Fixed-length lines may pass for CSV, so a guess does not count against their layout.
            DocumentType::Csv => shape == LayoutShape::Delimited || named.is_none(),
            DocumentType::Excel | DocumentType::Database => shape == LayoutShape::Delimited,
            DocumentType::Edifact
            | DocumentType::X12
            | DocumentType::Json
            | DocumentType::Xml
            | DocumentType::CargoImp
            | DocumentType::Custom => false,
        };
        if fits_input {
            return Ok(None);
        }

        let mut settings = self.settings.clone();
        settings.input.format = Some(format);
        settings.input.schema = None;
        settings.input.record_length = None;
        if layout_types_columns(&settings, format) {
            keep_only_column_types(&mut settings);
        } else {
            remove_layout(&mut settings, format);
        }
        let options = ReadOptions { shares_definitions: false, ..self.options.clone() };
        Ok(Some(Arc::new(Self::new(settings, options)?)))
    }
}

/// The bundled profile of the input, if it is of a kind that has ready-made tables and is no EDI.
pub fn detect_profile(sample: &Sample<'_>) -> Option<&'static str> {
    let has = |text: &[u8]| memmem::find(sample.text, text).is_some();
    if sample.starts_with(b"<") {
        if CAMT_ROOTS.into_iter().any(has) {
            return Some("camt");
        }
        return UBL_NAMESPACES.iter().any(|name| has(name.as_bytes())).then_some("ubl");
    }
    if is_nacha(sample) {
        return Some(NACHA_PROFILE);
    }
    is_bai2(sample).then_some("bai2")
}

/// Whether the input begins with a BAI2 file header: a sender, a receiver, and then a date.
fn is_bai2(sample: &Sample<'_>) -> bool {
    let header = sample.lines().next().unwrap_or_default().trim_ascii_start();
    let cells: Vec<&[u8]> = header.split(|&byte| byte == b',').take(5).collect();
    let is_date = |cell: &[u8]| cell.len() == 6 && cell.iter().all(u8::is_ascii_digit);
    matches!(cells[..], [b"01", _, _, date, _] if is_date(date))
}

/// Gives `input` the keys by which a bundled profile cuts lines and cells.
fn take_dialect(input: &mut Input, bundled: Input) {
    input.format = bundled.format;
    input.record_length = bundled.record_length;
    input.delimiter = bundled.delimiter.or(input.delimiter);
    input.quote = bundled.quote.or(input.quote);
    input.terminator = bundled.terminator.or(input.terminator);
    input.row_end = bundled.row_end.or(input.row_end.take());
    input.continuation = bundled.continuation.or(input.continuation.take());
}

/// Whether the input begins with a NACHA file header, which states the record size 094.
fn is_nacha(sample: &Sample<'_>) -> bool {
    let header = sample.text.trim_ascii_start();
    let has_size_and_blocking = header.starts_with(b"1") && header.get(34..39) == Some(b"09410");
    let has_priority_and_size = header.starts_with(b"101") && header.get(34..37) == Some(b"094");
    // A row of a table may have such digits by chance.
    let is_delimited = header.iter().take(34).any(|byte| b",;\t|".contains(byte));
    (has_size_and_blocking || has_priority_and_size) && !is_delimited
}

/// Whether the writer's layout also gives the types of the input table's columns.
fn layout_types_columns(settings: &Settings, format: Format) -> bool {
    let input = &settings.input;
    // A decimal comma under `[input]` speaks of the input table, as a header does.
    let describes_table = input.header.unwrap_or(input.decimal_mark == Some(DecimalMark::Comma));
    describes_table
        && matches!(format, Format::Csv | Format::Excel)
        && !settings.nodes.is_empty()
        && !settings.map.is_set()
}

/// Widths, implied decimal places and signs are those of what is written.
fn keep_only_column_types(settings: &mut Settings) {
    settings.input.header = Some(true);
    for field in settings.nodes.iter_mut().flat_map(|node| &mut node.fields) {
        let field = field.get_mut();
        field.width = None;
        field.scale = None;
        field.sign = None;
    }
}

/// Removes the layout, and the other keys that are about the layout's file.
fn remove_layout(settings: &mut Settings, format: Format) {
    if let Some(each) = &settings.records.each
        && settings
            .nodes
            .iter()
            .any(|node| node.name.get_ref() == each || node.tag.as_ref() == Some(each))
    {
        settings.records.each = None;
    }
    if matches!(format, Format::Json | Format::Xml) {
        settings.input.encoding = None;
    }
    settings.nodes.clear();
}
