//! The viewer: a page that shows a file's records beside its raw text, and the server behind it.
//!
//! The page in `page/` owns what the user has chosen, and opens a file with that in its `tab`. A
//! `session` then reads the file into the `record_cache` in the background. The [`Server`] answers
//! the page's `requests` from that cache, and those of the `jobs_page` from the journal.
//!
//! The cache has no places of values, which would slow all reading. `places` reads one record
//! again with its parser's marks, and `detail` puts that beside the raw text.
//!
//! Internal to `recordmill`, with no stable API.

mod choices;
mod detail;
mod error;
mod excerpt;
mod fault_log;
mod jobs_page;
mod places;
mod preview;
mod profile_export;
mod record_cache;
mod requests;
mod search;
mod server;
mod session;
mod status;
mod summary;
mod sync;
mod tab;
mod table_output;
mod target;
mod tree;
mod viewed_file;
mod viewer;
mod watched_files;

pub use error::ViewerError;
pub use server::Server;
pub use viewer::Viewer;
