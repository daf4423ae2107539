//! Mappings run `select(.key == "text")` by a shortcut. It must give what plain jq gives.

use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use proptest::sample::select;
use recordmill::Profile;
use serde_json::{Map, Value, json};

use crate::reference::read;
use crate::support::seeded;

/// Few keys and texts, so that tests often hold. Values of the wrong type make errors.
fn value() -> impl Strategy<Value = Value> {
    let scalar = select(vec![json!("A"), json!("A"), json!("B"), json!(1), json!(null)]);
    scalar.prop_recursive(3, 30, 4, |inner| {
        let object = btree_map("tag|list", inner.clone(), 0..3);
        prop_oneof![
            vec(inner, 0..4).prop_map(Value::from),
            object.prop_map(|members| members.into_iter().collect::<Map<_, _>>().into()),
        ]
    })
}

fn record() -> impl Strategy<Value = Value> {
    let segment = ("A|B", value()).prop_map(|(tag, list)| json!({"tag": tag, "list": list}));
    let list = vec(prop_oneof![6 => segment, 1 => value()], 0..4);
    ("A|B", list).prop_map(|(tag, list)| json!({"tag": tag, "list": list}))
}

/// A program in which `TEST` stands for the argument of each `select`.
fn program() -> impl Strategy<Value = String> {
    let leaves = vec![
        "select(TEST)",
        "select( TEST )",
        "select((TEST))",
        ".list[] | select(TEST)",
        ".list[]? | select(TEST)",
        ".list[] | select(TEST).tag",
        ".[] | select(TEST)",
        ".list[]",
        ".tag",
        ".",
    ];
    let forms = vec![
        "X | Y",
        "X, Y",
        "X // Y",
        "[X] + [Y]",
        "(X) as $x | Y",
        "{a: (X), b: [Y]}",
        "first(X) | Y",
        "limit(2; X)",
        "[X] | map(Y)",
        "any(X; Y)",
        "def f: X; f | Y",
        "def f(g): [g]; f(X)",
        "try (X) catch \"failed\"",
        "(X) |= 1",
        "(X | Y) = 1",
        "def f: X; f |= 1",
        "def f: X; (f | Y) += 1",
    ];
    select(leaves).prop_map(String::from).prop_recursive(3, 8, 2, move |inner| {
        (select(forms.clone()), inner.clone(), inner)
            .prop_map(|(form, x, y)| form.replace('X', &x).replace('Y', &y))
    })
}

proptest! {
    #![proptest_config(seeded(400))]

    #[test]
    fn the_shortcut_changes_no_result(program in program(), records in vec(record(), 1..5)) {
        let lines: String = records.iter().map(|record| format!("{record}\n")).collect();
        let run = |test: &str| {
            let code = program.replace("TEST", test);
            let profile = format!("input.format = 'json'\nmap.jq = '{code}'");
            let outcome = read(lines.as_bytes(), &Profile::parse(&profile).unwrap().threads(1));
            (outcome.text, outcome.report.rejected)
        };
        // The shortcut does not know a test with its sides swapped.
        prop_assert_eq!(run(r#".tag == "A""#), run(r#""A" == .tag"#));
    }
}
