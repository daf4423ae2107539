#![no_main]

use recordmill::Format;
use recordmill_fuzz::{reference::table, windows, with_one_of};

const PROFILES: &[&str] = &[
    include_str!("../../examples/stock.toml"),
    concat!("records.each = 'item'\n", include_str!("../../examples/stock.toml")),
    "input = { record_length = 7, widths = 'bytes' }",
];

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    with_one_of(data, Format::Fixed, PROFILES);
    if let Some(text) = recordmill_fuzz::text(data) {
        table::check_fixed(text, &[1, 6, 64, 3], &windows(data));
    }
});
