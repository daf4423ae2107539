#![no_main]

use recordmill::Format;
use recordmill_fuzz::{reference::json, windows, with_one_of};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    with_one_of(data, Format::Json, &["records.each = 'orders'", "records.each = 'orders.lines'"]);
    if let Some(text) = recordmill_fuzz::text(data) {
        json::check(text, &windows(data));
    }
});
