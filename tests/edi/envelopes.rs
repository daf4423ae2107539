//! The headers that are written: the UNA's decimal mark, their limits, and IDoc's order of fields.

use serde_json::{Value, json};

use super::{edifact, faults, x12};
use crate::support::{Ran, Scratch};

fn write(form: &str, input: &str, profile: &str) -> Ran {
    let scratch = Scratch::new().with("in", input).with("p.toml", profile);
    let ran = scratch.run(&format!("convert in --to {form} --profile p.toml --state state"));
    if ran.status == 0 && form != "idoc-xml" {
        scratch.put("out", &ran.stdout);
        assert_eq!(faults(&scratch, "out"), [""; 0], "{}", ran.stdout);
    }
    ran
}

/// The decimal mark of each UNA.
fn marks(text: &str) -> String {
    text.split("UNA:+").skip(1).map(|rest| &rest[..1]).collect()
}

#[test]
fn the_una_follows_the_numbers_and_not_the_text() {
    for (bodies, mark) in [
        (&["MOA+9:12,50"][..], ","),
        (&["FTX+AAI+++1.5 RFF+ON:4.7 LIN+1.1", "QTY+47:-0,5"], ","),
        (&["FTX+AAI+++12,50 TAX+7+VAT+++:::7,5", "PRI+AAA:1.5"], "."),
        (&["TAX+7+VAT+++:::7,5"], ","),
        (&["FTX+AAI+++12,50 MOA+9:12"], "."),
    ] {
        for set in ["UNOC", "UNOW"] {
            let input = edifact("INVOIC", bodies).replace("UNOC", set).replace('\n', "");
            for profile in ["", "records.each = 'interchange'"] {
                let written = write("edifact", &input, profile).ends(0, &[]).stdout.clone();
                assert_eq!(written, format!("UNA:+{mark}? '{input}"));
            }
        }
    }
}

#[test]
fn both_marks_share_an_interchange_only_in_version_4() {
    let in_one_message = edifact("INVOIC", &["MOA+9:1,5 QTY+47:1.5", "MOA+9:2,5"]);
    let ran = write("edifact", &in_one_message, "");
    ran.ends(1, &["QTY01_2 has a decimal point"]);
    assert_eq!(marks(&ran.stdout), ",");

    let in_two = edifact("INVOIC", &["MOA+9:1,5", "MOA+9:2", "MOA+9:3.5"]);
    write("edifact", &in_two, "").ends(1, &["write.renumber"]);
    let ran = write("edifact", &in_two, "write.renumber = true");
    assert_eq!(marks(&ran.ends(0, &[]).stdout), ",.");
    assert!(ran.stdout.contains("UNZ+2+1'") && ran.stdout.ends_with("UNZ+1+2'"), "{ran:?}");

    for input in [in_one_message, in_two] {
        let input = input.replace("UNOC:3", "UNOW:4");
        assert_eq!(marks(&write("edifact", &input, "").ends(0, &[]).stdout), ",");
    }
}

#[test]
fn a_number_is_written_without_its_exponent_and_text_as_it_is() {
    let input = edifact("INVOIC", &["QTY+47:1"]);
    let added = r#"{tag: "MEA", MEA01: "1e3", MEA03: "KGM", MEA03_2: (4 / 1e7), MEA03_3: 2E+3}"#;
    let profile = format!("map.jq = '.segments |= .[:1] + [{added}] + .[1:]'");
    let ran = write("edifact", &input, &profile);
    assert!(ran.ends(0, &[]).stdout.contains("MEA+1e3++KGM:0.0000004:2000'"), "{ran:?}");
}

#[test]
fn a_committed_una_is_never_contradicted() {
    let job =
        "chunk.size = 1\nwrite.renumber = true\n[[output]]\nfile = 'out.edi'\ncommit = 'chunk'";
    for (bodies, expected) in [
        (["MOA+9:1,5", "MOA+9:2", "MOA+9:3,5"], ","),
        (["MOA+9:1", "MOA+9:2,5", "MOA+9:3,5"], ".,"),
    ] {
        let scratch = Scratch::new().with("job.toml", job).with("in", edifact("INVOIC", &bodies));
        scratch.run("run job.toml in").ends(0, &[]);
        assert_eq!(marks(&scratch.text("out.edi")), expected);
        assert_eq!(faults(&scratch, "out.edi"), [""; 0]);
    }
}

#[test]
fn a_late_number_in_a_swapped_record_decides_the_una() {
    let body = format!("{}MOA+9:1,5", "FTX+AAI+++some_text ".repeat(60_000));
    let scratch = Scratch::new().with("in", edifact("INVOIC", &[&body]));
    assert_eq!(marks(&scratch.run("convert in --to edifact --memory 0").ends(0, &[]).stdout), ",");
}

/// A record whose envelope has the least that is needed, and `more`.
fn record(form: &str, more: &Value) -> String {
    let mut record = if form == "x12" {
        json!({"type": "850", "envelope": {"ISA06": "SHOP", "ISA08": "MILL"}, "segments": [{"tag": "BEG"}]})
    } else {
        let envelope = json!({"UNB02": "A", "UNB03": "B", "UNH02_2": "D", "UNH02_3": "96A"});
        json!({"type": "ORDERS", "envelope": envelope, "segments": [{"tag": "BGM"}]})
    };
    record["envelope"].as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    record.to_string()
}

const MAPPED: &str = "map.jq = '.'";

#[test]
fn headers_are_completed_for_their_version() {
    for (form, more, expected) in [
        ("edifact", json!({"UNH01": "M7", "UNH02_5": "EAN008"}), "'UNH+M7+ORDERS:D:96A:UN:EAN008'"),
        ("edifact", json!({"UNG01": "ORDERS"}), "+1+UN+D:96A'UNH+"),
        ("x12", json!({"ST02": "0042", "ST03": "X1"}), "~ST*850*0042*X1~"),
    ] {
        let ran = write(form, &record(form, &more), MAPPED);
        assert!(ran.ends(0, &[]).stdout.contains(expected), "{}", ran.stdout);
    }
    for (more, len) in [
        (json!({"ISA12": "00304"}), 6),
        (json!({"GS08": "003040"}), 6),
        (json!({"ISA12": "00304", "GS08": "004010"}), 8),
        (json!({}), 8),
    ] {
        let ran = write("x12", &record("x12", &more), MAPPED);
        let group = ran.ends(0, &[]).stdout.split('~').nth(1).unwrap();
        assert_eq!(group.split('*').nth(4).unwrap().len(), len, "{group}");
    }
}

#[test]
fn groups_of_different_senders_get_different_numbers() {
    let group =
        |sender| record("x12", &json!({"ISA09": "250314", "ISA10": "0915", "GS02": sender}));
    let ran = write("x12", &["ONE", "TWO", "ONE"].map(group).join("\n"), MAPPED);
    let trailers = ran.ends(0, &[]).stdout.split('~').filter(|segment| segment.starts_with("GE"));
    assert_eq!(trailers.collect::<Vec<_>>(), ["GE*1*1", "GE*1*2", "GE*1*3"]);
}

#[test]
fn a_header_that_breaks_its_version_is_refused() {
    for (form, more, message) in [
        ("edifact", json!({"UNB05": "123456789012345678"}), "UNB05 must be at most 14 characters"),
        ("edifact", json!({"UNB04": "20250314"}), "UNB04 must be a date of the form YYMMDD"),
        ("edifact", json!({"UNB01_2": "4", "UNB04": "250314"}), "CCYYMMDD"),
        ("edifact", json!({"UNB04_2": "2460"}), "UNB04_2 must be a time"),
        ("edifact", json!({"UNB01_2": "9"}), "UNB01_2 must be one of"),
        ("edifact", json!({"UNB02_4": "X"}), "UNB02_4 has no place"),
        ("edifact", json!({"UNG01": "ORDERS", "UNG06": "EAN"}), "UNG06 must be at most 2"),
        ("edifact", json!({"UNH02_3": null}), "UNH02_3 is missing"),
        ("edifact", json!({"UNB02": null}), "the mapping found no value"),
        ("x12", json!({"ISA15": "X"}), "ISA15 must be one of"),
        ("x12", json!({"ISA12": "00501", "ISA11": "U"}), "ISA11 must be a repetition"),
        ("x12", json!({"GS08": "003040", "GS04": "20250314"}), "GS04 must be a date"),
        ("x12", json!({"GS06": "A1"}), "GS06 must be at most 9 digits"),
        ("x12", json!({"ST02": "1"}), "ST02 must be 4 to 9 characters"),
    ] {
        assert_eq!(write(form, &record(form, &more), MAPPED).ends(1, &[message]).stdout, "");
    }
    write("edifact", &record("edifact", &json!({})), "map.jq = '.segments = [null]'")
        .ends(1, &["the mapping yields a message with no segments"]);
}

#[test]
fn a_senders_own_header_keeps_its_small_liberties() {
    let convert = |input: &str, form: &str| {
        Scratch::new().pipe(&format!("convert - --to {form} --state state"), input.as_bytes())
    };
    let orders = edifact("ORDERS", &["BGM+220"]).replace('\n', "").replace("UNOC:3", "UNOC:4");
    let orders = orders.replacen("+77'", "+77++AN APPLICATION WITH A LONG NAME'", 1);
    assert!(convert(&orders, "edifact").ends(0, &[]).stdout.ends_with(&orders));
    convert(&orders.replace("+77", "+123456789012345678"), "edifact").ends(1, &["UNB05"]);
    let order = x12("850", "003040", &["BEG*00"]).replace('\n', "").replace("*0001", "*1");
    assert_eq!(convert(&order, "x12").ends(0, &[]).stdout, order);
}

#[test]
fn idoc_xml_has_its_fields_in_the_order_of_sap() {
    let field = |name: &str, at: usize| {
        format!("NAME {name}\nTEXT x\nLENGTH 1\nCHARACTER_FIRST {at}\nCHARACTER_LAST {at}\n")
    };
    let export = format!(
        "BEGIN_SEGMENT_SECTION\nBEGIN_IDOC ZBOX01\nBEGIN_SEGMENT Z2BOX000\nSEGMENTTYPE Z1BOX\nLEVEL 01\n\
         STATUS MANDATORY\nLOOPMIN 1\nLOOPMAX 9\nBEGIN_FIELDS\n{}{}END_FIELDS\nEND_SEGMENT\nEND_IDOC\n\
         END_SEGMENT_SECTION\n",
        field("SIZE", 64),
        field("COLOUR", 65)
    );
    let input = r#"{"type":"ZBOX01","envelope":{"SNDPRN":"S"},"segments":[
        {"tag":"Z1BOX","COLOUR":"R","segments":[{"tag":"Z1ITEM"}],"SIZE":"L"}]}"#;
    let profile = "write = { schema = 'box.txt', envelope = { MESTYP = 'BOX', DIRECT = '2' } }";
    let scratch =
        Scratch::new().with("in.json", input).with("box.txt", export).with("p.toml", profile);
    let ran = scratch.run("convert in.json --to idoc-xml --profile p.toml");
    for expected in [
        "<EDI_DC40 SEGMENT=\"1\"><TABNAM>EDI_DC40</TABNAM><DIRECT>2</DIRECT><IDOCTYP>ZBOX01</IDOCTYP>\
         <MESTYP>BOX</MESTYP><SNDPRN>S</SNDPRN></EDI_DC40>",
        "<SIZE>L</SIZE><COLOUR>R</COLOUR>\n<Z1ITEM",
    ] {
        assert!(ran.ends(0, &[]).stdout.contains(expected), "{}", ran.stdout);
    }
    write("idoc-xml", &input.replace("SNDPRN", "SENDER"), "").ends(1, &["has no field"]);
}
