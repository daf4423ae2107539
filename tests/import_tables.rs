//! A field's `start`, layouts that are imported from tables, and IDoc definitions as XSD or a list.

use rust_xlsxwriter::Workbook;
use serde_json::json;

use crate::support::Scratch;

const IDOC_XSD: &str = include_str!("definitions/ZPARCEL01.xsd");
const SEGMENT_LIST: &str = include_str!("definitions/segments.csv");

fn layout(fields: &str) -> String {
    format!("[input]\nformat = \"fixed\"\n[[node]]\nname = \"line\"\nfields = [{fields}]\n")
}

#[test]
fn a_gap_is_skipped_in_reading_and_blank_in_writing() {
    let fields = r#"{ name = "a", start = 3, width = 2 }, { name = "b", width = 1 }, { name = "c", start = 9, width = 2, type = "integer" }"#;
    let scratch = Scratch::new().with("p.toml", layout(fields)).with("in", "ü-ABCé--07\n");
    let read = scratch.run("convert in --profile p.toml");
    assert_eq!(
        read.ends(0, &[]).json()["segments"][0],
        json!({"tag": "line", "a": "AB", "b": "C", "c": 7})
    );
    assert_eq!(
        scratch.run("convert in --profile p.toml --to fixed").stdout.trim_end(),
        "  ABC   07"
    );
    scratch.put("table.csv", "c,a,b\n7,AB,C\n");
    scratch.put("table.toml", layout(fields).replace("format = \"fixed\"", "header = true"));
    assert_eq!(
        scratch
            .run("convert table.csv --from csv --profile table.toml --to fixed")
            .stdout
            .trim_end(),
        "  ABC   07"
    );
}

#[test]
fn a_wrong_start_is_refused() {
    for (fields, words) in [
        (r#"{ name = "a", start = 0, width = 2 }"#, "counts from 1"),
        (
            r#"{ name = "a", width = 2 }, { name = "b", start = 2, width = 1 }"#,
            "`a` takes the positions up to 2",
        ),
        (r#"{ name = "a", start = 2 }"#, "needs a `width`"),
        (r#"{ name = "a", start = 4000000000, width = 1 }"#, "1000000 at most"),
    ] {
        let scratch = Scratch::new().with("p.toml", layout(fields));
        scratch.pipe("convert - --profile p.toml", b"abc\n").ends(2, &[words]);
    }
}

#[test]
fn one_layout_however_its_table_is_written() {
    let tables = [
        "Field,Position,,Field type\n,From,To,\nsku,1,4,X\nprice,5,9,999V99\nday,10,17,YYYYMMDD\nTotal,16,30,\n",
        "Field,Start,Length,Type,Decimals\nsku,1,4,AN,\nprice,5,5,N,2\nday,10,8,YYYYMMDD,\n",
        "Prices\n\nNo;FIELD NAME;From;To;Picture\n1;sku;1;4;X(4)\n;;;;\n2;price;5;9;9(3)V99\n3;day;10;17;CCYYMMDD\n",
        "name\toffset\tend\tformat\nsku\t0\t4\tchar\nprice\t4\t9\tN2\nday\t9\t17\tdate\n",
        "Pos|Name|Size|Data type\n1|sku|4|text\n2|price|5,2|numeric\n3|day|8|Date (YYYYMMDD)\n|Total|17|\n",
        "Position,Description,Type\n10-17,day,D\n1-4,sku,A\n5-9,price,\"DECIMAL(5,2)\"\n",
    ];
    for table in tables {
        let scratch = Scratch::new().with("spec.csv", table).with("in", "00710042020250314\n");
        scratch.run("schema import spec.csv -o out").ends(0, &["a layout in out"]);
        let read = scratch.run("convert in --profile out/spec.toml");
        let expected =
            r#"{"segments":[{"tag":"line","sku":"0071","price":4.20,"day":"2025-03-14"}]}"#;
        assert_eq!(read.ends(0, &[]).stdout.trim_end(), expected, "{table}");
    }
}

#[test]
fn a_workbook_with_a_sheet_for_each_record() {
    let mut book = Workbook::new();
    book.add_worksheet().write(0, 0, "Cover").unwrap();
    for (record, code, field) in [("Head", 1, "tag"), ("Item", 2, "sku \"${X}\"")] {
        let sheet = book.add_worksheet().set_name(record).unwrap();
        sheet.write_row(1, 1, ["Field", "Length", "Value"]).unwrap();
        sheet.write(2, 1, field).unwrap().write(2, 2, 3).unwrap();
        sheet.write(3, 1, "Record type").unwrap().write_row(3, 2, [2, code]).unwrap();
    }
    let scratch = Scratch::new()
        .with("spec.xlsx", book.save_to_buffer().unwrap())
        .with("in", "abc01\nxyz02\n");
    scratch.run("schema import spec.xlsx -o out").ends(0, &[]);
    let read = scratch.run("convert in --profile out/spec.toml --force-single");
    let text = &read.ends(0, &[]).stdout;
    assert!(text.contains(r#"{"tag":"Head","tag_2":"abc","Record type":"01"}"#), "{text}");
    assert!(text.contains(r#"{"tag":"Item","sku \"${X}\"":"xyz","Record type":"02"}"#), "{text}");
}

#[test]
fn a_short_code_leaves_a_longer_one_its_lines_and_decimals_are_not_passed_over_in_silence() {
    let table = "Record,Field,Start,Length,Type,Dec. Pos.,Remark\nD,Record type,1,2,A,,\n,amount,3,4,N,2,\n\
                 D1,Record type,1,2,A,,\n,count,3,4,N,,2 implied decimals\n";
    let scratch = Scratch::new().with("t.csv", table).with("in.txt", "D 0125\nD10005\n");
    scratch.run("schema import t.csv -o out").ends(0, &["a remark on decimals"]);
    let values =
        scratch.run("convert in.txt --profile out/t.toml --jq .segments[]|.amount//.count").stdout;
    assert_eq!(values, "1.25\n5\n");
}

#[test]
fn a_faulty_table_is_refused_with_its_line() {
    for (rows, words) in [
        ("a,1,4,4\nb,4,6,3", "line 3: `b` overlaps `a`"),
        ("a,1,4,5", "line 2: `a` goes from 1 to 4, but its length is 5"),
        ("a,one,4,4", "line 2: the start of `a` is `one`"),
        ("a,1,1,1\nb,2,3,2\nc,1,2,2", "line 4: the positions begin anew at `c`"),
        ("day,1,8,8\nyear,1,4,4", "left out: spec.csv: line 3: `year` lies inside `day`"),
    ] {
        let scratch = Scratch::new().with("spec.csv", format!("Field,Start,End,Length\n{rows}\n"));
        scratch.run("schema import spec.csv -o out").ends(1, &[words]);
    }
    let scratch = Scratch::new().with("prices.csv", "sku,price\n1,2\n");
    scratch.run("schema import prices.csv -o out").ends(1, &["no definitions of a known kind"]);
}

/// Writes a flat IDoc by these definitions, then validates it and reads it again.
fn check_idoc_definitions(scratch: &Scratch, schema: &str) {
    let item = json!({"tag": "Z2ITEM000", "SKU": "A-1", "COUNT": "12"});
    let segments = json!([{"tag": "Z2BOX000", "BOXID": "B7", "segments": [item]}]);
    scratch.put("in.json", json!({"type": "ZPARCEL01", "segments": segments}).to_string());
    let written = scratch.run(&format!("convert in.json --to idoc --schema {schema}"));
    let flat = &written.ends(0, &[]).stdout;
    assert!(flat.trim_end().ends_with("00000200000102A-1 12"), "{flat}");
    scratch.put("in.idoc", flat);
    scratch.run(&format!("validate in.idoc --schema {schema}")).ends(0, &[]);
    let read = scratch.run(&format!("convert in.idoc --schema {schema}"));
    assert_eq!(read.json()["segments"], segments);
    scratch.put("bad.idoc", flat.replace("00000200000102A-1", "00000200000002A-1"));
    scratch.run(&format!("validate bad.idoc --schema {schema}")).ends(1, &[]);
}

#[test]
fn idoc_definitions_work_directly_and_imported() {
    let untidy = "Custom segments\r\n\r\nParent;Segment;Field name;Length\r\n;z2box000;BOXID;4\r\n;;;\r\nZ1BOX;Z1ITEM;SKU;4\r\n;;COUNT;2\r\n";
    for (name, text) in [("a.xsd", IDOC_XSD), ("a.csv", SEGMENT_LIST), ("b.csv", untidy)] {
        let scratch = Scratch::new().with(name, text);
        check_idoc_definitions(&scratch, name);
        scratch
            .run(&format!("schema import {name} -o out"))
            .ends(0, &["1 file of IDoc definitions"]);
        check_idoc_definitions(&scratch, "out");
    }
}

#[test]
fn the_segments_of_a_list_without_parents_may_stand_anywhere() {
    let list = "segment,field,width\nZ1BOX,BOXID,4\nZ1ITEM,SKU,4\nZ1ITEM,COUNT,2\n";
    let record = r#"{"type":"ZPARCEL01","segments":[{"tag":"Z1BOX","BOXID":"7","segments":[{"tag":"Z1ITEM","SKU":"A-1","COUNT":"12"}]}]}"#;
    let scratch = Scratch::new().with("list.csv", list).with("in.json", record);
    scratch.run("convert in.json --schema list.csv -o out.idoc").ends(0, &[]);
    let flat = scratch.text("out.idoc");
    assert!(flat.trim_end().ends_with("00000200000102A-1 12"), "{flat}");
    scratch.run("validate out.idoc --schema list.csv").ends(0, &[]);
}

#[test]
fn an_infotype_is_no_version_of_another() {
    let record = r#"{"type":"HRMD_A07","segments":[{"tag":"E2P0001","data":"12"},{"tag":"E2P0006","data":"Main"}]}"#;
    let scratch = Scratch::new()
        .with("list.csv", "segment,field,width\nE2P0001,PERNR,8\n")
        .with("in.json", record);
    scratch.run("convert in.json -o hr.idoc").ends(0, &[]);
    let segments = json!([{"tag": "E2P0001", "PERNR": "12"}, {"tag": "E2P0006", "data": "Main"}]);
    assert_eq!(scratch.run("convert hr.idoc --schema list.csv").json()["segments"], segments);
}

#[test]
fn a_line_that_is_padded_in_bytes_has_widths_of_bytes() {
    let record = r#"{"type":"Z","segments":[{"tag":"Z1WHO","data":"Müller Köln 12"}]}"#;
    let scratch = Scratch::new().with("in.json", record);
    scratch.run("convert in.json -o out.idoc").ends(0, &[]);
    let flat = scratch.text("out.idoc");
    let (control, line) = flat.trim_end().split_once('\n').unwrap();
    for (characters, widths) in [(1063, [7, 5]), (1061, [8, 6])] {
        let [name, city] = widths;
        scratch.put(
            "list.csv",
            format!("segment,field,width\nZ1WHO,NAME,{name}\nZ1WHO,CITY,{city}\nZ1WHO,QTY,2\n"),
        );
        scratch.put("in.idoc", format!("{control}\n{line:characters$}\n"));
        let segments = json!([{"tag": "Z1WHO", "NAME": "Müller", "CITY": "Köln", "QTY": "12"}]);
        assert_eq!(scratch.run("convert in.idoc --schema list.csv").json()["segments"], segments);
    }
}

#[test]
fn a_list_adds_its_segments_to_a_type_in_the_same_folder() {
    let (before, rest) = IDOC_XSD.split_once("<xsd:element name=\"Z1ITEM\"").unwrap();
    let after = &rest[rest.find("\n</xsd:sequence>").unwrap()..];
    let scratch = Scratch::new()
        .with("own/type.xsd", format!("{before}{after}"))
        .with("own/a.csv", SEGMENT_LIST.replace("Z1BOX,BOXID,4,\n", ""))
        .with("own/layout.csv", "Field,Length\nsku,4\n");
    scratch.run("schema import own -o out").ends(0, &["2 files of IDoc definitions", "a layout"]);
    check_idoc_definitions(&scratch, "out");
}

#[test]
fn faulty_idoc_definitions_are_refused_with_their_line() {
    let circular =
        IDOC_XSD.replace("name=\"BOXID\" type=\"Four\"", "name=\"Z1IN\" type=\"ZPARCEL01.Z1BOX\"");
    for (text, words) in [
        (
            IDOC_XSD.replace("\"SKU\" type=\"Four\"", "\"SKU\" type=\"xsd:string\""),
            "line 14: the field `SKU` has no maxLength",
        ),
        (circular, "line 12: `Z1IN` contains itself"),
        (SEGMENT_LIST.replace("SKU,4", "SKU,four"), "line 3: the width of `SKU` is `four`"),
        (
            SEGMENT_LIST.replace("SKU,4", "SKU,999"),
            "line 4: with `COUNT`, the fields of Z1ITEM are wider",
        ),
        (SEGMENT_LIST.replace("COUNT", "SKU"), "line 4: Z1ITEM has the field `SKU` twice"),
        (SEGMENT_LIST.replace("BOXID,4,", "BOXID,4,Z1ITEM"), "line 2: the parents of `Z1BOX`"),
    ] {
        let scratch = Scratch::new().with("own", text);
        scratch.pipe("convert - --schema own", b"").ends(2, &[words]);
        scratch.run("schema import own -o out").ends(1, &[words]);
    }
}
