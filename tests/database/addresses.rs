//! Passwords with awkward characters, and addresses that are mistyped.

use std::net::TcpListener;

use super::{Database, read, required};
use crate::support::{Ran, Scratch};

#[track_caller]
pub fn assert_hides_password(text: &str) {
    assert!(!text.contains("Top") && !text.contains("Secret"), "{text}");
}

#[test]
fn a_doubtful_address_is_refused_without_its_password() {
    // Nothing may connect. The host that a misreading would find is this listener too.
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let host = listener.local_addr().unwrap();
    for (url, words) in [
        (format!("postgres://u:Top@{host}/Secret@{host}/db"), "%40"),
        (format!("postgres://u:Top@{host}?Secret=1@{host}/db"), "option 1"),
        (format!("postgres://{host}/TopSecret@{host}/db"), "%2F"),
        (format!("postgres://{host}?sslmode=require&password=TopSecret@{host}"), "%40"),
        (format!("postgres://u@{host}/db?password=Top&Secret"), "option 2"),
        (format!("postgres://u@{host}/db?password=Top&Secret=1"), "option 2"),
        (format!("postgres://u@{host}/db?sslmode=require&password=Top&sslmode=disable"), "%26"),
        (format!("postgres://u@{host}/db&password=TopSecret"), "? or &"),
        (format!("postgres://u@{host}/db?user=u;password=TopSecret"), "? or &"),
        (format!("postgres://u:TopSecret@{host}x/db"), "port"),
        (format!("postgres://u:TopSecret@{host}/db?sslmod=require"), "`sslmod`"),
        (format!("postgres:/u:TopSecret@{host}/db"), "must begin"),
        (format!("u:TopSecret@{host}/db"), "must begin"),
        (format!("host=127.0.0.1 port={} password=TopSecret", host.port()), "must begin"),
    ] {
        assert_hides_password(&read(&url, "SELECT 1").ends(2, &[words]).stderr);
    }
    assert!(listener.accept().is_err());
}

#[test]
fn a_mistake_in_the_profile_is_shown_without_the_password() {
    for output in [
        "sql = { url = 'postgres://u:Top@Secret@127.0.0.1:1/db', tabel = 't' }",
        "sql = { url = 'postgres://127.0.0.1:1/db?password=Top&Secret' }",
        "sql = 'postgres://u:TopSecret@127.0.0.1:1/db'",
        "sql.url = 'postgres://u:Top'Secret@127.0.0.1:1/db'",
    ] {
        let scratch = Scratch::new().with("job.toml", format!("[[output]]\n{output}"));
        assert_hides_password(&scratch.run("run job.toml").ends(2, &["127.0.0.1:1/db"]).stderr);
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn no_password_turns_tls_off_or_is_stored() {
    // This server has no TLS, and takes any password.
    let plain = required("RECORDMILL_TEST_POSTGRES");
    let Database::Postgres(own_schema) = Database::postgres() else { unreachable!() };
    let in_user_part = own_schema.replace("test@", "test:${PW}@");
    let in_option = format!("{own_schema}&password=${{PW}}");
    for password in ["Top?Secret", "Top#Secret", "Top/Secret", "Top?x=Secret", "Top:Secret"] {
        let url = plain.replace("test@", &format!("test:{password}@"));
        let ran = read(&format!("{url}?sslmode=require"), "SELECT 1");
        assert_hides_password(&ran.ends(1, &["does not support TLS"]).stderr);
        read(&url, "SELECT 1").ends(0, &[]);

        for url in [&in_user_part, &in_option] {
            let job = format!(
                "input = {{ url = '{url}', query = 'SELECT 1 AS n' }}
                 [[output]]\nsql = {{ url = '{url}&sslmode=require', table = 't' }}"
            );
            let scratch = Scratch::new().with("job.toml", job);
            let ran: Ran =
                scratch.command("run job.toml").env("PW", password).output().unwrap().into();
            assert_hides_password(&ran.ends(1, &["does not support TLS"]).stderr);
            assert_stores_no_password(&scratch.path(""));
        }
    }
}

fn assert_stores_no_password(folder: &std::path::Path) {
    for path in std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        if path.is_dir() {
            assert_stores_no_password(&path);
        } else {
            assert_hides_password(&String::from_utf8_lossy(&std::fs::read(path).unwrap()));
        }
    }
}
