//! Hands each document to a program, on its standard input.

use std::env;
use std::io;
#[cfg(unix)]
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, ExitStatus};
use std::time::Duration;

use recordmill_settings::Expanded;
#[cfg(unix)]
use rustix::process::{Pid, Signal, kill_process_group};
use wait_timeout::ChildExt;

use crate::transport::{OutgoingDocument, RetryAdvice, SendError, Sent, Transport};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(300);
/// The exit status by which a program asks to be tried later: `EX_TEMPFAIL` of `sysexits.h`.
const TEMPORARY_FAILURE: i32 = 75;

/// Why a program has not succeeded. The text follows the program's name in a message.
#[derive(Debug, thiserror::Error)]
pub enum CommandError {
    #[error("it cannot start: {0}")]
    CannotRun(#[from] io::Error),
    #[error("it has timed out")]
    TimedOut,
    #[error("it ends with {0}")]
    Failed(ExitStatus),
}

impl CommandError {
    /// Whether the program has not begun its work, or asks to be tried later.
    pub fn is_temporary(&self) -> bool {
        match self {
            Self::CannotRun(_) => true,
            Self::Failed(status) => status.code() == Some(TEMPORARY_FAILURE),
            Self::TimedOut => false,
        }
    }
}

/// Starts a program for each document. Every failure of the program counts as transient.
pub struct CommandTransport {
    make_command: Box<dyn Fn() -> Command + Send>,
    timeout: Duration,
}

impl CommandTransport {
    /// `make_command` gives the program with its arguments and folder, anew for each attempt.
    pub fn new(
        make_command: impl Fn() -> Command + Send + 'static,
        timeout: Option<Duration>,
    ) -> Self {
        Self { make_command: Box::new(make_command), timeout: timeout.unwrap_or(DEFAULT_TIMEOUT) }
    }
}

impl Transport for CommandTransport {
    fn check(&mut self) -> Result<String, SendError> {
        let command = (self.make_command)();
        let program = Path::new(command.get_program());
        let mut candidates = vec![program.to_owned()];
        if program.components().count() == 1 {
            let folders = env::var_os("PATH").unwrap_or_default();
            candidates = env::split_paths(&folders).map(|folder| folder.join(program)).collect();
        }
        if candidates
            .iter()
            .any(|path| path.is_file() || path.with_extension(env::consts::EXE_EXTENSION).is_file())
        {
            return Ok("the program is there".into());
        }
        Err(SendError::transient(io::Error::other("there is no such program; give its path")))
    }

    fn send(&mut self, document: OutgoingDocument<'_>, _now: u64) -> Result<Sent, SendError> {
        let mut command = (self.make_command)();
        command
            .stdin(document.body)
            // The standard output is kept for the job's own summary.
            .stdout(io::stderr())
            .env("RECORDMILL_KEY", document.key)
            .env("RECORDMILL_INPUT", document.input)
            .env("RECORDMILL_INDEX", document.index.to_string());
        match run_with_timeout(command, self.timeout) {
            Ok(()) => Ok(Sent::Taken(String::from("exit status 0").into())),
            Err(error) if error.is_temporary() => {
                Err(SendError::new(error, RetryAdvice::Unavailable { min_delay: Duration::ZERO }))
            }
            Err(error) => Err(SendError::transient(error)),
        }
    }
}

/// The command as the profile writes it, without what the environment gave.
pub fn display_name(words: &[Expanded]) -> String {
    let written: Vec<&str> = words.iter().map(|word| word.written.as_str()).collect();
    written.join(" ")
}

/// Runs a program to its end. One that takes too long is killed.
pub fn run_with_timeout(mut command: Command, timeout: Duration) -> Result<(), CommandError> {
    // In a process group of its own, the program can be killed with its children, and Ctrl-C lets
    // it finish.
    #[cfg(unix)]
    command.process_group(0);
    let mut child = command.spawn()?;
    match child.wait_timeout(timeout)? {
        Some(status) if status.success() => Ok(()),
        Some(status) => Err(CommandError::Failed(status)),
        None => {
            kill_with_children(&mut child)?;
            Err(CommandError::TimedOut)
        }
    }
}

fn kill_with_children(child: &mut Child) -> io::Result<()> {
    #[cfg(unix)]
    kill_process_group(Pid::from_child(child), Signal::KILL)?;
    child.kill()?;
    child.wait()?;
    Ok(())
}
