#![no_main]

use recordmill::Profile;
use recordmill_fuzz::reference::try_read;

libfuzzer_sys::fuzz_target!(|text: &str| {
    // A profile may name files, programs and servers, which a fuzzer must not choose.
    let reaches_out = ["swap_dir", "schema", "command", "url", "file", "state", "\\"];
    let Ok(profile) = Profile::parse(text) else { return };
    if !reaches_out.iter().any(|key| text.contains(key)) {
        let _ = try_read(include_bytes!("../../examples/stock.txt"), &profile.threads(1));
    }
});
