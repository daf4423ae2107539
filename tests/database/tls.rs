//! TLS against a real server. psql gets each address too, and must come to the same result.

use std::process::Command;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use Outcome::{Clear, Encrypted, Refused};

use super::addresses::assert_hides_password;
use super::{Database, required};
use crate::support::{Ran, Scratch};

const QUERY: &str = "SELECT ssl::text FROM pg_stat_ssl WHERE pid = pg_backend_pid()";

#[derive(Clone, Copy, Debug, PartialEq)]
enum Outcome {
    Encrypted,
    Clear,
    Refused,
}

/// The server whose settings the tests change, one test at a time.
struct Server {
    port: String,
    certificates: String,
    home: Scratch,
    _turn: MutexGuard<'static, ()>,
}

impl Server {
    fn with_certificate(name: &str) -> Self {
        static TURN: Mutex<()> = Mutex::new(());
        let server = Self {
            _turn: TURN.lock().unwrap_or_else(PoisonError::into_inner),
            port: required("RECORDMILL_TEST_POSTGRES_TLS_PORT"),
            certificates: required("RECORDMILL_TEST_CERTIFICATES"),
            home: Scratch::new(),
        };
        server.set("ssl_key_file", &server.file("server.key"));
        server.set("ssl_ca_file", &server.file("root.crt"));
        server.set("ssl_cert_file", &server.file(&format!("{name}.crt")));
        server.set("ssl_max_protocol_version", "TLSv1.3");
        server.set("ssl", "on");
        server
    }

    fn file(&self, name: &str) -> String {
        format!("{}/{name}", self.certificates)
    }

    fn administrator(&self) -> Database {
        Database::Postgres(format!("postgres://test@127.0.0.1:{}/postgres", self.port))
    }

    fn set(&self, setting: &str, value: &str) {
        let database = self.administrator();
        database.execute(&format!("ALTER SYSTEM SET {setting} = '{value}'"));
        database.execute("SELECT pg_reload_conf()");
        while database.texts(&format!("SHOW {setting}")) != [value] {
            std::thread::sleep(Duration::from_millis(10));
        }
    }

    fn add_user(&self, name: &str, password: &str) {
        let create = format!("CREATE ROLE {name} LOGIN PASSWORD '{password}'");
        self.administrator().execute(&format!("DROP ROLE IF EXISTS {name}; {create}"));
    }

    fn install(&self, file: &str, name: &str) {
        std::fs::create_dir_all(self.home.path(".postgresql")).unwrap();
        std::fs::copy(self.file(file), self.home.path(&format!(".postgresql/{name}"))).unwrap();
    }

    /// `host` is only the name to check: the connection always goes to 127.0.0.1.
    fn url(&self, user: &str, host: &str, options: &str) -> String {
        format!("postgres://{user}@{host}:{}/postgres?hostaddr=127.0.0.1{options}", self.port)
    }

    /// Files are named from the folder of the certificates.
    fn run(&self, mut command: Command, variables: &[(&str, &str)]) -> Outcome {
        command.current_dir(&self.certificates).env_clear().env("HOME", self.home.path(""));
        let ran: Ran = command.envs(variables.iter().copied()).output().unwrap().into();
        eprint!("{}", ran.stderr);
        assert_hides_password(&ran.stderr);
        match ran.status {
            0 if ran.stdout.contains("true") => Encrypted,
            0 => Clear,
            _ => Refused,
        }
    }

    fn ours(&self, url: &str, variables: &[(&str, &str)]) -> Outcome {
        let mut command = self.home.command("convert");
        command.args(["--url", url, "--query", QUERY]);
        self.run(command, variables)
    }

    #[track_caller]
    fn check_url(&self, url: &str, variables: &[(&str, &str)], expected: Outcome) {
        let mut psql = Command::new(required("RECORDMILL_TEST_PSQL"));
        psql.args(["--no-psqlrc", "--no-password", "--command", QUERY, url]);
        assert_eq!(self.run(psql, variables), expected, "psql: {url} {variables:?}");
        assert_eq!(self.ours(url, variables), expected, "{url} {variables:?}");
    }

    #[track_caller]
    fn check(&self, options: &str, variables: &[(&str, &str)], expected: Outcome) {
        self.check_url(&self.url("test", "localhost", options), variables, expected);
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn each_certificate_is_judged_as_psql_judges_it() {
    for (certificate, root, chain, chain_and_name) in [
        ("modern", "root", Encrypted, Encrypted),
        ("version-1", "root", Encrypted, Encrypted),
        ("common-name", "root", Encrypted, Encrypted),
        ("chained", "root", Encrypted, Encrypted),
        ("self-signed", "self-signed", Encrypted, Encrypted),
        ("other-name", "root", Encrypted, Refused),
        ("other-alternative-name", "root", Encrypted, Refused),
        ("modern", "other-root", Refused, Refused),
        ("version-1", "other-root", Refused, Refused),
        ("self-signed", "root", Refused, Refused),
        ("expired", "root", Refused, Refused),
        ("for-clients", "root", Refused, Refused),
        ("forged", "root", Refused, Refused),
        ("below-client", "root", Refused, Refused),
        ("below-leaf", "root", Refused, Refused),
        ("below-expired", "root", Refused, Refused),
        ("below-too-many", "root", Refused, Refused),
        ("below-constrained", "root", Refused, Refused),
    ] {
        eprintln!("{certificate}");
        let server = Server::with_certificate(certificate);
        server.check("", &[], Encrypted);
        server.check(&format!("&sslmode=require&sslrootcert={root}.crt"), &[], chain);
        server.check(&format!("&sslmode=verify-ca&sslrootcert={root}.crt"), &[], chain);
        server.set("ssl_max_protocol_version", "TLSv1.2");
        server.check(&format!("&sslmode=verify-full&sslrootcert={root}.crt"), &[], chain_and_name);
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn the_url_comes_before_the_environment_and_that_before_the_default_files() {
    let server = Server::with_certificate("modern");
    let verify = ("PGSSLMODE", "verify-full");
    server.check("", &[verify], Refused);
    server.check("", &[verify, ("PGSSLROOTCERT", "root.crt")], Encrypted);
    server.check("&sslrootcert=other-root.crt", &[verify, ("PGSSLROOTCERT", "root.crt")], Refused);
    server.check("&sslmode=disable", &[verify], Clear);
    server.check("", &[("PGSSLMODE", "verify")], Refused);
    server.check("&sslrootcert=root.crt&sslcrl=empty.crl", &[verify], Encrypted);
    server.check("&sslrootcert=root.crt&sslcrl=modern.crl", &[verify], Refused);

    server.install("other-root.crt", "root.crt");
    server.check("&sslmode=require", &[], Refused);
    server.check("", &[verify, ("PGSSLROOTCERT", "root.crt")], Encrypted);
    server.install("root.crt", "root.crt");
    server.check("&sslmode=verify-ca", &[], Encrypted);
    server.install("modern.crl", "root.crl");
    server.check("&sslmode=verify-ca", &[], Refused);

    server.set("ssl", "off");
    server.check("", &[], Clear);
    server.check("", &[("PGSSLMODE", "require")], Refused);
    server.check("", &[verify], Refused);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn the_systems_roots_count_only_where_the_name_is_checked() {
    let server = Server::with_certificate("modern");
    let system = [("SSL_CERT_FILE", "root.crt")];
    server.check("&sslmode=verify-ca", &system, Refused);
    // psql knows `system` only from version 16 on.
    let ours = |host, options| server.ours(&server.url("test", host, options), &system);
    assert_eq!(ours("localhost", "&sslrootcert=system"), Encrypted);
    assert_eq!(ours("127.0.0.1", "&sslmode=verify-full"), Encrypted);
    assert_eq!(ours("other.invalid", "&sslrootcert=system"), Refused);
    assert_eq!(ours("localhost", "&sslrootcert=system&sslmode=verify-ca"), Refused);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_client_certificate_logs_in() {
    let server = Server::with_certificate("version-1");
    server.add_user("certified", "unused");
    let url = |options| server.url("certified", "localhost", options);
    server.check_url(&url(""), &[], Refused);
    server.check_url(&url("&sslcert=client.crt&sslkey=client.key"), &[], Encrypted);
    server.check_url(&url("&sslcert=client.crt"), &[], Refused);
    let variables = [("PGSSLCERT", "client.crt"), ("PGSSLKEY", "client.key")];
    server.check_url(&url(""), &variables, Encrypted);
    server.install("client.crt", "postgresql.crt");
    server.install("client.key", "postgresql.key");
    server.check_url(&url(""), &[], Encrypted);
    #[cfg(unix)]
    {
        let for_all = std::os::unix::fs::PermissionsExt::from_mode(0o644);
        std::fs::set_permissions(server.home.path(".postgresql/postgresql.key"), for_all).unwrap();
        server.check_url(&url(""), &[], Refused);
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_password_arrives_whole() {
    let server = Server::with_certificate("version-1");
    for (password, written) in
        [("Top?Secret", "Top?Secret"), ("Top#&=Secret", "Top#&=Secret"), ("a@/b", "a%40%2Fb")]
    {
        server.add_user("guarded", password);
        let url = server.url(&format!("guarded:{written}"), "127.0.0.1", "&sslmode=require");
        server.check_url(&url, &[], Encrypted);
    }
    let url = format!("postgres://127.0.0.1:{}/postgres?user=guarded&password=a@/b", server.port);
    server.check_url(&url, &[], Encrypted);
    server.check_url(&server.url("guarded:Top?Secret", "127.0.0.1", ""), &[], Refused);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn only_a_preference_for_tls_gives_way_to_the_server() {
    let server = Server::with_certificate("modern");
    server.add_user("unencrypted", "unused");
    server.check_url(&server.url("unencrypted", "localhost", ""), &[], Clear);
    server.check_url(&server.url("unencrypted", "localhost", "&sslmode=require"), &[], Refused);
}
