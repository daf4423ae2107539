//! The samples, cut and garbled at random. Nothing may panic, hang, or depend on the reads.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use recordmill::Profile;

use crate::reference::{read, read_every_way};
use crate::support::{project, seeded};

const SAMPLES: &[(&str, &str)] = &[
    ("examples/orders.edi", ""),
    ("examples/orders.edi", "records.each = 'interchange'"),
    ("examples/orders.edi", "records.new_record_on = 'BGM02'"),
    ("tests/samples/package.edi", ""),
    ("tests/samples/package.edi", "records.each = 'group'"),
    ("tests/samples/claims.x12", "records.first_only = true"),
    ("tests/samples/claims.x12", "records.each = 'message'"),
    ("tests/samples/parcels.idoc", ""),
    ("tests/samples/parcels.xml", ""),
    ("tests/samples/orders.xml", ""),
    ("tests/samples/orders.xml", "records.each = 'order'"),
    ("tests/samples/orders.xml", "records = { each = 'order', every = 2 }"),
    ("tests/samples/entities.xml", "records.each = 'order'"),
    ("tests/samples/orders.json", ""),
    ("tests/samples/orders.json", "records.each = 'orders'"),
    ("tests/samples/orders.json", "records.each = 'orders.lines'"),
    ("tests/samples/events.jsonl", ""),
    ("tests/samples/events.jsonl", "records.each = 'tags'"),
    ("tests/samples/prices.csv", ""),
    ("tests/samples/prices.csv", "records.new_record_on = 'sku'"),
    ("tests/samples/prices.csv", "records.every = 2"),
    ("examples/stock.txt", include_str!("../examples/stock.toml")),
    (
        "examples/stock.txt",
        concat!("records.each = 'item'\n", include_str!("../examples/stock.toml")),
    ),
    ("examples/stock.txt", "input = { record_length = 7, widths = 'bytes' }"),
];

#[derive(Clone, Debug)]
enum Damage {
    Cut(Index),
    Remove(Index, usize),
    Insert(Index, u8),
    Copy(Index, usize, Index),
    Double,
}

impl Damage {
    fn any() -> impl Strategy<Value = Self> {
        let byte = select(&b"\"'<>&?+*~:;,{}[]\\\r\n \x00\x1A\xC3\xFF0"[..]);
        prop_oneof![
            any::<Index>().prop_map(Self::Cut),
            (any::<Index>(), 1..30usize).prop_map(|(at, len)| Self::Remove(at, len)),
            any::<Index>().prop_map(|at| Self::Remove(at, 1)),
            (any::<Index>(), byte).prop_map(|(at, byte)| Self::Insert(at, byte)),
            (any::<Index>(), 1..120usize, any::<Index>())
                .prop_map(|(from, len, to)| Self::Copy(from, len, to)),
            Just(Self::Double),
        ]
    }

    fn apply(&self, bytes: &mut Vec<u8>) {
        let size = bytes.len();
        let span = |at: &Index, len: usize| at.index(size + 1)..size.min(at.index(size + 1) + len);
        match self {
            Self::Cut(at) => bytes.truncate(at.index(size + 1)),
            Self::Remove(at, len) => _ = bytes.drain(span(at, *len)),
            Self::Insert(at, byte) => bytes.insert(at.index(size + 1), *byte),
            Self::Copy(from, len, to) => {
                let copy = bytes[span(from, *len)].to_vec();
                bytes.splice(span(to, 0), copy);
            }
            Self::Double => bytes.extend_from_within(..),
        }
    }
}

proptest! {
    #![proptest_config(seeded(1500))]

    #[test]
    fn damage_is_read_the_same_every_way(
        (path, profile) in select(SAMPLES),
        damages in vec(Damage::any(), 0..4),
        (keep, window) in (any::<bool>(), 1..200usize),
    ) {
        let profile = Profile::parse(profile).unwrap().keep_envelopes(keep);
        let windows = [window % 7 + 1, window];
        let sound = std::fs::read(project(path)).unwrap();
        let mut damaged = sound.clone();
        for damage in &damages {
            damage.apply(&mut damaged);
        }
        // Damage can make a file look like a type that the profile does not fit.
        if read_every_way(&damaged, &profile, &windows).is_err() {
            let format = read(&sound, &profile).report.format.unwrap();
            read_every_way(&damaged, &profile.format(format), &windows).unwrap();
        }
    }
}

/// These types show their own end, so a file that lost it never passes for whole.
#[test]
fn a_file_cut_anywhere_fails_and_gives_only_whole_records() {
    let shows_its_end =
        |path: &str| [".edi", ".x12", ".xml", ".json"].iter().any(|end| path.ends_with(end));
    for &(path, profile) in
        SAMPLES.iter().filter(|(path, profile)| shows_its_end(path) && !profile.contains("every"))
    {
        let (bytes, profile) =
            (std::fs::read(project(path)).unwrap(), Profile::parse(profile).unwrap());
        let whole = read(&bytes, &profile);
        let profile = profile.format(whole.report.format.unwrap());
        // EDI may lack its very last terminator.
        let last = bytes.trim_ascii_end().len()
            - if path.ends_with(".xml") || path.ends_with(".json") { 0 } else { 1 };
        for len in 1..last {
            let cut = read(&bytes[..len], &profile);
            assert!(!cut.report.succeeded(), "{path} cut at {len}");
            assert!(whole.text.starts_with(&cut.text), "{path} cut at {len}: {}", cut.text);
        }
    }
}
