//! `schema import` of BizTalk's XSD, SEF and Bots' grammars, on made-up messages.

use super::import::zip;
use super::{edifact, faults, outline, records, x12};
use crate::support::Scratch;

const XSD: &str = include_str!("../definitions/X12_00501_990.xsd");
const GRAMMAR: &str = include_str!("../definitions/990005010.py");

const SEF: &str = "\
.VER 1.6
.INI
../MILL,,005 010,X,X12-5010,Parcels
.PRIVATE MILL
.SETS
nonsense
.PUBLIC
.SETS
990=^[ST,M][PAR*1,M]+10[.NTE,,>1]{WHO:1[!WHO]}{:1[WHO][NTE]}[LS]{BOX:>1+5[BOX*1]
[PAR,,2]}[LE][SE,M]
.SEGS
PAR=[1,M][2][3]+C0302,..M[2:2].
NTE=[2]
WHO=[1,M]
BOX=[C900,M]{2[2]},.*1.
LS=
LE=
.COMS
C900=[1,M][2][3],.#.
.ELMS
1=ID,1,2
2=AN,1,5
3=N0,1,3
.CODES
1=8:11,HY:IB%[HZ{Q}]+990/4///1[IA]+990/5///1[9]+990/8///1-1+990/2///3
.SEMREFS
990/2=rule
";

fn refuses(name: &str, text: &str, words: &[&str]) {
    let scratch = Scratch::new().with(name, text);
    scratch.run(&format!("schema import {name} -o schemas")).ends(1, words);
    assert_eq!(scratch.names(), [name]);
}

#[test]
fn biztalk_in_utf16() {
    let utf16: Vec<u8> =
        format!("\u{FEFF}{XSD}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let scratch = Scratch::new()
        .with("any-name", utf16)
        .with(
            "good",
            x12(
                "990",
                "005010",
                &["PAR*S*20250314*7 WHO*R*Mill WHO*S BOX*L:1.5 PAR*S PAR*L BOX*S"],
            ),
        )
        .with("bad", x12("990", "005010", &["PAR*M**7 WHO*R BOX*S:x PAR*S*20251301 BOX*S BOX*S"]));
    scratch
        .run("schema import any-name -o schemas")
        .ends(0, &["note: any-name, C900: rules between the components", "1 schema"]);
    assert_eq!(faults(&scratch, "good --schema schemas"), [""; 0]);
    assert_eq!(
        outline(&records(&scratch, "good --schema schemas")[0]),
        "ISA GS ST PAR WHO WHO BOX(PAR PAR) BOX SE GE IEA"
    );
    assert_eq!(records(&scratch, "good --schema schemas --each 2000").len(), 2);
    let mut found = faults(&scratch, "bad --schema schemas");
    found.sort();
    assert_eq!(
        found,
        [
            "character BOX01_2",
            "code PAR01",
            "condition PAR02",
            "date PAR02",
            "missing-element WHO02",
            "missing-segment WHO",
            "too-many-loops BOX"
        ]
    );
}

#[test]
fn biztalk_for_edifact() {
    let xsd = XSD.replace("X12_00501_990", "EFACT_D96A_PARCEL").replace("X12_N0", "EDIFACT_N");
    let scratch = Scratch::new()
        .with("p.xsd", xsd)
        .with("in", edifact("PARCEL", &["PAR+S+20250314+1.5 WHO+S"]));
    scratch.run("schema import p.xsd -o schemas").ends(0, &[]);
    assert_eq!(scratch.list("schemas"), ["schemas/PARCEL-D.96A.toml"]);
    assert_eq!(faults(&scratch, "in --schema schemas"), [""; 0]);
}

#[test]
fn a_damaged_or_foreign_xsd_is_refused_with_its_line() {
    refuses(
        "a.xsd",
        &XSD.replace("ref=\"BOX\"", "ref=\"BAG\""),
        &["line 16: `BAG` is not defined"],
    );
    refuses(
        "a.xsd",
        &XSD.replace("maxOccurs=\"2\"", "maxOccurs=\"two\""),
        &["line 15: maxOccurs is `two`"],
    );
    refuses("a.xsd", &XSD.replace("ref=\"BOX\"", "ref=\"X12_00501_990\""), &["contains itself"]);
    refuses("a.xsd", &XSD[..400], &["line 7", "no well-formed XML"]);
    refuses("a.xsd", &XSD.replace("X12_00501_990", "Invoice"), &["no EDI message or IDoc"]);
    refuses("a.xsd", &"<a>".repeat(100_000), &["nested more than 200 deep"]);
}

#[test]
fn sef_with_masks_and_subsets() {
    let scratch = Scratch::new()
        .with("guide", SEF.replace('\n', "\r\n"))
        .with(
            "good",
            x12("990", "005010", &["PAR*10*AB WHO*IA NTE*A WHO*Q LS BOX*9::5*A PAR*IB*A*1 LE"]),
        )
        .with("bad", x12("990", "005010", &["PAR*12*A WHO*IA LS BOX*8:A*A*B LE"]));
    scratch
        .run("schema import guide -o schemas")
        .ends(0, &["line 27: semantic rules", "line 25: a subset of codes", "1 schema"]);
    assert_eq!(scratch.list("schemas"), ["schemas/990-005010-.._MILL.toml"]);
    assert_eq!(faults(&scratch, "good --schema schemas"), [""; 0]);
    assert_eq!(
        outline(&records(&scratch, "good --schema schemas")[0]),
        "ISA GS ST PAR WHO(NTE) WHO LS(BOX(PAR) LE) SE GE IEA"
    );
    assert_eq!(
        faults(&scratch, "bad --schema schemas"),
        [
            "code PAR01",
            "too-short PAR02",
            "missing-segment WHO",
            "code BOX01",
            "extra-element BOX01_2",
            "extra-element BOX03"
        ]
    );
}

#[test]
fn sef_for_edifact() {
    let sef = ".INI\nP,,D 96A,UN,D96A,\n.SETS\nPARCEL=[UNH,M]{SG1:9[PAR,M]}[UNT,M]\n\
               .SEGS\nPAR=[1001][1001]+D1(010,020)\n.ELMS\n1001=N,1,3\n";
    let scratch =
        Scratch::new().with("p.sef", sef).with("in", edifact("PARCEL", &["PAR+1.5 PAR+1+2"]));
    scratch.run("schema import p.sef -o schemas").ends(0, &[]);
    assert_eq!(faults(&scratch, "in --schema schemas"), ["exclusion PAR02"]);
}

#[test]
fn a_damaged_sef_is_refused_with_its_line() {
    refuses("a.sef", &SEF.replace("[LE]", "[LE"), &["line 9: expected ]"]);
    refuses("a.sef", &SEF.replace("PAR*1", "PAR*2"), &["line 12: `PAR` is used with its mask 2"]);
    refuses("a.sef", &SEF.replace("2=AN,1,5\n", ""), &["line 12: `2` is not defined in .ELMS"]);
    refuses("a.sef", &SEF.replace("8:11", "1:999999999"), &["line 25: the ranges of codes"]);
    refuses(
        "a.sef",
        &SEF.replace("{2[2]}", "{99{99{99[2]}}}"),
        &["line 15: `BOX` has more elements"],
    );
    refuses("a.sef", &SEF.replace(",X,", ",TD,"), &["line 3: the agency is \"TD\""]);
    refuses("a.sef", "EDIDE1001\x01\x7f", &["encrypted"]);
}

#[test]
fn grammars_in_a_wheel() {
    let (structure, definitions) = GRAMMAR.split_at(GRAMMAR.find("recorddefs =").unwrap());
    let grammar = format!("from .records005010 import recorddefs\n{structure}");
    let wheel = zip(&[
        ("x12/5010/990005010.py", grammar.as_bytes()),
        ("x12/5010/991005010.py", grammar.as_bytes()),
        ("x12/5010/records005010.py", definitions.as_bytes()),
        ("x12/4010/990004010.py", grammar.as_bytes()),
        (
            "x12/envelope.py",
            b"structure = [{ID: 'ISA', MIN: 0, MAX: 9, LEVEL: [{ID: 'ST', MIN: 0, MAX: 9}]}]",
        ),
        ("setup.py", b"raise SystemExit(3)"),
    ]);
    let scratch = Scratch::new()
        .with("g.whl", wheel)
        .with("good", x12("991", "005010", &["PAR*AB*20250314^250315 BOX*A:1.5 PAR*ABC BOX"]))
        .with("bad", x12("990", "005010", &["PAR*A BOX*:1 PAR*AB*20251301"]));
    scratch.run("schema import g.whl -o all").ends(
        1,
        &[
            "left out: x12/4010/990004010.py: it imports `recorddefs` from records005010.py",
            "2 schemas",
        ],
    );
    scratch.run("schema import g.whl --only 5010/ -o schemas").ends(0, &["2 schemas"]);
    scratch.run("schema import g.whl --only 3040 -o schemas").ends(1, &["--only"]);
    assert_eq!(faults(&scratch, "good --schema schemas"), [""; 0]);
    assert_eq!(
        outline(&records(&scratch, "good --schema schemas")[0]),
        "ISA GS ST PAR BOX(PAR) BOX SE GE IEA"
    );
    assert_eq!(
        faults(&scratch, "bad --schema schemas"),
        ["too-short PAR01", "missing-element BOX01", "date PAR02"]
    );
}

#[test]
fn a_grammar_may_list_components_after_their_composite() {
    let grammar = GRAMMAR
        .replace("'C', [['BOX01.01'", "'C', 1, 'AN'], ['BOX01.01'")
        .replace("'R']]]]", "'R']]");
    let scratch = Scratch::new()
        .with("990005010.py", grammar)
        .with("in", x12("990", "005010", &["PAR*AB BOX*A:1.5 BOX*A:x"]));
    scratch.run("schema import 990005010.py -o schemas").ends(0, &[]);
    assert_eq!(faults(&scratch, "in --schema schemas"), ["character BOX01_2"]);
}

#[test]
fn a_grammars_fields_are_placed_by_their_names() {
    let grammar = GRAMMAR.replace("'PAR01'", "'PAR03'");
    let scratch = Scratch::new()
        .with("990005010.py", grammar.replace("'PAR02'", "'PAR01'").replace("'PAR03'", "'PAR02'"))
        .with("in", x12("990", "005010", &["PAR*20250314*AB"]));
    scratch.run("schema import 990005010.py -o schemas").ends(0, &[]);
    assert_eq!(faults(&scratch, "in --schema schemas"), [""; 0]);
}

#[test]
fn a_sef_that_may_be_cut_off_is_reported() {
    let scratch = Scratch::new().with("a.sef", &SEF[..SEF.find(",HY:IB").unwrap()]);
    scratch
        .run("schema import a.sef -o schemas")
        .ends(0, &["line 25: the last line has no line end"]);
}

#[test]
fn a_grammar_with_code_is_refused_with_its_line() {
    let name = "990005010.py";
    refuses(
        name,
        &GRAMMAR.replace("99999", "count()"),
        &["line 10: expected a comma", "never run"],
    );
    refuses(
        name,
        &format!("{GRAMMAR}recorddefs.update(more)\n"),
        &["line 21: `recorddefs` is changed"],
    );
    refuses(name, &GRAMMAR.replace("(2, 3)", "'two'"), &["line 18: expected a field"]);
    refuses(name, &GRAMMAR.replace("'ST'", "'HEAD'"), &["line 8", "only grammars for X12"]);
    refuses(name, &format!("structure = {}", "[".repeat(100_000)), &["nested more than 64 deep"]);
    refuses("orders.py", GRAMMAR, &["name it like 850004010.py"]);
}

#[test]
fn another_tools_file_is_no_schema_until_it_is_imported() {
    let scratch = Scratch::new().with("a.sef", SEF).with("in", x12("990", "005010", &["PAR"]));
    scratch.run("validate in --schema a.sef").ends(2, &["recordmill schema import a.sef"]);
}
