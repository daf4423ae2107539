//! The store, against its model and through the library.

use proptest::collection::vec;
use proptest::prelude::*;
use recordmill::{ErrorKind, Input, Profile, Reader, Store};

use crate::reference::read;
use crate::reference::store::{Step, check};
use crate::support::{seeded, table};

fn sound_step() -> impl Strategy<Value = Step> {
    let text = prop_oneof![
        vec(any::<u8>(), 0..3000),
        "(\"[a-c]{1,9}\":\"[0-9]{0,20}\",){0,90}".prop_map(String::into_bytes)
    ];
    prop_oneof![
        4 => (0..3usize, text, prop_oneof![1..3usize, 50..400usize])
            .prop_map(|(index, text, times)| Step::Push(index, text, times)),
        1 => (0..3usize, 0..3usize).prop_map(|(to, from)| Step::Append(to, from)),
        1 => any::<usize>().prop_map(Step::Read),
    ]
}

fn any_step() -> impl Strategy<Value = Step> {
    prop_oneof![
        20 => sound_step(),
        1 => (0..20_000usize).prop_map(Step::Fill),
        1 => (any::<usize>(), 1..=255u8).prop_map(|(at, bits)| Step::Damage(at, bits)),
        1 => any::<usize>().prop_map(Step::Truncate),
    ]
}

proptest! {
    #![proptest_config(seeded(80))]

    #[test]
    fn text_comes_back_whole(
        budget in prop_oneof![Just(0), 0..3_000_000usize], threads in 1..4usize,
        steps in vec(sound_step(), 0..25),
    ) {
        prop_assert_eq!(check(budget, threads, &steps), 0);
    }

    #[test]
    fn a_faulty_disk_never_gives_wrong_or_short_text(
        budget in 0..300_000usize, threads in 1..4usize, steps in vec(any_step(), 0..25),
    ) {
        check(budget, threads, &steps);
    }
}

#[test]
fn damage_to_any_byte_of_a_block_is_noticed() {
    let push = Step::Push(0, b"\"a\":\"0123456789\",".into(), 9);
    for at in 0..150 {
        assert!(check(0, 1, &[push.clone(), Step::Damage(at, 1)]) > 0, "byte {at}");
    }
    assert!(check(0, 1, &[Step::Fill(30), push]) > 0);
}

fn filled(text: &str, profile: &Profile) -> Result<Store, recordmill::Error> {
    let mut store = Store::new(profile);
    store.fill(&mut Reader::new([Input::bytes("rows.csv", text)], &Profile::new())?)?;
    Ok(store)
}

#[test]
fn a_store_is_read_again_and_by_number_wherever_its_records_are() {
    let text = table(30_000);
    let expected = read(text.as_bytes(), &Profile::new()).text;
    let expected: Vec<_> = expected.lines().collect();
    for memory in [0, 500_000, 100 << 20] {
        let store = filled(&text, &Profile::new().memory(memory)).unwrap();
        assert_eq!((store.len(), store.swapped_bytes() > 0), (30_000, memory < 1 << 20));
        for _ in 0..2 {
            let found = store.iter().map(|record| record.unwrap().json().unwrap().into_owned());
            assert!(found.eq(expected.iter().copied()));
        }
        for index in (0..200).map(|step| step * 7919 % 30_000) {
            let record = store.get(index as u64).unwrap().unwrap();
            assert_eq!((&*record.json().unwrap(), record.file()), (expected[index], "rows.csv"));
            assert!(text[record.byte() as usize..].starts_with(&format!("{index},")));
        }
        assert!(store.get(30_000).unwrap().is_none());
    }
}

#[test]
fn a_store_that_cannot_swap_says_so() {
    let error = filled(&table(30_000), &Profile::new().memory(0).swap_dir("no/such/folder"));
    assert_eq!(error.unwrap_err().kind(), ErrorKind::Swap);
}
