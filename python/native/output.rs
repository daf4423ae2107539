//! The conversion behind `write`: its form, its options, and the JSON that its records travel as.

use std::collections::BTreeMap;
use std::path::PathBuf;

use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyIterator};
use recordmill::{Form, Format, Profile};
use recordmill_core::Charset;
use recordmill_core::column::ColumnType;
use recordmill_engine::transform::CompiledProfile;
use recordmill_settings::{Character, Label, List, Scalar, Write};
use recordmill_tools::overrides::{WriteOverrides, parse_delimiter};
use recordmill_writers::dates::Dialect;

use crate::errors::{ProfileError, engine_exception};
use crate::options::{Keywords, ReadKeywords};
use crate::run::{Run, RunBuilder};
use crate::to_json::JsonWriter;

const PIECE_LEN: usize = 256 << 10;

#[pyclass(module = "recordmill._native")]
pub struct Output {
    profile: Profile,
    json: JsonWriter,
    /// The dialect of a record that names no version.
    dialect: Option<Dialect>,
    records: u64,
    has_ended: bool,
    /// The bytes that the output must begin with.
    #[pyo3(get)]
    byte_order_mark: &'static [u8],
}

#[pymethods]
impl Output {
    /// `write` has the options that act on the output, and what `_writing.py` knows of it.
    #[new]
    fn new(options: ReadKeywords, write: Keywords<'_>) -> PyResult<Self> {
        let mut profile = choose_form(options.load_profile()?, &write)?;
        // The records reach the engine as JSON, whatever the profile reads.
        profile.settings.input.format = Some(Format::Json);
        profile.settings.input.command.clear();
        profile.settings.input.skip_rows = 0;

        let is_mapped = profile.settings.map.is_set();
        let settings = &mut profile.settings.write;
        set_options(settings, &write)?;
        let byte_order_mark = byte_order_mark(settings, &write)?;
        let mut dialect = dialect_of(settings);
        if let Some(envelope) = write.get("envelope")? {
            let mut json = JsonWriter::new(dialect);
            json.write(&envelope, || "envelope".into())?;
            let values: BTreeMap<String, Scalar> = serde_json::from_slice(json.out.as_bytes())
                .map_err(|_| {
                    ProfileError::new_err("`envelope` takes a dict of texts and numbers")
                })?;
            settings.envelope.extend(values);
            dialect = json.dialect;
        }
        if is_mapped {
            dialect = None;
        } else {
            describe_columns(settings, &write)?;
        }
        Ok(Self {
            profile,
            json: JsonWriter::new(dialect),
            dialect,
            records: 0,
            has_ended: false,
            byte_order_mark,
        })
    }

    /// `read` must give the pieces of `next_piece`.
    fn start(&self, py: Python<'_>, read: Py<PyAny>) -> PyResult<Run> {
        let mut builder = RunBuilder::new();
        let input = builder.text_input("records".into(), read);
        builder.start_conversion(
            py,
            vec![input],
            self.profile.clone(),
            CompiledProfile::for_conversion,
        )
    }

    /// More of one JSON array with a record a line, so that a fault's line is its record's number.
    fn next_piece<'py>(
        &mut self,
        mut records: Bound<'py, PyIterator>,
    ) -> PyResult<Bound<'py, PyBytes>> {
        self.json.out.clear();
        if self.records == 0 && !self.has_ended {
            self.json.out.byte(b'[');
        }
        while !self.has_ended && self.json.out.len() < PIECE_LEN {
            let Some(record) = records.next().transpose()? else {
                self.json.out.byte(b']');
                self.has_ended = true;
                break;
            };
            if self.records > 0 {
                self.json.out.raw(b",\n");
            }
            self.records += 1;
            self.json.dialect = self.dialect;
            self.json.write(&record, || format!("record {}", self.records))?;
        }
        Ok(PyBytes::new(records.py(), self.json.out.as_bytes()))
    }
}

fn choose_form(profile: Profile, write: &Keywords<'_>) -> PyResult<Profile> {
    let output: Option<PathBuf> = write.path("output")?;
    let overrides = WriteOverrides {
        to: write.parsed("to")?,
        layout: write.path("layout")?,
        output: output.clone(),
        chunk_size: None,
    };
    let profile = overrides.apply(profile).map_err(engine_exception)?;
    if profile.settings.write.to.is_none()
        && write.switch("is_path")? == Some(true)
        && let Some(extension) = output.as_ref().and_then(|path| path.extension())
    {
        let extension = extension.display();
        let message =
            format!("the extension .{extension} names no form; give `to`, such as to=\"x12\"");
        return Err(ProfileError::new_err(message));
    }
    Ok(profile)
}

/// An option that the form has no use for is refused, since its user expects some effect.
fn set_options(settings: &mut Write, write: &Keywords<'_>) -> PyResult<()> {
    use Form::{Csv, Edifact, Fixed, Idoc, IdocXml, Json, JsonLines, Parquet, X12, Xlsx};
    let form = settings.to.unwrap_or_default();
    let encoding: Option<Label> = write.parsed("encoding")?;
    let is_always_utf8 = matches!(form, Json | JsonLines | Parquet | Xlsx);
    let uses = [
        ("encoding", !is_always_utf8 || encoding.is_some_and(|label| label.0 == Charset::Utf8)),
        ("delimiter", form == Csv),
        ("header", matches!(form, Csv | Xlsx)),
        ("sheet", form == Xlsx),
        ("envelope", matches!(form, Edifact | X12 | Idoc | IdocXml)),
        ("schema", matches!(form, Edifact | X12 | Idoc | IdocXml)),
        ("layout", matches!(form, Csv | Fixed)),
    ];
    for (option, has_use) in uses {
        if !has_use && write.get(option)?.is_some() {
            let message =
                format!("`{option}` has no effect on {form}; leave it out, or give another `to`");
            return Err(ProfileError::new_err(message));
        }
    }
    let delimiter = write.parsed_with("delimiter", parse_delimiter)?;
    settings.encoding = encoding.or(settings.encoding);
    settings.delimiter = delimiter.map(|sign| Character(Some(sign))).or(settings.delimiter);
    settings.header = write.switch("header")?.or(settings.header);
    settings.sheet = write.text("sheet")?.or(settings.sheet.take());
    settings.schema = write.path("schema")?.or(settings.schema.take());
    Ok(())
}

/// Python's own codecs of these names write a mark, and Excel relies on that.
fn byte_order_mark(settings: &Write, write: &Keywords<'_>) -> PyResult<&'static [u8]> {
    let label = write.text("encoding")?.unwrap_or_default().to_lowercase().replace(['-', '_'], "");
    Ok(match label.as_str() {
        _ if matches!(settings.to, Some(Form::Parquet | Form::Xlsx)) => b"",
        "utf8sig" => b"\xEF\xBB\xBF",
        "utf16" => b"\xFF\xFE",
        _ => b"",
    })
}

fn dialect_of(settings: &Write) -> Option<Dialect> {
    let version = settings.envelope.get("GS08").map_or("", |version| &version.text);
    match settings.to? {
        Form::Edifact => Some(Dialect::Edifact),
        Form::X12 => Some(Dialect::X12.for_version(version)),
        Form::Idoc | Form::IdocXml => Some(Dialect::Idoc),
        _ => None,
    }
}

/// Takes what JSON cannot carry: the columns of a frame without rows, and the types of columns.
fn describe_columns(settings: &mut Write, write: &Keywords<'_>) -> PyResult<()> {
    if let Some(columns) = write.get("empty_columns")?
        && settings.columns.is_empty()
    {
        settings.columns = List(columns.extract()?);
    }
    let Some(types) = write.get("types")? else { return Ok(()) };
    for (name, written) in types.extract::<BTreeMap<String, String>>()? {
        let Ok(column_type) = written.parse::<ColumnType>() else { continue };
        let is_kept = match settings.to {
            Some(Form::Parquet) => true,
            Some(Form::Xlsx) => matches!(column_type, ColumnType::Date | ColumnType::Timestamp),
            _ => false,
        };
        if is_kept {
            settings.types.entry(name).or_insert(column_type);
        }
    }
    Ok(())
}
