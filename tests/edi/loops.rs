//! Segments nest by a schema, and loops become records.

use recordmill::Profile;
use serde_json::json;

use super::{edifact, faults, outline, records, x12};
use crate::reference::read_every_way;
use crate::support::{Scratch, project};

const ORDER: &str = "BGM+220+PO-1 DTM+137:20250314:102 NAD+BY+B1 RFF+VA:9 DTM+171:20250101:102 NAD+SU+S1 LIN+1++A:EN QTY+21:5 PRI+AAA:1.5 LIN+2++B:EN QTY+21:7 UNS+S CNT+2:2";
const NOTICE: &str = "BSN*00*1*20250314*0930 HL*1**S N1*ST*DOCK N3*QUAY HL*2*1*O PRF*P1 HL*3*2*I LIN**UP*A HL*4*2*I LIN**UP*B HL*5*1*O PRF*P2 HL*6*5*I LIN**UP*C CTT*6";

fn nested(input: &str) -> String {
    read_every_way(input.as_bytes(), &Profile::new().schema("bundled"), &[1, 5, 64]);
    outline(&records(&Scratch::new().with("in", input), "in --schema bundled --each message")[0])
}

#[test]
fn by_position() {
    assert_eq!(
        nested(&edifact("ORDERS", &[ORDER])),
        "UNH BGM DTM NAD(RFF(DTM)) NAD LIN(QTY PRI) LIN(QTY) UNS CNT UNT"
    );
}

#[test]
fn by_parent() {
    assert_eq!(
        nested(&x12("856", "004010", &[NOTICE])),
        "ST BSN HL(N1(N3) HL(PRF HL(LIN) HL(LIN)) HL(PRF HL(LIN))) CTT SE"
    );
}

#[test]
fn by_ls_and_le() {
    let order = x12(
        "850",
        "004010",
        &["BEG*00*SA*1**20250314 PO1*1 LS*LDT LDT*AF QTY*1 LDT*AE LE*LDT N9*A PO1*2"],
    );
    assert_eq!(nested(&order), "ST BEG PO1(LS(LDT(QTY) LDT LE) N9) PO1 SE");
}

#[test]
fn a_stray_segment_is_kept_and_derails_nothing() {
    let input = edifact("ORDERS", &[&ORDER.replace("QTY+21:5", "XYZ+1 BGM+9 QTY+21:5")]);
    assert_eq!(
        nested(&input),
        "UNH BGM DTM NAD(RFF(DTM)) NAD LIN(XYZ BGM QTY PRI) LIN(QTY) UNS CNT UNT"
    );
    assert_eq!(
        faults(&Scratch::new().with("in", input), "in --schema bundled"),
        ["unknown-segment XYZ", "out-of-order BGM"]
    );
}

#[test]
fn a_message_of_another_type_stays_flat_and_says_so() {
    let scratch = Scratch::new().with("in", edifact("PRICAT", &["BGM+9 LIN+1 QTY+1:1"]));
    assert_eq!(
        outline(
            &scratch
                .run("convert in --schema bundled")
                .ends(0, &["no schema is for \"PRICAT\""])
                .json()
        ),
        "UNH BGM LIN QTY UNT"
    );
}

#[test]
fn loops_as_records_have_what_stands_above_them() {
    let scratch = Scratch::new()
        .with("order", edifact("ORDERS", &[ORDER]))
        .with("notice", x12("856", "004010", &[NOTICE]));
    let lines = records(&scratch, "order --schema bundled --each lin");
    assert_eq!(lines.iter().map(outline).collect::<Vec<_>>(), ["LIN(QTY PRI)", "LIN(QTY)"]);
    let envelope = &lines[1]["envelope"];
    assert_eq!(
        [&lines[1]["type"], &envelope["UNB05"], &envelope["BGM02"], &envelope["NAD01"]],
        ["ORDERS", "77", "PO-1", "BY"]
    );
    assert_eq!(outline(envelope), "UNH BGM DTM NAD(RFF(DTM)) NAD");
    scratch.run("convert order --schema bundled --each LIN").ends(0, &["in no record: CNT (1)"]);

    let items = records(
        &scratch,
        "notice --schema bundled --each LIN --jq [.envelope.PRF01,.segments[0].LIN03]",
    );
    assert_eq!(items, [json!(["P1", "A"]), json!(["P1", "B"]), json!(["P2", "C"])]);
    scratch.run("convert order --each LIN").ends(2, &["--schema"]);
}

#[test]
fn a_message_too_large_to_map_is_mapped_by_its_loops() {
    let lines: String =
        (1..=40_000).map(|line| format!(" LIN+{line}++ARTICLE{line}:EN QTY+21:{line}")).collect();
    let scratch = Scratch::new()
        .with("in", edifact("ORDERS", &[&format!("BGM+220+PO-1 DTM+137{lines} UNS+S")]));
    scratch.run("convert in --schema bundled --memory 1MiB --jq .type").ends(1, &["larger than"]);
    let numbers = records(
        &scratch,
        "in --schema bundled --memory 1MiB --each LIN --jq .segments[0].LIN01 --report report",
    );
    assert!(numbers.into_iter().eq((1..=40_000).map(|line| json!(line.to_string()))));
    assert_eq!(scratch.json("report")["records"], 40_000);
}

#[test]
fn no_loop_of_a_message_that_is_cut_off_leaves() {
    let whole = edifact("ORDERS", &[ORDER, ORDER]);
    let ran = Scratch::new().pipe(
        "convert - --schema bundled --each LIN",
        &whole.as_bytes()[..whole.rfind("UNS").unwrap()],
    );
    assert_eq!(ran.ends(1, &[]).stdout.lines().count(), 2);
}

#[test]
fn idoc_segments_as_records() {
    let scratch = Scratch::new().with(
        "in.xml",
        std::fs::read(project("examples/idoc-to-invoic/inputs/invoice.xml")).unwrap(),
    );
    let items = records(&scratch, "in.xml --each E1EDP01");
    assert_eq!(items.len(), scratch.text("in.xml").matches("<E1EDP01").count());
    assert!(
        items.iter().all(|item| item["segments"][0]["tag"] == "E1EDP01"
            && item["envelope"]["MESTYP"] == "INVOIC")
    );
}
