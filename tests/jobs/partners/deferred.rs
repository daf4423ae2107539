//! A route whose database is away.

use std::sync::{Arc, Mutex};

use super::*;
use crate::database::{Database, Engine, for_each_engine};
use crate::jobs::{count, timed};

/// The orders of N and E go to a table, and all others to `out.jsonl`.
fn job_with_table(engine: Engine, keys: &str) -> (Scratch, Database) {
    let scratch = routed_job(keys, &[("sender = 'N'", "n"), ("sender = 'E'", "e"), ("", "out")]);
    let database = Database::new(engine, &scratch);
    database.execute("CREATE TABLE t (name TEXT)");
    let sql = format!("sql = {{ url = '{}', table = 't' }}", database.url());
    for name in ["n.toml", "e.toml"] {
        scratch.put(name, format!("{MAP}\n[[output]]\njq = '{{name: .}}'\n{sql}\n"));
    }
    append(&scratch, "job.toml", ACKS);
    let from = |sender, number, orders| Standard::X12.from(sender, number).of(orders);
    scratch.put("in/1", from("N", 1, "A"));
    scratch.put("in/2", from("E", 2, "B") + &from("S", 2, "X"));
    scratch.put("in/3", from("S", 3, "Y"));
    scratch.put("in/4", from("N", 1, "A"));
    scratch.put("in/5", from("N", 5, "C"));
    (scratch, database)
}

for_each_engine!(a_locked_database_holds_up_only_its_own_routes);
fn a_locked_database_holds_up_only_its_own_routes(engine: Engine) {
    let (scratch, database) = job_with_table(engine, "retry.delay = '2s'");
    let lock = Mutex::new(Some(database.lock("t")));
    let meanwhile = Arc::new(Mutex::new(None));
    let (seen, folder) = (meanwhile.clone(), scratch.path(""));
    let (mut job, _, log) = timed(&scratch, move |seconds| {
        if seconds >= 3 && lock.lock().unwrap().take().is_some() {
            let answered =
                ["1", "2", "3"].map(|name| folder.join(format!("acks/{name}.ack")).exists());
            let others = std::fs::read_to_string(folder.join("out.jsonl")).unwrap();
            *seen.lock().unwrap() = Some((others, answered));
        }
        seconds > 30
    });
    job.run().unwrap();
    assert_eq!(*meanwhile.lock().unwrap(), Some(("\"X\"\n\"Y\"\n".into(), [false, false, true])));
    assert_eq!(database.texts("SELECT name FROM t"), ["A", "B", "C"]);
    assert_eq!(delivered(&scratch, "out"), "X Y");
    assert_eq!((scratch.list("in/done").len(), verdicts(&scratch, "2")), (5, "AA".into()));
    // The first input has probed twice, and each of the three behind it is logged once.
    assert_eq!(count(&log, "retry"), 5);
}

#[test]
fn a_job_that_does_not_watch_leaves_the_waiting_inputs_to_its_next_start() {
    let (scratch, database) = job_with_table(Engine::Sqlite, "retry.attempts = 1");
    let lock = database.lock("t");
    scratch.run("run job.toml --once").ends(1, &["run the job again later"]);
    assert_eq!(delivered(&scratch, "out"), "X Y");
    drop(lock);
    scratch.run("run job.toml --once").ends(0, &[]);
    let loaded = database.texts("SELECT name FROM t");
    assert_eq!((loaded.concat(), delivered(&scratch, "out")), ("ABC".into(), "X Y".into()));
}

#[test]
fn no_input_is_taken_while_too_many_wait() {
    let (scratch, database) =
        job_with_table(Engine::Sqlite, "retry = { attempts = 1, max_queued = 2 }");
    let _lock = database.lock("t");
    scratch.run("run job.toml --once").ends(1, &["retry.max_queued"]);
    take(&scratch, "6", Standard::X12.from("S", 6).of("Z")).ends(1, &[]);
    assert!(scratch.path("in/6").exists());
}
