//! The viewer: a page that shows a file's records beside its raw text, and the server behind it.
//!
//! A [`Viewer`] has at most one `session`, which reads a file into the `record_cache` in the
//! background. The [`Server`] sends the files in `page/`, and answers the page's `requests` from
//! that cache.
//!
//! Internal to `recordmill`, with no stable API.

mod choices;
mod detail;
mod error;
mod links;
mod preview;
mod profile_export;
mod record_cache;
mod requests;
mod search;
mod server;
mod session;
mod summary;
mod sync;
mod tree;
mod viewed_file;
mod viewer;

pub use error::ViewerError;
pub use server::Server;
pub use viewer::Viewer;
