//! Segments nest by a schema, and loops become records.

use recordmill::Profile;
use serde_json::json;

use super::{edifact, faults, outline, records, x12};
use crate::reference::read_every_way;
use crate::support::{Scratch, project};

const ORDER: &str = "BGM+220+PO-1 DTM+137:20250314:102 NAD+BY+B1 RFF+VA:9 DTM+171:20250101:102 NAD+SU+S1 LIN+1++A:EN QTY+21:5 PRI+AAA:1.5 LIN+2++B:EN QTY+21:7 UNS+S CNT+2:2";
const NOTICE: &str = "BSN*00*1*20250314*0930 HL*1**S N1*ST*DOCK N3*QUAY HL*2*1*O PRF*P1 HL*3*2*I LIN**UP*A HL*4*2*I LIN**UP*B HL*5*1*O PRF*P2 HL*6*5*I LIN**UP*C CTT*6";

fn nested(input: &str) -> String {
    read_every_way(input.as_bytes(), &Profile::new().schema("bundled"), &[1, 5, 64]).unwrap();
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
    scratch.put("p", "limits.mapping_memory = '4MiB'");
    scratch.run("convert in --schema bundled --profile p --jq .type").ends(1, &["larger than"]);
    let numbers = records(
        &scratch,
        "in --schema bundled --profile p --memory 1MiB --each LIN --jq .segments[0].LIN01 --report report",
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

/// The lines that a mapping yields, which must be the same with and without the bundled schemas.
fn mapped_both_ways(input: &str, mapping: &str) -> Vec<String> {
    let scratch = Scratch::new().with("in", input).with("m.jq", mapping);
    let flat = scratch.run("convert in --map m.jq");
    let nested = scratch.run("convert in --map m.jq --schema bundled");
    assert_eq!(flat.ends(0, &[]).stdout, nested.ends(0, &[]).stdout);
    flat.stdout.lines().map(|line| line.replace('"', "")).collect()
}

/// The outline of each loop's envelope.
fn envelopes(input: &str, each: &str) -> Vec<String> {
    let scratch = Scratch::new().with("in", input);
    let loops = records(&scratch, &format!("in --schema bundled --each {each}"));
    loops.iter().map(|one| outline(&one["envelope"])).collect()
}

const PALLETS: &str = "BGM+351 CPS+1 CPS+2+1 PAC+1 PCI+33E GIN+BJ+P1 CPS+3+1 PAC+1 PCI+33E GIN+BJ+P2 CPS+4+2 LIN+1++A QTY+12:1 CPS+5+3 LIN+2++B CPS+6+4 LIN+3++C CNT+2:3";
const CLAIMS: &str = "BHT*0019 HL*1**20 NM1*85 HL*2*1*22 SBR*P NM1*IL CLM*A HI*X HL*3*2*23 PAT*19 CLM*B NM1*82 LX*1 SV1*1 LX*2 SV1*2";

#[test]
fn a_level_may_name_any_earlier_level() {
    let advice = edifact("DESADV", &[PALLETS]);
    assert_eq!(
        nested(&advice),
        "UNH BGM CPS(CPS(PAC(PCI(GIN)) CPS(LIN(QTY) CPS(LIN))) CPS(PAC(PCI(GIN)) CPS(LIN))) CNT UNT"
    );
    let scratch = Scratch::new().with("in", &advice);
    assert!(faults(&scratch, "in --schema bundled").is_empty());
    let lines = records(
        &scratch,
        "in --schema bundled --each LIN --jq [.segments[0].LIN03,(.envelope|segs.GIN02|values)]",
    );
    assert_eq!(lines, [json!(["A", "P1"]), json!(["C", "P1"]), json!(["B", "P2"])]);
    assert_eq!(mapped_both_ways(&advice, "[loops(\"CPS\") | .CPS01]"), ["[1,2,4,6,3,5]"]);

    let notice =
        x12("856", "004010", &["BSN*00 HL*S1**S HL*O1*S1*O HL*O2*S1*O HL*I1*O1*I LIN*1"; 2]);
    assert_eq!(nested(&notice), "ST BSN HL(HL(HL(LIN)) HL) SE");
    let whole = records(&Scratch::new().with("in", &notice), "in --schema bundled");
    assert_eq!(outline(&whole[0]).matches("HL(HL(HL(LIN)) HL)").count(), 2);
}

proptest::proptest! {
    #![proptest_config(crate::support::seeded(24))]

    #[test]
    fn each_line_has_the_packages_that_it_names(picks in proptest::collection::vec(0..1000usize, 1..25)) {
        let mut body = String::from("BGM+351");
        let mut chains: Vec<Vec<String>> = Vec::new();
        for (index, pick) in picks.iter().enumerate() {
            let (number, parent) = (index + 1, pick % (index + 1));
            let mut chain = if parent == 0 { Vec::new() } else { chains[parent - 1].clone() };
            chain.push(number.to_string());
            chains.push(chain);
            body += &format!(" CPS+{number}+{parent} PAC+{number} LIN+{number}");
        }
        let advice = edifact("DESADV", &[&body]);
        let scratch = Scratch::new().with("in", &advice);
        let found = records(&scratch, "in --schema bundled --each LIN --jq [.envelope|segs.PAC01|values]");
        let mut found: Vec<Vec<String>> = serde_json::from_value(found.into()).unwrap();
        found.sort();
        chains.sort();
        assert_eq!(found, chains);
        mapped_both_ways(&advice, "loops(\"CPS\")");
    }
}

#[test]
fn levels_out_of_order_are_moved_in_a_message_that_is_swapped() {
    let pallets = (1..=15_000).map(|number| format!(" CPS+{number} PAC+{number}"));
    let cartons =
        (1..=15_000).map(|number| format!(" CPS+{}+{number} LIN+{number}", 15_000 + number));
    let body: String = pallets.chain(cartons).collect();
    let scratch = Scratch::new().with("in", edifact("DESADV", &[&format!("BGM+351{body}")]));
    let arguments =
        "in --schema bundled --memory 1MiB --each LIN --jq .envelope.PAC01==.segments[0].LIN01";
    assert_eq!(records(&scratch, arguments), vec![json!(true); 15_000]);
}

#[test]
fn levels_out_of_order_obey_the_limit_of_depth() {
    let body: String = (1..40)
        .map(|at| format!(" CPS+{}+{} CPS+{}", 2 * at + 1, 2 * at - 1, 2 * at + 2))
        .collect();
    let input = edifact("DESADV", &[&format!("BGM+351 CPS+1 CPS+2{body}")]);
    let scratch = Scratch::new().with("in", input).with("p.toml", "limits.depth = 20");
    scratch.run("convert in --schema bundled --profile p.toml").ends(1, &["limit.depth"]);
}

#[test]
fn an_envelope_has_header_loops_and_no_other_claim_or_line() {
    let claims = x12("837", "005010X222A1", &[CLAIMS]);
    assert_eq!(envelopes(&claims, "LX"), ["ST BHT HL(NM1 HL(SBR NM1 HL(PAT CLM(NM1))))"; 2]);

    let order = "BGM+220 DTM+137 RFF+A NAD+BY CTA+A NAD+SU RFF+B CTA+B LIN+1 QTY+1 LIN+2 RFF+C UNS+S CNT+2:2";
    let order = edifact("ORDERS", &[order]);
    assert_eq!(envelopes(&order, "CTA"), ["UNH BGM DTM RFF NAD", "UNH BGM DTM RFF NAD(RFF)"]);
    assert_eq!(
        envelopes(&order, "RFF"),
        ["UNH BGM DTM", "UNH BGM DTM NAD", "UNH BGM DTM NAD(CTA) NAD(CTA) LIN"]
    );
    assert_eq!(envelopes(&order, "CNT"), ["UNH BGM DTM RFF NAD(CTA) NAD(RFF CTA) UNS"]);
    let scratch = Scratch::new().with("in", order);
    scratch.run("convert in --schema bundled --each RFF --report report").ends(0, &[]);
    assert_eq!(scratch.json("report")["left_out"], json!({"CNT": 1, "LIN": 1, "QTY": 1}));
}

#[test]
fn a_flood_of_notes_costs_the_envelope_no_party() {
    let notes = format!(" FTX+AAI+++{}", "x".repeat(300)).repeat(1000);
    let order = edifact("ORDERS", &[&format!("BGM+220 DTM+137{notes} NAD+BY LIN+1 UNS+S")]);
    assert_eq!(envelopes(&order, "LIN"), ["UNH BGM DTM NAD"]);
}

#[test]
fn each_package_is_a_record() {
    let advice = edifact("DESADV", &[PALLETS]);
    let packages = records(&Scratch::new().with("in", &advice), "in --schema bundled --each CPS");
    assert_eq!(
        packages.iter().map(outline).collect::<Vec<_>>(),
        [
            "CPS",
            "CPS(PAC(PCI(GIN)))",
            "CPS(LIN(QTY))",
            "CPS(LIN)",
            "CPS(PAC(PCI(GIN)))",
            "CPS(LIN)"
        ]
    );
    assert_eq!(outline(&packages[3]["envelope"]), "UNH BGM CPS(CPS(PAC(PCI(GIN)) CPS))");
}

#[test]
fn each_takes_the_name_of_a_loop() {
    let scratch = Scratch::new().with("in", x12("837", "005010X222A1", &[CLAIMS]));
    let each = |name: &str| records(&scratch, &format!("in --schema bundled --each {name}"));
    assert_eq!(each("2300"), each("CLM"));
    assert_eq!(each("2000"), each("HL"));
    let providers = each("2310");
    assert_eq!(providers.len(), 1);
    assert_eq!(providers[0]["segments"], json!([{"tag": "NM1", "NM101": "82"}]));
    scratch.run("convert in --schema bundled --each 2300X").ends(2, &["did you mean `2300`"]);
    scratch.run("convert in --schema bundled --each 2100").ends(0, &["has no loop 2100"]);
}

#[test]
fn loops_are_the_same_with_and_without_a_schema() {
    let claims = x12("837", "005010X222A1", &[CLAIMS]);
    let services = "loops(\"CLM\") | [.CLM01, (loops(\"LX\") | seg(\"SV1\").SV101)]";
    assert_eq!(mapped_both_ways(&claims, services), ["[A]", "[B,1,2]"]);
    assert_eq!(mapped_both_ways(&claims, "loops(\"CLM\")").len(), 2);
    let with_ends = services.replace("(\"CLM\")", "(\"CLM\"; [\"HL\", \"SE\"])");
    assert_eq!(mapped_both_ways(&claims, &with_ends), ["[A]", "[B,1,2]"]);

    // In an 856, LIN opens no loop of its own.
    let notice = x12("856", "004010", &["BSN*00 HL*1**I LIN*A SN1**5 HL*2*1*I LIN*B CTT*2"]);
    let items = "loops(\"LIN\") | [.LIN01, segs.tag]";
    assert_eq!(mapped_both_ways(&notice, items), ["[A,SN1]", "[B]"]);

    let order = edifact("ORDERS", &["BGM+220 DTM+137 NAD+BY CUX+2 NAD+SU RFF+A LIN+1 UNS+S"]);
    assert_eq!(mapped_both_ways(&order, "loops(\"NAD\") | [segs.tag]"), ["[]", "[RFF]"]);

    let advice = edifact("RECADV", &["BGM+632 CPS+1 LIN+1 QTY+1 CPS+2 PAC+1 LIN+2"]);
    assert_eq!(mapped_both_ways(&advice, items), ["[1,QTY]", "[2]"]);
}

#[test]
fn a_line_keeps_what_is_late_in_it_or_lacks_its_outer_loop() {
    let order =
        edifact("ORDERS", &["BGM+220 DTM+137 LIN+1 PRI+A MOA+1 LIN+2 PRI+A MOA+2 UNS+S MOA+3"]);
    assert_eq!(mapped_both_ways(&order, "loops(\"LIN\") | [segs.MOA01 | values]"), ["[1]", "[2]"]);

    let payment =
        x12("835", "005010X221A1", &["BPR*I TRN*1 N1*PR CLP*A NM1*QC CLP*B SVC*1 SVC*2 PLB*1"]);
    assert_eq!(mapped_both_ways(&payment, "loops(\"CLP\") | [segs.tag]"), ["[NM1]", "[SVC,SVC]"]);
    assert_eq!(envelopes(&payment, "SVC"), ["ST BPR TRN N1 CLP"; 2]);

    let notice = x12("856", "004010", &["BSN*00 HL*1**O HL*2*1*I SN1**5 LIN*A"]);
    assert_eq!(nested(&notice), "ST BSN HL(HL(SN1 LIN)) SE");
}

#[test]
fn own_seg_never_takes_a_lines_date_for_the_headers() {
    let body = "BGM+220 DTM+137:1 LIN+1 DTM+2:7 LIN+2 UNS+S MOA+79:9";
    let mapping = r#"[own_seg("DTM"; "2"), seg("DTM"; "2").DTM01_2, own_seg("MOA").MOA01_2,
        (own_segs("LIN") | .LIN01), (loops("LIN") | own_seg("DTM"; "2").DTM01_2)]"#;
    assert_eq!(mapped_both_ways(&edifact("ORDERS", &[body]), mapping), ["[null,7,9,1,2,7,null]"]);

    let scratch = Scratch::new().with("in", edifact("ORDCHG", &[body])).with("m.jq", mapping);
    assert_eq!(scratch.run("convert in --map m.jq").ends(1, &["own_seg", "--schema"]).stdout, "");
}

#[test]
fn own_seg_looks_into_a_record_that_is_one_loop() {
    let scratch = Scratch::new().with("in", edifact("ORDERS", &[ORDER]));
    let arguments =
        r#"in --schema bundled --each LIN --jq [own_seg("LIN").LIN01,own_seg("QTY").QTY01_2]"#;
    assert_eq!(records(&scratch, arguments), [json!(["1", "5"]), json!(["2", "7"])]);
}

#[test]
fn loops_refuses_the_name_of_a_loop() {
    let scratch = Scratch::new().with("in", x12("856", "004010", &[NOTICE]));
    scratch.run(r#"convert in --jq loops("2300")"#).ends(1, &["not its name `2300`"]);
}

#[test]
fn an_item_of_a_ship_notice_keeps_its_quantity() {
    let body =
        "BSN*00*1*20250314*0930 HL*1**S HL*2*1*I LIN**UP*A SN1**5*EA PID*F HL*3*1*I LIN**UP*B";
    let scratch = Scratch::new().with("in", x12("856", "004010", &[body]));
    let items = records(&scratch, "in --schema bundled --each LIN");
    assert_eq!(items.iter().map(outline).collect::<Vec<_>>(), ["LIN(SN1 PID)", "LIN"]);
}

#[test]
fn no_loop_is_cut_from_under_a_parent_that_is_in_doubt() {
    let payment = "BPR*I*9*C*CHK TRN*1*7 N1*PR*A N1*PE*B LX*1";
    let claim = "CLP*C1*1*5*5 NM1*QC*1*ONE SVC*HC:1*5*5";
    let twice = "BSN*00*1*20250314*0930 HL*1**S HL*2*1*O HL*2*1*O HL*3*2*I LIN**UP*A";
    for (kind, body, each) in [
        ("835", format!("{payment} {claim} {}", claim.replace("CLP", "CLX")), "SVC"),
        ("835", format!("{payment} SVC*HC:1*5*5"), "SVC"),
        ("856", twice.into(), "LIN"),
    ] {
        let scratch = Scratch::new().with("in", x12(kind, "005010", &[&body]));
        let ran = scratch.run(&format!("convert in --schema bundled --each {each}"));
        assert_eq!(ran.ends(1, &["schema.parent"]).stdout, "", "{body}");
    }
}

#[test]
fn levels_that_are_passed_on_as_edi_keep_their_order() {
    let body = "BSN*00*1*20250314*0930 HL*1**S HL*2*1*O HL*3*1*O HL*4*2*I LIN**UP*A CTT*4";
    let scratch = Scratch::new().with("in", x12("856", "004010", &[body]));
    let flat = scratch.run("convert in --to x12");
    let nested = scratch.run("convert in --to x12 --schema bundled");
    assert_eq!(nested.ends(0, &[]).stdout, flat.ends(0, &[]).stdout);
}

#[test]
fn a_character_set_that_shows_late_applies_to_the_segment_that_shows_it() {
    let order = std::fs::read_to_string(project("examples/order.x12")).unwrap();
    let order = order.replace("SE*4", "SE*5");
    let (head, lines) = order.split_at(order.find("PO1").unwrap());
    let latin1 = [head.as_bytes(), b"REF*ZZ*M\xFCller~\n", lines.as_bytes()].concat();
    let ran = Scratch::new().pipe(r#"convert - --schema bundled --jq seg("REF").REF02"#, &latin1);
    assert_eq!(ran.ends(0, &[]).stdout, "\"Müller\"\n");
}
