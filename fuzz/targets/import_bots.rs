#![no_main]

// The data is a grammar of Bots.
libfuzzer_sys::fuzz_target!(|data: &[u8]| recordmill_fuzz::import("850004010.py", data));
