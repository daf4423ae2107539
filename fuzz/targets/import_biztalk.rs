#![no_main]

// The data is BizTalk's XML Schema.
libfuzzer_sys::fuzz_target!(|data: &[u8]| recordmill_fuzz::import("message.xsd", data));
