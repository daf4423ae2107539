#![no_main]

use recordmill::Format;
use recordmill_fuzz::{reference::idoc, windows, with_one_of};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    match str::from_utf8(data) {
        Ok(text) => _ = idoc::check(text, &windows(data)),
        Err(_) => with_one_of(data, Format::Idoc, &["", "records.new_record_on = 'DOCNUM'"]),
    }
});
