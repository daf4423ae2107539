//! Reads what a stylesheet or a user's program has written as a record.

use recordmill_core::Format;

use super::compiled::CompiledProfile;
use crate::input::Input;
use crate::profile::Profile;
use crate::read::RecordStream;

/// Returns the record's JSON text, if `output` is exactly one XML document or one JSON value.
pub fn parse_program_output(output: &[u8], compiled: &CompiledProfile) -> Option<Vec<u8>> {
    let (format, text) = if starts_like_xml(output) {
        (Format::Xml, output.to_vec())
    } else {
        // Inside a list, an array stays one record.
        (Format::Json, [b"[", output, b"]"].concat())
    };
    // The window just holds the text, so that no large buffer is made for each result.
    let mut profile = Profile::new().format(format).threads(1).window_size(output.len() + 3);
    profile.settings.input.arrays = compiled.rules.settings.input.arrays.clone();

    let mut stream = RecordStream::of_one(Input::bytes("result", text), &profile).ok()?;
    let mut json = Vec::new();
    stream.write_lines(&mut json).ok()?;
    let report = stream.report();
    if !report.succeeded() || report.records != 1 {
        return None;
    }
    // The line feed is no part of the record.
    json.pop();
    Some(json)
}

pub(super) fn starts_like_xml(text: &[u8]) -> bool {
    text.trim_ascii_start().starts_with(b"<")
}
