#![no_main]

use recordmill_fuzz::reference::store::{Step, check};

libfuzzer_sys::fuzz_target!(|steps: Vec<(u8, u16, u8, Vec<u8>)>| {
    let step = |(kind, number, small, text): (u8, u16, u8, Vec<u8>)| match kind % 8 {
        0 => Step::Append(number.into(), small.into()),
        1 => Step::Read(number.into()),
        2 => Step::Fill(number.into()),
        3 => Step::Damage(number.into(), small),
        4 => Step::Truncate(number.into()),
        _ => Step::Push(number.into(), text, small.into()),
    };
    check(2000, 1, &steps.into_iter().map(step).collect::<Vec<_>>());
});
