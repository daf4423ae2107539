#![no_main]

use recordmill::Profile;
use recordmill_fuzz::reference::forks;

const PROFILES: &[&str] =
    &["", "records.every = 2", "input.format = 'csv'", "input.format = 'fixed'"];

// Forks need a file of several windows, so the end of the data is repeated.
libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let tail = &data[data.len() * (data.len() % 3) / 3..];
    let file = [data, &tail.repeat(4)].concat();
    let profile = Profile::parse(PROFILES[data.len() % PROFILES.len()]).unwrap();
    // A profile that does not fit the type is no fault.
    _ = forks::check(&file, &profile, &[40 + data.len() % 300]);
});
