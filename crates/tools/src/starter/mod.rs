//! Drafts a commented starter profile from a sample file.
//!
//! The draft always loads, and reads the sample. What is only a guess stands in comments, except
//! for the layout of a fixed-length file, without which the profile would be of no use.

mod layout;
mod tables;
mod toml_text;

use std::io;

use recordmill_core::Format;
use recordmill_engine::{Error, InputReport, Profile, Reader, Report};

use crate::escape_controls;
use layout::SampleRow;
use toml_text::quoted;

/// How many rows the guessed layout rests on.
const MAX_SAMPLE_ROWS: usize = 500;

/// The sample is empty, or of no known type.
#[derive(Debug, thiserror::Error)]
#[error("no profile can be made: {reason}")]
pub struct UnreadableSample {
    reason: String,
}

/// The first rows of a table that has no layout yet. Other inputs give no rows.
pub struct StarterSample {
    rows: Vec<SampleRow>,
}

impl StarterSample {
    /// Keeps the first rows, and then reads to the end so that the reader's report is complete.
    pub fn read(reader: &mut Reader) -> Result<Self, Error> {
        let mut rows = Vec::new();
        while rows.len() < MAX_SAMPLE_ROWS
            && let Some(entry) = reader.stream().next_entry()?
        {
            let is_table = entry.input.format.is_some_and(Format::is_table);
            if !is_table || entry.input.rules.has_layout() {
                break;
            }
            if let Ok(text) = entry.text
                && let Ok(json) = text.to_str()
                && let Ok(row) = serde_json::from_str(&json)
            {
                rows.push(row);
            }
        }
        reader.write_to(io::sink())?;
        Ok(Self { rows })
    }

    /// The TOML of a profile for files like the sample.
    ///
    /// `profile` is what the sample was read with, and `report` what that reading found.
    pub fn draft_profile(
        &self,
        profile: &Profile,
        report: &Report,
    ) -> Result<String, UnreadableSample> {
        let (input, format) = first_known_input(report)?;
        let file = escape_controls(&input.file);
        let mut toml = format!("# A profile for files like {file}. Use it with --profile.\n");
        if let Some(bundled) = input.profile.and_then(recordmill_formats::profile) {
            toml += bundled;
        } else {
            toml += &tables::input_table(input, format, &profile.settings);
            toml += &tables::records_table(input, format, &profile.settings);
        }
        if !report.codes.is_empty() {
            toml += "\n[diagnostics]\n";
            toml +=
                "# The sample has these faults. Each can be \"error\", \"warning\" or \"off\".\n";
            for code in report.codes.keys() {
                toml += &format!("# {} = \"warning\"\n", quoted(code));
            }
        }
        if self.rows.is_empty() {
            return Ok(toml);
        }
        if format == Format::Fixed {
            toml += &layout::fixed_layout(&self.rows);
        } else {
            toml += &layout::table_layout(&input.columns, &self.rows);
        }
        Ok(toml)
    }
}

fn first_known_input(report: &Report) -> Result<(&InputReport, Format), UnreadableSample> {
    for input in &report.inputs {
        if let Some(format) = input.format {
            return Ok((input, format));
        }
    }
    let reason = match report.diagnostics.first() {
        Some(diagnostic) => diagnostic.message.clone(),
        None => "the input is empty".into(),
    };
    Err(UnreadableSample { reason })
}
