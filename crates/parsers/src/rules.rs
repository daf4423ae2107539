//! A profile's settings, checked and compiled.

use std::sync::{Arc, OnceLock};

use recordmill_core::Format;
use recordmill_core::decimal::DecimalMark;
use recordmill_settings::{Character, Framing, InvalidSettings, Limits, Settings};
use regex::bytes::Regex;

use crate::{ReadOptions, Sample};
use recordmill_definitions::layout::Layout;
use recordmill_definitions::load::LoadedSchemas;

pub struct ReadRules {
    pub settings: Settings,
    pub options: ReadOptions,
    pub layout: Option<Arc<Layout>>,
    pub(crate) until: Option<Regex>,
    pub schemas: LoadedSchemas,
    /// The bundled profile that gave the layout, if detection chose one.
    pub detected: Option<&'static str>,
    nacha: OnceLock<Result<Arc<ReadRules>, String>>,
}

impl ReadRules {
    pub fn new(settings: Settings, options: ReadOptions) -> Result<Self, InvalidSettings> {
        let (input, records) = (&settings.input, &settings.records);
        let sign = |character: Option<Character>| character.and_then(|character| character.0);
        let (delimiter, quote) =
            (sign(input.delimiter), input.quote.map_or(Some('"'), |quote| quote.0));
        let flaws = [
            (
                quote.is_some_and(|quote| !quote.is_ascii_punctuation()),
                "input.quote must be an ASCII sign, or \"\" for none",
            ),
            (
                sign(input.escape).is_some_and(|escape| escape != '\\'),
                "input.escape must be a backslash, or \"\" for none",
            ),
            (delimiter.is_some() && delimiter == quote, "the delimiter and the quote must differ"),
            (matches!(delimiter, Some('\n' | '\r')), "a line break cannot be the delimiter"),
            (input.delimiter.is_some() && delimiter.is_none(), "the delimiter is empty"),
            (
                records.until.is_some() && records.every.is_none(),
                "records.until needs records.every",
            ),
            (
                records.root.is_some() && records.every.is_none() && !options.keep_source,
                "records.root needs records.every",
            ),
            (input.url.is_some() && input.query.is_none(), "input.url needs input.query"),
            (
                input.terminator.is_some_and(|sign| sign.0.is_some_and(|sign| !sign.is_ascii())),
                "input.terminator must be an ASCII sign",
            ),
            (
                records.watched().any(|(field, _)| field.is_empty()),
                "--group-by or --new-record-on has an empty field name",
            ),
            (
                !records.group_by.is_empty() && !records.new_record_on.is_empty(),
                "give --group-by (any field changes) or --new-record-on (all change), not both",
            ),
            (
                settings.limits.value_size.0 > Limits::MOST_VALUE_SIZE,
                "limits.value_size can be at most 512MiB",
            ),
            (
                settings.limits.columns == 0 || settings.limits.depth == 0,
                "limits.columns and limits.depth must be at least 1",
            ),
        ];
        if let Some((_, flaw)) = flaws.into_iter().find(|(applies, _)| *applies) {
            return Err(flaw.into());
        }
        let until = records.until.as_deref().map(Regex::new).transpose();
        let schemas = input.schema.as_deref().map(LoadedSchemas::load).transpose();
        let schemas = schemas.map_err(|error| error.to_string())?.unwrap_or_default();
        let layout = match (&schemas.copybook, settings.nodes.is_empty()) {
            (Some(_), false) => return Err("give a copybook or a [[node]] layout, not both".into()),
            (Some(copybook), _) => {
                Some(copybook.layout(input).map_err(|why| format!("the copybook: {why}"))?)
            }
            (None, true) => None,
            (None, false) => Some(Layout::new(&settings)?),
        };
        let rules = Self {
            layout: layout.map(Arc::new),
            until: until.map_err(|error| format!("records.until: {error}"))?,
            schemas,
            detected: None,
            nacha: OnceLock::new(),
            settings,
            options,
        };
        rules
            .format()
            .filter(|_| !rules.options.shares_definitions)
            .map_or(Ok(()), |format| rules.check(format))?;
        Ok(rules)
    }

    pub fn levels(&self) -> recordmill_core::Levels {
        self.options.levels(&self.settings)
    }

    /// The type, if the settings name it or fit only one.
    pub fn format(&self) -> Option<Format> {
        let input = &self.settings.input;
        let has_widths = self.layout.as_ref().map(|layout| layout.has_widths);
        let fixed =
            has_widths == Some(true) || input.record_length.is_some() || input.framing.is_some();
        input
            .format
            .or((!input.command.is_empty()).then_some(Format::Custom))
            .or(fixed.then_some(Format::Fixed))
            .or(has_widths.map(|_| Format::Csv))
    }

    /// The rules with the bundled layout that the sample calls for, if they name no type.
    pub fn with_detected_layout(
        &self,
        sample: &Sample<'_>,
    ) -> Result<Option<Arc<Self>>, InvalidSettings> {
        let header = sample.text.trim_ascii_start();
        let is_nacha = header.starts_with(b"1")
            && (header.get(34..39) == Some(b"09410")
                || header.starts_with(b"101") && header.get(34..37) == Some(b"094"));
        if !is_nacha || self.format().is_some() {
            return Ok(None);
        }
        let with_nacha = || {
            let bundled =
                Settings::from_toml(recordmill_formats::profile("nacha").unwrap_or_default())?;
            let mut settings = self.settings.clone();
            settings.nodes = bundled.nodes;
            settings.input.record_length = bundled.input.record_length;
            settings.records.each = settings.records.each.or(bundled.records.each);
            settings.records.at_least_one =
                settings.records.at_least_one.or(Some(settings.records.force_single));
            Self::new(settings, self.options.clone())
                .map(|rules| Arc::new(Self { detected: Some("nacha"), ..rules }))
        };
        Ok(Some(
            self.nacha.get_or_init(|| with_nacha().map_err(|invalid| invalid.message)).clone()?,
        ))
    }

    pub fn idoc_definitions(&self) -> Option<Arc<recordmill_definitions::idoc::IdocDefinitions>> {
        self.schemas.idoc.clone()
    }

    /// The rules without what is the writer's alone, if the input is of another type than the layout or schema.
    pub fn without_definitions(
        &self,
        sample: &Sample<'_>,
        origin: Option<Format>,
    ) -> Result<Option<Arc<Self>>, InvalidSettings> {
        use Format::*;
        if !self.options.shares_definitions {
            return Ok(None);
        }
        let has_widths = self.layout.as_ref().map(|layout| layout.has_widths);
        let named = self
            .settings
            .input
            .format
            .filter(|named| !matches!((named, has_widths), (Fixed, _) | (Csv, Some(false))));
        let format = origin.or(named).or(crate::detect(sample, &Settings::default()).ok());
        let is_foreign = match (format, has_widths) {
            (None | Some(Fixed | Bwa), _)
            | (Some(Idoc), None)
            | (Some(Csv | Excel | Database), Some(false)) => false,
            (Some(Csv), _) => named.is_some(),
            _ => true,
        };
        if !is_foreign {
            return Ok(None);
        }
        let mut settings = self.settings.clone();
        let options = ReadOptions { shares_definitions: false, ..self.options.clone() };
        settings.input.format = format;
        (settings.input.schema, settings.input.record_length) = (None, None);
        let describes_table = settings
            .input
            .header
            .unwrap_or(settings.input.decimal_mark == Some(DecimalMark::Comma));
        if describes_table
            && matches!(format, Some(Csv | Excel))
            && !settings.nodes.is_empty()
            && !settings.map.is_set()
        {
            // The fields type the columns. Widths and implied places are those of what is written.
            settings.input.header = Some(true);
            for field in settings.nodes.iter_mut().flat_map(|node| &mut node.fields) {
                let field = field.get_mut();
                (field.width, field.scale, field.sign) = (None, None, None);
            }
            return Self::new(settings, options).map(|rules| Some(Arc::new(rules)));
        }
        settings.records.each.take_if(|each| {
            settings
                .nodes
                .iter()
                .any(|node| node.name.get_ref() == each || node.tag.as_ref() == Some(each))
        });
        settings.input.encoding.take_if(|_| matches!(format, Some(Json | Xml)));
        settings.nodes.clear();
        Self::new(settings, options).map(|rules| Some(Arc::new(rules)))
    }

    /// Whether a part of an input needs trailers of its own.
    pub fn has_books(&self) -> bool {
        self.layout
            .as_deref()
            .and_then(recordmill_definitions::layout::ControlTotals::new)
            .is_some()
    }

    pub fn edi_schemas(&self) -> Option<&Arc<recordmill_definitions::schema::Schemas>> {
        self.schemas.edi.as_ref()
    }

    /// The tag or name of the loops that are to be records, if `each` gives one.
    pub fn each_loop(&self, format: Format) -> Option<String> {
        let name = self.settings.records.each.as_ref()?.trim().to_uppercase();
        let is_loop = match (format, &self.schemas.edi) {
            (Format::Idoc, _) => true,
            (Format::Edifact | Format::X12, Some(schemas)) => {
                (2..=3).contains(&name.len())
                    || self.settings.records.may_cut_loops()
                        && schemas.loop_names(format).any(|own| own.eq_ignore_ascii_case(&name))
            }
            _ => false,
        };
        is_loop.then_some(name)
    }

    pub fn has_widths(&self) -> bool {
        self.layout.as_ref().is_some_and(|layout| layout.has_widths)
    }

    pub fn has_layout(&self) -> bool {
        self.layout.is_some()
    }

    /// The layout, if records must be cut as bytes before any text is decoded.
    pub fn binary_layout(&self) -> Option<&Arc<Layout>> {
        let input = &self.settings.input;
        let is_ebcdic = input.encoding.is_some_and(|label| label.0.is_ebcdic());
        let is_framed = input.framing.is_some_and(|framing| framing != Framing::Lines);
        let is_binary = is_framed || is_ebcdic && input.record_length.is_some();
        self.layout.as_ref().filter(|layout| is_binary || layout.is_binary())
    }

    /// Whether an input without records gives an empty one, and that record's text.
    pub fn empty_record(&self, format: Option<Format>) -> Option<&'static str> {
        let records = &self.settings.records;
        let wanted = records.at_least_one.unwrap_or(self.layout.is_some() || records.force_single);
        wanted.then_some(match format {
            _ if self.layout.is_some() => r#"{"segments":[]}"#,
            _ if self.gathers() => r#"{"items":[]}"#,
            Some(format) if format.is_table() && records.every.is_some() => r#"{"items":[]}"#,
            Some(format) if format.is_tree() => r#"{"segments":[]}"#,
            _ => "{}",
        })
    }

    /// Whether the type's own records are to be joined afterwards. A layout joins its lines itself.
    pub fn gathers(&self) -> bool {
        let records = &self.settings.records;
        self.layout.is_none() && (records.force_single || records.watching_flag().is_some())
    }

    /// Refuses what would change the records of another type, and so must not pass unheeded.
    pub(crate) fn check(&self, format: Format) -> Result<(), InvalidSettings> {
        use Format::*;
        let records = &self.settings.records;
        let schemas = &self.schemas;
        let by_schema = [
            (schemas.idoc.is_some(), Idoc),
            (schemas.copybook.is_some(), Fixed),
            (schemas.edi.is_some(), Edifact),
            (schemas.edi.is_some(), X12),
        ];
        let by_schema: Vec<_> =
            by_schema.into_iter().filter_map(|(has, format)| has.then_some(format)).collect();
        if self.settings.input.schema.is_some() && by_schema.is_empty() {
            return Err("the schema's folder holds no definitions".into());
        }
        let keys: [(bool, &str, &[Format]); 8] = [
            (records.split.is_some(), "records.split", &[Edifact, X12]),
            (self.settings.input.schema.is_some(), "the schema", &by_schema),
            (self.layout.is_some(), "a layout", &[Csv, Fixed, Excel, Database, Bwa]),
            (
                records.each.is_some(),
                "--each",
                &[Csv, Fixed, Excel, Database, Bwa, Edifact, X12, Idoc, Json, Xml, Custom],
            ),
            (records.every.is_some(), "records.every", &[Csv, Fixed, Excel, Database, Xml]),
            (records.until.is_some(), "records.until", &[Csv, Fixed, Excel, Database]),
            (records.root.is_some(), "records.root", &[Xml]),
            (records.first_only, "records.first_only", &[Edifact, X12]),
        ];
        if let Some((_, key, formats)) =
            keys.iter().find(|(set, _, formats)| *set && !formats.contains(&format))
        {
            let formats: Vec<_> = formats.iter().map(Format::to_string).collect();
            return Err(
                format!("{key} is for {}, but the input is {format}", formats.join(", ")).into()
            );
        }
        if self.each_loop(format).is_some()
            && (self.gathers()
                || self.options.keep_source && !self.settings.map.is_set()
                || records.split.is_some())
        {
            return Err(
                "loops as records cannot be split or gathered; cut by message instead".into()
            );
        }
        if self.settings.input.framing.is_some() && self.layout.is_none() {
            return Err("input.framing needs a layout or a copybook".into());
        }
        if format == Xml && records.every.is_some() && records.each.is_none() {
            return Err("for xml, records.every needs records.each".into());
        }
        Ok(())
    }
}
