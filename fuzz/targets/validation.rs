#![no_main]

use recordmill_fuzz::reference::edi::check_validation;

// The fast paths need messages that they have met before, so the data comes twice.
libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    if data.starts_with(b"UN") || data.starts_with(b"ISA") {
        check_validation(&data.repeat(2), "bundled".as_ref());
    }
});
