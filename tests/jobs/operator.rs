//! What an operator does with one record or one input.

use super::{INBOX, lines, rows, totals};
use crate::database::Database;
use crate::support::Scratch;

#[test]
fn a_rejected_record_is_replayed_mended_or_dismissed() {
    let scratch = Scratch::new()
        .with("job.toml", "map.jq = '.n | dec'\n[[output]]\nfile = 'out.jsonl'")
        .with("in.csv", "n,x\nx,a\n2,a\ny,a\nz,a\n")
        .with("two.csv", "1,a\n3,a\n")
        .with("mended.csv", "3,a\n");
    scratch.run("run job.toml in.csv").ends(1, &[]);
    scratch.run("replay job.toml --reject 2 --with two.csv").ends(1, &["just the one"]);
    scratch.run("replay job.toml --reject 2 --with mended.csv").ends(0, &[]);
    scratch.run("replay job.toml --reject 2").ends(1, &["already"]);
    scratch.run("dismiss 1 --reason cancelled").ends(0, &[]);
    scratch.run("replay job.toml --reject 3 --jq .n").ends(0, &[]);
    scratch.run("replay job.toml").ends(0, &[]);
    assert_eq!(scratch.text("out.jsonl"), "2\n3\n\"z\"\n");
    assert_eq!(totals(&scratch), [4, 3, 0, 0, 0]);
    assert_eq!(scratch.run("status --json").json()["dismissed"][0]["reason"], "cancelled");
}

#[test]
fn equal_bytes_are_skipped_only_where_the_name_makes_no_difference() {
    for (settings, expected) in
        [("", 1), ("map.jq = '$input'", 2), ("input.duplicates = 'accept'", 2)]
    {
        let scratch = Scratch::new()
            .with("job.toml", format!("{INBOX}{settings}\n[[output]]\nfile = 'out.jsonl'"))
            .with("in/a.csv", rows(1))
            .with("in/b.csv", rows(1));
        scratch.run("run job.toml --once").ends(0, &[]);
        assert_eq!(lines(&scratch, "out.jsonl"), expected, "{settings}");
        let state = if expected == 1 { "skipped" } else { "done" };
        assert_eq!(scratch.run("status --json").json()["runs"][1]["state"], state);
        scratch.run("replay job.toml --run 2").ends(0, &[]);
        assert_eq!(lines(&scratch, "out.jsonl"), 2, "{settings}");
    }
}

#[test]
fn a_later_file_of_the_same_name_goes_on_only_if_it_begins_alike() {
    let job =
        "chunk.size = 2\nlimits.max_rejects = 0\n[[output]]\nfile = 'out.jsonl'\ncommit = 'chunk'";
    let scratch = Scratch::new().with("job.toml", format!("{INBOX}{job}"));
    let files =
        [(rows(6).replace("6,a", "6,a,b"), 1, 4), ("n,x\n7,b\n".into(), 0, 5), (rows(6), 0, 7)];
    for (text, status, total) in files {
        scratch.put("in/a.csv", text);
        scratch.run("run job.toml --once").ends(status, &[]);
        assert_eq!(lines(&scratch, "out.jsonl"), total);
    }
}

#[test]
fn a_rejected_row_is_not_marked_and_is_sent_once() {
    let scratch = Scratch::new();
    let database = Database::sqlite(&scratch);
    database.execute("CREATE TABLE t (id, n, sent); INSERT INTO t VALUES (1, 'x', 0), (2, '2', 0)");
    let input = "query = 'SELECT id, n FROM t WHERE NOT sent'\nafter = 'UPDATE t SET sent = 1 WHERE id = $1'\nafter_columns = 'id'";
    let job = format!(
        "map.jq = '.n | dec'\n[input]\nurl = '{}'\n{input}\n[[output]]\nfile = 'out.jsonl'",
        database.url()
    );
    scratch.put("job.toml", job);
    scratch.run("run job.toml").ends(1, &[]);
    scratch.put("still-wrong", scratch.run("status job.toml --original 1").stdout);
    scratch.run("replay job.toml --reject 1 --with still-wrong").ends(1, &["1 rejected"]);
    assert_eq!(database.texts("SELECT n FROM t WHERE NOT sent"), ["x"]);
    database.execute("UPDATE t SET n = '1' WHERE id = 1");
    scratch.run("run job.toml").ends(0, &[]);
    scratch.run("replay job.toml --jq .n").ends(0, &[]);
    assert_eq!((scratch.text("out.jsonl").as_str(), totals(&scratch)), ("2\n1\n", [2, 2, 0, 0, 0]));
}

#[test]
fn a_mended_row_may_be_saved_as_utf8() {
    let text = "Straße;n\nKöln;x\nJürgen;2\n";
    let latin1: Vec<u8> = text.chars().map(|character| character as u8).collect();
    let utf16 = format!("\u{FEFF}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for (input, unfit, advice) in [
        (latin1, "Łódź;1".as_bytes(), "lacks; replace it"),
        (text.into(), b"K\xF6ln;1", "save it as UTF-8"),
        (utf16, "Köln;1\nBonn;1".as_bytes(), "just the one"),
    ] {
        let scratch = Scratch::new()
            .with("job.toml", "map.jq = '.n |= dec'\n[[output]]\nfile = 'out.jsonl'")
            .with("in.csv", input)
            .with("unfit.csv", unfit)
            .with("mended.csv", "\u{FEFF}Möller;1\r\n");
        scratch.run("run job.toml in.csv").ends(1, &[]);
        scratch.run("replay job.toml --reject 1 --with unfit.csv").ends(1, &[advice]);
        scratch.run("replay job.toml --reject 1 --with mended.csv").ends(0, &[]);
        assert!(scratch.text("out.jsonl").ends_with("{\"Straße\":\"Möller\",\"n\":1}\n"));
    }
}

#[test]
fn a_mended_message_takes_the_character_set_of_its_own_interchange() {
    let message = |name: &str| format!("UNH+1+ORDERS:D:96A:UN'BGM+220+{name}'UNT+3+1'");
    let interchange = |set: &str, number: u8, name: &str| {
        format!("UNB+{set}:3+A+B+250314:0915+{number}'{}UNZ+1+{number}'", message(name))
    };
    let job = "map.jq = 'seg(\"BGM\").BGM02 | if . == \"x\" then error end'\n[[output]]\nfile = 'out.jsonl'";
    for (first, second, name) in
        [("UNOC", "UNOW", "Mü"), ("UNOW", "UNOC", "Mü"), ("UNOC", "UNOD", "Łó")]
    {
        let scratch = Scratch::new()
            .with("job.toml", job)
            .with("in", interchange(first, 1, "A") + &interchange(second, 2, "x"))
            .with("mended", message(name));
        scratch.run("run job.toml in").ends(1, &[]);
        scratch.run("replay job.toml --reject 1 --with mended").ends(0, &[]);
        assert_eq!(scratch.text("out.jsonl"), format!("\"A\"\n\"{name}\"\n"));
    }
}

#[test]
fn a_mended_row_may_begin_like_an_interchange() {
    let scratch = Scratch::new()
        .with("job.toml", "map.jq = '.n | dec'\n[[output]]\nfile = 'out.jsonl'")
        .with("in.csv", "name,n\nBOB,1\nISABEL,x\n")
        .with("mended.csv", "ISABEL,2\n");
    scratch.run("run job.toml in.csv").ends(1, &[]);
    scratch.run("replay job.toml --reject 1 --with mended.csv").ends(0, &[]);
    assert_eq!(scratch.text("out.jsonl"), "1\n2\n");
}

#[test]
fn a_replay_replaces_no_file_in_a_folder_that_is_named_like_its_mark() {
    let output = "file = 'replay-2026/{index}.json'\nper = 'chunk'\nif_exists = 'replace'";
    let job = format!("map.jq = '.n | dec'\nchunk.size = 10\n[[output]]\n{output}");
    let scratch = Scratch::new().with("job.toml", job).with("in.csv", "n,x\n1,a\ny,a\n");
    scratch.run("run job.toml in.csv").ends(1, &[]);
    scratch.run("replay job.toml --jq .n").ends(0, &[]);
    assert_eq!(scratch.list("replay-2026"), ["replay-2026/1.json", "replay-2026/1.replay-2.json"]);
}

#[test]
fn each_rejected_record_keeps_its_own_reason() {
    let rows = format!("a,b\n{}{}", "1,2\n".repeat(400), "1,2,3\n".repeat(300));
    let scratch =
        Scratch::new().with("job.toml", "[[output]]\nfile = 'out.jsonl'").with("in.csv", rows);
    scratch.run("run job.toml in.csv --state state").ends(1, &[]);
    let journal = rusqlite::Connection::open(scratch.path("state/journal.db")).unwrap();
    let query = "SELECT count(*), count(DISTINCT message) FROM rejects";
    let counts = journal.query_row(query, [], |row| Ok((row.get(0)?, row.get(1)?)));
    assert_eq!(counts.unwrap(), (300, 1));
}

#[test]
fn a_replay_takes_no_row_that_was_not_rejected() {
    let job = |rule: &str, mapping: &str| {
        format!("{rule}\nmap.jq = '(.items[]? // .) | {mapping}'\n[[output]]\nfile = 'out.jsonl'")
    };
    let scratch = Scratch::new()
        .with("job.toml", job("", ".n | dec"))
        .with("in.csv", "order,n\nA,1\nB,x\nB,y\nC,2\n");
    scratch.run("run job.toml in.csv").ends(1, &[]);
    for rule in ["records.force_single = true", "records.every = 2"] {
        scratch.put("job.toml", job(rule, ".n"));
        scratch.run("replay job.toml").ends(1, &["together with others"]);
    }
    scratch.put("job.toml", job("records.group_by = 'order'", ".n"));
    scratch.run("replay job.toml").ends(0, &[]);
    assert_eq!(scratch.text("out.jsonl"), "1\n2\n\"x\"\n\"y\"\n");
    assert_eq!(scratch.run("status --json").json()["totals"]["rejected"], 0);
}

#[test]
fn a_rejected_row_stays_with_its_sheet() {
    let mut book = rust_xlsxwriter::Workbook::new();
    for (name, value) in [("Jan", "1"), ("Feb", "x")] {
        let sheet = book.add_worksheet().set_name(name).unwrap();
        sheet.write_row_matrix(0, 0, [["month", "n"], [name, value]]).unwrap();
    }
    let job = |sheet: &str| {
        format!("input.sheet = '{sheet}'\nmap.jq = '.n | dec'\n[[output]]\nfile = 'out.jsonl'")
    };
    for (sheet, delivered) in [("Feb", "2\n"), ("*", "1\n2\n")] {
        let scratch = Scratch::new().with("in.xlsx", book.save_to_buffer().unwrap());
        scratch.put("job.toml", job(sheet));
        scratch.run("run job.toml in.xlsx").ends(1, &[]);
        scratch.put("job.toml", job("Jan"));
        scratch.run("replay job.toml").ends(1, &["another input.sheet"]);

        scratch.put("job.toml", job(sheet));
        let original = scratch.run("status --original 1").stdout;
        assert_eq!(original.trim_end(), r#""Feb","x""#);
        scratch.put("mended", original.replace('x', "2"));
        scratch.run("replay job.toml --reject 1 --with mended").ends(0, &[]);
        assert_eq!(scratch.text("out.jsonl"), delivered);
    }
}
