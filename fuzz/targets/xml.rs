#![no_main]

use recordmill::Format;
use recordmill_fuzz::{reference::xml, windows, with_one_of};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    with_one_of(
        data,
        Format::Xml,
        &["records.each = 'order'", "records = { each = 'order', every = 2 }"],
    );
    if let Some(text) = recordmill_fuzz::text(data) {
        xml::check(text, [None, Some("order")][data.len() % 2], &windows(data));
    }
});
