#![no_main]

use recordmill::Format;
use recordmill_fuzz::edi;

libfuzzer_sys::fuzz_target!(|data: &[u8]| edi(data, Format::Edifact));
