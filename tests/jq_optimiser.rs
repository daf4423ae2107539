//! Generated mappings must give the same on the fast paths as on the general one.
//!
//! The reference is the program without any optimisation, on whole records. Against it stands an
//! ordinary run: inlined, with the evaluator's special cases, and on records of which reading has
//! left out what the mapping does not need.

use std::sync::Arc;
use std::time::Duration;

use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use proptest::sample::select;
use recordmill::Profile;
use recordmill_map::jq::{Optimisation, Program, ProgramOptions, RecordInput, Runner};
use recordmill_value::budget::Budget;
use serde_json::{Map, Value, json};

use crate::reference::read;
use crate::support::seeded;

/// In a form, `%1` and `%2` stand for further expressions.
const FORMS: &[&str] = &[
    "%1 | %2",
    "%1 | %2",
    "%1, %2",
    "%1 // %2",
    "%1 + %2",
    "%1 - %2",
    "%1 * %2",
    "%1 / %2",
    "%1 == %2",
    "%1 < %2",
    "%1 and %2",
    "%1 or %2",
    "%1?",
    "[%1]",
    "{a: %1, b: %2}",
    "{(%1 | tostring): %2, b: 1}",
    r#""<\(%1)>""#,
    "%1 as $x | %2 | [., $x]",
    "%1 as {a: $x} | [$x, %2]",
    "if %1 then %2 else . end",
    "select(%1) | %2",
    "try %1 catch type",
    "first(%1)",
    "[limit(2; %1)]",
    "[%1] | map(%2)",
    "[%1] | add",
    "[%1] | sort_by(%2)",
    "[%1] | group_by(%2)",
    "any(%1; %2)",
    "reduce %1 as $x (null; [., $x])",
    "foreach %1 as $x (0; . + 1; [., $x])",
    "def f: %1; [f, (%2 | f)]",
    "def f(g; $x): [g, $x]; f(%1; %2)",
    "def f($n): if $n < 1 then %1 else f($n - 1) end; f(2)",
    "label $out | %1 | if %2 then break $out else . end",
    ".a = %1",
    ".b |= %1",
    ".c += %1",
    "%1 |= %2",
    "del(%1)",
    "[path(%1)]",
    ".[%1]",
];

const COMMON_LEAVES: &[&str] = &[
    ".",
    "1",
    "2.50",
    "\"A\"",
    "null",
    "empty",
    "length",
    "keys",
    "tostring",
    "tonumber",
    "dec",
    "not",
    ".[]?",
    "to_entries",
    "tojson",
];

const ROW_LEAVES: &[&str] = &[
    ".a",
    ".a",
    ".b",
    ".b",
    ".c",
    ".a.b",
    ".b[0]",
    ".b[1:]",
    ".[\"c\"]",
    "{a, c}",
    "has(\"b\")",
    ".a == \"A\"",
    "(.b | dec)",
    "(.c | tonumber)",
    "(.a | ascii_downcase)",
    "del(.b)",
];

const SEGMENT_LEAVES: &[&str] = &[
    ".type",
    ".tag",
    ".LIN01",
    ".QTY01_2",
    ".segments[]",
    ".segments[1]",
    "(.segments | length)",
    "(.segments[] | select(.tag == \"QTY\") | .QTY01_2)",
    "seg(\"BGM\").BGM02",
    "seg(\"QTY\"; \"21\").QTY01_2",
    "seg(\"NAD\"; \"BY\")",
    "segs(\"QTY\")",
    "(segs(\"LIN\") | .LIN03_2)",
    "own_seg(\"DTM\").DTM01_2",
    "(seg(\"DTM\") | dtm)",
    "loops(\"LIN\")",
    "(loops(\"LIN\") | {line: .LIN01, quantity: seg(\"QTY\").QTY01_2})",
    "$envelope.UNB05",
];

fn program(leaves: &'static [&'static str]) -> impl Strategy<Value = String> {
    let leaf = prop_oneof![2 => select(leaves), 1 => select(COMMON_LEAVES)];
    leaf.prop_map(|leaf| format!("({leaf})")).prop_recursive(3, 10, 2, |inner| {
        (select(FORMS), inner.clone(), inner).prop_map(|(form, first, second)| {
            format!("({})", form.replace("%1", &first).replace("%2", &second))
        })
    })
}

fn json_records() -> impl Strategy<Value = String> {
    let scalars = json!(["A", "B", "é\"", "1.5", 1, 0, -2.25, null, true, false]);
    let value = select(scalars.as_array().unwrap().clone()).prop_recursive(2, 12, 3, |inner| {
        prop_oneof![
            vec(inner.clone(), 0..3).prop_map(Value::from),
            btree_map("[abc]", inner, 0..3).prop_map(|members| Map::from_iter(members).into()),
        ]
    });
    let line = btree_map("[abc]", value, 0..4).prop_map(|members| format!("{}\n", json!(members)));
    vec(line, 1..5).prop_map(|lines| lines.concat())
}

fn csv_table() -> impl Strategy<Value = String> {
    let cell = select(&["A", "B", "", "1", "0.5", "é", "\"x,\"\"y\"", "a\\b"][..]);
    let row = vec(cell, 4).prop_map(|cells| cells.join(",") + "\n");
    vec(row, 1..5).prop_map(|rows| format!("a,other,b,c\n{}", rows.concat()))
}

fn interchange() -> impl Strategy<Value = String> {
    let segments = [
        "DTM+137:20250314:102",
        "NAD+BY+1::9",
        "NAD+SU+2?+::9",
        "LIN+1++A:EN",
        "LIN+2++B:IN",
        "QTY+21:4",
        "QTY+12:1.5",
        "FTX+AAI+++a\"b",
    ];
    let message = vec(select(segments.to_vec()), 0..8).prop_map(|body| {
        let count = body.len() + 3;
        let body: String = body.iter().map(|segment| format!("{segment}'")).collect();
        format!("UNH+1+ORDERS:D:96A:UN'BGM+220+PO-1'{body}UNT+{count}+1'")
    });
    message.prop_map(|message| format!("UNB+UNOC:3+A+B+250314:0915+7'{message}UNZ+1+7'"))
}

/// The output, and the number of records on which the mapping fails.
fn map_by_general_path(code: &str, records: &str) -> (String, u64) {
    let options = ProgramOptions {
        tables: Default::default(),
        parameters: Vec::new(),
        max_depth: 100,
        optimisation: Optimisation::None,
    };
    let program = Program::compile("test", code, options).unwrap();
    let budget = Budget { time: Duration::from_secs(60), memory: 1 << 28, stop: Arc::default() };
    let mut runner = Runner::new(program.into(), budget);

    let mut output = String::new();
    let mut failures = 0;
    for json in records.lines() {
        let input = RecordInput { padded_json: json, json_len: json.len(), ..Default::default() };
        let mut lines = String::new();
        let outcome = runner.with_batch(|batch| {
            batch.run(&input, |value, _| {
                lines += &(value.to_json() + "\n");
                Ok::<_, ()>(())
            })
        });
        match outcome {
            Ok(_) => output += &lines,
            Err(_) => failures += 1,
        }
    }
    (output, failures)
}

fn both_paths_agree(code: &str, settings: &str, input: &str) -> Result<(), TestCaseError> {
    let profile = |more: &str| Profile::parse(&format!("{settings}\n{more}")).unwrap().threads(1);
    let whole = read(input.as_bytes(), &profile(""));
    let mapped = read(input.as_bytes(), &profile(&format!("map.jq = '''{code}'''")));
    prop_assert_eq!(
        (mapped.text, mapped.report.rejected - whole.report.rejected),
        map_by_general_path(code, &whole.text)
    );
    Ok(())
}

proptest! {
    #![proptest_config(seeded(600))]

    #[test]
    fn on_json(code in program(ROW_LEAVES), input in json_records()) {
        both_paths_agree(&code, "input.format = 'json'", &input)?;
    }

    #[test]
    fn on_csv(code in program(ROW_LEAVES), input in csv_table()) {
        both_paths_agree(&code, "input = { format = 'csv', header = true, delimiter = ',' }", &input)?;
    }

    #[test]
    fn on_edifact(code in program(SEGMENT_LEAVES), input in interchange()) {
        both_paths_agree(&code, "input.format = 'edifact'", &input)?;
    }
}
