//! `recordmill view`: starts the viewer's server, and opens its page in a browser.

use recordmill_jobs::history::JobHistory;
use recordmill_tools::overrides::load_profile;
use recordmill_viewer::{Server, Viewer};

use super::arguments::ViewArgs;
use super::destination::print_text;
use super::exit::{CommandResult, ExitStatus};
use super::terminal::eprint_line;

/// Serves until the process is ended.
pub fn run(args: &ViewArgs) -> CommandResult {
    let flags = args.flags.clone();
    let path = args.profile.clone();
    let load = move || flags.apply(load_profile(path.as_deref())?);
    if let (Some(folder), None) = (&args.flags.state, &args.file) {
        // A mistyped folder must not look like a job that has nothing to show.
        JobHistory::open(folder, &load()?.settings)?;
    }
    let viewer = Viewer::new(load, args.file.as_deref())?;
    let server = Server::bind(args.port.unwrap_or(0))?;
    print_text(&format!("{}\n", server.address))?;
    if args.no_open || open::that_detached(&server.address).is_err() {
        eprint_line("Open this address in a browser.");
    }
    eprint_line("Ctrl-C ends the viewer.");
    server.serve(viewer)?;
    Ok(ExitStatus::Success)
}
