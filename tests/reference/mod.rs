//! Checks that hold for any bytes at all. The property tests and the fuzz targets both use them.

pub mod edi;
pub mod forks;
pub mod idoc;
pub mod json;
pub mod store;
pub mod table;
pub mod xml;

use recordmill::{Error, Input, Profile, Reader, Report};
use serde_json::Value;

pub struct Outcome {
    pub text: String,
    pub report: Report,
}

impl Outcome {
    pub fn records(&self) -> Vec<Value> {
        self.text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    pub fn is_clean(&self) -> bool {
        self.report.succeeded() && self.report.warnings == 0
    }
}

pub fn try_read(input: &[u8], profile: &Profile) -> Result<Outcome, Error> {
    let (mut reader, mut text) =
        (Reader::new([Input::bytes("input", input)], profile)?, Vec::new());
    reader.write_to(&mut text)?;
    Ok(Outcome { text: String::from_utf8(text).unwrap(), report: reader.report() })
}

pub fn read(input: &[u8], profile: &Profile) -> Outcome {
    try_read(input, profile).unwrap()
}

/// Checks that the records are JSON, that each loss is told, and that neither the size of a read,
/// nor threads, nor swapping changes anything. It fails if the profile does not fit the type.
pub fn read_every_way(
    input: &[u8],
    profile: &Profile,
    windows: &[usize],
) -> Result<Outcome, Error> {
    let plain = try_read(input, &profile.clone().threads(1))?;
    for line in plain.text.lines() {
        let parsed = serde_json::from_str::<serde::de::IgnoredAny>(line);
        assert!(parsed.is_ok(), "not JSON: {line}");
    }
    assert_eq!(plain.text.lines().count() as u64, plain.report.records);
    assert!(plain.report.succeeded() || plain.report.errors > 0, "a loss has no error");
    for (index, &window) in windows.iter().enumerate() {
        let profile = profile.clone().window_size(window);
        let other = read(
            input,
            &if index % 2 == 0 { profile.threads(1).memory(0) } else { profile.threads(3) },
        );
        assert_eq!(other.text, plain.text, "windows of {window}");
        assert_eq!(essence(&other.report), essence(&plain.report), "windows of {window}");
    }
    Ok(plain)
}

/// The wording of a fault may show more or less of the text after it.
fn essence(report: &Report) -> String {
    let places: Vec<_> =
        report.diagnostics.iter().map(|one| (one.code, one.byte, one.line)).collect();
    let Report { rejected, counts, codes, types, left_out, skipped, incomplete, .. } = report;
    let places = Some(places).filter(|_| codes.values().all(|&count| count < 100));
    format!("{:?}", (rejected, counts, codes, types, left_out, skipped, incomplete, places))
}
