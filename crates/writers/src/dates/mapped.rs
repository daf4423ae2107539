//! Finds the dates in a mapping's result. jq has no type for them, so they come as ISO 8601 text.

use recordmill_core::quoted;

use super::{DateRefusal, Dialect, format_date, x12};
use crate::error::Refusal;
use crate::options::{EnvelopeDefault, WriterOptions};
use crate::segments::Fields;

/// Every date or time in ISO 8601 has one of these bytes.
pub(crate) const ISO_SIGNS: [u8; 2] = *b"-:";

#[derive(Clone)]
pub(crate) struct MappedDates {
    defaults: Vec<EnvelopeDefault>,
    /// The dialect of a record that names no version.
    default_dialect: Dialect,
    dialect: Dialect,
}

impl MappedDates {
    /// Gives `None` without a mapping, since text that passes through stays as it was sent.
    pub fn new(dialect: Dialect, options: &WriterOptions<'_>) -> Option<Self> {
        if !options.is_mapped {
            return None;
        }
        let defaults = options.envelope_defaults();
        let version = defaults.iter().find(|default| default.name == b"GS08");
        let version = String::from_utf8_lossy(version.map_or(b"", |version| &version.value));
        let dialect = dialect.for_version(&version);
        Some(Self { defaults, default_dialect: dialect, dialect })
    }

    pub fn begin_record(&mut self) {
        self.dialect = self.default_dialect;
    }

    /// The index and the new text of each date among the fields of a segment or an envelope.
    #[inline]
    pub fn format(&mut self, fields: Fields<'_>) -> Result<Vec<(usize, String)>, Refusal> {
        let mut formatted = Vec::new();
        if let Some((_, version)) = fields.iter().find(|(key, _)| *key == b"GS08") {
            self.dialect = self.dialect.for_version(&String::from_utf8_lossy(version));
        }
        for (index, (key, value)) in fields.iter().enumerate() {
            if looks_like_iso(value)
                && let Some(text) = self.format_field(key, value, fields)?
            {
                formatted.push((index, text));
            }
        }
        Ok(formatted)
    }

    #[cold]
    fn format_field(
        &self,
        key: &[u8],
        value: &[u8],
        fields: Fields<'_>,
    ) -> Result<Option<String>, Refusal> {
        let key = String::from_utf8_lossy(key);
        if self.dialect == Dialect::Idoc && !is_named_like_sap_date(&key) {
            return Ok(None);
        }
        let sibling = |name: &str| {
            let defaults = self.defaults.iter().map(|field| (&field.name[..], &field.value[..]));
            let (_, text) =
                fields.iter().chain(defaults).find(|(key, _)| *key == name.as_bytes())?;
            Some(String::from_utf8_lossy(text).into_owned())
        };
        match format_date(&String::from_utf8_lossy(value), self.dialect, &key, &sibling) {
            Ok(text) => Ok(Some(text)),
            Err(DateRefusal::UnknownElement | DateRefusal::UnknownCode(_)) => Ok(None),
            // An IDoc's field only seems by its name to hold a date.
            Err(DateRefusal::NoDate) if self.dialect == Dialect::Idoc => Ok(None),
            Err(refusal) => Err(Refusal::value(format!("{} in {key} {refusal}", quoted(value)))),
        }
    }
}

/// Whether a segment of EDIFACT or X12 with this tag can hold a date.
#[inline]
pub(crate) fn may_hold_date(tag: &[u8]) -> bool {
    tag == b"HI" || !x12::date_elements(tag).is_empty()
}

#[inline]
fn looks_like_iso(value: &[u8]) -> bool {
    matches!(value, [_, _, _, _, b'-', _, _, b'-', _, _, ..] | [_, _, b':', _, _, ..])
}

/// Definitions give no types, but SAP's names do, as in `CREDAT`, `DATUM`, `CRETIM` and `UZEIT`.
fn is_named_like_sap_date(key: &str) -> bool {
    ["DAT", "TIM", "ZEIT"].iter().any(|part| key.contains(part))
}
