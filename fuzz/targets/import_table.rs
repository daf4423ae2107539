#![no_main]

// The data is a table of fields, or a list of IDoc segments.
libfuzzer_sys::fuzz_target!(|data: &[u8]| recordmill_fuzz::import("fields.csv", data));
