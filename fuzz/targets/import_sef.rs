#![no_main]

// The data is a guide in SEF.
libfuzzer_sys::fuzz_target!(|data: &[u8]| recordmill_fuzz::import("guide.sef", data));
