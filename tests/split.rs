//! `recordmill split`.

use crate::support::{Scratch, orders, project, table};

/// The parts must be without a fault, and hold the same records as the whole.
#[track_caller]
fn parts_of(name: &str, input: &[u8], reading: &str, cutting: &str) -> Vec<Vec<u8>> {
    let scratch = Scratch::new().with(name, input);
    scratch.run(&format!("split {name} --out-dir parts {reading} {cutting}")).ends(0, &[]);
    let parts = scratch.list("parts");
    let whole = scratch.run(&format!("convert {name} {reading}"));
    let strict = if whole.stderr.contains("warning") { "" } else { "--strict" };
    assert_eq!(
        scratch.run(&format!("convert {} {reading} {strict}", parts.join(" "))).ends(0, &[]).stdout,
        whole.stdout,
        "{name}"
    );
    parts.iter().map(|part| std::fs::read(scratch.path(part)).unwrap()).collect()
}

#[test]
fn the_parts_of_each_sample_read_as_the_whole() {
    let samples = [
        ("claims.x12", "--each message"),
        ("claims.x12", "--each group"),
        ("package.edi", ""),
        ("parcels.idoc", ""),
        ("parcels.xml", ""),
        ("prices.csv", ""),
        ("events.jsonl", ""),
        ("orders.xml", "--each order"),
        ("statement.bai", "--profile bai2"),
        ("waybill.txt", ""),
    ];
    for ((name, reading), size) in samples.into_iter().flat_map(|sample| [(sample, 1), (sample, 2)])
    {
        parts_of(
            name,
            &std::fs::read(project(&format!("tests/samples/{name}"))).unwrap(),
            reading,
            &format!("--chunk-size {size}"),
        );
    }
}

#[test]
fn edi_has_its_envelope_repeated_with_the_right_counts() {
    let parts =
        parts_of("in.edi", (orders(7, 3, 0) + &orders(8, 1, 0)).as_bytes(), "", "--chunk-size 2");
    assert_eq!(parts[0], orders(7, 2, 0).as_bytes());
    assert!(parts[1].ends_with(format!("UNT+3+3'UNZ+1+7'{}", orders(8, 1, 0)).as_bytes()));
}

#[test]
fn bytes_stay_as_they_are() {
    assert_eq!(
        parts_of("in.csv", b"a;b\r\n\"M\xFCller\";1\r\nx;2\r\n", "", "")[0],
        b"a;b\r\n\"M\xFCller\";1\r\n"
    );
    let wide = |text: &str| text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
    assert_eq!(
        parts_of("in.csv", &wide("\u{FEFF}a,b\n1,é\n2,€\n"), "", "")[1],
        wide("\u{FEFF}a,b\n2,€\n")
    );
    assert_eq!(parts_of("in.json", br#"[ {"a" : 1.10}, 2, 3]"#, "", "--chunk-size 2").len(), 2);
    assert_eq!(
        parts_of("in.csv", b"to,po\nA,1\nA,1\nA,2\nB,2\n", "--group-by to,po", ""),
        [&b"to,po\nA,1\nA,1\n"[..], b"to,po\nA,2\n", b"to,po\nB,2\n"]
    );
    assert_eq!(
        parts_of("in.csv", b"order,n\nA,1\nA,2\nB,3\n", "--new-record-on order", "")[0],
        b"order,n\nA,1\nA,2\n"
    );
    assert_eq!(
        parts_of("in.csv", table(50_000).as_bytes(), "--force-single --memory 0", "")[0],
        table(50_000).as_bytes()
    );
}

#[test]
fn xml_stands_under_its_ancestors_or_a_new_root() {
    let input = br#"<a xmlns:p="urn:p"><head>h</head><p:b>1</p:b><p:b>2</p:b></a>"#;
    assert_eq!(
        parts_of("in.xml", input, "--each b", "")[1],
        b"<a xmlns:p=\"urn:p\"><head>h</head><p:b>2</p:b>\n</a>\n"
    );
    assert_eq!(
        parts_of("in.xml", input, "--each b", "--root all")[1],
        b"<all xmlns:p=\"urn:p\">\n<p:b>2</p:b>\n</all>\n"
    );
}

#[test]
fn nacha_parts_get_trailers_of_their_own() {
    let whole = Scratch::new()
        .with("in.jsonl", crate::types::payments())
        .run("convert in.jsonl --profile nacha --to fixed")
        .stdout;
    let parts = parts_of("in.ach", whole.as_bytes(), "", "");
    assert!(parts.len() == 2 && parts.iter().all(|part| part.len() == 950));
}

#[test]
fn a_workbook_gives_workbooks() {
    let scratch = Scratch::new().with("in.csv", table(5));
    scratch.run("convert in.csv -o in.xlsx").ends(0, &[]);
    assert_eq!(
        parts_of("in.xlsx", &std::fs::read(scratch.path("in.xlsx")).unwrap(), "", "--chunk-size 2")
            .len(),
        3
    );
}

#[test]
fn a_rejected_record_is_in_no_part_and_no_file_is_replaced() {
    let scratch = Scratch::new().with("in.csv", "a,b\n1,2\n3,4,5\n6,7\n8,9\n");
    scratch.run("split in.csv --out-dir parts").ends(1, &["csv.long-row"]);
    assert_eq!(
        scratch.list("parts"),
        ["parts/in-000001.csv", "parts/in-000002.csv", "parts/in-000003.csv"]
    );
    scratch.run("split in.csv --out-dir parts").ends(1, &["in-000001.csv", "exists"]);
}

#[test]
fn a_part_of_xml_has_the_header_that_holds_for_its_records() {
    let xml =
        "<r><cur>EUR</cur><i>1</i><cur>GBP</cur><x/><i>2</i><i>3</i><cur>USD</cur><i>4</i></r>";
    let scratch =
        Scratch::new().with("in.xml", xml).with("m.jq", "[., ([$envelope.cur] | flatten | last)]");
    scratch.run("split in.xml --each i --out-dir parts").ends(0, &[]);
    let read = |files: &str| scratch.run(&format!("convert {files} --each i --map m.jq")).stdout;
    let expected = r#"["1","EUR"] ["2","GBP"] ["3","GBP"] ["4","USD"] "#.replace(' ', "\n");
    assert_eq!(scratch.list("parts").len(), 4);
    assert_eq!(read(&scratch.list("parts").join(" ")), expected);
}

#[test]
fn no_part_begins_below_the_top_of_a_layout_without_its_ancestors() {
    let layout = "[[node]]\nname = 'order'\nmatch = { equals = 'H' }\nfields = ['kind', 'id']\n\
        [[node]]\nname = 'line'\nparent = 'order'\nmatch = { equals = 'L' }\nfields = ['kind', 'sku']";
    let scratch = Scratch::new().with("in.csv", "H,1\nL,a\nL,b\nH,2\nL,b\n").with("p.toml", layout);
    let split = |folder: &str, rule: &str| {
        scratch.run(&format!("split in.csv --profile p.toml --out-dir {folder} {rule}"))
    };
    split("a", "--group-by sku").ends(1, &["in.csv:3", "--each line"]);
    split("b", "--group-by id").ends(0, &[]);
    split("c", "--each line").ends(0, &[]);
    assert_eq!((scratch.list("b").len(), scratch.list("c").len()), (2, 3));
}
