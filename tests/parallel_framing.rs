//! Forks frame most of a large file, and their wrong guesses change nothing.

use proptest::prelude::*;
use recordmill::Profile;

use crate::reference::{forks, read};
use crate::support::{orders, project, seeded, table};

const WINDOWS: [usize; 2] = [1500, 6000];

#[track_caller]
fn forked_share(input: impl AsRef<[u8]>, profile: &Profile) -> f64 {
    forks::check(input.as_ref(), profile, &WINDOWS).unwrap()
}

fn example(name: &str) -> String {
    std::fs::read_to_string(project("examples").join(name)).unwrap()
}

fn stock_profile() -> Profile {
    Profile::load(project("examples/stock.toml")).unwrap()
}

/// An interchange of `groups` groups. `body` gives the segments of each message, and their count.
fn x12(groups: usize, messages: usize, body: impl Fn(usize) -> (String, usize)) -> String {
    let mut text = String::from(
        "ISA*00*          *00*          *ZZ*NORTH          *ZZ*SOUTH          *250314*0930*^*00501*000000311*0*P*:~",
    );
    for group in 1..=groups {
        text += &format!("GS*PO*NORTH*SOUTH*20250314*0930*{group}*X*005010~");
        for number in 1..=messages {
            let (segments, count) = body(number);
            text += &format!("ST*850*{number:04}~{segments}SE*{}*{number:04}~", count + 2);
        }
        text += &format!("GE*{messages}*{group}~");
    }
    text + &format!("IEA*{groups}*000000311~")
}

fn purchase(number: usize) -> (String, usize) {
    (format!("BEG*00*SA*PO{number}**20250314~N1*ST*0001~PO1*1*{number}*EA~"), 3)
}

fn samples() -> Vec<(String, Profile)> {
    let interchanges: String = (1..400).map(|reference| orders(reference, 2, 3)).collect();
    let accented = orders(1, 1500, 2).replace("PO1-7", "PO1-é").replace("UNOC", "UNOY");
    vec![
        (orders(1, 1500, 2), Profile::new()),
        (interchanges, Profile::new()),
        (accented, Profile::new()),
        (
            x12(1, 2000, purchase).replace("*850*", "*850*A").replace("SE*5*", "SE*5*A"),
            Profile::new(),
        ),
        (x12(40, 50, purchase).replace('~', "~\r\n"), Profile::new()),
        (table(12_000), Profile::new()),
        (table(12_000).replace('\n', "\r\n"), Profile::new()),
        (example("stock.txt").repeat(600), stock_profile()),
        (example("idoc-to-invoic/inputs/invoice.idoc").repeat(100), Profile::new()),
    ]
}

#[test]
fn forks_frame_most_of_each_type() {
    for (input, profile) in samples() {
        let share = forked_share(&input, &profile);
        assert!(share > 0.7, "{share} of {}", &input[..200]);
    }
}

#[test]
fn records_of_several_rows_are_cut_as_by_one_thread() {
    for keys in
        ["records.every = 7", "records.new_record_on = 'number'", "records.force_single = true"]
    {
        forks::check(table(6000).as_bytes(), &Profile::parse(keys).unwrap(), &WINDOWS).unwrap();
    }
}

#[test]
fn a_quoted_line_break_ends_no_row() {
    let row = |number: usize| match number % 400 {
        0 => format!("{number},\"{}\"\n", "1,a\n\"\"2\"\",b\n".repeat(300)),
        1..=40 => format!("{number},\"two\nlines\"\n"),
        _ => format!("{number},plain\n"),
    };
    let input = format!("id,note\n{}", (1..8000).map(row).collect::<String>());
    assert!(forked_share(input, &Profile::new()) > 0.0);
}

#[test]
fn a_payload_that_looks_like_messages_stays_a_payload() {
    let payload = x12(1, 60, purchase);
    let body = |number: usize| match number % 300 {
        0 => (format!("BIN*{}*{payload}~", payload.len()), 1),
        _ => purchase(number),
    };
    assert!(forked_share(x12(1, 2000, body), &Profile::new()) > 0.0);
}

#[test]
fn delimiters_may_change_in_the_middle_of_a_file() {
    let interchange = |reference: usize| match reference % 3 {
        0 => orders(reference, 90, 2).replace('+', "*").replace('\'', "~"),
        1 => orders(reference, 90, 2).replace("UNA:+.? '", ""),
        _ => orders(reference, 90, 2),
    };
    let input: String = (2..20).map(interchange).collect();
    assert!(forked_share(input, &Profile::new()) > 0.5);
}

#[test]
fn counts_and_references_are_checked_across_stretches() {
    let input = x12(3, 700, purchase);
    let profile = recordmill_engine::validation::strict(&Profile::new().schema("bundled"));
    let codes = |input: &str| read(input.as_bytes(), &profile).report.codes;
    for (right, wrong) in [
        ("GE*700*2~", "GE*701*2~"),
        ("IEA*3*", "IEA*2*"),
        ("*0650~", "*0003~"),
        ("*0930*3*X", "*0930*1*X"),
        ("GE*700*1~", ""),
    ] {
        let changed = input.replace(right, wrong);
        assert_ne!(codes(&changed), codes(&input), "{wrong}");
        assert!(forked_share(changed, &profile) > 0.5, "{wrong}");
    }
}

proptest! {
    #![proptest_config(seeded(60))]

    #[test]
    fn damage_anywhere_is_met_as_by_one_thread(
        sample in any::<prop::sample::Index>(),
        edits in prop::collection::vec((0..30_000usize, 0..30_000usize, 0..150usize, any::<bool>()), 1..12),
        window in 300..3000usize,
    ) {
        let (input, profile) = sample.get(&samples()).clone();
        let mut input = input.into_bytes();
        input.truncate(40_000);
        for (at, from, len, is_removal) in edits {
            let piece = if is_removal { Vec::new() } else { input[from..from + len].to_vec() };
            input.splice(at..at + if is_removal { len } else { 0 }, piece);
        }
        // The damage may leave a file of another type, which the profile does not fit.
        _ = forks::check(&input, &profile, &[window]);
    }
}
