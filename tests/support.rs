//! Shared by the tests of the command.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};

use proptest::test_runner::{Config, RngSeed, contextualize_config};
use serde_json::Value;
use tempfile::TempDir;

pub fn project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(path)
}

/// `PROPTEST_CASES` and `PROPTEST_RNG_SEED` override it, for a longer search.
pub fn seeded(cases: u32) -> Config {
    let config = Config { cases, rng_seed: RngSeed::Fixed(1), ..Config::default() };
    contextualize_config(Config { failure_persistence: None, ..config })
}

/// A folder in which the command runs, and one that is its user's data folder.
pub struct Scratch(TempDir, TempDir);

impl Scratch {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap(), TempDir::new().unwrap())
    }

    pub fn with(self, name: &str, content: impl AsRef<[u8]>) -> Self {
        self.put(name, content);
        self
    }

    /// Copies a folder of the project. `to` is empty, or ends in a slash.
    pub fn with_copy(mut self, folder: &str, to: &str) -> Self {
        for entry in std::fs::read_dir(project(folder)).unwrap().map(Result::unwrap) {
            let name = entry.file_name().into_string().unwrap();
            self = match name.as_str() {
                // What trying an example leaves behind.
                ".recordmill" | "inbox" | "erp.db" | "order.contrl" => self,
                _ if entry.path().is_dir() => {
                    self.with_copy(&format!("{folder}/{name}"), &format!("{to}{name}/"))
                }
                _ => self.with(&format!("{to}{name}"), std::fs::read(entry.path()).unwrap()),
            };
        }
        self
    }

    pub fn put(&self, name: &str, content: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), content).unwrap();
    }

    /// The paths of a folder's entries, hidden ones included.
    pub fn list(&self, folder: &str) -> Vec<String> {
        let entries = std::fs::read_dir(self.path(folder)).into_iter().flatten();
        let mut names: Vec<_> = entries
            .map(|entry| format!("{folder}/{}", entry.unwrap().file_name().display()))
            .collect();
        names.sort();
        names
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn text(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn json(&self, name: &str) -> Value {
        serde_json::from_str(&self.text(name)).unwrap()
    }

    pub fn names(&self) -> Vec<String> {
        let entries = std::fs::read_dir(self.0.path()).unwrap();
        let mut names: Vec<_> =
            entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    /// `arguments` are separated by blanks.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_recordmill"));
        command.args(arguments.split_whitespace()).current_dir(self.0.path());
        command.env("XDG_DATA_HOME", self.1.path());
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub fn run(&self, arguments: &str) -> Ran {
        self.pipe(arguments, b"")
    }

    pub fn pipe(&self, arguments: &str, input: &[u8]) -> Ran {
        let mut child = self.command(arguments).spawn().unwrap();
        let mut stdin = child.stdin.take().unwrap();
        std::thread::scope(|scope| {
            // The command may refuse the input before it has all of it.
            scope.spawn(move || _ = stdin.write_all(input));
            child.wait_with_output().unwrap().into()
        })
    }
}

#[derive(Debug)]
pub struct Ran {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self {
            status: output.status.code().unwrap(),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }
}

impl Ran {
    #[track_caller]
    pub fn ends(&self, status: i32, words: &[&str]) -> &Self {
        assert_eq!(self.status, status, "{}", self.stderr);
        for word in words {
            assert!(self.stderr.contains(word), "{word:?} is not in {}", self.stderr);
        }
        self
    }
}

/// A table of `rows` rows that do not compress to nothing.
pub fn table(rows: usize) -> String {
    let row = |row: usize| format!("{row},{:x}\n", row.wrapping_mul(0x9E37_79B9_7F4A_7C15));
    std::iter::once("number,hash\n".into()).chain((0..rows).map(row)).collect()
}

impl Ran {
    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap()
    }
}

/// What `.ci/run` sets once it has installed or started something. Only ignored tests ask for it.
pub fn required(variable: &str) -> String {
    std::env::var(variable).unwrap_or_else(|_| panic!("{variable} is not set; see .ci/services"))
}

/// An interchange of `messages` orders, each with `lines` line items.
pub fn orders(reference: usize, messages: usize, lines: usize) -> String {
    let line = |line| format!("LIN+{line}++A?+{line}:EN'QTY+21:{line}'");
    let message = |number| {
        format!(
            "UNH+{number}+ORDERS:D:96A:UN'BGM+220+PO{reference}-{number}'{}UNT+{}+{number}'",
            (1..=lines).map(line).collect::<String>(),
            3 + 2 * lines
        )
    };
    format!(
        "UNA:+.? 'UNB+UNOC:3+A+B+250314:0915+{reference}'{}UNZ+{messages}+{reference}'",
        (1..=messages).map(message).collect::<String>()
    )
}

/// It is killed when it is dropped.
pub struct Process(pub Child);

impl Process {
    /// Its messages go to the file `log` in the folder.
    pub fn start(command: &mut Command, scratch: &Scratch, log: &str) -> Self {
        let log = File::options().create(true).append(true).open(scratch.path(log)).unwrap();
        command.stdin(Stdio::null()).stdout(log.try_clone().unwrap()).stderr(log);
        Self(command.spawn().unwrap())
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}
