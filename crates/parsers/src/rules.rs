//! How to read: a profile's settings, checked, with its layout and schemas loaded.
//!
//! The rules are built once, and shared by all inputs and threads.

mod validation;

use std::sync::{Arc, OnceLock};

use recordmill_core::{Code, Format, Level, Levels};
use recordmill_definitions::idoc::IdocDefinitions;
use recordmill_definitions::layout::{ControlTotals, Layout};
use recordmill_definitions::load::LoadedSchemas;
use recordmill_definitions::schema::Schemas;
use recordmill_settings::{Framing, InvalidSettings, Settings};
use recordmill_tables::TableSet;
use regex::bytes::Regex;

use crate::adapt::DETECTED_PROFILES;
use crate::options::{Purpose, ReadOptions, ValidationLevel};

const NO_SEGMENTS: &str = r#"{"segments":[]}"#;
const NO_ITEMS: &str = r#"{"items":[]}"#;

pub struct ReadRules {
    pub settings: Settings,
    pub options: ReadOptions,
    /// From the profile's nodes, or from a copybook.
    pub layout: Option<Arc<Layout>>,
    pub schemas: LoadedSchemas,
    /// Present if the records are the rows of tables.
    pub tables: Option<Arc<TableSet>>,
    /// The bundled profile that gave the layout, if detection chose one.
    pub detected: Option<&'static str>,
    /// `records.until`, compiled.
    pub(crate) until: Option<Regex>,
    /// These rules with each bundled profile that can be detected, once an input has needed them.
    pub(crate) adapted:
        [OnceLock<Result<Arc<ReadRules>, InvalidSettings>>; DETECTED_PROFILES.len()],
}

impl ReadRules {
    pub fn new(settings: Settings, mut options: ReadOptions) -> Result<Self, InvalidSettings> {
        validation::check_keys(&settings, &options)?;
        let tables = TableSet::of(&settings)?.map(Arc::new);
        let schemas = match settings.input.schema.as_deref() {
            path if tables.is_some() => LoadedSchemas::load_over_bundled(path),
            Some(path) => LoadedSchemas::load(path),
            None => Ok(LoadedSchemas::default()),
        };
        let schemas = schemas.map_err(|error| error.to_string())?;
        if let (Some(_), Some(edi)) = (&tables, &schemas.edi) {
            TableSet::check_tags(&settings, |document, tag| edi.has_tag(document, tag))?;
        }
        // Rules are checked on the text of a message. An acknowledgement is about syntax alone.
        let has_rules = schemas.edi.as_ref().is_some_and(|schemas| schemas.has_rules());
        if has_rules && options.validation == ValidationLevel::FaultsOnly && !options.audits {
            options.validation = ValidationLevel::Elements;
        }
        let layout = build_layout(&settings, &schemas)?.map(Arc::new);
        let until = settings.records.until.as_deref().map(Regex::new).transpose();
        let until = until.map_err(|error| format!("records.until: {error}"))?;
        let rules = Self {
            settings,
            options,
            layout,
            schemas,
            tables,
            detected: None,
            until,
            adapted: Default::default(),
        };
        // Shared definitions may be the writer's, so only an input shows whether they must fit.
        if let Some(format) = rules.format()
            && !rules.options.shares_definitions
        {
            rules.check(format)?;
        }
        Ok(rules)
    }

    /// The same rules with other options. It loads no definitions again.
    pub fn with_options(&self, options: ReadOptions) -> Self {
        Self {
            settings: self.settings.clone(),
            options,
            layout: self.layout.clone(),
            schemas: self.schemas.clone(),
            tables: self.tables.clone(),
            detected: self.detected,
            until: self.until.clone(),
            adapted: Default::default(),
        }
    }

    pub fn levels(&self) -> Levels {
        self.options.levels(&self.settings)
    }

    /// The input's type, if the settings name it or fit only one.
    pub fn format(&self) -> Option<Format> {
        let input = &self.settings.input;
        if input.format.is_some() {
            input.format
        } else if !input.command.is_empty() {
            Some(Format::Custom)
        } else if self.has_widths() || input.record_length.is_some() || input.framing.is_some() {
            Some(Format::Fixed)
        } else if self.has_layout() {
            Some(Format::Csv)
        } else {
            None
        }
    }

    pub fn idoc_definitions(&self) -> Option<Arc<IdocDefinitions>> {
        self.schemas.idoc.clone()
    }

    pub fn edi_schemas(&self) -> Option<&Arc<Schemas>> {
        self.schemas.edi.as_ref()
    }

    /// Whether messages are checked against the `[[rule]]`s of their schemas.
    pub fn checks_business_rules(&self) -> bool {
        let is_wanted = match self.options.purpose {
            Purpose::Convert => {
                self.options.validation == ValidationLevel::Elements
                    || self.options.validation == ValidationLevel::Structure
                        && self.settings.sets_level_of(Code::SchemaRule)
            }
            Purpose::Deliver => true,
            Purpose::Show | Purpose::Screen => false,
        };
        is_wanted
            && self.levels().of(Code::SchemaRule) != Level::Off
            && self.edi_schemas().is_some_and(|schemas| schemas.has_rules())
    }

    pub fn has_layout(&self) -> bool {
        self.layout.is_some()
    }

    /// Whether there is a layout, and its fields have fixed widths.
    pub fn has_widths(&self) -> bool {
        self.layout.as_ref().is_some_and(|layout| layout.has_widths)
    }

    /// Whether the layout has control totals, so that a part of an input needs new trailers.
    pub fn has_control_totals(&self) -> bool {
        self.layout.as_deref().and_then(ControlTotals::new).is_some()
    }

    /// The layout, if records must be cut as bytes before any text is decoded.
    pub fn binary_layout(&self) -> Option<&Arc<Layout>> {
        let input = &self.settings.input;
        let layout = self.layout.as_ref()?;
        let is_ebcdic = input.encoding.is_some_and(|label| label.0.is_ebcdic());
        let is_framed = input.framing.is_some_and(|framing| framing != Framing::Lines);
        (is_framed || is_ebcdic && input.record_length.is_some() || layout.is_binary())
            .then_some(layout)
    }

    /// The tag or name of the loops that are to be records, if `records.each` gives one.
    pub fn each_loop(&self, format: Format) -> Option<String> {
        let records = &self.settings.records;
        let name = records.each.as_ref()?.trim().to_uppercase();
        let is_loop =
            if let (Format::Edifact | Format::X12, Some(schemas)) = (format, &self.schemas.edi) {
                let is_tag = (2..=3).contains(&name.len());
                is_tag
                    || records.may_cut_loops()
                        && schemas.loop_names(format).any(|known| known.eq_ignore_ascii_case(&name))
            } else {
                format == Format::Idoc
            };
        is_loop.then_some(name)
    }

    /// Whether a message may give several records.
    pub fn divides_messages(&self, format: Format) -> bool {
        self.tables.is_some() || self.each_loop(format).is_some()
    }

    /// Whether the type's records are to be joined afterwards. A layout joins its lines itself.
    pub fn joins_records_later(&self) -> bool {
        let records = &self.settings.records;
        !self.has_layout() && (records.force_single || records.change_rule_flag().is_some())
    }

    /// Whether several rows, lines or messages may make one record.
    pub fn groups_records(&self) -> bool {
        self.joins_records_later() || self.settings.records.every.is_some() || self.until.is_some()
    }

    /// The text of the record that an input without records gives, if it is to give one.
    pub fn empty_record(&self, format: Option<Format>) -> Option<&'static str> {
        if self.options.purpose == Purpose::Screen {
            return Some("null");
        }
        let records = &self.settings.records;
        let is_wanted = records.at_least_one.unwrap_or(self.has_layout() || records.force_single);
        if !is_wanted || self.tables.is_some() {
            return None;
        }
        let groups_rows = format.is_some_and(Format::is_table) && records.every.is_some();
        Some(if self.has_layout() {
            NO_SEGMENTS
        } else if self.joins_records_later() || groups_rows {
            NO_ITEMS
        } else if format.is_some_and(Format::is_tree) {
            NO_SEGMENTS
        } else {
            "{}"
        })
    }
}

fn build_layout(
    settings: &Settings,
    schemas: &LoadedSchemas,
) -> Result<Option<Layout>, InvalidSettings> {
    let has_nodes = !settings.nodes.is_empty();
    match &schemas.copybook {
        Some(_) if has_nodes => Err("give a copybook or a [[node]] layout, not both".into()),
        Some(copybook) => {
            let layout = copybook.layout(&settings.input);
            Ok(Some(layout.map_err(|error| format!("the copybook: {error}"))?))
        }
        None if has_nodes => Ok(Some(Layout::new(settings)?)),
        None => Ok(None),
    }
}
