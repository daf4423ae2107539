//! `validate` and `show`.

use proptest::prelude::*;
use recordmill::Profile;

use super::{edifact, faults, outline, records, x12};
use crate::reference::edi::check_validation;
use crate::reference::read_every_way;
use crate::support::{Scratch, project, seeded};

pub const GUIDE: &str = r#"
standard = "x12"
type = "850"
structure = """
BEG required
REF 2
N1.ST required loop=SHIP
  N3
N1.BT 2 loop=BILL
  PER
PO1 required many
"""
[segments.BEG]
01 = { element = "353", name = "Purpose", required = true, format = "an2", codes = ["00", "05"] }
02 = { name = "Number", format = "an3..5", pattern = "^[0-9]+$" }
03 = { name = "Date", format = "date8" }
04 = { format = "time4" }
05 = { unused = true }
[segments.N1]
qualifier = "01"
rules = ["P0304", "E0205"]
05 = {}
[segments."N1.ST"]
01.codes = ["ST"]
[segments."N1.BT"]
01.codes = ["BT"]
[segments.PO1]
01 = { format = "i..3", repeats = 2 }
02_1 = { required = true }
02_2 = { format = "n..4" }
"#;

fn checked(body: &str) -> Vec<String> {
    faults(
        &Scratch::new().with("guide.toml", GUIDE).with("in", x12("850", "004010", &[body])),
        "in --schema guide.toml",
    )
}

#[test]
fn siblings_with_one_tag_are_told_by_their_qualifier() {
    let body = "BEG*00*123*20240229*2359 N1*BT PER*A N1*ST**1*2 N3*A PO1*1^2*A:-12.34";
    assert_eq!(checked(body), [""; 0]);
    let scratch =
        Scratch::new().with("guide.toml", GUIDE).with("in", x12("850", "004010", &[body]));
    assert_eq!(
        outline(&records(&scratch, "in --schema guide.toml --each message")[0]),
        "ST BEG N1(PER) N1(N3) PO1 SE"
    );
}

#[test]
fn a_blank_after_a_tag_is_ignored_wherever_a_window_ends() {
    let order = x12("850", "004010", &["BEG*00*SA*P**20250314 N1*ST*A N3*B PO1*1*2*EA CTT*1"; 3]);
    let order = order.replace("N1*", "N1 *");
    agree(&order, "bundled".as_ref());
    assert_eq!(faults(&Scratch::new().with("in", order), "in --schema bundled"), [""; 0]);
}

#[test]
fn a_tag_of_an_odd_length_is_no_segment_of_the_message() {
    let order = x12("850", "004010", &["BEG*00*SA*P**20250314 A*1 PO1*1*2*EA CTT*1"]);
    let found = faults(&Scratch::new().with("in", order), "in --schema bundled");
    assert_eq!(found, ["unknown-segment A", "x12.odd-tag A"]);
}

#[test]
fn every_fault_of_structure() {
    assert_eq!(
        checked("REF REF REF N1*BT N3 N1*BT N1*BT"),
        [
            "missing-segment BEG",
            "too-many-segments REF",
            "unexpected-segment N3",
            "too-many-loops N1",
            "missing-segment N1",
            "missing-segment PO1"
        ]
    );
}

#[test]
fn every_fault_of_elements() {
    let faults = checked("BEG*01*12*20250229*2460*X*Y N1*ST*A*1**B PO1*1.5*:12345:C PO1*1^2^3");
    assert_eq!(
        faults,
        [
            "code BEG01",
            "too-short BEG02",
            "date BEG03",
            "time BEG04",
            "extra-element BEG05",
            "extra-element BEG06",
            "condition N104",
            "exclusion N105",
            "character PO101",
            "missing-element PO102",
            "too-long PO102_2",
            "extra-component PO102_3",
            "too-many-repetitions PO101_r3"
        ]
    );
}

#[test]
fn patterns() {
    assert_eq!(checked("BEG*00*A12 N1*ST PO1"), ["character BEG02"]);
}

#[test]
fn idocs_are_checked_against_their_definitions() {
    let idoc = |segments: &str| {
        format!(
            "<PARCEL01><IDOC><EDI_DC40><IDOCTYP>PARCEL01</IDOCTYP></EDI_DC40>{segments}</IDOC></PARCEL01>"
        )
    };
    let scratch = Scratch::new().with("we60.txt", crate::types::WE60).with("good", idoc("<Z1HEAD SEGMENT='1'/>")).with("empty", idoc(""))
        .with("bad", idoc("<Z1HEAD SEGMENT='1'><COLOUR>red</COLOUR></Z1HEAD><Z1HEAD SEGMENT='1'/><Z1ELSE SEGMENT='1'/>"));
    assert_eq!(faults(&scratch, "good --schema we60.txt"), [""; 0]);
    assert_eq!(faults(&scratch, "empty --schema we60.txt"), ["missing-segment"]);
    assert_eq!(
        faults(&scratch, "bad --schema we60.txt"),
        ["extra-element", "too-many-segments", "unknown-segment"]
    );
}

#[test]
fn a_fault_is_shown_as_a_compiler_would() {
    let scratch = Scratch::new()
        .with("guide.toml", GUIDE)
        .with("in", x12("850", "004010", &["BEG*00*123456 N1*ST PO1"]));
    let ran = scratch.run("validate in --schema guide.toml");
    let shown = &ran.ends(1, &[]).stdout;
    assert!(
        shown.contains("\"123456\" in BEG02 (Number) has 6 characters, and may have 5"),
        "{shown}"
    );
    assert!(shown.contains("4 | BEG*00*123456~\n  |        ^^^^^^\n"), "{shown}");
}

#[test]
fn no_fault_is_left_untold() {
    let ran = Scratch::new().with("guide.toml", GUIDE).pipe(
        "validate - --schema guide.toml",
        x12("850", "004010", &[&format!("BEG*00 N1*ST{}", " PO1*X".repeat(500))]).as_bytes(),
    );
    assert_eq!(ran.stdout.matches("schema.character").count(), 500);
}

#[test]
fn envelopes_need_no_schema() {
    let one = edifact("ORDERS", &["BGM+220", "BGM+220"])
        .replace("UNH+2", "UNH+1")
        .replace("UNT+3+2", "UNT+4+1");
    let scratch = Scratch::new().with("in", one.clone() + &one.replace("250314", "251314"));
    assert_eq!(
        faults(&scratch, "in"),
        [
            "duplicate UNH01",
            "edifact.unt-count UNT01",
            "duplicate UNB05",
            "date UNB04",
            "duplicate UNH01",
            "edifact.unt-count UNT01"
        ]
    );
}

#[test]
fn a_partner_states_only_its_differences() {
    let partner = "extends = 'bundled'\ntype = 'ORDERS'\n[change]\n'LIN/QTY' = 'required 1'\nPAI = 'unused'\n[add]\n'LIN/QTY' = 'ZZZ'\n[segments.BGM]\n01_1.codes = ['220']";
    let scratch = Scratch::new().with("partner.toml", partner).with(
        "in",
        edifact("ORDERS", &["BGM+221 DTM+137:20251301:102 PAI+1 LIN+1 QTY+21:1 ZZZ+1 LIN+2 UNS+S"]),
    );
    assert_eq!(
        faults(&scratch, "in --schema partner.toml"),
        ["code BGM01", "date DTM01_2", "unexpected-segment PAI", "missing-segment QTY"]
    );
}

#[test]
fn a_wrong_schema_is_refused() {
    let cases = [
        ("structure = 'BGM often'", "`often`"),
        ("extends = 's.toml'", "circle"),
        ("structure = 'BGM'\nsegments.BGM.01.format = 'x'", "no format"),
        ("structure = 'BGM'\nchange.LIN = '1'", "no `LIN`"),
    ];
    for (text, words) in cases {
        let scratch = Scratch::new()
            .with("s.toml", format!("standard = 'edifact'\ntype = 'ORDERS'\n{text}"))
            .with("in", edifact("ORDERS", &["BGM"]));
        scratch.run("validate in --schema s.toml").ends(2, &["s.toml", words]);
    }
}

#[test]
fn layouts_are_validated_strictly() {
    let stock = std::fs::read_to_string(project("examples/stock.txt")).unwrap();
    let scratch = Scratch::new()
        .with("p.toml", std::fs::read(project("examples/stock.toml")).unwrap())
        .with("good", &stock)
        .with("bad", stock.replacen('\n', "   surplus\n", 2));
    assert_eq!(faults(&scratch, "good --profile p.toml"), [""; 0]);
    assert_eq!(faults(&scratch, "bad --profile p.toml").len(), 2);
}

#[test]
fn show_indents_names_and_marks() {
    let scratch = Scratch::new()
        .with("guide.toml", GUIDE)
        .with("in", x12("850", "004010", &["BEG*07 N1*ST N3*\u{1b}[2J PO1"]));
    let shown = scratch.run("show in --schema guide.toml").stdout;
    assert!(shown.contains("  BEG  BEG01 Purpose: 07\n    ^ warning[schema.code]"), "{shown}");
    assert!(shown.contains("  N1  N101: ST\n    N3  N301: \\u{1b}[2J\n"), "{shown}");
    assert_eq!(scratch.pipe("show -", b"a,b\n1,2\n").stdout, "Record 1, -:2\n  a: 1\n  b: 2\n\n");
}

fn agree(input: &str, schema: &std::path::Path) {
    check_validation(input.as_bytes(), schema);
    // A small window seldom holds a trailer together with the next header.
    for profile in [Profile::new(), Profile::new().schema(schema).each("message")] {
        read_every_way(input.as_bytes(), &profile, &[20]).unwrap();
    }
}

const LIMITED_LOOPS: &str = r#"
standard = "x12"
type = "850"
structure = """
BEG required
N9 3
  MSG 2
PO1 required 12
  PID 2
  SAC 3
    CUR required
CTT
"""
"#;

#[test]
fn loops_that_are_alike_are_counted_one_by_one() {
    let checked = |lines: usize| {
        let body = format!("BEG*00 {}CTT*{lines}", "PO1*1 PID*F SAC*A CUR*BY ".repeat(lines));
        let order = x12("850", "004010", &[&body, &body]);
        let scratch = Scratch::new().with("guide.toml", LIMITED_LOOPS).with("in", order);
        faults(&scratch, "in --schema guide.toml")
    };
    assert_eq!(checked(12), [""; 0]);
    assert_eq!(checked(13), ["too-many-loops PO1"; 2]);
}

#[test]
fn a_level_without_its_parent_changes_nothing_for_the_next_message() {
    let guide = "standard = 'x12'\ntype = '856'\nstructure = '''\nHL many\nCUR required\n'''";
    let notices = x12("856", "004010", &["HL*1*9 CUR*1", "HL*1**20 CUR*1"]);
    let scratch = Scratch::new().with("guide.toml", guide).with("in", notices);
    assert_eq!(faults(&scratch, "in --schema guide.toml"), ["parent HL"]);
}

proptest! {
    #![proptest_config(seeded(150))]

    #[test]
    fn the_fast_way_finds_what_the_careful_one_does(
        orders in prop::collection::vec("(BGM|DTM|NAD|RFF|LIN|QTY|PRI|MOA|UNS|CNT|XYZ)([+:]{1,2}(1|S|102|20250314|1\\.5|é|\\?\\+|\n)?){0,5}", 1..30),
        guided in prop::collection::vec("(BEG|REF|N1|N3|PER|PO1|HL|LIN)([*:^]{1,2}(00|ST|BT|123|1|2|é|20250314)?){0,5}", 1..30),
    ) {
        agree(&edifact("ORDERS", &[&orders.join(" ")]), "bundled".as_ref());
        agree(&x12("856", "004010", &[&guided.join(" ")]), "bundled".as_ref());
        let scratch = Scratch::new().with("guide.toml", GUIDE);
        agree(&x12("850", "004010", &[&guided.join(" ")]), &scratch.path("guide.toml"));
    }

    #[test]
    fn the_fast_way_finds_each_fault_in_repeated_loops(
        stretches in prop::collection::vec(("(PO1|SAC|N9)\\*1( (PID|SAC\\*1 CUR|CUR|MSG|N9)\\*1){0,3} ", 1..7usize), 1..6),
    ) {
        let loops: String = stretches.iter().map(|(segments, count)| segments.repeat(*count)).collect();
        let body = format!("BEG*00 {loops}CTT*6");
        let scratch = Scratch::new().with("guide.toml", LIMITED_LOOPS);
        let guide = scratch.path("guide.toml");
        check_validation(x12("850", "004010", &[&body, &body]).as_bytes(), &guide);
    }

    /// Sound messages follow each other, so that shapes, steps and headers are met again. A few
    /// bytes are then changed, which leaves most of them nearly the same.
    #[test]
    fn the_fast_way_finds_each_change_in_repeated_messages(
        changes in prop::collection::vec((any::<prop::sample::Index>(), "[0-9A.,?:+*^'~é\\-\n ]{0,2}"), 0..4),
    ) {
        let change = |text: String| {
            let mut characters: Vec<String> = text.chars().map(String::from).collect();
            for (index, replacement) in &changes {
                // The interchange's header stays as it is.
                index.get_mut(&mut characters[110..]).clone_from(replacement);
            }
            characters.concat()
        };
        let order = "BGM+220+P1+9 DTM+137:20250314:102 LIN+1++400:EN IMD+F++:::a?+é QTY+21:3 PRI+AAA:1.50 LIN+2++400:EN QTY+21:4 UNS+S CNT+1:7 CNT+2:2";
        agree(&change(edifact("ORDERS", &[order; 4])), "bundled".as_ref());
        agree(&change(edifact("ORDERS", &[order; 4]).replace("UNOC", "UNOW")), "bundled".as_ref());
        let notice = "BSN*00*1*20250314*0800 HL*1**S HL*2*1*I LIN**EN*400 SN1**3*EA HL*3*1*I LIN**EN*400 SN1**4.5*EA CTT*3*48";
        agree(&change(x12("856", "004010", &[notice; 4])), "bundled".as_ref());
        let scratch = Scratch::new().with("guide.toml", GUIDE);
        let guided = "BEG*00*SA*P1**20250314 REF*DP*1 N1*ST*A N3*Way PO1*1*2*EA*1.5";
        agree(&change(x12("850", "004010", &[guided; 4])), &scratch.path("guide.toml"));
    }
}

fn bundled_faults(document: String) -> Vec<String> {
    faults(&Scratch::new().with("in", document), "in --schema bundled")
}

#[test]
fn the_bundled_loops_have_the_segments_of_later_versions() {
    let order = "BEG*00*SA*1**20250314 AMT*1*5 FA1*DF FA2*A*B N9*L1*X MTX**A PWK*A \
                 PO1*1*1*EA*1 SLN*1**I MTX**NOTE PID*F MEA*PD";
    assert_eq!(bundled_faults(x12("850", "005010", &[order])), [""; 0]);
    let response = "BAK*00*AC*P*20250314 TXI*ST CTB*A PO1*1*1*EA*1 ACK*IA AMT*1*1 SCH*1*EA N1*ST";
    assert_eq!(bundled_faults(x12("855", "004010", &[response])), [""; 0]);
}

#[test]
fn a_figure_that_cannot_be_added_up_is_a_fault() {
    let example = std::fs::read_to_string(project("examples/remittance.835")).unwrap();
    let remittance = example.replace("BPR*I*145.00", "BPR*I*1,540.00");
    assert_eq!(bundled_faults(remittance), ["character BPR02"]);
    let invoice = "BIG*20250314*1 IT1*1*1*EA*15 TDS*99999 TXI*ST*abc";
    assert_eq!(bundled_faults(x12("810", "004010", &[invoice])), ["character TXI02"]);
}

#[test]
fn a_date_with_a_zone_is_checked_up_to_that() {
    let order = |day: &str| format!("BGM+220+P DTM+137:2025{day}1200?+01:303 LIN+1 UNS+S");
    assert_eq!(bundled_faults(edifact("ORDERS", &[&order("0228")])), [""; 0]);
    assert_eq!(bundled_faults(edifact("ORDERS", &[&order("0231")])), ["date DTM01_2"]);
}
