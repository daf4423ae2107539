//! What the writer fills in, and what `write.schema` refuses.

use serde_json::{Value, json};

use crate::support::Scratch;

fn written(record: Value, form: &str) -> String {
    let scratch = Scratch::new().with("in.json", record.to_string());
    scratch.run(&format!("convert in.json --to {form}")).ends(0, &[]).stdout.clone()
}

fn level(kind: &str, segments: Value) -> Value {
    json!({"tag": "HL", "HL03": kind, "segments": segments})
}

#[test]
fn levels_are_numbered_from_their_nesting() {
    let item = level("I", json!([{"tag": "LIN", "LIN02": "EN"}]));
    let given = json!({"tag": "HL", "HL01": "7", "HL03": "O", "segments": [item]});
    let segments =
        json!([level("S", json!([level("O", json!([item, item])), given])), {"tag": "CTT"}]);
    assert_eq!(
        written(json!({"type": "856", "segments": segments}), "x12"),
        "ST*856*0001~HL*1**S~HL*2*1*O~HL*3*2*I~LIN**EN~HL*4*2*I~LIN**EN~HL*7*1*O~HL*8*7*I~LIN**EN~CTT*6~SE*12*0001~"
    );
    let subscribers = json!([
        level("22", json!([{"tag": "SBR"}, level("23", json!([]))])),
        level("22", json!([]))
    ]);
    assert_eq!(
        written(json!({"type": "837", "segments": [level("20", subscribers)]}), "x12"),
        "ST*837*0001~HL*1**20*1~HL*2*1*22*1~SBR~HL*3*2*23*0~HL*4*1*22*0~SE*7*0001~"
    );
}

#[test]
fn packages_and_counts_are_filled_unless_they_are_given() {
    let line = json!({"tag": "LIN", "LIN01": "1"});
    let package = json!({"tag": "CPS", "segments": [line, line]});
    let counts = json!([{"tag": "CNT", "CNT01": "2"}, {"tag": "CNT"}, {"tag": "CNT", "CNT01": "2", "CNT01_2": 9}]);
    let segments = json!([{"tag": "CPS", "segments": [package, package]}, counts]);
    let record = json!({"type": "DESADV", "envelope": {"UNH02_2": "D", "UNH02_3": "96A"}, "segments": segments});
    let text = written(json!([record, record]), "edifact");
    let body = "'CPS+1'CPS+2+1'LIN+1'LIN+1'CPS+3+1'LIN+1'LIN+1'CNT+2:4'CNT+2:4'CNT+2:9'UNT";
    assert_eq!(text.matches(body).count(), 2, "{text}");

    let lines = vec![json!({"tag": "PO1", "PO101": "1", "PO102": "2"}); 500];
    let text = written(
        json!({"type": "850", "segments": [lines, {"tag": "CTT", "CTT01": "", "CTT02": "1000"}]}),
        "x12",
    );
    assert!(text.contains("~CTT*500*1000~"), "{text}");
}

#[test]
fn a_message_that_breaks_the_schema_takes_no_control_number() {
    let invoice = |receiver: &str, date: &str, total: &str| {
        let segments = json!([
            {"tag": "BIG", "BIG01": date, "BIG02": "I"}, {"tag": "IT1", "IT102": "2", "IT104": "1.5"},
            {"tag": "TDS", "TDS01": total}, {"tag": "CTT"}
        ]);
        json!({"type": "810", "envelope": {"ISA06": "US", "ISA08": receiver}, "segments": segments})
            .to_string()
            + "\n"
    };
    let unknown = invoice("A", "20250314", "300").replace("810", "860");
    let input = invoice("A", "20250231", "300")
        + &invoice("B", "20250314", "301")
        + &unknown
        + &invoice("A", "20250314", "300");
    let scratch = Scratch::new()
        .with("in.jsonl", input)
        .with("p/out.toml", "[write]\nto = 'x12'\nschema = 'bundled'");
    let ran = scratch.run("convert in.jsonl --profile p/out.toml");
    ran.ends(
        1,
        &[
            "error[write.schema]",
            "at segment 2",
            "20250231",
            "TDS01 says 3.01",
            "no schema is for",
            "1 record written, 3 rejected",
        ],
    );
    assert!(ran.stdout.ends_with("~CTT*1~SE*6*0001~GE*1*1~IEA*1*000000001~"), "{}", ran.stdout);

    scratch.put(
        "p/out.toml",
        "diagnostics.'total.invoice' = 'off'\n[write]\nto = 'x12'\nschema = 'own.toml'",
    );
    let rule = "[[rule]]\ncheck = '.envelope.ISA08 == \"B\"'\ncode = 'X1'\nmessage = 'only B'";
    scratch.put("p/own.toml", format!("extends = 'bundled'\ntype = '810'\n{rule}"));
    let ran = scratch.run("convert in.jsonl --profile p/out.toml");
    ran.ends(1, &["rule X1: only B", "1 record written"]);
    assert!(ran.stdout.ends_with("IEA*1*000000001~"), "{}", ran.stdout);
}

#[test]
fn a_message_larger_than_memory_is_checked_too() {
    let order = crate::support::orders(1, 1, 30_000);
    let scratch = Scratch::new()
        .with("in", order)
        .with("out.toml", "[write]\nto = 'edifact'\nschema = 'bundled'");
    scratch
        .run("convert in --profile out.toml --memory 64KiB")
        .ends(1, &["write.schema", "schema.missing-segment"]);
}

#[test]
fn numbers_that_would_be_false_are_refused() {
    let twice = json!([{"tag": "HL"}, {"tag": "HL", "HL01": "1"}]);
    let early = json!([{"tag": "CTT"}, {"tag": "HL"}]);
    for (segments, words) in
        [(twice, "HL01 is 1, which an earlier level"), (early, "lines follow the CTT")]
    {
        let scratch = Scratch::new()
            .with("in.json", json!({"type": "856", "segments": segments}).to_string());
        scratch.run("convert in.json --to x12").ends(1, &[words]);
    }
    let flat = json!({"type": "837", "segments": [{"tag": "HL"}, {"tag": "HL", "HL02": "1"}]});
    assert_eq!(written(flat, "x12"), "ST*837*0001~HL*1***1~HL*2*1**0~SE*4*0001~");
}

#[test]
fn a_mappings_iso_date_gets_its_elements_format_or_is_refused() {
    let run = |form: &str, mut record: Value, segment: Value, flags: &str| {
        // The fast path takes only segments that have enough text after them.
        record["segments"] =
            json!([{"tag": "REF"}, segment, {"tag": "REF", "REF02": "x".repeat(99)}]);
        let scratch = Scratch::new().with("in.json", record.to_string());
        scratch.run(&format!("convert in.json --to {form} {flags}"))
    };
    let order = json!({"type": "ORDERS", "envelope": {"UNH02_2": "D", "UNH02_3": "96A"}});
    let dtm = |date: &str, code: &str| json!({"tag": "DTM", "DTM01_2": date, "DTM01_3": code});
    let x12 = json!({"type": "850"});
    let idoc = json!({"type": "ORDERS05", "envelope": {"CREDAT": "2024-01-02"}});
    for (form, record, segment, text) in [
        ("edifact", &order, dtm("2024-01-02", "102"), "DTM+:20240102:102'"),
        ("edifact", &order, dtm("2024-01-02T09:30:00", "203"), "DTM+:202401020930:203'"),
        ("edifact", &order, dtm("2024-01-02", "ZZZ"), "DTM+:2024-01-02:ZZZ'"),
        (
            "x12",
            &x12,
            json!({"tag": "DTM", "DTM02": "2024-01-02", "DTM03": "09:30:00"}),
            "DTM**20240102*0930~",
        ),
        (
            "x12",
            &x12,
            json!({"tag": "BEG", "BEG03": "2024-01-02", "BEG05": "2024-01-02"}),
            "BEG***2024-01-02**20240102~",
        ),
        ("idoc-xml", &idoc, json!({"tag": "E1EDK03", "DATUM": "2024-01-03"}), "<DATUM>20240103<"),
        (
            "idoc-xml",
            &idoc,
            json!({"tag": "E1EDKT2", "TDLINE": "2024-01-03"}),
            "<TDLINE>2024-01-03<",
        ),
        ("idoc-xml", &idoc, json!({"tag": "E1EDK01"}), "<CREDAT>20240102<"),
    ] {
        let ran = run(form, record.clone(), segment, "--jq .");
        assert!(ran.ends(0, &[]).stdout.contains(text), "{}", ran.stdout);
    }
    run("edifact", order.clone(), dtm("2024-01-02T09:30:00", "102"), "--jq .")
        .ends(1, &["DTM01_2", "a time of day"]);
    run("edifact", order.clone(), json!({"tag": "DTM", "DTM01_2": "2024-01-02"}), "--jq .")
        .ends(1, &["format code"]);
    assert!(run("edifact", order, dtm("2024-01-02", "102"), "").stdout.contains("2024-01-02"));
}
