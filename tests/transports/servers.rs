//! OpenSSH and MinIO, each behind a relay, with a view of their files that does not go through our code.

use std::path::PathBuf;

use super::*;
use crate::support::required;

pub const S3_SECRET: &str = "a-secret-for-tests";

pub trait RemoteServer {
    fn start() -> Self;
    /// The address of a path in its empty folder or bucket.
    fn address(&self, path: &str) -> String;
    /// The key that stands beside such an address.
    fn settings(&self) -> String;
    fn relay(&self) -> &Relay;
    fn put(&self, path: &str, content: &str);
    fn get(&self, path: &str) -> String;
    /// The names of the files right in a folder, hidden ones too.
    fn list(&self, folder: &str) -> Vec<String>;
    fn stop(&mut self);
    fn resume(&mut self);
}

fn output_of(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

pub struct Sshd {
    process: Option<Process>,
    pub home: Scratch,
    port: u16,
    relay: Relay,
    /// Flags of the SFTP server, such as the requests that it forbids.
    flags: String,
}

impl Sshd {
    pub fn with_flags(flags: &str) -> Self {
        let (home, port) = (Scratch::new().with("files/.keep", ""), free_port());
        let mut server =
            Self { process: None, home, port, relay: Relay::to(port), flags: flags.into() };
        for (name, kind) in [("host", "ed25519"), ("host-ecdsa", "ecdsa"), ("user", "ed25519")] {
            server.make_key(name, kind, "");
        }
        server.resume();
        server
    }

    /// The server lets it in.
    pub fn make_key(&self, name: &str, kind: &str, passphrase: &str) -> PathBuf {
        let path = self.home.path(name);
        output_of(
            Command::new("ssh-keygen")
                .args(["-q", "-a1", "-t", kind, "-N", passphrase, "-f"])
                .arg(&path),
        );
        let allowed =
            text_or_nothing(&self.home, "allowed") + &self.home.text(&format!("{name}.pub"));
        self.home.put("allowed", allowed);
        path
    }

    pub fn fingerprint(&self, name: &str) -> String {
        let line = output_of(Command::new("ssh-keygen").arg("-lf").arg(self.home.path(name)));
        line.split(' ').nth(1).unwrap().into()
    }

    pub fn settings_with(&self, keys: &str) -> String {
        format!(
            "sftp = {{ key = {:?}, fingerprint = '{}', {keys} }}\n",
            self.home.path("user"),
            self.fingerprint("host")
        )
    }

    pub fn file(&self, path: &str) -> PathBuf {
        self.home.path(&format!("files/{path}"))
    }
}

impl RemoteServer for Sshd {
    fn start() -> Self {
        Self::with_flags("")
    }

    fn address(&self, path: &str) -> String {
        let user = output_of(Command::new("id").arg("-un"));
        format!("sftp://{}@127.0.0.1:{}/~/{path}", user.trim(), self.relay.port)
    }

    fn settings(&self) -> String {
        self.settings_with("timeout = '20s'")
    }

    fn relay(&self) -> &Relay {
        &self.relay
    }

    fn put(&self, path: &str, content: &str) {
        self.home.put("draft", content);
        fs::create_dir_all(self.file(path).parent().unwrap()).unwrap();
        fs::rename(self.home.path("draft"), self.file(path)).unwrap();
    }

    fn get(&self, path: &str) -> String {
        fs::read_to_string(self.file(path)).unwrap()
    }

    fn list(&self, folder: &str) -> Vec<String> {
        let entries = fs::read_dir(self.file(folder)).into_iter().flatten().flatten();
        let files = entries.filter(|entry| entry.path().is_file());
        let mut names: Vec<String> =
            files.map(|entry| entry.file_name().to_string_lossy().into()).collect();
        names.sort();
        names
    }

    fn stop(&mut self) {
        self.process = None;
        // Its sessions outlive it, so their next request must cut them.
        self.relay.cut(UP, 0);
    }

    fn resume(&mut self) {
        self.relay.cut(UP, u64::MAX);
        let path = |name: &str| self.home.path(name).display().to_string();
        let options = [
            format!("ListenAddress=127.0.0.1:{}", self.port),
            format!("HostKey={}", path("host")),
            format!("HostKey={}", path("host-ecdsa")),
            format!("AuthorizedKeysFile={}", path("allowed")),
            format!("ForceCommand=internal-sftp -d {} {}", path("files"), self.flags),
            "Subsystem=sftp internal-sftp".into(),
            "PidFile=none".into(),
            "StrictModes=no".into(),
        ];
        let mut command = Command::new(required("RECORDMILL_TEST_SSHD"));
        command
            .args(["-D", "-e", "-f", "/dev/null"])
            .args(options.map(|option| format!("-o{option}")));
        self.process = Some(Process::start(&mut command, &self.home, "log"));
        wait_for_port(self.port);
    }
}

pub struct Minio {
    process: Option<Process>,
    home: Scratch,
    port: u16,
    relay: Relay,
}

impl Minio {
    pub fn variables(&self) -> [(&str, String); 3] {
        [
            ("AWS_ENDPOINT_URL", format!("http://127.0.0.1:{}", self.relay.port)),
            ("AWS_ACCESS_KEY_ID", "tester".into()),
            ("AWS_SECRET_ACCESS_KEY", S3_SECRET.into()),
        ]
    }

    /// MinIO lists uploads only by their keys, so its disk is looked at.
    pub fn has_unfinished_upload(&self) -> bool {
        let keys = fs::read_dir(self.home.path("data/.minio.sys/multipart")).unwrap().flatten();
        keys.flat_map(|key| fs::read_dir(key.path())).flatten().count() > 0
    }

    pub fn rclone(&self, arguments: &[&str]) -> String {
        let mut command =
            Command::new(format!("{}/rclone", required("RECORDMILL_TEST_S3_PROGRAMS")));
        command.args(["--config=", "--s3-provider=Minio", "--s3-access-key-id=tester"]);
        command.arg(format!("--s3-secret-access-key={S3_SECRET}"));
        command
            .arg(format!("--s3-endpoint=http://127.0.0.1:{}", self.port))
            .env_remove("AWS_CA_BUNDLE");
        output_of(command.args(arguments).current_dir(self.home.path("")))
    }
}

impl RemoteServer for Minio {
    fn start() -> Self {
        let port = free_port();
        let mut server = Self { process: None, home: Scratch::new(), port, relay: Relay::to(port) };
        server.resume();
        server.rclone(&["mkdir", ":s3:bucket"]);
        server
    }

    fn address(&self, path: &str) -> String {
        format!("s3://bucket/{path}")
    }

    fn settings(&self) -> String {
        self.home.put("secret", format!("{S3_SECRET}\n"));
        let (port, secret) = (self.relay.port, self.home.path("secret"));
        format!(
            "s3 = {{ endpoint = 'http://127.0.0.1:{port}', access_key = 'tester', secret_key.file = {secret:?} }}\n"
        )
    }

    fn relay(&self) -> &Relay {
        &self.relay
    }

    fn put(&self, path: &str, content: &str) {
        self.home.put("draft", content);
        self.rclone(&["copyto", "--ignore-times", "draft", &format!(":s3:bucket/{path}")]);
    }

    fn get(&self, path: &str) -> String {
        self.rclone(&["cat", &format!(":s3:bucket/{path}")])
    }

    fn list(&self, folder: &str) -> Vec<String> {
        self.rclone(&["lsf", "--files-only", &format!(":s3:bucket/{folder}")])
            .lines()
            .map(String::from)
            .collect()
    }

    fn stop(&mut self) {
        self.process = None;
    }

    fn resume(&mut self) {
        let mut command =
            Command::new(format!("{}/minio", required("RECORDMILL_TEST_S3_PROGRAMS")));
        command.args(["server", "data", "--certs-dir", "certificates", "--address"]);
        command.arg(format!("127.0.0.1:{}", self.port)).current_dir(self.home.path(""));
        command.envs([("MINIO_ROOT_USER", "tester"), ("MINIO_ROOT_PASSWORD", S3_SECRET)]);
        command.envs(
            ["MINIO_UPDATE", "MINIO_BROWSER", "MINIO_CALLHOME_ENABLE"].map(|name| (name, "off")),
        );
        self.process = Some(Process::start(&mut command, &self.home, "log"));
        wait_for_port(self.port);
    }
}
