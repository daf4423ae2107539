//! The `recordmill` command. It only calls `cli`, which the Python package's command calls too.

/// Batches are freed on other threads than made them, which slows the system's allocator.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() {
    let status = recordmill::cli::main(std::env::args_os());
    // Whatever could report a failure to write has flushed its own output.
    let _ = std::io::Write::flush(&mut std::io::stdout());
    // At an ordinary exit the allocator frees its pages one by one, which is a tenth of a short run.
    signal_hook::low_level::exit(status.into())
}
