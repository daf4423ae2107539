//! Records that are larger than the memory allowed, and disks that fail under them.

use std::io::Write;
use std::process::Command;

use crate::support::{Ran, Scratch, table};

const CHILDREN: usize = 60_000;

fn repeated(child: impl Fn(usize) -> String) -> String {
    (1..=CHILDREN).map(child).collect()
}

/// Inputs of one record each, with the flags that make them so.
fn giants() -> Vec<(String, &'static str)> {
    let count = CHILDREN + 2;
    let isa = format!(
        "ISA*00*{0:10}*00*{0:10}*ZZ*{1:15}*ZZ*{1:15}*250314*0930*^*00501*000000001*0*P*:~",
        "", "A"
    );
    let lines = repeated(|n| format!("LIN+{n}++{}:EN'", n * 7919));
    let items = repeated(|n| format!("PO1*{n}*{}*EA~", n * 7919));
    let boxes = repeated(|n| format!("{:49}{n:06}{:06}02{}\n", "Z1BOX", n % 2 * (n - 1), n * 7919));
    let fields = repeated(|n| format!("<Z1BOX SEGMENT=\"1\"><ID>{n}</ID></Z1BOX>"));
    let mixed = repeated(|n| format!("<a n=\"{n}\">x</a>t<b><c>{n}</c><c/></b>"));
    vec![
        (format!("UNB+UNOC:3+A+B+1+1'UNH+1+ORDERS'{lines}UNT+{count}+1'UNZ+1+1'"), ""),
        (format!("{isa}GS*PO*A*B*1*1*1~ST*850*1~{items}SE*{count}*1~GE*1*1~IEA*1*000000001~"), ""),
        (format!("{:39}ZPARCEL01\n{boxes}", "EDI_DC40"), ""),
        (format!("<Z><IDOC><EDI_DC40><TABNAM>EDI_DC40</TABNAM></EDI_DC40>{fields}</IDOC></Z>"), ""),
        (format!("<root><all>{mixed}</all><end/></root>"), ""),
        (
            format!(
                "{{\"all\": [{} 0]}}",
                repeated(|n| format!("{{\"n\": {n}, \"m\": [{n}]}},\n"))
            ),
            "",
        ),
        (table(CHILDREN), "--force-single"),
        (format!("key,n\n{}", repeated(|n| format!("same,{n}\n"))), "--new-record-on key"),
    ]
}

#[test]
fn a_swapped_record_has_the_bytes_of_one_in_memory() {
    for (input, flags) in giants() {
        let scratch = Scratch::new().with("in", &input);
        let run = |from: &str, rest: &str| {
            let command = format!("convert {from} {flags} --report report {rest}");
            let ran = scratch.pipe(&command, input.as_bytes());
            ran.ends(0, &[]);
            (ran.stdout, scratch.json("report")["swapped_bytes"].as_u64().unwrap())
        };
        let (held, swapped) = run("in", "--swap-dir nowhere");
        assert_eq!((held.lines().count(), swapped), (1, 0));
        serde_json::from_str::<serde::de::IgnoredAny>(&held).unwrap();
        for from in ["in", "-"] {
            let (text, swapped) = run(from, "--memory 100KiB --swap-dir .");
            assert!(text == held && swapped > held.len() as u64 / 2, "{}", &input[..20]);
        }
        assert_eq!(scratch.names(), ["in", "report"]);
    }
}

#[test]
fn nothing_of_a_swapped_record_leaves_if_its_end_is_wrong() {
    for (input, flags) in giants().into_iter().filter(|(input, _)| !input.starts_with("EDI_DC")) {
        let input =
            if flags.is_empty() { input[..input.len() - 30].into() } else { input + "same,\"" };
        let ran =
            Scratch::new().pipe(&format!("convert - {flags} --memory 100KiB"), input.as_bytes());
        assert_eq!(ran.ends(1, &["1 rejected"]).stdout, "");
    }
}

#[test]
fn an_unwritable_swap_folder_fails_the_run() {
    for (input, flags) in giants() {
        let scratch = Scratch::new().with("in", input).with("out", "earlier");
        let ran =
            scratch.run(&format!("convert in {flags} --memory 100KiB --swap-dir gone -o out"));
        ran.ends(1, &["cannot swap to gone", "--swap-dir"]);
        assert_eq!(scratch.text("out"), "earlier");
    }
}

/// The system then refuses writes past 50 KiB, as a full disk does.
#[cfg(unix)]
fn on_a_small_disk(scratch: &Scratch, arguments: &str) -> Ran {
    let mut command = Command::new("sh");
    command.args(["-c", "ulimit -f 100; exec \"$@\"", "sh", env!("CARGO_BIN_EXE_recordmill")]);
    command.args(arguments.split(' ')).current_dir(scratch.path("")).output().unwrap().into()
}

#[cfg(unix)]
#[test]
fn a_full_swap_disk_or_output_disk_fails_the_run() {
    let scratch = Scratch::new().with("in", table(CHILDREN)).with("out", "earlier");
    let ran = on_a_small_disk(&scratch, "convert in --force-single --memory 100KiB");
    assert_eq!(ran.ends(1, &["cannot swap"]).stdout, "");
    on_a_small_disk(&scratch, "convert in -o out").ends(1, &["cannot write"]);
    assert_eq!(scratch.text("out"), "earlier");
}

/// A run that has swapped and waits for more input, and the path to its swap file.
#[cfg(target_os = "linux")]
fn waiting(scratch: &Scratch) -> (std::process::Child, std::path::PathBuf) {
    let mut child =
        scratch.command("convert - --force-single --memory 0 --swap-dir .").spawn().unwrap();
    // More than all buffers hold, so blocks have been written by the time this returns.
    child.stdin.as_mut().unwrap().write_all(table(500_000).as_bytes()).unwrap();
    let folder = scratch.path("").canonicalize().unwrap();
    let mut open = std::fs::read_dir(format!("/proc/{}/fd", child.id())).unwrap().flatten();
    let in_folder =
        |entry: &std::fs::DirEntry| entry.path().read_link().unwrap().starts_with(&folder);
    let file = open.find(in_folder).unwrap().path();
    (child, file)
}

#[cfg(target_os = "linux")]
#[test]
fn the_swap_file_is_private_and_gone_after_a_kill() {
    use std::os::unix::fs::MetadataExt;

    let scratch = Scratch::new();
    let (mut child, file) = waiting(&scratch);
    let about = file.metadata().unwrap();
    assert_eq!((about.mode() & 0o777, about.nlink(), about.len() > 0), (0o600, 0, true));
    child.kill().unwrap();
    child.wait().unwrap();
    assert!(scratch.names().is_empty());
}

#[cfg(target_os = "linux")]
#[test]
fn a_damaged_block_fails_the_run_before_any_of_its_record_leaves() {
    use std::os::unix::fs::FileExt;

    let scratch = Scratch::new();
    let (mut child, file) = waiting(&scratch);
    let file = std::fs::File::options().write(true).open(file).unwrap();
    file.write_all_at(b"damage", file.metadata().unwrap().len() / 2).unwrap();
    drop(child.stdin.take());
    let ran = Ran::from(child.wait_with_output().unwrap());
    assert_eq!(ran.ends(1, &["is damaged"]).stdout, "");
}
