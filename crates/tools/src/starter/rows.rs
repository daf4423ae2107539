//! Reads the rows of tables that have no layout yet, and finds whether the first is a header.

use std::collections::BTreeMap;

use recordmill_core::Format;
use recordmill_engine::{Error, InputReport, Profile, Report};
use serde_json::value::RawValue;

use super::layout::{LineSample, SampleLine, SampledFile};
use super::sample::Sample;

/// One row, with the JSON of each cell under its column's name.
type Row = BTreeMap<String, Box<RawValue>>;

/// Whether the row that was taken for a header is one. `report` is of that reading.
pub fn has_header(input: &InputReport, report: &Report) -> bool {
    let is_name = |name: &String| {
        let is_year = name.parse::<u32>().is_ok_and(|year| (1900..2100).contains(&year));
        is_year
            || name.contains(char::is_alphabetic)
            || !name.contains(|sign: char| sign.is_ascii_digit())
    };
    let values = input.columns.iter().filter(|name| !is_name(name)).count();
    // A report's header may have a few periods for names, such as 2024-01, but then each row fits it.
    let are_all_alike = report.codes.is_empty() && values * 4 < input.columns.len();
    !input.columns.is_empty() && (values == 0 || are_all_alike) && report.rejected <= report.records
}

/// The cells under these names, or else all of each row. `input` is what a reading with `profile` has found.
pub fn read_lines(
    samples: &[Sample<'_>],
    profile: &Profile,
    input: &InputReport,
    header: &[String],
) -> Result<LineSample, Error> {
    let is_fixed_length = input.format == Some(Format::Fixed);
    let mut all = LineSample::default();
    for sample in samples {
        let mut lines = Vec::new();
        let reading = sample
            .read(profile, &mut |json| lines.extend(line_of(json, header, is_fixed_length)))?;
        let start = all.lines.len();
        let gap = if reading.is_whole { None } else { Some(start + lines.len()) };
        if gap.is_some() && header.is_empty() {
            let profile = tail_profile(profile, input)?;
            sample.read_tail(&profile, &mut |json| {
                lines.extend(line_of(json, header, is_fixed_length))
            })?;
        }
        all.lines.extend(lines);
        all.files.push(SampledFile { lines: start..all.lines.len(), gap });
    }
    Ok(all)
}

fn tail_profile(profile: &Profile, input: &InputReport) -> Result<Profile, Error> {
    let mut profile = profile.clone().skip_rows(0);
    profile.settings.input.format = input.format;
    if let Some(delimiter) = input.delimiters.get("cell").and_then(|text| text.parse().ok()) {
        profile = profile.delimiter(delimiter);
    }
    match input.encoding {
        Some(encoding) => profile.encoding(encoding),
        None => Ok(profile),
    }
}

fn line_of(json: &str, header: &[String], is_fixed_length: bool) -> Option<SampleLine> {
    let row: Row = serde_json::from_str(json).ok()?;
    Some(if is_fixed_length {
        // Without a layout, a fixed-length line is one field of this name.
        SampleLine::Text(cell(&row, "data"))
    } else if header.is_empty() {
        SampleLine::Cells((1..=row.len()).map(|number| cell(&row, &format!("c{number}"))).collect())
    } else {
        SampleLine::Cells(header.iter().map(|name| cell(&row, name)).collect())
    })
}

/// A null is empty, and a number keeps its digits.
fn cell(row: &Row, column: &str) -> Vec<char> {
    let json = row.get(column).map_or("null", |value| value.get());
    match serde_json::from_str::<Option<String>>(json) {
        Ok(text) => text.unwrap_or_default().chars().collect(),
        Err(_) => json.chars().collect(),
    }
}
