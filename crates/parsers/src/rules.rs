//! A profile's settings, checked and compiled.

use std::sync::Arc;

use recordmill_core::Format;
use recordmill_core::settings::{Character, Invalid, Limits, Settings};
use regex::bytes::Regex;

use crate::layout::Layout;

pub struct Rules {
    pub settings: Settings,
    pub(crate) layout: Option<Arc<Layout>>,
    pub(crate) until: Option<Regex>,
}

impl Rules {
    pub fn new(settings: Settings) -> Result<Self, Invalid> {
        let (input, records) = (&settings.input, &settings.records);
        let sign = |character: Option<Character>| character.and_then(|character| character.0);
        let (delimiter, quote) =
            (sign(input.delimiter), input.quote.map_or(Some('"'), |quote| quote.0));
        let flaws = [
            (
                quote.is_some_and(|quote| !quote.is_ascii_punctuation()),
                "input.quote must be an ASCII sign, or \"\" for none",
            ),
            (delimiter.is_some() && delimiter == quote, "the delimiter and the quote must differ"),
            (matches!(delimiter, Some('\n' | '\r')), "a line break cannot be the delimiter"),
            (input.delimiter.is_some() && delimiter.is_none(), "the delimiter is empty"),
            (
                records.until.is_some() && records.every.is_none(),
                "records.until needs records.every",
            ),
            (records.root.is_some() && records.every.is_none(), "records.root needs records.every"),
            (
                records.watched().any(|(field, _)| field.is_empty()),
                "--new-record-on has an empty field name",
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
        let rules = Self {
            layout: if settings.nodes.is_empty() {
                None
            } else {
                Some(Arc::new(Layout::new(&settings)?))
            },
            until: until.map_err(|error| format!("records.until: {error}"))?,
            settings,
        };
        rules.format().map_or(Ok(()), |format| rules.check(format))?;
        Ok(rules)
    }

    /// The type, if the settings name it or fit only one.
    pub fn format(&self) -> Option<Format> {
        let input = &self.settings.input;
        let has_widths = self.layout.as_ref().map(|layout| layout.has_widths);
        let fixed = has_widths == Some(true) || input.record_length.is_some();
        input.format.or(fixed.then_some(Format::Fixed)).or(has_widths.map(|_| Format::Csv))
    }

    /// Whether an input without records gives an empty one, and that record's text.
    pub fn empty_record(&self, format: Option<Format>) -> Option<&'static str> {
        let records = &self.settings.records;
        let wanted = records.at_least_one.unwrap_or(self.layout.is_some() || records.force_single);
        wanted.then_some(match format {
            _ if self.layout.is_some() => r#"{"segments":[]}"#,
            _ if self.gathers() => r#"{"items":[]}"#,
            Some(Format::Csv | Format::Fixed) if records.every.is_some() => r#"{"items":[]}"#,
            Some(Format::Edifact | Format::X12 | Format::Idoc) => r#"{"segments":[]}"#,
            _ => "{}",
        })
    }

    /// Whether the type's own records are to be joined afterwards. A layout joins its lines itself.
    pub fn gathers(&self) -> bool {
        let records = &self.settings.records;
        self.layout.is_none() && (records.force_single || !records.new_record_on.is_empty())
    }

    /// Refuses what would change the records of another type, and so must not pass unheeded.
    pub(crate) fn check(&self, format: Format) -> Result<(), Invalid> {
        use Format::*;
        let records = &self.settings.records;
        let keys: [(bool, &str, &[Format]); 6] = [
            (self.layout.is_some(), "a layout", &[Csv, Fixed]),
            (records.each.is_some(), "--each", &[Csv, Fixed, Edifact, X12, Json, Xml]),
            (records.every.is_some(), "records.every", &[Csv, Fixed, Xml]),
            (records.until.is_some(), "records.until", &[Csv, Fixed]),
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
        if format == Xml && records.every.is_some() && records.each.is_none() {
            return Err("for xml, records.every needs records.each".into());
        }
        Ok(())
    }
}
