//! The acknowledgements that a job sends.

use std::io::Write;

use super::*;

const EDI: [Standard; 2] = [Standard::Edifact, Standard::X12];

#[test]
fn a_resend_is_answered_again() {
    for standard in EDI {
        let scratch = plain_job(standard, "");
        append(&scratch, "job.toml", ACKS);
        let input = standard.from("N", 1).of("A B");
        take(&scratch, "a", &input);
        take(&scratch, "b", &input);
        take(&scratch, "c", input.replace('\n', ""));
        assert_eq!(["a", "b", "c"].map(|input| verdicts(&scratch, input)), ["AA"; 3]);
        assert_eq!(delivered(&scratch, "out"), "A B");
    }
}

#[test]
fn a_stranger_and_a_held_test_are_not_accepted() {
    let scratch = routed_job("", &[("type = 'ORDERS'", "out")]);
    append(&scratch, "job.toml", ACKS);
    let orders = Standard::Edifact.from("N", 1);
    take(&scratch, "a", orders.of("A B").replacen("ORDERS", "INVOIC", 1)).ends(1, &[]);
    assert_eq!(verdicts(&scratch, "a"), "RA");
    take(&scratch, "b", orders.of("C").replace("ORDERS", "INVOIC")).ends(1, &[]);
    take(&scratch, "c", orders.test().of("T")).ends(0, &[]);
    assert_eq!(scratch.list("acks"), ["acks/a.ack"]);

    let [held] = runs_in_state(&scratch, "held")[..] else { panic!() };
    scratch.run(&format!("replay job.toml --run {held}")).ends(0, &[]);
    assert_eq!(verdicts(&scratch, "c"), "A");
}

#[test]
fn each_partner_is_answered_as_it_wishes() {
    let settings = "ack.partner = { QUIET.kind = 'none', SHORT.list = 'rejected', \
        NEW = { kind = '999', ta1 = 'always' }, BARE.kind = 'ta1' }";
    let scratch = plain_job(Standard::X12, settings);
    append(&scratch, "job.toml", ACKS);
    for (sender, has, lacks) in [
        ("OTHER", "ST*997 AK2", "TA1"),
        ("SHORT", "ST*997 AK9*A", "AK2"),
        ("NEW", "ST*999 TA1 IK5", "AK5"),
        ("BARE", "TA1", "ST*"),
    ] {
        take(&scratch, sender, Standard::X12.from(sender, 1).of("A")).ends(0, &[]);
        let answer = scratch.text(&format!("acks/{sender}.ack"));
        assert!(has.split(' ').all(|word| answer.contains(word)), "{answer}");
        assert!(!answer.contains(lacks), "{answer}");
    }
    take(&scratch, "QUIET", Standard::X12.from("QUIET", 1).of("A")).ends(0, &[]);
    assert!(!scratch.path("acks/QUIET.ack").exists());
}

#[test]
fn a_failed_run_accepts_just_what_it_has_committed() {
    for standard in EDI {
        let scratch = plain_job(standard, "chunk.size = 2\nlimits.max_rejects = 0");
        append(&scratch, "job.toml", &format!("commit = 'chunk'\n{ACKS}"));
        let damaged = standard.from("N", 1).of("A B C D E").replace("UNT+4+4", "UNT+9+4");
        take(&scratch, "a", damaged.replace("SE*4*0004", "SE*9*0004")).ends(1, &[]);
        assert_eq!(
            (delivered(&scratch, "out"), verdicts(&scratch, "a")),
            ("A B".into(), "AARRR".into())
        );
        take(&scratch, "b", standard.from("N", 1).of("A B C D E")).ends(0, &[]);
        assert_eq!(
            (delivered(&scratch, "out"), verdicts(&scratch, "b")),
            ("A B C D E".into(), "AAAAA".into())
        );
    }
}

#[test]
fn no_answer_rejects_what_has_been_loaded() {
    let scratch = plain_job(Standard::X12, "chunk.size = 2");
    append(&scratch, "job.toml", &format!("commit = 'chunk'\n{ACKS}"));
    take(&scratch, "a", Standard::X12.from("N", 1).of("A B C").replace("GE*3", "GE*4"))
        .ends(1, &[]);
    assert_eq!(delivered(&scratch, "out"), "A B");
    assert!(scratch.text("acks/a.ack").contains("AK9*P*4*3*2"));

    let scratch = routed_job("ack.kind = 'ta1'", &[("type = '850'", "out")]);
    append(&scratch, "job.toml", ACKS);
    take(&scratch, "a", Standard::X12.from("N", 1).of("A B").replacen("850", "860", 1));
    assert!(scratch.text("acks/a.ack").contains("*E*024"));
}

/// The orders that the acknowledgement of `a` accepts. `names` has all, in the input's order.
fn accepted_orders(scratch: &Scratch, names: &[&str]) -> String {
    let answer = scratch.text("acks/a.ack");
    let mut names = names.iter();
    let mut accepted = Vec::new();
    let mut in_group = Vec::new();
    for segment in answer.split('~').map(str::trim) {
        match segment.get(..5) {
            Some("AK5*A") => in_group.extend(names.next()),
            Some("AK5*R") => _ = names.next(),
            Some("AK9*R") => in_group.clear(),
            Some("AK9*A" | "AK9*P") => accepted.append(&mut in_group),
            _ => {}
        }
    }
    accepted.into_iter().copied().collect::<Vec<&str>>().join(" ")
}

#[test]
fn an_answer_accepts_just_what_is_delivered_under_every_rule() {
    let first = Standard::X12.from("N", 1).of("A B");
    let (head, group) = first.split_at(first.find("GS*").unwrap());
    let (group, _) = group.split_once("IEA").unwrap();
    let second_group = group.replace("PO-A", "PO-C").replace("PO-B", "PO-D");
    let second_group = second_group.replace("*1*X*", "*2*X*").replace("GE*2*1", "GE*2*2");
    let other = Standard::X12.from("N", 2).of("E F");
    let input = format!("{head}{group}{second_group}IEA*2*000000001~\n{other}");
    let damages = [
        ("QT-1~SE*4*0002", "QT-1~SE*5*0002"),
        ("GE*2*2~\nIEA*2", "GE*3*2~\nIEA*2"),
        ("GE*2*2~\nIEA*2", "GE*2*9~\nIEA*2"),
        ("GE*2*2~\nIEA*2", "CTT*1~GE*2*2~\nIEA*2"),
        ("ST*850*0001~BEG*00*SA*PO-E", "CTT*1~ST*850*0001~BEG*00*SA*PO-E"),
        ("20250314*0915*2*X", "20251399*0915*2*X"),
        ("IEA*1*000000002~\n", ""),
        ("IEA*1*000000002", "IEA*9*000000002"),
    ];
    let rules = [
        "",
        "records.each = 'group'",
        "records.each = 'message'",
        "records.split = 'interchange'",
        "records = { each = 'message', split = 'interchange' }",
        "records = { each = 'message', split = 'interchange' }\nlimits.max_rejects = 0",
        "records.split = 'message'",
        "records = { each = 'message', force_single = true }",
    ];
    for rule in rules {
        for (sound, damaged) in damages {
            assert!(input.contains(sound), "{sound}");
            let job = format!("{INBOX}{rule}\n{}{ACKS}", orders_to("out"));
            let scratch = Scratch::new().with("job.toml", job);
            take(&scratch, "a", input.replacen(sound, damaged, 1)).ends(1, &[]);
            let accepted = accepted_orders(&scratch, &["A", "B", "C", "D", "E", "F"]);
            assert_eq!(accepted, delivered(&scratch, "out"), "{rule}, {damaged}");
        }
    }
}

#[test]
fn a_fault_fails_just_its_own_interchange() {
    let damages = [
        ("IEA*1*", "IEA*9*"),
        ("GE*1*", "GE*9*"),
        ("*250314*", "*251399*"),
        ("GS*PO", "ZZZ*1~GS*PO"),
        ("ST*850", "ZZZ*1~ST*850"),
        ("IEA*1*000000002~", ""),
    ];
    let [first, second, third] = [(1, "A"), (2, "B"), (3, "C")]
        .map(|(number, name)| Standard::X12.from("N", number).of(name));
    for (sound, damaged) in damages {
        let split = "records.split = 'interchange'\n";
        let routed = routed_job("", &[("type = '850'", "out")]);
        routed.put("out.toml", format!("{split}{}", orders_to("out")));
        let whole = Scratch::new().with("job.toml", format!("{INBOX}{split}{}", orders_to("out")));
        for scratch in [plain_job(Standard::X12, split), routed, whole] {
            append(&scratch, "job.toml", ACKS);
            let input = format!("{first}{}{third}", second.replace(sound, damaged));
            take(&scratch, "a", input).ends(1, &[]);
            assert_eq!(delivered(&scratch, "out"), "A C", "{damaged}");
        }
    }
}

#[test]
fn an_answer_accepts_each_message_whose_loops_are_all_committed() {
    let scratch = plain_job(Standard::Edifact, "input.schema = 'bundled'\nrecords.each = 'LIN'");
    append(&scratch, "job.toml", &format!("commit = 'chunk'\non_failure = 'commit'\n{ACKS}"));
    let line = "DTM+137:20250314:102'LIN+1'FTX+AAI+++QT-1'UNS+S'UNT+7";
    let input = Standard::Edifact.from("N", 1).of("A B").replace("FTX+AAI+++QT-1'UNT+4", line);
    take(&scratch, "a", input.replace("UNZ+2", "UNZ+9")).ends(1, &[]);
    assert_eq!((delivered(&scratch, "out"), verdicts(&scratch, "a")), ("A B".into(), "AA".into()));
}

#[test]
fn a_header_that_cannot_be_answered_costs_no_other_interchange_its_answer() {
    let scratch = plain_job(Standard::X12, "");
    append(&scratch, "job.toml", ACKS);
    let input = Standard::X12.from("N", 1).of("A") + &Standard::X12.from("", 2).of("B");
    let ran = take(&scratch, "a", input);
    assert!(ran.stderr.contains("too damaged to be answered"), "{}", ran.stderr);
    assert_eq!(verdicts(&scratch, "a"), "A");
}

#[test]
fn what_is_committed_of_an_archive_that_breaks_off_is_accepted() {
    let names: Vec<_> = (0..3000).map(|number| format!("A{number}")).collect();
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::none());
    gzip.write_all(Standard::Edifact.from("N", 1).of(&names.join(" ")).as_bytes()).unwrap();
    let gzip = gzip.finish().unwrap();
    let scratch = plain_job(Standard::Edifact, "chunk.size = 100");
    append(&scratch, "job.toml", &format!("commit = 'chunk'\n{ACKS}"));
    take(&scratch, "a", &gzip[..gzip.len() * 9 / 10]).ends(1, &[]);
    let count = delivered(&scratch, "out").split(' ').count();
    assert!(count > 100);
    assert_eq!(verdicts(&scratch, "a").matches('A').count(), count);
}

#[test]
fn a_damaged_file_of_acknowledgements_fails_its_run() {
    let answer = "GS*FA*N*US*20250314*0915*1*X*004010~ST*997*0001~AK1*IN*1~AK9*R*1*1*0~";
    let whole = Standard::X12.from("N", 1).x12(&format!("{answer}SE*4*0001~GE*1*1~"));
    let scratch = routed_job("", &[("type = '850'", "out")]);
    take(&scratch, "a", &whole[..whole.find("SE*4").unwrap()]).ends(1, &["has an error at line"]);
    take(&scratch, "b", &whole[..whole.find("IEA").unwrap()]).ends(1, &["has an error at line"]);
    take(&scratch, "c", &whole).ends(0, &[]);
}

#[test]
fn a_number_that_one_file_uses_twice_gets_a_warning() {
    let scratch = plain_job(Standard::X12, "");
    let orders = Standard::X12.from("N", 1);
    take(&scratch, "a", orders.of("A") + &orders.of("B")).ends(0, &["before, in this input"]);
    assert_eq!(delivered(&scratch, "out"), "A B");
}

#[test]
fn advice_tells_only_the_mappings_own_words() {
    let job = "map.jq = 'if $index > 1 then error(\"no (such) article\") end'\n\
        [[output]]\nfile = 'out.jsonl'\n\
        [[output]]\nrejections = true\nfile = 'advice.jsonl'\n\
        jq = '[.reason, (.record | seg(\"BGM\").BGM02)]'";
    let scratch = Scratch::new().with("job.toml", format!("{INBOX}{job}"));
    let input = Standard::Edifact.from("N", 1).of("A B C").replace("UNT+4+3", "UNT+9+3");
    take(&scratch, "a", input).ends(1, &[]);
    scratch.run("run job.toml --once").ends(0, &[]);
    assert_eq!(scratch.text("advice.jsonl"), "[\"no (such) article\",\"PO-B\"]\n");
}

#[test]
fn counters_are_shown_and_set() {
    let scratch = plain_job(Standard::X12, "");
    append(&scratch, "job.toml", ACKS);
    scratch.run("counters job.toml --set isa US N 4711").ends(0, &["this counter is new"]);
    take(&scratch, "a", Standard::X12.from("N", 1).of("A"));
    assert!(scratch.text("acks/a.ack").contains("IEA*1*000004712"));
    let expected = serde_json::json!([
        {"envelope": "GS", "sender": "US", "receiver": "GN", "latest": 1},
        {"envelope": "ISA", "sender": "US", "receiver": "N", "latest": 4712},
    ]);
    assert_eq!(scratch.run("counters --json").json(), expected);

    scratch.run("counters job.toml --set ISA US N 7").ends(1, &["4712", "--force"]);
    scratch.run("counters job.toml --set ISA US N 1000000000").ends(2, &["9 digits"]);
    scratch.run("counters job.toml --set ST US N 1").ends(2, &["ISA, GS"]);
    scratch.run("counters job.toml --set ISA US N 7 --force").ends(0, &[]);
    take(&scratch, "b", Standard::X12.from("N", 2).of("A"));
    assert!(scratch.text("acks/b.ack").contains("IEA*1*000000008"));
    scratch.run("counters job.toml --set ISA US N 999999999").ends(0, &[]);
    take(&scratch, "c", Standard::X12.from("N", 3).of("A")).ends(1, &["ISA13 has no", "--force"]);
}

#[test]
fn the_same_bytes_get_no_acceptance_for_what_an_earlier_profile_has_rejected() {
    let input = Standard::Edifact.from("N", 1).of("A B");
    for (input, remedy) in [
        (input.replacen("ORDERS", "INVOIC", 1), route("type = 'INVOIC'", "out")),
        (input.replace("UNT+4+1", "UNT+3+1"), "[diagnostics]\n'edifact.unt-count' = 'off'".into()),
    ] {
        let scratch = routed_job("", &[("type = 'ORDERS'", "out")]);
        append(&scratch, "job.toml", ACKS);
        take(&scratch, "a", &input).ends(1, &[]);
        scratch.run("replay job.toml").ends(1, &[]);
        append(&scratch, "job.toml", &remedy);
        take(&scratch, "b", &input).ends(0, &["skipped"]);
        scratch.run("replay job.toml").ends(0, &[]);
        take(&scratch, "c", &input).ends(0, &["skipped"]);
        assert_eq!(["b", "c"].map(|input| verdicts(&scratch, input)), ["RA", "AA"]);
        assert_eq!(delivered(&scratch, "out"), "B A");
    }
}

#[test]
fn a_replay_accepts_no_stranger_that_it_leaves_out() {
    let scratch = routed_job("", &[("type = 'INVOIC'", "out")]);
    append(&scratch, "job.toml", ACKS);
    take(&scratch, "a", Standard::Edifact.from("N", 1).of("A B C")).ends(1, &[]);
    scratch.run("dismiss 1 --reason unwanted").ends(0, &[]);
    append(&scratch, "job.toml", &route("type = 'ORDERS'", "out"));
    scratch.run("replay job.toml --reject 2").ends(0, &[]);
    assert_eq!(verdicts(&scratch, "a"), "RAR");
}

#[test]
fn advice_that_has_failed_outlasts_a_replay_of_its_records() {
    let scratch = plain_job(Standard::Edifact, "").with("advice.json", "in the way");
    let advice = "[[output]]\nrejections = true\nfile = 'advice.json'\njq = '.code'";
    append(&scratch, "job.toml", advice);
    take(&scratch, "a", Standard::Edifact.from("N", 1).of("A B=x"));
    let [failed] = runs_in_state(&scratch, "failed")[..] else { panic!() };
    scratch.run("replay job.toml").ends(1, &[]);
    std::fs::remove_file(scratch.path("advice.json")).unwrap();
    scratch.run(&format!("replay job.toml --run {failed}"));
    assert_eq!(scratch.json("advice.json"), serde_json::json!(["map.failed"]));
}
