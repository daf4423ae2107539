//! The `recordmill` command. It only calls `cli`, which the Python package's command calls too.

/// Mappings allocate for each value, which the system's allocator makes twice as slow.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    recordmill::cli::main(std::env::args_os()).into()
}
