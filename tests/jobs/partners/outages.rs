//! Routes whose database is away.

use super::*;
use crate::database::{Database, Engine, for_each_engine};
use crate::jobs::outages::run_during_lock;

for_each_engine!(a_locked_database_holds_up_no_route_and_no_acknowledgement);
fn a_locked_database_holds_up_no_route_and_no_acknowledgement(engine: Engine) {
    // The orders of N and E go to a table, and all others to `out.jsonl`.
    let scratch = routed_job("", &[("sender = 'N'", "n"), ("sender = 'E'", "e"), ("", "out")]);
    let database = Database::new(engine, &scratch);
    database.execute("CREATE TABLE t (name TEXT); CREATE UNIQUE INDEX one ON t (name)");
    let sql = format!("sql = {{ url = '{}', table = 't' }}", database.url());
    for name in ["n", "e"] {
        let outputs =
            format!("[[output]]\njq = '{{name: .}}'\n{sql}\n[[output]]\nfile = '{name}.jsonl'");
        scratch.put(&format!("{name}.toml"), format!("{MAP}\n{outputs}"));
    }
    append(&scratch, "job.toml", ACKS);
    let from = |sender, number, orders| Standard::X12.from(sender, number).of(orders);
    scratch.put("in/1", from("N", 1, "A"));
    scratch.put("in/2", from("E", 2, "B") + &from("S", 2, "X"));
    scratch.put("in/3", from("N", 1, "A"));
    scratch.put("in/4", from("N", 4, "B C"));

    let ran = run_during_lock(&scratch, &database, 4, || {
        assert_eq!(["out", "n", "e"].map(|name| delivered(&scratch, name)), ["X", "A B C", "B"]);
        assert_eq!(verdicts(&scratch, "2"), "AA");
    });
    ran.ends(1, &["write.refused"]);
    assert_eq!(database.texts("SELECT name FROM t"), ["A", "B", "C"]);

    database.execute("DROP INDEX one");
    scratch.run("replay job.toml").ends(0, &[]);
    assert_eq!(database.texts("SELECT name FROM t"), ["A", "B", "C", "B"]);
    assert_eq!(delivered(&scratch, "n"), "A B C");
}
