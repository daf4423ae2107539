//! Each scope with each answer to a failure. Chunks have three records, and the eighth fails.

use super::{lines, rows, totals};
use crate::database::{Database, Engine, for_each_engine};
use crate::support::Scratch;

const PAIRS: [(&str, &str); 6] = [
    ("write", "rollback"),
    ("write", "commit"),
    ("chunk", "rollback"),
    ("chunk", "commit"),
    ("run", "rollback"),
    ("run", "commit"),
];

for_each_engine!(a_row_that_a_table_refuses_rejects_its_record_for_every_output);
fn a_row_that_a_table_refuses_rejects_its_record_for_every_output(engine: Engine) {
    for (commit, on_failure) in PAIRS {
        let scratch = Scratch::new().with("in.csv", rows(12));
        let database = Database::new(engine, &scratch);
        database.execute(
            "CREATE TABLE t (n INTEGER UNIQUE, x TEXT); INSERT INTO t VALUES (8, 'in the way')",
        );
        let scope = format!("commit = '{commit}'\non_failure = '{on_failure}'");
        scratch.put("job.toml", format!("chunk.size = 3\n[[output]]\nfile = 'out/all.jsonl'\n{scope}\n[[output]]\nsql = {{ url = '{}', table = 't' }}\n{scope}", database.url()));
        scratch.run("run job.toml in.csv").ends(1, &["in.csv:9", "write.refused"]);
        let found = || {
            (
                lines(&scratch, "out/all.jsonl"),
                database.texts("SELECT x FROM t WHERE x = 'a'").len(),
            )
        };
        assert_eq!((found(), totals(&scratch)), ((11, 11), [12, 11, 0, 0, 1]), "{scope}");

        database.execute("DELETE FROM t WHERE x <> 'a'");
        scratch.run("replay job.toml").ends(0, &[]);
        assert_eq!((found(), totals(&scratch)), ((12, 12), [12, 12, 0, 0, 0]), "{scope}");
    }
}

for_each_engine!(too_many_rejected_records_are_a_failure);
fn too_many_rejected_records_are_a_failure(engine: Engine) {
    for ((commit, on_failure), kept) in PAIRS.into_iter().zip([7, 7, 6, 7, 0, 7]) {
        let scratch = Scratch::new().with("in.csv", rows(12).replace("8,a", "8,a,b"));
        let database = Database::new(engine, &scratch);
        database.execute("CREATE TABLE t (n INTEGER, x TEXT)");
        let scope = format!("commit = '{commit}'\non_failure = '{on_failure}'\nper = 'record'");
        let outputs = format!(
            "[[output]]\nfile = 'out/{{n}}.json'\n{scope}\n[[output]]\nsql = {{ url = '{}', table = 't' }}\n{scope}",
            database.url()
        );
        scratch.put("job.toml", format!("chunk.size = 3\nlimits.max_rejects = 0\n{outputs}"));
        scratch.run("run job.toml in.csv").ends(1, &["max_rejects"]);
        assert_eq!(
            (scratch.list("out").len(), database.texts("SELECT x FROM t").len()),
            (kept, kept),
            "{scope}"
        );
    }
}

#[test]
fn an_envelope_that_never_closes_fails_the_run() {
    let scratch = Scratch::new()
        .with("job.toml", "[[output]]\nfile = 'out.jsonl'")
        .with("in", crate::support::orders(1, 2, 1).replace("UNZ+2+1'", ""));
    scratch.run("run job.toml in").ends(1, &["before the UNZ"]);
    assert_eq!((lines(&scratch, "out.jsonl"), totals(&scratch)), (0, [2, 0, 0, 2, 0]));
}
