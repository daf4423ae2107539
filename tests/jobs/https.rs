//! An HTTPS output, against a server whose certificate is trusted, unknown or for another name.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, mpsc};

use rcgen::CertifiedKey;
use rustls::{ServerConfig, ServerConnection, StreamOwned};

use super::{rows, totals};
use crate::support::{Ran, Scratch};

struct Server {
    url: String,
    certificate: String,
    bodies: mpsc::Receiver<String>,
}

impl Server {
    /// The server's certificate is self-signed, for `name`.
    fn start(name: &str) -> Self {
        let CertifiedKey { cert, signing_key } =
            rcgen::generate_simple_self_signed([name.to_owned()]).unwrap();
        #[allow(deprecated, reason = "the client uses ring as well")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let config = ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth()
            .with_single_cert(vec![cert.der().clone()], signing_key.into())
            .unwrap();
        let config = Arc::new(config);
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("https://{}/in", listener.local_addr().unwrap());
        let (sender, bodies) = mpsc::channel();
        std::thread::spawn(move || {
            for stream in listener.incoming() {
                // A client that distrusts the certificate breaks off the handshake.
                _ = answer(stream.unwrap(), &config, &sender);
            }
        });
        Self { url, certificate: cert.pem(), bodies }
    }

    /// Runs a job that trusts `root` alone.
    fn receive_job(&self, root: &str) -> (Ran, Scratch) {
        let job = format!("retry.attempts = 1\n[[output]]\nhttp.url = '{}'", self.url);
        let scratch =
            Scratch::new().with("job.toml", job).with("in.csv", rows(2)).with("root.pem", root);
        let mut command = scratch.command("run job.toml in.csv");
        command.env("SSL_CERT_FILE", scratch.path("root.pem")).env_remove("SSL_CERT_DIR");
        (command.output().unwrap().into(), scratch)
    }
}

fn answer(
    stream: TcpStream,
    config: &Arc<ServerConfig>,
    bodies: &mpsc::Sender<String>,
) -> io::Result<()> {
    let connection = ServerConnection::new(config.clone()).unwrap();
    let mut reader = BufReader::new(StreamOwned::new(connection, stream));
    let mut length = 0;
    for line in reader.by_ref().lines() {
        let line = line?;
        if line.is_empty() {
            break;
        }
        if let Some(value) = line.strip_prefix("content-length: ") {
            length = value.parse().unwrap();
        }
    }
    bodies.send(io::read_to_string(reader.by_ref().take(length))?).unwrap();
    reader.get_mut().write_all(b"HTTP/1.1 200 OK\r\ncontent-length: 0\r\n\r\n")?;
    reader.get_mut().flush()
}

#[test]
fn a_trusted_server_gets_the_records() {
    let server = Server::start("127.0.0.1");
    let (ran, scratch) = server.receive_job(&server.certificate);
    ran.ends(0, &[]);
    assert_eq!(server.bodies.try_recv().unwrap(), scratch.run("convert in.csv").stdout);
    assert_eq!(totals(&scratch), [2, 2, 0, 0, 0]);
}

#[test]
fn a_server_with_an_unknown_certificate_gets_nothing() {
    let server = Server::start("127.0.0.1");
    let other = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    let (ran, scratch) = server.receive_job(&other.cert.pem());
    ran.ends(1, &["certificate"]);
    assert!(server.bodies.try_recv().is_err());
    assert_eq!(totals(&scratch), [2, 0, 0, 2, 0]);
}

#[test]
fn a_server_with_the_certificate_of_another_name_gets_nothing() {
    let server = Server::start("partner.example");
    let (ran, _scratch) = server.receive_job(&server.certificate);
    ran.ends(1, &["certificate", "partner.example"]);
    assert!(server.bodies.try_recv().is_err());
}
