//! The command's behaviour as a process.

use std::io::{BufRead, BufReader, Write};

use serde_json::json;

use crate::support::{Ran, Scratch, orders, project, table};

fn with_example() -> Scratch {
    Scratch::new().with("orders.edi", std::fs::read(project("examples/orders.edi")).unwrap())
}

#[test]
fn the_examples_convert_without_a_word() {
    let scratch = Scratch::new();
    for (arguments, records) in
        [("convert orders.edi", 2), ("convert stock.txt --profile stock.toml --each item", 3)]
    {
        let ran = Ran::from(
            scratch.command(arguments).current_dir(project("examples")).output().unwrap(),
        );
        assert_eq!((ran.status, ran.stdout.lines().count(), ran.stderr.as_str()), (0, records, ""));
    }
}

#[test]
fn several_files_keep_their_order_and_a_missing_one_costs_only_itself() {
    let scratch = Scratch::new().with("a", "[1,2]").with("b", "x,y\n3,4\n");
    let ran = scratch.pipe("convert a gone - b --report report", b"<r>t</r>");
    assert_eq!(
        ran.ends(1, &["gone", "input.unreadable"]).stdout,
        "1\n2\n\"t\"\n{\"x\":\"3\",\"y\":\"4\"}\n"
    );
    let report = scratch.json("report");
    assert_eq!(
        (&report["format"], &report["records"], &report["inputs"][3]["format"]),
        (&json!(null), &json!(4), &json!("csv"))
    );
}

#[test]
fn the_extension_or_the_flag_chooses_a_json_array() {
    let scratch = Scratch::new().with("a", "[1,{}]").with("none", "");
    scratch.run("convert a -o out.JSON").ends(0, &[]);
    assert_eq!(scratch.text("out.JSON"), "[\n1,\n{}\n]\n");
    assert_eq!(scratch.run("convert none --to json").stdout, "[]\n");
    scratch.run("convert a -o out.xls").ends(2, &["cannot write .xls"]);
}

#[test]
fn a_transaction_set_as_extension_means_x12_unless_a_form_is_named() {
    let scratch = Scratch::new().with_copy("examples", "").with("p.toml", "write.to = 'json'");
    for (flags, start) in [("", "ISA*"), ("--to jsonl", "{"), ("--profile p.toml", "[")] {
        scratch.run(&format!("convert remittance.835 -o out.835 {flags}")).ends(0, &[]);
        assert!(scratch.text("out.835").starts_with(start), "{flags}");
    }
    scratch.run("convert remittance.835 -o out.001").ends(0, &[]);
    assert!(scratch.text("out.001").starts_with('{'));
}

#[test]
fn output_never_replaces_an_input_or_a_result_with_nothing() {
    let scratch = Scratch::new().with("a.jsonl", "1\n").with("out", "earlier");
    scratch.run("convert a.jsonl -o ./a.jsonl").ends(2, &["is an input"]);
    scratch.run("convert gone -o out").ends(1, &["gone"]);
    scratch.run("convert a.jsonl -o nowhere/out").ends(1, &["cannot write nowhere/out"]);
    assert_eq!((scratch.text("a.jsonl"), scratch.text("out")), ("1\n".into(), "earlier".into()));
}

#[test]
fn a_killed_run_leaves_the_output_as_it_was() {
    let scratch = Scratch::new().with("out", "earlier");
    let mut child = scratch.command("convert - -o out").spawn().unwrap();
    // More than all buffers hold, so records have been written by the time this returns.
    child.stdin.as_mut().unwrap().write_all(table(300_000).as_bytes()).unwrap();
    child.kill().unwrap();
    child.wait().unwrap();
    assert_eq!(scratch.text("out"), "earlier");
    assert!(!cfg!(target_os = "linux") || scratch.names() == ["out"]);
}

#[test]
fn a_closed_pipe_ends_quietly() {
    let scratch = Scratch::new().with("in", table(100_000));
    let mut child = scratch.command("convert in").spawn().unwrap();
    BufReader::new(child.stdout.take().unwrap()).read_line(&mut String::new()).unwrap();
    let ran = Ran::from(child.wait_with_output().unwrap());
    assert_eq!((ran.status, ran.stderr.as_str()), (0, ""));
}

#[test]
fn records_leave_while_the_pipe_is_still_open() {
    for threads in [1, 2] {
        let mut child = Scratch::new()
            .command(&format!("convert - --threads {threads}"))
            .current_dir(".")
            .spawn()
            .unwrap();
        let (mut stdin, stdout) = (child.stdin.take().unwrap(), child.stdout.take().unwrap());
        let feeder =
            std::thread::spawn(move || stdin.write_all(table(5000).as_bytes()).map(|()| stdin));
        let last = BufReader::new(stdout).lines().nth(4999).unwrap().unwrap();
        assert!(last.starts_with("{\"number\":\"4999\""));
        drop(feeder.join().unwrap());
        assert!(child.wait().unwrap().success());
    }
}

#[test]
fn like_warnings_are_counted_and_only_the_first_are_shown() {
    let scratch = Scratch::new().with("in.csv", format!("a,b,c\n{}", "1,2\n".repeat(200_000)));
    let ran = scratch.run("convert in.csv -o out --report report");
    assert_eq!(
        ran.ends(0, &["and 199995 more of csv.short-row"]).stderr.matches("warning[").count(),
        5
    );
    let report = scratch.json("report");
    assert_eq!(
        (report["diagnostics"].as_array().unwrap().len(), &report["codes"]["csv.short-row"]),
        (100, &json!(200_000))
    );
}

#[test]
fn a_diagnostic_shows_its_place_and_what_to_do() {
    let ran = Scratch::new()
        .pipe("convert -", b"UNB+UNOC:3+A+B+1+7'\nUNH+1+ORDERS'\nFTX+\x1B[2J?x'\nUNT+3+1'UNZ+1+7'");
    let expected = "\
warning[edifact.needless-release]: a release character stands before plain text, and is dropped
 --> -:3, byte 42, FTX (segment 2), FTX01
3 | FTX+␛[2J?x
  |         ^
  = help: if the character was meant as text, ask the sender to double it

1 record written, 0 rejected; 0 errors, 1 warning
";
    assert_eq!(ran.stderr, expected);
}

#[test]
fn inspect_tells_a_file_at_a_glance() {
    let expected = "\
orders.edi
  Type        edifact
  Encoding    ISO-8859-1
  Read        SIZE
  Delimiters  component :   element +   release ?   terminator '
  Partners    from LARKFIELD to QUILLMART
  Holds       1 interchange, 0 groups, 2 messages, 19 segments
  Messages    ORDERS (2)
  Records     2
  Tables      orders, lines, parties
  Faults      none
";
    let scratch = with_example();
    let size = format!("{} B", scratch.text("orders.edi").len());
    assert_eq!(
        scratch.run("inspect orders.edi").ends(0, &[]).stdout,
        expected.replace("SIZE", &size)
    );
}

#[test]
fn inspect_and_convert_give_the_same_report() {
    let scratch = with_example();
    scratch.run("convert orders.edi --report report");
    let mut expected = scratch.json("report");
    expected["tables"] = serde_json::json!(["orders", "lines", "parties"]);
    assert_eq!(scratch.run("inspect orders.edi --json").json(), expected);
}

#[test]
fn inspect_suggests_what_to_make_a_record() {
    let scratch = Scratch::new();
    for (input, suggestion) in [
        (
            r#"{"meta":{"tags":["a","b"]},"data":{"my orders":[{"lines":[{},{},{}]},{}]}}"#,
            "--each 'data.my orders'   or   --each 'data.my orders.lines'",
        ),
        (
            "<a><h><k/><k/></h><x:o><l/><l/></x:o><x:o><l/></x:o></a>",
            "--each o   or   --each k   or   --each l",
        ),
    ] {
        let ran = scratch.pipe("inspect -", input.as_bytes());
        assert!(ran.stdout.contains(suggestion), "{}", ran.stdout);
    }
}

#[test]
fn wrong_flags_exit_with_2() {
    let scratch = with_example();
    scratch.run("convert orders.edi --from edifac").ends(2, &["did you mean `edifact`"]);
    scratch.run("convert orders.edi --memory lots").ends(2, &["64MiB"]);
    scratch.run("convert orders.edi --encoding klingon").ends(2, &["utf-8"]);
    scratch.run("convert orders.edi --profile gone.toml").ends(2, &["gone.toml"]);
    assert!(scratch.run("convert --help").stdout.contains("Examples:"));
}

#[cfg(unix)]
#[test]
fn a_long_run_shows_progress_on_a_terminal() {
    use std::fs::File;
    use std::io::Read;

    use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};

    let screen = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY).unwrap();
    grantpt(&screen).and_then(|()| unlockpt(&screen)).unwrap();
    let terminal = File::options()
        .write(true)
        .open(ptsname(&screen, Vec::new()).unwrap().to_str().unwrap())
        .unwrap();
    let scratch = Scratch::new();
    let mut child =
        scratch.command("convert - -o out").env("TERM", "xterm").stderr(terminal).spawn().unwrap();
    let watcher = std::thread::spawn(move || {
        let (mut screen, mut seen, mut piece) = (File::from(screen), Vec::new(), [0; 200]);
        while let Ok(len @ 1..) = screen.read(&mut piece) {
            seen.extend(&piece[..len]);
            if String::from_utf8_lossy(&seen).contains("B/s") {
                return Some(screen);
            }
        }
        None
    });
    let mut stdin = child.stdin.take().unwrap();
    for _ in (0..1000).take_while(|_| !watcher.is_finished()) {
        stdin.write_all(table(1000).as_bytes()).unwrap();
        std::thread::sleep(std::time::Duration::from_millis(20));
    }
    drop(stdin);
    assert!(child.wait().unwrap().success());
    assert!(watcher.join().unwrap().is_some());
}

#[test]
fn no_file_is_lost_to_a_slip_in_an_outputs_name() {
    let scratch = Scratch::new().with("in.edi", orders(1, 1, 1)).with("erp.db", "tables");
    scratch.run("convert in.edi -o erp.db").ends(2, &["--table"]);
    assert_eq!(scratch.text("erp.db"), "tables");
    for command in ["convert", "ack", "redact"] {
        scratch.run(&format!("{command} in.edi -o ./a --report a")).ends(2, &["the same file"]);
    }
}

#[test]
fn a_wrong_address_is_shown_without_its_password() {
    let scratch = Scratch::new().with("in.csv", "a,b\n1,2\n");
    let ran = scratch.run("convert in.csv -o sftp://me@corp.invalid:Sec/ret99@127.0.0.1/x.csv");
    assert!(ran.status != 0 && ran.stderr.contains("%2F") && !ran.stderr.contains("ret99"));
}

#[test]
fn each_subcommand_begins_its_help_with_its_summary() {
    let scratch = Scratch::new();
    let overview = scratch.run("--help").stdout;
    let list = overview.lines().skip_while(|line| *line != "Commands:").skip(1);
    let entries = list.take_while(|line| !line.is_empty());
    let entries: Vec<_> = entries.filter_map(|line| line[2..].split_once(' ')).collect();
    assert!(entries.len() > 15);
    for (name, summary) in entries.into_iter().filter(|(name, _)| !["", "help"].contains(name)) {
        let help = scratch.run(&format!("{name} --help")).stdout;
        assert!(help.starts_with(summary.trim()), "{name}: {help}");
    }
}
