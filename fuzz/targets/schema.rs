#![no_main]

use recordmill::Profile;
use recordmill_fuzz::{reference, windows};

// The data is a copybook or the definitions of an IDoc, and then a file to read by it.
libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let (schema, input) =
        data.split_at(data.iter().position(|&byte| byte == 0).unwrap_or(data.len()));
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, schema).unwrap();
    // Most such schemas are refused, which is no fault.
    _ = reference::read_every_way(
        input.get(1..).unwrap_or(schema),
        &Profile::new().schema(file.path()),
        &windows(data),
    );
});
