#![no_main]

use recordmill::Profile;
use recordmill_fuzz::{reference::read_every_way, windows};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    // Data of no known type is refused, which is no fault.
    _ = read_every_way(data, &Profile::new(), &windows(data));
});
