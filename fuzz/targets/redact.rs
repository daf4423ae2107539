#![no_main]

use std::io::Read;

use recordmill::{Input, Profile};
use recordmill_tools::redact::{RedactOptions, WantedFault, redact};

/// It has the form of no code, count or name, so it must never survive.
const MARK: &[u8] = b"Qzx40713Wvk";

// The data is a file, with a mark at a place that its length picks.
libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let (before, after) = data.split_at(data.len() * (data.len() % 13) / 13);
    let file = [before, b" ", MARK, b" ", after].concat();
    let shrink = data.len().is_multiple_of(17).then_some(WantedFault::First);
    let options = RedactOptions { shrink, ..RedactOptions::default() };
    let profile = Profile::new().threads(1);
    // A binary file is refused, which is no fault.
    let Ok(mut redaction) = redact(Input::bytes("in", file), &profile, &options) else { return };
    let mut result = Vec::new();
    redaction.file.read_to_end(&mut result).unwrap();
    assert!(!result.windows(MARK.len()).any(|window| window == MARK));
});
