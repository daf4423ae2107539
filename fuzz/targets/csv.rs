#![no_main]

use recordmill::Format;
use recordmill_fuzz::{reference::table, windows, with_one_of};

const PROFILES: &[&str] = &[
    "",
    "records.new_record_on = 'sku'",
    "records = { every = 2, until = '^K' }",
    "input.header = true
     [[node]]
     name = 'row'
     fields = ['sku', { name = 'price', type = 'decimal' }]",
];

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    with_one_of(data, Format::Csv, PROFILES);
    if let Some(text) = recordmill_fuzz::text(data) {
        table::check_csv(text, b";,"[data.len() % 2], &windows(data));
    }
});
