//! Reading what was written gives the records back.

use std::collections::HashSet;

use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use recordmill::{Form, Profile};
use serde_json::{Map, Value, json};

use crate::reference::read;
use crate::support::{Ran, Scratch, orders, project, required, seeded, table};

fn write(records: &[Value], profile: &Profile) -> Vec<u8> {
    let lines: String = records.iter().map(|record| format!("{record}\n")).collect();
    let input = recordmill::Input::bytes("in.jsonl", lines);
    let mut reader = recordmill::Reader::new([input], profile).unwrap();
    let mut out = Vec::new();
    reader.write_to(&mut out).unwrap();
    assert!(reader.report().succeeded(), "{:?}", reader.report().diagnostics);
    out
}

fn round_trip(records: &[Value], form: Form, writing: &str, reading: &str) -> Vec<Value> {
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

/// One record for each body, which follows `header`.
fn messages(bodies: &[Vec<Value>], name: &str, envelope: &Value, header: &Value) -> Vec<Value> {
    let message = |body| json!({"type": name, "envelope": envelope, "segments": [header, body]});
    bodies.iter().map(message).collect()
}

/// A layout of a text, an amount and a date.
fn layout(form: Form, sign: &str) -> String {
    let width = if form == Form::Fixed { ", width = 6" } else { "" };
    format!(
        "input.delimiter = ','
        records.each = 'line'
        [[node]]
        name = 'line'
        fields = [
            {{ name = 'text'{width} }},
            {{ name = 'amount'{width}, type = 'decimal', scale = 2, sign = '{sign}' }},
            {{ name = 'day'{width}, type = 'date', format = 'DDMMYY' }},
        ]"
    )
}

fn layout_record() -> impl Strategy<Value = Value> {
    ("[a-zé,\"]{1,5}", -99_999i32..99_999, 1u8..29).prop_map(|(text, cents, day)| {
        let sign = if cents < 0 { "-" } else { "" };
        let amount = format!("{sign}{}.{:02}", cents.abs() / 100, cents.abs() % 100);
        let amount: Value = amount.parse().unwrap();
        let day = format!("2025-02-{day:02}");
        json!({"segments": [{"tag": "line", "text": text, "amount": amount, "day": day}]})
    })
}

proptest! {
    #![proptest_config(seeded(100))]

    #[test]
    fn edifact(
        written in vec(segments("FTX", "[ a-z+:'?*\"éł中]{1,6}"), 1..4),
        set in "UNO[ACDW]",
    ) {
        let envelope =
            json!({"UNB01": set, "UNB01_2": "4", "UNB02": "A?", "UNB03": "B", "UNB05": "1'"});
        let header = json!({"tag": "UNH", "UNH02": "X", "UNH02_2": "D", "UNH02_3": "96A"});
        let records = messages(&written, "X", &envelope, &header);
        let read_back = round_trip(&records, Form::Edifact, "", "");
        prop_assert_eq!(bodies(&read_back), written);
    }

    #[test]
    fn x12(written in vec(segments("N1", "[a-z+:'?\"é]{1,6}"), 1..4)) {
        let envelope =
            json!({"ISA06": "A", "ISA08": "B", "ISA12": "00501", "ISA13": "5", "GS06": "5"});
        let header = json!({"tag": "ST", "ST01": "850"});
        let records = messages(&written, "850", &envelope, &header);
        let read_back = round_trip(&records, Form::X12, "", "records.each = 'message'");
        prop_assert_eq!(bodies(&read_back), written);
    }

    #[test]
    fn idoc(idocs in vec(vec(idoc_segment(), 0..3), 1..3)) {
        let envelope =
            json!({"TABNAM": "EDI_DC40", "DOCNUM": "0000000000000007", "IDOCTYP": "ZTREE01"});
        let records: Vec<_> = idocs
            .iter()
            .map(|segments| json!({"type": "ZTREE01", "envelope": envelope, "segments": segments}))
            .collect();
        prop_assert_eq!(&round_trip(&records, Form::Idoc, "", ""), &records);
        prop_assert_eq!(&round_trip(&records, Form::IdocXml, "", ""), &records);
    }

    #[test]
    fn csv(rows in vec(("[a-z=][ ,;\"\n\ra-zé]{0,5}", "[-+ ,\"a-z]{1,4}"), 1..6)) {
        let records: Vec<_> = rows.iter().map(|(a, b)| json!({"a": a, "b,\"": b})).collect();
        let read_back = round_trip(&records, Form::Csv, "write.keep_formulas = true", "");
        prop_assert_eq!(read_back, records);
    }

    #[test]
    fn xlsx(rows in vec(("[a-z=][ ,;\"\na-zé]{0,5}", -99_999i64..99_999, any::<bool>()), 1..6)) {
        let records: Vec<_> = rows
            .iter()
            .map(|(text, number, flag)| json!({"text": text, "number": number, "flag": flag}))
            .collect();
        prop_assert_eq!(round_trip(&records, Form::Xlsx, "", ""), records);
    }

    #[test]
    fn xml(records in vec(element(), 1..4)) {
        let read_back = round_trip(&records, Form::Xml, "", "records.each = '/records/record'");
        prop_assert_eq!(read_back, records);
    }

    #[test]
    fn layouts(
        records in vec(layout_record(), 1..5),
        sign in "leading|trailing|overpunch",
        form in prop_oneof![Just(Form::Fixed), Just(Form::Csv)],
    ) {
        let layout = layout(form, &sign);
        prop_assert_eq!(round_trip(&records, form, &layout, &layout), records);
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
#[ignore = "needs Python with .ci/requirements.txt"]
fn outside_readers_agree() {
    let python = required("RECORDMILL_TEST_PYTHON");
    let rows = "{\"n\":1,\"d\":1.5,\"t\":\"=é\",\"b\":true,\"big\":123456789012345678901234.5}\n{\"n\":null,\"d\":-0.25,\"late\":{\"x\":1},\"t\":7}\n";
    let scratch = Scratch::new().with("in.jsonl", rows).with("in.edi", orders(1, 2, 2));
    for arguments in ["in.jsonl -o out.parquet", "in.jsonl -o out.xlsx", "in.edi -o out.edifact"] {
        scratch.run(&format!("convert {arguments}")).ends(0, &[]);
    }
    let mut command = std::process::Command::new(python);
    command.arg(project("tests/outside_readers.py")).arg(scratch.path("")).arg(project("examples"));
    Ran::from(command.output().unwrap()).ends(0, &[]);
}

#[test]
fn text_whose_point_may_group_thousands_is_not_written_as_a_number() {
    let layout =
        "[[node]]\nname = 'n'\nfields = [{ name = 'a', width = 8, type = 'decimal', scale = 3 }]";
    let scratch = Scratch::new()
        .with("in.csv", "a;b\n1.234;x\n12.5;y\n")
        .with("p.toml", "write.to = 'fixed'\nwrite.layout = 'layout.toml'")
        .with("layout.toml", layout);
    let ran = scratch.run("convert in.csv --profile p.toml --jq {a}");
    assert_eq!(ran.ends(1, &["groups thousands", "decimal_mark"]).stdout.trim(), "00012500");
    let ran = scratch.run("convert in.csv --profile p.toml --jq {a:(.a|tonumber)}");
    assert!(ran.ends(0, &[]).stdout.starts_with("00001234"));
}
