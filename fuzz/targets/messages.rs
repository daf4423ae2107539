#![no_main]

use recordmill::Format;
use recordmill_fuzz::with_one_of;

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    with_one_of(data, Format::CargoImp, &[""]);
    with_one_of(data, Format::Bwa, &["", "records.force_single = true"]);
    with_one_of(data, Format::Csv, &[include_str!("../../formats/profiles/bai2.toml")]);
    with_one_of(data, Format::Fixed, &[include_str!("../../formats/profiles/nacha.toml")]);
});
