//! A schema's own rules.

use super::{edifact, records, x12};
use crate::support::Scratch;

fn schema(kind: &str, rules: &[(&str, &str)]) -> String {
    let mut text = format!("extends = 'bundled'\ntype = '{kind}'\n");
    for (number, (name, check)) in rules.iter().enumerate() {
        text += &format!("[[rule]]\ncheck = '{check}'\ncode = 'R{number}'\nmessage = 'no'\n");
        if !name.is_empty() {
            text += &format!("loop = '{name}'\n");
        }
    }
    text
}

fn broken(document: String, schema: String) -> Vec<String> {
    let scratch = Scratch::new().with("in", document).with("own.toml", schema);
    let report = scratch.run("validate in --schema own.toml --json").json();
    let faults = report["diagnostics"].as_array().unwrap().iter();
    faults.map(|fault| fault["message"].as_str().unwrap().into()).collect()
}

#[test]
fn a_rule_sees_each_loop_of_its_kind_with_what_stands_above() {
    let claim = "BHT*0019 NM1*41*2 HL*1**20 NM1*85*2 HL*2*1*22 SBR*S CLM*A*1 NM1*82*1 NM1*DN*1 LX*1 SV1*HC:1*1 NM1*82*1";
    let rules = [
        ("2310", "false"),
        ("CLM/NM1[82]", "false"),
        ("/NM1", "null"),
        ("CLM", ".envelope.SBR01 == \"P\""),
        ("", "true, .type == \"837\""),
    ];
    assert_eq!(
        broken(x12("837", "005010", &[claim]), schema("837", &rules)),
        [
            "rule R0: no (NM1 \"82\" at segment 9)",
            "rule R0: no (NM1 \"DN\" at segment 10)",
            "rule R1: no (NM1 \"82\" at segment 9)",
            "rule R2: no (NM1 \"41\" at segment 3)",
            "rule R3: no (CLM \"A\" at segment 8)"
        ]
    );
}

#[test]
fn each_level_is_checked_by_itself() {
    let notice =
        "BSN*00*S*20250314*0930 HL*1**S HL*2*1*P TD1*CTN HL*3*2*P MAN*GM*1 HL*4*3*P TD1*CTN";
    assert_eq!(
        broken(
            x12("856", "004010", &[notice]),
            schema("856", &[("HL[P]", "seg(\"MAN\") != null")])
        ),
        ["rule R0: no (HL \"2\" at segment 4)", "rule R0: no (HL \"4\" at segment 8)"]
    );
}

#[test]
fn a_rule_that_fails_or_fits_no_loop_is_reported() {
    let order = edifact("ORDERS", &["BGM+220+P DTM+137:20250314:102 UNS+S"]);
    let faults = broken(order.clone(), schema("ORDERS", &[("", "seg(\"BGM\").BGM02 | dec > 0")]));
    assert!(faults[0].starts_with("rule R0 cannot be checked"), "{faults:?}");
    for (rule, words) in [
        (("2300", "true"), "the rule R0: the structure has no loop `2300`"),
        (("LIN", "sge"), "the rule R0, line 1"),
    ] {
        let scratch = Scratch::new().with("in", &order).with("own.toml", schema("ORDERS", &[rule]));
        scratch.run("validate in --schema own.toml").ends(2, &[words]);
    }
}

#[test]
fn a_job_rejects_only_the_message_that_breaks_a_rule() {
    let order = |article| format!("BEG*00*SA*{article}**20250314 PO1*1*1*EA*2**EN*{article}");
    let rule = ("PO1", "seg(\"PO1\").PO107 | lookup(\"known\") != null");
    let job = "state = 'state'\ninput.schema = 'guide/850.toml'\nmap.jq = 'seg(\"BEG\").BEG03'\n[[output]]\nfile = 'out.jsonl'\nif_exists = 'append'";
    let scratch = Scratch::new()
        .with("in", x12("850", "004010", &[&order("A"), &order("B"), &order("C")]))
        .with("guide/850.toml", schema("850", &[rule]) + "[tables]\nknown = 'articles.csv'")
        .with("guide/articles.csv", "article,name\nA,hinge\nC,bolt\n")
        .with("job.toml", job);
    scratch.run("run job.toml in").ends(1, &["rule R0"]);
    assert_eq!(scratch.text("out.jsonl"), "\"A\"\n\"C\"\n");
    scratch.put("guide/articles.csv", "article,name\nB,latch\n");
    scratch.run("replay job.toml").ends(0, &[]);
    assert_eq!(scratch.text("out.jsonl"), "\"A\"\n\"C\"\n\"B\"\n");
    assert_eq!(records(&scratch, "in --schema guide/850.toml --each message").len(), 3);
    scratch.put("job.toml", format!("records.force_single = true\n{job}"));
    scratch.run("run job.toml in --restart").ends(1, &["cannot be gathered"]);
    assert!(!scratch.run("ack in --schema guide/850.toml").stdout.contains("AK5*R"));
}
