//! `ack`, alone and in a job.

use super::validation::GUIDE;
use super::{edifact, faults, x12};
use crate::support::{Ran, Scratch, project, provided};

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
fn pyx12_passes_our_999s() {
    let Some(python) = provided("RECORDMILL_TEST_PYTHON") else { return };
    let scratch = Scratch::new().with("guide.toml", GUIDE.replace("850", "837"));
    let claims = x12("837", "005010X222A1", &[SOUND, FAULTY, "BEG*00"]).replace("GS*PO", "GS*HC");
    answer(&scratch, &claims, "--schema guide.toml");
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
