use super::*;

#[test]
fn a_test_is_held_until_its_run_is_replayed() {
    for standard in STANDARDS {
        for production in [String::new(), standard.from("N", 2).of("P")] {
            let scratch = plain_job(standard, "");
            let input = standard.from("N", 1).test().of("T") + &production;
            take(&scratch, "a", &input).ends(0, &["1 test message held back"]);
            scratch.run("replay job.toml").ends(0, &[]);
            scratch.run("prune job.toml --older-than 0s").ends(0, &[]);
            let before = if production.is_empty() { "" } else { "P" };
            assert_eq!(delivered(&scratch, "out"), before, "{standard:?}");

            let [held] = runs_in_state(&scratch, "held")[..] else { panic!() };
            for _ in 0..2 {
                scratch.run(&format!("replay job.toml --run {held}")).ends(0, &[]);
                assert_eq!(delivered(&scratch, "out"), format!("{before} T").trim());
            }
            assert!(scratch.pipe("convert -", input.as_bytes()).stdout.contains("PO-T"));
        }
    }
}

#[test]
fn a_setting_or_a_route_takes_tests() {
    for standard in STANDARDS {
        let input = standard.from("N", 1).test().of("T") + &standard.from("N", 2).of("P");
        let scratch = plain_job(standard, "input.test = 'accept'");
        take(&scratch, "a", &input).ends(0, &[]);
        assert_eq!(delivered(&scratch, "out"), "T P");

        let scratch = routed_job("", &[("sender = 'N'", "out"), ("test = true", "tests")]);
        take(&scratch, "a", &input).ends(0, &[]);
        assert_eq!([delivered(&scratch, "out"), delivered(&scratch, "tests")], ["P", "T"]);
    }
}

#[test]
fn a_test_does_not_make_its_production_twin_a_duplicate() {
    for standard in STANDARDS {
        let scratch = routed_job("", &[("test = true", "tests"), ("", "out")]);
        take(&scratch, "a", standard.from("N", 1).test().of("A"));
        take(&scratch, "b", standard.from("N", 1).of("A"));
        assert_eq!([delivered(&scratch, "tests"), delivered(&scratch, "out")], ["A", "A"]);
    }
}

#[test]
fn a_plain_replay_keeps_a_rejected_test_out_of_production() {
    let scratch = routed_job("", &[("test = true", "tests"), ("", "out")]);
    take(&scratch, "a", Standard::X12.from("N", 1).test().of("T=x")).ends(1, &[]);
    scratch.put("job.toml", format!("{INBOX}{}", route("", "out")));
    scratch.put("out.toml", orders_to("out").replace("| dec", ""));
    scratch.run("replay job.toml").ends(1, &["replay --run 1"]);
    assert_eq!((delivered(&scratch, "out"), open_rejects(&scratch)), ("".into(), 1));
    scratch.run("replay job.toml --run 1").ends(0, &[]);
    assert_eq!((delivered(&scratch, "out"), open_rejects(&scratch)), ("T".into(), 0));
}

#[test]
fn an_interchange_whose_header_is_lost_is_not_delivered() {
    for (standard, tag) in [(Standard::Edifact, "UNB"), (Standard::X12, "ISA")] {
        let scratch = plain_job(standard, "");
        let sound = standard.from("N", 1).of("A");
        let damaged = standard.from("N", 2).test().of("B").replace(tag, &tag.to_lowercase());
        take(&scratch, "a", sound + &damaged.replace("UNA:+.? '", "")).ends(1, &["lost-header"]);
        assert_eq!(delivered(&scratch, "out"), "");
    }
}

#[test]
fn a_test_that_was_sent_twice_is_released_once() {
    let scratch = plain_job(Standard::Edifact, "");
    let input = Standard::Edifact.from("N", 1).test().of("T");
    take(&scratch, "a", &input);
    take(&scratch, "b", input.replace('\n', ""));
    let [first, second] = runs_in_state(&scratch, "held")[..] else { panic!() };
    for (run, expected) in [(first, "T"), (second, "T"), (second, "T T")] {
        scratch.run(&format!("replay job.toml --run {run}")).ends(0, &[]);
        assert_eq!(delivered(&scratch, "out"), expected);
    }
}
