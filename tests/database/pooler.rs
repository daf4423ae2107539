//! PgBouncer in transaction mode, where each transaction may get another session of the server.

use postgres::{Client, NoTls, SimpleQueryMessage};

use super::required;
use crate::support::Scratch;

/// Runs `statement` in each of the pool's three sessions, and gives the first values.
fn in_each_session(url: &str, statement: &str) -> Vec<String> {
    let mut clients: Vec<_> = (0..3).map(|_| Client::connect(url, NoTls).unwrap()).collect();
    let mut values = Vec::new();
    for client in &mut clients {
        for message in client.simple_query(&format!("BEGIN; {statement}")).unwrap() {
            if let SimpleQueryMessage::Row(row) = message {
                values.push(row.get(0).unwrap().to_owned());
            }
        }
    }
    for client in &mut clients {
        client.batch_execute("COMMIT").unwrap();
    }
    values
}

#[test]
#[ignore = "needs PostgreSQL and PgBouncer"]
fn jobs_read_and_write_through_a_shared_pool() {
    let url = required("RECORDMILL_TEST_PGBOUNCER");
    let mut client = Client::connect(&url, NoTls).unwrap();
    client
        .batch_execute(
            "DROP SCHEMA IF EXISTS pooled CASCADE; CREATE SCHEMA pooled;
             CREATE TYPE pooled.state AS ENUM ('new', 'sent');
             CREATE TABLE pooled.source AS
               SELECT n, 'new'::pooled.state AS state FROM generate_series(0, 119) n;
             CREATE TABLE pooled.target (n integer, state pooled.state)",
        )
        .unwrap();
    // Another client of the same driver has left statements behind.
    in_each_session(&url, "DEALLOCATE ALL; PREPARE s0 AS SELECT 1; PREPARE s2 AS SELECT 1");

    std::thread::scope(|scope| {
        for part in 0..6 {
            let columns = if part == 0 { "n, state" } else { "n" };
            let job = format!(
                "chunk.size = 3
                 [input]
                 url = '{url}'
                 query = 'SELECT {columns} FROM pooled.source WHERE n % 6 = $1'
                 parameters = [{part}]
                 after = \"UPDATE pooled.source SET state = 'sent' WHERE n = $1\"
                 after_columns = 'n'
                 [[output]]
                 sql = {{ url = '{url}', table = 'pooled.target' }}
                 commit = 'chunk'"
            );
            scope.spawn(|| {
                _ = Scratch::new().with("job.toml", job).run("run job.toml").ends(0, &[])
            });
        }
    });

    let loaded = "SELECT count(*) || ' ' || count(DISTINCT n) FROM pooled.target
                  JOIN pooled.source USING (n) WHERE source.state = 'sent'";
    assert_eq!(in_each_session(&url, loaded), ["120 120"; 3]);
    let left = "SELECT name FROM pg_prepared_statements WHERE NOT from_sql";
    assert_eq!(in_each_session(&url, left), [""; 0]);
}
