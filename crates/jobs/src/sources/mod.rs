//! Where a job's inputs come from.
//!
//! A new source is a module that implements [`ItemSource`], and a line in [`profile_source`].

mod contract;
mod custom;
mod files;
mod folder;
mod inboxes;
mod kept;
mod query;
mod received;

use std::rc::Rc;

use recordmill_settings::Settings;

use crate::context::JobContext;
use crate::error::JobResult;
pub use contract::{ClaimedItem, ItemSource, KnownBy, NoSource, Offer, Repetition, Succession};
pub use custom::CustomSource;
pub use files::FileSource;
use inboxes::InboxSource;
pub use query::QuerySource;
pub use received::Mailbox;

pub type OpenSource = fn(&Rc<JobContext>) -> JobResult<Box<dyn ItemSource>>;

/// The source of a job that is given no files. An inbox wins over a query.
pub fn profile_source(settings: &Settings) -> Option<OpenSource> {
    let has_inbox =
        settings.all_connections().values().any(|connection| connection.inbox.is_some());
    if has_inbox || settings.input.listen.is_some() {
        Some(|context| Ok(Box::new(InboxSource::new(context)?)))
    } else if settings.input.url.is_some() {
        Some(|context| Ok(Box::new(QuerySource::new(context)?)))
    } else {
        None
    }
}
