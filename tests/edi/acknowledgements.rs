//! `ack`, alone and in a job.

use super::validation::GUIDE;
use super::{edifact, faults, x12};
use crate::support::{Ran, Scratch, project, required};

const SOUND: &str = "BEG*00 N1*ST PO1";
const FAULTY: &str = "BEG*07*12 XYZ N1*ST PO1*1*:1";

/// The answer's segments, once our own validation has passed them.
fn answer(scratch: &Scratch, input: &str, flags: &str) -> Vec<String> {
    let answer = scratch
        .pipe(&format!("ack - --state state {flags}"), input.as_bytes())
        .ends(0, &[])
        .stdout
        .clone();
    scratch.put("answer", &answer);
    assert_eq!(faults(scratch, "answer --schema bundled"), [""; 0], "{answer}");
    answer
        .split(['~', '\''])
        .map(|segment| segment.trim().to_owned())
        .filter(|segment| !segment.is_empty() && !segment.starts_with("UNA"))
        .collect()
}

fn inner(segments: &[String], envelopes: usize) -> String {
    segments[envelopes..segments.len() - envelopes].join(" ")
}

#[test]
fn a_997_tells_each_fault_by_its_code_and_place() {
    let scratch = Scratch::new().with("guide.toml", GUIDE);
    let first = answer(&scratch, &x12("850", "004010", &[SOUND, FAULTY]), "--schema guide.toml");
    assert_eq!(
        inner(&first, 3),
        "AK1*PO*9 AK2*850*0001 AK5*A AK2*850*0002 AK3*BEG*2**8 AK4*1*353*7*07 AK4*2**4*12 AK3*XYZ*3**6 AK3*PO1*5**8 AK4*2:1**1 AK5*R*5 AK9*P*2*2*1"
    );
    assert!(
        first[0].contains("*01*MILL           *ZZ*SHOP           *")
            && first[1].starts_with("GS*FA*MILLAPP*SHOPAPP*"),
        "{first:?}"
    );
    let second = answer(&scratch, &x12("850", "004010", &[SOUND]), "");
    assert_eq!(
        [first.last().unwrap(), second.last().unwrap()],
        ["IEA*1*000000001", "IEA*1*000000002"]
    );
}

#[test]
fn a_guide_of_version_5010_gets_a_999() {
    let scratch = Scratch::new().with("guide.toml", GUIDE);
    let segments = answer(
        &scratch,
        &x12("850", "005010X999", &[FAULTY]).replace("SE*6", "SE*7"),
        "--schema guide.toml",
    );
    assert_eq!(
        inner(&segments, 3),
        "AK1*PO*9*005010X999 AK2*850*0001 IK3*BEG*2**8 IK4*1*353*7*07 IK4*2**4*12 IK3*XYZ*3**6 IK3*PO1*5**8 IK4*2:1**1 IK5*R*4*5 AK9*R*1*1*0"
    );
    assert!(segments[1].ends_with("*005010X231A1") && segments[2].starts_with("ST*999*"));
}

#[test]
#[ignore = "needs Python with .ci/requirements.txt"]
fn pyx12_passes_our_999s() {
    let python = required("RECORDMILL_TEST_PYTHON");
    let guide = GUIDE
        .replace("850", "837")
        .replace("PO1 required many", "PO1 required many\nCLM loop=2300\n  DTP");
    let scratch = Scratch::new().with("guide.toml", guide);
    let bodies = [SOUND, FAULTY, "BEG*00", &format!("{SOUND} CLM*A7 XYZ")];
    let claims = x12("837", "005010X222A1", &bodies).replace("GS*PO", "GS*HC");
    assert!(answer(&scratch, &claims, "--schema guide.toml").contains(&"CTX*CLM01:A7".into()));
    Ran::from(
        std::process::Command::new(python)
            .arg(project("tests/outside_judge.py"))
            .arg(scratch.path("answer"))
            .output()
            .unwrap(),
    )
    .ends(0, &[]);
}

#[test]
fn a_ta1_comes_if_asked_for_or_if_the_envelope_is_wrong() {
    let (scratch, sound) = (Scratch::new(), x12("850", "004010", &[SOUND]));
    assert_eq!(
        answer(&scratch, &sound.replace("077*0*P", "077*1*P"), "")[1],
        "TA1*000000077*250314*0930*A*000"
    );
    assert_eq!(
        inner(&answer(&scratch, &sound, "--kind ta1"), 1),
        "TA1*000000077*250314*0930*A*000"
    );
    assert_eq!(
        inner(&answer(&scratch, &sound.replace("IEA*1*000000077", "IEA*1*000000078"), ""), 1),
        "TA1*000000077*250314*0930*R*001"
    );
    assert_eq!(
        inner(&answer(&scratch, &sound[..sound.find("N1").unwrap()], ""), 1),
        "TA1*000000077*250314*0930*R*023"
    );
    assert_eq!(
        inner(&answer(&scratch, &sound.replace("GE*1*9", "GE*1*8"), ""), 3),
        "AK1*PO*9 AK2*850*0001 AK5*A AK9*R*1*1*0*4"
    );
}

#[test]
fn contrl_counts_the_tag_as_the_first_element() {
    let orders = edifact(
        "ORDERS",
        &["BGM+220 DTM+137 UNS+S", "BGM+220 DTM+137:20251301:102 XYZ UNS+S", "BGM+220 UNS+S"],
    )
    .replace("UNT+4+3", "UNT+9+3");
    let segments = answer(&Scratch::new(), &orders, "--schema bundled");
    assert!(
        segments[0].starts_with("UNB+UNOC:3+MILL:ZZ+SHOP:14+")
            && segments[1].ends_with("+CONTRL:D:3:UN"),
        "{segments:?}"
    );
    assert_eq!(
        inner(&segments, 2),
        "UCI+77+SHOP:14+MILL:ZZ+7 UCM+1+ORDERS:D:96A:UN+7 UCM+2+ORDERS:D:96A:UN+4 UCS+3 UCD+12+2:2 UCS+4+15 UCM+3+ORDERS:D:96A:UN+4+29+UNT UCS+2+13"
    );
    let cut_off = answer(&Scratch::new(), &orders[..orders.find("UNZ").unwrap()], "");
    assert_eq!(inner(&cut_off, 2), "UCI+77+SHOP:14+MILL:ZZ+4+13+UNZ");
}

#[test]
fn the_answer_has_the_delimiters_of_the_sender() {
    let scratch = Scratch::new();
    let orders = format!(
        "UNA>|.! #{}",
        edifact("ORDERS", &["BGM+220"]).replace(':', ">").replace('+', "|").replace('\'', "#")
    );
    answer(&scratch, &orders, "");
    assert!(scratch.text("answer").contains("UCI|77|SHOP>14|MILL>ZZ|7#"));
    answer(&scratch, &x12("850", "004010", &[SOUND]).replace('*', "|").replace("~\n", "\n"), "");
    assert!(scratch.text("answer").contains("\nAK5|A\nAK9|A|1|1|1\n"));
}

#[test]
fn an_acknowledgement_is_never_acknowledged() {
    for input in [
        edifact("ORDERS", &["BGM+220"]),
        x12("850", "004010", &[SOUND]).replace("077*0*P", "077*1*P"),
    ] {
        let scratch = Scratch::new();
        answer(&scratch, &input, "");
        assert_eq!(scratch.run("ack answer --state state").ends(0, &["never answered"]).stdout, "");
    }
    Scratch::new().pipe("ack -", b"a,b\n1,2\n").ends(1, &["no EDIFACT or X12"]);
}

const JOB: &str = "input.schema = 'bundled'\n[[output]]\nfile = 'acks/{input}.edi'\nack = true\n[[output]]\nfile = 'out/{input}.jsonl'";

#[test]
fn a_job_answers_once_and_rejects_what_it_does_not_deliver() {
    let scratch = Scratch::new()
        .with("job.toml", JOB)
        .with("in.edi", edifact("ORDERS", &["BGM+220 DTM+137 UNS+S", "BGM+220 DTM+137 UNS+X"]));
    scratch.run("run job.toml in.edi").ends(1, &[]);
    let sent = scratch.text("acks/in.edi");
    assert!(
        sent.contains("UCM+1+ORDERS:D:96A:UN+7'") && sent.contains("UCM+2+ORDERS:D:96A:UN+4'"),
        "{sent}"
    );
    assert_eq!(scratch.text("out/in.jsonl").lines().count(), 1);
    std::fs::remove_file(scratch.path("acks/in.edi")).unwrap();
    scratch.run("run job.toml in.edi");
    assert_eq!(scratch.list("acks"), [""; 0]);
}

#[test]
fn a_job_does_not_answer_before_its_records_are_committed() {
    let scratch = Scratch::new()
        .with("job.toml", JOB)
        .with("out", "in the way")
        .with("in.edi", edifact("ORDERS", &["BGM+220 DTM+137 UNS+S"]));
    scratch.run("run job.toml in.edi").ends(1, &[]);
    assert_eq!(scratch.list("acks"), [""; 0]);
    std::fs::remove_file(scratch.path("out")).unwrap();
    scratch.run("run job.toml in.edi").ends(0, &[]);
    assert_eq!(scratch.list("acks"), ["acks/in.edi"]);
}

#[test]
fn an_x12_answer_keeps_to_its_version_and_gives_only_codes_that_fit() {
    let scratch = Scratch::new();
    let order = |version| x12("850", version, &[SOUND]);
    let group = answer(&scratch, &order("003040").replace("*20250314", "*250314"), "")[1].clone();
    assert_eq!(group.split('*').nth(4).unwrap().len(), 6, "{group}");
    assert!(answer(&scratch, &order("004010").replace("*0*P*", "*0*I*"), "")[0].ends_with("*T*:"));

    let twice = |version| {
        let order = order(version);
        let group = &order[order.find("GS*").unwrap()..order.find("IEA").unwrap()];
        order.replace("IEA*1", &format!("{group}IEA*2"))
    };
    for (input, expected) in [
        (twice("005010"), "AK9*R*1*1*0*19"),
        (twice("004010"), "AK9*R*1*1*0*6"),
        (order("004010").replace("*20250314", "*20251399"), "AK9*R*1*1*0"),
        (order("004010").replace("*9*X", "*A*X").replace("GE*1*9", "GE*1*A"), "AK9*R*1*1*0*6"),
        (order("004010").replace("*00501*", "*0050X*"), "TA1*000000077*250314*0930*R*017"),
        (order("004010").replace("IEA", "REF*1~IEA"), "TA1*000000077*250314*0930*R*022"),
    ] {
        let segments = answer(&scratch, &input, "");
        assert!(segments.iter().any(|segment| segment == expected), "{expected}: {segments:?}");
    }
}

#[test]
fn contrl_tells_what_is_wrong_with_an_interchange() {
    let scratch = Scratch::new();
    let orders = edifact("ORDERS", &["BGM+220"]);
    let four = orders.replace("UNOC:3+SHOP:14", "UNOC:4+SHOP:14:I1:I2");
    for (input, header, response) in [
        (orders.replace("UNZ", "FTX+AAI'UNZ"), "UNB+UNOC:3+", "UCI+77+SHOP:14+MILL:ZZ+4+33"),
        (orders.replace("UNOC:3", "UNOC:9"), "UNB+UNOC:4+", "UCI+77+SHOP:14+MILL:ZZ+4+2+UNB+2:2"),
        (edifact("ORDERS", &[]), "UNB+UNOC:3+", "UCI+77+SHOP:14+MILL:ZZ+4+32"),
        (four, "UNB+UNOC:4+MILL:ZZ+SHOP:14:I1:I2+", "UCI+77+SHOP:14:I1:I2+MILL:ZZ+7"),
        (
            orders.replace("+77'", "+123456789012345678'"),
            "UNB+UNOC:3+",
            "UCI+12345678901234+SHOP:14+MILL:ZZ+4+39+UNB+6",
        ),
    ] {
        let segments = answer(&scratch, &input, "");
        assert!(segments[0].starts_with(header), "{segments:?}");
        assert_eq!(segments[2], response);
    }
}

/// The IK3 and CTX segments that answer one transaction set, whose REF03 must be a number.
fn contexts(kind: &str, structure: &str, body: &str) -> String {
    let guide = format!(
        "standard = 'x12'\ntype = '{kind}'\nstructure = '''\n{structure}\n'''\n\
         segments.REF.03.format = 'i..3'"
    );
    let scratch = Scratch::new().with("guide.toml", guide);
    let mut segments = answer(&scratch, &x12(kind, "005010X1", &[body]), "--schema guide.toml");
    segments.retain(|segment| segment.starts_with("IK3") || segment.starts_with("CTX"));
    segments.join(" ")
}

#[test]
fn a_999_names_the_loop_and_the_claim_of_each_fault() {
    let structure = "HL many loop=2000A\n REF\n CLM many loop=2300\n  REF\n  LX required many loop=2400\n   REF";
    let long = "9".repeat(35);
    for (body, expected) in [
        ("HL*1 REF***x CLM*A LX", "IK3*REF*3*2000*8".to_owned()),
        ("HL*1 CLM*A LX CLM*B LX REF***x", "IK3*REF*7*2400*8 CTX*CLM01:B".into()),
        (
            "HL*1 CLM*A CLM*B REF***x LX",
            "IK3*LX*4*2400*3 CTX*CLM01:A IK3*REF*5*2300*8 CTX*CLM01:B".into(),
        ),
        ("HL*1 CLM*A LX HL*2 REF***x", "IK3*REF*6*2000*8".into()),
        ("HL*1 CLM*A LX CLM REF***x LX", "IK3*REF*6*2300*8".into()),
        ("HL*1 CLM*A XYZ LX CLM*B LX CLM*C LX CLM*D LX", "IK3*XYZ*4*2300*6 CTX*CLM01:A".into()),
        (&format!("HL*1 CLM*{long}1"), format!("IK3*LX*4*2400*3 CTX*CLM01:{long}")),
    ] {
        assert_eq!(contexts("837", structure, body), expected, "{body}");
    }
}

#[test]
fn each_guide_has_its_own_business_unit() {
    let levels = "HL many\n REF\n TRN\n NM1";
    for (kind, structure, body, expected) in [
        ("270", levels, "HL*1**22 TRN*1*S HL*2*1*23 REF***x TRN*1*D", "TRN02:D"),
        ("276", "TRN many\n REF", "TRN*1*A TRN*1*B REF***x", "TRN02:B"),
        ("278", levels, "HL*1**22 NM1*IL********M HL*2*1*EV REF***x", "SUBSCRIBER NAME NM109:M"),
        ("820", "ENT many\n REF", "ENT*1 ENT*2 REF***x", "ENT01:2"),
        ("834", "INS many\n REF many", "INS REF*1L*G*x REF*0F*M", "SUBSCRIBER NUMBER REF02:M"),
        ("835", "TRN\nCLP many\n REF", "TRN*1*CHECK CLP*A REF***x", "TRN02:CHECK"),
    ] {
        let told = contexts(kind, structure, body);
        assert!(told.ends_with(&format!("*8 CTX*{expected}")), "{kind}: {told}");
    }
}

#[test]
fn what_is_missing_outside_a_claim_is_not_laid_to_it() {
    let structure = "CLM many loop=2300\n REF\nCTT required";
    assert_eq!(contexts("837", structure, "CLM*A REF"), "IK3*CTT*4**3");
}

#[test]
fn a_999_has_codes_for_what_the_guide_does_not_use() {
    let scratch = Scratch::new().with("guide.toml", GUIDE.replace("REF 2", "REF unused"));
    let order = x12("850", "005010X1", &["BEG*00****X REF N1*ST PO1"]);
    let told = inner(&answer(&scratch, &order, "--schema guide.toml"), 5);
    assert_eq!(told, "IK3*BEG*2**8 IK4*5**I10*X IK3*REF*3**I4");
}
