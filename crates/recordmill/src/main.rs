//! The `recordmill` command.

fn main() -> std::process::ExitCode {
    recordmill::cli::main(std::env::args_os()).into()
}
