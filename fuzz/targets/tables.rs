#![no_main]

use std::io;

use recordmill::{Input, Profile, Reader};

// The data is an input for all ready-made tables. Its first line is also the value of a column.
libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let value = String::from_utf8_lossy(data.split(|&byte| byte == b'\n').next().unwrap_or(data));
    let own = format!(
        "[[table]]\nname = 't'\ncolumns = ['a', 'b decimal', 'c date']\n\
         [[table.source]]\ndocuments = ['835', 'ubl', 'nacha']\neach = 'CLP'\n\
         values = {{ a = {value:?}, b = {value:?}, c = {value:?} }}"
    );
    // Most such values are refused, which is no fault.
    for profile in Profile::parse(&own).into_iter().chain([Profile::new().table("all")]) {
        if let Ok(mut reader) = Reader::new([Input::bytes("in", data)], &profile) {
            _ = reader.write_to(io::sink());
        }
    }
    _ = recordmill::validate([Input::bytes("in", data)], &Profile::new().schema("bundled"));
});
