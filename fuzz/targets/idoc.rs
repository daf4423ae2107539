#![no_main]

use recordmill::Format;
use recordmill_fuzz::{reference::idoc, windows, with_one_of};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    match recordmill_fuzz::text(data) {
        Some(text) => _ = idoc::check(text, &windows(data)),
        None => with_one_of(data, Format::Idoc, &["", "records.new_record_on = 'DOCNUM'"]),
    }
});
