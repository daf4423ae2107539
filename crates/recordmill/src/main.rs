//! The `recordmill` command. It only calls `cli`, which the Python package's command calls too.

/// Batches are freed on other threads than made them, which slows the system's allocator.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    recordmill::cli::main(std::env::args_os()).into()
}
