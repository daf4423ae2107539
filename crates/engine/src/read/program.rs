//! Runs the programs that a profile names, such as `input.command`.

use std::io::{self, Write};
use std::path::{self, Path};
use std::process::{Command, Stdio};
use std::thread;

use recordmill_settings::Expanded;

use super::document::ByteStream;
use super::input_error::InputError;

/// Makes a command that runs in `folder`. No shell reads the words. A program's path with a slash
/// counts from `folder`, and a bare name is looked up in `PATH`.
pub fn command(words: &[Expanded], folder: &Path) -> Command {
    let program = words.first().map_or("", |word| &word.text);
    let mut command = if program.contains('/')
        && let Ok(path) = path::absolute(folder.join(program))
    {
        Command::new(path)
    } else {
        Command::new(program)
    };
    command.args(words.iter().skip(1).map(|word| &word.text));
    if folder.is_dir() {
        command.current_dir(folder);
    }
    command
}

/// Feeds `input` to the command, and copies its answer to `out`. Its standard error passes through.
pub(super) fn filter(
    mut command: Command,
    mut input: ByteStream,
    out: &mut dyn Write,
) -> io::Result<()> {
    let program = command.get_program().display().to_string();
    let mut child = match command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn() {
        Ok(child) => child,
        Err(source) => return Err(InputError::ProgramNotStarted { program, source }.into()),
    };
    let Some(mut stdin) = child.stdin.take() else { return Ok(()) };
    let Some(mut stdout) = child.stdout.take() else { return Ok(()) };

    // Feeding needs a thread, or a program that answers early would wait for us as we wait for it.
    let feeder = thread::Builder::new().spawn(move || io::copy(&mut input, &mut stdin));
    let copied = io::copy(&mut stdout, out);
    if copied.is_err() || feeder.is_err() {
        child.kill()?;
    }
    let status = child.wait()?;
    copied?;
    if !status.success() {
        return Err(InputError::ProgramFailed { program, status }.into());
    }
    match feeder?.join() {
        // A program need not read all of its input.
        Ok(Err(cause)) if cause.kind() != io::ErrorKind::BrokenPipe => Err(cause),
        _ => Ok(()),
    }
}
