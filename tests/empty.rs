//! Inputs that hold nothing.

use crate::support::Scratch;

#[test]
fn an_empty_or_blank_file_is_reported() {
    for content in ["", " \r\n\n", "\u{FEFF}"] {
        let scratch = Scratch::new().with("orders.edi", content);
        assert_eq!(scratch.run("convert orders.edi").ends(0, &["input.empty"]).stdout, "");
        assert_eq!(scratch.run("validate orders.edi").status, 1);
        let single = scratch.run("convert orders.edi --force-single");
        assert_eq!(single.ends(0, &["input.empty"]).stdout, "{\"items\":[]}\n");
    }
}

#[test]
fn a_header_or_a_query_without_rows_is_sound() {
    let scratch = Scratch::new().with("stock.csv", "sku,count\n").with("none.json", "[]");
    scratch.run("validate stock.csv none.json").ends(0, &[]);
    rusqlite::Connection::open(scratch.path("a.db"))
        .unwrap()
        .execute("CREATE TABLE t(a)", [])
        .unwrap();
    let mut query = scratch.command("convert a.db --strict --query");
    assert!(query.arg("SELECT a FROM t").output().unwrap().status.success());
}

#[test]
fn an_empty_file_fails_its_run() {
    let job = "input = { inbox = 'inbox', settle = '0s' }\noutput = [{ file = 'out.jsonl' }]\n";
    let scratch = Scratch::new().with("job.toml", job);
    scratch.put("inbox/empty.csv", "");
    scratch.put("inbox/header.csv", "sku,count\n");
    scratch.run("run job.toml --once").ends(1, &["input.empty"]);
    assert_eq!(scratch.list("inbox/failed"), ["inbox/failed/empty.csv"]);
    assert_eq!(scratch.list("inbox/done"), ["inbox/done/header.csv"]);

    scratch.put("job.toml", format!("{job}diagnostics.'input.empty' = 'off'"));
    scratch.put("inbox/blank.csv", "\n");
    scratch.run("run job.toml --once").ends(0, &[]);
}
