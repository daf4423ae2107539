//! The sources that a profile or a command line can name.

mod files;
mod inbox;
mod query;

pub use files::Files;
pub use inbox::Inbox;
pub use query::Query;
