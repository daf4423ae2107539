use super::*;
use crate::jobs::timed;

/// The same messages, as another program would spell them an hour later.
fn respelt(orders: Orders<'_>, names: &str) -> String {
    let text = Orders { time: "1015", ..orders }.of(names);
    match orders.standard {
        Standard::Edifact => text.replace('\n', "").replace('+', "|").replace('\'', "!"),
        Standard::X12 => text.replace('\n', "").replace('*', "|").replace('~', "\r\n"),
        Standard::Idoc => text.replace('\n', "   \r\n"),
    }
}

#[test]
fn a_resend_is_not_loaded_again() {
    for standard in STANDARDS {
        for scratch in [plain_job(standard, ""), routed_job("", &[("", "out")])] {
            let orders = standard.from("N", 1);
            take(&scratch, "a", orders.of("A B")).ends(0, &[]);
            take(&scratch, "b", respelt(orders, "A B")).ends(0, &["2 duplicate messages"]);
            assert_eq!(delivered(&scratch, "out"), "A B", "{standard:?}");
            assert!(scratch.path("in/done/b").exists());
            let [skipped] = runs_in_state(&scratch, "skipped")[..] else { panic!() };

            scratch.run("replay job.toml").ends(0, &[]);
            assert_eq!(delivered(&scratch, "out"), "A B");
            scratch.run(&format!("replay job.toml --run {skipped}")).ends(0, &[]);
            assert_eq!(delivered(&scratch, "out"), "A B A B");
        }
    }
}

#[test]
fn another_number_sender_or_content_is_no_duplicate() {
    for standard in STANDARDS {
        let scratch = plain_job(standard, "");
        take(&scratch, "a", standard.from("N", 1).of("A"));
        take(&scratch, "b", standard.from("N", 2).of("A"));
        take(&scratch, "c", standard.from("S", 1).of("A"));
        take(&scratch, "d", standard.from("N", 1).of("B"))
            .ends(0, &["has used the control number"]);
        take(&scratch, "e", standard.from("N", 1).of("A=2"));
        take(&scratch, "f", respelt(standard.from("N", 1), "B")).ends(0, &["duplicate"]);
        assert_eq!(delivered(&scratch, "out"), "A A A B A", "{standard:?}");
    }
}

#[test]
fn the_same_message_from_another_branch_is_no_duplicate() {
    for (standard, branch, other_branch) in
        [(Standard::X12, "GS*PO*GN*", "GS*PO*WEST*"), (Standard::Edifact, "+N:ZZ+", "+N:ZZ:WEST+")]
    {
        let scratch = plain_job(standard, "");
        let input = standard.from("N", 1).of("A");
        take(&scratch, "a", &input);
        take(&scratch, "b", input.replace(branch, other_branch));
        assert_eq!(delivered(&scratch, "out"), "A A", "{standard:?}");
    }
}

#[test]
fn equal_messages_of_one_interchange_are_all_delivered_once() {
    for standard in STANDARDS {
        let scratch = plain_job(standard, "");
        let input = standard.from("N", 1).of("A A");
        take(&scratch, "a", input.repeat(2)).ends(0, &["2 duplicate messages"]);
        take(&scratch, "b", standard.from("N", 1).of("A A A")).ends(0, &[]);
        assert_eq!(delivered(&scratch, "out"), "A A A", "{standard:?}");
    }
}

#[test]
fn a_mended_file_adds_its_mended_messages_and_closes_their_rejections() {
    for standard in STANDARDS {
        for scratch in [plain_job(standard, ""), routed_job("", &[("", "out")])] {
            let orders = standard.from("N", 1);
            take(&scratch, "a", orders.of("A B=x C D=y")).ends(1, &[]);
            take(&scratch, "b", orders.of("A B=2 C D=y")).ends(1, &[]);
            assert_eq!((delivered(&scratch, "out"), open_rejects(&scratch)), ("A C B".into(), 1));
            take(&scratch, "c", orders.of("A B=2 C D=4")).ends(0, &[]);
            scratch.run("replay job.toml").ends(0, &[]);
            assert_eq!((delivered(&scratch, "out"), open_rejects(&scratch)), ("A C B D".into(), 0));
        }
    }
}

#[test]
fn another_order_under_old_numbers_leaves_a_rejection_open() {
    for standard in [Standard::Edifact, Standard::X12] {
        let scratch = plain_job(standard, "");
        take(&scratch, "a", standard.from("N", 1).of("A B=x"));
        take(&scratch, "b", standard.from("n", 1).of("A C"));
        assert_eq!((delivered(&scratch, "out"), open_rejects(&scratch)), ("A C".into(), 1));
        let redated = standard.from("N", 1).of("A B").replace("PO-B**20250314", "PO-B**20250315");
        take(&scratch, "c", redated.replace("220+PO-B", "221+PO-B"));
        assert_eq!((delivered(&scratch, "out"), open_rejects(&scratch)), ("A C B".into(), 0));
    }
}

#[test]
fn a_message_is_no_duplicate_if_a_failed_run_has_committed_only_some_of_its_loops() {
    let job = "records.each = 'LIN'\ninput.schema = 'bundled'\nchunk.size = 2\n\
        map.jq = '.segments[0].LIN01'\n\
        [[output]]\nfile = 'out.jsonl'\ncommit = 'chunk'\n";
    let scratch = Scratch::new().with("job.toml", format!("{INBOX}{job}{ACKS}"));
    let input = crate::support::orders(1, 1, 3).replace("'LIN+1", "'DTM+137:20250314:102'LIN+1");
    let input = input.replace("UNT+9", "UNS+S'UNT+11");
    take(&scratch, "a", input.replace("UNZ+1", "UNZ+2")).ends(1, &[]);
    assert_eq!(delivered(&scratch, "out"), "1 2");
    assert!(scratch.text("acks/a.ack").contains("UCI+1+A+B+4"));
    take(&scratch, "b", &input).ends(0, &["with all its loops"]);
    assert_eq!(delivered(&scratch, "out"), "1 2 1 2 3");
}

#[test]
fn an_interchange_as_one_record_loses_only_its_duplicates() {
    let scratch = Scratch::new().with("job.toml", format!("{INBOX}{}", orders_to("out")));
    let orders = Standard::X12.from("N", 1);
    take(&scratch, "a", orders.of("A B")).ends(0, &[]);
    take(&scratch, "b", orders.of("A B C")).ends(0, &["2 duplicate messages"]);
    assert_eq!(delivered(&scratch, "out"), "A B C");
    let [skipped] = runs_in_state(&scratch, "skipped")[..] else { panic!() };
    scratch.run(&format!("replay job.toml --run {skipped}")).ends(0, &[]);
    assert_eq!(delivered(&scratch, "out"), "A B C A B");
}

#[test]
fn the_check_can_be_bypassed() {
    for standard in STANDARDS {
        let orders = standard.from("N", 1);
        let scratch = plain_job(standard, "input.duplicates = 'accept'");
        take(&scratch, "a", orders.of("A"));
        take(&scratch, "b", respelt(orders, "A"));
        assert_eq!(delivered(&scratch, "out"), "A A");

        let scratch = Scratch::new().with("job.toml", orders_to("{input}"));
        let scratch = scratch.with("a", orders.of("A")).with("b", respelt(orders, "A"));
        scratch.run("run job.toml a b").ends(0, &["duplicate"]);
        assert!(!scratch.path("b.jsonl").exists());
        scratch.run("run job.toml b --restart").ends(0, &[]);
        assert_eq!(delivered(&scratch, "b"), "A");
    }
}

#[test]
fn prune_keeps_what_the_look_back_needs() {
    let orders = Standard::Edifact.from("N", 1);
    for (look_back, expected) in [("input.look_back = '10000d'", "A"), ("", "A A")] {
        let scratch = plain_job(Standard::Edifact, look_back).with("in/a", orders.of("A"));
        // The job's own clock stands years back.
        timed(&scratch, |_| false).0.once(true).run().unwrap();
        scratch.run("prune job.toml").ends(0, &[]);
        assert_eq!(status(&scratch)["runs"], serde_json::json!([]));
        let journal = rusqlite::Connection::open(scratch.path(".recordmill/journal.db")).unwrap();
        let kept: bool =
            journal.query_row("SELECT count(*) FROM interchanges", [], |row| row.get(0)).unwrap();
        assert_eq!(kept, !look_back.is_empty());
        take(&scratch, "b", orders.of("A")).ends(0, &[]);
        assert_eq!(delivered(&scratch, "out"), expected);
    }
}

#[test]
fn a_mended_copy_in_the_same_input_closes_the_rejection_before_it() {
    for standard in STANDARDS {
        for scratch in [plain_job(standard, ""), routed_job("", &[("", "out")])] {
            let orders = standard.from("N", 1);
            take(&scratch, "a", orders.of("A B=x") + &orders.of("A B=2") + &orders.of("A B=y"));
            assert_eq!((delivered(&scratch, "out"), open_rejects(&scratch)), ("A B".into(), 1));
        }
    }
}

#[test]
fn a_replay_leaves_out_the_messages_of_its_record_that_were_mended() {
    let scratch = Scratch::new().with("job.toml", format!("{INBOX}{}", orders_to("out")));
    let orders = Standard::X12.from("N", 1);
    take(&scratch, "a", orders.of("A B=x") + &orders.of("A B=2")).ends(1, &[]);
    assert_eq!((delivered(&scratch, "out"), open_rejects(&scratch)), ("B".into(), 1));
    scratch.run("replay job.toml").ends(0, &[]);
    assert_eq!((delivered(&scratch, "out"), open_rejects(&scratch)), ("B A".into(), 0));
}

#[test]
fn a_file_that_is_resent_whole_closes_the_rejection_of_its_cut_message() {
    for standard in [Standard::Edifact, Standard::X12] {
        let orders = standard.from("N", 1);
        let whole = orders.of("A B");
        let number = whole.find("PO-B").unwrap();
        for len in [number - 4, number + 2, whole.rfind("QT-").unwrap() + 5] {
            let scratch = plain_job(standard, "");
            take(&scratch, "a", &whole[..len]).ends(1, &["unclosed-message"]);
            take(&scratch, "b", Orders { time: "1015", ..orders }.of("C D")).ends(0, &[]);
            assert_eq!(open_rejects(&scratch), 1);
            take(&scratch, "c", &whole).ends(0, &[]);
            assert_eq!((delivered(&scratch, "out"), open_rejects(&scratch)), ("C D A B".into(), 0));
        }
    }
}

#[test]
fn a_resend_of_a_message_that_was_replaced_is_skipped() {
    for standard in [Standard::Edifact, Standard::X12] {
        for scratch in [plain_job(standard, ""), routed_job("", &[("sender = 'N'", "out")])] {
            let orders = standard.from("N", 1);
            take(&scratch, "a", orders.of("A B=x")).ends(1, &[]);
            let original = scratch.run("status job.toml --original 1").stdout;
            scratch.put("mended", original.replace("QT-x", "QT-2"));
            scratch.run("replay job.toml --reject 1 --with mended").ends(0, &[]);
            take(&scratch, "b", Orders { time: "0916", ..orders }.of("A B=x")).ends(0, &[]);
            assert_eq!((delivered(&scratch, "out"), open_rejects(&scratch)), ("A B".into(), 0));
        }
    }
}

#[test]
fn a_mended_message_under_another_reference_gets_a_warning() {
    let scratch = plain_job(Standard::X12, "");
    let orders = Standard::X12.from("N", 1);
    take(&scratch, "a", orders.of("A B=x")).ends(1, &[]);
    take(&scratch, "b", orders.of("B")).ends(0, &["has used the control number"]);
}
