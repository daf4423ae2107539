//! A database that is away, whose rows wait in the outbox.

use std::thread;

use super::{INBOX, lines, totals, wait_until};
use crate::database::{Database, Engine, for_each_engine};
use crate::support::{Ran, Scratch};

/// Runs the job once. The table `t` is locked until so many inputs are done, and `meanwhile` has run.
pub fn run_during_lock(
    scratch: &Scratch,
    database: &Database,
    inputs: usize,
    meanwhile: impl FnOnce(),
) -> Ran {
    let lock = database.lock("t");
    let mut command = scratch.command("run job.toml --once");
    let job = thread::spawn(move || Ran::from(command.output().unwrap()));
    wait_until(|| scratch.path("in/done").exists() && scratch.list("in/done").len() == inputs);
    meanwhile();
    drop(lock);
    job.join().unwrap()
}

/// Orders go to the tables `t` and `lines` and to a file. A line must not be negative.
fn job_of_orders(engine: Engine, settings: &str) -> (Scratch, Database) {
    let scratch = Scratch::new()
        .with(
            "in/a.jsonl",
            "{\"id\":1,\"lines\":[1,2]}\n{\"id\":2,\"lines\":[3,-4]}\n{\"id\":3,\"lines\":[]}\n",
        )
        .with("in/b.jsonl", "{\"id\":4,\"lines\":[5]}\n");
    let database = Database::new(engine, &scratch);
    database.execute(
        "CREATE TABLE t (id INTEGER PRIMARY KEY);
         CREATE TABLE lines (id INTEGER REFERENCES t, n INTEGER CHECK (n > 0))",
    );
    let url = database.url();
    let job = format!(
        "{INBOX}{settings}
         [[output]]\njq = '{{id}}'\nsql = {{ url = '{url}', table = 't' }}
         [[output]]\njq = '{{id, n: .lines[]}}'\nsql = {{ url = '{url}', table = 'lines' }}
         [[output]]\nfile = 'out/{{input}}.jsonl'"
    );
    scratch.put("job.toml", job);
    (scratch, database)
}

fn loaded(database: &Database) -> [String; 2] {
    ["SELECT CAST(id AS TEXT) FROM t ORDER BY id", "SELECT id || ':' || n FROM lines ORDER BY n"]
        .map(|query| database.texts(query).join(" "))
}

for_each_engine!(other_outputs_go_on_and_a_late_refusal_is_replayed_to_the_tables_alone);
fn other_outputs_go_on_and_a_late_refusal_is_replayed_to_the_tables_alone(engine: Engine) {
    let (scratch, database) = job_of_orders(engine, "");
    let ran = run_during_lock(&scratch, &database, 2, || {
        assert_eq!([lines(&scratch, "out/a.jsonl"), lines(&scratch, "out/b.jsonl")], [3, 1]);
        assert_eq!(totals(&scratch), [4, 0, 0, 4, 0]);
    });
    ran.ends(1, &["its rows wait in the outbox", "a.jsonl:2", "table lines"]);
    assert_eq!(loaded(&database), ["1 3 4", "1:1 1:2 4:5"]);
    assert_eq!(totals(&scratch), [4, 3, 0, 0, 1]);

    // A replay that is refused again still knows which outputs have the record.
    scratch.run("replay job.toml").ends(1, &["table lines"]);
    scratch.put("mended", "{\"id\":2,\"lines\":[3,4]}\n");
    scratch.run("replay job.toml --reject 2 --with mended").ends(0, &[]);
    assert_eq!(loaded(&database), ["1 2 3 4", "1:1 1:2 2:3 2:4 4:5"]);
    assert_eq!(scratch.list("out"), ["out/a.jsonl", "out/b.jsonl"]);
    assert_eq!(lines(&scratch, "out/a.jsonl"), 3);
    assert_eq!(database.texts("SELECT name FROM recordmill_progress"), [""; 0]);
}

#[test]
fn a_late_refusal_past_the_limit_makes_a_dead_letter_of_the_whole_input() {
    let (scratch, database) = job_of_orders(Engine::Sqlite, "limits.max_rejects = 0");
    run_during_lock(&scratch, &database, 2, || {}).ends(1, &["dead-letter queue", "a.jsonl:2"]);
    assert_eq!(loaded(&database), ["4", "4:5"]);
    database.execute("DROP TABLE lines");
    scratch.run("replay job.toml").ends(0, &[]);
    assert_eq!(loaded(&database), ["1 2 3 4", "2:-4 1:1 1:2 2:3"]);
    assert_eq!(totals(&scratch), [4, 4, 0, 0, 0]);
}

#[test]
fn rows_for_a_wrong_address_wait_up_to_the_bound_and_follow_its_correction() {
    let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let job = |url: &str| {
        format!(
            "{INBOX}retry = {{ attempts = 1, max_queued = 2 }}\nwrite.types.day = 'date'
             [[output]]\nsql = {{ url = '{url}', table = 't' }}"
        )
    };
    let scratch = Scratch::new().with("job.toml", job(&format!("postgres://{closed}/erp")));
    for n in 1..=9 {
        scratch.put(&format!("in/{n}.csv"), format!("n,day\n{n},2025-03-0{n}\n"));
    }
    scratch.run("run job.toml --once").ends(1, &["retry.max_queued"]);
    assert!(scratch.list("in/done").len() < 9);

    let database = Database::sqlite(&scratch);
    scratch.put("job.toml", job(&database.url()));
    scratch.run("run job.toml --once").ends(0, &[]);
    assert_eq!(database.texts("SELECT n FROM t").concat(), "123456789");
    assert_eq!(database.texts("SELECT type FROM pragma_table_info('t')")[1], "DATE");
}
