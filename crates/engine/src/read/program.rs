//! `input.command`: a program that takes the input's bytes, and answers in JSON Lines.

use std::io::{self, Write};
use std::process::{Command, Stdio};
use std::thread;

use recordmill_settings::Expanded;

use super::container::Stream;

/// No shell reads the words. A program's path with a slash counts from `folder`, where it runs.
pub fn command(words: &[Expanded], folder: &std::path::Path) -> Command {
    let program = words.first().map_or("", |word| &word.text);
    let beside = std::path::absolute(folder.join(program)).ok().filter(|_| program.contains('/'));
    let mut command = Command::new(beside.unwrap_or_else(|| program.into()));
    command.args(words.iter().skip(1).map(|word| &word.text));
    if folder.is_dir() {
        command.current_dir(folder);
    }
    command
}

/// Feeds `input` to the command, and copies what it answers. What it says on standard error passes.
pub fn filter(mut command: Command, mut input: Stream, out: &mut dyn Write) -> io::Result<()> {
    let name = command.get_program().display().to_string();
    let started = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
    let mut child =
        started.map_err(|cause| io::Error::other(format!("cannot start {name}: {cause}")))?;
    let (Some(mut stdin), Some(mut stdout)) = (child.stdin.take(), child.stdout.take()) else {
        return Ok(());
    };
    let feeder = thread::Builder::new().spawn(move || io::copy(&mut input, &mut stdin));
    let copied = io::copy(&mut stdout, out);
    if copied.is_err() || feeder.is_err() {
        child.kill()?;
    }
    let status = child.wait()?;
    copied?;
    if !status.success() {
        return Err(io::Error::other(format!("{name} has failed with {status}")));
    }
    match feeder?.join() {
        // A program need not read all of its input.
        Ok(Err(cause)) if cause.kind() != io::ErrorKind::BrokenPipe => Err(cause),
        _ => Ok(()),
    }
}
