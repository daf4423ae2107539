//! Reading what was written gives the records back.

use std::collections::HashSet;

use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use recordmill::{Form, Profile};
use serde_json::{Map, Value, json};

use crate::reference::read;
use crate::support::{Ran, Scratch, orders, project, provided, seeded, table};

fn write(records: &[Value], profile: &Profile) -> Vec<u8> {
    let lines: String = records.iter().map(|record| format!("{record}\n")).collect();
    let (mut reader, mut out) = (
        recordmill::Reader::new([recordmill::Input::bytes("in.jsonl", lines)], profile).unwrap(),
        Vec::new(),
    );
    reader.write_to(&mut out).unwrap();
    assert!(reader.report().succeeded(), "{:?}", reader.report().diagnostics);
    out
}

fn trip(records: &[Value], form: Form, writing: &str, reading: &str) -> Vec<Value> {
    let written = write(records, &Profile::parse(writing).unwrap().to(form));
    let outcome = read(&written, &Profile::parse(reading).unwrap());
    assert!(outcome.is_clean(), "{:?}", outcome.report.diagnostics);
    outcome.records()
}

fn segments(tag: &'static str, text: &'static str) -> impl Strategy<Value = Vec<Value>> {
    let segment =
        btree_map((1..20usize, 1..3usize, 1..12usize), text, 0..5).prop_map(move |values| {
            let key = |(element, repetition, component)| {
                let suffix = |start: &str, number: usize| {
                    if number > 1 { format!("{start}{number}") } else { String::new() }
                };
                format!("{tag}{element:02}{}{}", suffix("_r", repetition), suffix("_", component))
            };
            values
                .into_iter()
                .map(|(position, text)| (key(position), text.into()))
                .chain([("tag".into(), tag.into())])
                .collect::<Map<_, _>>()
                .into()
        });
    vec(segment, 0..5)
}

fn bodies(records: &[Value]) -> Vec<Vec<Value>> {
    records
        .iter()
        .map(|record| record["segments"].as_array().unwrap())
        .map(|all| all[1..all.len() - 1].to_vec())
        .collect()
}

fn element() -> impl Strategy<Value = Value> {
    let text = "[a-z<&\"'é]([ \n\r\t>]?[a-z\\]])?".prop_map(Value::from);
    prop_oneof![Just(Value::Null), text.clone()].prop_recursive(3, 20, 3, move |inner| {
        let child = prop_oneof![inner.clone(), vec(inner, 2..4).prop_map(Value::from)];
        (btree_map("@[a-c]", text.clone(), 0..2), btree_map("[a-cé]", child, 1..3)).prop_map(
            |(attributes, children)| {
                children.into_iter().chain(attributes).collect::<Map<_, _>>().into()
            },
        )
    })
}

fn idoc_segment() -> impl Strategy<Value = Value> {
    "[a-zé<][a-z &]{0,8}[a-z]"
        .prop_map(|data| json!({"tag": "Z1LEAF", "data": data}))
        .prop_recursive(3, 12, 3, |inner| {
            vec(inner, 1..3).prop_map(|below| json!({"tag": "Z1NODE", "segments": below}))
        })
}

proptest! {
    #![proptest_config(seeded(100))]

    #[test]
    fn edifact(messages in vec(segments("FTX", "[ a-z+:'?*\"éł中]{1,6}"), 1..4), set in "UNO[ACDW]") {
        let envelope = json!({"UNB01": set, "UNB01_2": "4", "UNB02": "A?", "UNB03": "B", "UNB05": "1'"});
        let records: Vec<_> = messages.iter().map(|body| json!({"type": "X", "envelope": envelope, "segments": [{"tag": "UNH", "UNH02": "X", "UNH02_2": "D", "UNH02_3": "96A"}, body]})).collect();
        prop_assert_eq!(bodies(&trip(&records, Form::Edifact, "", "")), messages);
    }

    #[test]
    fn x12(messages in vec(segments("N1", "[a-z+:'?\"é]{1,6}"), 1..4)) {
        let envelope = json!({"ISA06": "A", "ISA08": "B", "ISA12": "00501", "ISA13": "5", "GS06": "5"});
        let records: Vec<_> = messages.iter().map(|body| json!({"type": "850", "envelope": envelope, "segments": [{"tag": "ST", "ST01": "850"}, body]})).collect();
        prop_assert_eq!(bodies(&trip(&records, Form::X12, "", "records.each = 'message'")), messages);
    }

    #[test]
    fn idoc(idocs in vec(vec(idoc_segment(), 0..3), 1..3)) {
        let envelope = json!({"TABNAM": "EDI_DC40", "DOCNUM": "0000000000000007", "IDOCTYP": "ZTREE01"});
        let records: Vec<_> = idocs.iter().map(|segments| json!({"type": "ZTREE01", "envelope": envelope, "segments": segments})).collect();
        prop_assert_eq!(&trip(&records, Form::Idoc, "", ""), &records);
        prop_assert_eq!(&trip(&records, Form::IdocXml, "", ""), &records);
    }

    #[test]
    fn tables(rows in vec(("[a-z=][ ,;\"\n\ra-zé]{0,5}", "[-+ ,\"a-z]{1,4}", -99_999i64..99_999), 1..6)) {
        let records: Vec<_> = rows.iter().map(|(a, b, _)| json!({"a": a, "b,\"": b})).collect();
        prop_assert_eq!(trip(&records, Form::Csv, "write.keep_formulas = true", ""), records);
        let records: Vec<_> = rows.iter().map(|(a, _, n)| json!({"a": a.replace('\r', ""), "n": n, "t": n % 2 == 0})).collect();
        prop_assert_eq!(trip(&records, Form::Xlsx, "", ""), records);
    }

    #[test]
    fn xml(records in vec(element(), 1..4)) { prop_assert_eq!(trip(&records, Form::Xml, "", "records.each = '/records/record'"), records); }

    #[test]
    fn layouts(lines in vec(("[a-zé,\"]{1,5}", -99_999i32..99_999, 1u8..29), 1..5), sign in "leading|trailing|overpunch", is_fixed: bool) {
        let width = |width: usize| if is_fixed { format!(", width = {width}") } else { String::new() };
        let fields = format!("{{ name = 'a'{} }}, {{ name = 'n'{}, type = 'decimal', scale = 2, sign = '{sign}' }}, {{ name = 'd'{}, type = 'date', format = 'DDMMYY' }}", width(5), width(6), width(6));
        let layout = format!("input.delimiter = ','\nrecords.each = 'line'\n[[node]]\nname = 'line'\nfields = [{fields}]");
        let line = |(a, n, day): &(String, i32, u8)| {
            let amount: Value = format!("{}{}.{:02}", if *n < 0 { "-" } else { "" }, n.abs() / 100, n.abs() % 100).parse().unwrap();
            json!({"segments": [{"tag": "line", "a": a, "n": amount, "d": format!("2025-02-{day:02}")}]})
        };
        let records: Vec<_> = lines.iter().map(line).collect();
        prop_assert_eq!(trip(&records, if is_fixed { Form::Fixed } else { Form::Csv }, &layout, &layout), records);
    }
}

#[test]
fn samples_with_payloads_survive_the_trip() {
    for (name, form, each) in [
        ("package.edi", "edifact", "message"),
        ("package.edi", "edifact", "interchange"),
        ("claims.x12", "x12", "message"),
        ("claims.x12", "x12", "interchange"),
    ] {
        let scratch = Scratch::new()
            .with("in", std::fs::read(project(&format!("tests/samples/{name}"))).unwrap());
        scratch.run(&format!("convert in --each {each} --to {form} -o out --state s")).ends(0, &[]);
        assert_eq!(
            scratch.run(&format!("convert out --each {each}")).ends(0, &[]).stdout,
            scratch.run(&format!("convert in --each {each}")).stdout,
            "{name}"
        );
    }
}

#[test]
fn a_record_that_is_swapped_is_written_in_the_same_bytes() {
    let text = orders(1, 1, 40_000);
    let scratch = Scratch::new().with("in.edi", &text).with("in.csv", table(60_000));
    assert!(scratch.run("convert in.edi --to edifact --memory 0").stdout == text);
    for arguments in
        ["in.edi --to xml", "in.edi --to json", "in.csv --to csv", "in.csv --chunk-size 50000"]
    {
        assert!(
            scratch.run(&format!("convert {arguments} --memory 0")).ends(0, &[]).stdout
                == scratch.run(&format!("convert {arguments}")).stdout,
            "{arguments}"
        );
    }
}

#[test]
fn control_numbers_are_never_given_twice() {
    let scratch = Scratch::new()
        .with("in.edi", (1..=10).map(|reference| orders(reference, 1, 0)).collect::<String>())
        .with("p.toml", "write.renumber = true");
    let children: Vec<_> = (0..4)
        .map(|_| scratch.command("convert in.edi --profile p.toml --to edifact").spawn().unwrap())
        .collect();
    let written: String = children
        .into_iter()
        .map(|child| Ran::from(child.wait_with_output().unwrap()).ends(0, &[]).stdout.clone())
        .collect();
    let references: HashSet<_> = scratch
        .pipe("convert - --strict --jq .envelope.UNB05|tonumber", written.as_bytes())
        .ends(0, &[])
        .stdout
        .lines()
        .map(|line| line.parse().unwrap())
        .collect();
    assert_eq!(references, (1..=40).collect::<HashSet<u32>>());
    assert!(
        scratch
            .run("convert in.edi --profile p.toml --to edifact --jq .envelope.UNB03=\"C\"")
            .stdout
            .contains("+A+C+250314:0915+1'")
    );
}

#[test]
fn outside_readers_agree() {
    let Some(python) = provided("RECORDMILL_TEST_PYTHON") else { return };
    let rows = "{\"n\":1,\"d\":1.5,\"t\":\"=é\",\"b\":true,\"big\":123456789012345678901234.5}\n{\"n\":null,\"d\":-0.25,\"late\":{\"x\":1},\"t\":7}\n";
    let scratch = Scratch::new().with("in.jsonl", rows).with("in.edi", orders(1, 2, 2));
    for arguments in ["in.jsonl -o out.parquet", "in.jsonl -o out.xlsx", "in.edi -o out.edifact"] {
        scratch.run(&format!("convert {arguments}")).ends(0, &[]);
    }
    let mut command = std::process::Command::new(python);
    command.arg(project("tests/outside_readers.py")).arg(scratch.path("")).arg(project("examples"));
    Ran::from(command.output().unwrap()).ends(0, &[]);
}
